/*
 * A stream is a short chain of layers. The first holds the file's own bytes, and each later one
 * holds what a decoder made of the one before. Readers see the last. The chain is laid on first
 * use, by looking at the head of each layer in turn.
 */
#include "base/stream.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/decoder.h"
#include "base/log.h"
#include "base/quantity.h"

enum {
	READ_SIZE = 128 * 1024,
	MAX_COMPRESSIONS = 2, /* a .pb.gz that was compressed again */
	MAX_LAYERS = 1 + MAX_COMPRESSIONS + 2,
};

#define PROGRESS_DELAY_NS (500 * NS_PER_MS)
#define PROGRESS_INTERVAL_NS (100 * NS_PER_MS)

struct layer {
	struct decoder *decoder; /* NULL in the first */
	struct buffer storage;
	struct span window; /* what is not taken yet: the tail of `storage`, or borrowed memory */
	uint64_t produced;
	bool has_ended;
};

struct stream {
	struct layer layers[MAX_LAYERS];
	struct layer *top; /* NULL until first use */
	stream_source *source;
	void *context;
	int fd;
	uint64_t file_size; /* 0 unless it is a regular file, read from its start */
	size_t bom_size;

	uint64_t line_number;
	bool line_is_unfinished;
	bool is_cut_short;
	struct error *failure;

	const char *progress_label;
	uint64_t next_progress_ns;
	bool shows_progress;
};

struct stream *stream_from_source(stream_source *source, void *context)
{
	struct stream *in = xcalloc(1, sizeof(*in));

	in->source = source;
	in->context = context;
	in->layers[0].window = SPAN("");
	return in;
}

static ssize_t read_fd(void *context, char *to, size_t size)
{
	const int *fd = context;

	for (;;) {
		ssize_t got = read(*fd, to, size);

		if (got >= 0 || (errno != EAGAIN && errno != EINTR))
			return got;
		poll(&(struct pollfd){.fd = *fd, .events = POLLIN}, 1, -1);
	}
}

struct stream *stream_from_fd(int fd, struct stream_options options)
{
	struct stream *in = stream_from_source(read_fd, NULL);
	struct stat status;

	in->fd = fd;
	in->context = &in->fd;
	if (!fstat(fd, &status) && S_ISREG(status.st_mode) && !lseek(fd, 0, SEEK_CUR))
		in->file_size = (uint64_t)status.st_size;
	in->progress_label = options.progress_label;
	in->next_progress_ns = monotonic_ns() + PROGRESS_DELAY_NS;
	return in;
}

struct stream *stream_from_memory(struct span bytes)
{
	struct stream *in = xcalloc(1, sizeof(*in));

	in->layers[0] = (struct layer){
		.window = bytes.size ? bytes : SPAN(""),
		.produced = bytes.size,
		.has_ended = true,
	};
	return in;
}

void stream_free(struct stream *in)
{
	if (!in)
		return;
	if (in->shows_progress)
		log_progress_end();
	for (size_t i = 0; i < MAX_LAYERS; i++) {
		decoder_free(in->layers[i].decoder);
		buffer_deinit(&in->layers[i].storage);
	}
	error_free(in->failure);
	free(in);
}

static uint64_t layer_offset(const struct layer *layer)
{
	return layer->produced - layer->window.size;
}

static void fail(struct stream *in, struct error *err)
{
	if (in->failure)
		error_free(err);
	else
		in->failure = err;
}

static void show_progress(struct stream *in)
{
	if (!in->progress_label || monotonic_ns() < in->next_progress_ns)
		return;

	uint64_t done = layer_offset(&in->layers[0]);
	in->next_progress_ns = monotonic_ns() + PROGRESS_INTERVAL_NS;
	in->shows_progress = log_shows_progress();
	if (in->file_size)
		log_progress_bar(in->progress_label, done, in->file_size);
	else
		log_progress("%s of %s", format_size(done).text, in->progress_label);
}

/* Appends one piece of the file to the first layer. False at the end. */
static bool read_piece(struct stream *in, struct buffer *out)
{
	ssize_t size = in->source(in->context, buffer_reserve(out, READ_SIZE), READ_SIZE);

	if (size < 0)
		fail(in, error_system(errno, "cannot read"));
	else
		out->size += (size_t)size;
	return size > 0;
}

static void check_expansion(struct stream *in, const struct layer *layer)
{
	if (layer->produced > STREAM_FREE_EXPANSION &&
	    layer->produced / STREAM_MAX_EXPANSION_RATIO > layer_offset(&in->layers[0]))
		fail(in, error_new("expands to over %s and %d times its size; if that is right, "
				   "decompress it first",
				   format_size(STREAM_FREE_EXPANSION).text,
				   STREAM_MAX_EXPANSION_RATIO));
}

/* Runs the decoder once. False if it is stuck for want of input. */
static bool decode_piece(struct stream *in, struct layer *layer)
{
	struct layer *source = layer - 1;
	size_t input_size = source->window.size;
	size_t output_size = layer->storage.size;
	struct error *err = decoder_step(layer->decoder, &source->window, &layer->storage);

	if (err)
		fail(in, error_wrap(err, "offset %" PRIu64, layer_offset(source)));
	check_expansion(in, layer);
	return source->window.size < input_size || layer->storage.size > output_size;
}

/* Tries to lengthen the window of one layer. False if the layer before must grow first. */
static bool advance(struct stream *in, struct layer *layer)
{
	struct buffer *storage = &layer->storage;
	size_t kept = layer->window.size;
	size_t taken = storage->size - kept;
	bool has_moved = true;

	/* Only when no more is moved than was taken, so that wide peeks stay linear. */
	if (taken && taken >= kept) {
		memmove(storage->data, layer->window.data, kept);
		storage->size = kept;
		taken = 0;
	}
	if (!layer->decoder) {
		layer->has_ended = !read_piece(in, storage);
	} else if (!decode_piece(in, layer)) {
		has_moved = layer->has_ended = layer[-1].has_ended;
		if (layer->has_ended && decoder_is_midway(layer->decoder))
			in->is_cut_short = true;
	}
	layer->window = span_skip(buffer_span(storage), taken);
	layer->produced += layer->window.size - kept;
	return has_moved;
}

/* Makes the last layer's window hold `size` bytes. False if the stream ends first. */
static bool fill(struct stream *in, size_t size)
{
	struct layer *top = in->top;

	while (top->window.size < size && !top->has_ended && !in->failure) {
		for (struct layer *layer = top; !advance(in, layer);)
			layer--;
		show_progress(in);
	}
	return top->window.size >= size;
}

static bool add_layer_if_needed(struct stream *in, struct decoder *(*decoder_for)(struct span head))
{
	size_t size = fill(in, DECODER_HEAD_SIZE) ? DECODER_HEAD_SIZE : in->top->window.size;
	struct decoder *decoder = decoder_for(span_slice(in->top->window, 0, size));

	if (decoder)
		*++in->top = (struct layer){.decoder = decoder, .window = SPAN("")};
	return decoder;
}

static void lay_chain(struct stream *in)
{
	in->top = in->layers;
	for (int i = 0; i < MAX_COMPRESSIONS; i++)
		add_layer_if_needed(in, decoder_for_compression);
	add_layer_if_needed(in, decoder_for_utf16);
	add_layer_if_needed(in, decoder_for_lone_cr);

	struct span bom = SPAN("\xef\xbb\xbf");
	/* Converting a file to UTF-16 may put a second one in front. */
	while (fill(in, bom.size) && span_drop_prefix(&in->top->window, bom))
		in->bom_size += bom.size;
}

static inline struct span *window_of(struct stream *in)
{
	if (!in->top)
		lay_chain(in);
	return &in->top->window;
}

struct span stream_peek(struct stream *in, size_t size)
{
	const struct span *window = window_of(in);

	if (window->size < size)
		fill(in, size);
	return *window;
}

bool stream_skip(struct stream *in, uint64_t size)
{
	struct span *window = window_of(in);

	while (size > window->size) {
		size -= window->size;
		*window = span_skip(*window, window->size);
		if (!fill(in, 1))
			return false;
	}
	*window = span_skip(*window, size);
	return true;
}

/* The size of the next line, when its end is not in the window yet. */
static size_t fill_line(struct stream *in)
{
	const struct span *window = &in->top->window;
	size_t searched = window->size;

	for (; searched <= STREAM_MAX_LINE && fill(in, searched + 1); searched = window->size) {
		const char *end = memchr(window->data + searched, '\n', window->size - searched);

		if (end)
			return (size_t)(end - window->data);
	}
	return searched;
}

bool stream_line(struct stream *in, struct span *ret)
{
	struct span *window = window_of(in);
	const char *end = memchr(window->data, '\n', window->size);
	size_t size = end ? (size_t)(end - window->data) : fill_line(in);

	if (size > STREAM_MAX_LINE)
		fail(in, error_new("line %" PRIu64 ": longer than the limit of %s",
				   in->line_number + 1, format_size(STREAM_MAX_LINE).text));
	if (!window->size || in->failure)
		return false;

	in->line_number++;
	in->line_is_unfinished = size == window->size;
	*ret = span_slice(*window, 0, size);
	*window = span_skip(*window, size + !in->line_is_unfinished);
	span_drop_suffix(ret, SPAN("\r"));
	return true;
}

uint64_t stream_line_number(const struct stream *in)
{
	return in->line_number;
}

bool stream_line_is_unfinished(const struct stream *in)
{
	return in->line_is_unfinished;
}

uint64_t stream_offset(const struct stream *in)
{
	return in->top ? layer_offset(in->top) - in->bom_size : 0;
}

int stream_plain_fd(const struct stream *in)
{
	return in->file_size && in->top == in->layers && !in->bom_size ? in->fd : -1;
}

struct error *stream_check(struct stream *in)
{
	if (!in->failure)
		return NULL;

	struct error *copy = error_new("%s", in->failure->text);
	copy->code = in->failure->code;
	return copy;
}

bool stream_is_cut_short(const struct stream *in)
{
	return in->is_cut_short;
}

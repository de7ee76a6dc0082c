#include "base/decoder.h"

#include <errno.h>
#include <iconv.h>
#include <lzma.h>
#include <zstd.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/utf8.h"

enum {
	PIECE_SIZE = 128 * 1024,
	GZIP_WINDOW_BITS = 16 + MAX_WBITS, /* zlib's way to ask for gzip framing */
	XZ_MEMORY_LIMIT = 256 << 20,
	UTF16_UNITS_TO_JUDGE = 64,
	UTF16_FEWEST_UNITS = 3,
};

#define GZIP_MAGIC SPAN("\x1f\x8b")
#define ZSTD_MAGIC SPAN("\x28\xb5\x2f\xfd")
#define ZSTD_SKIPPABLE_MAGIC SPAN("\x50\x2a\x4d\x18") /* pzstd starts with such a frame */
#define XZ_MAGIC SPAN("\3757zXZ\0")

enum encoding { GZIP, ZSTD, XZ, UTF16_LITTLE, UTF16_BIG, LONE_CR };

struct decoder {
	enum encoding encoding;
	bool is_midway;
	union {
		z_stream gzip;
		ZSTD_DStream *zstd;
		lzma_stream xz;
		iconv_t utf16; /* NULL if the C library has no such converter */
	};
};

static iconv_t open_utf16(enum encoding encoding)
{
	iconv_t converter = iconv_open("UTF-8", encoding == UTF16_BIG ? "UTF-16BE" : "UTF-16LE");

	return (intptr_t)converter == -1 ? NULL : converter;
}

/* glibc keeps the file of its UTF-16 converters loaded while one of them is open. */
static iconv_t held_converter __attribute__((used));

void decoder_prepare(void)
{
	held_converter = open_utf16(UTF16_LITTLE);
}

static bool is_utf16(enum encoding encoding)
{
	return encoding == UTF16_LITTLE || encoding == UTF16_BIG;
}

static struct decoder *decoder_new(enum encoding encoding)
{
	struct decoder *decoder = xcalloc(1, sizeof(*decoder));

	decoder->encoding = encoding;
	if (encoding == GZIP && inflateInit2(&decoder->gzip, GZIP_WINDOW_BITS) != Z_OK)
		out_of_memory();
	if (encoding == ZSTD) {
		decoder->zstd = ZSTD_createDStream();
		if (!decoder->zstd)
			out_of_memory();
	}
	if (is_utf16(encoding))
		decoder->utf16 = open_utf16(encoding);
	return decoder;
}

void decoder_free(struct decoder *decoder)
{
	if (!decoder)
		return;
	if (decoder->encoding == GZIP)
		inflateEnd(&decoder->gzip);
	else if (decoder->encoding == ZSTD)
		ZSTD_freeDStream(decoder->zstd);
	else if (decoder->encoding == XZ)
		lzma_end(&decoder->xz);
	else if (is_utf16(decoder->encoding) && decoder->utf16)
		iconv_close(decoder->utf16);
	free(decoder);
}

struct decoder *decoder_for_compression(struct span head)
{
	if (span_starts_with(head, GZIP_MAGIC))
		return decoder_new(GZIP);
	if (span_starts_with(head, ZSTD_MAGIC) || span_starts_with(head, ZSTD_SKIPPABLE_MAGIC))
		return decoder_new(ZSTD);
	return span_starts_with(head, XZ_MAGIC) ? decoder_new(XZ) : NULL;
}

static int32_t utf16_unit(struct span bytes, size_t index, enum encoding encoding)
{
	const uint8_t *pair = (const uint8_t *)bytes.data + 2 * index;

	return encoding == UTF16_BIG ? pair[0] << 8 | pair[1] : pair[1] << 8 | pair[0];
}

static bool is_control(int32_t c)
{
	return c < ' ' && !is_blank((char)c);
}

/* No binary format that we read opens with what is mostly ASCII text, with NULs in between. */
static bool opens_with_utf16_ascii(struct span head, enum encoding encoding)
{
	size_t count = head.size / 2 < UTF16_UNITS_TO_JUDGE ? head.size / 2 : UTF16_UNITS_TO_JUDGE;
	size_t others = 0;

	for (size_t i = 0; i < count; i++) {
		int32_t unit = utf16_unit(head, i, encoding);

		if (is_control(unit))
			return false;
		others += unit > '~';
	}
	return count >= UTF16_FEWEST_UNITS && others <= count / 4;
}

struct decoder *decoder_for_utf16(struct span head)
{
	if (span_starts_with(head, SPAN("\xff\xfe")) || opens_with_utf16_ascii(head, UTF16_LITTLE))
		return decoder_new(UTF16_LITTLE);
	if (span_starts_with(head, SPAN("\xfe\xff")) || opens_with_utf16_ascii(head, UTF16_BIG))
		return decoder_new(UTF16_BIG);
	return NULL;
}

struct decoder *decoder_for_lone_cr(struct span head)
{
	/* A CR at the very end may be half of a CRLF. */
	span_drop_suffix(&head, SPAN("\r"));
	for (size_t i = 0; i < head.size; i++)
		if (head.data[i] == '\n' || is_control((uint8_t)head.data[i]))
			return NULL;
	return span_contains(head, SPAN("\r")) ? decoder_new(LONE_CR) : NULL;
}

/* Archivers and tapes pad a file with zeros after the last member. */
static void skip_padding(struct span *input)
{
	while (input->size && !input->data[0])
		*input = span_skip(*input, 1);
}

static struct error *step_gzip(struct decoder *decoder, struct span *input, struct buffer *out)
{
	z_stream *gzip = &decoder->gzip;
	uInt offered = input->size < PIECE_SIZE ? (uInt)input->size : PIECE_SIZE;

	if (!decoder->is_midway)
		inflateReset(gzip);
	gzip->next_in = (const Bytef *)input->data;
	gzip->avail_in = offered;
	gzip->next_out = (Bytef *)buffer_reserve(out, PIECE_SIZE);
	gzip->avail_out = PIECE_SIZE;

	int status = inflate(gzip, Z_NO_FLUSH);
	*input = span_skip(*input, offered - gzip->avail_in);
	out->size += PIECE_SIZE - gzip->avail_out;
	decoder->is_midway = status != Z_STREAM_END;
	if (status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR)
		return NULL;
	return error_new("damaged gzip data (%s)", gzip->msg ? gzip->msg : zError(status));
}

static struct error *step_zstd(struct decoder *decoder, struct span *input, struct buffer *out)
{
	ZSTD_inBuffer from = {input->data, input->size, 0};
	ZSTD_outBuffer to = {buffer_reserve(out, PIECE_SIZE), PIECE_SIZE, 0};
	size_t status = ZSTD_decompressStream(decoder->zstd, &to, &from);

	if (ZSTD_isError(status))
		return error_new("unreadable zstd data (%s)", ZSTD_getErrorName(status));
	*input = span_skip(*input, from.pos);
	out->size += to.pos;
	decoder->is_midway = status != 0;
	return NULL;
}

static struct error *step_xz(struct decoder *decoder, struct span *input, struct buffer *out)
{
	lzma_stream *xz = &decoder->xz;

	if (!decoder->is_midway && lzma_stream_decoder(xz, XZ_MEMORY_LIMIT, 0) != LZMA_OK)
		out_of_memory();
	xz->next_in = (const uint8_t *)input->data;
	xz->avail_in = input->size;
	xz->next_out = (uint8_t *)buffer_reserve(out, PIECE_SIZE);
	xz->avail_out = PIECE_SIZE;

	lzma_ret status = lzma_code(xz, LZMA_RUN);
	*input = span_skip(*input, input->size - xz->avail_in);
	out->size += PIECE_SIZE - xz->avail_out;
	decoder->is_midway = status != LZMA_STREAM_END;
	if (status == LZMA_OK || status == LZMA_STREAM_END || status == LZMA_BUF_ERROR)
		return NULL;
	if (status == LZMA_MEMLIMIT_ERROR)
		return error_new("xz data that takes over %d MiB to undo", XZ_MEMORY_LIMIT >> 20);
	return error_new("damaged xz data");
}

static struct error *step_utf16(struct decoder *decoder, struct span *input, struct buffer *out)
{
	if (!decoder->utf16)
		return error_new("UTF-16 text, for which the C library's iconv has no converter");

	char *from = (char *)input->data;
	size_t left = input->size;
	char *to = buffer_reserve(out, PIECE_SIZE);
	size_t room = PIECE_SIZE;
	bool is_at_lone_surrogate =
		iconv(decoder->utf16, &from, &left, &to, &room) == (size_t)-1 && errno == EILSEQ;

	*input = span_skip(*input, input->size - left);
	out->size += PIECE_SIZE - room;
	if (is_at_lone_surrogate) {
		utf8_add_char(out, UTF8_REPLACEMENT);
		*input = span_skip(*input, sizeof(uint16_t));
	}
	return NULL;
}

static void step_lone_cr(struct span *input, struct buffer *out)
{
	size_t size = input->size < PIECE_SIZE ? input->size : PIECE_SIZE;
	char *to = buffer_reserve(out, size);

	for (size_t i = 0; i < size; i++)
		to[i] = (char)(input->data[i] == '\r' ? '\n' : input->data[i]);
	out->size += size;
	*input = span_skip(*input, size);
}

struct error *decoder_step(struct decoder *decoder, struct span *input, struct buffer *out)
{
	if (decoder->encoding == LONE_CR) {
		step_lone_cr(input, out);
		return NULL;
	}
	if (is_utf16(decoder->encoding))
		return step_utf16(decoder, input, out);
	if (!decoder->is_midway) {
		skip_padding(input);
		if (!input->size)
			return NULL;
	}
	if (decoder->encoding == GZIP)
		return step_gzip(decoder, input, out);
	return decoder->encoding == ZSTD ? step_zstd(decoder, input, out)
					 : step_xz(decoder, input, out);
}

bool decoder_is_midway(const struct decoder *decoder)
{
	return decoder->is_midway;
}

#include "symbolize/source_maps/source_maps.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/locked.h"
#include "base/log.h"
#include "base/quantity.h"
#include "symbolize/jit/jit_name.h"
#include "symbolize/source_maps/original.h"
#include "symbolize/source_maps/url.h"
#include "symbolize/target/target_user.h"

enum {
	MIB = 1024 * 1024,

	/* For all that is kept, and so for one file. The first is within frame_names.c's bound. */
	PROCESS_LIMIT = 40 * MIB,
	RECORDING_LIMIT = 256 * MIB,

	/* Time goes with the bytes read: so many times the limit at first, then so many a second.
	 */
	FIRST_READS = 8,
	READ_BYTES_PER_SECOND = MIB,

	BYTES_PER_SCRIPT = 256,
	BYTES_PER_NAME = 48,
	MOST_WARNINGS = 10, /* for one process or recording */
	MOST_REMEMBERED_WARNINGS = 1024,
};

struct script {
	struct mapped_script mapped;
	char *base; /* the path of the file that holds the map; NULL if there is none */
};

struct source_maps {
	pid_t pid; /* 0 for a recording */
	int root_fd;
	struct error *refusal; /* why no file can be read */
	struct target_user user;
	size_t limit, script_cost;
	uint64_t started_ns, bytes_read;
	unsigned warning_count;

	struct interner paths;
	VEC(struct script) scripts; /* by the number of the path */
	struct interner names;
	struct buffer function, path, scratch;
};

static struct source_maps *source_maps_new(pid_t pid, int root_fd, size_t limit)
{
	struct source_maps maps = {pid, root_fd, .limit = limit, .started_ns = monotonic_ns()};

	return xmemdup(&maps, sizeof(maps));
}

struct source_maps *source_maps_of_process(pid_t pid, int root_fd)
{
	struct source_maps *maps = source_maps_new(pid, root_fd, PROCESS_LIMIT);

	if (!target_user_of_process(pid, &maps->user))
		maps->refusal = error_new("process %d ended before its user was known", pid);
	return maps;
}

struct source_maps *source_maps_of_recording(const char *path, const struct naming_options *options)
{
	struct stat status;

	if (!options->source_maps)
		return NULL;

	struct source_maps *maps = source_maps_new(0, -1, RECORDING_LIMIT);
	maps->user = target_user_of_owner(stat(path, &status) ? geteuid() : status.st_uid);
	if (options->symfs) {
		maps->root_fd = open(options->symfs, O_PATH | O_DIRECTORY | O_CLOEXEC);
		if (maps->root_fd < 0)
			maps->refusal = error_system(errno, "%s", options->symfs);
	}
	return maps;
}

/* Many processes run one script, and a script is read again after it was forgotten. */
static bool is_new_warning(const char *text)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static struct interner given;

	LOCKED(&lock);
	if (interner_count(&given) >= MOST_REMEMBERED_WARNINGS)
		interner_deinit(&given);

	uint32_t count = interner_count(&given);
	return interner_add(&given, span_of(text)) == count;
}

/* Frees `err`; NULL says nothing. */
static void warn(struct source_maps *maps, struct error *err)
{
	if (err && maps->warning_count <= MOST_WARNINGS && is_new_warning(err->text)) {
		if (maps->warning_count++ < MOST_WARNINGS)
			log_warning("not source-mapped: %s", err->text);
		else
			log_warning("more scripts are not source-mapped, and are not listed");
	}
	error_free(err);
}

static size_t room_left(const struct source_maps *maps)
{
	size_t size = source_maps_size(maps);

	return size < maps->limit ? maps->limit - size : 0;
}

static struct error *out_of_room(const struct source_maps *maps)
{
	return error_new("past the limit of %zu MiB for scripts and their maps", maps->limit / MIB);
}

/* A process has to have had the right from the start, and to have it still. */
static int open_as_target(const struct source_maps *maps, const char *path)
{
	SCOPED(target_user_deinit) struct target_user now = {0};
	const struct target_user *users[] = {&maps->user, &now};

	return target_user_open(users, maps->pid && target_user_of_process(maps->pid, &now) ? 2 : 1,
				maps->root_fd, path);
}

/* A file is read only as far as its stated size, which for those of /proc is 0. */
static struct error *read_open_file(struct source_maps *maps, int fd, struct buffer *out,
				    uid_t *ret_owner)
{
	uint64_t seconds = (monotonic_ns() - maps->started_ns) / NS_PER_SECOND;
	struct stat status;

	if (fd < 0 && errno == EACCES)
		return error_new("the profiled user may not read it");
	if (fd < 0 || fstat(fd, &status) < 0)
		return error_system(errno, "cannot open");

	size_t size = (size_t)status.st_size;
	*ret_owner = status.st_uid;
	if (size > maps->limit)
		return out_of_room(maps);
	if (maps->bytes_read + size > FIRST_READS * maps->limit + seconds * READ_BYTES_PER_SECOND)
		return error_new("too many scripts and maps had to be read in too short a time");
	maps->bytes_read += size;
	return size ? buffer_read_fd(out, fd, size) : NULL;
}

static struct error *read_map_file(struct source_maps *maps, const char *path, uid_t script_owner,
				   struct buffer *out)
{
	AUTO(close) int fd = open_as_target(maps, path);
	struct stat status;
	uid_t owner;

	/* A recording may have changed hands, so whoever wrote the script needs the right too. */
	if (fd >= 0 && !maps->pid && (fstat(fd, &status) || status.st_uid != script_owner)) {
		struct target_user author = target_user_of_owner(script_owner);
		const struct target_user *users[] = {&maps->user, &author};

		close(fd);
		fd = target_user_open(users, ARRAY_SIZE(users), maps->root_fd, path);
	}
	return read_open_file(maps, fd, out, &owner);
}

/* Leaves `base` empty if the script has no map, and else sets it even on failure. */
static struct error *read_map(struct source_maps *maps, struct span path, struct span url,
			      uid_t script_owner, struct buffer *base, struct buffer *json)
{
	if (span_drop_prefix(&url, SPAN("data:"))) {
		buffer_add(base, path);
		return url_decode_data(url, json) ? NULL : error_new("damaged base64");
	}
	if (url.size > PATH_MAX) {
		buffer_add(base, path);
		return error_new("the URL of its map is too long");
	}

	struct span file = span_cut(&url, '#');
	file = span_cut(&file, '?');
	if (file.size)
		url_resolve(path, file, base);
	else
		buffer_printf(base, "%.*s.map", SPAN_ARG(path));
	if (!span_starts_with(buffer_span(base), SPAN("/")))
		return error_new("not a file, and nothing is fetched");

	struct error *err = read_map_file(maps, buffer_text(base), script_owner, json);
	if (err && err->code == ENOENT && !file.size) {
		error_free(TAKE(err));
		base->size = 0;
	}
	return err;
}

/* `path` ends in a NUL. */
static struct error *load_script(struct source_maps *maps, struct span path, struct script *script)
{
	SCOPED(buffer_deinit) struct buffer text = {0}, json = {0}, base = {0};
	AUTO(close) int fd = open_as_target(maps, path.data);
	uid_t owner = 0;

	struct error *err = read_open_file(maps, fd, &text, &owner);
	if (err)
		return err;

	struct span code = buffer_span(&text);
	struct span url = url_of_source_map(code);
	err = read_map(maps, path, url, owner, &base, &json);
	if (!err && !base.size)
		return NULL;
	if (url.size)
		code.size = (size_t)(url.data - code.data);

	size_t room = room_left(maps);
	size_t text_cost = source_text_cost(code.size);
	if (!err)
		err = source_map_parse(&script->mapped.map, buffer_span(&json),
				       room > text_cost ? room - text_cost : 0);
	if (err && err->code == EFBIG) {
		error_free(err);
		err = out_of_room(maps);
	}
	if (err)
		return error_wrap(err, "%s",
				  span_equal(buffer_span(&base), path) ? "its inline map"
								       : buffer_text(&base));
	source_text_init(&script->mapped.text, code);
	maps->script_cost += text_cost + source_map_cost(&script->mapped.map) + base.size;
	script->base = buffer_take_text(&base);
	return NULL;
}

/* NULL if it has no map. */
static const struct script *script_at(struct source_maps *maps, struct span path)
{
	uint32_t id;

	if (!interner_find(&maps->paths, path, &id)) {
		struct script script = {0};
		struct error *err;

		if (!room_left(maps)) {
			warn(maps, out_of_room(maps));
			return NULL;
		}
		id = interner_add(&maps->paths, path);
		path = interner_get(&maps->paths, id);
		if (path.data[0] == '/')
			err = load_script(maps, path, &script);
		else
			err = error_new("not a file, and nothing is fetched");
		warn(maps, error_wrap(err, "%s", path.data));
		vec_push(&maps->scripts, script);
	}
	return maps->scripts.items[id].base ? &maps->scripts.items[id] : NULL;
}

/* Others, such as node:fs, are built in or were never in a file. */
static bool may_have_map(struct span path)
{
	return path.size < PATH_MAX &&
	       (span_starts_with(path, SPAN("/")) || span_starts_with(path, SPAN("http://")) ||
		span_starts_with(path, SPAN("https://")));
}

/* Undoes jit_name_javascript(). False if the frame has no line. */
static bool split_frame(const struct named_frame *frame, struct script_function *ret)
{
	*ret = (struct script_function){frame->name};
	for (int count = 0; count < 2; count++) {
		const char *colon = memrchr(ret->name.data, ':', ret->name.size);
		size_t size = colon ? (size_t)(colon - ret->name.data) : 0;
		uint64_t number;

		if (!colon || !parse_decimal(span_skip(ret->name, size + 1), &number) || !number ||
		    number > INT32_MAX)
			return false;
		ret->name.size = size;
		ret->column = ret->line;
		ret->line = (uint32_t)number;
		if (span_drop_suffix(&ret->name, frame->file))
			return span_drop_suffix(&ret->name, SPAN(" "));
	}
	return false;
}

void source_maps_apply(struct source_maps *maps, struct named_frame *frame)
{
	struct script_function function;
	struct original_function original;

	if (!maps || !may_have_map(frame->file) || !split_frame(frame, &function))
		return;
	if (maps->refusal) {
		warn(maps, error_new("%s", maps->refusal->text));
		return;
	}

	const struct script *script = script_at(maps, frame->file);
	if (!script)
		return;
	maps->function.size = maps->path.size = 0;

	enum original_result result =
		original_function_find(&script->mapped, function, &original, &maps->function);
	if (result == ORIGINAL_MISMATCH)
		warn(maps, error_new("%.*s: some functions are not where they ran; has it changed?",
				     SPAN_ARG(frame->file)));
	if (result != ORIGINAL_FOUND)
		return;
	source_map_locate(&script->mapped.map, original.source, span_of(script->base), &maps->path);

	struct named_frame mapped =
		jit_name_javascript(buffer_span(&maps->function), buffer_span(&maps->path),
				    original.line, original.column, &maps->scratch);
	size_t file_start = mapped.file.size ? (size_t)(mapped.file.data - mapped.name.data) : 0;
	frame->name = interner_get(&maps->names, interner_add(&maps->names, mapped.name));
	frame->file = span_slice(frame->name, file_start, file_start + mapped.file.size);
	if (frame->line)
		frame->line = original_line_find(&script->mapped, original.source, frame->line,
						 frame->column);
	frame->column = 0;
}

size_t source_maps_size(const struct source_maps *maps)
{
	if (!maps)
		return 0;
	return maps->script_cost + maps->paths.byte_count + maps->scripts.count * BYTES_PER_SCRIPT +
	       maps->names.byte_count + maps->names.entries.count * BYTES_PER_NAME;
}

void source_maps_forget(struct source_maps *maps)
{
	if (!maps)
		return;
	vec_foreach (script, &maps->scripts) {
		source_text_deinit(&script->mapped.text);
		source_map_deinit(&script->mapped.map);
		free(script->base);
	}
	vec_deinit(&maps->scripts);
	interner_deinit(&maps->paths);
	interner_deinit(&maps->names);
	maps->script_cost = 0;
}

void source_maps_free(struct source_maps *maps)
{
	if (!maps)
		return;
	source_maps_forget(maps);
	if (!maps->pid && maps->root_fd >= 0)
		close(maps->root_fd);
	error_free(maps->refusal);
	target_user_deinit(&maps->user);
	buffer_deinit(&maps->function);
	buffer_deinit(&maps->path);
	buffer_deinit(&maps->scratch);
	free(maps);
}

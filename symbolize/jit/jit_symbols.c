#include "symbolize/jit/jit_symbols.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/quantity.h"
#include "symbolize/jit/jit_name.h"
#include "symbolize/target/target_root.h"

enum {
	READ_SIZE = 64 * 1024,
	MAX_READS = 4096, /* in one refresh of one file */
	MAX_FILES = 9,
	TAIL_SIZE = 256,
};

/* Files are stamped by a clock that moves once per timer tick. */
#define FILE_CLOCK_LAG_NS (10 * NS_PER_MS)

struct jit_file {
	char *path;
	bool is_dump;
	bool has_warned;
	uint64_t offset; /* up to which it has been read */
	uint64_t tail_hash;
	uint64_t written_ns; /* monotonic: when it was last written, as of the last read */
	bool has_clock_times;
};

struct jit_symbols {
	struct jit_process process;
	bool raw_names;
	uint64_t refreshed_ns; /* monotonic */
	uint64_t successor_ns;
	VEC(struct jit_file) files;
	struct jit_table table;
	struct buffer scratch;
};

struct jit_symbols *jit_symbols_new(struct jit_process process,
				    const struct naming_options *options)
{
	struct jit_symbols *symbols = xmalloc(sizeof(*symbols));

	*symbols = (struct jit_symbols){process, options->raw_names};
	vec_push(&symbols->files,
		 (struct jit_file){.path = xasprintf("/tmp/perf-%d.map", process.inner_pid)});
	return symbols;
}

void jit_symbols_free(struct jit_symbols *symbols)
{
	if (!symbols)
		return;
	vec_foreach (file, &symbols->files)
		free(file->path);
	vec_deinit(&symbols->files);
	jit_table_deinit(&symbols->table);
	buffer_deinit(&symbols->scratch);
	free(symbols);
}

bool is_jitdump_path(struct span path)
{
	struct span name = span_basename(path);

	return span_starts_with(name, SPAN("jit-")) && span_ends_with(name, SPAN(".dump"));
}

void jit_symbols_add_dump(struct jit_symbols *symbols, const char *path)
{
	vec_foreach (file, &symbols->files) {
		if (!strcmp(file->path, path))
			return;
	}
	if (symbols->files.count < MAX_FILES)
		vec_push(&symbols->files,
			 (struct jit_file){.path = xstrdup(path), .is_dump = true});
}

static struct span read_at(int fd, char *bytes, size_t size, uint64_t offset)
{
	ssize_t got = pread(fd, bytes, size, (off_t)offset);

	return (struct span){bytes, got > 0 ? (size_t)got : 0};
}

/* Tells a file that has grown from one that was written anew, as the JVM's is. */
static uint64_t hash_tail(int fd, uint64_t end)
{
	char bytes[TAIL_SIZE];
	size_t size = end < TAIL_SIZE ? end : TAIL_SIZE;

	return hash_bytes(read_at(fd, bytes, size, end - size));
}

/* How far the next `bytes` of the file bring us. 0 at its end. */
static uint64_t read_entries(struct jit_table *table, struct jit_file *file, struct span bytes,
			     uint64_t available)
{
	if (!file->is_dump) {
		size_t size = jit_table_read_map(table, bytes);

		table->damaged_count += !size && bytes.size == READ_SIZE;
		return size || bytes.size < READ_SIZE ? size : READ_SIZE;
	}
	if (file->offset) {
		table->trusts_dump_times &= file->has_clock_times;
		return jit_table_read_dump(table, bytes, available);
	}
	file->has_clock_times = jitdump_has_clock_times(bytes);

	uint32_t header_size = jitdump_header_size(bytes);

	table->damaged_count += !header_size;
	return header_size;
}

static struct error *read_new_entries(struct jit_table *table, struct jit_file *file, int fd,
				      uint64_t size)
{
	AUTO(free) char *chunk = xmalloc(READ_SIZE);
	const uint64_t most = (uint64_t)READ_SIZE * MAX_READS / 2;
	uint64_t step = 1;

	if (file->offset > size || hash_tail(fd, file->offset) != file->tail_hash) {
		/* A snapshot: its code may be as old as the snapshot before. */
		file->offset = 0;
		table->written.from_ns = MIN(table->written.from_ns, file->written_ns);
	}

	bool skips = !file->is_dump && size - file->offset > most;

	if (skips) {
		struct span bytes = read_at(fd, chunk, READ_SIZE, size - most);

		file->offset = size - most + span_cut(&bytes, '\n').size;
	}
	table->damaged_count = 0;

	for (int reads = 0; step && file->offset < size && reads < MAX_READS; reads++) {
		step = read_entries(table, file, read_at(fd, chunk, READ_SIZE, file->offset),
				    size - file->offset);
		file->offset += step;
	}
	file->tail_hash = hash_tail(fd, file->offset);
	if (skips || (step && file->offset < size))
		return error_new("too large to read whole, so some of its code has no name");
	if (table->damaged_count)
		return error_new("skipped %s damaged %s%s", format_count(table->damaged_count).text,
				 file->is_dump ? "record" : "line", plural(table->damaged_count));
	return NULL;
}

static struct error *refresh_file(struct jit_symbols *symbols, struct jit_file *file)
{
	const struct jit_process *process = &symbols->process;
	AUTO(close) int fd = target_root_open_nofollow(process->root_fd, file->path);
	struct stat status;

	if (fd < 0 && (errno == ENOENT || errno == ENOTDIR))
		return NULL;
	if (fd < 0 && (errno == ELOOP || errno == EINVAL || errno == EISDIR))
		return error_new("ignored, since it is not a regular file");
	if (fd < 0 || fstat(fd, &status) < 0)
		return error_system(errno, "cannot read it");

	uint64_t written_ns =
		(uint64_t)status.st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)status.st_mtim.tv_nsec;

	if (written_ns + FILE_CLOCK_LAG_NS < process->started_ns ||
	    (symbols->successor_ns && !file->is_dump &&
	     written_ns + FILE_CLOCK_LAG_NS > symbols->successor_ns))
		return NULL;
	if (status.st_uid && process->owner != (uid_t)-1 && status.st_uid != process->owner)
		return error_new("ignored, since it belongs to user %u and the process to user %u",
				 status.st_uid, process->owner);
	/* Of what was there when we came, only the latest entries can matter. */
	uint64_t now_ns = monotonic_ns();
	uint64_t age_ns = realtime_ns() - written_ns - FILE_CLOCK_LAG_NS;
	uint64_t until_ns = age_ns < now_ns - symbols->refreshed_ns ? now_ns - age_ns : now_ns;
	symbols->table.written =
		(struct time_span){symbols->refreshed_ns, symbols->refreshed_ns ? until_ns : 0};
	symbols->table.trusts_dump_times = process->is_live || process->has_monotonic_times;
	if (symbols->table.only && process->is_live)
		symbols->table.written = (struct time_span){0, UINT64_MAX};

	struct error *err = read_new_entries(&symbols->table, file, fd, (uint64_t)status.st_size);
	file->written_ns = now_ns - MIN(now_ns, realtime_ns() - written_ns);
	return err;
}

bool jit_symbols_refresh(struct jit_symbols *symbols)
{
	uint64_t start_ns = symbols->process.is_live ? monotonic_ns() : 0;
	size_t size = symbols->table.entries.count;
	vec_foreach (file, &symbols->files) {
		AUTO(error_free) struct error *err = refresh_file(symbols, file);

		if (err && !file->has_warned) {
			file->has_warned = true;
			log_warning("%s: %s", file->path, err->text);
		}
	}
	symbols->refreshed_ns = start_ns;
	return symbols->table.entries.count != size;
}

void jit_symbols_set_successor(struct jit_symbols *symbols, uint64_t since_ns)
{
	symbols->successor_ns = symbols->successor_ns ?: since_ns;
}

void jit_symbols_recover(struct jit_symbols *symbols, const u64_vec *addresses)
{
	symbols->table.only = addresses;
	for (size_t i = 0;
	     symbols->table.has_dropped && addresses->count && i < symbols->files.count; i++) {
		struct jit_file again = {symbols->files.items[i].path,
					 symbols->files.items[i].is_dump};

		error_free(refresh_file(symbols, &again));
	}
	symbols->table.only = NULL;
}

enum jit_answer jit_symbols_name_address(struct jit_symbols *symbols, uint64_t address,
					 struct time_span when, struct named_frame *ret)
{
	struct span name = SPAN("");
	enum jit_answer answer = jit_table_lookup(&symbols->table, address, when, &name);

	if (symbols->raw_names)
		*ret = (struct named_frame){.name = name, .kind = FRAME_JIT};
	else
		*ret = jit_name_tidy(name, &symbols->scratch);
	return answer;
}

#include "symbolize/target/proc.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "base/words.h"

enum { MAX_PROC_FILE_SIZE = 256 * 1024 * 1024 };

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum { STAT_STATE = 3, STAT_FLAGS = 9, STAT_START_TIME = 22 };

/* The kernel's PF_EXITING. */
enum { TASK_IS_EXITING = 0x4 };

struct process_path process_path(pid_t tid, const char *entry)
{
	struct process_path path;

	snprintf(path.text, sizeof(path.text), "/proc/%d/%s", tid, entry);
	return path;
}

static bool read_entry(pid_t tid, const char *entry, struct buffer *text)
{
	AUTO(error_free)
	struct error *err =
		buffer_read_file(text, process_path(tid, entry).text, MAX_PROC_FILE_SIZE);

	return !err && text->size;
}

bool process_exists(pid_t pid)
{
	return pid > 0 && (!kill(pid, 0) || errno != ESRCH);
}

static bool read_stat_number(pid_t tid, unsigned field, uint64_t *ret)
{
	SCOPED(buffer_deinit) struct buffer text = {0};

	if (!read_entry(tid, "stat", &text))
		return false;

	/* The name before it may hold anything, parentheses too. */
	const char *name_end = strrchr(buffer_text(&text), ')');
	struct span rest = span_trim(span_of(name_end ? name_end + 1 : NULL));
	for (unsigned i = STAT_STATE; i < field; i++)
		span_cut(&rest, ' ');
	return parse_decimal(span_cut(&rest, ' '), ret);
}

static bool thread_is_live(pid_t tid)
{
	uint64_t flags;

	return read_stat_number(tid, STAT_FLAGS, &flags) && !(flags & TASK_IS_EXITING);
}

pid_t process_live_thread(pid_t pid)
{
	if (thread_is_live(pid))
		return pid;

	DIR *threads = opendir(process_path(pid, "task").text);
	if (!threads)
		return 0;

	pid_t found = 0;
	for (struct dirent *entry; !found && (entry = readdir(threads));) {
		uint64_t tid;

		if (parse_decimal(span_of(entry->d_name), &tid) && thread_is_live((pid_t)tid))
			found = (pid_t)tid;
	}
	closedir(threads);
	return found;
}

bool process_status_number(struct span status, const char *key, enum status_column column,
			   uint64_t *ret)
{
	struct span numbers = value_after_key(status, '\n', key);
	struct span number = SPAN("");

	for (unsigned i = 0; i <= column && numbers.size; i++)
		number = take_first_word(&numbers);
	return parse_decimal(number, ret);
}

bool process_identify(pid_t pid, struct process_identity *ret)
{
	SCOPED(buffer_deinit) struct buffer status = {0};
	uint64_t inner_pid, owner, ticks;

	if (!read_entry(pid, "status", &status) ||
	    !process_status_number(buffer_span(&status), "Uid:", STATUS_LAST, &owner) ||
	    !read_stat_number(pid, STAT_START_TIME, &ticks))
		return false;
	if (!process_status_number(buffer_span(&status), "NStgid:", STATUS_LAST, &inner_pid))
		inner_pid = (uint64_t)pid;

	uint64_t boot_ns = realtime_ns() - clock_ns(CLOCK_BOOTTIME);
	*ret = (struct process_identity){
		.inner_pid = (pid_t)inner_pid,
		.owner = (uid_t)owner,
		.started_ns = boot_ns + ticks * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK)),
	};
	return true;
}

/* "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE   PATH" */
static bool parse_executable_mapping(struct span line, struct perf_mmap *ret)
{
	struct span start = span_cut(&line, '-');
	struct span end = span_cut(&line, ' ');
	uint64_t end_address, major, minor;

	*ret = (struct perf_mmap){.executable = true};
	if (!span_contains(span_cut(&line, ' '), SPAN("x")) || !parse_hex(start, &ret->start) ||
	    !parse_hex(end, &end_address) || !parse_hex(span_cut(&line, ' '), &ret->file_offset) ||
	    !parse_hex(span_cut(&line, ':'), &major) || !parse_hex(span_cut(&line, ' '), &minor) ||
	    !parse_decimal(span_cut(&line, ' '), &ret->inode))
		return false;
	while (span_drop_prefix(&line, SPAN(" ")))
		continue;
	ret->size = end_address - ret->start;
	ret->device = minor << 32 | major; /* as the two lie in a record */
	ret->path = line;
	return true;
}

bool process_maps_read(struct process_maps *maps, pid_t pid)
{
	maps->tid = pid;
	if (!read_entry(pid, "maps", &maps->text)) {
		/* A main thread that has exited has no memory, but its process may live on. */
		maps->tid = process_live_thread(pid);
		if (!maps->tid || maps->tid == pid || !read_entry(maps->tid, "maps", &maps->text))
			return false;
	}

	char *rest = (char *)buffer_text(&maps->text);
	for (char *line; (line = strsep(&rest, "\n"));) {
		struct perf_mmap mmap;

		if (parse_executable_mapping(span_of(line), &mmap))
			vec_push(&maps->mmaps, mmap);
	}
	return maps->mmaps.count > 0;
}

void process_maps_deinit(struct process_maps *maps)
{
	vec_deinit(&maps->mmaps);
	buffer_deinit(&maps->text);
}

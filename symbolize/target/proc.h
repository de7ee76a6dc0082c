/* What /proc tells of a running process. Safe from any thread. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/vec.h"
#include "symbolize/process/perf_record.h"

/* Returned by value, for use as an argument. */
struct process_path {
	char text[80];
};

/* "/proc/TID/ENTRY". Any thread's id works there, although only processes are listed. */
struct process_path process_path(pid_t tid, const char *entry);

/* Replaces the content of `buffer` with that file, and returns it. Empty if the task is gone. */
struct span process_read(pid_t tid, const char *entry, struct buffer *buffer);

/* Its arguments, separated by spaces and cut to fit `size` bytes; empty if it is gone. */
void process_read_command(pid_t pid, char *ret, size_t size);

/* Appends the ids of all processes, or of one's threads. */
void process_list_all(u32_vec *pids);
void process_list_threads(pid_t pid, u32_vec *tids);

struct process_stat {
	char name[64]; /* a kernel thread's may be longer than 15 bytes */
	bool is_runnable, is_stopped, is_zombie, is_exiting, is_kernel_thread;
	pid_t parent;
	uint64_t cpu_ticks,
		start_ticks; /* in sysconf(_SC_CLK_TCK) a second; the start is since boot */
};

bool process_read_stat(pid_t tid, struct process_stat *ret);

/* Whether the pid is taken, if only by a zombie. Cheaper than the rest. */
bool process_exists(pid_t pid);

/* A thread that has not exited, the main one if possible; or 0. */
pid_t process_live_thread(pid_t pid);

/* Uid and Gid have four columns, and the NS lines one for each of up to 33 nested namespaces. */
enum status_column { STATUS_EFFECTIVE_ID = 1, STATUS_LAST = 64 };

/* From the line of /proc/PID/status that starts with `key`. Too high a column gives the last. */
bool process_status_number(struct span status, const char *key, enum status_column column,
			   uint64_t *ret);

struct process_identity {
	pid_t inner_pid;     /* in its own pid namespace */
	uid_t owner;	     /* of the files that it creates */
	uint64_t started_ns; /* since 1970, rounded down */
};

bool process_identify(pid_t pid, struct process_identity *ret);

/* A line of /proc/PID/maps. The path is a part of it. */
bool process_parse_mapping(struct span line, struct perf_mmap *ret);

struct process_maps {
	pid_t tid;		     /* through which they were read */
	VEC(struct perf_mmap) mmaps; /* in order of address */
	struct buffer text;	     /* holds their paths */
};

/* In a job: it waits for the process's lock on its mappings. False if there are none to be had.
 * `maps` starts as all zeros. */
bool process_maps_read(struct process_maps *maps, pid_t pid);

void process_maps_deinit(struct process_maps *maps);

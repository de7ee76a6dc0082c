/* Makes perf's records and files by hand, for what no recording on this machine would hold. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"
#include "symbolize/process/perf_record.h"

/* All zeros but for the attr, which gives the layout of the records. */
struct perf_builder {
	struct perf_event_attr attr;
	struct buffer records;
	uint64_t id, time_ns; /* of the next record */
	uint32_t tid;	      /* that its id fields give */
};

struct built_sample {
	uint32_t pid, tid;
	uint64_t ip, period;
	uint16_t mode; /* PERF_RECORD_MISC_USER if 0 */
	const uint64_t *chain;
	size_t chain_count;
	const struct perf_branch_entry *branches;
	size_t branch_count;
};

/* A cpu-clock with call chains, times and ids. */
struct perf_event_attr usual_attr(void);

void put_word(struct buffer *to, uint64_t word);

/* A record of any type. The kernel's types, samples apart, get the id fields behind the body. */
void build_record(struct perf_builder *builder, uint32_t type, uint16_t misc, struct span body);

void build_sample(struct perf_builder *builder, struct built_sample sample);
void build_mmap(struct perf_builder *builder, uint32_t pid, uint64_t start, const char *path);
void build_comm(struct perf_builder *builder, uint32_t pid, const char *name, bool is_exec);

/* The attr as a record of a pipe, for the event with the builder's id. */
void build_attr(struct perf_builder *builder);

/* Both replace the content of `ret`. The file has one event, and its attr is cut to `attr_size`. */
void build_pipe(const struct perf_builder *builder, struct buffer *ret);
void build_file(const struct perf_builder *builder, size_t attr_size, struct buffer *ret);

void perf_builder_deinit(struct perf_builder *builder);

#include "tests/unit/perf_builder.h"

#include "import/perf/metadata.h"

enum { FILLER = 0x5a5a5a5a, MAPPING_SIZE = 0x1000, FILE_HEADER_SIZE = 104 };

struct perf_event_attr usual_attr(void)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(struct perf_event_attr),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = 1000,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_ID | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN,
		.sample_id_all = 1,
	};
}

void put_word(struct buffer *to, uint64_t word)
{
	buffer_add(to, SPAN_OF_OBJECT(word));
}

static void put_if(struct buffer *to, uint64_t is_present, uint64_t word)
{
	if (is_present)
		put_word(to, word);
}

static void put_text(struct buffer *to, const char *text)
{
	buffer_add(to, span_of(text));
	do
		buffer_add_char(to, '\0');
	while (to->size % sizeof(uint64_t));
}

void build_record(struct perf_builder *builder, uint32_t type, uint16_t misc, struct span body)
{
	SCOPED(buffer_deinit) struct buffer id = {0};
	uint64_t fields = builder->attr.sample_type;

	if (type < PERF_USER_RECORD_FIRST && type != PERF_RECORD_SAMPLE &&
	    builder->attr.sample_id_all) {
		put_if(&id, fields & PERF_SAMPLE_TID, idmap_pair(builder->tid, builder->tid));
		put_if(&id, fields & PERF_SAMPLE_TIME, builder->time_ns);
		put_if(&id, fields & PERF_SAMPLE_ID, builder->id);
		put_if(&id, fields & PERF_SAMPLE_STREAM_ID, FILLER);
		put_if(&id, fields & PERF_SAMPLE_CPU, FILLER);
		put_if(&id, fields & PERF_SAMPLE_IDENTIFIER, builder->id);
	}

	struct perf_event_header header = {type, misc,
					   (uint16_t)(sizeof(header) + body.size + id.size)};
	buffer_add(&builder->records, SPAN_OF_OBJECT(header));
	buffer_add(&builder->records, body);
	buffer_add(&builder->records, buffer_span(&id));
	builder->time_ns++;
}

static void put_counter_values(struct buffer *to, uint64_t format)
{
	uint64_t count = format & PERF_FORMAT_GROUP ? 3 : 1;

	put_if(to, format & PERF_FORMAT_GROUP, count);
	put_if(to, format & PERF_FORMAT_TOTAL_TIME_ENABLED, FILLER);
	put_if(to, format & PERF_FORMAT_TOTAL_TIME_RUNNING, FILLER);
	while (count--) {
		put_word(to, FILLER);
		put_if(to, format & PERF_FORMAT_ID, FILLER);
		put_if(to, format & PERF_READ_FORMAT_LOST, FILLER);
	}
}

static void put_branches(struct buffer *to, uint64_t type, const struct built_sample *sample)
{
	put_word(to, sample->branch_count);
	put_if(to, type & PERF_SAMPLE_BRANCH_HW_INDEX, FILLER);
	buffer_add(to, (struct span){(const char *)sample->branches,
				     sample->branch_count * sizeof(*sample->branches)});
	for (size_t i = 0; i < sample->branch_count; i++)
		put_if(to, type & PERF_BRANCH_TYPE_COUNTERS, FILLER);
}

/* Each register holds its number, and the stack copy is "8 bytes!" in room for 16. */
static void put_user_state(struct buffer *to, const struct perf_event_attr *attr)
{
	if (attr->sample_type & PERF_SAMPLE_REGS_USER) {
		put_word(to, PERF_SAMPLE_REGS_ABI_64);
		for (unsigned i = 0; i < 64; i++)
			put_if(to, attr->sample_regs_user >> i & 1, i);
	}
	if (attr->sample_type & PERF_SAMPLE_STACK_USER) {
		put_word(to, 16);
		put_text(to, "8 bytes!");
		put_word(to, 8);
	}
}

void build_sample(struct perf_builder *builder, struct built_sample sample)
{
	SCOPED(buffer_deinit) struct buffer body = {0};
	uint64_t fields = builder->attr.sample_type;

	put_if(&body, fields & PERF_SAMPLE_IDENTIFIER, builder->id);
	put_if(&body, fields & PERF_SAMPLE_IP, sample.ip);
	put_if(&body, fields & PERF_SAMPLE_TID, idmap_pair(sample.tid ?: sample.pid, sample.pid));
	put_if(&body, fields & PERF_SAMPLE_TIME, builder->time_ns);
	put_if(&body, fields & PERF_SAMPLE_ADDR, FILLER);
	put_if(&body, fields & PERF_SAMPLE_ID, builder->id);
	put_if(&body, fields & PERF_SAMPLE_STREAM_ID, FILLER);
	put_if(&body, fields & PERF_SAMPLE_CPU, FILLER);
	put_if(&body, fields & PERF_SAMPLE_PERIOD, sample.period ?: builder->attr.sample_period);
	if (fields & PERF_SAMPLE_READ)
		put_counter_values(&body, builder->attr.read_format);
	put_if(&body, fields & PERF_SAMPLE_CALLCHAIN, sample.chain_count);
	for (size_t i = 0; i < sample.chain_count; i++)
		put_if(&body, fields & PERF_SAMPLE_CALLCHAIN, sample.chain[i]);
	put_if(&body, fields & PERF_SAMPLE_RAW, idmap_pair(FILLER, sizeof(uint32_t)));
	if (fields & PERF_SAMPLE_BRANCH_STACK)
		put_branches(&body, builder->attr.branch_sample_type, &sample);
	put_user_state(&body, &builder->attr);
	put_if(&body, fields & PERF_SAMPLE_WEIGHT, FILLER);
	build_record(builder, PERF_RECORD_SAMPLE, sample.mode ?: PERF_RECORD_MISC_USER,
		     buffer_span(&body));
}

void build_mmap(struct perf_builder *builder, uint32_t pid, uint64_t start, const char *path)
{
	SCOPED(buffer_deinit) struct buffer body = {0};

	put_word(&body, idmap_pair(pid, pid));
	put_word(&body, start);
	put_word(&body, MAPPING_SIZE);
	put_word(&body, 0);
	put_text(&body, path);
	build_record(builder, PERF_RECORD_MMAP,
		     pid == UINT32_MAX ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
		     buffer_span(&body));
}

void build_comm(struct perf_builder *builder, uint32_t pid, const char *name, bool is_exec)
{
	SCOPED(buffer_deinit) struct buffer body = {0};

	put_word(&body, idmap_pair(pid, pid));
	put_text(&body, name);
	build_record(builder, PERF_RECORD_COMM, is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0,
		     buffer_span(&body));
}

void build_attr(struct perf_builder *builder)
{
	SCOPED(buffer_deinit) struct buffer body = {0};

	buffer_add(&body, SPAN_OF_OBJECT(builder->attr));
	put_word(&body, builder->id);
	build_record(builder, PERF_USER_RECORD_ATTR, 0, buffer_span(&body));
}

void build_pipe(const struct perf_builder *builder, struct buffer *ret)
{
	ret->size = 0;
	buffer_add(ret, SPAN(PERF_MAGIC));
	put_word(ret, 16);
	buffer_add(ret, buffer_span(&builder->records));
}

void build_file(const struct perf_builder *builder, size_t attr_size, struct buffer *ret)
{
	size_t entry_size = attr_size + 16;
	uint64_t header[] = {FILE_HEADER_SIZE,
			     entry_size,
			     FILE_HEADER_SIZE,
			     entry_size,
			     FILE_HEADER_SIZE + entry_size,
			     builder->records.size};

	ret->size = 0;
	buffer_add(ret, SPAN(PERF_MAGIC));
	buffer_add(ret, SPAN_OF_OBJECT(header));
	while (ret->size < FILE_HEADER_SIZE)
		put_word(ret, 0);
	buffer_add(ret, SPAN_OF_OBJECT(builder->attr));
	if (attr_size < sizeof(builder->attr))
		ret->size = FILE_HEADER_SIZE + attr_size;
	while (ret->size < FILE_HEADER_SIZE + entry_size)
		put_word(ret, 0);
	buffer_add(ret, buffer_span(&builder->records));
}

void perf_builder_deinit(struct perf_builder *builder)
{
	buffer_deinit(&builder->records);
}

#include "agent/gather/report.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/json_writer.h"
#include "base/quantity.h"
#include "base/utf8.h"

enum column { COLUMN_NODE, COLUMN_STATUS, COLUMN_SIZE, COLUMN_TIME, COLUMN_PACK, COLUMNS };

enum {
	COLUMN_GAP = 2,
	MAX_ALIGNED = 80, /* a longer cell pushes its own row out, and not all the others */
};

static char *status_text(const struct host_result *result)
{
	static const char *const words[OUTCOME_COUNT] = {"Completed", "Interrupted", "Failed"};
	SCOPED(buffer_deinit) struct buffer text = {0};

	buffer_add(&text, span_of(words[result->outcome]));
	if (result->tool == TOOL_PERF && result->pack_path)
		buffer_add(&text, SPAN(" (perf fallback)"));
	if (result->lost)
		buffer_printf(&text, ", %s lost", format_count(result->lost).text);
	if (result->cause)
		buffer_printf(&text, ": %s", result->cause);
	return buffer_take_text(&text);
}

static void add_cell(struct interner *texts, u32_vec *cells, const char *text)
{
	SCOPED(buffer_deinit) struct buffer printable = {0};

	utf8_add_printable(&printable, span_of(text));
	vec_push(cells, interner_add(texts, buffer_span(&printable)));
}

static size_t width_of(struct span text)
{
	size_t width = 0;

	for (; text.size; width++)
		utf8_next(&text);
	return width;
}

void report_write_table(const struct report *report, struct buffer *out)
{
	static const char *const headings[COLUMNS] = {"Node", "Status", "Size", "Time", "PackPath"};
	SCOPED(interner_deinit) struct interner texts = {0};
	SCOPED(vec_deinit) u32_vec cells = {0};
	size_t widths[COLUMNS] = {0};

	for (size_t i = 0; i < COLUMNS; i++)
		add_cell(&texts, &cells, headings[i]);
	for (size_t i = 0; i < report->count; i++) {
		const struct host_result *result = &report->results[i];
		AUTO(free) char *status = status_text(result);

		add_cell(&texts, &cells, result->host->name);
		add_cell(&texts, &cells, status);
		add_cell(&texts, &cells,
			 result->pack_path ? format_size(result->pack_bytes).text : "-");
		add_cell(&texts, &cells, format_duration(result->elapsed_ns).text);
		add_cell(&texts, &cells, result->pack_path ? result->pack_path : "-");
	}

	for (size_t i = 0; i < cells.count; i++) {
		size_t width = width_of(interner_get(&texts, cells.items[i]));

		if (width <= MAX_ALIGNED)
			widths[i % COLUMNS] = MAX(widths[i % COLUMNS], width);
	}
	for (size_t i = 0; i < cells.count; i++) {
		struct span text = interner_get(&texts, cells.items[i]);
		int short_by = (int)widths[i % COLUMNS] - (int)width_of(text);

		buffer_add(out, text);
		if (i % COLUMNS == COLUMN_PACK)
			buffer_add_char(out, '\n');
		else
			buffer_printf(out, "%*s", MAX(short_by, 0) + COLUMN_GAP, "");
	}
}

/* `lead` is all that comes before the value. */
static void add_text(struct buffer *out, const char *lead, const char *text)
{
	buffer_add(out, span_of(lead));
	if (text)
		json_add_string(out, span_of(text));
	else
		buffer_add(out, SPAN("null"));
}

static void add_result(struct buffer *out, const struct host_result *result)
{
	static const char *const words[OUTCOME_COUNT] = {"completed", "interrupted", "failed"};

	add_text(out, "    {\"node\": ", result->host->name);
	add_text(out, ", \"status\": ", words[result->outcome]);
	add_text(out, ", \"error\": ", result->cause);
	add_text(out, ", \"tool\": ", remote_tool_name(result->tool));
	buffer_printf(out, ", \"total\": %" PRIu64 ", \"lost\": %" PRIu64 ", \"size\": %" PRIu64,
		      result->total, result->lost, result->pack_bytes);
	buffer_printf(out, ", \"seconds\": %.3f", (double)result->elapsed_ns / NS_PER_SECOND);
	add_text(out, ", \"pack_path\": ", result->pack_path);
	buffer_add_char(out, '}');
}

void report_write_json(const struct report *report, struct buffer *out)
{
	add_text(out, "{\n  \"folder\": ", report->folder);
	add_text(out, ",\n  \"merged\": ", report->merged_path);
	buffer_add(out, SPAN(",\n  \"hosts\": [\n"));
	for (size_t i = 0; i < report->count; i++) {
		add_result(out, &report->results[i]);
		buffer_add(out, i + 1 < report->count ? SPAN(",\n") : SPAN("\n"));
	}
	buffer_add(out, SPAN("  ]\n}\n"));
}

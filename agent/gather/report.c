#include "agent/gather/report.h"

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

static void put_result(struct json_writer *json, const struct host_result *result)
{
	static const char *const words[OUTCOME_COUNT] = {"completed", "interrupted", "failed"};

	json_open(json, NULL, '{');
	json_put_text(json, "node", result->host->name);
	json_put_text(json, "status", words[result->outcome]);
	json_put_text(json, "error", result->cause);
	json_put_text(json, "tool", remote_tool_name(result->tool));
	json_put_u64(json, "total", result->total);
	json_put_u64(json, "lost", result->lost);
	json_put_u64(json, "size", result->pack_bytes);
	json_put_formatted(json, "seconds", "%.3f", (double)result->elapsed_ns / NS_PER_SECOND);
	json_put_text(json, "pack_path", result->pack_path);
	json_close(json, '}');
}

void report_write_json(const struct report *report, struct buffer *out)
{
	struct json_writer json = {out, .indented_levels = 2};

	json_open(&json, NULL, '{');
	json_put_text(&json, "folder", report->folder);
	json_put_text(&json, "merged", report->merged_path);
	json_open(&json, "hosts", '[');
	for (size_t i = 0; i < report->count; i++)
		put_result(&json, &report->results[i]);
	json_close(&json, ']');
	json_close(&json, '}');
	buffer_add_char(out, '\n');
}

#include "agent/web/sandbox/worker.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "agent/option_needs.h"
#include "agent/view/input_needs.h"
#include "agent/view/inputs.h"
#include "agent/view/view.h"
#include "agent/web/history.h"
#include "agent/web/sandbox/confine.h"
#include "agent/web/sandbox/merger.h"
#include "agent/web/sandbox/namer.h"
#include "agent/web/sandbox/series_json.h"
#include "agent/web/sandbox/top_json.h"
#include "base/archive.h"
#include "base/decoder.h"
#include "render/pprof.h"

/* Not all of these options are offered, since some name files. */
static const struct option_binding all_reading_options[] = {{&input_options}, {0}};

static struct error *set_input_format(void *field, const char *text)
{
	return options_find(all_reading_options, "input-format")->set(field, text);
}

static struct error *set_weight(void *field, const char *text)
{
	return options_find(all_reading_options, "weight")->set(field, text);
}

#define FIELD(name) offsetof(struct worker_settings, name)

static const struct option_table worker_options = {
	"Worker",
	(const struct option_spec[]){
		{"symfs", 0, "DIR", option_set_text, FIELD(reading.naming.symfs)},
		{"kallsyms", 0, "FILE", option_set_text, FIELD(reading.naming.kallsyms)},
		{"debug-dir", 0, "DIR", option_add_text, FIELD(reading.naming.debug_dirs)},
		{"gzip", 0, NULL, option_set_flag, FIELD(gzip)},
		{"draw", 0, "FORMAT", option_set_text, FIELD(draw)},
		{"before-size", 0, "BYTES", option_set_count, FIELD(before_size)},
		{"time-ranges", 0, NULL, option_set_flag, FIELD(are_time_ranges)},
		{0},
	},
};

const struct option_table worker_reading_options = {
	"Reading",
	(const struct option_spec[]){
		{"name", 0, "NAME", option_set_text, FIELD(name), "what to call it"},
		{"input-format", 0, "NAME", set_input_format, FIELD(reading.format), "its format"},
		{"event", 0, "NAME", option_set_text, FIELD(reading.event), "which event to take"},
		{"weight", 0, "KIND", set_weight, FIELD(reading.weight), "samples or period",
		 NEEDS_PERIODS},
		{0},
	},
};

static struct error *parse_upload(const struct worker_settings *settings,
				  const given_option_vec *given)
{
	AUTO(stream_free)
	struct stream *in = stream_from_fd(STDIN_FILENO, (struct stream_options){0});
	AUTO(profile_free) struct profile *profile = NULL;

	option_needs_warn(given, stream_needs_met(in, &settings->reading));

	struct error *err = import_stream(in, settings->name, &settings->reading, &profile);
	if (err)
		return err;

	SCOPED(history_entry_deinit) struct history_entry facts = {0};
	SCOPED(buffer_deinit) struct buffer out = {0};
	history_entry_describe(&facts, profile);
	history_entry_to_json(&facts, &(struct json_writer){&out});
	buffer_add_char(&out, '\n');
	pprof_encode_gzipped((const struct profile *[]){profile}, 1, &out);
	fwrite(out.data, 1, out.size, stdout);
	return NULL;
}

/* NULL for the page's table. */
static const struct view_format *format_to_draw(const struct worker_settings *settings)
{
	return strcmp(settings->draw, FORMAT_SERIES_JSON) ? view_format_named(settings->draw)
							  : &series_json_format;
}

static struct error *read_pprof(struct span bytes, const struct worker_settings *settings,
				struct profile **ret)
{
	AUTO(stream_free) struct stream *in = stream_from_memory(bytes);
	const struct view_format *format = format_to_draw(settings);
	struct import_options options = {"pprof", .allow_empty = true,
					 .keeps_times = settings->view.slice.given ||
							(format && format->times)};

	return import_stream(in, settings->name, &options, ret);
}

static struct error *draw_input(const struct worker_settings *settings, struct span input)
{
	AUTO(profile_free) struct profile *before = NULL;
	AUTO(profile_free) struct profile *profile = NULL;
	struct error *err = NULL;

	if (settings->before_size > input.size)
		return error_new("the input is shorter than --before-size");
	if (settings->before_size)
		err = read_pprof(span_slice(input, 0, settings->before_size), settings, &before);
	if (!err)
		err = read_pprof(span_skip(input, settings->before_size), settings, &profile);
	if (err)
		return err;

	/* An idle range of the store is drawn. A filter that leaves nothing is a mistake. */
	bool is_idle = !profile->total || (before && !before->total) ||
		       format_to_draw(settings) == &series_json_format;
	struct view_subject subject = {profile, before, settings->name, .allow_empty = is_idle,
				       .are_time_ranges = settings->are_time_ranges};
	if (!strcmp(settings->draw, FORMAT_TOP_JSON))
		return top_json_render(&settings->view, &subject, stdout);

	const struct view_format *format = format_to_draw(settings);
	if (!format)
		return error_new("there is no format '%s'", settings->draw);
	return view_render(&settings->view, &subject, format, stdout);
}

static unsigned drawing_needs_met(const struct worker_settings *settings)
{
	const struct view_format *format = format_to_draw(settings);
	bool is_diff = settings->before_size;

	if (format)
		return view_needs_met(&settings->view, format, is_diff);
	return view_needs_met(&settings->view, view_format_named("top"), is_diff) &
	       ~(unsigned)(NEEDS_CAPTION | NEEDS_TEXT_NAMES);
}

static struct error *draw(const struct worker_settings *settings, const given_option_vec *given)
{
	struct stat file;
	void *bytes = fstat(STDIN_FILENO, &file) < 0 ? MAP_FAILED
						     : mmap(NULL, (size_t)file.st_size, PROT_READ,
							    MAP_PRIVATE, STDIN_FILENO, 0);
	if (bytes == MAP_FAILED)
		return error_system(errno, "%s", settings->name);

	option_needs_warn(given, drawing_needs_met(settings));

	struct error *err = draw_input(settings, (struct span){bytes, (size_t)file.st_size});
	munmap(bytes, (size_t)file.st_size);
	return err;
}

static struct error *add_names(struct worker_settings *settings)
{
	AUTO(stream_free)
	struct stream *in = stream_from_fd(STDIN_FILENO, (struct stream_options){0});
	AUTO(profile_free) struct profile *profile = NULL;
	struct error *err = import_stream(
		in, "the profile to name",
		&(struct import_options){"pprof", .allow_empty = true, .keeps_times = true},
		&profile);

	view_set_naming(&settings->view, &settings->reading.naming);
	if (!err)
		namer_write(&profile, &settings->reading.naming, settings->gzip, stdout);
	return err;
}

static struct error *seal(const struct worker_settings *settings)
{
	if (settings->draw) /* A call graph is laid out by dot, which must be started. */
		return strcmp(settings->draw, "callgraph") ? confine_seal(NULL) : NULL;

	/* Loaded while that is possible. If it is missing, the reader of packs says so. */
	error_free(archive_prepare());
	decoder_prepare();
	return confine_seal(settings->reading.naming.symfs);
}

static struct error *flush_output(const char *name)
{
	if (fflush(stdout) != 0 || ferror(stdout))
		return error_system(errno, "%s: cannot write the result", name);
	return NULL;
}

static struct error *merge_range(char *const arguments[])
{
	struct error *err = confine_drop_powers(true);

	if (err || (err = confine_seal_reader()) || (err = merger_main(arguments, stdout)))
		return err;
	return flush_output("the range");
}

struct error *worker_main(char *const arguments[])
{
	if (arguments[0] && !strcmp(arguments[0], WORKER_MERGES))
		return merge_range(arguments + 1);

	struct worker_settings settings = {.name = "upload", .reading.keeps_times = true};
	SCOPED(vec_deinit) text_vec operands = {0};
	SCOPED(vec_deinit) given_option_vec given = {0};
	const struct option_binding bindings[] = {
		{&worker_options, &settings},
		{&worker_reading_options, &settings},
		VIEW_BINDINGS(&settings.view),
		{&view_diff_options, &settings.view},
		{0},
	};

	bool is_namer = arguments[0] && !strcmp(arguments[0], WORKER_NAMES);

	struct error *err = confine_drop_powers(is_namer);
	if (!err)
		err = options_parse(bindings, arguments + is_namer, false, &operands, &given);
	if (!err)
		err = is_namer ? confine_seal_reader() : seal(&settings);
	if (!err && is_namer)
		err = add_names(&settings);
	else if (!err)
		err = settings.draw ? draw(&settings, &given) : parse_upload(&settings, &given);
	if (!err)
		err = flush_output(settings.name);
	view_settings_deinit(&settings.view);
	input_settings_deinit(&settings.reading);
	return err;
}

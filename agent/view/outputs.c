#include "agent/view/outputs.h"

#include <ctype.h>
#include <errno.h>
#include <sys/stat.h>
#include <time.h>

#include "agent/option_needs.h"
#include "agent/view/advice.h"
#include "agent/view/browser.h"
#include "base/atomic_file.h"
#include "base/log.h"
#include "base/quantity.h"
#include "profile/summary.h"

struct output {
	char *path; /* NULL for standard output */
	const struct view_format *format;
	struct atomic_file *file;
};

struct outputs {
	VEC(struct output) list;
	bool open;
	bool is_diff;
};

static struct error *list_formats(struct error *err, const char *lead, bool endings)
{
	SCOPED(buffer_deinit) struct buffer list = {0};

	for (const struct view_format *format = view_formats(); format->name; format++)
		buffer_printf(&list, "%s%s", list.size ? ", " : "",
			      endings ? format->ending : format->name);
	return error_advise(err, "%s %s", lead, buffer_text(&list));
}

static struct error *set_format(void *field, const char *text)
{
	const struct view_format **format = field;

	*format = view_format_named(text);
	return *format ? NULL : list_formats(error_new("no format '%s'", text), "there are", false);
}

static struct error *set_open(void *settings, const char *text)
{
	((struct output_settings *)settings)->open = OPEN_YES;
	return NULL;
}

static struct error *set_no_open(void *settings, const char *text)
{
	((struct output_settings *)settings)->open = OPEN_NO;
	return NULL;
}

const struct option_table output_options = {
	"Output",
	(const struct option_spec[]){
		{"output", 'o', "FILE", option_add_text, offsetof(struct output_settings, paths),
		 "repeatable: .svg .folded .pb.gz .dot .callgraph.svg .top.txt .heatmap.html .speedscope.json, or -"},
		{"format", 0, "FORMAT", set_format, offsetof(struct output_settings, format),
		 "folded, svg, pprof, dot, callgraph, top, heatmap or speedscope",
		 NEEDS_OPEN_FORMAT},
		{"open", 0, NULL, set_open, 0, "show the result, through $BROWSER or xdg-open"},
		{"no-open", 0, NULL, set_no_open, 0, "never do"},
		{0},
	},
	NEEDS_VIEW,
};

void output_settings_deinit(struct output_settings *settings)
{
	vec_deinit(&settings->paths);
}

char *output_stem_now(const char *name)
{
	char stamp[32];
	struct tm now;

	strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", localtime_r(&(time_t){time(NULL)}, &now));

	/* A process chooses its own name, so only what is harmless in a file's name is kept. */
	char *stem = xasprintf("%.100s-%s", *name ? name : "profile", stamp);
	for (char *c = stem; *c; c++)
		if (!isalnum((unsigned char)*c) && *c != '+' && (c == stem || !strchr(".-", *c)))
			*c = '_';
	return stem;
}

static struct error *as_mistake(struct error *err)
{
	if (err)
		err->code = EINVAL;
	return err;
}

static void add_default(struct outputs *outputs, const struct output_plan *plan,
			const struct view_format *format)
{
	bool to_stdout = format == view_format_named("top") && !plan->refuse_stdout;
	char *path = to_stdout ? NULL : xasprintf("%s%s", plan->default_stem, format->ending);

	vec_push(&outputs->list, (struct output){path, format});
}

static struct error *add_named(struct outputs *outputs, const struct output_settings *settings,
			       const struct output_plan *plan, const char *path)
{
	bool to_stdout = !strcmp(path, "-");
	const struct view_format *format = view_format_of_path(path);

	if (to_stdout && plan->refuse_stdout)
		return error_new("-o -: standard output belongs to the command; name a file");
	/* Among several outputs, --format is for those whose names do not tell. */
	if (settings->format && (!format || settings->paths.count == 1))
		format = settings->format;
	if (!format)
		format = settings->usual_format;
	if (!format && to_stdout)
		format = view_format_named("folded");
	if (!format)
		return list_formats(error_new("%s: the name does not tell the format", path),
				    "give --format, or end it in one of", true);
	vec_push(&outputs->list, (struct output){to_stdout ? NULL : xstrdup(path), format});
	return NULL;
}

static struct error *list_outputs(struct outputs *outputs, const struct output_settings *settings,
				  const struct output_plan *plan)
{
	vec_foreach (path, &settings->paths) {
		struct error *err = add_named(outputs, settings, plan, *path);

		if (err)
			return err;
	}
	if (settings->paths.count)
		return NULL;

	const struct view_format *format =
		settings->format ? settings->format : settings->usual_format;
	if (format)
		add_default(outputs, plan, format);
	else
		for (const char *const *name = plan->default_formats; *name; name++)
			add_default(outputs, plan, view_format_named(*name));
	return NULL;
}

static bool is_an_input(const struct output *output, const text_vec *inputs)
{
	struct stat target;
	struct stat input;

	if (!inputs || !output->path || stat(output->path, &target) != 0 ||
	    !S_ISREG(target.st_mode))
		return false;
	vec_foreach (path, inputs)
		if ((strcmp(*path, "-") ? stat(*path, &input) : fstat(STDIN_FILENO, &input)) == 0 &&
		    input.st_dev == target.st_dev && input.st_ino == target.st_ino)
			return true;
	return false;
}

static struct error *open_output(struct output *output, const struct output_plan *plan)
{
	const struct view_format *format = output->format;

	struct error *err = plan->is_diff ? as_mistake(view_format_check_diff(format)) : NULL;
	if (!err && format->check)
		err = format->check();
	if (err)
		return err;
	if (is_an_input(output, plan->inputs))
		return error_new("%s is an input, and would be replaced; name another file",
				 output->path);
	if (output->path)
		return atomic_file_open(output->path,
					(struct atomic_file_options){.for_invoker = true},
					&output->file);
	if (format == view_format_named("pprof") && isatty(STDOUT_FILENO))
		return as_mistake(error_new("pprof is binary, and standard output is a terminal"));
	return NULL;
}

bool output_settings_use_times(const struct output_settings *settings)
{
	bool uses_times = settings->format && settings->format->times;

	vec_foreach (path, &settings->paths)
		uses_times |= view_format_of_path(*path) && view_format_of_path(*path)->times;
	return uses_times;
}

struct error *outputs_open(const struct output_settings *settings, const struct output_plan *plan,
			   struct outputs **ret)
{
	AUTO(outputs_free) struct outputs *outputs = xcalloc(1, sizeof(*outputs));

	struct error *err = as_mistake(list_outputs(outputs, settings, plan));
	if (err)
		return err;

	bool has_file = false;
	vec_foreach (output, &outputs->list) {
		err = open_output(output, plan);
		if (err)
			return err;
		has_file |= output->path != NULL;
	}
	if (settings->open == OPEN_YES && !has_file)
		log_warning("--open has no file to show; name one with -o");
	outputs->open = settings->open == OPEN_YES || (settings->open == OPEN_UNSAID &&
						       plan->open_unasked && browser_is_at_hand());
	outputs->is_diff = plan->is_diff;
	*ret = TAKE(outputs);
	return NULL;
}

unsigned outputs_needs_met(const struct outputs *outputs, const struct view_settings *settings)
{
	unsigned met = NEEDS_EXIT_STATUS;

	vec_foreach (output, &outputs->list) {
		met |= view_needs_met(settings, output->format, outputs->is_diff);
		if (outputs->list.count == 1 || !output->path || !view_format_of_path(output->path))
			met |= NEEDS_OPEN_FORMAT;
	}
	return met;
}

static struct error *write_output(struct output *output, const struct view_settings *settings,
				  const struct view_subject *subject, struct buffer *total_change)
{
	FILE *out = output->file ? atomic_file_stream(output->file) : stdout;

	total_change->size = 0;

	struct error *err =
		view_render_and_sum_up(settings, subject, output->format, out, total_change);
	if (err)
		return err;
	if (output->file)
		return atomic_file_commit(output->file);
	if (fflush(out) != 0 || ferror(out))
		return error_system(errno, "cannot write to standard output");
	return NULL;
}

static void print_closing_line(const struct view_subject *subject, struct buffer *total_change,
			       struct buffer *written)
{
	SCOPED(buffer_deinit) struct buffer line = {0};

	if (subject->before) {
		buffer_add(&line, SPAN("before: "));
		profile_describe(subject->before, &line);
		buffer_add(&line, SPAN("; after: "));
	}
	profile_describe(subject->profile, &line);
	if (total_change->size)
		buffer_printf(&line, "; %s", buffer_text(total_change));
	log_note("%s%s%s", buffer_text(&line), written->size ? "; wrote " : "",
		 buffer_text(written));
}

static void warn_of_untimed(const struct view_subject *subject)
{
	const struct profile *sides[] = {subject->before, subject->profile};

	for (size_t i = 0; i < ARRAY_SIZE(sides); i++) {
		uint64_t untimed = sides[i] ? profile_untimed(sides[i]) : 0;

		if (untimed)
			log_warning("--slice leaves out %s of %s %s, which have no time",
				    format_count(untimed).text, format_count(sides[i]->total).text,
				    profile_unit_name(sides[i]));
	}
}

/* The first picture, or else the first file. */
static void open_best(const struct outputs *outputs)
{
	const char *best = NULL;

	vec_foreach (output, &outputs->list) {
		bool is_picture =
			output->format->is_picture && output->format != view_format_named("dot");

		if (output->path && (is_picture || !best))
			best = output->path;
		if (output->path && is_picture)
			break;
	}
	if (best)
		log_warning_for(browser_open(best));
}

struct error *outputs_write(struct outputs *outputs, const struct view_settings *settings,
			    const struct view_subject *subject)
{
	SCOPED(buffer_deinit) struct buffer written = {0};
	SCOPED(buffer_deinit) struct buffer total_change = {0};
	struct error *failure = NULL;
	bool shows_stacks = false;
	bool has_shown_summary = false;

	/* A capture cannot be taken again, so one output's failure does not stop the others. */
	vec_foreach (output, &outputs->list) {
		struct error *err = write_output(output, settings, subject, &total_change);

		shows_stacks |= output->format->content == SHOWS_STACKS;
		has_shown_summary |= !output->path && output->format == view_format_named("top") &&
				     isatty(STDOUT_FILENO) && isatty(STDERR_FILENO);
		if (!err && output->path)
			buffer_printf(&written, "%s%s", written.size ? ", " : "", output->path);
		if (failure)
			error_free(err);
		else
			failure = err;
	}
	if (failure)
		return written.size ? error_advise(failure, "wrote only %s", buffer_text(&written))
				    : failure;

	if (settings->slice.given && !subject->runs)
		warn_of_untimed(subject);
	advice_give(settings, subject, shows_stacks);
	if (!has_shown_summary)
		print_closing_line(subject, &total_change, &written);
	else if (written.size)
		log_note("wrote %s", buffer_text(&written));
	if (outputs->open)
		open_best(outputs);
	return NULL;
}

void outputs_free(struct outputs *outputs)
{
	if (!outputs)
		return;
	vec_foreach (output, &outputs->list) {
		atomic_file_free(output->file);
		free(output->path);
	}
	vec_deinit(&outputs->list);
	free(outputs);
}

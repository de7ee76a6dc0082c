#include "agent/view/inputs.h"

#include "agent/option_needs.h"
#include "agent/view/input_needs.h"
#include "agent/view/shape.h"
#include "base/log.h"
#include "import/read_ahead.h"
#include "profile/match/match.h"
#include "profile/merge.h"
#include "symbolize/late_names.h"

#define FIELD(name) offsetof(struct import_options, name)

static struct error *set_format(void *field, const char *text)
{
	unsigned index;
	struct error *err = option_parse_choice(text, import_format_names(), &index);

	return err ? err : option_set_text(field, text);
}

static struct error *set_weight(void *field, const char *text)
{
	unsigned index = 0;
	struct error *err =
		option_parse_choice(text, (const char *const[]){"samples", "period", NULL}, &index);

	*(enum import_weight *)field = index ? WEIGHT_PERIOD : WEIGHT_SAMPLES;
	return err;
}

const struct option_table input_options = {
	"Reading",
	(const struct option_spec[]){
		{"input-format", 0, "NAME", set_format, FIELD(format),
		 "do not detect the format by content"},
		{"event", 'e', "NAME", option_set_text, FIELD(event),
		 "which event, or which pprof sample type"},
		{"weight", 0, "WHAT", set_weight, FIELD(weight),
		 "count samples, or each one's period", NEEDS_PERIODS},
		{"symfs", 0, "DIR", option_set_text, FIELD(naming.symfs),
		 "a copy of the recording machine's files", NEEDS_FILES},
		{"kallsyms", 0, "FILE", option_set_text, FIELD(naming.kallsyms),
		 "a copy of its /proc/kallsyms", NEEDS_PERF_DATA},
		{"debug-dir", 0, "DIR", option_add_text, FIELD(naming.debug_dirs),
		 "look for debug files here too; repeatable", NEEDS_ADDRESSES},
		{"source-maps", 0, NULL, option_set_flag, FIELD(naming.source_maps),
		 "JavaScript frames by their original name, file and line", NEEDS_SCRIPTS},
		{0},
	},
};

void input_settings_deinit(struct import_options *settings)
{
	vec_deinit(&settings->naming.debug_dirs);
}

static struct error *load_stdin(const struct import_options *options, unsigned *met_needs,
				struct profile **ret)
{
	const char *name = "standard input";
	AUTO(stream_free)
	struct stream *in =
		stream_from_fd(STDIN_FILENO, (struct stream_options){.progress_label = name});

	*met_needs |= stream_needs_met(in, options);
	struct error *err = import_stream(in, name, options, ret);
	if (!err)
		late_names_add(ret, &options->naming);
	return err;
}

struct error *inputs_load(const text_vec *paths, const struct import_options *settings,
			  const struct view_settings *view, unsigned *met_needs,
			  struct profile **ret)
{
	AUTO(profile_free) struct profile *sum = NULL;
	struct import_options options = *settings;

	options.allow_empty |= paths->count > 1;
	if (view)
		view_set_naming(view, &options.naming);
	if (paths->count == 1 && !strcmp(paths->items[0], "-"))
		return load_stdin(&options, met_needs, ret);
	*met_needs |= files_needs_met(paths, &options);

	AUTO(read_ahead_free) struct read_ahead *reader = read_ahead_new(paths, &options);
	vec_foreach (path, paths) {
		AUTO(profile_free) struct profile *part = NULL;

		struct error *err = read_ahead_next(reader, &part);
		if (err)
			return err;
		if (!part->total && paths->count > 1)
			log_warning("%s: no samples", *path);
		if (!sum) {
			sum = TAKE(part);
			continue;
		}
		if (!sum->total && (part->total || !sum->duration_ns))
			profile_conform_empty(sum, part);
		else if (!part->total)
			profile_conform_empty(part, sum);
		err = profile_merge(&sum, part);
		if (err)
			return error_wrap(err, "%s: cannot be merged", *path);
	}
	if (!settings->allow_empty && !(sum && sum->total))
		return error_new("none of the files has samples");
	late_names_add(&sum, &options.naming);
	*ret = TAKE(sum);
	return NULL;
}

/* Each run may come from a checkout of its own. */
static struct error *add_run(struct profile **sum, const struct profile *profile, size_t number,
			     const struct view_settings *view)
{
	enum label_form form = view->lines ? LABEL_HAS_LINE : LABEL_IS_NAME;
	AUTO(profile_free)
	struct profile *matched = *sum && view->match == MATCH_FUNCTION
					  ? profile_matched_to(profile, *sum, form)
					  : NULL;
	AUTO(profile_free) struct profile *run = profile_as_run(matched ?: profile, number);

	/* Without a start, durations add up, whenever the runs took place. */
	run->start_ns = 0;
	return profile_merge(sum, run);
}

struct error *inputs_load_runs(const text_vec *paths, const struct import_options *settings,
			       const struct view_settings *view, unsigned *met_needs, run_vec *runs,
			       struct profile **ret)
{
	AUTO(profile_free) struct profile *sum = NULL;

	vec_foreach (path, paths) {
		AUTO(profile_free) struct profile *profile = NULL;

		struct error *err =
			inputs_load(&(text_vec){path, 1}, settings, view, met_needs, &profile);
		if (err)
			return err;

		SCOPED(shaped_deinit) struct shaped run = {profile};
		err = shape_slice(&run, view);
		if (err)
			return error_wrap(err, "%s", *path);
		err = add_run(&sum, run.profile, runs->count, view);
		if (err)
			return error_wrap(err, "%s: cannot be merged", *path);
		vec_push(runs, {profile_recorded_ns(run.profile)});
	}
	*ret = TAKE(sum);
	return NULL;
}

struct span input_name(const char *path)
{
	struct span name = span_of(strcmp(path, "-") ? path : "stdin");

	/* perf record --threads writes a folder. */
	while (span_drop_suffix(&name, SPAN("/")))
		;
	return span_basename(name);
}

bool input_is_pids(const char *operand)
{
	return *operand && !operand[strspn(operand, "0123456789,")] && access(operand, F_OK) != 0;
}

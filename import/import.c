#include "import/import.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/log.h"
#include "import/cut_stacks.h"
#include "import/format.h"
#include "import/unsupported.h"

/* In order of detection: those with the surest signs come first. */
static const struct import_format *const formats[] = {
	&import_format_perf_data,   &import_format_pack,       &import_format_jfr,
	&import_format_gperftools,  &import_format_pprof,      &import_format_firefox,
	&import_format_speedscope,  &import_format_trace,      &import_format_cpuprofile,
	&import_format_v8_log,	    &import_format_pprof_text, &import_format_bcc,
	&import_format_julia,	    &import_format_bpftrace,   &import_format_dtrace,
	&import_format_jstack,	    &import_format_eu_stack,   &import_format_gdb,
	&import_format_perf_script, &import_format_folded,
};

static const char *format_names[ARRAY_SIZE(formats) + 1];

static void list_format_names(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		format_names[i] = formats[i]->name;
}

const char *const *import_format_names(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, list_format_names);
	return format_names;
}

static struct error *advise_formats(struct error *err)
{
	SCOPED(buffer_deinit) struct buffer list = {0};

	for (const char *const *name = import_format_names(); *name; name++)
		buffer_printf(&list, "%s%s", list.size ? ", " : "", *name);
	return error_advise(err, "--input-format takes %s", buffer_text(&list));
}

static struct error *find_format(const char *name, const struct import_format **ret)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (!strcmp(name, formats[i]->name)) {
			*ret = formats[i];
			return NULL;
		}
	}
	return advise_formats(error_new("no format is called '%s'", name));
}

static struct error *detect_format(struct span head, const struct import_format **ret)
{
	struct error *err = unsupported_by_magic(head);
	if (err)
		return err;

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (formats[i]->detect(head)) {
			*ret = formats[i];
			return NULL;
		}
	}
	return unsupported_by_content(head)
		       ?: advise_formats(error_new("not a profile in any known format"));
}

/* What every profile goes through, whichever reader made it. */
static struct error *vet_profile(const struct profile *profile, const char *name,
				 const struct import_options *options)
{
	if (profile->overflowed)
		return error_new("the counts add up to more than 2^64 - 1");
	if (!profile->total && !options->allow_empty)
		return error_new("the profile holds no samples");
	cut_stacks_warn(profile, name);
	return NULL;
}

void import_ignore_event(const struct import_job *job)
{
	if (job->options->event)
		log_warning("%s has no events to choose from, so `--event %s` is ignored",
			    job->name, job->options->event);
}

static struct error *read_any_format(const struct import_job *job, struct profile **ret)
{
	struct span head = stream_peek(job->in, IMPORT_HEAD_SIZE);
	const struct import_format *format = NULL;

	if (head.size < IMPORT_HEAD_SIZE && !span_trim(head).size)
		return error_new("the input is empty");
	if (head.size > IMPORT_HEAD_SIZE)
		head.size = IMPORT_HEAD_SIZE;

	const char *wanted = job->options->format;
	struct error *err = wanted ? find_format(wanted, &format) : detect_format(head, &format);
	if (format && format->has_one_event)
		import_ignore_event(job);
	return format ? format->read(job, ret) : err;
}

struct error *import_stream(struct stream *in, const char *name,
			    const struct import_options *options, struct profile **ret)
{
	AUTO(profile_free) struct profile *profile = NULL;
	struct error *err = read_any_format(&(struct import_job){in, name, options}, &profile);

	/* Whatever a reader made of a stream that failed, the failure is the cause. */
	struct error *failure = stream_check(in);
	if (failure) {
		error_free(err);
		return error_wrap(failure, "%s", name);
	}
	if (!err)
		err = vet_profile(profile, name, options);
	if (err && stream_is_cut_short(in))
		err = error_wrap(err, "the compressed data is cut short");
	if (err)
		return error_wrap(err, "%s", name);

	if (stream_is_cut_short(in))
		log_warning("%s: the compressed data is cut short; using what it holds", name);
	*ret = TAKE(profile);
	return NULL;
}

static struct error *import_folder(const char *path, const struct import_options *options,
				   struct profile **ret)
{
	AUTO(profile_free) struct profile *profile = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(formats) && !profile; i++) {
		if (!formats[i]->read_folder)
			continue;

		struct error *err = formats[i]->read_folder(path, options, &profile);
		if (err)
			return err;
	}
	if (!profile)
		return error_new("a folder, not a profile; name the files in it");

	struct error *err = vet_profile(profile, path, options);
	if (!err)
		*ret = TAKE(profile);
	return err;
}

static struct error *explain_open_failure(const char *path, int code)
{
	struct error *err = error_system(code, "%s", path);
	struct stat status;

	if (code == EACCES && !stat(path, &status) && status.st_uid == 0)
		return error_advise(err,
				    "it belongs to root, so use sudo, or chown it to yourself");
	return err;
}

static struct error *import_fd(int fd, const char *name, const struct import_options *options,
			       struct profile **ret)
{
	AUTO(stream_free)
	struct stream *in = stream_from_fd(fd, (struct stream_options){.progress_label = name});

	return import_stream(in, name, options, ret);
}

struct error *import_file(const char *path, const struct import_options *options,
			  struct profile **ret)
{
	if (!strcmp(path, "-"))
		return import_fd(STDIN_FILENO, "standard input", options, ret);

	AUTO(close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	struct stat status;
	if (fd < 0 || fstat(fd, &status))
		return explain_open_failure(path, errno);
	if (S_ISDIR(status.st_mode))
		return error_wrap(import_folder(path, options, ret), "%s", path);
	return import_fd(fd, path, options, ret);
}

#include "agent/view/input_needs.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "agent/option_needs.h"
#include "import/format.h"

enum {
	PERF_DATA_NEEDS = NEEDS_PERF_DATA | NEEDS_ADDRESSES | NEEDS_FILES | NEEDS_PERIODS,
	ALL_INPUT_NEEDS = PERF_DATA_NEEDS | NEEDS_SCRIPTS,
};

static const struct {
	const struct import_format *format;
	unsigned meets;
} formats[] = {
	{&import_format_perf_data, PERF_DATA_NEEDS},
	{&import_format_v8_log, NEEDS_ADDRESSES | NEEDS_FILES | NEEDS_SCRIPTS},
	{&import_format_cpuprofile, NEEDS_SCRIPTS},
	{&import_format_trace, NEEDS_SCRIPTS},
	{&import_format_perf_script, NEEDS_PERIODS},
	{&import_format_jfr, NEEDS_PERIODS},
	{&import_format_pprof, NEEDS_PERIODS | NEEDS_ADDRESSES | NEEDS_FILES},
	{&import_format_firefox, NEEDS_ADDRESSES | NEEDS_FILES},
	{&import_format_speedscope, NEEDS_PERIODS},
	{&import_format_pprof_text, NEEDS_ADDRESSES | NEEDS_FILES},
	{&import_format_gperftools, NEEDS_ADDRESSES | NEEDS_FILES},
	{&import_format_pack, NEEDS_PERIODS | NEEDS_ADDRESSES | NEEDS_FILES},
};

static bool has_needs(const struct import_options *options)
{
	const struct naming_options *naming = &options->naming;

	return options->weight || naming->symfs || naming->kallsyms || naming->debug_dirs.count ||
	       naming->source_maps;
}

unsigned stream_needs_met(struct stream *in, const struct import_options *options)
{
	if (!has_needs(options))
		return ALL_INPUT_NEEDS;

	struct span head = stream_peek(in, IMPORT_HEAD_SIZE);
	unsigned met = 0;
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (options->format ? !strcmp(options->format, formats[i].format->name)
				    : formats[i].format->detect(head))
			met |= formats[i].meets;
	if (options->naming.source_maps && met & NEEDS_SCRIPTS)
		met |= NEEDS_FILES;
	return met;
}

static unsigned file_needs_met(const char *path, const struct import_options *options)
{
	struct stat status;
	bool is_file =
		strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode);
	AUTO(close) int fd = is_file ? open(path, O_RDONLY | O_CLOEXEC) : -1;

	if (fd < 0)
		return ALL_INPUT_NEEDS;

	AUTO(stream_free) struct stream *in = stream_from_fd(fd, (struct stream_options){0});
	return stream_needs_met(in, options);
}

unsigned files_needs_met(const text_vec *paths, const struct import_options *options)
{
	unsigned met = has_needs(options) ? 0 : ALL_INPUT_NEEDS;

	for (size_t i = 0; i < paths->count && met != ALL_INPUT_NEEDS; i++)
		met |= file_needs_met(paths->items[i], options);
	return met;
}

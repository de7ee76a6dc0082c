#include "import/unsupported.h"

#include <regex.h>

#include "base/buffer.h"

enum { SEARCHED_SIZE = 16 * 1024 };

struct unsupported_format {
	const char *name;
	const char *pattern; /* POSIX extended, in which ^ and $ match at each line */
	const char *remedy;
	struct span magic; /* with a pattern, both must match */
};

#define MAGIC(bytes) .magic = {bytes, sizeof(bytes) - 1}
#define ADDRESS "0x[0-9a-f]+"
#define PROFILE_IT "`flameagent run` or `attach` profiles the program"
#define USE_PERF_DATA "give the perf.data file itself"

/* The first row that matches names the file. */
static const struct unsupported_format formats[] = {
	{"bzip2 data", "^BZh[1-9]1AY&SY", "pipe it through bzcat", MAGIC("BZh")},
	{"lz4 data", NULL, "pipe it through lz4cat", MAGIC("\x04\x22\x4d\x18")},
	{"a program, not a profile", NULL, "`flameagent run` profiles one", MAGIC("\177ELF")},
	{"gprof's gmon.out", NULL, PROFILE_IT, MAGIC("gmon\1\0\0\0")},
	{"an ftrace log", NULL, NULL, MAGIC("# tracer: ")},
	{"the text of `trace-cmd report`", "^cpus=[0-9]+$", NULL, MAGIC("cpus=")},
	{"a callgrind profile", NULL, NULL, MAGIC("# callgrind format")},

	{"a cachegrind profile", "^desc: I1 cache: +[0-9]"},
	{"a callgrind profile", "^events: [A-Za-z]"},
	{"a massif profile", "^time_unit: (i|ms|B)$"},
	{"a DHAT profile", "\"dhatFileVersion\""},
	{"a Valgrind log", "^==[0-9]+== "},

	{"a raw Gecko profile",
	 "\"stackwalk\" *:", "the Firefox Profiler loads it, and saves it in a form that we read"},
	{"the output of `jfr print`", "^jdk\\.[A-Za-z]+ \\{$|^ *\"recording\": \\{$",
	 "give the recording itself"},
	{"bpftrace's JSON", "^\\{\"type\": \"(attached_probes|map)\"", "run it without `-f json`"},
	{"an SVG picture", "^(<\\?xml[^>]*>)?<svg[ >]", "give the profile that it was drawn from"},

	{"a Go goroutine dump (debug=2)", "^goroutine [0-9]+ .*\\[.*\\]:$",
	 "fetch it with `debug=1`, or without `debug`"},

	{"a sanitizer's report", "^ +#0 " ADDRESS " in "},
	{"an lldb backtrace", "^[ *]+frame #[0-9]+: " ADDRESS, PROFILE_IT},
	{"the output of bcc's offwaketime or wakeuptime", "^ +(waker|target): +.+\n +[0-9]+$",
	 "run it with -f, for folded stacks"},

	{"the text of `perf annotate`", "^ Percent \\|.*Source code & Disassembly", USE_PERF_DATA},
	{"the text of `perf report`",
	 "^# Samples: .* of events? '|^ +[0-9]+\\.[0-9]+%  .* \\[[.k]\\] |: PERF_RECORD_SAMPLE\\(",
	 USE_PERF_DATA},
	{"the output of `perf stat`", "^ Performance counter stats for ",
	 "`perf record -g` records stacks"},
	{"a gprof report", "^Flat profile:$|^index % time +self +children +called", PROFILE_IT},
	{"the report of `node --prof-process`", "^Statistical profiling result from ",
	 "give the log itself"},
	{"a report of Python's cProfile", "^ +ncalls +tottime +percall +cumtime", PROFILE_IT},
	{"an strace or ltrace log",
	 "^(\\[pid +[0-9]+\\] |[0-9:. ]+ )?[a-z_][a-z0-9_>.-]*\\(.*\\) += (-?[0-9]|<void>)|"
	 "^% time +seconds +usecs/call",
	 PROFILE_IT},
};

static bool matches(const char *pattern, struct span head)
{
	SCOPED(buffer_deinit) struct buffer text = {0};
	regex_t regex;

	for (size_t i = 0; i < head.size && i < SEARCHED_SIZE; i++)
		if (head.data[i] != '\r')
			buffer_add_char(&text, head.data[i]);

	/* The patterns are constants, so nothing else can fail. */
	if (regcomp(&regex, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB))
		out_of_memory();

	bool is_match = !regexec(&regex, buffer_text(&text), 0, NULL, 0);
	regfree(&regex);
	return is_match;
}

static struct error *refuse_if_known(struct span head, bool by_magic)
{
	for (const struct unsupported_format *format = formats;
	     format < formats + ARRAY_SIZE(formats); format++) {
		if ((format->magic.size > 0) != by_magic ||
		    !span_starts_with(head, format->magic) ||
		    (format->pattern && !matches(format->pattern, head)))
			continue;

		struct error *err = error_new("unsupported format: %s", format->name);
		return format->remedy ? error_advise(err, "%s", format->remedy) : err;
	}
	return NULL;
}

struct error *unsupported_by_magic(struct span head)
{
	return refuse_if_known(head, true);
}

struct error *unsupported_by_content(struct span head)
{
	return refuse_if_known(head, false);
}

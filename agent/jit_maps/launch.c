#include "agent/jit_maps/launch.h"

#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>

#include "agent/jit_maps/programs.h"
#include "agent/jit_maps/temp_files.h"
#include "base/buffer.h"
#include "base/invoker.h"

#define JVM_MAP_FLAG "-XX:+DumpPerfMapAtExit"

enum { MAX_FLAG_SIZE = 64 };

/* A JVM refuses to start with an unknown flag. The first is for one that may be too old. */
static const char *const jvm_flags[] = {
	"-XX:+IgnoreUnrecognizedVMOptions",
	"-XX:+PreserveFramePointer",
	"-XX:+UnlockDiagnosticVMOptions",
	JVM_MAP_FLAG,
};

bool is_node_file(struct span name)
{
	if (span_starts_with(name, SPAN("libnode.so")) || span_equal(name, SPAN("electron")))
		return true;
	return span_drop_prefix(&name, SPAN("node")) &&
	       (!name.size || span_equal(name, SPAN("js")) || isdigit((unsigned char)name.data[0]));
}

bool node_options_want_map(struct span options)
{
	return span_contains(options, SPAN(NODE_MAP_FLAG)) ||
	       span_contains(options, SPAN("--perf_basic_prof"));
}

/* V8's flags that write to its log. A script's own --log-level or --profile is none of them. */
static const char *const v8_log_flags[] = {
	"prof",	       "prof[-_]*",	   "ll?prof",
	"perf?prof*",  "perf?basic?prof*", "log",
	"logfile*",    "log?all",	   "log?api",
	"log?code*",   "log?deopt",	   "log?feedback?vector",
	"log?handles", "log?ic",	   "log?instruction*",
	"log?maps*",   "log?source*",	   "log?suspect",
	"log?*events", "trace?ic",	   "trace?maps*",
};

bool node_options_want_log(struct span options)
{
	for (const char *dashes;
	     options.size && (dashes = memmem(options.data, options.size, "--", 2));) {
		options = span_skip(options, (size_t)(dashes + 2 - options.data));

		char flag[MAX_FLAG_SIZE];
		snprintf(flag, sizeof(flag), "%.*s", SPAN_ARG(options));
		flag[strspn(flag, "abcdefghijklmnopqrstuvwxyz-_")] = '\0';
		for (size_t i = 0; i < ARRAY_SIZE(v8_log_flags); i++) {
			if (!fnmatch(v8_log_flags[i], flag, 0))
				return true;
		}
	}
	return false;
}

static const char *keep(struct launch *launch, char *text)
{
	vec_push(&launch->strings, text);
	return text;
}

static void set_variable(struct launch *launch, const char *name, const char *value)
{
	const char *entry = keep(launch, xasprintf("%s=%s", name, value));

	vec_foreach (each, &launch->environment) {
		if (!strncmp(*each, entry, strlen(name) + 1)) {
			*each = entry;
			return;
		}
	}
	vec_push(&launch->environment, entry);
}

/* Ours go first, so that the user's own have the last word. */
static void add_options(struct launch *launch, const char *name, const char *options)
{
	const char *own = getenv(name);
	AUTO(free) char *value = own && *own ? xasprintf("%s %s", options, own) : xstrdup(options);

	set_variable(launch, name, value);
}

static void make_folder(struct launch *launch)
{
	const char *parent = getenv("TMPDIR");
	AUTO(free)
	char *path =
		xasprintf("%s/flameagent-XXXXXX", parent && parent[0] == '/' ? parent : "/tmp");

	if (!mkdtemp(path))
		return;

	AUTO(close) int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	invoker_give(fd);
	launch->folder = TAKE(path);
}

/*
 * NODE_OPTIONS reaches every node below a wrapper, and leaves process.execArgv alone. But it cannot
 * move the log that V8 then opens in the current folder, and if V8 cannot create that, it logs to
 * standard output.
 */
static void prepare_node(struct launch *launch, const char *program)
{
	bool is_node = is_node_file(span_basename(span_of(program)));
	struct node_facts node = node_facts_of(is_node ? program : "node");

	if (node.is_read_directly)
		return;
	if (faccessat(AT_FDCWD, ".", W_OK, AT_EACCESS) == 0) {
		launch->has_node_flags = true;
		add_options(launch, "NODE_OPTIONS",
			    node.takes_interpreter_flag ? NODE_FLAGS : NODE_MAP_FLAG);
	} else if (is_node && launch->folder && !launch->user_wants_node_log) {
		launch->has_node_flags = launch->has_node_arguments = true;
		vec_push(&launch->argv, NODE_MAP_FLAG);
		vec_push(&launch->argv, "--no-logfile-per-isolate");
		vec_push(&launch->argv,
			 keep(launch, xasprintf("--logfile=%s/v8.log", launch->folder)));
	}

	/* An old node gets it only where we can see all of its options. */
	if (is_node && launch->has_node_flags && !launch->user_turns_jit_off &&
	    (launch->has_node_arguments || !node.takes_interpreter_flag))
		vec_push(&launch->argv, NODE_INTERPRETER_FLAG);
}

/* JAVA_TOOL_OPTIONS reaches a JVM below any wrapper, but the JVM announces it on standard error. */
static void prepare_jvm(struct launch *launch, const char *program)
{
	SCOPED(buffer_deinit) struct buffer options = {0};

	bool is_java = span_equal(span_basename(span_of(program)), SPAN("java"));
	struct jvm_facts jvm = jvm_facts_of(is_java ? program : "java");

	launch->has_jvm_flags = !jvm.is_read_directly;
	if (jvm.is_read_directly) {
		/* It costs no speed, and shows what was inlined where there is no safepoint. */
		if (is_java) {
			vec_push(&launch->argv, "-XX:+UnlockDiagnosticVMOptions");
			vec_push(&launch->argv, "-XX:+DebugNonSafepoints");
		}
		return;
	}
	if (is_java) {
		for (size_t i = jvm.writes_maps; i < ARRAY_SIZE(jvm_flags); i++)
			vec_push(&launch->argv, jvm_flags[i]);
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(jvm_flags); i++)
		buffer_printf(&options, "%s%s", i ? " " : "", jvm_flags[i]);
	add_options(launch, "JAVA_TOOL_OPTIONS", buffer_text(&options));
}

/* Its V8 does not describe itself. Unlike node, it takes every flag from the environment. */
static void prepare_deno(struct launch *launch, const char *program)
{
	const char *own = getenv(DENO_VARIABLE);

	if (!launch->folder || strchr(launch->folder, ',') || node_options_want_log(span_of(own)) ||
	    (!span_equal(span_basename(span_of(program)), SPAN("deno")) &&
	     !program_is_on_path("deno")))
		return;

	AUTO(free)
	char *flags = xasprintf(NODE_MAP_FLAG ",%s--no-logfile-per-isolate,--logfile=%s/v8.log%s%s",
				launch->user_turns_jit_off ? "" : NODE_INTERPRETER_FLAG ",",
				launch->folder, own && *own ? "," : "", own ?: "");
	set_variable(launch, DENO_VARIABLE, flags);
	launch->has_deno_flags = true;
}

static void prepare_julia(struct launch *launch)
{
	if (getenv("ENABLE_JITPROFILING") || !launch->folder)
		return;
	set_variable(launch, "ENABLE_JITPROFILING", "1");
	set_variable(launch, "JITDUMPDIR", launch->folder);
}

/* With 3 it writes no jitdump, which holds a copy of all code, and in .NET 10 breaks off. */
static void prepare_dotnet(struct launch *launch)
{
	launch->has_dotnet_flags = !getenv(DOTNET_VARIABLE) && !getenv("COMPlus_PerfMapEnabled");
	if (launch->has_dotnet_flags)
		set_variable(launch, DOTNET_VARIABLE, "3");
}

/* An emulator without the JIT refuses to start with the flag. */
static void prepare_erlang(struct launch *launch, const char *program)
{
	launch->has_erlang_flags = !launch->user_wants_erlang_map && erlang_writes_maps(program);
	if (launch->has_erlang_flags)
		add_options(launch, "ERL_AFLAGS", ERLANG_MAP_FLAG " map");
}

static void find_users_flags(struct launch *launch, const char *const *argv)
{
	static const char *const variables[] = {
		"NODE_OPTIONS",	 "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS",
		"_JAVA_OPTIONS", DENO_VARIABLE,	      "ERL_AFLAGS",
		"ERL_FLAGS",	 "ERL_ZFLAGS",	      "ELIXIR_ERL_OPTIONS"};
	SCOPED(buffer_deinit) struct buffer options = {0};

	for (size_t i = 0; i < ARRAY_SIZE(variables); i++)
		buffer_printf(&options, "%s ", span_of(getenv(variables[i])).data);
	for (; *argv; argv++)
		buffer_printf(&options, "%s ", *argv);
	launch->user_wants_node_map = node_options_want_map(buffer_span(&options));
	launch->user_wants_node_log = node_options_want_log(buffer_span(&options));
	launch->user_wants_jvm_map = strstr(buffer_text(&options), JVM_MAP_FLAG);
	launch->user_wants_erlang_map = strstr(buffer_text(&options), ERLANG_MAP_FLAG);
	launch->user_turns_jit_off = !fnmatch("*-jitless*", buffer_text(&options), 0) ||
				     !fnmatch("*-lite[-_]mode*", buffer_text(&options), 0);
}

void launch_init(struct launch *launch, const char *const *argv)
{
	*launch = (struct launch){.started = time(NULL)};
	for (char **entry = environ; *entry; entry++)
		vec_push(&launch->environment, *entry);
	find_users_flags(launch, argv);
	make_folder(launch);

	vec_push(&launch->argv, argv[0]);
	prepare_node(launch, argv[0]);
	prepare_jvm(launch, argv[0]);
	prepare_deno(launch, argv[0]);
	prepare_julia(launch);
	prepare_dotnet(launch);
	prepare_erlang(launch, argv[0]);
	for (argv++; *argv; argv++)
		vec_push(&launch->argv, *argv);
	vec_push(&launch->argv, NULL);
	vec_push(&launch->environment, NULL);
}

void launch_deinit(struct launch *launch)
{
	if (launch->folder)
		temp_folder_remove(launch->folder);
	free(launch->folder);
	vec_foreach (text, &launch->strings)
		free(*text);
	vec_deinit(&launch->strings);
	vec_deinit(&launch->argv);
	vec_deinit(&launch->environment);
}

#include "agent/jit_maps/programs.h"

#include <glob.h>

#include "agent/test_limits.h"
#include "base/alloc.h"
#include "base/cursor.h"
#include "symbolize/elf/elf_file.h"
#include "symbolize/runtimes/runtime.h"
#include "symbolize/target/target_root.h"

enum { FIRST_V8_WITH_SAFE_FLAG = 10, FIRST_JDK_WITH_MAPS = 16, NEWEST_KNOWN_JDK = 25 };
enum { MAX_RELEASE_SIZE = 64 * 1024 };

/* Where exec would find `program`, with links resolved; or NULL. */
static char *find_program(const char *program)
{
	if (strchr(program, '/'))
		return realpath(program, NULL);
	for (struct span rest = span_of(getenv("PATH")); rest.size;) {
		struct span folder = span_cut(&rest, ':');
		AUTO(free) char *path = xasprintf("%.*s/%s", SPAN_ARG(folder), program);

		if (access(path, X_OK) == 0)
			return realpath(path, NULL);
	}
	return NULL;
}

bool program_is_on_path(const char *program)
{
	AUTO(free) char *path = find_program(program);

	return path;
}

/* Frees `path`. NULL if there is none. */
static struct binary *open_binary(char *path)
{
	static const struct naming_options naming;
	int fd = path ? target_root_open(-1, path) : -1;
	struct binary *binary = NULL;

	if (fd >= 0)
		error_free(binary_open((struct binary_source){fd, path, -1}, &naming, &binary));
	free(path);
	return binary;
}

static bool is_read_directly(struct binary *binary, enum runtime_kind kind)
{
	return binary && test_limit("runtimes", true) && runtime_is_known_in(binary, kind);
}

/* The library that node was linked with, if any; else node itself. */
static struct binary *open_v8(const char *program)
{
	static const char *const folders[] = {"lib", "lib64", "lib/x86_64-linux-gnu",
					      "lib/aarch64-linux-gnu"};
	AUTO(binary_free) struct binary *node = open_binary(find_program(program));
	struct binary_section strings;

	if (!node || !binary_find_section(node, ".dynstr", &strings))
		return TAKE(node);

	struct cursor in = cursor_over(strings.bytes);
	const char *needed = memmem(in.data, in.size, "libnode.so", strlen("libnode.so"));
	struct span prefix = span_of(binary_path(node));
	prefix.size -= span_basename(prefix).size;
	cursor_seek(&in, needed ? (size_t)(needed - in.data) : in.size);

	struct span name = cursor_string(&in);
	for (size_t i = 0; needed && i < ARRAY_SIZE(folders); i++) {
		struct binary *library = open_binary(
			xasprintf("%.*s../%s/%.*s", SPAN_ARG(prefix), folders[i], SPAN_ARG(name)));

		if (library)
			return library;
	}
	return TAKE(node);
}

struct node_facts node_facts_of(const char *program)
{
	AUTO(binary_free) struct binary *v8 = open_v8(program);
	struct binary_symbol major;

	if (is_read_directly(v8, RUNTIME_V8))
		return (struct node_facts){.is_read_directly = true};
	if (!v8 || !binary_find_symbol(v8, "_ZN2v88internal7Version6major_E", &major))
		return (struct node_facts){0};

	struct cursor in = cursor_over(elf_file_bytes_at(binary_file(v8), major.elf_vaddr));
	return (struct node_facts){.takes_interpreter_flag =
					   cursor_u32(&in) >= FIRST_V8_WITH_SAFE_FLAG};
}

/* By the file `release` beside the JDK's bin/; 1 for JDK 8, and 0 if there is none. */
static long jdk_version(struct span home)
{
	static const char key[] = "JAVA_VERSION=\"";
	AUTO(free) char *path = xasprintf("%.*s/release", SPAN_ARG(home));
	SCOPED(buffer_deinit) struct buffer release = {0};

	error_free(buffer_read_file(&release, path, MAX_RELEASE_SIZE));

	const char *version = strstr(buffer_text(&release), key);
	return version ? strtol(version + strlen(key), NULL, 10) : 0;
}

struct jvm_facts jvm_facts_of(const char *program)
{
	static const char *const folders[] = {"lib", "lib/amd64", "jre/lib/amd64", "lib/aarch64",
					      "jre/lib/aarch64"};
	AUTO(free) char *path = find_program(program);
	AUTO(binary_free) struct binary *jvm = NULL;
	struct span home = span_of(path);

	if (!span_drop_suffix(&home, SPAN("/bin/java")))
		return (struct jvm_facts){0};
	for (size_t i = 0; !jvm && i < ARRAY_SIZE(folders); i++)
		jvm = open_binary(
			xasprintf("%.*s/%s/server/libjvm.so", SPAN_ARG(home), folders[i]));

	long version = jdk_version(home);
	return (struct jvm_facts){version <= NEWEST_KNOWN_JDK &&
					  is_read_directly(jvm, RUNTIME_HOTSPOT),
				  version >= FIRST_JDK_WITH_MAPS};
}

/* `erl` and `escript` lie in ROOT/bin, and so does the script that starts a release. */
static struct binary *open_emulator(const char *program)
{
	AUTO(free) char *path = find_program(program);
	struct span folder = span_of(path);
	glob_t found;

	folder.size -= span_basename(folder).size;
	if (!span_drop_suffix(&folder, SPAN("/bin/")))
		return NULL;

	AUTO(free) char *pattern = xasprintf("%.*s/erts-*/bin/beam.smp", SPAN_ARG(folder));
	struct binary *emulator =
		glob(pattern, 0, NULL, &found) ? NULL : open_binary(xstrdup(found.gl_pathv[0]));
	globfree(&found);
	return emulator;
}

bool erlang_writes_maps(const char *program)
{
	AUTO(binary_free) struct binary *emulator = open_emulator(program) ?: open_emulator("erl");
	struct binary_section constants;

	return emulator && binary_find_section(emulator, ".rodata", &constants) &&
	       span_contains(constants.bytes, SPAN("/perf-%i.map"));
}

#include "agent/debug_package.h"

#include <fnmatch.h>
#include <glob.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "symbolize/binary/binary.h"
#include "symbolize/elf/build_id.h"
#include "symbolize/target/target_root.h"

#define LIST_FOLDER "/var/lib/dpkg/info/"

enum { MOST_FILE_BYTES = 16 * 1024 * 1024, SHORT_LIST_BYTES = 8 * 1024 };

static const struct distribution {
	const char *id, *archive, *server;
} distributions[] = {
	{"debian", "debian-debug", "https://debuginfod.debian.net"},
	{"ubuntu", "ddebs", "https://debuginfod.ubuntu.com"},
	{"fedora", NULL, "https://debuginfod.fedoraproject.org"},
	{"arch", NULL, "https://debuginfod.archlinux.org"},
};

static const struct distribution *find_distribution(void)
{
	SCOPED(buffer_deinit) struct buffer release = {0};

	error_free(buffer_read_file(&release, "/etc/os-release", MOST_FILE_BYTES));
	for (struct span rest = buffer_span(&release); rest.size;) {
		struct span line = span_cut(&rest, '\n');

		if (!span_drop_prefix(&line, SPAN("ID=")))
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(distributions); i++)
			if (span_equal(line, span_of(distributions[i].id)))
				return &distributions[i];
	}
	return NULL;
}

/* From dpkg's lists, since `dpkg -S` takes longer than a brief capture. NULL if there is none. */
static char *find_owner(struct span path)
{
	AUTO(free) char *line = xasprintf("\n%.*s\n", SPAN_ARG(path));
	SCOPED(globfree) glob_t found = {0};
	SCOPED(vec_deinit) text_vec lists = {0};
	SCOPED(buffer_deinit) struct buffer files = {0};

	/* /lib is a link to /usr/lib, and a package may list either. */
	span_drop_prefix(&path, SPAN("/usr"));
	AUTO(free) char *other_line = xasprintf("\n%.*s\n", SPAN_ARG(path));

	glob(LIST_FOLDER "*.list", GLOB_NOSORT, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		vec_push(&lists, found.gl_pathv[i]);

	/* Most bytes are in a few lists of headers, icons and the like. Those are put off. */
	for (size_t i = 0; i < lists.count; i++) {
		bool is_first_look = i < found.gl_pathc;
		struct span name = span_basename(span_of(lists.items[i]));

		files.size = 0;
		error_free(buffer_read_file(&files, lists.items[i],
					    is_first_look ? SHORT_LIST_BYTES : MOST_FILE_BYTES));
		if (is_first_look && files.size > SHORT_LIST_BYTES)
			vec_push(&lists, lists.items[i]);
		if (!strstr(buffer_text(&files), line) && !strstr(buffer_text(&files), other_line))
			continue;
		span_drop_suffix(&name, SPAN(".list"));
		name = span_cut(&name, ':');
		return xasprintf("%.*s", SPAN_ARG(name));
	}
	return NULL;
}

/* A container has other files at the same paths. */
static bool has_build_id(struct span path, struct span build_id)
{
	static const struct naming_options naming;
	AUTO(free) char *text = xasprintf("%.*s", SPAN_ARG(path));
	AUTO(binary_free) struct binary *binary = NULL;
	struct build_id wanted = build_id_parse(build_id);
	int fd = wanted.size ? target_root_open(-1, text) : -1;

	if (fd >= 0)
		error_free(binary_open((struct binary_source){fd, text, -1}, &naming, &binary));
	return binary && build_id_matches(&wanted, binary_build_id(binary));
}

/* The few that keep their debug files in the main archive. NULL for the rest. */
static char *hand_made_package(const char *owner)
{
	static const struct {
		const char *pattern;
		int kept_parts; /* of the name, between dashes */
	} families[] = {{"libc6", 1}, {"python3.*", 1}, {"libpython3.*", 1}, {"openjdk-*-j*", 2}};

	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		const char *end = owner;

		if (fnmatch(families[i].pattern, owner, 0))
			continue;
		for (int part = 0; part < families[i].kept_parts; part++)
			end = strchrnul(end + 1, '-');
		return xasprintf("%.*s-dbg", (int)(end - owner), owner);
	}
	return NULL;
}

char *debug_package_advice(struct span path, struct span build_id)
{
	const struct distribution *host = find_distribution();
	bool is_system_file = span_starts_with(path, SPAN("/usr/")) &&
			      !span_starts_with(path, SPAN("/usr/local/"));
	AUTO(free)
	char *owner = host && host->archive && span_starts_with(path, SPAN("/")) ? find_owner(path)
										 : NULL;

	if (owner && has_build_id(path, build_id)) {
		AUTO(free) char *package = hand_made_package(owner);

		return package ? xasprintf("install %s", package)
			       : xasprintf(
					 "install %s-dbgsym from the %s archive or its vendor, or set DEBUGINFOD_URLS=%s",
					 owner, host->archive, host->server);
	}
	if (host && !host->archive && is_system_file)
		return xasprintf("set DEBUGINFOD_URLS=%s", host->server);
	return xstrdup("give its debug file with --debug-dir, or its server in DEBUGINFOD_URLS");
}

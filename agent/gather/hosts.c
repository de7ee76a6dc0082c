#include "agent/gather/hosts.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>

#include "base/log.h"
#include "base/quantity.h"
#include "base/stream.h"

#define URI_PREFIX "ssh://"

/* With a number and ".zip" behind it, a name must still fit a folder entry. */
enum { MAX_NAME = 240, SHOWN_NAME = 60 };

static bool is_one_of(char c, const char *set)
{
	return c && strchr(set, c);
}

/* ssh puts the user and the host into ProxyCommand lines, which a shell then reads. */
static bool is_plain_name(struct span name)
{
	if (!name.size || name.size > MAX_NAME || is_one_of(name.data[0], "-.") ||
	    span_contains(name, SPAN("@-")))
		return false;
	for (size_t i = 0; i < name.size; i++)
		if (!isalnum((unsigned char)name.data[i]) && !is_one_of(name.data[i], "._-+@:%[]"))
			return false;
	return true;
}

static const char *choose_file_name(struct host_list *list, struct span name)
{
	AUTO(free) char *plain = xasprintf("%.*s", SPAN_ARG(name));
	uint32_t id;

	for (char *c = plain; *c; c++)
		if (is_one_of(*c, ":%[]"))
			*c = '_';

	/* No host has a ~ in its name, so the numbered one is free. */
	AUTO(free) char *numbered = xasprintf("%s~%zu", plain, list->all.count + 1);
	bool taken = interner_find(&list->file_names, span_of(plain), &id);
	id = interner_add(&list->file_names, span_of(taken ? numbered : plain));
	return interner_get(&list->file_names, id).data;
}

struct error *host_list_add(struct host_list *list, struct span name)
{
	struct span bare = name;

	span_drop_prefix(&bare, SPAN(URI_PREFIX));
	if (!is_plain_name(bare))
		return error_new("'%.*s' is no host; write [USER@]HOST[:PORT] or a name from your "
				 "ssh config",
				 (int)MIN(name.size, SHOWN_NAME), name.data);
	if (list->all.count == MAX_HOSTS)
		return error_new("more than %s hosts", format_count(MAX_HOSTS).text);

	uint32_t id = interner_add(&list->names, name);
	if (id < list->all.count)
		log_warning("%.*s is named again, and is gathered once", SPAN_ARG(name));
	else
		vec_push(&list->all, (struct host){interner_get(&list->names, id).data,
						   choose_file_name(list, bare)});
	return NULL;
}

static struct error *add_line(struct host_list *list, struct span line)
{
	struct span rest = span_cut(&line, '#');
	struct error *err = NULL;

	for (size_t start = 0, end = 0; !err && end <= rest.size; end++) {
		if (end < rest.size && !is_blank(rest.data[end]) && rest.data[end] != ',')
			continue;
		if (end > start)
			err = host_list_add(list, span_slice(rest, start, end));
		start = end + 1;
	}
	return err;
}

struct error *host_list_read(struct host_list *list, const char *path)
{
	AUTO(close)
	int fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
	if (fd < 0)
		return error_system(errno, "%s", path);

	AUTO(stream_free) struct stream *in = stream_from_fd(fd, (struct stream_options){0});
	for (struct span line; stream_line(in, &line);) {
		struct error *err = add_line(list, line);

		if (err)
			return error_wrap(err, "%s: line %" PRIu64, path, stream_line_number(in));
	}
	return error_wrap(stream_check(in), "%s", path);
}

void host_list_deinit(struct host_list *list)
{
	vec_deinit(&list->all);
	interner_deinit(&list->names);
	interner_deinit(&list->file_names);
}

char *host_destination(const struct host *host)
{
	/* ssh takes a port or brackets only in an address. Several colons are plain IPv6. */
	const char *colon = strchr(host->name, ':');
	bool needs_prefix = strchr(host->name, '[') || (colon && !strchr(colon + 1, ':'));
	bool has_prefix = span_starts_with(span_of(host->name), SPAN(URI_PREFIX));

	return xasprintf("%s%s", needs_prefix && !has_prefix ? URI_PREFIX : "", host->name);
}

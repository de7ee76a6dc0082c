/* The hosts to gather from. Each is checked, so that it can only be a destination to ssh. */
#pragma once

#include "base/error.h"
#include "base/interner.h"

enum { MAX_HOSTS = 100000 };

struct host {
	const char *name;      /* as given: [USER@]HOST[:PORT], or an ssh:// address */
	const char *file_name; /* safe in a path, and unlike any other host's */
};

/* All zeros is an empty list. */
struct host_list {
	VEC(struct host) all;
	struct interner names, file_names;
};

/* A host that is there already earns a warning. */
struct error *host_list_add(struct host_list *list, struct span name);

/* Hosts are parted by line ends, blanks or commas, and # starts a comment. "-" is standard input.
 */
struct error *host_list_read(struct host_list *list, const char *path);

void host_list_deinit(struct host_list *list);

/* The host as ssh takes it. The caller frees it. */
char *host_destination(const struct host *host);

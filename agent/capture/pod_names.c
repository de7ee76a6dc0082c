#include "agent/capture/pod_names.h"

#include <limits.h>

#include "base/words.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
#define DNS_LABEL DIGITS "abcdefghijklmnopqrstuvwxyz-"

/* Kubernetes draws suffixes from the first, and spells a template's decimal hash in the second. */
#define RANDOM_LETTERS "bcdfghjklmnpqrstvwxz2456789"
#define HASH_LETTERS "456789bcdf"

enum {
	CONTAINER_ID = 64,
	LONGEST_GENERATED_NAME = 63,
	RANDOM_SUFFIX = 5,
	SHORTEST_HASH = 6,
	LONGEST_HASH = 10,
	CRON_MINUTES = 8, /* digits of the minutes since 1970 */
	LONGEST_ORDINAL = 5,
};

/* Takes a last "-WORD" off `name`, if the word has that form and something is left. */
static bool drop_word(struct span *name, const char *letters, size_t least, size_t most)
{
	const char *dash = name->size ? memrchr(name->data, '-', name->size) : NULL;

	if (!dash || dash == name->data)
		return false;

	struct span word = span_skip(*name, (size_t)(dash + 1 - name->data));
	if (word.size < least || word.size > most || !consists_of(word, letters))
		return false;
	name->size -= word.size + 1;
	return true;
}

/* The pod's name, less what its controller added. */
static struct span workload_of(struct span name)
{
	if (drop_word(&name, RANDOM_LETTERS, RANDOM_SUFFIX, RANDOM_SUFFIX)) {
		if (!drop_word(&name, HASH_LETTERS, SHORTEST_HASH, LONGEST_HASH))
			drop_word(&name, DIGITS, CRON_MINUTES, CRON_MINUTES);
	} else if (name.size == LONGEST_GENERATED_NAME &&
		   consists_of(span_skip(name, name.size - RANDOM_SUFFIX), RANDOM_LETTERS)) {
		/* A long name is cut to make room for the suffix, which then has no dash. */
		name.size -= RANDOM_SUFFIX;
		if (!drop_word(&name, HASH_LETTERS, 1, LONGEST_HASH))
			drop_word(&name, DIGITS, CRON_MINUTES - 2, CRON_MINUTES);
	} else {
		drop_word(&name, DIGITS, 1, LONGEST_ORDINAL);
	}
	return name;
}

bool pod_names_of_folder(struct span entry, struct pod_names *ret)
{
	struct span namespace = span_cut(&entry, '_');
	struct span pod = span_cut(&entry, '_');

	if (!consists_of(namespace, DNS_LABEL) || !consists_of(pod, DNS_LABEL ".") ||
	    !consists_of(entry, HEX_DIGITS "-"))
		return false;

	/* A static pod has a hash for a uid, and no controller: its name ends in the node's. */
	bool is_static = !span_contains(entry, SPAN("-"));
	*ret = (struct pod_names){entry, namespace, pod, SPAN(""),
				  is_static ? pod : workload_of(pod)};
	return true;
}

bool pod_names_of_link(struct span entry, struct pod_names *ret)
{
	/* The kubelet cuts the id to fit a file name. */
	size_t shortest_id = entry.size == NAME_MAX ? SHORT_CONTAINER_ID : CONTAINER_ID;

	span_cut(&entry, '_');
	span_cut(&entry, '_');
	if (!span_drop_suffix(&entry, SPAN(".log")))
		return false;

	struct span container = entry;
	if (!drop_word(&container, HEX_DIGITS, shortest_id, CONTAINER_ID) ||
	    !consists_of(container, DNS_LABEL))
		return false;
	*ret = (struct pod_names){
		.key = span_slice(entry, container.size + 1,
				  container.size + 1 + SHORT_CONTAINER_ID),
		.container = container,
	};
	return true;
}

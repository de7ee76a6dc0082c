#include "agent/capture/pods.h"

#include <dirent.h>
#include <errno.h>
#include <sys/param.h>

#include "agent/capture/pod_names.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/log.h"
#include "profile/copier.h"
#include "symbolize/target/job.h"

#define POD_LOGS "/var/log/pods"
#define CONTAINER_LOGS "/var/log/containers"

enum { MOST_ENTRIES = 16384 }; /* in a folder; a node runs a few hundred pods */

typedef bool entry_parser(struct span entry, struct pod_names *ret);

struct listing {
	struct job job;
	const char *folder;
	struct buffer names; /* each ends in a slash */
	int failure;
};

static void run_listing(struct job *job)
{
	struct listing *listing = (struct listing *)job;
	DIR *folder = opendir(listing->folder);
	size_t count = 0;

	if (!folder) {
		listing->failure = errno;
		return;
	}
	for (const struct dirent *entry; (entry = readdir(folder));) {
		if (++count > MOST_ENTRIES) {
			listing->failure = EFBIG;
			break;
		}
		buffer_add(&listing->names, span_of(entry->d_name));
		buffer_add(&listing->names, SPAN("/"));
	}
	closedir(folder);
}

static void deinit_listing(struct job *job)
{
	buffer_deinit(&((struct listing *)job)->names);
}

static void warn_once(struct pods *pods, const char *folder, const char *cause)
{
	if (!pods->has_warned)
		log_warning("cannot list %s (%s), so pods may lack their names; in a container, "
			    "mount the node's " POD_LOGS " and " CONTAINER_LOGS,
			    folder, cause);
	pods->has_warned = true;
}

static void learn_folder(struct pods *pods, const char *folder, entry_parser *parse)
{
	static atomic_bool is_busy; /* so a disk that hangs costs one thread and one wait */
	struct listing model = {{run_listing, deinit_listing, &is_busy}, folder};
	SCOPED(job_release) struct listing *listing = xmemdup(&model, sizeof(model));

	if (!job_call(&listing->job)) {
		warn_once(pods, folder, "no answer");
		return;
	}
	if (listing->failure)
		warn_once(pods, folder,
			  listing->failure == EFBIG ? "too many entries"
						    : strerror(listing->failure));

	for (struct span rest = buffer_span(&listing->names); rest.size;) {
		struct span entry = span_cut(&rest, '/');
		struct pod_names names;

		if (parse(entry, &names) &&
		    interner_add(&pods->keys, names.key) == pods->entry_of_key.count)
			vec_push(&pods->entry_of_key, interner_add(&pods->entries, entry));
	}
}

static void learn(struct pods *pods)
{
	learn_folder(pods, POD_LOGS, pod_names_of_folder);
	learn_folder(pods, CONTAINER_LOGS, pod_names_of_link);
	pods->next_listing_ns = monotonic_ns() + NS_PER_SECOND;
}

/* All zeros if it is unknown. */
static struct pod_names find_entry(const struct pods *pods, struct span key, entry_parser *parse)
{
	struct pod_names names = {0};
	uint32_t index;

	if (key.size && interner_find(&pods->keys, key, &index))
		parse(interner_get(&pods->entries, pods->entry_of_key.items[index]), &names);
	return names;
}

static struct pod_names find(const struct pods *pods, struct span uid, struct span container_id)
{
	struct pod_names names = find_entry(pods, uid, pod_names_of_folder);

	container_id.size = MIN(container_id.size, SHORT_CONTAINER_ID);
	names.container = find_entry(pods, container_id, pod_names_of_link).container;
	return names;
}

void pods_notice(struct pods *pods, struct span uid, struct span container_id)
{
	if (!uid.size)
		return;
	pods->has_noticed = true;

	struct pod_names names = find(pods, uid, container_id);
	if (names.pod.size && (names.container.size || !container_id.size))
		return;
	pods->has_unknown = true;
	if (monotonic_ns() >= pods->next_listing_ns)
		learn(pods);
}

void pods_refresh(struct pods *pods)
{
	if (pods->has_unknown)
		learn(pods);
	pods->has_unknown = false;
}

static labels_id copy_with_names(const struct pods *pods, struct copier *copier, labels_id id)
{
	struct pod_names names = find(pods, profile_label_value(copier->from, id, SPAN(LABEL_POD)),
				      profile_label_value(copier->from, id, SPAN(LABEL_CONTAINER)));
	const struct span pairs[][2] = {
		{SPAN(LABEL_NAMESPACE), names.namespace},
		{SPAN(LABEL_POD_NAME), names.pod},
		{SPAN(LABEL_CONTAINER_NAME), names.container},
		{SPAN(LABEL_WORKLOAD), names.workload},
	};
	labels_id copy = copier_labels(copier, id);

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		if (pairs[i][1].size)
			copy = profile_with_label(copier->to, copy, pairs[i][0], pairs[i][1]);
	return copy;
}

struct profile *pods_label(const struct pods *pods, struct profile *profile)
{
	if (!profile || !pods->has_noticed)
		return profile;

	AUTO(profile_free) struct profile *plain = profile;
	SCOPED(copier_deinit) struct copier copier;

	copier_init(&copier, plain, profile_new_like(plain));
	vec_foreach (sample, &plain->samples)
		if (!copier.label_sets[sample->labels])
			copier.label_sets[sample->labels] =
				copy_with_names(pods, &copier, sample->labels) + 1;
	copier_add_samples(&copier, 1);
	return copier.to;
}

bool pods_trim(struct pods *pods)
{
	if (pods->entry_of_key.count <= MOST_ENTRIES)
		return false;
	pods_deinit(pods);
	return true;
}

void pods_deinit(struct pods *pods)
{
	interner_deinit(&pods->keys);
	interner_deinit(&pods->entries);
	vec_deinit(&pods->entry_of_key);
}

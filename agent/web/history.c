#include "agent/web/history.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>

#include "agent/web/http/json_fields.h"
#include "agent/web/http/private_files.h"
#include "agent/web/http/token.h"
#include "base/clock.h"
#include "base/locked.h"
#include "base/log.h"
#include "base/timestamp.h"
#include "profile/summary.h"

#define FACTS_ENDING ".json"
#define PROFILE_ENDING ".pb.gz"

enum { MAX_FACTS_BYTES = 1024 * 1024 };

struct history {
	char *dir;
	pthread_mutex_t changing; /* or a rename could bring a removed entry back */
};

#define FIELD(name) offsetof(struct history_entry, name)

static const struct option_spec entry_fields[] = {
	{"name", 0, "TEXT", option_set_text, FIELD(name)},
	{"source", 0, "TEXT", option_set_text, FIELD(source)},
	{"date", 0, "TEXT", option_set_text, FIELD(date)},
	{"samples", 0, "NUMBER", option_set_count, FIELD(samples)},
	{"unit", 0, "TEXT", option_set_text, FIELD(unit)},
	{"summary", 0, "TEXT", option_set_text, FIELD(summary)},
	{"warnings", 0, "TEXT", option_set_text, FIELD(warnings)},
	{0},
};

static const char *keep_text(struct history_entry *entry, struct span text)
{
	return interner_get(&entry->texts, interner_add(&entry->texts, text)).data;
}

void history_entry_describe(struct history_entry *entry, const struct profile *profile)
{
	SCOPED(buffer_deinit) struct buffer summary = {0};

	profile_describe(profile, &summary);
	entry->samples = profile->total;
	entry->unit = keep_text(entry, span_of(profile_unit_name(profile)));
	entry->summary = keep_text(entry, buffer_span(&summary));
}

static void put_if_set(struct json_writer *out, const char *key, const char *value)
{
	if (value && *value)
		json_put_text(out, key, value);
}

void history_entry_to_json(const struct history_entry *entry, struct json_writer *out)
{
	json_open(out, NULL, '{');
	put_if_set(out, "id", entry->id);
	put_if_set(out, "name", entry->name);
	put_if_set(out, "source", entry->source);
	put_if_set(out, "date", entry->date);
	json_put_u64(out, "samples", entry->samples);
	put_if_set(out, "unit", entry->unit);
	put_if_set(out, "summary", entry->summary);
	put_if_set(out, "warnings", entry->warnings);
	json_close(out, '}');
}

struct error *history_entry_from_json(struct span json, struct history_entry *ret)
{
	struct json_fields fields = {entry_fields, ret, &ret->texts, .skips_unknown = true};

	return json_read_fields(json, &fields);
}

void history_entry_deinit(struct history_entry *entry)
{
	interner_deinit(&entry->texts);
}

void history_entry_vec_deinit(history_entry_vec *entries)
{
	vec_foreach (entry, entries)
		history_entry_deinit(entry);
	vec_deinit(entries);
}

struct error *history_check_name(const char *name)
{
	if (!span_trim(span_of(name)).size || strlen(name) > HISTORY_LONGEST_NAME)
		return error_new("a name must have 1 to %d bytes, and not only spaces",
				 HISTORY_LONGEST_NAME);
	return NULL;
}

struct error *history_open(const char *dir, struct history **ret)
{
	struct error *err = private_folder_make(dir);
	if (err)
		return err;
	*ret = xmalloc(sizeof(**ret));
	**ret = (struct history){xstrdup(dir), PTHREAD_MUTEX_INITIALIZER};
	return NULL;
}

void history_free(struct history *history)
{
	if (history)
		free(history->dir);
	free(history);
}

static bool is_id(const char *text)
{
	return strlen(text) == HISTORY_ID_SIZE - 1 && !text[strspn(text, "0123456789abcdef")];
}

static struct error *unknown_id(const char *id)
{
	struct error *err = error_new("the history has no profile '%s'", id);

	err->code = ENOENT;
	return err;
}

static char *path_of(const struct history *history, const char *id, const char *ending)
{
	return xasprintf("%s/%s%s", history->dir, id, ending);
}

static struct error *write_file(const struct history *history, const char *id, const char *ending,
				struct span content)
{
	AUTO(free) char *path = path_of(history, id, ending);

	return private_file_write(path, content);
}

static int remove_file(const struct history *history, const char *id, const char *ending)
{
	AUTO(free) char *path = path_of(history, id, ending);

	return unlink(path) < 0 ? errno : 0;
}

static struct error *write_facts(const struct history *history, const struct history_entry *entry)
{
	SCOPED(buffer_deinit) struct buffer json = {0};

	history_entry_to_json(entry, &(struct json_writer){&json});
	buffer_add_char(&json, '\n');
	return write_file(history, entry->id, FACTS_ENDING, buffer_span(&json));
}

struct error *history_add(struct history *history, struct history_entry *entry,
			  struct span gzipped_pprof)
{
	uint64_t now_ns = realtime_ns();
	struct formatted second = format_timestamp_utc(now_ns);
	AUTO(free)
	char *date = xasprintf("%.*s.%03uZ", (int)strcspn(second.text, "Z"), second.text,
			       (unsigned)(now_ns % NS_PER_SECOND / NS_PER_MS));

	random_hex(entry->id, sizeof(entry->id));
	entry->date = keep_text(entry, span_of(date));

	struct error *err = write_file(history, entry->id, PROFILE_ENDING, gzipped_pprof);
	if (!err)
		err = write_facts(history, entry);
	if (err)
		remove_file(history, entry->id, PROFILE_ENDING);
	return err;
}

struct error *history_get(struct history *history, const char *id, struct history_entry *ret)
{
	AUTO(free) char *path = path_of(history, id, FACTS_ENDING);
	if (!is_id(id) || access(path, F_OK) < 0)
		return unknown_id(id);

	SCOPED(buffer_deinit) struct buffer json = {0};
	struct error *err = buffer_read_file(&json, path, MAX_FACTS_BYTES);
	if (err)
		return err;
	memcpy(ret->id, id, sizeof(ret->id));
	err = history_entry_from_json(buffer_span(&json), ret);
	if (!err && (!ret->name || !ret->date))
		err = error_new("it lacks a name or a date");
	return error_wrap(err, "%s", path);
}

static int newest_first(const void *left, const void *right)
{
	const struct history_entry *a = left;
	const struct history_entry *b = right;

	return strcmp(b->date, a->date);
}

struct error *history_list(struct history *history, history_entry_vec *ret)
{
	DIR *folder = opendir(history->dir);
	if (!folder)
		return error_system(errno, "%s", history->dir);

	for (struct dirent *file; (file = readdir(folder));) {
		struct span stem = span_of(file->d_name);
		if (!span_drop_suffix(&stem, SPAN(FACTS_ENDING)))
			continue;

		AUTO(free) char *id = xasprintf("%.*s", SPAN_ARG(stem));
		struct history_entry entry = {0};
		AUTO(error_free) struct error *err = history_get(history, id, &entry);
		if (!err) {
			vec_push(ret, entry);
			continue;
		}
		history_entry_deinit(&entry);
		if (err->code != ENOENT)
			log_warning("skipped in the history: %s", err->text);
	}
	closedir(folder);
	vec_sort(ret, newest_first);
	return NULL;
}

struct error *history_open_profile(struct history *history, const char *id, int *ret_fd)
{
	AUTO(free) char *path = path_of(history, id, PROFILE_ENDING);

	if (!is_id(id))
		return unknown_id(id);
	*ret_fd = open(path, O_RDONLY | O_CLOEXEC);
	return *ret_fd < 0 ? error_system(errno, "%s", path) : NULL;
}

struct error *history_rename(struct history *history, const char *id, const char *name)
{
	SCOPED(history_entry_deinit) struct history_entry entry = {0};

	LOCKED(&history->changing);
	struct error *err = history_get(history, id, &entry);
	entry.name = name;
	return err ? err : write_facts(history, &entry);
}

struct error *history_remove(struct history *history, const char *id)
{
	LOCKED(&history->changing);
	int code = is_id(id) ? remove_file(history, id, FACTS_ENDING) : ENOENT;

	if (code)
		return code == ENOENT ? unknown_id(id) : error_system(code, "cannot remove %s", id);
	remove_file(history, id, PROFILE_ENDING);
	return NULL;
}

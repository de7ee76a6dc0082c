#include "import/json/document.h"

#include "base/log.h"
#include "base/quantity.h"

bool json_head_has_key(struct span head, const char *const *keys)
{
	if (!span_starts_with(span_trim(head), SPAN("{")))
		return false;

	AUTO(stream_free) struct stream *in = stream_from_memory(head);
	SCOPED(json_deinit) struct json json;
	json_init(&json, in);
	if (!json_enter_object(&json))
		return false;
	for (struct span key; json_next_key(&json, &key); json_skip(&json))
		for (const char *const *wanted = keys; *wanted; wanted++)
			if (span_equal(key, span_of(*wanted)))
				return true;
	return false;
}

void json_limit_rows(struct json *json, size_t count, const char *what)
{
	if (count > IMPORT_MAX_NODES)
		json_fail(json, "more %s than the limit of %s", what,
			  format_count(IMPORT_MAX_NODES).text);
}

struct error *json_finish_profile(struct json *json, struct text_reader *text, const char *part,
				  struct profile **ret)
{
	const struct profile *profile = text->profile;
	const char *name = text->job->name;
	uint64_t orphans = profile->losses[LOSS_SKIPPED_INPUT];

	if (!json->is_cut_short && !json_is_at_end(json))
		json_fail(json, "more follows the end of the JSON");
	if (json->is_cut_short && !profile->total && !text->failure)
		json_fail(json, "cut short before any sample");
	if (json->failure)
		return json_check(json);
	if (orphans && !profile->total && !text->failure)
		return error_new("no sample names a %s that the file defines", part);

	struct error *err = text_reader_finish(text, ret);
	if (!err && json->is_cut_short)
		log_warning("%s: the JSON is cut short; using what it holds", name);
	if (!err && orphans)
		log_warning("%s: skipped %s sample%s of %ss that the file does not define", name,
			    format_count(orphans).text, plural(orphans), part);
	return err;
}

/* What the readers of JSON formats share: a look at the start, and the checks at the end. */
#pragma once

#include "base/json.h"
#include "import/text/text_reader.h"

/* Whether `head` starts a JSON object that has one of `keys`, which end with NULL. */
bool json_head_has_key(struct span head, const char *const *keys);

/* Fails the reading if a table of `what`, a plural, has outgrown our limit. */
void json_limit_rows(struct json *json, size_t count, const char *what);

/*
 * Hands over the profile or the failure, and warns of what was cut or left out. The profile's
 * LOSS_SKIPPED_INPUT counts the samples that named a `part`, such as "node", which is not defined.
 */
struct error *json_finish_profile(struct json *json, struct text_reader *text, const char *part,
				  struct profile **ret);

/* What `query` and `explore` share: a range of the store, its options, and reading it. */
#pragma once

#include "agent/store/reader.h"
#include "agent/view/outputs.h"

struct query {
	const char *from, *to;
	uint64_t versus_ns;
	bool lists;
	bool is_explored; /* so any label may come to be asked for */
	enum detail_choice detail;
	struct store_range range;
	struct naming_options naming;
	struct view_settings view;
	struct output_settings output;
	given_option_vec given;

	/* Once it is loaded. */
	struct profile *profiles[SIDE_COUNT];
	char *title;
};

extern const struct option_table query_options; /* fills a struct query */

/* Refuses mistakes, and works out the range. */
struct error *query_check(struct query *query, const text_vec *operands);

/* The subject lasts as long as the query. */
struct error *query_load(struct query *query, struct view_subject *ret);

void query_deinit(struct query *query);

/*
 * Settings described by tables. A module keeps its settings in a struct and lists them in a
 * table; the command line, --help and the web's query parameters all work from that table.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "base/vec.h"

/* Stores `text` (NULL for a flag) in `field`. The text outlives the settings. */
typedef struct error *option_setter(void *field, const char *text);

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the order is that of a row */
struct option_spec {
	const char *name;  /* without its dashes */
	char letter;	   /* or 0 */
	const char *value; /* how --help calls the value; NULL for a flag */
	option_setter *set;
	size_t offset;	  /* of the field in the settings */
	const char *help; /* NULL keeps it out of --help */
	unsigned needs;	  /* bits of the program's own: what must hold for it to have an effect */
};

struct option_table {
	const char *title;
	const struct option_spec *specs; /* ends with {0} */
	unsigned needs;			 /* of all its options */
};

/* A table and the settings that it fills. Lists of these end with {0}. */
struct option_binding {
	const struct option_table *table;
	void *settings;
};

struct given_option {
	const char *name;
	unsigned needs;
};

typedef VEC(struct given_option) given_option_vec;

option_setter option_set_flag;	   /* bool: true */
option_setter option_set_text;	   /* const char * */
option_setter option_add_text;	   /* text_vec, for a repeatable option */
option_setter option_set_count;	   /* uint64_t above 0 */
option_setter option_set_duration; /* uint64_t nanoseconds above 0 */
option_setter option_set_size;	   /* uint64_t bytes above 0 */
option_setter option_set_percent;  /* double from 0 to 100; a % may follow */

/* For setters of one's own: a whole number from `least` to `most`. */
struct error *option_parse_range(const char *text, uint64_t least, uint64_t most, uint64_t *ret);

/* For setters of one's own: the index of `text` in `choices`, which ends with NULL. */
struct error *option_parse_choice(const char *text, const char *const choices[], unsigned *ret);

/* Sets the option with this long name. A flag takes NULL. */
struct error *options_set(const struct option_binding *bindings, const char *name,
			  const char *text);

/* The option with this long name, or NULL. */
const struct option_spec *options_find(const struct option_binding *bindings, const char *name);

/*
 * Reads `arguments`, which ends with NULL, by GNU's conventions, and appends the operands to
 * `operands`. With `stop_at_operand`, all from the first operand on are operands. Each option
 * is appended once to `given`, which may be NULL.
 */
struct error *options_parse(const struct option_binding *bindings, char *const arguments[],
			    bool stop_at_operand, text_vec *operands, given_option_vec *given);

void options_print_help(const struct option_binding *bindings, FILE *out);

/* Whether `typed` could be a slip for `meant`. */
bool is_near_miss(const char *typed, const char *meant);

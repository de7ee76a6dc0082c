/* What every unit test includes: cmocka, checks on our own types, and seeded random numbers. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"
#include "base/span.h"

#define assert_ok(call)                                                                            \
	do {                                                                                       \
		AUTO(error_free) struct error *err_ = (call);                                      \
		assert_string_equal(err_ ? err_->text : "no error", "no error");                   \
	} while (0)

/* The call fails, with `words` in its message. */
#define assert_fails(call, words)                                                                  \
	do {                                                                                       \
		AUTO(error_free) struct error *err_ = (call);                                      \
		const char *text_ = err_ ? err_->text : "no error";                                \
		if (!err_ || !strstr(text_, words))                                                \
			assert_string_equal(text_, words);                                         \
	} while (0)

#define assert_span(bytes, text)                                                                   \
	do {                                                                                       \
		struct span span_ = (bytes);                                                       \
		AUTO(free) char *got_ = xasprintf("%.*s", SPAN_ARG(span_));                        \
		assert_string_equal(got_, text);                                                   \
		assert_int_equal(span_.size, strlen(text));                                        \
	} while (0)

/* tests/run shows the reason. */
#define skip_because(reason)                                                                       \
	do {                                                                                       \
		print_message("# skipping: %s\n", reason);                                         \
		skip();                                                                            \
	} while (0)

/* SplitMix64. The same seed gives the same numbers everywhere. */
static inline uint64_t random_next(uint64_t *seed)
{
	uint64_t value = *seed += 0x9e3779b97f4a7c15U;

	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9U;
	value = (value ^ value >> 27) * 0x94d049bb133111ebU;
	return value ^ value >> 31;
}

static inline size_t random_below(uint64_t *seed, size_t limit)
{
	return random_next(seed) % limit;
}

/* The screen needs the user's locale. Patterns must mean what they do on the command line. */
#pragma once

#include <locale.h>

#include "base/cleanup.h"

static inline locale_t use_c_locale(void)
{
	static locale_t c_locale;

	c_locale = c_locale ?: newlocale(LC_ALL_MASK, "C", (locale_t)0);
	return uselocale(c_locale);
}

static inline void leave_c_locale(const locale_t *usual)
{
	uselocale(*usual);
}

/* To the end of the scope. */
#define IN_C_LOCALE                                                                                \
	SCOPED(leave_c_locale) __attribute__((unused)) const locale_t usual_ = use_c_locale()

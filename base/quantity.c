#include "base/quantity.h"

#include <inttypes.h>
#include <strings.h>

#include "base/clock.h"

#define NS_PER_MINUTE (60 * NS_PER_SECOND)
#define NS_PER_HOUR (60 * NS_PER_MINUTE)

struct unit {
	const char *name;
	uint64_t factor;
};

static const struct unit duration_units[] = {
	{"ns", 1},
	{"us", NS_PER_US},
	{"µs", NS_PER_US},
	{"ms", NS_PER_MS},
	{"s", NS_PER_SECOND},
	{"m", NS_PER_MINUTE},
	{"min", NS_PER_MINUTE},
	{"h", NS_PER_HOUR},
	{"d", 24 * NS_PER_HOUR},
	{"w", 168 * NS_PER_HOUR},
	{0},
};

static const struct unit size_units[] = {
	{"", 1}, {"K", 1U << 10}, {"M", 1U << 20}, {"G", 1U << 30}, {"T", UINT64_C(1) << 40}, {0},
};

bool parse_decimal(struct span text, uint64_t *ret)
{
	uint64_t value = 0;

	for (size_t i = 0; i < text.size; i++) {
		unsigned digit = (unsigned)(text.data[i] - '0');

		if (digit > 9 || __builtin_mul_overflow(value, 10, &value) ||
		    __builtin_add_overflow(value, digit, &value))
			return false;
	}
	*ret = value;
	return text.size > 0;
}

bool parse_hex(struct span text, uint64_t *ret)
{
	uint64_t value = 0;

	span_drop_prefix(&text, SPAN("0x"));
	for (size_t i = 0; i < text.size; i++) {
		unsigned digit = (unsigned)(text.data[i] - '0');
		unsigned letter = (unsigned)((text.data[i] | 0x20) - 'a');

		if ((digit > 9 && letter > 5) || value >> 60)
			return false;
		value = value << 4 | (digit <= 9 ? digit : letter + 10);
	}
	*ret = value;
	return text.size > 0;
}

/* Takes a number such as 12 or 1.5 off the front. */
static bool take_number(const char **text, long double *ret)
{
	size_t length = strspn(*text, "0123456789.");
	char *end;

	*ret = strtold(*text, &end);
	*text += length;
	return length && end == *text;
}

static const struct unit *find_unit(const struct unit *units, struct span name)
{
	for (; units->name; units++)
		if (strlen(units->name) == name.size &&
		    !strncasecmp(units->name, name.data, name.size))
			return units;
	return NULL;
}

static struct error *round_to_integer(const char *text, long double value, uint64_t *ret)
{
	if (value > (long double)(INT64_MAX / 2))
		return error_new("'%s' is too large", text);
	*ret = (uint64_t)(value + 0.5L);
	return NULL;
}

struct error *parse_duration(const char *text, uint64_t *ret_ns)
{
	const char *rest = text;
	long double number;

	if (take_number(&rest, &number) && !*rest)
		return round_to_integer(text, number * NS_PER_SECOND, ret_ns);

	long double total = 0;
	for (rest = text; take_number(&rest, &number);) {
		struct span name = {rest, strcspn(rest, "0123456789.")};
		const struct unit *unit = find_unit(duration_units, name);

		if (!unit)
			break;
		total += number * (long double)unit->factor;
		rest += name.size;
		if (!*rest)
			return round_to_integer(text, total, ret_ns);
	}
	return error_new("'%s' is not a duration; write one like 500ms, 30s, 15m, 2h or 7d", text);
}

struct error *parse_size(const char *text, uint64_t *ret_bytes)
{
	const char *rest = text;
	long double number;

	if (take_number(&rest, &number)) {
		struct span name = span_of(rest);

		if (!span_drop_suffix(&name, SPAN("iB")))
			span_drop_suffix(&name, SPAN("B"));

		const struct unit *unit = find_unit(size_units, name);
		if (unit)
			return round_to_integer(text, number * (long double)unit->factor,
						ret_bytes);
	}
	return error_new("'%s' is not a size; write one like 64K, 500M or 1G", text);
}

struct formatted format_count(uint64_t count)
{
	struct formatted out = {0};
	char digits[21];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);

	for (int from = 0, to = 0; from < length; from++) {
		if (from && (length - from) % 3 == 0)
			out.text[to++] = ',';
		out.text[to++] = digits[from];
	}
	return out;
}

PRINTF_LIKE(1, 2) static struct formatted format_as(const char *format, ...)
{
	struct formatted out;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(out.text, sizeof(out.text), format, arguments);
	va_end(arguments);
	return out;
}

struct formatted format_duration(uint64_t ns)
{
	if (ns < NS_PER_MS)
		return format_as("%" PRIu64 " µs", ns / NS_PER_US);
	if (ns < NS_PER_SECOND)
		return format_as("%" PRIu64 " ms", ns / NS_PER_MS);
	if (ns < 2 * NS_PER_MINUTE)
		return format_as("%.1f s", (double)ns / NS_PER_SECOND);
	if (ns < NS_PER_HOUR)
		return format_as("%" PRIu64 " min %02" PRIu64 " s", ns / NS_PER_MINUTE,
				 ns % NS_PER_MINUTE / NS_PER_SECOND);
	return format_as("%" PRIu64 " h %02" PRIu64 " min", ns / NS_PER_HOUR,
			 ns % NS_PER_HOUR / NS_PER_MINUTE);
}

struct formatted format_round_duration(uint64_t ns)
{
	double hours = (double)ns / NS_PER_HOUR;

	if (hours >= 48)
		return format_as("%.0fd", hours / 24);
	if (hours >= 1)
		return format_as("%.0fh", hours);
	if (ns >= NS_PER_MINUTE)
		return format_as("%.0fm", (double)ns / NS_PER_MINUTE);
	return format_as("%.0fs", (double)ns / NS_PER_SECOND);
}

struct formatted format_size(uint64_t bytes)
{
	const struct unit *unit = size_units;

	while (unit[1].name && bytes >= unit[1].factor)
		unit++;
	if (unit == size_units)
		return format_as("%" PRIu64 " B", bytes);
	return format_as("%.1f %siB", (double)bytes / (double)unit->factor, unit->name);
}

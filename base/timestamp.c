#include "base/timestamp.h"

#include <ctype.h>
#include <strings.h>

#include "base/clock.h"

#define LATEST_SECOND (INT64_MAX / (int64_t)NS_PER_SECOND - 1)

/* What the text said. Where it had no date, `fields` keeps today's. */
struct civil_time {
	struct tm fields;
	uint64_t fraction_ns;
	bool has_date, has_zone;
	int zone_seconds; /* east of UTC */
};

static bool take_char(const char **text, const char *choices)
{
	if (!**text || !strchr(choices, **text))
		return false;
	(*text)++;
	return true;
}

static bool take_digits(const char **text, size_t count, int *ret)
{
	uint64_t value;

	if (!parse_decimal((struct span){*text, strnlen(*text, count)}, &value) ||
	    strnlen(*text, count) < count)
		return false;
	*text += count;
	*ret = (int)value;
	return true;
}

static uint64_t take_fraction(const char **text)
{
	uint64_t ns = 0;

	if (take_char(text, ".,"))
		for (uint64_t scale = NS_PER_SECOND / 10; isdigit((uint8_t) * *text); scale /= 10)
			ns += scale * (uint64_t)(*(*text)++ - '0');
	return ns;
}

/* 2026-01-31 or 20260131 */
static bool take_date(const char **text, struct tm *ret)
{
	const char *rest = *text;
	int year, month, day;

	if (!take_digits(&rest, 4, &year))
		return false;

	bool has_dashes = take_char(&rest, "-");
	if (!take_digits(&rest, 2, &month) || take_char(&rest, "-") != has_dashes ||
	    !take_digits(&rest, 2, &day))
		return false;
	*ret = (struct tm){.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
	*text = rest;
	return true;
}

/* 3:10, 14:05:30.25, or after a date also 140530 */
static bool take_clock(const char **text, struct civil_time *time)
{
	struct tm *fields = &time->fields;

	if (!take_digits(text, 2, &fields->tm_hour) && !take_digits(text, 1, &fields->tm_hour))
		return false;

	bool has_colons = take_char(text, ":");
	if ((!has_colons && !time->has_date) || !take_digits(text, 2, &fields->tm_min))
		return false;
	fields->tm_sec = 0;
	if (has_colons ? take_char(text, ":") : isdigit((uint8_t) * *text)) {
		if (!take_digits(text, 2, &fields->tm_sec))
			return false;
		time->fraction_ns = take_fraction(text);
	}
	return fields->tm_hour < 24 && fields->tm_min < 60 && fields->tm_sec <= 60;
}

/* Nothing, Z, UTC, +02, +0200 or +02:00, up to the end. */
static bool take_zone(const char *text, struct civil_time *time)
{
	int hours, minutes = 0;

	take_char(&text, " ");
	time->has_zone = *text;
	if (!*text || !strcasecmp(text, "Z") || !strcasecmp(text, "UTC"))
		return true;

	int sign = *text == '-' ? -1 : 1;
	if (!take_char(&text, "+-") || !take_digits(&text, 2, &hours))
		return false;
	if ((take_char(&text, ":") || *text) && !take_digits(&text, 2, &minutes))
		return false;
	time->zone_seconds = sign * (hours * 3600 + minutes * 60);
	return !*text && hours < 24 && minutes < 60;
}

static bool date_exists(struct tm date)
{
	struct tm normal = {
		.tm_year = date.tm_year, .tm_mon = date.tm_mon, .tm_mday = date.tm_mday};

	timegm(&normal);
	return normal.tm_mon == date.tm_mon && normal.tm_mday == date.tm_mday;
}

static time_t seconds_of(struct civil_time time)
{
	time.fields.tm_isdst = -1;
	return time.has_zone ? timegm(&time.fields) - time.zone_seconds : mktime(&time.fields);
}

/* When the clock last showed a time of day, up to `near`; or when it first did, from there on. */
static time_t occurrence(struct civil_time time, time_t near, bool is_after)
{
	time_t shifted = near + time.zone_seconds;
	struct tm today;

	if (time.has_zone)
		gmtime_r(&shifted, &today);
	else
		localtime_r(&near, &today);
	time.fields.tm_year = today.tm_year;
	time.fields.tm_mon = today.tm_mon;
	time.fields.tm_mday = today.tm_mday;
	if (is_after ? seconds_of(time) < near : seconds_of(time) > near)
		time.fields.tm_mday += is_after ? 1 : -1;
	return seconds_of(time);
}

static bool parse_civil(const char *text, uint64_t near_ns, bool is_after, uint64_t *ret_ns)
{
	struct civil_time time = {0};

	time.has_date = take_date(&text, &time.fields);
	if (time.has_date && !date_exists(time.fields))
		return false;
	if ((!time.has_date || take_char(&text, "Tt ")) && !take_clock(&text, &time))
		return false;
	if (!take_zone(text, &time))
		return false;

	time_t seconds = time.has_date
				 ? seconds_of(time)
				 : occurrence(time, (time_t)(near_ns / NS_PER_SECOND), is_after);
	if (seconds < 0 || seconds > LATEST_SECOND)
		return false;
	*ret_ns = (uint64_t)seconds * NS_PER_SECOND + time.fraction_ns;
	return true;
}

static bool parse_unix(const char *text, uint64_t *ret_ns)
{
	struct span digits = {text, strspn(text, "0123456789")};
	uint64_t seconds;

	if (!parse_decimal(digits, &seconds) || seconds > LATEST_SECOND)
		return false;
	text += digits.size;
	*ret_ns = seconds * NS_PER_SECOND + take_fraction(&text);
	return !*text;
}

static bool parse_relative(const char *text, uint64_t now_ns, uint64_t *ret_ns)
{
	uint64_t ago_ns = 0;

	if (*text) {
		AUTO(error_free) struct error *err = parse_duration(text + 1, &ago_ns);

		if (err || *text != '-')
			return false;
	}
	*ret_ns = ago_ns < now_ns ? now_ns - ago_ns : 0;
	return true;
}

struct error *parse_timestamp_after(const char *text, uint64_t now_ns, uint64_t from_ns,
				    uint64_t *ret_ns)
{
	bool is_valid;

	if (!strncasecmp(text, "now", strlen("now")))
		is_valid = parse_relative(text + strlen("now"), now_ns, ret_ns);
	else if (*text == '-')
		is_valid = parse_relative(text, now_ns, ret_ns);
	else if (*text == '@')
		is_valid = parse_unix(text + 1, ret_ns);
	else
		is_valid = parse_civil(text, from_ns ? from_ns : now_ns, from_ns != 0, ret_ns);
	if (is_valid)
		return NULL;
	return error_new("'%s' is not a time; write one like now, -15m, 14:05, 2026-01-31T14:05 or "
			 "@1769868300",
			 text);
}

struct error *parse_timestamp(const char *text, uint64_t now_ns, uint64_t *ret_ns)
{
	return parse_timestamp_after(text, now_ns, 0, ret_ns);
}

struct formatted format_timestamp_utc(uint64_t ns)
{
	time_t seconds = (time_t)(ns / NS_PER_SECOND);
	struct formatted out;
	struct tm fields;

	strftime(out.text, sizeof(out.text), "%FT%TZ", gmtime_r(&seconds, &fields));
	return out;
}

struct formatted format_timestamp_local(uint64_t ns)
{
	time_t seconds = (time_t)(ns / NS_PER_SECOND);
	struct formatted out;
	struct tm fields;

	strftime(out.text, sizeof(out.text), "%F %T", localtime_r(&seconds, &fields));
	return out;
}

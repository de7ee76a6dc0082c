#include "agent/store/forecast.h"

#include <sys/param.h>

#include "agent/store/summary.h"
#include "base/log.h"
#include "base/quantity.h"

/* The first interval is a short one. Later the rate is judged by the hour. */
enum { FIRST_LOOK_COUNT = 2, NOTABLE_FACTOR = 2 };

static struct formatted format_seconds(double seconds)
{
	return format_round_duration((uint64_t)MIN(seconds * NS_PER_SECOND, 0x1p63));
}

static void tell(const struct forecast *forecast, const struct retention *retention)
{
	double rate = forecast->bytes / forecast->seconds;
	double retain_seconds = (double)retention->retain_ns / NS_PER_SECOND;
	double whole_seconds = (double)retention->max_bytes / rate;
	double hour_stacks = (double)summary_stack_count(SECONDS_PER_HOUR * NS_PER_SECOND);
	double aged_rate = MIN(rate, forecast->bytes / MAX(forecast->stacks, 1) * hour_stacks /
					     SECONDS_PER_HOUR);
	double aged_seconds = (double)retention->max_bytes / aged_rate;
	AUTO(free)
	char *lead = xasprintf("at %s an hour, the store's %s will last",
			       format_size((uint64_t)(rate * SECONDS_PER_HOUR)).text,
			       format_size(retention->max_bytes).text);

	if (whole_seconds >= retain_seconds)
		log_note("%s all of --retain %s in full detail", lead,
			 format_seconds(retain_seconds).text);
	else
		log_note("%s %s %s by ageing, or about %s in full detail", lead,
			 aged_seconds >= retain_seconds ? "all of --retain" : "about",
			 format_seconds(MIN(aged_seconds, retain_seconds)).text,
			 format_seconds(whole_seconds).text);
}

void forecast_add(struct forecast *forecast, const struct retention *retention,
		  const struct profile *interval, uint64_t size_bytes)
{
	if (++forecast->count < FIRST_LOOK_COUNT || !interval->duration_ns)
		return;
	forecast->bytes += (double)size_bytes;
	forecast->stacks += (double)interval->samples.count;
	forecast->seconds += (double)interval->duration_ns / NS_PER_SECOND;

	double told = forecast->told_bytes_per_second;
	if (told > 0 && forecast->seconds < SECONDS_PER_HOUR)
		return;

	double rate = forecast->bytes / forecast->seconds;
	if (rate > told * NOTABLE_FACTOR || rate < told / NOTABLE_FACTOR) {
		tell(forecast, retention);
		told = rate;
	}
	*forecast = (struct forecast){forecast->count, .told_bytes_per_second = told};
}

#include "agent/kinds.h"

#include "base/clock.h"

const struct kind kinds[KIND_COUNT] = {
	[KIND_CPU] = {METRIC_CPU, "CPU", "on CPU", NULL, "on_tick",
		      .reweighted = LOSS_TICKS_REWEIGHTED},
	[KIND_OFF_CPU] = {METRIC_OFF_CPU, "off-CPU", "off CPU", "--off-cpu", "on_switch",
			  UNIT_MICROSECONDS, NS_PER_US, .times_waits = true, LOSS_WAITS_REWEIGHTED},
};

struct error *kind_set_off_cpu(void *field, const char *text)
{
	*(enum profile_kind *)field = KIND_OFF_CPU;
	return NULL;
}

void kind_profiles_deinit(struct kind_profiles *profiles)
{
	for (enum profile_kind kind = 0; kind < KIND_COUNT; kind++)
		profile_free(TAKE(profiles->of[kind]));
}

#include "agent/kinds.h"

#include "base/clock.h"

const struct kind kinds[KIND_COUNT] = {
	[KIND_CPU] = {METRIC_CPU, "CPU", "on CPU", NULL, .reweighted = LOSS_TICKS_REWEIGHTED},
	[KIND_OFF_CPU] = {METRIC_OFF_CPU, "off-CPU", "off CPU", "--off-cpu", UNIT_MICROSECONDS,
			  NS_PER_US, .times_waits = true, LOSS_WAITS_REWEIGHTED},
	[KIND_WALL] = {METRIC_WALL, "wall", "of wall time", "--wall", UNIT_MICROSECONDS, NS_PER_US,
		       .times_waits = true, LOSS_WAITS_REWEIGHTED},
};

static struct error *set_kind(enum profile_kind *field, enum profile_kind kind)
{
	if (*field != KIND_CPU && *field != kind)
		return error_new("give either %s or %s, not both", kinds[*field].option,
				 kinds[kind].option);
	*field = kind;
	return NULL;
}

struct error *kind_set_off_cpu(void *field, const char *text)
{
	return set_kind(field, KIND_OFF_CPU);
}

struct error *kind_set_wall(void *field, const char *text)
{
	return set_kind(field, KIND_WALL);
}

void kind_profiles_deinit(struct kind_profiles *profiles)
{
	for (enum profile_kind kind = 0; kind < KIND_COUNT; kind++)
		profile_free(TAKE(profiles->of[kind]));
}

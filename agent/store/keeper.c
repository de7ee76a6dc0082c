#include "agent/store/keeper.h"

#include "base/log.h"
#include "base/timestamp.h"

void keeper_end_periods(struct keeper *keeper, uint64_t second, uint64_t now_second)
{
	/* The shortest period first, since a longer one is summed from the shorter ones. */
	for (size_t i = PERIOD_COUNT; i--;) {
		uint32_t seconds = rollup_periods[i];

		if (seconds != PERIOD_OF_ONE && now_second / seconds != second / seconds)
			vec_push(&keeper->due, (struct due_rollup){second, seconds});
	}
}

static void refuse(struct keeper *keeper, const struct chore *chore)
{
	if (!keeper->has_warned)
		log_warning(
			"the intervals from %s on stay as they are, until they are removed: %s",
			format_timestamp_utc(chore->members.names[0].second * NS_PER_SECOND).text,
			chore->failure->text);
	keeper->has_warned = true;
	idmap_slot(&keeper->retention.refused, ageing_key(chore->members));
}

static struct error *finish_chore(struct keeper *keeper)
{
	AUTO(chore_free) struct chore *chore = TAKE(keeper->chore);
	struct retention *retention = &keeper->retention;
	bool is_done = false;
	struct error *err = NULL;

	/* Retention may have removed the members meanwhile. It takes the oldest first. */
	if (!interval_exists(chore->members.dir, chore->members.names[0]))
		return NULL;
	if (chore->kind == CHORE_ROLL_UP)
		return rollups_write(chore->members, chore->seconds, &chore->rollups,
				     &retention->used_bytes);
	if (chore->kind == CHORE_UNTIME) {
		uint64_t count = 0;

		err = untiming_commit(chore->members, &chore->untimed, &count);
		retention_note_untiming(retention, chore->members, count);
		return err;
	}
	if (chore->failure)
		refuse(keeper, chore);
	else
		err = ageing_commit(chore->members, &chore->aged, &is_done);
	if (is_done)
		retention_note_ageing(retention, chore->members);
	retention->cannot_write = err && !is_done;
	return err;
}

static struct error *start_rollup(struct keeper *keeper)
{
	const char *dir = keeper->retention.dir;
	struct due_rollup due = keeper->due.items[0];
	SCOPED(interval_list_deinit) struct interval_list day = {0};

	memmove(keeper->due.items, keeper->due.items + 1, --keeper->due.count * sizeof(due));

	struct error *err = store_list_day(dir, due.second / SECONDS_PER_DAY, &day.names);
	struct interval_run members =
		run_period_at(interval_list_measure(&day, dir), due.second, due.period_seconds);
	/* If all members lie in one shorter period, that period's roll-up serves already. */
	uint32_t shorter = due.period_seconds == SECONDS_PER_DAY    ? SECONDS_PER_HOUR
			   : due.period_seconds == SECONDS_PER_HOUR ? TEN_MINUTES
								    : PERIOD_OF_ONE;

	if (!err && members.count && run_period_from(members, 0, shorter).count < members.count)
		keeper->chore =
			chore_start(CHORE_ROLL_UP, members, due.period_seconds, keeper->done_fd);
	return err;
}

static struct error *first_of(struct error *first, struct error *second)
{
	if (!first)
		return second;
	error_free(second);
	return first;
}

struct error *keeper_carry_on(struct keeper *keeper, struct interval_name newest,
			      uint64_t cutoff_ns)
{
	SCOPED(interval_list_deinit) struct interval_list to_age = {0};
	struct error *err = NULL;

	if (keeper->chore && chore_is_done(keeper->chore))
		err = finish_chore(keeper);
	while (!keeper->chore && keeper->due.count)
		err = first_of(err, start_rollup(keeper));
	err = first_of(err, retention_apply(&keeper->retention, newest, cutoff_ns, &to_age.names));
	if (!keeper->chore && to_age.names.count)
		keeper->chore = chore_start(
			keeper->retention.is_untiming ? CHORE_UNTIME : CHORE_AGE,
			interval_list_measure(&to_age, keeper->retention.dir), 0, keeper->done_fd);
	return err;
}

void keeper_deinit(struct keeper *keeper)
{
	chore_free(keeper->chore);
	vec_deinit(&keeper->due);
	idmap_deinit(&keeper->retention.refused);
	close_on_exit(&keeper->done_fd);
}

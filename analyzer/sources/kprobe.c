/*
 * Entry and return probes on a kernel's lock function, and an entry probe on its unlock, as --probe
 * maps them. A hold runs from the lock function's return to the unlock's entry.
 */
#include "analyzer/sources/private.h"

/* A probe is named after its function, which says what kind of lock that takes. */
static enum lock_type lock_type_of(const struct event_type *type)
{
	enum lock_type known = lock_type_of_function(type->name);

	if (known && (lock_types[known].shared || !type->probe.shared))
		return known;
	return type->probe.shared ? TYPE_CUSTOM_READ : TYPE_CUSTOM_WRITE;
}

static void on_enter(struct matcher *matcher, const struct event *event)
{
	const struct event_type *type = &matcher->trace->info->types.items[event->type];
	struct lock *lock = locks_get(&matcher->trace->locks, event->address, 0, 0);

	if (type->probe.action == PROBE_UNLOCK)
		lock_call_release(matcher, lock, type->probe.shared, event);
	else if (type->probe.has_return)
		lock_call_begin(matcher, lock, lock_type_of(type), event)->interval.trylock =
			type->probe.action == PROBE_TRY;
}

static bool is_held_against(const struct interval *call)
{
	const struct lock_state *state = call->lock->state;

	return state->owner || state->trylock_owner || (state->readers.first && !call->shared);
}

/* A return does not name its lock: it belongs to the actor's newest call. */
static void on_return(struct matcher *matcher, const struct event *event)
{
	const struct probe *probe = probe_of(matcher, event);

	if (probe->action == PROBE_UNLOCK)
		return;

	struct open_lock *call = match_actor(matcher, event)->newest;
	if (!call || call->state != LOCK_WAITING)
		match_lone_end(matcher, event, true);
	else if (gaps_touch(&matcher->trace->gaps, &call->interval, event->time))
		match_abandon(matcher, call, event->time);
	else if (probe_got_lock(probe, event->value, is_held_against(&call->interval)))
		lock_call_succeed(matcher, call, event);
	else
		lock_call_fail(matcher, call, probe->action != PROBE_TRY, event);
}

/*
 * An exiting task disables a per-task recording while it holds one of perf's own mutexes. In such a
 * recording, an open hold is no sign of a hang unless the lock has waiters.
 */
static void finish(struct matcher *matcher)
{
	uint64_t open_calls = 0;

	vec_each(lock, &matcher->trace->locks.all) {
		const struct lock_state *state = (*lock)->state;

		if (matcher->trace->info->per_task && state->owner && !state->waiter_count)
			state->owner->stale = true;
		open_calls += state->waiter_count;
	}
	probe_report_missing(matcher);
	probe_report_missed_returns(matcher, open_calls);
}

static uint32_t capabilities(const struct recording_info *info)
{
	if (!events_listed(info, BIT(EVENT_PROBE_RETURN)) || !probe_has_unlock(info, true))
		return 0;
	return HAS_WAITS | HAS_HOLDS | HAS_ALL_HOLDS | HAS_HOLDERS | HAS_HANDOVERS;
}

static const struct source_event events[] = {
	{ EVENT_PROBE_ENTER, on_enter, .roles = PROVES_SOURCE | BOTH_STACKS },
	{ EVENT_PROBE_RETURN, .handle = on_return },
	{ 0 },
};

const struct source kprobe_source = {
	.name = "kprobe",
	.events = events,
	.typed = true,
	.goal = "probes",
	.is_busy = true,
	.offers = HAS_WAITS | HAS_HOLDS | HAS_ALL_HOLDS,
	.shows = "the hold times of one kernel lock function, without lockdep",
	.seen_by = "seen by its own events",
	.capabilities = capabilities,
	.finish = finish,
};

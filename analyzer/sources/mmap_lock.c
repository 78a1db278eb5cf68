/*
 * mmap_lock_start_locking, mmap_lock_acquire_returned and mmap_lock_released (Linux 5.11). Their
 * address is that of the mm_struct. A downgrade shows as a reader's return without a start.
 */
#include "analyzer/match/steps.h"
#include "analyzer/sources/sources.h"
#include "base/units.h"

extern const struct source mmap_lock_source;

/* Only its length distinguishes a reader's failed trylock from a wait that a signal ended. */
#define LONGEST_TRYLOCK_NS (10 * NS_PER_MS)

static struct lock *lock_of(struct matcher *matcher, const struct event *event)
{
	return locks_get(&matcher->trace->locks, event->address, 0, 0);
}

static enum lock_type type_of(const struct event *event)
{
	return event->value & CALL_WRITES ? TYPE_RWSEM_WRITE : TYPE_RWSEM_READ;
}

static void on_start(struct matcher *matcher, const struct event *event)
{
	lock_call_begin(matcher, lock_of(matcher, event), type_of(event), event);
}

/* The write hold ends, and a read hold under the same caller begins. */
static void downgrade(struct matcher *matcher, const struct open_lock *hold,
		      const struct event *event)
{
	struct stack *stack = hold->interval.who.stack;
	struct lock *lock = hold->interval.lock;

	lock_call_release(matcher, lock, false, event);

	struct open_lock *call = lock_call_begin(matcher, lock, TYPE_RWSEM_READ, event);
	call->interval.who.stack = stack;
	lock_call_succeed(matcher, call, event);
}

static void on_returned(struct matcher *matcher, const struct event *event)
{
	struct open_lock *call = match_find(matcher, event);
	bool success = event->value & CALL_SUCCEEDED, write = event->value & CALL_WRITES;
	bool is_call = call && call->state == LOCK_WAITING;

	if (is_call && success) {
		lock_call_succeed(matcher, call, event);
	} else if (is_call) {
		lock_call_fail(matcher, call,
			       write || event->time - call->interval.start > LONGEST_TRYLOCK_NS,
			       event);
	} else if (call && success && !write && !call->interval.shared) {
		downgrade(matcher, call, event);
	} else if (success && matcher->capabilities & HAS_HOLDS) { /* only the start was missed */
		call = lock_call_begin(matcher, lock_of(matcher, event), type_of(event), event);
		lock_call_succeed(matcher, call, event);
	}
}

static void on_released(struct matcher *matcher, const struct event *event)
{
	lock_call_release(matcher, lock_of(matcher, event), !(event->value & CALL_WRITES), event);
}

static void finish(struct matcher *matcher)
{
	if (!(matcher->capabilities & HAS_HOLDS))
		strlist_add(&matcher->trace->warnings, "without mmap_lock_released, every call "
						       "counts as a wait, contended or not");
}

static uint32_t capabilities(const struct recording_info *info)
{
	bool returns = source_enabled(info, &mmap_lock_source, BIT(EVENT_LOCK_RETURN));
	bool waits = returns && source_enabled(info, &mmap_lock_source, BIT(EVENT_LOCK_CALL));
	bool holds = returns && source_enabled(info, &mmap_lock_source, BIT(EVENT_UNLOCK_CALL));

	return (waits ? HAS_WAITS : 0U) | (holds ? HAS_HOLDS | HAS_ALL_HOLDS : 0U) |
	       (waits && holds ? HAS_HOLDERS | HAS_HANDOVERS : 0U);
}

static bool is_recorded(const struct recording_info *info)
{
	return capabilities(info);
}

static const struct source_event events[] = {
	{ EVENT_LOCK_CALL, on_start, PROVES_SOURCE | BOTH_STACKS,
	  "mmap_lock:mmap_lock_start_locking", .ended_by = BIT(EVENT_LOCK_RETURN) },
	{ EVENT_LOCK_RETURN, on_returned, PROVES_SOURCE | BOTH_STACKS,
	  "mmap_lock:mmap_lock_acquire_returned", .ended_by = BIT(EVENT_UNLOCK_CALL) },
	{ EVENT_UNLOCK_CALL, on_released, PROVES_SOURCE,
	  .tracepoint = "mmap_lock:mmap_lock_released" },
	{ 0 },
};

const struct source mmap_lock_source = {
	.name = "mmap-lock",
	.events = events,
	.typed = true,
	.is_fallback = true,
	.only_lock = "mm_struct.mmap_lock",
	.only_types = BIT(TYPE_RWSEM_READ) | BIT(TYPE_RWSEM_WRITE),
	.since = LINUX(5, 11),
	.recipe = "waits, holds and holders of mmap_lock, since Linux 5.11",
	.is_busy = true,
	.offers = HAS_HOLDS | HAS_ALL_HOLDS | HAS_INSTANCES,
	.shows = "every wait, hold and holder of mmap_lock",
	.seen_by = "seen by its own events",
	.capabilities = capabilities,
	.is_recorded = is_recorded,
	.finish = finish,
};

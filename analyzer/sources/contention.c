/*
 * contention_begin, contention_end and contended_release.
 *
 * A wait runs from a begin to the same actor's end on that address. A release is traced only while
 * others wait, so the time from a task's end event to its release is a hold only if no untraced
 * release can lie between. Until then the entry stays open, as a candidate holder.
 *
 * A queued spinlock is passed on in order, so its candidate is the inferred holder until the next
 * end event, or until it queues again. A mutex's fast path steals the lock too often for that.
 */
#include "analyzer/match/steps.h"
#include "base/units.h"

enum { FLAG_SPIN = 1 };

/* A lock's releases in a recording of one command, by whether a recorded task was waiting. */
struct releases {
	uint64_t awaited, lone;
};

struct contention_state {
	bool saw_mutex, saw_spinlock;
	VEC(struct releases) releases; /* by lock id */
};

static void free_state(void *state)
{
	vec_free(&((struct contention_state *)state)->releases);
}

static void drop_candidate(struct matcher *matcher, struct open_lock *entry)
{
	if (entry)
		match_remove(matcher, entry);
}

/* While nobody waits, releases and acquisitions leave no event. */
static void drop_candidates_if_idle(struct matcher *matcher, struct lock *lock)
{
	if (lock->state->waiter_count)
		return;
	drop_candidate(matcher, lock->state->owner);
	while (lock->state->readers.first)
		drop_candidate(matcher, lock->state->readers.first);
}

static void abandon_wait(struct matcher *matcher, struct open_lock *wait, uint64_t now)
{
	struct lock *lock = wait->interval.lock;

	match_abandon(matcher, wait, now);
	drop_candidates_if_idle(matcher, lock);
}

/* The actor must be waiting. */
static struct open_lock *newest_wait(const struct actor *actor)
{
	struct open_lock *entry = actor->newest;

	while (entry->state != LOCK_WAITING)
		entry = entry->older;
	return entry;
}

/* Only a spinlock or an rt-mutex is awaited inside another wait, and none inside a spinlock's. */
static bool can_nest(struct matcher *matcher, const struct actor *actor, enum lock_type type,
		     uint64_t now)
{
	const struct open_lock *outer = newest_wait(actor);

	return (type == TYPE_SPINLOCK || type == TYPE_RT_MUTEX) &&
	       outer->interval.type != TYPE_SPINLOCK && match_is_awaited(matcher, outer, now);
}

/* Whether a second begin on the address of an open wait belongs to that wait. */
static bool continues(struct matcher *matcher, struct open_lock *wait, const struct event *event)
{
	enum lock_type type = lock_type_of_flags((uint32_t)event->value);
	bool spinning = event->value & FLAG_SPIN;

	if (type == TYPE_MUTEX && wait->interval.type == TYPE_MUTEX && spinning != wait->spinning) {
		match_set_phase(matcher, wait, spinning, event->time);
		wait->has_slept = true;
		return true;
	}
	/* An rt-mutex and a semaphore start with a spinlock of their own, at their address. */
	wait->in_guard = type == TYPE_SPINLOCK && (wait->interval.type == TYPE_RT_MUTEX ||
						   wait->interval.type == TYPE_SEMAPHORE);
	return wait->in_guard;
}

/* The candidate has released the lock by now, without an event. */
static void retire_candidate(struct matcher *matcher, struct open_lock *entry, uint64_t now)
{
	if (entry && entry == entry->interval.lock->state->owner &&
	    entry->interval.who.known_as == HOLDER_INFERRED && entry->interval.type != TYPE_MUTEX)
		owners_settle_exclusive(matcher, entry, now);
	drop_candidate(matcher, entry);
}

/*
 * Without end events, an actor keeps only its latest mutex, to distinguish the phases of one wait
 * from a new wait: going to sleep continues the wait, and so does spinning again after a sleep.
 */
static bool repeats_begin(struct matcher *matcher, struct actor *actor, struct open_lock **same,
			  const struct event *event)
{
	struct open_lock *entry = *same;
	bool is_mutex = lock_type_of_flags((uint32_t)event->value) == TYPE_MUTEX;
	bool spinning = event->value & FLAG_SPIN;

	if (entry && is_mutex && entry->interval.type == TYPE_MUTEX &&
	    spinning != entry->spinning) {
		entry->spinning = spinning;
		return true;
	}
	for (struct open_lock *next = actor->newest, *older; next; next = older) {
		older = next->older;
		if (is_mutex || next == entry || next->interval.type != TYPE_MUTEX)
			drop_candidate(matcher, next);
	}
	*same = NULL;
	return false;
}

static void on_begin(struct matcher *matcher, const struct event *event)
{
	struct contention_state *state = matcher->source_state;
	struct actor *actor = match_actor(matcher, event);
	struct open_lock *entry = open_locks_find(&matcher->open_locks, actor, event->address);
	enum lock_type type = lock_type_of_flags((uint32_t)event->value);
	struct lock *lock = locks_get(&matcher->trace->locks, event->address, 0, 0);

	if (UNLIKELY(actor->waits) && newest_wait(actor)->interval.lock != lock)
		lock->affects_others = newest_wait(actor)->interval.lock->affects_others = true;
	/* This event lets perf's own early waits through: see struct cpu_state. */
	if (UNLIKELY(matcher->cpus[cpu_slot(event->cpu)].held_back.count))
		lock->affects_others = true;
	match_note_begin(matcher, event->cpu);
	if (UNLIKELY(!(matcher->capabilities & HAS_WAITS)) &&
	    repeats_begin(matcher, actor, &entry, event))
		return;

	if (entry && entry->state != LOCK_WAITING)
		retire_candidate(matcher, entry, event->time);
	else if (entry && continues(matcher, entry, event))
		return;
	else if (entry)
		abandon_wait(matcher, entry, event->time);
	if (actor->waits && !can_nest(matcher, actor, type, event->time))
		while (actor->waits)
			abandon_wait(matcher, newest_wait(actor), event->time);
	entry = match_add(matcher, lock, type,
			  lock->is_left_out ? NULL : stacks_of(&matcher->trace->stacks, event),
			  event);

	state->saw_mutex |= type == TYPE_MUTEX;
	state->saw_spinlock |= type == TYPE_SPINLOCK;
	entry->spinning = event->value & FLAG_SPIN;
	entry->has_slept = !entry->spinning;
	if (LIKELY(matcher->capabilities & HAS_WAITS))
		match_begin_wait(matcher, entry, entry->spinning);
	else
		match_count_wait(matcher, entry);
}

/*
 * Whether the task that ends this wait keeps the lock until the next event on it. Where releases
 * are traced, a missing one is only late; but a mutex on which all waiters spin is released
 * untraced.
 */
static bool can_be_inferred(const struct matcher *matcher, const struct interval *wait)
{
	if (wait->type == TYPE_MUTEX)
		return wait->lock->state->waiters.first->has_slept;
	return wait->type == TYPE_SPINLOCK ||
	       (matcher->capabilities & HAS_HOLDS && !wait->shared &&
		!lock_has_no_owner(wait->type) && !lock_types[wait->type].spins);
}

static void become_candidate(struct matcher *matcher, struct open_lock *entry,
			     const struct event *event)
{
	struct lock *lock = entry->interval.lock;

	entry->state = LOCK_HOLDING;
	entry->interval.confirmed = true;
	match_start(matcher, entry, event);
	if (can_be_inferred(matcher, &entry->interval))
		entry->interval.who.known_as = HOLDER_INFERRED;
	if (entry->interval.shared)
		open_lock_join(entry, &lock->state->readers);
	else
		lock->state->owner = entry;
}

/* The kernel frees a lock and then traces that, so the owner's release may still follow. */
static void replace_owner(struct matcher *matcher, struct lock *lock, uint64_t now)
{
	struct open_lock *owner = lock->state->owner;

	drop_candidate(matcher, lock->state->last_owner);
	if (!owner || !(matcher->capabilities & HAS_HOLDS) ||
	    lock_types[owner->interval.type].spins) {
		retire_candidate(matcher, owner, now);
		return;
	}
	if (owner->interval.who.known_as == HOLDER_INFERRED)
		owners_settle_exclusive(matcher, owner, now);
	owner->interval.end = now;
	lock->state->last_owner = owner;
	lock->state->owner = NULL;
}

static void on_end(struct matcher *matcher, const struct event *event)
{
	struct open_lock *entry = match_find(matcher, event);

	/* After the first end on a CPU, perf's own waits there are no longer held back. */
	if (UNLIKELY(!matcher->cpus[cpu_slot(event->cpu)].saw_end))
		locks_get(&matcher->trace->locks, event->address, 0, 0)->affects_others = true;
	match_note_end(matcher, event->cpu);
	if (UNLIKELY(!entry || entry->state != LOCK_WAITING)) {
		struct lock *lock = locks_get(&matcher->trace->locks, event->address, 0, 0);

		match_lone_end(matcher, event, true);
		if (!event->value) {
			replace_owner(matcher, lock, event->time);
			match_lock_taken(matcher, lock, event->time);
		}
		return;
	}
	if (entry->in_guard) {
		entry->in_guard = false;
		return;
	}

	struct lock *lock = entry->interval.lock;
	bool acquired = event->value == 0;
	bool follows_holders = matcher->capabilities & HAS_HOLDS || matcher->needs & NEED_HOLDERS;
	entry->interval.who.task->began_at = event->time; /* its hold, followed or not */
	if (acquired && follows_holders) {
		replace_owner(matcher, lock, event->time);
		match_lock_taken(matcher, lock, event->time);
	}
	match_end_wait(matcher, entry, event->time, event->cpu,
		       acquired ? OUTCOME_CLOSED : OUTCOME_FAILED);
	if (acquired && follows_holders && lock->state->waiter_count)
		become_candidate(matcher, entry, event);
	else
		match_remove(matcher, entry);
	drop_candidates_if_idle(matcher, lock);
}

static const struct interval *certain_hold(const struct open_lock *own)
{
	return own && (own->interval.type != TYPE_MUTEX ||
		       own->interval.who.known_as == HOLDER_INFERRED)
		       ? &own->interval
		       : NULL;
}

/* The spinlocks of the scheduler and of interrupts are awaited by others on any busy host. */
static void count_release(struct matcher *matcher, const struct lock *lock,
			  const struct event *event)
{
	struct contention_state *state = matcher->source_state;
	const struct stack *stack = stacks_of(&matcher->trace->stacks, event);

	if (match_context(event) != CONTEXT_TASK)
		return;
	for (uint32_t at = 0; stack && at < stack->caller && at < stack->first_user; at++) {
		const struct primitive *primitive = stack->frames[at]->kernel.primitive;

		if (primitive &&
		    (primitive->kind == KIND_SPINLOCK || primitive->kind == KIND_RWLOCK))
			return;
	}
	vec_extend(&state->releases, (size_t)lock->id + 1);
	if (lock->state->entry_count)
		state->releases.items[lock->id].awaited++;
	else
		state->releases.items[lock->id].lone++;
}

/*
 * A release is traced only while somebody waits. A few come just before a recorded waiter's begin
 * or after its end; if most of a lock's do not, its waiters are outside the recording.
 */
static void set_outsiders_aside(struct matcher *matcher)
{
	enum { MIN_LONE_RELEASES = 8 };
	struct contention_state *state = matcher->source_state;
	struct locks *locks = &matcher->trace->locks;

	for (size_t id = 1; id < state->releases.count; id++) {
		const struct releases *releases = &state->releases.items[id];

		if (releases->lone < MIN_LONE_RELEASES || releases->lone <= releases->awaited)
			continue;

		const char *name = trace_name(matcher->trace,
					      locks_name(locks, locks->all.items[id - 1]).name);
		AUTO_FREE char *note =
			mem_printf("%s releases of %s show that it made unrecorded tasks wait",
				   format_count(releases->lone).text, name ? name : "a lock");
		account_set_aside(&matcher->account,
				  (struct aside){ CAUSE_OUTSIDERS, UNBOUNDED, note, .lock = name });
	}
	state->releases.count = 0;
}

static void on_release(struct matcher *matcher, const struct event *event)
{
	struct lock *lock = locks_get(&matcher->trace->locks, event->address, 0, 0);
	struct open_lock *entry = match_find(matcher, event);

	if (matcher->needs & NEED_LABELS && !matcher->trace->locks.labels_settled)
		locks_note_release(&matcher->trace->locks, lock,
				   stacks_of(&matcher->trace->stacks, event));
	if (matcher->trace->info->per_task)
		count_release(matcher, lock, event);
	if (lock->state->waiters.first)
		matcher->released_types |= (uint32_t)BIT(lock->state->waiters.first->interval.type);
	if (entry && entry->state == LOCK_WAITING)
		entry = NULL;
	if (entry && entry == lock->state->last_owner) {
		matcher->released_types |= (uint32_t)BIT(entry->interval.type);
		match_end_hold(matcher, entry, entry->interval.end, event->cpu);
		return;
	}
	if (lock->state->owner_times)
		owners_release(matcher, lock, certain_hold(entry), 0, event);
	lock->state->released_at = event->time;
	match_lock_freed(matcher, lock, event->time);
	if (entry)
		match_end_hold(matcher, entry, event->time, event->cpu);
	drop_candidate(matcher, lock->state->owner);
	drop_candidate(matcher, lock->state->last_owner);
}

static void finish(struct matcher *matcher)
{
	/* Only generic queued spinlocks, and lately those of s390 and powerpc, have tracepoints. */
	static const char *const own_spinlocks[] = { "arm",	"armv*", "s390*", "ppc*", "riscv*",
						     "parisc*", "alpha", "sh*",	  NULL };
	const struct contention_state *state = matcher->source_state;
	const char *arch = matcher->trace->info->machine.arch;

	if (!state->saw_spinlock && arch && text_matches_any(own_spinlocks, arch)) {
		matcher->account.unseen_types |=
			BIT(TYPE_SPINLOCK) | BIT(TYPE_RWLOCK_READ) | BIT(TYPE_RWLOCK_WRITE);
		strlist_add(&matcher->trace->warnings,
			    "no wait for a spinlock was seen, and most kernels for %s trace none; "
			    "a CPU profile shows them (--source profile)",
			    arch);
	}
	if (state->saw_mutex && (events_listed(matcher->trace->info, KINDS_LOCKDEP) ||
				 symbols_kernel_defines(matcher->trace->symbols, "lock_acquire")))
		strlist_add(&matcher->trace->warnings,
			    "this kernel was built with lockdep, and so reports every mutex_lock() "
			    "as a wait, contended or not; its lockdep events tell them apart");
}

static uint32_t capabilities(const struct recording_info *info)
{
	if (!events_enabled(info, BIT(EVENT_CONTENTION_BEGIN)))
		return 0;
	if (!events_listed(info, BIT(EVENT_CONTENTION_END)))
		return HAS_WAIT_COUNTS;
	return HAS_WAITS | HAS_WAIT_COUNTS | HAS_SPIN | HAS_HOLDERS |
	       (events_enabled(info, BIT(EVENT_CONTENDED_RELEASE)) ? HAS_HOLDS | HAS_HANDOVERS
								   : 0U);
}

static const struct source_event events[] = {
	{ EVENT_CONTENTION_BEGIN, on_begin, PROVES_SOURCE | BOTH_STACKS, "lock:contention_begin",
	  .ended_by = BIT(EVENT_CONTENTION_END) },
	{ EVENT_CONTENTION_END, on_end, PROVES_SOURCE, .tracepoint = "lock:contention_end" },
	{ EVENT_CONTENDED_RELEASE, on_release, HOLDER_STACK, "lock:contended_release",
	  .adds = HAS_HOLDS | HAS_HOLDERS | HAS_HANDOVERS, .since = LINUX(7, 2) },
	{ 0 },
};

const struct source contention_source = {
	.name = "contention",
	.events = events,
	.typed = true,
	.all_kernel_locks = true,
	.contended_only = true,
	.can_skip_events = true,
	.woken_by_unlock = true,
	.since = LINUX(5, 19),
	.offers = HAS_WAITS | HAS_WAIT_COUNTS | HAS_SPIN | HAS_HOLDERS | HAS_INSTANCES |
		  HAS_PERCENTILES,
	.shows = "which locks are awaited, for how long, by whom and from where",
	.seen_by = "seen by its own events",
	.capabilities = capabilities,
	.state_size = sizeof(struct contention_state),
	.free_state = free_state,
	.close_account = set_outsiders_aside,
	.finish = finish,
};

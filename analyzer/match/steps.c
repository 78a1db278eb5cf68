#include "analyzer/match/steps.h"

#include "base/units.h"

#define HANG_NS NS_PER_S

struct name_traits *match_learn_name(struct matcher *matcher, uint32_t name)
{
	vec_extend(&matcher->traits, (size_t)name + 1);

	struct name_traits *traits = &matcher->traits.items[name];
	const char *text = trace_name(matcher->trace, name);
	traits->looked_up = true;
	traits->annotation = trace_is_annotation(matcher->trace, name);
	traits->run_queue = text_equal(text, "&rq->__lock") || text_equal(text, "&rq->lock");
	traits->perf_context = text_equal(text, "&ctx->lock");
	return traits;
}

/* The task's cumulative delay. An interval's `delay_ns` is the change in it. */
static uint64_t delay_so_far(const struct open_lock *entry)
{
	const struct task_ref *who = &entry->interval.who;

	if (who->context != CONTEXT_TASK)
		return 0;
	return entry->state == LOCK_WAITING ? who->task->runnable_ns : who->task->off_cpu_ns;
}

void match_start_slowly(struct matcher *matcher, struct open_lock *entry)
{
	/* Debian names the program by its version. "perf-exec" is the workload, before its exec. */
	static const char *const recorders[] = { "perf", "perf_[0-9]*", NULL };
	struct interval *interval = &entry->interval;

	entry->before_ends = !matcher->cpus[cpu_slot(interval->who.cpu)].saw_end;
	entry->early = entry->before_ends &&
		       text_matches_any(recorders, trace_name(matcher->trace, interval->who.comm));
	interval->delay_ns = delay_so_far(entry);
	if (matcher->output->in_condition)
		interval->in_condition = matcher->output->in_condition(matcher->output, interval);
}

void match_attempt(struct matcher *matcher, struct open_lock *entry)
{
	if (entry->attempted || entry->interval.trylock)
		return;
	entry->attempted = true;
	matcher->output->attempt(matcher->output, &entry->interval);
}

/* A hold of unknown length still counts as an acquisition. */
static void deliver_untimed(struct matcher *matcher, struct open_lock *entry)
{
	struct interval *interval = &entry->interval;

	if (interval->kind != INTERVAL_HOLD || !(matcher->capabilities & HAS_ALL_HOLDS))
		return;
	interval->end = interval->start;
	interval->outcome = OUTCOME_UNTIMED;
	match_deliver(matcher, interval);
}

static COLD void discard(struct matcher *matcher, struct open_lock *entry)
{
	const struct interval *interval = &entry->interval;
	struct quality *quality = &matcher->quality;

	quality->discarded++;
	if (interval->kind == INTERVAL_HOLD)
		quality->longest_discarded_hold_ns =
			max_u64(quality->longest_discarded_hold_ns, interval_length(interval));
	if (matcher->output->discarded)
		matcher->output->discarded(matcher->output, interval);
	if (interval->kind == INTERVAL_WAIT && !interval->nested)
		quality->discarded_wait_ns =
			add_u64(quality->discarded_wait_ns,
				span_clip(matcher->window, interval->start, interval->end));
	deliver_untimed(matcher, entry);
}

static COLD void hold_back(struct matcher *matcher, struct interval interval, uint16_t ending_cpu)
{
	interval.blames =
		mem_copy(interval.blames, interval.blame_count * sizeof(*interval.blames));
	vec_push(&matcher->cpus[cpu_slot(ending_cpu)].held_back, interval);
	matcher->used_cpus = max_u64(matcher->used_cpus, cpu_slot(ending_cpu) + 1);
}

void match_release_held_back(struct matcher *matcher, struct cpu_state *cpu)
{
	vec_each(held, &cpu->held_back) {
		match_deliver(matcher, held);
		free((void *)held->blames);
	}
	vec_free(&cpu->held_back);
}

/* Ends the interval now, and delivers, discards or holds it back. */
static inline void emit(struct matcher *matcher, struct open_lock *entry, uint64_t now,
			uint16_t cpu)
{
	struct interval *interval = &entry->interval;

	interval->end = now;
	matcher->quality.intervals++;
	if (matcher->needs & (NEED_SCHEDULER | NEED_REASONS))
		interval->delay_ns = matcher->needs & NEED_SCHEDULER
					     ? delay_so_far(entry) - interval->delay_ns
					     : 0;
	if (gaps_touch(&matcher->trace->gaps, interval, now))
		discard(matcher, entry);
	else if (UNLIKELY(entry->early))
		hold_back(matcher, *interval, cpu);
	else
		match_deliver(matcher, interval);
}

/* The lock's cumulative time free while awaited. A wait's `handover_ns` is the change in it. */
static uint64_t free_so_far(const struct matcher *matcher, const struct lock_state *state,
			    uint64_t now)
{
	return state->free_ns +
	       (state->free_since ? span_clip(matcher->window, state->free_since, now) : 0);
}

void match_lock_freed(const struct matcher *matcher, struct lock *lock, uint64_t now)
{
	/* A second release shows that somebody took the lock unseen since the first. */
	if (matcher->needs & NEED_HANDOVERS && lock->state->waiter_count)
		lock->state->free_since = now;
}

void match_lock_taken(const struct matcher *matcher, struct lock *lock, uint64_t now)
{
	lock->state->free_ns = free_so_far(matcher, lock->state, now);
	lock->state->free_since = 0;
	lock->state->acquired_at = now;
}

void match_count_wait(struct matcher *matcher, struct open_lock *entry)
{
	struct interval wait = entry->interval;

	wait.kind = INTERVAL_WAIT;
	wait.outcome = OUTCOME_UNTIMED;
	wait.end = wait.start;
	match_deliver(matcher, &wait);
}

void match_begin_wait(struct matcher *matcher, struct open_lock *entry, bool spinning)
{
	struct interval *wait = &entry->interval;
	struct actor *actor = task_ref_actor(&wait->who);
	struct lock *lock = wait->lock;

	/* A task's state depends on its waits and holds of every lock. */
	if (matcher->needs & NEED_HOLDERS && (!lock->is_left_out || matcher->states.are_followed))
		owners_before_wait(matcher, entry);
	entry->state = LOCK_WAITING;
	entry->spinning = spinning;
	entry->phase_start = wait->start;
	entry->phase_off_cpu = wait->who.task->off_cpu_ns;
	open_lock_leave(entry);
	open_lock_join(entry, &lock->state->waiters);
	wait->kind = INTERVAL_WAIT;
	wait->nested = actor->waits++ > 0;
	lock->state->waiter_count++;
	wait->waiters = lock->address || !matcher->trace->source->lacks_addresses
				? lock->state->waiter_count
				: 0;
	wait->spin_ns = 0;
	if (lock->state->waiter_count == 1)
		lock->state->free_since = 0;
	if (matcher->needs & NEED_HANDOVERS)
		wait->handover_ns = free_so_far(matcher, lock->state, wait->start);
	if (matcher->needs & (NEED_SCHEDULER | NEED_REASONS))
		wait->delay_ns = delay_so_far(entry);
}

void match_set_phase(struct matcher *matcher, struct open_lock *entry, bool spinning, uint64_t now)
{
	const uint64_t off_cpu_ns = entry->interval.who.task->off_cpu_ns;

	/* A waiter that is preempted does not spin. */
	if (entry->spinning) {
		const uint64_t ns = span_clip(matcher->window, entry->phase_start, now);

		entry->interval.spin_ns += ns - min_u64(ns, off_cpu_ns - entry->phase_off_cpu);
	}
	entry->phase_off_cpu = off_cpu_ns;
	entry->spinning = spinning;
	entry->phase_start = now;
}

void match_cancel_wait(struct open_lock *entry)
{
	struct interval *wait = &entry->interval;

	open_lock_leave(entry);
	entry->state = LOCK_PENDING;
	task_ref_actor(&wait->who)->waits--;
	wait->lock->state->waiter_count--;
	if (wait->lock->state->owner_times)
		owners_after_wait(entry);
	wait->nested = false;
	wait->spin_ns = 0;
	wait->blame_count = 0;
	wait->blames = NULL;
}

static COLD void note_long_wait(struct matcher *matcher, struct interval *wait, uint64_t length)
{
	uint64_t *longest = map_get(&matcher->long_waits, wait->lock->id, 0);

	if (wait->outcome == OUTCOME_OPEN) {
		wait->is_hang = length >= HANG_NS && !wait->was_woken &&
				(!longest || length / 2 > *longest);
		return;
	}
	if (!longest) {
		longest = ARENA_NEW(&matcher->arena, uint64_t);
		map_put(&matcher->long_waits, wait->lock->id, 0, longest);
	}
	*longest = max_u64(*longest, length);
}

void match_end_wait(struct matcher *matcher, struct open_lock *entry, uint64_t now, uint16_t cpu,
		    enum outcome outcome)
{
	if (UNLIKELY(matcher->states.are_followed) && cpu != CPU_UNKNOWN && !entry->spinning)
		task_is_running(matcher, entry->interval.who.task, now);
	match_set_phase(matcher, entry, false, now);
	entry->interval.outcome = (uint8_t)outcome;
	if (UNLIKELY(now - entry->interval.start >= HANG_NS / 2))
		note_long_wait(matcher, &entry->interval, now - entry->interval.start);
	entry->interval.is_hang |= outcome == OUTCOME_OPEN && entry->interval.is_deadlocked;
	if (matcher->needs & NEED_HANDOVERS)
		entry->interval.handover_ns =
			min_u64(free_so_far(matcher, entry->interval.lock->state, now) -
					entry->interval.handover_ns,
				span_clip(matcher->window, entry->interval.start, now));

	if (entry->interval.lock->state->owner_times)
		owners_blame(matcher, &entry->interval, now);
	emit(matcher, entry, now, cpu);
	match_cancel_wait(entry);
}

/* An open hold may have been released before perf enabled the release event. */
static bool is_certain_hold(const struct matcher *matcher, const struct open_lock *entry)
{
	return !entry->early && (entry->interval.outcome == OUTCOME_CLOSED || !entry->before_ends ||
				 !matcher->cpus[cpu_slot(entry->interval.who.cpu)].saw_end);
}

static inline void end_hold(struct matcher *matcher, struct open_lock *entry, uint64_t now,
			    uint16_t cpu, enum outcome outcome)
{
	struct interval *hold = &entry->interval;

	hold->kind = INTERVAL_HOLD;
	hold->outcome = (uint8_t)outcome;
	hold->overlapped = hold->lock->state->entry_count > hold->lock->state->waiter_count + 1;
	emit(matcher, entry, now, cpu);
	if (UNLIKELY(entry->watched))
		matcher->output->watched_hold(matcher->output, &entry->interval,
					      is_certain_hold(matcher, entry));
	match_remove(matcher, entry);
}

void match_end_hold(struct matcher *matcher, struct open_lock *entry, uint64_t now, uint16_t cpu)
{
	end_hold(matcher, entry, now, cpu, OUTCOME_CLOSED);
}

static void set_unmatched_aside(struct matcher *matcher, uint64_t from, uint64_t to)
{
	const uint64_t ns = span_clip(matcher->window, from, to);

	matcher->quality.unmatched++;
	if (ns && matcher->capabilities & HAS_TIME)
		account_set_aside(&matcher->account,
				  (struct aside){ CAUSE_UNMATCHED, .most = one_wait(ns) });
}

void match_lone_end(struct matcher *matcher, const struct event *event, bool is_lock_wait)
{
	/* A recorder enables its CPUs one by one, well within this time. */
	const uint64_t start_ns = 100 * NS_PER_MS;
	const struct task_ref who = match_task_ref(matcher, event);
	const uint64_t seen_at = max_u64(who.task->began_at, who.task->born_at);
	const uint64_t first = matcher->trace->info->first_time;
	uint64_t from = gaps_next(&matcher->trace->gaps, max_u64(seen_at, first));

	if (is_lock_wait && !seen_at && who.task->tid && who.context == CONTEXT_TASK &&
	    event->time - first >= start_ns)
		from = first;
	set_unmatched_aside(matcher, from, event->time);
}

void match_abandon(struct matcher *matcher, struct open_lock *entry, uint64_t now)
{
	bool waited = entry->state == LOCK_WAITING;

	entry->interval.kind = waited ? INTERVAL_WAIT : INTERVAL_HOLD;
	entry->interval.end = now;
	if (gaps_touch(&matcher->trace->gaps, &entry->interval, now)) {
		discard(matcher, entry);
	} else {
		set_unmatched_aside(matcher, waited ? entry->interval.start : now, now);
		deliver_untimed(matcher, entry);
	}
	if (waited) {
		lock_note_length(entry->interval.lock, now - min_u64(now, entry->interval.start));
		match_cancel_wait(entry);
	}
	if (entry->reader_number)
		owners_credit_reader(matcher, entry);
	if (entry->watched)
		matcher->output->watched_hold(matcher->output, &entry->interval, false);
	match_remove(matcher, entry);
}

/* Whether a lock_acquire that nothing has followed yet took the lock. */
static bool pending_is_hold(struct matcher *matcher, const struct open_lock *entry)
{
	const struct name_traits *traits = match_traits(matcher, entry->interval.lock->name);

	return !traits->confirms &&
	       (traits->unconfirmed || traits->annotation || !(matcher->capabilities & HAS_WAITS));
}

bool match_is_held(struct matcher *matcher, const struct open_lock *entry, uint64_t now)
{
	if (entry->stale || entry->early || entry->state == LOCK_WAITING ||
	    gaps_touch(&matcher->trace->gaps, &entry->interval, now))
		return false;
	return entry->state == LOCK_HOLDING || pending_is_hold(matcher, entry);
}

bool match_is_awaited(const struct matcher *matcher, const struct open_lock *entry, uint64_t now)
{
	return entry->state == LOCK_WAITING &&
	       !gaps_touch(&matcher->trace->gaps, &entry->interval, now);
}

/* Waits are closed first, while their holders still exist. */
static int in_closing_order(const void *left, const void *right)
{
	const struct open_lock *a = *(struct open_lock *const *)left,
			       *b = *(struct open_lock *const *)right;
	const uint64_t keys[][2] = {
		{ a->state != LOCK_WAITING, b->state != LOCK_WAITING },
		{ a->interval.start, b->interval.start },
		{ a->interval.who.task->tid, b->interval.who.task->tid },
		{ a->interval.who.cpu, b->interval.who.cpu },
		{ a->interval.who.context, b->interval.who.context },
		{ a->interval.lock->id, b->interval.lock->id },
	};

	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (keys[i][0] != keys[i][1])
			return compare_u64(keys[i][0], keys[i][1]);
	return 0;
}

/*
 * The events of a CPU end when perf stops it, but also when its tasks hang. Scheduler events
 * distinguish the two. Without them, the remaining time does not count as a wait, but is reported
 * as discarded, so that no gate ignores it.
 */
static void doubt_silent_cpu(struct matcher *matcher, struct interval wait, uint64_t silent_from)
{
	struct trace *trace = matcher->trace;

	if (trace->info->last_time < add_u64(silent_from, HANG_NS) || matcher->states.switches ||
	    !(matcher->capabilities & HAS_TIME))
		return;
	account_doubt(&matcher->account, CAUSE_SILENT_CPU);
	wait.start = silent_from;
	wait.end = trace->info->last_time;
	if (matcher->output->discarded)
		matcher->output->discarded(matcher->output, &wait);
}

static void close_open_wait(struct matcher *matcher, struct open_lock *entry, uint64_t now)
{
	struct interval *wait = &entry->interval;
	uint64_t woken_at = wait->who.context == CONTEXT_TASK ? wait->who.task->woken_at : 0;

	/* A task that was woken may have got the lock on a CPU whose recording had stopped. */
	wait->was_woken = woken_at > wait->start;
	if (wait->was_woken)
		now = min_u64(now, woken_at);
	else
		doubt_silent_cpu(matcher, *wait, now);
	match_end_wait(matcher, entry, now, CPU_UNKNOWN, OUTCOME_OPEN);
	match_remove(matcher, entry);
}

static void close_open(struct matcher *matcher, struct open_lock *entry)
{
	const struct recording_info *info = matcher->trace->info;
	struct interval *interval = &entry->interval;
	bool waits = entry->state == LOCK_WAITING;
	/* A holder may have migrated, so the last event on its old CPU is no bound. */
	uint64_t now =
		waits ? observed_until(info, interval) : max_u64(info->last_time, interval->start);
	bool holds = !waits && matcher->capabilities & HAS_ALL_HOLDS &&
		     (entry->state == LOCK_HOLDING || pending_is_hold(matcher, entry));

	if (!waits &&
	    (entry->stale ||
	     (info->per_task && match_traits(matcher, interval->lock->name)->perf_context))) {
		match_abandon(matcher, entry, now);
	} else if ((waits || holds) && end_may_be_unobserved(&matcher->account, interval)) {
		interval->kind = waits ? INTERVAL_WAIT : INTERVAL_HOLD;
		interval->end = now;
		if (matcher->output->discarded)
			matcher->output->discarded(matcher->output, interval);
		match_abandon(matcher, entry, interval->start);
	} else if (waits) {
		close_open_wait(matcher, entry, now);
	} else if (holds) {
		/* A hold begun before releases were traced is no sign of a hang. */
		interval->outcome = OUTCOME_OPEN;
		interval->is_doubtful =
			!is_certain_hold(matcher, entry) ||
			(entry->state != LOCK_HOLDING && matcher->capabilities & HAS_WAITS);
		end_hold(matcher, entry, now, CPU_UNKNOWN, OUTCOME_OPEN);
	} else {
		match_remove(matcher, entry);
	}
}

void matcher_finish(struct matcher *matcher)
{
	VEC(struct open_lock *) open = { 0 };

	vec_each(entry, &matcher->open_locks.all)
		if ((*entry)->interval.lock)
			vec_push(&open, *entry);
	vec_sort(&open, in_closing_order);
	vec_each(entry, &open)
		close_open(matcher, *entry);
	vec_free(&open);
	for (size_t i = 0; i < matcher->used_cpus; i++)
		matcher->quality.recorder_intervals += matcher->cpus[i].held_back.count;
}

struct open_lock *lock_call_begin(struct matcher *matcher, struct lock *lock, enum lock_type type,
				  const struct event *event)
{
	struct open_lock *entry = match_find(matcher, event);

	match_note_begin(matcher, event->cpu);
	/* Only a reader can take a lock that it already has. */
	if (entry && (entry->state != LOCK_HOLDING || entry->stale || !entry->interval.shared ||
		      !lock_types[type].shared))
		match_abandon(matcher, entry, event->time);
	entry = match_add(matcher, lock, type, stacks_of(&matcher->trace->stacks, event), event);
	match_begin_wait(matcher, entry, lock_types[type].spins);
	return entry;
}

/*
 * Without release events, every call counts as a wait. After a loss the deciding release may be
 * missing: the call then counts as a wait, which is discarded.
 */
static bool was_kept_waiting(const struct matcher *matcher, const struct interval *call,
			     uint64_t now)
{
	const struct lock_state *state = call->lock->state;

	return (call->shared ? state->released_exclusive_at : state->released_at) > call->start ||
	       !(matcher->capabilities & HAS_HOLDS) || gaps_touch(&matcher->trace->gaps, call, now);
}

void lock_call_succeed(struct matcher *matcher, struct open_lock *call, const struct event *event)
{
	struct lock *lock = call->interval.lock;

	if (!(matcher->capabilities & HAS_HOLDS))
		match_note_end(matcher, event->cpu);
	match_lock_taken(matcher, lock, event->time);
	if (!call->interval.trylock && was_kept_waiting(matcher, &call->interval, event->time))
		match_end_wait(matcher, call, event->time, event->cpu, OUTCOME_CLOSED);
	else
		match_cancel_wait(call);
	if (matcher->output->attempt)
		match_attempt(matcher, call);
	if (lock->state->owner)
		match_abandon(matcher, lock->state->owner, event->time);
	if (!(matcher->capabilities & HAS_HOLDS)) {
		match_remove(matcher, call);
		return;
	}
	call->interval.confirmed = true;
	match_start(matcher, call, event);
	owners_begin(matcher, call);
}

void lock_call_fail(struct matcher *matcher, struct open_lock *call, bool waited,
		    const struct event *event)
{
	if (waited)
		match_end_wait(matcher, call, event->time, event->cpu, OUTCOME_FAILED);
	else
		match_cancel_wait(call);
	match_remove(matcher, call);
}

void lock_call_release(struct matcher *matcher, struct lock *lock, bool shared,
		       const struct event *event)
{
	struct open_lock *hold = match_find(matcher, event);

	match_note_end(matcher, event->cpu);
	lock->state->released_at = event->time;
	if (!(hold ? hold->interval.shared : shared))
		lock->state->released_exclusive_at = event->time;
	if (!hold) {
		matcher->quality.unmatched++;
	} else if (hold->state != LOCK_HOLDING || hold->stale) {
		match_abandon(matcher, hold, event->time);
	} else {
		owners_end(matcher, hold, event->time);
		match_end_hold(matcher, hold, event->time, event->cpu);
	}
	if ((hold || !shared) && lock->state->entry_count == lock->state->waiter_count)
		match_lock_freed(matcher, lock, event->time);
}

struct lock *match_made_up_lock(struct trace *trace, const struct stack *stack, enum lock_type type)
{
	return locks_get(&trace->locks, 0, (uint64_t)stack->caller_name * LOCK_TYPES + type, 0);
}

bool match_check_names(struct matcher *matcher, uint64_t unnamed, uint64_t all)
{
	if (unnamed <= all / 2)
		return true;
	account_doubt(&matcher->account, CAUSE_NO_SYMBOLS);
	return false;
}

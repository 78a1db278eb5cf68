/*
 * Entry and return probes on lock functions, with the futex events that lie between them.
 *
 * A hold runs from the lock function's return to the unlock's entry. The call itself is a wait if
 * another thread held the lock at its entry, or if it slept on a futex. Futex calls outside
 * the probed functions count as they do without probes.
 *
 * A return probe on pthread_cond_wait() breaks the cancellation of threads, so there may be none.
 * That return is then inferred, once the thread is seen to do something else.
 */
#include "analyzer/sources/private.h"

enum { MAX_NESTED_CALLS = 16, PTHREAD_COND_BYTES = 48 };

static bool is_rival(struct matcher *matcher, const struct open_lock *hold,
		     const struct open_lock *entry)
{
	return hold && hold->interval.who.task != entry->interval.who.task &&
	       match_is_held(matcher, hold, entry->interval.start);
}

static bool is_held_against(struct matcher *matcher, const struct open_lock *entry)
{
	const struct lock *lock = entry->interval.lock;
	const struct open_lock *reader = entry->interval.shared ? NULL : lock->state->readers.last;

	for (unsigned depth = 0; reader && depth < MAX_WALK_DEPTH;
	     reader = reader->previous, depth++)
		if (is_rival(matcher, reader, entry))
			return true;
	return is_rival(matcher, exclusive_holder(lock), entry);
}

/* The wait may have started a while ago, and waiters are listed in the order of their starts. */
static void begin_wait(struct matcher *matcher, struct open_lock *entry)
{
	struct open_lock_list *waiters = &entry->interval.lock->state->waiters;
	struct thread *waiter = user_thread(matcher, entry->interval.who.task);

	match_begin_wait(matcher, entry, true);
	waiter->behind_idle_ns = 0;
	waiter->lacks_proof = false;

	struct open_lock *before = entry->previous;
	while (before && before->interval.start > entry->interval.start)
		before = before->previous;
	if (before == entry->previous)
		return;
	open_lock_leave(entry);
	entry->list = waiters;
	entry->previous = before;
	entry->next = before ? before->next : waiters->first;
	entry->next->previous = entry;
	*(before ? &before->next : &waiters->first) = entry;
}

static struct open_lock *add_entry(struct matcher *matcher, struct lock *lock, enum lock_type type,
				   const struct event *event)
{
	return match_add(matcher, lock, type, stacks_of(&matcher->trace->stacks, event), event);
}

static void release(struct matcher *matcher, struct lock *lock, const struct probe *probe,
		    const struct event *event)
{
	struct open_lock *entry =
		open_locks_find(&matcher->open_locks, match_actor(matcher, event), lock->address);

	lock->state->released_at = event->time;
	if (!entry || entry->interval.lock != lock || entry->state != LOCK_HOLDING) {
		/* A static release probe can fire late, or follow an untraced trylock. */
		if (probe->is_static)
			return;
		matcher->quality.unmatched += !!(matcher->capabilities & HAS_HOLDS);
		if (exclusive_holder(lock))
			match_abandon(matcher, exclusive_holder(lock), event->time);
		return;
	}
	if (entry->stale) {
		match_abandon(matcher, entry, event->time);
		return;
	}
	if (entry == exclusive_holder(lock))
		idle_holders_release(matcher, match_thread(matcher, event), lock,
				     entry->interval.start);
	if (entry->list || entry == exclusive_holder(lock))
		owners_end(matcher, entry, event->time);
	match_end_hold(matcher, entry, event->time, event->cpu);
}

static void acquire(struct matcher *matcher, struct open_lock *entry, const struct event *event)
{
	struct open_lock *holder = exclusive_holder(entry->interval.lock);
	bool is_recursive = holder && holder->interval.who.task == entry->interval.who.task &&
			    match_is_held(matcher, holder, event->time);

	if (holder && !is_recursive)
		match_abandon(matcher, holder, event->time);
	entry->interval.confirmed = true;
	match_start(matcher, entry, event);
	if (is_recursive)
		entry->state = LOCK_HOLDING;
	else
		owners_begin(matcher, entry);
}

static void begin_idling(struct matcher *matcher, struct call *call, struct lock *mutex)
{
	/* The companion is made in any case, so that a lock has the same id in every report. */
	struct lock *lock = user_lock_companion(matcher, mutex);

	call->is_idling = true;
	if (!(matcher->idle_types & BIT(TYPE_CONDVAR)))
		return;
	call->idle = add_entry(matcher, lock, TYPE_CONDVAR, &call->event);
	match_begin_wait(matcher, call->idle, false);
}

static void count_idling(struct matcher *matcher, struct call *call, uint64_t now)
{
	if (call->is_idling)
		leave_out_if_idle(matcher, TYPE_CONDVAR,
				  (struct time_span){ call->event.time, now }, NULL);
	call->is_idling = false;
}

static void end_idling(struct matcher *matcher, struct call *call, const struct event *event,
		       enum outcome outcome)
{
	if (call->is_idling && outcome == OUTCOME_CLOSED)
		idle_holders_note_wait(match_thread(matcher, event),
				       (struct time_span){ call->event.time, event->time });
	count_idling(matcher, call, event->time);
	if (!call->idle)
		return;
	match_end_wait(matcher, call->idle, event->time, event->cpu, outcome);
	match_remove(matcher, call->idle);
	call->idle = NULL;
}

/* The returns of all but the first `kept` calls were not recorded. */
static void abandon_calls(struct matcher *matcher, struct thread *thread, size_t kept, uint64_t now)
{
	for (; thread->calls.count > kept; thread->calls.count--) {
		struct call *call = vec_last(&thread->calls);

		count_idling(matcher, call, call->event.time);
		if (call->idle)
			match_abandon(matcher, call->idle, now);
		if (call->entry)
			match_abandon(matcher, call->entry, now);
	}
}

static bool spans_loss(const struct matcher *matcher, const struct call *call, uint64_t now)
{
	return call->entry && gaps_touch(&matcher->trace->gaps, &call->entry->interval, now);
}

/*
 * No lock function calls itself, so a second entry at one probe shows that a return is missing.
 * Static probes never nest, and show no return from a call that failed.
 */
static void drop_doubtful_calls(struct matcher *matcher, struct thread *thread,
				const struct probe *probe, const struct event *event)
{
	for (size_t i = 0; i < thread->calls.count; i++) {
		const struct call *call = &thread->calls.items[i];

		if ((call->event.type == event->type && call->event.operand == event->operand) ||
		    (probe->is_static && call->probe->is_static) ||
		    spans_loss(matcher, call, event->time) ||
		    thread->calls.count == MAX_NESTED_CALLS)
			abandon_calls(matcher, thread, i, event->time);
	}
}

/*
 * Whether a call is nested in another on the same lock: a timed lock that starts with a trylock, or
 * an old pthread_cond_wait() around the new one. An unlock inside a lock function instead shows
 * that a return is missing.
 */
static bool serves_outer_call(struct matcher *matcher, struct thread *thread,
			      const struct probe *probe, const struct event *event)
{
	for (size_t i = 0; i < thread->calls.count; i++) {
		const struct call *call = &thread->calls.items[i];

		if (call->event.address != event->address)
			continue;
		if (probe->action != PROBE_UNLOCK || call->probe->action == PROBE_CONDITION)
			return true;
		abandon_calls(matcher, thread, i, event->time);
	}
	return false;
}

static bool is_polling(struct matcher *matcher, const struct call *call, struct user_word *mutex)
{
	enum lock_type type = lock_type_of_user_stack(call->entry->interval.who.stack);

	return (type != TYPE_FUTEX && !lock_types[type].idle) ||
	       user_word_is_in_gil(matcher, mutex);
}

static void begin_call(struct matcher *matcher, struct call *call, struct user_word *word)
{
	struct lock *lock = user_word_lock(matcher, word);

	call->entry = add_entry(matcher, lock, lock_type_of_probe(call->probe), &call->event);
	word->type = call->entry->interval.type;
	call->entry->interval.trylock = call->probe->action == PROBE_TRY;
	if (call->probe->action == PROBE_CONDITION) {
		/* A signal can come before the thread falls asleep. */
		if (matcher->capabilities & HAS_SPIN)
			call->woke_at = call->event.time;
		call->is_polling = is_polling(matcher, call, word);
		if (!call->is_polling)
			begin_idling(matcher, call, lock);
		return;
	}
	call->contended = is_held_against(matcher, call->entry);
	if (call->contended && call->probe->action == PROBE_LOCK)
		begin_wait(matcher, call->entry);
}

/* A probe fires in user mode, so the thread is in no system call. */
static void leave_futex(struct matcher *matcher, struct thread *thread, uint64_t now)
{
	futex_settle(matcher, thread, now);
	thread->in_futex = thread->in_probed_futex = thread->interrupted = false;
}

/*
 * On x86, pthread_spin_lock() jumps back to its start for each attempt. Its probe then fires again,
 * and the return probe fires once for each entry.
 */
static bool retries_spinlock(struct matcher *matcher, struct thread *thread,
			     const struct event *event)
{
	struct call *call = thread->calls.count ? vec_last(&thread->calls) : NULL;

	if (!call || !call->entry || call->entry->interval.type != TYPE_SPINLOCK ||
	    call->event.type != event->type || call->event.address != event->address ||
	    spans_loss(matcher, call, event->time))
		return false;
	if (call->entry->state != LOCK_WAITING)
		begin_wait(matcher, call->entry);
	thread->surplus_returns++;
	return true;
}

static void enter_probe(struct matcher *matcher, const struct probe *probe,
			const struct event *event)
{
	struct thread *thread = match_thread(matcher, event);
	struct user_word *word = user_word_get(matcher, event);
	struct lock *lock = user_word_lock(matcher, word);

	match_note_begin(matcher, event->cpu);
	if (retries_spinlock(matcher, thread, event))
		return;
	thread->surplus_returns = 0;
	drop_doubtful_calls(matcher, thread, probe, event);
	leave_futex(matcher, thread, event->time);
	thread->last_lock = lock;
	word->is_probed = true;
	word->is_custom |= probe->family == FAMILY_CUSTOM;

	/* A program's own lock may be a wrapper around a mutex at the same address. */
	bool counts = (probe->family == FAMILY_CUSTOM || !word->is_custom) &&
		      !serves_outer_call(matcher, thread, probe, event);
	if (counts && (probe->action == PROBE_UNLOCK || probe->action == PROBE_CONDITION))
		release(matcher, lock, probe, event);
	if (probe->action == PROBE_UNLOCK ||
	    !(probe->has_return || (counts && probe->action == PROBE_CONDITION)))
		return;
	vec_push(&thread->calls, { .event = *event, .probe = probe });
	if (counts)
		begin_call(matcher, vec_last(&thread->calls), word);
}

/*
 * At a function's entry, frame pointers skip its caller, and unwinding needs its library. At the
 * return the caller is on top.
 */
static void improve_stack(struct matcher *matcher, struct call *call, const struct event *event)
{
	struct stack *stack = call->entry->interval.who.stack;

	if (stack && stack->has_direct_caller && stack->caller_name)
		return;
	stack = stacks_of(&matcher->trace->stacks, event);
	if (!stack || !stack->caller_name)
		return;
	call->entry->interval.who.stack = stack;
	if (call->idle)
		call->idle->interval.who.stack = stack;
}

/* Types an idle wait for a lock as a condvar, and returns whether it is left out. */
static bool drop_if_idle(struct matcher *matcher, struct interval *wait, uint64_t now)
{
	const struct thread *waiter = user_thread(matcher, wait->who.task);
	const bool is_marked = wait->who.stack && wait->who.stack->marked_idle;

	if (is_marked || idle_holders_explain(waiter, wait, now))
		wait->type = TYPE_CONDVAR;
	return leave_out_if_idle(matcher, wait->type, (struct time_span){ wait->start, now },
				 is_marked ? NULL : idle_holders_doubt(waiter));
}

/* An idle wait for a lock is left out or typed as a condvar, but the hold that follows counts. */
static void end_wait(struct matcher *matcher, struct open_lock *entry, const struct event *event,
		     enum outcome outcome)
{
	struct interval *wait = &entry->interval;
	const uint8_t type = wait->type;

	if (drop_if_idle(matcher, wait, event->time))
		match_cancel_wait(entry);
	else
		match_end_wait(matcher, entry, event->time, event->cpu, outcome);
	wait->type = type;
}

static void end_call(struct matcher *matcher, struct call *call, const struct probe *returned,
		     const struct event *event)
{
	struct open_lock *entry = call->entry, *holder = exclusive_holder(entry->interval.lock);
	bool got = probe_got_lock(returned, event->value, call->contended);
	bool timed_out = returned->success == SUCCESS_ERRNO && event->value == ERRNO_TIMED_OUT;

	improve_stack(matcher, call, event);
	end_idling(matcher, call, event, timed_out ? OUTCOME_FAILED : OUTCOME_CLOSED);
	if (matcher->output->attempt)
		match_attempt(matcher, entry);
	if (timed_out && !got && entry->state != LOCK_WAITING)
		begin_wait(matcher, entry);
	/* glibc's static release probe fires after the unlock, so the next owner can come first. */
	if (returned->is_static && is_rival(matcher, holder, entry)) {
		owners_end(matcher, holder, event->time);
		match_end_hold(matcher, holder, event->time, event->cpu);
	}
	if (entry->state == LOCK_WAITING)
		end_wait(matcher, entry, event, got ? OUTCOME_CLOSED : OUTCOME_FAILED);
	if (got && matcher->capabilities & HAS_HOLDS)
		acquire(matcher, entry, event);
	else
		match_remove(matcher, entry);
}

static void leave_probe(struct matcher *matcher, const struct probe *probe,
			const struct event *event)
{
	struct thread *thread = match_thread(matcher, event);
	size_t depth = thread->calls.count;

	match_note_end(matcher, event->cpu);
	leave_futex(matcher, thread, event->time);
	while (depth && thread->calls.items[depth - 1].probe->function != probe->function)
		depth--;
	if (!depth) {
		if (thread->surplus_returns)
			thread->surplus_returns--;
		else if (probe->action != PROBE_UNLOCK)
			matcher->quality.unmatched++;
		return;
	}
	abandon_calls(matcher, thread, depth, event->time);

	/* After a loss, this may be the return of a later call, on another lock. */
	struct call *call = vec_last(&thread->calls);
	if (spans_loss(matcher, call, event->time)) {
		abandon_calls(matcher, thread, depth - 1, event->time);
		return;
	}
	if (call->entry)
		end_call(matcher, call, probe, event);
	thread->calls.count--;
}

/* The thread's wait on a condition variable, if no probe will show its return; or NULL. */
static struct call *unprobed_wait(const struct thread *thread)
{
	struct call *call = thread->calls.count ? vec_last(&thread->calls) : NULL;

	return call && !call->probe->has_return ? call : NULL;
}

/*
 * The thread has had the mutex since it last woke, or since another thread unlocked it. Without
 * futex events to show when it woke, the hold is counted only from now.
 */
static void infer_return(struct matcher *matcher, struct thread *thread, uint64_t now)
{
	struct call *call = vec_last(&thread->calls);
	struct event returned = call->event;

	if (spans_loss(matcher, call, now)) {
		abandon_calls(matcher, thread, thread->calls.count - 1, now);
		return;
	}
	returned.time = call->woke_at ? max_u64(call->woke_at,
						call->entry->interval.lock->state->released_at)
				      : now;
	returned.value = call->timed_out ? ERRNO_TIMED_OUT : 0;
	returned.stack = 0;
	end_call(matcher, call, call->probe, &returned);
	thread->calls.count--;
}

/* An old version of pthread_cond_wait() calls the new one, which has a probe of its own. */
static bool enters_newer_version(const struct call *call, const struct probe *probe,
				 const struct event *event)
{
	return probe->function == call->probe->function && event->type != call->event.type &&
	       event->address == call->event.address && !call->word;
}

static void on_probe(struct matcher *matcher, const struct event *event)
{
	const struct probe *probe = probe_of(matcher, event);
	struct thread *thread = match_thread(matcher, event);

	if (unprobed_wait(thread) && !enters_newer_version(unprobed_wait(thread), probe, event))
		infer_return(matcher, thread, event->time);
	if (event->kind == EVENT_PROBE_ENTER)
		enter_probe(matcher, probe, event);
	else
		leave_probe(matcher, probe, event);
}

/* The innermost call that a wait may belong to, or NULL. */
static const struct call *counted_call(const struct thread *thread)
{
	for (size_t i = thread->calls.count; i; i--)
		if (thread->calls.items[i - 1].entry)
			return &thread->calls.items[i - 1];
	return NULL;
}

/* Inside pthread_cond_wait(), only a sleep on the mutex itself is a wait for it. */
static bool sleeps_for_lock(const struct call *call, const struct event *futex)
{
	return call->entry && call->probe->action != PROBE_TRY &&
	       (call->probe->action != PROBE_CONDITION || futex->address == call->event.address);
}

/* The wait is opened before it is certain, since the holder will be gone by the exit. */
static void enter_probed_futex(struct matcher *matcher, struct thread *thread,
			       const struct event *event)
{
	user_process_count_call(matcher, thread, event);
	thread->futex = *event;
	thread->word = user_word_get(matcher, event);
	thread->in_futex = futex_waits(event->value);
	thread->interrupted = false;
	vec_each(call, &thread->calls) {
		if (!thread->in_futex || !sleeps_for_lock(call, event) ||
		    call->entry->state == LOCK_WAITING)
			continue;
		if (call->probe->action == PROBE_CONDITION) {
			end_idling(matcher, call, event, OUTCOME_CLOSED);
			match_start(matcher, call->entry, event);
		}
		begin_wait(matcher, call->entry);
	}
}

static void leave_probed_futex(struct matcher *matcher, struct thread *thread,
			       const struct event *event)
{
	if (futex_was_futile(thread->futex.value, event->value) && counted_call(thread))
		futile_probed_call(matcher, thread, counted_call(thread), event->time);
	vec_each(call, &thread->calls) {
		if (thread->in_futex && call->is_idling)
			idle_holders_note_signal(thread);
		if (!thread->in_futex || !sleeps_for_lock(call, &thread->futex))
			continue;
		if (!futex_never_slept(event->value)) {
			call->contended = true;
			match_set_phase(matcher, call->entry, false, thread->futex.time);
			match_set_phase(matcher, call->entry, true, event->time);
		} else if (!call->contended) {
			match_cancel_wait(call->entry);
		}
	}
	thread->in_futex = false;
	thread->interrupted = futex_was_interrupted(event->value);
	thread->paused_at = event->time;
}

/* A condition wait uses only the condvar and its mutex, so a futex elsewhere shows its end. */
static void follow_unprobed_wait(struct matcher *matcher, struct thread *thread, struct call *call,
				 const struct event *futex)
{
	const bool on_mutex = futex->address == call->event.address;
	const uint64_t distance =
		max_u64(futex->address, call->word) - min_u64(futex->address, call->word);

	if (!on_mutex && call->word && distance >= PTHREAD_COND_BYTES) {
		infer_return(matcher, thread, futex->time);
	} else if (futex_waits(futex->value)) {
		call->woke_at = 0;
		if (!on_mutex && !call->word)
			call->word = futex->address;
	}
}

static void on_futex_enter(struct matcher *matcher, const struct event *event)
{
	struct thread *thread = match_thread(matcher, event);

	if (!is_futex_call(&user_locks_of(matcher)->births, matcher->trace, event))
		return;
	if (unprobed_wait(thread))
		follow_unprobed_wait(matcher, thread, unprobed_wait(thread), event);

	const struct call *call = counted_call(thread);

	thread->in_probed_futex = call && (!call->is_polling || sleeps_for_lock(call, event));
	if (thread->in_probed_futex) {
		futex_settle(matcher, thread, event->time);
		enter_probed_futex(matcher, thread, event);
	} else if (matcher->capabilities & HAS_SPIN) {
		futex_enter(matcher, thread, event, call);
	}
}

static void on_futex_exit(struct matcher *matcher, const struct event *event)
{
	struct thread *thread = match_thread(matcher, event);
	struct call *call = unprobed_wait(thread);

	if (!is_futex_call(&user_locks_of(matcher)->births, matcher->trace, event))
		return;
	if (call && thread->in_futex && futex_waits(thread->futex.value)) {
		call->timed_out |= event->value == -ERRNO_TIMED_OUT;
		if (!event->value || event->value == -ERRNO_TIMED_OUT ||
		    futex_never_slept(event->value))
			call->woke_at = event->time;
	}
	if (thread->in_probed_futex)
		leave_probed_futex(matcher, thread, event);
	else if (thread->in_futex)
		futex_leave(matcher, thread, event);
	thread->in_probed_futex = false;
}

static void finish_call(struct matcher *matcher, struct call *call, uint64_t now)
{
	struct open_lock *entry = call->entry;

	count_idling(matcher, call, now);
	if (!entry || entry->state != LOCK_WAITING)
		return;
	if (matcher->output->attempt)
		match_attempt(matcher, entry);
	if (drop_if_idle(matcher, &entry->interval, now)) {
		match_cancel_wait(entry);
		match_remove(matcher, entry);
		call->entry = NULL;
	}
}

static void finish(struct matcher *matcher)
{
	const uint64_t now = matcher->trace->info->last_time;
	uint64_t open_calls = 0;

	futex_finish(matcher);
	vec_each(thread, &user_locks_of(matcher)->threads) {
		const struct call *wait = unprobed_wait(*thread);

		if (wait && wait->woke_at > wait->event.time &&
		    !exclusive_holder(wait->entry->interval.lock))
			infer_return(matcher, *thread, now);
		vec_each(call, &(*thread)->calls) {
			finish_call(matcher, call, now);
			open_calls += call->probe->has_return;
		}
	}
	user_finish(matcher);
	probe_report_missing(matcher);
	probe_report_missed_returns(matcher, open_calls);
}

static uint32_t capabilities(const struct recording_info *info)
{
	bool holds = probe_has_unlock(info, false);

	if (!events_listed(info, BIT(EVENT_PROBE_RETURN)))
		return 0;
	return (holds ? HAS_WAITS | HAS_HOLDS | HAS_ALL_HOLDS | HAS_HOLDERS : 0U) |
	       (futex_calls_are_timed(info) ? HAS_WAITS | HAS_SPIN | HAS_FUTILE : 0U);
}

static const struct source_event events[] = {
	{ EVENT_PROBE_ENTER, on_probe, .roles = PROVES_SOURCE | BOTH_STACKS },
	{ EVENT_PROBE_RETURN, on_probe, .roles = BOTH_STACKS },
	{ EVENT_FUTEX_ENTER, on_futex_enter, BOTH_STACKS, .ended_by = BIT(EVENT_FUTEX_EXIT) },
	{ EVENT_FUTEX_EXIT, .handle = on_futex_exit },
	{ 0 },
};

const struct source uprobe_source = {
	.name = "uprobe",
	.events = events,
	.typed = true,
	.user = true,
	.goal = "user",
	.offers = HAS_WAITS | HAS_HOLDERS | HAS_HOLDS | HAS_ALL_HOLDS | HAS_SPIN | HAS_FUTILE,
	.shows = "the waits and holds of a program's own locks",
	.seen_by = "in a program",
	/* Stacks show which waits are idle, and all queries must agree on that. */
	.needs = NEED_STACKS,
	.capabilities = capabilities,
	.state_size = sizeof(struct user_locks),
	.free_state = user_locks_free,
	.forget_task = futex_forget_task,
	.finish = finish,
};

/*
 * The entries to and exits from futex() and its newer variants. The uprobe source reads them too.
 *
 * A wait runs from the entry to the exit. An uncontended lock never reaches the kernel, so there
 * are no holds; but the thread that wakes the waiters has just unlocked, and was their holder.
 */
#include "analyzer/sources/private.h"
#include "analyzer/sources/sources.h"
#include "base/units.h"
#include "symbols/runtimes.h"

/*
 * Threads wait for a monitor or the GIL by polling, in timed sleeps. A sleep that starts this soon
 * after a timeout continues the same wait.
 */
enum { MAX_PAUSE_NS = 5 * NS_PER_MS };

bool futex_calls_are_timed(const struct recording_info *info)
{
	return events_enabled(info, BIT(EVENT_FUTEX_ENTER)) &&
	       events_listed(info, BIT(EVENT_FUTEX_EXIT));
}

/*
 * A futile call costs CPU time, but neither sleeps nor wakes anybody. Its type is unknown, and this
 * returns false, if its word is only a part of some lock and has had no waiter yet.
 */
static bool find_futile_type(struct matcher *matcher, const struct thread *thread,
			     struct user_word *word, struct interval *call)
{
	const struct stack *stack = call->who.stack;

	if (futex_waits(thread->futex.value))
		call->type = (uint8_t)futex_type_at_exit(matcher, thread, -ERRNO_AGAIN);
	else if (word->awaited || word->is_probed)
		call->type = word->type ? word->type : TYPE_FUTEX;
	else if ((stack && stack->rule && stack->rule->flags & RULE_OWN_WORD) ||
		 user_word_is_in_gil(matcher, word))
		return false;
	else
		call->type = (uint8_t)lock_type_of_user_stack(stack);
	if ((call->type == TYPE_FUTEX || call->type == TYPE_SEMAPHORE) &&
	    survey_use_of(matcher->trace, word->key) == WORD_IS_SIGNAL)
		call->type = TYPE_CONDVAR;
	return true;
}

static void deliver_futile(struct matcher *matcher, struct interval *call)
{
	if (!(matcher->capabilities & HAS_FUTILE) ||
	    gaps_touch(&matcher->trace->gaps, call, call->end) ||
	    (lock_types[call->type].idle && !(matcher->idle_types & BIT(call->type))))
		return;
	call->kind = INTERVAL_FUTILE;
	call->shared = lock_types[call->type].shared;
	if (matcher->output->in_condition)
		call->in_condition = matcher->output->in_condition(matcher->output, call);
	match_deliver(matcher, call);
}

static void futile_call(struct matcher *matcher, const struct thread *thread, uint64_t now)
{
	const struct event *entry = &thread->futex;
	struct user_word *word = futex_waits(entry->value) ? thread->word : thread->woken_word;
	struct interval call = { .start = entry->time, .end = now };

	/* The lock is made in any case, so that each has the same id in every report. */
	call.lock = word->awaited ? word->awaited : user_word_lock(matcher, word);
	if (!(matcher->needs & NEED_FUTILE))
		return;
	call.who = match_task_ref(matcher, entry);
	call.who.stack = stacks_of(&matcher->trace->stacks, entry);
	if (!find_futile_type(matcher, thread, word, &call))
		return;
	if (word->stack) {
		/* The call joins the row of the waits on its word, whose caller may differ. */
		struct interval as_wait = call;

		as_wait.who.stack = word->stack;
		call.class = locks_class(&matcher->trace->locks, &as_wait);
	}
	deliver_futile(matcher, &call);
}

void futile_probed_call(struct matcher *matcher, const struct thread *thread,
			const struct call *probed, uint64_t now)
{
	const struct interval *wanted = &probed->entry->interval;
	struct interval call = { .start = thread->futex.time,
				 .end = now,
				 .lock = wanted->lock,
				 .who = wanted->who,
				 .type = wanted->type };

	if (matcher->needs & NEED_FUTILE && (probed->probe->action != PROBE_CONDITION ||
					     thread->futex.address == probed->event.address))
		deliver_futile(matcher, &call);
}

static bool is_polled(enum lock_type type)
{
	return type == TYPE_MONITOR || type == TYPE_GIL;
}

static void drop_wait(struct matcher *matcher, struct thread *thread)
{
	match_cancel_wait(thread->futex_wait);
	match_remove(matcher, thread->futex_wait);
	thread->futex_wait = NULL;
}

/* A C library without frame pointers shows as one frame, and hides its direct caller. */
static bool may_lack_its_caller(const struct stack *stack)
{
	return stack && !stack->has_direct_caller && stack->caller_name &&
	       stack->caller == stack->first_user + 1 &&
	       stack->frames[stack->first_user]->role == FRAME_RUNTIME;
}

static void note_shown(struct matcher *matcher, struct thread *thread, const struct interval *wait,
		       uint64_t now)
{
	struct user_locks *locks = user_locks_of(matcher);
	const uint64_t ns = max_u64(now - wait->start, 1); /* an untimed wait counts too */
	struct stack *stack = wait->who.stack;

	thread->word->stack = stack;
	locks->shown_ns += ns;
	if (wait->type == TYPE_FUTEX_SET ||
	    (wait->type == TYPE_FUTEX &&
	     survey_use_of(matcher->trace, thread->word->key) != WORD_IS_LOCK)) {
		locks->untold_waits++;
		locks->untold_ns += ns;
	}
	locks->short_stack_ns += may_lack_its_caller(stack) ? ns : 0;
	if (stack && stack->caller_unnamed && wait->type == TYPE_MONITOR)
		locks->unnamed_caller_ns += ns;
	if (!(thread->futex.value & OP_PRIVATE) && !lock_types[wait->type].idle &&
	    wait->type != TYPE_FUTEX_SET)
		user_word_expect_sharing(matcher, thread->word, &thread->futex);
}

/* What else an idle wait may be, or NULL. A wait that timed out was a way to sleep. */
static const char *doubt_about(const struct thread *thread, int32_t ret)
{
	const struct stack *stack = thread->futex_wait->interval.who.stack;

	if (thread->word->had_idle_holder)
		return idle_holders_doubt(thread);
	return thread->rule_flags & RULE_MAY_BE_LOCK && ret != -ERRNO_TIMED_OUT
		       ? stack->frames[stack->rule_frame]->runtime->doubtful_locks
		       : NULL;
}

/* Settles the type of the thread's wait, which ends now. Drops an idle wait, and returns NULL. */
static struct open_lock *take_wait(struct matcher *matcher, struct thread *thread, uint64_t now,
				   int32_t ret)
{
	struct open_lock *entry = thread->futex_wait;
	struct interval *wait = &entry->interval;
	struct user_word *word = thread->word;

	wait->type = word->type = (uint8_t)futex_type_at_exit(matcher, thread, ret);
	if (wait->type == TYPE_CONDVAR && !ret)
		idle_holders_note_wait(thread, (struct time_span){ wait->start, now });
	word->had_idle_holder =
		!lock_types[wait->type].idle && idle_holders_explain(thread, wait, now);
	if (word->had_idle_holder)
		wait->type = TYPE_CONDVAR;
	thread->process->idle_waits += lock_types[wait->type].idle;
	if (leave_out_if_idle(matcher, wait->type, (struct time_span){ wait->start, now },
			      doubt_about(thread, ret))) {
		drop_wait(matcher, thread);
		return NULL;
	}
	note_shown(matcher, thread, wait, now);
	thread->last_lock = wait->lock;
	thread->futex_wait = NULL;
	return entry;
}

static void end_wait(struct matcher *matcher, struct thread *thread, uint64_t now, uint16_t cpu,
		     int32_t ret)
{
	struct open_lock *entry = take_wait(matcher, thread, now, ret);

	thread->paused = thread->interrupted = false;
	if (!entry)
		return;
	match_end_wait(matcher, entry, now, cpu, ret < 0 ? OUTCOME_FAILED : OUTCOME_CLOSED);
	match_remove(matcher, entry);
}

static void end_paused_wait(struct matcher *matcher, struct thread *thread)
{
	end_wait(matcher, thread, thread->paused_at, CPU_UNKNOWN,
		 thread->interrupted ? -ERRNO_RESTART : 0);
}

void futex_forget_task(struct matcher *matcher, const struct task *task)
{
	struct thread *thread = map_get(&user_locks_of(matcher)->by_task, task, 0);

	if (!thread)
		return;
	if (thread->paused)
		end_paused_wait(matcher, thread);
	vec_free(&thread->calls);
	*thread = (struct thread){ 0 };
}

void futex_settle(struct matcher *matcher, struct thread *thread, uint64_t now)
{
	if (thread->paused)
		end_paused_wait(matcher, thread);

	struct open_lock *unended =
		thread->futex_wait ? take_wait(matcher, thread, now, RESULT_UNSEEN) : NULL;

	if (unended)
		match_abandon(matcher, unended, now);
}

/* A return probe replaces the return address, so unwinding ends there. */
static struct stack *stack_with_caller(struct matcher *matcher, const struct event *event,
				       const struct call *call)
{
	struct stack *probed = call ? stacks_of(&matcher->trace->stacks, &call->event) : NULL;

	if (probed && (probed->caller_name || probed->caller_unnamed))
		return probed;

	struct stack *own = stacks_of(&matcher->trace->stacks, event);

	return probed && own && own->count && own->frames[own->count - 1]->is_trampoline &&
			       probed->has_direct_caller
		       ? probed
		       : own;
}

/* As with Python's threading.Lock, only the stack of the waker can show that this is a lock. */
static bool is_shown_by_waker(struct futex_type told)
{
	return told.flags & RULE_MAY_BE_LOCK && told.flags & RULE_OWN_WORD;
}

static struct lock *lock_awaited(struct matcher *matcher, struct user_word *word,
				 const struct event *event, struct futex_type told,
				 const struct stack *stack)
{
	if (told.type == TYPE_GIL)
		return user_lock_named(matcher, word, "GIL");
	if (is_shown_by_waker(told))
		return user_lock_named(matcher, word,
				       stack->frames[stack->rule_frame]->runtime->scoped_lock);
	if (told.flags & RULE_OWN_WORD)
		return user_lock_of_site(matcher, word, stack);
	/* A pthread_cond_t alternates between two futex words in eight aligned bytes. */
	if (told.flags & RULE_PTHREAD_COND && event->address % sizeof(uint64_t)) {
		struct event at_first = *event;

		at_first.address -= event->address % sizeof(uint64_t);
		word = user_word_get(matcher, &at_first);
	}
	return user_word_lock(matcher, word);
}

/* Without exits, a wait is only counted. */
static void deliver_untimed(struct matcher *matcher, struct thread *thread, uint64_t now)
{
	struct open_lock *entry = take_wait(matcher, thread, now, RESULT_UNSEEN);

	if (!entry)
		return;
	match_count_wait(matcher, entry);
	match_cancel_wait(entry);
	match_remove(matcher, entry);
}

static void begin_wait(struct matcher *matcher, struct thread *thread, const struct event *event,
		       const struct call *call)
{
	struct user_word *word = user_word_get(matcher, event);
	struct stack *stack = stack_with_caller(matcher, event, call);
	struct futex_type told = futex_type_at_entry(matcher, word, event, call, stack);

	word->awaited = lock_awaited(matcher, word, event, told, stack);
	word->is_guard =
		(is_polled(told.type) || told.flags & RULE_OWN_WORD) && futex_awaits_mutex(event);
	word->type = (uint8_t)told.type;
	word->doubtful_sleeper = is_shown_by_waker(told) ? thread : NULL;
	if (thread->paused && thread->futex_wait->interval.lock == word->awaited) {
		thread->paused = thread->interrupted = false;
		thread->resumed = true;
	} else {
		futex_settle(matcher, thread, event->time);
		thread->futex_wait = match_add(matcher, word->awaited, told.type, stack, event);
		match_begin_wait(matcher, thread->futex_wait, false);
		thread->behind_idle_ns = 0;
		thread->resumed = thread->lacks_proof = false;
	}
	thread->word = word;
	word->awaits_woken &= word->awaited->state->waiter_count > 1;
	thread->process->named_runtimes |= stack ? stack->runtimes : 0;
	thread->rule_flags = (uint8_t)told.flags;
}

/* A polling waiter between two sleeps is still waiting, unless it has had the lock meanwhile. */
static void update_paused_waiters(struct matcher *matcher, const struct thread *waker,
				  const struct lock *lock, uint64_t now)
{
	for (struct open_lock *entry = lock->state->waiters.first, *next; entry; entry = next) {
		struct thread *waiter = user_thread(matcher, entry->interval.who.task);

		next = entry->next;
		if (!waiter->paused)
			continue;
		if (waiter == waker || now - waiter->paused_at > MAX_PAUSE_NS)
			end_paused_wait(matcher, waiter);
		else
			waiter->paused_at = now;
	}
}

/* The waker has had the lock at most since the last wake-up, and since its own wait for it. */
static uint64_t held_since(const struct thread *thread, const struct user_word *word)
{
	const struct user_word *own = thread->woken_from;
	const struct lock *lock = word->awaited;
	/* One lock can be awaited at several sites. */
	bool has_waited =
		own && (own->awaited == lock ||
			(own->awaited != own->own && lock != word->own && own->type == word->type));

	return max_u64(lock->state->released_at, has_waited ? thread->woken_at : 0);
}

/* Of an rwlock's readers, only the last to leave wakes a writer. */
static bool wakes_writer(struct matcher *matcher, const struct lock *lock)
{
	const struct open_lock *first = lock->state->waiters.first;
	const struct thread *waiter = first ? user_thread(matcher, first->interval.who.task) : NULL;

	return waiter && waiter->futex_wait == first &&
	       futex_type_at_exit(matcher, waiter, 0) == TYPE_RWLOCK_WRITE;
}

static void release(struct matcher *matcher, struct thread *thread, const struct user_word *word,
		    const struct event *event)
{
	struct lock *lock = word->awaited;
	const uint64_t since = held_since(thread, word);

	if (is_polled(word->type))
		update_paused_waiters(matcher, thread, lock, event->time);
	if (word->type != TYPE_GIL)
		idle_holders_release(matcher, thread, lock, since);
	/* While a woken waiter still waits for a CPU, the lock may be free: nobody is charged. */
	if (lock->state->owner_times && !word->awaits_woken) {
		struct task_ref holder = match_task_ref(matcher, event);

		holder.known_as = wakes_writer(matcher, lock) ? HOLDER_READER : HOLDER_INFERRED;
		if (matcher->needs & NEED_HOLDER_STACKS)
			holder.stack = stacks_of(&matcher->trace->stacks, event);
		owners_credit(matcher, lock, &holder, false,
			      (struct time_span){ max_u64(since, lock->state->acquired_at),
						  event->time });
	}
	lock->state->released_at = event->time;
	if (!lock_types[word->type].idle)
		thread->last_lock = lock;
}

/* Where a runtime's locks and signals sleep alike, the waker's stack may show a lock. */
static void retype_by_waker(struct matcher *matcher, struct user_word *word,
			    const struct event *event)
{
	struct thread *sleeper = word->doubtful_sleeper;

	if (sleeper->futex_wait && sleeper->word == word &&
	    futex_wake_ends_scope(stacks_of(&matcher->trace->stacks, event)))
		sleeper->futex_wait->interval.type = word->type = TYPE_MUTEX;
}

static void wake(struct matcher *matcher, struct thread *thread, const struct event *event)
{
	struct user_word *word = user_word_get(matcher, event);

	thread->woken_word = word;
	word->last_wakeup = (struct wakeup){ thread, event->time };
	if (!word->awaited)
		return;
	futex_type_note_wake(word, event);
	if (word->doubtful_sleeper)
		retype_by_waker(matcher, word, event);
	if (word->doubtful_sleeper && lock_types[word->type].idle)
		return;
	/* The probe on the unlock function has already reported this release. */
	if (!word->is_guard && !(word->is_probed && matcher->capabilities & HAS_HOLDS))
		release(matcher, thread, word, event);
}

void futex_enter(struct matcher *matcher, struct thread *thread, const struct event *event,
		 const struct call *call)
{
	user_process_count_call(matcher, thread, event);
	match_note_begin(matcher, event->cpu);
	if (!thread->paused || event->time - thread->paused_at > MAX_PAUSE_NS ||
	    (thread->interrupted && !futex_waits(event->value)))
		futex_settle(matcher, thread, event->time);
	if (futex_waits(event->value))
		begin_wait(matcher, thread, event, call);
	else if (futex_wakes(event->value))
		wake(matcher, thread, event);
	thread->futex = *event;
	thread->in_futex = true;
	if (thread->futex_wait && !(matcher->capabilities & HAS_WAITS))
		deliver_untimed(matcher, thread, event->time);
}

void futex_leave(struct matcher *matcher, struct thread *thread, const struct event *event)
{
	match_note_end(matcher, event->cpu);
	if (!thread->in_futex)
		match_lone_end(matcher, event, false);
	if (thread->in_futex && futex_was_futile(thread->futex.value, event->value))
		futile_call(matcher, thread, event->time);
	if (thread->in_futex && futex_wakes(thread->futex.value) && event->value > 0)
		thread->woken_word->awaits_woken |=
			thread->woken_word->woken_back_at < thread->futex.time &&
			!thread->woken_word->is_probed;
	thread->in_futex = false;
	if (!thread->futex_wait || thread->paused)
		return;
	if (!futex_was_interrupted(event->value)) {
		thread->woken_from = thread->word;
		thread->woken_at = event->time;
	}
	if (!event->value) {
		thread->word->awaits_woken = false;
		thread->word->woken_back_at = event->time;
		thread->futex_wait->interval.lock->state->acquired_at = event->time;
	}
	if (lock_types[futex_type_at_exit(matcher, thread, event->value)].idle)
		idle_holders_note_signal(thread);
	thread->interrupted = futex_was_interrupted(event->value);
	if (thread->interrupted ||
	    (is_polled(thread->futex_wait->interval.type) &&
	     (event->value == -ERRNO_TIMED_OUT ||
	      (thread->resumed && (thread->word->is_guard || futex_never_slept(event->value)))))) {
		thread->paused = true;
		thread->paused_at = event->time;
	} else if (futex_never_slept(event->value) && !thread->resumed) {
		drop_wait(matcher, thread);
	} else {
		end_wait(matcher, thread, event->time, event->cpu,
			 futex_never_slept(event->value) ? 0 : event->value);
	}
}

/* The last worker to take a pool's lock may wait for work until the recording ends. */
static void excuse_last_waiters(struct matcher *matcher, struct thread *thread, uint64_t now)
{
	const struct user_word *taken = thread->woken_from;
	const struct interval *wait = &thread->futex_wait->interval;

	if (!taken || !taken->had_idle_holder ||
	    taken->awaited->state->released_at > thread->woken_at ||
	    !lock_types[futex_type_at_exit(matcher, thread, RESULT_UNSEEN)].idle)
		return;
	/* No waker proves this holder idle, but the lock's earlier holders were. */
	thread->signal.at = now;
	idle_holders_note_wait(thread, (struct time_span){ wait->start, now });
	idle_holders_release(matcher, thread, taken->awaited, thread->woken_at);
}

/* A thread that a signal interrupted, and that never called futex() again, was killed. */
static uint64_t last_seen(const struct matcher *matcher, const struct thread *thread)
{
	return thread->interrupted ? thread->paused_at : matcher->trace->info->end_time;
}

void futex_finish(struct matcher *matcher)
{
	const struct user_locks *locks = user_locks_of(matcher);

	vec_each(thread, &locks->threads)
		if ((*thread)->paused && !(*thread)->interrupted)
			end_paused_wait(matcher, *thread);
		else if ((*thread)->futex_wait)
			excuse_last_waiters(matcher, *thread, last_seen(matcher, *thread));
	vec_each(thread, &locks->threads)
		if ((*thread)->futex_wait)
			(*thread)->futex_wait = take_wait(
				matcher, *thread, last_seen(matcher, *thread), RESULT_UNSEEN);
}

/* Probes only help to type a wait here, so the innermost call is enough. */
static void on_probe(struct matcher *matcher, const struct event *event)
{
	const struct probe *probe = probe_of(matcher, event);
	struct thread *thread = match_thread(matcher, event);

	thread->calls.count = 0;
	if (event->kind == EVENT_PROBE_ENTER && probe->has_return)
		vec_push(&thread->calls, { .event = *event, .probe = probe });
}

static void on_enter(struct matcher *matcher, const struct event *event)
{
	struct thread *thread = match_thread(matcher, event);

	if (is_futex_call(&user_locks_of(matcher)->births, matcher->trace, event))
		futex_enter(matcher, thread, event,
			    thread->calls.count ? thread->calls.items : NULL);
}

static void on_leave(struct matcher *matcher, const struct event *event)
{
	if (is_futex_call(&user_locks_of(matcher)->births, matcher->trace, event))
		futex_leave(matcher, match_thread(matcher, event), event);
}

static void finish(struct matcher *matcher)
{
	futex_finish(matcher);
	user_finish(matcher);
	/* If no probe fired, the probes that matter may be missing. */
	if (!source_has_events(matcher->trace->info, &uprobe_source))
		probe_report_missing(matcher);
}

static uint32_t capabilities(const struct recording_info *info)
{
	if (futex_calls_are_timed(info))
		return HAS_WAITS | HAS_HOLDERS | HAS_FUTILE;
	return events_enabled(info, BIT(EVENT_FUTEX_ENTER)) ? HAS_WAIT_COUNTS : 0;
}

static const struct source_event events[] = {
	/* The globs include futex_time32, futex_wait and futex_waitv, where the kernel has them. */
	{ EVENT_FUTEX_ENTER, on_enter, PROVES_SOURCE | BOTH_STACKS, "syscalls:sys_enter_futex*",
	  .ended_by = BIT(EVENT_FUTEX_EXIT) },
	{ EVENT_FUTEX_EXIT, on_leave, PROVES_SOURCE, .tracepoint = "syscalls:sys_exit_futex*" },
	{ EVENT_PROBE_ENTER, on_probe, .roles = CALLER_STACK },
	{ EVENT_PROBE_RETURN, .handle = on_probe },
	{ 0 },
};

const struct source futex_source = {
	.name = "futex",
	.events = events,
	.typed = true,
	.user = true,
	.offers = HAS_WAITS | HAS_WAIT_COUNTS | HAS_HOLDERS | HAS_FUTILE,
	.shows = "how long a program waits for its own locks, and who holds them",
	.seen_by = "in a program",
	/* Stacks show which waits are idle, and all queries must agree on that. */
	.needs = NEED_STACKS,
	.capabilities = capabilities,
	.state_size = sizeof(struct user_locks),
	.free_state = user_locks_free,
	.forget_task = futex_forget_task,
	.finish = finish,
};

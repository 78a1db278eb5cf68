/*
 * Who holds each lock, and whom each nanosecond of a wait is blamed on.
 *
 * Time is split among readers as it passes, since their shares depend on each other. A reader is
 * credited with its sum when it unlocks, and when a writer's wait begins or ends. An exclusive hold
 * is credited when it ends, since only then is it certain. No time of a lock is credited twice, so
 * the blames of a wait never exceed its length, and the remainder has no known holder.
 *
 * For reasons, a hold is cut by its holder's states and by the lock's stalls, and each piece goes
 * to an account of its own.
 */
#include "analyzer/match/owner_times.h"
#include "base/vec.h"

/* Whether the lock was stalled at time->from. Shortens `time` to the next change. */
static bool is_stalled(const struct lock *lock, struct time_span *time)
{
	const struct stretch *stretch = history_at(&lock->state->owner_times->stalls, time);

	return stretch && stretch->state;
}

/* The lock's cumulative stalled time. A wait's own is the change in it. */
static uint64_t stalled_so_far(const struct matcher *matcher, const struct owner_times *times,
			       uint64_t now)
{
	return times->stalled_ns +
	       (times->stalled_waiters ? span_clip(matcher->window, times->stalled_since, now) : 0);
}

static void set_stalled(struct matcher *matcher, struct open_lock *wait, bool stalled, uint64_t now)
{
	struct owner_times *times = wait->interval.lock->state->owner_times;

	if (wait->is_stalled == stalled)
		return;
	wait->is_stalled = stalled;
	times->stalled_ns = stalled_so_far(matcher, times, now);
	times->stalled_since = now;
	if (stalled ? !times->stalled_waiters++ : !--times->stalled_waiters)
		history_add(
			matcher, &times->stalls,
			(struct stretch){ now, .state = stalled ? STATE_WOKEN : STATE_UNKNOWN });
}

/* The task's newest wait for a lock that it can sleep on, or NULL. */
static struct open_lock *sleeping_wait_of(const struct task *task)
{
	const struct actor *actor = &task->actors[CONTEXT_TASK];
	struct open_lock *entry = actor->waits ? actor->newest : NULL;

	for (unsigned depth = 0; entry && depth < MAX_WALK_DEPTH; entry = entry->older, depth++)
		if (entry->state == LOCK_WAITING && entry->interval.lock->state->owner_times &&
		    (!lock_types[entry->interval.type].spins || !entry->spinning))
			return entry;
	return NULL;
}

void owners_note_waiter(struct matcher *matcher, const struct task *task, enum run_state before,
			uint64_t before_since)
{
	struct open_lock *wait = sleeping_wait_of(task);

	if (!wait)
		return;

	struct lock *lock = wait->interval.lock;
	if (wait->is_stalled && matcher->output->reason_span)
		matcher->output->reason_span(matcher->output, lock, &wait->interval.who,
					     (struct time_span){ before_since, task->since },
					     REASON_WAITER_RUNNABLE);
	set_stalled(matcher, wait,
		    task->state == STATE_WOKEN ||
			    (task->state == STATE_PREEMPTED && matcher->states.sees_switch_ins),
		    task->since);
	if (before == STATE_ASLEEP && task->state == STATE_RUNNING &&
	    matcher->states.sees_wake_ups && matcher->trace->info->per_task)
		map_put(&matcher->woken_from_outside, lock->id, 0, lock);
}

/* Holders that the query does not distinguish share one account. */
static const struct task_ref *account_for(struct matcher *matcher, const struct task_ref *holder,
					  struct why why, bool in_stall)
{
	struct charge charge;
	struct task_ref *kept = &charge.holder;

	memset(&charge, 0, sizeof(charge));
	kept->known_as = holder->known_as;
	if (matcher->needs & NEED_HOLDER_STACKS)
		kept->stack = holder->stack;
	if (matcher->needs & (NEED_HOLDER_CGROUPS | NEED_HOLDER_COMMS))
		kept->cgroup = holder->cgroup;
	if (matcher->needs & NEED_HOLDER_COMMS) {
		kept->comm = holder->comm;
		/* The tid names a holder that has neither a comm nor a caller. */
		kept->task = holder->comm || (holder->stack && holder->stack->caller_name)
				     ? NULL
				     : holder->task;
		kept->context = holder->context;
	}
	if (matcher->needs & NEED_HOLDER_TASKS) {
		kept->task = holder->task;
		kept->pid = holder->pid;
		kept->comm = holder->comm;
	}
	/* Field by field, since the padding is interned too. */
	charge.why.where = why.where;
	charge.why.entry = why.entry;
	charge.why.reason = why.reason;
	charge.why.priority = why.priority;
	charge.in_stall = in_stall;
	if (!matcher->holders)
		matcher->holders = interner_create();
	return (const void *)intern(matcher->holders, &charge,
				    matcher->needs & NEED_REASONS ? sizeof(charge) : sizeof(*kept))
		->bytes;
}

static uint32_t family_of(const struct matcher *matcher, uint32_t comm)
{
	const char *name = trace_name(matcher->trace, comm);
	const size_t length = name ? comm_family_length(name) : 0;

	if (!length || !name[length])
		return comm;

	AUTO_FREE char *family = mem_copy(name, length + 1);
	family[length] = '*';
	return intern_text(matcher->trace->info->names, family)->id;
}

/* Adds to what a name and a cgroup have caused in a crowd, and says if that is worth an account. */
static bool stands_out(struct crowd *crowd, uint32_t name, uint32_t cgroup, uint64_t caused)
{
	enum { MAX_SHARES = 64 };
	const uint64_t key = (uint64_t)name << 32 | cgroup;
	const size_t index = map_get_number(&crowd->indexes, key, crowd->caused.count);

	if (index == crowd->caused.count) {
		map_put_number(&crowd->indexes, key, index);
		vec_push(&crowd->caused, 0);
	}
	crowd->caused.items[index] = add_u64(crowd->caused.items[index], caused);
	return crowd->caused.items[index] >= crowd->total / MAX_SHARES;
}

/*
 * A wait costs a step for each account, so a crowd of threads with names of their own would be
 * quadratic. Unless the query lists every thread, a holder in a crowd keeps its name only once it
 * has caused a 64th of the waiting. Until then it counts for its pool or its cgroup, or for its
 * stack alone.
 */
static struct task_ref holder_in_crowd(struct matcher *matcher, const struct owner_span *span,
				       uint64_t ns)
{
	enum { MANY_WAITERS = 32, MANY_READERS = 256 };
	const struct lock_state *state = span->lock->state;
	struct crowd *crowd = &state->owner_times->crowd;
	struct task_ref holder = *span->holder;
	const uint64_t caused = ns * state->waiter_count;

	if ((state->waiter_count <= MANY_WAITERS &&
	     state->owner_times->readers.all.count <= MANY_READERS) ||
	    (matcher->needs & (NEED_HOLDER_COMMS | NEED_HOLDER_TASKS)) != NEED_HOLDER_COMMS)
		return holder;
	crowd->total = add_u64(crowd->total, caused);
	/* Ids of names leave the top bit free. */
	if (stands_out(crowd, holder.comm ? holder.comm : holder.task->tid | 1U << 31,
		       holder.cgroup, caused))
		return holder;

	const uint32_t pool = family_of(matcher, holder.comm);
	holder.task = NULL;
	holder.comm =
		pool != holder.comm && stands_out(crowd, pool, holder.cgroup, caused) ? pool : 0;
	if (holder.comm || !holder.cgroup || matcher->needs & NEED_HOLDER_CGROUPS ||
	    stands_out(crowd, 0, holder.cgroup, caused))
		return holder;
	holder.cgroup = 0;
	holder.comm = stands_out(crowd, pool, 0, caused) ? pool : 0;
	return holder;
}

/* How much of the span's `ns` lies before a time. A reader's share is spread evenly. */
static uint64_t ns_until(const struct owner_span *span, uint64_t time)
{
	if (time == span->to || span->ns == span->to - span->from)
		return time == span->to ? span->ns : time - span->from;
	return min_u64(span->ns, (uint64_t)((double)span->ns * (double)(time - span->from) /
					    (double)(span->to - span->from)));
}

static void credit_piece(struct matcher *matcher, const struct owner_span *span,
			 const struct hold_piece *piece, bool in_stall)
{
	struct lock_state *state = span->lock->state;
	const uint64_t ns = ns_until(span, piece->time.to) - ns_until(span, piece->time.from);

	if (ns) {
		const struct task_ref holder = holder_in_crowd(matcher, span, ns);

		owner_times_credit(state->owner_times,
				   account_for(matcher, &holder, piece->why, in_stall),
				   span->shared,
				   span->reader_number ? (struct time_span){ span->from, span->to }
						       : piece->time,
				   ns, &state->waiters);
	}
	if (piece->why.reason && matcher->output->reason_span)
		matcher->output->reason_span(matcher->output, span->lock, span->holder, piece->time,
					     piece->why.reason);
}

/* A run queue's lock is even held across a context switch, by a task that seems to have left. */
static bool must_run(const struct matcher *matcher, const struct owner_span *span)
{
	const struct open_lock *wait = span->lock->state->waiters.first;

	return span->holder->context != CONTEXT_TASK || !span->holder->task->tid ||
	       (wait && lock_types[wait->interval.type].spins && !matcher->trace->source->user);
}

/* Credits a span that has one holder throughout, by what that holder was doing. */
static void credit_by_reason(struct matcher *matcher, const struct owner_span *span)
{
	const struct time_span time = { span->from, span->to };

	if (!(matcher->needs & NEED_REASONS)) {
		credit_piece(matcher, span, &(struct hold_piece){ .time = time }, false);
	} else {
		task_states_cut(matcher, span->holder->task, must_run(matcher, span), time,
				&matcher->pieces);
		vec_each(piece, &matcher->pieces)
			for (const uint64_t end = piece->time.to; piece->time.from < end;
			     piece->time = (struct time_span){ piece->time.to, end })
				credit_piece(matcher, span, piece,
					     is_stalled(span->lock, &piece->time));
	}
	if (matcher->output->owner_span)
		matcher->output->owner_span(matcher->output, span);
}

/*
 * While a waiter that was woken has no CPU, nobody else is woken, and the lock can change hands
 * without an event. So only a measured holder is credited with such time.
 */
static void credit(struct matcher *matcher, const struct owner_span *span)
{
	if (!span->ns)
		return;
	if (span->holder->known_as == HOLDER_MEASURED || span->reader_number) {
		credit_by_reason(matcher, span);
		return;
	}
	for (struct time_span time = { span->from, span->to }; time.from < span->to;
	     time = (struct time_span){ time.to, span->to }) {
		struct owner_span part = *span;

		if (is_stalled(span->lock, &time))
			continue;
		part.from = time.from;
		part.to = time.to;
		part.ns = time.to - time.from;
		credit_by_reason(matcher, &part);
	}
}

static struct reader_shares *shares_of(const struct lock *lock)
{
	return &lock->state->owner_times->readers;
}

void owners_credit_reader(struct matcher *matcher, struct open_lock *reader)
{
	struct reader_shares *shares = shares_of(reader->interval.lock);

	credit(matcher,
	       &(struct owner_span){ .lock = reader->interval.lock,
				     .holder = &reader->interval.who,
				     .from = shares->all.items[reader->reader_number - 1].from,
				     .to = shares->round.to,
				     .ns = reader_shares_leave(shares, reader->reader_number),
				     .round_from = shares->round.from,
				     .reader_number = reader->reader_number,
				     .shared = true });
	reader->reader_number = 0;
}

/* Credits all readers with their shares so far. Numbered readers come first in the list. */
static void end_round(struct matcher *matcher, struct lock *lock)
{
	for (struct open_lock *reader = lock->state->readers.first; reader && reader->reader_number;
	     reader = reader->next)
		owners_credit_reader(matcher, reader);
	shares_of(lock)->all.count = 0;
}

/* Claims the part of `time` that lies in the window and has not been credited yet. */
static struct owner_span claim(const struct matcher *matcher, struct lock *lock,
			       struct time_span time)
{
	uint64_t from =
		max_u64(max_u64(time.from, lock->state->settled_until), matcher->window.from);
	uint64_t to = max_u64(from, min_u64(time.to, matcher->window.to));

	lock->state->settled_until = max_u64(lock->state->settled_until, time.to);
	return (struct owner_span){ .lock = lock, .from = from, .to = to, .ns = to - from };
}

static void credit_hold(struct matcher *matcher, struct lock *lock, const struct task_ref *holder,
			bool shared, struct time_span time)
{
	if (!lock->state->owner_times)
		return;

	struct owner_span owner_span = claim(matcher, lock, time);
	end_round(matcher, lock);
	owner_span.holder = holder;
	owner_span.shared = shared;
	credit(matcher, &owner_span);
}

void owners_settle_exclusive(struct matcher *matcher, const struct open_lock *entry, uint64_t now)
{
	const struct interval *hold = &entry->interval;

	if (entry->stale || gaps_touch(&matcher->trace->gaps, hold, now))
		return;
	lock_note_length(hold->lock, now - min_u64(now, hold->start));
	credit_hold(matcher, hold->lock, &hold->who, false, (struct time_span){ hold->start, now });
}

void owners_credit(struct matcher *matcher, struct lock *lock, const struct task_ref *holder,
		   bool shared, struct time_span time)
{
	if (!lock->state->owner_times)
		return;
	if (!lock_types[lock->state->waiters.first->interval.type].spins ||
	    matcher->trace->source->user)
		task_is_running(matcher, holder->task, time.to);
	credit_hold(matcher, lock, holder, shared, time);
}

/* Without a stack that shows the mode, only a waiting reader proves that a writer left. */
static bool may_be_reader(const struct stack *unlock, const struct interval *first_wait)
{
	for (uint32_t at = 0; unlock && at < unlock->caller; at++)
		if (kernel_frame_is(unlock, at, FN_READER_UNLOCKS | FN_WRITER_UNLOCKS))
			return kernel_frame_is(unlock, at, FN_READER_UNLOCKS);
	return first_wait->type == TYPE_RWSEM_WRITE || first_wait->type == TYPE_RT_RWLOCK_WRITE ||
	       first_wait->type == TYPE_VMA;
}

/* An unrecorded holder gives itself away only by waking a waiter, unseen. */
static bool may_have_outside_holders(const struct matcher *matcher, const struct interval *wait)
{
	return matcher->trace->info->per_task &&
	       (!matcher->states.sees_switch_ins || !matcher->states.sees_wake_ups ||
		lock_types[wait->type].spins ||
		map_get(&matcher->woken_from_outside, wait->lock->id, 0));
}

static enum holder_evidence evidence_of_release(const struct matcher *matcher,
						const struct interval *first_wait,
						const struct stack *unlock)
{
	if (lock_has_no_owner(first_wait->type))
		return HOLDER_RELEASER;
	if (may_have_outside_holders(matcher, first_wait))
		return HOLDER_OR_OUTSIDER;
	return may_be_reader(unlock, first_wait) ? HOLDER_READER : HOLDER_INFERRED;
}

/*
 * The last release woke a waiter, which has not got the lock. Only the scheduler's events tell
 * whether it lost the lock to the next holder, or left it free for want of a CPU.
 */
static bool may_have_been_free(const struct matcher *matcher, const struct lock_state *state)
{
	const struct interval *first_wait = &state->waiters.first->interval;

	return !(matcher->states.are_followed && matcher->states.sees_wake_ups) &&
	       !lock_types[first_wait->type].spins && !lock_has_no_owner(first_wait->type) &&
	       state->released_at > max_u64(state->acquired_at, first_wait->start);
}

void owners_release(struct matcher *matcher, struct lock *lock, const struct interval *own,
		    uint64_t not_before, const struct event *event)
{
	const struct lock_state *state = lock->state;
	struct task_ref holder = match_task_ref(matcher, event);
	const uint64_t from = max_u64(max_u64(state->released_at, state->acquired_at),
				      max_u64(holder.task->born_at, not_before));

	if (!own && may_have_been_free(matcher, state))
		return;
	holder.stack = stacks_of(&matcher->trace->stacks, event);
	holder.known_as = own && own->shared ? HOLDER_READER : HOLDER_MEASURED;
	if (!own)
		holder.known_as = (uint8_t)evidence_of_release(
			matcher, &state->waiters.first->interval, holder.stack);
	owners_credit(matcher, lock, &holder, own && own->shared,
		      (struct time_span){ from, event->time });
}

/* An I/O interrupt unlocks a page, but the interrupted task never held that page. */
static bool comes_from_unlock(struct matcher *matcher, const struct event *waking)
{
	if (match_context(waking) != CONTEXT_TASK || !waking->tid)
		return false;

	struct stack *stack = stacks_of(&matcher->trace->stacks, waking);
	return !stack || !kernel_stack_has_names(stack) ||
	       (stack->kernel.releases &&
		kernel_stack_context(&matcher->trace->stacks, stack) == CONTEXT_TASK);
}

void owners_note_wake_up(struct matcher *matcher, const struct task *woken,
			 const struct event *waking)
{
	const struct open_lock *wait = sleeping_wait_of(woken);

	if (!wait || wait->is_stalled || !comes_from_unlock(matcher, waking))
		return;

	struct lock *lock = wait->interval.lock;
	const struct task *waker = tasks_current(&matcher->trace->tasks, waking);
	if (sleeping_wait_of(waker))
		return;
	/* Each folio has a queue of its own, which does not show its waker's own wait. */
	owners_release(matcher, lock, NULL,
		       lock_is_untraced(wait->interval.type) ? waker->unblocked_at : 0, waking);
	lock->state->released_at = waking->time;
	if (lock->state->owner)
		match_remove(matcher, lock->state->owner);
}

/*
 * An open wait ends at its wake-up or at its CPU's last event, and holders may have been credited
 * since. If the blames then exceed the wait, they are scaled down alike. Returns their sum.
 */
static uint64_t fit_blames(blame_list *blames, uint64_t length)
{
	uint64_t sum = 0, left = length;

	vec_each(blame, blames)
		sum += blame->ns;
	if (sum <= length)
		return sum;
	vec_each(blame, blames) {
		uint64_t part = (uint64_t)((double)blame->ns / (double)sum * (double)length);

		blame->ns = blame == vec_last(blames) ? left : min_u64(part, left);
		left -= blame->ns;
	}
	return length;
}

static void drop_reader(struct matcher *matcher, struct open_lock *reader)
{
	if (reader->reader_number)
		owners_credit_reader(matcher, reader);
	open_lock_leave(reader);
}

/* Numbered readers were checked at the last split, so only a later gap can touch them. */
static void drop_doubtful_readers(struct matcher *matcher, struct lock *lock, uint64_t now)
{
	const struct gaps *gaps = &matcher->trace->gaps;
	size_t next_gap = COUNT_UP_TO_BY(&gaps->anywhere, to, shares_of(lock)->round.to - 1);
	bool has_gap = next_gap < gaps->anywhere.count && gaps->anywhere.items[next_gap].from < now;

	for (struct open_lock *reader = lock->state->readers.last, *previous;
	     reader && (has_gap || !reader->reader_number); reader = previous) {
		previous = reader->previous;
		if (gaps_touch(gaps, &reader->interval, now))
			drop_reader(matcher, reader);
	}
}

static void number_readers(struct matcher *matcher, struct lock *lock, uint64_t from)
{
	struct open_lock *first_new = NULL;

	/* Numbers are not reused. Once most readers have left, renumbering the rest is cheap. */
	if (shares_of(lock)->all.count > 4 * (size_t)shares_of(lock)->present + 16)
		end_round(matcher, lock);
	for (struct open_lock *reader = lock->state->readers.last; reader && !reader->reader_number;
	     reader = reader->previous)
		first_new = reader;
	for (struct open_lock *reader = first_new; reader; reader = reader->next)
		reader->reader_number = reader_shares_join(shares_of(lock), from);
}

/* Splits the time since the readers last changed evenly among them. */
static void settle_readers(struct matcher *matcher, struct lock *lock, uint64_t now)
{
	if (!lock->state->owner_times || !(matcher->capabilities & HAS_ALL_HOLDS))
		return;
	if (!shares_of(lock)->writers ||
	    !span_clip(matcher->window, lock->state->settled_until, now)) {
		if (lock->state->readers.last)
			claim(matcher, lock, (struct time_span){ now, now });
		return;
	}
	if (UNLIKELY(matcher->trace->gaps.anywhere.count))
		drop_doubtful_readers(matcher, lock, now);
	if (!lock->state->readers.last)
		return;

	struct owner_span phase =
		claim(matcher, lock,
		      (struct time_span){ lock->state->readers.last->interval.start, now });
	if (!phase.ns)
		return;
	number_readers(matcher, lock, phase.from);
	phase.last_odd =
		reader_shares_split(shares_of(lock), (struct time_span){ phase.from, phase.to });
	phase.readers = shares_of(lock)->present;
	phase.shared = true;
	if (matcher->output->owner_span)
		matcher->output->owner_span(matcher->output, &phase);
}

void owners_begin(struct matcher *matcher, struct open_lock *entry)
{
	struct lock *lock = entry->interval.lock;
	struct lock_state *state = lock->state;

	entry->state = LOCK_HOLDING;
	if (UNLIKELY(state->owner_times))
		state->owner_times->taken[entry->interval.shared]++;
	if (entry->interval.shared) {
		settle_readers(matcher, lock, entry->interval.start);
		/* A writer that a reader joins has downgraded its hold, which leaves no event. */
		if (state->owner && !state->owner->list) {
			owners_settle_exclusive(matcher, state->owner, entry->interval.start);
			open_lock_join(state->owner, &state->readers);
		}
		open_lock_join(entry, &state->readers);
		return;
	}
	while (state->readers.first) {
		state->readers.first->stale = true;
		drop_reader(matcher, state->readers.first);
	}
	if (state->trylock_owner)
		state->trylock_owner->stale = true;
	if (state->owner)
		state->owner->stale = true;
	state->trylock_owner = NULL;
	*(entry->interval.trylock ? &state->trylock_owner : &state->owner) = entry;
}

void owners_settle_release(struct matcher *matcher, struct open_lock *entry, uint64_t now)
{
	struct lock *lock = entry->interval.lock;

	if (entry->list) {
		settle_readers(matcher, lock, now);
		if (entry->reader_number)
			owners_credit_reader(matcher, entry);
		return;
	}
	/* An unconfirmed hold counts only while nobody is known to have the lock. */
	if (!entry->interval.shared &&
	    (entry->state == LOCK_HOLDING ||
	     (!lock->state->owner && !lock->state->trylock_owner && !lock->state->readers.first)))
		owners_settle_exclusive(matcher, entry, now);
}

void owners_before_wait(struct matcher *matcher, struct open_lock *entry)
{
	const struct interval *wait = &entry->interval;
	struct lock *lock = wait->lock;

	if (!lock->state->owner_times) {
		lock->state->owner_times = owner_times_create(matcher, lock->state);
		lock->state->settled_until = max_u64(lock->state->settled_until, wait->start);
	}
	entry->stalled_before = stalled_so_far(matcher, lock->state->owner_times, wait->start);
	entry->rivals_before = lock->state->owner_times->taken[!wait->shared] +
			       lock->state->owner_times->waiting[!wait->shared];
	lock->state->owner_times->waiting[wait->shared]++;

	settle_readers(matcher, lock, wait->start);
	if (wait->shared)
		return;
	end_round(matcher, lock);
	shares_of(lock)->writers++;
}

/*
 * Gives each blame its reason. Stalled time without a holder is waiter-runnable, and so is as much
 * of the holders' stalled time as this waiter itself had no CPU for. Returns the former.
 */
static uint64_t add_reasons(blame_list *blames, uint64_t stalled_ns, uint64_t own_ns,
			    uint64_t unexplained_ns)
{
	vec_each(blame, blames) {
		const struct charge *charge = CONTAINER_OF(blame->holder, struct charge, holder);

		blame->why = charge->why;
		stalled_ns -= charge->in_stall ? min_u64(blame->ns, stalled_ns) : 0;
	}
	stalled_ns = min_u64(stalled_ns, unexplained_ns);
	own_ns -= min_u64(own_ns, stalled_ns);
	for (size_t i = 0, count = blames->count; own_ns && i < count; i++) {
		const struct blame own = { blames->items[i].holder,
					   min_u64(blames->items[i].ns, own_ns),
					   { .reason = REASON_WAITER_RUNNABLE } };

		if (!CONTAINER_OF(own.holder, struct charge, holder)->in_stall)
			continue;
		own_ns -= own.ns;
		if (blames->items[i].ns -= own.ns)
			vec_push(blames, own);
		else
			blames->items[i] = own;
	}
	return stalled_ns;
}

/* Counts the other mode's acquisitions during the wait, less those of earlier waiters. */
static void count_overtakes(const struct matcher *matcher, struct owner_times *times,
			    const struct open_lock *entry, struct interval *wait)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): owners_before_wait() made `times` */
	const uint64_t rivals = times->taken[!wait->shared];

	wait->overtakes =
		(uint8_t)min_u64(rivals - min_u64(rivals, entry->rivals_before), UINT8_MAX);
	times->taken[wait->shared] +=
		wait->outcome == OUTCOME_CLOSED && !(matcher->capabilities & HAS_ALL_HOLDS);
}

/* A mutex can be taken unseen, so its last acquirer is a suspect only if nothing has moved. */
static bool is_still_held(const struct matcher *matcher, const struct interval *hold,
			  const struct interval *wait)
{
	return matcher->capabilities & HAS_ALL_HOLDS ||
	       (hold->who.known_as == HOLDER_INFERRED &&
		(hold->type != TYPE_MUTEX || matcher->capabilities & HAS_HOLDS || wait->is_hang));
}

void owners_blame(struct matcher *matcher, struct interval *wait, uint64_t now)
{
	const struct open_lock *entry = CONTAINER_OF(wait, struct open_lock, interval);
	blame_list *blames = &matcher->blames;
	struct lock *lock = wait->lock;
	const struct open_lock *holder = exclusive_holder(lock);
	struct owner_times *times = lock->state->owner_times;
	uint64_t left = span_clip(matcher->window, wait->start, now);

	/* A task that still seems to hold a lock that a writer just got has released it unseen. */
	if (wait->outcome != OUTCOME_CLOSED || wait->shared) {
		if (holder && !holder->list && is_still_held(matcher, &holder->interval, wait))
			owners_settle_exclusive(matcher, holder, now);
		settle_readers(matcher, lock, now);
	}
	if (!wait->shared) {
		end_round(matcher, lock);
		shares_of(lock)->writers--;
	}
	wait->end = now;
	count_overtakes(matcher, times, entry, wait);
	if (lock->is_left_out || (matcher->output->wants_blames &&
				  !matcher->output->wants_blames(matcher->output, wait)))
		return;
	blames->count = 0;
	owner_times_blame(times, wait, blames);
	left -= fit_blames(blames, left);
	if (matcher->needs & NEED_REASONS) {
		const uint64_t stalled_ns = stalled_so_far(matcher, times, now);
		const uint64_t ns =
			add_reasons(blames, stalled_ns - min_u64(stalled_ns, entry->stalled_before),
				    wait->who.context == CONTEXT_TASK
					    ? wait->who.task->runnable_ns - wait->delay_ns
					    : 0,
				    left);

		if (ns)
			vec_push(blames, { NULL, ns, { .reason = REASON_WAITER_RUNNABLE } });
		left -= ns;
	}
	if (left || !blames->count)
		vec_push(blames, { .ns = left });
	wait->blames = blames->items;
	wait->blame_count = (uint32_t)blames->count;
}

void owners_after_wait(struct open_lock *wait)
{
	struct lock *lock = wait->interval.lock;
	struct owner_times *times = lock->state->owner_times;

	/* The waiter was not seen to get a CPU, so its stall has no known end, and is forgotten. */
	if (wait->is_stalled && !--times->stalled_waiters)
		vec_last(&times->stalls.stretches)->state = STATE_UNKNOWN;
	wait->is_stalled = false;
	times->waiting[wait->interval.shared]--;
	if (lock->state->waiter_count)
		return;
	for (struct open_lock *reader = lock->state->readers.first; reader && reader->reader_number;
	     reader = reader->next)
		reader->reader_number = 0;
	owner_times_destroy(lock->state->owner_times);
	lock->state->owner_times = NULL;
}

/* One thread's part of a wait, and the largest of the blames that make it up. */
struct thread_blame {
	uint64_t ns;
	struct blame largest;
};

struct main_holder main_holder_of(const struct interval *wait)
{
	struct main_holder found = { 0 };

	if (!wait->blame_count)
		return found;

	AUTO_FREE struct thread_blame *sums = mem_alloc(wait->blame_count, sizeof(*sums));
	MAP(struct thread_blame) threads = { 0 };
	for (uint32_t i = 0; i < wait->blame_count; i++) {
		const struct blame *blame = &wait->blames[i];

		if (!blame->holder) {
			found.unexplained_ns += blame->ns;
			continue;
		}

		struct thread_blame *thread = map_get(&threads, blame->holder->task, 0);
		if (!thread) {
			thread = &sums[i];
			map_put(&threads, blame->holder->task, 0, thread);
		}
		thread->ns += blame->ns;
		if (blame->ns > thread->largest.ns)
			thread->largest = *blame;
		if (thread->ns > found.ns) {
			found.ns = thread->ns;
			found.holder = thread->largest.holder;
		}
	}
	map_free(&threads);
	return found;
}

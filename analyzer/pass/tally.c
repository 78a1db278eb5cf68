/*
 * The parts of the account that follow from the intervals alone, whatever their source: how many
 * tasks waited, the recorder's own share, and the waiting that had no recorded hold behind it.
 */
#include "analyzer/pass/describe.h"

/* The cost of an event at real speed, which a wait includes once. */
enum { EVENT_NS = 800, EVENT_WITH_STACK_NS = 3000 };

enum {
	PROBED_HOLD_NS = 3500, /* probes add 2 to 5 us to a hold */
	MIN_WAITS_TO_ESTIMATE = 100,
	MAX_NAMED_LOCKS = 16,
};

struct lock_tally {
	struct interval sample; /* a wait, to name the lock by */
	uint64_t explained_until;
	struct loads unseen, recorders;
	struct {
		uint64_t waits, wait_ns, holds, hold_ns, shortest_hold_ns;
	} probed;
	uint32_t types;
};

static struct lock_tally *tally_of(struct tally *tally, const struct interval *interval)
{
	struct lock_tally *own = map_get(&tally->locks, interval->lock, 0);

	if (!own) {
		own = ARENA_NEW(&tally->arena, struct lock_tally);
		own->sample = *interval;
		map_put(&tally->locks, interval->lock, 0, own);
	}
	return own;
}

static bool is_recorders(struct tally *tally, const struct stack *stack)
{
	vec_extend(&tally->stacks, (size_t)stack->id + 1);

	uint8_t *answer = &tally->stacks.items[stack->id];
	if (*answer == ANSWER_PENDING) {
		*answer = ANSWER_NO;
		for (uint32_t at = 0; at < stack->first_user; at++)
			*answer = kernel_frame_is(stack, at, FN_RECORDER) ? ANSWER_YES : *answer;
	}
	return *answer == ANSWER_YES;
}

void tally_wait(struct tally *tally, const struct interval *wait, uint64_t inside_ns)
{
	const uint32_t task = wait->who.task->id;
	const uint64_t length = interval_length(wait);

	vec_extend(&tally->has_waited, (size_t)task + 1);
	tally->waiters += !tally->has_waited.items[task];
	tally->has_waited.items[task] = true;
	if (wait->nested)
		return;
	if (tally->seeks_recorder && wait->who.stack && is_recorders(tally, wait->who.stack)) {
		struct lock_tally *own = tally_of(tally, wait);

		own->recorders = loads_sum(own->recorders,
					   (struct loads){ .waits = { 1, inside_ns, length } });
	} else if (wait->outcome == OUTCOME_CLOSED) {
		tally->shortest_ns = tally->waits++ ? min_u64(tally->shortest_ns, length) : length;
	}
}

/*
 * While a task waits, its lock is mostly held. A recorded hold starts where a wait ends, so the
 * time since the lock's last wait or hold ended may be one hold that left no interval.
 */
void tally_unseen_hold(struct tally *tally, const struct interval *interval, bool is_selected)
{
	if (interval->kind != INTERVAL_WAIT && interval->kind != INTERVAL_HOLD)
		return;

	struct lock_tally *own = tally_of(tally, interval);
	const uint64_t ns = span_clip((struct time_span){ own->explained_until, UINT64_MAX },
				      interval->start, interval->end);

	if (interval->kind == INTERVAL_WAIT && is_selected && ns) {
		own->unseen = loads_sum(own->unseen, (struct loads){ .holds = { 1, ns, ns } });
		own->types |= 1U << interval->type;
	}
	own->explained_until = max_u64(own->explained_until, interval->end);
}

/* A quiet command has few events, so only the records of its tasks show how long it ran. */
static uint64_t quiet_ns_of(const struct recording_info *info, uint64_t elapsed_ns)
{
	uint64_t start = info->first_time;

	if (info->tasks != TASKS_OF_COMMAND || info->pauses.count ||
	    elapsed_ns != info->last_time - info->first_time)
		return 0;
	vec_each(change, &info->machine.changes)
		if (change->time && change->kind == SPACE_EXEC)
			start = min_u64(start, change->time);
	return max_u64(info->end_time, info->last_time) - start - elapsed_ns;
}

void tally_probed(struct tally *tally, const struct interval *interval)
{
	const uint64_t ns = interval_length(interval);

	if (interval->outcome != OUTCOME_CLOSED || !interval->lock)
		return;

	struct lock_tally *own = tally_of(tally, interval);
	if (interval->kind == INTERVAL_WAIT) {
		own->probed.waits++;
		own->probed.wait_ns = add_u64(own->probed.wait_ns, ns);
	} else if (interval->kind == INTERVAL_HOLD) {
		own->probed.shortest_hold_ns =
			own->probed.holds++ ? min_u64(own->probed.shortest_hold_ns, ns) : ns;
		own->probed.hold_ns = add_u64(own->probed.hold_ns, ns);
	}
}

/*
 * A longer hold is both met more often and waited for longer, so waiting goes with its square. No
 * hold is shorter than the cost of its probes.
 */
static uint64_t waiting_for_probes(const struct lock_tally *own)
{
	if (own->probed.waits < MIN_WAITS_TO_ESTIMATE || !own->probed.hold_ns)
		return 0;

	const uint64_t added_ns =
		own->probed.holds * min_u64(own->probed.shortest_hold_ns, PROBED_HOLD_NS);
	const double real = 1 - (double)added_ns / (double)own->probed.hold_ns;
	return (uint64_t)((double)own->probed.wait_ns * (1 - real * real));
}

void tally_finish(const struct tally *tally, struct trace *trace, uint64_t elapsed_ns,
		  struct account *account)
{
	uint64_t event_ns = EVENT_NS, probes_ns = 0;

	if (!(trace->capabilities & HAS_TIME) || !(trace->capabilities & HAS_WAITS))
		return;
	account->quiet_ns = quiet_ns_of(trace->info, elapsed_ns);
	account->busy_ns =
		(elapsed_ns + account->quiet_ns) *
		min_u64(tally->waiters, trace->info->cpus ? trace->info->cpus : tally->waiters);
	map_each(slot, &tally->locks) {
		const struct lock_tally *own = slot->value;
		const struct lock *lock = own->sample.lock;

		probes_ns = add_u64(probes_ns, waiting_for_probes(own));
		if (loads_are_empty(own->unseen) && loads_are_empty(own->recorders))
			continue;

		const char *name = trace_name(trace, trace->locks.labels_settled
							     ? trace_lock_name(trace, &own->sample)
						     : lock->name ? lock->name
								  : lock->class);
		if (!loads_are_empty(own->unseen))
			account_set_aside(account, (struct aside){ CAUSE_UNSEEN_HOLDS, own->unseen,
								   NULL, name, own->types });
		if (!loads_are_empty(own->recorders))
			account_set_aside(account, (struct aside){ CAUSE_RECORDER, own->recorders,
								   .lock = name });
	}
	account_trim(account, MAX_NAMED_LOCKS);

	/* No wait is shorter than the cost of its events, so the shortest bounds that cost. */
	if (trace->capabilities & HAS_STACKS)
		event_ns = EVENT_WITH_STACK_NS;
	event_ns = min_u64(event_ns, tally->shortest_ns);
	if (tally->waits >= MIN_WAITS_TO_ESTIMATE && event_ns)
		account_set_aside(
			account,
			(struct aside){ CAUSE_RECORDER,
					.most.waits = { tally->waits,
							max_u64(tally->waits * event_ns, probes_ns),
							event_ns } });
}

void tally_free(struct tally *tally)
{
	map_free(&tally->locks);
	vec_free(&tally->stacks);
	vec_free(&tally->has_waited);
	arena_free(&tally->arena);
}

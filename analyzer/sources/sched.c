/*
 * sched_switch with stacks, and sched_waking.
 *
 * A wait runs from a switch-out in a lock's slow path to the task's next switch-in, and a wake-up
 * from an unlock is a release. The events carry no lock address, so to find the holders, all sleeps
 * on locks of one name are taken as one queue.
 */
#include "analyzer/match/steps.h"

struct sched_state {
	MAP(struct lock_state) queues; /* by name and scope */
	MAP(struct lock) queued;       /* by made-up lock and queue */
	uint64_t switches, unnamed;
};

static void free_state(void *source_state)
{
	struct sched_state *state = source_state;

	map_free(&state->queues);
	map_free(&state->queued);
}

static struct open_lock *sleep_of(const struct task *task)
{
	return task->actors[CONTEXT_TASK].newest;
}

/*
 * Which sleeps on locks of one name share a queue. Folios and the like are so many that none do.
 * An mmap_lock belongs to one process, but the i_mmap_rwsem of a file does not.
 */
static uint64_t scope_of(const char *name, enum lock_type type, const struct task *task)
{
	if (lock_is_untraced(type))
		return task->id;
	return name && strstr(name, "mmap_") && !strstr(name, "i_mmap_") ? task->pid : 0;
}

/* A copy of the made-up lock, which shares its waiters and holders with the others of its name. */
static struct lock *join_queue(struct matcher *matcher, const struct interval *sleep)
{
	struct sched_state *state = matcher->source_state;
	struct trace *trace = matcher->trace;
	const uint32_t name = trace->locks.labels_settled ? trace_lock_name(trace, sleep)
							  : locks_class(&trace->locks, sleep);
	const uint64_t scope = scope_of(trace_name(trace, name), sleep->type, sleep->who.task);
	struct lock_state *queue = map_get(&state->queues, name, scope);

	if (!queue) {
		queue = ARENA_NEW(&matcher->arena, struct lock_state);
		queue->entry_count = 1; /* so that it is never recycled */
		map_put(&state->queues, name, scope, queue);
	}

	struct lock *lock = map_get(&state->queued, sleep->lock, queue);
	if (!lock) {
		lock = ARENA_NEW(&trace->locks.arena, struct lock);
		*lock = *sleep->lock;
		lock->state = queue;
		map_put(&state->queued, sleep->lock, queue, lock);
	}
	return lock;
}

static void begin_sleep(struct matcher *matcher, struct task *task, struct stack *stack,
			const struct event *event)
{
	enum lock_type type = stack->kernel.sleeps_on;
	struct lock *lock = match_made_up_lock(matcher->trace, stack, type);
	struct event in_task = *event;

	in_task.context = CONTEXT_TASK;
	if (matcher->needs & NEED_HOLDERS)
		lock = join_queue(matcher,
				  &(struct interval){ .lock = lock,
						      .who = { .task = task, .stack = stack },
						      .type = (uint8_t)type });

	struct open_lock *sleep = match_add(matcher, lock, type, stack, &in_task);
	if (!(matcher->capabilities & HAS_WAITS)) {
		match_count_wait(matcher, sleep);
		match_remove(matcher, sleep);
		return;
	}
	match_begin_wait(matcher, sleep, false);
	/* A task that stays runnable was woken before it left the CPU. */
	if (task->state != STATE_ASLEEP)
		owners_note_waiter(matcher, task, STATE_RUNNING, event->time);
}

static void end_sleep(struct matcher *matcher, struct task *task, const struct event *event)
{
	struct open_lock *sleep = sleep_of(task);

	if (lock_is_untraced(sleep->interval.type))
		task->unblocked_at = event->time;
	match_lock_taken(matcher, sleep->interval.lock, event->time);
	match_end_wait(matcher, sleep, event->time, event->cpu, OUTCOME_CLOSED);
	match_remove(matcher, sleep);
}

static void on_switch(struct matcher *matcher, const struct event *event)
{
	struct sched_state *state = matcher->source_state;
	struct task *entering = task_entering(matcher, event);
	struct task *leaving = event->kind == EVENT_SCHED_SWITCH
				       ? tasks_current(&matcher->trace->tasks, event)
				       : NULL;
	struct stack *stack = event->tid ? stacks_of(&matcher->trace->stacks, event) : NULL;

	if (leaving && sleep_of(leaving))
		match_abandon(matcher, sleep_of(leaving), event->time);
	task_states_on_switch(matcher, event);
	if (entering && sleep_of(entering))
		end_sleep(matcher, entering, event);
	if (!leaving || !stack)
		return;
	state->switches++;
	state->unnamed += !kernel_stack_has_names(stack);
	if (stack->kernel.sleeps_on)
		begin_sleep(matcher, leaving, stack, event);
}

static void finish(struct matcher *matcher)
{
	const struct sched_state *state = matcher->source_state;

	match_check_names(matcher, state->unnamed, state->switches);
}

/* In a per-task recording, only --switch-events shows when a task is back on a CPU. */
static uint32_t capabilities(const struct recording_info *info)
{
	if (info->per_task && !info->has_switch_records)
		return HAS_WAIT_COUNTS;
	return HAS_WAITS | (events_enabled(info, BIT(EVENT_SCHED_WAKING)) ? HAS_HOLDERS : 0U);
}

static const struct source_event events[] = {
	{ EVENT_SCHED_SWITCH, on_switch, PROVES_SOURCE | CALLER_STACK,
	  .tracepoint = "sched:sched_switch" },
	{ EVENT_TASK_SWITCH, .handle = on_switch },
	{ EVENT_SCHED_WAKING, task_states_on_waking, BOTH_STACKS,
	  .tracepoint = "sched:sched_waking" },
	{ 0 },
};

const struct source sched_source = {
	.name = "sched",
	.events = events,
	.typed = true,
	.lacks_addresses = true,
	.sleeps_only = true,
	.woken_by_unlock = true,
	.is_fallback = true,
	.recipe = "sleeping on locks and pages, on any kernel",
	.needs_all_tasks = true,
	.offers = HAS_WAITS | HAS_WAIT_COUNTS | HAS_HOLDERS | HAS_PERCENTILES,
	.shows = "where tasks sleep on locks, pages, buffers and sockets, and who wakes them",
	.seen_by = "seen only in context switches",
	.footnote = "Each sleep counts as a wait, and spinning is not seen.",
	.if_unusable = "Its sched_switch events would show sleeping on locks if they had stacks "
		       "(perf record -g, trace-cmd record -T).",
	.needs = NEED_STACKS,
	.capabilities = capabilities,
	.is_recorded = sleeps_are_recorded,
	.state_size = sizeof(struct sched_state),
	.free_state = free_state,
	.finish = finish,
};

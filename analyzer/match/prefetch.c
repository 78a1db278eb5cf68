#include "analyzer/match/prefetch.h"

#include "analyzer/match/open_locks.h"

static void fetch(const void *object, size_t size)
{
	if (object)
		prefetch_all(object, size);
}

static void fetch_stack(const struct stack *stack)
{
	fetch(stack, offsetof(struct stack, rule));
}

/* The stages, each of which follows the pointers that the one before has fetched. */

static void fetch_slots(const struct matcher *matcher, const struct event *event)
{
	map_prefetch(&matcher->trace->locks.current, event->address, 0);
	map_prefetch(&matcher->trace->tasks.by_tid, event->tid, 0);
	if (event->stack < matcher->trace->stacks.recent.count)
		prefetch(&matcher->trace->stacks.recent.items[event->stack]);
}

static const struct task *fetch_objects(const struct matcher *matcher, const struct event *event)
{
	const struct task *task = map_get(&matcher->trace->tasks.by_tid, event->tid, 0);

	fetch(map_get(&matcher->trace->locks.current, event->address, 0), sizeof(struct lock));
	fetch(task, offsetof(struct task, actors[1]));
	if (event->stack < matcher->trace->stacks.recent.count)
		fetch_stack(matcher->trace->stacks.recent.items[event->stack].stack);
	return task;
}

static const struct open_lock *newest_entry(const struct task *task)
{
	return task ? task->actors[CONTEXT_TASK].newest : NULL;
}

void prefetch_ahead(const struct matcher *matcher, struct prefetch_ahead *state,
		    const struct event *events, size_t count)
{
	const size_t gap = PREFETCH_DISTANCE, turn = state->turn++;
	const struct open_lock *entry = newest_entry(state->tasks[turn % (2 * gap)]);

	if (entry) {
		fetch_stack(entry->interval.who.stack);
		prefetch(entry->interval.lock->more_votes);
		fetch(entry->interval.lock->state, sizeof(struct lock_state));
	}
	fetch(newest_entry(state->tasks[(turn + gap) % (2 * gap)]), sizeof(struct open_lock));
	if (3 * gap < count)
		state->tasks[turn % (2 * gap)] = fetch_objects(matcher, &events[3 * gap]);
	if (4 * gap < count)
		fetch_slots(matcher, &events[4 * gap]);
}

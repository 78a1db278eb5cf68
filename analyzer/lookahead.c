#include "analyzer/lookahead.h"

enum {
	CACHE_LINE = 64
};

static void fetch_slots(const struct analysis *analysis, const struct event *event)
{
	map_prefetch(&analysis->locks.current, event->address, 0);
	map_prefetch(&analysis->tasks.by_tid, event->tid, 0);
	if (event->stack < analysis->stacks.kernel_only.count)
		__builtin_prefetch(&analysis->stacks.kernel_only.items[event->stack]);
}

static void fetch(const void *object, size_t size)
{
	for (size_t offset = 0; object && offset < size; offset += CACHE_LINE)
		__builtin_prefetch((const char *)object + offset);
	if (object)
		__builtin_prefetch((const char *)object + size - 1);
}

static void fetch_objects(const struct analysis *analysis, const struct event *event)
{
	fetch(map_get(&analysis->locks.current, event->address, 0), sizeof(struct lock));
	fetch(map_get(&analysis->tasks.by_tid, event->tid, 0), offsetof(struct task, actors[1]));
	if (event->stack < analysis->stacks.kernel_only.count)
		fetch(analysis->stacks.kernel_only.items[event->stack],
		      offsetof(struct stack, classes));
}

void lookahead(const struct analysis *analysis, const struct event *events, size_t count)
{
	const size_t group = LOOKAHEAD_GROUP;

	for (size_t i = 2 * group; i < 3 * group && i < count; i++)
		fetch_slots(analysis, &events[i]);
	for (size_t i = group; i < 2 * group && i < count; i++)
		fetch_objects(analysis, &events[i]);
}

/* The pass that lists the blocked tasks of a task dump, for each of its incidents. */
#include <inttypes.h>

#include "analyzer/explain/hangs.h"
#include "analyzer/sources/sources.h"
#include "base/units.h"
#include "formats/task_dump.h"

/* What the pass found out about a task of the dump. */
struct seen_task {
	struct stack *stack;
	uint32_t lock; /* the name of the lock that it waits for, or 0 */
	enum lock_type type;
	bool is_selected;
};

struct dump_view {
	struct sink sink;
	struct trace *trace;
	const struct task_dump *dump;
	struct blocked_tasks *out;
	struct seen_task *seen; /* as dump->tasks */
};

/* One incident's range of the dump's tasks. out->tasks has them in the same order. */
struct incident_tasks {
	const struct dumped_task *tasks;
	const struct seen_task *seen;
	size_t count;
};

static struct dump_view *view_of(struct sink *sink)
{
	return CONTAINER_OF(sink, struct dump_view, sink);
}

static const char *copy_name(struct dump_view *view, uint32_t id)
{
	return id ? arena_strdup(&view->out->arena, trace_name(view->trace, id)) : NULL;
}

static void on_task(struct sink *sink, const struct event *event)
{
	view_of(sink)->seen[event->time - 1].stack =
		stacks_of(&view_of(sink)->trace->stacks, event);
}

static void on_wait(struct sink *sink, const struct interval *wait, bool selected)
{
	struct dump_view *view = view_of(sink);

	view->seen[wait->start - 1] =
		(struct seen_task){ wait->who.stack, trace_lock_name(view->trace, wait), wait->type,
				    selected };
}

/* Lockdep lists the lock that a task waits for as its last. */
static const struct held_lock *awaited_entry(const struct dumped_task *task,
					     const struct seen_task *seen)
{
	return task->held_count && seen->lock && lockdep_lists_waits_for(seen->type)
		       ? &task->held[task->held_count - 1]
		       : NULL;
}

static struct blocked_task describe(struct dump_view *view, const struct dumped_task *dumped,
				    const struct seen_task *seen)
{
	const struct task_ref who = { &(struct task){ .tid = dumped->tid }, seen->stack,
				      .comm = dumped->comm };
	struct blocked_task task = blocked_task_of(view->trace, &who, &view->out->arena);

	task.state = dumped->state == 'R' ? TASK_RUNNING : TASK_ASLEEP;
	if (!seen->stack || dumped->has_left)
		task.state = TASK_STATE_UNKNOWN;
	task.may_await_lock = !seen->stack || (dumped->is_from_proc && !task.waits_for);
	task.for_ns = dumped->stuck_s * NS_PER_S;
	task.is_stuck = dumped->is_reported ||
			(!dumped->has_run && seen->stack &&
			 (dumped->state == 'D' || (!dumped->state && !task.is_idle)));
	return task;
}

/* Tasks share a lock if lockdep's address, or else their owner or their caller, is the same. */
static void add_wait(struct dump_view *view, const struct dumped_task *dumped,
		     const struct seen_task *seen, struct blocked_task *task, struct map *locks)
{
	const struct held_lock *entry = awaited_entry(dumped, seen);
	const uint64_t instance = entry && entry->address ? entry->address
				  : dumped->owner	  ? BIT(32) | dumped->owner
							  : seen->stack->caller_name;
	struct awaited_lock *lock = untyped_map_get(locks, seen->lock, instance);

	if (!lock) {
		lock = ARENA_NEW(&view->out->arena, struct awaited_lock);
		*lock = (struct awaited_lock){ copy_name(view, seen->lock), .type = seen->type };
		untyped_map_put(locks, seen->lock, instance, lock);
		vec_push(&view->out->locks, lock);
	}
	lock->is_hung |= seen->is_selected;
	task->awaits = lock;
	task->waits_for = NULL;
	task->role = seen->is_selected ? ROLE_VICTIM : ROLE_NONE;
}

static void add_owner(struct awaited_lock *lock, struct blocked_task owner)
{
	vec_each(known, &lock->owners)
		if (known->tid == owner.tid)
			return;
	vec_push(&lock->owners, owner);
}

static void add_lockdep_owners(struct dump_view *view, struct incident_tasks incident,
			       uint64_t address, struct awaited_lock *lock)
{
	for (size_t i = 0; i < incident.count; i++) {
		const struct dumped_task *task = &incident.tasks[i];

		for (const struct held_lock *held = task->held;
		     held && held < task->held + task->held_count; held++) {
			struct blocked_task owner = view->out->tasks.items[i];
			/* Without its stack, a task's last lock may be held or only awaited. */
			const bool is_sure =
				incident.seen[i].stack || held + 1 < task->held + task->held_count;

			if (held->address != address ||
			    held == awaited_entry(task, &incident.seen[i]))
				continue;
			owner.role = is_sure ? ROLE_HOLDER : ROLE_SUSPECT;
			owner.took_in = copy_name(view, held->taken_in);
			owner.evidence = is_sure ? "holds it, by lockdep's list"
						 : "holds it or waits for it, by lockdep's list";
			lock->has_all_owners |= is_sure;
			add_owner(lock, owner);
		}
	}
}

static void add_named_owner(struct dump_view *view, const struct dumped_task *waiter,
			    struct blocked_task owner, struct awaited_lock *lock)
{
	const char *claim = waiter->owner_is_hint ? "is the last of perhaps several to have taken"
			    : waiter->mutex	  ? "holds"
						  : "probably holds";

	owner.role = waiter->owner_is_hint ? ROLE_SUSPECT
		     : waiter->mutex	   ? ROLE_HOLDER
					   : ROLE_INFERRED_HOLDER;
	owner.evidence =
		arena_printf(&view->out->arena, "%s what tid %" PRIu32 " waits for, says the %s",
			     claim, waiter->tid, waiter->mutex ? "mutex" : "kernel");
	lock->has_all_owners |= !waiter->owner_is_hint;
	add_owner(lock, owner);
}

static void add_incident(struct dump_view *view, struct incident_tasks incident, const char *label)
{
	struct blocked_tasks *out = view->out;
	number_map by_tid = { 0 };
	struct map locks = { 0 };

	for (size_t i = 0; i < incident.count; i++) {
		struct blocked_task task = describe(view, &incident.tasks[i], &incident.seen[i]);

		task.incident = label;
		if (incident.seen[i].lock)
			add_wait(view, &incident.tasks[i], &incident.seen[i], &task, &locks);
		else if (task.is_stuck)
			vec_push(&out->others, task);
		else if (task.state == TASK_ASLEEP && task.waits_for)
			vec_push(&out->sleepers, task);
		vec_push(&out->tasks, task);
		map_put_number(&by_tid, task.tid, i);
	}
	for (size_t i = 0; i < incident.count; i++) {
		const struct dumped_task *task = &incident.tasks[i];
		const struct held_lock *entry = awaited_entry(task, &incident.seen[i]);
		const size_t owner = map_get_number(&by_tid, task->owner, SIZE_MAX);
		struct awaited_lock *lock = out->tasks.items[i].awaits;

		if (!lock || lock->owners.count)
			continue;
		if (entry && entry->address)
			add_lockdep_owners(view, incident, entry->address, lock);
		if (task->owner && owner != SIZE_MAX && !lock->has_all_owners) {
			lock->owners.count = 0;
			add_named_owner(view, task, out->tasks.items[owner], lock);
		}
	}
	hangs_find(out, locks_catalogue(&view->trace->locks));
	map_free(&by_tid);
	untyped_map_free(&locks);
}

/* The latest incident comes first. */
static void finish(struct sink *sink)
{
	struct dump_view *view = view_of(sink);
	const struct task_dump *dump = view->dump;
	const struct dumped_task *tasks = dump->tasks.items;
	const bool has_several = tasks[0].incident != vec_last(&dump->tasks)->incident;
	struct arena *arena = &view->out->arena;

	view->out->path = arena_strdup(arena, view->trace->info->path);
	view->out->sees_sleeps = true;
	for (size_t end = dump->tasks.count, first = end; end; end = first) {
		const uint32_t index = tasks[end - 1].incident;
		const struct incident *incident = &dump->incidents.items[index];

		while (first && tasks[first - 1].incident == index)
			first--;
		view->out->incidents++;
		add_incident(
			view,
			(struct incident_tasks){ tasks + first, view->seen + first, end - first },
			has_several ? arena_printf(arena, "line %" PRIu64 "%s%s", incident->line,
						   incident->host ? ", host " : "",
						   incident->host ? incident->host : "")
				    : NULL);
	}
}

static struct error *begin(struct sink *sink, struct pass *pass)
{
	struct dump_view *view = view_of(sink);

	view->trace = pass->trace;
	view->dump = recording_task_dump(pass->trace->recording);
	view->seen = mem_alloc(view->dump->tasks.count, sizeof(*view->seen));
	return NULL;
}

static void destroy(struct sink *sink)
{
	free(view_of(sink)->seen);
	free(view_of(sink));
}

struct sink *dumped_hangs_view(struct blocked_tasks *out)
{
	const uint64_t kinds = BIT(EVENT_TASK_ASLEEP) | BIT(EVENT_TASK_RUNNING);
	struct dump_view *view = NEW(struct dump_view);

	view->out = out;
	view->sink = (struct sink){
		.needs = NEED_STACKS | NEED_NAMES,
		.begin = begin,
		.any_wait = on_wait,
		.event = on_task,
		.event_kinds = kinds,
		.stack_kinds = kinds,
		.finish = finish,
		.destroy = destroy,
	};
	return &view->sink;
}

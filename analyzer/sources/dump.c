/* A task dump has stacks, but no times: each task that is stuck on a lock is one untimed wait. */
#include "analyzer/sources/private.h"
#include "analyzer/sources/sources.h"
#include "formats/task_dump.h"
#include "symbols/catalogue.h"

/* The locks of a type that the stack's caller takes, by the catalogue. */
static void find_locks(struct trace *trace, const struct stack *stack, enum lock_type type,
		       struct candidates *found)
{
	static const uint8_t kinds[LOCK_TYPES] = {
		[TYPE_MUTEX] = KIND_MUTEX,	   [TYPE_RWSEM_READ] = KIND_RWSEM,
		[TYPE_RWSEM_WRITE] = KIND_RWSEM,   [TYPE_PERCPU_SEM_READ] = KIND_PERCPU_RWSEM,
		[TYPE_SEMAPHORE] = KIND_SEMAPHORE,
	};
	const struct frame caller = { .function = stack->frames[stack->caller]->function };

	if (kinds[type])
		catalogue_find(locks_catalogue(&trace->locks),
			       (struct lock_call){ &caller, kinds[type],
						   lock_types[type].shared ? OPERATION_READ
									   : OPERATION_WRITE,
						   VARIANT_OTHER },
			       found);
}

struct awaited {
	bool is_lock;
	enum lock_type type;
	uint32_t name; /* if the stack cannot give it; else 0 */
};

/*
 * /proc starts a stack at the caller of the function that sleeps, whether that is mutex_lock() or
 * wait_for_completion(). So this is a guess, for callers that are not known to sleep otherwise.
 */
static struct awaited guess_from_caller(struct trace *trace, const struct stack *stack)
{
	static const uint8_t types[] = { TYPE_MUTEX, TYPE_RWSEM_READ, TYPE_RWSEM_WRITE,
					 TYPE_SEMAPHORE };
	const bool is_percpu = text_equal(stack->frames[0]->function, "percpu_rwsem_wait");
	AUTO_VEC struct candidates all = { 0 };
	struct awaited awaited = { 0 };

	if (!stack->caller_name || sleep_cause_of(stack, stack->caller + 1))
		return awaited;
	if (is_percpu)
		return (struct awaited){ true, TYPE_PERCPU_SEM_READ, 0 };
	for (size_t i = 0; i < COUNT_OF(types); i++) {
		AUTO_VEC struct candidates own = { 0 };

		find_locks(trace, stack, types[i], &own);
		if (!own.locks.count)
			continue;
		find_locks(trace, stack, types[i], &all);
		awaited.type = awaited.is_lock ? TYPE_UNKNOWN : types[i];
		awaited.is_lock = true;
	}
	if (!awaited.type && all.locks.count == 1 && !all.incomplete)
		awaited.name = intern_text(trace->info->names, all.locks.items[0]->name)->id;
	return awaited;
}

/* Tasks wait for a page's writeback and a buffer's I/O in the same way as for their locks. */
static enum lock_type sleeps_on(const struct stack *stack)
{
	const enum lock_type type = stack->kernel.sleeps_on;

	return (type == TYPE_FOLIO || type == TYPE_BUFFER) &&
			       sleep_cause_of(stack, stack->caller + 1)
		       ? TYPE_UNKNOWN
		       : type;
}

static struct awaited awaited_by(struct trace *trace, const struct task_dump *dump,
				 const struct dumped_task *task, const struct stack *stack)
{
	const bool is_uninterruptible = !task->state || task->state == 'D';
	enum lock_type type = sleeps_on(stack);

	if (task->mutex)
		return (struct awaited){ true, TYPE_MUTEX, task->mutex };
	/* A CPU that is caught spinning is stuck only in a lockup. */
	if (task->state == 'R') {
		type = stack->kernel.spins_on;
		return (struct awaited){
			type && (task->is_reported ||
				 (lock_types[type].spins &&
				  dump->incidents.items[task->incident].has_lockup)),
			type, 0
		};
	}
	if (!type && task->is_from_proc && is_uninterruptible && !stack->kernel.sleeps_on)
		return guess_from_caller(trace, stack);
	/* Drivers' threads wait for work in down_interruptible(). */
	return (struct awaited){ type && (type != TYPE_SEMAPHORE || is_uninterruptible), type, 0 };
}

bool lockdep_lists_waits_for(enum lock_type type)
{
	return type && type != TYPE_SEMAPHORE && type != TYPE_FOLIO && type != TYPE_BUFFER;
}

/* Lockdep's name serves where the catalogue has none, as for a module from outside the tree. */
static uint32_t name_from_lockdep(struct trace *trace, const struct dumped_task *task,
				  const struct stack *stack, enum lock_type type)
{
	AUTO_VEC struct candidates found = { 0 };

	if (!task->held_count || !lockdep_lists_waits_for(type) || !stack->caller_name)
		return 0;
	find_locks(trace, stack, type, &found);
	return found.locks.count == 1 && !found.incomplete ? 0
							   : task->held[task->held_count - 1].name;
}

static void on_task(struct matcher *matcher, const struct event *event)
{
	struct trace *trace = matcher->trace;
	const struct task_dump *dump = recording_task_dump(trace->recording);
	const struct dumped_task *task = &dump->tasks.items[event->time - 1];
	struct stack *stack = stacks_of(&trace->stacks, event);

	if (!stack || task->has_run)
		return;

	struct awaited awaited = awaited_by(trace, dump, task, stack);
	if (!awaited.is_lock)
		return;
	if (!awaited.name)
		awaited.name = name_from_lockdep(trace, task, stack, awaited.type);
	if (task->is_from_proc && !task->mutex && !stack->kernel.sleeps_on)
		strlist_add(&trace->warnings,
			    "/proc leaves out the functions that tasks sleep in, so a wait for a "
			    "lock is inferred where the top function takes one");

	struct interval wait = interval_of_stack(
		matcher, event, stack, awaited.type,
		awaited.name ? locks_get(&trace->locks, 0, ~(uint64_t)awaited.name, awaited.name)
			     : match_made_up_lock(trace, stack, awaited.type));
	wait.kind = INTERVAL_WAIT;
	wait.outcome = OUTCOME_UNTIMED;
	wait.is_hang = true;
	match_deliver(matcher, &wait);
}

static uint32_t dump_capabilities(UNUSED const struct recording_info *info)
{
	return HAS_WAIT_COUNTS;
}

const struct source dump_source = {
	.name = "dump",
	.events =
		(const struct source_event[]){
			{ EVENT_TASK_ASLEEP, on_task, .roles = PROVES_SOURCE | CALLER_STACK },
			{ EVENT_TASK_RUNNING, on_task, .roles = PROVES_SOURCE | CALLER_STACK },
			{ 0 },
		},
	.typed = true,
	.lacks_addresses = true,
	.is_fallback = true,
	.goal = "hang",
	.shows = "the tasks that are stuck now, however long ago they hung",
	.lists_tasks = true,
	.seen_by = "seen in the tasks' stacks",
	.footnote = "A kernel log may lack stuck tasks: it reports ten by default, and none whose "
		    "wait is killable.",
	.needs = NEED_STACKS,
	.capabilities = dump_capabilities,
};

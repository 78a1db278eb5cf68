/* The pass that lists the tasks blocked at the end of a recording, and per-CPU rwsem writers. */
#include "analyzer/explain/hangs.h"
#include "analyzer/model/futex_calls.h"
#include "base/units.h"

enum { MAX_RECENT_WRITES = 256 }; /* that are searched for a reader's writer */
enum { MAX_DEADLOCKED = 1024 };	  /* waits among which a deadlock's suspects are sought */

/* A task's latest sleep. Waking and sleeping again on the same stack continues the sleep. */
struct last_sleep {
	struct task_ref who;
	uint64_t since;
	uint64_t awake_since; /* 0 while the task sleeps */
};

/* The waits and holds that are open on one lock at the end. */
struct open_intervals {
	struct awaited_lock *lock;
	VEC(struct interval) waits; /* that the filters select */
	VEC(struct task_ref) holders;
	uint64_t first_wait, last_wait;
	struct task_ref blamed; /* for nearly all of the latest wait; its task may be NULL */
};

struct percpu_write {
	struct task_ref who;
	const char *function; /* the caller of percpu_down_write() */
	uint64_t time, over_by;
	uint32_t name; /* of the lock, once a reader has waited behind this write */
	uint64_t waited_ns;
};

struct hangs_view {
	struct sink sink;
	struct trace *trace;
	struct blocked_tasks *out;
	unsigned wanted;
	VEC(struct last_sleep) sleeps; /* by task id */
	VEC(struct open_intervals) open;
	number_map open_by_lock;
	MAP(struct awaited_lock) awaited; /* by task */
	VEC(struct percpu_write) writes;
	VEC(struct interval) deadlocked; /* waits, whatever the filters select */
};

static struct hangs_view *view_of(struct sink *sink)
{
	return CONTAINER_OF(sink, struct hangs_view, sink);
}

static const char *copy_name(struct hangs_view *view, uint32_t id)
{
	return id ? arena_strdup(&view->out->arena, trace_name(view->trace, id)) : NULL;
}

static uint64_t since_first_event(const struct hangs_view *view, uint64_t time)
{
	return time - min_u64(time, view->trace->info->first_time);
}

static struct last_sleep *last_sleep_of(struct hangs_view *view, const struct task *task)
{
	vec_extend(&view->sleeps, (size_t)task->id + 1);
	return &view->sleeps.items[task->id];
}

static void on_switch(struct sink *sink, const struct event *event)
{
	struct hangs_view *view = view_of(sink);
	struct trace *trace = view->trace;
	struct task *leaving = tasks_current(&trace->tasks, event);
	struct last_sleep *sleep =
		last_sleep_of(view, tasks_get(&trace->tasks, event->other_tid, event->cpu));
	const bool falls_asleep = event->tid && !event->value;

	if (!sleep->awake_since)
		sleep->awake_since = event->time;
	if (!falls_asleep && !(view->wanted & FIND_PERCPU_WRITERS))
		return;

	struct stack *stack = stacks_of(&trace->stacks, event);
	const struct task_ref who = { leaving, stack, leaving->comm, .cgroup = event->cgroup };
	if (falls_asleep) {
		sleep = last_sleep_of(view, leaving);
		if (stack_path(&trace->stacks, stack, false) !=
		    stack_path(&trace->stacks, sleep->who.stack, false))
			sleep->since = event->time;
		sleep->who = who;
		sleep->awake_since = 0;
	}
	if (!stack || !(view->wanted & FIND_PERCPU_WRITERS))
		return;
	for (uint32_t i = 0; i + 1 < min_u64(stack->count, stack->first_user); i++) {
		if (kernel_frame_is(stack, i, FN_SLEEPS) &&
		    stack->frames[i]->kernel.type == TYPE_PERCPU_SEM_WRITE) {
			vec_push(&view->writes, { who, stack->frames[i + 1]->function, event->time,
						  .over_by = UINT64_MAX });
			return;
		}
	}
}

/* A reader that got the lock proves that the write was over, so later readers met another. */
static void charge_percpu_writer(struct hangs_view *view, const struct interval *wait,
				 bool selected)
{
	const uint32_t name = trace_lock_name(view->trace, wait);

	for (size_t i = 0; i < min_u64(view->writes.count, MAX_RECENT_WRITES); i++) {
		struct percpu_write *write = vec_last(&view->writes) - i;

		if (write->time > wait->start ||
		    !catalogue_function_takes(locks_catalogue(&view->trace->locks), write->function,
					      trace_name(view->trace, name)))
			continue;
		if (wait->start >= write->over_by || (write->name && write->name != name))
			return;
		write->name = name;
		write->waited_ns += selected ? interval_length(wait) : 0;
		if (wait->outcome != OUTCOME_OPEN)
			write->over_by = min_u64(write->over_by, wait->end);
		return;
	}
}

static struct open_intervals *open_on_lock(struct hangs_view *view, const struct interval *interval)
{
	const uint32_t name = trace_lock_name(view->trace, interval);
	const uint64_t identity = view->trace->source->lacks_addresses ? name : interval->lock->id;
	const size_t index = map_get_number(&view->open_by_lock, identity, view->open.count);

	if (index == view->open.count) {
		struct awaited_lock *lock = ARENA_NEW(&view->out->arena, struct awaited_lock);

		*lock = (struct awaited_lock){ copy_name(view, name), .type = interval->type };
		vec_push(&view->out->locks, lock);
		vec_push(&view->open, { lock, .first_wait = UINT64_MAX });
		map_put_number(&view->open_by_lock, identity, index);
	}
	return &view->open.items[index];
}

static struct task_ref sole_holder(const struct interval *wait)
{
	for (uint32_t i = 0; i < wait->blame_count; i++) {
		const struct task_ref *holder = wait->blames[i].holder;

		if (holder && holder->known_as <= HOLDER_INFERRED &&
		    wait->blames[i].ns >= interval_length(wait) / 10 * 9)
			return *holder;
	}
	return (struct task_ref){ 0 };
}

static void on_wait(struct sink *sink, const struct interval *wait, bool selected)
{
	struct hangs_view *view = view_of(sink);

	if (wait->type == TYPE_PERCPU_SEM_READ && view->wanted & FIND_PERCPU_WRITERS)
		charge_percpu_writer(view, wait, selected);
	if (wait->outcome != OUTCOME_OPEN || wait->was_woken || !(view->wanted & FIND_HANGS))
		return;

	struct open_intervals *open = open_on_lock(view, wait);
	struct awaited_lock *lock = open->lock;
	if (wait->is_hang && (selected || !lock->is_hung) && wait->start < open->first_wait)
		lock->name = copy_name(view, trace_lock_name(view->trace, wait));
	lock->is_hung |= wait->is_hang && selected;
	lock->is_deadlocked |= wait->is_deadlocked;
	if (wait->is_deadlocked && view->deadlocked.count < MAX_DEADLOCKED)
		vec_push(&view->deadlocked, *wait);
	view->out->end_is_unknown |= wait->is_deadlocked && interval_length(wait) < DEADLOCK_NS;
	open->first_wait = min_u64(open->first_wait, wait->start);
	if (wait->start >= open->last_wait) {
		open->last_wait = wait->start;
		open->blamed = sole_holder(wait);
	}
	if (selected)
		vec_push(&open->waits, *wait);
	if (wait->who.context == CONTEXT_TASK && !wait->nested)
		map_put(&view->awaited, wait->who.task, 0, lock);
}

static bool wants_blames(UNUSED struct sink *sink, const struct interval *wait)
{
	return wait->outcome == OUTCOME_OPEN;
}

/* If its release may be unrecorded, an exclusive hold still shows who got the lock last. */
static void on_hold(struct sink *sink, const struct interval *hold)
{
	if (hold->kind != INTERVAL_HOLD || hold->outcome != OUTCOME_OPEN ||
	    (hold->is_doubtful && (hold->shared || !hold->confirmed)))
		return;

	struct open_intervals *open = open_on_lock(view_of(sink), hold);
	vec_push(&open->holders, hold->who);
	if (hold->is_doubtful)
		vec_last(&open->holders)->known_as = HOLDER_INFERRED;
}

static struct blocked_task describe_task(struct hangs_view *view, const struct task_ref *who,
					 struct time_span blocked)
{
	struct blocked_task task = blocked_task_of(view->trace, who, &view->out->arena);

	task.since_ns = since_first_event(view, blocked.from);
	task.for_ns = blocked.to - min_u64(blocked.from, blocked.to);
	task.awaits = map_get(&view->awaited, who->task, 0);
	return task;
}

/* A task that woke just before the end has had no time to fall asleep again, and so counts. */
static bool describe_sleeper(struct hangs_view *view, const struct last_sleep *sleep,
			     struct blocked_task *out)
{
	const uint64_t end = view->trace->info->last_time;

	if (!sleep->who.stack ||
	    (sleep->awake_since && sleep->awake_since + 100 * NS_PER_MS <= end))
		return false;
	*out = describe_task(view, &sleep->who, (struct time_span){ sleep->since, end });
	out->state = TASK_ASLEEP;
	return true;
}

static void add_owner(struct hangs_view *view, struct awaited_lock *lock, struct task_ref holder)
{
	const uint32_t took_in = stack_outer_caller(holder.stack);
	struct blocked_task owner;

	holder.stack = NULL; /* where it took the lock is not where it is now */
	if (!describe_sleeper(view, last_sleep_of(view, holder.task), &owner))
		owner = describe_task(view, &holder, (struct time_span){ 0 });
	owner.took_in = copy_name(view, took_in);
	owner.role = holder.known_as == HOLDER_MEASURED ? ROLE_HOLDER : ROLE_INFERRED_HOLDER;
	vec_push(&lock->owners, owner);
}

/* Two threads that are stuck at one place in the code cannot both hold the one mutex there. */
static bool has_twin(const struct hangs_view *view, const struct interval *wait)
{
	vec_each(other, &view->deadlocked)
		if (other != wait && other->lock == wait->lock && wait->who.stack &&
		    wait->who.stack->caller_name && other->who.stack == wait->who.stack)
			return true;
	return false;
}

/*
 * A deadlocked lock's holder is stuck on another lock of its process. That names a task only by
 * exclusion: of several, most are bystanders.
 */
static void add_deadlock_suspect(struct hangs_view *view, const struct open_intervals *open)
{
	const struct interval *victim = open->waits.items, *found = NULL;
	/* Only a static mutex is known to be the same lock for all at one place. */
	const bool skips_twins = open->lock->type == TYPE_MUTEX && victim->lock->class;

	vec_each(wait, &view->deadlocked) {
		if (wait->who.pid != victim->who.pid || wait->lock == victim->lock ||
		    (skips_twins && wait->lock->class != victim->lock->class &&
		     has_twin(view, wait)))
			continue;
		if (found)
			return;
		found = wait;
	}
	if (!found)
		return;

	struct blocked_task task =
		describe_task(view, &found->who, (struct time_span){ found->start, found->end });
	task.role = ROLE_SUSPECT;
	task.evidence = arena_printf(&view->out->arena, "may hold it (inferred): it is stuck on %s",
				     trace_name(view->trace, trace_lock_name(view->trace, found)));
	vec_push(&open->lock->owners, task);
}

static void finish(struct sink *sink)
{
	struct hangs_view *view = view_of(sink);
	struct blocked_tasks *out = view->out;
	struct blocked_task task;

	out->path = arena_strdup(&out->arena, view->trace->info->path);
	vec_each(write, &view->writes) {
		if (!write->waited_ns)
			continue;
		task = (struct blocked_task){ write->who.task->tid,
					      copy_name(view, write->who.comm),
					      copy_name(view, write->who.cgroup),
					      .since_ns = since_first_event(view, write->time),
					      .role = ROLE_INFERRED_HOLDER,
					      .took_in =
						      arena_strdup(&out->arena, write->function) };
		vec_push(&out->writers,
			 { task, copy_name(view, write->name), out->path, write->waited_ns });
	}
	if (!(view->wanted & FIND_HANGS))
		return;
	vec_each(sleep, &view->sleeps) {
		out->sees_sleeps |= sleep->who.stack != NULL;
		if (describe_sleeper(view, sleep, &task))
			vec_push(&out->tasks, task);
	}
	vec_each(open, &view->open) {
		open->lock->since_ns = since_first_event(view, open->first_wait);
		open->lock->has_all_owners = open->holders.count > 0;
		vec_each(holder, &open->holders)
			add_owner(view, open->lock, *holder);
		if (!open->holders.count && open->blamed.task)
			add_owner(view, open->lock, open->blamed);
		if (open->lock->is_deadlocked && open->waits.count && !open->lock->owners.count)
			add_deadlock_suspect(view, open);
		vec_each(wait, &open->waits) {
			task = describe_task(view, &wait->who,
					     (struct time_span){ wait->start, wait->end });
			task.awaits = open->lock;
			task.role = ROLE_VICTIM;
			if (wait->is_deadlocked && out->end_is_unknown)
				task.for_ns = 0;
			vec_push(&out->tasks, task);
		}
	}
	hangs_find(out, view->trace->source->user ? NULL : locks_catalogue(&view->trace->locks));
}

static struct error *begin(struct sink *sink, struct pass *pass)
{
	view_of(sink)->trace = pass->trace;
	return NULL;
}

static void destroy(struct sink *sink)
{
	struct hangs_view *view = view_of(sink);

	vec_each(open, &view->open) {
		vec_free(&open->waits);
		vec_free(&open->holders);
	}
	vec_free(&view->open);
	vec_free(&view->sleeps);
	vec_free(&view->writes);
	vec_free(&view->deadlocked);
	map_free(&view->open_by_lock);
	map_free(&view->awaited);
	free(view);
}

struct sink *hangs_view(struct blocked_tasks *out, unsigned wanted, uint32_t capabilities)
{
	/* If every hold is recorded, the open holds show the owners and none need be inferred. */
	const bool infers = wanted & FIND_HANGS && !(capabilities & HAS_ALL_HOLDS);
	struct hangs_view *view = NEW(struct hangs_view);

	view->out = out;
	view->wanted = wanted;
	view->sink = (struct sink){
		.needs = NEED_STACKS | NEED_NAMES | (infers ? NEEDS_OF_HOLDERS : 0),
		.begin = begin,
		.interval = wanted & FIND_HANGS ? on_hold : NULL,
		.skips_plain_holds = true,
		.any_wait = on_wait,
		.wants_blames = wants_blames,
		.event = on_switch,
		.event_kinds = BIT(EVENT_SCHED_SWITCH),
		.stack_kinds = BIT(EVENT_SCHED_SWITCH),
		.finish = finish,
		.destroy = destroy,
	};
	return &view->sink;
}

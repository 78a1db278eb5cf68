#include "analyzer/explain/hangs.h"

#include "analyzer/sources/sources.h"

enum { MAX_CHAIN = 8, MAX_FOLLOWED = 32 };

static const char *copy_name(struct trace *trace, uint32_t id, struct arena *arena)
{
	return id ? arena_strdup(arena, trace_name(trace, id)) : NULL;
}

struct blocked_task blocked_task_of(struct trace *trace, const struct task_ref *who,
				    struct arena *arena)
{
	struct stacks *stacks = &trace->stacks;
	struct stack *stack = who->stack;
	const uint64_t kernel_end = stack ? min_u64(stack->count, stack->first_user) : 0;
	const uint32_t entry =
		trace->source->user ? 0 : kernel_stack_entry(stacks, stack, who->context);
	const struct sleep_cause *cause = sleep_cause_of(stack, UINT32_MAX);

	return (struct blocked_task){
		.tid = who->task->tid,
		.comm = copy_name(trace, who->comm ? who->comm : who->task->comm, arena),
		.cgroup = copy_name(trace, who->cgroup, arena),
		.entry = copy_name(trace, entry, arena),
		.caller = copy_name(trace, stack ? stack->caller_name : 0, arena),
		.stack = stack_path_value(stacks, stack_path(stacks, stack, false), arena),
		.kernel_frames = stack && stack->caller_name && stack->caller < kernel_end
					 ? (uint32_t)kernel_end - stack->caller
					 : 0,
		.waits_for = cause ? cause->what : NULL,
		.is_idle = cause && cause->is_idle,
	};
}

static int longest_first(const void *left, const void *right)
{
	const struct blocked_task *a = left, *b = right;
	int order = compare_u64(a->since_ns, b->since_ns);

	order = order ? order : compare_u64(b->for_ns, a->for_ns);
	return order ? order : compare_u64(a->tid, b->tid);
}

/* A task that waits for no lock itself is the root of a hang. */
static int roots_first(const void *left, const void *right)
{
	const struct blocked_task *a = left, *b = right;
	int order = compare_u64(a->since_ns, b->since_ns);

	order = order ? order : !b->awaits - !a->awaits;
	order = order ? order : a->is_idle - b->is_idle;
	return order ? order : longest_first(a, b);
}

static int by_name_and_age(const void *left, const void *right)
{
	const struct awaited_lock *a = *(struct awaited_lock *const *)left;
	const struct awaited_lock *b = *(struct awaited_lock *const *)right;
	int order = value_compare(value_text(a->name), value_text(b->name));

	order = order ? order : compare_u64(a->since_ns, b->since_ns);
	return order || !a->victims.count || !b->victims.count
		       ? (order ? order : compare_u64(b->victims.count, a->victims.count))
		       : longest_first(a->victims.items, b->victims.items);
}

/* A dump of all tasks has the same few functions thousands of times. */
static bool function_takes(struct blocked_tasks *blocked, struct catalogue *catalogue,
			   const char *function, const char *name)
{
	AUTO_FREE char *question = mem_printf("%s %s", function, name);

	if (!blocked->questions)
		blocked->questions = interner_create();

	const uint32_t id = intern_text(blocked->questions, question)->id;
	vec_extend(&blocked->answers, (size_t)id + 1);
	if (!blocked->answers.items[id])
		blocked->answers.items[id] = catalogue_function_takes(catalogue, function, name)
						     ? ANSWER_YES
						     : ANSWER_NO;
	return blocked->answers.items[id] == ANSWER_YES;
}

/* The function on a task's stack that takes a lock of this name, or NULL. */
static const char *function_taking(struct blocked_tasks *blocked, struct catalogue *catalogue,
				   const struct blocked_task *task, const char *name)
{
	/* A dump does not show since when a task sleeps, and most sleep for lack of work. */
	const bool may_idle = blocked->incidents && task->state == TASK_ASLEEP && !task->is_stuck &&
			      !task->awaits && (!task->waits_for || task->is_idle);
	/* A caller that still waits for a lock of this name holds none, nor does one that idles. */
	const uint32_t first = task->awaits ? text_equal(task->awaits->name, name) : may_idle;

	if (may_idle && text_equal(task->entry, "kthread"))
		return NULL;

	for (uint32_t i = first; i < task->kernel_frames; i++)
		if (function_takes(blocked, catalogue, task->stack.members[i].value.text, name))
			return task->stack.members[i].value.text;
	return NULL;
}

/*
 * A suspect sleeps under a function that takes the lock, and fell asleep before the first victim
 * came. A task that hangs itself may have come later, as the second task of a deadlock does.
 * Only a task on a CPU can hold a spinlock, and there a lockup is reason enough.
 */
static blocked_list find_suspects(struct blocked_tasks *blocked, struct catalogue *catalogue,
				  const struct awaited_lock *lock)
{
	const bool spins = lock_types[lock->type].spins;
	blocked_list suspects = { 0 };

	if (!catalogue || lock->has_all_owners)
		return suspects;
	vec_each(task, &blocked->tasks) {
		if (!task->state || task->awaits == lock ||
		    (spins && task->state != TASK_RUNNING) ||
		    (task->since_ns > lock->since_ns && !(task->awaits && task->awaits->is_hung)))
			continue;

		struct blocked_task suspect = *task;
		suspect.role = ROLE_SUSPECT;
		suspect.took_in = function_taking(blocked, catalogue, task, lock->name);
		if (!suspect.took_in && spins && task->is_stuck && !task->awaits)
			suspect.evidence = "may hold it (inferred): it is locked up too, and waits "
					   "for no lock";
		if (suspect.took_in || suspect.evidence)
			vec_push(&suspects, suspect);
	}
	return suspects;
}

/* Follows owners, or else suspects, from lock to lock, until several tasks could be next. */
static void follow_chain(struct blocked_tasks *blocked, struct catalogue *catalogue,
			 const struct awaited_lock *first, struct hang *hang)
{
	const struct awaited_lock *lock = first;

	while (lock && !hang->is_cycle && hang->chain.count < MAX_CHAIN) {
		AUTO_VEC blocked_list suspects = { 0 };

		if (!lock->owners.count)
			suspects = find_suspects(blocked, catalogue, lock);

		const blocked_list *next = lock->owners.count ? &lock->owners : &suspects;
		if (next->count != 1)
			return;
		lock = next->items[0].awaits;
		hang->is_cycle = lock == first;
		vec_each(earlier, &hang->chain)
			hang->is_cycle |= earlier->awaits == lock;
		vec_push(&hang->chain, next->items[0]);
	}
}

static void add_once(blocked_list *list, const struct blocked_task *task)
{
	vec_each(known, list)
		if (known->tid == task->tid && task->tid && task->tid != TID_UNKNOWN)
			return;
	vec_push(list, *task);
}

/* Adds the lock's suspects to the hang, and its chain if that is the longest. */
static void follow_lock(struct blocked_tasks *blocked, struct catalogue *catalogue,
			const struct awaited_lock *lock, struct hang *hang)
{
	AUTO_VEC blocked_list suspects = find_suspects(blocked, catalogue, lock);
	struct hang other = { 0 };

	vec_each(suspect, &suspects)
		add_once(&hang->suspects, suspect);
	follow_chain(blocked, catalogue, lock, &other);
	if (other.chain.count <= hang->chain.count || !lock->victims.count) {
		vec_free(&other.chain);
		return;
	}
	vec_free(&hang->chain);
	hang->chain = other.chain;
	hang->is_cycle = other.is_cycle;
	hang->chain_start = lock->victims.items[0];
}

static void clear_lists(struct blocked_tasks *blocked)
{
	vec_each(lock, &blocked->locks) {
		vec_free(&(*lock)->owners);
		vec_free(&(*lock)->victims);
	}
	vec_free(&blocked->tasks);
	vec_free(&blocked->locks);
}

void hangs_find(struct blocked_tasks *blocked, struct catalogue *catalogue)
{
	const struct awaited_lock *oldest = NULL;
	const size_t first_new = blocked->hangs.count;

	vec_each(task, &blocked->tasks)
		if (task->role == ROLE_VICTIM)
			vec_push(&task->awaits->victims, *task);
	vec_each(lock, &blocked->locks)
		vec_sort(&(*lock)->victims, longest_first);
	vec_sort(&blocked->locks, by_name_and_age);
	vec_each(next, &blocked->locks) {
		const struct awaited_lock *lock = *next;

		if (!lock->is_hung)
			continue;
		if (!oldest || !text_equal(oldest->name, lock->name)) {
			oldest = lock;
			vec_push(&blocked->hangs, { lock->name, blocked->path, lock->type,
						    .sees_sleeps = blocked->sees_sleeps,
						    .end_is_unknown = blocked->end_is_unknown });
		}

		struct hang *hang = vec_last(&blocked->hangs);
		vec_each(owner, &lock->owners)
			add_once(owner->role == ROLE_SUSPECT ? &hang->suspects : &hang->holders,
				 owner);
		/*
		 * Suspects are found by name, so only the oldest lock of a name is followed. In a
		 * dump, all are equally old.
		 */
		if (lock->since_ns == oldest->since_ns && hang->instances < MAX_FOLLOWED)
			follow_lock(blocked, catalogue, lock, hang);
		hang->instances++;
		hang->is_deadlocked |= lock->is_deadlocked;
		vec_each(victim, &lock->victims)
			vec_push(&hang->victims, *victim);
	}
	for (size_t i = first_new; i < blocked->hangs.count; i++) {
		vec_sort(&blocked->hangs.items[i].victims, longest_first);
		vec_sort(&blocked->hangs.items[i].holders, roots_first);
		vec_sort(&blocked->hangs.items[i].suspects, roots_first);
	}
	clear_lists(blocked);
}

void blocked_tasks_free(struct blocked_tasks *blocked)
{
	vec_each(hang, &blocked->hangs) {
		vec_free(&hang->victims);
		vec_free(&hang->holders);
		vec_free(&hang->suspects);
		vec_free(&hang->chain);
	}
	clear_lists(blocked);
	vec_free(&blocked->others);
	vec_free(&blocked->sleepers);
	interner_destroy(blocked->questions);
	vec_free(&blocked->answers);
	vec_free(&blocked->hangs);
	vec_free(&blocked->writers);
	arena_free(&blocked->arena);
}

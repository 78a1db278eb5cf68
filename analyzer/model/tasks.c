#include "analyzer/model/tasks.h"

#include <ctype.h>

#define IDLE_NAME "swapper"

void tasks_init(struct tasks *tasks, const struct recording_info *info)
{
	*tasks = (struct tasks){ .info = info };
	tasks->on_cpu = mem_alloc(MAX_CPUS + 1, sizeof(*tasks->on_cpu));
	tasks->sees_renames = !info->task_names.count;
	vec_each(type, &info->types)
		tasks->sees_renames |= type->count && text_equal(type->name, "task_rename");
}

void tasks_free(struct tasks *tasks)
{
	free(tasks->on_cpu);
	map_free(&tasks->by_tid);
	map_free(&tasks->by_pid);
	arena_free(&tasks->arena);
}

static void reset_task(const struct tasks *tasks, struct task *task, uint32_t tid, uint32_t id)
{
	*task = (struct task){ .tid = tid, .id = id, .pid = PID_UNKNOWN };
	task->comm = tid ? 0 : intern_text(tasks->info->names, IDLE_NAME)->id;
}

void tasks_rewind(struct tasks *tasks)
{
	memset((void *)tasks->on_cpu, 0, (MAX_CPUS + 1) * sizeof(*tasks->on_cpu));
	map_free(&tasks->by_pid);
	tasks->has_by_pid = false;
	map_each(slot, &tasks->by_tid)
		reset_task(tasks, slot->value, slot->value->tid, slot->value->id);
	vec_each(name, &tasks->info->task_names)
		if (name->tid)
			tasks_get(tasks, name->tid, CPU_UNKNOWN)->comm = name->name;
}

struct task *tasks_get(struct tasks *tasks, uint32_t tid, uint16_t cpu)
{
	uint64_t idle_cpu = tid ? 0 : cpu;
	struct task *task = map_get(&tasks->by_tid, tid, idle_cpu);

	if (task)
		return task;
	task = ARENA_NEW(&tasks->arena, struct task);
	reset_task(tasks, task, tid, (uint32_t)tasks->by_tid.count);
	map_put(&tasks->by_tid, tid, idle_cpu, task);
	return task;
}

void tasks_rename(struct tasks *tasks, const struct event *comm)
{
	if (!comm->tid)
		return;

	struct task *task = tasks_get(tasks, comm->tid, comm->cpu);
	task->comm = comm->name;
	if (comm->value)
		task->born_at = comm->time;
	if (comm->pid != PID_UNKNOWN)
		task->pid = comm->pid;
}

void tasks_fork(struct tasks *tasks, const struct event *fork)
{
	const struct task *parent = map_get(&tasks->by_tid, fork->other_tid, 0);
	struct task *child = tasks_get(tasks, fork->tid, fork->cpu);

	/* Where renames go unseen, the name that the recorder saved is better than the parent's. */
	if (fork->other_tid && parent && parent->comm && (tasks->sees_renames || !child->comm))
		child->comm = parent->comm;
	child->pid = fork->pid;
	child->born_at = fork->time;
	child->woken_at = 0;
	child->state = STATE_UNKNOWN;
	child->priority = 0;
	child->since = fork->time;
}

const char *tasks_thread_name(struct tasks *tasks, uint32_t tid)
{
	const struct task *task = map_get(&tasks->by_tid, tid, 0);

	if (!tid)
		return IDLE_NAME;
	return task ? interned_text(tasks->info->names, task->comm) : NULL;
}

static void index_processes(struct tasks *tasks)
{
	tasks->has_by_pid = true;
	map_each(slot, &tasks->by_tid) {
		struct task *task = slot->value;
		const struct task *first = map_get(&tasks->by_pid, task->pid, 0);

		if (task->comm && (!first || task->tid < first->tid))
			map_put(&tasks->by_pid, task->pid, 0, task);
	}
}

const char *tasks_process_name(struct tasks *tasks, uint32_t pid)
{
	const char *name = tasks_thread_name(tasks, pid);

	if (name)
		return name;
	if (!tasks->has_by_pid)
		index_processes(tasks);

	const struct task *first = map_get(&tasks->by_pid, pid, 0);
	return first ? interned_text(tasks->info->names, first->comm) : NULL;
}

size_t comm_family_length(const char *comm)
{
	size_t length = strcspn(comm, "/");

	if (comm[length])
		return length + 1;
	while (length && isdigit((unsigned char)comm[length - 1]))
		length--;
	return length;
}

/* The tasks of a recording: their names, what they have open, and their present state. */
#pragma once

#include "analyzer/model/interval.h"
#include "base/map.h"
#include "formats/recording.h"

/* A task in one context. An interrupt takes locks in the middle of its task's wait or hold. */
struct actor {
	/* Private to the matcher of the current pass. */
	struct open_lock *newest; /* of its open waits and holds */
	uint32_t unindexed;	  /* how many of the newest are not in the index of entries */
	uint32_t waits;
};

enum run_state { STATE_UNKNOWN, STATE_RUNNING, STATE_ASLEEP, STATE_WOKEN, STATE_PREEMPTED };

/* Added to the kernel's priority, which starts at -1, so that 0 can mean unknown. */
enum { PRIORITY_OFFSET = 2 };

struct task {
	uint32_t tid, pid, comm;
	uint32_t id; /* from 0, in order of first appearance */

	struct actor actors[CONTEXT_UNKNOWN];
	uint8_t state;			  /* enum run_state: see match/task_states.h */
	uint8_t priority;		  /* as it last left a CPU; the lowest number runs first */
	uint64_t since;			  /* in that state */
	uint64_t off_cpu_ns, runnable_ns; /* in its earlier states, inside the window */
	uint64_t unblocked_at; /* the end of its last sleep on a folio, buffer or socket */
	uint64_t began_at;     /* its latest wait or hold, or 0 */
	uint64_t born_at;      /* its fork or exec, or 0 */
	uint64_t woken_at;     /* if the task's last event was a wake-up; else 0 */
};

struct tasks {
	const struct recording_info *info;
	struct task **on_cpu; /* the task last seen there */
	MAP(struct task) by_tid;
	MAP(struct task) by_pid; /* built for the first process whose leader was never seen */
	struct arena arena;
	bool sees_renames, has_by_pid;
};

void tasks_init(struct tasks *tasks, const struct recording_info *info);
void tasks_free(struct tasks *tasks);
/* Resets every task to the start of the recording. Pointers to tasks stay valid. */
void tasks_rewind(struct tasks *tasks);

/* Creates the task if it is new. Tid 0 is a different task on each CPU. */
NEVER_NULL struct task *tasks_get(struct tasks *tasks, uint32_t tid, uint16_t cpu);

/* An index for arrays of MAX_CPUS + 1 items; the last is for the unknown CPU. */
static inline size_t cpu_slot(uint16_t cpu)
{
	return cpu < MAX_CPUS ? cpu : MAX_CPUS;
}

/* The task that an event happened in. */
static inline struct task *tasks_current(struct tasks *tasks, const struct event *event)
{
	struct task **task = &tasks->on_cpu[cpu_slot(event->cpu)];

	if (UNLIKELY(!*task || (*task)->tid != event->tid)) {
		*task = tasks_get(tasks, event->tid, event->cpu);
		(*task)->pid = event->pid;
	}
	return *task;
}

static inline struct actor *task_ref_actor(const struct task_ref *task_ref)
{
	return &task_ref->task->actors[task_ref->context];
}

void tasks_rename(struct tasks *tasks, const struct event *comm);
void tasks_fork(struct tasks *tasks, const struct event *fork);

/* The latest names, or NULL. */
const char *tasks_thread_name(struct tasks *tasks, uint32_t tid);
const char *tasks_process_name(struct tasks *tasks, uint32_t pid);

/* The length of a thread's name without the number that it has in its pool. */
size_t comm_family_length(const char *comm);

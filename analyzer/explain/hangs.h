/*
 * Hangs: their victims, the tasks that hold or may hold the locks, and the chains between them.
 *
 * All of that follows from a list of blocked tasks. The list is plain data that needs no trace, so
 * anything that shows tasks with their stacks can fill it. A pass over a recording does, and so
 * does one over a task dump.
 */
#pragma once

#include "analyzer/pass/pass.h"
#include "symbols/catalogue.h"

/* Any text is NULL if unknown. */
struct blocked_task {
	uint32_t tid; /* or TID_UNKNOWN */
	const char *comm, *cgroup, *entry, *caller;
	enum { TASK_STATE_UNKNOWN, TASK_ASLEEP, TASK_RUNNING } state; /* a suspect needs one */
	struct value stack;	     /* function names, from the caller outwards; or unknown */
	uint32_t kernel_frames;	     /* how many of the first frames may have taken a kernel lock */
	uint64_t since_ns;	     /* from the first event */
	uint64_t for_ns;	     /* 0 if unknown */
	struct awaited_lock *awaits; /* or NULL */
	enum { ROLE_NONE, ROLE_VICTIM, ROLE_HOLDER, ROLE_INFERRED_HOLDER, ROLE_SUSPECT } role;
	const char *took_in;   /* for a holder or a suspect: the function that takes the lock */
	const char *evidence;  /* for one that the input names: how, as a clause about the task */
	const char *waits_for; /* if it sleeps on no lock: "disk I/O" */
	bool is_idle;	       /* and healthy tasks do so too */
	bool is_stuck;	       /* by a dump, with or without a lock */
	bool may_await_lock;   /* its stack is from /proc, and shows no lock and no other cause */
	const char *incident;  /* its place in a dump that has several: "line 120" */
};

typedef VEC(struct blocked_task) blocked_list;

/* One instance. Without addresses, all locks of one name count as one. */
struct awaited_lock {
	const char *name;
	enum lock_type type;
	bool is_hung;
	bool is_deadlocked;  /* its program's threads are all stuck, on this lock and others */
	bool has_all_owners; /* no other task can hold the lock, so there are no suspects */
	uint64_t since_ns;   /* the start of the oldest wait */
	blocked_list owners;
	blocked_list victims; /* filled by hangs_find() */
};

/* All hung locks of one name, in one input. */
struct hang {
	const char *name, *path;
	enum lock_type type;
	uint32_t instances;
	blocked_list victims; /* the longest wait first */
	blocked_list holders, suspects;
	blocked_list chain; /* the holder behind the longest wait, the holder behind that, ... */
	struct blocked_task chain_start; /* the victim of that wait */
	bool is_cycle;	  /* the chain's last task waits for a lock earlier in the chain */
	bool sees_sleeps; /* the input has the stacks of sleeping tasks, which suspects need */
	bool is_deadlocked;
	bool end_is_unknown; /* the input ends with the last victim's call */
};

/*
 * A task that took a per-CPU rwsem for writing while readers waited, as in a file system freeze.
 * No lock event shows the writer, but it sleeps in percpu_down_write() for an RCU grace period.
 */
struct percpu_writer {
	struct blocked_task task;
	const char *lock, *path;
	uint64_t waited_ns; /* by the readers behind the writer */
};

/* The blocked tasks of one input, and what follows from them. Zeroed means empty. */
struct blocked_tasks {
	const char *path;
	/* With ROLE_VICTIM or ROLE_NONE. A task's wait and its sleep may be separate entries. */
	blocked_list tasks;
	VEC(struct awaited_lock *) locks;
	bool sees_sleeps, end_is_unknown;

	/* Of a dump: the tasks that are stuck on no lock, and those that merely sleep. */
	blocked_list others, sleepers;
	size_t incidents; /* 0 for a recording */

	VEC(struct hang) hangs;
	struct interner *questions; /* to the catalogue */
	VEC(uint8_t) answers;	    /* enum cached_answer, by question */
	VEC(struct percpu_writer) writers;
	struct arena arena; /* for the texts, the stacks and the locks */
};

/* Fills in what a task's stack shows. */
struct blocked_task blocked_task_of(struct trace *trace, const struct task_ref *who,
				    struct arena *arena);
/*
 * Adds to `hangs`, and empties `tasks` and `locks` for the next incident. The catalogue says which
 * functions take a lock; NULL finds no suspects.
 */
void hangs_find(struct blocked_tasks *blocked, struct catalogue *catalogue);
void blocked_tasks_free(struct blocked_tasks *blocked);

enum { FIND_HANGS = 1 << 0, FIND_PERCPU_WRITERS = 1 << 1 };

/* Fills `out` with what `wanted` names when the pass ends. */
NEVER_NULL struct sink *hangs_view(struct blocked_tasks *out, unsigned wanted,
				   uint32_t capabilities);
/* Fills `out` when a pass over a task dump ends. */
NEVER_NULL struct sink *dumped_hangs_view(struct blocked_tasks *out);

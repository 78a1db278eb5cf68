/* What a kernel log or a listing of /proc says about tasks, beyond the stacks in their events. */
#pragma once

#include "formats/recording.h"

/* An entry of lockdep's list. A task's last entry may be the lock that it still waits for. */
struct held_lock {
	uint64_t address; /* 0 if the kernel does not print it */
	uint32_t name, taken_in;
};

/* Names are ids in the recording's names, or 0. */
struct dumped_task {
	uint32_t tid; /* or TID_UNKNOWN */
	uint32_t comm, stack;
	uint32_t incident;
	char state;		/* as ps shows it, or 0 */
	bool is_reported;	/* a watchdog of the kernel found it stuck */
	uint32_t stuck_s;	/* a lower bound, or 0 */
	bool is_from_proc;	/* /proc leaves out the frames of the scheduler and of locks */
	bool has_run, has_left; /* between two listings: at all, and from its stack */

	uint32_t owner;	    /* the tid that probably has the awaited lock, or 0 */
	bool owner_is_hint; /* it is one reader, or the last to take a semaphore */
	uint32_t mutex;	    /* the name of the program's mutex that it waits for */
	struct held_lock *held;
	uint32_t held_count;

	/* For the reader alone. */
	uint32_t listing, inner_tid;
	bool is_relisted;
	uint64_t switches;
	size_t order;
};

/* Reports of one host and boot that lie close together. */
struct incident {
	uint64_t line;
	const char *host; /* or NULL */
	bool has_lockup;
	uint32_t continues; /* for the reader alone: the incident that this one is a part of */
};

struct task_dump {
	/* Each task once per incident, by incident and tid. An event's time is its index + 1. */
	VEC(struct dumped_task) tasks;
	VEC(struct incident) incidents;
};

/* NULL for any other kind of recording. */
const struct task_dump *recording_task_dump(const struct recording *recording);

/*
 * The state of each task: running, runnable or asleep, from sched_switch, sched_waking and the
 * records of --switch-events.
 *
 * A holder is often known only at its release, so each task also keeps a history of its states,
 * back to the start of the oldest wait that is still open.
 */
#pragma once

#include "analyzer/model/trace.h"

struct matcher;

/* A stretch lasts until the next one of its history begins. */
struct stretch {
	uint64_t from;
	uint32_t stack;	       /* the recording's, until it is named as `where` and `entry` */
	uint32_t where, entry; /* as in struct why */
	uint16_t cpu;	       /* that a runnable task waits for */
	uint8_t state;	       /* enum run_state */
};

struct history {
	VEC(struct stretch) stretches;
	size_t kept; /* by the last compaction */
};

/* A part of a hold, with what its holder was doing. */
struct hold_piece {
	struct time_span time;
	struct why why;
};

typedef VEC(struct hold_piece) piece_list;

struct task_states {
	bool are_followed;    /* the recording has context switches */
	bool sees_switch_ins; /* else a task can get a CPU unseen */
	bool sees_wake_ups;
	bool wake_ups_release; /* they are the only releases that the source has */
	uint64_t switches, unseen_switches;
	VEC(bool) has_switched; /* by cpu_slot() */

	VEC(struct history) by_task, by_cpu; /* a CPU's `where` is the task that it runs */
	VEC(uint64_t) marks;		     /* times at which an open wait may cut a history */
	uint64_t marked_at, added_since;
	MAP(const struct interned) sleep_names; /* by stack */
};

bool switches_are_recorded(const struct recording_info *info);
/* Sets the matcher's handlers for the scheduler's events. A source may wrap the next two. */
void task_states_attach(struct matcher *matcher);
void task_states_on_switch(struct matcher *matcher, const struct event *event);

void task_states_on_waking(struct matcher *matcher, const struct event *event);
void task_states_free(struct task_states *states);

/* The task that a sched_switch or a switch record puts on a CPU, or NULL. */
struct task *task_entering(struct matcher *matcher, const struct event *event);
/* An event of the task shows that it has a CPU. */
void task_is_running(struct matcher *matcher, struct task *task, uint64_t now);
/* Fills the list with pieces that cover `time` in order. `runs`: the holder must be on a CPU. */
void task_states_cut(struct matcher *matcher, const struct task *task, bool runs,
		     struct time_span time, piece_list *pieces);

void history_add(struct matcher *matcher, struct history *history, struct stretch stretch);
/* The stretch at time->from, or NULL if there is none. Shortens `time` to its end. */
struct stretch *history_at(const struct history *history, struct time_span *time);

/*
 * Capabilities are what an input can show, and needs are what a query wants computed. Both are sets
 * of bits. What an input cannot show is unknown, never zero; a query pays only for its needs.
 */
#pragma once

#include "analyzer/model/interval.h"

enum capability {
	HAS_LOCKS = 1 << 0, /* the input has a source */
	HAS_TIME = 1 << 1,  /* the clock counts nanoseconds */
	HAS_WAITS = 1 << 2,
	HAS_HOLDS = 1 << 3,	/* at least the contended ones */
	HAS_ALL_HOLDS = 1 << 4, /* every acquisition and hold */
	HAS_HOLDERS = 1 << 5,
	HAS_STACKS = 1 << 6,
	HAS_HOLDER_STACKS = 1 << 7,
	HAS_TYPES = 1 << 8,
	HAS_LINES = 1 << 9,
	HAS_PIDS = 1 << 10,
	HAS_CPUS = 1 << 11,
	HAS_CGROUPS = 1 << 12,
	HAS_SPIN = 1 << 13,
	HAS_OFF_CPU = 1 << 14,
	HAS_RUNNABLE = 1 << 15,
	HAS_INTERRUPTS = 1 << 16, /* which samples lie in an interrupt */
	HAS_INSTANCES = 1 << 17,  /* single locks, which a summary does not keep */
	HAS_SAMPLES = 1 << 18,	  /* the table counts samples, not intervals */
	HAS_USER_LOCKS = 1 << 19, /* the locks are a program's */
	HAS_EVENTS = 1 << 20,	  /* single events, so passes can run */
	HAS_WEIGHTS = 1 << 30, /* its samples are the weights of folded stacks, in no known unit */
	HAS_SAMPLE_COUNTS = 1 << 21, /* for `samples`, and for the profile source */
	HAS_FUTILE = 1 << 22,
	HAS_WAIT_COUNTS = 1 << 23, /* at least how many waits began; HAS_WAITS implies it */
	HAS_PERCENTILES = 1 << 24,
	HAS_HANDOVERS = 1 << 25,
	HAS_TASK_STATES = 1 << 29,   /* context switches, though perhaps not all */
	HAS_OUTER_CALLERS = 1 << 28, /* else the direct callers stand in for them */
	HAS_ENTRIES = 1 << 27,	     /* why the kernel was running */
	HAS_HOLDER_ROWS = 1 << 26,   /* the table is grouped by a key of the holder */
};

enum need {
	NEED_STACKS = 1 << 0,
	NEED_USER_FRAMES = 1 << 1,
	NEED_CLASSES = 1 << 2, /* stacks, if the source's locks have no names */
	NEED_LABELS = 1 << 3,
	NEED_TYPES = 1 << 4, /* stacks, if the source's events have no types */
	NEED_HOLDERS = 1 << 5,
	NEED_HOLDER_STACKS = 1 << 6,
	NEED_HOLDER_TASKS = 1 << 7,
	NEED_HOLDER_CGROUPS = 1 << 8,
	NEED_HOLDER_COMMS = 1 << 24, /* with cgroups and contexts; in a long queue, only roughly */
	NEED_REASONS = 1 << 25,
	NEED_WHERE = 1 << 26, /* the rest of struct why */
	NEED_SPIN = 1 << 9,
	NEED_SCHEDULER = 1 << 10,
	NEED_WAIT_HISTOGRAM = 1 << 11,
	NEED_HOLD_HISTOGRAM = 1 << 12,
	NEED_HELD_UNION = 1 << 13, /* for how long each instance was held by anyone */
	NEED_FUTILE = 1 << 15,
	NEED_NAMES = 1 << 16,	     /* lock names, during the pass */
	NEED_NAMES_AFTER = 1 << 18,  /* lock names, only after the pass */
	NEED_STACKS_FIRST = 1 << 17, /* an earlier pass must collect all stacks */
	NEED_HANDOVERS = 1 << 19,
	NEED_DISCARDED = 1 << 20,    /* for gates: what discarded intervals could hide */
	NEED_LABELS_FIRST = 1 << 14, /* an earlier pass must settle the labels */
};

#define NEEDS_OF_HOLDERS                                                                           \
	(NEED_HOLDERS | NEED_HOLDER_STACKS | NEED_HOLDER_TASKS | NEED_HOLDER_CGROUPS |             \
	 NEED_HOLDER_COMMS)
#define NEEDS_OF_HISTOGRAMS (NEED_WAIT_HISTOGRAM | NEED_HOLD_HISTOGRAM)

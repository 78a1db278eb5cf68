/*
 * What a table keeps besides sums: the longest intervals, and when the waiting happened. Kept
 * intervals point into their recording's trace.
 */
#pragma once

#include "analyzer/model/interval.h"
#include "analyzer/model/trace.h"
#include "base/vec.h"

/* An interval that outlives its pass: it keeps its main holder in place of its blames. */
struct kept_interval {
	struct interval interval;
	struct task_ref holder; /* `task` is NULL if no holder is known */
	uint64_t arrival;
};

/* The longest few of any number of intervals, in bounded memory. Zero it and set `wanted`. */
struct longest {
	size_t wanted;
	VEC(struct kept_interval) kept; /* up to twice as many as wanted, between sortings */
	uint64_t arrivals;
	uint64_t shortest_kept;
	bool is_full;
};

static inline bool longest_would_keep(const struct longest *longest,
				      const struct interval *interval)
{
	return !longest->is_full || interval_length(interval) > longest->shortest_kept;
}

struct kept_interval interval_keep(const struct interval *interval);
void longest_add(struct longest *longest, const struct interval *interval);
/* Leaves the wanted intervals in `kept`, longest first; ties go to the earliest to end. */
void longest_finish(struct longest *longest);

enum { STRIP_STEPS = 120, ROW_WORST_WAITS = 5, TOTAL_WORST_WAITS = 10 };

struct wait_history {
	struct time_span span;	       /* the recording inside the window */
	uint64_t waiting[STRIP_STEPS]; /* nanoseconds in each step, open waits included */
	struct longest worst;
};

static inline uint64_t strip_step_ns(struct time_span span)
{
	return (span.to - span.from) / STRIP_STEPS + 1;
}

NEVER_NULL struct wait_history *wait_history_create(struct time_span span, size_t worst_waits);
void wait_history_destroy(struct wait_history *history);
void wait_history_merge(struct wait_history *into, const struct wait_history *from);
/*
 * Spreads `ns`, the whole wait or one holder's part, evenly over the wait. A profile's sample adds
 * its estimate of spinning to one step.
 */
void wait_history_spread(struct wait_history *history, const struct interval *wait, uint64_t ns);

/* The steps of --by time, which start with the window or else with the recording. */
struct time_buckets {
	uint64_t length;
	struct time_span span; /* the recording inside the window */
	uint64_t limit;	       /* the end of the window */
};

/* A `length` of 0 picks a round length that gives about twenty steps. */
MUST_CHECK struct error *time_buckets_init(struct time_buckets *steps, const struct trace *trace,
					   struct time_span window, uint64_t length);
/* The step that contains `time`, or the first step for an earlier time. */
struct time_span time_buckets_around(const struct time_buckets *steps, uint64_t time);

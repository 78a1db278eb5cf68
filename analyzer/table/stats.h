/*
 * The sums behind one row of a table, and how intervals are added to them. Stats start zeroed and
 * merge exactly, in any order.
 */
#pragma once

#include "analyzer/model/histogram.h"
#include "analyzer/model/interval.h"
#include "analyzer/model/locks.h"
#include "base/vec.h"

struct duration_stats {
	uint64_t count, total, min, max;
	struct histogram *histogram; /* only if the query needs it */
};

/* Ordered for cache locality: hold counters next to `holds`, wait counters next to `waits`. */
enum counter {
	COUNT_ACQUIRED,
	COUNT_CONFIRMED,   /* blocking acquisitions that had a lock_acquired */
	COUNT_UNCONFIRMED, /* acquisitions without one: their holds may include waiting */
	COUNT_OFF_CPU_NS,
	COUNT_BUSIEST_NS, /* time the longest-held instance was held, summed over recordings */
	COUNT_SAMPLES,
	COUNT_PERIOD,
	COUNT_FUTILE,
	COUNT_FUTILE_NS,
	COUNT_FAILED,
	COUNT_SPIN_NS,
	COUNT_SLEEP_NS,
	COUNT_UNSPLIT_NS, /* waiting on locks of unknown type, which may spin or sleep */
	COUNT_RUNNABLE_NS,
	COUNT_HANDOVER_NS,
	COUNTERS,
};

/* Stats that few rows have, allocated on first use to keep rows small. */
struct rare_stats {
	struct duration_stats open_holds;
	/* Intervals that span a loss or may have ended unrecorded, with upper bounds. */
	struct duration_stats discarded_waits, discarded_holds;
	uint64_t hangs;
	uint64_t woken_max; /* the longest open wait whose waiter was last seen being woken */
			    /* Parts of the waiting charged to a holder, by evidence. */
	uint64_t inferred_ns, releaser_ns;
	uint64_t several_ns, outside_ns; /* within inferred_ns */
	uint64_t previous_ns;		 /* likewise, but only in summaries of format 2 */
};

/* Where the samples of a profile's row lie. */
enum sampled_in { SAMPLED_IN_KERNEL = 1, SAMPLED_IN_SPIN_LOOP = 2, SAMPLED_IN_FUTEX_CALL = 4 };

/* All that an ended wait changes lies at the end, from COUNT_FAILED on. */
struct stats {
	struct duration_stats open_waits;
	struct duration_stats holds;
	uint64_t counters[COUNTERS];
	struct duration_stats waits;
	uint64_t waiters_max;
	uint32_t wait_types;	 /* BIT(enum lock_type) */
	uint32_t sampled_in;	 /* enum sampled_in; summaries do not store it */
	struct rare_stats *rare; /* owned; or NULL */
};

/* `length` is the whole of an interval, and `inside` its part in the window. */
static inline void duration_stats_add(struct duration_stats *durations, uint64_t length,
				      uint64_t inside, const struct scale *scale)
{
	durations->min = durations->count++ ? min_u64(durations->min, length) : length;
	durations->max = max_u64(durations->max, length);
	durations->total = add_u64(durations->total, inside);
	if (scale)
		histogram_add(&durations->histogram, scale_bucket(scale, length), 1);
}

void duration_stats_merge(struct duration_stats *into, const struct duration_stats *from);
/* The nearest-rank percentile, within 1%. Needs a histogram on the default scale. */
uint64_t duration_stats_percentile(const struct duration_stats *durations, unsigned per_mille);

NEVER_NULL struct rare_stats *stats_make_rare(struct stats *stats);
/* Returns zeros for a row without rare stats. */
NEVER_NULL const struct rare_stats *stats_rare(const struct stats *stats);

/* The evidence for most of the `ns` that a holder's row is charged. */
enum holder_evidence stats_holder_evidence(const struct stats *stats, uint64_t ns);

void stats_merge(struct stats *into, const struct stats *from);
/* Merges only the hold stats, within one recording. */
void stats_merge_holds(struct stats *into, const struct stats *from);
/* Positive if the first has the longer wait; without any waits, the longer hold. */
int stats_compare_longest(const struct stats *a, const struct stats *b);
void stats_free(struct stats *stats);

static inline bool stats_count_any(const struct stats *stats)
{
	return stats->waits.count || stats->open_waits.count || stats->holds.count ||
	       stats->counters[COUNT_SAMPLES];
}

/* A profile has locks of both the kernel and programs. */
static inline bool stats_sample_a_program(const struct stats *stats)
{
	return stats->sampled_in && !(stats->sampled_in & SAMPLED_IN_KERNEL);
}

/* Socket locks, percpu-rwsems and RT locks emit lock_acquire and then block, unseen. */
static inline bool stats_holds_include_waiting(const struct stats *stats)
{
	return stats->counters[COUNT_UNCONFIRMED] && !stats->counters[COUNT_CONFIRMED];
}

struct covered_span {
	struct time_span time;
	uint64_t ns; /* less than the span once neighbours were joined to save memory */
};

/* The time covered by holds that arrive in order of their ends. Zeroed means empty. */
struct interval_union {
	uint64_t ns;
	VEC(struct covered_span) spans; /* spans that a hold still open may overlap */
};

/* `overlapped`: another hold is open, and may have begun before this one ended. */
void interval_union_add(struct interval_union *interval_union, struct time_span hold,
			bool overlapped);
void interval_union_free(struct interval_union *interval_union);

/* Adding intervals to stats. */

/* The part of an interval that one row is charged: all of it, one time step's, or one holder's. */
struct share {
	uint64_t length;       /* of the whole interval, for extremes and histograms */
	uint64_t ns, of_ns;    /* `ns` of the interval's `of_ns` inside the window */
	bool counts;	       /* false in later time steps, so that it counts once */
	struct time_span time; /* the span that the row covers */
};

struct accumulator {
	const struct scale *wait_scale, *hold_scale; /* NULL: no histogram */
	bool covers; /* with NEED_HELD_UNION: find the longest-held instance */
	MAP(struct instance_holds) instances; /* by row and lock */
	struct arena arena;
};

/* The scale and all rows' stats must stay in place until accumulator_finish(). */
void accumulator_init(struct accumulator *accumulator, uint32_t needs, const struct scale *scale);
void accumulator_finish(struct accumulator *accumulator);
void accumulator_free(struct accumulator *accumulator);

void accumulator_add_discarded(const struct accumulator *accumulator, struct stats *stats,
			       const struct interval *interval, const struct share *share);
void accumulator_add_any(struct accumulator *accumulator, struct stats *stats,
			 const struct interval *interval, const struct share *share);

static ALWAYS_INLINE void count_closed_hold(const struct accumulator *accumulator,
					    struct stats *stats, const struct interval *hold,
					    const struct share *share)
{
	stats->counters[hold->confirmed ? COUNT_CONFIRMED : COUNT_UNCONFIRMED] += !hold->trylock;
	stats->counters[COUNT_ACQUIRED]++;
	duration_stats_add(&stats->holds, share->length, share->ns, accumulator->hold_scale);
}

static ALWAYS_INLINE void accumulator_add(struct accumulator *accumulator, struct stats *stats,
					  const struct interval *interval,
					  const struct share *share)
{
	if (is_plain_hold(interval) && share->counts && !accumulator->covers)
		count_closed_hold(accumulator, stats, interval, share);
	else
		accumulator_add_any(accumulator, stats, interval, share);
}

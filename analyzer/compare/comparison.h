/*
 * Compares two sets of runs, row by row, and separates changes from noise. The result is plain
 * data: nothing here prints.
 *
 *	comparison_add(...);	for each run; all must have the same keys
 *	comparison_run(...);	fills in `measured`
 *	fail_on_apply(...);	for each rule of a gate
 */
#pragma once

#include "analyzer/compare/claims.h"
#include "analyzer/compare/statistics.h"
#include "analyzer/query/plan.h"

enum { BEFORE, AFTER, SIDES };

/* Runs whose lengths differ by more than this factor may not have done the same work. */
#define MAX_LENGTH_RATIO 1.5

enum change_verdict {
	CHANGE_SAME,
	CHANGE_WORSE,
	CHANGE_BETTER,
	CHANGE_NEW,
	CHANGE_GONE,
	CHANGE_UNCLEAR, /* there are too few runs to tell the change from noise */
	CHANGE_FOLDED,	/* a summary folded too much of the row */
};

/* One measure of one row, or of the total. */
struct change {
	const struct value *cells;     /* laid out as in either side's `sum`; NULL for the total */
	const struct row *rows[SIDES]; /* in each side's `sum`; NULL if absent */
	struct estimate sides[SIDES];  /* over the normalised runs; an absent row counts as 0 */
	struct range ranges[SIDES];    /* bounds on the medians, with all that was set aside */
	struct aside doubt; /* the cause of the widest range of any run, if `is_in_doubt` */
	bool is_in_doubt;
	double weights[SIDES];	   /* the row's time of waiting or holding in a mean run */
	const char *name;	   /* the lock with most of the row's wait time, or NULL */
	const struct row *renamed; /* the row's likely counterpart on the other side, or NULL */
	double p_value;		   /* NAN if not tested */
	enum change_verdict verdict;
	bool is_real;		      /* significant, or with few runs too large to be noise */
	bool is_suspect;	      /* not real, but nearly so */
	bool matters;		      /* large enough to fail a build */
	uint64_t hang_ns;	      /* an unfinished wait far longer than any other, or 0 */
	const struct fail_on *breaks; /* the first rule that the change breaks, or NULL */
};

struct measured {
	const struct measure *measure;
	const struct measure *weight; /* adds up, and so says how much of the total a row is */
	struct change total;
	VEC(struct change) changes; /* the largest first; omits rows that are always 0 */
	VEC(double) values;	    /* per run, for the total and each change: see struct trial */
	double divisor; /* the mean divisor of the runs after; 1 if the measure does not add up */
};

struct compared_run {
	const struct result *input;
	struct rowset rowset;
	double divisor; /* normalises the measures that add up */
};

struct side {
	VEC(struct compared_run) runs;
	struct metadata metadata;
	struct rowset sum;     /* with histograms, if the runs had them */
	double divisors;       /* their sum over the runs */
	struct stats nameless; /* the part of `sum` that lacks symbols */
};

struct comparison_options {
	struct measure_list measures; /* known in all runs */
	double threshold_pct;	      /* a smaller change is `same` */
	/* Thresholds for `matters`. `min_change` is by enum measure_kind, before normalising. */
	double min_change[MEASURE_PERCENT + 1];
	double min_share_pct;
	/* The unit that the divisors count, such as "second", or NULL. */
	const char *per;
};

typedef MAP(const char) part_map;

/* A zeroed comparison is empty. */
struct comparison {
	struct comparison_options options;
	bool follows_renames; /* a renamed row is one change, instead of a gone and a new one */
	struct side sides[SIDES];
	VEC(struct measured) measured; /* one for each measure */
	bool is_tested;		       /* there were enough runs for p-values */
	/* All runs, by the keys and the lock's name; or, if that is a key, the caller. */
	struct rowset parts;
	/* In a comparison by name: nameless locks, by name and the frame outside their caller. */
	struct rowset frames;
	bool has_stacks, has_entries;	  /* what the runs' `frames` came from */
	part_map main_parts, main_frames; /* by row of a side's `sum`: its largest of each */
	MAP(const struct row) renames;	  /* likewise: its counterpart on the other side */
};

/* Adds a run to side `index`, BEFORE or AFTER. Copies the rowset; `input` must stay in place. */
void comparison_add(struct comparison *comparison, size_t index, const struct result *input,
		    const struct rowset *rowset, double divisor);
/* Call after comparison_add(), with a table of that run that has the keys of `parts`. */
void comparison_add_parts(struct comparison *comparison, const struct rowset *finer);
/* The table that follows a nameless lock through a rename, for a comparison by name. */
struct table_request frames_request(void);
void comparison_add_frames(struct comparison *comparison, const struct rowset *table);
/* Each side must have a run. */
void comparison_run(struct comparison *comparison);
void comparison_free(struct comparison *comparison);

/* What is compared without -F. An input may lack some of them. */
struct measure_list usual_measures(uint32_t capabilities);
/* NULL if the measure was not compared. */
struct measured *comparison_find(const struct comparison *comparison,
				 const struct measure *measure);
/* The row's share of the total, from 0 to 100, on the side where that is larger. */
double change_share_pct(const struct measured *measured, const struct change *change);
/* By what fraction the change alone would move the total, from the row's smaller side. */
double change_impact(const struct measured *measured, const struct change *change);
/* "same", "worse" and so on */
const char *change_verdict_name(enum change_verdict verdict);

/*
 * Copies a table, and merges the rows that differ only in an address, since addresses change with
 * each boot or build. Adds those rows to `nameless`.
 */
void copy_without_addresses(struct rowset *copy, const struct rowset *rowset,
			    struct stats *nameless);

/* For this folder only. */

/* Fills in `main_parts` and `renames`. Call it once, before read_changes(). */
void find_renames(struct comparison *comparison);
/* Fills in the total, changes and values of one measure, without judging them. */
void read_changes(struct comparison *comparison, struct measured *measured);

/* Indexes the total and the changes, in the order of `measured->values`. */
static inline struct change *change_at(struct measured *measured, size_t row)
{
	return row ? &measured->changes.items[row - 1] : &measured->total;
}

static inline double change_amount(const struct change *change)
{
	return change->sides[AFTER].median - change->sides[BEFORE].median;
}

/* Infinite for a rise from 0. */
static inline double change_pct(const struct change *change)
{
	double amount = change_amount(change);

	return amount == 0 ? 0 : 100 * amount / change->sides[BEFORE].median;
}

/* The time that tasks waited or spun. */
static inline uint64_t stats_waiting(const struct stats *stats)
{
	return max_u64(add_u64(stats->waits.total, stats->open_waits.total),
		       stats->counters[COUNT_SPIN_NS]);
}

/* 0 for NULL. */
static inline uint64_t row_waiting(const struct row *row)
{
	return row ? stats_waiting(&row->stats) : 0;
}

/* The mean length of a side's runs, or 0 if they have no times. */
static inline uint64_t side_length_ns(const struct side *side)
{
	return side->sum.coverage.capabilities & HAS_TIME
		       ? side->sum.coverage.elapsed_ns / side->runs.count
		       : 0;
}

/* The aggregator: the one sink that sums intervals into rows, for all tables and profiles. */
#pragma once

#include "analyzer/pass/pass.h"
#include "analyzer/table/rowset.h"

struct table_spec {
	struct key_list keys;
	uint32_t needs;	    /* of the measures that will be read */
	struct scale scale; /* of the histograms */
	uint64_t step_ns;   /* of a time key; 0 for about twenty steps */
	bool with_stacks;   /* each row keeps the stack of its longest interval */
	bool with_history;  /* each row, and the total, keeps a wait_history; with `skips_holds` */
	bool skips_nested;  /* even if the keys tell nested waits apart */
	bool skips_holds;
	bool skips_total; /* the total is not read, and would cost as much as the rows */
	bool takes_wait_sums, takes_hold_sums; /* set by shared_sums_plan() */
	bool is_skipped;		       /* no table is made */

	/* If not 0, only this many top rows are named; the others are just counted. */
	size_t top;
	const struct measure *top_by;
	/* If not 0, the table gives up above this many rows, and sets `is_too_large`. */
	size_t max_rows;
	/* If such a table gives up early, it abandons the pass, which is cheaper without it. */
	bool is_detail;

	/* A breakdown has the keys of a parent table, and then at most one more. */
	size_t parent_table, parent_keys; /* its index in the plan, and how many keys it has */
	size_t max_parts;		  /* if not 0, the rows kept under each parent row */
	/*
	 * If not NULL, break down only the first `parent_rows` rows of this table from an earlier
	 * pass.
	 */
	const struct rowset *parent;
	size_t parent_rows;
};

/* The subset of a recording's capabilities that a table with these keys has. */
uint32_t table_capabilities(const struct key_list *by, uint32_t capabilities);

static inline bool table_counts_nested(const struct table_spec *spec)
{
	return key_list_traits(&spec->keys) & KEY_OF_LOCK && !spec->skips_nested;
}

/* The sink's begin() fails if the recording cannot serve a key. Its finish() fills in `out`. */
NEVER_NULL struct sink *aggregate_create(const struct table_spec *spec, struct rowset *out);

/* The id of the first key, for a row that an aggregator made. */
uint64_t aggregate_first_id(const struct row *row);

/* Adds a shared sum to a table. `sample` is any one of the summed intervals. */
void aggregate_add_sum(struct sink *sink, const struct interval *sample, const struct stats *sum);

/*
 * Shared sums. A recording has millions of intervals from few places, and a page or `explain` has
 * several tables. This sink sums intervals once by lock, stack, comm and holder, and adds the sums
 * to each table at the end.
 */

/*
 * Sets `takes_wait_sums` and `takes_hold_sums` in the tables for which sharing is possible and
 * pays.
 */
void shared_sums_plan(struct table_spec *specs, size_t count, uint32_t capabilities);

/* The sink must come before its tables in the pass. */
NEVER_NULL struct sink *shared_sums_create(void);
/* `table` was made by aggregate_create() of `spec`. */
void shared_sums_add_table(struct sink *sink, struct sink *table, const struct table_spec *spec);

/*
 * Finished tables. A rowset has its names resolved, owns its memory and needs no recording, so the
 * rowsets of several recordings can be added up, compared or saved.
 */
#pragma once

#include "analyzer/model/metadata.h"
#include "analyzer/sources/sources.h"
#include "analyzer/table/history.h"
#include "analyzer/table/keys.h"
#include "analyzer/table/measures.h"

/* The parts of a row that few tables have. */
struct row_extras {
	struct value stack;	      /* with -v: the stack of the longest interval */
	struct wait_history *history; /* owned; lost when rowsets are merged */
	uint64_t dropped_parts;	      /* in a breakdown: smaller rows dropped after this row */
};

struct row {
	struct value *cells;	   /* the fields of each key in turn */
	struct row_extras *extras; /* or NULL */
	/* Of a row for one file or one time step; 0 if it covers all that the rowset does. */
	uint64_t elapsed_ns, cpu_ns;
	struct stats stats;
};

struct rowset {
	struct key_list keys;
	const struct field *fields[MAX_FIELDS]; /* what each cell is */
	size_t field_count;

	VEC(struct row *) rows;
	uint64_t dropped_rows, dropped_waits; /* rows below the top, counted and freed */
	struct stats total;		      /* counts each wait once, and no nested wait */
	struct coverage coverage;
	struct wait_history *history; /* of the total; or NULL */
	bool is_skipped;   /* the input cannot serve this optional table, which is empty */
	bool is_too_large; /* the table outgrew its row limit, and is empty */
	bool is_sorted_by_name;
	bool has_one_boot; /* all rows are of one recording, so labels identify rows too */
	uint64_t step_ns;  /* of a time key */

	MAP(struct row) index; /* built when rows are first looked up */
	struct arena arena;
};

void rowset_init(struct rowset *rowset, const struct key_list *by);
void rowset_free(struct rowset *rowset);
/* For a row that is taken out of its rowset. */
void row_free(struct row *row);

/* Returns the row with these cells, or NULL. Labels are compared only within one boot. */
struct row *rowset_find(struct rowset *rowset, const struct value *cells);
/* As rowset_find(), but adds an empty row with a copy of the cells if none exists. */
NEVER_NULL struct row *rowset_row(struct rowset *rowset, const struct value *cells);

/* Merges the labels of two rows of one lock name, with the same result in either order. */
void rowset_merge_name(struct rowset *rowset, struct row *row, const struct value *cells);
/*
 * Adds another recording's rows, which have the same keys. A measure that either lacks becomes
 * unknown.
 */
void rowset_merge(struct rowset *into, const struct rowset *from);

/* Decides whether a row counts. May change the cells and the stats that will be added. */
typedef bool row_filter(const void *context, const struct row *row, struct value *cells,
			struct stats *stats);
/*
 * Adds the rows of `from` to a table with other keys, but not its total. Fields that `from` lacks
 * are unknown. `filter` may be NULL.
 */
void rowset_regroup(struct rowset *into, const struct rowset *from, row_filter *filter,
		    const void *context);

/* Starts a sum by moving the rows of `from`. Rows that differ only in labels are merged. */
void rowset_adopt(struct rowset *into, struct rowset *from);

NEVER_NULL struct row_extras *rowset_extras(struct rowset *rowset, struct row *row);

static inline struct value row_stack(const struct row *row)
{
	return row->extras ? row->extras->stack : VALUE_UNKNOWN;
}

struct value row_measure(const struct rowset *rowset, const struct row *row,
			 const struct measure *measure);

/* The measure of the row at a rank, counted from 1. The rowset must have that many rows. */
double rowset_value_at_rank(const struct rowset *rowset, const struct measure *by, size_t rank);
/* Counts and empties a row that is too small for the top. */
void rowset_drop_row(struct rowset *rowset, struct row *row);
/* Keeps the `count` largest rows, and all with an open wait. Works before rows are named. */
void rowset_keep_top(struct rowset *rowset, const struct measure *by, size_t count);

/* Sorts by time step if `time_first`, by each measure in turn, descending, and then by name. */
void rowset_sort(struct rowset *rowset, const struct measure_list *order, bool time_first);

struct row_range {
	struct row *const *items;
	size_t count;
};

/* Sorts a finished rowset by its first cell alone. */
void rowset_sort_by_name(struct rowset *rowset);
/* The rows whose first cell may be this name: all, unless they were sorted by name. */
struct row_range rowset_near_name(const struct rowset *rowset, const char *name);

/* The index of the cell with this JSON key, or -1. A key named like the field is preferred. */
int rowset_field(const struct rowset *rowset, const char *key);

/* The tables of one input, or of several added up. They outlive the inputs. Zeroed means empty. */
struct result {
	const char *path; /* of the first input, which may be a summary; not owned */
	struct metadata metadata;
	VEC(struct rowset) tables; /* one for each of the plan's */
};

void result_free(struct result *result);
/* Fails if the results are of different sources, which must never be added up. */
MUST_CHECK struct error *result_check_sources(const struct result *sum, const struct result *next);

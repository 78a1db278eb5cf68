/*
 * The building blocks of documents: the notes around a table (notes.c), the columns of a rowset
 * (columns.c), and histogram bins (hist.c).
 */
#pragma once

#include "analyzer/model/metadata.h"
#include "analyzer/table/rowset.h"
#include "report/report.h"

/* Describes the inputs: the head of the JSON, and the heading for people. */
void compose_inputs(struct document *document, const char *command,
		    const struct metadata *metadata);
/* Adds "quality" to the head, and what compose_doubts() does. */
void compose_quality(struct document *document, const struct metadata *metadata);
/* compose_quality() for a gate, which counts open waits instead of leaving them out. */
void compose_gate_quality(struct document *document, const struct metadata *metadata);
/* For people: alerts, and footnotes on what was lost or left out. */
void compose_doubts(struct document *document, const struct metadata *metadata);
struct value quality_value(struct arena *arena, const struct metadata *metadata);

/* The lines that sum up the waits and holds, for people. */
void compose_totals(struct document *document, const struct rowset *rowset);
/* Footnotes on how to read the rows. `shown` lists the measures in the table. */
void compose_caveats(struct document *document, const struct rowset *rowset,
		     const struct measure_list *shown);
/* Notes how many rows are not shown. */
void compose_row_count(struct document *document, size_t shown, size_t all);

/* Where a column's cells come from. */
struct column_source {
	enum {
		FROM_FIELD,
		FROM_BEST_NAME,
		FROM_FIRST_FRAME,
		FROM_OUTER_FRAMES,
		FROM_MEASURE,
		FROM_SHARE,
		FROM_INCLUDES_WAITING,
		FROM_HOLD_MARK,
		FROM_HOLDER_EVIDENCE,
		FROM_SHARE_MARGIN,
		FROM_SAMPLING_ERROR,
		FROM_STACK,
	} from;
	size_t field;
	const struct measure *measure;
	double whole; /* the denominator of a share */
};

/* Adds columns to a document. Zero it, and set the first two members. */
struct table_columns {
	struct document *document;
	const struct rowset *rowset;
	VEC(struct column_source) sources; /* of the cells in the document's first columns */
};

/* The column of a measure. */
struct column measure_column(const struct measure *measure);

/* Adds a column for each distinct field of the keys. */
void columns_add_keys(struct table_columns *layout, bool reversed);
/* A NULL `title` means the measure's own. */
void columns_add_measure(struct table_columns *layout, const struct measure *measure,
			 const char *title, unsigned drop_priority);
/* Adds the measure as a percentage of `whole`, and a bar. Without `key`, only for people. */
void columns_add_share(struct table_columns *layout, const struct measure *measure, double whole,
		       const char *key);
/* Marks the rows whose hold times include waiting. */
void columns_add_hold_mark(struct table_columns *layout);
/* Whether a holder is measured, inferred or only a releaser. */
void columns_add_holder_evidence(struct table_columns *layout);
/* The 95% confidence margin of a share of samples. */
void columns_add_share_margin(struct table_columns *layout);
/* The stacks of -v. */
void columns_add_details(struct table_columns *layout);

/* Whether CSV begins with such columns, of which --by and -F may choose any. */
bool is_header_of_rowset(const char *csv);

/* Fills in the cells of the columns added above; they live as long as the rowset. */
void columns_read(const struct table_columns *layout, const struct row *row, struct value *cells);
/* Prints a document that has no other columns, with its first `count` rows. Frees the sources. */
void columns_print(struct table_columns *layout, struct report *report, size_t count);

/* The JSON values of "by" and "total". */
struct value keys_value(struct arena *arena, const struct key_list *by);
struct value measures_value(struct arena *arena, const struct measure_list *list,
			    const struct stats *stats, const struct coverage *coverage);

struct bin {
	uint64_t from, to; /* half-open */
	uint64_t count;
};

struct distribution {
	VEC(struct bin) bins; /* without gaps; the caller frees them */
	uint64_t below, above;
	uint64_t fullest; /* the highest count, including below and above */
};

/* With a step, all bins of the scale; else powers of two, from the shortest to the longest. */
struct distribution distribution_of(const struct duration_stats *durations,
				    const struct scale *scale);

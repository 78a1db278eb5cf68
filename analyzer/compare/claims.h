/* What the account of an input says about one measure of one row, for both gates. */
#pragma once

#include "analyzer/compare/rows.h"

/* One measure of a row, of the total, or of any unlisted row that matches some patterns. */
struct subject {
	const struct metadata *metadata;
	const struct account *account; /* that of the metadata, or the whole one */
	struct rowset *table;
	const struct measure *measure;
	const struct value *cells;   /* of a row, which need not be listed; or NULL */
	const char *const *patterns; /* without cells: one for each key, or NULL for the total */
	struct stats unnamed;	     /* from rows_that_may_be(); the caller frees it */
	bool is_one_of_many;	     /* the rule is about all locks, and not this one */

	/* In a comparison, what the other side set aside too, times `scale`, is no change. */
	const struct account *other_side;
	double scale;
};

/* Adds the entries that bear on the subject to a zeroed account, without copying their strings. */
void subject_account(const struct subject *subject, struct account *out);
/* The measure with these intervals added. What is unknown or not listed counts as 0. */
double subject_measure(const struct subject *subject, struct loads added);

struct range {
	double low, high;
};

/* With all that is set aside and has a bound. If that widens the range, `why` is the largest. */
struct range subject_range(const struct subject *subject, struct aside *why);

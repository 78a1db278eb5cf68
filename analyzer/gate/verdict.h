/* What both gates share: verdicts, the quality that an input must have, and limits. */
#pragma once

#include "analyzer/compare/rows.h"
#include "analyzer/explain/evidence.h"
#include "base/units.h"

enum verdict { VERDICT_PASS, VERDICT_UNKNOWN, VERDICT_FAIL };

/* "pass", "unknown" or "fail" */
const char *verdict_name(enum verdict verdict);

/* False if the input is too damaged to judge; the causes are added to `reasons`. */
bool input_quality_suffices(const struct result *result, const struct quality_limits *limits,
			    struct strlist *reasons);
/* False if the table lacks the measure; the cause is added to `reasons`. */
bool table_has_measure(const char *path, const struct rowset *rowset, const struct measure *measure,
		       struct strlist *reasons);

/* Appends the tables of evidence, by which a failure is explained. */
void gate_plan_evidence(struct plan *plan);

/* The limits of gates as people write them: "< 2ms", ">= 5,000", "> 20%". */

enum relation { RELATION_UNDER, RELATION_AT_MOST, RELATION_OVER, RELATION_AT_LEAST };

/* Returns the text after "<", "<=", ">" or ">=", or NULL if it starts with none. */
const char *relation_scan(const char *text, enum relation *relation);
const char *relation_symbol(enum relation relation);
bool relation_holds(double value, enum relation relation, double limit);

/* A time in nanoseconds, a count, or a percentage, whose sign may be left out. */
MUST_CHECK struct error *limit_parse(const char *text, enum measure_kind kind, double *amount);
struct formatted limit_format(double amount, enum measure_kind kind);

static inline const char *after_spaces(const char *text)
{
	return text + strspn(text, " \t");
}

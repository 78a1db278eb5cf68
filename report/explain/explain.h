/* The document of `explain`, and its findings for the page. */
#pragma once

#include "analyzer/explain/findings.h"
#include "analyzer/gate/diff.h"
#include "report/report.h"

/* Adds the commands that dig further into a finding. */
typedef void finding_steps(struct report *report, const struct finding *finding,
			   struct strlist *commands);

MUST_CHECK struct error *report_explain(struct report *report, finding_steps *suggest);

/*
 * Explains a result that has evidence_plan()'s tables from index `first`, and takes those tables.
 * `out` gets an object with "verdict", a list of sentences, and "findings", the
 * rows of explain's JSON, each also with a "title" and "lines" of { "label", "text" }.
 */
MUST_CHECK struct error *explain_result(struct report *report, const struct plan *plan,
					struct result *result, size_t first, struct arena *arena,
					struct value *out);

/* Adds sections on what changed in the locks that fail a rule, or else in the worst regression. */
void explain_worst_change(struct document *document, const struct diff *diff);

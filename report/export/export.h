/* Exports for third-party viewers. Write errors stay in the stream. */
#pragma once

#include "analyzer/views/views.h"
#include "report/report.h"

extern const char pprof_signature[], folded_signature[], chrome_signature[];

/* Writes pprof, folded stacks or a Chrome trace, as the format of the report says. */
MUST_CHECK struct error *report_export(struct report *report);

/* Runs the plan, and writes Chrome's trace JSON meanwhile. */
MUST_CHECK struct error *export_chrome(struct report *report, struct plan *plan,
				       enum profile_kind kind, struct result *result);

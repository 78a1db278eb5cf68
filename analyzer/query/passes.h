/* The steps by which a recording answers a plan. Private to this folder. */
#pragma once

#include "analyzer/query/run.h"

/* Fills in the tables and the metadata, with as many passes as the tables' size calls for. */
MUST_CHECK struct error *passes_run(struct input *input, const struct plan *plan,
				    struct input_plan *definite, struct result *out);

/* A gate's tables have one source. Unless --source chose it, the others must not hide a failure. */
void set_other_sources_aside(struct input *input, const struct query *query,
			     struct metadata *metadata);

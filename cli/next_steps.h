/* The commands that dig into the top row of a default report. */
#pragma once

#include "cli/session.h"

/* The rowset must be sorted. */
void suggest_next_steps(const struct session *session, const struct rowset *rowset,
			struct document *document);

/* What the rows of `diff` and `check` open to on the page; report/page/types.d.ts has the shapes.
 */
#pragma once

#include "analyzer/compare/comparison.h"
#include "report/printer.h"

/* Call it for each row that is printed, in order. It does nothing unless the format is HTML. */
void chart_change(struct document *document, const struct print_options *options,
		  const struct comparison *comparison, const struct measure *measure,
		  const struct change *change);

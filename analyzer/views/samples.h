/* Turns the events of one type into moments that the filters and a grouping can take. */
#pragma once

#include "analyzer/table/keys.h"

struct samples;

/*
 * `event` NULL: the most frequent event that is no tracepoint. Attach the grouping, with the same
 * keys, after this. The analysis owns the result.
 */
MUST_CHECK struct error *samples_attach(struct analysis *analysis, const char *event,
					const struct key_list *by, struct samples **out);

const struct event_type *samples_type(const struct samples *samples);

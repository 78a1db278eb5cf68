/*
 * On a big host, each event's lock, task and stack lie somewhere else in memory, and waiting for
 * them one by one takes most of the time. This asks for them a few events ahead.
 */
#pragma once

#include "analyzer/analysis.h"

enum {
	LOOKAHEAD_GROUP = 16
};

/* While all fits into the caches, looking ahead is only more work. */
static inline bool lookahead_pays(const struct analysis *analysis)
{
	return analysis->locks.all.count + analysis->tasks.by_tid.count +
		       analysis->stacks.all.count >
	       20000;
}

/* Call it before each group of events, with all that are left. It changes nothing. */
void lookahead(const struct analysis *analysis, const struct event *events, size_t count);

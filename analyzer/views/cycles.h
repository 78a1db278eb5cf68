/* Cycles in a directed graph. */
#pragma once

#include "base/vec.h"

/* Nodes are numbered from 0. */
struct arc {
	uint32_t from, to;
};

/*
 * Visits, once each, a shortest cycle through every arc that lies on one; all cycles could be
 * exponentially many. A cycle is given as indexes of arcs, in order. Returns false if it gave up,
 * after a thousand cycles or some seconds' work.
 */
bool cycles_find(const struct arc *arcs, size_t arc_count, size_t node_count,
		 void (*visit)(void *context, const uint32_t *cycle, size_t length), void *context);

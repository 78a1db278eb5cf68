/* Folding a summary's smaller thread names before its rows are made, which a big host needs. */
#pragma once

#include "analyzer/summary/summary.h"

struct comm_load {
	uint32_t comm;
	bool hangs;
	struct loads loads;
};

/* A sink that computes what loads_of() would give for each comm's rows of a summary. */
struct comm_loads {
	struct sink sink;
	struct pass *pass;
	VEC(struct comm_load) by_comm;
	size_t min_rows; /* of the summary, if nothing is folded */
	uint64_t *seen;  /* a bit for each hash of a comm and a class */
};

struct comm_loads comm_loads_sink(void);
void comm_loads_free(struct comm_loads *all);
/* Sets the trace's `shown_comms`, so that the key `comm` tells only the heaviest apart. */
void comm_loads_hide_small(struct comm_loads *all, struct trace *trace);
/* Records how much of any one comm the trace's `shown_comms` hide. */
void comm_loads_note_hidden(const struct comm_loads *all, const struct trace *trace, struct folding *folding);

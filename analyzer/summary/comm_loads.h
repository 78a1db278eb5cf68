/* Folding a summary's smaller thread names before its rows are made, which a big host needs. */
#pragma once

#include "analyzer/summary/summary.h"

struct comm_load {
	uint32_t comm;
	uint32_t min_rows;
	bool hangs;
	struct loads loads;
};

/* A sink that computes what loads_of() would give for each comm's rows of a summary. */
struct comm_loads {
	struct sink sink;
	struct pass *pass;
	VEC(struct comm_load) by_comm;
	size_t min_rows;      /* of the summary, if nothing is folded; with `counts_rows` */
	uint64_t *seen;	      /* a bit for each hash of a comm and a class */
	VEC(uint64_t) hashes; /* of the names, by id */
};

struct comm_loads comm_loads_sink(bool counts_rows);
void comm_loads_free(struct comm_loads *all);
/* Sets the trace's `shown_comms` to hide all but the heaviest comms, up to `rows` min_rows. */
void comm_loads_hide_small(struct comm_loads *all, struct trace *trace, size_t rows);
/* Records how much of any one comm the trace's `shown_comms` hide. */
void comm_loads_note_hidden(const struct comm_loads *all, const struct trace *trace,
			    struct folding *folding);

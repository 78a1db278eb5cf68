/* What an explanation rests on: a few tables by name for each source of the inputs, and hangs. */
#pragma once

#include "analyzer/explain/fleet.h"
#include "analyzer/explain/hangs.h"
#include "analyzer/query/plan.h"
#include "analyzer/query/run.h"

/*
 * Tables by lock name. All but the first may be skipped, and the last two always are in a sum of
 * several inputs.
 */
enum evidence_table {
	EVIDENCE_LOCKS,
	EVIDENCE_WAITERS, /* who waits, in which mode and on which stack */
	EVIDENCE_HOLDERS, /* who holds, on which stack, and for which reason */
	EVIDENCE_INSTANCES,
	EVIDENCE_STEPS,
	EVIDENCE_TABLES,
};

/* The measures of EVIDENCE_LOCKS. */
#define EVIDENCE_MEASURES                                                                          \
	"wait_total,contended,failed,wait_avg,wait_p99,wait_max,open_waits,open_max,waiters_max,"  \
	"spin_total,spin_pct,runnable_total,handover_total,holds,hold_total,hold_max,"             \
	"hold_off_cpu_total,samples"

/* Appends the tables to a plan. */
void evidence_plan(struct plan *plan);
/* Adds another input's tables. A measure that only one input has becomes unknown. */
void evidence_tables_merge(struct rowset into[EVIDENCE_TABLES],
			   const struct rowset from[EVIDENCE_TABLES]);

/* Whether costs are nanoseconds. Else they count waits or samples. */
bool cost_is_time(const struct rowset *table);
/* What a row's locks cost: waiting, open waits included, or a profile's estimate of spinning. */
uint64_t cost_of(const struct rowset *table, const struct stats *stats);
/* Unknown if the table has no such field. */
struct value cell_of(const struct rowset *table, const struct row *row, const char *field);

struct source_evidence {
	const struct source *source;
	bool is_extra; /* no input's default source: it adds only the locks that one lacks */
	struct rowset tables[EVIDENCE_TABLES];
	uint64_t busy_ns;		   /* of its account */
	VEC(struct blocked_tasks) blocked; /* one for each input with a hang or a long freeze */
};

/* Whether a row's locks are a program's, not the kernel's. A CPU profile has rows of both. */
static inline bool is_program_lock(const struct source_evidence *from, const struct row *row)
{
	return from->source->user || stats_sample_a_program(&row->stats);
}

/* Zeroed means empty. */
struct evidence {
	struct metadata
		metadata; /* of each input's default source, with the warnings of all sources */
	VEC(struct source_evidence) sources;
	struct fleet fleet; /* from evidence_gather() only */
	uint64_t start_ns;  /* of a lone recording, since 1970; 0 if unknown */
};

/* Reads each input once, and a recording again for a hang or for another source. */
MUST_CHECK struct error *evidence_gather(struct inputs *inputs, const struct plan *asked,
					 struct evidence *out);

/* As evidence_gather(), for a result that has evidence_plan()'s tables from index `first`. */
MUST_CHECK struct error *evidence_take(struct inputs *inputs, const struct plan *plan,
				       struct result *result, size_t first, struct evidence *out);
void evidence_free(struct evidence *evidence);

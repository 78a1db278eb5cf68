/*
 * What is known about one recording under one source: its tasks, locks and stacks, and their names.
 *
 * A trace outlives the passes over it. Ids and pointers hold from one pass to the next, and what
 * has been named stays named.
 */
#pragma once

#include "analyzer/model/capabilities.h"
#include "analyzer/model/lock_names.h"
#include "analyzer/model/observed.h"
#include "analyzer/model/tasks.h"

struct source;

struct trace {
	/* Whoever makes the trace sets and owns these. Only unwinding reads the recording. */
	struct recording *recording;
	const struct recording_info *info;
	struct symbols *symbols;
	const struct source *source; /* NULL if the recording has no lock events */
	uint32_t capabilities;
	bool programs_in_passing; /* the user did not ask for their frames */

	struct tasks tasks;
	struct locks locks;
	struct row_names row_names;
	struct stacks stacks;
	struct gaps gaps;
	VEC(uint32_t) shown_comms; /* by comm: another that the key `comm` gives for it, or 0 */
	/* What a source has learnt of the whole recording, or NULL. */
	void *survey;
	void (*free_survey)(void *survey);
	struct strlist warnings; /* without the path */
};

void trace_init(struct trace *trace, const struct stack_options *stack_options);
void trace_free(struct trace *trace);

/* The text behind an id in the recording's names, or NULL for 0. */
static inline const char *trace_name(const struct trace *trace, uint32_t id)
{
	return interned_text(trace->info->names, id);
}

/* The id of the lock's name, or else of the interval's class. */
static inline uint32_t trace_lock_name(struct trace *trace, const struct interval *interval)
{
	return row_names_of(&trace->row_names, &trace->locks, interval);
}

/* The length of the recording inside a window. */
static inline uint64_t trace_elapsed(const struct trace *trace, struct time_span window)
{
	return span_clip(window, trace->info->first_time, trace->info->last_time);
}

/* Whether a lockdep name is that of a map that excludes nobody, and was never contended here. */
bool trace_is_annotation(const struct trace *trace, uint32_t name);

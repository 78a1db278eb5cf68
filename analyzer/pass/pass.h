/*
 * One pass over a trace: events go to a matcher, whose intervals go through the filters to sinks.
 *
 * A pass does not derive what its query needs; query/plan.c does.
 */
#pragma once

#include "analyzer/filter/filter.h"

/* A query serves any number of inputs. A zeroed query selects everything but annotations. */
struct query {
	struct match_options match;
	struct filters filters;
};

struct pass;

/* A consumer of intervals, embedded in a table or a view. Only `destroy` is required. */
struct sink {
	uint32_t needs; /* of a view; the plan drops those that an input cannot serve */

	/* Called before the first event. May set the other hooks, or refuse the recording. */
	struct error *(*begin)(struct sink *sink, struct pass *pass);

	/* Receives the intervals that pass the filters, ordered by their end. */
	void (*interval)(struct sink *sink, const struct interval *interval);
	bool skips_waits, skips_plain_holds; /* the pass does not call `interval` for them */
	/*
	 * Receives every wait that was not discarded; `selected` says whether it passes the
	 * filters.
	 */
	void (*any_wait)(struct sink *sink, const struct interval *wait, bool selected);
	/* Forwarded from struct matcher_output. Only `discarded` is filtered. */
	void (*discarded)(struct sink *sink, const struct interval *interval);
	void (*owner_span)(struct sink *sink, const struct owner_span *span);
	void (*reason_span)(struct sink *sink, const struct lock *lock, const struct task_ref *who,
			    struct time_span time, enum reason reason);
	void (*attempt)(struct sink *sink, const struct interval *wanted);
	void (*watched_hold)(struct sink *sink, const struct interval *hold, bool is_certain);
	/* Forwarded too, but only to a pass's sole sink. */
	bool (*wants_blames)(struct sink *sink, const struct interval *wait);

	/* Receives `event_kinds` before they are matched, with stacks for `stack_kinds`. */
	void (*event)(struct sink *sink, const struct event *event);
	uint64_t event_kinds, stack_kinds;

	/* After the last event, while the matcher can be asked what is still open. */
	void (*last_event)(struct sink *sink);
	/* After the last interval, when labels are settled. The pass ends here; the trace stays. */
	void (*finish)(struct sink *sink);
	/* Called by the sink's creator, through sinks_free(). */
	void (*destroy)(struct sink *sink);
};

typedef VEC(struct sink *) sink_list;

void sinks_free(sink_list *sinks);

/* What sinks may read of their pass. */
struct pass {
	struct trace *trace;
	const struct query *query;
	struct time_span window;
	uint32_t capabilities; /* the trace's, adjusted by pass_take_samples() */
	struct matcher *matcher;
	uint64_t now;		 /* the time of the events being matched */
	size_t rows;		 /* that its tables have made */
	size_t provisional_rows; /* of those, the ones that await a lock's name */
	bool is_abandoned;	 /* set by a sink: the pass ends at once, and finishes no sink */
	bool counts_all_names;	 /* set after begin() if the pass will call row_names_add_all() */
};

/* Runs the pass. Unless it is abandoned, adds the recording and its quality to `metadata`. */
MUST_CHECK struct error *pass_run(struct trace *trace, const struct query *query, uint32_t needs,
				  const sink_list *sinks, struct metadata *metadata);

/* The rest is for sinks. */

/* An error that says what to record, unless the pass has all these capabilities. */
MUST_CHECK struct error *pass_require(struct pass *pass, uint32_t capabilities, const char *asker);
/*
 * Reads only these spans of time, if the matcher allows it. Call it once, from the begin() of a
 * pass's sole sink. Intervals outside the spans are lost, and the pass's metadata is meaningless.
 */
void pass_read_only(struct pass *pass, gap_list *spans);
/*
 * From begin(), in a pass after the first: leaves out the intervals of the locks that `is_wanted`
 * rejects. The decoders drop their events where the matcher allows it; otherwise only the work on
 * their stacks and holders is saved. The pass's metadata is meaningless.
 */
void pass_keep_locks(struct pass *pass, bool (*is_wanted)(void *context, struct lock *lock),
		     void *context);
/* Stops reading events, as when `| head` has closed the output. */
void pass_cancel(struct pass *pass);
/* Whether the filters would pass an interval. */
bool pass_selects(struct pass *pass, const struct interval *interval);

/* From begin(): makes the tables that begin later count samples of this type, not intervals. */
void pass_take_samples(struct pass *pass, const struct event_type *type);
/* An event as a zero-length interval, with its context, its stack and the value of --while. */
struct interval pass_sample_at(struct pass *pass, const struct event *event);
/* Hands a sample to the filters and the sinks. */
void pass_deliver(struct pass *pass, const struct interval *interval);

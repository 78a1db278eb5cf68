/*
 * The matcher turns events into waits and holds. It knows nothing of filters or tables, and leaves
 * the meaning of each event to the trace's source. A trace has one matcher at a time.
 *
 *	matcher_create(...);
 *	matcher_feed(...);	events in time order, from a stream or an array
 *	matcher_end_input(...);	the open intervals can be inspected now
 *	matcher_finish(...);	delivers them with OUTCOME_OPEN
 */
#pragma once

#include "analyzer/model/trace.h"

/* Options that change how events become intervals, as opposed to which intervals are selected. */
struct match_options {
	const struct source *source; /* NULL: the first that the recording has */
	bool annotations;
	uint64_t idle_types; /* BIT(enum lock_type): idle waits of these types count as waits */
	struct stack_options stack;
};

/*
 * Who held a lock during a part of the time for which it was awaited.
 *
 * Readers share their time. Each read phase, in which the set of readers does not change, is
 * reported first, as a span without a holder. A reader's own span follows, and sums its shares of
 * those phases.
 */
struct owner_span {
	const struct lock *lock;
	const struct task_ref *holder; /* valid for the call */
	uint64_t from, to;
	uint64_t ns;
	uint32_t readers;	/* of a read phase: how many share it */
	uint32_t last_odd;	/* of a read phase: readers up to this number get 1 ns more */
	uint32_t reader_number; /* of a reader: from 1, in order of arrival; else 0 */
	uint64_t round_from;	/* of a reader: no later reader's span begins before this */
	bool shared;
};

/* The consumer embeds this struct. All hooks but the first are optional. */
struct matcher_output {
	/* Intervals come in the order of their ends. None spans a loss. */
	void (*interval)(struct matcher_output *output, const struct interval *interval);
	/* Only with NEED_HOLDERS. The spans of one lock come in the order of their ends. */
	void (*owner_span)(struct matcher_output *output, const struct owner_span *span);
	/* Only with NEED_REASONS: what a holder was doing, or that a waiter had no CPU. */
	void (*reason_span)(struct matcher_output *output, const struct lock *lock,
			    const struct task_ref *who, struct time_span time, enum reason reason);
	/* Whether a wait that is ending needs its blames, which cost a step for each holder. */
	bool (*wants_blames)(struct matcher_output *output, const struct interval *wait);
	/* An actor starts an acquisition that may block. `wanted` is still open. */
	void (*attempt)(struct matcher_output *output, const struct interval *wanted);
	/* A hold given to matcher_watch_hold() has ended; `is_certain` if it really was a hold. */
	void (*watched_hold)(struct matcher_output *output, const struct interval *hold,
			     bool is_certain);
	/* An interval spans a loss, or may have ended unrecorded: its length is an upper bound. */
	void (*discarded)(struct matcher_output *output, const struct interval *interval);
	/* Decides `in_condition` of an open interval as it starts. */
	bool (*in_condition)(struct matcher_output *output, const struct interval *interval);
};

/* Totals are clipped to the window. `needs` are those of the plan. */
NEVER_NULL struct matcher *matcher_create(struct trace *trace, const struct match_options *options,
					  uint32_t needs, struct time_span window,
					  struct matcher_output *output);
void matcher_destroy(struct matcher *matcher);

/* The events and stacks that the matcher needs. */
struct event_request matcher_request(const struct matcher *matcher);
void matcher_feed(struct matcher *matcher, const struct event *events, size_t count);
/* Whether a lock's intervals come out the same without the events of other locks and times. */
bool matcher_can_skip_events(const struct matcher *matcher);
/* After skipped events, in which anything that is open may have ended. */
void matcher_abandon_all(struct matcher *matcher, uint64_t now);
/* Fails if the locks, tasks or open intervals have grown beyond any real host's. */
MUST_CHECK struct error *matcher_check_limits(const struct matcher *matcher);
void matcher_end_input(struct matcher *matcher);
void matcher_finish(struct matcher *matcher);
/* For a pass that counts all samples itself: no estimates of spinning, nor their warnings. */
void matcher_turn_off_estimates(struct matcher *matcher);
/* What the matcher has had to leave out so far. */
const struct quality *matcher_quality(const struct matcher *matcher);
const struct account *matcher_account(struct matcher *matcher);

/* BIT(enum lock_type) of the waits whose locks showed no release, and so have unknown holds. */
uint32_t matcher_unreleased_types(const struct matcher *matcher);

/* The task and context of an event, without a stack. */
struct task_ref matcher_task_ref(struct matcher *matcher, const struct event *event);

/*
 * The functions below describe the present moment. Their intervals are open, and valid until the
 * next event. Walk at most MAX_WALK_DEPTH intervals of an actor, or a damaged recording makes the
 * walks quadratic.
 */
enum { MAX_WALK_DEPTH = 128 };

/* What an actor holds, awaits or has asked for, newest first; NULL after the last. */
const struct interval *matcher_newest_open(const struct task_ref *who);
const struct interval *matcher_older_open(const struct interval *open);
/* Who waits for a lock, oldest first; NULL after the last. */
const struct interval *matcher_first_waiter(const struct lock *lock);
const struct interval *matcher_next_waiter(const struct interval *wait);

/* Whether the actor holds or awaits the lock, as far as the events so far show. */
bool matcher_is_held(struct matcher *matcher, const struct interval *open, uint64_t now);
bool matcher_is_awaited(const struct matcher *matcher, const struct interval *open, uint64_t now);
/* Before the first event. Unless the source sees all holds, this reads the recording once more. */
MUST_CHECK struct error *matcher_find_holds(struct matcher *matcher);
/* After matcher_find_holds(): what the actor holds, newest first, also if that is only inferred. */
size_t matcher_list_holds(struct matcher *matcher, const struct task_ref *who, uint64_t now,
			  const struct interval *held[MAX_WALK_DEPTH]);
bool matcher_is_annotation(struct matcher *matcher, const struct lock *lock);
/* Asks for a call of `watched_hold` when this hold is over. */
void matcher_watch_hold(const struct interval *hold);

/* The thread that is blamed for the largest part of a wait. */
struct main_holder {
	const struct task_ref *holder; /* with the stack of its largest blame; NULL if unknown */
	uint64_t ns;		       /* the sum of that thread's blames */
	uint64_t unexplained_ns;       /* with no known holder */
};

/* Requires NEED_HOLDER_TASKS. Every view that names a single holder uses this. */
struct main_holder main_holder_of(const struct interval *wait);

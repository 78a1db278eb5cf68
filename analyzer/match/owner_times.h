/*
 * Who has held one lock while it was awaited, as running sums.
 *
 * Each holder has an account with its total so far, and the totals that it had when the present
 * waiters began. A wait's blames are differences of those, so they cost one search for each
 * distinct holder, however many holds went by and however many others wait.
 */
#pragma once

#include "analyzer/match/steps.h"

struct reader_share {
	uint64_t from;
	uint64_t each_before; /* reader_shares.each_ns when the reader joined */
	/* A node of the Fenwick tree, which covers a run of readers that ends with this one. */
	uint32_t present;
	uint64_t odd_ns;
};

/*
 * Splits time evenly among the readers of one lock, without a step for each reader.
 *
 * Readers are numbered from 1 in order of arrival. The share that all get is one running sum. The
 * remainder of each division goes to the earliest readers, 1 ns each; a Fenwick tree finds and
 * counts them in logarithmic time. A round lasts until all are credited and numbered anew.
 */
struct reader_shares {
	VEC(struct reader_share) all;
	uint32_t present;
	uint32_t writers; /* an upper bound of those waiting; only they wait for readers */
	uint64_t each_ns;
	struct time_span round; /* from its first split to the end of its last */
};

/* Returns the reader's number. It shares in the splits from now on; the next begins at `from`. */
uint32_t reader_shares_join(struct reader_shares *shares, uint64_t from);
/* A reader must be present. Returns the last number that got an odd nanosecond, or 0. */
uint32_t reader_shares_split(struct reader_shares *shares, struct time_span time);
/* Returns the sum of the reader's shares. */
uint64_t reader_shares_leave(struct reader_shares *shares, uint32_t number);

/* What an account is kept for. Without NEED_REASONS, only the holder is stored. */
struct charge {
	struct task_ref holder;
	struct why why;
	bool in_stall;
};

/* The waiting that holders caused while many tasks were at the lock. */
struct crowd {
	number_map indexes; /* by name and cgroup */
	VEC(uint64_t) caused;
	uint64_t total;
};

struct owner_times {
	struct matcher *matcher;
	const struct lock_state *lock;
	struct owner_times *next, **link; /* in the matcher's list of awaited locks */

	uint64_t taken[2], waiting[2]; /* acquisitions so far and present waiters, by `shared` */

	/* The lock is stalled while a waiter is runnable, and has no CPU. */
	struct history stalls; /* STATE_WOKEN, or else STATE_UNKNOWN */
	uint32_t stalled_waiters;
	uint64_t stalled_since, stalled_ns;

	MAP(struct holder_time) accounts;
	struct holder_time *newest[2]; /* the last to be credited, by `shared` */
	uint64_t turns;
	struct reader_shares readers; /* the time that no account has been credited with yet */
	struct crowd crowd;
	size_t credit_count, prune_at;
};

/* Joins the matcher's `awaited`, until it is destroyed. */
NEVER_NULL struct owner_times *owner_times_create(struct matcher *matcher,
						  const struct lock_state *lock);
void owner_times_destroy(struct owner_times *owner_times);

/*
 * Credits `ns` of `time` to a holder, which is interned. Calls come in the order of time.to. A wait
 * that the holder blocks may start inside `time` only if `ns` is all of it.
 */
void owner_times_credit(struct owner_times *owner_times, const struct task_ref *holder, bool shared,
			struct time_span time, uint64_t ns, const struct open_lock_list *waiters);

/*
 * Appends what each holder was credited since the wait's start, unless all of that came after its
 * end. A waiting reader is not blamed on readers.
 */
void owner_times_blame(const struct owner_times *owner_times, const struct interval *wait,
		       blame_list *blames);

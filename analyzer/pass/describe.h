/* What a report says about a recording, apart from its intervals. */
#pragma once

#include "analyzer/match/matcher.h"

/* Adds the recording, its events, its losses and its warnings to metadata that has none. */
void trace_describe(struct trace *trace, struct metadata *metadata);
/* Replaces the warnings with the present ones: naming a frame after the pass can raise more. */
void trace_update_warnings(struct trace *trace, struct metadata *metadata);

/* Sums over a pass's intervals, for its account (tally.c). Zero it, and set the first member. */
struct tally {
	bool seeks_recorder; /* looks for perf's own locks */
	uint64_t waiters, waits, shortest_ns;
	VEC(bool) has_waited; /* by task id */
	VEC(uint8_t) stacks;  /* enum cached_answer, by stack id: whether it is perf's own */
	MAP(struct lock_tally) locks;
	struct arena arena;
};

/* Takes the selected waits. */
void tally_wait(struct tally *tally, const struct interval *wait, uint64_t inside_ns);
/* Takes every interval, if the source shows only some holds. */
void tally_unseen_hold(struct tally *tally, const struct interval *interval, bool is_selected);
/* Takes the selected intervals, if probes record a program's every hold. */
void tally_probed(struct tally *tally, const struct interval *interval);
void tally_finish(const struct tally *tally, struct trace *trace, uint64_t elapsed_ns,
		  struct account *account);
void tally_free(struct tally *tally);

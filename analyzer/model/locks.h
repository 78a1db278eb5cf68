/* Lock instances: each is an address with the lockdep name that it has at the time, if any. */
#pragma once

#include "analyzer/model/interval.h"
#include "analyzer/model/stacks.h"

enum { FIRST_USES = 4 }; /* uses stored inline; few locks have more */

/* How often a lock had a use: see lock_evidence.h. */
struct use_vote {
	uint32_t use, count;
};

struct lock {
	uint64_t address;
	uint32_t id;	   /* from 1, in order of first appearance */
	uint32_t name;	   /* lockdep's, or 0 */
	uint32_t space;	   /* the address space in which to look up a program's lock */
	uint32_t class;	   /* once `looked_up`: the name or the symbol, or 0 */
	uint32_t row_name; /* once `is_counted` in struct row_names: its own name, or 0 */
	bool looked_up, is_counted;
	bool user;	     /* the lock is a program's */
	bool is_left_out;    /* of the current pass: see pass_keep_locks() */
	bool affects_others; /* one of its events has a bearing on a wait for another lock */
	uint32_t longest_us; /* see lock_note_length() */

	struct lock_state *state; /* private to the matcher of the current pass */
	/* Without a lockdep name, a lock is labelled and named from these votes. */
	struct histogram *more_votes; /* by use, for those that `votes` has no room for */
	struct use_vote votes[FIRST_USES];
};

struct locks {
	struct interner *names;
	struct symbols *symbols;
	const struct recording_info *info;
	const char *catalogue_path; /* of --catalogue, or NULL */
	const char *only_name;	    /* of all locks, if the source traces only one kind */
	struct strlist *warnings;   /* the trace's */
	MAP(struct lock) current;   /* by address and scope */
	MAP(struct lock) renamed;   /* by address and name, for addresses that had several */
	VEC(struct lock *) all;
	struct lock_state *first_state; /* the initial `state` of a new lock */
	struct lock_evidence *evidence; /* these three are NULL until they are needed */
	struct catalogue *catalogue;
	struct lock_name *inferred; /* by id less one */
	size_t inferred_count;
	MAP(struct spacing) spacings; /* of per-CPU locks, by name */
	bool labels_settled;
	struct arena arena;
};

void locks_free(struct locks *locks);
NEVER_NULL struct lock *locks_add(struct locks *locks, uint64_t address, uint64_t scope,
				  uint32_t name);

/*
 * Keeps an upper bound on the length of the lock's waits and holds, counted from the lock call. A
 * later pass starts that much earlier, to see all that was open at a given time.
 */
static inline void lock_note_length(struct lock *lock, uint64_t ns)
{
	if (UNLIKELY(ns >= (uint64_t)lock->longest_us * 1000))
		lock->longest_us = (uint32_t)min_u64(ns / 1000 + 1, UINT32_MAX);
}

/* `scope` separates equal addresses of different processes; it is 0 for the kernel. */
static inline struct lock *locks_get(struct locks *locks, uint64_t address, uint64_t scope,
				     uint32_t name)
{
	struct lock *lock = map_get(&locks->current, address, scope);

	return LIKELY(lock && lock->name == name) ? lock : locks_add(locks, address, scope, name);
}

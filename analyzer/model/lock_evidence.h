/*
 * The evidence from which locks without a lockdep name are named. Private to this folder.
 *
 * A use is a class together with the call that took or released a lock. Distinct uses are few, so a
 * lock keeps only a count for each.
 */
#pragma once

#include "analyzer/model/histogram.h"
#include "analyzer/model/lock_names.h"
#include "symbols/catalogue.h"

/* The call of a primitive that a stack shows. */
struct lock_site {
	struct lock_call call;
	uint32_t id;
	bool is_inner; /* the wait was for the spinlock inside the lock that the call names */
};

struct lock_use {
	uint32_t class;		      /* 0 for a release */
	const struct lock_site *site; /* or NULL */
	const char *name;	      /* if the lock's type alone determines it */
	bool is_local;		      /* the caller takes the per-CPU lock of its own CPU */
};

/* A running majority vote. */
struct cpu_vote {
	uint64_t lead;
	int cpu;
};

struct lock_evidence {
	VEC(struct lock_use) uses; /* a lock's `votes` index these, from 1 */
	number_map use_ids;
	struct stack_use without_stack;
	MAP(struct lock_site) sites;

	MAP(struct cpu_vote) cpus; /* by lock */
};

/* `stack` may be NULL, and `cpu` is -1 if it is unknown. */
void lock_evidence_add(struct locks *locks, struct lock *lock, struct stack *stack,
		       enum lock_type type, uint32_t class, int cpu);

/* Whether the lock's address is real: neither made up nor hashed. */
static inline bool lock_has_place(const struct locks *locks, const struct lock *lock)
{
	return lock->address && !locks->info->machine.hashed_addresses;
}

struct counted_use {
	const struct lock_use *use;
	uint64_t count;
};

/* Steps through a lock's uses, in no order, from a position of 0. */
bool lock_next_use(const struct locks *locks, const struct lock *lock, size_t *position,
		   struct counted_use *next);

#define RUN_QUEUE_LOCK "rq.__lock"

/* Each lock's name, by its id less one, in the locks' arena. Needs settled labels. */
NEVER_NULL struct lock_name *locks_infer_names(struct locks *locks);

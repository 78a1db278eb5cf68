/*
 * Classes, labels and names of locks.
 *
 * The class of an interval is its lock's lockdep name; else the symbol around the lock; else its
 * type and its caller. So a class is known at once. The label and the origin of an instance depend
 * on all intervals of the recording, and are settled once, after a whole pass.
 */
#pragma once

#include <stdbool.h>

#include "analyzer/model/locks.h"

NEVER_NULL struct catalogue *locks_catalogue(struct locks *locks);
/* Reads the file of --catalogue, if there is one. */
MUST_CHECK struct error *locks_open_catalogue(struct locks *locks);

uint32_t locks_find_class(struct locks *locks, const struct interval *interval);

/* An id in the recording's names. */
static inline uint32_t locks_class(struct locks *locks, const struct interval *interval)
{
	const struct stack *stack = interval->who.stack;

	if (interval->lock->class)
		return interval->lock->class;
	if (LIKELY(interval->lock->looked_up && !interval->class && stack && stack->class.id &&
		   stack->class.type == interval->type))
		return stack->class.id;
	return locks_find_class(locks, interval);
}

/* Takes the stack of a contended_release, which may be NULL, as evidence for the name. */
void locks_note_release(struct locks *locks, struct lock *lock, struct stack *stack);
/* Takes an interval of a lock without a lockdep name as evidence for its label and its name. */
void locks_count_use(struct locks *locks, const struct interval *interval);
void locks_forget_votes(struct locks *locks);
/* Call after all intervals have voted. Also locates the per-CPU areas. */
void locks_settle_labels(struct locks *locks);

/* The functions below need settled labels. */

enum name_origin { NAME_UNKNOWN, NAME_FROM_LOCKDEP, NAME_FROM_SYMBOL, NAME_FROM_CATALOGUE };

/* A lock as the source calls it. The texts are ids in the recording's names. */
struct lock_name {
	uint32_t name;	     /* 0 if unknown */
	uint32_t candidates; /* without a name: the possible ones, each with its NUL; or 0 */
	uint8_t from;	     /* enum name_origin */
};

/* Cheap enough for every interval. The first call for a kernel's lock reads the catalogues. */
struct lock_name locks_name(struct locks *locks, struct lock *lock);
/* The CPU that the lock of a run queue or of an hrtimer base belongs to, or -1. */
int locks_cpu(struct locks *locks, struct lock *lock);

/* The lock's own name, as exact as is known ("ctx.lock", "table+0x40"), or NULL. */
const char *locks_own_name(struct locks *locks, const struct lock *lock, struct arena *arena);

enum { LOCK_FIELDS = 5 };
/* Fills in lock, lock_id, address, class and origin. `class` 0 means the most frequent. */
void locks_describe(struct locks *locks, struct lock *lock, uint32_t class, struct arena *arena,
		    struct value cells[LOCK_FIELDS]);

/* Whether a lockdep name is known to be no lock, but a map that only checks rules. */
bool is_annotation(const char *name);

/* Rows are grouped and selected by the lock's name, or without one by the interval's class. */
struct row_name {
	uint8_t from; /* enum name_origin */
	uint32_t instances;
	VEC(uint32_t) candidates; /* the distinct lists of its unnamed locks */
};

/* Empty when zeroed. */
struct row_names {
	MAP(struct row_name) by_name;
	MAP(struct lock) counted; /* the unnamed locks, by lock and class; until `has_all` */
	bool has_all;
	/* With `has_all`: the name that all intervals of a class share, or 0. */
	number_map by_class;
};

void row_names_free(struct row_names *names);
uint32_t row_names_add(struct row_names *names, struct locks *locks, struct lock *lock,
		       uint32_t class);

/*
 * Counts the kernel's locks from their votes. That is far cheaper than counting at each interval,
 * but right only without filters. Labels must be settled.
 */
void row_names_add_all(struct row_names *names, struct locks *locks);
/* After row_names_add_all(): the name that all intervals of a class share, or 0. */
uint32_t row_names_of_class(const struct row_names *names, uint32_t class);

/* Whether an interval of a kernel's lock can have one of these names. Labels must be settled. */
bool lock_has_row_name(struct locks *locks, struct lock *lock, const number_map *names);

/* An id in the recording's names. Unless the lock has a lockdep name, labels must be settled. */
static inline uint32_t row_names_of(struct row_names *names, struct locks *locks,
				    const struct interval *interval)
{
	if (LIKELY(interval->lock->row_name))
		return interval->lock->row_name;
	return row_names_add(names, locks, interval->lock, locks_class(locks, interval));
}

/* "lockdep", "symbol" or "catalogue"; NULL for an unknown name. */
const char *name_origin_text(enum name_origin from);

/* Whether a class is only a type, or a type with a caller, and so names no lock. */
bool class_is_made_up(const char *class);

/* Whether a made-up class lacks even the name of a caller. */
bool class_lacks_symbols(const char *class);
/* Finds the address part of "0x1f", "libc.so+0x1f" or "mutex@0x1f". NULL if there is none. */
const char *address_in_name(const char *name);

enum { NAME_FIELDS = 4 };
/* Fills in name, name_from, candidates and instances. */
void row_names_describe(const struct row_names *names, const struct interner *texts, uint32_t name,
			struct arena *arena, struct value cells[NAME_FIELDS]);

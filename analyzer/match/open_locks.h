/*
 * The open waits and holds of all actors, called entries, by actor and lock address.
 *
 * An actor rarely has more than a few, and releases the newest first, so its list is searched
 * linearly. Older entries move into a hash index, so that even a million take linear time.
 */
#pragma once

#include "analyzer/model/locks.h"
#include "analyzer/model/tasks.h"

/* Oldest first. */
struct open_lock_list {
	struct open_lock *first, *last;
};

/* A lock's holders and waiters. Few locks are in use at once, so this is not in struct lock. */
struct lock_state {
	uint32_t waiter_count, entry_count;
	struct open_lock_list waiters, readers;
	struct open_lock *owner;	 /* the exclusive holder whose acquisition was confirmed */
	struct open_lock *trylock_owner; /* the latest exclusive holder by a trylock */
	uint64_t released_at, released_exclusive_at, acquired_at;
	uint64_t free_since; /* 0 unless the lock is known to be free while awaited */
	uint64_t free_ns;    /* the running sum of those handover times */

	struct open_lock *last_owner; /* the holder before `owner`, whose release may come late */
	struct owner_times *owner_times; /* while it is awaited and holders are needed */
	uint64_t settled_until;		 /* earlier time has been credited to holders */
	struct lock_state *next_unused;
};

static inline struct open_lock *exclusive_holder(const struct lock *lock)
{
	return lock->state->trylock_owner ? lock->state->trylock_owner : lock->state->owner;
}

enum open_lock_state {
	LOCK_PENDING, /* lockdep: after lock_acquire, it may become either of the others */
	LOCK_WAITING,
	LOCK_HOLDING,
};

struct open_lock {
	uint64_t address;
	struct open_lock *older, *newer; /* of its actor */
	uint8_t state;			 /* enum open_lock_state */
	bool indexed;
	bool stale; /* others have had the lock since, so its release was not recorded */

	bool early;	   /* perf's own task began it before all events were enabled */
	bool before_ends;  /* no end event had been seen on its CPU when it began */
	bool spinning;	   /* the current phase of a wait */
	bool in_guard;	   /* the waiter now spins for the lock's inner spinlock */
	bool attempted;	   /* output.attempt was called */
	bool watched;	   /* output.watched_hold is to be called */
	bool is_stalled;   /* the waiter is runnable, and has no CPU */
	bool has_slept;	   /* a mutex's waiter is on its list, so that unlocks take the slow path */
	bool spans_switch; /* the next release on its address ends another hold */
	uint32_t reader_number; /* in the lock's reader_shares, or 0 */
	struct interval interval;

	struct open_lock_list *list; /* the lock's waiters or readers, or NULL */
	struct open_lock *previous, *next;
	struct open_lock *older_on_address, *newer_on_address; /* in the index */
	uint64_t phase_start;
	uint64_t phase_off_cpu;	 /* the task's off_cpu_ns at `phase_start` */
	uint64_t rivals_before;	 /* the other mode's acquisitions and waiters as it began */
	uint64_t stalled_before; /* the lock's stalled time at the start of the wait */
};

struct open_locks {
	struct open_lock *unused; /* linked through `older` */
	struct lock_state *unused_states;
	struct lock_state idle;	     /* shared by all locks not in use; its times mean nothing */
	MAP(struct open_lock) index; /* the newest entry of an actor and address */
	VEC(struct open_lock *) all; /* an unused entry has no lock */
	struct arena arena;
};

/* The slow paths of the inline functions below. */
NEVER_NULL struct open_lock *open_locks_allocate(struct open_locks *open_locks);
void open_locks_index(struct open_locks *open_locks, struct actor *actor);
void open_locks_unindex(struct open_locks *open_locks, struct actor *actor,
			struct open_lock *entry);

/* The actor's newest entry for the address, or NULL. */
static inline struct open_lock *open_locks_find(const struct open_locks *open_locks,
						const struct actor *actor, uint64_t address)
{
	struct open_lock *entry = actor->newest;

	for (; entry && !entry->indexed; entry = entry->older)
		if (entry->address == address)
			return entry;
	return entry ? map_get(&open_locks->index, actor, address) : NULL;
}

/* Adds a pending entry, whose interval is zeroed but for its lock. */
static inline struct open_lock *open_locks_add(struct open_locks *open_locks, struct actor *actor,
					       struct lock *lock)
{
	enum { MAX_UNINDEXED = 16 };
	struct open_lock *entry =
		open_locks->unused ? open_locks->unused : open_locks_allocate(open_locks);

	if (UNLIKELY(actor->unindexed == MAX_UNINDEXED))
		open_locks_index(open_locks, actor);
	open_locks->unused = entry->older;
	/* Cleared in pieces: for a whole entry, compilers emit a slow string instruction. */
	memset(entry, 0, offsetof(struct open_lock, interval));
	memset(&entry->interval, 0, offsetof(struct interval, kind));
	memset(&entry->interval.kind, 0, sizeof(struct interval) - offsetof(struct interval, kind));
	entry->list = NULL;
	entry->address = lock->address;
	entry->interval.lock = lock;
	entry->older = actor->newest;
	if (actor->newest)
		actor->newest->newer = entry;
	actor->newest = entry;
	actor->unindexed++;
	if (!lock->state->entry_count) {
		struct lock_state *state = open_locks->unused_states;

		/* A recycled lock_state needs no reset: its timestamps are all in the past. */
		lock->state = state ? state : ARENA_NEW(&open_locks->arena, struct lock_state);
		open_locks->unused_states = lock->state->next_unused;
	}
	lock->state->entry_count++;
	return entry;
}

static inline void open_lock_join(struct open_lock *entry, struct open_lock_list *list)
{
	entry->list = list;
	entry->previous = list->last;
	entry->next = NULL;
	*(list->last ? &list->last->next : &list->first) = entry;
	list->last = entry;
}

/* Takes the entry off its list of waiters or readers, if any. */
static inline void open_lock_leave(struct open_lock *entry)
{
	if (!entry->list)
		return;
	*(entry->previous ? &entry->previous->next : &entry->list->first) = entry->next;
	*(entry->next ? &entry->next->previous : &entry->list->last) = entry->previous;
	entry->list = NULL;
}

/* The entry must not be waiting. */
static inline void open_locks_remove(struct open_locks *open_locks, struct open_lock *entry)
{
	struct actor *actor = task_ref_actor(&entry->interval.who);
	struct lock *lock = entry->interval.lock;

	if (UNLIKELY(entry->indexed))
		open_locks_unindex(open_locks, actor, entry);
	else
		actor->unindexed--;
	*(entry->newer ? &entry->newer->older : &actor->newest) = entry->older;
	if (entry->older)
		entry->older->newer = entry->newer;
	open_lock_leave(entry);
	if (lock->state->owner == entry)
		lock->state->owner = NULL;

	if (lock->state->last_owner == entry)
		lock->state->last_owner = NULL;
	if (lock->state->trylock_owner == entry)
		lock->state->trylock_owner = NULL;
	if (!--lock->state->entry_count) {
		lock->state->next_unused = open_locks->unused_states;
		open_locks->unused_states = lock->state;
		lock->state = &open_locks->idle;
	}
	entry->interval.lock = NULL;
	entry->older = open_locks->unused;
	open_locks->unused = entry;
}

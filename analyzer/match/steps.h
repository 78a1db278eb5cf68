/*
 * The matcher as a source's event handlers see it. A handler finds or adds the entry for its event,
 * and takes it through these steps:
 *
 *	match_add		a pending entry, with its actor, stack and start
 *	match_begin_wait	... match_end_wait
 *	owners_begin		... owners_end, match_end_hold
 *	match_remove		or match_abandon, at any point, if its end was not recorded
 *
 * The steps discard intervals that span a loss, and deliver the rest to the output.
 */
#pragma once

#include "analyzer/match/matcher.h"
#include "analyzer/match/open_locks.h"
#include "analyzer/match/task_states.h"

/* What a pass knows about the locks of one lockdep name. */
struct name_traits {
	bool looked_up, annotation;
	bool run_queue, perf_context; /* a per-task recording stops under these two */
	bool confirms;		      /* a lock_acquired was seen */
	bool unconfirmed; /* an acquisition and release without lock_acquired was seen */
};

/*
 * perf enables and disables its events one at a time. So its own task leaves a begin without an end
 * at the start, and an end without a begin at the finish, which pair into an interval as long as
 * the recording. An interval of perf that begins before the first end event on its CPU is
 * therefore held back, and dropped unless a begin event follows on the CPU where it ended.
 */
struct cpu_state {
	VEC(struct interval) held_back; /* each owns its blames */
	bool saw_end;
};

typedef VEC(struct blame) blame_list;

enum { EVENT_KINDS = EVENT_FORK + 1 };

struct matcher {
	struct trace *trace;
	struct matcher_output *output;
	uint32_t capabilities, needs;
	struct time_span window;
	uint64_t idle_types;
	bool annotations;
	void (*handlers[EVENT_KINDS])(struct matcher *matcher, const struct event *event);

	struct open_locks open_locks;
	VEC(struct name_traits) traits;
	struct cpu_state *cpus; /* by cpu_slot() */
	size_t used_cpus;	/* no later CPU has held anything back */
	void *source_state;
	bool estimates_off;

	struct interner *holders; /* task_refs, reduced to what the query distinguishes */
	blame_list blames;	  /* of the wait that is ending */

	piece_list pieces;	     /* of the hold that is being credited */
	struct owner_times *awaited; /* of all locks that have waiters */
	struct owner_times *unused_owner_times;
	MAP(const struct lock) woken_from_outside; /* by id: an unrecorded task woke a waiter */
	struct task_states states;
	struct inferred_holds *inferred_holds; /* see holds.c; or NULL */

	bool counts_untraced;
	VEC(uint64_t) untraced_since; /* by task id: the start of its untraced sleep, or 0 */

	struct quality quality;
	struct account account;
	MAP(uint64_t) long_waits; /* by lock: its longest ended wait, if that could rival a hang */
	struct arena arena;
	uint32_t released_types; /* BIT(enum lock_type): contended_release was seen for them */
};

/* Takes the tasks and locks back to the start of the recording. */
void match_rewind(struct matcher *matcher);
void inferred_holds_destroy(struct inferred_holds *holds);

NEVER_NULL struct name_traits *match_learn_name(struct matcher *matcher, uint32_t name);

/* Valid until a new name is seen. */
static inline struct name_traits *match_traits(struct matcher *matcher, uint32_t name)
{
	if (LIKELY(name < matcher->traits.count && matcher->traits.items[name].looked_up))
		return &matcher->traits.items[name];
	return match_learn_name(matcher, name);
}

static inline uint8_t match_context(const struct event *event)
{
	return event->context < CONTEXT_UNKNOWN ? event->context : CONTEXT_TASK;
}

static inline struct actor *match_actor(struct matcher *matcher, const struct event *event)
{
	return &tasks_current(&matcher->trace->tasks, event)->actors[match_context(event)];
}

/* Sets all but the stack, field by field: copying a struct that was just built stalls the CPU. */
static inline void task_ref_update(struct task_ref *who, struct task *task,
				   const struct event *event)
{
	who->task = task;
	who->comm = task->comm;
	who->context = match_context(event);
	/* An interrupt runs on a task's time, but not on its cgroup's behalf. */
	who->cgroup = who->context == CONTEXT_TASK ? event->cgroup : 0;
	who->pid = event->pid;
	who->cpu = event->cpu;
}

/* The task and context of an event, without a stack. */
static inline struct task_ref match_task_ref(struct matcher *matcher, const struct event *event)
{
	struct task_ref who = { 0 };

	task_ref_update(&who, tasks_current(&matcher->trace->tasks, event), event);
	return who;
}

/* The newest entry of the event's actor on the event's address, or NULL. */
static inline struct open_lock *match_find(struct matcher *matcher, const struct event *event)
{
	return open_locks_find(&matcher->open_locks, match_actor(matcher, event), event->address);
}

void match_release_held_back(struct matcher *matcher, struct cpu_state *cpu);

/* A handler calls one of these two for each event that begins or ends an interval. */
static inline void match_note_begin(struct matcher *matcher, uint16_t cpu)
{
	if (UNLIKELY(matcher->cpus[cpu_slot(cpu)].held_back.count))
		match_release_held_back(matcher, &matcher->cpus[cpu_slot(cpu)]);
}

static inline void match_note_end(struct matcher *matcher, uint16_t cpu)
{
	matcher->cpus[cpu_slot(cpu)].saw_end = true;
}

void match_start_slowly(struct matcher *matcher, struct open_lock *entry);

/* Starts or restarts the entry's interval at this event, and keeps its stack. */
static ALWAYS_INLINE void match_start(struct matcher *matcher, struct open_lock *entry,
				      const struct event *event)
{
	entry->interval.start = event->time;
	task_ref_update(&entry->interval.who, tasks_current(&matcher->trace->tasks, event), event);
	entry->early = entry->before_ends = false;
	entry->interval.who.task->began_at = event->time;
	if (UNLIKELY(matcher->output->in_condition || matcher->needs & NEED_SCHEDULER ||
		     !matcher->cpus[cpu_slot(event->cpu)].saw_end))
		match_start_slowly(matcher, entry);
}

/* Adds a pending entry for the event's actor, which starts at this event. */
static ALWAYS_INLINE struct open_lock *match_add(struct matcher *matcher, struct lock *lock,
						 enum lock_type type, struct stack *stack,
						 const struct event *event)
{
	struct open_lock *entry =
		open_locks_add(&matcher->open_locks, match_actor(matcher, event), lock);

	entry->interval.type = (uint8_t)type;
	entry->interval.shared = lock_types[type].shared;
	entry->interval.who.stack = stack;
	match_start(matcher, entry, event);
	return entry;
}

/* Removes an entry that is not waiting, and delivers nothing. */
static inline void match_remove(struct matcher *matcher, struct open_lock *entry)
{
	open_locks_remove(&matcher->open_locks, entry);
}

/* Reports to the output, once, that the entry's actor may block for this lock. */
void match_attempt(struct matcher *matcher, struct open_lock *entry);

void match_begin_wait(struct matcher *matcher, struct open_lock *entry, bool spinning);
/* Switches a wait between spinning and sleeping. */
void match_set_phase(struct matcher *matcher, struct open_lock *entry, bool spinning, uint64_t now);
/* Delivers the wait, and leaves the entry pending, to be removed or to become a hold. */
void match_end_wait(struct matcher *matcher, struct open_lock *entry, uint64_t now, uint16_t cpu,
		    enum outcome outcome);
/* Leaves the entry pending, and delivers nothing: it turned out not to be a wait. */
void match_cancel_wait(struct open_lock *entry);
/* For a recording without end events: counts a wait, and leaves the entry pending. */
void match_count_wait(struct matcher *matcher, struct open_lock *entry);
/* The bounds of a handover: the lock is free from now on, or taken again. */
void match_lock_freed(const struct matcher *matcher, struct lock *lock, uint64_t now);
void match_lock_taken(const struct matcher *matcher, struct lock *lock, uint64_t now);
/* Delivers the hold, and removes the entry. */
void match_end_hold(struct matcher *matcher, struct open_lock *entry, uint64_t now, uint16_t cpu);
/* Removes an entry whose end is known to be missing, and counts it. */
void match_abandon(struct matcher *matcher, struct open_lock *entry, uint64_t now);

/* Whether the entry's actor holds or awaits the lock, as far as the events so far show. */
bool match_is_held(struct matcher *matcher, const struct open_lock *entry, uint64_t now);
bool match_is_awaited(const struct matcher *matcher, const struct open_lock *entry, uint64_t now);

static inline void match_deliver(struct matcher *matcher, const struct interval *interval)
{
	matcher->output->interval(matcher->output, interval);
}

/*
 * For sources that see every call of a kernel lock function and every unlock, but no contention.
 *
 * A call is kept as a wait until it returns. It was a wait if another task released the lock
 * meanwhile in a conflicting mode, as the holder or a waiter ahead must have done. That also covers
 * a holder who took the lock before the recording began.
 */
NEVER_NULL struct open_lock *lock_call_begin(struct matcher *matcher, struct lock *lock,
					     enum lock_type type, const struct event *event);
void lock_call_succeed(struct matcher *matcher, struct open_lock *call, const struct event *event);
/* The lock call failed: it gave up a wait, or it was a trylock. */
void lock_call_fail(struct matcher *matcher, struct open_lock *call, bool waited,
		    const struct event *event);
void lock_call_release(struct matcher *matcher, struct lock *lock, bool shared,
		       const struct event *event);

/* Reads all events of one kind, without stacks, for a source that needs the whole recording. */
void match_survey(const struct trace *trace, enum event_kind kind,
		  void (*visit)(void *context, const struct event *event), void *context);

/* For sources that recognise a lock only by the functions on a stack. */

/* One lock, at address 0, for all locks of this type that the stack's caller takes. */
NEVER_NULL struct lock *match_made_up_lock(struct trace *trace, const struct stack *stack,
					   enum lock_type type);
/* Whether most stacks had names. If not, no lock was recognised, and the recording is partial. */
bool match_check_names(struct matcher *matcher, uint64_t unnamed, uint64_t all);
/* Whether the recording has sched_switch with stacks. */
bool sleeps_are_recorded(const struct recording_info *info);

/* Holders and blame: see owners.c. */

/* For a source that sees holds: the entry holds the lock from its start on. */
void owners_begin(struct matcher *matcher, struct open_lock *entry);
void owners_settle_release(struct matcher *matcher, struct open_lock *entry, uint64_t now);

/* A source that called owners_begin() calls this before match_end_hold(). */
static inline void owners_end(struct matcher *matcher, struct open_lock *entry, uint64_t now)
{
	if (UNLIKELY(entry->interval.lock->state->owner_times))
		owners_settle_release(matcher, entry, now);
}

/* Credits an exclusive holder with the time since its start, unless that spans a loss. */
void owners_settle_exclusive(struct matcher *matcher, const struct open_lock *entry, uint64_t now);
/*
 * The event's task releases an awaited kernel lock, and is credited with the time since the lock's
 * last release or acquisition. `own` is its hold, if it certainly had the lock all that time.
 */
void owners_release(struct matcher *matcher, struct lock *lock, const struct interval *own,
		    uint64_t not_before, const struct event *event);
/* For a source that sees a holder only at its release: `holder` had the lock during `time`. */
void owners_credit(struct matcher *matcher, struct lock *lock, const struct task_ref *holder,
		   bool shared, struct time_span time);

/* The steps call the rest, with NEED_HOLDERS. */
void owners_before_wait(struct matcher *matcher, struct open_lock *entry);
/* A task that waits for some lock has changed its state. */
void owners_note_waiter(struct matcher *matcher, const struct task *task, enum run_state before,
			uint64_t before_since);
/* Takes the wake-up of a waiter as a release, if it comes from an unlock. */
void owners_note_wake_up(struct matcher *matcher, const struct task *woken,
			 const struct event *waking);
/* Credits a numbered reader with its shares so far, and takes its number away. */
void owners_credit_reader(struct matcher *matcher, struct open_lock *reader);
/* Sets the wait's blames, which are valid until the next call. */
void owners_blame(struct matcher *matcher, struct interval *wait, uint64_t now);
void owners_after_wait(struct open_lock *wait);

/*
 * Counts an event that may end a wait whose beginning is missing, and sets aside the longest that
 * this wait can have been. Unless `is_lock_wait`, a task may only have idled since before the
 * recording.
 */
COLD void match_lone_end(struct matcher *matcher, const struct event *event, bool is_lock_wait);

/* Intervals: what the matchers make of events, and what every table and view is built from. */
#pragma once

#include "formats/event.h"
#include "symbols/lock_type.h"

struct lock;
struct stack;
struct task;

enum holder_evidence {
	HOLDER_MEASURED,    /* both ends of its hold were recorded */
	HOLDER_INFERRED,    /* only its release was, or only its turn in a spinlock's queue */
	HOLDER_RELEASER,    /* it released a lock that another task may have taken */
	HOLDER_READER,	    /* it was the last reader to leave, and perhaps one of several */
	HOLDER_OR_OUTSIDER, /* it may have just taken the lock over from an unrecorded task */
};

static inline const char *holder_evidence_name(enum holder_evidence evidence)
{
	static const char *const names[] = { "measured", "inferred", "releaser", "one-of-several",
					     "maybe-outside" };

	return names[evidence];
}

enum reason {
	REASON_UNKNOWN,
	REASON_WAITER_RUNNABLE, /* this waiter had no CPU, or another that it queued behind */
	REASON_HOLDER_RUNNING,
	REASON_HOLDER_RUNNABLE,
	REASON_HOLDER_ASLEEP,
	REASONS,
};

static inline const char *reason_name(enum reason reason)
{
	static const char *const names[] = { "unknown", "waiter-runnable", "holder-running",
					     "holder-runnable", "holder-asleep" };

	return names[reason];
}

/* In place of the task that ran instead of a runnable holder. */
#define WHERE_THROTTLED "(throttled)"
#define WHERE_IDLE "(idle)"
#define WHERE_UNRECORDED "(not recorded)"

/* Why a part of a wait went by. All but the reason need NEED_WHERE, and are 0 if unknown. */
struct why {
	uint32_t where;	  /* a name: the holder's function or sleep, or the task that ran instead */
	uint32_t entry;	  /* a name: the system call or fault that the holder was in */
	uint8_t reason;	  /* enum reason */
	uint8_t priority; /* of a runnable holder, as in struct task */
};

/* A waiter or holder, as it was at the interval's start. Names are ids in the recording's names. */
struct task_ref {
	struct task *task;
	struct stack *stack; /* NULL if it was not recorded or is not needed */
	uint32_t comm, cgroup, pid;
	uint16_t cpu;
	uint8_t context;
	uint8_t known_as; /* of a holder: enum holder_evidence */
};

/* The part of a wait that one holder caused, for one reason. */
struct blame {
	const struct task_ref *holder; /* NULL: nobody is known to have held the lock */
	uint64_t ns;
	struct why why; /* with NEED_REASONS */
};

enum interval_kind {
	INTERVAL_WAIT,
	INTERVAL_HOLD,
	INTERVAL_SPIN,	      /* lockdep: spinning that no lock_contended announced */
	INTERVAL_SPIN_SAMPLE, /* profile: a sample in a slow path, worth `spin_ns` */
	INTERVAL_FUTILE,      /* a futex call that neither slept nor woke anybody */
	INTERVAL_SAMPLE,      /* any sample, for `samples` */
};

enum outcome {
	OUTCOME_CLOSED,
	OUTCOME_FAILED,	 /* a wait that did not get the lock */
	OUTCOME_OPEN,	 /* it outlasted the recording: its length is a lower bound */
	OUTCOME_UNTIMED, /* its end was not seen: it only counts, as an acquisition or a wait */
};

struct interval {
	uint64_t start, end;
	struct lock *lock; /* NULL only for a sample */
	struct task_ref who;
	uint8_t kind;	 /* enum interval_kind */
	uint8_t outcome; /* enum outcome */
	uint8_t type;	 /* enum lock_type */
	bool shared;
	bool trylock;
	bool is_weighted;   /* a folded stack: it counts as `period` samples, and has no time */
	bool confirmed;	    /* a hold that starts when the lock was really taken */
	bool nested;	    /* a wait inside another wait of its actor */
	bool in_condition;  /* --while was true at its start */
	bool was_woken;	    /* an open wait whose waiter was last seen being woken */
	bool is_hang;	    /* an open wait of 1 s or more, and twice the lock's longest */
	bool is_deadlocked; /* an open wait in a process whose threads are all stuck */
	bool is_doubtful;   /* an open hold that may have been released unseen */
	bool overlapped;    /* a hold that ended while another on its lock was open */
	uint8_t overtakes;  /* with NEED_HOLDERS: later rivals that got in first */
	uint32_t waiters;   /* on the lock as a wait began, itself included */
	uint32_t blame_count;
	uint32_t class;		    /* overrides the lock's class if not 0; for samples */
	const struct blame *blames; /* their sum is the wait's time inside the window */

	/* The times below are clipped to the window. */
	union {
		uint64_t spin_ns;
		uint64_t period; /* of a sample */
	};
	uint64_t delay_ns;    /* a wait: runnable without a CPU; a hold: off the CPU */
	uint64_t handover_ns; /* of a wait: the lock was known to be free */
};

static inline uint64_t interval_length(const struct interval *interval)
{
	return interval->end - interval->start;
}

static inline const char *context_name(enum context context)
{
	static const char *const names[] = { "task", "softirq", "hardirq", "nmi" };

	return names[context];
}

/* A half-open span of time. */
struct time_span {
	uint64_t from, to;
};

/* How much of from..to lies inside. */
static inline uint64_t span_clip(struct time_span window, uint64_t from, uint64_t to)
{
	from = max_u64(from, window.from);
	to = min_u64(to, window.to);
	return to > from ? to - from : 0;
}

/* True for nearly every interval of a lockdep recording. */
static inline bool is_plain_hold(const struct interval *interval)
{
	return interval->kind == INTERVAL_HOLD && interval->outcome == OUTCOME_CLOSED &&
	       !interval->delay_ns;
}

/*
 * What is known about the runtimes of programs: how to recognise each, which frames are its own,
 * what a futex wait under its functions means, and where it spins.
 */
#pragma once

#include "base/machine.h"
#include "symbols/frame.h"

struct symbols;

enum wait_meaning {
	WAITS_FOR_UNKNOWN,
	WAITS_FOR_MUTEX,
	WAITS_FOR_SPINLOCK,
	WAITS_TO_READ,
	WAITS_TO_WRITE,
	WAITS_FOR_SEMAPHORE, /* a lock or a signal, depending on who posts it */
	WAITS_FOR_MONITOR,
	WAITS_FOR_GIL,
	WAITS_FOR_SIGNAL, /* this and those after it are idle */
	WAITS_AT_BARRIER,
	WAITS_FOR_EXIT,
};

enum rule_flag {
	RULE_OWN_WORD = 1,     /* each waiter sleeps on a word of its own, not on the lock */
	RULE_PTHREAD_COND = 2, /* glibc's has two words, and takes its mutex back inside */
	RULE_MAY_BE_LOCK = 4,  /* mostly idle, but the runtime's locks wait here too */
	RULE_ONLY_CALLS = 8,   /* a slow path that has no spin loop, and only calls futex() */
};

struct wait_rule {
	const char *function; /* a glob */
	uint8_t meaning;      /* enum wait_meaning */
	/* Waits are built from waits, as a monitor from a condition variable: the highest tells. */
	uint8_t layer;
	uint8_t flags; /* enum rule_flag */
};

/*
 * The lists hold globs and end with NULL; any may be missing. A function's leading underscores and
 * '<' count only if the glob starts with an underscore.
 */
struct runtime {
	const char *name;
	const char *const *files; /* all code in these is its own */
	const char *const *hosts; /* if given, its functions and rules hold in these files only */
	const char *const *functions; /* its own, besides those of its rules */
	const char *const *signs;     /* functions that give it away, but can be a lock's caller */
	const char *section;	      /* an ELF section that gives it away, even when stripped */
	const char *const *threads;   /* names of threads that give it away */
	const struct wait_rule *rules;
	const struct wait_rule *spins; /* its functions that burn CPU time until a lock is free */
	/* Callers of a RULE_MAY_BE_LOCK function that wake a lock's waiter, never a signal's. */
	const char *const *scope_ends;
	const char *scoped_lock; /* the name of all such locks, which cannot be told apart */

	/* For a wait in its code that no rule explains, by the value that the word must have. */
	enum wait_meaning (*by_value)(uint32_t expected);
	const char *gil_variable; /* every futex word inside it is a part of the GIL */
	/* Exported functions whose own pthread calls are for the GIL, if no variable has a name. */
	const char *const *gil_callers;
	bool waits_at_two; /* for other things than mutexes, unlike glibc */
	bool generates_code;
	const char *interpreter; /* its name in perf-PID.map */

	/* For the account. */
	const char *parks_tasks;    /* the waits that never reach the kernel, and what shows them */
	const char *hidden_locks;   /* those that look idle without its symbols */
	const char *doubtful_locks; /* a clause on the waits under RULE_MAY_BE_LOCK */
};

/* Ends with one that has no name. There are at most 32, so a uint32_t holds a set of them. */
extern const struct runtime runtimes[];

static inline uint32_t runtime_bit(const struct runtime *runtime)
{
	return runtime ? UINT32_C(1) << (runtime - runtimes) : 0;
}

/* Sets the role, runtime and rule of a program's frame that has its names. */
void runtimes_classify(struct frame *frame);
/* Whether an inlined call, at "path:123", is a runtime's. */
bool runtimes_own_line(const char *function, const char *place);
/* runtime_bit() of those whose files are mapped, going by their names and sections. */
uint32_t runtimes_in_space(struct symbols *symbols, uint32_t space);
/* runtime_bit() of the one that starts a thread of this name, which may be NULL. */
uint32_t runtimes_with_thread(const char *comm);
/* The rule for a CPU sample in this function, or NULL if it is no slow path. `file` may be NULL. */
const struct wait_rule *runtimes_spin_in(const char *function, const char *file);
/* Whether a word in a function's own name is one such as "lock" or "spin". */
bool runtimes_name_suggests_lock(const char *function);
/* Whether a variable, which may be NULL, holds a GIL. */
bool runtimes_keep_gil_in(const char *variable);

/*
 * What a kernel function means for locking, judged by its name alone. Every frame is classified
 * once, when it is first named, and stacks that come without addresses use the same table.
 */
#pragma once

#include "symbols/lock_type.h"

enum function_trait {
	/* Frames between the recorder and a lock's caller. */
	FN_TRACING = 1 << 0,	/* glue between a tracepoint and the recorder */
	FN_PROBE_GLUE = 1 << 1, /* glue above a kprobe, in the stacks that ftrace takes */
	FN_TRAMPOLINE = 1 << 2, /* a return probe puts it in place of a return address */
	FN_LOCKING = 1 << 3,	/* lock code that may lie outside the sections for it */
	FN_LOCK_TEXT = 1 << 4,	/* lies in .sched.text or .spinlock.text */
	FN_LOCK_API = 1 << 5,	/* as the leaf of a lock event, gives the lock's `type` */

	FN_RECORDER = 1 << 30, /* anywhere on a stack: perf itself causes this work */

	/* Callers that only take a lock for their own caller. */
	FN_WRAPPER = 1 << 6,
	FN_INLINE_WRAPPER = 1 << 7, /* if it is inlined from a header */
	FN_TRACED_CALL = 1 << 8,    /* raises the tracepoints of a lock that has its own */
	FN_RQ_WRAPPER = 1 << 9,

	/* In a CPU sample. */
	FN_SLOW_PATH = 1 << 10,	  /* runs only while a lock of `type` is contended */
	FN_SPIN_HELPER = 1 << 11, /* called by slow paths, but by other code too */
	FN_SPIN_LOCK = 1 << 12,	  /* takes a spinning lock of `type`; a ticket lock spins here */
	FN_ENABLES_IRQS = 1 << 13,

	/* In the stack of a sleeping task. */
	FN_SCHEDULER = 1 << 14,	    /* __schedule() */
	FN_SLEEP_PATH = 1 << 15,    /* between the scheduler and a sleeping lock */
	FN_SLEEPS = 1 << 16,	    /* sleeps on a lock of `type` */
	FN_NO_LOCK_SLEEP = 1 << 17, /* leaves the CPU, but not for a kernel lock */
	FN_WRITEBACK = 1 << 18,	    /* waits for a folio's writeback, not for its lock */

	/* In the stack of a wake-up. */
	FN_WAKE_PATH = 1 << 19,
	FN_RELEASES = 1 << 20,
	FN_WAITER_WAKES = 1 << 21, /* wakes other waiters without having held the lock */

	FN_READER_UNLOCKS = 1 << 28,
	FN_WRITER_UNLOCKS = 1 << 29,

	/* For naming locks. */
	FN_OWN_CPU = 1 << 22, /* locks the run queue or the timers of the CPU that it runs on */
	FN_PLAIN_SPIN = 1 << 23,
	FN_IRQSAVE_SPIN = 1 << 24,

	/* At the outer end of a stack. */
	FN_ENTRY_CODE = 1 << 25,     /* too many paths share it for it to say anything */
	FN_DISPATCHER = 1 << 26,     /* calls the handlers of system calls */
	FN_SYSCALL_WORKER = 1 << 27, /* shows its `syscall` only if a dispatcher called it */
};

/* Why the kernel runs, if the function is on the stack. */
enum kernel_entry {
	ENTRY_NONE,
	ENTRY_SOFTIRQ,
	ENTRY_HARDIRQ,
	ENTRY_NMI,
	ENTRY_PAGE_FAULT,
	ENTRY_KTHREAD,
	ENTRY_BACK_IN_TASK, /* runs in the task, though an interrupt's frames are still there */
};

/* A lock's kind in the source. PREEMPT_RT builds most kinds from rt-mutexes. */
enum lock_kind {
	KIND_NONE,
	KIND_SPINLOCK,
	KIND_RWLOCK,
	KIND_MUTEX,
	KIND_RWSEM,
	KIND_SEMAPHORE,
	KIND_PERCPU_RWSEM,
	LOCK_KINDS,
};

enum lock_operation {
	OPERATION_READ = 1,
	OPERATION_WRITE = 2,
	OPERATION_LOCK = OPERATION_READ | OPERATION_WRITE,
	OPERATION_TRY = 4,
	OPERATION_UNLOCK = 8,
};

/* A function that implements a kind of lock. Catalogues list the calls of these. */
struct primitive {
	uint8_t kind;	    /* enum lock_kind; KIND_NONE if several kinds share the function */
	uint8_t operations; /* enum lock_operation */
	int8_t argument;    /* the index of the lock; -1 if only other primitives call it */
};

/* What a task sleeps for, if not for a lock. Of two on one stack, the lower address counts. */
struct sleep_cause {
	const char *what; /* completes "waits for"; empty if it only hides the causes after it */
	bool is_idle;	  /* healthy tasks wait so for any length of time */
};

/* All zero for ordinary code. */
struct kernel_function {
	uint32_t traits;		   /* enum function_trait */
	uint8_t type;			   /* enum lock_type */
	uint8_t entry;			   /* enum kernel_entry */
	const struct primitive *primitive; /* or NULL */
	const struct sleep_cause *sleep;   /* or NULL */
	const char *syscall;		   /* or NULL; may point into the function's name */
};

/* A kernel that defines none of these spins in its lock functions. Ends with NULL. */
extern const char *const kernel_spinlock_slow_paths[];

/* Names are without compiler suffixes. A frame that has no symbol is named "0x...". */
struct kernel_function kernel_function_named(const char *name);

/* Whether the function, which may be NULL, has any of the traits. */
static inline bool kernel_function_is(const char *name, uint32_t traits)
{
	return name && kernel_function_named(name).traits & traits;
}

/* The type of lock that a function of the kernel's lock API takes, else TYPE_UNKNOWN. */
static inline enum lock_type kernel_function_api_type(const struct kernel_function *function)
{
	return function->traits & FN_LOCK_API ? function->type : TYPE_UNKNOWN;
}

static inline enum lock_type lock_type_of_function(const char *name)
{
	const struct kernel_function function = kernel_function_named(name);

	return kernel_function_api_type(&function);
}

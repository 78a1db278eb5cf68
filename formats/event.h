/* One event of a recording, the same from every container. */
#pragma once

#include "base/compiler.h"

/* Each kind lists the fields of struct event that it uses. */
enum event_kind {
	EVENT_LOCK_ACQUIRE,   /* address, name, value: 1 trylock, 2 read */
	EVENT_LOCK_CONTENDED, /* address, name */
	EVENT_LOCK_ACQUIRED,  /* address, name */
	EVENT_LOCK_RELEASE,   /* address, name */

	EVENT_CONTENTION_BEGIN,	 /* address, value: the flags */
	EVENT_CONTENTION_END,	 /* address, value: ret */
	EVENT_CONTENDED_RELEASE, /* address */

	/* address, value: enum futex_operation, operand: expected value or number to wake */
	EVENT_FUTEX_ENTER,
	EVENT_FUTEX_EXIT, /* value: ret */
	/* For both probe kinds, the event's type names the function (probes.h). */
	EVENT_PROBE_ENTER, /* address: the lock, operand: the low half of the probe's ip */
	/* address: the function, or a static probe's lock. value: the result, or 0 without one */
	EVENT_PROBE_RETURN,

	/* `tid` leaves the CPU; other_tid enters. value: 1 if `tid` stays runnable. priority */
	EVENT_SCHED_SWITCH,
	EVENT_SCHED_WAKING, /* other_tid is woken */

	/*
	 * A kernel lock's own tracepoints, around each call that takes or releases it. Any number
	 * of sources can share these kinds. address, value: enum lock_call_flag
	 */
	EVENT_LOCK_CALL,
	EVENT_LOCK_RETURN,
	EVENT_UNLOCK_CALL,

	EVENT_HARDIRQ_ENTRY, /* irq_handler_entry, and the entries of irq_vectors */
	EVENT_HARDIRQ_EXIT,
	EVENT_SOFTIRQ_ENTRY,
	EVENT_SOFTIRQ_EXIT,

	/* Stacks without times: a task of a dump, or a sleep whose weight is `period`. */
	EVENT_TASK_ASLEEP,
	EVENT_TASK_RUNNING,
	EVENT_OFF_CPU,

	EVENT_OTHER, /* any other tracepoint, or a sample of a counter or a timer */

	/* The kinds below describe tasks, and have no type, stack or context. */
	EVENT_TASK_SWITCH, /* a record of --switch-events. value: enum task_switch */
	EVENT_COMM,	   /* `tid` is called `name` from now on. value: 1 if perf saw an exec */
	EVENT_FORK,	   /* `tid` in `pid` is new, and starts with the name of other_tid */
};

enum task_switch { SWITCH_IN, SWITCH_OUT, SWITCH_PREEMPTED };
enum lock_call_flag { CALL_WRITES = 1, CALL_SUCCEEDED = 2 };

/* The operations of futex(2), which are the same on all architectures. */
enum futex_operation {
	OP_WAIT = 0,
	OP_WAKE = 1,
	OP_REQUEUE = 3,
	OP_CMP_REQUEUE = 4,
	OP_WAKE_OP = 5,
	OP_LOCK_PI = 6,
	OP_UNLOCK_PI = 7,
	OP_WAIT_BITSET = 9,
	OP_WAKE_BITSET = 10,
	OP_WAIT_REQUEUE_PI = 11,
	OP_CMP_REQUEUE_PI = 12,
	OP_LOCK_PI2 = 13,
	/* lockscope's own number for futex_waitv(), whose address is a list of futexes. */
	OP_WAIT_ANY = 127,

	OP_PRIVATE = 128, /* also a flag of futex_wait() and futex_wake() */
	OP_REALTIME = 256,
	OP_ROBUST_UNLOCK = 512, /* the kernel also frees the word, and updates the robust list */
	OP_ROBUST_LIST32 = 1024,
};

static inline int futex_command(int operation)
{
	return operation & ~(OP_PRIVATE | OP_REALTIME | OP_ROBUST_UNLOCK | OP_ROBUST_LIST32);
}

/* Sets of kinds. The order of enum event_kind means nothing. */
#define KINDS_LOCKDEP                                                                              \
	(BIT(EVENT_LOCK_ACQUIRE) | BIT(EVENT_LOCK_CONTENDED) | BIT(EVENT_LOCK_ACQUIRED) |          \
	 BIT(EVENT_LOCK_RELEASE))
#define KINDS_CONTENTION                                                                           \
	(BIT(EVENT_CONTENTION_BEGIN) | BIT(EVENT_CONTENTION_END) | BIT(EVENT_CONTENDED_RELEASE))
#define KINDS_KERNEL_LOCK (KINDS_LOCKDEP | KINDS_CONTENTION)
#define KINDS_USER_LOCK                                                                            \
	(BIT(EVENT_FUTEX_ENTER) | BIT(EVENT_FUTEX_EXIT) | BIT(EVENT_PROBE_ENTER) |                 \
	 BIT(EVENT_PROBE_RETURN))
#define KINDS_LOCK_CALL (BIT(EVENT_LOCK_CALL) | BIT(EVENT_LOCK_RETURN) | BIT(EVENT_UNLOCK_CALL))
#define KINDS_ANY_LOCK (KINDS_KERNEL_LOCK | KINDS_USER_LOCK | KINDS_LOCK_CALL)

static inline bool kind_is_in(unsigned kind, uint64_t kinds)
{
	return kinds >> kind & 1;
}

/* A 64-bit kernel numbers the system calls of 32-bit programs differently. */
enum call_abi { ABI_ANY, ABI_NATIVE, ABI_COMPAT };

enum context {
	CONTEXT_TASK,
	CONTEXT_SOFTIRQ,
	CONTEXT_HARDIRQ,
	CONTEXT_NMI,
	CONTEXT_UNKNOWN, /* a sample without common_flags */
};

#define PID_UNKNOWN UINT32_MAX
#define TID_UNKNOWN UINT32_MAX
#define CPU_UNKNOWN UINT16_MAX
#define TYPE_NONE UINT16_MAX

struct event {
	uint64_t time; /* nanoseconds, or ticks if the recording's clock has none */
	union {
		uint64_t address;
		uint64_t period;   /* of a sample that has no address */
		uint64_t priority; /* of `tid`, in the low half: from -1 (deadline) to 139 */
	};
	uint32_t tid;	/* common_pid where there is one; 0 is the idle task of that CPU */
	uint32_t pid;	/* or PID_UNKNOWN */
	uint32_t stack; /* in the recording's stacks, or 0 */
	union {
		uint32_t name; /* in the recording's names */
		uint32_t other_tid;
		uint32_t operand;
	};
	int32_t value;
	uint32_t cgroup; /* its path, in the recording's names, or 0 */
	uint16_t cpu;	 /* below MAX_CPUS, or CPU_UNKNOWN */
	uint16_t type;	 /* index into the recording's event types, or TYPE_NONE */
	uint8_t kind;	 /* enum event_kind */
	uint8_t context; /* enum context */
	uint8_t abi;	 /* enum call_abi, of a futex call from raw_syscalls */
};

enum { MAX_CPUS = 16384 };

/*
 * A stack is an interned array of uint64_t in the host's byte order: the kernel frames, leaf first,
 * and then at most one of two markers. STACK_USER_FRAMES is followed by user frames, leaf first.
 * STACK_USER_STATE is followed by one word, which recording_user_state() turns into what an
 * unwinder needs.
 */
#define STACK_USER_FRAMES UINT64_MAX
#define STACK_USER_STATE (UINT64_MAX - 1)

/*
 * What the sources share beyond the matcher: checks of probes, and the state of a program's locks.
 *
 * The futex and uprobe sources both follow words and threads. A word is a futex, or the address of
 * a probed lock. Most words are a lock of their own, and some are one part of a lock. An exit from
 * futex() and the return of a probed function name no lock, so they are matched by thread.
 */
#pragma once

#include "analyzer/match/steps.h"
#include "analyzer/model/futex_calls.h"

/* An interval without length, in the context that its stack shows. */
static inline struct interval interval_of_stack(struct matcher *matcher, const struct event *event,
						struct stack *stack, enum lock_type type,
						struct lock *lock)
{
	struct event placed = *event;

	placed.context = (uint8_t)kernel_stack_context(&matcher->trace->stacks, stack);

	struct interval interval = { .start = event->time,
				     .end = event->time,
				     .lock = lock,
				     .who = match_task_ref(matcher, &placed),
				     .type = (uint8_t)type,
				     .shared = lock_types[type].shared };
	interval.who.stack = stack;
	return interval;
}

/* probes.c */

static inline const struct probe *probe_of(const struct matcher *matcher, const struct event *event)
{
	return &matcher->trace->info->types.items[event->type].probe;
}

bool probe_has_unlock(const struct recording_info *info, bool in_kernel);
/* Without $retval, a trylock counts as successful unless the lock was held. */
bool probe_got_lock(const struct probe *returned, int32_t result, bool was_held);
/* Warns, and marks the recording partial, if a function or its partner lacks a probe. */
void probe_report_missing(struct matcher *matcher);
/* Does so if far more calls began than returned. `open_calls` had not returned by the end. */
void probe_report_missed_returns(struct matcher *matcher, uint64_t open_calls);

/* user_locks.c */

/*
 * Identifies a word. An address belongs to its process until that execs or its pid is reused. In a
 * shared mapping the word is an offset in a file, wherever the file is mapped.
 */
struct word_key {
	uint64_t place, scope;
};

/* Follows the forks and execs through one pass. Starts zeroed. */
struct births {
	MAP(const struct space_change) by_pid;
	MAP(const struct space_change) compat; /* by pid: the vDSO of a 32-bit program */
	bool saw_compat;
	size_t changes_applied;
};

struct wakeup {
	const struct thread *by; /* or NULL */
	uint64_t at;
};

/* What a pass knows about a word. */
struct user_word {
	struct word_key key;
	uint64_t address; /* in `space`, where it was first seen */
	uint32_t space;
	struct lock *own; /* NULL until user_word_lock() */

	struct lock *awaited; /* the lock of the latest wait on it */
	struct stack *stack;  /* of the latest wait that counted */
	uint8_t type;	      /* enum lock_type, of the latest wait */
	uint8_t history;      /* for futex_type.c */
	uint8_t in_gil;	      /* enum cached_answer */
	bool is_guard;	      /* the inner mutex of `awaited`: waking it releases nothing */
	bool had_idle_holder; /* at the latest wait */
	bool awaits_woken;    /* a waiter was woken, and has not returned yet */
	struct wakeup last_wakeup;
	uint64_t woken_back_at;		 /* the latest return of a woken waiter */
	struct thread *doubtful_sleeper; /* its waker's stack decides if the word is a lock */
	bool is_probed;
	bool is_custom; /* a function of --probe locks it */
};

/* A process from a fork or an exec to the next: each program has its own runtimes. */
struct user_process {
	uint32_t pid;
	uint64_t last_call_at;
	uint64_t futex_calls, idle_waits;
	uint32_t named_runtimes; /* runtime_bit() of the runtimes seen on its stacks */
	uint32_t mapped_runtimes;

	/* What is still open at the end. */
	const struct lock *stuck_on; /* the first lock found */
	uint64_t stuck_since;	     /* the start of the latest wait */
	uint64_t killed_at;	     /* or 0 */
	bool has_several_stuck;
	bool has_free_holder, has_free_thread; /* awake, and last used an awaited lock, or any */
};

/* A call of a probed function. */
struct call {
	struct event event; /* its entry */
	const struct probe *probe;
	/* NULL for a call inside another on the same lock. */
	struct open_lock *entry;
	struct open_lock *idle; /* the sleep on a condition variable, if that was asked for */
	bool is_idling, contended;
	bool is_polling; /* the condition variable is a part of a lock, such as a monitor */

	/* For a wait on a condition variable without a return probe. */
	bool timed_out;
	uint64_t word;	  /* the first futex slept on, other than the mutex; or 0 */
	uint64_t woke_at; /* the entry, or the end of the latest sleep; 0 if unknown */
};

struct thread {
	VEC(struct call) calls;	  /* outermost first */
	uint32_t surplus_returns; /* still to come, for the retries of a spinlock */

	struct event futex; /* the entry to the system call */
	bool in_futex;
	bool in_probed_futex;	      /* the system call is inside a probed function */
	struct user_word *woken_word; /* of its latest wake-up call */

	struct open_lock *futex_wait;
	struct user_word *word;	      /* of that wait */
	struct user_process *process; /* of its latest futex call */
	uint32_t checked_comm;	      /* its name, when last looked up among the runtimes' */
	uint8_t rule_flags;
	bool paused, resumed; /* a polling wait is, or has been, between two sleeps */
	bool interrupted;     /* a signal paused the wait, which restarts unless the thread dies */
	uint64_t paused_at;
	const struct lock *last_lock; /* that it waited for or released; or NULL */

	const struct user_word *woken_from; /* the word that it last slept on */
	uint64_t woken_at;
	struct wakeup signal;	 /* that ended its latest wait on a condition */
	uint64_t asked_at;	 /* when it had itself woken the sender of that signal; or 0 */
	struct time_span idle;	 /* its latest wait on a condition that did not time out */
	uint64_t behind_idle_ns; /* the part of its lock wait with an idle holder */
	bool lacks_proof;	 /* nothing shows who woke the idle holder */
};

/* The source_state of the futex and uprobe sources. */
struct user_locks {
	MAP(struct user_word) words;	    /* by word_key */
	MAP(struct user_word) by_space;	    /* a cache, by address, and pid with space */
	MAP(struct lock) sites;		    /* by frame and process */
	MAP(struct user_process) processes; /* by process_scope() */
	MAP(struct thread) by_task;
	VEC(struct thread *) threads;
	struct births births;
	uint64_t shared_count;
	struct arena arena;

	/* For the warnings at the end. */
	uint32_t first_sharer; /* a process that may share a word whose mapping is not known */
	uint64_t untold_waits; /* on futexes that may or may not be locks */
	uint64_t shown_ns, untold_ns, unnamed_caller_ns, short_stack_ns; /* of waiting */
};

static inline struct user_locks *user_locks_of(const struct matcher *matcher)
{
	return matcher->source_state;
}

void user_locks_free(void *state);
NEVER_NULL struct thread *user_thread(struct matcher *matcher, const struct task *task);

static inline struct thread *match_thread(struct matcher *matcher, const struct event *event)
{
	return user_thread(matcher, tasks_current(&matcher->trace->tasks, event));
}

/* Events must come in time order. `space` is the event's address space. */
struct word_key word_key_of(struct births *births, const struct trace *trace,
			    const struct event *event, uint32_t space);
/* Applies the forks, execs and mappings up to `now`. */
void births_advance(struct births *births, const struct machine *machine, uint64_t now);
void births_free(struct births *births);
/* False if the call's number means futex() only to programs of the other word size. */
bool is_futex_call(struct births *births, const struct trace *trace, const struct event *event);
/* The word at the event's address. Events come in time order. */
NEVER_NULL struct user_word *user_word_get(struct matcher *matcher, const struct event *event);
NEVER_NULL struct lock *user_word_lock(struct matcher *matcher, struct user_word *word);
/* The recorded mapping that the word lies in, or NULL. */
const struct mapping *user_word_mapping(struct matcher *matcher, const struct user_word *word);
bool user_word_is_in_gil(struct matcher *matcher, struct user_word *word);

/* Another lock of the same name, for sleeps on the condition variables that go with a mutex. */
NEVER_NULL struct lock *user_lock_companion(struct matcher *matcher, const struct lock *mutex);
/* One lock for all threads that wait at this call site, each on a word of its own. */
NEVER_NULL struct lock *user_lock_of_site(struct matcher *matcher, const struct user_word *word,
					  const struct stack *stack);
/* One lock for all the words of a process that belong to a runtime's lock of this name. */
NEVER_NULL struct lock *user_lock_named(struct matcher *matcher, const struct user_word *word,
					const char *name);

/* Counts a call of futex() for the thread's process. */
void user_process_count_call(struct matcher *matcher, struct thread *thread,
			     const struct event *event);

/* The futex call is not private. Warns if the mappings do not show who shares the word. */
void user_word_expect_sharing(struct matcher *matcher, const struct user_word *word,
			      const struct event *event);

/* futex_type.c */

struct futex_type {
	enum lock_type type;
	unsigned flags; /* enum rule_flag */
};

/* The type of a wait, as far as its entry shows. `call` and `stack` may be NULL. */
struct futex_type futex_type_at_entry(struct matcher *matcher, struct user_word *word,
				      const struct event *event, const struct call *call,
				      const struct stack *stack);
void futex_type_note_wake(struct user_word *word, const struct event *event);
/* Whether a waker's stack, which may be NULL, shows the end of a scope that holds a lock. */
bool futex_wake_ends_scope(const struct stack *stack);
/* The final type of the thread's wait, given the system call's result. */
enum lock_type futex_type_at_exit(struct matcher *matcher, const struct thread *thread,
				  int32_t ret);
/* Whether the call has the arguments with which glibc waits for a mutex. */
bool futex_awaits_mutex(const struct event *event);
/* The type that the runtime's functions on a stack show; else, or for NULL, TYPE_FUTEX. */
enum lock_type lock_type_of_user_stack(const struct stack *stack);
enum lock_type lock_type_of_program_spin(const struct stack *stack);
enum lock_type lock_type_of_probe(const struct probe *probe);

enum word_use {
	WORD_NEVER_WOKEN,
	WORD_NEVER_AWAITED,
	WORD_IS_SIGNAL, /* only threads that never wait on it wake it */
	WORD_IS_LOCK,
};

/* Over the whole recording, which the first call reads. */
enum word_use survey_use_of(struct trace *trace, struct word_key word);

/*
 * Workers that queue behind a lock whose holder waits for work are idle too, as with Rust's
 * Mutex<Receiver>. A timed sleep is not idling, so only a wait that another thread ended counts.
 * Nor is a wait for an answer: the holder must not have woken that thread while it had the lock.
 */
void idle_holders_note_signal(struct thread *thread);
void idle_holders_note_wait(struct thread *thread, struct time_span wait);
/* The holder releases a lock that it has had since `since`. */
void idle_holders_release(struct matcher *matcher, const struct thread *holder,
			  const struct lock *lock, uint64_t since);
/* Whether the holders were idle for nine tenths of the thread's wait. */
bool idle_holders_explain(const struct thread *waiter, const struct interval *wait, uint64_t now);
/*
 * Counts an idle wait as left out and returns true, unless its type was asked for. If nothing
 * proves the wait idle, `doubt` says what else it may be.
 */
bool leave_out_if_idle(struct matcher *matcher, enum lock_type type, struct time_span wait,
		       const char *doubt);
/* The doubt about a wait that idle_holders_explain(), or NULL. */
const char *idle_holders_doubt(const struct thread *waiter);

/* futex.c, for the uprobe source */

/* Whether a recording has both the entries and the exits. */
bool futex_calls_are_timed(const struct recording_info *info);
/* `call` is the probed function that the thread is in, or NULL. */
void futex_enter(struct matcher *matcher, struct thread *thread, const struct event *event,
		 const struct call *call);
void futex_leave(struct matcher *matcher, struct thread *thread, const struct event *event);
/* Ends the thread's futex wait, if any: the thread was seen to do something else. */
void futex_settle(struct matcher *matcher, struct thread *thread, uint64_t now);
void futex_finish(struct matcher *matcher);
void futex_forget_task(struct matcher *matcher, const struct task *task);
/* Counts the thread's futile futex call for the lock of the probed function around it. */
void futile_probed_call(struct matcher *matcher, const struct thread *thread,
			const struct call *probed, uint64_t now);

/* user_finish.c */

/* Comes after futex_finish(): finds deadlocks, and accounts for what the recording cannot show. */
void user_finish(struct matcher *matcher);

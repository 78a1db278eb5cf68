/*
 * What a futex word is for. The kernel does not know: a thread that waits for work sleeps just like
 * one that waits for a mutex. The evidence, best first: frames that the user marked idle, the
 * runtime's functions on the stack, the probed function that the thread is in, the arguments, and
 * who wakes the word. A wait that nothing shows to be idle stays in the tables, as TYPE_FUTEX.
 *
 * A wait for a lock is idle too while the lock's holder waits for work: see idle_holders_*().
 */
#include "analyzer/sources/private.h"
#include "symbols/runtimes.h"

/* The bits of a word's history. */
enum {
	AWAITED_AT_ZERO = 1,
	AWAITED_AS_COUNTER = 2, /* at a value that glibc's rwlocks and mutexes do not use */
	WOKEN = 4,
	LAST_WOKE_ALL = 8,
};

enum {
	MUTEX_HAS_WAITERS = 2,
	RWLOCK_HAS_WRITER = 3,
	RUST_RWLOCK_HAS_WRITER = INT32_MAX, /* and waiting readers */
	MAX_TID = 1 << 22,
	MAX_LOCK_BYTES = 64,
};

struct surveyed_word {
	bool awaited, woken;
	bool by_one_thread; /* one thread has done both */
};

/* Who waits on each futex word and who wakes it, over the whole recording. */
struct survey {
	MAP(struct surveyed_word) words; /* by their keys */
	struct arena arena;
};

struct surveyor {
	struct trace *trace;
	struct births births;
	MAP(struct surveyed_word) callers; /* by the word, and a tid with whether it woke */
};

static void survey_destroy(void *opaque)
{
	struct survey *survey = opaque;

	map_free(&survey->words);
	arena_free(&survey->arena);
	free(survey);
}

static void note_call(void *context, const struct event *event)
{
	struct surveyor *surveyor = context;
	struct survey *survey = surveyor->trace->survey;
	const bool wakes = futex_wakes(event->value);
	const uint64_t caller = (uint64_t)event->tid << 1 | wakes;

	if ((!wakes && !futex_waits(event->value)) ||
	    !is_futex_call(&surveyor->births, surveyor->trace, event))
		return;

	uint32_t space = symbols_space(surveyor->trace->symbols, event->pid, event->time);
	struct word_key key = word_key_of(&surveyor->births, surveyor->trace, event, space);
	struct surveyed_word *word = map_get(&survey->words, key.place, key.scope);

	if (!word) {
		word = ARENA_NEW(&survey->arena, struct surveyed_word);
		map_put(&survey->words, key.place, key.scope, word);
	}
	if (word->by_one_thread)
		return;
	word->awaited |= !wakes;
	word->woken |= wakes;
	word->by_one_thread = map_get(&surveyor->callers, word, caller ^ 1);
	map_put(&surveyor->callers, word, caller, word);
}

enum word_use survey_use_of(struct trace *trace, struct word_key word)
{
	if (!trace->survey) {
		struct surveyor surveyor = { .trace = trace };

		trace->survey = NEW(struct survey);
		trace->free_survey = survey_destroy;
		match_survey(trace, EVENT_FUTEX_ENTER, note_call, &surveyor);
		births_free(&surveyor.births);
		map_free(&surveyor.callers);
	}

	const struct survey *survey = trace->survey;
	const struct surveyed_word *found = map_get(&survey->words, word.place, word.scope);

	if (!found || !found->woken)
		return WORD_NEVER_WOKEN;
	if (!found->awaited)
		return WORD_NEVER_AWAITED;
	return found->by_one_thread ? WORD_IS_LOCK : WORD_IS_SIGNAL;
}

enum lock_type lock_type_of_probe(const struct probe *probe)
{
	static const uint8_t types[][2] = {
		[FAMILY_MUTEX] = { TYPE_MUTEX, TYPE_MUTEX },
		[FAMILY_RWLOCK] = { TYPE_RWLOCK_WRITE, TYPE_RWLOCK_READ },
		[FAMILY_SPINLOCK] = { TYPE_SPINLOCK, TYPE_SPINLOCK },
		[FAMILY_CUSTOM] = { TYPE_CUSTOM_WRITE, TYPE_CUSTOM_READ },
	};

	return types[probe->family][probe->shared];
}

static enum lock_type type_of_meaning(enum wait_meaning meaning)
{
	static const uint8_t types[] = {
		[WAITS_FOR_UNKNOWN] = TYPE_FUTEX,     [WAITS_FOR_MUTEX] = TYPE_MUTEX,
		[WAITS_FOR_SPINLOCK] = TYPE_SPINLOCK, [WAITS_TO_READ] = TYPE_RWLOCK_READ,
		[WAITS_TO_WRITE] = TYPE_RWLOCK_WRITE, [WAITS_FOR_SEMAPHORE] = TYPE_SEMAPHORE,
		[WAITS_FOR_MONITOR] = TYPE_MONITOR,   [WAITS_FOR_GIL] = TYPE_GIL,
		[WAITS_FOR_SIGNAL] = TYPE_CONDVAR,    [WAITS_AT_BARRIER] = TYPE_BARRIER,
		[WAITS_FOR_EXIT] = TYPE_JOIN,
	};

	return types[meaning];
}

enum lock_type lock_type_of_user_stack(const struct stack *stack)
{
	enum lock_type type =
		stack && stack->rule ? type_of_meaning(stack->rule->meaning) : TYPE_FUTEX;

	return stack && stack->marked_idle && !lock_types[type].idle ? TYPE_CONDVAR : type;
}

enum lock_type lock_type_of_program_spin(const struct stack *stack)
{
	const enum lock_type type = stack->spins_for ? type_of_meaning(stack->spins_for)
						     : lock_type_of_user_stack(stack);

	return lock_types[type].idle ? TYPE_FUTEX : type;
}

static enum lock_type type_of_call(const struct call *call, uint64_t word)
{
	if (call->probe->action == PROBE_CONDITION)
		return word == call->event.address ? TYPE_MUTEX : TYPE_CONDVAR;
	return word - call->event.address < MAX_LOCK_BYTES ? lock_type_of_probe(call->probe)
							   : TYPE_FUTEX;
}

/* The runtime whose code made the system call, or NULL. */
static const struct runtime *calling_runtime(const struct stack *stack)
{
	return stack && stack->first_user < stack->whole_count
		       ? stack->frames[stack->first_user]->runtime
		       : NULL;
}

bool futex_awaits_mutex(const struct event *event)
{
	return futex_command(event->value) == OP_WAIT && event->operand == MUTEX_HAS_WAITERS;
}

/* The kernel defines a robust mutex's word: the owner's tid, and the top bit for waiters. */
static bool awaits_robust_mutex(const struct event *event)
{
	const uint32_t owner = event->operand ^ UINT32_C(0x80000000);

	return owner && owner <= MAX_TID;
}

static bool looks_like_mutex(const struct event *event, const struct stack *stack)
{
	const struct runtime *runtime = calling_runtime(stack);

	return (futex_awaits_mutex(event) && !(runtime && runtime->waits_at_two)) ||
	       awaits_robust_mutex(event);
}

/*
 * glibc's condition variables, rwlocks and timed mutexes all use a private WAIT_BITSET. Condition
 * variables expect the value 0, or from glibc 2.41 on a counter; the locks expect 2 or 3.
 */
static struct futex_type type_of_arguments(uint8_t history, const struct event *event)
{
	if (futex_command(event->value) == OP_WAIT_ANY)
		return (struct futex_type){ TYPE_FUTEX_SET, 0 };
	if (event->value == (OP_WAIT_BITSET | OP_PRIVATE | OP_REALTIME) &&
	    history & AWAITED_AS_COUNTER)
		return (struct futex_type){ TYPE_CONDVAR, RULE_PTHREAD_COND };
	if (event->value == (OP_WAIT_BITSET | OP_PRIVATE) && !event->operand)
		return (struct futex_type){ TYPE_CONDVAR, 0 };
	return (struct futex_type){ TYPE_FUTEX, 0 };
}

static struct futex_type type_of_stack(const struct stack *stack, const struct event *event)
{
	const struct runtime *runtime = calling_runtime(stack);
	struct futex_type told = { lock_type_of_user_stack(stack), 0 };

	if (stack && stack->rule)
		told.flags = stack->rule->flags;
	else if (runtime && runtime->by_value)
		told.type = type_of_meaning(runtime->by_value(event->operand));
	/* pthread_cond_wait() takes its mutex back through functions that libc does not export. */
	if (told.flags & RULE_PTHREAD_COND && futex_command(event->value) == OP_WAIT &&
	    looks_like_mutex(event, stack))
		return (struct futex_type){ TYPE_MUTEX, 0 };
	if (futex_command(event->value) != OP_WAIT_BITSET)
		told.flags &= ~(unsigned)RULE_PTHREAD_COND;
	return told;
}

/*
 * Text has no variables to find the GIL by, and take_gil() has no name in a stripped interpreter.
 * Its exported callers have. A C library that shows as one frame hides its caller, so proves
 * nothing.
 */
static bool stack_shows_gil(const struct stack *stack)
{
	if (!stack || !stack->rule ||
	    !(stack->rule->flags & RULE_PTHREAD_COND || stack->rule->meaning == WAITS_FOR_MUTEX))
		return false;

	const struct frame *const *frames = stack->frames;
	uint32_t at = stack->first_user;

	while (at < stack->whole_count && frames[at]->runtime == calling_runtime(stack))
		at++;
	if (at < stack->first_user + 2 || at + 1 >= stack->whole_count || !frames[at]->runtime ||
	    !frames[at]->runtime->gil_callers)
		return false;
	return text_matches_any(frames[at]->runtime->gil_callers,
				frames[at + !frames[at]->resolved]->function);
}

struct futex_type futex_type_at_entry(struct matcher *matcher, struct user_word *word,
				      const struct event *event, const struct call *call,
				      const struct stack *stack)
{
	const int command = futex_command(event->value);
	const struct futex_type told = type_of_stack(stack, event);
	const enum lock_type probed = call ? type_of_call(call, event->address) : TYPE_FUTEX;

	if (!event->operand)
		word->history |= AWAITED_AT_ZERO;
	if (event->operand != MUTEX_HAS_WAITERS && event->operand != RWLOCK_HAS_WRITER)
		word->history |= AWAITED_AS_COUNTER;
	if (stack && stack->marked_idle)
		return (struct futex_type){ lock_types[told.type].idle ? told.type : TYPE_CONDVAR,
					    told.flags & ~(unsigned)RULE_MAY_BE_LOCK };
	if (command == OP_LOCK_PI || command == OP_LOCK_PI2)
		return (struct futex_type){ TYPE_PI_MUTEX, 0 };
	if (command == OP_WAIT_REQUEUE_PI)
		return (struct futex_type){ TYPE_CONDVAR, 0 };
	if (!user_word_is_in_gil(matcher, word) && stack_shows_gil(stack))
		word->in_gil = ANSWER_YES;
	if (word->in_gil == ANSWER_YES)
		return (struct futex_type){ TYPE_GIL, 0 };
	if (probed != TYPE_FUTEX && !(stack && stack->rule && stack->rule->layer))
		return (struct futex_type){ probed,
					    probed == TYPE_CONDVAR ? RULE_PTHREAD_COND : 0 };
	return told.type != TYPE_FUTEX ? told : type_of_arguments(word->history, event);
}

void futex_type_note_wake(struct user_word *word, const struct event *event)
{
	word->history &= (uint8_t)~LAST_WOKE_ALL;
	word->history |= WOKEN | (event->operand >= INT32_MAX ? LAST_WOKE_ALL : 0);
}

bool futex_wake_ends_scope(const struct stack *stack)
{
	if (!stack || !stack->rule || !(stack->rule->flags & RULE_MAY_BE_LOCK) ||
	    stack->rule_frame + 1 >= stack->whole_count)
		return false;

	const char *const *ends = stack->frames[stack->rule_frame]->runtime->scope_ends;

	return ends && text_matches_any(ends, stack->frames[stack->rule_frame + 1]->function);
}

/* At a thread's exit, the kernel itself wakes a word in its descriptor, which is private memory. */
static bool looks_like_join(struct matcher *matcher, const struct user_word *word,
			    const struct event *event)
{
	if (event->value != (OP_WAIT_BITSET | OP_REALTIME) || word->history & WOKEN)
		return false;

	const struct mapping *mapping = user_word_mapping(matcher, word);
	return !mapping || !mapping->shared;
}

/* A barrier counts its rounds from 0, and wakes all waiters at once. */
static bool looks_like_barrier(uint8_t history, const struct event *event)
{
	return futex_command(event->value) == OP_WAIT && history & AWAITED_AT_ZERO &&
	       history & LAST_WOKE_ALL;
}

/* An rwlock's readers may be woken only by a writer, which would make their word a signal. */
static bool looks_like_rwlock(uint8_t history, const struct event *event)
{
	return futex_command(event->value) == OP_WAIT_BITSET &&
	       (!(history & AWAITED_AS_COUNTER) ||
		(event->operand & INT32_MAX) == RUST_RWLOCK_HAS_WRITER) &&
	       event->operand != UINT32_MAX;
}

/*
 * glibc wakes all who wait for an rwlock's phase to change, and one waiter of a timed mutex. A
 * writer waits for the end of a read phase at 2, and readers for that of a write phase at 3.
 */
static enum lock_type type_of_rwlock_wait(uint8_t history, const struct event *event)
{
	if (!(history & LAST_WOKE_ALL) || history & AWAITED_AS_COUNTER ||
	    !(event->value & OP_REALTIME))
		return TYPE_FUTEX;
	return event->operand == RWLOCK_HAS_WRITER ? TYPE_RWLOCK_READ : TYPE_RWLOCK_WRITE;
}

/* A word that nobody wakes may be a deadlock, unless it is a semaphore or a way to sleep. */
static enum lock_type type_of_use(struct matcher *matcher, const struct user_word *word,
				  enum lock_type type, int32_t ret)
{
	const enum word_use use = survey_use_of(matcher->trace, word->key);

	if (use == WORD_NEVER_WOKEN && type != TYPE_SEMAPHORE && ret != -ERRNO_TIMED_OUT)
		return type;
	return use == WORD_IS_LOCK ? type : TYPE_CONDVAR;
}

enum lock_type futex_type_at_exit(struct matcher *matcher, const struct thread *thread, int32_t ret)
{
	const struct interval *wait = &thread->futex_wait->interval;
	const struct event *entry = &thread->futex;
	const struct user_word *word = thread->word;

	if (wait->type == TYPE_SEMAPHORE)
		return type_of_use(matcher, word, TYPE_SEMAPHORE, ret);
	if (wait->type != TYPE_FUTEX)
		return wait->type;
	if (looks_like_join(matcher, word, entry))
		return TYPE_JOIN;
	if (looks_like_barrier(word->history, entry))
		return TYPE_BARRIER;
	if (looks_like_mutex(entry, wait->who.stack))
		return TYPE_MUTEX;
	return looks_like_rwlock(word->history, entry)
		       ? type_of_rwlock_wait(word->history, entry)
		       : type_of_use(matcher, word, TYPE_FUTEX, ret);
}

/* A request may pass through a few threads before one answers it. */
void idle_holders_note_signal(struct thread *thread)
{
	enum { MAX_RELAYS = 4 };
	struct wakeup step = thread->word->last_wakeup;

	if (step.at < thread->futex.time)
		return;
	thread->signal = step;
	for (int i = 0; i < MAX_RELAYS && step.by && step.by->signal.at < step.at; i++) {
		step = step.by->signal;
		if (step.by == thread) {
			thread->asked_at = step.at;
			return;
		}
	}
}

/* A thread that wakes spuriously and sleeps again has been idle throughout. */
void idle_holders_note_wait(struct thread *thread, struct time_span wait)
{
	enum { SLEEP_PER_BREAK = 20 };
	const uint64_t shorter = min_u64(thread->idle.to - thread->idle.from, wait.to - wait.from);

	if (wait.from - thread->idle.to < shorter / SLEEP_PER_BREAK)
		wait.from = thread->idle.from;
	thread->idle = wait;
}

void idle_holders_release(struct matcher *matcher, const struct thread *holder,
			  const struct lock *lock, uint64_t since)
{
	if (holder->idle.to <= since || holder->asked_at > since)
		return;
	for (const struct open_lock *entry = lock->state->waiters.first; entry;
	     entry = entry->next) {
		const struct interval *wait = &entry->interval;
		struct thread *waiter = user_thread(matcher, wait->who.task);

		waiter->behind_idle_ns +=
			span_clip(holder->idle, max_u64(since, wait->start), UINT64_MAX);
		waiter->lacks_proof |=
			holder->idle.to > wait->start && holder->signal.at < holder->idle.from;
	}
}

bool idle_holders_explain(const struct thread *waiter, const struct interval *wait, uint64_t now)
{
	const uint64_t length = now - wait->start;

	return waiter->behind_idle_ns && waiter->behind_idle_ns >= length - length / 10;
}

const char *idle_holders_doubt(const struct thread *waiter)
{
	return waiter->lacks_proof ? "waits behind a holder that slept on a condition count as "
				     "idle, though nothing shows who woke that holder"
				   : NULL;
}

bool leave_out_if_idle(struct matcher *matcher, enum lock_type type, struct time_span wait,
		       const char *doubt)
{
	struct quality *quality = &matcher->quality;
	const uint64_t ns = span_clip(matcher->window, wait.from, wait.to);

	if (!lock_types[type].idle || matcher->idle_types & BIT(type))
		return false;
	quality->idle_waits++;
	quality->idle_wait_ns = add_u64(quality->idle_wait_ns, ns);
	if (doubt && ns)
		account_set_aside(&matcher->account,
				  (struct aside){ CAUSE_IDLE, one_wait(ns), .note = doubt });
	return true;
}

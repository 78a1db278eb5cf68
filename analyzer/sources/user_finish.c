/* After a program's last event: its deadlocked threads, and what the recording cannot show. */
#include "analyzer/sources/private.h"
#include "base/units.h"
#include "symbols/runtimes.h"

/* The wait in which the thread sleeps at the end, if that is known to be for a lock; or NULL. */
static struct interval *stuck_wait(const struct thread *thread)
{
	struct open_lock *entry = thread->futex_wait;

	if (!entry && (thread->in_futex || thread->interrupted) && thread->calls.count)
		entry = vec_last(&thread->calls)->entry;
	return entry && entry->state == LOCK_WAITING && !lock_types[entry->interval.type].idle &&
			       entry->interval.type != TYPE_FUTEX &&
			       entry->interval.type != TYPE_FUTEX_SET && !thread->word->awaits_woken
		       ? &entry->interval
		       : NULL;
}

/* An rwlock's readers and writers sleep on neighbouring words. */
static bool is_same_lock(const struct interval *wait, const struct lock *other)
{
	const uint64_t a = wait->lock->address, b = other->address;

	return wait->lock == other ||
	       ((wait->type == TYPE_RWLOCK_READ || wait->type == TYPE_RWLOCK_WRITE) &&
		max_u64(a, b) - min_u64(a, b) == sizeof(uint32_t));
}

static void note_stuck_thread(const struct thread *thread)
{
	struct user_process *process = thread->process;
	const struct interval *wait = stuck_wait(thread);

	if (thread->interrupted)
		process->killed_at = max_u64(process->killed_at, thread->paused_at);
	if (wait) {
		process->stuck_on = process->stuck_on ? process->stuck_on : wait->lock;
		process->has_several_stuck |= !is_same_lock(wait, process->stuck_on);
		process->stuck_since = max_u64(process->stuck_since, wait->start);
	} else if (thread->last_lock && !thread->interrupted &&
		   (thread->futex_wait || !thread->in_futex || !futex_waits(thread->futex.value))) {
		process->has_free_thread = true;
		process->has_free_holder |= thread->last_lock->state->waiter_count > 0;
	}
}

/*
 * Threads are stuck on several locks, and no thread that was seen to use those can still release
 * them. A deadlocked process makes no events, so a recording of it alone ends with its last call
 * and cannot show that DEADLOCK_NS passed. There, all threads that used any lock must be asleep.
 */
static bool is_deadlocked(const struct recording_info *info, const struct user_process *process)
{
	const uint64_t end = process->killed_at ? process->killed_at : info->end_time;

	if (!process->has_several_stuck || process->has_free_holder)
		return false;
	return end >= process->stuck_since + DEADLOCK_NS ||
	       (info->per_task && !info->truncated && !process->killed_at &&
		!process->has_free_thread);
}

/* Marks the open waits of deadlocked processes, and ends those of killed threads. */
static void close_stuck_waits(struct matcher *matcher)
{
	const struct user_locks *locks = user_locks_of(matcher);

	vec_each(thread, &locks->threads)
		if ((*thread)->process)
			note_stuck_thread(*thread);
	vec_each(next, &locks->threads) {
		struct thread *thread = *next;
		struct interval *wait = stuck_wait(thread);

		if (wait && thread->process)
			wait->is_deadlocked = is_deadlocked(matcher->trace->info, thread->process);
		/* Idle threads die with their process too, so only a lock wait stays open. */
		if (thread->interrupted && thread->futex_wait) {
			match_end_wait(matcher, thread->futex_wait, thread->paused_at, CPU_UNKNOWN,
				       wait ? OUTCOME_OPEN : OUTCOME_FAILED);
			match_remove(matcher, thread->futex_wait);
		}
	}
}

/* Most hosts run some Go daemon, which must not put a recording of the whole host in doubt. */
static void report_blind_spot(struct matcher *matcher, enum cause cause, bool is_main_program,
			      const char *note)
{
	if (matcher->trace->info->per_task || is_main_program)
		account_set_aside(&matcher->account,
				  (struct aside){ cause, UNBOUNDED, .note = note });
	else
		strlist_add(&matcher->trace->warnings, "%s", note);
}

static void report_hidden_waits(struct matcher *matcher, const struct runtime *runtime)
{
	uint64_t calls = 0, hidden = 0; /* futex calls: all, and where the runtime hides waits */

	map_each(slot, &user_locks_of(matcher)->processes) {
		const struct user_process *process = slot->value;
		bool named = process->named_runtimes & runtime_bit(runtime);
		bool mapped = process->mapped_runtimes & runtime_bit(runtime);

		calls += process->futex_calls;
		if (runtime->parks_tasks ? named || mapped
					 : mapped && !named && process->idle_waits)
			hidden += process->futex_calls;
	}
	if (!hidden)
		return;

	AUTO_FREE char *note =
		runtime->parks_tasks
			? mem_printf("%s parks its own tasks, so %s", runtime->name,
				     runtime->parks_tasks)
			: mem_printf(
				  "no stack names a function of %s, so waits for %s may pass for "
				  "idle; record with --call-graph dwarf, and give its files with "
				  "--symfs",
				  runtime->name, runtime->hidden_locks);

	report_blind_spot(matcher, CAUSE_RUNTIME, hidden > calls / 2, note);
}

/* The syscalls tracepoints skip 32-bit programs, except on POWER. raw_syscalls shows them. */
static void report_compat_programs(struct matcher *matcher)
{
	const struct recording_info *info = matcher->trace->info;
	struct user_locks *locks = user_locks_of(matcher);

	births_advance(&locks->births, &info->machine, UINT64_MAX);
	if (!locks->births.saw_compat ||
	    (info->machine.arch && text_starts_with(info->machine.arch, "ppc")))
		return;
	vec_each(type, &info->types)
		if (type->kind == EVENT_FUTEX_ENTER && text_equal(type->system, "raw_syscalls"))
			return;
	report_blind_spot(matcher, CAUSE_UNSEEN_TASKS, !locks->processes.count,
			  "the futex tracepoints skip its 32-bit programs, whose waits show only "
			  "with -e 'raw_syscalls:*' in their place");
}

/* Whether this much waiting could make a finding: 5% of all, and 1% of the recording's length. */
static bool is_notable(const struct matcher *matcher, uint64_t ns)
{
	return ns > user_locks_of(matcher)->shown_ns / 20 &&
	       (!(matcher->capabilities & HAS_WAITS) || ns >= 100 * NS_PER_MS ||
		ns >= trace_elapsed(matcher->trace, matcher->window) / 100);
}

void user_finish(struct matcher *matcher)
{
	struct trace *trace = matcher->trace;
	struct strlist *warnings = &trace->warnings;
	const struct user_locks *locks = user_locks_of(matcher);

	close_stuck_waits(matcher);
	map_each(slot, &locks->processes) {
		struct user_process *process = slot->value;

		process->mapped_runtimes = runtimes_in_space(
			trace->symbols,
			symbols_space(trace->symbols, process->pid, process->last_call_at));
	}
	for (size_t i = 0; runtimes[i].name; i++)
		if (runtimes[i].parks_tasks || runtimes[i].hidden_locks)
			report_hidden_waits(matcher, &runtimes[i]);
	if (symbols_unverified_file(trace->symbols))
		account_doubt(&matcher->account, CAUSE_UNVERIFIED);
	report_compat_programs(matcher);
	if (is_notable(matcher, locks->untold_ns))
		strlist_add(warnings,
			    "nothing shows whether %s futex wait%s (-Y futex,futex-set) %s for a "
			    "lock or idle; stacks from --call-graph dwarf tell, with the program's "
			    "libraries at hand",
			    format_count(locks->untold_waits).text, plural(locks->untold_waits),
			    locks->untold_waits == 1 ? "is" : "are");
	/* On arm64, all but leaf functions keep a frame pointer. */
	if (is_notable(matcher, locks->short_stack_ns) &&
	    !text_equal(trace->info->machine.arch, "aarch64"))
		strlist_add(warnings,
			    "its C library seems to lack frame pointers, so a caller may really be "
			    "the caller's caller; record with --call-graph dwarf");
	if (is_notable(matcher, locks->unnamed_caller_ns))
		strlist_add(
			warnings,
			"callers in Java code have no names: run java with "
			"-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions "
			"-XX:+DumpPerfMapAtExit, and put /tmp/perf-PID.map beside the recording");
	if (!trace->info->has_pids && trace->locks.all.count)
		strlist_add(
			warnings,
			"it has no process ids or maps, so a program's locks have no names, and "
			"the same address in two processes counts as one lock; for perf, see "
			"'lockscope recipe user'");
}

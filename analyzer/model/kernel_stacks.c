/*
 * Reads the kernel's part of a stack, by the traits of its functions.
 *
 * Each kind of event has its own run of frames between the leaf and the caller: the lock primitive
 * for a lock event, a slow path for a sample, the scheduler above a slow path for a context switch,
 * and the scheduler above an unlock for a wake-up.
 */
#include "analyzer/model/stacks.h"

#include "analyzer/model/interval.h"
#include "analyzer/model/observed.h"

/* Past the last kernel frame, a function without any traits. */
static const struct kernel_function *function_at(const struct stack *stack, uint32_t at)
{
	static const struct kernel_function none;

	return at < stack->first_user ? &stack->frames[at]->kernel : &none;
}

bool kernel_frame_is(const struct stack *stack, uint32_t at, uint32_t traits)
{
	return function_at(stack, at)->traits & traits;
}

uint32_t kernel_frames_skip(const struct stack *stack, uint32_t at, uint32_t traits)
{
	while (kernel_frame_is(stack, at, traits))
		at++;
	return at;
}

static bool is_lock_code(const struct stack *stack, uint32_t at)
{
	return at < stack->first_user && stack->frames[at]->role != FRAME_CALLER;
}

/* __schedule() lies among the lock primitives, but takes the run queue's lock for itself. */
static bool takes_run_queue_lock(const struct stack *stack, uint32_t at)
{
	return at && kernel_frame_is(stack, at, FN_SCHEDULER) &&
	       kernel_frame_is(stack, at - 1, FN_SPIN_LOCK | FN_SLOW_PATH);
}

static uint32_t skip_primitives(const struct stack *stack, uint32_t at)
{
	while (is_lock_code(stack, at) && !takes_run_queue_lock(stack, at))
		at++;
	return at;
}

/*
 * An outer frame can correct the type of a spin: an rwlock queues its waiters on a spinlock, and
 * an rwsem's readers once spun in its writers' code. The wait_lock of a sleeping lock is a spinlock
 * in its own right.
 */
static uint32_t read_spin(struct stack *stack)
{
	enum lock_type type = TYPE_UNKNOWN;
	uint32_t at = 0;

	for (; !takes_run_queue_lock(stack, at); at++) {
		if (!is_lock_code(stack, at) &&
		    !kernel_frame_is(stack, at, FN_SPIN_LOCK | FN_SLOW_PATH | FN_SPIN_HELPER))
			break;
		if (!kernel_frame_is(stack, at,
				     FN_SLOW_PATH | FN_LOCK_API | (type ? 0 : FN_SPIN_LOCK)))
			continue;

		const enum lock_type outer = function_at(stack, at)->type;
		if (!type || (type == TYPE_SPINLOCK && lock_types[outer].spins) ||
		    (type == TYPE_RWSEM_WRITE && outer == TYPE_RWSEM_READ))
			type = outer;
	}
	stack->kernel.spins_on = (uint8_t)type;
	return at;
}

/* Some locks are built on others, so the outermost primitive gives the type. */
static uint32_t read_sleep(struct stack *stack)
{
	enum lock_type type = TYPE_UNKNOWN;
	uint32_t at = stack->leaf;

	for (; is_lock_code(stack, at) ||
	       kernel_frame_is(stack, at, FN_SLEEP_PATH | FN_SLEEPS | FN_NO_LOCK_SLEEP);
	     at++) {
		if (kernel_frame_is(stack, at, FN_NO_LOCK_SLEEP))
			return skip_primitives(stack, 0);
		if (kernel_frame_is(stack, at, FN_SLEEPS))
			type = function_at(stack, at)->type;
	}
	stack->kernel.sleeps_on = (uint8_t)type;
	return type ? at : skip_primitives(stack, 0);
}

static uint32_t read_wake_up(struct stack *stack)
{
	bool releases = false;
	uint32_t at = stack->leaf;

	for (; is_lock_code(stack, at) ||
	       kernel_frame_is(stack, at, FN_WAKE_PATH | FN_RELEASES | FN_WAITER_WAKES);
	     at++) {
		if (kernel_frame_is(stack, at, FN_WAITER_WAKES))
			return skip_primitives(stack, 0);
		releases |= kernel_frame_is(stack, at, FN_RELEASES);
	}
	stack->kernel.releases = releases;
	return releases ? at : skip_primitives(stack, 0);
}

static uint32_t read_sample(struct stack *stack)
{
	if (kernel_frame_is(stack, kernel_frames_skip(stack, 0, FN_SPIN_HELPER), FN_SLOW_PATH)) {
		stack->kernel.spin_place = SPIN_SLOW_PATH;
		return read_spin(stack);
	}
	if (kernel_frame_is(stack, 0, FN_SPIN_LOCK)) {
		stack->kernel.spin_place = SPIN_LOCK_FUNCTION;
		return read_spin(stack);
	}
	if (kernel_frame_is(stack, 0, FN_ENABLES_IRQS))
		stack->kernel.spin_place = SPIN_INTERRUPTS_ON;
	/* A sample can share its stack with a sched_switch, and either may come first. */
	if (kernel_frame_is(stack, stack->leaf, FN_SCHEDULER))
		return read_sleep(stack);
	return skip_primitives(stack, 0);
}

/* The probed function belongs to the lock, whatever its name or section. */
static uint32_t read_probe(const struct stack *stack)
{
	uint32_t probed = kernel_frames_skip(stack, stack->leaf, FN_PROBE_GLUE);

	if (probed >= stack->first_user) /* no frame has a name */
		probed = 0;
	return probed < stack->first_user ? skip_primitives(stack, probed + 1) : probed;
}

uint32_t kernel_stack_read(struct stack *stack, const struct event *event)
{
	stack->type = (uint8_t)kernel_function_api_type(function_at(stack, stack->leaf));
	switch (event->kind) {
	case EVENT_OTHER:
	case EVENT_TASK_RUNNING:
		return read_sample(stack);
	case EVENT_SCHED_SWITCH:
	case EVENT_TASK_ASLEEP:
	case EVENT_OFF_CPU:
		return read_sleep(stack);
	case EVENT_SCHED_WAKING:
		return read_wake_up(stack);
	case EVENT_PROBE_ENTER:
		return read_probe(stack);
	case EVENT_LOCK_CALL:
	case EVENT_LOCK_RETURN:
	case EVENT_UNLOCK_CALL:
		return kernel_frames_skip(stack, skip_primitives(stack, 0), FN_TRACED_CALL);
	default:
		return skip_primitives(stack, 0);
	}
}

/* The innermost interrupt or fault; else the outermost system call, since one may call another. */
static const char *find_entry(struct stack *stack)
{
	static const uint8_t contexts[] = { [ENTRY_SOFTIRQ] = CONTEXT_SOFTIRQ,
					    [ENTRY_HARDIRQ] = CONTEXT_HARDIRQ,
					    [ENTRY_NMI] = CONTEXT_NMI };
	const char *syscall = NULL;
	bool in_task = false;

	for (uint32_t at = 0; at < stack->first_user; at++) {
		const struct kernel_function *function = function_at(stack, at);

		if (function->entry == ENTRY_PAGE_FAULT || function->entry == ENTRY_KTHREAD)
			return function->entry == ENTRY_KTHREAD ? "kthread" : "page-fault";
		in_task |= function->entry == ENTRY_BACK_IN_TASK;
		if (function->entry && !in_task) {
			stack->kernel.context = contexts[function->entry];
			return context_name(stack->kernel.context);
		}
		if (function->syscall && (!(function->traits & FN_SYSCALL_WORKER) ||
					  kernel_frame_is(stack, at + 1, FN_DISPATCHER)))
			syscall = function->syscall;
	}
	return syscall;
}

static const struct kernel_stack *with_entry(struct stacks *stacks, struct stack *stack)
{
	if (!stack->kernel.has_entry) {
		const char *entry = find_entry(stack);

		stack->kernel.entry =
			entry && *entry ? intern_text(stacks->info->names, entry)->id : 0;
		stack->kernel.has_entry = true;
	}
	return &stack->kernel;
}

uint32_t kernel_stack_entry(struct stacks *stacks, struct stack *stack, enum context context)
{
	if (context != CONTEXT_TASK && context != CONTEXT_UNKNOWN)
		return intern_text(stacks->info->names, context_name(context))->id;
	return stack ? with_entry(stacks, stack)->entry : 0;
}

enum context kernel_stack_context(struct stacks *stacks, struct stack *stack)
{
	return stack ? with_entry(stacks, stack)->context : CONTEXT_TASK;
}

const struct sleep_cause *sleep_cause_of(const struct stack *stack, uint32_t frames)
{
	const struct sleep_cause *first = NULL;

	for (uint32_t at = 0; stack && at < frames && at < stack->count; at++) {
		const struct sleep_cause *cause = function_at(stack, at)->sleep;

		if (cause && (!first || cause < first))
			first = cause;
	}
	return first && *first->what ? first : NULL;
}

bool kernel_stack_has_names(const struct stack *stack)
{
	for (uint32_t at = 0; at < stack->first_user; at++)
		if (stack->frames[at]->resolved)
			return true;
	return false;
}

/* Text has no list of symbols, and a kallsyms may have been cut down. */
static bool release_has_slow_path(const struct machine *machine)
{
	const char *arch = machine->arch ? machine->arch : "x86_64";

	if (text_starts_with(arch, "x86"))
		return kernel_version(machine->release) >= LINUX(4, 2);
	if (text_equal(arch, "aarch64") || text_equal(arch, "arm64"))
		return kernel_version(machine->release) >= LINUX(4, 19);
	return text_starts_with(arch, "s390");
}

bool kernel_spins_in_lock_functions(const struct stacks *stacks)
{
	const struct machine *machine = &stacks->info->machine;

	for (const char *const *name = kernel_spinlock_slow_paths; *name; name++)
		if (symbols_kernel_defines(stacks->symbols, *name))
			return false;
	return kernel_version(machine->release) ? !release_has_slow_path(machine)
						: symbols_kernel_defines(stacks->symbols, "_stext");
}

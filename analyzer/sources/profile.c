/*
 * Samples of cycles, cpu-clock or task-clock. A sample in a lock's slow path counts as spinning for
 * its period, in the kernel or in a program. Nothing shows a lock's address, or where a wait begins
 * and ends.
 *
 * Folded stacks of off-CPU time are a profile too: each sleep on a lock counts with its weight.
 */
#include "analyzer/sources/private.h"
#include "base/units.h"
#include "symbols/runtimes.h"

/* For cycles sampled at a fixed period, if the rate cannot be measured. */
#define ASSUMED_GHZ 2.5

struct sampled_time {
	uint64_t samples, ns;
};

struct profile_state {
	const struct event_type *type; /* NULL before the first sample */
	bool ticket_locks;

	uint64_t in_kernel, unnamed; /* samples */
	uint64_t spins, untyped, assumed;
	uint64_t at_unlock, in_lock_function;

	/* By stack id: the name of its leaf, if that suggests a lock; 0 until it is looked up. */
	VEC(uint32_t) suspect_of;
	VEC(struct sampled_time) suspects; /* by that name's id */
	struct sampled_time nameless;	   /* in programs, with no name on their stacks */
};

/* Two clocks would count the same time twice, so the one with most samples is used. */
static const struct event_type *main_type(const struct recording_info *info)
{
	const struct event_type *chosen = NULL;

	vec_each(type, &info->types)
		if (type->period_unit != PERIOD_OF_OTHER &&
		    (!chosen || type->excludes_kernel < chosen->excludes_kernel ||
		     (type->excludes_kernel == chosen->excludes_kernel &&
		      type->count > chosen->count)))
			chosen = type;
	return chosen;
}

/* The plausible range of clock rates. */
#define MIN_GHZ 0.3
#define MAX_GHZ 6.4

enum { STEPS = 128 };

/* Weighted by cycles, not by samples: perf starts each thread with many tiny periods. */
struct rate_histogram {
	const struct recording_info *info;
	const struct event_type *counter;
	MAP(uint64_t) last_times; /* by the CPU or task that counted */
	struct arena arena;
	struct {
		double cycles, ns;
	} steps[STEPS];
	double cycles;
};

/* Where cores are of several kinds, each has its own event: cpu_core/cycles/, cpu_atom/cycles/. */
static bool is_same_counter(const struct event_type *type, const struct event_type *chosen)
{
	if (type == chosen)
		return true;

	const char *slash = strchr(type->name, '/');
	return type->period_unit == PERIOD_OF_CYCLES && chosen->period_unit == PERIOD_OF_CYCLES &&
	       slash && text_equal(slash, strchr(chosen->name, '/'));
}

static void add_sample(void *histogram, const struct event *event)
{
	struct rate_histogram *rates = histogram;

	if (!is_same_counter(&rates->info->types.items[event->type], rates->counter))
		return;

	const bool per_task = rates->info->per_task || event->cpu == CPU_UNKNOWN;
	const uint64_t counter = per_task ? event->tid : event->cpu;
	uint64_t *last = map_get(&rates->last_times, counter, per_task);

	if (!last) {
		last = arena_copy(&rates->arena, &event->time, sizeof(*last));
		map_put(&rates->last_times, counter, per_task, last);
	}

	const double cycles = (double)event->period, ns = (double)(event->time - *last);
	*last = event->time;
	if (cycles < MIN_GHZ * ns || cycles >= MAX_GHZ * ns)
		return;

	const size_t step = min_u64((size_t)(cycles / ns / MAX_GHZ * STEPS), STEPS - 1);
	rates->steps[step].cycles += cycles;
	rates->steps[step].ns += ns;
	rates->cycles += cycles;
}

/*
 * Cycles per nanosecond, which no recording states; 0 if the samples do not show it. A sample's
 * period, divided by the time since the previous sample on its CPU, is that rate if the CPU was
 * busy throughout, and less if it idled. So the rate is the 90th percentile of that ratio. It is
 * measured once over the whole recording, so that early and late cycles are worth the same.
 */
static double cycle_rate_of(struct trace *trace, const struct event_type *chosen)
{
	if (trace->survey)
		return *(const double *)trace->survey;

	struct rate_histogram rates = { .info = trace->info, .counter = chosen };
	double *rate = trace->survey = NEW(double);
	double faster = 0;

	trace->free_survey = free;
	if (trace->info->clock_in_ns)
		match_survey(trace, EVENT_OTHER, add_sample, &rates);
	map_free(&rates.last_times);
	arena_free(&rates.arena);
	for (size_t step = STEPS; step--;) {
		faster += rates.steps[step].cycles;
		if (faster > rates.cycles / 10)
			return *rate = rates.steps[step].cycles / rates.steps[step].ns;
	}
	return 0;
}

static uint64_t time_of_sample(struct trace *trace, struct profile_state *state,
			       const struct event_type *type, uint64_t period)
{
	/* No real period is longer, and sums of damaged periods must not wrap. */
	const double longest = (double)(60 * NS_PER_S);
	double per_ns = type->period_unit == PERIOD_OF_NS ? 1 : cycle_rate_of(trace, state->type);

	if (per_ns <= 0 && type->frequency)
		return NS_PER_S / type->frequency;
	if (per_ns <= 0) {
		per_ns = ASSUMED_GHZ;
		state->assumed++;
	}

	double ns = (double)period / per_ns;
	return (uint64_t)(ns < longest ? ns + 0.5 : longest);
}

/* Address 0 in a scope of its own: a function of the kernel may have the caller's name too. */
static struct lock *lock_of_program(struct trace *trace, const struct stack *stack,
				    enum lock_type type)
{
	struct lock *lock = locks_get(
		&trace->locks, 0, BIT(63) | ((uint64_t)stack->caller_name * LOCK_TYPES + type), 0);

	lock->user = lock->looked_up = true;
	return lock;
}

static void deliver(struct matcher *matcher, struct stack *stack, enum lock_type in_kernel,
		    uint64_t ns, const struct event *event)
{
	const enum lock_type type =
		stack->is_program_spin ? lock_type_of_program_spin(stack) : in_kernel;
	struct interval sample = interval_of_stack(
		matcher, event, stack, type,
		stack->is_program_spin ? lock_of_program(matcher->trace, stack, type)
				       : match_made_up_lock(matcher->trace, stack, type));

	sample.kind = INTERVAL_SPIN_SAMPLE;
	sample.spin_ns = ns;
	if (matcher->capabilities & HAS_WEIGHTS) {
		sample.is_weighted = true;
		sample.period = event->period;
	}
	if (matcher->output->in_condition)
		sample.in_condition = matcher->output->in_condition(matcher->output, &sample);
	match_deliver(matcher, &sample);
}

static bool counts_as_spin(struct profile_state *state, const struct stack *stack, uint64_t count)
{
	enum spin_place place = stack->kernel.spin_place;

	state->in_kernel += count;
	state->unnamed += kernel_stack_has_names(stack) ? 0 : count;
	state->at_unlock += place == SPIN_INTERRUPTS_ON ? count : 0;
	state->in_lock_function += place == SPIN_LOCK_FUNCTION && !state->ticket_locks ? count : 0;
	return place == SPIN_SLOW_PATH || (place == SPIN_LOCK_FUNCTION && state->ticket_locks);
}

/* Sums the samples of a program that may be spinning, though no list says so. */
static void note_suspect(struct matcher *matcher, const struct stack *stack, uint64_t ns)
{
	enum { NO_SUSPECT = UINT32_MAX };
	struct profile_state *state = matcher->source_state;
	struct sampled_time *sum = &state->nameless;

	vec_extend(&state->suspect_of, (size_t)stack->id + 1);

	uint32_t *name = &state->suspect_of.items[stack->id];
	const struct frame *leaf = stack->frames[0];
	bool has_names = false;

	if (!*name)
		*name = leaf->resolved && runtimes_name_suggests_lock(leaf->function)
				? intern_text(matcher->trace->info->names, leaf->function)->id
				: NO_SUSPECT;
	for (uint32_t i = 0; i < stack->whole_count && !has_names; i++)
		has_names = stack->frames[i]->resolved;
	if (*name != NO_SUSPECT) {
		vec_extend(&state->suspects, (size_t)*name + 1);
		sum = &state->suspects.items[*name];
	} else if (has_names) {
		return;
	}
	*sum = (struct sampled_time){ sum->samples + 1, add_u64(sum->ns, ns) };
}

static void on_sample(struct matcher *matcher, const struct event *event)
{
	struct profile_state *state = matcher->source_state;
	struct trace *trace = matcher->trace;
	const struct event_type *type = &trace->info->types.items[event->type];

	if (matcher->estimates_off)
		return;
	if (!state->type) {
		state->type = main_type(trace->info);
		state->ticket_locks = kernel_spins_in_lock_functions(&trace->stacks);
	}
	if (!is_same_counter(type, state->type))
		return;

	struct stack *stack = stacks_of(&trace->stacks, event);
	/* A folded stack's weight stands in for both, since only their shares are used. */
	const bool is_weight = type->period_unit == PERIOD_OF_WEIGHT;
	const uint64_t count = is_weight ? event->period : 1;
	const uint64_t ns = is_weight ? count : time_of_sample(trace, state, type, event->period);

	if (event->tid)
		matcher->account.busy_ns = add_u64(matcher->account.busy_ns, ns);
	if (!stack || !stack->whole_count)
		return;
	if (stack->is_program_spin) {
		deliver(matcher, stack, stack->kernel.spins_on, ns, event);
	} else if (!stack->first_user) {
		if (!stack->marked_idle)
			note_suspect(matcher, stack, ns);
	} else if (counts_as_spin(state, stack, count)) {
		state->spins += count;
		state->untyped += stack->kernel.spins_on ? 0 : count;
		deliver(matcher, stack, stack->kernel.spins_on, ns, event);
	}
}

/* Whether a count deserves a warning: large beside the spinning seen, and beyond chance. */
static bool is_large(const struct profile_state *state, uint64_t count)
{
	return count >= 10 && count > state->spins / 4 && count > state->in_kernel / 50;
}

static void warn_of_unseen_spinning(const struct profile_state *state, struct strlist *warnings)
{
	if (is_large(state, state->at_unlock))
		strlist_add(
			warnings,
			"%s samples lie where _raw_spin_unlock_irqrestore() or its kin enable "
			"interrupts, beside %s in slow paths: %s cannot see code that runs with "
			"interrupts off, so spinning may hide there; %s",
			format_count(state->at_unlock).text, format_count(state->spins).text,
			state->type->timer_driven ? "a timer" : "a counter without NMIs",
			state->type->timer_driven
				? "sample cycles where the host has a PMU"
				: "on arm64, boot with irqchip.gicv3_pseudo_nmi=1");
	if (is_large(state, state->in_lock_function))
		strlist_add(
			warnings,
			"%s samples lie in _raw_spin_lock() or its kin and are not counted: with "
			"queued spinlocks that is the fast path, slowed by a shared cache line",
			format_count(state->in_lock_function).text);
}

static void set_aside_samples(struct matcher *matcher, enum cause cause, struct sampled_time time,
			      const char *note)
{
	const struct loads most = { .waits = { time.samples, time.ns, time.ns } };

	account_set_aside(&matcher->account, (struct aside){ cause, most, .note = note });
}

/* Taking a lock costs some time without any contention, so only a hot function is a doubt. */
static void set_aside_suspects(struct matcher *matcher)
{
	const struct profile_state *state = matcher->source_state;
	const uint64_t busy_ns = matcher->account.busy_ns, hot_ns = busy_ns / 20;
	struct sampled_time hot = { 0 };
	const char *hottest = NULL;
	uint64_t most = 0;

	for (uint32_t id = 0; id < state->suspects.count; id++) {
		const struct sampled_time time = state->suspects.items[id];
		const char *name = trace_name(matcher->trace, id);

		if (time.ns <= hot_ns)
			continue;
		hot = (struct sampled_time){ hot.samples + time.samples, add_u64(hot.ns, time.ns) };
		if (!hottest || time.ns > most || (time.ns == most && strcmp(name, hottest) < 0)) {
			hottest = name;
			most = time.ns;
		}
	}
	if (hottest) {
		AUTO_FREE char *note = mem_printf("%s() took %.0f%% of the CPU time and is named "
						  "like a lock, but is no known slow path",
						  hottest, 100 * (double)most / (double)busy_ns);

		set_aside_samples(matcher, CAUSE_UNLISTED_LOCK, hot, note);
	}
	/* A profile of a whole host is about its kernel, and seldom comes with its programs. */
	if (matcher->trace->info->per_task && state->nameless.ns > hot_ns)
		set_aside_samples(matcher, CAUSE_UNNAMED, state->nameless,
				  "samples in the program have no names, and may be spinning");
}

static void free_state(void *opaque)
{
	struct profile_state *state = opaque;

	vec_free(&state->suspect_of);
	vec_free(&state->suspects);
}

static void finish(struct matcher *matcher)
{
	const struct profile_state *state = matcher->source_state;
	const struct event_type *type = main_type(matcher->trace->info);
	struct strlist *warnings = &matcher->trace->warnings;

	set_aside_suspects(matcher);
	if (matcher->estimates_off || !match_check_names(matcher, state->unnamed, state->in_kernel))
		return;
	if (type->excludes_kernel)
		account_doubt(&matcher->account, CAUSE_KERNEL_EXCLUDED);
	warn_of_unseen_spinning(state, warnings);
	if (!type->has_stacks && state->untyped > state->spins / 10)
		strlist_add(warnings,
			    "rows without a type are mostly osq_lock(), in which both mutexes "
			    "and rwsems spin; perf record -g shows which, and their callers");
	if (state->assumed && matcher->trace->info->clock_in_ns)
		strlist_add(warnings,
			    "too few samples show how fast its CPUs ran, so times assume %.1f GHz",
			    ASSUMED_GHZ);
}

static uint32_t capabilities(const struct recording_info *info)
{
	return HAS_SPIN | HAS_SAMPLE_COUNTS | (info->only_stacks ? HAS_WEIGHTS : 0U);
}

static const struct source_event events[] = {
	{ EVENT_OTHER, on_sample, .roles = PROVES_SOURCE | CALLER_STACK },
	{ 0 },
};

const struct source profile_source = {
	.name = "profile",
	.events = events,
	.typed = true,
	.lacks_addresses = true,
	.estimated = true,
	.is_fallback = true,
	.counter = "cpu-clock", /* a timer works in every guest, unlike a cycle counter */
	.offers = HAS_SPIN | HAS_SAMPLE_COUNTS,
	.shows = "how much CPU time goes into spinning on locks, and from where",
	.seen_by = "seen by the profile",
	.needs = NEED_STACKS | NEED_USER_FRAMES,
	.capabilities = capabilities,
	.state_size = sizeof(struct profile_state),
	.free_state = free_state,
	.finish = finish,
};

static void on_sleep(struct matcher *matcher, const struct event *event)
{
	struct stack *stack = stacks_of(&matcher->trace->stacks, event);

	if (stack && (stack->kernel.sleeps_on || stack->is_program_spin))
		deliver(matcher, stack, stack->kernel.sleeps_on, 0, event);
}

static uint32_t off_cpu_capabilities(UNUSED const struct recording_info *info)
{
	return HAS_SAMPLE_COUNTS | HAS_WEIGHTS;
}

const struct source off_cpu_source = {
	.name = "off-cpu",
	.events =
		(const struct source_event[]){
			{ EVENT_OFF_CPU, on_sleep, .roles = PROVES_SOURCE | CALLER_STACK },
			{ 0 },
		},
	.typed = true,
	.lacks_addresses = true,
	.sleeps_only = true,
	.is_fallback = true,
	.shows = "the shares of sleeping on locks, from the stacks of offcputime",
	.seen_by = "seen in the off-CPU stacks",
	.footnote =
		"Spinning is not seen, and a program's locks only under its runtime's functions.",
	.needs = NEED_STACKS | NEED_USER_FRAMES,
	.capabilities = off_cpu_capabilities,
};

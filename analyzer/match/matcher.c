#include "analyzer/match/matcher.h"

#include "analyzer/match/owner_times.h"
#include "analyzer/match/prefetch.h"
#include "analyzer/match/steps.h"
#include "analyzer/model/lock_names.h"

/* Far above any real host's, and low enough to refuse before memory runs out. */
enum { MAX_LOCKS = 1 << 24, MAX_OPEN_INTERVALS = 1 << 21, MAX_TASKS = 1 << 23 };

struct open_lock *open_locks_allocate(struct open_locks *open_locks)
{
	vec_push(&open_locks->all, ARENA_NEW(&open_locks->arena, struct open_lock));
	return *vec_last(&open_locks->all);
}

void open_locks_index(struct open_locks *open_locks, struct actor *actor)
{
	struct open_lock *entry = actor->newest;

	while (entry->older && !entry->older->indexed)
		entry = entry->older;
	for (; entry; entry = entry->newer) {
		entry->indexed = true;
		entry->newer_on_address = NULL;
		entry->older_on_address = map_get(&open_locks->index, actor, entry->address);
		if (entry->older_on_address)
			entry->older_on_address->newer_on_address = entry;
		map_put(&open_locks->index, actor, entry->address, entry);
	}
	actor->unindexed = 0;
}

void open_locks_unindex(struct open_locks *open_locks, struct actor *actor, struct open_lock *entry)
{
	if (entry->older_on_address)
		entry->older_on_address->newer_on_address = entry->newer_on_address;
	if (entry->newer_on_address)
		entry->newer_on_address->older_on_address = entry->older_on_address;
	else if (entry->older_on_address)
		map_put(&open_locks->index, actor, entry->address, entry->older_on_address);
	else
		map_remove(&open_locks->index, actor, entry->address);
}

static void on_comm(struct matcher *matcher, const struct event *event)
{
	tasks_rename(&matcher->trace->tasks, event);
}

static void on_fork(struct matcher *matcher, const struct event *event)
{
	const struct source *source = matcher->trace->source;

	if (!event->tid)
		return;

	/* The tid is reused, so whatever its earlier task had open has ended unrecorded. */
	struct task *task = tasks_get(&matcher->trace->tasks, event->tid, event->cpu);

	if (source && source->forget_task)
		source->forget_task(matcher, task);
	for (struct actor *actor = task->actors; actor < task->actors + CONTEXT_UNKNOWN; actor++)
		while (actor->newest)
			match_abandon(matcher, actor->newest, event->time);
	tasks_fork(&matcher->trace->tasks, event);
}

bool sleeps_are_recorded(const struct recording_info *info)
{
	vec_each(type, &info->types)
		if (type->kind == EVENT_SCHED_SWITCH && type->count && type->has_stacks)
			return true;
	return false;
}

/*
 * Sums the sleeps on locks that the stacks of sched_switch show and the source does not: on folios,
 * buffers and sockets, and on any lock while the task has no wait open.
 */
static void count_untraced_sleeps(struct matcher *matcher, const struct event *event)
{
	struct trace *trace = matcher->trace;
	struct task *leaving = tasks_current(&trace->tasks, event);
	struct task *entering = tasks_get(&trace->tasks, event->other_tid, event->cpu);
	const struct stack *stack = leaving->tid && !leaving->actors[CONTEXT_TASK].waits
					    ? stacks_of(&trace->stacks, event)
					    : NULL;

	vec_extend(&matcher->untraced_since, max_u64(leaving->id, entering->id) + 1);

	uint64_t *since = matcher->untraced_since.items;
	since[leaving->id] = stack && stack->kernel.sleeps_on ? event->time : 0;

	const struct interval sleep = { .start = since[entering->id],
					.who = { .task = entering, .cpu = CPU_UNKNOWN } };
	if (sleep.start && !gaps_touch(&trace->gaps, &sleep, event->time))
		matcher->quality.untraced_wait_ns =
			add_u64(matcher->quality.untraced_wait_ns,
				span_clip(matcher->window, sleep.start, event->time));
	since[entering->id] = 0;
}

static void on_switch(struct matcher *matcher, const struct event *event)
{
	count_untraced_sleeps(matcher, event);
	task_states_on_switch(matcher, event);
}

static void ignore(UNUSED struct matcher *matcher, UNUSED const struct event *event)
{
}

/* For a kind of event that the recording also has from another source. */
static void handle_if_own(struct matcher *matcher, const struct event *event)
{
	const struct trace *trace = matcher->trace;
	const struct source_event *own =
		source_event_of(trace->source, &trace->info->types.items[event->type]);

	if (own)
		own->handle(matcher, event);
}

static void attach_source(struct matcher *matcher, const struct source *source)
{
	const struct recording_info *info = matcher->trace->info;
	const uint32_t has = matcher->capabilities;

	source_each_event(event, source) {
		matcher->handlers[event->kind] = event->handle;
		vec_each(type, &info->types)
			if (type->kind == event->kind && !source_event_of(source, type))
				matcher->handlers[event->kind] = handle_if_own;
	}
	if (source->state_size)
		matcher->source_state = mem_alloc(1, source->state_size);
	matcher->counts_untraced = !source->user && !source->lacks_addresses && has & HAS_WAITS &&
				   has & HAS_TIME && !info->per_task && sleeps_are_recorded(info);
	if (matcher->counts_untraced)
		matcher->handlers[EVENT_SCHED_SWITCH] = on_switch;
	observed_account(info, source, &matcher->account);
	if (has & HAS_WAIT_COUNTS && !(has & HAS_WAITS) && !info->only_stacks)
		account_doubt(&matcher->account, CAUSE_NO_ENDS);
}

void match_rewind(struct matcher *matcher)
{
	struct trace *trace = matcher->trace;

	tasks_rewind(&trace->tasks);
	trace->locks.first_state = &matcher->open_locks.idle;
	vec_each(lock, &trace->locks.all) {
		(*lock)->state = trace->locks.first_state;
		(*lock)->is_left_out = false;
	}
}

struct matcher *matcher_create(struct trace *trace, const struct match_options *options,
			       uint32_t needs, struct time_span window,
			       struct matcher_output *output)
{
	struct matcher *matcher = NEW(struct matcher);

	if (!(needs & NEED_HOLDERS) || !(trace->capabilities & HAS_TASK_STATES))
		needs &= ~(uint32_t)(NEED_REASONS | NEED_WHERE);

	*matcher = (struct matcher){ .trace = trace,
				     .output = output,
				     .capabilities = trace->capabilities,
				     .needs = needs,
				     .window = window,
				     .idle_types = options->idle_types,
				     .annotations = options->annotations,
				     .cpus = mem_alloc(MAX_CPUS + 1, sizeof(struct cpu_state)) };
	for (unsigned kind = 0; kind < EVENT_KINDS; kind++)
		matcher->handlers[kind] = ignore;
	matcher->handlers[EVENT_COMM] = on_comm;
	matcher->handlers[EVENT_FORK] = on_fork;
	task_states_attach(matcher);
	if (trace->source)
		attach_source(matcher, trace->source);
	match_rewind(matcher);
	return matcher;
}

void matcher_destroy(struct matcher *matcher)
{
	if (!matcher)
		return;
	if (matcher->source_state && matcher->trace->source->free_state)
		matcher->trace->source->free_state(matcher->source_state);
	free(matcher->source_state);
	while (matcher->awaited)
		owner_times_destroy(matcher->awaited);
	task_states_free(&matcher->states);
	vec_free(&matcher->pieces);
	inferred_holds_destroy(matcher->inferred_holds);
	map_free(&matcher->woken_from_outside);
	for (size_t i = 0; i < matcher->used_cpus; i++) {
		vec_each(held, &matcher->cpus[i].held_back)
			free((void *)held->blames);
		vec_free(&matcher->cpus[i].held_back);
	}
	free(matcher->cpus);
	account_free(&matcher->account);
	interner_destroy(matcher->holders);
	vec_free(&matcher->blames);
	map_free(&matcher->open_locks.index);
	vec_free(&matcher->open_locks.all);
	arena_free(&matcher->open_locks.arena);
	vec_free(&matcher->untraced_since);
	vec_free(&matcher->traits);
	map_free(&matcher->long_waits);
	arena_free(&matcher->arena);
	free(matcher);
}

struct event_request matcher_request(const struct matcher *matcher)
{
	const struct source *source = matcher->trace->source;
	struct event_request request = { .user_frames =
						 matcher->trace->stacks.options.user_frames };

	for (unsigned kind = 0; kind < EVENT_KINDS; kind++)
		if (matcher->handlers[kind] != ignore)
			request.kinds |= BIT(kind);
	if (!source)
		return request;
	if (matcher->needs & NEED_STACKS)
		request.stack_kinds |= source_kinds(source, CALLER_STACK);
	if (matcher->needs & NEED_HOLDER_STACKS || (matcher->needs & NEED_LABELS && !source->named))
		request.stack_kinds |= source_kinds(source, HOLDER_STACK);
	if (matcher->counts_untraced || matcher->needs & NEED_WHERE)
		request.stack_kinds |= BIT(EVENT_SCHED_SWITCH);
	if (matcher->needs & NEED_WHERE)
		request.stack_kinds |= BIT(EVENT_OTHER);
	/* The stack of a release decides whether it is one, and whose, for every query alike. */
	if (source->woken_by_unlock &&
	    (matcher->needs & NEED_HOLDERS || matcher->trace->info->per_task))
		request.stack_kinds |=
			BIT(matcher->states.wake_ups_release ? EVENT_SCHED_WAKING
							     : EVENT_CONTENDED_RELEASE);
	if (source->named && !matcher->annotations)
		request.is_unwanted = is_annotation;
	return request;
}

void matcher_feed(struct matcher *matcher, const struct event *events, size_t count)
{
	struct prefetch_ahead ahead = { 0 };
	const bool prefetches = prefetch_pays(matcher);

	for (size_t done = 0; done < count; done++) {
		if (UNLIKELY(prefetches))
			prefetch_ahead(matcher, &ahead, events + done, count - done);
		matcher->handlers[events[done].kind](matcher, &events[done]);
	}
}

bool matcher_can_skip_events(const struct matcher *matcher)
{
	const struct source *source = matcher->trace->source;

	/* A task's state can date from long ago, and depends on its waits for every lock. */
	return source->can_skip_events &&
	       (source->contended_only
			? !matcher->states.are_followed && !matcher->states.sees_wake_ups
			: matcher->capabilities & HAS_ALL_HOLDS);
}

void matcher_abandon_all(struct matcher *matcher, uint64_t now)
{
	vec_each(entry, &matcher->open_locks.all)
		if ((*entry)->interval.lock)
			match_abandon(matcher, *entry, now);
}

void match_survey(const struct trace *trace, enum event_kind kind,
		  void (*visit)(void *context, const struct event *event), void *context)
{
	const struct event_request request = { .kinds = BIT(kind) };
	struct event_stream *stream = NULL;
	const struct event *events;
	size_t count;

	if (!trace->recording)
		return;

	struct error *error = event_stream_open(trace->recording, &request, &stream);
	const bool is_open = !error;

	while (!error && !(error = event_stream_next(stream, &events, &count)) && count)
		for (size_t i = 0; i < count; i++)
			if (events[i].kind == kind)
				visit(context, &events[i]);
	if (is_open)
		event_stream_close(stream);
	/* The running pass reads the same events, and will report the same error. */
	error_free(error);
}

static struct error *check_limit(const struct matcher *matcher, size_t count, size_t limit,
				 const char *what)
{
	if (count <= limit)
		return NULL;
	return error_new("%s: more than %zu %s, which is the limit", matcher->trace->info->path,
			 limit, what);
}

struct error *matcher_check_limits(const struct matcher *matcher)
{
	TRY(check_limit(matcher, matcher->trace->locks.all.count, MAX_LOCKS, "distinct locks"));
	TRY(check_limit(matcher, matcher->trace->tasks.by_tid.count, MAX_TASKS, "threads"));
	return check_limit(matcher, matcher->open_locks.all.count, MAX_OPEN_INTERVALS,
			   "waits and holds open at once");
}

void matcher_end_input(struct matcher *matcher)
{
	struct trace *trace = matcher->trace;

	if (matcher->needs & NEED_SCHEDULER &&
	    matcher->states.unseen_switches > matcher->states.switches / 100) {
		trace->capabilities &= ~(uint32_t)(HAS_OFF_CPU | HAS_RUNNABLE);
		if (!trace->info->per_task)
			strlist_add(&trace->warnings, "many context switches are missing, so time "
						      "off the CPU is unknown");
	}
	if (!trace->source)
		return;
	/* At the start, a task can be in a wait and in a nested one, or hold any number. */
	observed_unmatched(trace->info, &matcher->quality,
			   trace->source->contended_only ? 2 * trace->tasks.by_tid.count
							 : UINT64_MAX,
			   &matcher->account);
	matcher->quality.knows_untraced = matcher->counts_untraced;
	if (trace->source->finish)
		trace->source->finish(matcher);
}

void matcher_turn_off_estimates(struct matcher *matcher)
{
	matcher->estimates_off = true;
}

const struct quality *matcher_quality(const struct matcher *matcher)
{
	return &matcher->quality;
}

const struct account *matcher_account(struct matcher *matcher)
{
	const struct source *source = matcher->trace->source;

	if (source && source->close_account)
		source->close_account(matcher);
	return &matcher->account;
}

uint32_t matcher_unreleased_types(const struct matcher *matcher)
{
	uint32_t types = 0;

	if (!matcher->trace->source || !matcher->trace->source->contended_only)
		return 0;
	for (unsigned type = 0; type < LOCK_TYPES; type++)
		for (unsigned seen = 0; seen < LOCK_TYPES; seen++)
			if (matcher->released_types & BIT(seen) &&
			    strcmp(lock_types[seen].family, lock_types[type].family) == 0)
				types |= (uint32_t)BIT(type);
	return ~types & ((uint32_t)BIT(LOCK_TYPES) - 1);
}

struct task_ref matcher_task_ref(struct matcher *matcher, const struct event *event)
{
	return match_task_ref(matcher, event);
}

static struct open_lock *open_lock_of(const struct interval *open)
{
	return CONTAINER_OF(open, struct open_lock, interval);
}

static const struct interval *interval_of(const struct open_lock *entry)
{
	return entry ? &entry->interval : NULL;
}

const struct interval *matcher_newest_open(const struct task_ref *who)
{
	return interval_of(task_ref_actor(who)->newest);
}

const struct interval *matcher_older_open(const struct interval *open)
{
	return interval_of(open_lock_of(open)->older);
}

const struct interval *matcher_first_waiter(const struct lock *lock)
{
	return interval_of(lock->state->waiters.first);
}

const struct interval *matcher_next_waiter(const struct interval *wait)
{
	return interval_of(open_lock_of(wait)->next);
}

bool matcher_is_held(struct matcher *matcher, const struct interval *open, uint64_t now)
{
	return match_is_held(matcher, open_lock_of(open), now);
}

bool matcher_is_awaited(const struct matcher *matcher, const struct interval *open, uint64_t now)
{
	return match_is_awaited(matcher, open_lock_of(open), now);
}

bool matcher_is_annotation(struct matcher *matcher, const struct lock *lock)
{
	return matcher->annotations && match_traits(matcher, lock->name)->annotation;
}

void matcher_watch_hold(const struct interval *hold)
{
	open_lock_of(hold)->watched = true;
}

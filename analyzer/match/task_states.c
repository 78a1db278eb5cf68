#include "analyzer/match/task_states.h"

#include "analyzer/match/owner_times.h"

enum {
	/* A task that is woken this shortly before it leaves its CPU does not stay asleep. */
	EARLY_WAKE_UP_NS = 50 * 1000,
	MIN_HISTORY = 256,
	KEPT_EXACT = 64, /* the newest stretches are never merged */
	TELLING_FRAMES = 2,
};

static uint32_t name_id(const struct matcher *matcher, const char *text)
{
	return intern_text(matcher->trace->info->names, text)->id;
}

/* As "fsync: jbd2_log_wait_commit < ext4_sync_file", or "mmap: rwsem:W in vm_mmap_pgoff". */
static const struct interned *name_sleep(struct matcher *matcher, const struct stack *stack,
					 const char *entry)
{
	const uint32_t untelling = FN_SLEEP_PATH | FN_SLEEPS | FN_WRAPPER | FN_ENTRY_CODE;
	const char *separator = entry ? ": " : "";
	AUTO_VEC text_buffer text = { 0 };

	text_printf(&text, "%s", entry ? entry : "");
	if (text_equal(entry, "futex") && stack->program_function) {
		text_printf(&text, " in %s", trace_name(matcher->trace, stack->program_function));
		return intern_text(matcher->trace->info->names, text_of(&text));
	}
	if (stack->kernel.sleeps_on) {
		text_printf(&text, "%s%s", separator, lock_types[stack->kernel.sleeps_on].name);
		separator = " in ";
	}
	for (uint32_t at = stack->leaf, told = 0; at < stack->first_user && told < TELLING_FRAMES;
	     at++) {
		if (stack->frames[at]->role != FRAME_CALLER ||
		    kernel_frame_is(stack, at, untelling))
			continue;
		text_printf(&text, "%s%s", separator, stack->frames[at]->function);
		separator = " < ";
		told++;
	}
	return intern_text(matcher->trace->info->names, text_of(&text));
}

/* Stacks are named late, since few lie in a hold that delays anybody. */
static void name_stretch(struct matcher *matcher, const struct task *task, struct stretch *stretch)
{
	const bool sleeps = stretch->state == STATE_ASLEEP;
	const struct event event = { .kind = sleeps ? EVENT_SCHED_SWITCH : EVENT_OTHER,
				     .time = stretch->from,
				     .pid = task->pid,
				     .tid = task->tid,
				     .stack = stretch->stack };
	struct stack *stack = stacks_of(&matcher->trace->stacks, &event);

	stretch->stack = 0;
	if (!stack || stack->leaf >= stack->whole_count)
		return;
	stretch->entry = kernel_stack_entry(&matcher->trace->stacks, stack, CONTEXT_TASK);
	if (!sleeps) {
		stretch->where = name_id(matcher, stack->frames[stack->leaf]->function);
		return;
	}

	const struct interned *name = map_get(&matcher->states.sleep_names, stack, 0);
	if (!name) {
		name = name_sleep(matcher, stack, trace_name(matcher->trace, stretch->entry));
		map_put(&matcher->states.sleep_names, stack, 0, name);
	}
	stretch->where = name->size ? name->id : 0;
}

/* Collecting the marks takes a step for each wait, so it is put off for as many stretches. */
static void update_marks(struct matcher *matcher, uint64_t now)
{
	struct task_states *states = &matcher->states;

	if (states->added_since < states->marks.count)
		return;
	states->marks.count = states->added_since = 0;
	states->marked_at = now;
	for (const struct owner_times *times = matcher->awaited; times; times = times->next) {
		const struct lock_state *lock = times->lock;
		const uint64_t changed = max_u64(lock->released_at, lock->acquired_at);

		vec_push(&states->marks, lock->settled_until);
		vec_push(&states->marks, max_u64(lock->settled_until, changed));
		if (lock->owner)
			vec_push(&states->marks, lock->owner->interval.start);
		for (const struct open_lock *wait = lock->waiters.first; wait; wait = wait->next)
			vec_push(&states->marks, wait->interval.start);
	}
	vec_sort(&states->marks, compare_keys);
}

static int by_activity(const void *left, const void *right)
{
	const struct stretch *a = left, *b = right;
	const int order = compare_u64((uint64_t)a->where << 32 | a->entry,
				      (uint64_t)b->where << 32 | b->entry);

	return order ? order
		     : compare_u64((uint64_t)a->state << 16 | a->cpu,
				   (uint64_t)b->state << 16 | b->cpu);
}

/* Writes one stretch to `out` for each activity in first..end, with its sum. Returns the next. */
static struct stretch *merge(struct stretch *first, struct stretch *end, struct stretch *out)
{
	uint64_t from = first->from;
	const struct stretch *const first_out = out;

	for (struct stretch *stretch = first; stretch < end; stretch++)
		stretch->from = stretch[1].from - stretch->from; /* its length, while sorting */
	qsort(first, (size_t)(end - first), sizeof(*first), by_activity);
	for (const struct stretch *stretch = first; stretch < end; stretch++) {
		const uint64_t length = stretch->from;

		if (out == first_out || by_activity(out - 1, stretch)) {
			*out = *stretch;
			out++->from = from;
		}
		from += length;
	}
	return out;
}

/* Between two marks only the sum of each activity matters, and before the first mark nothing. */
static void compact(struct matcher *matcher, struct history *history, uint64_t now)
{
	const struct task_states *states = &matcher->states;
	struct stretch *first = history->stretches.items, *out = first;
	struct stretch *const end = first + history->stretches.count;

	update_marks(matcher, now);
	while (first < end - KEPT_EXACT && first[1].from <= states->marked_at) {
		const size_t mark = COUNT_UP_TO(&states->marks, first->from);
		const uint64_t until =
			mark < states->marks.count ? states->marks.items[mark] : states->marked_at;
		struct stretch *next = first;

		while (next < end - KEPT_EXACT && next[1].from <= until)
			next++;
		if (next == first)
			*out++ = *next++;
		else if (mark)
			out = merge(first, next, out);
		first = next;
	}
	memmove(out, first, (size_t)(end - first) * sizeof(*out));
	history->kept = history->stretches.count -= (size_t)(first - out);
}

static bool is_full(const struct history *history)
{
	return history->stretches.count >= MIN_HISTORY + 2 * history->kept;
}

void history_add(struct matcher *matcher, struct history *history, struct stretch stretch)
{
	matcher->states.added_since++;
	if (!matcher->awaited)
		history->kept = history->stretches.count = 0;
	else if (is_full(history))
		compact(matcher, history, stretch.from);
	if (history->stretches.items && history->stretches.count)
		stretch.from = max_u64(stretch.from, vec_last(&history->stretches)->from);
	vec_push(&history->stretches, stretch);
}

struct stretch *history_at(const struct history *history, struct time_span *time)
{
	const size_t next = COUNT_UP_TO(&history->stretches, time->from);

	if (next < history->stretches.count)
		time->to = min_u64(time->to, history->stretches.items[next].from);
	return next ? &history->stretches.items[next - 1] : NULL;
}

static struct history *history_of(struct matcher *matcher, const struct task *task)
{
	vec_extend(&matcher->states.by_task, (size_t)task->id + 1);
	return &matcher->states.by_task.items[task->id];
}

/* NULL if the task has no history, as without NEED_REASONS. */
static struct stretch *present_stretch(struct matcher *matcher, const struct task *task)
{
	struct history *history = matcher->needs & NEED_REASONS ? history_of(matcher, task) : NULL;

	return history && history->stretches.count ? vec_last(&history->stretches) : NULL;
}

static void add_stretch(struct matcher *matcher, const struct task *task, struct stretch stretch)
{
	if (!(matcher->needs & NEED_REASONS) || !task->tid)
		return;

	struct history *history = history_of(matcher, task);
	if (is_full(history) && matcher->awaited)
		vec_each(old, &history->stretches)
			name_stretch(matcher, task, old);
	history_add(matcher, history, stretch);
}

static void note_cpu(struct matcher *matcher, const struct event *event, const struct task *task)
{
	const size_t slot = cpu_slot(event->cpu);

	if (!(matcher->needs & NEED_WHERE) || event->cpu == CPU_UNKNOWN)
		return;
	vec_extend(&matcher->states.by_cpu, slot + 1);
	history_add(matcher, &matcher->states.by_cpu.items[slot],
		    (struct stretch){ event->time,
				      .where = !task	   ? name_id(matcher, WHERE_UNRECORDED)
					       : task->tid ? task->comm
							   : name_id(matcher, WHERE_IDLE) });
}

static bool is_runnable(enum run_state state)
{
	return state == STATE_WOKEN || state == STATE_PREEMPTED;
}

/* The present state turns out to have been another all along. */
static void correct_state(struct matcher *matcher, struct task *task, enum run_state state)
{
	struct stretch *present = present_stretch(matcher, task);

	task->state = (uint8_t)state;
	if (present)
		*present = (struct stretch){ present->from, .state = task->state };
	else
		add_stretch(matcher, task, (struct stretch){ task->since, .state = task->state });
}

static void enter_state(struct matcher *matcher, struct task *task, struct stretch next)
{
	const uint64_t ns = span_clip(matcher->window, task->since, next.from);
	const enum run_state before = task->state;
	const uint64_t before_since = task->since;

	task->off_cpu_ns += task->state == STATE_ASLEEP || is_runnable(task->state) ? ns : 0;
	task->runnable_ns += is_runnable(task->state) ? ns : 0;
	task->state = next.state;
	task->since = next.from;
	add_stretch(matcher, task, next);
	if (task->actors[CONTEXT_TASK].waits && matcher->awaited)
		owners_note_waiter(matcher, task, before, before_since);
}

void task_is_running(struct matcher *matcher, struct task *task, uint64_t now)
{
	if (!matcher->states.are_followed || task->state == STATE_RUNNING || now < task->since)
		return;
	/* A task that has never switched has been running from the start. */
	correct_state(matcher, task,
		      !task->state && matcher->states.sees_switch_ins ? STATE_RUNNING
								      : STATE_UNKNOWN);
	if (task->state != STATE_RUNNING)
		enter_state(matcher, task, (struct stretch){ now, .state = STATE_RUNNING });
}

static void switch_out(struct matcher *matcher, struct task *task, const struct event *event,
		       bool stays_runnable)
{
	struct task_states *states = &matcher->states;
	const size_t slot = cpu_slot(event->cpu);
	struct stretch next = { event->time, .cpu = event->cpu, .state = STATE_PREEMPTED };

	/* perf moves from CPU to CPU to start them, and so arrives on each unseen. */
	vec_extend(&states->has_switched, slot + 1);
	states->unseen_switches += task->state > STATE_RUNNING && states->has_switched.items[slot];
	states->has_switched.items[slot] = true;
	states->switches++;
	task_is_running(matcher, task, event->time);
	if (!stays_runnable && task->woken_at && event->time - task->woken_at < EARLY_WAKE_UP_NS)
		next.state = STATE_WOKEN;
	else if (!stays_runnable)
		next = (struct stretch){ event->time, event->stack, .state = STATE_ASLEEP };
	/* Only a bandwidth limit leaves a CPU idle under a runnable task. */
	else if (event->kind == EVENT_SCHED_SWITCH && !event->other_tid && task->tid)
		next.where = name_id(matcher, WHERE_THROTTLED);
	task->woken_at = 0;
	enter_state(matcher, task, next);
}

static void switch_in(struct matcher *matcher, struct task *task, const struct event *event)
{
	struct stretch *present = present_stretch(matcher, task);

	if (task->state == STATE_RUNNING)
		return;
	if (present && task->state == STATE_WOKEN)
		present->cpu = event->cpu;
	task->woken_at = 0;
	enter_state(matcher, task, (struct stretch){ event->time, .state = STATE_RUNNING });
}

struct task *task_entering(struct matcher *matcher, const struct event *event)
{
	const bool is_record = event->kind == EVENT_TASK_SWITCH;

	if (is_record && event->value != SWITCH_IN)
		return NULL;
	return tasks_get(&matcher->trace->tasks, is_record ? event->tid : event->other_tid,
			 event->cpu);
}

/* Where both are recorded, the two switch records follow the sched_switch, and repeat it. */
void task_states_on_switch(struct matcher *matcher, const struct event *event)
{
	struct tasks *tasks = &matcher->trace->tasks;
	struct task *entering = task_entering(matcher, event);

	if (event->kind == EVENT_SCHED_SWITCH) {
		struct task *leaving = tasks_current(tasks, event);

		leaving->priority = (uint8_t)(event->priority + PRIORITY_OFFSET);
		switch_out(matcher, leaving, event, event->value);
	} else if (!entering) {
		struct task *leaving = tasks_get(tasks, event->tid, event->cpu);

		if (leaving->state <= STATE_RUNNING)
			switch_out(matcher, leaving, event, event->value == SWITCH_PREEMPTED);
	}
	if (entering)
		switch_in(matcher, entering, event);
	/* Of an unrecorded task, the recording does not show how soon it leaves the CPU again. */
	if (!matcher->trace->info->per_task ? entering != NULL : event->kind == EVENT_TASK_SWITCH)
		note_cpu(matcher, event, entering);
}

void task_states_on_waking(struct matcher *matcher, const struct event *event)
{
	struct task *task = tasks_get(&matcher->trace->tasks, event->other_tid, event->cpu);

	if (matcher->states.wake_ups_release)
		owners_note_wake_up(matcher, task, event);
	if (!matcher->states.are_followed)
		return;
	task->woken_at = event->time;
	/* Only a sleeper can be woken, so a task that seems to be runnable has run unseen. */
	if (is_runnable(task->state) && !matcher->states.sees_switch_ins)
		correct_state(matcher, task, STATE_UNKNOWN);
	else if (task->state == STATE_UNKNOWN || task->state == STATE_WOKEN)
		correct_state(matcher, task, STATE_ASLEEP);
	if (task->state == STATE_ASLEEP || task->state == STATE_UNKNOWN)
		enter_state(
			matcher, task,
			(struct stretch){ event->time, .cpu = CPU_UNKNOWN, .state = STATE_WOKEN });
}

/* A sample ends a stretch of running, and names it. */
static void on_sample(struct matcher *matcher, const struct event *event)
{
	if (matcher->trace->info->types.items[event->type].period_unit == PERIOD_OF_OTHER)
		return;

	struct task *task = tasks_current(&matcher->trace->tasks, event);
	if (!task->state || !matcher->states.sees_switch_ins)
		task_is_running(matcher, task, event->time);

	struct stretch *present = present_stretch(matcher, task);
	if (!present || task->state != STATE_RUNNING || !(matcher->needs & NEED_WHERE))
		return;
	present->stack = event->stack;
	add_stretch(matcher, task, (struct stretch){ event->time, .state = STATE_RUNNING });
}

bool switches_are_recorded(const struct recording_info *info)
{
	return info->has_switch_records || events_counted(info, BIT(EVENT_SCHED_SWITCH));
}

void task_states_attach(struct matcher *matcher)
{
	const struct recording_info *info = matcher->trace->info;
	struct task_states *states = &matcher->states;

	states->are_followed = switches_are_recorded(info);
	states->sees_wake_ups = events_enabled(info, BIT(EVENT_SCHED_WAKING));
	states->wake_ups_release = matcher->needs & NEED_HOLDERS &&
				   matcher->trace->source->woken_by_unlock &&
				   !(matcher->capabilities & HAS_HOLDS);
	if (states->are_followed || states->wake_ups_release)
		matcher->handlers[EVENT_SCHED_WAKING] = task_states_on_waking;
	if (!states->are_followed)
		return;
	states->sees_switch_ins = (info->has_switch_records || !info->per_task) && !info->some_cpus;
	matcher->handlers[EVENT_SCHED_SWITCH] = task_states_on_switch;
	matcher->handlers[EVENT_TASK_SWITCH] = task_states_on_switch;
	/* Samples show where a task runs, and that it runs if its switch-in went unseen. */
	if (matcher->needs & NEED_WHERE ||
	    (matcher->needs & NEED_HOLDERS && !states->sees_switch_ins))
		matcher->handlers[EVENT_OTHER] = on_sample;
}

void task_states_free(struct task_states *states)
{
	vec_each(history, &states->by_task)
		vec_free(&history->stretches);
	vec_each(history, &states->by_cpu)
		vec_free(&history->stretches);
	vec_free(&states->by_task);
	vec_free(&states->by_cpu);
	vec_free(&states->has_switched);
	vec_free(&states->marks);
	map_free(&states->sleep_names);
}

/* `stretch` is the task's at time.from, or NULL. */
static enum reason reason_of(const struct matcher *matcher, const struct task *task,
			     const struct stretch *stretch, struct time_span time)
{
	const struct history *history = &matcher->states.by_task.items[task->id];

	if (!stretch)
		return !task->state && matcher->states.sees_switch_ins ? REASON_HOLDER_RUNNING
								       : REASON_UNKNOWN;

	const struct interval span = { .start = stretch->from, .who = { .cpu = CPU_UNKNOWN } };
	if (!stretch->state || gaps_touch(&matcher->trace->gaps, &span, time.to))
		return REASON_UNKNOWN;
	if (stretch->state == STATE_RUNNING)
		return REASON_HOLDER_RUNNING;
	if (stretch == vec_last(&history->stretches) && !matcher->states.sees_switch_ins)
		return REASON_UNKNOWN;
	return stretch->state == STATE_ASLEEP ? REASON_HOLDER_ASLEEP : REASON_HOLDER_RUNNABLE;
}

/* Who had the CPU that a runnable task waited for. Shortens `time` to that one's turn. */
static uint32_t ran_instead(const struct task_states *states, const struct stretch *runnable,
			    struct time_span *time)
{
	if (runnable->where || runnable->cpu >= states->by_cpu.count)
		return runnable->where;

	const struct stretch *turn = history_at(&states->by_cpu.items[runnable->cpu], time);
	return turn ? turn->where : 0;
}

void task_states_cut(struct matcher *matcher, const struct task *task, bool runs,
		     struct time_span time, piece_list *pieces)
{
	const struct history *history = history_of(matcher, task);
	struct why sampled = { .reason = REASON_HOLDER_RUNNING };

	pieces->count = 0;
	for (struct time_span part = time; part.from < time.to;
	     part = (struct time_span){ part.to, time.to }) {
		struct stretch *stretch = history_at(history, &part);
		struct why why = { .reason = runs ? REASON_HOLDER_RUNNING
						  : (uint8_t)reason_of(matcher, task, stretch,
								       part) };

		if (matcher->needs & NEED_WHERE && stretch && why.reason) {
			name_stretch(matcher, task, stretch);
			why.where = stretch->where;
			why.entry = stretch->entry;
			if (why.reason == REASON_HOLDER_RUNNABLE) {
				why.where = ran_instead(&matcher->states, stretch, &part);
				why.priority = task->priority;
			} else if (why.reason == REASON_HOLDER_RUNNING) {
				/* Time after the hold's last sample goes with that sample. */
				if (why.where && stretch->state == STATE_RUNNING &&
				    stretch[1].from <= time.to)
					sampled = why;
				why = sampled;
			}
		}
		vec_push(pieces, { part, why });
	}
}

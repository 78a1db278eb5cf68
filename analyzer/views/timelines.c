/* Timelines: a lane of waits and holds for each thread that used a lock around a given wait. */
#include "analyzer/match/matcher.h"
#include "analyzer/views/views.h"

enum {
	MAX_LANES = 256, /* for waiters; holders may add as many again */
	MAX_SLICES = 4096,
	MARGIN_DIVISOR = 6 /* each margin is this fraction of the subject's length */
};

struct timelines {
	struct sink sink;
	struct timeline *all;
	size_t count;
	MAP(struct timeline) by_lock;	 /* the first of a lock's timelines */
	MAP(struct timeline_lane) lanes; /* by timeline and actor */
	bool lacks_addresses;
	struct arena arena;
};

static void merge_slice(struct timeline_slice *into, const struct timeline_slice *later)
{
	into->time.from = min_u64(into->time.from, later->time.from);
	into->time.to = max_u64(into->time.to, later->time.to);
	into->count += later->count;
	into->ns = min_u64(into->ns + later->ns, into->time.to - into->time.from);
	if (into->caller != later->caller)
		into->caller = 0;
}

static bool is_near(const struct timeline *timeline, const struct timeline_slice *slice,
		    const struct timeline_slice *later)
{
	return later->time.from < add_u64(slice->time.to, timeline->grain);
}

static size_t merge_near_slices(const struct timeline *timeline, slice_list *slices)
{
	size_t kept = 0;

	vec_each(slice, slices) {
		if (kept && is_near(timeline, &slices->items[kept - 1], slice))
			merge_slice(&slices->items[kept - 1], slice);
		else
			slices->items[kept++] = *slice;
	}
	return slices->count = kept;
}

/* Raises the grain until the first `lanes` have at most `max_slices`, or all slices are merged. */
static void coarsen(struct timeline *timeline, size_t lanes, size_t max_slices)
{
	uint64_t length = timeline->time.to - timeline->time.from;

	for (;;
	     timeline->grain = add_u64(timeline->grain, timeline->grain / 2 + length / 4096 + 1)) {
		timeline->slice_count = 0;
		for (size_t i = 0; i < lanes; i++)
			for (enum activity activity = 0; activity < ACTIVITIES; activity++)
				timeline->slice_count += merge_near_slices(
					timeline, &timeline->lanes.items[i]->slices[activity]);
		if (timeline->slice_count <= max_slices || timeline->grain > length)
			return;
	}
}

static struct timeline_lane *add_lane(struct timelines *timelines, struct timeline *timeline,
				      struct timeline_lane fresh)
{
	struct timeline_lane *lane = ARENA_NEW(&timelines->arena, struct timeline_lane);

	*lane = fresh;
	lane->arrival = timeline->lanes.count;
	vec_push(&timeline->lanes, lane);
	return lane;
}

static bool is_subject_task(const struct timeline *timeline, const struct task_ref *who)
{
	return who->task->tid == timeline->tid && who->context == timeline->context &&
	       (timeline->tid || who->cpu == timeline->cpu);
}

/* Finds or adds the task's lane, and updates its name. NULL if there are too many lanes. */
static struct timeline_lane *find_lane(struct timelines *timelines, struct timeline *timeline,
				       const struct task_ref *who, enum activity activity)
{
	struct timeline_lane *lane = timeline->lanes.items[0];

	if (!is_subject_task(timeline, who))
		lane = map_get(&timelines->lanes, timeline, task_ref_actor(who));
	if (!lane &&
	    timeline->lanes.count >= (activity == ACTIVITY_WAIT ? 1U : 2U) * (size_t)MAX_LANES) {
		timeline->lacks_lanes = true;
		return NULL;
	}
	if (!lane) {
		lane = add_lane(
			timelines, timeline,
			(struct timeline_lane){ .tid = who->task->tid, .context = who->context });
		map_put(&timelines->lanes, timeline, task_ref_actor(who), lane);
	}
	lane->task = who->task;
	lane->comm = who->comm;
	lane->cpu = who->cpu;
	return lane;
}

static void add_to_timeline(struct timelines *timelines, struct timeline *timeline,
			    const struct task_ref *who, enum activity activity,
			    struct time_span time)
{
	struct timeline_lane *lane = find_lane(timelines, timeline, who, activity);
	struct timeline_slice slice = { .time = { max_u64(time.from, timeline->time.from),
						  min_u64(time.to, timeline->time.to) },
					.count = 1,
					.ns = span_clip(timeline->time, time.from, time.to),
					.caller = stack_outer_caller(who->stack) };

	if (!lane)
		return;
	if (activity < ACTIVITY_FIRST_STATE)
		*(activity == ACTIVITY_WAIT ? &lane->waited_ns : &lane->held_ns) +=
			span_clip(timeline->subject, time.from, time.to);

	slice_list *slices = &lane->slices[activity];
	if (slices->count && is_near(timeline, vec_last(slices), &slice)) {
		merge_slice(vec_last(slices), &slice);
		return;
	}
	vec_push(slices, slice);
	if (++timeline->slice_count > MAX_SLICES)
		coarsen(timeline, timeline->lanes.count, MAX_SLICES / 2);
}

static bool is_in_view(const struct timeline *timeline, struct time_span time)
{
	return time.from < timeline->time.to && time.to > timeline->time.from;
}

static void add_to_lock(struct sink *sink, const struct lock *lock, const struct task_ref *who,
			enum activity activity, struct time_span time)
{
	struct timelines *timelines = CONTAINER_OF(sink, struct timelines, sink);

	if (!timelines->lacks_addresses) {
		for (struct timeline *timeline = map_get(&timelines->by_lock, lock->id, 0);
		     timeline; timeline = timeline->next)
			if (is_in_view(timeline, time))
				add_to_timeline(timelines, timeline, who, activity, time);
		return;
	}

	/* Made-up locks of one name share a queue, so a span concerns all subjects in it. */
	const struct interval *wait = matcher_first_waiter(lock);
	for (size_t i = 0; wait && i < MAX_LANES; i++, wait = matcher_next_waiter(wait))
		for (struct timeline *timeline = map_get(&timelines->by_lock, wait->lock->id, 0);
		     timeline; timeline = timeline->next)
			if (wait->start == timeline->subject.from &&
			    is_subject_task(timeline, &wait->who) && is_in_view(timeline, time))
				add_to_timeline(timelines, timeline, who, activity, time);
}

static enum activity activity_of(const struct task_ref *holder, bool shared)
{
	if (holder->known_as == HOLDER_MEASURED)
		return shared ? ACTIVITY_SHARED_HOLD : ACTIVITY_HOLD;
	if (holder->known_as == HOLDER_READER)
		return ACTIVITY_LAST_READER;
	return holder->known_as == HOLDER_RELEASER ? ACTIVITY_RELEASE : ACTIVITY_INFERRED_HOLD;
}

static struct reason_part sum_reason(const struct interval *wait, enum reason reason)
{
	struct reason_part part = { 0 };
	struct blame largest = { 0 };
	uint64_t there_ns = 0;

	for (uint32_t i = 0; i < wait->blame_count; i++)
		if (wait->blames[i].why.reason == reason && wait->blames[i].ns > largest.ns)
			largest = wait->blames[i];
	for (uint32_t i = 0; i < wait->blame_count; i++) {
		const struct blame *blame = &wait->blames[i];

		part.ns += blame->why.reason == reason ? blame->ns : 0;
		there_ns += blame->why.reason == reason && blame->why.where == largest.why.where
				    ? blame->ns
				    : 0;
	}
	part.where = there_ns > part.ns / 2 ? largest.why.where : 0;
	return part;
}

static void add_subject(struct timelines *timelines, struct timeline *timeline,
			const struct interval *wait)
{
	/* A nested wait for the same lock can have the same times. */
	if (timeline->holder_ns || timeline->unexplained_ns)
		return;
	find_lane(timelines, timeline, &wait->who, ACTIVITY_WAIT);

	const struct main_holder found = main_holder_of(wait);
	timeline->holder = found.holder ? *found.holder : (struct task_ref){ 0 };
	timeline->holder_ns = found.ns;
	timeline->unexplained_ns = found.unexplained_ns;
	for (enum reason reason = 0; reason < REASONS; reason++)
		timeline->reasons[reason] = sum_reason(wait, reason);
}

static bool is_subject(const struct timeline *timeline, const struct interval *wait)
{
	return wait->start == timeline->subject.from && wait->end == timeline->subject.to &&
	       is_subject_task(timeline, &wait->who);
}

static bool wants_blames(struct sink *sink, const struct interval *wait)
{
	const struct timelines *timelines = CONTAINER_OF(sink, struct timelines, sink);
	const struct timeline *timeline = map_get(&timelines->by_lock, wait->lock->id, 0);

	while (timeline && !is_subject(timeline, wait))
		timeline = timeline->next;
	return timeline;
}

static void note_writer_ahead(struct timeline *timeline, const struct interval *wait)
{
	const uint64_t ns = span_clip(timeline->subject, wait->start, wait->end);

	if (wait->shared || wait->start > timeline->subject.from || ns <= timeline->writer_ahead_ns)
		return;
	timeline->writer_ahead = wait->who;
	timeline->writer_ahead_ns = ns;
}

static void on_wait(struct sink *sink, const struct interval *wait, UNUSED bool selected)
{
	struct timelines *timelines = CONTAINER_OF(sink, struct timelines, sink);
	const struct time_span time = { wait->start, wait->end };

	for (struct timeline *timeline = map_get(&timelines->by_lock, wait->lock->id, 0); timeline;
	     timeline = timeline->next) {
		if (is_subject(timeline, wait)) {
			add_subject(timelines, timeline, wait);
		} else if (is_in_view(timeline, time)) {
			add_to_timeline(timelines, timeline, &wait->who, ACTIVITY_WAIT, time);
			if (!timelines->lacks_addresses)
				note_writer_ahead(timeline, wait);
		}
	}
}

static void on_hold(struct sink *sink, const struct interval *hold)
{
	if (hold->kind == INTERVAL_HOLD && hold->outcome != OUTCOME_UNTIMED)
		add_to_lock(sink, hold->lock, &hold->who, activity_of(&hold->who, hold->shared),
			    (struct time_span){ hold->start, hold->end });
}

static void on_owner_span(struct sink *sink, const struct owner_span *owner_span)
{
	if (owner_span->holder)
		add_to_lock(sink, owner_span->lock, owner_span->holder,
			    activity_of(owner_span->holder, owner_span->shared),
			    (struct time_span){ owner_span->from, owner_span->to });
}

static void on_reason_span(struct sink *sink, const struct lock *lock, const struct task_ref *who,
			   struct time_span time, enum reason reason)
{
	add_to_lock(sink, lock, who, (enum activity)(ACTIVITY_FIRST_STATE + reason - 1), time);
}

static void destroy(struct sink *sink)
{
	struct timelines *timelines = CONTAINER_OF(sink, struct timelines, sink);

	for (struct timeline *timeline = timelines->all;
	     timeline < timelines->all + timelines->count; timeline++) {
		vec_each(lane, &timeline->lanes)
			for (enum activity activity = 0; activity < ACTIVITIES; activity++)
				vec_free(&(*lane)->slices[activity]);
		vec_free(&timeline->lanes);
	}
	map_free(&timelines->by_lock);
	map_free(&timelines->lanes);
	arena_free(&timelines->arena);
	free(timelines);
}

static void init_timeline(struct timelines *timelines, struct timeline *timeline,
			  const struct recording_info *info)
{
	uint64_t margin = (timeline->subject.to - timeline->subject.from) / MARGIN_DIVISOR + 1;
	struct time_span subject = timeline->subject;

	timeline->time.from =
		subject.from -
		min_u64(margin, subject.from - min_u64(subject.from, info->first_time));
	timeline->time.to =
		max_u64(subject.to, min_u64(add_u64(subject.to, margin), info->last_time));
	add_lane(timelines, timeline,
		 (struct timeline_lane){
			 .tid = timeline->tid, .context = timeline->context, .has_subject = true });
	timeline->next = map_get(&timelines->by_lock, timeline->lock_id, 0);
	map_put(&timelines->by_lock, timeline->lock_id, 0, timeline);
}

/*
 * The events that a timeline needs. A visible hold may have begun earlier, after a wait, which
 * itself followed the lock_acquire: each of the three steps is at most the lock's longest interval.
 */
static struct time_span span_to_read(const struct trace *trace, const struct timeline *timeline)
{
	uint32_t longest_us = trace->locks.all.items[timeline->lock_id - 1]->longest_us;
	uint64_t longest = (uint64_t)longest_us * 1000;

	if (longest_us == UINT32_MAX)
		return (struct time_span){ 0, UINT64_MAX };
	return (struct time_span){ timeline->time.from - min_u64(timeline->time.from, 3 * longest),
				   add_u64(timeline->time.to, longest) };
}

static bool has_timeline(void *timelines, struct lock *lock)
{
	return map_get(&((struct timelines *)timelines)->by_lock, lock->id, 0);
}

static struct error *begin(struct sink *sink, struct pass *pass)
{
	struct timelines *timelines = CONTAINER_OF(sink, struct timelines, sink);
	AUTO_VEC gap_list spans = { 0 };

	timelines->lacks_addresses = pass->trace->source->lacks_addresses;
	for (size_t i = 0; i < timelines->count; i++) {
		init_timeline(timelines, &timelines->all[i], pass->trace->info);
		vec_push(&spans, span_to_read(pass->trace, &timelines->all[i]));
	}
	pass_keep_locks(pass, has_timeline, timelines);
	pass_read_only(pass, &spans);
	return NULL;
}

struct sink *timelines_view(struct timeline *timelines, size_t count, uint32_t capabilities)
{
	struct timelines *view = NEW(struct timelines);

	view->sink = (struct sink){ .needs = NEED_STACKS | NEED_HOLDERS | NEED_HOLDER_STACKS |
					     NEED_HOLDER_TASKS | NEED_REASONS | NEED_WHERE,
				    .begin = begin,
				    .any_wait = on_wait,
				    .reason_span = on_reason_span,
				    .wants_blames = wants_blames,
				    .destroy = destroy };
	if (capabilities & HAS_ALL_HOLDS)
		view->sink.interval = on_hold;
	else
		view->sink.owner_span = on_owner_span;
	view->all = timelines;
	view->count = count;
	return &view->sink;
}

static int by_importance(const void *left, const void *right)
{
	const struct timeline_lane *a = *(struct timeline_lane *const *)left,
				   *b = *(struct timeline_lane *const *)right;
	int order = compare_u64(b->has_subject, a->has_subject);

	order = order ? order : compare_u64(b->held_ns, a->held_ns);
	order = order ? order : compare_u64(b->waited_ns, a->waited_ns);
	return order ? order : compare_u64(a->arrival, b->arrival);
}

size_t timeline_reduce(struct timeline *timeline, size_t max_lanes, size_t max_slices)
{
	size_t lanes = min_u64(timeline->lanes.count, max_lanes);

	/* Only its CPU identifies an idle task. A blame records none, but the lane does. */
	timeline->holder.cpu = CPU_UNKNOWN;
	vec_each(lane, &timeline->lanes)
		if ((*lane)->task == timeline->holder.task)
			timeline->holder.cpu = (*lane)->cpu;
	vec_sort(&timeline->lanes, by_importance);
	coarsen(timeline, lanes, max_slices);
	return lanes;
}

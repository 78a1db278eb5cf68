/* Adds intervals to their rows during a pass. */
#include "analyzer/table/groups.h"

enum {
	/* Beyond this in all tables of a pass, a second pass is cheaper than rows for each lock. */
	MAX_PROVISIONAL_ROWS = 100000,
	/* Beyond this, a table that shows only its top stores new rows packed. */
	MAX_WHOLE_ROWS = 20000,
	MAX_CACHED_ROWS = 4000,
};

static size_t row_limit(const struct table_spec *spec)
{
	return spec->max_rows ? spec->max_rows : SIZE_MAX;
}

uint32_t table_capabilities(const struct key_list *by, uint32_t capabilities)
{
	/* Only the time of a wait can be split among its holders. */
	if (key_list_traits(by) & KEY_OF_HOLDER)
		return (capabilities | HAS_HOLDER_ROWS) &
		       ~(uint32_t)(HAS_HOLDS | HAS_ALL_HOLDS | HAS_SPIN | HAS_RUNNABLE |
				   HAS_HANDOVERS | HAS_FUTILE);
	return capabilities & ~(uint32_t)HAS_HOLDER_ROWS;
}

COLD struct group *add_group(struct aggregate *aggregate, const uint64_t *ids)
{
	size_t count = aggregate->spec.keys.count;
	struct group *group =
		aggregate->spare.count
			? aggregate->spare.items[--aggregate->spare.count]
			: arena_alloc(&aggregate->rowset.arena, 1,
				      sizeof(*group) + max_u64(count, 1) * sizeof(*ids));

	if (aggregate->small.count)
		small_rows_take(&aggregate->small, (size_t)ids[0], &group->row.stats);
	aggregate->pass->rows++;
	if (aggregate->provisional_key != MAX_KEYS && !aggregate->is_by_class &&
	    ++aggregate->pass->provisional_rows > MAX_PROVISIONAL_ROWS)
		aggregate->max_rows = 0;
	group->arrival = (uint32_t)aggregate->rowset.rows.count;
	memcpy(group->ids, ids, count * sizeof(*ids));
	vec_push(&aggregate->rowset.rows, &group->row);
	row_index_put(&aggregate->index, group->ids);
	return group;
}

uint64_t aggregate_first_id(const struct row *row)
{
	return group_of(row)->ids[0];
}

static inline void read_ids(const struct aggregate *aggregate, const struct interval *interval,
			    const struct task_ref *holder, uint64_t ids[MAX_KEYS])
{
	ids[0] = 0;
	for (size_t i = 0; i < aggregate->spec.keys.count; i++) {
		const struct key *key = aggregate->spec.keys.items[i];

		if (UNLIKELY(i == aggregate->provisional_key) && interval->lock)
			ids[i] = (aggregate->is_by_class ? 0 : (uint64_t)interval->lock->id << 32) |
				 locks_class(&aggregate->trace->locks, interval);
		else
			ids[i] = key->id(aggregate->trace, interval,
					 key->traits & KEY_OF_HOLDER ? holder : &interval->who);
	}
}

static struct wait_history *new_history(const struct aggregate *aggregate, size_t worst_waits)
{
	uint64_t from = max_u64(aggregate->window.from, aggregate->trace->info->first_time);

	return wait_history_create(
		(struct time_span){ from,
				    from + trace_elapsed(aggregate->trace, aggregate->window) },
		worst_waits);
}

static struct wait_history *group_history(struct aggregate *aggregate, struct group *group)
{
	struct row_extras *extras = rowset_extras(&aggregate->rowset, &group->row);

	if (!extras->history)
		extras->history = new_history(aggregate, ROW_WORST_WAITS);
	return extras->history;
}

static void add_to_group(struct aggregate *aggregate, struct group *group,
			 const struct interval *interval, const struct share *share)
{
	const struct stats *stats = &group->row.stats;
	const uint64_t longest_wait = max_u64(stats->waits.max, stats->open_waits.max);

	if (aggregate->spec.with_stacks && !(aggregate->traits & KEY_OF_HOLDER) &&
	    (!group->stack || (interval->kind == INTERVAL_WAIT && share->length > longest_wait) ||
	     (interval->kind == INTERVAL_HOLD && !longest_wait &&
	      share->length > stats->holds.max)))
		group->stack = interval->who.stack;
	if (aggregate->spec.with_history) {
		struct wait_history *history = group_history(aggregate, group);

		if (interval->kind == INTERVAL_WAIT)
			longest_add(&history->worst, interval);
		wait_history_spread(history, interval, share->ns);
	}
	accumulator_add(&aggregate->accumulator, &group->row.stats, interval, share);
}

static uint64_t hash_parent(const struct aggregate *aggregate, const uint64_t *ids)
{
	return hash_bytes(ids, aggregate->spec.parent_keys * sizeof(*ids));
}

/* A hash collision only admits a row that is never read. */
static bool is_wanted(const struct aggregate *aggregate, const uint64_t *ids)
{
	return !aggregate->spec.parent ||
	       map_get(&aggregate->parents, hash_parent(aggregate, ids), 0);
}

static void note_evidence(struct stats *stats, const struct interval *wait,
			  const struct blame *blame)
{
	if (!blame->holder || blame->holder->known_as == HOLDER_MEASURED ||
	    wait->outcome == OUTCOME_OPEN)
		return;

	struct rare_stats *rare = stats_make_rare(stats);
	*(blame->holder->known_as == HOLDER_RELEASER ? &rare->releaser_ns : &rare->inferred_ns) +=
		blame->ns;
	rare->several_ns += blame->holder->known_as == HOLDER_READER ? blame->ns : 0;
	rare->outside_ns += blame->holder->known_as == HOLDER_OR_OUTSIDER ? blame->ns : 0;
}

/*
 * In a large table, the index's slot, the row and its histogram are cache misses, each found
 * through the one before. Taking each step for several intervals at once lets the misses overlap.
 */
static void drain_queue(struct aggregate *aggregate)
{
	struct queued_interval *const first = aggregate->queue, *const end =
									first + aggregate->queued;
	const struct scale *scale = aggregate->accumulator.wait_scale;

	for (const struct queued_interval *next = first; next < end; next++) {
		const uint64_t *likely = row_index_guess(&aggregate->index, next->ids);
		const size_t before = sizeof(struct stats) -
				      (next->interval.kind == INTERVAL_WAIT
					       ? offsetof(struct stats, counters[COUNT_FAILED])
					       : 0);

		if (likely)
			prefetch_all((const char *)likely - before,
				     before + aggregate->index.keys * sizeof(*likely));
	}
	for (struct queued_interval *next = first; next < end; next++) {
		next->group = find_group(aggregate, next->ids);
		prefetch(next->group->row.stats.waits.histogram);
	}
	for (const struct queued_interval *next = first; scale && next < end; next++)
		histogram_prefetch(next->group->row.stats.waits.histogram,
				   scale_bucket(scale, next->share.length));
	for (const struct queued_interval *next = first; next < end; next++) {
		note_evidence(&next->group->row.stats, &next->interval, &next->blame);
		accumulator_add(&aggregate->accumulator, &next->group->row.stats, &next->interval,
				&next->share);
	}
	aggregate->queued = 0;
}

static void enqueue(struct aggregate *aggregate, const struct interval *interval,
		    struct share share)
{
	struct queued_interval *next = &aggregate->queue[aggregate->queued];

	next->blame = aggregate->traits & KEY_OF_HOLDER ? *interval->blames : (struct blame){ 0 };
	read_ids(aggregate, interval, next->blame.holder, next->ids);
	if (!is_wanted(aggregate, next->ids))
		return;
	row_index_prefetch(&aggregate->index, next->ids);
	next->interval = *interval;
	next->share = share;
	if (aggregate->traits & KEY_OF_HOLDER)
		next->share.length = next->share.ns = next->blame.ns;
	if (!interval->nested && !aggregate->spec.skips_total)
		note_evidence(&aggregate->rowset.total, interval, &next->blame);
	if (++aggregate->queued == QUEUED_INTERVALS)
		drain_queue(aggregate);
}

/* Several holders can map to one row, which counts the wait once with the sum of their parts. */
static void add_by_holder(struct aggregate *aggregate, const struct interval *wait,
			  struct share share)
{
	struct interval part = *wait;
	uint64_t ids[MAX_KEYS];

	for (uint32_t i = 0; i < wait->blame_count; i++) {
		part.blames = &wait->blames[i];
		read_ids(aggregate, &part, wait->blames[i].holder, ids);
		if (!is_wanted(aggregate, ids))
			continue;

		struct group *group = find_group(aggregate, ids);
		if (!group->is_blamed)
			vec_push(&aggregate->blamed, group);
		group->is_blamed = true;
		group->blamed += wait->blames[i].ns;
		note_evidence(&group->row.stats, wait, &wait->blames[i]);
		if (!wait->nested && !aggregate->spec.skips_total)
			note_evidence(&aggregate->rowset.total, wait, &wait->blames[i]);
		if (aggregate->spec.with_stacks && wait->blames[i].holder &&
		    (!group->stack || wait->blames[i].ns > group->row.stats.waits.max))
			group->stack = wait->blames[i].holder->stack;
	}
	vec_each(next, &aggregate->blamed) {
		struct group *group = *next;

		share.length = share.ns = group->blamed;
		add_to_group(aggregate, group, wait, &share);
		group->blamed = 0;
		group->is_blamed = false;
	}
	aggregate->blamed.count = 0;
}

/* An interval counts in the step that it starts in, and its time is spread over those it spans. */
static void add_by_step(struct aggregate *aggregate, const struct interval *interval,
			struct share share)
{
	bool has_length = interval->kind != INTERVAL_HOLD || interval->outcome == OUTCOME_CLOSED;
	uint64_t end = min_u64(has_length ? interval->end : 0, share.time.to);
	uint64_t ids[MAX_KEYS];

	read_ids(aggregate, interval, NULL, ids);
	if (!is_wanted(aggregate, ids))
		return;
	share.time = time_buckets_around(&aggregate->steps, interval->start);
	for (;;) {
		ids[aggregate->time_key] = share.time.from - aggregate->trace->info->first_time;
		share.ns = span_clip(share.time, interval->start, interval->end);
		add_to_group(aggregate, find_group(aggregate, ids), interval, &share);
		if (share.time.to >= end)
			return;
		share.counts = false;
		share.time = time_buckets_around(&aggregate->steps, share.time.to);
	}
}

static void add_to_history(struct sink *sink, const struct interval *wait)
{
	struct wait_history *history = CONTAINER_OF(sink, struct aggregate, sink)->history;

	if (wait->kind == INTERVAL_WAIT)
		longest_add(&history->worst, wait);
	if ((wait->kind == INTERVAL_WAIT || wait->kind == INTERVAL_SPIN_SAMPLE) && !wait->nested)
		wait_history_spread(history, wait,
				    span_clip(history->span, wait->start, wait->end));
}

static void merge_group(struct aggregate *aggregate, struct group *into, struct group *from)
{
	if (!into->stack ||
	    (from->stack && stats_compare_longest(&from->row.stats, &into->row.stats) > 0))
		into->stack = from->stack;
	if (from->row.extras)
		wait_history_merge(group_history(aggregate, into), from->row.extras->history);
	stats_merge(&into->row.stats, &from->row.stats);
	row_free(&from->row);
	*from = (struct group){ 0 };
	vec_push(&aggregate->spare, from);
}

void merge_provisional_rows(struct aggregate *aggregate,
			    uint64_t (*new_id)(struct trace *trace, uint64_t id))
{
	struct rowset *rowset = &aggregate->rowset;
	size_t kept = 0;

	row_index_clear(&aggregate->index);
	vec_each(row, &rowset->rows) {
		struct group *group = group_of(*row);
		uint64_t *id = &group->ids[aggregate->provisional_key];

		*id = new_id(aggregate->trace, *id);

		struct group *same = known_group(aggregate, group->ids);
		if (same) {
			merge_group(aggregate, same, group);
			continue;
		}
		group->arrival = (uint32_t)kept;
		rowset->rows.items[kept++] = *row;
		row_index_put(&aggregate->index, group->ids);
	}
	rowset->rows.count = kept;
}

static uint64_t class_of_provisional(UNUSED struct trace *trace, uint64_t id)
{
	return (uint32_t)id;
}

/* Details give up instead, since a later pass gathers them for a few locks at little cost. */
static bool can_group_by_class(const struct aggregate *aggregate)
{
	return aggregate->provisional_key != MAX_KEYS && !aggregate->is_by_class &&
	       aggregate->pass->counts_all_names && !aggregate->spec.is_detail;
}

/* Switches provisional rows to classes if possible; else the table gives up. */
static COLD void outgrow(struct aggregate *aggregate)
{
	struct pass *pass = aggregate->pass;
	const struct recording_info *info = aggregate->trace->info;

	if (can_group_by_class(aggregate)) {
		drain_queue(aggregate);
		merge_provisional_rows(aggregate, class_of_provisional);
		aggregate->is_by_class = true;
		aggregate->max_rows = row_limit(&aggregate->spec);
		return;
	}
	aggregate->sink.interval = aggregate->history ? add_to_history : NULL;
	aggregate->out->is_too_large = true;
	pass->is_abandoned |=
		aggregate->spec.is_detail &&
		pass->now - info->first_time < (info->last_time - info->first_time) / 2;
}

/* Beyond `max_whole_rows`, a new row stays packed for as long as its stats fit. */
static void add_to_new_row(struct aggregate *aggregate, const uint64_t *ids,
			   const struct interval *interval, const struct share *share)
{
	struct stats stats;

	if (aggregate->rowset.rows.count < aggregate->max_whole_rows) {
		add_to_group(aggregate, add_group(aggregate, ids), interval, share);
		return;
	}
	small_rows_take(&aggregate->small, (size_t)ids[0], &stats);
	accumulator_add(&aggregate->accumulator, &stats, interval, share);
	if (!small_rows_put(&aggregate->small, (size_t)ids[0], &stats))
		add_group(aggregate, ids)->row.stats = stats;
}

static void on_interval(struct sink *sink, const struct interval *interval)
{
	struct aggregate *aggregate = CONTAINER_OF(sink, struct aggregate, sink);
	uint64_t inside = span_clip(aggregate->window, interval->start, interval->end);
	const struct share share = { interval_length(interval), inside, inside, true,
				     aggregate->window };
	uint64_t ids[MAX_KEYS];

	if (UNLIKELY(interval->nested)) {
		if (!aggregate->counts_nested)
			return;
	} else if ((interval->kind != INTERVAL_HOLD || aggregate->accumulator.covers) &&
		   !aggregate->spec.skips_total) {
		accumulator_add(&aggregate->accumulator, &aggregate->rowset.total, interval,
				&share);
	}
	if (UNLIKELY(aggregate->rowset.rows.count > aggregate->max_cached_rows) &&
	    (!(aggregate->traits & KEY_OF_HOLDER) || interval->blame_count == 1)) {
		enqueue(aggregate, interval, share);
	} else if (LIKELY(aggregate->is_plain)) {
		read_ids(aggregate, interval, NULL, ids);

		struct group *group = known_group(aggregate, ids);
		if (LIKELY(group))
			accumulator_add(&aggregate->accumulator, &group->row.stats, interval,
					&share);
		else
			add_to_new_row(aggregate, ids, interval, &share);
	} else if (aggregate->traits & KEY_OF_HOLDER) {
		if (interval->kind == INTERVAL_WAIT)
			add_by_holder(aggregate, interval, share);
	} else if (aggregate->traits & KEY_TIME) {
		add_by_step(aggregate, interval, share);
	} else {
		read_ids(aggregate, interval, NULL, ids);
		if (is_wanted(aggregate, ids))
			add_to_group(aggregate, find_group(aggregate, ids), interval, &share);
	}
	if (UNLIKELY(aggregate->rowset.rows.count > aggregate->max_rows))
		outgrow(aggregate);
}

static void on_sample(struct sink *sink, const struct interval *sample)
{
	if (sample->kind == INTERVAL_SAMPLE)
		on_interval(sink, sample);
}

void aggregate_add_sum(struct sink *sink, const struct interval *sample, const struct stats *sum)
{
	struct aggregate *aggregate = CONTAINER_OF(sink, struct aggregate, sink);
	struct stats wanted = *sum;
	const struct blame blame = { sample->blames ? sample->blames->holder : NULL,
				     .ns = sum->waits.total };
	uint64_t ids[MAX_KEYS];

	if (!sink->interval || sink->interval == on_sample ||
	    (sample->nested && !aggregate->counts_nested))
		return;
	if (!aggregate->accumulator.wait_scale)
		wanted.waits.histogram = wanted.open_waits.histogram = NULL;
	if (sample->kind == INTERVAL_WAIT && !sample->nested && !aggregate->spec.skips_total) {
		stats_merge(&aggregate->rowset.total, &wanted);
		note_evidence(&aggregate->rowset.total, sample, &blame);
	}
	read_ids(aggregate, sample, blame.holder, ids);
	if (is_wanted(aggregate, ids)) {
		struct stats *stats = &find_group(aggregate, ids)->row.stats;

		stats_merge(stats, &wanted);
		note_evidence(stats, sample, &blame);
	}
	if (aggregate->rowset.rows.count > aggregate->max_rows)
		outgrow(aggregate);
}

static void on_wait(struct sink *sink, const struct interval *wait)
{
	if (wait->kind != INTERVAL_WAIT && wait->kind != INTERVAL_SPIN_SAMPLE)
		return;
	if (CONTAINER_OF(sink, struct aggregate, sink)->history)
		add_to_history(sink, wait);
	on_interval(sink, wait);
}

/* A discarded interval has no known holder, and counts in the time step that it starts in. */
static void on_discarded(struct sink *sink, const struct interval *interval)
{
	struct aggregate *aggregate = CONTAINER_OF(sink, struct aggregate, sink);
	uint64_t inside = span_clip(aggregate->window, interval->start, interval->end);
	const struct share share = { interval_length(interval), inside, inside, true,
				     aggregate->window };
	uint64_t ids[MAX_KEYS];

	if (!sink->interval || (interval->nested && !aggregate->counts_nested) ||
	    (aggregate->traits & KEY_OF_HOLDER && interval->kind != INTERVAL_WAIT))
		return;
	if (!interval->nested)
		accumulator_add_discarded(&aggregate->accumulator, &aggregate->rowset.total,
					  interval, &share);

	struct interval unblamed = *interval;
	unblamed.blames = &(struct blame){ 0 };
	read_ids(aggregate, &unblamed, NULL, ids);
	if (aggregate->traits & KEY_TIME)
		ids[aggregate->time_key] =
			time_buckets_around(&aggregate->steps, interval->start).from -
			aggregate->trace->info->first_time;
	accumulator_add_discarded(&aggregate->accumulator, &find_group(aggregate, ids)->row.stats,
				  interval, &share);
}

static void destroy(struct sink *sink)
{
	struct aggregate *aggregate = CONTAINER_OF(sink, struct aggregate, sink);

	row_index_clear(&aggregate->index);
	small_rows_free(&aggregate->small);
	accumulator_free(&aggregate->accumulator);
	vec_free(&aggregate->blamed);
	vec_free(&aggregate->spare);
	map_free(&aggregate->parents);
	rowset_free(&aggregate->rowset);
	free(aggregate);
}

static struct error *check_keys(struct pass *pass, const struct key_list *by)
{
	uint32_t traits = key_list_traits(by);

	if (traits & KEY_OF_HOLDER && traits & KEY_TIME)
		return error_new("holders cannot be grouped by time; choose a span with --time");
	if (traits & KEY_OF_SAMPLES && !(pass->capabilities & HAS_SAMPLES))
		return error_new(
			"only 'lockscope samples' has the key 'function'; did you mean 'caller'?");
	for (size_t i = 0; i < by->count; i++) {
		AUTO_FREE char *asker = mem_printf("--by %s", by->items[i]->name);

		TRY(pass_require(pass, by->items[i]->capabilities, asker));
	}
	return NULL;
}

static struct error *begin(struct sink *sink, struct pass *pass)
{
	struct aggregate *aggregate = CONTAINER_OF(sink, struct aggregate, sink);
	const struct table_spec *spec = &aggregate->spec;

	aggregate->pass = pass;
	aggregate->trace = pass->trace;
	aggregate->window = pass->window;
	TRY(check_keys(pass, &spec->keys));
	if (spec->with_stacks)
		TRY(pass_require(pass,
				 aggregate->traits & KEY_OF_HOLDER ? HAS_HOLDER_STACKS : HAS_STACKS,
				 "-v"));
	if (aggregate->traits & KEY_TIME)
		TRY(time_buckets_init(&aggregate->steps, pass->trace, pass->window, spec->step_ns));
	for (size_t i = 0; i < spec->keys.count; i++)
		if (spec->keys.items[i]->traits & KEY_NAME && !pass->trace->source->named &&
		    !pass->trace->locks.labels_settled)
			aggregate->provisional_key = i;
	if (spec->with_history && !aggregate->out->history)
		aggregate->history = aggregate->out->history =
			new_history(aggregate, TOTAL_WORST_WAITS);
	sink->interval = pass->capabilities & HAS_SAMPLES ? on_sample
			 : spec->skips_holds		  ? on_wait
							  : on_interval;
	return NULL;
}

static void finish(struct sink *sink)
{
	struct aggregate *aggregate = CONTAINER_OF(sink, struct aggregate, sink);

	drain_queue(aggregate);
	aggregate_finish(aggregate);
}

/* Packed rows go by lock id and move in memory, so they cannot track the union of holds. */
static bool can_start_small(const struct table_spec *spec)
{
	return spec->top && spec->top <= MAX_WHOLE_ROWS && !spec->max_rows && !spec->max_parts &&
	       spec->keys.count == 1 && spec->keys.items[0] == key_find("lock") &&
	       !(spec->needs & NEED_HELD_UNION);
}

struct sink *aggregate_create(const struct table_spec *spec, struct rowset *out)
{
	struct aggregate *aggregate = NEW(struct aggregate);
	uint32_t traits = key_list_traits(&spec->keys);

	*aggregate = (struct aggregate){
		.sink = { .begin = begin,
			  .skips_plain_holds = spec->skips_holds || spec->takes_hold_sums,
			  .skips_waits = spec->takes_wait_sums,
			  .discarded = spec->needs & NEED_DISCARDED ? on_discarded : NULL,
			  .finish = finish,
			  .destroy = destroy },
		.out = out,
		.spec = *spec,
		.traits = traits,
		.index.keys = spec->keys.count,
		.provisional_key = MAX_KEYS,
		.counts_nested = table_counts_nested(spec),
		.is_plain = !(traits & (KEY_OF_HOLDER | KEY_TIME)) && !spec->with_stacks &&
			    !spec->with_history && !spec->parent,
		.max_rows = row_limit(spec),
		.max_cached_rows = traits & KEY_TIME || spec->with_stacks || spec->with_history ||
						   can_start_small(spec)
					   ? SIZE_MAX
					   : MAX_CACHED_ROWS,
		.max_whole_rows = can_start_small(spec) ? MAX_WHOLE_ROWS : SIZE_MAX,
	};
	accumulator_init(&aggregate->accumulator, spec->needs, &aggregate->spec.scale);
	rowset_init(&aggregate->rowset, &spec->keys);
	for (size_t i = 0; i < spec->keys.count; i++)
		if (spec->keys.items[i]->traits & KEY_TIME)
			aggregate->time_key = i;
	for (size_t i = 0; spec->parent && i < spec->parent_rows; i++) {
		const struct row *row = spec->parent->rows.items[i];

		map_put(&aggregate->parents, hash_parent(aggregate, group_of(row)->ids), 0, row);
	}
	return &aggregate->sink;
}

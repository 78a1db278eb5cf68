/* Adds intervals to their rows during a pass, and ranks and names the rows after it. */
#include "analyzer/table/aggregate.h"

#include "analyzer/table/row_index.h"

/* A row during the pass, which has key ids but no names yet. */
struct group {
	struct row row;
	uint64_t blamed; /* this row's share of the wait being added */
	bool is_blamed;
	uint32_t arrival;
	/* With -v: the stack of the longest wait or its holder, else of the longest hold. */
	const struct stack *stack;
	uint64_t ids[];
};

struct aggregate {
	struct sink sink;
	struct pass *pass;
	struct trace *trace;
	struct time_span window;
	struct rowset *out;
	struct table_spec spec;
	uint32_t traits;
	bool counts_nested;
	size_t max_rows;
	bool is_plain;		       /* no holder or time key, stacks, history or parent */
	MAP(const struct row) parents; /* by the hash of their ids */
	struct accumulator accumulator;
	/*
	 * Lock names are inferred only after the pass. Until then the key at this index holds a
	 * lock id and a class, and rows of one name are merged at the end. MAX_KEYS if no key is
	 * provisional.
	 */
	size_t provisional_key;
	/*
	 * Above MAX_PROVISIONAL_ROWS, group by class alone. Valid only if each class gets one name.
	 */
	bool is_by_class;
	size_t time_key;
	struct time_buckets steps;

	struct row_index index;
	small_rows small; /* by the id of the only key */
	size_t max_whole_rows;
	VEC(struct group *) blamed;
	struct rowset rowset;
	struct wait_history *history; /* of the total, in `out`; NULL if an earlier pass made it */
};

enum {
	/* Beyond this, a second pass is cheaper than a row for each lock. */
	MAX_PROVISIONAL_ROWS = 100000,
	/* Beyond this, a table that shows only its top stores new rows packed. */
	MAX_WHOLE_ROWS = 20000,
};

uint32_t table_capabilities(const struct key_list *by, uint32_t capabilities)
{
	/* Only the time of a wait can be split among its holders. */
	if (key_list_traits(by) & KEY_OF_HOLDER)
		return (capabilities | HAS_HOLDER_ROWS) &
		       ~(uint32_t)(HAS_HOLDS | HAS_ALL_HOLDS | HAS_SPIN | HAS_RUNNABLE |
				   HAS_HANDOVERS | HAS_FUTILE);
	return capabilities & ~(uint32_t)HAS_HOLDER_ROWS;
}

static COLD struct group *add_group(struct aggregate *aggregate, const uint64_t *ids)
{
	size_t count = aggregate->spec.keys.count;
	struct group *group = arena_alloc(&aggregate->rowset.arena, 1,
					  sizeof(*group) + max_u64(count, 1) * sizeof(*ids));

	if (aggregate->small.count)
		small_rows_take(&aggregate->small, (size_t)ids[0], &group->row.stats);
	aggregate->pass->rows++;
	group->arrival = (uint32_t)aggregate->rowset.rows.count;
	memcpy(group->ids, ids, count * sizeof(*ids));
	vec_push(&aggregate->rowset.rows, &group->row);
	row_index_put(&aggregate->index, group->ids);
	return group;
}

static inline struct group *known_group(const struct aggregate *aggregate, const uint64_t *ids)
{
	uint64_t *kept = row_index_get(&aggregate->index, ids);

	return kept ? CONTAINER_OF(kept, struct group, ids) : NULL;
}

static inline struct group *find_group(struct aggregate *aggregate, const uint64_t ids[MAX_KEYS])
{
	struct group *group = known_group(aggregate, ids);

	return LIKELY(group) ? group : add_group(aggregate, ids);
}

static inline struct group *group_of(const struct row *row)
{
	return CONTAINER_OF(row, struct group, row);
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

static struct wait_history *history_of(struct aggregate *aggregate, struct group *group)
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
		struct wait_history *history = history_of(aggregate, group);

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

/* Switches provisional rows to classes if possible; else the table gives up. */
static COLD void outgrow(struct aggregate *aggregate)
{
	struct pass *pass = aggregate->pass;
	const struct recording_info *info = aggregate->trace->info;

	if (aggregate->provisional_key == MAX_KEYS || aggregate->is_by_class ||
	    !pass->counts_all_names) {
		aggregate->sink.interval = aggregate->history ? add_to_history : NULL;
		aggregate->out->is_too_large = true;
		pass->is_abandoned |=
			aggregate->spec.is_detail &&
			pass->now - info->first_time < (info->last_time - info->first_time) / 2;
		return;
	}
	aggregate->is_by_class = true;
	aggregate->max_rows *= 2;
	row_index_clear(&aggregate->index); /* the rows so far get no more intervals */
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
	if (LIKELY(aggregate->is_plain)) {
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
	uint64_t ids[MAX_KEYS];

	if (!sink->interval || sink->interval == on_sample ||
	    (sample->nested && !aggregate->counts_nested))
		return;
	if (!aggregate->accumulator.wait_scale)
		wanted.waits.histogram = wanted.open_waits.histogram = NULL;
	if (sample->kind == INTERVAL_WAIT && !sample->nested)
		stats_merge(&aggregate->rowset.total, &wanted);
	read_ids(aggregate, sample, NULL, ids);
	if (is_wanted(aggregate, ids))
		stats_merge(&find_group(aggregate, ids)->row.stats, &wanted);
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
	if (aggregate->provisional_key != MAX_KEYS)
		aggregate->max_rows = min_u64(aggregate->max_rows, MAX_PROVISIONAL_ROWS);
	if (spec->with_history && !aggregate->out->history)
		aggregate->history = aggregate->out->history =
			new_history(aggregate, TOTAL_WORST_WAITS);
	sink->interval = pass->capabilities & HAS_SAMPLES ? on_sample
			 : spec->skips_holds		  ? on_wait
							  : on_interval;
	return NULL;
}

/* Steps without waits are shown too, so that a burst stands out. */
static void add_empty_steps(struct aggregate *aggregate)
{
	const struct time_buckets *steps = &aggregate->steps;
	uint64_t ids[MAX_KEYS] = { 0 };

	for (uint64_t time = steps->span.from; time < steps->span.to;
	     time = time_buckets_around(steps, time).to) {
		ids[0] = time - aggregate->trace->info->first_time;
		find_group(aggregate, ids);
	}
}

static void name_group(struct aggregate *aggregate, struct group *group)
{
	struct trace *trace = aggregate->trace;
	struct rowset *rowset = &aggregate->rowset;
	struct row *row = &group->row;
	struct value *cells = arena_alloc(&rowset->arena, rowset->field_count, sizeof(*cells));

	row->cells = cells;
	for (size_t i = 0; i < rowset->keys.count; i++) {
		rowset->keys.items[i]->describe(trace, group->ids[i], &rowset->arena, cells);
		cells += key_field_count(rowset->keys.items[i]);
	}
	if (group->stack)
		rowset_extras(rowset, row)->stack =
			stack_details(&trace->stacks, group->stack, &rowset->arena);
	if (aggregate->traits & KEY_TIME) {
		struct time_span step = time_buckets_around(
			&aggregate->steps,
			trace->info->first_time + group->ids[aggregate->time_key]);

		row->elapsed_ns = span_clip(step, 0, trace->info->last_time);
	} else if (aggregate->traits & KEY_FILE) {
		row->elapsed_ns = rowset->coverage.elapsed_ns;
	}
	row->cpu_ns = row->elapsed_ns * trace->info->cpus;
}

/* Orders by parent, then largest first, then by first appearance. */
static int by_parent_and_size(const void *left, const void *right, void *context)
{
	const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
	int order =
		memcmp(group_of(a)->ids, group_of(b)->ids, *(size_t *)context * sizeof(uint64_t));

	order = order ? order : compare_u64(b->stats.waits.total, a->stats.waits.total);
	order = order ? order : compare_u64(b->stats.holds.total, a->stats.holds.total);
	order = order ? order
		      : compare_u64(b->stats.counters[COUNT_SAMPLES],
				    a->stats.counters[COUNT_SAMPLES]);
	return order ? order : compare_u64(group_of(a)->arrival, group_of(b)->arrival);
}

/* A class can have a million instances, and naming them all would cost more than the pass. */
static void keep_largest_parts(struct aggregate *aggregate)
{
	struct rowset *rowset = &aggregate->rowset;
	size_t parent_keys = aggregate->spec.parent_keys, kept = 0, parts = 0;

	if (rowset->rows.count)
		qsort_r((void *)rowset->rows.items, rowset->rows.count, sizeof(*rowset->rows.items),
			by_parent_and_size, &parent_keys);
	vec_each(next, &rowset->rows) {
		struct row *row = *next, *last = kept ? rowset->rows.items[kept - 1] : NULL;

		if (last && memcmp(group_of(row)->ids, group_of(last)->ids,
				   parent_keys * sizeof(uint64_t)) != 0)
			parts = 0;
		if (stats_count_any(&row->stats) && parts++ < aggregate->spec.max_parts) {
			rowset->rows.items[kept++] = row;
			continue;
		}
		if (stats_count_any(&row->stats) && last)
			rowset_extras(rowset, last)->dropped_parts++;
		stats_free(&row->stats);
	}
	rowset->rows.count = kept;
}

/* Merges a provisional row into the row of its lock's name. */
static void fold_group(struct aggregate *aggregate, struct group *group)
{
	struct trace *trace = aggregate->trace;
	uint64_t ids[MAX_KEYS] = { 0 }, *name = &ids[aggregate->provisional_key];

	memcpy(ids, group->ids, aggregate->spec.keys.count * sizeof(*ids));
	if (*name && !(*name >> 32)) {
		*name = row_names_of_class(&trace->row_names, (uint32_t)*name);
	} else if (*name) {
		const struct interval stand_in = {
			.lock = trace->locks.all.items[(*name >> 32) - 1], .class = (uint32_t)*name
		};

		*name = trace_lock_name(trace, &stand_in);
	}

	struct group *into = find_group(aggregate, ids);
	if (!into->stack ||
	    (group->stack && stats_compare_longest(&group->row.stats, &into->row.stats) > 0))
		into->stack = group->stack;
	if (group->row.extras)
		wait_history_merge(history_of(aggregate, into), group->row.extras->history);
	stats_merge(&into->row.stats, &group->row.stats);
	row_free(&group->row);
}

/* False if rows were grouped by a class whose locks got different names. */
static bool can_fold(const struct aggregate *aggregate)
{
	if (!aggregate->is_by_class)
		return true;
	vec_each(row, &aggregate->rowset.rows) {
		const uint64_t id = group_of(*row)->ids[aggregate->provisional_key];

		if (!(id >> 32) && !row_names_of_class(&aggregate->trace->row_names, (uint32_t)id))
			return false;
	}
	return true;
}

static void fold_by_name(struct aggregate *aggregate)
{
	AUTO_VEC __typeof__(aggregate->rowset.rows) provisional = aggregate->rowset.rows;

	memset(&aggregate->rowset.rows, 0, sizeof(provisional));
	row_index_clear(&aggregate->index);
	vec_each(row, &provisional)
		fold_group(aggregate, group_of(*row));
}

/* Unpacks the small rows that could be among the top, and drops the others. */
static void settle_small_rows(struct aggregate *aggregate)
{
	const struct table_spec *spec = &aggregate->spec;
	struct rowset *rowset = &aggregate->rowset;
	const double min = rowset_value_at_rank(rowset, spec->top_by, spec->top);
	struct row row = { 0 };

	for (uint64_t ids[MAX_KEYS] = { 0 }; ids[0] < aggregate->small.count; ids[0]++) {
		if (!small_rows_take(&aggregate->small, (size_t)ids[0], &row.stats))
			continue;
		if (value_number(row_measure(rowset, &row, spec->top_by)) >= min) {
			add_group(aggregate, ids)->row.stats = row.stats;
		} else {
			stats_merge_holds(&rowset->total, &row.stats);
			rowset_drop_row(rowset, &row);
		}
	}
	vec_free(&aggregate->small);
}

static void finish(struct sink *sink)
{
	struct aggregate *aggregate = CONTAINER_OF(sink, struct aggregate, sink);
	const struct table_spec *spec = &aggregate->spec;
	struct rowset *rowset = &aggregate->rowset;
	uint64_t elapsed = trace_elapsed(aggregate->trace, aggregate->window);

	if (aggregate->history)
		longest_finish(&aggregate->history->worst);
	if (aggregate->out->is_too_large || !can_fold(aggregate)) {
		aggregate->out->is_too_large = true;
		return;
	}
	if (aggregate->provisional_key != MAX_KEYS)
		fold_by_name(aggregate);
	rowset->has_one_boot = true;
	rowset->step_ns = aggregate->steps.length;
	rowset->coverage =
		(struct coverage){ table_capabilities(&rowset->keys, aggregate->pass->capabilities),
				   elapsed, elapsed * aggregate->trace->info->cpus,
				   matcher_unreleased_types(aggregate->pass->matcher) };
	if (aggregate->traits & KEY_TIME && rowset->keys.count == 1)
		add_empty_steps(aggregate);
	accumulator_finish(&aggregate->accumulator);
	if (aggregate->small.count)
		settle_small_rows(aggregate);
	/* To save time the total skipped holds during the pass: sum them from the rows. */
	if (!aggregate->accumulator.covers)
		vec_each(row, &rowset->rows)
			stats_merge_holds(&rowset->total, &(*row)->stats);
	if (spec->top && !(aggregate->traits & KEY_TIME))
		rowset_keep_top(rowset, spec->top_by, spec->top);
	if (spec->max_parts)
		keep_largest_parts(aggregate);
	if (spec->with_history) {
		rowset->history = aggregate->out->history;
		vec_each(row, &rowset->rows)
			if ((*row)->extras)
				longest_finish(&(*row)->extras->history->worst);
	}
	vec_each(row, &rowset->rows)
		name_group(aggregate, group_of(*row));
	*aggregate->out = *rowset;
	*rowset = (struct rowset){ 0 };
}

/*
 * Packed rows are indexed by lock id and move in memory, so they cannot track the union of holds.
 */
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
		.max_rows = spec->max_rows ? spec->max_rows : SIZE_MAX,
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

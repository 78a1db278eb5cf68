/* After a pass: merges an aggregator's rows by lock name, keeps the largest, and names them. */
#include "analyzer/table/groups.h"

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

typedef MAP(struct value) described_ids; /* by key and id: the cells of its first row */

static void name_group(struct aggregate *aggregate, struct group *group, described_ids *described)
{
	struct trace *trace = aggregate->trace;
	struct rowset *rowset = &aggregate->rowset;
	struct row *row = &group->row;
	struct value *cells = arena_alloc(&rowset->arena, rowset->field_count, sizeof(*cells));

	row->cells = cells;
	for (size_t i = 0; i < rowset->keys.count; i++) {
		const struct key *key = rowset->keys.items[i];
		const struct value *known = map_get(described, i, group->ids[i]);

		if (known)
			memcpy(cells, known, key_field_count(key) * sizeof(*cells));
		else
			key->describe(trace, group->ids[i], &rowset->arena, cells);
		if (!known && rowset->keys.count > 1 && key->fields->kind != FIELD_ID)
			map_put(described, i, group->ids[i], cells);
		cells += key_field_count(key);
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

static uint64_t name_of_provisional(struct trace *trace, uint64_t id)
{
	if (!(id >> 32))
		return id ? row_names_of_class(&trace->row_names, (uint32_t)id) : 0;
	return trace_lock_name(trace,
			       &(struct interval){ .lock = trace->locks.all.items[(id >> 32) - 1],
						   .class = (uint32_t)id });
}

/* False if rows were grouped by a class whose locks got different names. */
static bool can_fold(const struct aggregate *aggregate)
{
	if (!aggregate->is_by_class)
		return true;
	vec_each(row, &aggregate->rowset.rows) {
		const uint64_t class = group_of(*row)->ids[aggregate->provisional_key];

		if (!row_names_of_class(&aggregate->trace->row_names, (uint32_t) class))
			return false;
	}
	return true;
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

void aggregate_finish(struct aggregate *aggregate)
{
	const struct table_spec *spec = &aggregate->spec;
	struct rowset *rowset = &aggregate->rowset;
	uint64_t elapsed = trace_elapsed(aggregate->trace, aggregate->window);
	described_ids described = { 0 };

	if (aggregate->history)
		longest_finish(&aggregate->history->worst);
	if (aggregate->out->is_too_large || !can_fold(aggregate)) {
		aggregate->out->is_too_large = true;
		return;
	}
	if (aggregate->provisional_key != MAX_KEYS)
		merge_provisional_rows(aggregate, name_of_provisional);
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
	row_index_clear(&aggregate->index);
	vec_each(row, &rowset->rows)
		name_group(aggregate, group_of(*row), &described);
	map_free(&described);
	*aggregate->out = *rowset;
	*rowset = (struct rowset){ 0 };
}

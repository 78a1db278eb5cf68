#include "analyzer/table/rowset.h"

void rowset_init(struct rowset *rowset, const struct key_list *by)
{
	*rowset = (struct rowset){ .keys = *by };
	for (size_t i = 0; i < by->count; i++)
		for (const struct field *field = by->items[i]->fields; field->key; field++)
			rowset->fields[rowset->field_count++] = field;
}

void row_free(struct row *row)
{
	stats_free(&row->stats);
	if (row->extras)
		wait_history_destroy(row->extras->history);
}

void rowset_free(struct rowset *rowset)
{
	vec_each(row, &rowset->rows)
		row_free(*row);
	wait_history_destroy(rowset->history);
	vec_free(&rowset->rows);
	stats_free(&rowset->total);
	map_free(&rowset->index);
	arena_free(&rowset->arena);
	*rowset = (struct rowset){ 0 };
}

static uint64_t hash_cells(const struct rowset *rowset, const struct value *cells)
{
	uint64_t hash = 0;

	for (size_t i = 0; i < rowset->field_count; i++)
		if (rowset->fields[i]->role == FIELD_IDENTIFIES)
			hash = hash_pair(hash, value_hash(cells[i]));
	return hash;
}

static bool cells_meet(const struct rowset *rowset, const struct value *a, const struct value *b)
{
	for (size_t i = 0; i < rowset->field_count; i++)
		if ((rowset->has_one_boot || rowset->fields[i]->role == FIELD_IDENTIFIES) &&
		    value_compare(a[i], b[i]) != 0)
			return false;
	return true;
}

/*
 * Returns the row with these cells, or NULL and the key under which to add it. Rows with equal
 * hashes are told apart by a sequence number, the second half of that key.
 */
static struct row *search(const struct rowset *rowset, const struct value *cells, uint64_t key[2])
{
	key[0] = hash_cells(rowset, cells);
	for (key[1] = 0;; key[1]++) {
		struct row *row = map_get(&rowset->index, key[0], key[1]);

		if (!row || cells_meet(rowset, row->cells, cells))
			return row;
	}
}

static void index_rows(struct rowset *rowset)
{
	uint64_t key[2];

	if (rowset->index.count)
		return;
	vec_each(row, &rowset->rows)
		if (!search(rowset, (*row)->cells, key))
			map_put(&rowset->index, key[0], key[1], *row);
}

struct row *rowset_find(struct rowset *rowset, const struct value *cells)
{
	uint64_t key[2];

	index_rows(rowset);
	return search(rowset, cells, key);
}

struct row *rowset_row(struct rowset *rowset, const struct value *cells)
{
	uint64_t key[2];

	index_rows(rowset);

	struct row *row = search(rowset, cells, key);
	if (row)
		return row;
	row = ARENA_NEW(&rowset->arena, struct row);
	row->cells = arena_alloc(&rowset->arena, rowset->field_count, sizeof(*cells));
	for (size_t i = 0; i < rowset->field_count; i++)
		row->cells[i] = value_copy(&rowset->arena, cells[i]);
	vec_push(&rowset->rows, row);
	map_put(&rowset->index, key[0], key[1], row);
	return row;
}

struct row_extras *rowset_extras(struct rowset *rowset, struct row *row)
{
	if (!row->extras)
		row->extras = ARENA_NEW(&rowset->arena, struct row_extras);
	return row->extras;
}

/* Whether `row` has the stack of a longer interval than `than` has. */
static bool shows_longer(const struct row *row, const struct row *than)
{
	int order = stats_compare_longest(&row->stats, &than->stats);

	if (row_stack(row).kind == VALUE_NULL || row_stack(than).kind == VALUE_NULL)
		return row_stack(row).kind != VALUE_NULL;
	/* Break ties by text, so that the order of the inputs does not matter. */
	return order ? order > 0 : value_compare(row_stack(row), row_stack(than)) < 0;
}

static struct value united(struct arena *arena, struct value a, struct value b)
{
	struct value list = VALUE_EMPTY_LIST;

	for (uint32_t i = 0, j = 0; i < a.count || j < b.count;) {
		int order = i == a.count   ? 1
			    : j == b.count ? -1
					   : value_compare(a.members[i].value, b.members[j].value);

		value_append(arena, &list,
			     order <= 0 ? a.members[i].value
					: value_copy(arena, b.members[j].value));
		i += order <= 0;
		j += order >= 0;
	}
	return list;
}

void rowset_merge_name(struct rowset *rowset, struct row *row, const struct value *cells)
{
	if (!(key_list_traits(&rowset->keys) & KEY_NAME))
		return;

	int field = rowset_field(rowset, "name");
	struct value *own = row->cells + field;
	const struct value *more = cells + field;
	if (value_compare(more[1], own[1]) < 0)
		own[1] = value_copy(&rowset->arena, more[1]);
	if (more[2].count && value_compare(own[2], more[2]) != 0)
		own[2] = united(&rowset->arena, own[2], more[2]);
	own[3] = own[3].kind == VALUE_UINT && more[3].kind == VALUE_UINT
			 ? value_uint(own[3].uint + more[3].uint)
			 : VALUE_UNKNOWN;
}

void rowset_regroup(struct rowset *into, const struct rowset *from, row_filter *filter,
		    const void *context)
{
	const int instances = rowset_field(into, "instances");
	struct value cells[MAX_FIELDS];
	int fields[MAX_FIELDS] = { 0 };

	for (size_t i = 0; i < into->field_count; i++)
		fields[i] = rowset_field(from, into->fields[i]->key);
	vec_each(row, &from->rows) {
		struct stats stats = (*row)->stats;

		/* Rows share their instances, so those cannot be added up. */
		for (size_t i = 0; i < into->field_count; i++)
			cells[i] = fields[i] < 0 || (int)i == instances ? VALUE_UNKNOWN
									: (*row)->cells[fields[i]];
		if (filter && !filter(context, *row, cells, &stats))
			continue;

		struct row *sum = rowset_row(into, cells);
		rowset_merge_name(into, sum, cells);
		stats_merge(&sum->stats, &stats);
	}
}

void rowset_adopt(struct rowset *into, struct rowset *from)
{
	const int instances = rowset_field(from, "instances");

	rowset_init(into, &from->keys);
	into->arena = from->arena;
	from->arena = (struct arena){ 0 };
	vec_each(next, &from->rows) {
		struct row *row = *next;

		if (instances >= 0)
			row->cells[instances] = VALUE_UNKNOWN;

		uint64_t key[2];
		struct row *same = search(into, row->cells, key);
		if (same) {
			rowset_merge_name(into, same, row->cells);
			stats_merge(&same->stats, &row->stats);
			row_free(row);
		} else {
			vec_push(&into->rows, row);
			map_put(&into->index, key[0], key[1], row);
		}
	}
	from->rows.count = 0;
}

void rowset_merge(struct rowset *into, const struct rowset *from)
{
	into->has_one_boot = false;
	vec_each(next, &from->rows) {
		size_t count = into->rows.count;
		struct row *row = rowset_row(into, (*next)->cells);

		if (into->rows.count == count)
			rowset_merge_name(into, row, (*next)->cells);

		if (shows_longer(*next, row))
			rowset_extras(into, row)->stack =
				value_copy(&into->arena, row_stack(*next));
		stats_merge(&row->stats, &(*next)->stats);
		row->elapsed_ns += (*next)->elapsed_ns;
		row->cpu_ns += (*next)->cpu_ns;
	}
	stats_merge(&into->total, &from->total);
	into->coverage.capabilities &= from->coverage.capabilities;
	into->coverage.unreleased_types &= from->coverage.unreleased_types;
	into->coverage.elapsed_ns = add_u64(into->coverage.elapsed_ns, from->coverage.elapsed_ns);
	into->coverage.cpu_ns = add_u64(into->coverage.cpu_ns, from->coverage.cpu_ns);
}

struct value row_measure(const struct rowset *rowset, const struct row *row,
			 const struct measure *measure)
{
	struct coverage own = { rowset->coverage.capabilities, row->elapsed_ns, row->cpu_ns,
				rowset->coverage.unreleased_types };

	return measure_value(measure, &row->stats, row->elapsed_ns ? &own : &rowset->coverage);
}

static int larger_first(const void *a, const void *b)
{
	return (*(const double *)a < *(const double *)b) -
	       (*(const double *)a > *(const double *)b);
}

double rowset_value_at_rank(const struct rowset *rowset, const struct measure *by, size_t rank)
{
	double *best = mem_alloc(2 * rank, sizeof(*best)), min = -1;
	size_t count = 0;

	vec_each(row, &rowset->rows) {
		double value = value_number(row_measure(rowset, *row, by));

		if (value > min)
			best[count++] = value;
		if (count < 2 * rank && row < vec_last(&rowset->rows))
			continue;
		qsort(best, count, sizeof(*best), larger_first);
		count = rank;
		min = best[rank - 1];
	}
	free(best);
	return min;
}

void rowset_drop_row(struct rowset *rowset, struct row *row)
{
	rowset->dropped_rows++;
	rowset->dropped_waits += row->stats.waits.count;
	row_free(row);
}

void rowset_keep_top(struct rowset *rowset, const struct measure *by, size_t count)
{
	size_t kept = 0;

	if (rowset->rows.count <= count)
		return;

	double min = rowset_value_at_rank(rowset, by, count);
	vec_each(row, &rowset->rows) {
		if (value_number(row_measure(rowset, *row, by)) >= min ||
		    (*row)->stats.open_waits.count)
			rowset->rows.items[kept++] = *row;
		else
			rowset_drop_row(rowset, *row);
	}
	rowset->rows.count = kept;
}

struct ranked {
	struct value first; /* the leading measure, worked out once */
	struct row *row;
};

struct ranking {
	const struct rowset *rowset;
	const struct measure_list *order;
	int time_field; /* or -1 */
};

/* The largest first, and the unknown last. */
static int descending(struct value a, struct value b)
{
	return a.kind == b.kind ? value_compare(b, a) : value_compare(a, b);
}

static int compare_ranked(const void *left, const void *right, void *context)
{
	const struct ranking *ranking = context;
	const struct rowset *rowset = ranking->rowset;
	const struct ranked *a = left, *b = right;
	int order = 0;

	if (ranking->time_field >= 0)
		order = value_compare(a->row->cells[ranking->time_field],
				      b->row->cells[ranking->time_field]);
	if (!order)
		order = descending(a->first, b->first);
	for (size_t i = 1; !order && i < ranking->order->count; i++) {
		const struct measure *measure = ranking->order->items[i];

		order = descending(row_measure(rowset, a->row, measure),
				   row_measure(rowset, b->row, measure));
	}
	for (size_t i = 0; !order && i < rowset->field_count; i++)
		order = value_compare(a->row->cells[i], b->row->cells[i]);
	return order;
}

void rowset_sort(struct rowset *rowset, const struct measure_list *order, bool time_first)
{
	struct ranking ranking = { rowset, order,
				   time_first ? rowset_field(rowset, "time_ns") : -1 };
	struct ranked *ranked = mem_alloc(rowset->rows.count, sizeof(*ranked));

	for (size_t i = 0; i < rowset->rows.count; i++) {
		ranked[i].row = rowset->rows.items[i];
		if (order->count)
			ranked[i].first = row_measure(rowset, ranked[i].row, order->items[0]);
	}
	qsort_r(ranked, rowset->rows.count, sizeof(*ranked), compare_ranked, &ranking);
	for (size_t i = 0; i < rowset->rows.count; i++)
		rowset->rows.items[i] = ranked[i].row;
	free(ranked);
}

static int by_first_cell(const void *a, const void *b)
{
	return value_compare((*(struct row *const *)a)->cells[0],
			     (*(struct row *const *)b)->cells[0]);
}

void rowset_sort_by_name(struct rowset *rowset)
{
	vec_sort(&rowset->rows, by_first_cell);
	rowset->is_sorted_by_name = true;
}

struct row_range rowset_near_name(const struct rowset *rowset, const char *name)
{
	struct row *const *rows = rowset->rows.items;
	size_t first = 0, end = rowset->rows.count;

	if (!rowset->is_sorted_by_name)
		return (struct row_range){ rows, end };
	while (first < end) {
		const size_t middle = first + (end - first) / 2;

		if (value_compare(rows[middle]->cells[0], value_text(name)) < 0)
			first = middle + 1;
		else
			end = middle;
	}
	while (end < rowset->rows.count && text_equal(rows[end]->cells[0].text, name))
		end++;
	return (struct row_range){ end > first ? rows + first : NULL, end - first };
}

int rowset_field(const struct rowset *rowset, const char *key)
{
	int best = -1, position = 0;
	const struct key *best_key = NULL;

	for (size_t i = 0; i < rowset->keys.count; i++) {
		const struct key *owner = rowset->keys.items[i];

		for (const struct field *field = owner->fields; field->key; field++, position++) {
			if (strcmp(field->key, key) != 0)
				continue;
			if (strcmp(owner->name, key) == 0)
				return position;
			/*
			 * Of two keys with this field, the earlier in keys[] wins: thread before
			 * process.
			 */
			if (!best_key || owner->traits & KEY_NAME ||
			    (owner < best_key && !(best_key->traits & KEY_NAME))) {
				best = position;
				best_key = owner;
			}
		}
	}
	return best;
}

void result_free(struct result *result)
{
	metadata_free(&result->metadata);

	vec_each(rowset, &result->tables)
		rowset_free(rowset);
	vec_free(&result->tables);
	*result = (struct result){ 0 };
}

struct error *result_check_sources(const struct result *sum, const struct result *next)
{
	if (next->metadata.source == sum->metadata.source)
		return NULL;
	return error_new("%s: its %s events cannot be added to the %s events of %s; see --source",
			 next->path, next->metadata.source->name, sum->metadata.source->name,
			 sum->path);
}

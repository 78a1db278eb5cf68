/*
 * Shrinks a summary to a size limit. Each step folds all but the largest values of one key, until
 * the rows fit. A value is folded in all rows or in none, so the sums of the remaining values stay
 * exact.
 */
#include <math.h>

#include "analyzer/summary/schema.h"

enum {
	/* Each step keeps values whose rows fill up to this fraction of the size limit. */
	KEPT_FRACTION = 20,
	/* Room for the lines that record what was folded. */
	FOLDING_BYTES = 3000,
	/* The names of a row's fields alone take more. */
	MIN_ROW_BYTES = 50,
};

struct loads loads_of(const struct stats *stats)
{
	const struct rare_stats *rare = stats_rare(stats);
	const uint64_t *counters = stats->counters;
	const struct duration_stats *waits[] = { &stats->waits, &stats->open_waits,
						 &rare->discarded_waits };
	const struct duration_stats *holds[] = { &stats->holds, &rare->open_holds,
						 &rare->discarded_holds };
	struct loads loads = { 0 };

	for (size_t i = 0; i < COUNT_OF(waits); i++)
		loads = loads_sum(
			loads,
			(struct loads){ { waits[i]->count, waits[i]->total, waits[i]->max },
					{ holds[i]->count, holds[i]->total, holds[i]->max } });
	return loads_max(
		loads,
		(struct loads){
			.waits = { max_u64(counters[COUNT_SAMPLES], counters[COUNT_FUTILE]),
				   max_u64(counters[COUNT_SPIN_NS], counters[COUNT_FUTILE_NS]), 0 },
			.holds.count = counters[COUNT_ACQUIRED] });
}

struct table_row {
	size_t table;
	const struct row *row;
};

/* The rows that have one value of a key. */
struct value_rows {
	const char *value;
	struct loads loads[SUMMARY_TABLES];
	bool hangs, is_kept;
	double weight;
	VEC(struct table_row) rows;
};

/* Rows grouped by their value of one key. The strings belong to the rows. */
struct value_groups {
	VEC(struct value_rows *) all;
	MAP(struct value_rows) by_value; /* keyed by hash and collision index */
};

static void groups_free(struct value_groups *groups)
{
	vec_each(group, &groups->all) {
		vec_free(&(*group)->rows);
		free(*group);
	}
	vec_free(&groups->all);
	map_free(&groups->by_value);
}

static struct value_rows *rows_of_value(struct value_groups *groups, const char *value)
{
	uint64_t hash = value_hash(value_text(value)), turn = 0;
	struct value_rows *group;

	for (; (group = map_get(&groups->by_value, hash, turn)); turn++)
		if (strcmp(group->value, value) == 0)
			return group;
	group = NEW(struct value_rows);
	group->value = value;
	map_put(&groups->by_value, hash, turn, group);
	vec_push(&groups->all, group);
	return group;
}

static void group_add(struct value_rows *group, size_t table, const struct row *row)
{
	group->loads[table] = loads_sum(group->loads[table], loads_of(&row->stats));
	group->hangs |= stats_rare(&row->stats)->hangs > 0;
}

static struct loads group_loads(const struct value_rows *group)
{
	return loads_max(group->loads[SUMMARY_ROWS], group->loads[SUMMARY_BLAME]);
}

/* The index of each foldable key in the cells of a table, or -1. */
struct key_places {
	int of[FOLDED_KEYS];
};

static struct key_places places_in(const struct rowset *table)
{
	struct key_places places;

	for (enum folded_key key = 0; key < FOLDED_KEYS; key++)
		places.of[key] = rowset_field(table, folded_key_name(key));
	return places;
}

/* The row's value of a key; NULL if the value is unknown or already folded. */
static const char *value_at(const struct key_places *places, const struct row *row,
			    enum folded_key key)
{
	int field = places->of[key];

	return field < 0 || cell_is_folded(row->cells[field]) ? NULL : row->cells[field].text;
}

static bool is_made_up(const struct key_places *places, const struct row *row, enum folded_key key)
{
	return value_at(places, row, key) && class_is_made_up(value_at(places, row, key));
}

/*
 * The keys that a row loses when its value of this step's key is folded. A class made up from a
 * caller is folded with that caller. An unnamed lock is identified only by its caller, and keeps
 * it.
 */
static uint64_t keys_lost(const struct key_places *places, const struct row *row,
			  enum folded_key step)
{
	if (!value_at(places, row, step))
		return 0;
	if (step == FOLDED_NAME)
		return BIT(FOLDED_NAME) | BIT(FOLDED_CLASS) |
		       (is_made_up(places, row, FOLDED_NAME) ? BIT(FOLDED_CALLER) : 0);
	if (step != FOLDED_CALLER)
		return BIT(step);
	if (is_made_up(places, row, FOLDED_NAME))
		return 0;
	return BIT(FOLDED_CALLER) | (is_made_up(places, row, FOLDED_CLASS) ? BIT(FOLDED_CLASS) : 0);
}

static double share(uint64_t part, uint64_t whole)
{
	return whole ? (double)part / (double)whole : 0;
}

static int heaviest_first(const void *left, const void *right)
{
	const struct value_rows *a = *(struct value_rows *const *)left,
				*b = *(struct value_rows *const *)right;
	int order = (a->weight < b->weight) - (a->weight > b->weight);

	return order ? order : strcmp(a->value, b->value);
}

/* Ranks values by their largest share of the count or time of waits or holds. Hangs go first. */
static void rank_values(struct value_groups *groups, const struct result *summary,
			enum folded_key step)
{
	struct loads all = { 0 };

	for (size_t i = 0; i < summary->tables.count; i++) {
		const struct key_places places = places_in(&summary->tables.items[i]);

		vec_each(row, &summary->tables.items[i].rows) {
			if (!keys_lost(&places, *row, step))
				continue;

			struct value_rows *group =
				rows_of_value(groups, value_at(&places, *row, step));
			group_add(group, i, *row);
			vec_push(&group->rows, { i, *row });
		}
	}
	vec_each(group, &groups->all)
		all = loads_sum(all, group_loads(*group));
	vec_each(group, &groups->all) {
		struct loads own = group_loads(*group);

		(*group)->weight =
			(*group)->hangs + fmax(fmax(share(own.waits.count, all.waits.count),
						    share(own.waits.total_ns, all.waits.total_ns)),
					       fmax(share(own.holds.count, all.holds.count),
						    share(own.holds.total_ns, all.holds.total_ns)));
	}
	vec_sort(&groups->all, heaviest_first);
}

static size_t row_size(const struct result *summary, struct table_row row, text_buffer *scratch)
{
	scratch->count = 0;
	summary_write_row(scratch, row.table, &summary->tables.items[row.table], row.row);
	return scratch->count;
}

/* Stops counting beyond the limit. */
static size_t size_of_rows(const struct result *summary, size_t limit)
{
	AUTO_VEC text_buffer scratch = { 0 };
	size_t size = 0, rows = 0;

	vec_each(table, &summary->tables)
		rows += table->rows.count;
	if (rows > limit / MIN_ROW_BYTES)
		return SIZE_MAX / 2;
	for (size_t i = 0; i < summary->tables.count; i++)
		vec_each(row, &summary->tables.items[i].rows)
			if (size <= limit)
				size += row_size(summary, (struct table_row){ i, *row }, &scratch);
	return size;
}

/* Keeps the heaviest values as long as their rows fit, and returns the size of the kept rows. */
static size_t keep_values(struct value_groups *groups, const struct result *summary, size_t limit)
{
	AUTO_VEC text_buffer scratch = { 0 };
	size_t size = 0, kept = 0;

	vec_each(group, &groups->all) {
		vec_each(row, &(*group)->rows)
			if (size <= limit)
				size += row_size(summary, *row, &scratch);
		(*group)->is_kept = size <= limit;
		kept = (*group)->is_kept ? size : kept;
	}
	return kept;
}

/* A step's result. */
struct folded {
	struct result summary; /* only its tables */
	struct value_groups lost[FOLDED_KEYS];
};

static void folded_free(struct folded *folded)
{
	result_free(&folded->summary);
	for (size_t key = 0; key < FOLDED_KEYS; key++)
		groups_free(&folded->lost[key]);
}

/* A gate must still see that symbols were missing, so an unnamed value loses only its address. */
static struct value folded_cell(enum folded_key key, const char *value, struct arena *arena)
{
	if (key == FOLDED_CALLER && address_in_name(value))
		return VALUE_UNKNOWN;
	if (key >= FOLDED_CLASS && class_lacks_symbols(value))
		return value_text(arena_copy(arena, value, strcspn(value, "@")));
	return value_text(FOLDED_MARK);
}

static void fold_table(struct folded *out, size_t index, const struct rowset *from,
		       struct value_groups *groups, enum folded_key step)
{
	const struct key_places places = places_in(from);
	struct rowset *into = &out->summary.tables.items[index];
	CLEANUP(arena_free) struct arena scratch = { 0 };
	struct value cells[MAX_FIELDS];

	rowset_init(into, &from->keys);
	into->coverage = from->coverage;
	vec_each(row, &from->rows) {
		uint64_t lost = keys_lost(&places, *row, step);

		if (lost && rows_of_value(groups, value_at(&places, *row, step))->is_kept)
			lost = 0;
		memcpy(cells, (*row)->cells, from->field_count * sizeof(*cells));
		for (enum folded_key key = 0; key < FOLDED_KEYS; key++) {
			const char *value = lost & BIT(key) ? value_at(&places, *row, key) : NULL;

			if (!value)
				continue;
			cells[places.of[key]] = folded_cell(key, value, &scratch);
			if (cell_is_folded(cells[places.of[key]]))
				group_add(rows_of_value(&out->lost[key], value), index, *row);
		}
		/* An outer caller or holder goes with the direct one. */
		for (size_t i = 0; lost && i < from->field_count; i++) {
			const int direct = direct_field_of(from, i);

			if (direct >= 0 && cells[direct].text != (*row)->cells[direct].text)
				cells[i] = cells[direct];
		}
		if (lost & BIT(FOLDED_NAME)) {
			cells[places.of[FOLDED_NAME] + 1] = VALUE_UNKNOWN;
			cells[places.of[FOLDED_NAME] + 2] = VALUE_EMPTY_LIST;
		}

		struct row *sum = rowset_row(into, cells);
		rowset_merge_name(into, sum, cells);
		stats_merge(&sum->stats, &(*row)->stats);
	}
}

static void fold_tables(struct folded *out, const struct result *summary,
			struct value_groups *groups, enum folded_key step)
{
	vec_extend(&out->summary.tables, summary->tables.count);
	for (size_t i = 0; i < summary->tables.count; i++)
		fold_table(out, i, &summary->tables.items[i], groups, step);
}

static void note_losses(struct folding *folding, struct folded *folded, enum folded_key key)
{
	struct value_groups *lost = &folded->lost[key];
	struct loads any = { 0 }, listed = { 0 };

	if (!lost->all.count)
		return;
	vec_each(group, &lost->all)
		any = loads_max(any, group_loads(*group));
	vec_each(table, &folded->summary.tables) {
		const struct key_places places = places_in(table);

		vec_each(row, &table->rows)
			if (value_at(&places, *row, key))
				listed = loads_max(listed,
						   group_loads(rows_of_value(
							   lost, value_at(&places, *row, key))));
	}
	folding->keys |= 1U << key;
	folding->any[key] = loads_sum(folding->any[key], any);
	folding->listed[key] = loads_sum(folding->listed[key], listed);
}

static void adopt(struct result *summary, struct folded *folded)
{
	for (enum folded_key key = 0; key < FOLDED_KEYS; key++)
		note_losses(&summary->metadata.folding, folded, key);
	for (size_t i = 0; i < summary->tables.count; i++) {
		struct rowset old = summary->tables.items[i];

		summary->tables.items[i] = folded->summary.tables.items[i];
		folded->summary.tables.items[i] = old;
	}
}

/* Folds one key. True if the rows then fit. */
static bool take_step(struct result *summary, enum folded_key step, size_t limit)
{
	CLEANUP(groups_free) struct value_groups groups = { 0 };
	CLEANUP(folded_free) struct folded most = { 0 }, least = { 0 };

	rank_values(&groups, summary, step);

	size_t kept = keep_values(&groups, summary, limit / KEPT_FRACTION);
	if (!groups.all.count || (*vec_last(&groups.all))->is_kept)
		return false;
	fold_tables(&most, summary, &groups, step);

	size_t size = size_of_rows(&most.summary, limit);
	if (size > limit) {
		adopt(summary, &most);
		return false;
	}
	/* This step is the last, so it can fill the room that is left. */
	keep_values(&groups, summary, kept + limit - size);
	fold_tables(&least, summary, &groups, step);
	adopt(summary, size_of_rows(&least.summary, limit) <= limit ? &least : &most);
	return true;
}

void summary_fold(struct result *summary, size_t max_size)
{
	static const enum folded_key steps[] = { FOLDED_COMM,	FOLDED_CGROUP, FOLDED_ENTRY,
						 FOLDED_HOLDER, FOLDED_CALLER, FOLDED_NAME };
	const size_t frame = summary_frame_size(summary);

	if (frame + size_of_rows(summary, max_size) <= max_size)
		return;

	/* The list of a fleet's recordings cannot be folded, and must not crowd out all rows. */
	const size_t limit = max_size - min_u64(frame + FOLDING_BYTES, max_size / 2);
	bool fits = size_of_rows(summary, limit) <= limit;

	for (size_t i = 0; i < COUNT_OF(steps) && !fits; i++)
		fits = take_step(summary, steps[i], limit);
}

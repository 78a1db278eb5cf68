/* The columns that show a rowset, and how their cells are read. */
#include "report/tables/compose.h"

#include <math.h>

#define READ_FUNCTION(name)                                                                        \
	static struct value name(UNUSED const struct column_source *source,                        \
				 UNUSED const struct rowset *rowset, const struct row *row)

READ_FUNCTION(read_field)
{
	return row->cells[source->field];
}

READ_FUNCTION(read_best_name)
{
	return lock_best_name(row->cells + source->field);
}

READ_FUNCTION(read_first_frame)
{
	struct value stack = row->cells[source->field];

	return stack.count ? stack.members[0].value : VALUE_UNKNOWN;
}

READ_FUNCTION(read_outer_frames)
{
	struct value stack = row->cells[source->field];

	/* With -v the full stack is shown instead. */
	if (!stack.count || row_stack(row).count)
		return VALUE_UNKNOWN;
	stack.members++;
	stack.count--;
	return stack;
}

READ_FUNCTION(read_measure)
{
	return row_measure(rowset, row, source->measure);
}

READ_FUNCTION(read_share)
{
	struct value part = row_measure(rowset, row, source->measure);

	if (part.kind == VALUE_NULL || source->whole <= 0)
		return VALUE_UNKNOWN;
	return value_real(100 * value_number(part) / source->whole);
}

READ_FUNCTION(read_includes_waiting)
{
	if (!(rowset->coverage.capabilities & HAS_HOLDS))
		return VALUE_UNKNOWN;
	return value_bool(stats_holds_include_waiting(&row->stats));
}

READ_FUNCTION(read_hold_mark)
{
	return value_text(stats_holds_include_waiting(&row->stats) ? "*" : "");
}

READ_FUNCTION(read_holder_evidence)
{
	const struct rare_stats *rare = stats_rare(&row->stats);
	uint64_t total = row->stats.waits.total;

	if (row->cells[source->field].kind == VALUE_NULL || !total)
		return VALUE_UNKNOWN;
	if (!rare->inferred_ns && !rare->releaser_ns)
		return value_text(holder_evidence_name(HOLDER_MEASURED));
	if (rare->inferred_ns == total || rare->releaser_ns == total ||
	    rare->outside_ns > total / 2 || rare->several_ns > total / 2)
		return value_text(holder_evidence_name(stats_holder_evidence(&row->stats, total)));
	return value_text("mixed");
}

/* Half the width of Wilson's interval, which is valid for few samples too. */
READ_FUNCTION(read_share_margin)
{
	const double z = 1.96, all = (double)rowset->total.counters[COUNT_SAMPLES];
	double share = (double)row->stats.counters[COUNT_SAMPLES] / all;

	if (all <= 0)
		return VALUE_UNKNOWN;
	return value_real(100 * z * sqrt(share * (1 - share) / all + z * z / (4 * all * all)) /
			  (1 + z * z / all));
}

/* 95% confidence for a Poisson count, relative to the row's own amount, as in a finding. */
READ_FUNCTION(read_sampling_error)
{
	const uint64_t samples = row->stats.counters[COUNT_SAMPLES];

	return samples ? value_real(196 / sqrt((double)samples)) : VALUE_UNKNOWN;
}

READ_FUNCTION(read_details)
{
	return row_stack(row);
}

static void add(struct table_columns *layout, struct column column, struct column_source source)
{
	vec_push(&layout->document->columns, column);
	vec_push(&layout->sources, source);
}

void columns_free(struct table_columns *layout)
{
	vec_free(&layout->sources);
}

static bool any_row_has(const struct rowset *rowset, size_t field)
{
	vec_each(row, &rowset->rows)
		if ((*row)->cells[field].kind != VALUE_NULL)
			return true;
	return false;
}

static void add_field(struct table_columns *layout, size_t position)
{
	static const enum unit units[] = { [FIELD_NAME] = UNIT_NAME,
					   [FIELD_WORD] = UNIT_WORD,
					   [FIELD_ID] = UNIT_ID,
					   [FIELD_NS] = UNIT_NS,
					   [FIELD_STACK] = UNIT_NAME };
	const struct field *field = layout->rowset->fields[position];
	bool is_stack = field->kind == FIELD_STACK;
	struct column column = { field->key, field->title, units[field->kind],
				 field->title && !is_stack ? FOR_ALL : FOR_PROGRAMS,
				 strcmp(field->key, "address") == 0 ? 5 : 0 };

	if (rowset_field(layout->rowset, field->key) != (int)position)
		return;
	/* People see an instance's name in place of its label, and its CPU if any lock has one. */
	if (strcmp(field->key, "lock") == 0 ||
	    (strcmp(field->key, "lock_cpu") == 0 && !any_row_has(layout->rowset, position)))
		column.audience = FOR_PROGRAMS;
	if (field->role == FIELD_IS_DETAIL && field->kind == FIELD_NAME)
		column.audience = FOR_PROGRAMS;
	if (strcmp(field->key, "lock") == 0)
		add(layout, (struct column){ NULL, field->title, UNIT_NAME, FOR_PEOPLE, 0 },
		    (struct column_source){ .read = read_best_name, .field = position });
	add(layout, column, (struct column_source){ .read = read_field, .field = position });
	if (!is_stack)
		return;
	add(layout, (struct column){ NULL, field->title, UNIT_NAME, FOR_PEOPLE, 0 },
	    (struct column_source){ .read = read_first_frame, .field = position });
	add(layout, (struct column){ NULL, "called from", UNIT_DETAIL, FOR_PEOPLE, 0 },
	    (struct column_source){ .read = read_outer_frames, .field = position });
}

void columns_add_keys(struct table_columns *layout, bool reversed)
{
	size_t count = layout->rowset->field_count;

	for (size_t i = 0; i < count; i++)
		add_field(layout, reversed ? count - 1 - i : i);
}

void columns_add_measure(struct table_columns *layout, const struct measure *measure,
			 const char *title, unsigned drop_priority)
{
	static const enum unit units[] = { [MEASURE_COUNT] = UNIT_COUNT,
					   [MEASURE_TIME] = UNIT_NS,
					   [MEASURE_PERCENT] = UNIT_PERCENT };

	add(layout,
	    (struct column){ measure->key, title ? title : measure->title, units[measure->kind],
			     FOR_ALL, drop_priority },
	    (struct column_source){ .read = read_measure, .measure = measure });
}

void columns_add_share(struct table_columns *layout, const struct measure *measure, double whole,
		       const char *key)
{
	struct column_source source = { .read = read_share, .measure = measure, .whole = whole };

	add(layout, (struct column){ key, "share", UNIT_PERCENT, key ? FOR_ALL : FOR_PEOPLE, 0 },
	    source);
	add(layout, (struct column){ NULL, "", UNIT_BAR, FOR_PEOPLE, 9 }, source);
}

void columns_add_hold_mark(struct table_columns *layout)
{
	add(layout, (struct column){ "hold_includes_wait", NULL, UNIT_WORD, FOR_PROGRAMS, 0 },
	    (struct column_source){ .read = read_includes_waiting });
	add(layout, (struct column){ NULL, "", UNIT_WORD, FOR_PEOPLE, 0 },
	    (struct column_source){ .read = read_hold_mark });
}

void columns_add_holder_evidence(struct table_columns *layout)
{
	const struct key_list *by = &layout->rowset->keys;
	size_t field = 0, at = 0;

	for (; at < by->count &&
	       (by->items[at]->traits & (KEY_OF_HOLDER | KEY_OF_REASON)) != KEY_OF_HOLDER;
	     at++)
		field += key_field_count(by->items[at]);
	if (at == by->count)
		return;
	add(layout, (struct column){ "holder_from", "holder is", UNIT_WORD, FOR_ALL, 0 },
	    (struct column_source){ .read = read_holder_evidence, .field = field });
}

void columns_add_share_margin(struct table_columns *layout)
{
	add(layout, (struct column){ NULL, "give or take", UNIT_PERCENT, FOR_PEOPLE, 5 },
	    (struct column_source){ .read = read_sampling_error });
	add(layout, (struct column){ "share_margin_pct", NULL, UNIT_PERCENT, FOR_PROGRAMS, 0 },
	    (struct column_source){ .read = read_share_margin });
}

void columns_add_details(struct table_columns *layout)
{
	add(layout, (struct column){ "frames", "stack", UNIT_DETAIL, FOR_ALL, 0 },
	    (struct column_source){ .read = read_details });
}

static bool is_column(const char *word)
{
	static const char *const others[] = { "hold_includes_wait", "holder_from",
					      "share_margin_pct", "frames", NULL };

	for (const struct measure *measure = measures; measure->name; measure++)
		if (text_equal(measure->key, word))
			return true;
	for (const struct key *key = keys; key->name; key++)
		for (const struct field *field = key->fields; field->key; field++)
			if (text_equal(field->key, word))
				return true;
	return text_matches_any(others, word);
}

bool is_header_of_rowset(const char *csv)
{
	AUTO_FREE char *line = mem_copy(csv, strcspn(csv, "\n"));
	size_t count = 0;

	for (char *rest = line; rest; count++)
		if (!is_column(strsep(&rest, ",")))
			return false;
	return count > 1;
}

void columns_read(const struct table_columns *layout, const struct row *row, struct value *cells)
{
	vec_each(source, &layout->sources)
		*cells++ = source->read(source, layout->rowset, row);
}

void columns_print(const struct table_columns *layout, struct printer *printer, size_t count)
{
	struct value *cells = mem_alloc(layout->sources.count, sizeof(*cells));

	for (size_t i = 0; i < count; i++) {
		columns_read(layout, layout->rowset->rows.items[i], cells);
		printer_row(printer, cells);
	}
	free(cells);
}

struct value keys_value(struct arena *arena, const struct key_list *by)
{
	struct value list = VALUE_EMPTY_LIST;

	for (size_t i = 0; i < by->count; i++)
		value_append(arena, &list, value_text(by->items[i]->name));
	return list;
}

struct value measures_value(struct arena *arena, const struct measure_list *list,
			    const struct stats *stats, const struct coverage *coverage)
{
	struct value object = VALUE_EMPTY_OBJECT;

	for (size_t i = 0; i < list->count; i++)
		value_set(arena, &object, list->items[i]->key,
			  measure_value(list->items[i], stats, coverage));
	return object;
}

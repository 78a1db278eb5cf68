/* The columns that show a rowset, and how their cells are read. */
#include "report/tables/compose.h"

#include <math.h>

static struct value holder_evidence_of(const struct stats *stats)
{
	const struct rare_stats *rare = stats_rare(stats);
	const uint64_t total = stats->waits.total;

	if (!total)
		return VALUE_UNKNOWN;
	if (!rare->inferred_ns && !rare->releaser_ns)
		return value_text(holder_evidence_name(HOLDER_MEASURED));
	if (rare->inferred_ns == total || rare->releaser_ns == total ||
	    rare->outside_ns > total / 2 || rare->several_ns > total / 2)
		return value_text(holder_evidence_name(stats_holder_evidence(stats, total)));
	return value_text("mixed");
}

/* Half the width of Wilson's interval, which is valid for few samples too. */
static double share_margin_pct(double samples, double all)
{
	const double z = 1.96, share = samples / all;

	return 100 * z * sqrt(share * (1 - share) / all + z * z / (4 * all * all)) /
	       (1 + z * z / all);
}

static struct value read_cell(const struct column_source *source, const struct rowset *rowset,
			      const struct row *row)
{
	const struct value *cell = row->cells + source->field;
	const struct value amount =
		source->measure ? row_measure(rowset, row, source->measure) : VALUE_UNKNOWN;
	const double samples = (double)row->stats.counters[COUNT_SAMPLES];

	switch (source->from) {
	case FROM_FIELD:
		return *cell;
	case FROM_BEST_NAME:
		return lock_best_name(cell);
	case FROM_FIRST_FRAME:
		return cell->count ? cell->members[0].value : VALUE_UNKNOWN;
	case FROM_OUTER_FRAMES:
		if (!cell->count || row_stack(row).count) /* -v shows the full stack instead */
			break;
		return (struct value){ VALUE_LIST, cell->count - 1, .members = cell->members + 1 };
	case FROM_MEASURE:
		return amount;
	case FROM_SHARE:
		if (amount.kind == VALUE_NULL)
			break;
		return value_if_finite(100 * value_number(amount) / source->whole);
	case FROM_INCLUDES_WAITING:
		if (!(rowset->coverage.capabilities & HAS_HOLDS))
			break;
		return value_bool(stats_holds_include_waiting(&row->stats));
	case FROM_HOLD_MARK:
		return value_text(stats_holds_include_waiting(&row->stats) ? "*" : "");
	case FROM_HOLDER_EVIDENCE:
		return cell->kind == VALUE_NULL ? *cell : holder_evidence_of(&row->stats);
	case FROM_SHARE_MARGIN:
		return value_if_finite(
			share_margin_pct(samples, (double)rowset->total.counters[COUNT_SAMPLES]));
	case FROM_SAMPLING_ERROR:
		return value_if_finite(sampling_error_pct(samples));
	case FROM_STACK:
		return row_stack(row);
	}
	return VALUE_UNKNOWN;
}

static void add(struct table_columns *layout, struct column column, struct column_source source)
{
	vec_push(&layout->document->columns, column);
	vec_push(&layout->sources, source);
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
		    (struct column_source){ .from = FROM_BEST_NAME, .field = position });
	add(layout, column, (struct column_source){ .from = FROM_FIELD, .field = position });
	if (!is_stack)
		return;
	add(layout, (struct column){ NULL, field->title, UNIT_NAME, FOR_PEOPLE, 0 },
	    (struct column_source){ .from = FROM_FIRST_FRAME, .field = position });
	add(layout, (struct column){ NULL, "called from", UNIT_DETAIL, FOR_PEOPLE, 0 },
	    (struct column_source){ .from = FROM_OUTER_FRAMES, .field = position });
}

void columns_add_keys(struct table_columns *layout, bool reversed)
{
	size_t count = layout->rowset->field_count;

	for (size_t i = 0; i < count; i++)
		add_field(layout, reversed ? count - 1 - i : i);
}

struct column measure_column(const struct measure *measure)
{
	static const enum unit units[] = { [MEASURE_COUNT] = UNIT_COUNT,
					   [MEASURE_TIME] = UNIT_NS,
					   [MEASURE_PERCENT] = UNIT_PERCENT };

	return (struct column){ measure->key, measure->title, units[measure->kind], FOR_ALL, 0 };
}

void columns_add_measure(struct table_columns *layout, const struct measure *measure,
			 const char *title, unsigned drop_priority)
{
	struct column column = measure_column(measure);

	column.title = title ? title : column.title;
	column.drop_priority = drop_priority;
	add(layout, column, (struct column_source){ FROM_MEASURE, .measure = measure });
}

void columns_add_share(struct table_columns *layout, const struct measure *measure, double whole,
		       const char *key)
{
	struct column_source source = { .from = FROM_SHARE, .measure = measure, .whole = whole };

	add(layout, (struct column){ key, "share", UNIT_PERCENT, key ? FOR_ALL : FOR_PEOPLE, 0 },
	    source);
	add(layout, (struct column){ NULL, "", UNIT_BAR, FOR_PEOPLE, 9 }, source);
}

void columns_add_hold_mark(struct table_columns *layout)
{
	add(layout, (struct column){ "hold_includes_wait", NULL, UNIT_WORD, FOR_PROGRAMS, 0 },
	    (struct column_source){ .from = FROM_INCLUDES_WAITING });
	add(layout, (struct column){ NULL, "", UNIT_WORD, FOR_PEOPLE, 0 },
	    (struct column_source){ .from = FROM_HOLD_MARK });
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
	    (struct column_source){ .from = FROM_HOLDER_EVIDENCE, .field = field });
}

void columns_add_share_margin(struct table_columns *layout)
{
	add(layout, (struct column){ NULL, "give or take", UNIT_PERCENT, FOR_PEOPLE, 5 },
	    (struct column_source){ .from = FROM_SAMPLING_ERROR });
	add(layout, (struct column){ "share_margin_pct", NULL, UNIT_PERCENT, FOR_PROGRAMS, 0 },
	    (struct column_source){ .from = FROM_SHARE_MARGIN });
}

void columns_add_details(struct table_columns *layout)
{
	add(layout, (struct column){ "frames", "stack", UNIT_DETAIL, FOR_ALL, 0 },
	    (struct column_source){ .from = FROM_STACK });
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
		*cells++ = read_cell(source, layout->rowset, row);
}

void columns_print(struct table_columns *layout, struct report *report, size_t count)
{
	AUTO_FREE struct value *cells = mem_alloc(layout->sources.count, sizeof(*cells));
	struct printer *printer = report_printer(report, layout->document);

	for (size_t i = 0; i < count; i++) {
		columns_read(layout, layout->rowset->rows.items[i], cells);
		printer_row(printer, cells);
	}
	printer_close(printer);
	vec_free(&layout->sources);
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

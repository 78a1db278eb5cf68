/* The table of locks that `report` prints; `contention` and `blame` are presets of it. */
#include "report/tables/documents.h"

#include "report/html/page.h"
#include "report/tables/compose.h"

static struct measure_list sort_order(const struct report_options *options,
				      const struct preset *preset, uint32_t capabilities)
{
	return options->sort.count || preset->is_listing ? options->sort
							 : default_order(capabilities);
}

static struct measure_list shown_measures(const struct report *report, const struct preset *preset,
					  uint32_t capabilities)
{
	struct measure_list order = sort_order(report->options, preset, capabilities);
	struct measure_list shown = report->options->fields;

	if (shown.count)
		return shown;
	if (!report_is_for_people(report) && !preset->is_listing) {
		for (const struct measure *measure = measures; measure->name; measure++)
			if (!(measure->capabilities &
			      (HAS_SAMPLES |
			       ((HAS_SAMPLE_COUNTS | HAS_HOLDER_ROWS) & ~capabilities))))
				measure_list_add(&shown, measure);
		return shown;
	}
	for (const struct default_column *column = preset->columns; column->measure; column++)
		if (measure_is_known(measure_find(column->measure), capabilities) ||
		    !report_is_for_people(report))
			measure_list_add(&shown, measure_find(column->measure));
	for (size_t i = 0; i < order.count; i++)
		measure_list_add(&shown, order.items[i]);
	if (capabilities != UINT32_MAX && capabilities & HAS_SAMPLE_COUNTS) {
		measure_list_add(&shown, measure_find("samples"));
		if (!(capabilities & HAS_WEIGHTS))
			measure_list_add(&shown, measure_find("spin_pct"));
	}
	return shown;
}

struct lock_table {
	const struct report *report;
	const struct preset *preset;
	struct measure_list order, shown;
	size_t row_count;
	struct table_columns layout;
};

static bool any_row_exceeds(const struct lock_table *table, const struct measure *measure,
			    double limit)
{
	const struct rowset *rowset = table->layout.rowset;

	for (size_t i = 0; i < table->row_count; i++)
		if (value_number(row_measure(rowset, rowset->rows.items[i], measure)) > limit)
			return true;
	return false;
}

static void add_measure(struct lock_table *table, const struct measure *measure)
{
	const struct rowset *rowset = table->layout.rowset;
	bool is_sort_key = table->order.count && measure == table->order.items[0];
	struct default_column column = { 0 };

	if (report_is_for_people(table->report) && !table->report->options->fields.count)
		for (const struct default_column *next = table->preset->columns; next->measure;
		     next++)
			if (measure_find(next->measure) == measure)
				column = *next;
	if (is_sort_key)
		column.drop_priority = 0;
	/* Failed and open waits get a column only if a row has some. */
	else if (column.measure &&
		 (text_starts_with(measure->name, "open_") ||
		  strcmp(measure->name, "failed") == 0) &&
		 !any_row_exceeds(table, measure, 0))
		return;
	columns_add_measure(&table->layout, measure, column.title, column.drop_priority);

	/* Show no shares if a row exceeds the total, which excludes nested waits. */
	double whole = value_number(measure_value(measure, &rowset->total, &rowset->coverage));
	if (!is_sort_key || !measure->adds_up || any_row_exceeds(table, measure, whole))
		return;
	if ((rowset->coverage.capabilities & (HAS_SAMPLE_COUNTS | HAS_WEIGHTS)) ==
	    HAS_SAMPLE_COUNTS)
		columns_add_share_margin(&table->layout);
	columns_add_share(&table->layout, measure, whole, NULL);
}

static void add_hold_mark(struct lock_table *table)
{
	const struct rowset *rowset = table->layout.rowset;
	bool shows_holds = false, is_marked = false;

	for (size_t i = 0; i < table->shown.count; i++)
		shows_holds |= (table->shown.items[i]->capabilities & HAS_HOLDS) != 0;
	for (size_t i = 0; i < table->row_count; i++)
		is_marked |= stats_holds_include_waiting(&rowset->rows.items[i]->stats);
	if (report_is_for_people(table->report)
		    ? !(shows_holds && is_marked)
		    : !shows_holds || table->report->options->fields.count)
		return;
	columns_add_hold_mark(&table->layout);
	strlist_add(&table->layout.document->footnotes,
		    "* These hold times include waiting: no "
		    "lock_acquired event marks the acquisition.");
}

static void add_columns(struct lock_table *table)
{
	bool names_last = table->preset->names_last && report_is_for_people(table->report);

	if (!names_last)
		columns_add_keys(&table->layout, false);
	for (size_t i = 0; i < table->shown.count; i++)
		add_measure(table, table->shown.items[i]);
	add_hold_mark(table);
	if (table->layout.rowset->coverage.capabilities & HAS_HOLDER_ROWS)
		columns_add_holder_evidence(&table->layout);
	if (names_last)
		columns_add_keys(&table->layout, !table->report->options->keys.count &&
							 table->layout.rowset->keys.items[0] ==
								 key_find("outer-caller"));
	if (table->report->options->verbose)
		columns_add_details(&table->layout);
}

static void compose(struct lock_table *table, const struct result *result)
{
	const struct rowset *rowset = result->tables.items;
	struct document *document = table->layout.document;
	struct arena *arena = &document->arena;
	uint32_t has = rowset->coverage.capabilities;
	size_t all_rows = rowset->rows.count + (size_t)rowset->dropped_rows;

	compose_inputs(document, table->report->command, &result->metadata);
	value_set(arena, &document->head, "by", keys_value(arena, &rowset->keys));
	if (rowset->step_ns)
		value_set(arena, &document->head, "step_ns", value_uint(rowset->step_ns));
	value_set(arena, &document->head, "holds_partial",
		  has & HAS_HOLDS ? value_bool(!(has & HAS_ALL_HOLDS)) : VALUE_UNKNOWN);
	if (all_rows || !(result->metadata.account.causes & BIT(CAUSE_NO_SYMBOLS)))
		compose_totals(document, rowset);
	document->rows_left_out = all_rows - table->row_count;
	/* -E 0 would not help on the page, which has a size limit. */
	if (!format_has_charts(table->report->print.format))
		compose_row_count(document, table->row_count, all_rows);
	else if (document->rows_left_out)
		strlist_add(&document->footnotes, "Not on this page: %s. JSON and CSV hold all.",
			    counted(document->rows_left_out, "more row").text);
	add_columns(table);
	compose_caveats(document, rowset, &table->shown);
	compose_quality(document, &result->metadata);
	value_set(arena, &document->head, "total",
		  measures_value(arena, &table->shown, &rowset->total, &rowset->coverage));
	document->if_empty = has & HAS_ALL_HOLDS ? "No lock was taken." : "Nothing waited.";
	if (result->metadata.account.causes & BIT(CAUSE_SNAPSHOT))
		document->if_empty =
			"No task is seen to be stuck on a lock; 'explain' lists the others.";
	if (has & HAS_SAMPLE_COUNTS)
		document->if_empty = "No sample lies in a lock's slow path.";
	if (result->metadata.account.causes & (BIT(CAUSE_KERNEL_EXCLUDED) | BIT(CAUSE_NO_SYMBOLS)))
		document->if_empty = "Nothing could be seen.";
}

/* A stable partition: the rows with a hang come first. */
static void put_hangs_first(struct rowset *rowset)
{
	AUTO_VEC VEC(struct row *) others = { 0 };
	size_t count = 0;

	vec_each(row, &rowset->rows) {
		if (stats_rare(&(*row)->stats)->hangs)
			rowset->rows.items[count++] = *row;
		else
			vec_push(&others, *row);
	}
	vec_each(row, &others)
		rowset->rows.items[count++] = *row;
}

static void sort_rows(const struct lock_table *table, struct rowset *rowset, bool time_first)
{
	struct measure_list order = table->order;

	if (report_is_for_people(table->report) && order.items[0] == measure_find("wait_total"))
		order.items[0] = &waiting_so_far;
	rowset_sort(rowset, &order, time_first);
	if (order.items[0] == &waiting_so_far && !time_first && !table->report->options->sort.count)
		put_hangs_first(rowset);
}

struct error *report_locks(struct report *report, const struct preset *preset, next_steps *suggest)
{
	CLEANUP(page_source_restore) struct page_source other = { 0 };
	CLEANUP(plan_free) struct plan plan = report_plan(report);
	CLEANUP(result_free) struct result result = { 0 };
	CLEANUP(document_free) struct document document = { 0 };
	struct table_request request = report_table(report, preset->keys);
	bool is_page = format_has_charts(report->print.format);
	size_t default_rows = is_page ? PAGE_DEFAULT_ROWS : DEFAULT_ROWS;

	plan.capabilities |= preset->capabilities;
	request.measures = shown_measures(report, preset, UINT32_MAX);
	request.order = report->options->sort;
	request.spec.with_stacks = report->options->verbose;
	if (!preset->is_listing)
		request.spec.top = report_row_count(report, SIZE_MAX, default_rows);
	vec_push(&plan.tables, request);
	if (is_page && !preset->is_listing)
		page_plan(&plan);
	TRY(query_run(report->inputs, &plan, &result));

	/* Keys and measures that were asked for may not exist in another source. */
	const bool is_default = text_equal(report->command, "report") &&
				!report->options->keys.count && !report->options->fields.count &&
				!report->options->sort.count;
	if (is_page && !preset->is_listing)
		TRY(page_explain(report, &plan, &result, is_default ? &other : NULL, &document));

	struct rowset *rowset = result.tables.items;
	bool in_time_order = key_list_traits(&rowset->keys) & KEY_TIME;
	struct lock_table table = {
		.report = report,
		.preset = preset,
		.order = sort_order(report->options, preset, rowset->coverage.capabilities),
		.shown = shown_measures(report, preset, rowset->coverage.capabilities),
		.row_count =
			report_row_count(report, rowset->rows.count,
					 in_time_order || preset->is_listing ? 0 : default_rows),
		.layout = { .document = &document, .rowset = rowset },
	};
	sort_rows(&table, rowset, in_time_order && !report->options->sort.count);
	if (table.order.count && (!in_time_order || report->options->sort.count))
		document.sorted_by = table.order.items[0]->key;
	if (is_page && !preset->is_listing)
		TRY(page_compose(report, &plan, &result, table.row_count, &document));
	compose(&table, &result);
	if (suggest && !other.first) /* its commands would select in the default source */
		suggest(report, rowset, &document);
	report_warn(report, &result.metadata.warnings);
	columns_print(&table.layout, report, table.row_count);
	return NULL;
}

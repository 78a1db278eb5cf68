/* The document of `samples`. */
#include "analyzer/views/samples.h"
#include "base/units.h"
#include "report/tables/compose.h"
#include "report/tables/documents.h"

static void compose(struct report *report, struct metadata *metadata, struct table_columns *layout,
		    const struct sampled *all)
{
	const struct event_type *type = all->type;
	const struct rowset *rowset = layout->rowset;
	struct measure_list shown = measure_list_of("samples,period");
	struct document *document = layout->document;
	struct arena *arena = &document->arena;
	uint64_t count = rowset->total.counters[COUNT_SAMPLES];
	uint64_t period = rowset->total.counters[COUNT_PERIOD];
	double share = all->period ? 100 * (double)period / (double)all->period : 0;
	struct value total = measures_value(arena, &shown, &rowset->total, &rowset->coverage);

	columns_add_keys(layout, false);
	columns_add_measure(layout, shown.items[0], NULL, 0);
	columns_add_share(layout, shown.items[1], (double)all->period, "share_pct");
	columns_add_measure(layout, shown.items[1], NULL, 1);
	strlist_add(&document->totals, "%s of %s %s samples (%.1f%%); shares are of all, by period",
		    format_count(count).text, format_count(type->count).text, type->name, share);
	document->if_empty = "No sample lies in this context.";
	report_describe(report, document, metadata);
	value_set(arena, &total, "share_pct", value_real(share));
	value_set(arena, &total, "all_samples", value_uint(type->count));
	value_set(arena, &document->head, "event", value_text(type->name));
	value_set(arena, &document->head, "by", keys_value(arena, &rowset->keys));
	value_set(arena, &document->head, "total", total);
}

struct error *report_samples(struct report *report, const char *event)
{
	CLEANUP(plan_free) struct plan plan = report_plan(report);
	CLEANUP(result_free) struct result result = { 0 };
	CLEANUP(document_free) struct document document = { 0 };
	struct sampled all = { 0 };

	plan.capabilities = 0;
	vec_push(&plan.views, samples_view(event, &report->options->keys, &all));
	vec_push(&plan.tables, report_table(report, NULL));
	TRY(query_run(report->inputs, &plan, &result));

	struct rowset *rowset = result.tables.items;
	const struct report_options *options = report->options;
	/* At a fixed frequency perf varies the period, so a count of samples can mislead. */
	struct measure_list order = options->sort.count ? options->sort : measure_list_of("period");
	bool in_time_order = key_list_traits(&rowset->keys) & KEY_TIME;
	size_t shown =
		report_row_count(report, rowset->rows.count, in_time_order ? 0 : DEFAULT_ROWS);
	struct table_columns layout = { .document = &document, .rowset = rowset };

	rowset_sort(rowset, &order, !options->sort.count);
	if (!in_time_order || options->sort.count)
		document.sorted_by = order.items[0]->key;
	compose_row_count(&document, shown, rowset->rows.count);
	compose(report, &result.metadata, &layout, &all);
	columns_print(&layout, report, shown);
	return NULL;
}

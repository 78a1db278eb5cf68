/* The document of `hist`, and the bins that histograms are shown in. */
#include "report/tables/compose.h"
#include "report/tables/documents.h"

static void fill_even(struct distribution *distribution, const bucket_list *buckets,
		      const struct scale *scale)
{
	for (uint64_t from = scale->from; from < scale->to; from = add_u64(from, scale->step))
		vec_push(&distribution->bins,
			 { from, min_u64(add_u64(from, scale->step), scale->to), 0 });
	vec_each(bucket, buckets) {
		if (!bucket->index)
			distribution->below = bucket->count;
		else if (bucket->index > distribution->bins.count)
			distribution->above = bucket->count;
		else
			distribution->bins.items[bucket->index - 1].count = bucket->count;
	}
}

static void add_power_of_two(struct distribution *distribution, uint64_t from)
{
	vec_push(&distribution->bins, { from, from ? add_u64(from, from) : 1, 0 });
}

static void fill_powers_of_two(struct distribution *distribution, const bucket_list *buckets)
{
	vec_each(bucket, buckets) {
		uint64_t ns = default_bucket_start(bucket->index);

		if (!distribution->bins.count)
			add_power_of_two(distribution, ns ? BIT(63 - __builtin_clzll(ns)) : 0);
		while (vec_last(&distribution->bins)->to <= ns)
			add_power_of_two(distribution, vec_last(&distribution->bins)->to);
		vec_last(&distribution->bins)->count += bucket->count;
	}
}

struct distribution distribution_of(const struct duration_stats *durations,
				    const struct scale *scale)
{
	bucket_list buckets = histogram_buckets(durations->histogram);
	struct distribution distribution = { 0 };

	if (scale->step)
		fill_even(&distribution, &buckets, scale);
	else
		fill_powers_of_two(&distribution, &buckets);
	vec_free(&buckets);
	distribution.fullest = max_u64(distribution.below, distribution.above);
	vec_each(bin, &distribution.bins)
		distribution.fullest = max_u64(distribution.fullest, bin->count);
	return distribution;
}

enum { DEFAULT_CHARTS = 5 };

struct chart {
	struct report *report;
	const struct scale *scale;
	enum interval_kind kind;
	struct table_columns layout;
	struct printer *printer;
	struct value *cells; /* of the keys, then the chart's own */
};

static const struct duration_stats *durations_of(const struct chart *chart, const struct row *row)
{
	return chart->kind == INTERVAL_WAIT ? &row->stats.waits : &row->stats.holds;
}

static void print_nested(struct chart *chart, const struct distribution *distribution,
			 uint64_t count)
{
	struct value *own = chart->cells + chart->layout.sources.count;
	struct arena arena = { 0 };

	own[0] = value_uint(count);
	own[1] = value_uint(distribution->below);
	own[2] = value_uint(distribution->above);
	own[3] = VALUE_EMPTY_LIST;
	vec_each(bin, &distribution->bins) {
		struct value item = VALUE_EMPTY_OBJECT;

		value_set(&arena, &item, "from_ns", value_uint(bin->from));
		value_set(&arena, &item, "to_ns", value_uint(bin->to));
		value_set(&arena, &item, "count", value_uint(bin->count));
		value_append(&arena, &own[3], item);
	}
	printer_row(chart->printer, chart->cells);
	arena_free(&arena);
}

static void print_bucket(struct chart *chart, struct value from, struct value to, uint64_t count,
			 const struct distribution *distribution, uint64_t all)
{
	struct value *own = chart->cells + chart->layout.sources.count;

	own[0] = from;
	own[1] = to;
	own[2] = value_uint(count);
	own[3] = value_real(100 * (double)count / (double)all);
	own[4] = value_real(100 * (double)count / (double)distribution->fullest);
	printer_row(chart->printer, chart->cells);
	/* People see a row's name once. */
	for (size_t i = 0; report_is_for_people(chart->report) && i < chart->layout.sources.count;
	     i++)
		chart->cells[i] = value_text("");
}

static void print_flat(struct chart *chart, const struct distribution *distribution, uint64_t all)
{
	const struct scale *scale = chart->scale;

	if (distribution->below)
		print_bucket(chart, value_uint(0), value_uint(scale->from), distribution->below,
			     distribution, all);
	vec_each(bin, &distribution->bins)
		print_bucket(chart, value_uint(bin->from), value_uint(bin->to), bin->count,
			     distribution, all);
	if (distribution->above)
		print_bucket(chart, value_uint(scale->to), VALUE_UNKNOWN, distribution->above,
			     distribution, all);
}

static void add_columns(struct chart *chart)
{
	static const struct column nested[] = {
		{ "count", NULL, UNIT_COUNT, FOR_PROGRAMS, 0 },
		{ "below", NULL, UNIT_COUNT, FOR_PROGRAMS, 0 },
		{ "above", NULL, UNIT_COUNT, FOR_PROGRAMS, 0 },
		{ "buckets", NULL, UNIT_DETAIL, FOR_PROGRAMS, 0 },
	};
	static const struct column flat[] = {
		{ "from_ns", "from", UNIT_NS, FOR_ALL, 0 },
		{ "to_ns", "under", UNIT_NS, FOR_ALL, 0 },
		{ "count", "count", UNIT_COUNT, FOR_ALL, 0 },
		{ NULL, "share", UNIT_PERCENT, FOR_PEOPLE, 1 },
		{ NULL, "", UNIT_BAR, FOR_PEOPLE, 0 },
	};
	struct document *document = chart->layout.document;

	columns_add_keys(&chart->layout, false);
	if (chart->report->print.format == FORMAT_JSON)
		document_add_columns(document, nested, COUNT_OF(nested));
	else
		document_add_columns(document, flat, COUNT_OF(flat));
	chart->cells =
		arena_alloc(&document->arena, document->columns.count, sizeof(*chart->cells));
}

static void compose(struct chart *chart, const struct result *result)
{
	struct document *document = chart->layout.document;
	const char *noun = chart->kind == INTERVAL_WAIT ? "wait" : "hold";

	compose_inputs(document, "hist", &result->metadata);
	value_set(&document->arena, &document->head, "by",
		  keys_value(&document->arena, &result->tables.items->keys));
	value_set(&document->arena, &document->head, "of", value_text(noun));
	compose_totals(document, result->tables.items);
	strlist_add(&document->totals, "Below: how the %s times are distributed", noun);
	compose_quality(document, &result->metadata);
	document->if_empty = arena_printf(&document->arena, "There is no %s to draw.", noun);
	add_columns(chart);
}

struct error *report_hist(struct report *report, const struct scale *scale)
{
	CLEANUP(plan_free) struct plan plan = report_plan(report);
	CLEANUP(result_free) struct result result = { 0 };
	CLEANUP(document_free) struct document document = { 0 };
	struct table_request table = report_table(report, NULL);

	table.spec.scale = *scale;
	table.spec.needs = NEEDS_OF_HISTOGRAMS;
	table.is_of_one_kind = true;
	vec_push(&plan.tables, table);
	TRY(query_run(report->inputs, &plan, &result));

	struct rowset *rowset = result.tables.items;
	struct chart chart = { report, scale,
			       .layout = { .document = &document, .rowset = rowset } };
	TRY(interval_kind_choose(report->options->of, rowset->coverage.capabilities, "the inputs",
				 "hist", &chart.kind));

	const struct measure_list order =
		measure_list_of(chart.kind == INTERVAL_WAIT ? "wait_total" : "hold_total");
	AUTO_VEC VEC(const struct row *) rows = { 0 };

	rowset_sort(rowset, &order, true);
	vec_each(row, &rowset->rows)
		if (durations_of(&chart, *row)->count)
			vec_push(&rows, *row);

	const size_t all = rows.count;
	rows.count = report_row_count(report, all, DEFAULT_CHARTS);
	compose_row_count(&document, rows.count, all);
	compose(&chart, &result);
	report_warn(report, &result.metadata.warnings);
	chart.printer = report_printer(report, &document);
	vec_each(row, &rows) {
		const struct duration_stats *durations = durations_of(&chart, *row);
		struct distribution distribution = distribution_of(durations, scale);

		columns_read(&chart.layout, *row, chart.cells);
		if (report->print.format == FORMAT_JSON)
			print_nested(&chart, &distribution, durations->count);
		else
			print_flat(&chart, &distribution, durations->count);
		vec_free(&distribution.bins);
	}
	printer_close(chart.printer);
	vec_free(&chart.layout.sources);
	return NULL;
}

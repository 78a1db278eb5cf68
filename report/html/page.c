/* Plans the extra tables of the HTML page, and composes its charts from them. */
#include "report/html/page.h"

#include "analyzer/pass/describe.h"
#include "analyzer/sources/sources.h"
#include "report/explain/explain.h"
#include "report/tables/compose.h"

enum {
	MAX_DETAILED_ROWS = 100,
	MAX_PARTS = 6,
	/* A table that exceeds these limits is rerun for the detailed rows only. */
	MAX_HISTORIES = 5000,
	MAX_BREAKDOWN_ROWS = 50000,
	SLICES_IN_ALL = 40000,
	SLICES_EACH = 1000,
};

/* Indexes of the plan's tables. The `breakdowns` follow, and then the tables of `explain`. */
enum { TABLE_LOCKS, TABLE_FLAMES, TABLE_HOLDER_FLAMES, TABLE_HISTORIES, FIRST_BREAKDOWN };

enum { BREAKDOWN_CALLERS, BREAKDOWN_HOLDERS, BREAKDOWN_INSTANCES, BREAKDOWN_THREADS };

static const struct {
	const char *name, *keys;
} breakdowns[] = {
	[BREAKDOWN_CALLERS] = { "callers", "outer-caller" },
	[BREAKDOWN_HOLDERS] = { "holders", "outer-holder,holder-thread" },
	[BREAKDOWN_INSTANCES] = { "instances", "lock" },
	[BREAKDOWN_THREADS] = { "threads", "comm" },
};

struct html_page {
	struct arena *arena;
	struct trace *trace; /* NULL without events to read */
	struct value charts;
	struct value absent; /* why a chart is missing, by chart name */
	struct rowset *rowset;
	struct value *rows;
	size_t row_count, detailed_rows;
	VEC(struct timeline) timelines;
	VEC(struct value *) places; /* where each timeline belongs */
};

static void page_free(struct html_page *page)
{
	vec_free(&page->timelines);
	vec_free(&page->places);
}

void page_plan(struct plan *plan)
{
	plan->tables.items[TABLE_LOCKS].spec.needs |= NEEDS_OF_HISTOGRAMS;
	vec_push(&plan->tables, { profile_table(PROFILE_HOLDS), .needs_events = true });
	vec_push(&plan->tables, { profile_table(PROFILE_HOLDERS), .needs_events = true });
	vec_push(&plan->tables,
		 { { .with_history = true, .skips_holds = true, .max_rows = MAX_HISTORIES },
		   KEYS_OF_BREAKDOWN,
		   .needs_events = true });
	for (size_t i = 0; i < COUNT_OF(breakdowns); i++)
		vec_push(&plan->tables, { { .keys = key_list_of(breakdowns[i].keys),
					    .max_rows = MAX_BREAKDOWN_ROWS,
					    .is_detail = true,
					    .max_parts = MAX_PARTS },
					  .key_choice = KEYS_OF_BREAKDOWN });
	plan->explained_locks = 0;
	plan->defers_details = true;
	evidence_plan(plan);
}

/* Whether the recording has the data for a chart. If not, the page says what to record. */
static bool can_fill(struct html_page *page, const char *part, uint32_t present, uint32_t wanted)
{
	return chart_can_fill(page->arena, &page->absent, part, page->trace, present, wanted);
}

static void add_summary(struct html_page *page)
{
	const struct rowset *rowset = page->rowset;
	uint32_t has = rowset->coverage.capabilities;
	struct measure_list summary =
		measure_list_of(has & HAS_SAMPLE_COUNTS ? "spin_total,spin_pct,samples"
							: "contended,failed,wait_total,wait_max,"
							  "wait_avg,wait_p99,open_waits,open_max,"
							  "holds,hold_total,hold_max,hold_avg,"
							  "hold_p99,inferred_total,releaser_total");

	value_set(page->arena, &page->charts, "summary",
		  measures_value(page->arena, &summary, &rowset->total, &rowset->coverage));
	value_set(page->arena, &page->charts, "of_holders", value_bool(has & HAS_HOLDER_ROWS));
	value_set(page->arena, &page->charts, "of_samples", value_bool(has & HAS_SAMPLE_COUNTS));
	value_set(page->arena, &page->charts, "holds_partial",
		  value_bool(has & HAS_HOLDS && !(has & HAS_ALL_HOLDS)));
}

static void add_table(struct html_page *page)
{
	uint32_t has = page->rowset->coverage.capabilities;

	can_fill(page, "callers", has, HAS_STACKS);
	can_fill(page, "holders", has, HAS_HOLDERS);
	can_fill(page, "wait", has, HAS_TIME | HAS_WAITS | HAS_PERCENTILES);
	if (!(has & HAS_HOLDER_ROWS))
		can_fill(page, "hold", has, HAS_TIME | HAS_HOLDS | HAS_PERCENTILES);
	page->rows = arena_alloc(page->arena, page->row_count, sizeof(*page->rows));
	for (size_t i = 0; i < page->row_count; i++) {
		const struct stats *stats = &page->rowset->rows.items[i]->stats;

		page->rows[i] = VALUE_EMPTY_OBJECT;
		if (stats->open_waits.count) {
			value_set(page->arena, &page->rows[i], "open_waits",
				  value_uint(stats->open_waits.count));
			value_set(page->arena, &page->rows[i], "hangs",
				  value_uint(stats_rare(stats)->hangs));
		}
		chart_histograms(page->arena, &page->rows[i], stats, has);

		struct value *hold = value_find(&page->rows[i], "hold");
		if (hold &&
		    measure_lacks_releases(measure_find("holds"), stats, &page->rowset->coverage))
			*hold = chart_absent(
				page->arena, "Its hold times are unknown.",
				"The recording shows none of its holds from start to end.");
	}
}

/* Holder evidence is counted for finished waits only, so a holder row needs one. */
static bool is_shown(const struct row *row, const struct key *key)
{
	return key->traits & KEY_OF_HOLDER ? row->stats.waits.count : stats_count_any(&row->stats);
}

static void add_breakdown(struct html_page *page, struct rowset *fine, size_t index)
{
	struct measure_list order = measure_list_of("wait_total,hold_total,contended,samples");
	struct key_list offered = key_list_of(breakdowns[index].keys);
	const struct key *key = offered.items[!key_list_has(&fine->keys, offered.items[0])];
	MAP(struct value) charts = { 0 };

	for (size_t i = 0; i < (page->trace ? page->detailed_rows : page->row_count); i++) {
		struct value chart = VALUE_EMPTY_OBJECT;

		value_set(page->arena, &chart, "parts", VALUE_EMPTY_LIST);
		value_set(page->arena, &chart, "more", value_uint(0));
		value_set(page->arena, &page->rows[i], breakdowns[index].name, chart);
		map_put(&charts, page->rowset->rows.items[i], 0,
			value_find(&page->rows[i], breakdowns[index].name));
	}
	rowset_sort(fine, &order, false);
	vec_each(next, &fine->rows) {
		const struct row *row = *next;
		/* A breakdown row's cells begin with those of its parent row. */
		struct value *chart = map_get(&charts, rowset_find(page->rowset, row->cells), 0);

		if (!chart || !is_shown(row, key))
			continue;
		if (value_find(chart, "parts")->count < MAX_PARTS)
			value_append(page->arena, value_find(chart, "parts"),
				     chart_part(page->arena, fine, row, key));
		else
			value_find(chart, "more")->uint++;
		value_find(chart, "more")->uint += row->extras ? row->extras->dropped_parts : 0;
	}
	map_free(&charts);
}

/* lock_stat has no stacks or holders, but counts waits by waiting and holding call site. */
static void add_call_sites(struct html_page *page, struct report *report, size_t index)
{
	CLEANUP(plan_free) struct plan plan = report_plan(report);
	CLEANUP(result_free) struct result result = { 0 };
	const struct key *key = key_list_of(breakdowns[index].keys).items[0];
	struct key_list by = page->rowset->keys;

	if (!key_list_has(&by, key) && by.count < MAX_KEYS)
		by.items[by.count++] = key;
	vec_push(&plan.tables, { .spec.keys = by });

	/* The query fails if the call sites were stripped; the page then marks them absent. */
	struct error *error = query_run(report->inputs, &plan, &result);
	if (!error && key_list_has(&by, key))
		add_breakdown(page, result.tables.items, index);
	error_free(error);
}

static void add_breakdowns(struct html_page *page, struct report *report, struct result *result)
{
	for (size_t i = 0; i < COUNT_OF(breakdowns); i++) {
		struct rowset *table = &result->tables.items[FIRST_BREAKDOWN + i];

		if (!table->is_skipped)
			add_breakdown(page, table, i);
		else if (result->metadata.source && result->metadata.source->sums_only &&
			 report->inputs->lone && i <= BREAKDOWN_HOLDERS)
			add_call_sites(page, report, i);
	}
}

/* `history` is NULL for a row without waits. */
static void add_history(struct html_page *page, const struct wait_history *history,
			struct value *object)
{
	struct value list = VALUE_EMPTY_LIST, waiting = VALUE_EMPTY_LIST;

	for (size_t i = 0; i < STRIP_STEPS; i++)
		value_append(page->arena, &waiting, value_uint(history ? history->waiting[i] : 0));
	for (size_t i = 0; history && i < history->worst.kept.count; i++) {
		const struct kept_interval *worst = &history->worst.kept.items[i];
		const struct interval *wait = &worst->interval;
		struct value item = chart_wait(page->arena, page->trace, worst);

		vec_push(&page->timelines, { .lock_id = wait->lock->id,
					     .tid = wait->who.task->tid,
					     .context = wait->who.context,
					     .cpu = wait->who.cpu,
					     .subject = { wait->start, wait->end } });
		vec_push(&page->places, value_find(&item, "timeline"));
		value_append(page->arena, &list, item);
	}
	value_set(page->arena, object, "waiting", waiting);
	value_set(page->arena, object, "worst", list);
}

static void add_histories(struct html_page *page, struct rowset *histories)
{
	struct time_span time = histories->history->span;
	struct value span = VALUE_EMPTY_OBJECT;

	value_set(page->arena, &span, "start",
		  value_uint(time.from - page->trace->info->first_time));
	value_set(page->arena, &span, "step", value_uint(strip_step_ns(time)));
	value_set(page->arena, &page->charts, "span", span);
	if (!(page->trace->capabilities & (HAS_WAITS | HAS_SAMPLE_COUNTS)))
		return;
	add_history(page, histories->history, &page->charts);
	for (size_t i = 0; i < page->detailed_rows; i++) {
		const struct row *row = rowset_find(histories, page->rowset->rows.items[i]->cells);

		add_history(page, row && row->extras ? row->extras->history : NULL, &page->rows[i]);
	}
}

/* Frees the tables, which on a big host are the largest, and makes room for the details. */
static void add_flames(struct html_page *page, struct result *result)
{
	bool is_profile = page->trace->capabilities & HAS_SAMPLE_COUNTS;
	struct value flames = VALUE_EMPTY_OBJECT;

	for (enum profile_kind kind = 0; kind < PROFILE_KINDS; kind++) {
		const char *name = profile_kind_name(kind);
		CLEANUP(profile_free) struct profile profile = { 0 };

		if (!chart_can_fill(
			    page->arena, &flames, name, page->trace, page->trace->capabilities,
			    profile_capabilities(kind) &
				    ~(is_profile && kind == PROFILE_WAITS ? HAS_WAITS : 0U)))
			continue;
		profile_read(&profile, page->trace,
			     &result->tables.items[kind == PROFILE_HOLDERS ? TABLE_HOLDER_FLAMES
									   : TABLE_FLAMES],
			     kind);
		value_set(page->arena, &flames, name, chart_flame(page->arena, &profile));
	}
	value_set(page->arena, &page->charts, "flames", flames);
	rowset_free(&result->tables.items[TABLE_FLAMES]);
	rowset_free(&result->tables.items[TABLE_HOLDER_FLAMES]);
}

static struct error *add_timelines(struct html_page *page, struct report *report)
{
	CLEANUP(plan_free) struct plan plan = report_plan(report);
	CLEANUP(result_free) struct result unused = { 0 };
	size_t count = page->timelines.count;

	if (!count)
		return NULL;
	/* Filters select waiters, and a timeline shows everybody at the lock. */
	plan.query.filters = (struct filters){ 0 };
	vec_push(&plan.views,
		 timelines_view(page->timelines.items, count, page->trace->capabilities));
	TRY(query_run(report->inputs, &plan, &unused));
	for (size_t i = 0; i < count; i++)
		*page->places.items[i] = chart_timeline(
			page->arena, page->trace, &page->timelines.items[i],
			i < TOTAL_WORST_WAITS ? SLICES_EACH
					      : min_u64(SLICES_EACH, SLICES_IN_ALL / count));
	return NULL;
}

static struct error *add_recording(struct html_page *page, struct report *report,
				   struct result *result)
{
	if (result->metadata.source && result->metadata.source->sums_only) {
		value_set(page->arena, &page->absent, "recording",
			  chart_absent(
				  page->arena, "This needs events, and a lock_stat has only sums.",
				  advice_for(page->arena, NULL, HAS_ALL_HOLDS, HAS_PERCENTILES)));
		return NULL;
	}
	if (!page->trace) {
		value_set(page->arena, &page->absent, "recording",
			  chart_absent(page->arena,
				       "This needs the events of one recording, which a sum of "
				       "several or a summary no longer has.",
				       "Make a page of one: lockscope FILE --format html"));
		return NULL;
	}
	if (!can_fill(page, "recording", page->trace->capabilities, HAS_TIME))
		return NULL;
	add_histories(page, &result->tables.items[TABLE_HISTORIES]);
	trace_update_warnings(page->trace, &result->metadata);
	return add_timelines(page, report);
}

static const char *text_at(const struct value *object, const char *key)
{
	return value_find(object, key)->text;
}

void page_source_restore(struct page_source *source)
{
	if (!source->first)
		return;
	input_close(&source->inputs->lone);
	source->inputs->lone = source->first;
	source->first = NULL;
}

static struct error *switch_source(struct inputs *inputs, const char *name, struct plan *plan,
				   struct result *result, struct page_source *out)
{
	CLEANUP(result_free) struct result other = { 0 };
	const struct source *source;

	TRY(source_find(name, &source));
	plan->tables.count -= EVIDENCE_TABLES;
	*out = (struct page_source){ inputs, inputs->lone };
	TRY(input_open_source(out->first, source, plan, &inputs->lone));
	TRY(query_run(inputs, plan, &other));
	strlist_add_all(&other.metadata.warnings, &result->metadata.warnings);
	result_free(result);
	*result = other;
	other = (struct result){ 0 };
	return NULL;
}

/* The findings become sections, and the verdict a section without lines. */
struct error *page_explain(struct report *report, struct plan *plan, struct result *result,
			   struct page_source *other, struct document *document)
{
	struct arena *arena = &document->arena;
	struct value found, links = VALUE_EMPTY_LIST;

	TRY(explain_result(report, plan, result, plan->tables.count - EVIDENCE_TABLES, arena,
			   &found));

	const struct value *findings = value_find(&found, "findings");
	const char *leading =
		findings->count ? text_at(&findings->members[0].value, "source") : NULL;
	if (other && leading && inputs_trace(report->inputs) &&
	    inputs_trace(report->inputs)->capabilities & HAS_TIME &&
	    !text_equal(leading, result->metadata.source->name))
		TRY(switch_source(report->inputs, leading, plan, result, other));

	const char *charted = result->metadata.source ? result->metadata.source->name : NULL;
	vec_push(&document->sections,
		 { .title = joined_text(arena, *value_find(&found, "verdict"), " ").text });
	for (uint32_t i = 0; i < findings->count; i++) {
		const struct value *finding = &findings->members[i].value;
		const struct value *lines = value_find(finding, "lines");
		const char *source = text_at(finding, "source");
		const bool is_charted = !charted || text_equal(source, charted);
		struct value link = VALUE_EMPTY_OBJECT;
		struct section section = {
			.title = arena_printf(arena, "%u. %s", i + 1, text_at(finding, "title")),
			.is_alert = text_equal(text_at(finding, "kind"), "hang"),
		};

		for (uint32_t j = 0; j < lines->count; j++)
			vec_push(&section.lines,
				 { .label = text_at(&lines->members[j].value, "label"),
				   .text = text_at(&lines->members[j].value, "text") });
		if (!is_charted)
			vec_push(&section.lines,
				 { .label = "Charts",
				   .text = arena_printf(arena,
							"This page charts the %s events. For "
							"these, make a page with --source %s.",
							charted, source) });
		vec_push(&document->sections, section);
		value_set(arena, &link, "name", *value_find(finding, "name"));
		value_set(arena, &link, "other_source", value_text(is_charted ? NULL : source));
		value_append(arena, &links, link);
	}
	document->charts = VALUE_EMPTY_OBJECT;
	value_set(arena, &document->charts, "findings", links);
	return NULL;
}

struct error *page_compose(struct report *report, const struct plan *plan, struct result *result,
			   size_t row_count, struct document *document)
{
	CLEANUP(page_free)
	struct html_page page = { .arena = &document->arena,
				  .trace = inputs_trace(report->inputs),
				  .charts = document->charts,
				  .absent = VALUE_EMPTY_OBJECT,
				  .rowset = &result->tables.items[TABLE_LOCKS],
				  .row_count = min_u64(row_count, PAGE_DEFAULT_ROWS) };

	if (!(key_list_traits(&page.rowset->keys) & KEY_TIME))
		page.detailed_rows = min_u64(page.row_count, MAX_DETAILED_ROWS);
	add_summary(&page);
	add_table(&page);
	if (page.trace && page.trace->capabilities & HAS_TIME)
		add_flames(&page, result);
	TRY(input_rerun_details(report->inputs->lone, plan, page.rowset, page.detailed_rows,
				result->tables.items));
	add_breakdowns(&page, report, result);
	TRY(add_recording(&page, report, result));
	value_set(page.arena, &page.charts, "absent", page.absent);
	document->charts = page.charts;
	document->row_charts = VALUE_EMPTY_LIST;
	for (size_t i = 0; i < page.row_count; i++)
		value_append(page.arena, &document->row_charts, page.rows[i]);
	return NULL;
}

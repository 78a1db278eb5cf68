/* The gate of `diff`: reads the runs, asks whether they can be compared, and applies the rules. */
#include "analyzer/gate/diff.h"

#include <math.h>

/*
 * The plan's tables. With --by, the first has the given keys and there are none by caller. For
 * `explains`, the evidence follows.
 */
enum {
	TABLE_BY_CLASS,
	TABLE_OF_PARTS,
	TABLE_OF_LOCKS,
	TABLE_OF_FRAMES,
	TABLE_BY_CALLER,
	TABLE_BY_OUTER_CALLER
};

static void take_evidence(struct rowset sum[EVIDENCE_TABLES], struct result *result)
{
	const bool is_first = !sum[EVIDENCE_LOCKS].keys.count;

	result->tables.count -= EVIDENCE_TABLES;

	struct rowset *tables = result->tables.items + result->tables.count;
	if (is_first) {
		memcpy(sum, tables, EVIDENCE_TABLES * sizeof(*sum));
		return;
	}
	evidence_tables_merge(sum, tables);
	for (size_t i = 0; i < EVIDENCE_TABLES; i++)
		rowset_free(&tables[i]);
}

static struct error *keep_input(void *context, size_t index, struct result *result)
{
	struct diff *diff = context;
	const size_t side = index < diff->before_count ? BEFORE : AFTER;

	if (diff->per_second && !result->tables.items->coverage.elapsed_ns)
		return error_new("%s: --per-second: the recording has no length", result->path);
	if (diff->explains)
		take_evidence(diff->by_name[side], result);
	metadata_merge(&diff->both, &result->metadata);
	vec_push(&diff->inputs, { *result, side, diff->work.count ? diff->work.items[index] : 1 });
	*result = (struct result){ 0 };
	return NULL;
}

static bool all_have_table(const struct diff *diff, size_t table)
{
	vec_each(input, &diff->inputs)
		if (input->result.tables.count <= table ||
		    input->result.tables.items[table].is_skipped)
			return false;
	return true;
}

struct error *work_parse(const char *text, double *work)
{
	TRY(limit_parse(text, MEASURE_COUNT, work));
	return *work >= 1e-9 ? NULL : error_new("the work must be more than 0");
}

/* Takes the work that the summaries store, unless a flag says what to divide by. */
static void take_work(struct diff *diff)
{
	const char *with = NULL, *without = NULL;
	bool are_weights = true;

	if (diff->options.per)
		return;
	vec_each(input, &diff->inputs) {
		*(input->result.metadata.work > 0 ? &with : &without) = input->result.path;
		are_weights &=
			(input->result.tables.items->coverage.capabilities & HAS_WEIGHTS) != 0;
	}
	if (with && without) {
		strlist_add(&diff->both.warnings,
			    "%s was saved with --work and %s was not, so nothing is divided by it",
			    with, without);
	} else if (with) {
		diff->options.per = "unit of work";
		vec_each(input, &diff->inputs)
			input->work = input->result.metadata.work;
	} else if (are_weights) {
		/* Folded stacks do not say how long their run was, so only their shares compare. */
		diff->options.per = "10,000 of a file's weight";
		vec_each(input, &diff->inputs)
			input->work = fmax((double)input->result.metadata.samples, 1) / 10000;
	}
}

/* Adds one table of each run, regrouped by `by` unless that is NULL. */
static void add_runs(const struct diff *diff, struct comparison *comparison, size_t table,
		     const char *by, bool per_second)
{
	vec_each(input, &diff->inputs) {
		const struct rowset *tables = input->result.tables.items, *rowset = &tables[table];
		const double seconds =
			fmax((double)rowset->coverage.elapsed_ns, 1) / (double)NS_PER_S;
		CLEANUP(rowset_free) struct rowset regrouped = { 0 };

		if (by) {
			const struct key_list coarser = key_list_of(by);

			rowset_init(&regrouped, &coarser);
			rowset_regroup(&regrouped, rowset, NULL, NULL);
			stats_merge(&regrouped.total, &rowset->total);
			regrouped.coverage = rowset->coverage;
		}
		comparison_add(comparison, input->side, &input->result, by ? &regrouped : rowset,
			       per_second ? seconds : input->work);
		if (all_have_table(diff, TABLE_OF_PARTS))
			comparison_add_parts(comparison, &tables[TABLE_OF_PARTS]);
		if (table == TABLE_OF_LOCKS)
			comparison_add_frames(comparison, &tables[TABLE_OF_FRAMES]);
	}
}

static void add_rows(struct diff *diff)
{
	const bool has_callers = !diff->table.keys.count && all_have_table(diff, TABLE_BY_CALLER);

	diff->groups_by_lock =
		diff->is_for_people && has_callers && all_have_table(diff, TABLE_OF_PARTS);
	if (diff->groups_by_lock && all_have_table(diff, TABLE_BY_OUTER_CALLER))
		add_runs(diff, &diff->rows, TABLE_BY_OUTER_CALLER, NULL, diff->per_second);
	else if (diff->groups_by_lock)
		add_runs(diff, &diff->rows, TABLE_OF_PARTS, "name,caller,type", diff->per_second);
	else
		add_runs(diff, &diff->rows, has_callers ? TABLE_BY_CALLER : TABLE_BY_CLASS, NULL,
			 diff->per_second);
}

static bool has_empty_filter(const struct metadata *metadata, const char *filter)
{
	vec_each(empty, &metadata->empty_filters)
		if (strcmp(empty->filter, filter) == 0)
			return true;
	return false;
}

/* A name that matches in any run is no typo: its lock had no waits in the others. */
static void check_near_names(const struct diff *diff, struct strlist *doubts)
{
	vec_each(empty, &diff->both.empty_filters) {
		bool is_typo = empty->kind == EMPTY_NEAR_NAME;

		vec_each(input, &diff->inputs)
			is_typo &= has_empty_filter(&input->result.metadata, empty->filter);
		if (is_typo)
			strlist_add(doubts, "%s", empty->reason);
	}
}

static const char *filters_text(const struct metadata *metadata, struct arena *arena)
{
	text_buffer text = { 0 };

	vec_each(filter, &metadata->filters.lines)
		text_printf(&text, "%s%s", text.count ? " " : "", *filter);
	return text.count ? text_finish(&text, arena) : "nothing";
}

/* Adds a line for each way in which a run differs from the first, other than in the code. */
static void check_run(const struct diff *diff, const struct result *run, const struct result *first,
		      struct strlist *lines)
{
	CLEANUP(arena_free) struct arena scratch = { 0 };
	const struct metadata *own = &run->metadata, *other = &first->metadata;

	if (own->source != other->source)
		strlist_add(lines,
			    "the sources differ: %s has %s events and %s has %s events, which "
			    "measure different things; see --source",
			    first->path, other->source->name, run->path, own->source->name);
	if (own->recordings.count != other->recordings.count && !diff->options.per)
		strlist_add(lines,
			    "%s adds up %zu recording%s and %s adds up %zu; keep each run in a "
			    "file of its own",
			    first->path, other->recordings.count, plural(other->recordings.count),
			    run->path, own->recordings.count);
	if (!metadata_same_filters(own, other))
		strlist_add(lines, "%s was filtered with %s and %s with %s", first->path,
			    filters_text(other, &scratch), run->path, filters_text(own, &scratch));
	if (!own->quality.intervals && !own->quality.idle_waits &&
	    !(own->samples && own->source->estimated) && !run->tables.items->rows.count)
		strlist_add(lines,
			    "%s is empty: no task waited or took a lock, so the workload may not "
			    "have run",
			    run->path);
}

/* A named lock may seem gone from one side only because that side lacks its symbol. */
static void check_symbols(const struct diff *diff, struct strlist *lines)
{
	const struct side *sides = diff->locks.sides;
	double nameless[SIDES];

	for (size_t i = 0; i < SIDES; i++) {
		uint64_t ns = stats_waiting(&sides[i].nameless), made_up = 0;

		vec_each(row, &sides[i].sum.rows)
			if (cell_lacks_name(sides->sum.fields[0], (*row)->cells[0]) ||
			    (sides[i].metadata.quality.unnamed_variables &&
			     cell_is_made_up(sides->sum.fields[0], (*row)->cells[0])))
				made_up = add_u64(made_up, stats_waiting(&(*row)->stats));
		nameless[i] = (double)max_u64(ns, made_up) / sides[i].divisors;
	}

	const size_t poorer = nameless[AFTER] > nameless[BEFORE] ? AFTER : BEFORE;
	const struct side *richer = &sides[!poorer];
	const double all = (double)stats_waiting(&richer->sum.total);
	vec_each(row, &richer->sum.rows) {
		const double waiting = (double)stats_waiting(&(*row)->stats);

		if (cell_lacks_name(sides->sum.fields[0], (*row)->cells[0]) ||
		    100 * waiting <= diff->options.min_share_pct * all ||
		    2 * (nameless[poorer] - nameless[!poorer]) < waiting / richer->divisors ||
		    rowset_find((struct rowset *)&sides[poorer].sum, (*row)->cells))
			continue;
		strlist_add(lines,
			    "the runs %s lack symbols, so %s may only have lost its symbol there; "
			    "see 'lockscope help inputs' for symbols",
			    poorer == BEFORE ? "before" : "after", (*row)->cells[0].text);
		return;
	}
}

/* The measures that are shown or gated, those of -F first. The inputs may lack some. */
static struct measure_list wanted_measures(const struct diff *diff)
{
	struct measure_list wanted = diff->options.measures;

	if (!wanted.count)
		wanted = usual_measures(diff->rows.sides[AFTER].sum.coverage.capabilities);
	vec_each(rule, &diff->rules)
		measure_list_add(&wanted, rule->measure);
	return wanted;
}

/* Keeps the measures that every run has, and warns if -F asked for another. */
static void choose_measures(struct diff *diff)
{
	const struct side *sides = diff->rows.sides;
	const uint32_t capabilities =
		sides[BEFORE].sum.coverage.capabilities & sides[AFTER].sum.coverage.capabilities;
	const struct measure_list wanted = wanted_measures(diff),
				  counts = measure_list_of("acquired,contended");
	struct comparison_options *options = &diff->rows.options;

	*options = diff->options;
	options->measures.count = 0;
	for (size_t i = 0; i < wanted.count; i++) {
		const struct measure *measure = wanted.items[i];

		if (every_row_knows(&sides[BEFORE].sum, measure) &&
		    every_row_knows(&sides[AFTER].sum, measure)) {
			measure_list_add(&options->measures, measure);
			continue;
		}
		if (measure == measure_find("wait_total") ||
		    measure_is_known(measure, capabilities))
			measure_list_add(&diff->unknown, measure);
		if (i < diff->options.measures.count)
			strlist_add(&diff->both.warnings,
				    "-F %s is left out: not every input can tell it",
				    measure->name);
	}
	diff->locks.options = *options;
	/* The counts show whether less work was done. */
	for (size_t i = 0; diff->explains && i < counts.count; i++)
		if (measure_is_known(counts.items[i], capabilities))
			measure_list_add(&diff->locks.options.measures, counts.items[i]);
}

static struct plan plan_of(const struct diff *diff, const struct query *query)
{
	struct plan plan = { *query, "--per-second",
			     .capabilities = HAS_LOCKS | (diff->per_second ? HAS_TIME : 0U) };
	const bool has_keys = diff->table.keys.count;
	struct table_request table = { diff->table, .measures = wanted_measures(diff) };

	table.spec.needs |= NEED_DISCARDED;
	table.spec.keys = has_keys ? diff->table.keys : key_list_of("class");
	vec_push(&plan.tables, table);
	table.spec.keys = has_keys ? diff->table.keys : key_list_of("class,caller,type");
	table.key_choice = KEYS_WITH_NAME;
	vec_push(&plan.tables, table);
	table.spec.keys = key_list_of("name");
	table.key_choice = KEYS_GIVEN;
	vec_push(&plan.tables, table);
	vec_push(&plan.tables, frames_request());
	table.key_choice = KEYS_OF_CALLERS;
	if (!has_keys)
		vec_push(&plan.tables, table);
	table.key_choice = KEYS_OF_OUTER_CALLERS;
	if (!has_keys && diff->is_for_people)
		vec_push(&plan.tables, table);
	if (diff->explains)
		gate_plan_evidence(&plan);
	return plan;
}

static void check_inputs(struct diff *diff, struct fail_on *rule)
{
	diff->limits.trusts_near_names = true;
	check_near_names(diff, &rule->doubts);
	vec_each(input, &diff->inputs) {
		const struct result *run = &input->result;

		input_quality_suffices(run, &diff->limits, &rule->doubts);
		if (table_has_measure(run->path, run->tables.items, rule->measure, &rule->doubts) &&
		    !comparison_find(&diff->locks, rule->measure))
			strlist_add(&rule->doubts, "%s is unknown for some of the locks",
				    rule->measure->name);
	}
}

/*
 * Runs of unequal length did the same work at another speed, or more work at the same speed. Only
 * the user knows which, so a verdict must hold for both.
 */
static void check_lengths(struct diff *diff)
{
	const uint64_t before = side_length_ns(&diff->locks.sides[BEFORE]),
		       after = side_length_ns(&diff->locks.sides[AFTER]);
	CLEANUP(comparison_free)
	struct comparison rates = { diff->locks.options, .follows_renames = true };

	if (diff->options.per || !before || !after ||
	    (double)max_u64(before, after) <= MAX_LENGTH_RATIO * (double)min_u64(before, after))
		return;

	AUTO_FREE char *remark =
		mem_printf("the runs differ in length, %s before and %s after; give the work that "
			   "they did with --per N,M or 'save --work', or use --per-second",
			   format_ns(before).text, format_ns(after).text);
	strlist_add(&diff->both.warnings, "%s", remark);
	if (!diff->rules.count)
		return;
	add_runs(diff, &rates, TABLE_OF_LOCKS, NULL, true);
	comparison_run(&rates);
	vec_each(rule, &diff->rules) {
		CLEANUP(fail_on_free)
		struct fail_on as_they_are = { rule->text, rule->measure, rule->relation,
					       rule->amount, .is_relative = rule->is_relative };
		CLEANUP(fail_on_free) struct fail_on per_second = as_they_are;

		/* An absolute limit is for a run as long as those before. */
		if (!rule->is_relative && rule->measure->adds_up)
			per_second.amount *= (double)NS_PER_S / (double)before;
		fail_on_apply(&as_they_are, &diff->locks, false);
		fail_on_apply(&per_second, &rates, false);
		if (fail_on_verdict(&as_they_are) != fail_on_verdict(&per_second))
			strlist_add(&rule->doubts,
				    "%s: the verdict is '%s' in all and '%s' per second: %s",
				    rule->text, verdict_name(fail_on_verdict(&as_they_are)),
				    verdict_name(fail_on_verdict(&per_second)), remark);
	}
}

static void mark_change(const struct fail_on *rule, struct change *change)
{
	change->breaks = change->breaks ? change->breaks : rule;
	/* A rule may be stricter than the threshold. */
	if (fails_on_rise(rule) &&
	    (change->verdict == CHANGE_SAME || change->verdict == CHANGE_UNCLEAR))
		change->verdict = CHANGE_WORSE;
}

static bool row_has_lock(struct comparison *rows, const struct change *row, const char *name)
{
	const size_t fields = rows->sides->sum.field_count;
	struct value cells[MAX_FIELDS] = { 0 };

	if (text_equal(row->name, name) || text_equal(row->cells[0].text, name))
		return true;
	memcpy(cells, row->cells, fields * sizeof(*cells));
	cells[fields] = value_text(name);
	return rows->parts.rows.count && rowset_field(&rows->parts, "name") == (int)fields &&
	       rowset_find(&rows->parts, cells);
}

/* Marks a failure, and the rows that have most of a failing lock's change. */
static void mark_failure(struct diff *diff, const struct fail_on *rule, struct change *failed,
			 bool is_of_locks)
{
	struct measured *rows = comparison_find(&diff->rows, rule->measure);
	double left = fabs(change_amount(failed)) / 2;

	mark_change(rule, failed);
	if (!failed->cells)
		mark_change(rule, &rows->total);
	for (size_t i = 0; is_of_locks && failed->cells && i < rows->changes.count; i++) {
		struct change *row = &rows->changes.items[i];
		const bool has_part = failed->hang_ns
					      ? row->hang_ns != 0
					      : change_amount(row) * change_amount(failed) > 0 &&
							(left > 0 || row->is_real);

		if (!has_part || !row_has_lock(&diff->rows, row, failed->name))
			continue;
		left -= fabs(change_amount(row));
		mark_change(rule, row);
		if (failed->name && !class_is_made_up(failed->name))
			row->name = failed->name;
	}
}

static void apply_rule(struct diff *diff, struct fail_on *rule)
{
	const struct key_list *by = &diff->table.keys;
	/* Rows by the name or the class alone would only repeat the locks. */
	const bool judges_rows =
		by->count > 1 || (by->count && by->items[0] != key_find("name") &&
				  !(by->items[0] == key_find("class") && diff->both.source->named));

	rule->is_applied = !rule->doubts.lines.count;
	if (!rule->is_applied)
		return;
	fail_on_apply(rule, &diff->locks, !judges_rows);
	if (judges_rows)
		fail_on_apply(rule, &diff->rows, true);
	/* More runs are not worth asking for once the rule is broken. */
	if (rule->failures.count)
		strlist_free(&rule->doubts);
	vec_each(failure, &rule->failures)
		mark_failure(diff, rule, failure->change, failure->comparison == &diff->locks);
}

struct error *diff_run(struct diff *diff, struct inputs *inputs, const struct query *query)
{
	CLEANUP(plan_free) struct plan plan = plan_of(diff, query);
	CLEANUP(strlist_free) struct strlist unlike = { 0 };
	const struct side *sides = diff->locks.sides;

	inputs->first_after = diff->before_count;
	TRY(query_each(inputs, &plan, keep_input, diff));
	take_work(diff);
	diff->locks.follows_renames = true;
	add_runs(diff, &diff->locks, TABLE_OF_LOCKS, NULL, diff->per_second);
	if (!sides[BEFORE].runs.count || !sides[AFTER].runs.count)
		return error_new("there is nothing to compare: no run %s could be used",
				 sides[BEFORE].runs.count ? "after" : "before");
	add_rows(diff);
	choose_measures(diff);
	comparison_run(&diff->locks);
	comparison_run(&diff->rows);

	vec_each(input, &diff->inputs)
		check_run(diff, &input->result, &diff->inputs.items->result, &unlike);
	check_symbols(diff, &unlike);
	diff->are_unlike = unlike.lines.count;
	strlist_add_all(&unlike, &inputs->left_out);
	if (!diff->rules.count)
		strlist_add_all(&diff->both.warnings, &unlike);
	if (stats_count_any(&diff->rows.sides[BEFORE].nameless) ||
	    stats_count_any(&diff->rows.sides[AFTER].nameless))
		strlist_add(&diff->both.warnings,
			    "some functions have no names, and addresses cannot be compared, so "
			    "their rows are merged; see 'lockscope help inputs' for symbols");
	check_lengths(diff);
	vec_each(rule, &diff->rules) {
		strlist_add_all(&rule->doubts, &unlike);
		check_inputs(diff, rule);
		apply_rule(diff, rule);
	}
	return NULL;
}

void diff_free(struct diff *diff)
{
	vec_each(rule, &diff->rules)
		fail_on_free(rule);
	vec_free(&diff->rules);
	vec_free(&diff->work);
	comparison_free(&diff->locks);
	comparison_free(&diff->rows);
	vec_each(input, &diff->inputs)
		result_free(&input->result);
	vec_free(&diff->inputs);
	metadata_free(&diff->both);
	for (size_t side = 0; side < SIDES; side++)
		for (size_t i = 0; i < EVIDENCE_TABLES; i++)
			rowset_free(&diff->by_name[side][i]);
}

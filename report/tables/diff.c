/* The document of `diff`: a row for each measure of each compared row, notes, and JUnit cases. */
#include "report/explain/explain.h"
#include "report/tables/gate.h"

#include <math.h>

#include "report/html/page.h"
#include "report/render/junit.h"
#include "report/tables/compose.h"

/* The figures of a change. */

/* NAN if the side lacks the row, but may have folded it into a remainder. */
static double median_of(const struct change *change, size_t side)
{
	return change->verdict == CHANGE_FOLDED && change->cells && !change->rows[side]
		       ? NAN
		       : change->sides[side].median;
}

static struct value known_change_pct(const struct change *change)
{
	return isnan(median_of(change, BEFORE) + median_of(change, AFTER))
		       ? VALUE_UNKNOWN
		       : value_if_finite(change_pct(change));
}

/* Half the range of a side's runs; not finite without several. */
static double spread_pct(const struct comparison *comparison, const struct change *change,
			 size_t side)
{
	const struct estimate *runs = &change->sides[side];

	return comparison->sides[side].runs.count < 2 ? NAN
						      : 50 * (runs->max - runs->min) / runs->median;
}

/* Adds a change's members for programs. "total" has fewer of them than a row `in_full`. */
static struct value change_value(struct value object, const struct comparison *comparison,
				 const struct measure *measure, const struct change *change,
				 bool in_full, struct arena *arena)
{
	const bool is_whole =
		measure->kind == MEASURE_TIME && !(comparison->options.per && measure->adds_up);
	const double before =
		is_whole ? floor(median_of(change, BEFORE)) : median_of(change, BEFORE);
	const double after = is_whole ? floor(median_of(change, AFTER)) : median_of(change, AFTER);
	const char *renamed =
		change->renamed ? row_label(&comparison->sides->sum, change->renamed->cells, arena)
				: NULL;

	if (in_full)
		value_set(arena, &object, "measure", value_text(measure->name));
	value_set(arena, &object, "before", value_real(before));
	value_set(arena, &object, "after", value_real(after));
	value_set(arena, &object, "change", value_real(after - before));
	value_set(arena, &object, "change_pct", known_change_pct(change));
	value_set(arena, &object, "before_spread_pct",
		  value_real(spread_pct(comparison, change, BEFORE)));
	value_set(arena, &object, "after_spread_pct",
		  value_real(spread_pct(comparison, change, AFTER)));
	value_set(arena, &object, "p_value", value_real(change->p_value));
	value_set(arena, &object, "verdict", value_text(change_verdict_name(change->verdict)));
	if (in_full) {
		value_set(arena, &object, "hang_ns",
			  change->hang_ns ? value_uint(change->hang_ns) : VALUE_UNKNOWN);
		value_set(arena, &object, "maybe_renamed", value_text(renamed));
	}
	value_set(arena, &object, "fails",
		  value_text(change->breaks ? change->breaks->text : NULL));
	return object;
}

/* The keys of change_value(), with every value unknown. */
static struct value unknown_change(const struct comparison *comparison, bool in_full,
				   struct arena *arena)
{
	struct value object = change_value(VALUE_EMPTY_OBJECT, comparison, measures,
					   &(struct change){ 0 }, in_full, arena);

	for (uint32_t i = 0; i < object.count; i++)
		object.members[i].value = VALUE_UNKNOWN;
	return object;
}

static struct value totals_value(struct arena *arena, const struct diff *diff)
{
	struct value totals = VALUE_EMPTY_OBJECT;

	vec_each(measured, &diff->rows.measured)
		value_set(arena, &totals, measured->measure->name,
			  change_value(VALUE_EMPTY_OBJECT, &diff->rows, measured->measure,
				       &measured->total, false, arena));
	/* An unknown measure keeps its key, since scripts look it up. */
	for (size_t i = 0; i < diff->unknown.count; i++)
		value_set(arena, &totals, diff->unknown.items[i]->name,
			  unknown_change(&diff->rows, false, arena));
	return totals;
}

/* The changes that the rules judge, for programs, whose rows are by caller. */
static struct value locks_value(struct arena *arena, const struct diff *diff)
{
	struct value list = VALUE_EMPTY_LIST;

	vec_each(shown, &diff->rows.measured) {
		vec_each(change, &comparison_find(&diff->locks, shown->measure)->changes) {
			struct value lock = VALUE_EMPTY_OBJECT;

			if (!change->matters && !change->breaks)
				continue;
			value_set(arena, &lock, "name", change->cells[0]);
			value_append(arena, &list,
				     change_value(lock, &diff->locks, shown->measure, change, true,
						  arena));
		}
	}
	return list;
}

/* The table. People get amounts as text, since the measures' units differ. */

static void add_columns_for_people(struct document *document, const struct comparison *comparison)
{
	const struct side *sides = comparison->sides;
	const struct column columns[] = {
		{ NULL, "measure", UNIT_WORD, FOR_PEOPLE, 0 },
		{ NULL, "before", UNIT_COUNT, FOR_PEOPLE, 0 },
		{ NULL, "spread", UNIT_COUNT,
		  sides[BEFORE].runs.count > 1 ? FOR_PEOPLE : FOR_NOBODY, 3 },
		{ NULL, "after", UNIT_COUNT, FOR_PEOPLE, 0 },
		{ NULL, "spread", UNIT_COUNT, sides[AFTER].runs.count > 1 ? FOR_PEOPLE : FOR_NOBODY,
		  3 },
		{ NULL, "change", UNIT_COUNT, FOR_PEOPLE, 2 },
		{ NULL, "%", UNIT_CHANGE, FOR_PEOPLE, 0 },
		{ NULL, "p", UNIT_COUNT, comparison->is_tested ? FOR_PEOPLE : FOR_NOBODY, 1 },
		{ NULL, "verdict", UNIT_WORD, FOR_PEOPLE, 0 },
	};

	document_add_columns(document, columns, COUNT_OF(columns));
}

static struct value amount_text(const char *plus, double amount, const struct measure *measure,
				struct arena *arena)
{
	if (isnan(amount))
		return VALUE_UNKNOWN;
	return value_text(arena_printf(arena, "%s%s",
				       amount > 0   ? plus
				       : amount < 0 ? "-"
						    : "",
				       limit_format(fabs(amount), measure->kind).text));
}

static void fill_for_people(struct value *cell, const struct comparison *comparison,
			    const struct measure *measure, const struct change *change,
			    struct arena *arena)
{
	*cell++ = value_text(measure->name);
	for (size_t side = 0; side < SIDES; side++) {
		const double spread = spread_pct(comparison, change, side);

		*cell++ = amount_text("", median_of(change, side), measure, arena);
		*cell++ = value_text(isfinite(spread) ? arena_printf(arena, "%.0f%%", spread) : "");
	}
	*cell++ = amount_text("+", median_of(change, AFTER) - median_of(change, BEFORE), measure,
			      arena);
	*cell++ = known_change_pct(change);
	*cell++ = value_text(
		change->p_value < 0.001 ? "<0.001" : arena_printf(arena, "%.3f", change->p_value));
	*cell = value_text(arena_printf(arena, "%s%s%s", change_verdict_name(change->verdict),
					change->hang_ns ? ", hangs" : "",
					change->breaks ? ", FAILS" : ""));
}

struct change_table {
	const struct diff *diff;
	const struct print_options *options;
	struct table_columns layout;
	struct printer *printer;
	bool has_names; /* a column for the lock's name follows those of the keys */
};

/* `keyed` has the cells of the key columns; without it, the row is the total. */
static void print_change(struct change_table *table, const struct comparison *comparison,
			 const struct measure *measure, const struct change *change,
			 const struct change *keyed)
{
	struct arena arena = { 0 };
	struct document *document = table->layout.document;
	struct value *cells = arena_alloc(&arena, document->columns.count, sizeof(*cells));
	size_t count = table->layout.sources.count;
	const bool is_caller = table->diff->groups_by_lock && comparison == &table->diff->rows;
	const char *label = !change->cells ? "(total)" : is_caller ? "" : change->cells[0].text;

	if (keyed)
		columns_read(&table->layout, keyed->rows[keyed->rows[AFTER] ? AFTER : BEFORE],
			     cells);
	for (size_t i = 0; !keyed && i < count; i++)
		if (document->columns.items[i].audience != FOR_PROGRAMS &&
		    document->columns.items[i].unit != UNIT_DETAIL) {
			cells[i] = value_text(label);
			label = "";
		}
	if (keyed && is_caller)
		cells[0] = value_text("");
	if (table->has_names)
		cells[count++] = value_text(change->cells ? change->name : "");
	if (table->diff->is_for_people)
		fill_for_people(cells + count, comparison, measure, change, &arena);
	else
		cells_of_object(cells + count, change_value(VALUE_EMPTY_OBJECT, comparison, measure,
							    change, true, &arena));
	printer_row(table->printer, cells);
	chart_change(document, table->options, comparison, measure, change);
	arena_free(&arena);
}

/* A row with nothing but intervals that were set aside is judged, and not shown. */
static bool is_shown(const struct change *change)
{
	return change->sides[BEFORE].max > 0 || change->sides[AFTER].max > 0 || change->breaks;
}

/* Prints a lock with its only caller, or else with those that changed most beneath it. */
static void print_lock(struct change_table *table, const struct measure *measure,
		       const struct change *lock)
{
	enum { MAX_CALLERS = 4 };
	const struct diff *diff = table->diff;
	const struct change *callers[MAX_CALLERS];
	size_t count = 0;

	vec_each(row, &comparison_find(&diff->rows, measure)->changes)
		if (count < MAX_CALLERS && is_shown(row) && text_equal(row->name, lock->name))
			callers[count++] = row;
	print_change(table, &diff->locks, measure, lock, count == 1 ? callers[0] : NULL);
	/* Under a new name, all callers would seem new. */
	for (size_t i = 0; count > 1 && !lock->renamed && i < count; i++)
		print_change(table, &diff->rows, measure, callers[i], callers[i]);
}

/* Prints the `max` largest changes of each measure, and every change that breaks a rule. */
static void print_changes(FILE *stream, const struct print_options *options,
			  struct document *document, const struct diff *diff, size_t max)
{
	const struct comparison *rows = &diff->rows,
				*top = diff->groups_by_lock ? &diff->locks : rows;
	const uint32_t traits = key_list_traits(&rows->sides->sum.keys);
	struct change_table table = { diff,
				      options,
				      { .document = document, .rowset = &rows->sides->sum },
				      .has_names = traits & KEY_OF_LOCK && !(traits & KEY_NAME) };
	size_t shown = 0, all = 0;

	columns_add_keys(&table.layout, false);
	/* For lockdep, the name only repeats the class, so people do not see it. */
	if (table.has_names)
		vec_push(&document->columns,
			 (struct column){ "name", "name", UNIT_NAME,
					  rows->parts.rows.count ? FOR_ALL : FOR_PROGRAMS, 4 });
	if (diff->is_for_people)
		add_columns_for_people(document, rows);
	else
		document_add_keys(document, unknown_change(rows, true, &document->arena));
	table.printer = printer_open(stream, options, document);
	for (size_t i = 0; i < rows->measured.count; i++) {
		const struct measured *measured = &top->measured.items[i];

		vec_each(change, &measured->changes) {
			all += is_shown(change);
			if (!is_shown(change) ||
			    ((size_t)(change - measured->changes.items) >= max && !change->breaks))
				continue;
			if (diff->groups_by_lock)
				print_lock(&table, measured->measure, change);
			else
				print_change(&table, top, measured->measure, change, change);
			shown++;
		}
		if (diff->is_for_people)
			print_change(&table, top, measured->measure, &measured->total, NULL);
	}
	compose_row_count(document, shown, all);
	printer_close(table.printer);
	vec_free(&table.layout.sources);
}

/* The notes. */

static void add_side(struct document *document, const struct side *side, const char *name)
{
	struct arena *arena = &document->arena;
	struct value object = VALUE_EMPTY_OBJECT, files = VALUE_EMPTY_LIST;
	size_t count = side->runs.count;
	AUTO_VEC text_buffer line = { 0 };

	vec_each(run, &side->runs)
		value_append(arena, &files, value_text(run->input->path));
	value_set(arena, &object, "runs", value_uint(count));
	value_set(arena, &object, "files", files);
	value_set(arena, &object, "label", value_text(side->metadata.label));
	value_set(arena, &object, "source", value_text(side->metadata.source->name));
	value_set(arena, &object, "quality", quality_value(arena, &side->metadata));
	value_set(arena, &document->head, name, object);

	text_printf(&line, "%s: ", name);
	if (side->metadata.label)
		text_printf(&line, "%s, ", side->metadata.label);
	text_printf(&line, "%zu run%s", count, plural(count));
	if (side_length_ns(side))
		text_printf(&line, " of %s%s", count > 1 ? "about " : "",
			    format_ns(side_length_ns(side)).text);
	if (side->metadata.recordings.items[0].kernel)
		text_printf(&line, ", Linux %s", side->metadata.recordings.items[0].kernel);
	strlist_add(&document->heading, "%s, %s events", text_of(&line),
		    side->metadata.source->name);
}

static const char *files_of(const struct side *side, struct arena *arena)
{
	const char *first = side->runs.items[0].input->path;

	return side->runs.count == 1
		       ? first
		       : arena_printf(arena, "%s and %zu more", first, side->runs.count - 1);
}

static void add_method(struct document *document, const struct comparison *comparison)
{
	const struct side *sides = comparison->sides;

	if (comparison->options.per)
		strlist_add(&document->totals, "Totals and counts are per %s.",
			    comparison->options.per);
	if (comparison->is_tested)
		strlist_add(
			&document->footnotes,
			"Medians, with half the range of the runs. p is corrected for the number "
			"of rows; a change with p over %g, or within %g%%, is 'same'.",
			SIGNIFICANCE, comparison->options.threshold_pct);
	else
		strlist_add(&document->footnotes,
			    "With so few runs, only a very large change is told from noise; any "
			    "other over %g%% is 'unclear'. "
			    "%d runs a side allow a test: %zu more before and %zu more after.",
			    comparison->options.threshold_pct, RUNS_TO_TEST,
			    RUNS_TO_TEST - min_u64(sides[BEFORE].runs.count, RUNS_TO_TEST),
			    RUNS_TO_TEST - min_u64(sides[AFTER].runs.count, RUNS_TO_TEST));
}

static void add_renames(struct document *document, const struct comparison *comparison)
{
	enum { MAX_RENAMES = 10 };
	const struct rowset *layout = &comparison->sides[BEFORE].sum;
	const size_t start = document->footnotes.lines.count;

	vec_each(measured, &comparison->measured)
		vec_each(change, &measured->changes)
			if (change->renamed && change->rows[AFTER] &&
			    document->footnotes.lines.count < start + MAX_RENAMES)
				strlist_add(
					&document->footnotes,
					"Renamed? '%s' is gone, and the new '%s' looks like it%s.",
					row_label(layout, change->renamed->cells, &document->arena),
					row_label(layout, change->cells, &document->arena),
					comparison->follows_renames
						? ", so they are compared as one lock"
						: "");
}

static void compose_comparison(struct document *document, const struct diff *diff)
{
	const struct comparison *comparison = &diff->rows;
	const struct metadata *both = &diff->both;
	const struct side *sides = comparison->sides;
	struct arena *arena = &document->arena;
	struct value *head = &document->head;
	size_t runs_needed = RUNS_TO_TEST;

	compose_inputs(document, "diff", both);
	strlist_free(&document->heading);
	strlist_add(&document->heading, "%s vs %s", files_of(&sides[BEFORE], arena),
		    files_of(&sides[AFTER], arena));
	value_set(arena, head, "by", keys_value(arena, &sides[BEFORE].sum.keys));
	add_side(document, &sides[BEFORE], "before");
	add_side(document, &sides[AFTER], "after");
	value_set(arena, head, "per", value_text(comparison->options.per));
	vec_each(rule, &diff->rules)
		runs_needed = max_u64(runs_needed, rule->runs_needed);
	value_set(arena, head, "runs_needed", value_uint(runs_needed));
	add_method(document, comparison);
	add_renames(document, diff->table.keys.count ? comparison : &diff->locks);
	compose_gate_quality(document, both);
	value_set(arena, head, "total", totals_value(arena, diff));
	value_set(arena, head, "locks", locks_value(arena, diff));
}

/* The verdict. */

static struct junit_case case_of(const struct fail_on *rule, struct failure judged,
				 enum verdict verdict, struct arena *arena)
{
	const struct value *cells = judged.change->cells;
	const char *label =
		cells ? row_label(&judged.comparison->sides->sum, cells, arena) : "total";

	return (struct junit_case){
		"diff", arena_printf(arena, "%s: %s", rule->text, label), verdict,
		change_sentence(judged.comparison, rule->measure, judged.change, arena)
	};
}

static bool has_failed(const struct fail_on *rule, const struct change *change)
{
	vec_each(failure, &rule->failures)
		if (failure->change == change)
			return true;
	return false;
}

/* A rule gets a case for each failure and doubt, for the total, and for each lock that matters. */
static void print_cases(struct report *report, const struct diff *diff, struct arena *arena)
{
	AUTO_VEC junit_cases cases = { 0 };

	vec_each(rule, &diff->rules) {
		struct measured *measured = comparison_find(&diff->locks, rule->measure);

		vec_each(failure, &rule->failures)
			vec_push(&cases, case_of(rule, *failure, VERDICT_FAIL, arena));
		vec_each(doubt, &rule->doubts.lines)
			vec_push(&cases, { "diff", rule->text, VERDICT_UNKNOWN, *doubt });
		for (size_t i = 0; rule->is_applied && i <= measured->changes.count; i++) {
			const struct failure lock = { &diff->locks, change_at(measured, i) };

			if ((!i || lock.change->matters) && !has_failed(rule, lock.change))
				vec_push(&cases, case_of(rule, lock, VERDICT_PASS, arena));
		}
	}
	junit_print(report->stream, report->print.redactor, "diff", &cases, &diff->both.warnings);
}

static enum verdict conclude_diff(struct report *report, const struct diff *diff,
				  struct document *document)
{
	enum { MAX_FAILURES = 10, MAX_IN_HEADLINE = 3 };
	CLEANUP(strlist_free) struct strlist failures = { 0 };
	CLEANUP(strlist_free) struct strlist doubts = { 0 };
	CLEANUP(strlist_free) struct strlist failing = { 0 };
	struct arena *arena = &document->arena;
	struct value let_through = VALUE_EMPTY_LIST;
	text_buffer passed = { 0 }, names = { 0 };
	size_t count = 0;

	vec_each(rule, &diff->rules) {
		vec_each(failure, &rule->failures) {
			if (count++ >= MAX_FAILURES)
				continue;
			strlist_add(&failures, "%s: %s", rule->text,
				    change_sentence(failure->comparison, rule->measure,
						    failure->change, arena));
			if (failure->change->cells || rule->failures.count == 1)
				strlist_add(
					&failing, "%s",
					change_label(failure->comparison, failure->change, arena));
		}
		strlist_add_all(&doubts, &rule->doubts);
		text_printf(&passed, "%s%s", passed.count ? " or " : "Passed: no lock breaks ",
			    rule->text);
	}
	if (count > MAX_FAILURES)
		strlist_add(&failures, "and %zu more", count - MAX_FAILURES);
	for (size_t i = 0; i < min_u64(failing.lines.count, MAX_IN_HEADLINE + 1); i++)
		text_printf(&names, "%s%s", i ? ", " : "",
			    i < MAX_IN_HEADLINE ? failing.lines.items[i] : "and more");

	const enum verdict verdict =
		gate_conclude(report, document, &failures, &doubts, text_finish(&passed, arena));
	const char *culprits = text_finish(&names, arena);
	if (verdict == VERDICT_FAIL)
		document->verdict = arena_printf(arena, "Failed: a regression in %s", culprits);
	vec_each(rule, &diff->rules) {
		vec_each(line, &rule->let_through.lines) {
			value_append(arena, &let_through, value_text(*line));
			if (verdict == VERDICT_PASS)
				strlist_add(&document->totals, "Let through: %s.", *line);
		}
	}
	value_set(arena, value_find(&document->head, "gate"), "let_through", let_through);
	return verdict;
}

struct error *report_diff(struct report *report, struct diff *diff, enum verdict *verdict)
{
	enum { ROWS_OF_EACH_MEASURE = 10 };
	CLEANUP(document_free)
	struct document document = { .if_empty = "The inputs have no measure in common." };

	diff->is_for_people = report_is_for_people(report) && report->print.format != FORMAT_JUNIT;
	diff->explains = diff->is_for_people && !report->print.quiet;
	diff->table = report_table(report, NULL).spec;
	diff->table.needs = charts_needs(&report->print);
	diff->options.measures = report->options->fields;
	TRY(diff_run(diff, report->inputs, report->query));
	compose_comparison(&document, diff);
	report_warn(report, &diff->both.warnings);
	*verdict = diff->rules.count ? conclude_diff(report, diff, &document) : VERDICT_PASS;
	if (diff->explains && !diff->are_unlike)
		explain_worst_change(&document, diff);
	report->before_output(report, false);
	if (report->print.format == FORMAT_JUNIT)
		print_cases(report, diff, &document.arena);
	else
		print_changes(report->stream, &report->print, &document, diff,
			      report_row_count(report, SIZE_MAX, ROWS_OF_EACH_MEASURE));
	return NULL;
}

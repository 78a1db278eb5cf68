/* The document of `check`, and the verdict that it shares with `diff`. */
#include "report/tables/gate.h"

#include "report/html/page.h"
#include "report/render/junit.h"
#include "report/tables/compose.h"

static void compose_check(struct document *document, const struct budget_check *check)
{
	bool is_batch = check->rule_results.count > check->budget->rules.count;
	const struct column columns[] = {
		{ "file", "file", UNIT_NAME, is_batch ? FOR_ALL : FOR_PROGRAMS, 0 },
		{ "rule", "rule", UNIT_NAME, FOR_ALL, 0 },
		{ "line", NULL, UNIT_ID, FOR_PROGRAMS, 0 },
		{ "measure", NULL, UNIT_WORD, FOR_PROGRAMS, 0 },
		{ "row", "worst row", UNIT_NAME, FOR_ALL, 2 },
		{ "matched", NULL, UNIT_COUNT, FOR_PROGRAMS, 0 },
		{ "value", NULL, UNIT_COUNT, FOR_PROGRAMS, 0 },
		{ "limit", NULL, UNIT_COUNT, FOR_PROGRAMS, 0 },
		{ NULL, "value", UNIT_COUNT, FOR_PEOPLE, 0 },
		{ NULL, "of limit", UNIT_PERCENT, FOR_PEOPLE, 1 },
		{ "verdict", "verdict", UNIT_WORD, FOR_ALL, 0 },
	};
	size_t counts[VERDICT_FAIL + 1] = { 0 };

	document_add_columns(document, columns, COUNT_OF(columns));
	compose_inputs(document, "check", &check->metadata);
	compose_gate_quality(document, &check->metadata);
	vec_each(result, &check->rule_results)
		counts[result->verdict]++;
	strlist_add(&document->totals, "%zu passed, %zu failed, %zu unknown", counts[VERDICT_PASS],
		    counts[VERDICT_FAIL], counts[VERDICT_UNKNOWN]);
}

static const char *sentence(const struct rule_result *result, struct arena *arena)
{
	const struct measure *measure = result->rule->measure;

	if (!result->matched)
		return "the rule matches no row";
	if (result->value.kind == VALUE_NULL)
		return arena_printf(arena, "%s is unknown", measure->name);

	const char *more = result->broken > 1 ? arena_printf(arena, " (%zu rows break the rule)",
							     result->broken)
					      : "";
	return arena_printf(arena, "%s%s of %s is %s%s", measure->name,
			    result->rule->is_per_work ? "/work" : "", result->label,
			    limit_format(value_number(result->value), measure->kind).text, more);
}

static void print_rule_result(struct printer *printer, const struct rule_result *result)
{
	const struct rule *rule = result->rule;
	double value = value_number(result->value);
	struct formatted shown = limit_format(value, rule->measure->kind);
	bool is_known = result->value.kind != VALUE_NULL;
	const struct value cells[] = {
		value_text(result->file),
		value_text(rule->text),
		value_uint(rule->line),
		value_text(rule->measure->name),
		value_text(rule->keys.count ? result->label : NULL),
		value_uint(result->matched),
		result->value,
		value_real(rule->limit),
		value_text(is_known ? shown.text : NULL),
		is_known && rule->limit > 0 ? value_real(100 * value / rule->limit) : VALUE_UNKNOWN,
		value_text(verdict_name(result->verdict)),
	};

	printer_row(printer, cells);
}

static void announce(struct strlist *lines, const char *prefix, const struct strlist *reasons)
{
	enum { MAX_LINES = 20 };
	const size_t count = reasons->lines.count;

	for (size_t i = 0; i < min_u64(count, MAX_LINES); i++)
		strlist_add(lines, "%s: %s", prefix, reasons->lines.items[i]);
	if (count > MAX_LINES)
		strlist_add(lines, "%s: and %zu more", prefix, count - MAX_LINES);
}

static bool is_in_alerts(const struct document *document, const char *reason)
{
	const char *cause = strstr(reason, ": ");

	vec_each(alert, &document->alerts.lines)
		if (cause && strncmp(*alert, reason, (size_t)(cause - reason)) == 0 &&
		    strstr(*alert, cause))
			return true;
	return false;
}

enum verdict gate_conclude(struct report *report, struct document *document,
			   const struct strlist *failures, const struct strlist *inconclusive,
			   const char *passed)
{
	static const char *const headlines[] = { "Passed", "Cannot judge", "Failed" };
	enum verdict verdict = failures->lines.count	   ? VERDICT_FAIL
			       : inconclusive->lines.count ? VERDICT_UNKNOWN
							   : VERDICT_PASS;
	struct arena *arena = &document->arena;
	struct value gate = VALUE_EMPTY_OBJECT;
	CLEANUP(strlist_free) struct strlist untold = { 0 };
	CLEANUP(strlist_free) struct strlist told = { 0 };
	struct strlist alerts = { 0 };

	value_set(arena, &gate, "verdict", value_text(verdict_name(verdict)));
	value_set(arena, &gate, "failures", lines_value(arena, failures));
	value_set(arena, &gate, "doubts", lines_value(arena, inconclusive));
	value_set(arena, &document->head, "gate", gate);

	announce(&told, "FAILED", failures);
	announce(&told, "Cannot judge", inconclusive);
	report->tell(report, "lockscope: ", &told);

	/* The alert of a partial recording has its reason, and a command too. */
	vec_each(reason, &inconclusive->lines)
		if (!is_in_alerts(document, *reason))
			strlist_add(&untold, "%s", *reason);
	announce(&alerts, "FAILED", failures);
	announce(&alerts, "Cannot judge", &untold);
	strlist_add_all(&alerts, &document->alerts);
	strlist_free(&document->alerts);
	document->alerts = alerts;
	document->verdict = headlines[verdict];
	if (verdict == VERDICT_PASS)
		strlist_add(&document->totals, "%s", passed);
	return verdict;
}

static void print_check_cases(struct report *report, const struct budget_check *check,
			      struct arena *arena)
{
	AUTO_VEC junit_cases cases = { 0 };

	vec_each(result, &check->rule_results) {
		const char *prefix = arena_printf(arena, "%s: ", result->file);
		text_buffer message = { 0 };

		text_add(&message, sentence(result, arena));
		vec_each(reason, &check->inconclusive.lines)
			if (result->verdict == VERDICT_UNKNOWN && text_starts_with(*reason, prefix))
				text_printf(&message, "; %s", *reason + strlen(prefix));
		vec_push(&cases, { result->file, result->rule->text, result->verdict,
				   text_finish(&message, arena) });
	}
	vec_each(line, &report->inputs->left_out.lines)
		vec_push(&cases, { "inputs", "is readable", VERDICT_UNKNOWN, *line });
	report->before_output(report, false);
	junit_print(report->stream, report->print.redactor, "check", &cases,
		    &check->metadata.warnings);
}

struct error *report_check(struct report *report, struct budget_check *check, enum verdict *verdict)
{
	enum { MAX_BREACHES = 1000 };
	CLEANUP(document_free) struct document document = { 0 };
	CLEANUP(strlist_free) struct strlist breaches = { 0 };

	check->explains = report_is_for_people(report) && report->print.format != FORMAT_JUNIT &&
			  !report->print.quiet;
	TRY(budget_check_run(check, report->inputs, report->query, charts_needs(&report->print)));
	compose_check(&document, check);
	report_warn(report, &check->metadata.warnings);
	vec_each(result, &check->rule_results)
		if (result->verdict == VERDICT_FAIL && breaches.lines.count < MAX_BREACHES)
			strlist_add(&breaches, "%s: %s: %s", result->file, result->rule->text,
				    sentence(result, &document.arena));
	*verdict = gate_conclude(report, &document, &breaches, &check->inconclusive,
				 "Within the budget.");
	if (*verdict == VERDICT_FAIL)
		document.verdict = "Failed: over the budget";
	explain_breaches(&document, check);
	if (report->print.format == FORMAT_JUNIT) {
		print_check_cases(report, check, &document.arena);
		return NULL;
	}

	struct printer *printer = report_printer(report, &document);
	bool for_people = report_is_for_people(report);

	/* People get the failures first, then the unknowns; programs get the budget's order. */
	for (int rank = for_people ? VERDICT_FAIL : VERDICT_PASS; rank >= VERDICT_PASS; rank--)
		vec_each(result, &check->rule_results)
			if (!for_people || (int)result->verdict == rank)
				print_rule_result(printer, result);
	chart_rule_results(&document, &report->print, check);
	printer_close(printer);
	return NULL;
}

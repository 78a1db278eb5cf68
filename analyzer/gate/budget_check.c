/* Judges inputs by a budget: a rule is a claim about each row that it matches, or might match. */
#include "analyzer/explain/guide.h"
#include "analyzer/gate/budget.h"

static bool row_matches(const struct rule *rule, const struct rowset *table, const struct row *row)
{
	for (size_t i = 0; rule->is_of_others && i < rule->budget->rules.count; i++) {
		const struct rule *own = &rule->budget->rules.items[i];

		if (!own->is_of_others && own->measure == rule->measure &&
		    key_list_equal(&own->keys, &rule->keys) && row_matches(own, table, row))
			return false;
	}
	return row_matches_patterns(table, row->cells, rule->patterns);
}

/* The state of checking one rule on one input. */
struct rule_scan {
	struct claim claim;
	struct subject subject;
	struct budget_check *check;
	struct rule_result result;
	double divisor;
};

static bool keeps_limit(const struct claim *claim, struct loads added)
{
	const struct rule_scan *scan = CONTAINER_OF(claim, struct rule_scan, claim);
	const struct rule *rule = scan->result.rule;

	/* An unlisted row breaks no rule, unless something was set aside that may be it. */
	if (scan->subject.patterns && loads_are_empty(added) && !added.waits.total_ns)
		return true;
	if (scan->subject.patterns && !relation_holds(0, rule->relation, rule->limit))
		return false;
	return relation_holds(subject_measure(&scan->subject, added) / scan->divisor,
			      rule->relation, rule->limit);
}

PRINTF_LIKE(2, 3) static void cannot_judge(struct rule_scan *scan, const char *format, ...)
{
	va_list arguments;

	if (scan->result.verdict != VERDICT_PASS)
		return;
	va_start(arguments, format);
	AUTO_FREE char *why = mem_vprintf(format, arguments);
	va_end(arguments);
	scan->result.verdict = VERDICT_UNKNOWN;
	strlist_add(&scan->check->inconclusive, "%s: %s", scan->result.file, why);
}

static void judge_subject(struct rule_scan *scan)
{
	CLEANUP(account_free) struct account account = { 0 };
	const struct rule *rule = scan->result.rule;

	subject_account(&scan->subject, &account);
	scan->claim.can_recover = rule->relation == RELATION_OVER ||
				  rule->relation == RELATION_AT_LEAST ||
				  (!rule->measure->adds_up && scan->subject.metadata->folding.keys);

	const struct answer answer = account_judge(&account, &scan->claim);
	const char *why = answer.why ? aside_text(answer.why, &account.arena) : NULL;

	/* What nothing bounds is about all rules, and is told once. */
	if (why && loads_are_unbounded(answer.why->most))
		cannot_judge(scan, "%s", why);
	else if (why)
		cannot_judge(scan, "line %zu could be broken, since %s", rule->line, why);
	if (answer.truth == CLAIM_FALSE) {
		scan->result.verdict = VERDICT_FAIL;
		scan->result.broken++;
	}
}

/* Judges a row, or for NULL the total, and keeps it for display if it is the worst so far. */
static void judge_row(struct rule_scan *scan, const struct row *row)
{
	struct rule_result *result = &scan->result;
	const struct rule *rule = result->rule;
	struct rowset *table = scan->subject.table;
	struct value value = gate_measure(table, row, rule->measure);

	if (value.kind == VALUE_NULL &&
	    !measure_lacks_releases(rule->measure, row ? &row->stats : &table->total,
				    &table->coverage)) {
		cannot_judge(scan, "%s is unknown for some of the locks that line %zu is about",
			     rule->measure->name, rule->line);
		return;
	}
	scan->subject.cells = row ? row->cells : NULL;
	judge_subject(scan);
	if (value.kind == VALUE_NULL)
		return;
	if (rule->is_per_work)
		value = value_real(value_number(value) / scan->divisor);
	if (result->value.kind != VALUE_NULL &&
	    (value_compare(value, result->value) == 0 ||
	     relation_holds(value_number(value), rule->relation, value_number(result->value))))
		return;
	result->value = value;
	result->label = row_label(table, scan->subject.cells, &scan->check->arena);
	stats_free(&result->stats);
	stats_merge(&result->stats, row ? &row->stats : &table->total);
}

/* A name in the table that a pattern without any match is near to, or NULL. */
static const char *near_name(const struct rule *rule, const struct rowset *table)
{
	for (size_t i = 0, at = 0; i < rule->keys.count;
	     at += key_field_count(rule->keys.items[i++])) {
		const struct key *key = rule->keys.items[i];
		struct suggestion near = { .typed = rule->patterns[i] };
		bool is_real = strcmp(key->name, "type") == 0 || guide_has_kernel_lock(near.typed);

		vec_each(row, &table->rows) {
			const struct value cell = (*row)->cells[at];

			is_real |= cell_is_folded(cell) || cell_matches(key, near.typed, cell);
			if (cell.kind == VALUE_TEXT &&
			    (!cell_is_made_up(key->fields, cell) || strchr(near.typed, '@')))
				suggest_lock_name(&near, cell.text);
		}
		if (!is_real && near.best)
			return near.best;
	}
	return NULL;
}

/* A rule that matches nothing passes only if its lock could have been seen. */
static void judge_no_match(struct rule_scan *scan)
{
	const struct rule *rule = scan->result.rule;
	const struct metadata *metadata = scan->subject.metadata;
	const struct source *source = metadata->source;
	const uint32_t types = types_of_patterns(scan->subject.table, rule->patterns);
	const char *near = near_name(rule, scan->subject.table);
	const struct aside unseen = { .cause = CAUSE_OUT_OF_SCOPE };
	bool is_unseen = !(types & ~metadata_unseen_types(metadata));

	for (size_t i = 0; i < rule->keys.count; i++) {
		const char *pattern = rule->patterns[i];

		if (key_names_lock(rule->keys.items[i]))
			is_unseen |= source->only_lock
					     ? !lock_name_matches(pattern, source->only_lock)
					     : source->user && guide_has_kernel_lock(pattern);
	}
	if (!types)
		cannot_judge(scan,
			     "line %zu names no type of lock; 'lockscope help filters' lists them",
			     rule->line);
	else if (is_unseen)
		cannot_judge(scan, "line %zu is out of scope, since %s", rule->line,
			     aside_text(&unseen, &scan->check->arena));
	/* Whether it is a typo depends on the other inputs. */
	if (near)
		metadata_add_empty_filter(
			&scan->check->metadata,
			(struct empty_filter){ rule->text, near, EMPTY_NEAR_NAME });
}

static void judge_rows(struct rule_scan *scan)
{
	const struct rule *rule = scan->result.rule;
	struct subject *subject = &scan->subject;

	for (size_t i = 0; i < rule->keys.count; i++)
		subject->is_one_of_many |= strpbrk(rule->patterns[i], "*?[") != NULL;

	vec_each(row, &subject->table->rows)
		scan->result.matched += row_matches(rule, subject->table, *row);
	if (!rule->is_of_others)
		subject->unnamed = rows_that_may_be(subject->metadata, subject->table,
						    rule->patterns, scan->result.matched);
	vec_each(row, &subject->table->rows)
		if (row_matches(rule, subject->table, *row))
			judge_row(scan, *row);

	if (!scan->result.matched && !rule->is_of_others)
		judge_no_match(scan);
	if (scan->result.matched && !subject->is_one_of_many)
		return;
	subject->cells = NULL;
	subject->patterns = rule->patterns;
	judge_subject(scan);
}

static struct rule_result judge(struct budget_check *check, const struct rule *rule,
				struct result *input, const struct account *account)
{
	struct rowset *table = &input->tables.items[rule->table];
	struct rule_scan scan = {
		{ ABOUT_MEASURE, .holds = keeps_limit },
		{ &input->metadata, account, table, .measure = rule->measure },
		check,
		{ input->path, rule, .capabilities = table->coverage.capabilities },
		rule->is_per_work ? input->metadata.work : 1,
	};

	if (scan.divisor <= 0)
		cannot_judge(&scan,
			     "line %zu needs the work that was done; store it with 'lockscope save "
			     "--work N'",
			     rule->line);
	if (!table_has_measure(input->path, table, rule->measure, &check->inconclusive))
		scan.result.verdict = VERDICT_UNKNOWN;
	scan.result.matched = !rule->keys.count || scan.result.verdict != VERDICT_PASS;
	if (scan.result.verdict != VERDICT_PASS)
		return scan.result;
	if (rule->keys.count)
		judge_rows(&scan);
	else
		judge_row(&scan, NULL);
	stats_free(&scan.subject.unnamed);
	return scan.result;
}

void budget_check_add(struct budget_check *check, struct result *result)
{
	CLEANUP(account_free) struct account account = { 0 };

	metadata_account(&result->metadata, &check->limits, &account);
	/* Of equally bad rows, the first by name is shown. */
	vec_each(table, &result->tables)
		rowset_sort(table, &(struct measure_list){ 0 }, false);
	vec_each(rule, &check->budget->rules)
		vec_push(&check->rule_results, judge(check, rule, result, &account));
	metadata_merge(&check->metadata, &result->metadata);
}

/* A name that matches in any input is no typo: its lock had no waits in the others. */
static void note_unmatched(struct budget_check *check, size_t index)
{
	const struct rule *rule = &check->budget->rules.items[index];
	const size_t rules = check->budget->rules.count;
	const char *near = NULL, *first = NULL;
	size_t count = 0;

	for (size_t at = index; at < check->rule_results.count; at += rules)
		if (!check->rule_results.items[at].matched && !count++)
			first = check->rule_results.items[at].file;
	/* A rule for every lock has no name to get wrong. */
	if (!count || rule->is_of_others ||
	    (!check->limits.strict && rule->keys.count == 1 && strcmp(rule->patterns[0], "*") == 0))
		return;
	vec_each(empty, &check->metadata.empty_filters)
		if (count * rules == check->rule_results.count &&
		    strcmp(empty->filter, rule->text) == 0)
			near = arena_printf(&check->arena, "; did you mean '%s'?", empty->reason);

	const bool is_doubt = near || check->limits.strict;
	for (size_t at = index; is_doubt && at < check->rule_results.count; at += rules)
		if (!check->rule_results.items[at].matched)
			check->rule_results.items[at].verdict = VERDICT_UNKNOWN;
	strlist_add(is_doubt ? &check->inconclusive : &check->metadata.warnings,
		    "the rule '%s' (line %zu) matches no row of %s%s%s", rule->text, rule->line,
		    first, count > 1 ? arena_printf(&check->arena, " and %zu more", count - 1) : "",
		    near ? near : "");
}

void budget_check_finish(struct budget_check *check)
{
	for (size_t i = 0; i < check->budget->rules.count; i++)
		note_unmatched(check, i);
}

static struct error *check_input(void *context, UNUSED size_t index, struct result *result)
{
	enum { MAX_KEPT = 5 };
	struct budget_check *check = context;
	size_t at = check->rule_results.count;

	budget_check_add(check, result);
	while (at < check->rule_results.count &&
	       check->rule_results.items[at].verdict != VERDICT_FAIL)
		at++;
	if (check->explains && at < check->rule_results.count && check->failed.count < MAX_KEPT) {
		vec_push(&check->failed, *result);
		*result = (struct result){ 0 };
	}
	return NULL;
}

struct error *budget_check_run(struct budget_check *check, struct inputs *inputs,
			       const struct query *query, uint32_t histograms)
{
	CLEANUP(plan_free) struct plan plan = { *query, "check", .capabilities = HAS_LOCKS };

	vec_each(by, &check->budget->tables)
		vec_push(&plan.tables,
			 { .spec = { .keys = *by, .needs = histograms | NEED_DISCARDED } });
	vec_each(rule, &check->budget->rules)
		measure_list_add(&plan.tables.items[rule->table].measures, rule->measure);
	if (check->explains) {
		gate_plan_evidence(&plan);
		plan.tables.count = check->budget->tables.count + EVIDENCE_INSTANCES;
	}
	TRY(query_each(inputs, &plan, check_input, check));
	budget_check_finish(check);
	strlist_add_all(&check->inconclusive, &inputs->left_out);
	return NULL;
}

void budget_check_free(struct budget_check *check)
{
	vec_each(rule_result, &check->rule_results)
		stats_free(&rule_result->stats);
	vec_free(&check->rule_results);
	vec_each(result, &check->failed)
		result_free(result);
	vec_free(&check->failed);
	strlist_free(&check->inconclusive);
	metadata_free(&check->metadata);
	arena_free(&check->arena);
}

/* The rules of --fail-on: parsing one, and judging a comparison by it. */
#include <math.h>

#include "analyzer/gate/diff.h"
#include "analyzer/summary/summary.h"

enum {
	/* A change of this many times the limit does not pass while it is nearly significant. */
	FAR_BEYOND = 3,
	MAX_LET_THROUGH = 3,
};

bool fails_on_rise(const struct fail_on *fail_on)
{
	return fail_on->relation == RELATION_OVER || fail_on->relation == RELATION_AT_LEAST;
}

static struct error *parse_limit(const char *text, struct fail_on *fail_on)
{
	bool falls = *text == '-';

	if (falls == fails_on_rise(fail_on))
		return error_new(
			"a rule names the change that fails: >+ for a rise, <- for a fall");
	text = after_spaces(text + (falls || *text == '+'));
	fail_on->is_relative = text_ends_with(text, "%");
	TRY(limit_parse(text, fail_on->is_relative ? MEASURE_PERCENT : fail_on->measure->kind,
			&fail_on->amount));
	fail_on->amount *= falls ? -1 : 1;
	return NULL;
}

/* Modifies `text`. */
static struct error *parse_rule(char *text, struct fail_on *fail_on)
{
	char *name = text + strspn(text, " \t"), *end = name + strcspn(name, " \t<>=");
	const char *limit = relation_scan(after_spaces(end), &fail_on->relation);

	if (!limit)
		return error_hint(error_new("it needs a measure, > and a change"),
				  "Quote it for the shell, as in --fail-on 'wait_total>+20%%'.");
	for (size_t length = strlen(text); length && strchr(" \t\r\n", text[length - 1]);)
		text[--length] = '\0';
	*end = '\0';
	TRY(measure_parse(name, &fail_on->measure));
	return parse_limit(after_spaces(limit), fail_on);
}

struct error *fail_on_parse(const char *text, struct fail_on *fail_on)
{
	AUTO_FREE char *copy = mem_strdup(text);

	*fail_on = (struct fail_on){ .text = text };
	return error_wrap(parse_rule(copy, fail_on), "'%s'", text);
}

static bool exceeds(const struct fail_on *fail_on, double before, double after, double times)
{
	double amount = after - before;

	return amount != 0 && relation_holds(fail_on->is_relative ? 100 * amount / before : amount,
					     fail_on->relation, times * fail_on->amount);
}

static bool change_exceeds(const struct fail_on *fail_on, const struct change *change, double times)
{
	return exceeds(fail_on, change->sides[BEFORE].median, change->sides[AFTER].median, times);
}

/* Judges the change with all that was set aside counted at its worst, or else at its best. */
static bool range_exceeds(const struct fail_on *fail_on, const struct change *change, bool at_worst)
{
	const struct range *ranges = change->ranges;

	return at_worst == fails_on_rise(fail_on)
		       ? exceeds(fail_on, ranges[BEFORE].low, ranges[AFTER].high, 1)
		       : exceeds(fail_on, ranges[BEFORE].high, ranges[AFTER].low, 1);
}

/* The state of judging one measure by one rule. */
struct judging {
	struct fail_on *fail_on;
	const struct comparison *comparison;
	const struct measured *measured;
	size_t larger; /* the side that is larger in a failing change */
	/* The sums of the real changes in the direction that fails, and in the other. */
	double toward, away;
};

/* Whether other rows lost what this one gained, as when a lock is split. */
static bool only_moved(const struct judging *judging, const struct change *change)
{
	const struct fail_on *fail_on = judging->fail_on;
	const struct change *total = &judging->measured->total;
	const size_t larger = judging->larger;

	if (!change->cells || change_exceeds(fail_on, total, 1))
		return false;
	if (!fail_on->measure->adds_up)
		return !change->rows[!larger] && total->weights[larger] <= total->weights[!larger];
	if (!judging->comparison->is_tested &&
	    total->sides[larger].median < total->sides[!larger].median)
		return true;
	/* Renumbered lambdas swap the names of nameless locks, and leave their sum as it was. */
	if (larger == AFTER && judging->away > 0 &&
	    (!change->name || class_is_made_up(change->name)))
		return !exceeds(fail_on, judging->away, judging->toward, 1);
	return judging->away > 0 && judging->away >= judging->toward;
}

/* Whether a change that is not known to be real would be a failure worth more runs. */
static bool needs_more_runs(const struct judging *judging, const struct change *change)
{
	const struct fail_on *fail_on = judging->fail_on;
	const struct change *total = &judging->measured->total;
	const double before = total->sides[BEFORE].median;

	if (judging->comparison->is_tested)
		return change->is_suspect && change_exceeds(fail_on, change, FAR_BEYOND);
	if (change->is_suspect)
		return true;
	if (!fail_on->measure->adds_up)
		return !fail_on->is_relative ||
		       100 * change_impact(judging->measured, change) >= fabs(fail_on->amount);
	return change_exceeds(fail_on, total, 1) &&
	       exceeds(fail_on, before, before + change_amount(change), 1);
}

/* Whether what was set aside is enough to fail a build, and could break the rule. */
static bool doubt_matters(const struct judging *judging, const struct change *change)
{
	const struct comparison_options *options = &judging->comparison->options;
	const struct measured *measured = judging->measured;
	const size_t larger = judging->larger;
	const double hidden = change->ranges[larger].high - change->sides[larger].median +
			      change->sides[!larger].median - change->ranges[!larger].low;

	return range_exceeds(judging->fail_on, change, true) && hidden > 0 &&
	       hidden * measured->divisor >= options->min_change[measured->measure->kind] &&
	       100 * hidden >= options->min_share_pct * measured->total.sides[larger].median;
}

const char *change_label(const struct comparison *comparison, const struct change *change,
			 struct arena *arena)
{
	const struct rowset *layout = &comparison->sides[BEFORE].sum;
	const char *label = row_label(layout, change->cells, arena);

	if (!change->cells)
		return "all locks";
	return change->renamed && comparison->follows_renames
		       ? arena_printf(arena, "%s (was %s)", label,
				      row_label(layout, change->renamed->cells, arena))
		       : label;
}

const char *change_sentence(const struct comparison *comparison, const struct measure *measure,
			    const struct change *change, struct arena *arena)
{
	const char *label = change_label(comparison, change, arena);
	const bool is_new = change->verdict == CHANGE_NEW,
		   is_bound = !change->rows[BEFORE] && change->cells &&
			      change->ranges[BEFORE].high > 0;
	text_buffer line = { 0 };

	if (change->hang_ns)
		return arena_printf(arena, "%s has a wait that never ended, after %s", label,
				    format_ns(change->hang_ns).text);
	text_printf(
		&line, "%s of %s went from %s%s to %s", measure->name, label,
		is_bound ? "at most " : "",
		limit_format(is_bound ? change->ranges[BEFORE].high : change->sides[BEFORE].median,
			     measure->kind)
			.text,
		limit_format(change->sides[AFTER].median, measure->kind).text);
	if (comparison->options.per && measure->adds_up)
		text_printf(&line, " per %s", comparison->options.per);
	if (isfinite(change_pct(change)))
		text_printf(&line, " (%+.1f%%)", change_pct(change));
	else if (is_new)
		text_add(&line, " (new)");
	return text_finish(&line, arena);
}

/* Why a change beyond the limit passes, or NULL if it does not. */
static const char *why_passed(const struct judging *judging, const struct change *change,
			      struct arena *arena)
{
	const struct comparison *comparison = judging->comparison;
	const double share = change_share_pct(judging->measured, change);

	if (share < comparison->options.min_share_pct)
		return arena_printf(arena, "it is %.2g%% of the total, under --min-share %g%%",
				    share, comparison->options.min_share_pct);
	if (!change->matters)
		return "the change is under --min-change";
	if ((change->is_real || change->is_suspect) && only_moved(judging, change))
		return "it only moved there from other locks";
	if (change->is_real || needs_more_runs(judging, change))
		return NULL;
	if (comparison->is_tested)
		return arena_printf(arena, "so is the noise of the runs (p %.2f)", change->p_value);
	return arena_printf(arena,
			    "the total stays within the limit, and judging so small a change takes "
			    "%d runs a side",
			    RUNS_TO_TEST);
}

/* Whether a row that mixes nameless locks or callers is large enough to hide a failure. */
static bool may_hide_change(const struct judging *judging, const struct change *change)
{
	const struct comparison_options *options = &judging->comparison->options;
	const struct rowset *layout = &judging->comparison->sides->sum;
	const struct measured *measured = judging->measured;
	bool lacks_names = false;

	for (size_t i = 0; change->rows[AFTER] && i < layout->field_count; i++)
		lacks_names |= layout->fields[i]->role == FIELD_IDENTIFIES &&
			       cell_lacks_name(layout->fields[i], change->cells[i]);
	return lacks_names &&
	       change->ranges[AFTER].high * measured->divisor >=
		       options->min_change[measured->measure->kind] &&
	       change_share_pct(measured, change) >= options->min_share_pct;
}

static void judge(const struct judging *judging, struct change *change, bool doubts_names)
{
	CLEANUP(arena_free) struct arena scratch = { 0 };
	struct fail_on *fail_on = judging->fail_on;
	const struct comparison *comparison = judging->comparison;
	const struct side *sides = comparison->sides;
	/* A remainder adds up many rows, so only the bounds of one row in it are judged. */
	const bool is_beyond =
		change_exceeds(fail_on, change, 1) && !folded_keys_of(&sides->sum, change->cells);
	const char *sentence = change_sentence(comparison, fail_on->measure, change, &scratch);
	const char *passed = is_beyond ? why_passed(judging, change, &scratch) : NULL;
	const bool is_wanting = is_beyond && !passed;

	if (change->hang_ns ||
	    (is_wanting && change->is_real && range_exceeds(fail_on, change, false))) {
		vec_push(&fail_on->failures, { comparison, change });
	} else if (is_wanting && !change->is_real) {
		const size_t runs =
			max_u64(runs_to_settle(change->sides[BEFORE], change->sides[AFTER]),
				min_u64(sides[BEFORE].runs.count, sides[AFTER].runs.count) + 1);

		fail_on->runs_needed = fail_on->runs_needed ? fail_on->runs_needed : runs;
		strlist_add(&fail_on->doubts,
			    "%s: %s, which may be noise; %zu runs a side would settle it",
			    fail_on->text, sentence, runs);
	} else if (change->is_in_doubt && (is_wanting || doubt_matters(judging, change))) {
		strlist_add(&fail_on->doubts, "%s: %s, but %s", fail_on->text, sentence,
			    aside_text(&change->doubt, &scratch));
	} else if (doubts_names && may_hide_change(judging, change)) {
		strlist_add(&fail_on->doubts,
			    "%s: %s, but that row mixes what has no names, and could hide a "
			    "change; see 'lockscope help inputs' for symbols",
			    fail_on->text, sentence);
	} else if (passed && fail_on->let_through.lines.count <
				     (change->matters || change->is_real ? MAX_LET_THROUGH : 1)) {
		strlist_add(&fail_on->let_through, "%s, but %s", sentence, passed);
	}
}

void fail_on_apply(struct fail_on *fail_on, const struct comparison *comparison, bool doubts_names)
{
	struct measured *measured = comparison_find(comparison, fail_on->measure);
	struct judging judging = { fail_on, comparison, measured,
				   .larger = fails_on_rise(fail_on) ? AFTER : BEFORE };

	if (!measured)
		return;
	vec_each(change, &measured->changes) {
		if ((!change->is_real && !change->is_suspect) || change->verdict == CHANGE_FOLDED)
			continue;
		if ((change_amount(change) > 0) == fails_on_rise(fail_on))
			judging.toward += fabs(change_amount(change));
		else
			judging.away += fabs(change_amount(change));
	}
	/* A renamed row that is not followed here is judged with its lock. */
	vec_each(change, &measured->changes)
		if (!change->renamed || comparison->follows_renames)
			judge(&judging, change, doubts_names);
	judge(&judging, &measured->total, false);
}

enum verdict fail_on_verdict(const struct fail_on *fail_on)
{
	if (fail_on->failures.count)
		return VERDICT_FAIL;
	return fail_on->doubts.lines.count ? VERDICT_UNKNOWN : VERDICT_PASS;
}

void fail_on_free(struct fail_on *fail_on)
{
	vec_free(&fail_on->failures);
	strlist_free(&fail_on->doubts);
	strlist_free(&fail_on->let_through);
}

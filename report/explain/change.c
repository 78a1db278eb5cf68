/* The causes in the locks that got worse or broke a budget, in the words of `explain`. */
#include "report/explain/explain.h"

#include "report/explain/text.h"
#include "report/tables/gate.h"

#define NOTABLE_RISE 1.2
enum { MAX_LOCKS = 5 };

static int severity_of(const struct measured *measured, const struct change *change, bool is_main)
{
	if (change->hang_ns)
		return 3;
	if (change->breaks)
		return 2;
	/* More waits are no regression unless they also cost more time. */
	if (!is_main && measured->measure->kind == MEASURE_COUNT)
		return 0;
	/* A new lock is no regression if it took over the waiting of another. */
	return change->verdict == CHANGE_WORSE ||
	       (change->verdict == CHANGE_NEW && change->matters && change->is_real &&
		change_amount(&measured->total) > 0);
}

static const struct row *row_named(const struct rowset *locks, const char *name)
{
	vec_each(row, &locks->rows)
		if (name && text_equal((*row)->cells[0].text, name))
			return *row;
	return NULL;
}

static double figure_of(const struct side *side, const struct row *row,
			const struct measure *measure)
{
	const double amount = row ? value_number(row_measure(&side->sum, row, measure)) : 0;

	return measure->adds_up ? amount / side->divisors : amount;
}

/* Says which of a lock's figures rose, and gives the others after them. */
static void add_figures(struct section *section, const struct comparison *locks,
			const struct change *lock, struct arena *arena)
{
	static const struct {
		const char *measure, *rose, *plain;
	} figures[] = {
		{ "hold_avg", "longer holds, on average from", "the mean hold from" },
		{ "acquired", "more acquisitions, from", "acquisitions from" },
		{ "contended", "more waits, from", "waits from" },
		{ "wait_avg", "longer waits, on average from", "the mean wait from" },
		{ "samples", "more samples, from", "samples from" },
	};
	text_buffer rose = { 0 }, others = { 0 };

	for (size_t i = 0; i < COUNT_OF(figures); i++) {
		const struct measure *measure = measure_find(figures[i].measure);
		const double before = figure_of(&locks->sides[BEFORE], lock->rows[BEFORE], measure);
		const double after = figure_of(&locks->sides[AFTER], lock->rows[AFTER], measure);

		if (after <= 0 || (before <= 0 && !measure->adds_up))
			continue;

		const bool has_risen = after > before * NOTABLE_RISE;
		text_buffer *text = has_risen ? &rose : &others;
		text_printf(text, "%s%s %s to %s", text->count ? "; " : "",
			    has_risen ? figures[i].rose : figures[i].plain,
			    limit_format(before, measure->kind).text,
			    limit_format(after, measure->kind).text);
	}
	section_add(section, "Rose", &rose, arena);
	section_add(section, "Did not", &others, arena);
}

/* Says who waited or held, where, and why. `told` is `all`, or the part that was added. */
static void add_tasks(struct section *section, const struct task_groups *told,
		      const struct task_groups *all, enum evidence_table table, struct arena *arena)
{
	AUTO_VEC text_buffer who = { 0 }, where = { 0 };
	text_buffer text = { 0 };

	if (told->table.rows.count) {
		add_who(&who, told, LISTED_IN_FULL);
		add_where(&where, told, table == EVIDENCE_WAITERS, LISTED_IN_FULL);
		text_printf(&text, "%s%s%s%s", told == all ? "" : "of what was added, ",
			    text_of(&who), who.count && where.count ? "; " : "", text_of(&where));
		if (stats_rare(&all->table.total)->inferred_ns > known_cost(all) / 2)
			text_add(&text, " (inferred)");
		section_add(section, table == EVIDENCE_WAITERS ? "Waiting" : "Holding", &text,
			    arena);
	}
	add_reasons(&text, told, TOLD_PCT,
		    told == all ? " of the waiting" : " of the added waiting");
	section_add(section, "Why", &text, arena);
}

static void add_growth(struct section *section, const struct diff *diff, const struct change *lock,
		       enum evidence_table table, struct arena *arena)
{
	const struct side *sides = diff->locks.sides;
	const char *old_name = lock->rows[BEFORE] ? lock->rows[BEFORE]->cells[0].text : lock->name;
	CLEANUP(task_groups_free)
	struct task_groups before = task_groups_of(&diff->by_name[BEFORE][table], old_name);
	CLEANUP(task_groups_free)
	struct task_groups after = task_groups_of(&diff->by_name[AFTER][table], lock->name);
	CLEANUP(task_groups_free)
	struct task_groups added =
		task_groups_growth(&before, &after, sides[AFTER].divisors / sides[BEFORE].divisors);

	add_tasks(section, &added, &after, table, arena);
}

/* Whether a lock gets a section: one each, and only the first few. */
static bool is_next_told(struct strlist *told, const char *name)
{
	const size_t count = told->lines.count;

	if (name && count < MAX_LOCKS)
		strlist_add(told, "%s", name);
	return told->lines.count > count;
}

static void explain_lock(struct document *document, const struct diff *diff,
			 const struct measure *measure, const struct change *lock,
			 const char *title)
{
	struct arena *arena = &document->arena;
	struct section section = { .title = arena_printf(
					   arena, "%s: %s", title,
					   change_sentence(&diff->locks, measure, lock, arena)) };

	if (row_named(&diff->by_name[AFTER][EVIDENCE_LOCKS], lock->name)) {
		add_figures(&section, &diff->locks, lock, arena);
		add_growth(&section, diff, lock, EVIDENCE_WAITERS, arena);
		add_growth(&section, diff, lock, EVIDENCE_HOLDERS, arena);
	}
	vec_push(&document->sections, section);
}

static const struct change *change_of(const struct comparison *locks, const char *measure,
				      const char *name)
{
	const struct measured *measured = comparison_find(locks, measure_find(measure));

	for (size_t i = 0; measured && i < measured->changes.count; i++)
		if (text_equal(measured->changes.items[i].name, name))
			return &measured->changes.items[i];
	return NULL;
}

/*
 * In a run of fixed length, the tasks behind a saturated lock cannot wait any more than they do. A
 * longer hold then shows as less work and the same waiting.
 */
static void note_less_work(struct document *document, const struct comparison *locks)
{
	const struct measured *waiting = comparison_find(locks, measure_find("wait_total"));
	const struct change *lock = NULL;

	if (!waiting || locks->options.per)
		return;
	vec_each(change, &waiting->changes)
		if (!lock || change->sides[AFTER].median > lock->sides[AFTER].median)
			lock = change;
	if (!lock || !lock->rows[BEFORE] || change_pct(lock) > 100 * (NOTABLE_RISE - 1) ||
	    change_pct(lock) < 100 * (1 / NOTABLE_RISE - 1))
		return;

	const struct change *acquired = change_of(locks, "acquired", lock->name);
	const struct change *count =
		acquired ? acquired : change_of(locks, "contended", lock->name);
	const double length = (double)side_length_ns(&locks->sides[AFTER]);
	const bool is_saturated = length > 0 && lock->sides[AFTER].median >= length;
	if (count && (acquired || is_saturated) && (count->is_real || count->is_suspect) &&
	    change_amount(count) < 0)
		strlist_add(&document->alerts,
			    "%s has about the same waiting for %.0f%% fewer %s: less work was "
			    "done, as when a hold gets longer in a run of fixed length. Compare "
			    "per unit of work, with --per N,M or 'save --work'.",
			    lock->name, -change_pct(count), acquired ? "acquisitions" : "waits");
	else if (is_saturated)
		strlist_add(&document->totals,
			    "On average %.1f tasks wait for %s. If that is all who can, and the "
			    "runs have a fixed length, a longer hold shows only as less work: give "
			    "the work with --per N,M or 'save --work'.",
			    lock->sides[AFTER].median / length, lock->name);
}

void explain_worst_change(struct document *document, const struct diff *diff)
{
	CLEANUP(strlist_free) struct strlist done = { 0 };
	const struct measured *worst_of = NULL;
	const struct change *worst = NULL;
	int worst_severity = 0;

	note_less_work(document, &diff->locks);
	/* The changes of a measure come largest first, and the first measure is the main one. */
	for (size_t i = 0; i < diff->rows.measured.count; i++) {
		const struct measured *measured = &diff->locks.measured.items[i];

		vec_each(lock, &measured->changes) {
			const int severity = severity_of(measured, lock, i == 0);

			if (severity > worst_severity) {
				worst_severity = severity;
				worst = lock;
				worst_of = measured;
			}
			if (lock->breaks && is_next_told(&done, lock->name))
				explain_lock(document, diff, measured->measure, lock,
					     "What changed");
		}
	}
	if (worst && !done.lines.count)
		explain_lock(document, diff, worst_of->measure, worst, "The worst regression");
}

/* The lock that a broken rule is about; for the total, the one with the most waiting. Or NULL. */
static const struct row *lock_of_breach(const struct rule_result *breach,
					const struct rowset *locks)
{
	const struct row *worst = NULL;

	if (breach->rule->keys.count)
		return row_named(locks, breach->label);
	vec_each(row, &locks->rows)
		if (breach->rule->measure->capabilities & (HAS_WAITS | HAS_SPIN) &&
		    row_waiting(*row) > row_waiting(worst))
			worst = *row;
	return worst;
}

void explain_breaches(struct document *document, const struct budget_check *check)
{
	CLEANUP(strlist_free) struct strlist done = { 0 };
	struct arena *arena = &document->arena;

	vec_each(input, &check->failed) {
		const struct rowset *tables = input->tables.items + check->budget->tables.count;

		vec_each(breach, &check->rule_results) {
			if (breach->verdict != VERDICT_FAIL || breach->file != input->path)
				continue;

			const struct row *lock = lock_of_breach(breach, &tables[EVIDENCE_LOCKS]);
			const char *name = lock ? lock->cells[0].text : NULL;

			if (!is_next_told(&done, name))
				continue;

			struct section section = { .title = arena_printf(arena, "Behind %s, in %s",
									 name, input->path) };
			for (enum evidence_table i = EVIDENCE_WAITERS; i <= EVIDENCE_HOLDERS; i++) {
				CLEANUP(task_groups_free)
				struct task_groups groups = task_groups_of(&tables[i], name);

				add_tasks(&section, &groups, &groups, i, arena);
			}
			if (section.lines.count)
				vec_push(&document->sections, section);
		}
	}
}

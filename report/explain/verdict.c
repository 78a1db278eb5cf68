/* The verdict of `explain`: whether locks matter, in which scope, and why that may be unknown. */
#include <math.h>

#include "report/explain/text.h"

/* The mean spin per queued waiter that no critical section should come near. */
#define STALLED_SPIN_NS (2 * NS_PER_MS)

enum { MAX_UNFINISHED = 3, NOTABLE_RECORDER_PCT = 10 };

static void add_unfinished(const struct rowset *locks, struct strlist *lines)
{
	AUTO_VEC text_buffer names = { 0 };
	size_t count = 0;

	vec_each(row, &locks->rows)
		if ((*row)->stats.open_waits.count && (*row)->cells[0].text &&
		    count++ < MAX_UNFINISHED)
			text_printf(&names, "%s%s", names.count ? ", " : " for ",
				    (*row)->cells[0].text);
	strlist_add(lines,
		    "There may be a hang: the end of a wait%s%s was not recorded; see the warning.",
		    text_of(&names), count > MAX_UNFINISHED ? " or others" : "");
}

static void add_amounts(text_buffer *text, const struct findings *findings,
			const struct evidence *evidence)
{
	const struct rowset *first = &evidence->sources.items[0].tables[EVIDENCE_LOCKS];

	if (!findings->cost_ns) {
		text_add(text, first->coverage.capabilities & HAS_WAITS
				       ? "nothing waited"
				       : "no CPU was seen spinning");
		return;
	}
	if (evidence->sources.items[0].source->estimated) {
		text_printf(text, "CPUs spun for an estimated %s",
			    format_ns(findings->cost_ns).text);
		if (findings->spin.pct > 0)
			text_printf(text, ", %s of %s", format_share(findings->spin.pct).text,
				    findings->spin.of);
		return;
	}
	text_printf(text, "tasks waited %s in all", format_ns(findings->cost_ns).text);
	if (findings->mean_waiters >= 100)
		text_printf(text, ", on average %s at a time",
			    format_count((uint64_t)fmin(findings->mean_waiters + 0.5, 1e18)).text);
	else if (findings->mean_waiters >= 0.1)
		text_printf(text, ", on average %.1f at a time", findings->mean_waiters);
	else if (findings->mean_waiters > 0)
		text_printf(text, ", %s of the time,",
			    format_share(100 * findings->mean_waiters).text);
	if (findings->mean_waiters < 0.1)
		text_printf(text, " and at most %s at a stretch",
			    format_ns(findings->longest_ns).text);
	if (findings->spin.pct >= 1 || (findings->spin.pct > 0 && findings->mean_waiters >= 0.1 &&
					findings->severity != LOCKS_MATTER))
		text_printf(text, "; spinning took %s of %s", format_share(findings->spin.pct).text,
			    findings->spin.of);
}

/* Opens an all-clear with what it covers, and returns the clause on what it does not, or "". */
static const char *add_all_clear(text_buffer *text, const struct findings *findings,
				 const struct evidence *evidence)
{
	const uint32_t limits = findings->account.limits;
	const char *only_lock = evidence->sources.items[0].source->only_lock;
	const char *where = limits & BIT(SCOPE_FILTERED)   ? "in what passed the recorder's filter"
			    : limits & BIT(SCOPE_ATTACHED) ? "in these tasks"
			    : limits & BIT(SCOPE_COMMAND)  ? "in this command"
							   : "in this recording";
	bool user = false, spinning = false, sleeping = false;

	vec_each(from, &evidence->sources) {
		const struct source *source = from->source;

		user |= source->user;
		if (source->user || source->only_lock)
			continue;
		sleeping |= !source->estimated;
		spinning |= source->estimated ||
			    (!source->sleeps_only &&
			     !(findings->account.unseen_types & BIT(TYPE_SPINLOCK)));
	}
	if (user && spinning && sleeping) {
		text_printf(text, "Locks do not matter %s: ", where);
		return "";
	}
	if (user) {
		text_printf(text, "The program's locks do not matter %s: ", where);
		return spinning || sleeping
			       ? ""
			       : "; the kernel's are not covered ('lockscope recipe app')";
	}
	if (spinning && !sleeping) {
		text_printf(text, "Spinning does not matter %s: ", where);
		return "; a profile does not see tasks that sleep on a lock ('lockscope recipe')";
	}
	if (!sleeping) {
		text_printf(text, "%s, the only lock recorded, does not matter %s: ",
			    strchr(only_lock, '.') ? strchr(only_lock, '.') + 1 : only_lock, where);
		return "";
	}
	text_printf(text, "%s do not matter %s: ",
		    spinning ? "Kernel locks" : "The kernel's sleeping locks", where);
	return "; a program's own locks are not covered ('lockscope recipe user')";
}

/* Opens the verdict's sentence, and returns the clause that closes it. */
static const char *add_judgement(text_buffer *text, const struct findings *findings,
				 const struct evidence *evidence, bool is_selection,
				 struct arena *arena)
{
	const struct aside *why = findings->why;

	switch (findings->severity) {
	case LOCKS_HANG:
		text_add(text, "Counting that, ");
		break;
	case LOCKS_MAY_HANG:
		text_add(text, "Apart from that, ");
		break;
	case LOCKS_MATTER:
		text_add(text, "Locks matter here: ");
		break;
	case LOCKS_DO_NOT_MATTER:
		if (!is_selection)
			return add_all_clear(text, findings, evidence);
		text_add(text, "The selected waits do not matter: ");
		break;
	case LOCKS_UNJUDGED:
		text_printf(text, "Whether locks matter cannot be told, since %s. ",
			    aside_what(why, arena));
		/* The alert of a partial recording has the remedy, with a command. */
		if (causes[why->cause].remedy &&
		    !(account_partial(&findings->account) & BIT(why->cause)))
			text_printf(text, "%s. ", causes[why->cause].remedy);
		text_add(text, "In what it shows, ");
		break;
	}
	return "";
}

static void note_stalled_cpus(const struct findings *findings, struct strlist *lines)
{
	for (size_t i = 0; i < findings->notable; i++) {
		const struct finding *finding = &findings->list.items[i];
		uint64_t mean = finding_measure(finding, "wait_avg").uint;

		if (finding->from->source->user ||
		    value_number(finding_measure(finding, "spin_pct")) < 1 ||
		    mean / max_u64(finding->row->stats.waiters_max, 1) < STALLED_SPIN_NS ||
		    finding->row->stats.wait_types != BIT(TYPE_SPINLOCK))
			continue;
		strlist_add(lines,
			    "Spins on %s average %s, not microseconds. That suggests stalled CPUs: "
			    "in a guest, check the steal time.",
			    finding->name, format_ns(mean).text);
		return;
	}
}

/* Folded stacks have no duration, so the locks' share of all weight is all that they tell. */
static bool add_weights_verdict(const struct evidence *evidence, struct strlist *lines)
{
	const struct source_evidence *first = evidence->sources.items;
	const struct rowset *locks = &first->tables[EVIDENCE_LOCKS];
	uint64_t weight = 0;

	vec_each(source, &evidence->sources) {
		const struct rowset *own = &source->tables[EVIDENCE_LOCKS];

		if (!(own->coverage.capabilities & HAS_WEIGHTS))
			return false;
		weight = add_u64(weight, cost_of(own, &own->total));
	}
	strlist_add(lines, "%s of %s. Folded stacks give no times%s.",
		    weight ? format_share(percent_of(weight, evidence->metadata.samples)).text
			   : "None",
		    first->source->estimated ? "the CPU time in these stacks is spinning on locks"
					     : "the time off the CPU is sleep on locks",
		    locks->coverage.capabilities & HAS_SPIN ? ", and a profile no sleeping" : "");
	vec_each(aside, &evidence->metadata.account.aside)
		if (aside->cause == CAUSE_UNLISTED_LOCK && aside->note)
			strlist_add(lines, "But %s. %s.", aside->note, causes[aside->cause].remedy);
	return true;
}

static void add_main_verdict(const struct findings *findings, const struct evidence *evidence,
			     bool is_selection, struct strlist *lines)
{
	CLEANUP(arena_free) struct arena scratch = { 0 };
	AUTO_VEC text_buffer text = { 0 };
	const struct source_evidence *first = evidence->sources.items;
	const double recorder_pct = percent_of(findings->recorder_ns, findings->cost_ns);

	if (findings->severity == LOCKS_HANG)
		add_hang_verdict(findings, lines);
	if (findings->severity == LOCKS_MAY_HANG)
		add_unfinished(&first->tables[EVIDENCE_LOCKS], lines);
	if (!findings->cost_ns && !cost_is_time(&first->tables[EVIDENCE_LOCKS])) {
		strlist_add(lines, "Whether locks matter cannot be told, since the lengths of "
				   "waits are unknown.");
		return;
	}

	const char *rest = add_judgement(&text, findings, evidence, is_selection, &scratch);
	add_amounts(&text, findings, evidence);
	strlist_add(lines, "%s%s.", text_of(&text), rest);
	if (findings->severity == LOCKS_MATTER && recorder_pct >= NOTABLE_RECORDER_PCT)
		strlist_add(lines, "About %s of that is the recorder's own cost; %s",
			    format_share(recorder_pct).text,
			    "a CPU profile disturbs less ('lockscope recipe profile').");
	note_stalled_cpus(findings, lines);
	/* A command that the recorder started had no time to hang before. */
	if (findings->severity == LOCKS_DO_NOT_MATTER && !first->source->user && !is_selection &&
	    findings->account.limits != BIT(SCOPE_COMMAND))
		strlist_add(lines, "Tasks that hung before the recording began leave no event: see "
				   "'lockscope recipe hang'.");
}

void explain_verdict(const struct findings *findings, const struct evidence *evidence,
		     bool is_selection, struct strlist *lines)
{
	AUTO_VEC text_buffer hosts = { 0 };

	if (!add_dumps_verdict(findings, evidence, lines) && !add_weights_verdict(evidence, lines))
		add_main_verdict(findings, evidence, is_selection, lines);
	if (findings->hosts.hosts.count) {
		add_hosts(&hosts, &findings->hosts);
		strlist_add(lines, "Locks hurt %s.", text_of(&hosts));
	}
	if (evidence->fleet.lacks_locks && findings->hosts.hurt)
		strlist_add(lines, "A merged summary has only each host's total; for single locks, "
				   "give the hosts' own.");
}

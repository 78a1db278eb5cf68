#include <math.h>

#include "report/explain/text.h"

/* Lists of the largest few tasks, callers and entries. */

enum {
	LISTED_PCT = 2,	 /* of the waiting: smaller groups of tasks are not listed */
	TELLING_PCT = 5, /* of the waiting: if the holders explain less, none is listed */
	SHORT_LINE = 100,
};

void section_add(struct section *section, const char *label, text_buffer *text, struct arena *arena)
{
	if (text->count)
		vec_push(&section->lines, { label, .text = text_finish(text, arena) });
	else
		vec_free(text);
}

struct formatted format_share(double percent)
{
	struct formatted out = { "<0.1%" };

	if (percent >= 0.1)
		snprintf(out.text, sizeof(out.text), "%.*f%%",
			 percent < 0.95 || (percent >= 99.5 && percent < 99.95), percent);
	return out;
}

static bool is_weighted(const struct rowset *table)
{
	return table->coverage.capabilities & HAS_WEIGHTS;
}

void add_amount(text_buffer *text, const struct finding *finding)
{
	const bool are_samples = finding->table->coverage.capabilities & HAS_SAMPLE_COUNTS;

	if (cost_is_time(finding->table))
		text_add(text, format_ns(finding->cost).text);
	else if (is_weighted(finding->table))
		text_printf(text, "weight %s", format_count(finding->cost).text);
	else
		text_add(text, counted(finding->cost, are_samples ? "sample" : "wait").text);
}

static bool is_listed(const struct task_groups *groups, const struct row *group, size_t listed,
		      size_t most)
{
	return !listed ||
	       (listed < most && percent_of(group_cost(group), groups->cost) >= LISTED_PCT);
}

/* The cells of groups by "cgroup,comm,entry", or by the first two of those keys. */
enum { CGROUP, COMM, ENTRY };

static int by_comm(const void *left, const void *right)
{
	return value_compare((*(struct row *const *)left)->cells[COMM],
			     (*(struct row *const *)right)->cells[COMM]);
}

static bool is_of_family(const char *comm, const char *first)
{
	size_t length = comm_family_length(first);

	return comm && length && comm_family_length(comm) == length &&
	       strncmp(comm, first, length) == 0;
}

/* Renames both "worker-1" and "worker-2" to "worker-*". Sorting makes them neighbours. */
static void fold_families(struct rowset *table)
{
	struct row **rows = table->rows.items;

	vec_sort(&table->rows, by_comm);
	for (size_t first = 0, end; first < table->rows.count && rows[first]->cells[COMM].text;
	     first = end) {
		const char *comm = rows[first]->cells[COMM].text;

		for (end = first + 1;
		     end < table->rows.count && is_of_family(rows[end]->cells[COMM].text, comm);)
			end++;
		if (strcmp(rows[end - 1]->cells[COMM].text, comm) == 0)
			continue;
		comm = arena_printf(&table->arena, "%.*s*", (int)comm_family_length(comm), comm);
		for (size_t i = first; i < end; i++)
			rows[i]->cells[COMM] = value_text(comm);
	}
}

struct task_groups group_for_people(const struct task_groups *groups)
{
	static const char *const interrupts[] = { "hardirq", "softirq", "nmi", NULL };
	CLEANUP(task_groups_free)
	struct task_groups tasks = task_groups_by(groups, "cgroup,comm,entry");

	vec_each(row, &tasks.table.rows) {
		struct value *cells = (*row)->cells;

		/* An interrupt is unrelated to the task that it lands on, and to its cgroup. */
		if (cells[ENTRY].text && text_matches_any(interrupts, cells[ENTRY].text)) {
			cells[COMM] = value_text("interrupts");
			cells[CGROUP] = VALUE_UNKNOWN;
		} else if (cells[COMM].text && text_starts_with(cells[COMM].text, "swapper")) {
			cells[COMM] = value_text("idle CPUs");
		}
		if (text_equal(cells[CGROUP].text, "/"))
			cells[CGROUP] = VALUE_UNKNOWN;
	}
	fold_families(&tasks.table);
	return task_groups_by(&tasks, "cgroup,comm");
}

static void add_members(text_buffer *text, const struct task_groups *tasks, const char *cgroup,
			size_t most)
{
	size_t listed = 0;

	vec_each(row, &tasks->table.rows) {
		const char *comm = (*row)->cells[COMM].text;

		if (!comm || !text_equal((*row)->cells[CGROUP].text, cgroup))
			continue;
		if (listed == most) {
			text_add(text, ", ...");
			break;
		}
		text_printf(text, "%s%s", listed++ ? ", " : " (", comm);
	}
	text_add(text, listed ? ")" : "");
}

void add_who(text_buffer *text, const struct task_groups *groups, size_t most)
{
	CLEANUP(task_groups_free) struct task_groups tasks = group_for_people(groups);
	CLEANUP(task_groups_free) struct task_groups folded = task_groups_by(&tasks, "cgroup,comm");
	size_t listed = 0;

	vec_each(row, &folded.table.rows)
		if ((*row)->cells[CGROUP].text)
			(*row)->cells[COMM] = VALUE_UNKNOWN;

	CLEANUP(task_groups_free) struct task_groups sums = task_groups_by(&folded, "cgroup,comm");
	vec_each(row, &sums.table.rows) {
		const char *cgroup = (*row)->cells[CGROUP].text;
		const char *name = cgroup ? cgroup : (*row)->cells[COMM].text;

		if (!name || !is_listed(&sums, *row, listed, most))
			continue;
		text_printf(text, "%s%s %s", listed++ ? ", " : "", name,
			    format_share(percent_of(group_cost(*row), sums.cost)).text);
		if (cgroup)
			add_members(text, &tasks, cgroup, most < LISTED_IN_FULL ? 1 : most);
	}
}

void add_largest(text_buffer *text, const struct task_groups *groups, const char *key,
		 const char *before, size_t most)
{
	CLEANUP(task_groups_free) struct task_groups sums = task_groups_by(groups, key);
	size_t listed = 0;

	vec_each(row, &sums.table.rows) {
		if (!(*row)->cells[0].text || !is_listed(&sums, *row, listed, most) ||
		    percent_of(group_cost(*row), known_cost(&sums)) < LISTED_PCT)
			continue;
		text_printf(text, "%s%s", listed++ ? ", " : before, (*row)->cells[0].text);
		if (group_cost(*row) < sums.cost)
			text_printf(text, " %s",
				    format_share(percent_of(group_cost(*row), sums.cost)).text);
	}
}

void add_where(text_buffer *text, const struct task_groups *groups, bool with_entries, size_t most)
{
	size_t start = text->count;

	add_largest(text, groups, "caller", "in ", most);
	if (with_entries)
		add_largest(text, groups, "entry", text->count > start ? "; via " : "via ", most);

	CLEANUP(arena_free) struct arena scratch = { 0 };
	const char *function = program_function(groups, &scratch);
	if (function && most > 1 &&
	    !text_equal(function, task_groups_leader(groups, "caller", 0, &scratch)))
		text_printf(text, "%sfrom %s", text->count > start ? "; " : "", function);
}

void add_hosts(text_buffer *text, const struct host_ranking *ranking)
{
	const size_t count = ranking->hosts.count;

	text_add(text, ranking->is_by_file ? "in " : "on ");
	if (ranking->hurt == count || !ranking->hurt)
		text_add(text, ranking->hurt ? "all" : "none of the");
	else
		text_printf(text, "%s%zu of", ranking->hurt * 2 <= count ? "only " : "",
			    ranking->hurt);
	text_printf(text, " %zu %s", count, ranking->is_by_file ? "files" : "hosts");
	for (size_t i = 0; i < min_u64(count, LISTED_IN_FULL) && ranking->hosts.items[i].cost_ns;
	     i++) {
		const struct host_load *host = &ranking->hosts.items[i];

		text_printf(
			text, "%s %s (%s%s)",
			!i	 ? "; the worst is"
			: i == 1 ? ", then"
				 : " and",
			host->name,
			format_ns((uint64_t)fmin(host_mean_waiters(host) * NS_PER_S, 1e18)).text,
			i ? "" : " of waiting a second");
	}
}

/* The title, and the lines on contention. */

static bool has_one_instance(const struct finding *finding)
{
	return finding->busiest && cell_of(finding->table, finding->row, "instances").uint == 1;
}

static void add_instances(text_buffer *text, const struct finding *finding)
{
	struct value instances = cell_of(finding->table, finding->row, "instances");

	if (has_one_instance(finding))
		text_add(text, ", on one instance");
	else if (finding->busiest)
		text_printf(
			text, ", %s of that on the busiest of %s instances",
			share_of_cost(finding, cost_of(finding->table, &finding->busiest->stats))
				.text,
			format_count(instances.uint).text);
}

static void add_title(text_buffer *text, const struct finding *finding)
{
	const struct source *source = finding->from->source;
	const struct rowset *table = finding->table;

	text_add(text, finding->name);
	if (finding->type && !class_is_made_up(finding->name))
		text_printf(text, " (%s)", finding->type);
	text_add(text, ": ");
	if (finding->is_hang)
		add_hang_title(text, finding);
	else if (finding->from->is_extra && !cost_is_time(table))
		text_add(text, source->seen_by);
	else
		text_printf(text, "%s of the %s", format_share(finding->share_pct).text,
			    source->estimated && !finding->from->is_extra ? "spinning"
			    : cost_is_time(table) || is_weighted(table)	  ? "waiting"
									  : "waits");
}

static void add_estimate(text_buffer *text, const struct finding *finding)
{
	const uint64_t samples = finding_amount(finding, "samples");

	if (cost_is_time(finding->table))
		text_printf(text, "about %s of CPU time, estimated from ",
			    format_ns(finding->cost).text);
	text_add(text, counted(samples, "sample").text);
	if (samples > 3)
		text_printf(text, " (give or take %s)",
			    format_share(sampling_error_pct((double)samples)).text);
	else
		text_add(text, ", too few to be sure");
}

static void add_cost(text_buffer *text, const struct finding *finding)
{
	const struct stats *stats = &finding->row->stats;
	const uint64_t count = stats->waits.count + stats->open_waits.count;

	if (finding->from->source->estimated && !is_weighted(finding->table)) {
		add_estimate(text, finding);
		return;
	}
	add_amount(text, finding);
	if (!cost_is_time(finding->table)) {
		text_add(text, is_weighted(finding->table) ? "" : " of unknown length");
		return;
	}
	text_printf(text, " in %s", counted(count, "wait").text);
	if (stats->open_waits.count)
		text_printf(text, " (%s unfinished)", format_count(stats->open_waits.count).text);
	if (count > 1)
		text_printf(text, ", the longest %s",
			    format_ns(max_u64(stats->waits.max, stats->open_waits.max)).text);
}

static void add_clause(text_buffer *text, const char *clause)
{
	if (*clause)
		text_printf(text, "%s%s", text->count ? "; " : "", clause);
}

/* The brief form is one line, with the two largest groups of tasks and the largest caller. */
static void add_groups(struct draft *draft, const char *label, const struct task_groups *groups,
		       bool with_entries, const char *remark)
{
	AUTO_VEC text_buffer where = { 0 };

	add_who(&draft->text, groups, draft->is_brief ? 2 : LISTED_IN_FULL);
	add_where(&where, groups, with_entries, draft->is_brief ? 1 : LISTED_IN_FULL);
	if (draft->is_brief || !draft->text.count ||
	    draft->text.count + where.count + strlen(remark) <= SHORT_LINE) {
		add_clause(&draft->text, text_of(&where));
		where.count = 0;
	}
	add_clause(&draft->text, remark);
	end_line(draft, label);
	add_clause(&draft->text, text_of(&where));
	end_line(draft, NULL);
}

static void add_waiters(struct draft *draft)
{
	const struct finding *finding = draft->finding;
	const bool are_counts =
		finding->from->source->sums_only && finding->waiters.table.rows.count;

	add_groups(draft, "Waiting", &finding->waiters, true,
		   are_counts ? "shares of the number of waits" : "");
}

/* How sure the holders are; "" if they were measured. */
static const char *evidence_remark(const struct finding *finding, bool is_brief)
{
	const struct task_groups *holders = &finding->holders;
	const double inferred =
		percent_of(stats_rare(&holders->table.total)->inferred_ns, known_cost(holders));

	if (only_got_it_last(finding))
		return is_brief ? "only got it last"
				: "only the last known to have got it, and it may have been free";
	if (holders_evidence(holders) == HOLDER_RELEASER)
		return "seen to release it, but another task may have taken it";
	if (holders_evidence(holders) == HOLDER_OR_OUTSIDER)
		return is_brief ? "perhaps an unrecorded task"
				: "inferred, so it may have been a task outside the recording";
	if (holders_evidence(holders) == HOLDER_READER)
		return is_brief ? "perhaps one of several"
				: "the last to release it, perhaps one of several";
	return inferred >= NEARLY_ALL_PCT ? "inferred" : inferred >= 1 ? "partly inferred" : "";
}

/* Shares are of the lock's whole waiting, so that a holder of 2% does not pass for the culprit. */
static void add_holders(struct draft *draft)
{
	const struct finding *finding = draft->finding;
	const struct task_groups *holders = &finding->holders;
	const uint64_t known = known_cost(holders);
	const bool was_released = holders_evidence(holders) == HOLDER_RELEASER;
	const bool with_entries =
		!draft->is_brief &&
		!text_equal(task_groups_leader(holders, "entry", 0, draft->arena),
			    task_groups_leader(&finding->waiters, "entry", 0, draft->arena));
	const struct formatted unknown = format_share(100 - known_pct(holders));

	if (finding->writer && was_released) {
		add_groups(draft, "Released",
			   &(struct task_groups){ holders->table, .cost = known }, with_entries,
			   "");
		return;
	}
	if (known && (was_released || known_pct(holders) >= TELLING_PCT)) {
		const char *remark = evidence_remark(finding, draft->is_brief);

		if (100 - known_pct(holders) > 1)
			remark = arena_printf(draft->arena, "%s%s%s unknown", remark,
					      *remark ? "; " : "", unknown.text);
		add_groups(draft, "Holding", holders, with_entries, remark);
		return;
	}
	if (finding->writer || draft->is_brief)
		return;
	if (known)
		text_printf(&draft->text, "unknown for %s of the waiting", unknown.text);
	else
		text_add(&draft->text, finding->from->tables[EVIDENCE_HOLDERS].is_skipped
					       ? "unknown: this input does not show holders"
					       : "unknown: none was seen to take or release it");
	end_line(draft, "Holding");
}

static struct formatted format_measure(const struct finding *finding, const char *measure)
{
	return format_ns(finding_amount(finding, measure));
}

/* The switch has no default, so that the compiler reports a pattern without words. */
static void add_pattern(text_buffer *text, const struct finding *finding, enum pattern pattern)
{
	switch (pattern) {
	case PATTERN_SPINNING:
		text_printf(text, "spinning for %s", format_measure(finding, "spin_total").text);
		if (finding->spin.pct > 0)
			text_printf(text, ", %s of %s", format_share(finding->spin.pct).text,
				    finding->spin.of);
		break;
	case PATTERN_LONG_HOLDS:
		text_printf(text, "long holds: up to %s while a task waited",
			    format_ns(finding->harmful_hold_ns).text);
		break;
	case PATTERN_HOLDER_OFF_CPU:
		text_printf(text, "holders off the CPU for %s of %s held",
			    format_measure(finding, "hold_off_cpu_total").text,
			    format_measure(finding, "hold_total").text);
		break;
	case PATTERN_CONVOY:
		text_printf(text, "a convoy: %s of the waiting is for the hand-over",
			    share_of_cost(finding, finding_amount(finding, "handover_total")).text);
		break;
	case PATTERN_READERS_BEHIND_WRITER:
		text_printf(text,
			    "%s of the waiting is to take it shared, behind an exclusive holder",
			    format_share(finding->readers_pct).text);
		break;
	case PATTERN_BURST:
		text_printf(text, "a burst: %s ", share_of_cost(finding, finding->burst_cost).text);
		if (finding->burst.from)
			text_printf(text, "from %s to %s into the recording",
				    format_ns(finding->burst.from).text,
				    format_ns(finding->burst.to).text);
		else
			text_printf(text, "in the first %s", format_ns(finding->burst.to).text);
		break;
	case PATTERN_ONE_INSTANCE:	 /* the title has this figure */
	case PATTERN_PRIORITY_INVERSION: /* these two are told as reasons */
	case PATTERN_STARVED:
	case PATTERNS:
		break;
	}
}

static void add_patterns(struct draft *draft)
{
	const struct finding *finding = draft->finding;
	uint64_t patterns = finding->patterns;

	/* Spinning goes without saying for a spinlock, or in a profile. */
	if (finding->from->source->estimated ||
	    finding->row->stats.wait_types == BIT(TYPE_SPINLOCK))
		patterns &= ~BIT(PATTERN_SPINNING);
	/* The reasons say more exactly what the holders did. */
	if (knows_reasons(&finding->holders))
		patterns &= draft->is_brief ? 0 : ~BIT(PATTERN_HOLDER_OFF_CPU);

	for (enum pattern pattern = 0; pattern < PATTERNS; pattern++) {
		AUTO_VEC text_buffer clause = { 0 };

		if (patterns & BIT(pattern))
			add_pattern(&clause, finding, pattern);
		add_clause(&draft->text, text_of(&clause));
	}
	end_line(draft, "Pattern");
}

static void add_background(struct draft *draft)
{
	const struct finding *finding = draft->finding;
	struct value candidates = cell_of(finding->table, finding->row, "candidates");

	if (candidates.count) {
		const char *rest = candidates.count > 4 ? ", ..." : "";

		candidates.count = (uint32_t)min_u64(candidates.count, 4);
		text_printf(&draft->text, "unknown; its callers take %s%s",
			    joined_text(draft->arena, candidates, ", ").text, rest);
	} else if (!finding->guide && class_lacks_symbols(finding->name)) {
		const bool is_programs = is_program_lock(finding->from, finding->row);

		text_printf(&draft->text, "unknown without %s%s",
			    !(finding->table->coverage.capabilities & HAS_STACKS) ? "stacks"
			    : is_programs && !strchr(finding->name, '@')
				    ? "a stack that reaches its caller"
				    : "symbols",
			    has_one_instance(finding) ? "" : ", so this may be several locks");
	}
	end_line(draft, "Name");
	if (finding->guide && !draft->is_brief)
		vec_push(&draft->section.lines,
			 { "About", .text = finding_about(finding, draft->arena) });

	const char *advice = finding_advice(finding, draft->is_brief, draft->arena);
	if (advice)
		vec_push(&draft->section.lines, { "Try", .text = advice });
}

struct section explain_finding(const struct finding *finding, bool is_brief, struct arena *arena)
{
	struct draft draft = { finding, is_brief, arena, .section.is_alert = finding->is_hang };
	const uint64_t most_waiters = finding_amount(finding, "waiters_max");

	add_title(&draft.text, finding);
	if (is_brief && !finding->is_hang) {
		text_add(&draft.text, ", ");
		add_cost(&draft.text, finding);
	} else if (!finding->is_hang) {
		add_instances(&draft.text, finding);
	}
	draft.section.title = text_finish(&draft.text, arena);
	add_hang_lines(&draft);
	if (!is_brief && (!finding->hangs.count || finding->row->stats.waits.total)) {
		add_cost(&draft.text, finding);
		if (most_waiters > 1)
			text_printf(&draft.text, "; up to %s waited at once",
				    format_count(most_waiters).text);
		if (finding->from->is_extra && cost_is_time(finding->table) &&
		    !finding->from->source->user)
			text_printf(&draft.text, "; %s", finding->from->source->seen_by);
		end_line(&draft, "Cost");
	}
	if (finding->hosts.hosts.count) {
		text_add(&draft.text, "it hurts ");
		add_hosts(&draft.text, &finding->hosts);
		end_line(&draft, "Spread");
	}
	if (!finding->hangs.count)
		add_waiters(&draft);
	add_writer(&draft);
	if (!finding->hangs.count)
		add_holders(&draft);
	if (!finding->is_hang)
		add_why(&draft);
	add_patterns(&draft);
	add_background(&draft);
	vec_free(&draft.text);
	return draft.section;
}

#include "analyzer/explain/findings.h"

#include <math.h>

#include "analyzer/model/observed.h"
#include "analyzer/summary/summary.h"
#include "base/units.h"

/* docs/explain.md gives these limits to the user. */
enum {
	NOTABLE_LOCKS = 3,
	NOTABLE_PCT = 5,	/* of all waiting */
	MATTERING_SPIN_PCT = 1, /* of the CPU time in use, if that is more */
	MATTERING_WAIT_MS = 100,
	TELLING_PCT = 10, /* of the waiting, for holders to choose the guide's advice */
	CONVOY_PCT = 33,
	CONVOY_WAITERS = 3,
	BURST_WAITS = 5,
	BURST_PCT = 80,	     /* of the waiting, */
	BURST_SPAN_PCT = 33, /* in this much of the time */
};

const char *pattern_name(enum pattern pattern)
{
	static const char *const names[] = {
		"spinning",
		"long-holds",
		"holder-off-cpu",
		"convoy",
		"readers-behind-writer",
		"burst",
		"one-instance",
		"priority-inversion",
		"starved",
	};

	_Static_assert(COUNT_OF(names) == PATTERNS, "a pattern has no name");

	return names[pattern];
}

uint64_t cost_where(const struct task_groups *groups, const char *field, const char *value)
{
	uint64_t cost = 0;

	vec_each(group, &groups->table.rows)
		if (text_equal(cell_of(&groups->table, *group, field).text, value))
			cost = add_u64(cost, group_cost(*group));
	return cost;
}

struct value finding_measure(const struct finding *finding, const char *measure)
{
	return row_measure(finding->table, finding->row, measure_find(measure));
}

const char *finding_about(const struct finding *finding, struct arena *arena)
{
	const struct guide_entry *entry = finding->guide;

	/* The usual causes are guesses, which give way to a holder or a reason that was seen. */
	if (!entry || finding->is_hang || finding->remedy != entry->advice ||
	    knows_reasons(&finding->holders) || known_pct(&finding->holders) >= MOST_PCT)
		return entry ? entry->guards : NULL;
	return arena_printf(arena, "%s Usual causes: %s", entry->guards, entry->causes);
}

/* Hangs come first, and the oldest hang first of all, since it may cause the others. */
static int by_urgency(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;
	int order = b->is_hang - a->is_hang;

	if (!order && a->is_hang)
		order = compare_u64(b->row->stats.open_waits.max, a->row->stats.open_waits.max);
	order = order ? order : a->is_recorders - b->is_recorders;
	order = order ? order : cost_is_time(b->table) - cost_is_time(a->table);
	order = order ? order : compare_u64(b->cost, a->cost);
	order = order ? order : strcmp(a->name, b->name);
	return order ? order : strcmp(a->from->source->name, b->from->source->name);
}

double waiting_load(uint64_t cost_ns, uint64_t spin_ns, uint64_t elapsed_ns, double busy_ns)
{
	const double least = (double)elapsed_ns * MATTERING_PCT / 100;

	spin_ns = min_u64(spin_ns, cost_ns);
	return elapsed_ns
		       ? (double)(cost_ns - spin_ns) / least +
				 (double)spin_ns / fmax(least, busy_ns * MATTERING_SPIN_PCT / 100)
		       : 0;
}

static bool is_chance(const struct source_evidence *from, const struct stats *stats)
{
	return from->is_extra && from->source->estimated &&
	       stats->counters[COUNT_SAMPLES] <= STRAY_SAMPLES;
}

/* A profile shows how much CPU time was in use. For other sources, take that of all CPUs. */
static struct cpu_share spin_share(const struct source_evidence *from, uint64_t spin_ns,
				   uint64_t quiet_ns)
{
	const struct coverage *coverage = &from->tables[EVIDENCE_LOCKS].coverage;
	const double cpus = percent_of(coverage->cpu_ns, coverage->elapsed_ns) / 100;
	const double all_ns = cpus * (double)add_u64(coverage->elapsed_ns, quiet_ns);

	if (from->source->estimated && from->busy_ns)
		return (struct cpu_share){ percent_of(spin_ns, from->busy_ns),
					   "the CPU time in use" };
	return (struct cpu_share){ percent_of(spin_ns, (uint64_t)fmin(all_ns, 0x1p63)),
				   "all CPU time" };
}

static void add_totals(struct findings *findings, const struct source_evidence *from,
		       uint64_t quiet_ns)
{
	const struct rowset *locks = &from->tables[EVIDENCE_LOCKS];
	const struct stats *total = &locks->total;
	const uint64_t cost = cost_of(locks, total),
		       spin = min_u64(cost, total->counters[COUNT_SPIN_NS]);
	const uint64_t run_ns = add_u64(locks->coverage.elapsed_ns, quiet_ns);
	const struct cpu_share share = spin_share(from, spin, quiet_ns);

	if (!cost_is_time(locks) || is_chance(from, total))
		return;
	findings->cost_ns = add_u64(findings->cost_ns, cost);
	findings->longest_ns =
		max_u64(findings->longest_ns, max_u64(total->waits.max, total->open_waits.max));
	findings->mean_waiters += percent_of(cost, run_ns) / 100;
	if (share.pct > findings->spin.pct)
		findings->spin = share;
	findings->load += waiting_load(cost, spin, run_ns, (double)from->busy_ns);
}

/* The claim that locks do not matter. */
struct all_clear {
	struct claim claim;
	const struct findings *findings;
	uint64_t elapsed_ns, longest_ns;
};

/* The recorder's share is both in the tables and set aside, so it counts only as it is added. */
static bool is_clear(const struct claim *claim, struct loads added)
{
	const struct all_clear *clear = CONTAINER_OF(claim, struct all_clear, claim);
	const struct findings *findings = clear->findings;
	const uint64_t returned = min_u64(added.waits.total_ns, findings->recorder_ns);
	const double own =
		findings->load *
		(1 - percent_of(findings->recorder_ns - returned, findings->cost_ns) / 100);
	const double more =
		percent_of(added.waits.total_ns - returned, max_u64(clear->elapsed_ns, 1)) /
		MATTERING_PCT;

	return own + more < 1 &&
	       max_u64(clear->longest_ns, added.waits.max_ns) < MATTERING_WAIT_MS * NS_PER_MS;
}

static enum severity judge(struct findings *findings, const struct evidence *evidence)
{
	const struct rowset *first = &evidence->sources.items[0].tables[EVIDENCE_LOCKS];
	const struct metadata *metadata = &evidence->metadata;
	const uint64_t discarded_ns = metadata->quality.discarded_wait_ns;
	struct account *account = &findings->account;
	struct all_clear clear = { { ABOUT_MATTERING, .holds = is_clear },
				   findings,
				   add_u64(first->coverage.elapsed_ns, metadata->account.quiet_ns),
				   findings->longest_ns };

	metadata_account(metadata, &(struct quality_limits){ .lost_pct = 1, .discarded_pct = 100 },
			 account);
	if (discarded_ns)
		account_set_aside(
			account, (struct aside){ CAUSE_DISCARDED, .most = one_wait(discarded_ns) });
	if (!cost_is_time(first))
		account_doubt(account, CAUSE_NO_ENDS);
	else if (findings->list.count && !clear.elapsed_ns)
		account_doubt(account, CAUSE_SUMS);
	findings->recorder_ns =
		min_u64(account_loads(account, CAUSE_RECORDER).waits.total_ns, findings->cost_ns);
	if (findings->list.count && vec_last(&findings->list)->is_recorders) {
		clear.longest_ns = 0;
		vec_each(finding, &findings->list)
			if (!finding->is_recorders)
				clear.longest_ns =
					max_u64(clear.longest_ns,
						loads_of(&finding->row->stats).waits.max_ns);
	}
	if (findings->list.count && findings->list.items[0].is_hang)
		return LOCKS_HANG;
	if (first->coverage.capabilities & HAS_WEIGHTS &&
	    percent_of(cost_of(first, &first->total), metadata->samples) >= MATTERING_PCT)
		return LOCKS_MATTER;

	/* Many quiet hosts must not average away the one that suffers. */
	if (findings->hosts.hurt && !findings->hosts.is_by_file)
		return LOCKS_MATTER;

	const struct answer answer = account_judge(account, &clear.claim);
	findings->why = answer.why;
	if (answer.truth != CLAIM_UNKNOWN)
		return answer.truth == CLAIM_TRUE ? LOCKS_DO_NOT_MATTER : LOCKS_MATTER;
	return account->causes & BIT(CAUSE_SILENT_CPU) ? LOCKS_MAY_HANG : LOCKS_UNJUDGED;
}

static bool is_recorders(const struct account *account, const char *name, uint64_t cost)
{
	vec_each(aside, &account->aside)
		if (aside->cause == CAUSE_RECORDER && text_equal(aside->lock, name))
			return percent_of(aside->most.waits.total_ns, cost) >= NEARLY_ALL_PCT;
	return false;
}

/* A verdict that is left open does not make a culprit of a lock that would not matter by itself. */
static bool has_culprits(const struct findings *findings)
{
	const struct finding *first = findings->list.items;

	if (findings->severity != LOCKS_UNJUDGED || !first || !cost_is_time(first->table) ||
	    !first->table->coverage.elapsed_ns)
		return findings->severity != LOCKS_DO_NOT_MATTER;
	return percent_of(findings->recorder_ns, findings->cost_ns) < NEARLY_ALL_PCT &&
	       (percent_of(first->cost, first->table->coverage.elapsed_ns) >= MATTERING_PCT ||
		loads_of(&first->row->stats).waits.max_ns >= MATTERING_WAIT_MS * NS_PER_MS);
}

void findings_rank(struct findings *out, const struct evidence *evidence)
{
	const struct account *account = &evidence->metadata.account;

	vec_each(source, &evidence->sources) {
		const struct rowset *locks = &source->tables[EVIDENCE_LOCKS];

		add_totals(out, source, account->quiet_ns);
		vec_each(row, &locks->rows) {
			const struct stats *stats = &(*row)->stats;
			const struct value name = (*row)->cells[0];
			const uint64_t cost = cost_of(locks, stats);

			if (cost && !is_chance(source, stats) && name.text && !cell_is_folded(name))
				vec_push(&out->list, { source, locks, *row, name.text, cost,
						       .is_hang = stats_rare(stats)->hangs > 0,
						       .is_recorders = is_recorders(
							       account, name.text, cost) });
		}
	}
	vec_sort(&out->list, by_urgency);
	out->hosts = fleet_rank(&evidence->fleet, NULL);
	out->severity = judge(out, evidence);
	out->has_culprits = has_culprits(out);
	vec_each(finding, &out->list) {
		const struct rowset *table = finding->table;
		const size_t rank = (size_t)(finding - out->list.items);

		finding->share_pct = percent_of(
			finding->cost,
			cost_is_time(table) ? out->cost_ns : cost_of(table, &table->total));
		if (rank == out->notable && (!rank || finding->is_hang ||
					     (rank < NOTABLE_LOCKS && !finding->is_recorders &&
					      finding->share_pct >= NOTABLE_PCT)))
			out->notable++;
	}
}

/* The type that was waited for most, or its family if there were several types. */
static const char *type_of(const struct task_groups *waiters)
{
	CLEANUP(task_groups_free) struct task_groups types = task_groups_by(waiters, "type");

	vec_each(row, &types.table.rows)
		for (unsigned type = 0; (*row)->cells[0].text && type < LOCK_TYPES; type++)
			if (text_equal(lock_types[type].name, (*row)->cells[0].text))
				return types.table.rows.count > 1 ? lock_types[type].family
								  : lock_types[type].name;
	return NULL;
}

/*
 * Finds the instance with the most cost. An unnamed instance is labelled with its most frequent
 * class and may have waits of other classes too, so it counts only if the sums agree.
 */
static void find_busiest(struct finding *finding)
{
	const struct rowset *instances = &finding->from->tables[EVIDENCE_INSTANCES];
	uint64_t most = 0, all = 0;

	vec_each(row, &instances->rows) {
		uint64_t cost = cost_of(instances, &(*row)->stats);

		if (!text_equal(cell_of(instances, *row, "name").text, finding->name))
			continue;
		all = add_u64(all, cost);
		if (cost > most && cost <= finding->cost) {
			most = cost;
			finding->busiest = *row;
		}
	}
	if (all != finding->cost && !cell_of(finding->table, finding->row, "name_from").text)
		finding->busiest = NULL;
}

/* The shortest run of steps that holds BURST_PCT of the cost. */
static void find_burst(struct finding *finding)
{
	const struct rowset *steps = &finding->from->tables[EVIDENCE_STEPS];
	const struct row_range near = rowset_near_name(steps, finding->name);
	const uint64_t step = steps->step_ns;
	uint64_t origin = UINT64_MAX, latest = 0;

	if (!near.count)
		return;
	vec_each(row, &near) {
		origin = min_u64(origin, cell_of(steps, *row, "time_ns").uint);
		latest = max_u64(latest, cell_of(steps, *row, "time_ns").uint);
	}

	const size_t count = (size_t)((latest - origin) / step) + 1;
	AUTO_FREE uint64_t *costs = mem_alloc(count, sizeof(*costs));
	uint64_t inside = 0;
	size_t first = 0;

	vec_each(row, &near)
		if (text_equal((*row)->cells[0].text, finding->name))
			costs[(cell_of(steps, *row, "time_ns").uint - origin) / step] +=
				cost_of(steps, &(*row)->stats);
	for (size_t last = 0; last < count; last++) {
		inside += costs[last];
		while (percent_of(inside - costs[first], finding->cost) >= BURST_PCT)
			inside -= costs[first++];
		if (percent_of(inside, finding->cost) < BURST_PCT ||
		    (finding->burst_cost &&
		     (last + 1 - first) * step >= finding->burst.to - finding->burst.from))
			continue;
		finding->burst =
			(struct time_span){ origin + first * step, origin + (last + 1) * step };
		finding->burst_cost = inside;
	}
}

/*
 * Readers that pass a waiting writer of a program's rwlock make no futex call. The signs are a long
 * wait of a writer for readers, with hardly a reader queued behind it.
 */
static bool may_starve_unseen(const struct finding *finding)
{
	return finding->from->source->user &&
	       holders_evidence(&finding->holders) == HOLDER_READER &&
	       finding->readers_pct < TELLING_PCT &&
	       finding_amount(finding, "wait_max") >= MATTERING_WAIT_MS * NS_PER_MS;
}

/* The switch has no default, so that the compiler reports a pattern without a test. */
static bool shows(const struct finding *finding, enum pattern pattern)
{
	const uint64_t longest_hold = finding->harmful_hold_ns;
	const struct rowset *instances = &finding->from->tables[EVIDENCE_INSTANCES];

	switch (pattern) {
	case PATTERN_SPINNING:
		return percent_of(finding_amount(finding, "spin_total"), finding->cost) >= MOST_PCT;
	case PATTERN_LONG_HOLDS:
		return longest_hold >= NS_PER_MS &&
		       longest_hold >= finding_amount(finding, "wait_max") / 2 &&
		       !stats_holds_include_waiting(&finding->row->stats);
	case PATTERN_HOLDER_OFF_CPU:
		return percent_of(finding_amount(finding, "hold_off_cpu_total"),
				  finding_amount(finding, "hold_total")) >= MOST_PCT &&
		       !stats_holds_include_waiting(&finding->row->stats);
	case PATTERN_CONVOY:
		return percent_of(finding_amount(finding, "handover_total"), finding->cost) >=
			       CONVOY_PCT &&
		       finding_amount(finding, "waiters_max") >= CONVOY_WAITERS;
	case PATTERN_READERS_BEHIND_WRITER:
		return finding->readers_pct >= MOST_PCT;
	case PATTERN_BURST:
		return finding->burst_cost && finding->row->stats.waits.count >= BURST_WAITS &&
		       percent_of(finding->burst.to - finding->burst.from,
				  finding->table->coverage.elapsed_ns) <= BURST_SPAN_PCT;
	case PATTERN_ONE_INSTANCE:
		return finding->busiest && percent_of(cost_of(instances, &finding->busiest->stats),
						      finding->cost) >= NEARLY_ALL_PCT;
	case PATTERN_PRIORITY_INVERSION:
		return percent_of(cost_where(&finding->holders, "holder_rank", "lower"),
				  finding->holders.cost) >= DECISIVE_PCT;
	case PATTERN_STARVED:
		return was_seen_starving(&finding->holders) || may_starve_unseen(finding);
	case PATTERNS:
		break;
	}
	return false;
}

/* The kernel's version, or 0 if the recordings differ in it. */
static unsigned common_kernel(const struct metadata *metadata)
{
	unsigned version = 0;

	vec_each(info, &metadata->recordings) {
		if (info != metadata->recordings.items && kernel_version(info->kernel) != version)
			return 0;
		version = kernel_version(info->kernel);
	}
	return version;
}

static void consult_guide(struct finding *finding, unsigned kernel)
{
	CLEANUP(arena_free) struct arena scratch = { 0 };
	const bool knows_holders = known_pct(&finding->holders) >= TELLING_PCT;
	const struct task_groups *tasks = knows_holders ? &finding->holders : &finding->waiters;

	finding->guide = guide_find(finding->name,
				    task_groups_leader(&finding->waiters, "caller", 0, &scratch),
				    finding->from->source->user, kernel);
	if (!finding->guide)
		return;

	/* A program's stack has no entry, but the calls that its holders made may be known. */
	CLEANUP(task_groups_free)
	struct task_groups calls =
		task_groups_by(tasks, finding->from->source->user ? "holder-entry" : "entry");
	const char *caller = task_groups_leader(tasks, "caller", 0, &scratch);

	finding->remedy = finding->guide->advice;
	vec_each(call, &calls.table.rows)
		if (finding->remedy == finding->guide->advice &&
		    (call == calls.table.rows.items ||
		     percent_of(group_cost(*call), calls.cost) >= DECISIVE_PCT))
			finding->remedy = guide_advice(finding->guide, knows_holders, caller,
						       (*call)->cells[0].text);
}

/* With context switches recorded, the holder is what is missing, and `recipe why` adds nothing. */
static const char *way_to_reasons(const struct finding *finding, uint32_t limits)
{
	const struct source *source = finding->from->source;
	const uint32_t has = finding->table->coverage.capabilities;

	if (finding->row->stats.wait_types == BIT(TYPE_FILE_LOCK))
		return "lslocks lists the holders of file locks";
	if (stats_sample_a_program(&finding->row->stats))
		return "'lockscope recipe user' records who holds a program's locks";
	if (!(has & HAS_TASK_STATES))
		return "'lockscope recipe why' records what the holders do";
	if (has & HAS_ALL_HOLDS || known_pct(&finding->holders) >= MOST_PCT)
		return NULL;
	if (source->user)
		return "'lockscope recipe user' records who holds a program's locks";
	return limits & (BIT(SCOPE_COMMAND) | BIT(SCOPE_ATTACHED))
		       ? "'lockscope recipe holders' also records holders outside these tasks"
		       : "on a debug kernel, 'lockscope recipe holds' records every holder";
}

void finding_examine(struct finding *finding, const struct evidence *evidence)
{
	const struct source_evidence *from = finding->from;

	finding->waiters = task_groups_of(&from->tables[EVIDENCE_WAITERS], finding->name);
	finding->holders = task_groups_of(&from->tables[EVIDENCE_HOLDERS], finding->name);
	consult_guide(finding, common_kernel(&evidence->metadata));
	finding->hosts = fleet_rank(&evidence->fleet, finding->name);
	finding->harmful_hold_ns =
		min_u64(finding_amount(finding, "hold_max"),
			finding->holders.longest && cost_is_time(&from->tables[EVIDENCE_HOLDERS])
				? finding->holders.longest
				: finding_amount(finding, "wait_max"));
	finding->spin = spin_share(from, finding_amount(finding, "spin_total"),
				   evidence->metadata.account.quiet_ns);
	finding->way_to_reasons = way_to_reasons(finding, evidence->metadata.account.limits);
	finding->has_many_inputs = evidence->metadata.recordings.count > 1;
	finding->readers_pct =
		percent_of(cost_where(&finding->waiters, "mode", "read"), finding->waiters.cost);
	vec_each(blocked, &from->blocked) {
		vec_each(hang, &blocked->hangs)
			if (text_equal(hang->name, finding->name))
				vec_push(&finding->hangs, hang);
		vec_each(writer, &blocked->writers)
			if (text_equal(writer->lock, finding->name) &&
			    (!finding->writer || writer->waited_ns > finding->writer->waited_ns))
				finding->writer = writer;
	}
	finding->type = finding->hangs.count && !finding->waiters.cost
				? lock_types[finding->hangs.items[0]->type].name
				: type_of(&finding->waiters);
	find_busiest(finding);
	find_burst(finding);
	for (enum pattern pattern = 0; pattern < PATTERNS; pattern++)
		if (!finding->is_hang && shows(finding, pattern))
			finding->patterns |= 1U << pattern;
}

void findings_free(struct findings *findings)
{
	vec_each(finding, &findings->list) {
		task_groups_free(&finding->waiters);
		task_groups_free(&finding->holders);
		vec_free(&finding->hangs);
		vec_free(&finding->hosts.hosts);
	}
	vec_free(&findings->list);
	vec_free(&findings->hosts.hosts);
	account_free(&findings->account);
}

#include "analyzer/compare/claims.h"

#include <math.h>

#include "analyzer/summary/summary.h"

static bool is_total(const struct subject *subject)
{
	return !subject->cells && !subject->patterns;
}

/* NULL unless the subject is a listed row. A remainder stands for any one row that it hides. */
static const struct row *row_of(const struct subject *subject)
{
	return subject->cells && !folded_keys_of(subject->table, subject->cells)
		       ? rowset_find(subject->table, subject->cells)
		       : NULL;
}

/* NULL for rows that are not listed. */
static const struct stats *stats_of(const struct subject *subject)
{
	const struct row *row = row_of(subject);

	return row ? &row->stats : is_total(subject) ? &subject->table->total : NULL;
}

/* The count and the total of holds are those of the recorded ones, so unseen ones add nothing. */
static bool sums_seen_holds(const struct subject *subject, const struct stats *stats)
{
	return subject->measure->adds_up &&
	       !(stats &&
		 measure_lacks_releases(subject->measure, stats, &subject->table->coverage));
}

static bool is_of_holds(const struct measure *measure)
{
	return measure->capabilities & (HAS_HOLDS | HAS_ALL_HOLDS) &&
	       !(measure->capabilities & HAS_WAITS);
}

/* Whether an entry that names a lock or its types can be about the subject. */
static bool is_about(const struct aside *aside, const struct subject *subject)
{
	static const char *const places[] = { "*caller", "site", "line", "stack", NULL };
	const struct rowset *table = subject->table;
	const bool is_foreign = aside->cause == CAUSE_OTHER_SOURCE;
	const struct value *cell = subject->cells;

	/* Of another source's waits and idle ones, only those for spinlocks are known to spin. */
	if ((is_foreign || aside->cause == CAUSE_IDLE) &&
	    !(aside->types & BIT(TYPE_SPINLOCK) &&
	      text_starts_with(subject->measure->name, "spin")) &&
	    subject->measure->capabilities & (HAS_SPIN | HAS_FUTILE | HAS_SAMPLE_COUNTS))
		return false;
	if (subject->patterns && aside->types &&
	    !(aside->types & types_of_patterns(table, subject->patterns)))
		return false;
	for (size_t i = 0; !is_total(subject) && i < table->keys.count; i++) {
		const struct key *key = table->keys.items[i];
		const char *own = cell ? cell->text : subject->patterns[i];
		const bool is_lock = key_names_lock(key);

		if (is_lock && own && aside->lock &&
		    (key->traits & KEY_NAME || !class_is_made_up(own)) &&
		    !lock_name_matches(own, aside->lock))
			return false;
		/* A lock whose holds went unseen had waits, and so is listed. */
		if (!cell && is_lock && aside->cause == CAUSE_UNSEEN_HOLDS &&
		    !loads_are_unbounded(aside->most))
			return false;
		if (cell && text_equal(key->name, "type") && aside->types &&
		    !(aside->types & BIT(lock_type_named(own))))
			return false;
		/* A lock or caller of this table is not one of another source. */
		if (cell && is_foreign &&
		    (is_lock ? !aside->lock : text_matches_any(places, key->name)))
			return false;
		cell = cell ? cell + key_field_count(key) : NULL;
	}
	return true;
}

/* Runs differ, so an amount has changed only if it grew by half. */
static uint64_t beyond(uint64_t own, uint64_t other, double scale, bool adds_up)
{
	const double expected = (double)other * scale;

	return (double)own <= 1.5 * expected ? 0 : own - (adds_up ? (uint64_t)expected : 0);
}

static struct load load_beyond(struct load own, struct load other, double scale)
{
	return (struct load){ beyond(own.count, other.count, scale, true),
			      beyond(own.total_ns, other.total_ns, scale, true),
			      beyond(own.max_ns, other.max_ns, 1, false) };
}

static struct aside less_other_side(struct aside aside, const struct subject *subject)
{
	struct loads other = { 0 };

	if (!subject->other_side || aside.cause == CAUSE_LOST || loads_are_unbounded(aside.most))
		return aside;
	vec_each(next, &subject->other_side->aside)
		if (next->cause == aside.cause &&
		    (!next->lock || text_equal(next->lock, aside.lock)))
			other = loads_sum(other, next->most);
	aside.most = (struct loads){ load_beyond(aside.most.waits, other.waits, subject->scale),
				     load_beyond(aside.most.holds, other.holds, subject->scale) };
	return aside;
}

/* Keeps the waits or the holds, whichever the measure reads. */
static void add_entry(struct account *out, const struct subject *subject, struct aside aside)
{
	if (!loads_are_unbounded(aside.most))
		*(is_of_holds(subject->measure) ? &aside.most.waits : &aside.most.holds) =
			(struct load){ 0 };
	if (!loads_are_empty(aside.most) || aside.most.waits.total_ns || aside.most.holds.total_ns)
		vec_push(&out->aside, aside);
}

static struct load load_of(const struct duration_stats *durations)
{
	return (struct load){ durations->count, durations->total, durations->max };
}

/* What the row itself knows to be missing from its measure. */
static void add_own_entries(struct account *out, const struct subject *subject,
			    const struct stats *stats)
{
	const struct coverage *coverage = &subject->table->coverage;
	const struct rare_stats *rare = stats_rare(stats);
	const struct loads open = { .holds = load_of(&rare->open_holds) };
	const struct loads discarded = { load_of(&rare->discarded_waits),
					 load_of(&rare->discarded_holds) };
	const struct loads waited = { .holds = loads_of(stats).waits };

	add_entry(out, subject,
		  (struct aside){ CAUSE_DISCARDED, .most = loads_sum(open, discarded) });
	if (measure_lacks_releases(subject->measure, stats, coverage) &&
	    (coverage->capabilities & HAS_ALL_HOLDS ||
	     (!subject->is_one_of_many && !(stats->wait_types & ~coverage->unreleased_types))))
		add_entry(out, subject,
			  (struct aside){ CAUSE_UNSEEN_HOLDS, UNBOUNDED,
					  .note = "the releases of some locks were not recorded" });
	/* A summary before version 3 does not say how much waiting had no hold behind it. */
	if (!(coverage->capabilities & HAS_ALL_HOLDS) && stats->holds.total < waited.holds.max_ns &&
	    !(subject->account->causes & BIT(CAUSE_UNSEEN_HOLDS)) &&
	    !sums_seen_holds(subject, stats))
		add_entry(out, subject, (struct aside){ CAUSE_UNSEEN_HOLDS, .most = waited });
}

/* loads_of() counts futile calls as waits, which most measures do not. */
static struct loads unnamed_loads(const struct subject *subject)
{
	struct stats stats = subject->unnamed;

	if (!(subject->measure->capabilities & HAS_FUTILE))
		stats.counters[COUNT_FUTILE] = stats.counters[COUNT_FUTILE_NS] = 0;
	return loads_of(&stats);
}

void subject_account(const struct subject *subject, struct account *out)
{
	const struct folding *folding = &subject->metadata->folding;
	const struct row *row = row_of(subject);
	const struct stats *stats = stats_of(subject);
	struct loads folded = folding->undecided;

	vec_each(aside, &subject->account->aside)
		if (causes[aside->cause].topics & ABOUT_MEASURE && is_about(aside, subject) &&
		    (aside->cause != CAUSE_UNSEEN_HOLDS || !sums_seen_holds(subject, stats)))
			add_entry(out, subject, less_other_side(*aside, subject));
	if (stats)
		add_own_entries(out, subject, stats);
	for (size_t i = 0; !is_total(subject) && i < subject->table->keys.count; i++) {
		const struct key *own = subject->table->keys.items[i];
		const enum folded_key key = folded_key_named(key_direct(own)->name);

		/* An outer caller is folded with its direct ones, so only the total bounds it. */
		if (own != key_direct(own) && folding->keys & BIT(key))
			folded = loads_of(&subject->table->total);
		else if (key < FOLDED_KEYS)
			folded = loads_sum(folded, row ? folding->listed[key] : folding->any[key]);
	}
	add_entry(out, subject, (struct aside){ CAUSE_FOLDED, .most = folded });
	add_entry(out, subject, (struct aside){ CAUSE_UNNAMED, .most = unnamed_loads(subject) });
}

/* Adds the waits or holds that are in no measure, and with `listed` also the others. */
static void add_durations(struct duration_stats *into, const struct stats *stats, bool of_holds,
			  bool listed)
{
	const struct rare_stats *rare = stats_rare(stats);

	duration_stats_merge(into, of_holds ? &rare->discarded_holds : &rare->discarded_waits);
	if (of_holds || listed)
		duration_stats_merge(into, of_holds ? &rare->open_holds : &stats->open_waits);
	if (listed)
		duration_stats_merge(into, of_holds ? &stats->holds : &stats->waits);
}

/* Intervals within a load: at their real lengths where the table has those, else at the longest. */
static struct duration_stats durations_within(const struct subject *subject,
					      const struct stats *stats, struct load load)
{
	const bool of_holds = is_of_holds(subject->measure);
	struct duration_stats all = { 0 };

	add_durations(&all, &subject->unnamed, of_holds, true);
	if (stats)
		add_durations(&all, stats, of_holds, false);
	if (all.count > load.count || all.max > load.max_ns) {
		free(all.histogram);
		all = (struct duration_stats){ 0 };
	}
	if (load.count > all.count)
		histogram_add(&all.histogram, scale_bucket(&(struct scale){ 0 }, load.max_ns),
			      load.count - all.count);
	return (struct duration_stats){ load.count, load.total_ns,
					all.count ? all.min : load.max_ns, load.max_ns,
					all.histogram };
}

double subject_measure(const struct subject *subject, struct loads added)
{
	const struct measure *measure = subject->measure;
	const struct load load = is_of_holds(measure) ? added.holds : added.waits;
	const struct row *row = row_of(subject);
	const struct stats *stats = stats_of(subject);
	const double own = stats ? value_number(gate_measure(subject->table, row, measure)) : 0;

	if (measure->kind == MEASURE_COUNT)
		return own + (double)load.count;
	if (measure->adds_up)
		return own + (double)load.total_ns;
	if (!load.count || text_ends_with(measure->name, "_max"))
		return fmax(own, (double)load.max_ns);

	/* For a mean, a percentile or a share, measure a copy with the intervals added. */
	struct duration_stats more = durations_within(subject, stats, load);
	struct row padded = { 0 };

	if (stats)
		stats_merge(&padded.stats, stats);
	else
		padded.stats.counters[COUNT_ACQUIRED] = load.count;
	duration_stats_merge(is_of_holds(measure) ? &padded.stats.holds : &padded.stats.waits,
			     &more);
	padded.stats.counters[is_of_holds(measure) ? COUNT_BUSIEST_NS : COUNT_SPIN_NS] +=
		load.total_ns;

	const double value = value_number(gate_measure(subject->table, &padded, measure));
	free(more.histogram);
	stats_free(&padded.stats);
	/* One of several rows that are not listed may have only the longest interval. */
	return stats || measure->kind != MEASURE_TIME ||
			       load.count == unnamed_loads(subject).waits.count
		       ? value
		       : (double)load.max_ns;
}

struct range subject_range(const struct subject *subject, struct aside *why)
{
	CLEANUP(account_free) struct account account = { 0 };
	const double own = subject_measure(subject, (struct loads){ 0 });
	double widest = 0;
	struct loads all = { 0 };

	subject_account(subject, &account);
	vec_each(aside, &account.aside) {
		if (loads_are_unbounded(aside->most))
			continue;

		const double shift = fabs(subject_measure(subject, aside->most) - own);
		if (shift >= widest)
			*why = *aside;
		widest = fmax(widest, shift);
		all = loads_sum(all, aside->most);
	}
	return (struct range){ fmin(own, subject_measure(subject, loads_of_no_length(all))),
			       fmax(own, subject_measure(subject, all)) };
}

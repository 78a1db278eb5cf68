/*
 * Judges the changes that changes.c has read: whether each is more than noise, large enough to
 * matter, or a hang.
 */
#include "analyzer/compare/comparison.h"

#include <math.h>

enum {
	/* An open wait is a hang if it is this many times longer than any other. */
	HANG_FACTOR = 2,
	/* A row's noise floor is the smallest size that matters, divided by this. */
	NOISE_FRACTION = 40,
};

/*
 * Too few runs for a test leave only the size of a change. On a busy host, unchanged code waits up
 * to half as long again from run to run, and a small lock several times as long. So a row must
 * nearly double along with a rise of the total, or grow well beyond that by itself.
 */
#define NEARLY_DOUBLED 1.75
#define TOTAL_ROSE 1.4
#define FAR_BEYOND_DOUBLED 2.5
/* The row must also move the total by this fraction, or by this many times its chance variation. */
#define LARGE_IMPACT 0.3
#define BEYOND_CHANCE 3

const char *change_verdict_name(enum change_verdict verdict)
{
	static const char *const names[] = { "same", "worse",	"better", "new",
					     "gone", "unclear", "folded" };

	return names[verdict];
}

static double share_pct(double part, double whole)
{
	return whole > 0 ? 100 * part / whole : 0;
}

static bool is_of_waits(const struct measure *measure)
{
	return measure->capabilities & (HAS_WAITS | HAS_WAIT_COUNTS | HAS_SPIN | HAS_SAMPLE_COUNTS);
}

/* A maximum has no share of the total, so its row is weighed by total time instead. */
static const struct measure *weight_of(const struct measure *measure, uint32_t capabilities)
{
	const struct measure *time =
		measure_find(is_of_waits(measure) ? "wait_total" : "hold_total");

	if (measure->adds_up)
		return measure;
	return measure_is_known(time, capabilities)
		       ? time
		       : measure_find(capabilities & HAS_SPIN ? "spin_total" : "contended");
}

double change_share_pct(const struct measured *measured, const struct change *change)
{
	const struct change *total = &measured->total;
	double share = 0;

	for (size_t i = 0; i < SIDES; i++)
		share = fmax(share,
			     measured->measure->adds_up
				     ? share_pct(change->sides[i].median, total->sides[i].median)
				     : share_pct(change->weights[i], total->weights[i]));
	return change->cells ? share : 100;
}

double change_impact(const struct measured *measured, const struct change *change)
{
	const size_t low = change_amount(change) > 0 ? BEFORE : AFTER;
	const double amount = fabs(change_amount(change)), from = change->sides[low].median;

	if (measured->measure->adds_up || !change->cells)
		return amount / measured->total.sides[low].median;
	return (from > 0 ? change->weights[low] * amount / from : change->weights[!low]) /
	       measured->total.weights[low];
}

/*
 * How much one side's value varies by chance alone. A sum of independent intervals has a variance
 * of at most the sum times the longest, so a few long waits, as on a busy host, prove little.
 */
static double chance_variance(const struct comparison *comparison, const struct measured *measured,
			      const struct change *change, size_t side)
{
	if (change->cells && !change->rows[side])
		return 0;

	const struct stats *stats =
		change->cells ? &change->rows[side]->stats : &comparison->sides[side].sum.total;
	const struct duration_stats *own =
		is_of_waits(measured->measure) ? &stats->waits : &stats->holds;
	const double intervals =
		own->max ? (double)own->total / (double)own->max
			 : (double)max_u64(own->count, stats->counters[COUNT_SAMPLES]);
	return pow(change->sides[side].median, 2) / fmax(intervals, 1);
}

/* Stands in for test_changes() where there are too few runs. */
static void weigh_change(const struct comparison *comparison, const struct measured *measured,
			 struct change *change)
{
	const size_t low = change_amount(change) > 0 ? BEFORE : AFTER;
	const struct estimate *sides = change->sides, *total = measured->total.sides;
	const double factor = sides[!low].median / sides[low].median;
	const double chance = sqrt(chance_variance(comparison, measured, change, BEFORE) +
				   chance_variance(comparison, measured, change, AFTER));
	/* An extreme or a percentile rests on few intervals, however many the row has. */
	const bool adds_up = measured->measure->adds_up;

	change->is_suspect = change->matters && factor >= NEARLY_DOUBLED &&
			     (change_impact(measured, change) >= LARGE_IMPACT ||
			      (adds_up && fabs(change_amount(change)) >= BEYOND_CHANCE * chance));
	change->is_real = change->is_suspect && sides[!low].min > sides[low].max &&
			  (factor >= FAR_BEYOND_DOUBLED ||
			   (adds_up && total[!low].median >= TOTAL_ROSE * total[low].median));
}

/*
 * Whether a row is in every run of one side and none of the other. A rare row can be missing by
 * chance.
 */
static bool is_on_one_side(const struct change *change)
{
	return change->cells && ((!change->rows[BEFORE] && change->sides[AFTER].min > 0) ||
				 (!change->rows[AFTER] && change->sides[BEFORE].min > 0));
}

static void test_changes(const struct comparison *comparison, struct measured *measured)
{
	const struct comparison_options *options = &comparison->options;
	const struct side *sides = comparison->sides;
	const struct measure *measure = measured->measure;
	struct trial trial = { measured->values.items, 1 + measured->changes.count,
			       sides[BEFORE].runs.count, sides[AFTER].runs.count, 0 };
	AUTO_FREE double *p_values = mem_alloc(trial.rows, sizeof(*p_values));
	double min_size = options->min_change[measure->kind] / measured->divisor;

	/* Pool both sides: no input of a permutation test may depend on the labelling. */
	if (measure->adds_up)
		min_size = fmax(min_size,
				estimate_of(trial.values, trial.before + trial.after).median *
					options->min_share_pct / 100);
	trial.min_noise = fmax(min_size / NOISE_FRACTION,
			       measure->kind == MEASURE_COUNT ? 0.5 / measured->divisor : 0);
	permutation_test(&trial, p_values);

	/*
	 * A gate is one-sided, so significant changes use only half of SIGNIFICANCE in false
	 * alarms. The other half goes to nearly significant changes: those that narrowly fail the
	 * test, and those that fail it because of a single outlying run.
	 */
	const double nearly = 1.4 * SIGNIFICANCE, without_one_run = 0.6 * SIGNIFICANCE;
	double large_rows = 1;
	for (size_t row = 1; row < trial.rows; row++)
		large_rows += change_share_pct(measured, change_at(measured, row)) >=
			      options->min_share_pct;
	for (size_t row = 0; row < trial.rows; row++) {
		struct change *change = change_at(measured, row);

		change->p_value = p_values[row];
		change->is_real =
			change_amount(change) != 0 && (change->p_value <= SIGNIFICANCE ||
						       (change->matters && is_on_one_side(change)));
		change->is_suspect =
			change->p_value <= nearly ||
			large_rows * test_without_one_run(&trial, row) <= without_one_run;
	}
}

/*
 * Every recording ends in the middle of some waits, and a median would hide a hang in one run of
 * five. So a hang is judged apart: by its length against the waits that ended and the earlier runs.
 */
static uint64_t find_hang(const struct comparison *comparison, const struct change *change)
{
	const struct comparison_options *options = &comparison->options;
	const struct side *after = &comparison->sides[AFTER];

	if (!change->rows[AFTER] || !(after->sum.coverage.capabilities & HAS_TIME))
		return 0;

	const struct stats *stats = &change->rows[AFTER]->stats;
	/* A waiter that was last seen being woken is not hung. */
	uint64_t length =
		stats->open_waits.max > stats_rare(stats)->woken_max ? stats->open_waits.max : 0;
	uint64_t longest_before =
		max_u64(stats->waits.max,
			change->rows[BEFORE] ? change->rows[BEFORE]->stats.open_waits.max : 0);
	double total =
		((double)after->sum.total.waits.total + (double)after->sum.total.open_waits.total) /
		(double)after->runs.count;
	if (length / HANG_FACTOR <= longest_before ||
	    (double)length < options->min_change[MEASURE_TIME] ||
	    share_pct((double)length, total) < options->min_share_pct)
		return 0;
	return length;
}

static enum change_verdict verdict_of(const struct comparison *comparison,
				      const struct measured *measured, const struct change *change)
{
	const struct range before = change->ranges[BEFORE], after = change->ranges[AFTER];
	const double part = comparison->options.threshold_pct / 100;

	if (change->hang_ns && measured->measure->capabilities & HAS_WAITS &&
	    measured->measure->kind == MEASURE_TIME)
		return change->rows[BEFORE] ? CHANGE_WORSE : CHANGE_NEW;
	/* The bounds allow both a change and none. */
	if (change->doubt.cause == CAUSE_FOLDED && after.low <= before.high * (1 + part) &&
	    after.high >= before.low * (1 - part) &&
	    (after.high > before.low * (1 + part) || after.low < before.high * (1 - part)))
		return CHANGE_FOLDED;
	if (comparison->is_tested && !change->is_real)
		return CHANGE_SAME;
	if (change->cells && !change->rows[BEFORE] && before.high <= 0)
		return CHANGE_NEW;
	if (change->cells && !change->rows[AFTER] && after.high <= 0)
		return CHANGE_GONE;
	if (fabs(change_pct(change)) <= comparison->options.threshold_pct)
		return CHANGE_SAME;
	if (!change->is_real)
		return CHANGE_UNCLEAR;
	return change_amount(change) > 0 ? CHANGE_WORSE : CHANGE_BETTER;
}

static int by_size_of_change(const void *left, const void *right, void *field_count)
{
	const struct change *a = left, *b = right;
	double first = fabs(change_amount(a)), second = fabs(change_amount(b));
	int order = (a->verdict == CHANGE_FOLDED) - (b->verdict == CHANGE_FOLDED);

	order = order ? order : (first < second) - (first > second);
	for (size_t i = 0; !order && i < *(const size_t *)field_count; i++)
		order = value_compare(a->cells[i], b->cells[i]);
	return order;
}

static void compare_measure(struct comparison *comparison, struct measured *measured)
{
	const struct comparison_options *options = &comparison->options;
	struct side *after = &comparison->sides[AFTER];

	measured->weight = weight_of(measured->measure, after->sum.coverage.capabilities);
	measured->divisor =
		measured->measure->adds_up ? after->divisors / (double)after->runs.count : 1;
	read_changes(comparison, measured);
	for (size_t row = 0; row <= measured->changes.count; row++) {
		struct change *change = change_at(measured, row);

		change->p_value = NAN;
		change->hang_ns = find_hang(comparison, change);
		change->matters = fabs(change_amount(change)) * measured->divisor >=
					  options->min_change[measured->measure->kind] &&
				  change_share_pct(measured, change) >= options->min_share_pct;
		if (!comparison->is_tested)
			weigh_change(comparison, measured, change);
	}
	if (comparison->is_tested)
		test_changes(comparison, measured);
	vec_free(&measured->values);
	for (size_t row = 0; row <= measured->changes.count; row++)
		change_at(measured, row)->verdict =
			verdict_of(comparison, measured, change_at(measured, row));
	if (measured->changes.count)
		qsort_r(measured->changes.items, measured->changes.count, sizeof(struct change),
			by_size_of_change, &after->sum.field_count);
}

void comparison_run(struct comparison *comparison)
{
	const struct measure_list *list = &comparison->options.measures;

	comparison->is_tested = comparison->sides[BEFORE].runs.count >= RUNS_TO_TEST &&
				comparison->sides[AFTER].runs.count >= RUNS_TO_TEST;
	find_renames(comparison);
	for (size_t i = 0; i < list->count; i++) {
		vec_push(&comparison->measured, { .measure = list->items[i] });
		compare_measure(comparison, vec_last(&comparison->measured));
	}
}

struct measure_list usual_measures(uint32_t capabilities)
{
	return measure_list_of(capabilities & HAS_SAMPLE_COUNTS
				       ? "spin_total,samples"
				       : "wait_total,contended,hold_total");
}

struct measured *comparison_find(const struct comparison *comparison, const struct measure *measure)
{
	vec_each(measured, &comparison->measured)
		if (measured->measure == measure)
			return measured;
	return NULL;
}

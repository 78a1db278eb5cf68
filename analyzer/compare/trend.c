#include "analyzer/compare/trend.h"

#include <math.h>

#include "base/intern.h"
#include "base/units.h"

/* Only a run's largest locks are kept, so that memory stays small over thousands of runs. */
enum { MAX_LOCKS_OF_RUN = 200 };

enum { TABLE_OF_LOCKS, TABLE_OF_CALLERS, TABLE_OF_FRAMES };

static struct trend_lock *lock_named(struct trend *trend, const char *name)
{
	const struct interned *interned = intern_text(trend->names, name ? name : "-");
	struct trend_lock *lock = map_get(&trend->by_name, interned->id, 0);

	if (!lock) {
		lock = ARENA_NEW(&trend->arena, struct trend_lock);
		lock->name = interned->bytes;
		map_put(&trend->by_name, interned->id, 0, lock);
		vec_push(&trend->locks, lock);
	}
	return lock;
}

static void add_to_build(struct trend *trend, const char *label, size_t run)
{
	const struct interned *interned = intern_text(trend->names, label);
	const size_t index = map_get_number(&trend->by_label, interned->id, trend->builds.count);

	if (index == trend->builds.count) {
		map_put_number(&trend->by_label, interned->id, index);
		vec_push(&trend->builds, { .label = interned->bytes });
	}
	vec_push(&trend->builds.items[index].runs, run);
}

static void choose_measures(struct trend *trend, uint32_t capabilities)
{
	const struct measure_list usual = usual_measures(capabilities);

	for (size_t i = 0; i < usual.count; i++)
		if (measure_is_known(usual.items[i], capabilities))
			measure_list_add(&trend->options.measures, usual.items[i]);
	if (!trend->options.measures.count)
		trend->options.measures = measure_list_of("acquired");
}

static double number_or_nan(struct value value)
{
	return value.kind == VALUE_NULL ? NAN : value_number(value);
}

static double work_of(const struct result *run, const struct result *other)
{
	return run->metadata.work > 0 && other->metadata.work > 0 ? run->metadata.work : 1;
}

/* Notes which lock of the run before each new one looks like, as `diff` of the two runs would. */
static void note_renames(struct trend *trend, const struct result *input)
{
	CLEANUP(comparison_free) struct comparison pair = { .follows_renames = true };
	const struct result *runs[SIDES] = { &trend->previous, input };

	for (size_t i = 0; i < SIDES; i++) {
		const struct rowset *tables = runs[i]->tables.items;

		comparison_add(&pair, i, runs[i], &tables[TABLE_OF_LOCKS],
			       work_of(runs[i], runs[!i]));
		comparison_add_parts(&pair, &tables[TABLE_OF_CALLERS]);
		comparison_add_frames(&pair, &tables[TABLE_OF_FRAMES]);
	}
	find_renames(&pair);
	vec_each(row, &pair.sides[AFTER].sum.rows) {
		const struct row *gone = map_get(&pair.renames, *row, 0);
		struct trend_lock *lock = gone ? lock_named(trend, (*row)->cells[0].text) : NULL;

		if (lock && lock->runs.count == 1)
			lock->was = lock_named(trend, gone->cells[0].text);
	}
}

/* Gives each renamed lock its past, unless the old name came back. Older locks come first. */
static void follow_renames(struct trend *trend)
{
	size_t kept = 0;

	vec_each(each, &trend->locks) {
		struct trend_lock *lock = *each, *old = lock->was;

		if (!old || !old->runs.count || *vec_last(&old->runs) >= lock->runs.items[0]) {
			lock->was = NULL;
			continue;
		}
		vec_each(run, &lock->runs)
			vec_push(&old->runs, *run);
		vec_each(value, &lock->values)
			vec_push(&old->values, *value);
		vec_free(&lock->runs);
		vec_free(&lock->values);
		*lock = (struct trend_lock){ lock->name, old, old->runs, .values = old->values };
		*old = (struct trend_lock){ .name = old->name };
	}
	vec_each(lock, &trend->locks)
		if ((*lock)->runs.count)
			trend->locks.items[kept++] = *lock;
	trend->locks.count = kept;
}

static struct error *add_run(void *context, UNUSED size_t index, struct result *input)
{
	struct trend *trend = context;
	const struct measure_list *list = &trend->options.measures;
	const struct metadata *own = &input->metadata;
	CLEANUP(rowset_free) struct rowset table = { 0 };
	CLEANUP(stats_free) struct stats nameless = { 0 };
	const size_t known_locks = trend->locks.count;

	if (trend->metadata.source && trend->metadata.source != own->source)
		return error_new(
			"%s: has %s events, and the inputs before it have %s events; see --source",
			input->path, own->source->name, trend->metadata.source->name);
	if (trend->builds.count && !metadata_same_filters(own, &trend->metadata))
		return error_new("%s: was saved with other filters than the inputs before it",
				 input->path);
	if (trend->per_second && !input->tables.items->coverage.elapsed_ns)
		return error_new("%s: --per-second: the recording has no length", input->path);
	copy_without_addresses(&table, input->tables.items, &nameless);
	if (!list->count)
		choose_measures(trend, table.coverage.capabilities);
	rowset_sort(&table, list, false);
	for (size_t i = 0; i < min_u64(table.rows.count, MAX_LOCKS_OF_RUN); i++) {
		const struct row *row = table.rows.items[i];
		struct trend_lock *lock = lock_named(trend, row->cells[0].text);

		vec_push(&lock->runs, trend->runs.count);
		for (size_t j = 0; j < list->count; j++)
			vec_push(&lock->values,
				 number_or_nan(gate_measure(&table, row, list->items[j])));
	}
	add_to_build(trend, own->label ? own->label : input->path, trend->runs.count);
	vec_push(&trend->runs,
		 { .omits_locks = table.rows.count > MAX_LOCKS_OF_RUN || own->folding.keys,
		   .work = own->work,
		   .length_ns = table.coverage.elapsed_ns,
		   .recordings = max_u64(own->recordings.count, 1) });
	for (size_t j = 0; j < list->count; j++)
		vec_last(&trend->runs)->totals[j] =
			number_or_nan(gate_measure(&table, NULL, list->items[j]));
	metadata_merge(&trend->metadata, own);
	if (known_locks && trend->locks.count > known_locks &&
	    !(own->label && text_equal(own->label, trend->previous.metadata.label)))
		note_renames(trend, input);
	result_free(&trend->previous);
	trend->previous = *input;
	*input = (struct result){ 0 };
	return NULL;
}

static void choose_divisors(struct trend *trend)
{
	uint64_t shortest = UINT64_MAX, longest = 0;
	bool has_work = !trend->per_second;

	vec_each(run, &trend->runs)
		has_work &= run->work > 0;
	trend->options.per = trend->per_second ? "second" : has_work ? "unit of work" : NULL;
	vec_each(run, &trend->runs) {
		run->divisor = trend->per_second ? (double)run->length_ns / (double)NS_PER_S
			       : has_work	 ? run->work
						 : (double)run->recordings;
		shortest = min_u64(shortest, run->length_ns / run->recordings);
		longest = max_u64(longest, run->length_ns / run->recordings);
	}
	if (!trend->options.per && (double)longest > MAX_LENGTH_RATIO * (double)shortest)
		strlist_add(&trend->metadata.warnings,
			    "the runs differ in length, from %s to %s; unless they did the same "
			    "work, use --per-second or 'save --work' for all",
			    format_ns(shortest).text, format_ns(longest).text);
}

typedef VEC(double) value_list;

/* Appends a lock's normalised value in each of a build's runs that can tell it. */
static void add_values(value_list *values, const struct trend *trend, const struct trend_lock *lock,
		       size_t measure, size_t build)
{
	const struct measure_list *list = &trend->options.measures;

	vec_each(index, &trend->builds.items[build].runs) {
		const struct trend_run *run = &trend->runs.items[*index];
		const size_t at = lock ? COUNT_UP_TO(&lock->runs, *index) : 0;
		double value = run->totals[measure];

		if (at && lock->runs.items[at - 1] == *index)
			value = lock->values.items[(at - 1) * list->count + measure];
		else if (lock)
			value = run->omits_locks || isnan(value) ? NAN : 0;
		if (!isnan(value))
			vec_push(values,
				 value / (list->items[measure]->adds_up ? run->divisor : 1));
	}
}

double trend_median(const struct trend *trend, const struct trend_lock *lock, size_t measure,
		    size_t build)
{
	AUTO_VEC value_list values = { 0 };

	add_values(&values, trend, lock, measure, build);
	return values.count ? estimate_of(values.items, values.count).median : NAN;
}

/* Neighbouring builds that are taken to be alike. */
struct stretch {
	size_t build, builds; /* the first, and how many */
	size_t first, runs;   /* in the list of all values */
	double sum, squares;  /* of the runs' scores */
	double cost;	      /* the variance that joining the next would add; infinite at a step */
};

/* A single build may have had a bad host, so it counts only at an end, and with enough runs. */
static bool is_lasting(const struct stretch *stretch, bool is_at_end)
{
	return stretch->builds > 1 || (is_at_end && stretch->runs >= RUNS_TO_TEST);
}

static void weigh_boundary(struct stretch *left, size_t all_runs, double max_p)
{
	const struct stretch *right = left + 1;
	const double counts[] = { (double)left->runs, (double)right->runs };
	const double within = left->squares - left->sum * left->sum / counts[0] + right->squares -
			      right->sum * right->sum / counts[1];
	const size_t freedom = left->runs + right->runs - 2;

	left->cost = pow(left->sum / counts[0] - right->sum / counts[1], 2) /
		     (1 / counts[0] + 1 / counts[1]);
	if (is_lasting(left, !left->first) &&
	    is_lasting(right, right->first + right->runs == all_runs) &&
	    student_tails(left->cost / (fmax(within, 0) / (double)freedom +
					MIN_DEVIATION * MIN_DEVIATION),
			  freedom) <= max_p)
		left->cost = INFINITY;
}

/*
 * Joins the most alike neighbours until a t-test on the logarithms parts all that are left. Each
 * stretch that could have been chosen counts as a test, as does each of the `series`.
 */
static size_t join_stretches(struct stretch *stretches, size_t count, size_t all_runs,
			     size_t series)
{
	const double max_p =
		SIGNIFICANCE / ((double)count * (double)(count - 1) / 2 * (double)series);

	for (size_t i = 0; i + 1 < count; i++)
		weigh_boundary(&stretches[i], all_runs, max_p);
	while (count > 1) {
		struct stretch *best = stretches;

		for (struct stretch *next = stretches; next + 1 < stretches + count; next++)
			best = next->cost < best->cost ? next : best;
		if (isinf(best->cost))
			break;
		best->builds += best[1].builds;
		best->runs += best[1].runs;
		best->sum += best[1].sum;
		best->squares += best[1].squares;
		count--;
		memmove(best + 1, best + 2, (size_t)(stretches + count - best - 1) * sizeof(*best));
		if (best + 1 < stretches + count)
			weigh_boundary(best, all_runs, max_p);
		if (best > stretches)
			weigh_boundary(best - 1, all_runs, max_p);
	}
	return count;
}

/* Whether the lock, in any of its measures that add up, has a share that matters in a build. */
static bool has_share(const struct trend *trend, const struct trend_lock *lock, size_t build)
{
	const struct measure_list *list = &trend->options.measures;
	bool can_tell = false;

	for (size_t i = 0; i < list->count; i++) {
		can_tell |= list->items[i]->adds_up;
		if (list->items[i]->adds_up &&
		    100 * trend_median(trend, lock, i, build) >=
			    trend->options.min_share_pct * trend_median(trend, NULL, i, build))
			return true;
	}
	return !can_tell;
}

static bool step_matters(const struct trend *trend, const struct step *step, size_t build_before)
{
	const struct comparison_options *options = &trend->options;
	const struct measure *measure = options->measures.items[step->measure];
	const double amount = fabs(step->after - step->before);
	const double divisor =
		measure->adds_up
			? trend->runs.items[trend->builds.items[step->build].runs.items[0]].divisor
			: 1;

	return 100 * amount > options->threshold_pct * step->before &&
	       amount * divisor >= options->min_change[measure->kind] &&
	       has_share(trend, step->lock,
			 step->after > step->before ? step->build : build_before);
}

static void find_steps(struct trend *trend, const struct trend_lock *lock, size_t measure,
		       size_t series)
{
	AUTO_VEC VEC(struct stretch) stretches = { 0 };
	AUTO_VEC value_list values = { 0 };
	double mean = 0;

	for (size_t build = 0; build < trend->builds.count; build++) {
		const size_t first = values.count;

		add_values(&values, trend, lock, measure, build);
		if (values.count > first)
			vec_push(&stretches, { build, 1, first, .runs = values.count - first });
	}
	vec_each(value, &values)
		mean += *value / (double)values.count;
	if (stretches.count < 2 || mean <= 0)
		return;
	vec_each(stretch, &stretches) {
		for (size_t i = 0; i < stretch->runs; i++) {
			const double score = score_of(values.items[stretch->first + i], mean);

			stretch->sum += score;
			stretch->squares += score * score;
		}
	}
	stretches.count = join_stretches(stretches.items, stretches.count, values.count, series);
	for (size_t i = 1; i < stretches.count; i++) {
		const struct stretch *left = &stretches.items[i - 1], *right = left + 1;
		const struct step step = {
			lock, measure, right->build,
			estimate_of(values.items + left->first, left->runs).median,
			estimate_of(values.items + right->first, right->runs).median
		};

		if (step_matters(trend, &step, left->build))
			vec_push(&trend->steps, step);
	}
}

static int by_peak(const void *left, const void *right)
{
	const struct trend_lock *a = *(struct trend_lock *const *)left,
				*b = *(struct trend_lock *const *)right;

	return a->peak != b->peak ? (a->peak < b->peak) - (a->peak > b->peak)
				  : strcmp(a->name, b->name);
}

struct error *trend_run(struct trend *trend, struct inputs *inputs, const struct query *query)
{
	CLEANUP(plan_free)
	struct plan plan = { *query, "trend",
			     .capabilities = HAS_LOCKS | (trend->per_second ? HAS_TIME : 0U) };
	AUTO_VEC VEC(const struct trend_lock *) large = { 0 };

	trend->names = interner_create();
	vec_push(&plan.tables,
		 { .spec.keys = key_list_of("name"),
		   .measures = trend->options.measures.count ? trend->options.measures
							     : measure_list_of("spin_total") });
	vec_push(&plan.tables,
		 { { .keys = key_list_of("name,caller") }, .key_choice = KEYS_SERVED });
	vec_push(&plan.tables, frames_request());
	TRY(query_each(inputs, &plan, add_run, trend));
	follow_renames(trend);
	strlist_add_all(&trend->metadata.warnings, &inputs->left_out);
	choose_divisors(trend);
	vec_each(lock, &trend->locks)
		for (size_t build = 0; build < trend->builds.count; build++)
			(*lock)->peak = fmax((*lock)->peak, trend_median(trend, *lock, 0, build));
	vec_sort(&trend->locks, by_peak);
	vec_each(lock, &trend->locks) {
		for (size_t build = 0; build < trend->builds.count; build++) {
			if (has_share(trend, *lock, build)) {
				vec_push(&large, *lock);
				break;
			}
		}
	}
	vec_each(lock, &large)
		for (size_t measure = 0; measure < trend->options.measures.count; measure++)
			find_steps(trend, *lock, measure, large.count);
	return NULL;
}

void trend_free(struct trend *trend)
{
	vec_each(build, &trend->builds)
		vec_free(&build->runs);
	vec_each(lock, &trend->locks) {
		vec_free(&(*lock)->runs);
		vec_free(&(*lock)->values);
	}
	vec_free(&trend->builds);
	vec_free(&trend->runs);
	vec_free(&trend->locks);
	vec_free(&trend->steps);
	metadata_free(&trend->metadata);
	result_free(&trend->previous);
	if (trend->names)
		interner_destroy(trend->names);
	map_free(&trend->by_name);
	map_free(&trend->by_label);
	arena_free(&trend->arena);
}

/* The permutation test: exact small cases, and its power and false alarms in a seeded simulation.
 */
#include <math.h>

#include "analyzer/gate/diff.h"
#include "tests/unit/support.h"

enum { LOCKS = 100, RUNS = 5, SIMULATIONS = 400 };

static double p_of_first_row(const double *values, size_t rows, size_t before, size_t after)
{
	double p_values[2];

	permutation_test(&(struct trial){ values, rows, before, after, 0 }, p_values);
	return p_values[0];
}

TEST(medians)
{
	struct estimate even = estimate_of((const double[]){ 9, 1, 4, 2 }, 4);

	assert_true(even.median == 3 && even.min == 1 && even.max == 9);
	assert_true(estimate_of((const double[]){ 9, 1, 4 }, 3).median == 4);
}

TEST(sides_that_do_not_overlap_have_the_least_p_value_there_is)
{
	const double values[] = { 10, 11, 12, 13, 30, 31, 32, 33, 34 };

	assert_true(p_of_first_row(values, 1, 4, 4) == 2.0 / 70);
	assert_true(p_of_first_row(values, 1, 4, 5) == 1.0 / 126);
}

TEST(a_row_that_another_labelling_parts_as_well_doubles_it)
{
	const double values[] = { 10, 10, 10, 10, 30, 30, 30, 30, 10, 30, 10, 30, 10, 30, 10, 30 };

	assert_true(p_of_first_row(values, 2, 4, 4) == 4.0 / 70);
}

TEST(equal_sides_have_a_p_value_of_1)
{
	assert_true(p_of_first_row((const double[]){ 1, 2, 3, 4, 4, 3, 2, 1 }, 1, 4, 4) == 1);
	assert_true(p_of_first_row((const double[]){ 0, 0, 0, 0, 0, 0, 0, 0 }, 1, 4, 4) == 1);
}

TEST(many_runs_are_sampled_the_same_way_every_time)
{
	double apart[40], mixed[40];

	for (size_t i = 0; i < 40; i++) {
		apart[i] = (double)(i < 20 ? 100 + i : 200 + i);
		mixed[i] = (double)(100 + i * 7 % 11);
	}
	assert_true(p_of_first_row(apart, 1, 20, 20) == 1.0 / 20000);
	assert_true(p_of_first_row(mixed, 1, 20, 20) > 0.5);
	assert_true(p_of_first_row(mixed, 1, 20, 20) == p_of_first_row(mixed, 1, 20, 20));
}

/* Lock 0 waits 10 ms in a usual run, times `factor` after. */
struct world {
	const char *name;
	double factor;
	double noise;	      /* the deviation of a lock's logarithm, from run to run */
	double host_noise;    /* and of a factor that all locks of a run share */
	bool has_long_tail;   /* the other locks are smaller and smaller, and often missing */
	unsigned locks, runs; /* on each side */
	bool has_stray_run;   /* the first run before is as slow as those after */
};

static double normal(unsigned short *seed)
{
	double radius = sqrt(-2 * log(1 - erand48(seed)));

	return radius * cos(2 * M_PI * erand48(seed));
}

static void add_run(struct comparison *comparison, const struct world *world, size_t side,
		    unsigned short *seed)
{
	static const struct result input = { .path = "run", .metadata.source = &lockdep_source };
	CLEANUP(rowset_free) struct rowset rowset = { 0 };
	struct rowset *table = &rowset;
	struct key_list by = key_list_of("class");
	bool is_slow =
		side == AFTER || (world->has_stray_run && !comparison->sides[side].runs.count);
	double host = world->host_noise * normal(seed);

	rowset_init(table, &by);
	table->coverage.capabilities = HAS_WAITS | HAS_TIME;
	for (unsigned lock = 0; lock < world->locks; lock++) {
		double typical = world->has_long_tail ? 1e7 * pow(0.9, lock) : 1e7;
		uint64_t ns = (uint64_t)(typical * exp(host + world->noise * normal(seed)) *
					 (is_slow && !lock ? world->factor : 1));
		struct formatted name = format_count(lock);
		struct value cell = value_text(name.text);

		if (world->has_long_tail && lock >= world->locks / 2 && erand48(seed) < 0.5)
			continue;
		duration_stats_add(&rowset_row(table, &cell)->stats.waits, ns, ns, NULL);
		duration_stats_add(&table->total.waits, ns, ns, NULL);
	}
	comparison_add(comparison, side, &input, table, 1);
}

/* Of SIMULATIONS comparisons, those in which: */
struct outcomes {
	unsigned found;		    /* lock 0 is worse, and fails the gate */
	unsigned alarms;	    /* any other row is not `same` */
	unsigned failed, unsettled; /* the gate exits with 1, and with 3 */
};

static void compare_once(const struct world *world, unsigned short *seed, struct outcomes *outcomes)
{
	struct comparison comparison = {
		.options = { measure_list_of("wait_total"), .threshold_pct = 5,
			     .min_change[MEASURE_TIME] = 1e6, .min_share_pct = 2 }
	};
	struct fail_on fail_on;
	bool alarm = false;

	for (size_t run = 0; run < (size_t)SIDES * world->runs; run++)
		add_run(&comparison, world, run / world->runs, seed);
	comparison_run(&comparison);
	assert_succeeds(fail_on_parse("wait_total>+20%", &fail_on));
	fail_on_apply(&fail_on, &comparison, true);
	vec_each(failure, &fail_on.failures)
		failure->change->breaks = &fail_on;
	vec_each(change, &comparison.measured.items[0].changes) {
		if (world->factor > 1 && strcmp(change->cells[0].text, "0") == 0)
			outcomes->found += change->verdict == CHANGE_WORSE && change->breaks;
		else
			alarm |= change->verdict != CHANGE_SAME;
	}
	outcomes->alarms += alarm || (world->factor == 1 &&
				      comparison.measured.items[0].total.verdict != CHANGE_SAME);

	const bool fails = fail_on.failures.count;

	outcomes->failed += fails;
	outcomes->unsettled += !fails && fail_on.doubts.lines.count;
	fail_on_free(&fail_on);
	comparison_free(&comparison);
}

static struct outcomes simulate(struct world world)
{
	unsigned short seed[3] = { 20, 26, 12 };
	struct outcomes outcomes = { 0 };

	for (unsigned i = 0; i < SIMULATIONS; i++)
		compare_once(&world, seed, &outcomes);
	print_message(
		"%s, factor %g: found in %u, false alarms in %u, exit 1 in %u and 3 in %u of %d\n",
		world.name, world.factor, outcomes.found, outcomes.alarms, outcomes.failed,
		outcomes.unsettled, SIMULATIONS);
	return outcomes;
}

TEST(one_tripled_lock_among_a_hundred_is_found_and_noise_is_not)
{
	static const struct {
		struct world world;
		unsigned least_found_pct;
	} cases[] = {
		{ { "10% noise", 3, 0.1, 0, false, LOCKS, RUNS, false }, 99 },
		{ { "20% noise", 3, 0.2, 0, false, LOCKS, RUNS, false }, 90 },
		{ { "15% noise on a host with 10%", 3, 0.15, 0.1, false, LOCKS, RUNS, false }, 90 },
		{ { "15% noise and a long tail", 3, 0.15, 0, true, LOCKS, RUNS, false }, 95 },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct world quiet = cases[i].world;

		quiet.factor = 1;
		assert_in_range(simulate(cases[i].world).found,
				SIMULATIONS * cases[i].least_found_pct / 100, SIMULATIONS);
		/* One in twenty, and two standard deviations of that count. */
		assert_in_range(simulate(quiet).alarms, 0, SIMULATIONS / 20 + 9);
	}
}

TEST(noise_stops_one_gate_in_twenty_at_most)
{
	static const struct world worlds[] = {
		{ "10 locks, 20% noise, 4 runs", 1, 0.2, 0, false, 10, 4, false },
		{ "10 locks, 40% noise", 1, 0.4, 0, false, 10, RUNS, false },
		{ "10 locks, 100% noise, 4 runs", 1, 1, 0, false, 10, 4, false },
		{ "10 locks, 100% noise, 6 runs", 1, 1, 0, false, 10, 6, false },
		{ "one lock, 100% noise", 1, 1, 0, false, 1, RUNS, false },
		{ "30 locks, 30% noise on a host with 50%", 1, 0.3, 0.5, false, 30, RUNS, false },
		{ "50% noise and a long tail", 1, 0.5, 0, true, LOCKS, RUNS, false },
	};
	unsigned all = 0;

	for (size_t i = 0; i < COUNT_OF(worlds); i++) {
		struct outcomes outcomes = simulate(worlds[i]);

		assert_in_range(outcomes.failed + outcomes.unsettled, 0, SIMULATIONS / 20 + 9);
		all += outcomes.failed + outcomes.unsettled;
	}
	assert_in_range(all, 0, COUNT_OF(worlds) * SIMULATIONS / 20);
}

TEST(one_stray_run_does_not_make_a_tripled_lock_pass)
{
	struct outcomes outcomes =
		simulate((struct world){ "a stray run among 4", 3, 0.1, 0, false, 10, 4, true });

	assert_in_range(outcomes.failed + outcomes.unsettled, SIMULATIONS * 95 / 100, SIMULATIONS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(medians),
		cmocka_unit_test(sides_that_do_not_overlap_have_the_least_p_value_there_is),
		cmocka_unit_test(a_row_that_another_labelling_parts_as_well_doubles_it),
		cmocka_unit_test(equal_sides_have_a_p_value_of_1),
		cmocka_unit_test(many_runs_are_sampled_the_same_way_every_time),
		cmocka_unit_test(one_tripled_lock_among_a_hundred_is_found_and_noise_is_not),
		cmocka_unit_test(noise_stops_one_gate_in_twenty_at_most),
		cmocka_unit_test(one_stray_run_does_not_make_a_tripled_lock_pass),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

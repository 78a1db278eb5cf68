#include "analyzer/table/aggregate.h"

#include "analyzer/table/stats.h"

enum {
	/*
	 * Sharing holds pays from this many tables. Waits pay from one, as their sums serve the
	 * total too.
	 */
	MIN_HOLD_TAKERS = 3,
	/* Beyond these limits few intervals share a sum, so intervals go straight to the tables. */
	MAX_SUMS = 50000,
	MAX_SUMS_OF_ONE_TABLE = 2000,
};

struct shared_sum {
	struct stats stats;
	struct interval sample;
	struct blame blame; /* the sample's, in a sum for the tables of holders */
};

struct shared_sums {
	struct sink sink;
	struct time_span window;
	sink_list of_waits, of_holds, of_holders; /* the tables */
	struct scale scale;
	struct accumulator accumulator, holder_accumulator;
	MAP(struct shared_sum) by_place, by_holder;
	VEC(struct shared_sum *) all;
	struct arena arena;
};

static bool can_take_waits(const struct table_spec *spec)
{
	for (size_t i = 0; i < spec->keys.count; i++)
		if (!(spec->keys.items[i]->traits & (KEY_OF_LOCK | KEY_OF_COMM | KEY_OF_HOLDER)))
			return false;
	return !spec->is_skipped && !spec->with_stacks && !spec->with_history && !spec->scale.step;
}

static bool can_take_holds(const struct table_spec *spec)
{
	return can_take_waits(spec) && !spec->skips_holds &&
	       !(key_list_traits(&spec->keys) & KEY_OF_HOLDER) &&
	       !(spec->needs & (NEED_HOLD_HISTOGRAM | NEED_HELD_UNION));
}

void shared_sums_plan(struct table_spec *specs, size_t count, uint32_t capabilities)
{
	size_t of_holds = 0;

	for (size_t i = 0; i < count; i++)
		of_holds += can_take_holds(&specs[i]);
	for (size_t i = 0; i < count; i++) {
		specs[i].takes_wait_sums = can_take_waits(&specs[i]);
		specs[i].takes_hold_sums = of_holds >= MIN_HOLD_TAKERS &&
					   can_take_holds(&specs[i]) &&
					   capabilities & HAS_ALL_HOLDS;
	}
}

static struct shared_sums *sums_of(struct sink *sink)
{
	return CONTAINER_OF(sink, struct shared_sums, sink);
}

static const sink_list *tables_for(const struct shared_sums *sums, const struct interval *interval)
{
	return interval->kind == INTERVAL_WAIT ? &sums->of_waits : &sums->of_holds;
}

static void forward_to(const sink_list *tables, const struct interval *interval)
{
	vec_each(table, tables)
		if ((*table)->interval)
			(*table)->interval(*table, interval);
}

static void forward(struct sink *sink, const struct interval *interval)
{
	if (interval->kind == INTERVAL_WAIT)
		forward_to(&sums_of(sink)->of_holders, interval);
	if (interval->kind == INTERVAL_WAIT || is_plain_hold(interval))
		forward_to(tables_for(sums_of(sink), interval), interval);
}

static void finish(struct sink *sink)
{
	struct shared_sums *sums = sums_of(sink);

	vec_each(sum, &sums->all) {
		vec_each(table, (*sum)->sample.blames ? &sums->of_holders
						      : tables_for(sums, &(*sum)->sample))
			aggregate_add_sum(*table, &(*sum)->sample, &(*sum)->stats);
		stats_free(&(*sum)->stats);
	}
	vec_free(&sums->all);
	map_free(&sums->by_place);
	map_free(&sums->by_holder);
	arena_free(&sums->arena);
	sink->interval = forward;
}

static struct shared_sum *add_sum(struct shared_sums *sums, const struct interval *interval)
{
	struct shared_sum *sum = ARENA_NEW(&sums->arena, struct shared_sum);

	sum->sample = *interval;
	sum->sample.blames = NULL;
	vec_push(&sums->all, sum);
	return sum;
}

/* Returns NULL if the interval must go to the tables by itself. */
static inline struct shared_sum *sum_of(struct shared_sums *sums, const struct interval *interval)
{
	const struct task_ref *who = &interval->who;
	const uint64_t place = (uint64_t)interval->lock->id << 32 | who->comm;
	const uint64_t how = (who->stack ? who->stack->id + UINT64_C(1) : 0) << 24 |
			     (uint64_t)interval->type << 16 | (uint64_t)who->context << 8 |
			     (uint64_t)interval->kind << 2 | (uint64_t)interval->nested << 1 |
			     interval->shared;
	struct shared_sum *sum = map_get(&sums->by_place, place, how);

	if (LIKELY(sum))
		return sum->sample.who.cgroup == who->cgroup && sum->sample.class == interval->class
			       ? sum
			       : NULL;
	if (sums->by_place.count == (sums->of_waits.count + sums->of_holders.count > 1
					     ? MAX_SUMS
					     : MAX_SUMS_OF_ONE_TABLE)) {
		finish(&sums->sink);
		return NULL;
	}
	sum = add_sum(sums, interval);
	map_put(&sums->by_place, place, how, sum);
	return sum;
}

/*
 * Most waits are blamed whole on one holder, or on none, and can be summed by that within their
 * place. The matcher interns its holders with all that a key can read of them. NULL for other
 * waits.
 */
static inline struct shared_sum *
holder_sum_of(struct shared_sums *sums, const struct shared_sum *place, const struct interval *wait)
{
	const struct blame *blame = wait->blames;

	if (wait->blame_count != 1 || blame->ns != interval_length(wait) ||
	    wait->outcome == OUTCOME_OPEN || wait->overtakes || blame->why.priority ||
	    blame->why.reason == REASON_WAITER_RUNNABLE)
		return NULL;

	struct shared_sum *sum = map_get(&sums->by_holder, place, blame->holder);
	if (sum || sums->by_holder.count == MAX_SUMS)
		return sum;
	sum = add_sum(sums, wait);
	sum->blame = *blame;
	sum->sample.blames = &sum->blame;
	map_put(&sums->by_holder, place, blame->holder, sum);
	return sum;
}

static void on_interval(struct sink *sink, const struct interval *interval)
{
	struct shared_sums *sums = sums_of(sink);

	if (interval->kind != INTERVAL_WAIT && !(is_plain_hold(interval) && sums->of_holds.count))
		return;

	const uint64_t inside = span_clip(sums->window, interval->start, interval->end);
	const struct share share = { interval_length(interval), inside, inside, true,
				     sums->window };
	struct shared_sum *sum = sum_of(sums, interval);

	if (UNLIKELY(!sum)) {
		forward(sink, interval);
		return;
	}
	accumulator_add(&sums->accumulator, &sum->stats, interval, &share);
	if (!sums->of_holders.count || interval->kind != INTERVAL_WAIT)
		return;
	sum = holder_sum_of(sums, sum, interval);
	if (sum)
		accumulator_add(&sums->holder_accumulator, &sum->stats, interval, &share);
	else
		forward_to(&sums->of_holders, interval);
}

static struct error *begin(struct sink *sink, struct pass *pass)
{
	struct shared_sums *sums = sums_of(sink);

	sums->window = pass->window;
	sink->skips_plain_holds = !sums->of_holds.count;
	return NULL;
}

static void destroy(struct sink *sink)
{
	struct shared_sums *sums = sums_of(sink);

	vec_each(sum, &sums->all)
		stats_free(&(*sum)->stats);
	vec_free(&sums->of_waits);
	vec_free(&sums->of_holds);
	vec_free(&sums->of_holders);
	map_free(&sums->by_place);
	map_free(&sums->by_holder);
	vec_free(&sums->all);
	arena_free(&sums->arena);
	free(sums);
}

struct sink *shared_sums_create(void)
{
	struct shared_sums *sums = NEW(struct shared_sums);

	sums->sink = (struct sink){
		.begin = begin, .interval = on_interval, .finish = finish, .destroy = destroy
	};
	return &sums->sink;
}

void shared_sums_add_table(struct sink *sink, struct sink *table, const struct table_spec *spec)
{
	struct shared_sums *sums = sums_of(sink);
	const bool by_holder = key_list_traits(&spec->keys) & KEY_OF_HOLDER;

	if (spec->takes_hold_sums)
		vec_push(&sums->of_holds, table);
	if (spec->takes_wait_sums)
		vec_push(by_holder ? &sums->of_holders : &sums->of_waits, table);
	if (spec->takes_wait_sums && spec->needs & NEED_WAIT_HISTOGRAM)
		(by_holder ? &sums->holder_accumulator : &sums->accumulator)->wait_scale =
			&sums->scale;
}

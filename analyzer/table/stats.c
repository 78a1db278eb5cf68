#include "analyzer/table/stats.h"

#include "analyzer/model/capabilities.h"

void duration_stats_merge(struct duration_stats *into, const struct duration_stats *from)
{
	if (from->count)
		into->min = into->count ? min_u64(into->min, from->min) : from->min;
	into->max = max_u64(into->max, from->max);
	into->count = add_u64(into->count, from->count);
	into->total = add_u64(into->total, from->total);
	histogram_merge(&into->histogram, from->histogram);
}

uint64_t duration_stats_percentile(const struct duration_stats *durations, unsigned per_mille)
{
	uint64_t rank = durations->count / 1000 * per_mille +
			(durations->count % 1000 * per_mille + 999) / 1000;

	if (rank >= durations->count)
		return durations->max;
	if (rank <= 1)
		return durations->min;
	return min_u64(max_u64(histogram_at_rank(durations->histogram, rank), durations->min),
		       durations->max);
}

struct rare_stats *stats_make_rare(struct stats *stats)
{
	if (!stats->rare)
		stats->rare = NEW(struct rare_stats);
	return stats->rare;
}

const struct rare_stats *stats_rare(const struct stats *stats)
{
	static const struct rare_stats none;

	return stats->rare ? stats->rare : &none;
}

static void merge_rare(struct rare_stats *into, const struct rare_stats *from)
{
	duration_stats_merge(&into->open_holds, &from->open_holds);
	duration_stats_merge(&into->discarded_waits, &from->discarded_waits);
	duration_stats_merge(&into->discarded_holds, &from->discarded_holds);
	into->hangs = add_u64(into->hangs, from->hangs);
	into->woken_max = max_u64(into->woken_max, from->woken_max);
	into->inferred_ns = add_u64(into->inferred_ns, from->inferred_ns);
	into->several_ns = add_u64(into->several_ns, from->several_ns);
	into->outside_ns = add_u64(into->outside_ns, from->outside_ns);
	into->previous_ns = add_u64(into->previous_ns, from->previous_ns);
	into->releaser_ns = add_u64(into->releaser_ns, from->releaser_ns);
}

enum holder_evidence stats_holder_evidence(const struct stats *stats, uint64_t ns)
{
	const struct rare_stats *rare = stats_rare(stats);

	if (rare->releaser_ns > ns / 2)
		return HOLDER_RELEASER;
	if (rare->outside_ns > ns / 2)
		return HOLDER_OR_OUTSIDER;
	if (rare->several_ns > ns / 2)
		return HOLDER_READER;
	return rare->inferred_ns > ns / 2 ? HOLDER_INFERRED : HOLDER_MEASURED;
}

void stats_merge(struct stats *into, const struct stats *from)
{
	if (from->rare)
		merge_rare(stats_make_rare(into), from->rare);
	into->wait_types |= from->wait_types;
	into->sampled_in |= from->sampled_in;
	duration_stats_merge(&into->holds, &from->holds);
	duration_stats_merge(&into->waits, &from->waits);
	duration_stats_merge(&into->open_waits, &from->open_waits);
	for (size_t i = 0; i < COUNTERS; i++)
		into->counters[i] = add_u64(into->counters[i], from->counters[i]);
	into->waiters_max = max_u64(into->waiters_max, from->waiters_max);
}

void stats_merge_holds(struct stats *into, const struct stats *from)
{
	static const enum counter of_holds[] = { COUNT_ACQUIRED, COUNT_CONFIRMED, COUNT_UNCONFIRMED,
						 COUNT_OFF_CPU_NS };

	duration_stats_merge(&into->holds, &from->holds);
	if (from->rare)
		duration_stats_merge(&stats_make_rare(into)->open_holds, &from->rare->open_holds);
	for (size_t i = 0; i < COUNT_OF(of_holds); i++)
		into->counters[of_holds[i]] += from->counters[of_holds[i]];
}

void stats_free(struct stats *stats)
{
	if (stats->rare) {
		free(stats->rare->open_holds.histogram);
		free(stats->rare->discarded_waits.histogram);
		free(stats->rare->discarded_holds.histogram);
		free(stats->rare);
	}
	free(stats->holds.histogram);
	free(stats->waits.histogram);
	free(stats->open_waits.histogram);
	*stats = (struct stats){ 0 };
}

int stats_compare_longest(const struct stats *a, const struct stats *b)
{
	uint64_t first = max_u64(a->waits.max, a->open_waits.max),
		 second = max_u64(b->waits.max, b->open_waits.max);

	return first || second ? compare_u64(first, second)
			       : compare_u64(a->holds.max, b->holds.max);
}

enum { MAX_SPANS = 4096 };

/* Bounds memory. The union is then an estimate for a hold that outlasts thousands of others. */
static void join_older_half(struct interval_union *interval_union)
{
	struct covered_span *spans = interval_union->spans.items;
	size_t kept = 0, i = 0;

	for (; i < MAX_SPANS / 2; i += 2)
		spans[kept++] = (struct covered_span){ { spans[i].time.from, spans[i + 1].time.to },
						       spans[i].ns + spans[i + 1].ns };
	while (i < interval_union->spans.count)
		spans[kept++] = spans[i++];
	interval_union->spans.count = kept;
}

/* Removes the coverage from `time` on, which the hold being added will cover again. */
static void cut_from(struct interval_union *interval_union, uint64_t time)
{
	while (interval_union->spans.count && vec_last(&interval_union->spans)->time.to > time) {
		struct covered_span *last = vec_last(&interval_union->spans);
		uint64_t whole = last->time.to - last->time.from;
		uint64_t before = span_clip(last->time, 0, time);
		uint64_t kept =
			last->ns == whole
				? before
				: (uint64_t)((double)last->ns * (double)before / (double)whole);

		interval_union->ns -= last->ns - kept;
		last->ns = kept;
		last->time.to = time;
		interval_union->spans.count -= !before;
	}
}

void interval_union_add(struct interval_union *interval_union, struct time_span hold,
			bool overlapped)
{
	if (hold.to <= hold.from)
		return;
	if (interval_union->spans.count)
		hold.to = max_u64(hold.to, vec_last(&interval_union->spans)->time.to);
	cut_from(interval_union, hold.from);
	interval_union->ns += hold.to - hold.from;
	if (!overlapped) {
		interval_union->spans.count = 0;
		return;
	}
	vec_push(&interval_union->spans, { hold, hold.to - hold.from });
	if (interval_union->spans.count == MAX_SPANS)
		join_older_half(interval_union);
}

void interval_union_free(struct interval_union *interval_union)
{
	vec_free(&interval_union->spans);
}

/* The holds of one lock instance within one row. */
struct instance_holds {
	struct stats *stats;
	struct interval_union held;
};

void accumulator_init(struct accumulator *accumulator, uint32_t needs, const struct scale *scale)
{
	*accumulator =
		(struct accumulator){ .wait_scale = needs & NEED_WAIT_HISTOGRAM ? scale : NULL,
				      .hold_scale = needs & NEED_HOLD_HISTOGRAM ? scale : NULL,
				      .covers = needs & NEED_HELD_UNION };
}

void accumulator_finish(struct accumulator *accumulator)
{
	map_each(slot, &accumulator->instances) {
		const struct instance_holds *instance = slot->value;
		uint64_t *busiest = &instance->stats->counters[COUNT_BUSIEST_NS];

		*busiest = max_u64(*busiest, instance->held.ns);
	}
}

void accumulator_free(struct accumulator *accumulator)
{
	map_each(slot, &accumulator->instances)
		interval_union_free(&slot->value->held);
	map_free(&accumulator->instances);
	arena_free(&accumulator->arena);
}

static uint64_t scaled(uint64_t amount, const struct share *share)
{
	if (share->ns == share->of_ns)
		return amount;
	return (uint64_t)((double)amount / (double)share->of_ns * (double)share->ns);
}

static inline void add_share(struct duration_stats *durations, const struct share *share,
			     const struct scale *scale)
{
	if (LIKELY(share->counts))
		duration_stats_add(durations, share->length, share->ns, scale);
	else
		durations->total = add_u64(durations->total, share->ns);
}

static void add_wait(const struct accumulator *accumulator, struct stats *stats,
		     const struct interval *wait, const struct share *share)
{
	uint64_t spin_ns = min_u64(scaled(wait->spin_ns, share), share->ns);

	stats->waiters_max = max_u64(stats->waiters_max, wait->waiters);
	stats->wait_types |= 1U << wait->type;
	if (UNLIKELY(wait->is_hang) && share->counts)
		stats_make_rare(stats)->hangs++;
	if (wait->outcome == OUTCOME_OPEN) {
		if (wait->was_woken)
			stats_make_rare(stats)->woken_max =
				max_u64(stats_rare(stats)->woken_max, share->length);
		add_share(&stats->open_waits, share, accumulator->wait_scale);
		return;
	}
	add_share(&stats->waits, share, accumulator->wait_scale);
	stats->counters[COUNT_FAILED] += wait->outcome == OUTCOME_FAILED && share->counts;
	stats->counters[COUNT_SPIN_NS] += spin_ns;
	stats->counters[wait->type == TYPE_UNKNOWN ? COUNT_UNSPLIT_NS : COUNT_SLEEP_NS] +=
		share->ns - spin_ns;
	stats->counters[COUNT_HANDOVER_NS] += scaled(wait->handover_ns, share);
	stats->counters[COUNT_RUNNABLE_NS] += scaled(wait->delay_ns, share);
}

static void cover(struct accumulator *accumulator, struct stats *stats, const struct interval *hold,
		  struct time_span time)
{
	struct instance_holds *instance = map_get(&accumulator->instances, stats, hold->lock->id);

	if (!instance) {
		instance = ARENA_NEW(&accumulator->arena, struct instance_holds);
		instance->stats = stats;
		map_put(&accumulator->instances, stats, hold->lock->id, instance);
	}
	interval_union_add(
		&instance->held,
		(struct time_span){ max_u64(hold->start, time.from), min_u64(hold->end, time.to) },
		hold->overlapped);
}

static void add_hold(struct accumulator *accumulator, struct stats *stats,
		     const struct interval *hold, const struct share *share)
{
	if (hold->outcome != OUTCOME_CLOSED) {
		stats->counters[COUNT_ACQUIRED]++;
		if (hold->outcome == OUTCOME_OPEN && !hold->is_doubtful)
			add_share(&stats_make_rare(stats)->open_holds, share,
				  accumulator->hold_scale);
		return;
	}
	if (share->counts)
		count_closed_hold(accumulator, stats, hold, share);
	else
		add_share(&stats->holds, share, NULL);
	stats->counters[COUNT_OFF_CPU_NS] += scaled(hold->delay_ns, share);
	if (accumulator->covers)
		cover(accumulator, stats, hold, share->time);
}

void accumulator_add_discarded(const struct accumulator *accumulator, struct stats *stats,
			       const struct interval *interval, const struct share *share)
{
	struct rare_stats *rare = stats_make_rare(stats);

	if (interval->kind == INTERVAL_WAIT)
		add_share(&rare->discarded_waits, share, accumulator->wait_scale);
	else
		add_share(&rare->discarded_holds, share, accumulator->hold_scale);
}

void accumulator_add_any(struct accumulator *accumulator, struct stats *stats,
			 const struct interval *interval, const struct share *share)
{
	switch (interval->kind) {
	case INTERVAL_WAIT:
		add_wait(accumulator, stats, interval, share);
		break;
	case INTERVAL_HOLD:
		add_hold(accumulator, stats, interval, share);
		break;
	case INTERVAL_SPIN:
		stats->counters[COUNT_SPIN_NS] += share->ns;
		break;
	case INTERVAL_SPIN_SAMPLE:
		stats->counters[COUNT_SAMPLES] =
			add_u64(stats->counters[COUNT_SAMPLES],
				interval->is_weighted ? interval->period : 1);
		stats->counters[COUNT_SPIN_NS] += interval->is_weighted ? 0 : interval->spin_ns;
		stats->sampled_in |= !interval->lock->user		  ? SAMPLED_IN_KERNEL
				     : interval->who.stack->is_futex_cost ? SAMPLED_IN_FUTEX_CALL
									  : SAMPLED_IN_SPIN_LOOP;
		break;
	case INTERVAL_FUTILE:
		stats->counters[COUNT_FUTILE] += share->counts;
		stats->counters[COUNT_FUTILE_NS] += share->ns;
		break;
	default:
		stats->counters[COUNT_SAMPLES]++;
		stats->counters[COUNT_PERIOD] += interval->period;
	}
}

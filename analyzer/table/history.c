#include "analyzer/table/history.h"

#include "analyzer/match/matcher.h"
#include "base/units.h"

struct kept_interval interval_keep(const struct interval *interval)
{
	const struct task_ref *holder = main_holder_of(interval).holder;
	struct kept_interval kept = { .interval = *interval };

	kept.interval.blame_count = 0;
	if (holder)
		kept.holder = *holder;
	return kept;
}

void longest_add(struct longest *longest, const struct interval *interval)
{
	if (!longest_would_keep(longest, interval))
		return;
	vec_push(&longest->kept, interval_keep(interval));
	vec_last(&longest->kept)->arrival = longest->arrivals++;
	if (longest->kept.count / 2 >= longest->wanted)
		longest_finish(longest);
}

static int longest_first(const void *left, const void *right)
{
	const struct kept_interval *a = left, *b = right;
	int order = compare_u64(interval_length(&b->interval), interval_length(&a->interval));

	order = order ? order : compare_u64(a->interval.end, b->interval.end);
	return order ? order : compare_u64(a->arrival, b->arrival);
}

void longest_finish(struct longest *longest)
{
	vec_sort(&longest->kept, longest_first);
	if (longest->kept.count < longest->wanted || !longest->kept.count)
		return;
	longest->kept.count = longest->wanted;
	longest->shortest_kept = interval_length(&vec_last(&longest->kept)->interval);
	longest->is_full = true;
}

struct wait_history *wait_history_create(struct time_span span, size_t worst_waits)
{
	struct wait_history *history = NEW(struct wait_history);

	history->span = span;
	history->worst.wanted = worst_waits;
	return history;
}

void wait_history_destroy(struct wait_history *history)
{
	if (history)
		vec_free(&history->worst.kept);
	free(history);
}

void wait_history_merge(struct wait_history *into, const struct wait_history *from)
{
	for (size_t i = 0; i < STRIP_STEPS; i++)
		into->waiting[i] += from->waiting[i];
	vec_each(kept, &from->worst.kept) {
		vec_push(&into->worst.kept, *kept);
		vec_last(&into->worst.kept)->arrival = into->worst.arrivals++;
	}
	longest_finish(&into->worst);
}

void wait_history_spread(struct wait_history *history, const struct interval *wait, uint64_t ns)
{
	uint64_t step = strip_step_ns(history->span);
	uint64_t inside = span_clip(history->span, wait->start, wait->end);
	uint64_t offset = max_u64(wait->start, history->span.from) - history->span.from;

	if (wait->kind == INTERVAL_SPIN_SAMPLE)
		history->waiting[min_u64(offset / step, STRIP_STEPS - 1)] += wait->spin_ns;
	for (uint64_t left = inside; left;) {
		uint64_t part = min_u64(left, step - offset % step);

		history->waiting[offset / step] +=
			ns == inside ? part
				     : (uint64_t)((double)part / (double)inside * (double)ns);
		offset += part;
		left -= part;
	}
}

enum { MAX_DEFAULT_STEPS = 30, MAX_STEPS = 100000 };

/* The smallest of 1, 2, 5, 10, 20 and so on that gives few enough steps. */
static uint64_t round_length(uint64_t elapsed)
{
	for (uint64_t power = 1;; power *= 10)
		for (uint64_t digit = 1; digit <= 5; digit = digit == 2 ? 5 : digit * 2)
			if (elapsed / (digit * power) < MAX_DEFAULT_STEPS)
				return digit * power;
}

struct error *time_buckets_init(struct time_buckets *steps, const struct trace *trace,
				struct time_span window, uint64_t length)
{
	uint64_t elapsed = trace_elapsed(trace, window);
	uint64_t from = max_u64(window.from, trace->info->first_time);

	*steps = (struct time_buckets){ length ? length : round_length(elapsed),
					{ from, from + elapsed },
					window.to };
	if (elapsed / steps->length <= MAX_STEPS)
		return NULL;
	return error_new(
		"%s: --step %s cuts %s into more than %d steps; take a longer one, or --time",
		trace->info->path, format_ns(length).text, format_ns(elapsed).text, MAX_STEPS);
}

struct time_span time_buckets_around(const struct time_buckets *steps, uint64_t time)
{
	uint64_t from = max_u64(time, steps->span.from);

	from -= (from - steps->span.from) % steps->length;
	return (struct time_span){ from, min_u64(add_u64(from, steps->length), steps->limit) };
}

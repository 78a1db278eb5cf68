/* Reads a flame graph's entries from a table by stack and lock name. */
#include "analyzer/views/views.h"

const char *profile_kind_name(enum profile_kind kind)
{
	return kind == PROFILE_WAITS ? "wait" : kind == PROFILE_HOLDS ? "hold" : "holder";
}

uint32_t profile_capabilities(enum profile_kind kind)
{
	static const uint32_t wanted[] = { [PROFILE_WAITS] = HAS_WAITS,
					   [PROFILE_HOLDS] = HAS_HOLDS,
					   [PROFILE_HOLDERS] = HAS_WAITS | HAS_HOLDERS };

	return HAS_LOCKS | HAS_TIME | wanted[kind];
}

struct table_spec profile_table(enum profile_kind kind)
{
	return (struct table_spec){
		.keys = { { kind == PROFILE_HOLDERS ? &holder_path_key : &path_key,
			    key_find("name") },
			  2 },
		.skips_nested = true,
		.skips_holds = kind != PROFILE_HOLDS,
	};
}

static int by_names(const void *left, const void *right)
{
	const struct profile_entry *a = left, *b = right;

	for (size_t depth = 0;; depth++) {
		const char *first = profile_name_at(a, depth), *second = profile_name_at(b, depth);

		if (!first || !second)
			return first || second ? (first ? 1 : -1) : compare_u64(a->ns, b->ns);

		int order = first == second ? 0 : strcmp(first, second);
		if (order)
			return order;
	}
}

void profile_read(struct profile *profile, const struct trace *trace, const struct rowset *table,
		  enum profile_kind kind)
{
	MAP(const char) locks = { 0 }; /* by the name's cell, which the rows of one lock share */

	vec_each(next, &table->rows) {
		const struct row *row = *next;
		const struct duration_stats spinning = {
			.count = row->stats.counters[COUNT_SAMPLES],
			.total = row->stats.counters[COUNT_SPIN_NS]
		};
		const struct duration_stats *sums =
			kind == PROFILE_HOLDS ? &row->stats.holds : &row->stats.waits;
		size_t depth;

		if (kind == PROFILE_WAITS && table->coverage.capabilities & HAS_SAMPLE_COUNTS)
			sums = &spinning;
		if (!sums->count)
			continue;

		const char *const *frames =
			stack_path_names(&trace->stacks, (uint32_t)row->cells[0].uint, &depth);
		const char *name = row->cells[1].text;

		if (!map_get(&locks, name, 0))
			map_put(&locks, name, 0, arena_printf(&profile->arena, "[%s]", name));
		vec_push(&profile->entries, { frames, depth, map_get(&locks, name, 0), sums->count,
					      sums->total, stats_rare(&row->stats)->inferred_ns,
					      stats_rare(&row->stats)->releaser_ns });
	}
	map_free(&locks);
	vec_sort(&profile->entries, by_names);
}

void profile_free(struct profile *profile)
{
	vec_free(&profile->entries);
	arena_free(&profile->arena);
}

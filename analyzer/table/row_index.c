#include "analyzer/table/row_index.h"

enum { SMALL_IDS = 1 << 22 };

void row_index_clear(struct row_index *index)
{
	map_free(&index->by_hash);
	vec_free(&index->by_small_id);
}

uint64_t *row_index_search(const struct row_index *index, const uint64_t *ids)
{
	const uint64_t hash = hash_ids(index, ids);

	for (uint64_t earlier = 0;; earlier++) {
		uint64_t *row = map_get(&index->by_hash, hash, earlier), difference = 0;

		for (size_t i = 0; row && i < index->keys; i++)
			difference |= row[i] ^ ids[i];
		if (!difference)
			return row;
	}
}

void row_index_put(struct row_index *index, uint64_t *ids)
{
	if (index->keys == 1 && ids[0] < SMALL_IDS) {
		vec_extend(&index->by_small_id, (size_t)ids[0] + 1);
		index->by_small_id.items[ids[0]] = ids;
		return;
	}

	const uint64_t hash = hash_ids(index, ids);
	uint64_t earlier = 0;

	while (map_get(&index->by_hash, hash, earlier))
		earlier++;
	map_put(&index->by_hash, hash, earlier, ids);
}

enum { STATS_WORDS = sizeof(struct stats) / sizeof(uint64_t), MAX_INTERVALS = 32 };

_Static_assert(STATS_WORDS <= 64 && sizeof(struct stats) % sizeof(uint64_t) == 0,
	       "each word needs a bit");

bool small_rows_put(small_rows *rows, size_t id, const struct stats *stats)
{
	uint64_t words[STATS_WORDS], present = 0;
	size_t count = 0;

	/* A busy row is faster whole, and a table never drops one with an open wait. */
	if (stats->waits.count + stats->holds.count > MAX_INTERVALS || stats->open_waits.count)
		return false;
	memcpy(words, stats, sizeof(words));
	for (size_t i = 0; i < STATS_WORDS; i++) {
		const uint64_t word = words[i];

		present |= (uint64_t)(word != 0) << i;
		words[count] = word;
		count += word != 0;
	}
	if (!count || count > SMALL_ROW_WORDS)
		return false;
	vec_extend(rows, id + 1);
	rows->items[id].present = present;
	memcpy(rows->items[id].words, words, sizeof(rows->items[id].words));
	return true;
}

bool small_rows_take(small_rows *rows, size_t id, struct stats *stats)
{
	uint64_t words[STATS_WORDS] = { 0 };
	size_t count = 0;

	if (id < rows->count) {
		struct small_row *row = &rows->items[id];

		for (; row->present; row->present &= row->present - 1)
			words[__builtin_ctzll(row->present)] = row->words[count++];
	}
	memcpy(stats, words, sizeof(words));
	return count;
}

void small_rows_free(small_rows *rows)
{
	struct stats stats;

	for (size_t id = 0; id < rows->count; id++)
		if (small_rows_take(rows, id, &stats))
			stats_free(&stats);
	vec_free(rows);
}

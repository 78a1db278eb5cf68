/*
 * Storage for a table in the making: finding a row by the ids of its keys, and packing the rows
 * that are rarely used.
 */
#pragma once

#include "analyzer/table/keys.h"
#include "analyzer/table/stats.h"
#include "base/vec.h"

/* Holds each row as a pointer to its own copy of its ids. Zero it, and set `keys`. */
struct row_index {
	size_t keys;
	MAP(uint64_t) by_hash;	     /* and by how many other rows had that hash before */
	VEC(uint64_t *) by_small_id; /* replaces the map for the small ids of a sole key */
};

/* Empties the index, which stays usable. */
void row_index_clear(struct row_index *index);

uint64_t *row_index_search(const struct row_index *index, const uint64_t *ids);
void row_index_put(struct row_index *index, uint64_t *ids);

/* The map mixes the bits. */
static inline uint64_t hash_ids(const struct row_index *index, const uint64_t *ids)
{
	uint64_t hash = ids[0];

	for (size_t i = 1; i < index->keys; i++)
		hash = hash * UINT64_C(0x9e3779b97f4a7c15) + ids[i];
	return hash;
}

static inline void row_index_prefetch(const struct row_index *index, const uint64_t *ids)
{
	map_prefetch(&index->by_hash, hash_ids(index, ids), 0);
}

/* The row that is likely to have these ids, without a look at it; or NULL. */
static inline const uint64_t *row_index_guess(const struct row_index *index, const uint64_t *ids)
{
	return ids[0] < index->by_small_id.count
		       ? index->by_small_id.items[ids[0]]
		       : map_get(&index->by_hash, hash_ids(index, ids), 0);
}

/* Returns NULL if no row has these ids. */
static inline uint64_t *row_index_get(const struct row_index *index, const uint64_t *ids)
{
	if (ids[0] < index->by_small_id.count)
		return index->by_small_id.items[ids[0]];
	return row_index_search(index, ids);
}

/*
 * A big host has a million locks, most of them awaited once or twice. A table of the top few stores
 * the stats of such rows without their zero words, in a quarter of the memory.
 */

enum { SMALL_ROW_WORDS = 9 }; /* enough for waits alone, or for holds alone */

struct small_row {
	uint64_t present; /* a bit for each word of struct stats that is not 0 */
	uint64_t words[SMALL_ROW_WORDS];
};

typedef VEC(struct small_row) small_rows; /* by an id that counts up from 0 */

/* Moves the stats in and returns true, or returns false if they need a full row. */
bool small_rows_put(small_rows *rows, size_t id, const struct stats *stats);
/* Moves a row's stats out. Returns false, with zeroed stats, if it has none. */
bool small_rows_take(small_rows *rows, size_t id, struct stats *stats);
void small_rows_free(small_rows *rows);

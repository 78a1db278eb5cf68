/*
 * A hash table from a pair of integers to a pointer, which is never NULL. A zeroed map is empty.
 * Use 0 as the second integer where one is enough, and intern longer keys first.
 */
#pragma once

#include "base/hash.h"

struct map_slot {
	uint64_t a, b;
	void *value; /* NULL: the slot is free */
};

struct map {
	struct map_slot *slots;
	size_t count, mask;
};

/* The slot that holds the key, or the free one where it would go. The map must have slots. */
static inline struct map_slot *map_probe(const struct map *map, uint64_t a, uint64_t b)
{
	for (size_t i = (size_t)hash_pair(a, b);; i++) {
		struct map_slot *slot = &map->slots[i & map->mask];

		if ((slot->a == a && slot->b == b) || !slot->value)
			return slot;
	}
}

static inline void *map_get(const struct map *map, uint64_t a, uint64_t b)
{
	return map->slots ? map_probe(map, a, b)->value : NULL;
}

/* Starts loading the memory that map_get() will need for this key. */
static inline void map_prefetch(const struct map *map, uint64_t a, uint64_t b)
{
	if (map->slots)
		prefetch(&map->slots[hash_pair(a, b) & map->mask]);
}

/* Adds the key or replaces its value. */
void map_put(struct map *map, uint64_t a, uint64_t b, void *value);
void map_remove(struct map *map, uint64_t a, uint64_t b);
void map_free(struct map *map);

struct map_slot *map_next(const struct map *map, struct map_slot *after);

/* Declares `slot`. The order is arbitrary: sort before anything reaches the output. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a declared name */
#define map_each(slot, map)                                                                        \
	for (struct map_slot *slot = map_next(map, NULL); slot; slot = map_next(map, slot))
/* NOLINTEND(bugprone-macro-parentheses) */

/* The state of an aggregator, which aggregate.c fills during a pass and finish.c makes a rowset. */
#pragma once

#include "analyzer/table/aggregate.h"
#include "analyzer/table/row_index.h"

/* A row during the pass, which has key ids but no names yet. */
struct group {
	uint64_t blamed; /* this row's share of the wait being added */
	bool is_blamed;
	uint32_t arrival;
	/* With -v: the stack of the longest wait or its holder, else of the longest hold. */
	const struct stack *stack;
	struct row row;
	uint64_t ids[]; /* beside the stats of waits, to share their cache lines */
};

/* An interval whose row is being fetched into the cache. */
struct queued_interval {
	struct interval interval;
	struct share share;
	struct blame blame; /* its only one, in a table of holders */
	uint64_t ids[MAX_KEYS];
	struct group *group;
};

enum { QUEUED_INTERVALS = 16 };

struct aggregate {
	struct sink sink;
	struct pass *pass;
	struct trace *trace;
	struct time_span window;
	struct rowset *out;
	struct table_spec spec;
	uint32_t traits;
	bool counts_nested;
	size_t max_rows;
	bool is_plain;		       /* no holder or time key, stacks, history or parent */
	MAP(const struct row) parents; /* by the hash of their ids */
	struct accumulator accumulator;
	/*
	 * Lock names are inferred only after the pass. Until then the key at this index holds a
	 * lock id and a class, and rows of one name are merged at the end. MAX_KEYS if no key is
	 * provisional.
	 */
	size_t provisional_key;
	/* With too many locks, that key holds only the class. Valid if each class gets one name. */
	bool is_by_class;
	size_t time_key;
	struct time_buckets steps;

	struct row_index index;
	small_rows small; /* by the id of the only key */
	size_t max_whole_rows;
	VEC(struct group *) blamed, spare;
	size_t max_cached_rows; /* beyond these, intervals pass through the queue */
	size_t queued;
	struct queued_interval queue[QUEUED_INTERVALS];
	struct rowset rowset;
	struct wait_history *history; /* of the total, in `out`; NULL if an earlier pass made it */
};

NEVER_NULL struct group *add_group(struct aggregate *aggregate, const uint64_t *ids);
/* Gives each row another id for the provisional key, and merges the rows that then agree. */
void merge_provisional_rows(struct aggregate *aggregate,
			    uint64_t (*new_id)(struct trace *trace, uint64_t id));
/* After the last interval: fills in `out`, or sets its `is_too_large`. */
void aggregate_finish(struct aggregate *aggregate);

static inline struct group *known_group(const struct aggregate *aggregate, const uint64_t *ids)
{
	uint64_t *kept = row_index_get(&aggregate->index, ids);

	return kept ? CONTAINER_OF(kept, struct group, ids) : NULL;
}

static inline struct group *find_group(struct aggregate *aggregate, const uint64_t ids[MAX_KEYS])
{
	struct group *group = known_group(aggregate, ids);

	return LIKELY(group) ? group : add_group(aggregate, ids);
}

static inline struct group *group_of(const struct row *row)
{
	return CONTAINER_OF(row, struct group, row);
}

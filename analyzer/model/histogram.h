/*
 * Sparse, mergeable histograms of times.
 *
 * The default scale is exact below 128 ns and has 64 buckets in each power of two above, so the
 * middle of a bucket is within 0.8% of all that it holds, and log2 buckets are exact sums of them.
 */
#pragma once

#include "base/vec.h"

/* NULL is an empty histogram. Release it with free(). */
struct histogram;

/* Linear: bucket 0 is below `from`, the last is from `to` on. Zeroed: the default scale. */
struct scale {
	uint64_t from, to, step;
};

enum { HISTOGRAM_INDEXES = 1 << 26, MAX_BUCKETS = 100000, DEFAULT_BUCKETS = 59 * 64 };

static inline uint32_t scale_bucket(const struct scale *scale, uint64_t ns)
{
	if (UNLIKELY(scale->step)) {
		if (ns >= scale->to)
			return (uint32_t)((scale->to - scale->from - 1) / scale->step) + 2;
		return ns < scale->from ? 0 : (uint32_t)((ns - scale->from) / scale->step) + 1;
	}

	uint32_t shift = 57 - (uint32_t)__builtin_clzll(ns | 64);
	return shift * 64 + (uint32_t)(ns >> shift);
}

/* The least time in a bucket of the default scale. */
uint64_t default_bucket_start(uint32_t bucket);

void histogram_prefetch(const struct histogram *histogram, uint32_t bucket);
void histogram_add(struct histogram **histogram, uint32_t bucket, uint64_t count);
void histogram_merge(struct histogram **into, const struct histogram *from);

struct bucket {
	uint32_t index;
	uint64_t count;
};

/* Steps through the non-empty buckets, in no order, from a position of 0. */
bool histogram_next(const struct histogram *histogram, size_t *position, struct bucket *bucket);

typedef VEC(struct bucket) bucket_list;

/* The non-empty buckets, in order. The caller frees the list. */
bucket_list histogram_buckets(const struct histogram *histogram);

/* The time at a rank, from 1, on the default scale. */
uint64_t histogram_at_rank(const struct histogram *histogram, uint64_t rank);

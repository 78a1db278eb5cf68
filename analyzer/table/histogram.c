#include "analyzer/table/histogram.h"

/* A slot holds a bucket's index above its count, and is 0 while it is free. */
enum {
	COUNT_BITS = 46
};
#define COUNT_MASK (BIT(COUNT_BITS) - 1)

_Static_assert(MOST_BUCKETS + 2 < 1 << (64 - COUNT_BITS), "an index must fit above the count");

struct histogram {
	uint32_t used, mask;
	uint64_t slots[];
};

uint64_t usual_bucket_start(uint32_t bucket)
{
	uint32_t shift = bucket < 128 ? 0 : bucket / 64 - 1;

	return (uint64_t)(bucket - shift * 64) << shift;
}

static uint64_t *find_slot(struct histogram *histogram, uint32_t bucket)
{
	for (uint32_t i = (bucket * 0x9e3779b1U) >> 12;; i++) {
		uint64_t *slot = &histogram->slots[i & histogram->mask];

		if (*slot >> COUNT_BITS == bucket || !*slot)
			return slot;
	}
}

static COLD struct histogram *grown(struct histogram *old)
{
	uint32_t size = old ? (old->mask + 1) * 2 : 4;
	struct histogram *histogram = mem_alloc(1, sizeof(*histogram) + size * sizeof(uint64_t));

	histogram->mask = size - 1;
	for (uint32_t i = 0; old && i <= old->mask; i++) {
		if (old->slots[i]) {
			*find_slot(histogram, (uint32_t)(old->slots[i] >> COUNT_BITS)) =
				old->slots[i];
			histogram->used++;
		}
	}
	free(old);
	return histogram;
}

void histogram_add(struct histogram **histogram, uint32_t bucket, uint64_t count)
{
	if (!count)
		return;
	if (!*histogram || (*histogram)->used > (*histogram)->mask / 2)
		*histogram = grown(*histogram);

	uint64_t *slot = find_slot(*histogram, bucket);
	(*histogram)->used += !*slot;
	*slot = (uint64_t)bucket << COUNT_BITS |
		min_u64(add_u64(*slot & COUNT_MASK, count), COUNT_MASK);
}

void histogram_merge(struct histogram **into, const struct histogram *from)
{
	for (uint32_t i = 0; from && i <= from->mask; i++)
		histogram_add(into, (uint32_t)(from->slots[i] >> COUNT_BITS),
			      from->slots[i] & COUNT_MASK);
}

static int by_index(const void *a, const void *b)
{
	return compare_u64(((const struct bucket *)a)->index, ((const struct bucket *)b)->index);
}

bucket_list histogram_buckets(const struct histogram *histogram)
{
	bucket_list buckets = { 0 };

	for (uint32_t i = 0; histogram && i <= histogram->mask; i++)
		if (histogram->slots[i])
			vec_push(&buckets, { (uint32_t)(histogram->slots[i] >> COUNT_BITS),
					     histogram->slots[i] & COUNT_MASK });
	vec_sort(&buckets, by_index);
	return buckets;
}

uint64_t histogram_at_rank(const struct histogram *histogram, uint64_t rank)
{
	bucket_list buckets = histogram_buckets(histogram);
	uint64_t seen = 0;
	uint32_t index = 0;

	for (size_t i = 0; i < buckets.count && seen < rank; i++) {
		seen += buckets.items[i].count;
		index = buckets.items[i].index;
	}
	vec_free(&buckets);

	uint64_t start = usual_bucket_start(index);
	return start + (usual_bucket_start(index + 1) - start) / 2;
}

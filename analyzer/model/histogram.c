#include "analyzer/model/histogram.h"

#include "base/map.h"

/* A slot holds a bucket's index above its count, and is 0 while it is free. */
enum { COUNT_BITS = 38 };
#define COUNT_MASK (BIT(COUNT_BITS) - 1)

_Static_assert(HISTOGRAM_INDEXES == BIT(64 - COUNT_BITS), "an index must fit above the count");

/* A busy histogram grows to a slot for each bucket up to two minutes, and needs no searching. */
enum { MAX_HASHED_SLOTS = 512, DIRECT_SLOTS = 2048 };

struct histogram {
	uint32_t used, mask;
	uint64_t slots[];
};

uint64_t default_bucket_start(uint32_t bucket)
{
	uint32_t shift = bucket < 128 ? 0 : bucket / 64 - 1;

	return (uint64_t)(bucket - shift * 64) << shift;
}

static inline uint32_t first_slot(const struct histogram *histogram, uint32_t bucket)
{
	const bool is_direct = histogram->mask >= DIRECT_SLOTS - 1 && bucket <= histogram->mask;

	return is_direct ? bucket : (uint32_t)hash_to_bits(bucket, 32) & histogram->mask;
}

void histogram_prefetch(const struct histogram *histogram, uint32_t bucket)
{
	if (histogram)
		prefetch(&histogram->slots[first_slot(histogram, bucket)]);
}

static inline uint32_t find_slot(const struct histogram *histogram, uint32_t bucket)
{
	uint32_t i = first_slot(histogram, bucket);

	while (histogram->slots[i] && histogram->slots[i] >> COUNT_BITS != bucket)
		i = (i + 1) & histogram->mask;
	return i;
}

static COLD struct histogram *grown(struct histogram *old)
{
	uint32_t doubled = old ? (old->mask + 1) * 2 : 4;
	uint32_t size =
		doubled > MAX_HASHED_SLOTS && doubled < DIRECT_SLOTS ? DIRECT_SLOTS : doubled;
	struct histogram *histogram = mem_alloc(1, sizeof(*histogram) + size * sizeof(uint64_t));

	histogram->mask = size - 1;
	for (uint32_t i = 0; old && i <= old->mask; i++) {
		if (old->slots[i]) {
			histogram->slots[find_slot(histogram,
						   (uint32_t)(old->slots[i] >> COUNT_BITS))] =
				old->slots[i];
			histogram->used++;
		}
	}
	free(old);
	return histogram;
}

void histogram_add(struct histogram **histogram, uint32_t bucket, uint64_t count)
{
	if (!count || bucket >= HISTOGRAM_INDEXES)
		return;
	if (!*histogram || (*histogram)->used >= (*histogram)->mask - (*histogram)->mask / 4)
		*histogram = grown(*histogram);

	uint64_t *slot = &(*histogram)->slots[find_slot(*histogram, bucket)];
	(*histogram)->used += !*slot;
	*slot = (uint64_t)bucket << COUNT_BITS |
		min_u64(add_u64(*slot & COUNT_MASK, count), COUNT_MASK);
}

bool histogram_next(const struct histogram *histogram, size_t *position, struct bucket *bucket)
{
	while (histogram && *position <= histogram->mask) {
		uint64_t slot = histogram->slots[(*position)++];

		*bucket = (struct bucket){ (uint32_t)(slot >> COUNT_BITS), slot & COUNT_MASK };
		if (slot)
			return true;
	}
	return false;
}

void histogram_merge(struct histogram **into, const struct histogram *from)
{
	struct bucket bucket;

	if (from && !*into) {
		*into = mem_copy(from,
				 sizeof(*from) + (from->mask + (size_t)1) * sizeof(*from->slots));
		return;
	}
	for (size_t position = 0; histogram_next(from, &position, &bucket);)
		histogram_add(into, bucket.index, bucket.count);
}

/* Indexes are small and distinct, so a bitmap orders them several times faster than qsort(). */
bucket_list histogram_buckets(const struct histogram *histogram)
{
	AUTO_VEC VEC(uint64_t) present = { 0 };
	bucket_list buckets = { 0 };
	struct bucket bucket;

	for (size_t position = 0; histogram_next(histogram, &position, &bucket);) {
		vec_extend(&present, (size_t)bucket.index / 64 + 1);
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it has an item now */
		present.items[bucket.index / 64] |= BIT(bucket.index % 64);
	}
	for (uint32_t word = 0; word < present.count; word++)
		for (uint64_t bits = present.items[word]; bits; bits &= bits - 1) {
			const uint32_t index = word * 64 + (uint32_t)__builtin_ctzll(bits);

			vec_push(&buckets, { index, histogram->slots[find_slot(histogram, index)] &
							    COUNT_MASK });
		}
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

	uint64_t start = default_bucket_start(index);
	return start + (default_bucket_start(index + 1) - start) / 2;
}

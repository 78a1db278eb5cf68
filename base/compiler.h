/* Short names for the GNU attributes and the few macros that every folder uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member)                                                        \
	((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define BIT(n) (UINT64_C(1) << (n))

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define MUST_CHECK __attribute__((warn_unused_result))
#define NEVER_NULL __attribute__((returns_nonnull))
#define UNUSED __attribute__((unused))
/* Releases a local variable, given its address, when it goes out of scope. */
#define CLEANUP(release) __attribute__((cleanup(release)))
#define COLD __attribute__((cold, noinline))
#define ALWAYS_INLINE inline __attribute__((always_inline))

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

/* Saturating addition. */
static inline uint64_t add_u64(uint64_t a, uint64_t b)
{
	return a + b < a ? UINT64_MAX : a + b;
}

/* -1, 0 or 1, for sorting. */
static inline int compare_u64(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

/*
 * Starts loading memory that will be read soon. gcc treats a function that only prefetches as
 * having no effect, and drops its calls; the empty asm statement prevents that.
 */
static ALWAYS_INLINE void prefetch(const void *address)
{
	__builtin_prefetch(address);
	__asm__ volatile("");
}

static ALWAYS_INLINE void prefetch_all(const void *object, size_t size)
{
	enum { CACHE_LINE = 64 };

	for (size_t offset = 0; offset < size; offset += CACHE_LINE)
		prefetch((const char *)object + offset);
	prefetch((const char *)object + size - 1);
}

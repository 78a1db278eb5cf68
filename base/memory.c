/* Heap allocation that cannot fail, the growth of vectors, and arenas. */
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/memory.h"
#include "base/vec.h"

__attribute__((weak)) void memory_exhausted(void)
{
	abort();
}

/* The one mutable global: memory runs out for the whole process, and in any thread. */
static pthread_mutex_t note_lock = PTHREAD_MUTEX_INITIALIZER;
static char note[PATH_MAX] = "out of memory";

void memory_note(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	pthread_mutex_lock(&note_lock);
	vsnprintf(note, sizeof(note), format, arguments);
	pthread_mutex_unlock(&note_lock);
	va_end(arguments);
}

const char *memory_last_note(void)
{
	pthread_mutex_lock(&note_lock);
	return note;
}

static void *checked(void *block)
{
	if (!block)
		memory_exhausted();
	return block;
}

void *mem_alloc(size_t count, size_t size)
{
	char *block = checked(calloc(count ? count : 1, size ? size : 1));
	const size_t huge_page = 2 << 20, bytes = count * size;
	const size_t skipped = -(uintptr_t)block % huge_page;

	/* Large tables are read at random, and with small pages every read also misses the TLB. */
	if (bytes >= 2 * huge_page)
		madvise(block + skipped, (bytes - skipped) / huge_page * huge_page, MADV_HUGEPAGE);
	return block;
}

void *mem_resize(void *old, size_t count, size_t size)
{
	size_t bytes;

	if (__builtin_mul_overflow(count, size, &bytes))
		memory_exhausted();
	return checked(realloc(old, bytes ? bytes : 1));
}

void *mem_copy(const void *bytes, size_t size)
{
	char *copy = mem_resize(NULL, size + 1, 1);

	if (size)
		memcpy(copy, bytes, size);
	copy[size] = '\0';
	return copy;
}

char *mem_strdup(const char *text)
{
	return mem_copy(text, strlen(text));
}

char *mem_vprintf(const char *format, va_list arguments)
{
	va_list again;

	va_copy(again, arguments);
	int length = vsnprintf(NULL, 0, format, again);
	va_end(again);
	if (length < 0)
		memory_exhausted();

	char *text = mem_resize(NULL, (size_t)length + 1, 1);
	vsnprintf(text, (size_t)length + 1, format, arguments);
	return text;
}

char *mem_printf(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = mem_vprintf(format, arguments);
	va_end(arguments);
	return text;
}

void *vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t doubled = *capacity ? *capacity * 2 : 4;

	*capacity = wanted > doubled ? wanted : doubled;
	return mem_resize(items, *capacity, item_size);
}

enum { FIRST_BLOCK = 1024, MAX_BLOCK_BYTES = 16 << 20 };

struct arena_block {
	struct arena_block *older;
	_Alignas(8) unsigned char bytes[];
};

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
	size_t bytes;

	if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
		memory_exhausted();
	bytes = (bytes + 7) & ~(size_t)7;
	if (!arena->blocks || bytes > arena->size - arena->used) {
		size_t planned =
			(size_t)min_u64(max_u64(arena->size * 2, FIRST_BLOCK), MAX_BLOCK_BYTES);

		arena->size = bytes > planned ? bytes : planned;
		arena->used = 0;

		struct arena_block *block = mem_alloc(1, sizeof(*block) + arena->size);
		block->older = arena->blocks;
		arena->blocks = block;
	}
	arena->used += bytes;
	return arena->blocks->bytes + arena->used - bytes;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
	void *copy = arena_alloc(arena, size + 1, 1);

	if (size)
		memcpy(copy, bytes, size);
	return copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
	return arena_copy(arena, text, strlen(text));
}

char *arena_vprintf(struct arena *arena, const char *format, va_list arguments)
{
	char *text = mem_vprintf(format, arguments), *copy = arena_strdup(arena, text);

	free(text);
	return copy;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = arena_vprintf(arena, format, arguments);
	va_end(arguments);
	return text;
}

void arena_free(struct arena *arena)
{
	while (arena->blocks) {
		struct arena_block *older = arena->blocks->older;

		free(arena->blocks);
		arena->blocks = older;
	}
	*arena = (struct arena){ 0 };
}

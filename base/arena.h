/* Many small objects that are freed together and never move. A zeroed arena is empty. */
#pragma once

#include <stdarg.h>

#include "base/compiler.h"

struct arena {
	struct arena_block *blocks;
	size_t used, size; /* of the newest block */
};

/* Zeroed, and aligned to eight bytes. */
NEVER_NULL void *arena_alloc(struct arena *arena, size_t count, size_t size);
/* A copy with a NUL after its last byte. */
NEVER_NULL void *arena_copy(struct arena *arena, const void *bytes, size_t size);
NEVER_NULL char *arena_strdup(struct arena *arena, const char *text);
NEVER_NULL PRINTF_LIKE(2, 3) char *arena_printf(struct arena *arena, const char *format, ...);
NEVER_NULL PRINTF_LIKE(2, 0) char *arena_vprintf(struct arena *arena, const char *format,
						 va_list arguments);
void arena_free(struct arena *arena);

#define ARENA_NEW(arena, type) ((type *)arena_alloc(arena, 1, sizeof(type)))

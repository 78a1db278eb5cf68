/*
 * A bounds-checked cursor, through which all untrusted bytes are read.
 *
 * A read past the end returns zeros and sets `overrun`, which stays set. A parser can therefore
 * read a run of fields and check `overrun` once, before it acts on what it read.
 */
#pragma once

#include "base/vec.h"

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

typedef VEC(uint8_t) byte_list;

/* Loads may run this far past the end of the bytes that were read; the extra bytes are garbage. */
enum { READ_SLACK = 32 };

static inline void bytes_append(byte_list *list, const void *bytes, size_t size)
{
	vec_reserve(list, list->count + size);
	if (size)
		memcpy(list->items + list->count, bytes, size);
	list->count += size;
}

struct cursor {
	const uint8_t *data;
	size_t size, position;
	bool swap; /* the data's byte order is not the host's */
	bool overrun;
};

/* The load_ functions are for bytes known to be in bounds. They need no alignment. */
static inline uint16_t load_u16(const uint8_t *bytes, bool swap)
{
	uint16_t value;

	memcpy(&value, bytes, sizeof(value));
	return swap ? __builtin_bswap16(value) : value;
}

static inline uint32_t load_u32(const uint8_t *bytes, bool swap)
{
	uint32_t value;

	memcpy(&value, bytes, sizeof(value));
	return swap ? __builtin_bswap32(value) : value;
}

static inline uint64_t load_u64(const uint8_t *bytes, bool swap)
{
	uint64_t value;

	memcpy(&value, bytes, sizeof(value));
	return swap ? __builtin_bswap64(value) : value;
}

static inline struct cursor cursor_over(const void *data, size_t size, bool swap)
{
	return (struct cursor){ .data = data, .size = size, .swap = swap };
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return cursor->size - cursor->position;
}

/* The next `size` bytes, or NULL. A failed read does not advance. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t size)
{
	if (UNLIKELY(cursor->overrun || size > cursor_left(cursor) || !cursor->data)) {
		cursor->overrun = cursor->overrun || size;
		return NULL;
	}
	cursor->position += (size_t)size;
	return cursor->data + cursor->position - size;
}

/* As cursor_take(), for a count from the file, whose product with the size may overflow. */
static inline const uint8_t *cursor_take_array(struct cursor *cursor, uint64_t count, size_t size)
{
	uint64_t bytes;

	return cursor_take(cursor,
			   __builtin_mul_overflow(count, size, &bytes) ? UINT64_MAX : bytes);
}

/* A cursor over the next `size` bytes. If they are missing, both cursors are overrun. */
static inline struct cursor cursor_part(struct cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = cursor_take(cursor, size);
	struct cursor part = cursor_over(bytes, bytes ? (size_t)size : 0, cursor->swap);

	part.overrun = cursor->overrun;
	return part;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
	const uint8_t *bytes = cursor_take(cursor, 1);

	return bytes ? *bytes : 0;
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
	const uint8_t *bytes = cursor_take(cursor, 2);

	return bytes ? load_u16(bytes, cursor->swap) : 0;
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
	const uint8_t *bytes = cursor_take(cursor, 4);

	return bytes ? load_u32(bytes, cursor->swap) : 0;
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
	const uint8_t *bytes = cursor_take(cursor, 8);

	return bytes ? load_u64(bytes, cursor->swap) : 0;
}

/* A string in place, or "" if its NUL is missing. */
static inline const char *cursor_string(struct cursor *cursor)
{
	size_t left = cursor_left(cursor);
	size_t length = left ? strnlen((const char *)cursor->data + cursor->position, left) : 0;
	const uint8_t *bytes = cursor_take(cursor, (uint64_t)length + 1);

	return bytes ? (const char *)bytes : "";
}

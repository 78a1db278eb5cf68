/*
 * The short way through the payloads that large recordings are made of: the kernel's lock events,
 * from a 64-bit host of our byte order. It gives what payload.h gives.
 *
 * The kinds of event follow each other at random, so nothing here branches on the kind: a field
 * that is absent is read from offset 0 and masked away.
 */
#pragma once

#include "formats/payload.h"

struct quick_layout {
	bool usable;
	uint8_t kind;
	uint16_t least_size;
	uint16_t address_at, value_at, name_at;
	uint32_t value_mask, name_mask;
};

/* Where the common fields are in every kernel so far. */
enum {
	QUICK_FLAGS_AT = 2,
	QUICK_PID_AT = 4
};

struct quick_layout quick_layout_of(const struct payload_layout *layout, bool swap);

static ALWAYS_INLINE uint32_t quick_name_word(const struct quick_layout *layout,
					      const uint8_t *payload)
{
	return load_u32(payload + layout->name_at, false) & layout->name_mask;
}

static ALWAYS_INLINE bool quick_fits(const struct quick_layout *layout, const uint8_t *payload,
				     size_t size)
{
	if (UNLIKELY(size < layout->least_size))
		return false;

	uint32_t name = quick_name_word(layout, payload);
	return (name & 0xffff) + (name >> 16) <= size;
}

/*
 * Four words that overlap as needed cover a name without a loop. Those of a name of under eight
 * bytes take in what stands before it, which can only make two equal names look different.
 */
static ALWAYS_INLINE uint32_t quick_name(struct decoder *decoder, const uint8_t *payload,
					 size_t offset, size_t size)
{
	if (UNLIKELY(size > sizeof(decoder->recent_names->words) || offset < 8))
		return intern_padded(decoder->names, payload + offset, size);

	size_t last = offset + size - 8;
	uint64_t a = hash_word_at(payload + min_u64(offset, last));
	uint64_t b = hash_word_at(payload + min_u64(offset + 8, last));
	uint64_t c = hash_word_at(payload + min_u64(offset + 16, last));
	uint64_t d = hash_word_at(payload + last);
	struct recent_name *recent = &decoder->recent_names[hash_pair(a, d) % RECENT_NAMES];

	if (UNLIKELY((recent->words[0] ^ a) | (recent->words[1] ^ b) | (recent->words[2] ^ c) |
		     (recent->words[3] ^ d) | (recent->size_plus_one ^ (size + 1))))
		*recent = (struct recent_name){ { a, b, c, d },
						(uint32_t)size + 1,
						intern_padded(decoder->names, payload + offset,
							      size) };
	return recent->id;
}

/* As payload_decode(). */
static ALWAYS_INLINE void quick_decode(const struct quick_layout *layout, const uint8_t *payload,
				       struct decoder *decoder, struct event *event)
{
	uint32_t name = quick_name_word(layout, payload);

	event->kind = layout->kind;
	event->tid = load_u32(payload + QUICK_PID_AT, false);
	event->context = (uint8_t)context_of_flags(payload[QUICK_FLAGS_AT]);
	event->address = load_u64(payload + layout->address_at, false);
	event->value = (int32_t)(load_u32(payload + layout->value_at, false) & layout->value_mask);
	event->name =
		layout->name_mask ? quick_name(decoder, payload, name & 0xffff, name >> 16) : 0;
}

/* Spans of text without a terminating NUL, and parsing words and numbers off either end of them. */
#pragma once

#include <string.h>

#include "base/compiler.h"

struct span {
	const char *at, *end;
};

static inline struct span span_of(const char *text)
{
	return (struct span){ text, text + strlen(text) };
}

static inline size_t span_size(struct span span)
{
	return (size_t)(span.end - span.at);
}

static inline bool span_is_empty(struct span span)
{
	return span.at == span.end;
}

static inline bool is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\r';
}

static inline bool is_decimal(char c)
{
	return c >= '0' && c <= '9';
}

/* Returns over 15 for a non-digit. A table, since branches mispredict on an address's digits. */
static inline unsigned hex_value(char c)
{
	/* clang-format off */
	static const uint8_t plus_one[256] = {
		['0'] = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10,
		['A'] = 11, 12, 13, 14, 15, 16,
		['a'] = 11, 12, 13, 14, 15, 16,
	};
	/* clang-format on */

	return plus_one[(uint8_t)c] - 1U;
}

static inline void span_trim_front(struct span *span)
{
	while (span->at < span->end && is_blank(*span->at))
		span->at++;
}

static inline void span_trim_back(struct span *span)
{
	while (span->at < span->end && is_blank(span->end[-1]))
		span->end--;
}

static inline struct span span_trimmed(struct span span)
{
	span_trim_front(&span);
	span_trim_back(&span);
	return span;
}

static ALWAYS_INLINE bool span_starts_with(struct span span, const char *text)
{
	return span_size(span) >= strlen(text) && memcmp(span.at, text, strlen(text)) == 0;
}

static ALWAYS_INLINE bool span_equals(struct span span, const char *text)
{
	return span_size(span) == strlen(text) && span_starts_with(span, text);
}

/* The span_take functions leave the span unchanged when they return false. */
static ALWAYS_INLINE bool span_take(struct span *span, const char *text)
{
	if (!span_starts_with(*span, text))
		return false;
	span->at += strlen(text);
	return true;
}

static ALWAYS_INLINE bool span_take_back(struct span *span, const char *text)
{
	if (span_size(*span) < strlen(text) ||
	    memcmp(span->end - strlen(text), text, strlen(text)) != 0)
		return false;
	span->end -= strlen(text);
	return true;
}

/* span_find() and span_find_last() return NULL if the text is not there. */
static inline const char *span_find(struct span span, const char *text)
{
	return memmem(span.at, span_size(span), text, strlen(text));
}

static inline const char *span_find_last(struct span span, const char *text)
{
	const size_t size = strlen(text);

	for (size_t left = span_size(span); left >= size; left--)
		if (span.at[left - size] == *text && memcmp(span.at + left - size, text, size) == 0)
			return span.at + left - size;
	return NULL;
}

/* Takes everything up to and including the first `text`. */
static inline bool span_take_through(struct span *span, const char *text)
{
	const char *found = span_find(*span, text);

	if (found)
		span->at = found + strlen(text);
	return found;
}

/* span_take_word() and span_take_last_word() also take the blanks between the word and the rest. */
static inline struct span span_take_word(struct span *span)
{
	struct span word = { span->at, span->at };

	while (word.end < span->end && !is_blank(*word.end))
		word.end++;
	span->at = word.end;
	span_trim_front(span);
	return word;
}

static inline struct span span_take_last_word(struct span *span)
{
	struct span word = { span->end, span->end };

	while (word.at > span->at && !is_blank(word.at[-1]))
		word.at--;
	span->end = word.at;
	span_trim_back(span);
	return word;
}

/* At most 19 digits, which cannot overflow. */
static inline bool span_take_decimal(struct span *span, uint64_t *number)
{
	const char *at = span->at;
	uint64_t value = 0;

	for (; at < span->end && is_decimal(*at) && at - span->at < 19; at++)
		value = value * 10 + (uint64_t)(*at - '0');
	if (at == span->at || (at < span->end && is_decimal(*at)))
		return false;
	span->at = at;
	*number = value;
	return true;
}

static inline bool span_take_last_decimal(struct span *span, uint64_t *number)
{
	const char *first = span->end;

	while (first > span->at && is_decimal(first[-1]))
		first--;
	if (!span_take_decimal(&(struct span){ first, span->end }, number))
		return false;
	span->end = first;
	return true;
}

/* With or without "0x". */
static inline bool span_take_hex(struct span *span, uint64_t *number)
{
	struct span rest = *span;
	uint64_t value = 0;

	span_take(&rest, "0x");

	const char *first = rest.at;
	for (; rest.at < rest.end && hex_value(*rest.at) < 16; rest.at++) {
		if (rest.at - first == 16)
			return false;
		value = value << 4 | hex_value(*rest.at);
	}
	if (rest.at == first)
		return false;
	*span = rest;
	*number = value;
	return true;
}

/* Decimal, perhaps negative, or hexadecimal after "0x". */
static inline bool span_take_number(struct span *span, uint64_t *number)
{
	struct span rest = *span;

	if (span_starts_with(rest, "0x"))
		return span_take_hex(span, number);

	bool is_negative = span_take(&rest, "-");
	if (!span_take_decimal(&rest, number))
		return false;
	*number = is_negative ? 0 - *number : *number;
	*span = rest;
	return true;
}

static inline bool span_is_decimal(struct span word, uint64_t *number)
{
	return span_take_decimal(&word, number) && span_is_empty(word);
}

static inline bool span_is_hex(struct span word, uint64_t *number)
{
	uint64_t value;

	if (!span_take_hex(&word, &value) || !span_is_empty(word))
		return false;
	*number = value;
	return true;
}

/* Takes the next line and its newline off `text`, which must not be empty. */
static inline struct span span_take_line(struct span *text)
{
	const char *newline = memchr(text->at, '\n', span_size(*text));
	struct span line = { text->at, newline ? newline : text->end };

	text->at = newline ? newline + 1 : text->end;
	return line;
}

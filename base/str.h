/* Strings: building them, matching the names that people type, and keeping lists of them. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/vec.h"

/* A growing string. A zeroed buffer is empty; release it with vec_free(). */
typedef VEC(char) text_buffer;

void text_add_bytes(text_buffer *text, const void *bytes, size_t size);
void text_add(text_buffer *text, const char *more);
PRINTF_LIKE(2, 3) void text_printf(text_buffer *text, const char *format, ...);
/* The buffer as a C string, valid until the next change. */
NEVER_NULL const char *text_of(text_buffer *text);
/* Moves the string into the arena, and releases the buffer. */
NEVER_NULL char *text_finish(text_buffer *text, struct arena *arena);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* Accepts NULL, which equals only NULL. */
bool text_equal(const char *a, const char *b);
/* For qsort(), over pointers to strings. */
int text_compare(const void *a, const void *b);

#define DIGITS "0123456789"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

/* False for an empty word. */
bool is_made_of(const char *word, const char *letters);

/* Matches literally, or else as a shell glob, since lock names can contain brackets and stars. */
bool text_matches(const char *pattern, const char *name);
/* `patterns` ends in NULL. */
bool text_matches_any(const char *const *patterns, const char *name);

/*
 * Calls `visit` for each trimmed item of a comma-separated list, until a call fails. A comma does
 * not separate items inside brackets (as in C++ names), after a backslash, or in a quoted item. An
 * empty item is an error.
 */
MUST_CHECK struct error *text_each_item(const char *list,
					struct error *(*visit)(void *context, const char *item),
					void *context);
/*
 * A name that contains commas is split when it is pasted into a list. Returns how many of the first
 * `items` spell this name, or 0.
 */
size_t text_spelt_by_items(const char *name, const char *const *items, size_t count);

/*
 * A list that owns its strings: warnings, paragraphs, paths. A zeroed list is empty. `lines` may be
 * sorted or shortened, but must grow only through the strlist_ functions.
 */
struct strlist {
	VEC(char *) lines;
	number_map places; /* from a line's hash to its last known index */
};

/* Appends a line, unless the list has an equal one. */
PRINTF_LIKE(2, 3) void strlist_add(struct strlist *list, const char *format, ...);
/* Appends a line, even if it is a repeat. */
PRINTF_LIKE(2, 3) void strlist_append(struct strlist *list, const char *format, ...);
/* As strlist_add(), for each line of `more`. */
void strlist_add_all(struct strlist *list, const struct strlist *more);
/*
 * Adds warnings of the form "PATH: TEXT". Warnings that differ only in their path become one line,
 * "a, b, c and 7 more: TEXT", at the position of the first.
 */
void strlist_add_grouped(struct strlist *list, const struct strlist *warnings);
void strlist_free(struct strlist *list);

/* "Did you mean": set `typed`, offer every candidate, and read `best`. */
struct suggestion {
	const char *typed;
	const char *best; /* NULL until a candidate is close enough */
	size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);
/* "unknown WHAT 'typed'", with the best candidate, or else the command that lists them all. */
NEVER_NULL MUST_CHECK struct error *suggestion_error(const struct suggestion *suggestion,
						     const char *what, const char *help_command);

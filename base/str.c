/* String buffers, matching, comma-separated lists, lists of strings, and spelling suggestions. */
#include <ctype.h>
#include <fnmatch.h>

#include "base/str.h"

void text_add_bytes(text_buffer *text, const void *bytes, size_t size)
{
	vec_reserve(text, text->count + size + 1);
	if (size)
		memcpy(text->items + text->count, bytes, size);
	text->count += size;
}

void text_add(text_buffer *text, const char *more)
{
	text_add_bytes(text, more, strlen(more));
}

void text_printf(text_buffer *text, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *more = mem_vprintf(format, arguments);
	va_end(arguments);
	text_add(text, more);
	free(more);
}

const char *text_of(text_buffer *text)
{
	vec_reserve(text, text->count + 1);
	text->items[text->count] = '\0';
	return text->items;
}

char *text_finish(text_buffer *text, struct arena *arena)
{
	char *kept = arena_copy(arena, text->items, text->count);

	vec_free(text);
	return kept;
}

bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);

	return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

bool is_made_of(const char *word, const char *letters)
{
	return *word && !word[strspn(word, letters)];
}

bool text_equal(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

int text_compare(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool text_matches(const char *pattern, const char *name)
{
	return name && (strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0);
}

bool text_matches_any(const char *const *patterns, const char *name)
{
	for (; *patterns; patterns++)
		if (text_matches(*patterns, name))
			return true;
	return false;
}

/* Copies the first item of a list into `item`, and returns the comma or NUL after it. */
static const char *take_item(const char *list, text_buffer *item)
{
	const char *next = list + strspn(list, " ");
	const char *quote = *next == '"' || *next == '\'' ? strchr(next + 1, *next) : NULL;
	const char *after = quote ? quote + 1 + strspn(quote + 1, " ") : NULL;

	item->count = 0;
	if (after && (!*after || *after == ',')) { /* the whole item is quoted */
		text_add_bytes(item, next + 1, (size_t)(quote - next - 1));
		return strchrnul(quote, ',');
	}
	for (size_t depth = 0; *next && (depth || *next != ','); next++) {
		next += next[0] == '\\' && next[1] == ',';
		depth += strchr("([<", *next) != NULL;
		depth -= depth && strchr(")]>", *next);
		vec_push(item, *next);
	}
	while (item->count && *vec_last(item) == ' ')
		item->count--;
	return next;
}

struct error *text_each_item(const char *list,
			     struct error *(*visit)(void *context, const char *item), void *context)
{
	AUTO_VEC text_buffer item = { 0 };

	for (const char *next = list;; next++) {
		next = take_item(next, &item);
		if (!item.count)
			return error_new("'%s' has an empty item", list);
		TRY(visit(context, text_of(&item)));
		if (!*next)
			return NULL;
	}
}

size_t text_spelt_by_items(const char *name, const char *const *items, size_t count)
{
	AUTO_VEC text_buffer part = { 0 };

	for (size_t i = 0; i < count; i++, name++) {
		name = take_item(name, &part);
		if (strcmp(text_of(&part), items[i]) != 0)
			break;
		if (!*name)
			return i + 1;
	}
	return 0;
}

static bool strlist_contains(struct strlist *list, const char *line)
{
	uint64_t hash = hash_bytes(line, strlen(line));
	size_t place = map_get_number(&list->places, hash, SIZE_MAX);

	if (place == SIZE_MAX)
		return false;
	if (place < list->lines.count && strcmp(list->lines.items[place], line) == 0)
		return true;
	/* The owner has moved or removed the line, or two lines have the same hash. */
	for (place = 0; place < list->lines.count; place++) {
		if (strcmp(list->lines.items[place], line) == 0) {
			map_put_number(&list->places, hash, place);
			return true;
		}
	}
	return false;
}

static void strlist_push(struct strlist *list, char *line)
{
	map_put_number(&list->places, hash_bytes(line, strlen(line)), list->lines.count);
	vec_push(&list->lines, line);
}

void strlist_add(struct strlist *list, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *line = mem_vprintf(format, arguments);
	va_end(arguments);
	if (strlist_contains(list, line))
		free(line);
	else
		strlist_push(list, line);
}

void strlist_append(struct strlist *list, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	strlist_push(list, mem_vprintf(format, arguments));
	va_end(arguments);
}

void strlist_add_all(struct strlist *list, const struct strlist *more)
{
	vec_each(line, &more->lines)
		strlist_add(list, "%s", *line);
}

struct warning_group {
	const char *first; /* the whole line */
	const char *text;  /* what follows the path in each of its lines */
	text_buffer paths;
	size_t count;
};

enum { MAX_GROUP_PATHS = 3 };

/*
 * The part of a warning after its path. A sibling file, as in "copy it to run.data.kallsyms",
 * becomes FILE.kallsyms, so that the warnings of different inputs compare equal.
 */
static const char *shared_text(const char *line, size_t path_length, struct arena *arena)
{
	const char *neighbour = arena_printf(arena, " %.*s.", (int)path_length, line);
	const char *text = line + path_length, *found = strstr(text, neighbour);

	if (!found)
		return text;
	return arena_printf(arena, "%.*s FILE.%s", (int)(found - text), text,
			    found + strlen(neighbour));
}

void strlist_add_grouped(struct strlist *list, const struct strlist *warnings)
{
	AUTO_VEC VEC(struct warning_group) groups = { 0 };
	CLEANUP(arena_free) struct arena arena = { 0 };
	number_map places = { 0 }; /* from the hash of a text to its group */

	vec_each(line, &warnings->lines) {
		const char *colon = strstr(*line, ": ");
		const size_t length = colon ? (size_t)(colon - *line) : 0;
		const char *text = shared_text(*line, length, &arena);
		const uint64_t hash = hash_bytes(text, strlen(text));
		size_t place = map_get_number(&places, hash, SIZE_MAX);

		if (!length || place >= groups.count ||
		    strcmp(groups.items[place].text, text) != 0) {
			place = groups.count;
			map_put_number(&places, hash, place);
			vec_push(&groups, (struct warning_group){ .first = *line, .text = text });
		}

		struct warning_group *group = &groups.items[place];
		if (++group->count <= MAX_GROUP_PATHS)
			text_printf(&group->paths, "%s%.*s", group->count > 1 ? ", " : "",
				    (int)length, *line);
	}
	vec_each(group, &groups) {
		if (group->count > MAX_GROUP_PATHS)
			text_printf(&group->paths, " and %zu more", group->count - MAX_GROUP_PATHS);
		if (group->count > 1)
			strlist_add(list, "%s%s", text_of(&group->paths), group->text);
		else
			strlist_add(list, "%s", group->first);
		vec_free(&group->paths);
	}
	map_free(&places);
}

void strlist_free(struct strlist *list)
{
	vec_each(line, &list->lines)
		free(*line);
	vec_free(&list->lines);
	map_free(&list->places);
}

enum { MAX_WORD_LENGTH = 63 };

/* The edit distance of two words, where swapping adjacent letters is one edit. */
static size_t edit_distance(const char *a, const char *b)
{
	uint8_t cost[MAX_WORD_LENGTH + 1][MAX_WORD_LENGTH + 1] = { { 0 } };
	size_t rows = strnlen(a, MAX_WORD_LENGTH), columns = strnlen(b, MAX_WORD_LENGTH);

	for (size_t i = 0; i <= rows; i++) {
		for (size_t j = 0; j <= columns; j++) {
			uint64_t best = i + j;

			if (i && j) {
				best = (uint64_t)cost[i - 1][j - 1] +
				       (tolower((uint8_t)a[i - 1]) != tolower((uint8_t)b[j - 1]));
				best = min_u64(best, min_u64(cost[i - 1][j], cost[i][j - 1]) + 1);
			}
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = min_u64(best, cost[i - 2][j - 2] + 1U);
			cost[i][j] = (uint8_t)best;
		}
	}
	return cost[rows][columns];
}

/* Ranks a candidate, best first: it starts with the typed word, contains it, or resembles it. */
static size_t suggestion_distance(const char *typed, const char *candidate)
{
	enum { MIN_PART = 3, TIER = 1 << 16 };
	const size_t length = strlen(typed);
	const char *part = length >= MIN_PART ? strcasestr(candidate, typed) : NULL;

	if (part)
		return (part == candidate ? 0U : TIER) + strnlen(candidate, TIER - 1);

	const size_t edits = edit_distance(typed, candidate);

	return edits <= (length + 3) / 4 ? 2 * (size_t)TIER + edits : SIZE_MAX;
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
	const size_t distance =
		candidate ? suggestion_distance(suggestion->typed, candidate) : SIZE_MAX;

	if (distance == SIZE_MAX)
		return;
	if (!suggestion->best || distance < suggestion->distance ||
	    (distance == suggestion->distance && strcmp(candidate, suggestion->best) < 0)) {
		suggestion->best = candidate;
		suggestion->distance = distance;
	}
}

struct error *suggestion_error(const struct suggestion *suggestion, const char *what,
			       const char *help_command)
{
	if (suggestion->best)
		return error_new("unknown %s '%s'; did you mean '%s'?", what, suggestion->typed,
				 suggestion->best);
	return error_new("unknown %s '%s'; see '%s'", what, suggestion->typed, help_command);
}

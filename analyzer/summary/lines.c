#include "analyzer/summary/lines.h"

#include <ctype.h>
#include <limits.h>

#include "base/span.h"
#include "base/units.h"

bool take_line(struct lines *lines, const char **text, size_t *length)
{
	if (lines->next == lines->end)
		return false;

	struct span rest = { lines->next, lines->end };
	const struct span line = span_take_line(&rest);
	*text = line.at;
	*length = span_size(line);
	*length -= *length && (*text)[*length - 1] == '\r';
	lines->next = rest.at;
	lines->number++;
	return true;
}

/*
 * Unescapes in place from after the opening quote. Returns the text after the closing quote, or
 * NULL.
 */
static char *unquote(char *text)
{
	char *from = text + strcspn(text, "\"\\"), *to = from;

	for (; *from != '"'; to++) {
		if (*from != '\\') {
			*to = *from++;
		} else if (from[1] == 'x' && isxdigit((unsigned char)from[2]) &&
			   isxdigit((unsigned char)from[3])) {
			*to = (char)strtoul((const char[]){ from[2], from[3], '\0' }, NULL, 16);
			from += 4;
		} else {
			return NULL;
		}
		if (!*to)
			return NULL;
	}
	*to = '\0';
	return from + 1;
}

static char *scan_value(char *text, struct value *value)
{
	if (*text == '"') {
		*value = value_text(text + 1);
		return unquote(text + 1);
	}
	*value = value_uint(0);

	const char *rest = scan_whole(text, &value->uint);
	return rest ? text + (rest - text) : NULL;
}

struct error *line_split(char *text, struct line *line)
{
	char *next = text + strspn(text, " ");

	line->word = next;
	line->count = 0;
	for (next += strcspn(next, " "); *next; line->count++) {
		struct member *pair = &line->pairs[line->count];
		char *equals = strchr(next, '=');

		if (*next != ' ' || !equals || line->count == MAX_PAIRS)
			return error_new("expected name=value");
		*next = *equals = '\0';
		pair->key = next + 1;
		next = scan_value(equals + 1, &pair->value);
		if (!next)
			return error_new("'%.40s' has a malformed value", pair->key);
		for (size_t i = 0; i < line->count; i++)
			if (strcmp(line->pairs[i].key, pair->key) == 0)
				return error_new("'%.40s' is given twice", pair->key);
	}
	return NULL;
}

static bool store(const struct stored_field *field, struct value value, void *member)
{
	if ((field->type == STORED_TEXT) != (value.kind == VALUE_TEXT))
		return false;
	switch (field->type) {
	case STORED_NUMBER:
		*(uint64_t *)member = value.uint;
		return true;
	case STORED_SMALL:
		*(unsigned *)member = (unsigned)value.uint;
		return value.uint <= UINT_MAX;
	case STORED_FLAG:
		*(bool *)member = value.uint;
		return value.uint <= 1;
	default:
		*(const char **)member = value.text;
		return true;
	}
}

struct error *line_store(const struct line *line, const struct stored_field *fields, void *object)
{
	for (const struct member *pair = line->pairs; pair < line->pairs + line->count; pair++) {
		const struct stored_field *field = fields;

		while (field->name && strcmp(field->name, pair->key) != 0)
			field++;
		if (!field->name || !store(field, pair->value, (char *)object + field->offset))
			return error_new("unexpected '%.40s' in '%s'", pair->key, line->word);
	}
	return NULL;
}

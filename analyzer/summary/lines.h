/* The lines of a stored summary, and how one is taken apart. Private to its reader. */
#pragma once

#include "analyzer/summary/schema.h"

struct lines {
	const char *next, *end;
	size_t number; /* of the last line taken */
};

/* Takes the next line, without its LF or CRLF. False if no line is left. */
bool take_line(struct lines *lines, const char **text, size_t *length);

enum { MAX_PAIRS = 16 };

/* One line, taken apart: word name=123 name="text" */
struct line {
	const char *word;
	struct member pairs[MAX_PAIRS]; /* numbers and texts, under distinct names */
	size_t count;
};

/* Splits `text` in place; the line then points into it. */
MUST_CHECK struct error *line_split(char *text, struct line *line);
/* Sets the members of `object` that the line names. A name not in `fields` is an error. */
MUST_CHECK struct error *line_store(const struct line *line, const struct stored_field *fields,
				    void *object);

/* Reads the lines between a summary's version and its checksum. */
MUST_CHECK struct error *summary_read_body(struct lines body, uint64_t version,
					   struct result *summary);

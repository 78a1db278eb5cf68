/*
 * The interface of an output format, and the formatting of values that all formats share. A new
 * format is a file with a renderer, and a row in printer.c.
 */
#pragma once

#include "report/printer.h"

struct printer {
	FILE *stream;
	struct print_options options;
	const struct document *document;
	const struct renderer *renderer;
	void *state; /* the renderer's own; starts zeroed */

	VEC(size_t) shown;   /* indexes of the columns that this format prints */
	uint64_t rows;	     /* printed so far */
	text_buffer out;     /* written to the stream after each of the renderer's steps */
	text_buffer scratch; /* for a cell's text before it is escaped */
};

struct renderer {
	enum audience audience;
	struct signature signature;
	size_t state_size;
	/* Called before the first row, or before end() without rows. May be NULL. */
	void (*begin)(struct printer *printer);
	void (*row)(struct printer *printer, const struct value *cells);
	/* Must also free what the state holds. May be NULL. */
	void (*end)(struct printer *printer);
};

extern const struct renderer text_renderer, json_renderer, csv_renderer, markdown_renderer,
	html_renderer;

static inline const struct column *printer_column(const struct printer *printer, size_t index)
{
	return &printer->document->columns.items[index];
}

static inline const char *commands_title(const struct document *document)
{
	return document->commands_title ? document->commands_title : "Try next";
}

/* Appends a value for people, as one line of valid UTF-8 without control characters. */
void cell_add(text_buffer *out, struct value value, enum unit unit);
/* Appends a bar that is `width` long at 100 percent. A share above zero always shows. */
void cell_add_bar(text_buffer *out, double percent, size_t width, bool unicode);

/* Numbers are right-aligned. */
bool unit_is_number(enum unit unit);
/* Returns "" for a column without a title. */
NEVER_NULL const char *column_title(const struct column *column);

/*
 * Appends a JSON string: valid UTF-8, with control characters escaped. An invalid byte becomes the
 * four characters \xNN, so that different names stay different.
 */
void json_add_string(text_buffer *out, const char *text);
/* Appends JSON on one line. NaN and infinities become null. */
void json_add(text_buffer *out, struct value value);

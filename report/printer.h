/*
 * The table model shared by all output formats.
 *
 * A command fills in a document, opens a printer on it, pushes rows, and closes it. Rows stream: a
 * printer buffers only a bounded number. Strings may hold any bytes from a recording; the printer
 * escapes them for its format. Printers know nothing about locks.
 */
#pragma once

#include <stdio.h>

#include "base/str.h"
#include "base/value.h"
#include "report/render/redact.h"

enum format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_CSV,
	FORMAT_MARKDOWN,
	FORMAT_HTML,
	/* The remaining formats are not tables, and do not use a printer. */
	FORMAT_JUNIT,
	FORMAT_PPROF,
	FORMAT_FOLDED,
	FORMAT_CHROME,
	FORMAT_SUMMARY,
	FORMAT_BUDGET,
	FORMAT_CATALOGUE,
};

#define TABLE_FORMATS (BIT(FORMAT_JUNIT) - 1)

/* Ignores case. */
bool format_find(const char *name, enum format *format);
/* The name of each format in turn, and NULL past the last. */
const char *format_name(size_t index);
/* False for JSON and CSV. */
bool format_is_for_people(enum format format);
/* Whether the format draws a document's `charts`. */
bool format_has_charts(enum format format);

/*
 * How the files of a format begin, so that --output replaces only earlier output: extended regular
 * expressions, which must also match what earlier releases wrote. Each stands beside its writer.
 */
struct signature {
	const char *whole;
	const char *quiet; /* the shape of rows without a heading, as -q writes them; or NULL */
};

struct signature format_signature(enum format format);

#define ANY_LINE "[^\n]*\n"
#define GAP "[ \n]+" /* a narrow terminal wraps lines */
/*
 * The line below a title: "before: 1 run" in a diff, that of a lock_stat, or one such as
 * "Linux 6.12, x86_64, 4 CPUs, 1.54 s, lockdep events".
 */
#define INPUTS_LINE                                                                                \
	"(before:([^\n]|\n  )* [0-9]+" GAP "run|Sums from /proc/lock.?_stat|" MACHINE_AND_TIME ")"
#define MACHINE_AND_TIME                                                                           \
	"(([^,\n]|\n  )+," GAP "){0,3}(no" GAP "times|[0-9.,]+" GAP "[num]?s(" GAP "in" GAP        \
	"all)?)(," GAP "[a-z-]+" GAP "events|\n\n)"

/* How a cell is formatted for people. JSON and CSV get the raw value. */
enum unit {
	UNIT_NAME,	/* text, or a list of texts; shortened if the terminal is narrow */
	UNIT_WORD,	/* short text that is never shortened; also booleans */
	UNIT_ID,	/* a number without separators */
	UNIT_COUNT,	/* 1,234; a real gets a few digits */
	UNIT_NS,	/* 17.7 ms; may be signed or real */
	UNIT_TIMESTAMP, /* 5.803721000 */
	UNIT_PERCENT,	/* 12.3%, from a real between 0 and 100 */
	UNIT_CHANGE,	/* +12.3% */
	UNIT_BAR,	/* a percentage as a bar */
	UNIT_DETAIL,	/* a list of lines under the row, instead of a column */
};

enum audience {
	FOR_ALL,
	FOR_PEOPLE,   /* text, Markdown, HTML */
	FOR_PROGRAMS, /* JSON, CSV */
	FOR_NOBODY,   /* its cells are ignored */
};

struct column {
	const char *key;   /* in JSON and CSV */
	const char *title; /* for people */
	enum unit unit;
	enum audience audience;
	/* A narrow terminal drops the highest first; 0 means never. */
	unsigned drop_priority;
};

/* Labelled lines under a title, for text that does not fit a table row. */
struct section {
	const char *title;
	bool is_alert;
	VEC(struct section_line {
		const char *label; /* NULL continues the previous line */
		const char *text;
		bool is_command; /* never wrapped, so that it can be pasted */
	})
	lines;
};

struct document {
	VEC(struct column) columns;

	/* For programs: objects whose members JSON puts before and after "rows". */
	struct value head, tail;

	/* A gate's outcome in a few words, or NULL. Markdown leads with it, and folds the table. */
	const char *verdict;

	/* For people. The first three are printed above the table, the others below. */
	struct strlist heading; /* the title, then a line that matches INPUTS_LINE */
	struct strlist alerts;	/* what must not be overlooked */
	struct strlist totals;
	struct strlist footnotes;   /* what was lost or left out */
	struct strlist commands;    /* to try next; never wrapped, so they can be pasted */
	const char *commands_title; /* NULL: "Try next" */
	const char *if_empty;	    /* instead of a table without rows */

	/* Text and Markdown print sections after the table, even when quiet. */
	VEC(struct section) sections;

	/* For HTML: the data of the page-wide charts, and of each expanded row. */
	struct value charts, row_charts;
	const char *sorted_by; /* key of the column sorted in descending order, or NULL */
	size_t rows_left_out;

	struct arena arena; /* for the values and strings above */
};

void document_add_columns(struct document *document, const struct column *columns, size_t count);
/* Adds a column for programs for each key of an object. cells_of_object() reads such an object. */
void document_add_keys(struct document *document, struct value object);
void cells_of_object(struct value *cells, struct value object);
void document_free(struct document *document);

struct print_options {
	enum format format;
	const char *separator; /* of CSV; NULL for a comma */
	const char *filters;   /* the flags that selected what is shown, or NULL */
	/* Set for formats that are meant to be shared; NULL with --reveal. */
	struct redactor *redactor;
	unsigned width; /* of the terminal; 0 for no limit */
	bool color;
	bool unicode; /* the terminal takes UTF-8 */
	bool quiet;   /* rows only: no titles and nothing around them; JSON stays whole */
};

struct printer;

/*
 * `columns` and `head` must be complete. The rest of the document is read no earlier than the
 * first row; `tail`, `footnotes` and `commands` only on closing. Write errors stay in the stream.
 */
NEVER_NULL struct printer *printer_open(FILE *stream, const struct print_options *options,
					const struct document *document);
/* Takes one cell per column. The cells are not used after the call. */
void printer_row(struct printer *printer, const struct value *cells);
void printer_close(struct printer *printer);

/* Prints a line for a terminal, escaping control characters and invalid UTF-8. */
void print_safely(FILE *stream, const char *text);

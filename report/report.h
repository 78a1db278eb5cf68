/*
 * The input and output of every document. A document plans its query, runs it, and prints the
 * result; each has a file in tables/, html/ or export/.
 */
#pragma once

#include "analyzer/query/run.h"
#include "report/printer.h"

/* A number from the command line. */
struct setting {
	uint64_t value;
	bool given;
};

/* Display options from the command line. Zero leaves the choice to the document. */
struct report_options {
	struct key_list keys;
	uint64_t step_ns;
	struct measure_list sort, fields;
	struct setting entries;
	bool verbose;
	const char *of; /* what is measured: "wait", "hold" */
};

struct report {
	const char *command;
	struct inputs *inputs;
	const struct query *query;
	const struct report_options *options;
	FILE *stream;
	struct print_options print;

	/* Called before any output. `streams`: rows are printed while the input is read. */
	void (*before_output)(struct report *report, bool streams);
	/* Shows lines to the user even if the document goes to a file or a program. */
	void (*tell)(struct report *report, const char *prefix, const struct strlist *lines);
};

enum { DEFAULT_ROWS = 20 };

/* An empty plan for inputs with lock events. */
struct plan report_plan(const struct report *report);
/* Requests a table by --by and --step. NULL `default_keys` means those of `report`. */
struct table_request report_table(const struct report *report, const char *default_keys);

static inline bool report_is_for_people(const struct report *report)
{
	return format_is_for_people(report->print.format);
}

/* How many of `all` rows to print: -E, else `for_people` or all. */
size_t report_row_count(const struct report *report, size_t all, size_t for_people);
void report_warn(struct report *report, const struct strlist *warnings);
/* Describes the inputs and their quality, and prints warnings. Call after resolving all names. */
void report_describe(struct report *report, struct document *document, struct metadata *metadata);
NEVER_NULL struct printer *report_printer(struct report *report, struct document *document);

struct phrase {
	char text[96];
};

/* "1 wait", "1,200 waits" */
struct phrase counted(uint64_t count, const char *noun);
/* 95% confidence for a count of samples, as a percentage of that count. */
double sampling_error_pct(double samples);
/* Unknown for NaN and the infinities. */
struct value value_if_finite(double number);
/* A list with copies of the lines. */
struct value lines_value(struct arena *arena, const struct strlist *lines);
/* Joins a list of strings. */
struct value joined_text(struct arena *arena, struct value list, const char *separator);

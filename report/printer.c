#include "report/printer.h"

#include <strings.h>

#include "analyzer/gate/budget.h"
#include "report/export/export.h"
#include "report/render/junit.h"
#include "report/render/renderer.h"
#include "report/render/unicode.h"

static const struct {
	const char *name;
	const struct renderer *renderer; /* NULL if the format is not a table */
	const char *signature;		 /* of a format without a renderer */
} formats[] = {
	[FORMAT_TEXT] = { "text", .renderer = &text_renderer },
	[FORMAT_JSON] = { "json", .renderer = &json_renderer },
	[FORMAT_CSV] = { "csv", .renderer = &csv_renderer },
	[FORMAT_MARKDOWN] = { "markdown", .renderer = &markdown_renderer },
	[FORMAT_HTML] = { "html", .renderer = &html_renderer },
	[FORMAT_JUNIT] = { "junit", .signature = junit_signature },
	[FORMAT_PPROF] = { "pprof", .signature = pprof_signature },
	[FORMAT_FOLDED] = { "folded", .signature = folded_signature },
	[FORMAT_CHROME] = { "chrome", .signature = chrome_signature },
	[FORMAT_BUDGET] = { "budget", .signature = budget_signature },
	/* The stored formats name themselves in their first line. */
	[FORMAT_SUMMARY] = { "summary", .signature = "^\n*lockscope summary [0-9]+\n" },
	[FORMAT_CATALOGUE] = { "catalogue", .signature = "^lockscope-catalogue [0-9]+\n" },
};

struct signature format_signature(enum format format)
{
	return formats[format].renderer ? formats[format].renderer->signature
					: (struct signature){ .whole = formats[format].signature };
}

const char *format_name(size_t index)
{
	return index < COUNT_OF(formats) ? formats[index].name : NULL;
}

bool format_is_for_people(enum format format)
{
	return !formats[format].renderer || formats[format].renderer->audience == FOR_PEOPLE;
}

bool format_has_charts(enum format format)
{
	return format == FORMAT_HTML;
}

bool format_find(const char *name, enum format *format)
{
	for (size_t i = 0; format_name(i); i++) {
		if (strcasecmp(name, format_name(i)) == 0) {
			*format = (enum format)i;
			return true;
		}
	}
	return false;
}

void document_add_columns(struct document *document, const struct column *columns, size_t count)
{
	for (size_t i = 0; i < count; i++)
		vec_push(&document->columns, columns[i]);
}

void document_add_keys(struct document *document, struct value object)
{
	for (uint32_t i = 0; i < object.count; i++)
		vec_push(&document->columns, { object.members[i].key, .audience = FOR_PROGRAMS });
}

void cells_of_object(struct value *cells, struct value object)
{
	for (uint32_t i = 0; i < object.count; i++)
		cells[i] = object.members[i].value;
}

void document_free(struct document *document)
{
	vec_free(&document->columns);
	vec_each(section, &document->sections)
		vec_free(&section->lines);
	vec_free(&document->sections);
	strlist_free(&document->heading);
	strlist_free(&document->alerts);
	strlist_free(&document->totals);
	strlist_free(&document->footnotes);
	strlist_free(&document->commands);
	arena_free(&document->arena);
	*document = (struct document){ 0 };
}

struct printer *printer_open(FILE *stream, const struct print_options *options,
			     const struct document *document)
{
	struct printer *printer = NEW(struct printer);

	printer->stream = stream;
	printer->options = *options;
	printer->document = document;
	printer->renderer = formats[options->format].renderer;
	printer->state = mem_alloc(1, printer->renderer->state_size);
	for (size_t i = 0; i < document->columns.count; i++)
		if (document->columns.items[i].audience == FOR_ALL ||
		    document->columns.items[i].audience == printer->renderer->audience)
			vec_push(&printer->shown, i);
	return printer;
}

static void begin_once(struct printer *printer)
{
	if (!printer->rows && printer->renderer->begin)
		printer->renderer->begin(printer);
}

static void write_out(struct printer *printer)
{
	if (printer->out.count)
		fwrite(printer->out.items, 1, printer->out.count, printer->stream);
	printer->out.count = 0;
}

void printer_row(struct printer *printer, const struct value *cells)
{
	begin_once(printer);
	printer->renderer->row(printer, cells);
	printer->rows++;
	write_out(printer);
}

void printer_close(struct printer *printer)
{
	if (!printer)
		return;
	begin_once(printer);
	if (printer->renderer->end)
		printer->renderer->end(printer);
	write_out(printer);
	vec_free(&printer->shown);
	vec_free(&printer->out);
	vec_free(&printer->scratch);
	free(printer->state);
	free(printer);
}

void print_safely(FILE *stream, const char *text)
{
	text_buffer safe = { 0 };

	add_visible(&safe, text, "");
	fputs(text_of(&safe), stream);
	vec_free(&safe);
}

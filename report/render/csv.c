/* CSV with the quoting of RFC 4180: a line of keys, then the rows. An unknown cell is empty. */
#include <math.h>

#include "report/render/renderer.h"
#include "report/render/unicode.h"

static bool is_flat_list(struct value value)
{
	if (value.kind != VALUE_LIST)
		return false;
	for (uint32_t i = 0; i < value.count; i++) {
		enum value_kind kind = value.members[i].value.kind;

		if (kind == VALUE_LIST || kind == VALUE_OBJECT)
			return false;
	}
	return true;
}

static void add_content(text_buffer *field, struct value value)
{
	if (value.kind == VALUE_NULL || (value.kind == VALUE_REAL && !isfinite(value.real)))
		return;
	if (value.kind == VALUE_TEXT) {
		add_visible(field, value.text, "\n\t");
	} else if (is_flat_list(value)) {
		for (uint32_t i = 0; i < value.count; i++) {
			text_add(field, i ? ";" : "");
			add_content(field, value.members[i].value);
		}
	} else {
		json_add(field, value);
	}
}

/* A spreadsheet runs these cells as formulas, unless they start with an apostrophe. */
static bool looks_like_formula(const char *text)
{
	char first = text[strspn(text, " \t\n")];

	return first && strchr("=+-@", first);
}

static void add_quoted(text_buffer *out, const char *prefix, const char *text)
{
	vec_push(out, '"');
	text_add(out, prefix);
	for (; *text; text++) {
		if (*text == '"')
			vec_push(out, '"');
		vec_push(out, *text);
	}
	vec_push(out, '"');
}

static void add_field(struct printer *printer, size_t position, struct value value)
{
	const char *separator = printer->options.separator ? printer->options.separator : ",";

	printer->scratch.count = 0;
	add_content(&printer->scratch, value);

	const char *text = text_of(&printer->scratch);
	bool is_text = value.kind == VALUE_TEXT || value.kind == VALUE_LIST;
	bool is_blank_line = !*text && printer->shown.count == 1; /* CSV readers skip empty lines */

	if (position)
		text_add(&printer->out, separator);
	if (is_text && looks_like_formula(text))
		add_quoted(&printer->out, "'", text);
	else if (is_blank_line || strpbrk(text, "\"\n") || strpbrk(text, separator))
		add_quoted(&printer->out, "", text);
	else
		text_add(&printer->out, text);
}

static void csv_begin(struct printer *printer)
{
	if (printer->options.quiet)
		return;
	for (size_t i = 0; i < printer->shown.count; i++)
		add_field(printer, i,
			  value_text(printer_column(printer, printer->shown.items[i])->key));
	text_add(&printer->out, "\n");
}

static void csv_row(struct printer *printer, const struct value *cells)
{
	for (size_t i = 0; i < printer->shown.count; i++)
		add_field(printer, i, cells[printer->shown.items[i]]);
	text_add(&printer->out, "\n");
}

const struct renderer csv_renderer = {
	.audience = FOR_PROGRAMS,
	/* Columns that each document always has, unless is_header_of_rowset() knows its header. */
	.signature.whole =
		"^([a-z0-9_]+,)*(from_ns,to_ns|start_ns,duration_ns|"
		"(wait|hold|spin)_total_ns|system,count,stacks|deadlock,edges|"
		"measure,before,after|rule,line,measure|samples,share_pct|name,label,runs)[,\n]",
	.signature.quiet = "^[^\n]*,(-?[0-9.]+|true|false|)(,[^\n]*)?\n([^,\n]*," ANY_LINE ")*$",
	.begin = csv_begin,
	.row = csv_row,
};

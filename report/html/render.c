/*
 * One self-contained page of under 5 MB. The table and the notes are plain HTML, which reads
 * without scripts too; report/html/assets/ adds sorting and search, and draws the charts from JSON.
 */
#include <math.h>

#include "base/units.h"
#include "report/html/page.h"
#include "report/render/renderer.h"
#include "report/render/unicode.h"

enum {
	MAX_ROWS = 2000, /* more would take a browser over a second to lay out */
	TABLE_BYTES = 1200000,
	DATA_BYTES = 3200000,
	SECTIONS_BYTES = 100000,
	NOTES_BYTES = 40000,   /* for each of the document's five lists */
	MAX_TEXT_LENGTH = 500, /* in a chart, in columns */
};

struct html_state {
	const char *template; /* the part not yet written */
	size_t table_bytes;
	uint64_t rows_left_out;
};

/* Copies the template up to its next place holder, or to its end. */
static void advance(struct printer *printer)
{
	struct html_state *state = printer->state;
	const char *hole = strstr(state->template, "{{");
	size_t size = hole ? (size_t)(hole - state->template) : strlen(state->template);

	text_add_bytes(&printer->out, state->template, size);
	state->template = hole ? strstr(hole, "}}") + 2 : "";
}

static void add_value(struct printer *printer, struct value value, enum unit unit)
{
	printer->scratch.count = 0;
	cell_add(&printer->scratch, value, unit);
	for (const char *byte = redact(printer->options.redactor, text_of(&printer->scratch));
	     *byte; byte++) {
		if (strchr("<>&\"'", *byte))
			text_printf(&printer->out, "&#%d;", *byte);
		else
			vec_push(&printer->out, *byte);
	}
}

static void add_element(struct printer *printer, const char *tag, const char *text)
{
	text_printf(&printer->out, "<%s>", tag);
	add_value(printer, value_text(text), UNIT_WORD);
	text_printf(&printer->out, "</%s>\n", tag);
}

/* Lists the notes from index `first` on. */
static void add_notes(struct printer *printer, const char *id, const struct strlist *notes,
		      size_t first)
{
	size_t start = printer->out.count, next = first;

	if (first >= notes->lines.count || printer->options.quiet)
		return;
	text_printf(&printer->out, "<ul id=\"%s\">\n", id);
	for (; next < notes->lines.count && printer->out.count - start < NOTES_BYTES; next++)
		add_element(printer, "li", notes->lines.items[next]);
	if (next < notes->lines.count)
		text_printf(&printer->out, "<li>%zu more left out.</li>\n",
			    notes->lines.count - next);
	text_add(&printer->out, "</ul>\n");
}

static void add_section(struct printer *printer, const struct section *section)
{
	if (!section->lines.count) {
		add_element(printer, "p", section->title);
		return;
	}
	text_printf(&printer->out, "<div class=\"card%s\">\n", section->is_alert ? " bad" : "");
	add_element(printer, "h3", section->title);
	text_add(&printer->out, "<dl>\n");
	vec_each(line, &section->lines) {
		if (line->label)
			add_element(printer, "dt", line->label);
		add_element(printer, "dd", line->text);
	}
	text_add(&printer->out, "</dl></div>\n");
}

static void add_sections(struct printer *printer)
{
	const struct document *document = printer->document;
	size_t limit = printer->out.count + SECTIONS_BYTES;

	if (!document->sections.count || printer->options.quiet)
		return;
	text_add(&printer->out, "<section id=\"findings\">\n<h2>Findings</h2>\n");
	for (size_t i = 0; i < document->sections.count; i++) {
		size_t start = printer->out.count;

		add_section(printer, &document->sections.items[i]);
		if (printer->out.count <= limit)
			continue;
		printer->out.count = start;
		text_printf(&printer->out, "<p>%zu more left out; see lockscope explain.</p>\n",
			    document->sections.count - i);
		break;
	}
	text_add(&printer->out, "</section>\n");
}

static void html_begin(struct printer *printer)
{
	struct html_state *state = printer->state;
	const struct document *document = printer->document;
	const char *title =
		document->heading.lines.count ? document->heading.lines.items[0] : "lockscope";

	state->template = page_template;
	advance(printer);
	add_value(printer, value_text(title), UNIT_WORD);
	advance(printer);
	text_add(&printer->out, page_style);
	advance(printer);
	text_add(&printer->out, "<header>\n");
	add_element(printer, "h1", title);
	add_notes(printer, "facts", &document->heading, 1);
	if (printer->options.filters) {
		text_add(&printer->out, "<p id=\"filters\">Selected with ");
		add_element(printer, "code", printer->options.filters);
		text_add(&printer->out, "</p>\n");
	}
	text_add(&printer->out, "</header>\n");
	add_notes(printer, "alerts", &document->alerts, 0);
	add_sections(printer);
	add_notes(printer, "totals", &document->totals, 0);
	text_add(&printer->out, "<section id=\"table\">\n");
}

static const char *class_of(enum unit unit)
{
	static const char *const classes[] = { [UNIT_NAME] = "name",
					       [UNIT_WORD] = "word",
					       [UNIT_BAR] = "bar",
					       [UNIT_DETAIL] = "lines" };

	return unit_is_number(unit) ? "number" : classes[unit];
}

static void add_titles(struct printer *printer)
{
	text_add(&printer->out, "<div class=\"scroller\"><table id=\"rows\">\n<thead><tr>");
	vec_each(index, &printer->shown) {
		const struct column *column = printer_column(printer, *index);

		text_printf(&printer->out, "<th scope=\"col\" class=\"%s\" data-key=\"%s\">",
			    class_of(column->unit), column->key ? column->key : "");
		add_value(printer, value_text(column_title(column)), UNIT_WORD);
		text_add(&printer->out, "</th>");
	}
	text_add(&printer->out, "</tr></thead>\n<tbody>\n");
}

static void add_cell(struct printer *printer, struct value value, enum unit unit)
{
	text_buffer *out = &printer->out;
	double number = value_number(value);

	text_printf(out, "<td class=\"%s\"", class_of(unit));
	if (value.kind >= VALUE_UINT && value.kind <= VALUE_REAL && isfinite(number))
		text_printf(out, " data-n=\"%.15g\"", number);
	text_add(out, ">");
	if (unit == UNIT_BAR && number > 0)
		text_printf(out, "<i style=\"width:%.1f%%\"></i>", fmin(number, 100));
	for (uint32_t i = 0; unit == UNIT_DETAIL && i < value.count; i++) {
		text_add(out, i ? "<br>" : "");
		add_value(printer, value.members[i].value, unit);
	}
	if (unit != UNIT_BAR && (unit != UNIT_DETAIL || value.kind == VALUE_TEXT))
		add_value(printer, value, unit);
	text_add(out, "</td>");
}

static void html_row(struct printer *printer, const struct value *cells)
{
	struct html_state *state = printer->state;

	if (!printer->rows)
		add_titles(printer);

	size_t start = printer->out.count;
	if (!state->rows_left_out) {
		text_add(&printer->out, "<tr>");
		vec_each(index, &printer->shown)
			add_cell(printer, cells[*index], printer_column(printer, *index)->unit);
		text_add(&printer->out, "</tr>\n");
		state->table_bytes += printer->out.count - start;
	}
	if (state->table_bytes > TABLE_BYTES || printer->rows >= MAX_ROWS) {
		printer->out.count = start;
		state->rows_left_out++;
	}
}

/* Escapes "<" too, so that no text can close the enclosing <script>. */
static void add_json_text(struct printer *printer, const char *text)
{
	printer->scratch.count = 0;
	add_visible(&printer->scratch, redact(printer->options.redactor, text), "");

	size_t size = start_that_fits(text_of(&printer->scratch), MAX_TEXT_LENGTH);
	if (size < printer->scratch.count) {
		printer->scratch.count = size;
		text_add(&printer->scratch, "…");
	}
	text_add(&printer->out, "\"");
	vec_each(byte, &printer->scratch) {
		if (strchr("<\"\\", *byte))
			text_printf(&printer->out, "\\u%04x", *byte);
		else
			vec_push(&printer->out, *byte);
	}
	text_add(&printer->out, "\"");
}

static void add_json(struct printer *printer, struct value value)
{
	bool is_object = value.kind == VALUE_OBJECT;

	if (value.kind == VALUE_TEXT) {
		add_json_text(printer, value.text);
	} else if (is_object || value.kind == VALUE_LIST) {
		text_add(&printer->out, is_object ? "{" : "[");
		for (uint32_t i = 0; i < value.count; i++) {
			text_add(&printer->out, i ? "," : "");
			if (is_object)
				text_printf(&printer->out, "\"%s\":", value.members[i].key);
			add_json(printer, value.members[i].value);
		}
		text_add(&printer->out, is_object ? "}" : "]");
	} else {
		json_add(&printer->out, value);
	}
}

/* Adds a prefix and a value, unless the output would then exceed `limit` bytes. */
static bool add_json_if_it_fits(struct printer *printer, const char *prefix, struct value value,
				size_t limit)
{
	size_t start = printer->out.count;

	text_add(&printer->out, prefix);
	add_json(printer, value);
	if (printer->out.count <= limit)
		return true;
	printer->out.count = start;
	return false;
}

/* Looks up a key in the document's head, then in its tail. */
static struct value fact(const struct document *document, const char *key)
{
	const struct value *found = value_find(&document->head, key);

	found = found ? found : value_find(&document->tail, key);
	return found ? *found : VALUE_UNKNOWN;
}

/* The last rows lose their charts if there is no room for all; the page says so. */
static void add_data(struct printer *printer)
{
	const struct html_state *state = printer->state;
	const struct document *document = printer->document;
	size_t limit = printer->out.count + DATA_BYTES;
	struct value gate = fact(document, "gate");
	const struct value *verdict = value_find(&gate, "verdict");

	text_add(&printer->out, "<script id=\"data\" type=\"application/json\">");
	text_add(&printer->out, "{\"version\":\"" VERSION "\"");
	add_json_if_it_fits(printer, ",\"command\":", fact(document, "command"), limit);
	add_json_if_it_fits(printer, ",\"sorted_by\":", value_text(document->sorted_by), limit);
	text_printf(&printer->out, ",\"rows_left_out\":%ju",
		    (uintmax_t)(document->rows_left_out + state->rows_left_out));
	if (verdict)
		add_json_if_it_fits(printer, ",\"gate\":", *verdict, limit);
	add_json_if_it_fits(printer, ",\"charts\":", document->charts, limit);
	text_add(&printer->out, ",\"rows\":[");
	for (uint32_t i = 0; i < document->row_charts.count; i++)
		if (!add_json_if_it_fits(printer, i ? ",\n" : "",
					 document->row_charts.members[i].value, limit))
			break;
	text_add(&printer->out, "]}</script>");
}

/* The input's account, folded: a verdict already names any entry that could change it. */
static void add_set_aside(struct printer *printer)
{
	const struct value quality = fact(printer->document, "quality");
	const struct value *entries = value_find(&quality, "set_aside");
	CLEANUP(strlist_free) struct strlist lines = { 0 };

	for (uint32_t i = 0; entries && i < entries->count; i++)
		strlist_add(&lines, "%s.", value_find(&entries->members[i].value, "text")->text);
	if (!lines.lines.count || printer->options.quiet)
		return;
	text_add(&printer->out,
		 "<details class=\"note\"><summary>What the figures leave out</summary>\n");
	add_notes(printer, "aside", &lines, 0);
	text_add(&printer->out, "</details>\n");
}

static void add_commands(struct printer *printer)
{
	CLEANUP(strlist_free) struct strlist shown = { 0 };

	vec_each(command, &printer->document->commands.lines)
		if (!redaction_breaks(printer->options.redactor, *command))
			strlist_append(&shown, "%s", *command);
	if (shown.lines.count && !printer->options.quiet)
		add_element(printer, "h2", commands_title(printer->document));
	add_notes(printer, "commands", &shown, 0);
}

static void html_end(struct printer *printer)
{
	struct html_state *state = printer->state;
	const struct document *document = printer->document;

	if (printer->rows)
		text_add(&printer->out, "</tbody></table></div>\n");
	else if (document->if_empty)
		add_element(printer, "p", document->if_empty);
	if (state->rows_left_out)
		text_printf(&printer->out,
			    "<p>%s more row%s left out to keep the page small. JSON and CSV hold "
			    "all.</p>\n",
			    format_count(state->rows_left_out).text, plural(state->rows_left_out));
	add_notes(printer, "footnotes", &document->footnotes, 0);
	add_set_aside(printer);
	text_add(&printer->out, "</section>\n");
	add_commands(printer);
	add_data(printer);
	advance(printer);
	text_add(&printer->out, page_script);
	advance(printer);
}

const struct renderer html_renderer = {
	.audience = FOR_PEOPLE,
	.signature.whole = "^<!DOCTYPE html>\n.*<title>[^\n]* · lockscope</title>",
	.state_size = sizeof(struct html_state),
	.begin = html_begin,
	.row = html_row,
	.end = html_end,
};

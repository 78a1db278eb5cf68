/* GitHub's Markdown, limited in size to fit a pull request comment or a step summary. */
#include <ctype.h>

#include "base/units.h"
#include "report/render/renderer.h"
#include "report/render/unicode.h"

enum {
	/* A comment holds 65,536 characters; leave some for a workflow's heading and link. */
	DOCUMENT_BYTES = 64000,
	NOTES_BYTES = 8000, /* for each of the document's five lists */
	CUT_NOTICE_BYTES = 150,
	/* The table leaves room for the two lists below it, and for saying what was cut. */
	TABLE_END = DOCUMENT_BYTES - 2 * NOTES_BYTES - 3 * CUT_NOTICE_BYTES,
	BAR_WIDTH = 10,
};

struct markdown_state {
	size_t written; /* bytes of the table so far */
	uint64_t rows_left_out;
};

/* An underscore inside a word is no markup, so names such as mmap_lock need no escape. */
static bool is_markup(const char *text, size_t at)
{
	if (text[at] == '_')
		return !at || !isalnum((unsigned char)text[at - 1]) ||
		       !isalnum((unsigned char)text[at + 1]);
	if (!at && strchr("-+=", text[at]) && !isdigit((unsigned char)text[1]))
		return text[1] != '\0';
	return strchr("\\`*[]>|&~#$", text[at]);
}

/*
 * Returns the length of the word at `text` if GitHub would turn it into a mention or a link (@here,
 * #123, a URL), else 0. Backslashes do not help: GitHub links after rendering the Markdown.
 */
static size_t link_length(const char *text)
{
	static const char *const links[] = { "*@?*",  "*#[0-9]*", "*[Gg][Hh]-[0-9]*",
					     "*://*", "*www.*",	  NULL };
	size_t length = 0;

	while (text[length] &&
	       (isalnum((unsigned char)text[length]) || strchr("@#_-+./:", text[length])))
		length++;
	while (length && strchr(".:", text[length - 1]))
		length--;

	AUTO_FREE char *word = mem_copy(text, length);
	return text_matches_any(links, word) ? length : 0;
}

static void add_escaped(text_buffer *out, const char *text)
{
	for (size_t at = 0; text[at]; at++) {
		const bool starts_word = !at || !isalnum((unsigned char)text[at - 1]);
		const size_t length = starts_word ? link_length(text + at) : 0;

		if (length) {
			text_printf(out, "`%.*s`", (int)length, text + at);
			at += length - 1;
			continue;
		}
		if (text[at] == '<') {
			text_add(out, "&lt;");
			continue;
		}
		if (is_markup(text, at))
			text_add(out, "\\");
		vec_push(out, text[at]);
	}
}

static void add_value(struct printer *printer, struct value value, enum unit unit)
{
	printer->scratch.count = 0;
	if (unit == UNIT_BAR)
		cell_add_bar(&printer->scratch, value_number(value), BAR_WIDTH, true);
	else
		cell_add(&printer->scratch, value, unit);

	/* As code a name reads better, and its "#3" or "@me" does not become a link. */
	const char *text = redact(printer->options.redactor, text_of(&printer->scratch));
	bool is_name = (unit == UNIT_NAME || unit == UNIT_DETAIL) && value.kind != VALUE_NULL;
	if (is_name && *text && !strpbrk(text, "\\`|<"))
		text_printf(&printer->out, "`%s`", text);
	else
		add_escaped(&printer->out, text);
}

static void add_prose(struct printer *printer, const char *before, const char *text,
		      const char *after)
{
	text_add(&printer->out, before);
	add_value(printer, value_text(text + strspn(text, " ")), UNIT_WORD);
	text_add(&printer->out, after);
}

/* If the list exceeds NOTES_BYTES, replaces everything since `start` with a notice. */
static bool cut_notes(text_buffer *out, size_t list_start, size_t start, size_t lines_left)
{
	if (out->count - list_start <= NOTES_BYTES)
		return false;
	out->count = start;
	text_printf(out, "\n(%zu more line%s left out to fit a comment.)\n", lines_left,
		    plural(lines_left));
	return true;
}

/* `first` is the prefix of the first line, `others` of the rest. */
static void add_notes(struct printer *printer, const struct strlist *notes, const char *first,
		      const char *others)
{
	size_t list_start = printer->out.count;

	for (size_t i = 0; i < notes->lines.count; i++) {
		size_t start = printer->out.count;

		add_prose(printer, i ? others : first, notes->lines.items[i], "\n");
		if (cut_notes(&printer->out, list_start, start, notes->lines.count - i))
			break;
	}
}

/* Commands go in an indented code block, which unlike a fence no content can close. */
static void add_commands(struct printer *printer)
{
	const struct strlist *commands = &printer->document->commands;
	text_buffer *out = &printer->out;
	size_t list_start = out->count;

	for (size_t i = 0; i < commands->lines.count; i++) {
		size_t start = out->count;

		if (redaction_breaks(printer->options.redactor, commands->lines.items[i]))
			continue;
		if (start == list_start)
			text_printf(out, "\n%s:\n\n", commands_title(printer->document));
		text_add(out, "    ");
		add_visible(out, redact(printer->options.redactor, commands->lines.items[i]), "");
		text_add(out, "\n");
		if (cut_notes(out, list_start, start, commands->lines.count - i))
			break;
	}
}

static void add_section(struct printer *printer, const struct section *section)
{
	const char *label = NULL; /* carried over to the next line that is shown */

	add_prose(printer, "\n#### ", section->title, "\n\n");
	vec_each(line, &section->lines) {
		label = line->label ? line->label : label;
		if (line->is_command && redaction_breaks(printer->options.redactor, line->text))
			continue;
		if (label)
			text_printf(&printer->out, "- **%s:** ", label);
		else
			text_add(&printer->out, "  - ");
		label = NULL;
		add_value(printer, value_text(line->text),
			  line->is_command ? UNIT_NAME : UNIT_WORD);
		text_add(&printer->out, "\n");
	}
}

/* Sections count against the table's size limit. */
static void add_sections(struct printer *printer, size_t end)
{
	const struct markdown_state *state = printer->state;
	const struct document *document = printer->document;

	for (size_t i = 0; i < document->sections.count; i++) {
		size_t start = printer->out.count;

		add_section(printer, &document->sections.items[i]);
		if (state->written + printer->out.count <= end)
			continue;
		printer->out.count = start;
		text_printf(&printer->out, "\n(%zu more left out to fit a comment.)\n",
			    document->sections.count - i);
		return;
	}
}

static void add_titles(struct printer *printer)
{
	text_add(&printer->out, "\n");
	vec_each(index, &printer->shown)
		add_prose(printer, "| ", column_title(printer_column(printer, *index)), " ");
	text_add(&printer->out, "|\n");
	vec_each(index, &printer->shown) {
		bool is_number = unit_is_number(printer_column(printer, *index)->unit);

		text_add(&printer->out, is_number ? "| --: " : "| :-- ");
	}
	text_add(&printer->out, "|\n");
}

static void add_cell(struct printer *printer, struct value value, enum unit unit)
{
	text_add(&printer->out, "| ");
	if (unit == UNIT_DETAIL && value.kind == VALUE_LIST) {
		for (uint32_t i = 0; i < value.count; i++) {
			text_add(&printer->out, i ? "<br>" : "");
			add_value(printer, value.members[i].value, unit);
		}
	} else if (unit != UNIT_DETAIL || value.kind != VALUE_NULL) {
		add_value(printer, value, unit);
	}
	text_add(&printer->out, " ");
}

static bool is_folded(const struct printer *printer)
{
	return printer->document->verdict && !printer->options.quiet;
}

static void markdown_begin(struct printer *printer)
{
	const struct document *document = printer->document;

	if (printer->options.quiet)
		return;
	if (is_folded(printer)) {
		add_prose(printer, "### ", document->verdict, "\n");
		add_notes(printer, &document->alerts, "\n- ", "- ");
		add_notes(printer, &document->totals, document->alerts.lines.count ? "- " : "\n- ",
			  "- ");
		add_sections(printer, TABLE_END - NOTES_BYTES);
		text_add(&printer->out, "\n<details><summary>The runs and the table</summary>\n");
		add_notes(printer, &document->heading, "\n", "\n");
		return;
	}
	add_notes(printer, &document->heading, "### ", "\n");
	add_notes(printer, &document->alerts, "\n> **Note:** ", ">\n> **Note:** ");
	add_notes(printer, &document->totals, "\n- ", "- ");
}

static void markdown_row(struct printer *printer, const struct value *cells)
{
	struct markdown_state *state = printer->state;

	/* The titles are written even when quiet, since Markdown has no table without them. */
	if (!printer->rows)
		add_titles(printer);

	size_t start = printer->out.count;
	if (!state->rows_left_out) {
		vec_each(index, &printer->shown)
			add_cell(printer, cells[*index], printer_column(printer, *index)->unit);
		text_add(&printer->out, "|\n");
	}
	if (state->rows_left_out || state->written + printer->out.count > TABLE_END) {
		printer->out.count = start;
		state->rows_left_out++;
	}
	state->written += printer->out.count;
}

static void markdown_end(struct printer *printer)
{
	struct markdown_state *state = printer->state;
	const struct document *document = printer->document;

	if (state->rows_left_out)
		text_printf(&printer->out,
			    "\n%s more row%s left out to fit a comment of 65,536 characters. "
			    "JSON and CSV hold all.\n",
			    format_count(state->rows_left_out).text, plural(state->rows_left_out));
	if (!is_folded(printer))
		add_sections(printer, TABLE_END);
	if (!printer->options.quiet) {
		if (!printer->rows && document->if_empty)
			add_prose(printer, "\n", document->if_empty, "\n");
		add_notes(printer, &document->footnotes, "\n", "\n");
		add_commands(printer);
	}
	if (is_folded(printer))
		text_add(&printer->out, "\n</details>\n");
}

const struct renderer markdown_renderer = {
	.audience = FOR_PEOPLE,
	.signature.whole =
		"^### (" ANY_LINE "\n" INPUTS_LINE "|(Passed|Cannot judge|Failed: [^\n]*)\n\n- )",
	.signature.quiet = "^\n(#### |\\| " ANY_LINE "(\\| (:--|--:) )+\\|\n)",
	.state_size = sizeof(struct markdown_state),
	.begin = markdown_begin,
	.row = markdown_row,
	.end = markdown_end,
};

/*
 * Text for a terminal: wrapped paragraphs around one table.
 *
 * The first rows are buffered to determine the column widths. Later rows stream and are never
 * shortened, so they cannot be confused with an earlier one. As the terminal narrows, long names
 * lose their middle, titles take two lines, minor columns are dropped, and finally names get
 * shorter still. Numbers are never cut, so a table can remain too wide.
 */
#include "report/render/renderer.h"
#include "report/render/unicode.h"

enum {
	COLUMN_GAP = 2,
	HANGING_INDENT = 2,
	LABEL_INDENT = 3,
	DETAIL_INDENT = 4,
	LABELLED_INDENT = 13,
	NAME_ROOMY = 40,    /* longer names are cut before a title is broken */
	NAME_READABLE = 26, /* names are cut to this before a column is dropped */
	MIN_NAME_WIDTH = 12,
	MIN_BAR_WIDTH = 10,
	MAX_BAR_WIDTH = 40, /* for a bar that ends the row */
	HELD_ROWS = 1000,
};

enum style { STYLE_PLAIN, STYLE_STRONG, STYLE_FAINT, STYLE_ALERT, STYLE_ACCENT };

struct cell {
	const char *text;
	double percent; /* of a bar, which is drawn once its width is known */
	enum style style;
};

struct text_column {
	const char *title;
	enum unit unit;
	unsigned drop_priority;
	size_t cell_width; /* of the widest cell */
	bool mixes_units;  /* has times below a second, whose units take two letters */

	size_t width;
	size_t title_break; /* offset of the space at which the title wraps, or 0 */
	bool dropped;
};

struct terminal {
	text_buffer *out;
	const struct print_options *options;
	size_t position; /* in the current line, in cells */
	size_t target;	 /* where the next text starts; deferred, so no line ends in spaces */
	bool has_written, owes_blank_line;

	VEC(struct text_column) columns; /* all but UNIT_DETAIL */
	bool is_laid_out;
	VEC(struct held_row {
		struct cell *cells;
		struct value details; /* a list of lines */
	})
	held;
	struct arena arena; /* for the held rows */
};

static const char *const style_codes[] = {
	[STYLE_STRONG] = "\033[1m",
	[STYLE_FAINT] = "\033[2m",
	[STYLE_ALERT] = "\033[33m",
	[STYLE_ACCENT] = "\033[36m",
};

/* The text must be valid UTF-8 without control characters. */
static void write_text(struct terminal *term, enum style style, const char *text, size_t size)
{
	bool is_styled = term->options->color && style != STYLE_PLAIN;

	while (size && text[size - 1] == ' ')
		size--;
	if (!size)
		return;
	if (term->owes_blank_line)
		text_add(term->out, "\n");
	for (; term->position < term->target; term->position++)
		vec_push(term->out, ' ');
	if (is_styled)
		text_add(term->out, style_codes[style]);
	text_add_bytes(term->out, text, size);
	if (is_styled)
		text_add(term->out, "\033[0m");
	term->position += display_width(text, size);
	term->has_written = true;
	term->owes_blank_line = false;
}

/* Moves right to a position, but keeps `gap` spaces after the text already on the line. */
static void move_to(struct terminal *term, size_t position, size_t gap)
{
	term->target = max_u64(position, term->position ? term->position + gap : 0);
}

static void end_line(struct terminal *term)
{
	if (!term->owes_blank_line)
		text_add(term->out, "\n");
	term->position = term->target = 0;
}

/* Escapes any bytes, and ends the line. */
static void write_line(struct terminal *term, enum style style, const char *text)
{
	text_buffer visible = { 0 };

	add_visible(&visible, text, "");
	write_text(term, style, visible.items, visible.count);
	end_line(term);
	vec_free(&visible);
}

/* A line is not broken between a number and its unit. */
static bool is_break(const char *text, size_t at)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	const char *word = text + at + 1;
	size_t length = strcspn(word, " ,.;:)");

	if (text[at] != ' ')
		return false;
	for (size_t i = 0; i < COUNT_OF(units); i++)
		if (length == strlen(units[i]) && text_starts_with(word, units[i]))
			return false;
	return true;
}

/* A word that is too long stays whole: it may be a path that someone wants to copy. */
static size_t words_that_fit(const char *text, size_t width)
{
	size_t fitting = start_that_fits(text, width), margin = strspn(text, " ");

	if (!text[fitting])
		return fitting;
	for (size_t at = fitting; at > margin; at--)
		if (is_break(text, at))
			return at;
	return margin + strcspn(text + margin, " ");
}

/* Like write_line(), but wraps to the terminal; continuation lines start at `indent`. */
static void write_wrapped(struct terminal *term, enum style style, const char *text, size_t indent)
{
	size_t width = term->options->width ? term->options->width : SIZE_MAX;
	text_buffer visible = { 0 };

	add_visible(&visible, text, "");
	text = text_of(&visible);
	indent += strspn(text, " ");
	for (;;) {
		size_t size = words_that_fit(text, width - min_u64(width, term->target));

		write_text(term, style, text, size);
		end_line(term);
		text += size + strspn(text + size, " ");
		if (!*text)
			break;
		move_to(term, indent, 0);
	}
	vec_free(&visible);
}

static size_t title_width(const char *title, size_t break_at)
{
	size_t second = break_at ? break_at + 1 : 0;

	return max_u64(display_width(title, break_at),
		       display_width(title + second, strlen(title + second)));
}

static void end_paragraph(struct terminal *term)
{
	term->owes_blank_line = term->has_written;
}

/* `first` is the style of the first line. */
static void write_paragraph(struct terminal *term, const struct strlist *notes, enum style first)
{
	for (size_t i = 0; i < notes->lines.count; i++)
		write_wrapped(term, i ? STYLE_PLAIN : first, notes->lines.items[i], HANGING_INDENT);
	end_paragraph(term);
}

/*
 * Cuts the middle out of a name in column `i`, so that it fits the width and matches no other name
 * there. Returns the name unchanged if it fits already, or if every cut is ambiguous.
 */
static const char *shorten(struct terminal *term, size_t i, const char *name)
{
	const char *mark = term->options->unicode ? "…" : "..";
	size_t length = strlen(name), mark_width = display_width(mark, strlen(mark));
	size_t width = term->columns.items[i].width;

	if (display_width(name, length) <= width || width <= mark_width)
		return name;

	/* Half at each end if possible; else the cut moves outward, to either side in turn. */
	size_t room = width - mark_width, middle = (room + 1) / 2;
	for (size_t step = 0; step <= room; step++) {
		size_t head_width = step % 2 ? middle - (step + 1) / 2 : middle + step / 2;
		size_t head = start_that_fits(name, head_width);
		const char *tail = name + length - end_that_fits(name, room - head_width);
		bool is_ambiguous = false;

		vec_each(row, &term->held) {
			const char *other = row->cells[i].text;

			is_ambiguous = strncmp(other, name, head) == 0 &&
				       text_ends_with(other, tail) && strcmp(other, name) != 0;
			if (is_ambiguous)
				break;
		}
		if (!is_ambiguous)
			return arena_printf(&term->arena, "%.*s%s%s", (int)head, name, mark, tail);
	}
	return name;
}

/* Sets the column widths, and returns the width of the table. */
static size_t set_widths(struct terminal *term, size_t name_limit)
{
	size_t total = 0;

	vec_each(column, &term->columns) {
		size_t width = column->unit == UNIT_BAR ? MIN_BAR_WIDTH : column->cell_width;

		if (column->unit == UNIT_NAME)
			width = min_u64(width, name_limit);
		column->width = max_u64(width, title_width(column->title, column->title_break));
		if (!column->dropped && column->width)
			total += (total ? COLUMN_GAP : 0) + column->width;
	}
	return total;
}

static bool drop_one_column(struct terminal *term)
{
	struct text_column *victim = NULL;

	vec_each(column, &term->columns)
		if (!column->dropped && column->drop_priority &&
		    (!victim || column->drop_priority >= victim->drop_priority))
			victim = column;
	if (victim)
		victim->dropped = true;
	return victim;
}

static void break_titles(struct terminal *term)
{
	vec_each(column, &term->columns)
		for (size_t at = 0; column->title[at]; at++)
			if (column->title[at] == ' ' &&
			    title_width(column->title, at) <
				    title_width(column->title, column->title_break))
				column->title_break = at;
}

/* Returns the greatest name width at which the table fits, or else the minimum. */
static size_t squeeze(struct terminal *term, size_t room)
{
	size_t name_limit = max_u64(room, MIN_NAME_WIDTH);

	break_titles(term);
	while (set_widths(term, NAME_READABLE) > room && drop_one_column(term))
		continue;
	vec_each(column, &term->columns)
		column->title_break = 0;
	if (set_widths(term, NAME_ROOMY) > room)
		break_titles(term);
	while (name_limit > MIN_NAME_WIDTH && set_widths(term, name_limit) > room)
		name_limit--;
	return name_limit;
}

/* Among "ms" and "us", a lone "s" moves left by one, so that the digits line up. */
static size_t cell_width(const struct text_column *column, const char *text, size_t size)
{
	return display_width(text, size) + (column->mixes_units && text_ends_with(text, " s"));
}

static bool is_squeezed(const struct text_column *column)
{
	return column->unit == UNIT_NAME && column->width < column->cell_width && !column->dropped;
}

static void lay_out(struct terminal *term)
{
	size_t room = term->options->width, count = term->columns.count;

	for (size_t i = 0; i < count; i++) {
		struct text_column *column = &term->columns.items[i];

		vec_each(row, &term->held)
			column->mixes_units |= column->unit == UNIT_NS &&
					       text_ends_with(row->cells[i].text, "s") &&
					       !text_ends_with(row->cells[i].text, " s");
		vec_each(row, &term->held) {
			const char *text = row->cells[i].text;

			column->cell_width =
				max_u64(column->cell_width, cell_width(column, text, strlen(text)));
		}
	}

	size_t total = set_widths(term, room ? squeeze(term, room) : SIZE_MAX);
	size_t left = room ? room - min_u64(room, total) : MAX_BAR_WIDTH;
	if (count && vec_last(&term->columns)->unit == UNIT_BAR)
		vec_last(&term->columns)->width += min_u64(left, MAX_BAR_WIDTH - MIN_BAR_WIDTH);

	for (size_t i = 0; i < count; i++) {
		if (!is_squeezed(&term->columns.items[i]))
			continue;

		/* Each name is compared with the others in full, so store the results last. */
		const char **names = arena_alloc(&term->arena, term->held.count, sizeof(*names));
		for (size_t row = 0; row < term->held.count; row++)
			names[row] = shorten(term, i, term->held.items[row].cells[i].text);
		vec_each(row, &term->held)
			row->cells[i].text = *names++;
	}
}

/* A name that could not be shortened unambiguously wraps within its column. */
static void write_cells(struct terminal *term, struct cell *cells)
{
	for (bool has_more = true; has_more; end_line(term)) {
		size_t start = 0;

		has_more = false;
		for (size_t i = 0; i < term->columns.count; i++) {
			const struct text_column *column = &term->columns.items[i];
			const char *text = cells[i].text;

			if (column->dropped)
				continue;

			size_t size = is_squeezed(column) ? start_that_fits(text, column->width)
							  : strlen(text);
			size_t used = unit_is_number(column->unit) ? cell_width(column, text, size)
								   : column->width;
			move_to(term, start + column->width - min_u64(column->width, used),
				COLUMN_GAP);
			write_text(term, cells[i].style, text, size);
			cells[i].text += size;
			has_more |= text[size] != '\0';
			start += column->width ? column->width + COLUMN_GAP : 0;
		}
	}
}

static void write_titles(struct terminal *term)
{
	struct cell *upper = arena_alloc(&term->arena, term->columns.count, sizeof(*upper));
	struct cell *lower = arena_alloc(&term->arena, term->columns.count, sizeof(*lower));
	bool has_upper = false, has_lower = false;

	for (size_t i = 0; i < term->columns.count; i++) {
		const struct text_column *column = &term->columns.items[i];

		upper[i].text = arena_copy(&term->arena, column->title, column->title_break);
		lower[i].text = column->title + column->title_break + (column->title_break != 0);
		upper[i].style = lower[i].style = STYLE_STRONG;
		has_upper |= column->title_break && !column->dropped;
		has_lower |= *column->title && !column->dropped;
	}
	if (has_upper)
		write_cells(term, upper);
	if (has_lower)
		write_cells(term, lower);
}

static void flush_rows(struct terminal *term, text_buffer *bar)
{
	if (term->held.count && !term->is_laid_out) {
		lay_out(term);
		if (!term->options->quiet)
			write_titles(term);
		term->is_laid_out = true;
	}
	vec_each(row, &term->held) {
		for (size_t i = 0; i < term->columns.count; i++) {
			if (term->columns.items[i].unit != UNIT_BAR)
				continue;
			bar->count = 0;
			cell_add_bar(bar, row->cells[i].percent, term->columns.items[i].width,
				     term->options->unicode);
			row->cells[i].text = arena_strdup(&term->arena, text_of(bar));
		}
		write_cells(term, row->cells);
		for (uint32_t i = 0; i < row->details.count; i++) {
			move_to(term, DETAIL_INDENT, 0);
			write_wrapped(term, STYLE_PLAIN, row->details.members[i].value.text,
				      DETAIL_INDENT + COLUMN_GAP);
		}
		if (row->details.count > 1)
			end_paragraph(term);
	}
	term->held.count = 0;
	arena_free(&term->arena);
}

static void text_begin(struct printer *printer)
{
	struct terminal *term = printer->state;
	const struct document *document = printer->document;

	term->out = &printer->out;
	term->options = &printer->options;
	vec_each(index, &printer->shown) {
		const struct column *column = printer_column(printer, *index);

		if (column->unit != UNIT_DETAIL)
			vec_push(&term->columns, { .title = column_title(column),
						   .unit = column->unit,
						   .drop_priority = column->drop_priority });
	}
	if (printer->options.quiet) {
		/* Quiet output has no notes to say that a column was dropped. */
		printer->options.width = 0;
		return;
	}
	write_paragraph(term, &document->heading, STYLE_STRONG);
	vec_each(line, &document->alerts.lines) {
		write_text(term, STYLE_ALERT, "!", 1);
		move_to(term, HANGING_INDENT, 1);
		write_wrapped(term, STYLE_ALERT, *line, HANGING_INDENT);
	}
	end_paragraph(term);
	write_paragraph(term, &document->totals, STYLE_PLAIN);
}

static const char *keep_text(struct printer *printer, struct value value, enum unit unit)
{
	struct terminal *term = printer->state;

	printer->scratch.count = 0;
	cell_add(&printer->scratch, value, unit);
	return arena_strdup(&term->arena, text_of(&printer->scratch));
}

static void keep_details(struct printer *printer, struct value *lines, struct value value)
{
	struct terminal *term = printer->state;

	if (value.kind == VALUE_LIST)
		for (uint32_t i = 0; i < value.count; i++)
			keep_details(printer, lines, value.members[i].value);
	else if (value.kind != VALUE_NULL)
		value_append(&term->arena, lines,
			     value_text(keep_text(printer, value, UNIT_DETAIL)));
}

static void text_row(struct printer *printer, const struct value *cells)
{
	struct terminal *term = printer->state;
	struct cell *next = arena_alloc(&term->arena, term->columns.count, sizeof(*next));
	struct held_row row = { next, VALUE_EMPTY_LIST };

	vec_each(index, &printer->shown) {
		enum unit unit = printer_column(printer, *index)->unit;
		struct value value = cells[*index];

		if (unit == UNIT_DETAIL)
			keep_details(printer, &row.details, value);
		else if (unit == UNIT_BAR)
			*next++ = (struct cell){ "", value_number(value), STYLE_ACCENT };
		else
			*next++ = (struct cell){ keep_text(printer, value, unit), 0,
						 value.kind == VALUE_NULL ? STYLE_FAINT
									  : STYLE_PLAIN };
	}
	vec_push(&term->held, row);
	if (term->held.count > HELD_ROWS)
		flush_rows(term, &printer->scratch);
}

static void write_section(struct terminal *term, const struct section *section)
{
	end_paragraph(term);
	write_wrapped(term, section->is_alert ? STYLE_ALERT : STYLE_STRONG, section->title,
		      LABEL_INDENT);
	vec_each(line, &section->lines) {
		AUTO_FREE char *label = line->label ? mem_printf("%s:", line->label) : NULL;

		move_to(term, LABEL_INDENT, 0);
		if (label)
			write_text(term, STYLE_FAINT, label, strlen(label));
		move_to(term, LABELLED_INDENT, 1);
		if (line->is_command)
			write_line(term, STYLE_ACCENT, line->text);
		else
			write_wrapped(term, STYLE_PLAIN, line->text, LABELLED_INDENT);
	}
}

static void write_footer(struct terminal *term, const struct document *document)
{
	AUTO_FREE char *title = mem_printf("%s:", commands_title(document));
	AUTO_VEC text_buffer note = { 0 };

	end_paragraph(term);
	/* A dropped bar is not mentioned, since it only draws another column's number. */
	vec_each(column, &term->columns)
		if (column->dropped && column->unit != UNIT_BAR)
			text_printf(&note, "%s%s",
				    note.count ? ", " : "No room in this terminal for: ",
				    column->title);
	if (note.count) {
		text_add(&note, ".");
		write_wrapped(term, STYLE_PLAIN, text_of(&note), HANGING_INDENT);
	}
	write_paragraph(term, &document->footnotes, STYLE_PLAIN);
	if (document->commands.lines.count)
		write_line(term, STYLE_PLAIN, title);
	vec_each(line, &document->commands.lines) {
		move_to(term, HANGING_INDENT, 0);
		write_line(term, STYLE_ACCENT, *line);
	}
}

static void text_end(struct printer *printer)
{
	struct terminal *term = printer->state;
	const struct document *document = printer->document;

	flush_rows(term, &printer->scratch);
	vec_each(section, &document->sections)
		write_section(term, section);
	if (!printer->options.quiet) {
		if (!printer->rows && document->if_empty)
			write_wrapped(term, STYLE_PLAIN, document->if_empty, 0);
		write_footer(term, document);
	}
	vec_free(&term->columns);
	vec_free(&term->held);
}

const struct renderer text_renderer = {
	.audience = FOR_PEOPLE,
	.signature.whole = "^" ANY_LINE "(  " ANY_LINE ")*" INPUTS_LINE,
	/* A numbered section, a row of `order`, or a row with a number. */
	.signature.quiet =
		"^(1\\. " ANY_LINE "(   " ANY_LINE ")*   [A-Z][a-z]+: |(possible|deadlock)  |"
		"([^\n\t#]*[^ \n]  +([-+<>]?[0-9][0-9,.]*( [num]?s|%)?|-)(  [^\n]*)?\n)"
		"(([^\n]*  [^\n]*)?\n)*$)",
	.state_size = sizeof(struct terminal),
	.begin = text_begin,
	.row = text_row,
	.end = text_end,
};

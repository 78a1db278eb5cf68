/* Strips colours, byte order marks, carriage returns and margins from lines. */
#include "base/text_file.h"

enum { ESCAPE = 0x1b, SAMPLE_LINES = 1000 };

enum margin_part {
	PART_NONE,
	PART_QUOTE,  /* "> " */
	PART_TIME,   /* "2026-03-04T10:11:00Z ", "Mar  4 10:11:00 ", "[   39.351040] " */
	PART_NUMBER, /* "    12\t" of nl, "12:" and "12-" of grep */
	PART_RANK,   /* "0: " and " 1: " of srun --label; it parses as a PART_NUMBER */
	PART_LABEL,  /* "web1: " of pdsh, "FILE:" of grep, "[pod/web1/app] ", "web1  | " */
	PART_SYSLOG, /* "web1 kernel: ", behind a time */
	PART_KINDS,
};

static bool next_is(struct span text, char c)
{
	return text.at < text.end && *text.at == c;
}

/* In a layout, '9' matches a digit, '_' a digit or a space, and 'a' a letter. */
static bool take_layout(struct span *text, const char *layout)
{
	const char *at = text->at;

	for (; *layout; layout++, at++) {
		if (at == text->end)
			return false;
		if (*layout == 'a'   ? (unsigned)((*at | 0x20) - 'a') >= 26
		    : *layout == '9' ? !is_decimal(*at)
		    : *layout == '_' ? !is_decimal(*at) && *at != ' '
				     : *at != *layout)
			return false;
	}
	text->at = at;
	return true;
}

/* The text up to `end` or a blank. */
static struct span take_until(struct span *text, char end)
{
	const char *start = text->at;

	while (text->at < text->end && *text->at != end && !is_blank(*text->at))
		text->at++;
	return (struct span){ start, text->at };
}

static bool take_time(struct span *text)
{
	static const char *const layouts[] = { "9999-99-99a99:99", "9999-99-99 99:99",
					       "aaa _9 99:99:99",  "9999/99/99 99:99",
					       "99:99:99",	   "9999999999." };

	for (size_t i = 0; i < COUNT_OF(layouts); i++) {
		if (take_layout(text, layouts[i])) {
			take_until(text, ' '); /* the seconds, their fraction and the zone */
			return true;
		}
	}
	return false;
}

/* "[TIME]" has a colon or a fraction, and printk may append "[  T123]". Else it is "[LABEL]". */
static enum margin_part take_brackets(struct span *text, struct span *origin)
{
	const char *close = memchr(text->at, ']', span_size(*text));

	if (!close || span_starts_with(*text, "[<"))
		return PART_NONE;

	struct span inside = span_trimmed((struct span){ text->at + 1, close }), rest = inside;
	uint64_t seconds;

	text->at = close + 1;
	if (memchr(inside.at, ':', span_size(inside)) ||
	    (span_take_decimal(&rest, &seconds) && span_take(&rest, ".") &&
	     span_take_decimal(&rest, &seconds) && span_is_empty(rest))) {
		if (next_is(*text, '['))
			span_take_through(text, "]");
		return PART_TIME;
	}
	*origin = inside;
	return PART_LABEL;
}

static bool take_number(struct span *text, struct span *digits)
{
	struct span rest = *text;
	uint64_t number;

	span_trim_front(&rest);

	const char *start = rest.at;
	if (!span_take_decimal(&rest, &number))
		return false;

	const char *end = rest.at;
	/* nl and srun pad the number, and grep does not. "10-0-0-1" is a host. */
	if (start != text->at && !next_is(rest, '\t') && !span_starts_with(rest, ": "))
		return false;
	if (take_layout(&rest, "-9") ||
	    !(span_take(&rest, "\t") || span_take(&rest, ":") || span_take(&rest, "-")))
		return false;
	*digits = (struct span){ start, end };
	*text = rest;
	return true;
}

/* A label starts in the first column, whereas ftrace and perf indent a task's name. */
static enum margin_part take_label(struct span *text, bool follows_time, struct span *origin)
{
	*origin = take_until(text, ':');
	if (span_is_empty(*origin))
		return PART_NONE;
	if (span_take(text, ":") || span_take(text, "\t"))
		return PART_LABEL;
	span_trim_front(text);
	if (span_take(text, "|"))
		return PART_LABEL;
	return follows_time && !span_is_empty(take_until(text, ':')) && span_take(text, ":")
		       ? PART_SYSLOG
		       : PART_NONE;
}

/* Takes the next part and one space after it. After PART_NONE, `text` is unspecified. */
static enum margin_part take_part(struct span *text, enum margin_part previous, struct span *origin)
{
	enum margin_part part = PART_QUOTE;

	*origin = (struct span){ text->at, text->at };
	if (next_is(*text, '>'))
		while (span_take(text, ">") || span_take(text, " >"))
			continue;
	else if (next_is(*text, '['))
		part = take_brackets(text, origin);
	else if (take_time(text))
		part = PART_TIME;
	else if (take_number(text, origin))
		return PART_NUMBER;
	else
		part = take_label(text, previous == PART_TIME, origin);
	span_take(text, " ");
	return span_size(*origin) <= MAX_ORIGIN_BYTES ? part : PART_NONE;
}

/* Returns how many of the margin's parts the line had. */
static size_t take_margin(const struct text_margin *margin, struct span *line,
			  struct span origins[MAX_MARGIN_PARTS])
{
	enum margin_part part = PART_NONE;
	size_t taken = 0;

	for (struct span rest = *line; taken < margin->count; taken++) {
		part = take_part(&rest, part, &origins[taken]);
		if (part == PART_NUMBER && margin->parts[taken].kind == PART_RANK) {
			part = PART_RANK;
			span_take(&rest, " ");
		} else if (part == PART_NUMBER) {
			origins[taken].end = origins[taken].at;
		}
		if (part != margin->parts[taken].kind)
			break;
		*line = rest;
	}
	return taken;
}

/* Drops a terminal's control sequences: ESC, '[', parameters, and a final letter. */
static struct span without_colours(struct span line, text_buffer *scratch)
{
	const char *escape = memchr(line.at, ESCAPE, span_size(line));

	if (LIKELY(!escape))
		return line;
	scratch->count = 0;
	for (; escape; escape = memchr(line.at, ESCAPE, span_size(line))) {
		struct span rest = { escape + 1, line.end };
		const bool opens = span_take(&rest, "[");

		while (opens && rest.at < rest.end && *rest.at >= '0' && *rest.at <= '?')
			rest.at++;

		const bool is_whole = opens && take_layout(&rest, "a");
		text_add_bytes(scratch, line.at, (size_t)(escape - line.at) + !is_whole);
		line.at = is_whole ? rest.at : escape + 1;
	}
	text_add_bytes(scratch, line.at, span_size(line));
	return text_span(scratch);
}

static struct span without_controls(struct span line, text_buffer *scratch)
{
	span_take(&line, UTF8_MARK);
	line = without_colours(line, scratch);
	span_take_back(&line, "\r");
	return line;
}

/* The result of stripping a candidate margin from the first lines of a file. */
struct margin_trial {
	size_t readable, with_margin; /* readable lines; those with the whole margin */
	size_t next_parts[PART_KINDS];
	size_t not_rising; /* next parts that are a number, and no higher than the one before */
};

/* Also stores the origins of the first readable line in the margin. */
static struct margin_trial try_margin(struct text_margin *margin, struct span start)
{
	const enum margin_part last =
		margin->count ? margin->parts[margin->count - 1].kind : PART_NONE;
	AUTO_VEC text_buffer scratch = { 0 };
	struct margin_trial trial = { 0 };
	bool has_origins = false;
	uint64_t number, lowest_rising = 0;

	for (size_t lines = 0; lines < SAMPLE_LINES && !span_is_empty(start); lines++) {
		struct span line = without_controls(span_take_line(&start), &scratch);
		struct span origins[MAX_MARGIN_PARTS];

		if (span_is_empty(span_trimmed(line)))
			continue;

		const bool has_margin = take_margin(margin, &line, origins) == margin->count;
		const bool is_empty = span_is_empty(span_trimmed(line));
		const bool is_readable = is_empty || margin->is_readable(line);

		trial.readable += is_readable;
		trial.with_margin += is_readable && has_margin;
		if (!has_margin || is_empty)
			continue;
		for (size_t i = 0; is_readable && !has_origins && i < margin->count; i++)
			*(char *)mempcpy(margin->parts[i].origin, origins[i].at,
					 span_size(origins[i])) = '\0';
		has_origins |= is_readable;

		const enum margin_part next = take_part(&line, last, origins);

		trial.next_parts[next]++;
		if (next == PART_NUMBER && span_take_decimal(origins, &number)) {
			trial.not_rising += number < lowest_rising;
			lowest_rising = number + 1;
		}
	}
	return trial;
}

/*
 * The margin grows by the part that most lines have next. A reader may accept a line with its
 * margin still on, mistaking the margin for a task's name. So a longer margin also wins if it gains
 * no line, provided that every readable line has it.
 */
struct text_margin text_margin_learn(struct span start, line_test *is_readable)
{
	struct text_margin margin = { .is_readable = is_readable }, best = margin;
	size_t most = 0;

	for (;;) {
		struct margin_trial trial = try_margin(&margin, start);
		unsigned next = PART_QUOTE;

		if (trial.readable > most ? trial.with_margin > trial.readable / 2
					  : most && trial.with_margin == most) {
			best = margin;
			most = trial.readable;
		}
		/* Ordinary text has "word: " here and there, and a margin has it on most lines. */
		if (trial.next_parts[PART_LABEL] <= trial.next_parts[PART_NONE])
			trial.next_parts[PART_LABEL] = 0;
		for (unsigned part = next; part < PART_KINDS; part++)
			next = trial.next_parts[part] > trial.next_parts[next] ? part : next;
		if (!trial.next_parts[next] || margin.count == MAX_MARGIN_PARTS)
			return best;
		/* Line numbers rise, except where two outputs were joined. Ranks keep repeating. */
		if (next == PART_NUMBER && trial.not_rising > trial.next_parts[next] / 10)
			next = PART_RANK;
		margin.parts[margin.count++].kind = (uint8_t)next;
	}
}

bool text_needs_cleaning(const struct text_margin *margin, struct span lines)
{
	const size_t size = span_size(lines);

	return size && (margin->count || memchr(lines.at, ESCAPE, size) ||
			memchr(lines.at, '\r', size) || memchr(lines.at, *UTF8_MARK, size));
}

struct error *text_clean_line(const struct text_margin *margin, struct span *line,
			      text_buffer *scratch)
{
	struct span origins[MAX_MARGIN_PARTS];

	*line = without_controls(*line, scratch);

	const size_t taken = take_margin(margin, line, origins);
	for (size_t i = 0; i < taken; i++)
		if (UNLIKELY(!span_equals(origins[i], margin->parts[i].origin)) &&
		    !span_is_empty(span_trimmed(*line)) && margin->is_readable &&
		    margin->is_readable(*line))
			return error_hint(
				error_new("it has lines of several hosts or files: '%s' and '%.*s'",
					  margin->parts[i].origin, (int)span_size(origins[i]),
					  origins[i].at),
				"Put the lines of each into a file of its own, as `dshbak -d` "
				"does.");
	return NULL;
}

struct error *text_clean_lines(const struct text_margin *margin, text_buffer *text)
{
	AUTO_VEC text_buffer scratch = { 0 };
	struct span rest = text_span(text);
	char *to = text->items;

	if (!text_needs_cleaning(margin, rest))
		return NULL;
	while (!span_is_empty(rest)) {
		struct span line = span_take_line(&rest);
		const bool has_newline = line.end != rest.at;

		TRY(text_clean_line(margin, &line, &scratch));
		memmove(to, line.at, span_size(line));
		to += span_size(line);
		if (has_newline)
			*to++ = '\n';
	}
	text->count = (size_t)(to - text->items);
	text_of(text);
	return NULL;
}

#include "formats/lock_stat.h"

#include "base/units.h"

/* Waits and holds each have: bounces, count, min, max, total, and since 0.4 the average. */
enum { OLD_COLUMNS = 5, COLUMNS = 6 };

/* The kernel truncates a time to this many characters. */
enum { TIME_WIDTH = 14 };

/* Microseconds with two decimals. From 28 hours on, the kernel truncates the decimals. */
static bool read_time(struct span word, uint64_t *ns)
{
	const bool may_be_cut = span_size(word) == TIME_WIDTH;
	uint64_t whole, fraction = 0;

	if (!span_take_decimal(&word, &whole) || whole >= UINT64_MAX / NS_PER_US)
		return false;
	if (!span_is_empty(word) && !span_take(&word, "."))
		return false;
	if (span_size(word) > 2 || (span_size(word) < 2 && !may_be_cut) ||
	    (!span_is_empty(word) && !span_is_decimal(word, &fraction)))
		return false;
	*ns = whole * NS_PER_US + fraction * (span_size(word) == 1 ? 100 : 10);
	return true;
}

static bool take_times(struct span *text, size_t columns, struct lock_stat_times *times)
{
	uint64_t bounces, mean_ns = 0;

	if (!span_is_decimal(span_take_word(text), &bounces) ||
	    !span_is_decimal(span_take_word(text), &times->count) ||
	    !read_time(span_take_word(text), &times->min_ns) ||
	    !read_time(span_take_word(text), &times->max_ns))
		return false;

	const struct span total = span_take_word(text);
	if (!read_time(total, &times->total_ns) ||
	    (columns == COLUMNS && !read_time(span_take_word(text), &mean_ns)))
		return false;
	/* A total of over three years loses integer digits too. The mean restores its scale. */
	while (!span_find(total, ".") && times->total_ns && times->total_ns <= UINT64_MAX / 10 &&
	       (double)times->total_ns * 3 < (double)mean_ns * (double)times->count)
		times->total_ns *= 10;
	return true;
}

static bool read_figures(struct span text, size_t columns, struct lock_stat_line *line)
{
	return take_times(&text, columns, &line->waits) &&
	       take_times(&text, columns, &line->holds) && span_is_empty(text);
}

/* "NAME[-R|-W]: FIGURES" */
static bool read_class(struct span text, struct lock_stat_line *line)
{
	const char *colon = span_find_last(text, ":");

	if (!colon)
		return false;

	struct span figures = span_trimmed((struct span){ colon + 1, text.end });
	line->class = span_trimmed((struct span){ text.at, colon });
	line->is_read = span_take_back(&line->class, "-R");
	if (!line->is_read)
		span_take_back(&line->class, "-W");
	return !span_is_empty(line->class) &&
	       (read_figures(figures, COLUMNS, line) || read_figures(figures, OLD_COLUMNS, line));
}

/* "NAME COUNT [<ADDRESS>] FUNCTION+0xOFFSET/0xSIZE [MODULE]" */
static bool read_site(struct span text, struct lock_stat_line *line)
{
	const char *address = span_find(text, "[<");
	struct span left = span_trimmed((struct span){ text.at, address ? address : text.at });

	if (!address || !span_is_decimal(span_take_last_word(&left), &line->waits.count) ||
	    !span_take_through(&text, ">] "))
		return false;
	span_trim_front(&text);
	line->class = left;
	line->site = span_take_word(&text);

	const char *size = span_find(line->site, "/0x");
	line->site.end = size ? size : line->site.end;
	return !span_is_empty(line->class) && !span_is_empty(line->site);
}

static bool consists_of(struct span text, char mark)
{
	while (!span_is_empty(text) && *text.at == mark)
		text.at++;
	return span_is_empty(text);
}

struct lock_stat_line lock_stat_parse(struct span text)
{
	struct lock_stat_line line = { 0 };

	text = span_trimmed(text);
	if (read_class(text, &line))
		line.kind = LOCK_STAT_CLASS;
	else if (read_site(text, &line))
		line.kind = LOCK_STAT_SITE;
	else if (span_starts_with(text, "lock_stat version "))
		line.kind = LOCK_STAT_VERSION;
	else if (consists_of(text, '.') || span_starts_with(text, "class name "))
		line.kind = LOCK_STAT_NOTE;
	else if (consists_of(text, '-'))
		line.kind = LOCK_STAT_RULE;
	else if (span_find(text, "lock debugging disabled"))
		line.kind = LOCK_STAT_DISABLED;
	else
		line.kind = LOCK_STAT_UNREADABLE;
	return line;
}

bool is_lock_stat_line(struct span text)
{
	return lock_stat_parse(text).kind != LOCK_STAT_UNREADABLE;
}

bool is_lock_stat(struct span start)
{
	while (!span_is_empty(start)) {
		const enum lock_stat_kind kind = lock_stat_parse(span_take_line(&start)).kind;

		if (kind == LOCK_STAT_VERSION || kind == LOCK_STAT_CLASS)
			return true;
	}
	return false;
}

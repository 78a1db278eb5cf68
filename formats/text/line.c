/*
 * Splits a line of ftrace or `perf script` into its columns.
 *
 * A task's name can contain anything. So the timestamp is found first, the columns are read
 * leftwards from there, and what remains is the name.
 */
#include "formats/text/line.h"

#include "base/units.h"

enum { COMM_COLUMN = 16, LATENCY_COMM_COLUMN = 8, MAX_FLAGS = 8, NS_DIGITS = 9 };
enum { BARE_CPU_COLUMN = 3, ID_COLUMN = 5, PERIOD_COLUMN = 10 }; /* of perf script */

static const struct trace_line unknown_columns = { .pid = PID_UNKNOWN,
						   .cpu = CPU_UNKNOWN,
						   .context = CONTEXT_UNKNOWN };

/* "12.345678" in seconds, "12345678us!" of the latency format, or "123" in ticks. */
static bool take_time(struct span *left, struct trace_line *line)
{
	struct span marked = { left->at, left->end - !span_is_empty(*left) };
	bool in_us = span_take_back(&marked, "us");
	uint64_t last, seconds;

	if (in_us)
		*left = marked;

	const char *end = left->end;
	if (!span_take_last_decimal(left, &last))
		return false;

	size_t digits = (size_t)(end - left->end);
	line->in_ticks = !in_us && !span_take_back(left, ".");
	line->time = in_us ? last * NS_PER_US : last;
	if (in_us || line->in_ticks)
		return !in_us || last < UINT64_MAX / NS_PER_US;
	if (digits > NS_DIGITS || !span_take_last_decimal(left, &seconds) ||
	    seconds >= UINT64_MAX / NS_PER_S)
		return false;
	for (; digits < NS_DIGITS; digits++)
		last *= 10;
	line->time = seconds * NS_PER_S + last;
	return true;
}

static bool take_cpu_number(struct span *word, struct trace_line *line)
{
	uint64_t cpu;

	if (!span_take_decimal(word, &cpu) || cpu >= MAX_CPUS)
		return false;
	line->cpu = (uint16_t)cpu;
	return true;
}

/* "[003]". perf prints "[-01]" for a sample without a CPU. */
static bool take_cpu(struct span *left, struct trace_line *line)
{
	struct span rest = *left, word = span_take_last_word(&rest);

	if (!span_equals(word, "[-01]") &&
	    !(span_take(&word, "[") && take_cpu_number(&word, line) && span_equals(word, "]")))
		return false;
	*left = rest;
	return true;
}

/* "d.h1.": the interrupt's letter is the third, or the fourth on kernels with lazy preemption. */
static bool read_flags(struct span flags, struct trace_line *line)
{
	if (span_size(flags) < 4 || span_size(flags) > MAX_FLAGS)
		return false;
	line->context = CONTEXT_TASK;
	for (const char *flag = flags.at + 2; flag < flags.at + 4; flag++) {
		if (*flag == 's')
			line->context = CONTEXT_SOFTIRQ;
		else if ((*flag | 0x20) == 'h')
			line->context = CONTEXT_HARDIRQ;
		else if ((*flag | 0x20) == 'z')
			line->context = CONTEXT_NMI;
	}
	return true;
}

/* "[003]", "[003] d..1.", or "3d..1." of the latency format. */
static bool take_cpu_and_flags(struct span *left, struct trace_line *line)
{
	if (take_cpu(left, line))
		return line->cpu != CPU_UNKNOWN;

	struct span flags = span_take_last_word(left);
	return (take_cpu(left, line) || take_cpu_number(&flags, line)) &&
	       line->cpu != CPU_UNKNOWN && read_flags(flags, line);
}

static bool take_id(struct span *left, uint32_t *id)
{
	uint64_t number;

	if (!span_take_last_decimal(left, &number) || number > INT32_MAX)
		return false;
	*id = (uint32_t)number;
	return true;
}

/* "(   61)" or "(-------)", if the option record-tgid is on. */
static bool take_tgid(struct span *left, struct trace_line *line)
{
	if (!span_take_back(left, ")"))
		return true;
	if (!take_id(left, &line->pid))
		while (span_take_back(left, "-"))
			continue;
	span_trim_back(left);
	if (!span_take_back(left, "("))
		return false;
	span_trim_back(left);
	return true;
}

/* "[INSTANCE: ]COMM-TID [(TGID)] [CPU] [FLAGS]" */
static bool read_ftrace_columns(struct span left, struct trace_line *line)
{
	const char *end = left.end;

	if (!take_cpu_and_flags(&left, line))
		return false;

	const size_t column =
		memchr(left.end, '[', (size_t)(end - left.end)) ? COMM_COLUMN : LATENCY_COMM_COLUMN;
	if (!take_tgid(&left, line) || !take_id(&left, &line->tid) || !span_take_back(&left, "-"))
		return false;

	/* A task's name may contain ": " too, but only an instance overflows the column. */
	const char *colon = span_size(left) > column ? span_find(left, ": ") : NULL;
	if (colon && span_size(span_trimmed(left)) > column) {
		line->instance = span_trimmed((struct span){ left.at, colon });
		left.at = colon + 1;
	}
	span_trim_front(&left);
	line->comm = left;
	return true;
}

static bool take_perf_id(struct span *word, uint32_t *id)
{
	*id = TID_GONE;
	return span_take_back(word, "-1") || take_id(word, id);
}

/* -F +misc prints letters such as "K", and -F +tod a date and a time of day. */
static void skip_perf_extras(struct span *left)
{
	for (int words = 0; words < 3; words++) {
		struct span rest = *left, word = span_take_last_word(&rest);
		bool is_date = span_size(word) == 10 && word.at[4] == '-' && word.at[7] == '-';
		bool is_clock = span_size(word) > 8 && word.at[2] == ':' && word.at[5] == ':';

		if (span_is_empty(word) ||
		    !(is_date || is_clock || (*word.at >= 'A' && *word.at <= 'Z')))
			return;
		*left = rest;
	}
}

static bool take_perf_ids(struct span *left, struct trace_line *line)
{
	struct span ids = span_take_last_word(left);

	return take_perf_id(&ids, &line->tid) &&
	       (!span_take_back(&ids, "/") || take_perf_id(&ids, &line->pid)) && span_is_empty(ids);
}

/*
 * With -L the CPU has no brackets, so "NAME TID CPU" looks like a name that ends in a number, and a
 * tid. Only the widths differ: perf pads a CPU to three columns, and a tid to at least five.
 */
static void take_bare_cpu(struct span *left, struct trace_line *line)
{
	struct span ids = *left, cpu = span_take_last_word(&ids), name = ids;
	struct trace_line tried = *line;

	if (span_size(cpu) > BARE_CPU_COLUMN || !take_perf_ids(&name, &tried))
		return;
	if (tried.pid == PID_UNKNOWN &&
	    (left->end - ids.end != BARE_CPU_COLUMN + 1 || ids.end - name.end < ID_COLUMN))
		return;
	if (span_equals(cpu, "-1") || (take_cpu_number(&cpu, line) && span_is_empty(cpu)))
		*left = ids;
}

/* "[COMM] [PID/]TID [CPU]" */
static bool read_perf_columns(struct span left, struct trace_line *line)
{
	if (line->in_ticks)
		return false;
	if (!take_cpu(&left, line)) {
		skip_perf_extras(&left);
		if (!take_cpu(&left, line))
			take_bare_cpu(&left, line);
	}
	if (!take_perf_ids(&left, line))
		return false;
	line->comm = span_trimmed(left);
	return true;
}

static enum line_kind stack_line(enum line_kind kind, struct span rest, struct trace_line *line)
{
	/* Without its plugin, trace-cmd prints the first frame on this line. */
	line->rest = span_take(&rest, "=>") ? span_trimmed(rest) : (struct span){ 0 };
	return kind;
}

static enum line_kind read_ftrace_event(struct span rest, struct trace_line *line)
{
	if (span_starts_with(rest, "<stack trace"))
		return stack_line(LINE_KERNEL_STACK, rest, line);
	if (span_starts_with(rest, "<user stack trace"))
		return stack_line(LINE_USER_STACK, rest, line);
	line->name = (struct span){ rest.at, rest.at };
	while (rest.at < rest.end && *rest.at != ':' && *rest.at != '(' && *rest.at != ' ')
		line->name.end = ++rest.at;
	if (span_take(&rest, "("))
		line->form = FORM_SYS_ENTER;
	else if (span_take(&rest, " -> "))
		line->form = FORM_SYS_EXIT;
	else if (span_take(&rest, " <-"))
		line->name = span_of("function");
	else if (!span_take(&rest, ":"))
		return LINE_UNREADABLE;
	line->rest = span_trimmed(rest);
	if (span_equals(line->name, "kernel_stack"))
		return stack_line(LINE_KERNEL_STACK, line->rest, line);
	if (span_equals(line->name, "user_stack"))
		return stack_line(LINE_USER_STACK, line->rest, line);
	return span_is_empty(line->name) ? LINE_UNREADABLE : LINE_EVENT;
}

/* "[PERIOD] [EVENT:] [FIELDS or FRAME]" */
static enum line_kind read_perf_event(struct span rest, struct trace_line *line)
{
	if (span_take(&rest, "PERF_RECORD_LOST lost "))
		return span_take_decimal(&rest, &line->count) ? LINE_LOSS : LINE_UNREADABLE;
	line->rest = rest;
	if (span_starts_with(rest, "PERF_RECORD_SWITCH")) {
		span_take_word(&rest);
		line->count = span_take(&rest, "OUT preempt") ? SWITCH_PREEMPTED
			      : span_take(&rest, "OUT")	      ? SWITCH_OUT
							      : SWITCH_IN;
		return line->count != SWITCH_IN || span_take(&rest, "IN") ? LINE_SWITCH
									  : LINE_UNREADABLE;
	}
	if (span_starts_with(rest, "PERF_RECORD_"))
		return LINE_RECORD;

	struct span word = span_take_word(&rest);
	uint64_t number;
	if (span_is_decimal(word, &number)) {
		line->count = number;
		line->rest = rest;
		word = span_take_word(&rest);
	}
	if (span_take_back(&word, ":") && !span_is_empty(word)) {
		line->name = word;
		line->rest = rest;
		return LINE_EVENT;
	}
	line->name = span_of("sample");
	return span_is_empty(word) || span_is_hex(word, &number) ? LINE_EVENT : LINE_UNREADABLE;
}

static bool read_timed_line(enum text_dialect dialect, struct span text, struct trace_line *line)
{
	for (const char *colon = text.at;
	     (colon = memchr(colon, ':', (size_t)(text.end - colon)));) {
		struct span left = { text.at, colon }, rest = { ++colon, text.end };

		if (!span_is_empty(rest) && !is_blank(*rest.at))
			continue;
		*line = unknown_columns;
		if (!take_time(&left, line) || span_is_empty(left) || !is_blank(left.end[-1]))
			continue;
		span_trim_back(&left);
		if (!(dialect == DIALECT_PERF ? read_perf_columns : read_ftrace_columns)(left,
											 line))
			continue;
		span_trim_front(&rest);
		line->kind = dialect == DIALECT_PERF ? read_perf_event(rest, line)
						     : read_ftrace_event(rest, line);
		return true;
	}
	return false;
}

/* "CPU:1 [LOST 289 EVENTS]" or "CPU:1 [289 EVENTS DROPPED]", either also without the number. */
static bool read_loss(struct span text, struct trace_line *line)
{
	*line = (struct trace_line){ 0 };
	if (!span_take_through(&text, "CPU:") || !take_cpu_number(&text, line) ||
	    !span_take(&text, " ["))
		return false;
	span_take(&text, "LOST ");
	span_take_decimal(&text, &line->count);
	span_trim_front(&text);
	return span_starts_with(text, "EVENTS");
}

static enum line_kind untimed_ftrace_line(struct span text, struct trace_line *line)
{
	if (span_take(&text, "=>")) {
		line->rest = span_trimmed(text);
		return LINE_FRAME;
	}
	if (span_starts_with(text, "##### CPU "))
		return LINE_BUFFER_STARTED;
	if (*text.at == '#' || span_starts_with(text, "cpus=") ||
	    span_starts_with(text, "version = ") ||
	    (span_starts_with(text, "CPU ") && span_take_back(&text, " is empty")))
		return LINE_NOTE;
	return read_loss(text, line) ? LINE_LOSS : LINE_UNREADABLE;
}

/* What -F +srcline puts under a frame: "mutex.c:612", or "libc.so.6[9cf96]". */
static bool is_source_line(struct span text)
{
	uint64_t number;

	span_take_back(&text, " (inlined)");
	return !memchr(text.at, ' ', span_size(text)) &&
	       (span_take_back(&text, "]") ||
		(span_take_last_decimal(&text, &number) && span_take_back(&text, ":")));
}

/* "COMM [PID/]TID [CPU] [PERIOD] EVENT: [FRAME]". Only profiles are usable without times. */
static bool read_untimed_sample(struct span text, struct trace_line *line)
{
	const char *clock = span_find(text, "cycles");
	uint64_t period;

	clock = clock ? clock : span_find(text, "-clock");
	if (!clock)
		return false;

	struct span left = { text.at, clock };
	span_take_last_word(&left);

	const struct span event = span_trimmed((struct span){ left.end, text.end });
	struct span columns = left, word = span_take_last_word(&columns);
	*line = unknown_columns;
	if (span_is_decimal(word, &period) && left.end - columns.end > PERIOD_COLUMN) {
		line->count = period;
		left = columns;
	}
	if (!read_perf_columns(left, line) || span_is_empty(line->comm) ||
	    read_perf_event(event, line) != LINE_EVENT)
		return false;
	line->in_ticks = line->lacks_time = true;
	return true;
}

static enum line_kind untimed_perf_line(struct span text, char indent, struct trace_line *line)
{
	struct span rest = text;
	uint64_t address;

	/* A task may be named "dd" or "cc1", but perf indents every frame with a tab. */
	if (indent != '\t' && *text.at != '#' && read_untimed_sample(text, line))
		return LINE_EVENT;
	line->rest = text;
	if (span_is_hex(span_take_word(&rest), &address))
		return LINE_FRAME;
	if (*text.at == '#' || span_starts_with(text, "PERF_RECORD_"))
		return LINE_NOTE;
	return is_blank(indent) && is_source_line(text) ? LINE_BLANK : LINE_UNREADABLE;
}

void trace_line_parse(enum text_dialect dialect, struct span text, struct trace_line *line)
{
	span_trim_back(&text);
	if (span_is_empty(text)) {
		line->kind = LINE_BLANK;
	} else if (!read_timed_line(dialect, text, line)) {
		const char indent = *text.at;

		span_trim_front(&text);
		line->kind = dialect == DIALECT_PERF ? untimed_perf_line(text, indent, line)
						     : untimed_ftrace_line(text, line);
	}
}

bool is_trace_line(struct span text)
{
	struct trace_line line;

	trace_line_parse(DIALECT_PERF, text, &line);
	if (line.kind == LINE_UNREADABLE)
		trace_line_parse(DIALECT_FTRACE, text, &line);
	return line.kind != LINE_UNREADABLE;
}

bool text_dialect_of(struct span start, enum text_dialect *dialect)
{
	size_t ftrace_events = 0, perf_events = 0;
	struct trace_line line;

	while (!span_is_empty(start)) {
		const struct span text = span_take_line(&start);

		trace_line_parse(DIALECT_FTRACE, text, &line);
		ftrace_events += line.kind == LINE_EVENT;
		trace_line_parse(DIALECT_PERF, text, &line);
		perf_events += line.kind == LINE_EVENT;
	}
	*dialect = perf_events > ftrace_events ? DIALECT_PERF : DIALECT_FTRACE;
	return perf_events || ftrace_events;
}

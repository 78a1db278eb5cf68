/* Opens a text trace, and reads its header: ftrace's, or that of `perf script --header`. */
#include "formats/text/text.h"

#include "base/units.h"

static const char *copy_value(struct text_trace *trace, struct span value)
{
	return arena_copy(&trace->recording->arena, value.at, span_size(value));
}

static void read_cpus(struct text_trace *trace, struct span text)
{
	uint64_t cpus;

	if (span_take_decimal(&text, &cpus) && cpus <= MAX_CPUS)
		trace->recording->info.cpus = (unsigned)cpus;
}

/* "5908/8974": the entries in the ring buffer, and the entries written. */
static void read_entries(struct text_trace *trace, struct span text)
{
	uint64_t kept, written;

	if (span_take_decimal(&text, &kept) && span_take(&text, "/") &&
	    span_take_decimal(&text, &written)) {
		trace->entries = kept;
		trace->overwritten = written - min_u64(kept, written);
	}
}

static void read_ftrace_note(struct text_trace *trace, struct span text)
{
	if (span_take(&text, "cpus=")) {
		trace->recording->info.format = "trace-cmd report";
		read_cpus(trace, text);
	}
	if (span_take(&text, "# entries-in-buffer/entries-written: ") ||
	    (span_take(&text, "# latency: ") && span_take_through(&text, " #")))
		read_entries(trace, text);
	if (span_take_through(&text, "#P:"))
		read_cpus(trace, text);
}

/* "NAME, , id = { 32 }, type = 1, { sample_period, sample_freq } = 499, freq = 1, ..." */
static void read_listed_event(struct text_trace *trace, struct span text)
{
	struct recording *recording = trace->recording;
	const char *comma = span_find(text, ", ");
	struct trace_line line = { .name = { text.at, comma ? comma : text.end } };
	char key[MAX_TYPE_KEY + 1] = "";

	if (span_is_empty(line.name) || span_find(line.name, " ") || !text_type_key(&line, key))
		return;

	struct event_type type =
		text_type_of_key(DIALECT_PERF, key, &recording->options.probes, &recording->arena)
			.type;
	bool has_frequency = span_find(text, ", freq = 1");

	trace->run.no_inherit = (trace->run.no_inherit || !trace->listed.count) &&
				!span_find(text, ", inherit = 1");
	type.excludes_kernel = span_find(text, ", exclude_kernel = 1");
	type.has_stacks = type.has_user_stacks = span_find(text, "CALLCHAIN");
	type.sampled = type.system && has_frequency;
	if (has_frequency && span_take_through(&text, "sample_freq } = "))
		span_take_decimal(&text, &type.frequency);
	vec_push(&trace->listed, type);
}

/* The header joins perf's arguments with spaces. A space beside an operator is inside a filter. */
static void read_command(struct text_trace *trace, struct span text)
{
	struct recording_info *info = &trace->recording->info;
	AUTO_VEC VEC(const char *) words = { 0 };

	info->command = copy_value(trace, text);
	while (!span_is_empty(text)) {
		struct span word = span_take_word(&text);

		while (!span_is_empty(text) &&
		       (strchr("=!<>&|~(", word.end[-1]) || strchr("=!<>&|~)", *text.at)))
			word.end = span_take_word(&text).end;
		vec_push(&words, copy_value(trace, word));
	}
	perf_parse_command(&trace->run, words.items, words.count);
	info->per_task = trace->run.follows_tasks;
	/* A text is one piece at most, and does not show which. */
	trace->run.lacks_exec = perf_switches_output(&trace->run);
}

/* --show-mmap-events: "... [0xSTART(0xSIZE) @ 0xADDRESS]: x [kernel.kallsyms]_text" */
static void read_kernel_map(struct text_trace *trace, struct span text)
{
	struct machine *machine = &trace->recording->info.machine;
	uint64_t address;

	if (span_take_through(&text, " @ ") && span_take_hex(&text, &address) &&
	    span_take_through(&text, " [kernel.kallsyms]") && !span_is_empty(text)) {
		machine->anchor_name = copy_value(trace, text);
		machine->anchor_address = address;
	}
}

static void read_perf_note(struct text_trace *trace, struct span text)
{
	struct recording_info *info = &trace->recording->info;

	if (span_take(&text, "# hostname : ")) {
		info->machine.hostname = copy_value(trace, text);
	} else if (span_take(&text, "# os release : ")) {
		info->machine.release = copy_value(trace, text);
	} else if (span_take(&text, "# arch : ")) {
		info->machine.arch = copy_value(trace, text);
	} else if (span_take(&text, "# perf version : ")) {
		info->recorder =
			arena_printf(&trace->recording->arena, "perf %s", copy_value(trace, text));
	} else if (span_take(&text, "# cmdline : ")) {
		read_command(trace, span_trimmed(text));
	} else if (span_take(&text, "# data size      : ")) {
		span_take_decimal(&text, &trace->run.data_bytes);
	} else if (span_take(&text, "# sample duration : ")) {
		scan_decimal(copy_value(trace, span_trimmed(text)), NS_PER_MS, &trace->duration);
	} else if (span_take(&text, "# nrcpus online : ")) {
		read_cpus(trace, text);
	} else if (span_take(&text, "# event : name = ")) {
		read_listed_event(trace, text);
	} else if (span_take_through(&text, "PERF_RECORD_MMAP")) {
		read_kernel_map(trace, text);
	}
}

static struct error *read_header(struct text_trace *trace)
{
	const struct byte_source *source = &trace->recording->source;
	AUTO_VEC text_buffer bytes = { 0 };
	struct trace_line line = { .kind = LINE_BLANK };

	TRY(source_read_text(source, 0, TEXT_HEADER_BYTES, &bytes));
	trace->margin = text_margin_learn(text_span(&bytes), is_trace_line);
	TRY(error_wrap(text_clean_lines(&trace->margin, &bytes), "%s", source->path));

	struct span start = text_span(&bytes);
	if (!text_dialect_of(start, &trace->dialect) && span_find(start, "# captured on"))
		trace->dialect = DIALECT_PERF;
	trace->recording->info.format =
		trace->dialect == DIALECT_PERF ? "perf script" : "ftrace text";
	while (!span_is_empty(start) && line.kind != LINE_EVENT) {
		struct span text = span_take_line(&start);

		trace_line_parse(trace->dialect, text, &line);
		if ((line.kind == LINE_NOTE || line.kind == LINE_RECORD) &&
		    trace->dialect == DIALECT_PERF)
			read_perf_note(trace, span_trimmed(text));
		else if (line.kind == LINE_NOTE)
			read_ftrace_note(trace, span_trimmed(text));
	}
	return NULL;
}

static struct error *open_text(struct recording *recording)
{
	struct text_trace *trace = recording->state = NEW(struct text_trace);

	trace->recording = recording;
	trace->type_keys = interner_create();
	trace->frame_texts = interner_create();
	TRY(read_header(trace));
	TRY(text_index(trace));
	return perf_find_coverage(recording, &trace->run);
}

static void close_text(void *state)
{
	struct text_trace *trace = state;

	interner_destroy(trace->type_keys);
	interner_destroy(trace->frame_texts);
	vec_free(&trace->types);
	vec_free(&trace->frames);
	vec_free(&trace->listed);
	vec_free(&trace->run.flags);
	free(trace);
}

const struct container text_container = {
	.format = "text",
	.open = open_text,
	.decode = text_decode,
	.close = close_text,
};

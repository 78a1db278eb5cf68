/*
 * The reader of text traces: the kernel's `trace` and `trace_pipe`, `trace-cmd report` and `perf
 * script`.
 *
 * A chunk is a range of bytes. It has the lines that begin in it, except that frames go with the
 * line above them. Indexing reads every line, and interns event names and frames. Decoding reads
 * the lines again, and finds both by their ids.
 */
#pragma once

#include "base/text_file.h"
#include "formats/container.h"
#include "formats/text/line.h"

extern const struct container text_container;

/* The type of all lines that have one key. */
struct keyed_type {
	struct text_type text;
	uint16_t index; /* in recording_info.types; TYPE_NONE if its lines are left out */
};

struct text_trace {
	struct recording *recording;
	enum text_dialect dialect;
	struct text_margin margin;
	struct interner *type_keys, *frame_texts;
	VEC(struct keyed_type) types;  /* indexed by key id - 1 */
	VEC(struct text_frame) frames; /* indexed by frame id - 1, like machine.printed */
	VEC(struct event_type) listed; /* listed in the header, fired or not */
	uint64_t entries, overwritten; /* according to ftrace's header */
	struct perf_run run;	       /* according to perf's header, as is the next */
	uint64_t duration;
	bool context_from_stacks;
};

MUST_CHECK struct error *text_index(struct text_trace *trace);
/* Fills in the event types of recording_info from trace->types, which have their counts. */
void text_list_types(struct text_trace *trace);
MUST_CHECK struct error *text_decode(const struct recording *recording, const struct chunk *chunk,
				     struct decoder *decoder);

/* A sample without a timestamp gets its file offset as one, which keeps the order. */
static inline void text_parse_line(const struct text_trace *trace, struct span text,
				   uint64_t offset, struct trace_line *line)
{
	trace_line_parse(trace->dialect, text, line);
	if (UNLIKELY(line->kind == LINE_EVENT && line->lacks_time))
		line->time = offset + 1;
}

/* The id of the key of an event's line, or 0 if its name is unusable. */
static inline uint32_t text_type_id(const struct text_trace *trace, const struct trace_line *line)
{
	char key[MAX_TYPE_KEY];
	size_t size = text_type_key(line, key);

	return size ? intern(trace->type_keys, key, size)->id : 0;
}

static inline uint32_t text_frame_id(const struct text_trace *trace, struct span text)
{
	return intern(trace->frame_texts, text.at, span_size(text))->id;
}

/* The line of a sample without a stack ends with its one frame. */
static inline bool has_bare_frame(const struct text_type *type, const struct trace_line *line)
{
	return !type->type.system && !span_is_empty(line->rest);
}

static inline uint32_t intern_span(struct interner *names, struct span text)
{
	return intern_padded(names, (const uint8_t *)(text.at ? text.at : ""), span_size(text));
}

/* The longest C++ names in a frame have a few thousand bytes. */
enum { MAX_LINE_BYTES = 64 << 10 };

/* Reads cleaned lines, starting at any offset. */
struct line_reader {
	const struct byte_source *source;
	const struct text_margin *margin;
	struct read_buffer *buffer;
	text_buffer scratch;
	bool needs_cleaning; /* some line in the buffer has a margin, colours or a CR */
	bool is_cut;	     /* the last line had no newline */
	uint64_t offset;     /* of `unread` */
	struct span unread;  /* the rest of the buffer */
	struct error *error; /* for line_reader_finish() */
};

/* Starts at the first line that begins at `offset` or later, and reads about `size` bytes ahead. */
struct line_reader line_reader_at(const struct text_trace *trace, struct read_buffer *buffer,
				  uint64_t offset, size_t size);
/* The line is valid until the next call. False at the end, and after an error. */
bool line_reader_next(struct line_reader *reader, struct span *line);
/* Releases the reader, and returns its error if it had one. */
MUST_CHECK struct error *line_reader_finish(struct line_reader *reader);

enum { MAX_PENDING_EVENTS = CONTEXT_UNKNOWN };

#define NO_EVENT UINT32_MAX

/*
 * ftrace prints a stack as a later entry of its event's CPU, and the events and stacks of
 * interrupts can lie in between. So each CPU has a few pending events, which may still get a stack.
 */
struct pending_event {
	uint32_t event; /* the caller's id for it, or NO_EVENT if its stack is not wanted */
	uint32_t tid;
	uint8_t context;
	bool has_kernel_stack;
};

struct cpu_pending {
	uint64_t epoch;
	size_t count;
	struct pending_event items[MAX_PENDING_EVENTS]; /* the oldest first */
};

/* All zeros is a valid, empty state. */
struct pending_events {
	VEC(struct cpu_pending) cpus;
	uint64_t epoch; /* a CPU's entries are stale if its epoch differs */
};

/* An unreadable line may be the event that the next stack of any CPU belongs to. */
static inline void pending_forget_all(struct pending_events *pending)
{
	pending->epoch++;
}

void pending_add(struct pending_events *pending, const struct trace_line *line, uint32_t event);
/* Returns the event whose stack starts with this line, or NO_EVENT. */
uint32_t pending_claim(struct pending_events *pending, const struct trace_line *line);
/* After a loss, the next stack may be that of a lost event. */
void pending_forget(struct pending_events *pending, uint16_t cpu);

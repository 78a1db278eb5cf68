/*
 * Parses one line of a text trace: its columns, its event type, or its stack frame.
 *
 * No line depends on another, so any thread can start at any line.
 */
#pragma once

#include "base/machine.h"
#include "base/memory.h"
#include "base/span.h"
#include "formats/event.h"
#include "formats/tracepoint/meanings.h"

enum text_dialect {
	DIALECT_FTRACE, /* the kernel's `trace` and `trace_pipe`, and `trace-cmd report` */
	DIALECT_PERF,	/* `perf script` */
};

/* How much of a file is searched for its header and its first event. */
enum { TEXT_HEADER_BYTES = 256 << 10 };

enum line_kind {
	LINE_BLANK, /* or a source line under a frame; neither ends a stack */
	LINE_FRAME,
	LINE_EVENT,
	LINE_KERNEL_STACK, /* the frames below belong to an earlier event of its CPU */
	LINE_USER_STACK,
	LINE_LOSS,
	LINE_SWITCH,	     /* a record of --switch-events; `count` is its enum task_switch */
	LINE_RECORD,	     /* any other record of perf that has a time and is no event */
	LINE_BUFFER_STARTED, /* the older events of some CPU were overwritten */
	LINE_NOTE,	     /* a header, a comment, or a record of perf without a time */
	LINE_UNREADABLE,
};

/* How an event's fields follow its name. */
enum line_form {
	FORM_PLAIN,	/* "name: fields" */
	FORM_SYS_ENTER, /* "sys_futex(fields)" */
	FORM_SYS_EXIT,	/* "sys_futex -> 0x0" */
};

struct trace_line {
	enum line_kind kind;
	enum line_form form;
	struct span instance, comm;
	struct span name; /* as printed: "lock:lock_acquire", "cycles:ppp" */
	struct span rest; /* the fields, or a frame */
	uint64_t time;
	uint64_t count; /* a sample's period, or the events lost; 0 if the line does not say */
	uint32_t tid, pid;
	uint16_t cpu;
	uint8_t context;
	bool in_ticks; /* the time has no unit */
	bool lacks_time;
};

/* `text` has no newline. Sets `kind`, and only the members that this kind of line has. */
void trace_line_parse(enum text_dialect dialect, struct span text, struct trace_line *line);

/* Whether either dialect can read the line. */
bool is_trace_line(struct span text);
/* Returns false if the start of a file has no event in either dialect. */
bool text_dialect_of(struct span start, enum text_dialect *dialect);

enum { MAX_TYPE_KEY = 256 };

/* Writes all that decides a line's event type to `key`. Returns its size, or 0 if unusable. */
size_t text_type_key(const struct trace_line *line, char key[MAX_TYPE_KEY]);
/* `key` ends in a NUL. The type's strings go into the arena. */
struct text_type text_type_of_key(enum text_dialect dialect, const char *key,
				  const probe_spec_list *probes, struct arena *arena);

struct text_frame {
	uint64_t word;	 /* the stack entry; 0 for ftrace's padding */
	uint8_t context; /* of its callees, or CONTEXT_UNKNOWN if the frame does not decide it */
	bool is_inlined;
};

/* `index` is the position of `printed` in machine.printed. Strings go into the arena. */
struct text_frame text_frame_parse(enum text_dialect dialect, struct span text, size_t index,
				   struct arena *arena, struct printed_frame *printed);

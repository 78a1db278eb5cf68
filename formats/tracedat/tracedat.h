/*
 * The state of an open trace.dat, and what the files of this folder share. A file has buffers (the
 * top level of tracefs, and instances), a buffer has a ring for each CPU, and a ring is read in
 * blocks of whole pages. Decoding threads only read this state.
 */
#pragma once

#include "formats/container.h"
#include "formats/tracepoint/payload_fast.h"

enum option {
	OPTION_DONE = 0,
	OPTION_DATE = 1,
	OPTION_CPUSTAT = 2,
	OPTION_BUFFER = 3,
	OPTION_TRACECLOCK = 4,
	OPTION_UNAME = 5,
	OPTION_OFFSET = 7,
	OPTION_CPUCOUNT = 8,
	OPTION_VERSION = 9,
	OPTION_TIME_SHIFT = 12,
	OPTION_TSC2NSEC = 14,
	OPTION_HEADER_INFO = 16,
	OPTION_FTRACE_EVENTS = 17,
	OPTION_EVENT_FORMATS = 18,
	OPTION_KALLSYMS = 19,
	OPTION_CMDLINES = 21,
	OPTION_BUFFER_TEXT = 22,
	OPTION_LAST_BOOT_INFO = 24,
};

/* One comparison of a guest's clock with its host's. */
struct clock_sample {
	uint64_t time;
	int64_t offset;
	uint64_t scaling, fraction_bits;
};

typedef VEC(struct clock_sample) clock_samples; /* in time order */

/* The conversion steps, in the order in which they apply. All zeros means no conversion. */
struct time_conversion {
	bool is_needed;
	VEC(clock_samples) guest_cpus;
	bool interpolates;
	uint32_t multiplier, shift; /* from cycles to nanoseconds, if the multiplier is not 0 */
	int64_t offset;
};

enum {
	MAX_BUFFERS = 256,
	MAX_PAGE_BYTES = 16 << 20,
	MAX_BLOCK_BYTES = 64 << 20,
};

/* Whole pages of one ring, stored in one piece. */
struct block {
	uint64_t offset;
	uint32_t stored_size, size;
};

/* What one CPU wrote into one buffer. */
struct ring {
	uint16_t buffer, cpu;
	uint64_t offset, size;
	size_t end_block;     /* the end of its range in tracedat.blocks */
	bool cut_short;	      /* pages are missing at its end */
	uint64_t overwritten; /* events, by the kernel's per-CPU statistics */
	uint64_t dropped;
	uint64_t read; /* events that the recorder had read by then */
};

/* The top-level buffer of tracefs, or an instance. */
struct trace_buffer {
	const char *name, *clock; /* the clock may be NULL */
	uint32_t page_size;
	bool compressed;
	unsigned silent_cpus; /* CPUs that wrote nothing, by the kernel's statistics */
};

/* How to read the records of one tracepoint. */
struct record_kind {
	enum { UNDESCRIBED, AN_EVENT, KERNEL_STACK, USER_STACK } role;
	uint16_t type;	 /* of an event: its index in info.types */
	uint16_t buffer; /* of an event: the only buffer that it is read from */
	bool names_tasks;
	struct payload_layout payload;
	struct fast_layout fast;
	struct payload_field frames, depth; /* of a stack */
};

/* Where a piece of metadata lies in the file. */
struct stored_section {
	uint64_t offset, size;
	bool compressed;
};

struct tracedat {
	struct recording *recording;
	bool swap;
	enum codec codec;
	unsigned long_size;
	uint32_t page_size;
	const char *clock; /* for buffers that name no clock */
	struct time_conversion conversion;
	/* A persistent buffer can hold the events of the previous boot. */
	const char *last_boot_buffer; /* its name, or NULL */
	uint64_t last_boot_text;      /* the address of _text in that boot */
	struct stored_section kallsyms;

	VEC(struct trace_buffer) buffers;
	VEC(struct ring) rings; /* buffer by buffer */
	VEC(struct block) blocks;
	VEC(const char *) statistics; /* the texts of the CPUSTAT options */

	VEC(struct record_kind) kinds; /* by the id of the tracepoint */
	struct record_kind undescribed;
};

/* header.c: reads everything but the pages, and lists the buffers and their rings. */
MUST_CHECK struct error *tracedat_read_header(struct tracedat *file);

/* options.c: applies an option that versions 6 and 7 share, and ignores others. */
void tracedat_read_option(struct tracedat *file, unsigned option, struct cursor bytes);
/* The active clock in the text of trace_clock: the name in brackets, or the only name; or NULL. */
const char *tracedat_active_clock(struct tracedat *file, struct cursor text);
void tracedat_apply_statistics(struct tracedat *file);
bool tracedat_is_from_last_boot(const struct tracedat *file, size_t buffer);
/* Relocates a kallsyms of this boot to the previous boot's _text. Replaces `*text`. */
void tracedat_move_kallsyms(uint64_t last_text, text_buffer *text);

/* clock.c: reads a TIME_SHIFT option. Returns false if it is damaged. */
bool time_conversion_read_shift(struct time_conversion *conversion, struct cursor bytes);
uint64_t time_convert(const struct time_conversion *conversion, uint16_t cpu, uint64_t time);
void time_conversion_free(struct time_conversion *conversion);

/* page.c: finds the blocks of every ring, and adds chunks whose times are not yet known. */
MUST_CHECK struct error *tracedat_list_blocks(struct tracedat *file);
/* `pages` is valid until the buffer or the decompressor is used again, and empty on damage. */
MUST_CHECK struct error *tracedat_read_block(const struct tracedat *file, const struct ring *ring,
					     size_t index, struct read_buffer *read_buffer,
					     struct decompressor *decompressor,
					     struct cursor *pages);

/* index.c: reads all pages once, for the times of the chunks and for recording_info. */
MUST_CHECK struct error *tracedat_index(struct tracedat *file);

/* decode.c: a chunk is `size` blocks from block `start` on, and its `part` is its ring. */
MUST_CHECK struct error *tracedat_decode(const struct recording *recording,
					 const struct chunk *chunk, struct decoder *decoder);

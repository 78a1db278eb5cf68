/*
 * Bytes that any thread can read at any offset: a file, a spool, which holds the bytes of a pipe
 * or of a decompressed file, or a range of either.
 *
 * Files are read with pread() and never mapped, so a file that shrinks gives an error, not SIGBUS.
 */
#pragma once

#include "base/decompress.h"
#include "base/str.h"

/* A zeroed source is an empty spool. */
struct byte_source {
	const char *path; /* for messages; not owned */
	uint64_t size;
	const struct byte_source *whole; /* of a range, which owns nothing; else NULL */
	uint64_t start;			 /* of a range, in `whole` */
	bool is_file;
	int fd;			    /* of a file */
	struct packed_file *packed; /* the start of a large spool, or NULL */
	byte_list memory;	    /* the rest of a spool */
	/* Optional: checks the content so far before a spool moves to disk, and can refuse it. */
	struct error *(*check)(const struct byte_source *spool);
};

/* Opens a file, or standard input for "-". What cannot be read at an offset is spooled. */
MUST_CHECK struct error *source_open(const char *path, struct byte_source *source);
MUST_CHECK struct error *source_open_checked(const char *path,
					     struct error *(*check)(const struct byte_source *),
					     unsigned jobs, struct byte_source *source);
void source_close(struct byte_source *source);
/* A part of a source, cut to what that has. The source must stay open, and at its address. */
struct byte_source source_range(const struct byte_source *source, uint64_t offset, uint64_t size,
				const char *path);
/* Copies a source to an unlinked temporary file, which the caller closes unless `fd` is -1. */
MUST_CHECK struct error *source_copy_to_file(const struct byte_source *source, int *fd);

/* Appends up to about PRODUCER_STEP bytes to `output`, and sets `ended` when there are no more. */
typedef struct error *byte_producer(void *context, byte_list *output, bool *ended);

/*
 * Appends to a spool all that `produce` gives. The calls come one at a time, but on any thread, and
 * each sees the spool's size so far. A spool starts in memory, and moves to disk when it grows.
 */
MUST_CHECK struct error *source_fill(struct byte_source *spool, unsigned jobs,
				     byte_producer *produce, void *context);

/* One thread's buffer for reading. It starts zeroed. */
struct read_buffer {
	byte_list buffer;
	byte_list packed; /* one block of a spool */
};

/* `bytes` is valid until the buffer's next use. The caller has checked the range. */
MUST_CHECK struct error *source_read(const struct byte_source *source,
				     struct read_buffer *read_buffer, uint64_t offset, size_t size,
				     const uint8_t **bytes);
void read_buffer_free(struct read_buffer *read_buffer);
/* Appends a range of the source, cut to what that has. */
MUST_CHECK struct error *source_read_text(const struct byte_source *source, uint64_t offset,
					  uint64_t size, text_buffer *text);

/* The largest piece of metadata that is held in memory at once. */
#define MAX_METADATA_BYTES (UINT64_C(256) << 20)

/*
 * Reads a range of a source from front to back, for headers and other cold data. Like a cursor, a
 * scanner gives zeros after its first failure, which scanner_finish() reports.
 */
struct scanner {
	const struct byte_source *source;
	uint64_t position, end;
	bool swap;
	bool overrun;	     /* a read went past the end, at `position` */
	struct error *error; /* a read failed for another reason */

	struct read_buffer read_buffer;
	const uint8_t *buffered;
	uint64_t buffered_from, buffered_to;
};

/* The range is cut to what the source has. */
struct scanner scanner_over(const struct byte_source *source, uint64_t offset, uint64_t size,
			    bool swap);
/* Releases the scanner. After a failed read, returns an error about `what`. */
MUST_CHECK struct error *scanner_finish(struct scanner *scanner, const char *what);
/*
 * Releases a scanner for which an overrun is no error. Returns its I/O error if it had one, since
 * that is the likely cause of `error`; otherwise returns `error`.
 */
MUST_CHECK struct error *scanner_close(struct scanner *scanner, struct error *error);

static inline bool scanner_ok(const struct scanner *scanner)
{
	return !scanner->overrun && !scanner->error;
}

static inline uint64_t scanner_left(const struct scanner *scanner)
{
	return scanner->end - scanner->position;
}

/* The next bytes, valid until the scanner's next use. scanner_peek() does not advance. */
struct cursor scanner_peek(struct scanner *scanner, uint64_t size);
struct cursor scanner_take(struct scanner *scanner, uint64_t size);
void scanner_skip(struct scanner *scanner, uint64_t size);
uint16_t scanner_u16(struct scanner *scanner);
uint32_t scanner_u32(struct scanner *scanner);
uint64_t scanner_u64(struct scanner *scanner);
/* A short string with its NUL, valid until the scanner's next use. */
const char *scanner_string(struct scanner *scanner);
/* Advances if these bytes come next. */
bool scanner_accept(struct scanner *scanner, const void *bytes, size_t size);

/*
 * Reads a text file however it was saved: compressed, in UTF-16, with colours, carriage
 * returns, or a margin that grep, nl, kubectl, journalctl, pdsh or a mailer put before each line.
 *
 * A file is UTF-8 unless it starts with the byte order mark of UTF-16. The margin's layout is
 * detected once, at the start of the file. After that each line is cleaned alone, so any thread can
 * start anywhere. No error here names the file.
 */
#pragma once

#include "base/span.h"
#include "base/str.h"

#define UTF8_MARK "\xef\xbb\xbf"

enum { MAX_MARGIN_PARTS = 6, MAX_ORIGIN_BYTES = 255 };

/* Whether a reader understands this line, which is not blank. */
typedef bool line_test(struct span line);

/* A zeroed margin is empty. */
struct text_margin {
	line_test *is_readable; /* NULL: lines may come from any host */
	size_t count;
	struct {
		uint8_t kind;
		char origin[MAX_ORIGIN_BYTES + 1]; /* the host or file in the first line, or "" */
	} parts[MAX_MARGIN_PARTS];
};

/* Finds the margin whose removal makes `is_readable` accept the most lines of `start`. */
struct text_margin text_margin_learn(struct span start, line_test *is_readable);

/* A fast test: false if cleaning would change none of these lines. */
bool text_needs_cleaning(const struct text_margin *margin, struct span lines);

/*
 * `line` has no newline, and may afterwards point into `scratch`. Fails for a readable line from a
 * second host or file, whose threads and addresses would be mixed up with those of the first.
 */
MUST_CHECK struct error *text_clean_line(const struct text_margin *margin, struct span *line,
					 text_buffer *scratch);
/* Cleans each line of `text`, in place. */
MUST_CHECK struct error *text_clean_lines(const struct text_margin *margin, text_buffer *text);

static inline struct span text_span(text_buffer *text)
{
	const char *start = text_of(text);

	return (struct span){ start, start + text->count };
}

/* Whether a file that starts with these bytes is UTF-16. */
bool text_file_is_utf16(const void *bytes, size_t size);

/*
 * Turns a file's bytes into UTF-8 with a NUL after it, in place. All byte order marks go, since
 * files that were joined have several. Damaged UTF-16 becomes U+FFFD; UTF-8 is not checked.
 * Fails only if the host cannot convert UTF-16.
 */
MUST_CHECK struct error *text_file_decode(text_buffer *text);

enum { TEXT_PADDING = 16 };

struct text_reader {
	size_t max_bytes;	/* unpacked */
	line_test *is_readable; /* NULL: no margin is looked for */
	/* Gets whole, clean lines, then TEXT_PADDING zeros. The last may lack a newline. */
	struct error *(*take)(void *context, struct span lines);
	void *context;
};

/* `path` may be a pipe. */
MUST_CHECK struct error *text_file_scan(const char *path, const struct text_reader *reader);
/* Like text_file_scan(), for uncompressed bytes in memory. */
MUST_CHECK struct error *text_bytes_scan(const void *bytes, size_t size,
					 const struct text_reader *reader);
/* Appends all lines of a file to `text`, and looks for no margin. */
MUST_CHECK struct error *text_file_read(const char *path, size_t max_bytes, text_buffer *text);

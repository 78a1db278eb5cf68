/*
 * Finds the summaries in a text, such as the output of many hosts. The version and the checksum of
 * each are verified before any of its lines is parsed.
 */
#include <ctype.h>
#include <zlib.h>

#include "analyzer/summary/lines.h"
#include "base/text_file.h"
#include "base/units.h"

/* Whether the line is the prefix and a number. */
static bool is_numbered(const char *text, size_t length, const char *prefix, uint64_t *number)
{
	size_t start = strlen(prefix);

	return length > start && length <= start + 10 && memcmp(text, prefix, start) == 0 &&
	       scan_whole(text + start, number) == text + length;
}

static unsigned long checksum_line(unsigned long sum, const char *text, size_t length)
{
	return crc32_z(crc32_z(sum, (const unsigned char *)text, length),
		       (const unsigned char *)"\n", 1);
}

/* Verifies one summary's version and checksum, and sets `body` to the lines between them. */
static struct error *take_frame(struct lines *lines, struct lines *body, uint64_t *version)
{
	const char *text = "";
	size_t length = 0;
	uint64_t number;

	take_line(lines, &text, &length);
	if (!is_numbered(text, length, SUMMARY_MAGIC, &number) || !number)
		return error_new("line %zu: expected '" SUMMARY_MAGIC "VERSION'", lines->number);
	if (number > SUMMARY_VERSION)
		return error_new(
			"is a summary of version %s, and this lockscope reads up to version %d; "
			"use a newer one",
			format_count(number).text, SUMMARY_VERSION);

	*version = number;

	unsigned long sum = checksum_line(0, text, length);
	for (*body = *lines; take_line(lines, &text, &length);
	     sum = checksum_line(sum, text, length)) {
		if (!is_numbered(text, length, "end crc32=", &number))
			continue;
		body->end = text;
		return number == sum
			       ? NULL
			       : error_new(
					 "line %zu: the checksum is wrong: the summary was edited, "
					 "damaged or truncated",
					 lines->number);
	}
	return error_new("the summary is truncated: it stops at line %zu, before its end",
			 lines->number);
}

/* Where a summary starts in this line, or NULL. It can start in mid-line after a truncated one. */
static const char *find_start(const char *text, size_t length)
{
	const char *end = text + length, *digits = end;
	const size_t magic = strlen(SUMMARY_MAGIC);

	while (digits > text && isdigit((unsigned char)digits[-1]))
		digits--;
	return digits < end && (size_t)(digits - text) >= magic &&
			       memcmp(digits - magic, SUMMARY_MAGIC, magic) == 0
		       ? digits - magic
		       : NULL;
}

/* Takes the lines up to the next summary, or to the end of this one. False if none are left. */
static bool take_piece(struct lines *lines, struct lines *piece)
{
	const char *text;
	size_t length;
	uint64_t number;

	*piece = *lines;
	while (take_line(lines, &text, &length)) {
		const char *start = find_start(text, length);

		if (start && start > piece->next) {
			lines->next = start;
			lines->number--;
			break;
		}
		if (is_numbered(text, length, "end crc32=", &number))
			break;
	}
	piece->end = lines->next;
	return piece->next < piece->end;
}

static const char *find_in(const struct lines *piece, const char *text)
{
	return memmem(piece->next, (size_t)(piece->end - piece->next), text, strlen(text));
}

/* Whether the piece is a summary or a fragment of one, rather than a banner or blank lines. */
static bool is_of_summary(struct lines piece)
{
	const char *text;
	size_t length;

	if (find_in(&piece, "end crc32=") || find_in(&piece, "scope source=\""))
		return true;
	while (take_line(&piece, &text, &length))
		if (length &&
		    (find_start(text, length) ||
		     (length <= strlen(SUMMARY_MAGIC) && memcmp(text, SUMMARY_MAGIC, length) == 0)))
			return true;
	return false;
}

/* Names a damaged summary for an error: "the summary of host db7", or by its line. */
static char *name_of(const struct lines *piece)
{
	static const char key[] = " host=\"";
	const char *host = find_in(piece, key);
	const char *end =
		host ? memchr(host + strlen(key), '"', (size_t)(piece->end - host) - strlen(key))
		     : NULL;

	if (!end)
		return mem_printf("the summary at line %zu", piece->number + 1);
	host += strlen(key);
	return mem_printf("the summary of host %.*s", (int)min_u64((size_t)(end - host), 255),
			  host);
}

/* `first_lines` has the line at which each earlier summary starts, by the hash of its text. */
static struct error *add_piece(struct lines piece, number_map *first_lines, struct result *out)
{
	CLEANUP(result_free) struct result next = { .path = out->path };
	const size_t line = piece.number + 1;
	struct lines body = { 0 };
	uint64_t hash = 0, version = 0;
	const char *text;
	size_t length;

	for (struct lines rest = piece; take_line(&rest, &text, &length);)
		hash = hash_pair(hash, hash_bytes(text, length));
	TRY(take_frame(&piece, &body, &version));
	TRY(summary_read_body(body, version, &next));

	const size_t first = map_get_number(first_lines, hash, line);
	if (first != line)
		return error_new("line %zu: is the same summary as at line %zu", line, first);
	map_put_number(first_lines, hash, line);
	if (out->tables.count)
		return summary_merge(out, &next);
	*out = next;
	next = (struct result){ 0 };
	return NULL;
}

struct error *summary_read_stream(const char *text, size_t size, struct result *out,
				  struct strlist *lost)
{
	AUTO_VEC text_buffer decoded = { 0 };
	number_map first_lines = { 0 };
	size_t first_other = 0; /* the first line outside any summary */

	text_add_bytes(&decoded, text, size);
	TRY(error_wrap(text_file_decode(&decoded), "%s", out->path));

	struct lines lines = { decoded.items, decoded.items + decoded.count, 0 }, piece;
	while (take_piece(&lines, &piece)) {
		if (!is_of_summary(piece)) {
			if (!first_other && piece.next + strspn(piece.next, " \t\r\n") < piece.end)
				first_other = piece.number + 1;
			continue;
		}

		struct error *error = add_piece(piece, &first_lines, out);
		AUTO_FREE char *name = error ? name_of(&piece) : NULL;

		if (error)
			strlist_add(lost, "%s: %s (%s)", out->path, error->message, name);
		error_free(error);
	}
	map_free(&first_lines);
	if (!out->tables.count)
		return lost->lines.count ? error_new("%s", lost->lines.items[0])
					 : error_new("%s: holds no summary", out->path);
	if (first_other)
		strlist_add(&out->metadata.warnings,
			    "%s: text that is no summary was skipped, first at line %zu", out->path,
			    first_other);
	return NULL;
}

struct error *summary_read(const char *text, size_t size, struct result *out)
{
	CLEANUP(strlist_free) struct strlist lost = { 0 };

	TRY(summary_read_stream(text, size, out, &lost));
	return lost.lines.count ? error_new("%s", lost.lines.items[0]) : NULL;
}

#include "base/text_file.h"

#include <iconv.h>

#include "base/decompress.h"

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

bool text_file_is_utf16(const void *bytes, size_t size)
{
	return size >= 2 &&
	       (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0);
}

static struct error *convert_utf16(text_buffer *text)
{
	iconv_t converter = iconv_open("UTF-8", "UTF-16");

	if ((intptr_t)converter == -1)
		return error_from_errno("cannot convert it from UTF-16");

	/* A unit of two bytes, or a last odd byte, gives at most three. */
	size_t left = text->count, room = (left / 2 + 1) * 3;
	text_buffer utf8 = { 0 };
	vec_reserve(&utf8, room);

	char *from = text->items, *to = utf8.items;
	while (iconv(converter, &from, &left, &to, &room) == (size_t)-1 && left) {
		size_t damaged = (size_t)min_u64(left, 2);

		from += damaged;
		left -= damaged;
		to = mempcpy(to, REPLACEMENT_CHARACTER, strlen(REPLACEMENT_CHARACTER));
		room -= strlen(REPLACEMENT_CHARACTER);
	}
	iconv_close(converter);
	utf8.count = (size_t)(to - utf8.items);
	vec_free(text);
	*text = utf8;
	return NULL;
}

struct error *text_file_decode(text_buffer *text)
{
	if (text_file_is_utf16(text->items, text->count))
		TRY(convert_utf16(text));
	text_of(text);

	char *to = text->items, *end = to + text->count;
	for (char *from = to; from < end;) {
		char *mark = memmem(from, (size_t)(end - from), UTF8_MARK, strlen(UTF8_MARK));
		size_t kept = (size_t)((mark ? mark : end) - from);

		memmove(to, from, kept);
		to += kept;
		from = mark ? mark + strlen(UTF8_MARK) : end;
	}
	text->count = (size_t)(to - text->items);
	*to = '\0';
	return NULL;
}

/* The margin is learnt from the first piece, so that must not be smaller. */
enum { PIECE = 64 << 10, MAX_LINE_BYTES = 16 << 20 };

struct text_stream {
	const struct text_reader *reader;
	size_t total_bytes;
	bool has_margin;
	struct text_margin margin;
	text_buffer pending, spare;
};

static void text_stream_free(struct text_stream *stream)
{
	vec_free(&stream->pending);
	vec_free(&stream->spare);
}

/* Hands the first `size` pending bytes to the reader. */
static struct error *deliver(struct text_stream *stream, size_t size)
{
	const struct text_reader *reader = stream->reader;
	const text_buffer full = stream->pending;
	text_buffer *lines = &stream->spare;

	stream->pending = stream->spare;
	stream->pending.count = 0;
	text_add_bytes(&stream->pending, full.items + size, full.count - size);
	*lines = (text_buffer){ full.items, size, full.capacity };
	if (!stream->has_margin && reader->is_readable)
		stream->margin = text_margin_learn(text_span(lines), reader->is_readable);
	stream->has_margin = true;
	TRY(text_clean_lines(&stream->margin, lines));
	vec_reserve(lines, lines->count + TEXT_PADDING);
	memset(lines->items + lines->count, 0, TEXT_PADDING);
	return reader->take(reader->context, text_span(lines));
}

/* Delivers the complete lines. UTF-16 is rare, so it is buffered whole until finish(). */
static struct error *feed(void *context, const void *bytes, size_t size)
{
	struct text_stream *stream = context;
	text_buffer *pending = &stream->pending;

	if ((stream->total_bytes += size) > stream->reader->max_bytes)
		return error_new("it is larger than %zu MB", stream->reader->max_bytes >> 20);
	text_add_bytes(pending, bytes, size);
	if (pending->count < PIECE || text_file_is_utf16(pending->items, pending->count))
		return NULL;
	for (size_t end = pending->count; end > pending->count - size; end--)
		if (pending->items[end - 1] == '\n' || pending->items[end - 1] == '\r')
			return deliver(stream, end);
	return pending->count > MAX_LINE_BYTES ? error_new("it is not text") : NULL;
}

static struct error *finish(struct text_stream *stream)
{
	TRY(text_file_decode(&stream->pending));
	return deliver(stream, stream->pending.count);
}

struct error *text_bytes_scan(const void *bytes, size_t size, const struct text_reader *reader)
{
	CLEANUP(text_stream_free) struct text_stream stream = { .reader = reader };

	for (size_t done = 0; done < size; done += PIECE)
		TRY(feed(&stream, (const uint8_t *)bytes + done, min_u64(size - done, PIECE)));
	return finish(&stream);
}

struct error *text_file_scan(const char *path, const struct text_reader *reader)
{
	CLEANUP(text_stream_free) struct text_stream stream = { .reader = reader };

	TRY(decompress_file(path, feed, &stream));
	return finish(&stream);
}

static struct error *append_lines(void *text, struct span lines)
{
	text_add_bytes(text, lines.at, span_size(lines));
	return NULL;
}

struct error *text_file_read(const char *path, size_t max_bytes, text_buffer *text)
{
	return text_file_scan(path, &(struct text_reader){ max_bytes, NULL, append_lines, text });
}

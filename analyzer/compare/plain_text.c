#include "analyzer/compare/plain_text.h"

static void add_utf8(text_buffer *out, uint32_t code)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	unsigned more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;

	vec_push(out, (char)(leads[more] | code >> 6 * more));
	while (more--)
		vec_push(out, (char)(0x80 | (code >> 6 * more & 0x3f)));
}

static uint32_t unit_at(const uint8_t *bytes, bool big_endian)
{
	return (uint32_t)bytes[!big_endian] << 8 | bytes[big_endian];
}

static void add_utf16(text_buffer *out, const uint8_t *bytes, size_t size, bool big_endian)
{
	for (size_t at = 0; at + 2 <= size; at += 2) {
		uint32_t code = unit_at(bytes + at, big_endian);

		if (code >> 10 == 0x36 && at + 4 <= size &&
		    unit_at(bytes + at + 2, big_endian) >> 10 == 0x37) {
			at += 2;
			code = 0x10000 +
			       ((code & 0x3ff) << 10 | (unit_at(bytes + at, big_endian) & 0x3ff));
		}
		add_utf8(out, code);
	}
}

static void add_plainly(text_buffer *out, const char *text)
{
	static const char *const changes[][2] = {
		{ "\r\n", "\n" },
		{ "\r", "\n" },
		{ "\xef\xbb\xbf", "" },
		{ "\xc2\xa0", " " },
	};

	while (*text) {
		size_t i = 0;

		while (i < COUNT_OF(changes) && !text_starts_with(text, changes[i][0]))
			i++;
		if (i == COUNT_OF(changes)) {
			vec_push(out, *text++);
		} else {
			text_add(out, changes[i][1]);
			text += strlen(changes[i][0]);
		}
	}
}

bool plain_text_decode(const char *bytes, size_t size, text_buffer *out)
{
	const uint8_t *data = (const uint8_t *)bytes;
	bool is_even = size >= 2 && size % 2 == 0;
	text_buffer utf8 = { 0 };

	/* Without a mark, the zero half of the first letter tells. */
	if (is_even && (unit_at(data, false) == 0xfeff || !data[1]))
		add_utf16(&utf8, data, size, false);
	else if (is_even && (unit_at(data, true) == 0xfeff || !data[0]))
		add_utf16(&utf8, data, size, true);
	else
		text_add_bytes(&utf8, bytes, size);

	bool is_text = strlen(text_of(&utf8)) == utf8.count;
	add_plainly(out, text_of(&utf8));
	vec_free(&utf8);
	return is_text;
}

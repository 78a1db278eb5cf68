/* JSON values, and the JSON format: the head, "rows" with one row per line, and the tail. */
#include <math.h>
#include <stdio.h>

#include "report/render/renderer.h"
#include "report/render/unicode.h"

static bool is_plain(char byte)
{
	return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

void json_add_string(text_buffer *out, const char *text)
{
	vec_push(out, '"');
	while (*text) {
		size_t plain = 0;

		while (is_plain(text[plain]))
			plain++;
		text_add_bytes(out, text, plain);
		text += plain;
		if (!*text)
			break;

		struct character next = character_at(text);
		if (!next.valid)
			text_printf(out, "\\\\x%02x", next.code);
		else if (next.code == '"' || next.code == '\\')
			text_printf(out, "\\%c", *text);
		else if (character_is_control(next.code))
			text_printf(out, "\\u%04x", next.code);
		else
			text_add_bytes(out, text, next.size);
		text += next.size;
	}
	vec_push(out, '"');
}

/* Most cells are whole numbers, and printf() would take most of the time. */
static void add_whole(text_buffer *out, bool negative, uint64_t magnitude)
{
	char digits[24];
	size_t at = sizeof(digits);

	do {
		digits[--at] = (char)('0' + magnitude % 10);
		magnitude /= 10;
	} while (magnitude);
	if (negative)
		digits[--at] = '-';
	text_add_bytes(out, digits + at, sizeof(digits) - at);
}

/* Seven significant digits hide rounding noise; large amounts keep three decimals. */
static void add_real(text_buffer *out, double real)
{
	double magnitude = fabs(real);

	if (!isfinite(real)) {
		text_add(out, "null");
	} else if (magnitude < 0x1p63 && magnitude == floor(magnitude)) {
		add_whole(out, real < 0, (uint64_t)magnitude);
	} else {
		int precision = (int)fmin(fmax(7, log10(magnitude) + 4), 17);

		text_printf(out, "%.*g", precision, real);
	}
}

static void add_members(text_buffer *out, struct value value)
{
	bool is_object = value.kind == VALUE_OBJECT;

	text_add(out, is_object ? "{" : "[");
	for (uint32_t i = 0; i < value.count; i++) {
		if (i)
			text_add(out, ", ");
		if (is_object) {
			json_add_string(out, value.members[i].key);
			text_add(out, ": ");
		}
		json_add(out, value.members[i].value);
	}
	text_add(out, is_object ? "}" : "]");
}

void json_add(text_buffer *out, struct value value)
{
	switch (value.kind) {
	case VALUE_NULL:
		text_add(out, "null");
		break;
	case VALUE_BOOL:
		text_add(out, value.flag ? "true" : "false");
		break;
	case VALUE_UINT:
		add_whole(out, false, value.uint);
		break;
	case VALUE_INT:
		add_whole(out, value.integer < 0, value.integer < 0 ? -value.uint : value.uint);
		break;
	case VALUE_REAL:
		add_real(out, value.real);
		break;
	case VALUE_TEXT:
		json_add_string(out, value.text);
		break;
	case VALUE_LIST:
	case VALUE_OBJECT:
		add_members(out, value);
		break;
	}
}

struct json_state {
	VEC(const char *) labels; /* the prefix of each cell: a comma and the quoted key */
	struct arena arena;
};

static void add_facts(text_buffer *out, struct value info, const char *before, const char *after)
{
	for (uint32_t i = 0; info.kind == VALUE_OBJECT && i < info.count; i++) {
		text_add(out, before);
		json_add_string(out, info.members[i].key);
		text_add(out, ": ");
		json_add(out, info.members[i].value);
		text_add(out, after);
	}
}

static void json_begin(struct printer *printer)
{
	struct json_state *state = printer->state;

	vec_each(index, &printer->shown) {
		text_buffer label = { 0 };

		text_add(&label, state->labels.count ? ", " : "");
		json_add_string(&label, printer_column(printer, *index)->key);
		text_add(&label, ": ");
		vec_push(&state->labels, text_finish(&label, &state->arena));
	}
	text_add(&printer->out, "{\n");
	add_facts(&printer->out, printer->document->head, "  ", ",\n");
	text_add(&printer->out, "  \"rows\": [");
}

static void json_row(struct printer *printer, const struct value *cells)
{
	const struct json_state *state = printer->state;

	text_add(&printer->out, printer->rows ? ",\n    {" : "\n    {");
	for (size_t i = 0; i < printer->shown.count; i++) {
		text_add(&printer->out, state->labels.items[i]);
		json_add(&printer->out, cells[printer->shown.items[i]]);
	}
	text_add(&printer->out, "}");
}

static void json_end(struct printer *printer)
{
	struct json_state *state = printer->state;

	text_add(&printer->out, printer->rows ? "\n  ]" : "]");
	add_facts(&printer->out, printer->document->tail, ",\n  ", "");
	text_add(&printer->out, "\n}\n");
	vec_free(&state->labels);
	arena_free(&state->arena);
}

const struct renderer json_renderer = {
	.audience = FOR_PROGRAMS,
	.signature.whole = "^\\{\n  \"schema\": [0-9]+,\n  \"command\": ",
	.state_size = sizeof(struct json_state),
	.begin = json_begin,
	.row = json_row,
	.end = json_end,
};

/*
 * The records and feature sections that Android's simpleperf adds to perf.data, for the names of
 * its events and the kernel's symbols. A damaged one yields what it can.
 */
#include <inttypes.h>

#include "formats/perf/perf.h"

#define KERNEL_FILE "[kernel.kallsyms]"

static struct error *copy_kallsyms(void *context, text_buffer *text)
{
	const struct perf *perf = context;

	text_add_bytes(text, perf->kallsyms.items, perf->kallsyms.count);
	return NULL;
}

static void offer_kallsyms(struct perf *perf)
{
	perf->recording->info.machine.read_kallsyms = copy_kallsyms;
	perf->recording->info.machine.kallsyms_context = perf;
}

/* A full kallsyms replaces the few symbols from the file list. */
static void read_kallsyms(struct perf *perf, struct cursor body)
{
	struct cursor text = cursor_part(&body, cursor_u32(&body));

	if (!text.size)
		return;
	perf->kallsyms.count = 0;
	text_add_bytes(&perf->kallsyms, text.data, strnlen((const char *)text.data, text.size));
	offer_kallsyms(perf);
}

/* A record of over 65,535 bytes is split into pieces, which include its header. */
static struct error *read_split_record(struct perf *perf)
{
	struct byte_source joined = { .path = perf->recording->source.path,
				      .size = perf->split_record.count,
				      .memory = perf->split_record };
	struct cursor bytes = cursor_over(joined.memory.items, joined.memory.count, perf->swap);
	uint32_t type = cursor_u32(&bytes);
	struct error *error = NULL;

	cursor_u32(&bytes); /* its size */
	if (type == RECORD_SIMPLEPERF_KALLSYMS)
		read_kallsyms(perf, bytes);
	else if (type == RECORD_SIMPLEPERF_TRACING_DATA || type == RECORD_TRACING_DATA)
		error = perf_read_tracing_data(perf, &joined, RECORD_HEADER_SIZE + 4, joined.size);
	perf->split_record.count = 0;
	return error;
}

struct error *simpleperf_read_record(struct perf *perf, struct record record)
{
	byte_list *joined = &perf->split_record;
	struct cursor body = record_body(record);

	if (record.type == RECORD_SIMPLEPERF_SPLIT_END)
		return read_split_record(perf);
	if (record.type == RECORD_SIMPLEPERF_KALLSYMS) {
		read_kallsyms(perf, body);
		return NULL;
	}
	if (joined->count + body.size > MAX_METADATA_BYTES)
		return error_new("%s: a split record is larger than the limit of %" PRIu64 " MB",
				 perf->recording->source.path, MAX_METADATA_BYTES >> 20);
	vec_reserve(joined, joined->count + body.size + READ_SLACK);
	memcpy(joined->items + joined->count, body.data, body.size);
	joined->count += body.size;
	return NULL;
}

/* Takes a number off the end of "TEXT,NUMBER". */
static bool take_last_number(char *text, uint64_t *number)
{
	char *comma = strrchr(text, ',');

	if (!comma)
		return false;
	*comma = '\0';
	*number = strtoull(comma + 1, NULL, 10);
	return true;
}

/* Lines of "NAME,TYPE,CONFIG". */
static void read_event_names(struct perf *perf, const char *text)
{
	char *lines = arena_strdup(&perf->recording->arena, text), *rest = NULL;
	MAP(const char) names = { 0 };
	uint64_t type, config;

	for (char *line = strtok_r(lines, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
		if (take_last_number(line, &config) && take_last_number(line, &type) && *line)
			map_put(&names, type, config, line);
	vec_each(attr, &perf->attrs.all)
		if (!(*attr)->name)
			(*attr)->name = map_get(&names, (*attr)->type, (*attr)->config);
	map_free(&names);
}

static void read_meta_info(struct perf *perf, struct cursor *bytes)
{
	struct recording *recording = perf->recording;

	while (cursor_left(bytes)) {
		const char *key = cursor_string(bytes), *value = cursor_string(bytes);

		if (bytes->overrun)
			return;
		if (text_equal(key, "event_type_info"))
			read_event_names(perf, value);
		else if (text_equal(key, "simpleperf_version"))
			recording->info.recorder =
				arena_printf(&recording->arena, "simpleperf %s", value);
		else if (text_equal(key, "system_wide_collection"))
			recording->info.per_task = text_equal(value, "false");
	}
}

/*
 * The file list names only the functions that were sampled. They are turned into the text of a
 * kallsyms, with _etext after the last function, so that no module address resolves to it.
 */
struct sampled_functions {
	struct perf *perf;
	uint64_t end;
};

static void add_function(struct sampled_functions *functions, uint64_t address, uint64_t size,
			 struct cursor name)
{
	if (!name.size || memchr(name.data, '\n', name.size))
		return;
	text_printf(&functions->perf->kallsyms, "%016" PRIx64 " t %.*s\n", address,
		    (int)min_u64(name.size, UINT16_MAX), (const char *)name.data);
	functions->end = max_u64(functions->end, add_u64(address, size));
}

static void read_file(struct sampled_functions *functions, struct cursor file)
{
	if (!text_equal(cursor_string(&file), KERNEL_FILE))
		return;
	cursor_take(&file, 4 + 8); /* its type and its lowest address */
	for (uint32_t left = cursor_u32(&file); left; left--) {
		uint64_t address = cursor_u64(&file), size = cursor_u32(&file);
		const char *name = cursor_string(&file);

		if (file.overrun)
			return;
		add_function(functions, address, size, cursor_over(name, strlen(name), false));
	}
}

/* Version 2 of the file list is encoded as protocol buffers. */
enum { WIRE_VARINT = 0, WIRE_BYTES = 2 };
enum { FILE_PATH = 1, FILE_SYMBOL = 4 };
enum { SYMBOL_ADDRESS = 1, SYMBOL_SIZE = 2, SYMBOL_NAME = 3 };

struct message_field {
	uint64_t tag, number;
	struct cursor bytes;
};

static uint64_t take_varint(struct cursor *message)
{
	uint64_t number = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(message);

		number |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			break;
	}
	return number;
}

/* Returns false at the end, and at a wire type that the file list does not use. */
static bool take_field(struct cursor *message, struct message_field *field)
{
	uint64_t key = take_varint(message);

	*field = (struct message_field){ .tag = key >> 3, .number = take_varint(message) };
	if (key % 8 == WIRE_BYTES)
		field->bytes = cursor_part(message, field->number);
	return !message->overrun && (key % 8 == WIRE_BYTES || key % 8 == WIRE_VARINT);
}

static void read_symbol2(struct sampled_functions *functions, struct cursor symbol)
{
	struct message_field field, fields[SYMBOL_NAME + 1] = { 0 };

	while (take_field(&symbol, &field))
		if (field.tag < COUNT_OF(fields))
			fields[field.tag] = field;
	add_function(functions, fields[SYMBOL_ADDRESS].number, fields[SYMBOL_SIZE].number,
		     fields[SYMBOL_NAME].bytes);
}

static void read_file2(struct sampled_functions *functions, struct cursor file)
{
	struct message_field field;

	if (!take_field(&file, &field) || field.tag != FILE_PATH ||
	    field.bytes.size != strlen(KERNEL_FILE) ||
	    memcmp(field.bytes.data, KERNEL_FILE, field.bytes.size) != 0)
		return;
	while (take_field(&file, &field))
		if (field.tag == FILE_SYMBOL)
			read_symbol2(functions, field.bytes);
}

void simpleperf_read_feature(struct perf *perf, uint64_t feature, struct cursor *bytes)
{
	struct sampled_functions functions = { perf, 0 };

	if (feature == FEATURE_SIMPLEPERF_META_INFO)
		read_meta_info(perf, bytes);
	if (feature != FEATURE_SIMPLEPERF_FILES && feature != FEATURE_SIMPLEPERF_FILES2)
		return;
	while (!perf->kallsyms.count && cursor_left(bytes) && !bytes->overrun) {
		struct cursor file = cursor_part(bytes, cursor_u32(bytes));

		(feature == FEATURE_SIMPLEPERF_FILES ? read_file : read_file2)(&functions, file);
	}
	if (functions.end) {
		text_printf(&perf->kallsyms, "%016" PRIx64 " T _etext\n", functions.end);
		offer_kallsyms(perf);
	}
}

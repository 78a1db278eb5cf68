/*
 * Reads the header of a perf.data: the attrs, and the optional feature sections behind the events.
 * In pipe mode the same content comes as records. A damaged feature section yields what it can.
 */
#include <inttypes.h>

#include "formats/perf/perf.h"

enum {
	PIPE_HEADER_SIZE = 16,
	HEADER_SIZE_WITHOUT_FEATURES = 72,
	HEADER_SIZE = 104,
	SECTION_SIZE = 16,
	BUILD_ID_FIELD_SIZE = 24,
	UPDATE_OF_NAME = 2,
};

struct file_range {
	uint64_t offset, size;
};

struct file_header {
	uint64_t attr_stride;
	struct file_range attrs, data;
	uint64_t features[FEATURE_BITS / 64];
};

/* Takes a string that follows its 32-bit length. NULL if it is empty or missing. */
static const char *take_text(struct perf *perf, struct cursor *bytes)
{
	struct cursor text = cursor_part(bytes, cursor_u32(bytes));
	size_t length = text.size ? strnlen((const char *)text.data, text.size) : 0;

	return length ? arena_copy(&perf->recording->arena, text.data, length) : NULL;
}

static void read_command(struct perf *perf, struct cursor *bytes)
{
	text_buffer command = { 0 };
	VEC(const char *) words = { 0 };

	for (uint32_t left = cursor_u32(bytes); left && !bytes->overrun; left--) {
		const char *word = take_text(perf, bytes);

		vec_push(&words, word ? word : "");
		if (word)
			text_printf(&command, "%s%s", command.count ? " " : "", word);
	}
	if (command.count)
		perf->recording->info.command = text_finish(&command, &perf->recording->arena);
	perf_parse_command(&perf->run, words.items, words.count);
	vec_free(&words);
}

static void read_event_names(struct perf *perf, struct cursor *bytes)
{
	uint32_t count = cursor_u32(bytes);
	uint32_t attr_size = cursor_u32(bytes);

	for (size_t i = 0; i < count && i < perf->attrs.all.count && !bytes->overrun; i++) {
		cursor_take(bytes, attr_size);

		uint32_t ids = cursor_u32(bytes);
		perf->attrs.all.items[i]->name = take_text(perf, bytes);
		cursor_take_array(bytes, ids, 8);
	}
}

static void read_build_id(struct perf *perf, struct record record)
{
	struct machine *machine = &perf->recording->info.machine;
	struct cursor body = record_body(record);
	struct recorded_object object = { .build_id.size = sizeof(object.build_id.bytes) };

	cursor_u32(&body); /* the pid of a guest */

	const uint8_t *id = cursor_take(&body, BUILD_ID_FIELD_SIZE);
	const char *path = cursor_string(&body);
	if (body.overrun)
		return;
	if (record.misc & MISC_BUILD_ID_SIZE)
		object.build_id.size =
			(uint8_t)min_u64(id[object.build_id.size], object.build_id.size);
	memcpy(object.build_id.bytes, id, object.build_id.size);
	object.path = arena_strdup(&perf->recording->arena, path);
	vec_push(&machine->objects, object);

	/* With `perf record --vmlinux`, the kernel's entry has the name of that file. */
	bool is_module =
		strstr(path, ".ko") || (path[0] == '[' && !strstr(path, "kernel.kallsyms"));
	if ((record.misc & MISC_MODE_MASK) == MISC_KERNEL && !is_module)
		machine->kernel_build_id = object.build_id;
}

static void read_feature(struct perf *perf, uint64_t feature, struct cursor bytes)
{
	struct recording_info *info = &perf->recording->info;
	const char *version;
	uint64_t wall;

	switch (feature) {
	case FEATURE_BUILD_ID:
		while (cursor_left(&bytes) >= RECORD_HEADER_SIZE) {
			struct record record = record_at(bytes.data + bytes.position, bytes.swap);

			if (record.size < RECORD_HEADER_SIZE || !cursor_take(&bytes, record.size))
				break;
			read_build_id(perf, record);
		}
		break;
	case FEATURE_HOSTNAME:
		info->machine.hostname = take_text(perf, &bytes);
		break;
	case FEATURE_OSRELEASE:
		info->machine.release = take_text(perf, &bytes);
		break;
	case FEATURE_ARCH:
		info->machine.arch = take_text(perf, &bytes);
		break;
	case FEATURE_VERSION:
		version = take_text(perf, &bytes);
		if (version)
			info->recorder = arena_printf(&perf->recording->arena, "perf %s", version);
		break;
	case FEATURE_NRCPUS:
		cursor_u32(&bytes); /* possible CPUs; the online CPUs follow */
		info->cpus = (unsigned)min_u64(cursor_u32(&bytes), MAX_CPUS);
		break;
	case FEATURE_CMDLINE:
		read_command(perf, &bytes);
		break;
	case FEATURE_EVENT_DESC:
		read_event_names(perf, &bytes);
		break;
	case FEATURE_SAMPLE_TIME:
		perf->run_start = cursor_u64(&bytes);
		break;
	case FEATURE_DIR_FORMAT:
		perf->has_data_files = cursor_u64(&bytes) == 1;
		break;
	case FEATURE_CLOCK_DATA:
		cursor_take(&bytes, 8); /* the version and the clock's id */
		wall = cursor_u64(&bytes);
		info->wall_offset = (int64_t)(wall - cursor_u64(&bytes));
		info->has_wall_clock = !bytes.overrun;
		break;
	default:
		simpleperf_read_feature(perf, feature, &bytes);
	}
}

/* Other sections are never loaded, since they can be large. */
static bool is_wanted(unsigned feature)
{
	const uint64_t wanted = BIT(FEATURE_BUILD_ID) | BIT(FEATURE_HOSTNAME) |
				BIT(FEATURE_OSRELEASE) | BIT(FEATURE_ARCH) | BIT(FEATURE_VERSION) |
				BIT(FEATURE_NRCPUS) | BIT(FEATURE_CMDLINE) |
				BIT(FEATURE_EVENT_DESC) | BIT(FEATURE_SAMPLE_TIME) |
				BIT(FEATURE_DIR_FORMAT) | BIT(FEATURE_CLOCK_DATA);

	if (feature < 64)
		return wanted & BIT(feature);
	return feature == FEATURE_SIMPLEPERF_FILES || feature == FEATURE_SIMPLEPERF_FILES2 ||
	       feature == FEATURE_SIMPLEPERF_META_INFO;
}

static struct file_range take_section(struct cursor *cursor)
{
	uint64_t offset = cursor_u64(cursor);

	return (struct file_range){ offset, cursor_u64(cursor) };
}

static bool is_inside(struct file_range section, const struct byte_source *source)
{
	return add_u64(section.offset, section.size) <= source->size;
}

/* Keeps the descriptions before any damage. perf_check_formats() reports those that are missing. */
struct error *perf_read_tracing_data(struct perf *perf, const struct byte_source *source,
				     uint64_t offset, uint64_t size)
{
	struct scanner scanner = scanner_over(source, offset, size, perf->swap);

	tracepoints_read_preamble(&scanner);
	tracepoints_read_all(&perf->recording->tracepoints, &scanner);
	return scanner_close(&scanner, NULL);
}

static struct error *add_attr(struct perf *perf, uint64_t offset, struct cursor attr,
			      struct cursor ids)
{
	return error_wrap(attrs_add(&perf->attrs, attr, ids), "%s: offset 0x%" PRIx64,
			  perf->recording->source.path, offset);
}

static struct error *read_attr_entry(struct perf *perf, uint64_t offset, struct cursor entry,
				     uint64_t *id_bytes)
{
	const struct byte_source *source = &perf->recording->source;
	struct cursor attr = cursor_part(&entry, entry.size - SECTION_SIZE);
	struct file_range section = take_section(&entry);

	/* Bound the total size of the id lists: overlapping lists could make a small file slow. */
	*id_bytes = add_u64(*id_bytes, section.size);
	if (!is_inside(section, source) || *id_bytes > source->size)
		return error_at(source->path, offset, "an event's ids lie outside the file");

	struct scanner scanner = scanner_over(source, section.offset, section.size, perf->swap);
	struct cursor ids = scanner_take(&scanner, section.size);
	return scanner_close(&scanner, add_attr(perf, offset, attr, ids));
}

static struct error *read_attrs(struct perf *perf, const struct file_header *header)
{
	const struct byte_source *source = &perf->recording->source;

	if (header->attr_stride <= SECTION_SIZE || header->attr_stride > header->attrs.size)
		return error_at(source->path, 16, "the header lists no recorded events");
	if (!is_inside(header->attrs, source))
		return error_at(source->path, source->size,
				"the file ends before its list of recorded events does");

	struct scanner scanner =
		scanner_over(source, header->attrs.offset, header->attrs.size, perf->swap);
	struct error *error = NULL;
	uint64_t id_bytes = 0;
	while (!error && scanner_left(&scanner) >= header->attr_stride) {
		uint64_t offset = scanner.position;
		struct cursor entry = scanner_take(&scanner, header->attr_stride);

		if (entry.overrun)
			break;
		error = read_attr_entry(perf, offset, entry, &id_bytes);
	}
	return scanner_close(&scanner, error);
}

static struct error *read_feature_section(struct perf *perf, const struct byte_source *source,
					  unsigned feature, struct file_range section)
{
	if (!is_inside(section, source) && feature == FEATURE_TRACING_DATA)
		recording_truncate(perf->recording, "the sections after the events are cut short");
	else if (!is_inside(section, source) && !perf->recording->info.truncated)
		strlist_add(&perf->recording->info.warnings,
			    "a section that describes the host or the recorder is cut short or "
			    "damaged; no events are missing");
	/* Later pieces repeat the first one's sections, except for the build ids. */
	if (perf->parts.count > 1 && feature != FEATURE_BUILD_ID)
		return NULL;
	if (feature == FEATURE_TRACING_DATA)
		return perf_read_tracing_data(perf, source, section.offset, section.size);
	if (!is_wanted(feature))
		return NULL;

	struct scanner scanner = scanner_over(source, section.offset, section.size, perf->swap);
	read_feature(perf, feature, scanner_take(&scanner, scanner_left(&scanner)));
	return scanner_close(&scanner, NULL);
}

static struct error *read_features(struct perf *perf, const struct byte_source *source,
				   const struct file_header *header, uint64_t table)
{
	struct scanner scanner = scanner_over(source, table, UINT64_MAX, perf->swap);
	struct error *error = NULL;

	for (unsigned feature = 0; feature < FEATURE_BITS && !error; feature++) {
		if (!(header->features[feature / 64] >> feature % 64 & 1))
			continue;

		struct cursor entry = scanner_take(&scanner, SECTION_SIZE);
		error = read_feature_section(perf, source, feature,
					     entry.overrun ? (struct file_range){ UINT64_MAX, 0 }
							   : take_section(&entry));
	}
	return scanner_close(&scanner, error);
}

static struct error *read_file(struct perf *perf, const struct file_header *header,
			       struct perf_part *part)
{
	uint64_t size = part->source->size, end = add_u64(header->data.offset, header->data.size);

	if (perf->parts.count == 1)
		TRY(read_attrs(perf, header));

	/* A data size of 0 means a killed recorder, unless a valid feature table follows. */
	struct scanner scanner =
		scanner_over(part->source, header->data.offset, SECTION_SIZE, perf->swap);
	struct cursor entry = scanner_take(&scanner, SECTION_SIZE);
	struct file_range first = take_section(&entry);
	bool killed = !header->data.size &&
		      (first.offset <= header->data.offset || !is_inside(first, part->source));

	TRY(scanner_close(&scanner, NULL));
	part->start = min_u64(header->data.offset, size);
	part->end = killed ? size : min_u64(end, size);
	part->cut_short = killed || end > size;
	if (killed)
		recording_truncate(perf->recording, "the recorder did not finish the file");
	else if (part->cut_short)
		recording_truncate(perf->recording,
				   "the file is cut short: "
				   "it has %" PRIu64 " of over %" PRIu64 " bytes",
				   size, end);
	return part->cut_short ? NULL : read_features(perf, part->source, header, end);
}

/*
 * The bitmap is an array of the recorder's longs, so a 32-bit big-endian recorder swaps the halves
 * of our words. Every recorder writes the host name, and that bit shows the swap.
 */
static void take_feature_bits(struct cursor *cursor, uint64_t features[FEATURE_BITS / 64])
{
	for (size_t i = 0; i < FEATURE_BITS / 64; i++)
		features[i] = cursor_u64(cursor);

	bool halves_swapped = cursor->swap != HOST_IS_BIG_ENDIAN &&
			      !(features[0] & BIT(FEATURE_HOSTNAME)) &&
			      features[0] & BIT(32 + FEATURE_HOSTNAME);
	for (size_t i = 0; i < FEATURE_BITS / 64 && halves_swapped; i++)
		features[i] = features[i] << 32 | features[i] >> 32;
}

static struct error *read_file_header(struct perf *perf, const struct byte_source *source,
				      struct file_header *header)
{
	struct scanner scanner = scanner_over(source, 0, HEADER_SIZE, false);
	struct cursor magic = scanner_take(&scanner, 8);

	perf->recording->info.machine.big_endian = cursor_u8(&magic) != 'P';
	perf->swap = scanner.swap = perf->recording->info.machine.big_endian != HOST_IS_BIG_ENDIAN;

	uint64_t size = scanner_u64(&scanner);
	/* Version 1 wrote its magic as text, so only the size shows the byte order. */
	if (size > UINT32_MAX && __builtin_bswap64(size) <= HEADER_SIZE) {
		size = __builtin_bswap64(size);
		perf->swap = scanner.swap = !perf->swap;
		perf->recording->info.machine.big_endian = perf->swap != HOST_IS_BIG_ENDIAN;
	}
	perf->is_pipe = size == PIPE_HEADER_SIZE;
	if (scanner_ok(&scanner) && !perf->is_pipe && size < HEADER_SIZE_WITHOUT_FEATURES)
		return scanner_close(&scanner,
				     error_at(source->path, 8,
					      "no perf.data header has %" PRIu64 " bytes", size));

	struct cursor rest = scanner_take(&scanner, min_u64(size, HEADER_SIZE) - PIPE_HEADER_SIZE);
	header->attr_stride = cursor_u64(&rest);
	header->attrs = take_section(&rest);
	header->data = take_section(&rest);
	take_section(&rest); /* names of events, unused since 2013 */
	take_feature_bits(&rest, header->features);
	return scanner_finish(&scanner, "perf.data header");
}

static void update_event(struct perf *perf, struct cursor body)
{
	uint64_t what = cursor_u64(&body);
	struct attr *attr = map_get(&perf->attrs.by_id, cursor_u64(&body), 0);

	if (what == UPDATE_OF_NAME && attr && !attr->name)
		attr->name = arena_strdup(&perf->recording->arena, cursor_string(&body));
}

static struct error *read_attr_record(struct perf *perf, uint64_t offset, struct cursor body)
{
	struct cursor start = body;

	cursor_u32(&start);

	uint32_t size = cursor_u32(&start);
	struct cursor attr = cursor_part(&body, size ? size : 64);
	return add_attr(perf, offset, attr, cursor_part(&body, cursor_left(&body)));
}

bool is_header_record(uint32_t type)
{
	return type == RECORD_ATTR || type == RECORD_TRACING_DATA || type == RECORD_BUILD_ID ||
	       type == RECORD_EVENT_UPDATE || type == RECORD_FEATURE ||
	       type == RECORD_SIMPLEPERF_TRACING_DATA || type == RECORD_SIMPLEPERF_KALLSYMS ||
	       type == RECORD_SIMPLEPERF_SPLIT || type == RECORD_SIMPLEPERF_SPLIT_END;
}

struct error *perf_read_header_record(struct perf *perf, const struct perf_part *part,
				      uint64_t offset, struct record record)
{
	struct cursor body = record_body(record);
	uint64_t attached = record_attachment_size(record);
	uint64_t feature;

	switch (record.type) {
	case RECORD_ATTR:
		return read_attr_record(perf, offset, body);
	case RECORD_TRACING_DATA:
	case RECORD_SIMPLEPERF_TRACING_DATA:
		return perf_read_tracing_data(perf, part->source,
					      offset + (attached ? record.size : 12),
					      attached ? attached : record.size);
	case RECORD_SIMPLEPERF_KALLSYMS:
	case RECORD_SIMPLEPERF_SPLIT:
	case RECORD_SIMPLEPERF_SPLIT_END:
		return simpleperf_read_record(perf, record);
	case RECORD_BUILD_ID:
		read_build_id(perf, record);
		break;
	case RECORD_EVENT_UPDATE:
		update_event(perf, body);
		break;
	case RECORD_FEATURE:
		feature = cursor_u64(&body);
		read_feature(perf, feature, cursor_part(&body, cursor_left(&body)));
		break;
	}
	return NULL;
}

/* Reads the header records that open a pipe-mode stream, and starts the part after them. */
static struct error *read_opening_records(struct perf *perf, struct perf_part *part)
{
	struct scanner scanner =
		scanner_over(part->source, part->start, part->end - part->start, perf->swap);
	struct error *error = NULL;
	struct record record;

	while (!error && perf_scan_record(&scanner, &record) && is_header_record(record.type)) {
		error = perf_read_header_record(perf, part, part->start, record);
		scanner_skip(&scanner, record_attachment_size(record));
		if (scanner_ok(&scanner))
			part->start = scanner.position;
	}
	return scanner_close(&scanner, error);
}

struct error *perf_read_header(struct perf *perf, struct byte_source *source)
{
	struct perf_part *part = NEW(struct perf_part);
	struct file_header header = { 0 };

	vec_push(&perf->parts, part);
	part->source = source;
	TRY(read_file_header(perf, source, &header));
	if (!perf->is_pipe)
		return read_file(perf, &header, part);

	recording_add_variant(perf->recording, "pipe mode");
	part->start = PIPE_HEADER_SIZE;
	part->end = part->source->size;
	part->cut_short = perf->recording->info.truncated;
	TRY(read_opening_records(perf, part));
	return perf->attrs.all.count ? NULL
				     : error_at(part->source->path, part->start,
						"the stream does not say which events it holds");
}

/* Version 7 is a chain of option sections, whose options point to the other sections. */
#include <inttypes.h>

#include "formats/tracedat/header.h"

enum {
	SECTION_HEADER_SIZE = 16,
	SECTION_IS_COMPRESSED = 1,
	MOST_OPTION_SECTIONS = 4 * MOST_BUFFERS,
};

struct reading {
	struct tracedat *file;
	uint32_t sections_read; /* by BIT(option): each counts once, however often it is named */
	uint64_t unpacked;
};

/* A section's content: a range of the file, or what that unpacks to. */
struct content {
	struct source unpacked;
	struct scanner scanner;
};

/* `found` is false unless a section with this id starts there. It may be cut short. */
static struct error *find_section(const struct tracedat *file, uint64_t offset, unsigned id,
				  struct stored *section, bool *found)
{
	struct scanner scanner =
		scanner_over(&file->recording->source, offset, SECTION_HEADER_SIZE, file->swap);

	*found = scanner_u16(&scanner) == id;
	section->compressed = scanner_u16(&scanner) & SECTION_IS_COMPRESSED;
	scanner_u32(&scanner); /* its name */
	section->size = scanner_u64(&scanner);
	section->offset = scanner.position;
	*found = *found && scanner_ok(&scanner);
	return scanner_close(&scanner, NULL);
}

static bool is_whole(const struct tracedat *file, struct stored section)
{
	return add_u64(section.offset, section.size) <= file->recording->source.size;
}

static struct error *open_content(struct reading *reading, struct stored section,
				  struct content *content)
{
	const struct recording *recording = reading->file->recording;
	struct unpacker unpacker = { 0 };
	bool swap = reading->file->swap;

	*content = (struct content){ .scanner = scanner_over(&recording->source, section.offset,
							     section.size, swap) };
	if (!section.compressed)
		return NULL;

	struct error *error = tracedat_unpack(reading->file, section, &unpacker);
	content->unpacked = (struct source){ .path = recording->source.path,
					     .size = unpacker.block.count,
					     .memory = unpacker.block };
	content->scanner = scanner_over(&content->unpacked, 0, UINT64_MAX, swap);
	unpacker.block.items = NULL;
	unpacker_free(&unpacker);
	reading->unpacked += content->unpacked.size;
	return error ? error
		     : unpack_check_ratio(recording->source.path, recording->facts.size,
					  reading->unpacked);
}

static struct error *close_content(struct content *content, struct stored section,
				   struct error *error)
{
	if (!error && content->scanner.overrun)
		error = error_at(content->scanner.source->path, section.offset,
				 "a section of the header is damaged");
	error = scanner_close(&content->scanner, error);
	source_close(&content->unpacked);
	return error;
}

static void read_metadata(struct tracedat *file, unsigned option, struct scanner *scanner)
{
	struct tracepoints *tracepoints = &file->recording->tracepoints;

	if (option == OPTION_HEADER_INFO)
		tracepoints_read_page_headers(tracepoints, scanner);
	else if (option == OPTION_FTRACE_EVENTS)
		tracepoints_read_system(tracepoints, scanner, "ftrace");
	else if (option == OPTION_EVENT_FORMATS)
		tracepoints_read_systems(tracepoints, scanner);
	else
		tracedat_read_task_names(file, scanner_take(scanner, scanner_u64(scanner)));
}

static struct error *read_section(struct reading *reading, unsigned option, uint64_t offset)
{
	struct tracedat *file = reading->file;
	struct content content;
	struct stored section;
	bool found;

	if (reading->sections_read & BIT(option))
		return NULL;
	reading->sections_read |= (uint32_t)BIT(option);
	TRY(find_section(file, offset, option, &section, &found));
	if (!found || !is_whole(file, section)) {
		recording_truncate(file->recording,
				   "the section at offset 0x%" PRIx64 " is cut short or damaged",
				   offset);
		return NULL;
	}
	if (option == OPTION_KALLSYMS) {
		file->kallsyms = section;
		return NULL;
	}

	struct error *error = open_content(reading, section, &content);
	if (!error)
		read_metadata(file, option, &content.scanner);
	return close_content(&content, section, error);
}

static struct error *read_buffer(struct tracedat *file, struct cursor bytes)
{
	uint64_t offset = cursor_u64(&bytes);
	struct buffer buffer = { .name = cursor_string(&bytes) };
	const char *clock = cursor_string(&bytes);
	struct stored section;
	bool found;

	buffer.clock = tracedat_active_clock(file, cursor_over(clock, strlen(clock), false));
	buffer.page_size = cursor_u32(&bytes);
	TRY(find_section(file, offset, OPTION_BUFFER, &section, &found));
	buffer.compressed = found ? section.compressed && file->codec : file->codec;
	TRY(tracedat_add_buffer(file, buffer));
	for (uint32_t left = cursor_u32(&bytes); left && !bytes.overrun; left--) {
		uint32_t cpu = cursor_u32(&bytes);

		offset = cursor_u64(&bytes);
		TRY(tracedat_add_ring(file, cpu, offset, cursor_u64(&bytes)));
	}
	if (bytes.overrun)
		recording_truncate(file->recording, "the list of a buffer's CPUs is damaged");
	return NULL;
}

static struct error *read_option(struct reading *reading, unsigned option, struct cursor bytes)
{
	switch (option) {
	case OPTION_HEADER_INFO:
	case OPTION_FTRACE_EVENTS:
	case OPTION_EVENT_FORMATS:
	case OPTION_KALLSYMS:
	case OPTION_CMDLINES:
		return read_section(reading, option, cursor_u64(&bytes));
	case OPTION_BUFFER:
		return read_buffer(reading->file, bytes);
	case OPTION_BUFFER_TEXT:
		return tracedat_is_latency_text(reading->file);
	default:
		tracedat_read_option(reading->file, option, bytes);
		return NULL;
	}
}

/* `next` becomes the offset of the next options, or 0. */
static struct error *read_options(struct reading *reading, struct stored section, uint64_t *next)
{
	struct content content;
	struct error *error = open_content(reading, section, &content);

	for (bool done = false; !error && !done;) {
		uint16_t option = scanner_u16(&content.scanner);
		struct cursor bytes = scanner_take(&content.scanner, scanner_u32(&content.scanner));

		done = option == OPTION_DONE || bytes.overrun;
		if (done)
			*next = cursor_u64(&bytes);
		else
			error = read_option(reading, option, bytes);
	}
	return close_content(&content, section, error);
}

static struct error *read_codec(struct tracedat *file, struct scanner *scanner)
{
	const char *name = scanner_string(scanner);

	if (text_equal(name, "zstd") || text_equal(name, "zlib")) {
		file->codec = text_equal(name, "zstd") ? CODEC_ZSTD : CODEC_ZLIB;
		recording_add_variant(file->recording, name);
	} else if (scanner_ok(scanner) && !text_equal(name, "none")) {
		return error_hint(error_at(scanner->source->path, 18,
					   "the compression '%s' is unknown", name),
				  "Run: trace-cmd convert --compression zstd -i FILE -o trace.dat");
	}
	scanner_string(scanner); /* the version of that library */
	return NULL;
}

struct error *tracedat_read_v7(struct tracedat *file, struct scanner *scanner)
{
	const char *path = file->recording->source.path;
	struct reading reading = { .file = file };
	uint64_t bytes_read = 0;

	TRY(read_codec(file, scanner));
	for (uint64_t next = scanner_u64(scanner), count = 0; next; count++) {
		struct stored section;
		bool found;

		TRY(find_section(file, next, OPTION_DONE, &section, &found));
		if (!found || !is_whole(file, section))
			return error_at(path, next, "the file's options are cut off or damaged");
		bytes_read += section.size;
		if (count == MOST_OPTION_SECTIONS || bytes_read > file->recording->source.size)
			return error_at(path, next, "the file's options go round in a circle");
		TRY(read_options(&reading, section, &next));
	}
	return NULL;
}

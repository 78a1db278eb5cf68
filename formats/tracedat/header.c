/*
 * Reads the header of a trace.dat, version 6 or 7: the tracepoint descriptions, kallsyms, task
 * names, options, and where each CPU's data lies.
 */
#include <inttypes.h>

#include "base/units.h"
#include "formats/tracedat/tracedat.h"

enum { MIN_PAGE_BYTES = 64 };

static struct error *add_buffer(struct tracedat *file, struct trace_buffer buffer)
{
	const char *path = file->recording->source.path;

	if (file->buffers.count == MAX_BUFFERS)
		return error_new("%s: has more instances than the limit of %d", path, MAX_BUFFERS);
	if (buffer.page_size < MIN_PAGE_BYTES || buffer.page_size > MAX_PAGE_BYTES)
		return error_new("%s: pages of %" PRIu32
				 " bytes are outside the limits of %d and %d",
				 path, buffer.page_size, MIN_PAGE_BYTES, MAX_PAGE_BYTES);
	buffer.name = arena_strdup(&file->recording->arena, buffer.name);
	vec_push(&file->buffers, buffer);
	return NULL;
}

/* Adds a ring to the last buffer. */
static struct error *add_ring(struct tracedat *file, uint32_t cpu, uint64_t offset, uint64_t size)
{
	if (cpu >= MAX_CPUS)
		return error_new("%s: has more CPUs than the limit of %d",
				 file->recording->source.path, MAX_CPUS);
	if (size)
		vec_push(&file->rings, { .buffer = (uint16_t)(file->buffers.count - 1),
					 .cpu = (uint16_t)cpu,
					 .offset = offset,
					 .size = size });
	return NULL;
}

static struct error *refuse_latency_text(const struct tracedat *file)
{
	return error_hint(error_new("%s: holds the text of a latency tracer, not events",
				    file->recording->source.path),
			  "Record without -p: trace-cmd record -e lock");
}

/* A section's content: a range of the file, or what that unpacks to. Any thread may call this. */
static struct error *open_section(const struct tracedat *file, struct stored_section section,
				  struct byte_source *content)
{
	const struct byte_source *source = &file->recording->source;

	*content = source_range(source, section.offset, section.size, source->path);
	if (!section.compressed)
		return NULL;

	CLEANUP(decompressor_free) struct decompressor decompressor = { 0 };
	struct scanner scanner = scanner_over(source, section.offset, section.size, file->swap);
	uint32_t stored_size = scanner_u32(&scanner), size = scanner_u32(&scanner);
	struct cursor stored = scanner_take(&scanner, stored_size);
	const char *problem = "cut short";

	if (size > MAX_METADATA_BYTES)
		problem = "over the size limit";
	else if (!file->codec)
		problem = "the file names no compression";
	else if (!stored.overrun)
		problem = decompress_block(&decompressor, file->codec, stored, size);
	TRY(scanner_close(&scanner, NULL));
	if (problem)
		return error_at(source->path, section.offset, "cannot unpack a section: %s",
				problem);
	*content = (struct byte_source){ source->path, size, .memory = decompressor.block };
	decompressor.block.items = NULL;
	return NULL;
}

/* saved_cmdlines: lines of "TID NAME". */
static void read_task_names(struct tracedat *file, struct cursor text)
{
	struct recording_info *info = &file->recording->info;
	char *lines = mem_copy(text.data, text.size), *rest = NULL;

	for (char *line = strtok_r(lines, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		uint64_t tid;
		const char *name = scan_decimal(line, 1, &tid);

		if (name && *name == ' ' && tid <= UINT32_MAX && !text_equal(name + 1, "<...>"))
			vec_push(&info->task_names,
				 { (uint32_t)tid, intern_text(info->names, name + 1)->id });
	}
	free(lines);
}

/* Version 6 is one sequence of parts, each preceded by its size. */

#define ACCEPT(scanner, label) scanner_accept(scanner, label, sizeof(label))

struct v6_instance {
	uint64_t offset;
	const char *name;
};

/* The scanner is just past the label "flyrecord". */
static struct error *v6_read_buffer(struct tracedat *file, struct scanner *scanner,
				    const char *name, uint32_t cpus, bool has_clock)
{
	TRY(add_buffer(file, (struct trace_buffer){ .name = name, .page_size = file->page_size }));
	for (uint32_t cpu = 0; cpu < cpus && scanner_ok(scanner); cpu++) {
		uint64_t offset = scanner_u64(scanner);

		TRY(add_ring(file, cpu, offset, scanner_u64(scanner)));
	}
	/* Some writers announce the clock and then leave it out. */
	if (has_clock && scanner_ok(scanner)) {
		uint64_t size = scanner_u64(scanner);

		if (size < file->page_size)
			vec_last(&file->buffers)->clock =
				tracedat_active_clock(file, scanner_take(scanner, size));
		scanner->overrun = false;
	}
	return NULL;
}

static struct error *v6_read_instance(struct tracedat *file, const struct v6_instance *instance,
				      uint32_t cpus, bool has_clock)
{
	struct scanner scanner =
		scanner_over(&file->recording->source, instance->offset, UINT64_MAX, file->swap);
	struct error *error = NULL;

	if (ACCEPT(&scanner, "flyrecord"))
		error = v6_read_buffer(file, &scanner, instance->name, cpus, has_clock);
	else
		scanner.overrun = true;
	if (scanner.overrun)
		recording_truncate(file->recording, "the instance '%s' is cut short or damaged",
				   instance->name);
	return scanner_close(&scanner, error);
}

static struct error *read_v6(struct tracedat *file, struct scanner *scanner)
{
	AUTO_VEC VEC(struct v6_instance) instances = { 0 };
	bool has_clock = false;

	tracepoints_read_all(&file->recording->tracepoints, scanner);
	file->kallsyms.offset = scanner->position;
	scanner_skip(scanner, scanner_u32(scanner));
	file->kallsyms.size = scanner->position - file->kallsyms.offset;
	scanner_skip(scanner, scanner_u32(scanner)); /* the formats of trace_printk() */
	read_task_names(file, scanner_take(scanner, scanner_u64(scanner)));

	const uint32_t cpus = scanner_u32(scanner);
	const bool has_options = ACCEPT(scanner, "options  ");
	for (uint16_t option; has_options && (option = scanner_u16(scanner)) != OPTION_DONE;) {
		struct cursor bytes = scanner_take(scanner, scanner_u32(scanner));

		has_clock |= option == OPTION_TRACECLOCK;
		if (option == OPTION_BUFFER) {
			uint64_t offset = cursor_u64(&bytes);

			vec_push(&instances, { offset, arena_strdup(&file->recording->arena,
								    cursor_string(&bytes)) });
		} else {
			tracedat_read_option(file, option, bytes);
		}
	}
	if (ACCEPT(scanner, "latency  "))
		return refuse_latency_text(file);
	scanner->overrun = !ACCEPT(scanner, "flyrecord");
	if (!scanner_ok(scanner))
		return NULL;
	TRY(v6_read_buffer(file, scanner, "", cpus, has_clock));
	file->recording->info.cpus = cpus;
	if (file->buffers.items[0].clock)
		file->clock = file->buffers.items[0].clock;
	vec_each(instance, &instances)
		if (scanner_ok(scanner))
			TRY(v6_read_instance(file, instance, cpus, has_clock));
	return NULL;
}

/* Version 7 is a chain of option sections, whose options point to the other sections. */

enum {
	SECTION_HEADER_SIZE = 16,
	SECTION_IS_COMPRESSED = 1,
	MAX_SECTIONS = 4 * MAX_BUFFERS,
};

struct v7_reader {
	struct tracedat *file;
	uint32_t sections_read; /* by BIT(option), so that each section is read only once */
	uint64_t decompressed;
	uint64_t next_options; /* the offset of the next option section, or 0 */
	uint64_t last_buffer;  /* the offset of the last section named by a BUFFER option */
};

struct v7_section {
	bool found; /* its header is in the file; the rest may not be */
	uint16_t id;
	struct stored_section stored;
};

static struct error *find_section(const struct tracedat *file, uint64_t offset,
				  struct v7_section *section)
{
	struct scanner scanner =
		scanner_over(&file->recording->source, offset, SECTION_HEADER_SIZE, file->swap);

	section->id = scanner_u16(&scanner);
	section->stored.compressed = scanner_u16(&scanner) & SECTION_IS_COMPRESSED;
	scanner_u32(&scanner); /* its name */
	section->stored.size = scanner_u64(&scanner);
	section->stored.offset = scanner.position;
	section->found = scanner_ok(&scanner);
	return scanner_close(&scanner, NULL);
}

static uint64_t end_of(struct v7_section section)
{
	return add_u64(section.stored.offset, section.stored.size);
}

static bool is_whole(const struct tracedat *file, struct v7_section section, unsigned id)
{
	return section.found && section.id == id && end_of(section) <= file->recording->source.size;
}

static struct error *v7_read_options(struct v7_reader *reader, struct scanner *scanner);

/* Reads a whole section of options or of metadata. */
static struct error *read_content(struct v7_reader *reader, struct v7_section section)
{
	struct tracedat *file = reader->file;
	struct recording *recording = file->recording;
	CLEANUP(source_close) struct byte_source content = { 0 };
	struct error *error = NULL;

	TRY(open_section(file, section.stored, &content));
	reader->decompressed += section.stored.compressed ? content.size : 0;
	TRY(decompress_check_ratio(content.path, recording->info.size, reader->decompressed));

	struct scanner scanner = scanner_over(&content, 0, content.size, file->swap);
	if (section.id == OPTION_DONE)
		error = v7_read_options(reader, &scanner);
	else if (section.id == OPTION_HEADER_INFO)
		tracepoints_read_page_headers(&recording->tracepoints, &scanner);
	else if (section.id == OPTION_FTRACE_EVENTS)
		tracepoints_read_system(&recording->tracepoints, &scanner, "ftrace");
	else if (section.id == OPTION_EVENT_FORMATS)
		tracepoints_read_systems(&recording->tracepoints, &scanner);
	else
		read_task_names(file, scanner_take(&scanner, scanner_u64(&scanner)));
	if (!error && scanner.overrun)
		error = error_at(content.path, section.stored.offset,
				 "a section of the header is damaged");
	return scanner_close(&scanner, error);
}

static struct error *read_section(struct v7_reader *reader, unsigned option, uint64_t offset)
{
	struct tracedat *file = reader->file;
	struct v7_section section;

	if (reader->sections_read & BIT(option))
		return NULL;
	reader->sections_read |= (uint32_t)BIT(option);
	TRY(find_section(file, offset, &section));
	if (is_whole(file, section, option) && option == OPTION_KALLSYMS)
		file->kallsyms = section.stored;
	else if (is_whole(file, section, option))
		return read_content(reader, section);
	else if (option == OPTION_KALLSYMS || option == OPTION_CMDLINES)
		strlist_add(&file->recording->info.warnings,
			    "the names of %s are cut short or damaged",
			    option == OPTION_KALLSYMS ? "the kernel's symbols" : "tasks");
	else
		recording_truncate(file->recording,
				   "the section at offset 0x%" PRIx64 " is cut short or damaged",
				   offset);
	return NULL;
}

static struct error *v7_read_buffer(struct v7_reader *reader, struct cursor bytes)
{
	struct tracedat *file = reader->file;
	uint64_t offset = cursor_u64(&bytes);
	struct trace_buffer buffer = { .name = cursor_string(&bytes) };
	const char *clock = cursor_string(&bytes);
	struct v7_section section;

	reader->last_buffer = max_u64(reader->last_buffer, offset);
	buffer.clock = tracedat_active_clock(file, cursor_over(clock, strlen(clock), false));
	buffer.page_size = cursor_u32(&bytes);
	TRY(find_section(file, offset, &section));
	buffer.compressed = file->codec && (!section.found || section.stored.compressed);
	TRY(add_buffer(file, buffer));
	for (uint32_t left = cursor_u32(&bytes); left && !bytes.overrun; left--) {
		uint32_t cpu = cursor_u32(&bytes);

		offset = cursor_u64(&bytes);
		TRY(add_ring(file, cpu, offset, cursor_u64(&bytes)));
	}
	if (bytes.overrun)
		recording_truncate(file->recording, "the list of a buffer's CPUs is damaged");
	return NULL;
}

static bool points_to_metadata(unsigned option)
{
	return (option >= OPTION_HEADER_INFO && option <= OPTION_KALLSYMS) ||
	       option == OPTION_CMDLINES;
}

static struct error *v7_read_options(struct v7_reader *reader, struct scanner *scanner)
{
	for (;;) {
		uint16_t option = scanner_u16(scanner);
		struct cursor bytes = scanner_take(scanner, scanner_u32(scanner));

		if (option == OPTION_DONE || bytes.overrun) {
			reader->next_options = cursor_u64(&bytes);
			return NULL;
		}
		if (option == OPTION_BUFFER_TEXT)
			return refuse_latency_text(reader->file);
		if (points_to_metadata(option))
			TRY(read_section(reader, option, cursor_u64(&bytes)));
		else if (option == OPTION_BUFFER)
			TRY(v7_read_buffer(reader, bytes));
		else
			tracedat_read_option(reader->file, option, bytes);
	}
}

/* Follows the chain of option sections. Leaves `next_options` at the first broken link, or 0. */
static struct error *follow_options(struct v7_reader *reader)
{
	const struct byte_source *source = &reader->file->recording->source;
	uint64_t bytes_read = 0;

	for (size_t count = 0; reader->next_options; count++) {
		struct v7_section section;

		TRY(find_section(reader->file, reader->next_options, &section));
		if (!is_whole(reader->file, section, OPTION_DONE))
			break;
		bytes_read += section.stored.size;
		if (count == MAX_SECTIONS || bytes_read > source->size)
			return error_at(source->path, reader->next_options,
					"the file's option sections form a cycle");
		TRY(read_content(reader, section));
	}
	return NULL;
}

/* A compressed ring is a count of blocks, each preceded by its two sizes. */
static void skip_compressed_ring(struct scanner *scanner)
{
	for (uint32_t left = scanner_u32(scanner); left && scanner_ok(scanner); left--) {
		uint32_t stored_size = scanner_u32(scanner);

		scanner_skip(scanner, stored_size ? stored_size + UINT64_C(4) : UINT64_MAX);
	}
}

/* An uncompressed ring ends where the time goes backwards. */
static void skip_plain_ring(struct scanner *scanner, uint32_t page_size)
{
	for (uint64_t last = 0; scanner_ok(scanner);) {
		struct cursor page = scanner_peek(scanner, 8);
		uint64_t time = cursor_u64(&page);

		if (time < last)
			return;
		last = time;
		scanner_skip(scanner, page_size);
	}
}

static struct error *find_rings(struct tracedat *file, struct scanner *scanner, bool compressed)
{
	uint32_t page_size = file->page_size;

	for (uint32_t cpu = 0; cpu < MAX_CPUS; cpu++) {
		scanner_skip(scanner, (page_size - scanner->position % page_size) % page_size);
		if (!scanner_ok(scanner) || !scanner_left(scanner))
			break;

		uint64_t start = scanner->position;
		if (compressed)
			skip_compressed_ring(scanner);
		else
			skip_plain_ring(scanner, page_size);

		/* A ring that overruns is cut short only if its section ends with the file. */
		bool is_whole = scanner_ok(scanner) || scanner->end < scanner->source->size;
		uint64_t end = scanner_ok(scanner) ? scanner->position : scanner->end;
		TRY(add_ring(file, cpu, start, is_whole ? end - start : UINT64_MAX));
	}
	return NULL;
}

/*
 * Version 7 lists a buffer's CPUs after their data, so a truncated file loses the list. The rings
 * lie one after another, each starting on a page boundary, so they can be found again.
 */
static struct error *recover_buffer(struct tracedat *file, struct stored_section section)
{
	struct recording *recording = file->recording;
	struct trace_buffer buffer = { .name = file->buffers.count ? "unnamed" : "",
				       .page_size = file->page_size,
				       .compressed = section.compressed && file->codec };

	TRY(add_buffer(file, buffer));
	strlist_add(&recording->info.warnings,
		    "the list of CPUs was cut off with the end of the file: "
		    "the remaining CPUs are numbered in file order");

	/* The size is filled in last, so a writer that was stopped leaves 0. */
	struct scanner scanner = scanner_over(&recording->source, section.offset,
					      section.size ? section.size : UINT64_MAX, file->swap);
	return scanner_close(&scanner, find_rings(file, &scanner, buffer.compressed));
}

/* Walks the sections in file order, to find those that no surviving option points to. */
static struct error *recover_sections(struct v7_reader *reader, uint64_t offset)
{
	for (size_t count = 0; count < MAX_SECTIONS; count++) {
		struct v7_section section;

		TRY(find_section(reader->file, offset, &section));
		if (!section.found)
			break;
		if (points_to_metadata(section.id))
			TRY(read_section(reader, section.id, offset));
		if (section.id == OPTION_BUFFER && offset > reader->last_buffer)
			return recover_buffer(reader->file, section.stored);
		offset = end_of(section);
	}
	return NULL;
}

static struct error *read_v7(struct tracedat *file, struct scanner *scanner)
{
	const struct byte_source *source = &file->recording->source;
	struct v7_reader reader = { .file = file };
	const char *codec = scanner_string(scanner);

	if (text_equal(codec, "zstd") || text_equal(codec, "zlib")) {
		file->codec = text_equal(codec, "zstd") ? CODEC_ZSTD : CODEC_ZLIB;
		recording_add_variant(file->recording, codec);
	} else if (scanner_ok(scanner) && !text_equal(codec, "none")) {
		return error_hint(error_at(scanner->source->path, 18,
					   "the compression '%s' is unknown", codec),
				  "Run: trace-cmd convert --compression zstd -i FILE -o trace.dat");
	}
	scanner_string(scanner); /* the version of the compression library */
	reader.next_options = scanner_u64(scanner);
	TRY(follow_options(&reader));
	if (!scanner_ok(scanner) || (!reader.next_options && file->buffers.count))
		return NULL;
	recording_truncate(file->recording,
			   "the file is cut short, or its last options are damaged");
	TRY(recover_sections(&reader, scanner->position));
	return file->buffers.count ? NULL
				   : error_at(source->path, source->size,
					      "the file ends before its first events");
}

/* The stored kallsyms follows its 32-bit length. */
static struct error *read_kallsyms(void *context, text_buffer *text)
{
	const struct tracedat *file = context;
	const uint64_t last_text = file->recording->info.machine.anchor_address;
	CLEANUP(source_close) struct byte_source content = { 0 };

	TRY(open_section(file, file->kallsyms, &content));
	if (content.memory.count > 4) {
		/* Take over the unpacked megabytes, since touching as many again is slow. */
		*text = (text_buffer){ (char *)content.memory.items, content.memory.count - 4,
				       content.memory.capacity };
		memmove(text->items, text->items + 4, text->count);
		content.memory.items = NULL;
	} else {
		TRY(source_read_text(&content, 4, content.size, text));
	}
	if (last_text)
		tracedat_move_kallsyms(last_text, text);
	return NULL;
}

static struct error *read_version(struct tracedat *file, struct scanner *scanner)
{
	struct recording *recording = file->recording;
	struct tracing_preamble preamble = tracepoints_read_preamble(scanner);

	file->swap = scanner->swap;
	file->page_size = preamble.page_size;
	file->long_size = preamble.long_size == 4 ? 4 : 8;
	recording->info.machine.big_endian = preamble.big_endian;
	if (!scanner_ok(scanner))
		return NULL;
	if (preamble.version != 6 && preamble.version != 7)
		return error_hint(error_at(recording->source.path, 10,
					   "trace.dat version %u is unknown; 6 and 7 can be read",
					   preamble.version),
				  "Run: trace-cmd convert --file-version 7 -i FILE -o trace.dat");
	recording_add_variant(recording, preamble.version == 6 ? "version 6" : "version 7");
	return (preamble.version == 6 ? read_v6 : read_v7)(file, scanner);
}

struct error *tracedat_read_header(struct tracedat *file)
{
	struct recording *recording = file->recording;
	struct machine *machine = &recording->info.machine;
	struct scanner scanner = scanner_over(&recording->source, 0, UINT64_MAX, false);
	struct error *error = read_version(file, &scanner);

	TRY(error ? scanner_close(&scanner, error) : scanner_finish(&scanner, "trace.dat header"));
	if (recording->tracepoints.long_size)
		file->long_size = recording->tracepoints.long_size;
	machine->pointer_size = file->long_size;
	if (file->kallsyms.size > 4) {
		machine->read_kallsyms = read_kallsyms;
		machine->kallsyms_context = file;
	}
	vec_each(buffer, &file->buffers)
		buffer->clock = buffer->clock ? buffer->clock : file->clock;
	return NULL;
}

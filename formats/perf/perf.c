/*
 * Opens a perf.data, and finds the parts that hold its records: the data section, the data.N files
 * of a directory, or a spool of decompressed records.
 */
#include <ctype.h>
#include <inttypes.h>
#include <libgen.h>

#include "formats/input_file.h"
#include "formats/perf/perf.h"

static struct error *open_kcore_kallsyms(const struct recording *recording,
					 struct byte_source *source)
{
	AUTO_FREE char *path = mem_printf("%s/kcore_dir/kallsyms", recording->folder);
	struct error *error = unpacked_open_file(recording->unpacked, path, source);

	source->path = recording->folder;
	return error;
}

static struct error *read_kallsyms(void *recording, text_buffer *text)
{
	CLEANUP(source_close) struct byte_source source = { 0 };

	TRY(open_kcore_kallsyms(recording, &source));
	return source_read_text(&source, 0, source.size, text);
}

static bool is_data_file(const char *name)
{
	return text_starts_with(name, "data.") && name[5] &&
	       !name[5 + strspn(name + 5, "0123456789")];
}

static struct error *add_data_file(struct perf *perf, const char *name)
{
	struct recording *recording = perf->recording;
	struct perf_part *part = NEW(struct perf_part);
	size_t expected = perf->parts.count - 1;

	if (strtoull(name + 5, NULL, 10) != expected)
		recording_truncate(recording, "the folder lacks the file data.%zu", expected);
	vec_push(&perf->parts, part);
	part->source = &part->own;
	TRY(unpacked_open_file(recording->unpacked,
			       arena_printf(&recording->arena, "%s/%s", recording->folder, name),
			       &part->own));
	part->end = part->own.size;
	part->cut_short = perf->parts.items[0]->cut_short;
	if (!recording->unpacked->is_archive)
		recording->info.size += part->own.size;
	return NULL;
}

static int compare_versions(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

static struct error *add_data_files(struct perf *perf)
{
	struct recording *recording = perf->recording;
	CLEANUP(strlist_free) struct strlist names = { 0 };

	TRY(unpacked_list(recording->unpacked, recording->folder, &names));
	vec_sort(&names.lines, compare_versions);
	vec_each(name, &names.lines)
		if (is_data_file(*name))
			TRY(add_data_file(perf, *name));
	if (recording->unpacked->is_cut && perf->has_data_files)
		recording_truncate(recording, "the folder's archive is cut short");
	return NULL;
}

static struct error *read_folder(struct perf *perf)
{
	struct recording *recording = perf->recording;
	const char *given = recording->source.path;

	/* A user who names `perf.data/data` means the directory. */
	if (!recording->folder && (perf->has_data_files || recording->unpacked->is_archive) &&
	    (text_equal(given, "data") || text_ends_with(given, "/data")))
		recording->folder = dirname(arena_strdup(&recording->arena, given));
	if (recording->folder) {
		CLEANUP(source_close) struct byte_source kallsyms = { 0 };
		struct error *absent = open_kcore_kallsyms(recording, &kallsyms);

		recording_add_variant(recording, "directory");
		if (!absent) {
			recording->info.machine.read_kallsyms = read_kallsyms;
			recording->info.machine.kallsyms_context = recording;
		}
		error_free(absent);
		TRY(add_data_files(perf));
	}
	if (perf->has_data_files && perf->parts.count == 1)
		return error_hint(error_new("%s: the events are in files named data.0, data.1 and "
					    "so on, which are missing",
					    recording->source.path),
				  "Copy the whole folder that `perf record --threads` made.");
	return NULL;
}

bool perf_scan_record(struct scanner *scanner, struct record *record)
{
	struct cursor bytes = scanner_peek(scanner, RECORD_HEADER_SIZE);

	if (bytes.overrun)
		return false;
	*record = record_at(bytes.data, scanner->swap);
	if (!record_is_plausible(*record))
		return false;
	bytes = scanner_take(scanner, record->size);
	record->bytes = bytes.data;
	return !bytes.overrun;
}

static bool is_text(struct cursor bytes)
{
	for (size_t i = 0; i < bytes.size; i++)
		if (!isprint(bytes.data[i]) && !isspace(bytes.data[i]))
			return false;
	return bytes.size >= RECORD_HEADER_SIZE;
}

struct error *perf_end_part(struct perf *perf, struct perf_part *part, uint64_t offset)
{
	struct scanner scanner = scanner_over(part->source, offset, part->end - offset, perf->swap);
	struct cursor rest =
		scanner_take(&scanner, min_u64(scanner_left(&scanner), MAX_RECORD_BYTES));

	/* `perf record -o - 2>&1` appends perf's closing messages to the stream. */
	if (offset < part->end && !(perf->is_pipe && is_text(rest))) {
		bool is_damaged = rest.size >= RECORD_HEADER_SIZE &&
				  !record_is_plausible(record_at(rest.data, perf->swap));

		part->cut_short = true;
		recording_truncate(perf->recording, "the record at offset 0x%" PRIx64 "%s%s %s",
				   offset, perf->recording->folder ? " of " : "",
				   perf->recording->folder ? part->source->path : "",
				   is_damaged ? "is damaged; what follows was not read"
					      : "is cut short");
	}
	part->end = offset;
	return scanner_close(&scanner, NULL);
}

/*
 * `perf record -z` writes one zstd stream in pieces, which end anywhere, even inside a record's
 * header. Plain records lie between the pieces, so only whole records may pass into the spool.
 */
struct record_decompression {
	struct perf *perf;
	struct scanner input;
	uint64_t offset;     /* of the record that is being read */
	struct cursor piece; /* the rest of that record, if it is compressed */
	bool in_piece;
	byte_list pending; /* an incomplete decompressed record */
	const char *damage;
};

/* Appends whole records to the output, and holds back an incomplete last record. */
static void decompress_piece(struct record_decompression *state, byte_list *output)
{
	const size_t start = output->count;

	bytes_append(output, state->pending.items, state->pending.count);

	const size_t before = output->count;
	const char *problem =
		decompress_step(&state->perf->decompressor, CODEC_ZSTD, &state->piece, output);
	state->in_piece = cursor_left(&state->piece) || output->count - before == PRODUCER_STEP;

	size_t end = start;
	while (output->count - end >= RECORD_HEADER_SIZE) {
		struct record record = record_at(output->items + end, state->perf->swap);

		if (!record_is_plausible(record))
			state->damage = "it does not hold records";
		if (state->damage || record.size > output->count - end)
			break;
		end += record.size;
	}
	state->pending.count = 0;
	bytes_append(&state->pending, output->items + end, output->count - end);
	output->count = end;
	state->damage = problem ? problem : state->damage;
}

/* Returns false if no whole record is left. */
static bool take_record(struct record_decompression *state, byte_list *output)
{
	struct record record;

	state->offset = state->input.position;
	if (!perf_scan_record(&state->input, &record))
		return false;
	if (record.type == RECORD_COMPRESSED || record.type == RECORD_COMPRESSED2) {
		state->piece = record_body(record);
		if (record.type == RECORD_COMPRESSED2)
			state->piece = cursor_part(&state->piece, cursor_u64(&state->piece));
		if (state->piece.overrun)
			state->damage = "it is longer than its record";
		state->in_piece = cursor_left(&state->piece);
		progress_report(&state->perf->recording->options.progress, "unpacking",
				state->offset, state->input.end);
	} else if (record.type == RECORD_AUXTRACE) {
		scanner_skip(&state->input, record_attachment_size(record));
	} else {
		bytes_append(output, record.bytes, record.size);

		struct cursor attachment =
			scanner_take(&state->input, record_attachment_size(record));
		bytes_append(output, attachment.data, attachment.size);
	}
	return scanner_ok(&state->input);
}

static struct error *produce_records(void *context, byte_list *output, bool *ended)
{
	struct record_decompression *state = context;
	const struct byte_source *spool = &state->perf->decompressed;

	TRY(decompress_check_ratio(spool->path, state->perf->recording->info.size, spool->size));
	if (state->in_piece)
		decompress_piece(state, output);
	else
		*ended = !take_record(state, output);
	*ended = *ended || state->damage;
	return NULL;
}

struct error *perf_decompress_part(struct perf *perf, struct perf_part *part)
{
	struct record_decompression state = {
		.perf = perf,
		.input = scanner_over(part->source, part->start, part->end - part->start,
				      perf->swap),
	};
	uint64_t start = perf->decompressed.size;

	perf->decompressed.path = perf->recording->source.path;

	struct error *error = scanner_close(&state.input, source_fill(&perf->decompressed,
								      perf->recording->options.jobs,
								      produce_records, &state));
	if (state.damage)
		recording_truncate(perf->recording,
				   "the compressed data at offset 0x%" PRIx64
				   " is damaged (%s); what follows was not read",
				   state.offset, state.damage);
	else if (state.pending.count)
		recording_truncate(perf->recording, "the compressed data ends inside a record");
	part->cut_short = part->cut_short || state.damage || state.pending.count;
	if (!error && !state.damage)
		error = perf_end_part(perf, part, state.offset);
	if (!perf->pieces.count || state.damage)
		decompressor_free(&perf->decompressor);
	vec_free(&state.pending);
	part->source = &perf->decompressed;
	part->start = start;
	part->end = perf->decompressed.size;
	recording_add_variant(perf->recording, "zstd records");
	return error;
}

static struct error *perf_open(struct recording *recording)
{
	struct perf *perf = NEW(struct perf);

	recording->state = perf;
	perf->recording = recording;
	TRY(perf_read_header(perf, &recording->source));
	TRY(perf_open_pieces(perf));
	TRY(read_folder(perf));
	TRY(recording_add_formats_from(recording));
	return perf_index(perf);
}

static void perf_close(void *state)
{
	struct perf *perf = state;

	vec_each(part, &perf->parts) {
		source_close(&(*part)->own);
		free(*part);
	}
	vec_free(&perf->parts);
	source_close(&perf->decompressed);
	map_free(&perf->pid_namespace.host_tids);
	vec_each(piece, &perf->pieces)
		input_file_close(&piece->file);
	vec_free(&perf->pieces);
	decompressor_free(&perf->decompressor);
	vec_free(&perf->run.flags);
	map_free(&perf->opened_cpus);
	vec_free(&perf->split_record);
	vec_free(&perf->kallsyms);
	attrs_free(&perf->attrs);
	map_free(&perf->cgroups);
	map_free(&perf->user_chains);
	error_free(scanner_close(&perf->user_state, NULL));
	free(perf);
}

const struct container perf_container = {
	.format = "perf.data",
	.open = perf_open,
	.decode = perf_decode,
	.user_state = perf_user_state,
	.close = perf_close,
};

#include "base/decompress.h"

#define ZLIB_CONST
#include <archive.h>
#include <limits.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

enum { ZLIB_OR_GZIP_HEADER = 32 };

/* An input may grow by this ratio, plus the allowance. */
enum { MAX_COMPRESSION_RATIO = 1000, DECOMPRESS_ALLOWANCE = 64 << 20 };

static const char *some_zlib(struct decompressor *decompressor, struct cursor *input,
			     byte_list *output)
{
	if (!decompressor->zlib) {
		decompressor->zlib = NEW(z_stream);
		if (inflateInit2(decompressor->zlib, MAX_WBITS + ZLIB_OR_GZIP_HEADER) != Z_OK)
			memory_exhausted();
	}

	z_stream *stream = decompressor->zlib;

	stream->next_in = input->data + input->position;
	stream->avail_in = (uInt)min_u64(cursor_left(input), UINT_MAX);
	stream->next_out = output->items + output->count;
	stream->avail_out = (uInt)min_u64(output->capacity - output->count, UINT_MAX);

	int result = inflate(stream, Z_NO_FLUSH);
	input->position = (size_t)(stream->next_in - input->data);
	output->count = (size_t)(stream->next_out - output->items);
	decompressor->at_frame_end = result == Z_STREAM_END;
	if (result == Z_MEM_ERROR)
		memory_exhausted();
	if (result == Z_STREAM_END)
		inflateReset(stream);
	else if (result != Z_OK && result != Z_BUF_ERROR)
		return stream->msg ? stream->msg : "not zlib data";
	return NULL;
}

static const char *some_zstd(struct decompressor *decompressor, struct cursor *input,
			     byte_list *output)
{
	ZSTD_inBuffer in = { input->data, input->size, input->position };
	ZSTD_outBuffer out = { output->items, output->capacity, output->count };

	if (!decompressor->zstd)
		decompressor->zstd = ZSTD_createDCtx();
	if (!decompressor->zstd)
		memory_exhausted();
	if (decompressor->any_window)
		ZSTD_DCtx_setParameter(decompressor->zstd, ZSTD_d_windowLogMax,
				       ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);

	size_t result = ZSTD_decompressStream(decompressor->zstd, &out, &in);
	input->position = in.pos;
	output->count = out.pos;
	decompressor->at_frame_end = result == 0;
	if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
		memory_exhausted();
	return ZSTD_isError(result) ? ZSTD_getErrorName(result) : NULL;
}

/* Decompresses into the spare capacity of `output`. */
static const char *decompress_some(struct decompressor *decompressor, enum codec codec,
				   struct cursor *input, byte_list *output)
{
	return (codec == CODEC_ZSTD ? some_zstd : some_zlib)(decompressor, input, output);
}

const char *decompress_step(struct decompressor *decompressor, enum codec codec,
			    struct cursor *input, byte_list *output)
{
	vec_reserve(output, output->count + PRODUCER_STEP);

	byte_list step = { output->items + output->count, 0, PRODUCER_STEP };
	const char *problem = decompress_some(decompressor, codec, input, &step);
	output->count += step.count;
	return problem;
}

const char *decompress_block(struct decompressor *decompressor, enum codec codec,
			     struct cursor input, size_t size)
{
	if (decompressor->zstd)
		ZSTD_DCtx_reset(decompressor->zstd, ZSTD_reset_session_only);
	if (decompressor->zlib)
		inflateReset(decompressor->zlib);
	decompressor->block.count = 0;
	vec_reserve(&decompressor->block, size + READ_SLACK);

	const char *problem = decompress_some(decompressor, codec, &input, &decompressor->block);
	if (!problem && (!decompressor->at_frame_end || decompressor->block.count != size))
		return "not of the size that it claims";
	return problem;
}

void decompressor_free(struct decompressor *decompressor)
{
	if (decompressor->zlib)
		inflateEnd(decompressor->zlib);
	free(decompressor->zlib);
	ZSTD_freeDCtx(decompressor->zstd);
	vec_free(&decompressor->block);
	*decompressor = (struct decompressor){ 0 };
}

struct error *decompress_check_ratio(const char *path, uint64_t input_size, uint64_t decompressed)
{
	if (decompressed <= DECOMPRESS_ALLOWANCE ||
	    (decompressed - DECOMPRESS_ALLOWANCE) / MAX_COMPRESSION_RATIO <= input_size)
		return NULL;
	return error_new("%s: unpacks to more than %d times its size, which is the limit", path,
			 MAX_COMPRESSION_RATIO);
}

/* Touching fresh memory costs more than parsing, so a file passes through in pieces. */
enum { PIECE = 64 << 10 };

/* A file whose first piece was read to tell its format. */
struct begun_file {
	gzFile file;
	uint8_t piece[PIECE];
	int unread;
	byte_sink *take;
	void *context;
};

static la_ssize_t read_piece(UNUSED struct archive *archive, void *context, const void **buffer)
{
	struct begun_file *begun = context;
	const int got = begun->unread ? begun->unread : gzread(begun->file, begun->piece, PIECE);

	begun->unread = 0;
	*buffer = begun->piece;
	return got;
}

static struct error *pass_zstd(struct begun_file *begun)
{
	CLEANUP(decompressor_free) struct decompressor zstd = { .any_window = true };
	const void *bytes;

	for (la_ssize_t got; (got = read_piece(NULL, begun, &bytes)) > 0;) {
		struct cursor input = cursor_over(bytes, (size_t)got, false);

		do {
			zstd.block.count = 0;

			const char *problem =
				decompress_step(&zstd, CODEC_ZSTD, &input, &zstd.block);
			if (problem)
				return error_new("its zstd data cannot be unpacked: %s", problem);
			TRY(begun->take(begun->context, zstd.block.items, zstd.block.count));
		} while (cursor_left(&input) || (!zstd.at_frame_end && zstd.block.count));
	}
	return zstd.at_frame_end ? NULL : error_new("its zstd data is cut short");
}

static struct error *pass_filtered(struct begun_file *begun, int filter)
{
	struct archive *archive = archive_read_new();
	struct archive_entry *entry = NULL;
	struct error *error = NULL;
	uint8_t plain[PIECE];
	la_ssize_t got = -1;

	if (!archive)
		memory_exhausted();
	if (archive_read_append_filter(archive, filter) == ARCHIVE_OK &&
	    archive_read_support_format_raw(archive) == ARCHIVE_OK &&
	    archive_read_open(archive, begun, NULL, read_piece, NULL) == ARCHIVE_OK &&
	    archive_read_next_header(archive, &entry) == ARCHIVE_OK)
		while (!error && (got = archive_read_data(archive, plain, PIECE)) > 0)
			error = begun->take(begun->context, plain, (size_t)got);
	archive_read_free(archive);
	return got < 0 ? error_new("its compressed data is damaged or cut short") : error;
}

/* gzread() passes through unchanged whatever is not gzip. */
static struct error *pass_content(struct begun_file *begun)
{
	const void *bytes;
	int code;

	begun->unread = gzread(begun->file, begun->piece, PIECE);

	const uint32_t magic = load_u32(begun->piece, HOST_IS_BIG_ENDIAN);
	if (memcmp(begun->piece, "\xfd\x37zXZ", 5) == 0)
		return pass_filtered(begun, ARCHIVE_FILTER_XZ);
	if (memcmp(begun->piece, "BZh", 3) == 0)
		return pass_filtered(begun, ARCHIVE_FILTER_BZIP2);
	/* pzstd starts a file with a skippable frame. */
	if (magic == ZSTD_MAGICNUMBER ||
	    (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START)
		return pass_zstd(begun);
	for (la_ssize_t got; (got = read_piece(NULL, begun, &bytes)) > 0;)
		TRY(begun->take(begun->context, bytes, (size_t)got));
	gzerror(begun->file, &code);
	if (code == Z_ERRNO)
		return error_from_errno("cannot read it");
	return code == Z_OK ? NULL : error_new("its gzip data is damaged");
}

struct error *decompress_file(const char *path, byte_sink *take, void *context)
{
	struct begun_file begun = { gzopen(path, "rbe"), .take = take, .context = context };

	if (!begun.file)
		return error_from_errno("cannot open it");

	struct error *error = pass_content(&begun);
	gzclose(begun.file);
	return error;
}

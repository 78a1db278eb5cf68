/* zlib and zstd behind one interface, for whole blocks, for streams and for files. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

enum codec {
	CODEC_NONE,
	CODEC_ZLIB, /* with a zlib or a gzip header */
	CODEC_ZSTD,
};

/* About as many bytes as a producer of a stream should add in one call. */
enum { PRODUCER_STEP = 256 << 10 };

/* One thread's decompressor. It starts zeroed, and serves only the codec of its first use. */
struct decompressor {
	struct z_stream_s *zlib;
	struct ZSTD_DCtx_s *zstd;
	bool any_window;   /* accept the 2 GB window of `zstd --long=31` */
	bool at_frame_end; /* what was read so far is complete */
	byte_list block;   /* the result of decompress_block(), with READ_SLACK behind it */
};

/*
 * Decompresses `input` and appends to `output`, until the input runs out, a frame ends, or
 * PRODUCER_STEP bytes are added. Returns NULL, or what is wrong with the data.
 */
const char *decompress_step(struct decompressor *decompressor, enum codec codec,
			    struct cursor *input, byte_list *output);
/* Decompresses a block into exactly `size` bytes. Returns NULL, or what is wrong with the data. */
const char *decompress_block(struct decompressor *decompressor, enum codec codec,
			     struct cursor input, size_t size);
void decompressor_free(struct decompressor *decompressor);

/* Against decompression bombs. Fails if `decompressed` bytes are too many to come from an input of
 * `input_size`. */
MUST_CHECK struct error *decompress_check_ratio(const char *path, uint64_t input_size,
						uint64_t decompressed);

typedef struct error *byte_sink(void *context, const void *bytes, size_t size);

/* Passes on the content of a file or pipe, plain or in gzip, zstd, xz or bzip2. Errors omit the
 * path. */
MUST_CHECK struct error *decompress_file(const char *path, byte_sink *take, void *context);

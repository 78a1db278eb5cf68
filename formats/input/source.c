#include "formats/input/source.h"

#include <errno.h>
#include <fcntl.h>
#include <lz4.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/parallel.h"

static struct error *file_read_at(int fd, const char *path, uint64_t offset, size_t size,
				  uint8_t *into)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = pread(fd, into + done, size - done, (off_t)(offset + done));

		if (got > 0)
			done += (size_t)got;
		else if (got == 0)
			return error_at(path, offset + done,
					"the file shrank while it was being read");
		else if (errno != EINTR)
			return error_from_errno("%s", path);
	}
	return NULL;
}

enum {
	PACKED_BLOCK_BYTES = 64 << 10, /* a read unpacks its first block from the start */
	MAX_PACKED_BYTES = LZ4_COMPRESSBOUND(PACKED_BLOCK_BYTES),
	BLOCKS_PER_WRITE = 8,
	MAX_PACKING_JOBS = 4, /* one thread makes the blocks, and three keep up with it */
};

/* Where a block is stored. A 30 GB recording has half a million. */
struct stored_block {
	uint64_t offset : 47, size : 17;
};

/*
 * The part of a spool that is on disk: an unlinked temporary file of blocks. Each is compressed
 * alone, so any thread can read any block. LZ4 unpacks about as fast as the kernel would copy.
 */
struct packed_file {
	int fd;
	VEC(struct stored_block) blocks;
	atomic_uint_least64_t end; /* threads claim room here, so blocks lie in any order */
	atomic_int write_errno;
	byte_list packed[MAX_PACKING_JOBS];
};

static const char *temporary_folder(void)
{
	const char *folder = getenv("TMPDIR");

	return folder && *folder ? folder : "/tmp";
}

static struct error *write_failure(const char *path)
{
	struct error *error = error_from_errno("%s: cannot write a temporary file in %s", path,
					       temporary_folder());

	return error_hint(error, "Set TMPDIR to a folder with more room. A third of the unpacked "
				 "recording is usually enough.");
}

static struct error *create_temporary(const char *path, int *fd)
{
	AUTO_FREE char *name = mem_printf("%s/lockscope-XXXXXX", temporary_folder());

	*fd = mkostemp(name, O_CLOEXEC);
	if (*fd < 0)
		return write_failure(path);
	unlink(name);
	return NULL;
}

/* Returns false with errno set. */
static bool write_all(int fd, const uint8_t *bytes, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = pwrite(fd, bytes + done, size - done, (off_t)(offset + done));

		if (written >= 0)
			done += (size_t)written;
		else if (errno != EINTR)
			return false;
	}
	return true;
}

static void store_blocks(struct packed_file *file, const uint8_t *bytes,
			 struct stored_block *stored, size_t count, byte_list *packed)
{
	int sizes[BLOCKS_PER_WRITE];

	packed->count = 0;
	vec_reserve(packed, count * MAX_PACKED_BYTES);
	for (size_t i = 0; i < count; i++) {
		sizes[i] = LZ4_compress_default((const char *)bytes + i * PACKED_BLOCK_BYTES,
						(char *)packed->items + packed->count,
						PACKED_BLOCK_BYTES, MAX_PACKED_BYTES);
		packed->count += (size_t)sizes[i];
	}

	uint64_t offset = atomic_fetch_add(&file->end, packed->count);
	if (!write_all(file->fd, packed->items, packed->count, offset))
		file->write_errno = errno;
	for (size_t i = 0; i < count; i++) {
		stored[i] = (struct stored_block){ offset % BIT(47), (uint64_t)sizes[i] % BIT(17) };
		offset += stored[i].size;
	}
}

/* Unpacks the first `size` bytes of a block. */
static struct error *packed_file_read(const struct packed_file *file, const char *path,
				      size_t block, size_t size, byte_list *scratch, uint8_t *into)
{
	const struct stored_block stored = file->blocks.items[block];

	vec_reserve(scratch, MAX_PACKED_BYTES);
	TRY(file_read_at(file->fd, path, stored.offset, stored.size, scratch->items));
	if (LZ4_decompress_safe_partial((const char *)scratch->items, (char *)into, stored.size,
					(int)size, (int)size) != (int)size)
		return error_new("%s: its temporary file in %s is damaged", path,
				 temporary_folder());
	return NULL;
}

enum {
	PAGE = 4096,
	SPOOL_IN_MEMORY = 8 << 20,
	SPOOL_BATCH = 4 << 20, /* fills while the batch before it is packed */
	PIPE_BYTES = 1 << 20,
};

struct filling {
	struct byte_source *spool;
	byte_producer *produce;
	void *context;
	bool ended;
	struct error *error;
	/* The blocks that are being moved to disk. */
	const uint8_t *blocks;
	size_t block_count;
};

static size_t memory_limit(const struct byte_source *spool)
{
	return spool->packed ? SPOOL_BATCH : SPOOL_IN_MEMORY;
}

static void fill_memory(struct filling *filling)
{
	struct byte_source *spool = filling->spool;

	while (!filling->ended && !filling->error && spool->memory.count <= memory_limit(spool)) {
		size_t before = spool->memory.count;

		filling->error =
			filling->produce(filling->context, &spool->memory, &filling->ended);
		spool->size += spool->memory.count - before;
	}
	vec_reserve(&spool->memory, spool->memory.count + READ_SLACK);
}

/* Task 0 produces the next batch, while the others each store some blocks of the last. */
static void fill_or_store(void *context, size_t task, unsigned job)
{
	struct filling *filling = context;
	struct packed_file *file = filling->spool->packed;

	if (task == 0) {
		fill_memory(filling);
		return;
	}

	const size_t first = (task - 1) * BLOCKS_PER_WRITE, left = filling->block_count - first;
	store_blocks(file, filling->blocks + first * PACKED_BLOCK_BYTES,
		     file->blocks.items + file->blocks.count - left,
		     (size_t)min_u64(left, BLOCKS_PER_WRITE), &file->packed[job]);
}

/* Moves the whole blocks in memory to disk, while `spare` takes the memory's place and fills. */
static struct error *pack_and_fill(struct filling *filling, unsigned jobs, byte_list *spare)
{
	struct byte_source *spool = filling->spool;
	const byte_list full = spool->memory;
	const size_t rest = full.count % PACKED_BLOCK_BYTES;

	if (!spool->packed && spool->check)
		TRY(spool->check(spool));
	if (!spool->packed) {
		int fd;

		TRY(create_temporary(spool->path, &fd));
		spool->packed = NEW(struct packed_file);
		spool->packed->fd = fd;
	}
	spare->count = 0;
	bytes_append(spare, full.items + full.count - rest, rest);
	spool->memory = *spare;
	*spare = full;
	filling->blocks = full.items;
	filling->block_count = full.count / PACKED_BLOCK_BYTES;
	vec_extend(&spool->packed->blocks, spool->packed->blocks.count + filling->block_count);
	parallel_for((unsigned)min_u64(jobs, MAX_PACKING_JOBS),
		     1 + (filling->block_count + BLOCKS_PER_WRITE - 1) / BLOCKS_PER_WRITE,
		     fill_or_store, filling);
	errno = spool->packed->write_errno;
	return errno ? write_failure(spool->path) : NULL;
}

struct error *source_fill(struct byte_source *spool, unsigned jobs, byte_producer *produce,
			  void *context)
{
	struct filling filling = { spool, produce, context, .ended = false };
	AUTO_VEC byte_list spare = { 0 };
	struct error *error = NULL;

	fill_memory(&filling);
	while (!error && !filling.error && spool->memory.count > memory_limit(spool))
		error = pack_and_fill(&filling, jobs, &spare);
	spool->memory.capacity = spool->memory.count + READ_SLACK;
	spool->memory.items = mem_resize(spool->memory.items, spool->memory.capacity, 1);
	if (!filling.error)
		return error;
	error_free(error);
	return filling.error;
}

static struct error *read_stream(void *context, byte_list *output, bool *ended)
{
	const struct byte_source *spool = context;

	vec_reserve(output, output->count + PRODUCER_STEP);

	ssize_t got = read(spool->fd, output->items + output->count, PRODUCER_STEP);
	if (got < 0)
		return errno == EINTR ? NULL : error_from_errno("%s", spool->path);
	output->count += (size_t)got;
	*ended = !got;
	return NULL;
}

static struct error *open_descriptor(struct byte_source *source, unsigned jobs)
{
	struct stat status;

	if (fstat(source->fd, &status) != 0)
		return error_from_errno("%s", source->path);
	if (S_ISREG(status.st_mode) && status.st_size && lseek(source->fd, 0, SEEK_CUR) == 0) {
		source->is_file = true;
		source->size = (uint64_t)status.st_size;
		return NULL;
	}
	/* A device such as /dev/zero or a terminal would be read for ever. */
	if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))
		return error_new("%s: is a %s, not a recording", source->path,
				 isatty(source->fd) ? "terminal" : "device");
	/* Through a pipe of the usual 64 kB, writer and reader mostly wait for each other. */
	fcntl(source->fd, F_SETPIPE_SZ, PIPE_BYTES);
	return source_fill(source, jobs, read_stream, source);
}

struct error *source_open_checked(const char *path,
				  struct error *(*check)(const struct byte_source *), unsigned jobs,
				  struct byte_source *source)
{
	bool is_stdin = strcmp(path, "-") == 0;
	int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
			  : open(path, O_RDONLY | O_CLOEXEC);

	*source = (struct byte_source){ is_stdin ? "standard input" : path, .fd = fd,
					.check = check };
	if (fd < 0)
		return error_from_errno("%s", source->path);

	struct error *error = open_descriptor(source, jobs);
	if (!source->is_file)
		close(fd);
	return error;
}

struct error *source_open(const char *path, struct byte_source *source)
{
	return source_open_checked(path, NULL, 1, source);
}

void source_close(struct byte_source *source)
{
	if (source->is_file)
		close(source->fd);
	if (source->packed) {
		close(source->packed->fd);
		vec_free(&source->packed->blocks);
		for (size_t i = 0; i < MAX_PACKING_JOBS; i++)
			vec_free(&source->packed->packed[i]);
		free(source->packed);
	}
	vec_free(&source->memory);
	*source = (struct byte_source){ .path = source->path };
}

struct byte_source source_range(const struct byte_source *source, uint64_t offset, uint64_t size,
				const char *path)
{
	offset = min_u64(offset, source->size);
	return (struct byte_source){ .path = path,
				     .size = min_u64(size, source->size - offset),
				     .whole = source->whole ? source->whole : source,
				     .start = source->start + offset };
}

static struct error *read_file(const struct byte_source *file, struct read_buffer *read_buffer,
			       uint64_t offset, size_t size, const uint8_t **bytes)
{
	const size_t lead = (size_t)(offset % 64);
	byte_list *buffer = &read_buffer->buffer;

	vec_reserve(buffer, lead + size + PAGE + READ_SLACK);

	/* The kernel copies several times faster when both sides have the same page offset. */
	uint8_t *into = buffer->items + (offset - lead - (uintptr_t)buffer->items) % PAGE;

	*bytes = into + lead;
	return file_read_at(file->fd, file->path, offset - lead, lead + size, into);
}

static struct error *read_spool(const struct byte_source *spool, struct read_buffer *read_buffer,
				uint64_t offset, size_t size, const uint8_t **bytes)
{
	const uint64_t on_disk = spool->packed ? spool->size - spool->memory.count : 0;
	const uint64_t start = offset - offset % PACKED_BLOCK_BYTES, end = offset + size;

	if (offset >= on_disk) {
		*bytes = size ? spool->memory.items + (offset - on_disk) : (const uint8_t *)"";
		return NULL;
	}
	vec_reserve(&read_buffer->buffer, (size_t)(end - start) + READ_SLACK);

	uint8_t *into = read_buffer->buffer.items;
	*bytes = into + (offset - start);
	for (uint64_t at = start; at < min_u64(end, on_disk); at += PACKED_BLOCK_BYTES)
		TRY(packed_file_read(spool->packed, spool->path, (size_t)(at / PACKED_BLOCK_BYTES),
				     (size_t)min_u64(end - at, PACKED_BLOCK_BYTES),
				     &read_buffer->packed, into + (at - start)));
	if (end > on_disk)
		memcpy(into + (on_disk - start), spool->memory.items, (size_t)(end - on_disk));
	return NULL;
}

struct error *source_read(const struct byte_source *source, struct read_buffer *read_buffer,
			  uint64_t offset, size_t size, const uint8_t **bytes)
{
	offset += source->start;
	source = source->whole ? source->whole : source;
	return (source->is_file ? read_file : read_spool)(source, read_buffer, offset, size, bytes);
}

struct error *source_copy_to_file(const struct byte_source *source, int *fd)
{
	CLEANUP(read_buffer_free) struct read_buffer read_buffer = { 0 };

	TRY(create_temporary(source->path, fd));
	for (uint64_t done = 0; done < source->size; done += PRODUCER_STEP) {
		const size_t size = (size_t)min_u64(source->size - done, PRODUCER_STEP);
		const uint8_t *bytes;

		TRY(source_read(source, &read_buffer, done, size, &bytes));
		if (!write_all(*fd, bytes, size, done))
			return write_failure(source->path);
	}
	return NULL;
}

void read_buffer_free(struct read_buffer *read_buffer)
{
	vec_free(&read_buffer->buffer);
	vec_free(&read_buffer->packed);
}

struct error *source_read_text(const struct byte_source *source, uint64_t offset, uint64_t size,
			       text_buffer *text)
{
	CLEANUP(read_buffer_free) struct read_buffer read_buffer = { 0 };
	const uint64_t end = min_u64(add_u64(offset, size), source->size);

	for (; offset < end; offset += PRODUCER_STEP) {
		const size_t piece = (size_t)min_u64(end - offset, PRODUCER_STEP);
		const uint8_t *bytes;

		TRY(source_read(source, &read_buffer, offset, piece, &bytes));
		text_add_bytes(text, bytes, piece);
	}
	return NULL;
}

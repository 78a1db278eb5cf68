#include "formats/input/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <dirent.h>
#include <locale.h>
#include <pthread.h>
#include <sys/stat.h>

#include "base/text_file.h"

enum {
	MAX_MEMBERS = 1 << 16,
	MAX_NAME_BYTES = 4096,
	TAR_BLOCK_BYTES = 512,
	MAX_NAMES_SHOWN = 5,
};

/*
 * gzip and zstd do not go through libarchive, which skips gzip's checksum. Each layer is read
 * alone, so that every one counts towards the limits.
 */
static const struct packing {
	const char *name, *magic;
	size_t magic_offset;
	enum codec codec;
	int filter;
	int (*support_format)(struct archive *reader);
} packings[] = {
	{ "tar", "ustar", 257, .support_format = archive_read_support_format_tar },
	{ "zip", "PK\x03\x04", .support_format = archive_read_support_format_zip },
	{ "gzip", "\x1f\x8b", .codec = CODEC_ZLIB },
	{ "zstd", "\x28\xb5\x2f\xfd", .codec = CODEC_ZSTD },
	{ "zstd", "\x50\x2a\x4d\x18", .codec = CODEC_ZSTD }, /* pzstd's skippable frame */
	{ "xz", "\xfd\x37zXZ", .filter = ARCHIVE_FILTER_XZ },
	{ "bzip2", "BZh", .filter = ARCHIVE_FILTER_BZIP2 },
	{ "lz4", "\x04\x22\x4d\x18", .filter = ARCHIVE_FILTER_LZ4 },
};

static const struct packing *packing_of(const struct byte_source *source)
{
	AUTO_VEC text_buffer start = { 0 };

	/* Whoever reads the content gets the same error, and reports it. */
	error_free(source_read_text(source, 0, TAR_BLOCK_BYTES, &start));
	for (size_t i = 0; i < COUNT_OF(packings); i++) {
		struct span rest = text_span(&start);

		rest.at += min_u64(packings[i].magic_offset, start.count);
		if (span_starts_with(rest, packings[i].magic))
			return &packings[i];
	}
	return NULL;
}

bool source_is_packed(const struct byte_source *source)
{
	return packing_of(source);
}

struct unpacking {
	struct unpacked *unpacked;
	const struct recording_options *options;
	size_t entries;
	bool is_over_limit;
};

/* Reads one layer, through libarchive or else the decompressor. */
struct reader {
	struct unpacking *unpacking;
	struct archive *archive;
	const struct packing *packing;
	const struct archive_member *packed;
	struct decompressor decompressor;
	struct read_buffer read_buffer;
	struct cursor input; /* the bytes that were read last, up to `position` */
	uint64_t position;
	bool wanted_more; /* the last read was at the end, so a failure means a cut */
	bool is_cut;
};

static void reader_free(struct reader *reader)
{
	archive_read_free(reader->archive);
	decompressor_free(&reader->decompressor);
	read_buffer_free(&reader->read_buffer);
}

static struct error *read_more(struct reader *reader)
{
	const struct byte_source *source = &reader->packed->source;
	const size_t size = (size_t)min_u64(source->size - reader->position, PRODUCER_STEP);

	reader->input = cursor_over(NULL, size, false);
	reader->position += size;
	reader->wanted_more = !size;
	return source_read(source, &reader->read_buffer, reader->position - size, size,
			   &reader->input.data);
}

static la_ssize_t read_packed(struct archive *archive, void *context, const void **buffer)
{
	struct reader *reader = context;
	struct error *error = read_more(reader);

	if (error) {
		archive_set_error(archive, -1, "%s", error->message);
		error_free(error);
		return ARCHIVE_FATAL;
	}
	*buffer = reader->input.data;
	return (la_ssize_t)reader->input.size;
}

static la_int64_t seek_packed(UNUSED struct archive *archive, void *context, la_int64_t offset,
			      int whence)
{
	struct reader *reader = context;
	const uint64_t size = reader->packed->source.size;
	const uint64_t from = whence == SEEK_SET ? 0 : whence == SEEK_END ? size : reader->position;

	reader->position = min_u64(from + (uint64_t)offset, size);
	return (la_int64_t)reader->position;
}

/* A cut is no error, since what came before it can be used. */
static struct error *reader_failure(struct reader *reader)
{
	const char *problem = archive_error_string(reader->archive);

	reader->is_cut = reader->wanted_more;
	return reader->is_cut ? NULL
			      : error_new("%s: cannot unpack it: %.*s", reader->packed->source.path,
					  problem ? (int)strcspn(problem, "\n") : MAX_NAME_BYTES,
					  problem ? problem : "it is damaged");
}

static struct error *check_size(struct unpacking *unpacking)
{
	const struct unpacked *unpacked = unpacking->unpacked;

	for (size_t i = 1; i < COUNT_OF(unpacked->layers); i++) {
		struct error *error = decompress_check_ratio(
			unpacked->layers[0].path, unpacked->stored_size, unpacked->layers[i].size);

		unpacking->is_over_limit |= error != NULL;
		TRY(error);
	}
	return NULL;
}

static struct error *produce_entry(void *context, byte_list *output, bool *ended)
{
	/* libarchive drops what a failing call had unpacked, so small steps lose less at a cut. */
	enum { STEP = 64 << 10 };
	struct reader *reader = context;

	TRY(check_size(reader->unpacking));
	vec_reserve(output, output->count + PRODUCER_STEP);

	const la_ssize_t got =
		archive_read_data(reader->archive, output->items + output->count, STEP);

	*ended = got <= 0;
	if (got < 0)
		return reader_failure(reader);
	output->count += (size_t)got;
	return NULL;
}

static struct error *produce_decompressed(void *context, byte_list *output, bool *ended)
{
	struct reader *reader = context;
	const struct byte_source *source = &reader->packed->source;
	const enum codec codec = reader->packing->codec;
	struct cursor *input = &reader->input;

	TRY(check_size(reader->unpacking));
	if (!cursor_left(input)) {
		progress_report(&reader->unpacking->options->progress, "unpacking",
				reader->position, source->size);
		TRY(read_more(reader));
	}

	/* Like gzip, ignore the padding that some copying tools add after the last frame. */
	const uint8_t next = cursor_left(input) ? input->data[input->position] : 0;
	*ended = reader->decompressor.at_frame_end &&
		 (codec == CODEC_ZLIB ? next != 0x1f : next != 0x28 && next >> 4 != 5);
	if (*ended)
		return NULL;

	const size_t read = input->position, written = output->count;
	const char *problem = decompress_step(&reader->decompressor, codec, input, output);
	if (problem)
		return error_at(source->path, reader->position - cursor_left(input),
				"cannot unpack the compressed data: %s", problem);
	*ended = input->position == read && output->count == written;
	reader->is_cut = *ended && !reader->decompressor.at_frame_end;
	return NULL;
}

/* Appends the reader's current entry to the spool of its depth, and points the member there. */
static struct error *spool_entry(struct reader *reader, size_t depth, struct archive_member *member)
{
	struct byte_source *spool = &reader->unpacking->unpacked->layers[depth + 1];
	const uint64_t start = spool->size;

	if (!reader->is_cut)
		TRY(source_fill(spool, reader->unpacking->options->jobs,
				reader->archive ? produce_entry : produce_decompressed, reader));
	member->source = source_range(spool, start, spool->size - start, member->source.path);
	member->is_cut |= reader->is_cut;
	return NULL;
}

/* The path of an entry: without "./" or a leading "/", so that tar's spellings are equal. */
static const char *path_of_entry(struct reader *reader, const char *name)
{
	while (*name == '/' || text_starts_with(name, "./"))
		name++;
	return arena_printf(&reader->unpacking->unpacked->arena, "%s/%.*s",
			    reader->packed->source.path, MAX_NAME_BYTES, name);
}

struct archive_member *unpacked_find(const struct unpacked *unpacked, const char *path)
{
	const size_t index =
		map_get_number(&unpacked->by_path, hash_bytes(path, strlen(path)), SIZE_MAX);

	return index != SIZE_MAX && strcmp(unpacked->members.items[index].source.path, path) == 0
		       ? &unpacked->members.items[index]
		       : NULL;
}

/* A later member of the same name replaces the earlier, as `tar --update` intends. */
static void add_member(struct unpacked *unpacked, const struct archive_member *member)
{
	const char *path = member->source.path;
	struct archive_member *earlier = unpacked_find(unpacked, path);

	if (earlier) {
		*earlier = *member;
		return;
	}
	map_put_number(&unpacked->by_path, hash_bytes(path, strlen(path)), unpacked->members.count);
	vec_push(&unpacked->members, *member);
}

static struct error *unpack(struct unpacking *unpacking, struct archive_member member,
			    size_t depth);

/* Leaves `member` empty unless the entry is a file. A hard link gives a member a second name. */
static struct error *read_entry(struct reader *reader, struct archive_entry *entry, size_t depth,
				struct archive_member *member)
{
	struct unpacked *unpacked = reader->unpacking->unpacked;
	const struct byte_source *packed = &reader->packed->source;
	const char *link = archive_entry_hardlink(entry), *path = member->source.path;
	const struct archive_member *target =
		link ? unpacked_find(unpacked, path_of_entry(reader, link)) : NULL;

	if (target) {
		struct archive_member copy = *target;

		copy.source.path = path;
		add_member(unpacked, &copy);
	}
	if (link || archive_entry_filetype(entry) != AE_IFREG)
		return NULL;
	if (archive_entry_is_encrypted(entry))
		return error_hint(error_new("%s: is encrypted", packed->path),
				  "Unpack it with its password, and name the recording in it.");
	if ((archive_format(reader->archive) & ARCHIVE_FORMAT_BASE_MASK) != ARCHIVE_FORMAT_TAR ||
	    archive_entry_sparse_count(entry))
		return spool_entry(reader, depth, member);

	/* tar stores a file as it is, right after its header. */
	const uint64_t start = (uint64_t)archive_filter_bytes(reader->archive, 0);
	const uint64_t size = (uint64_t)archive_entry_size(entry);

	member->source = source_range(packed, start, size, path);
	member->is_cut = reader->is_cut = member->source.size < size;
	return NULL;
}

static struct error *read_entries(struct reader *reader, size_t depth)
{
	struct unpacking *unpacking = reader->unpacking;
	struct strlist *warnings = &unpacking->unpacked->warnings;
	struct archive_entry *entry = NULL;

	while (!reader->is_cut) {
		const int result = archive_read_next_header(reader->archive, &entry);

		if (result == ARCHIVE_EOF)
			return NULL;
		if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
			return reader_failure(reader);
		unpacking->is_over_limit = ++unpacking->entries > MAX_MEMBERS;
		if (unpacking->is_over_limit)
			return error_new("%s: has more than %d members, which is the limit",
					 unpacking->unpacked->layers[0].path, MAX_MEMBERS);

		const char *name = archive_entry_pathname(entry);
		struct archive_member member = { .source.path =
							 path_of_entry(reader, name ? name : "?") };

		TRY(read_entry(reader, entry, depth, &member));

		/* A bad file in a sound archive costs only itself. */
		struct error *error =
			member.source.size ? unpack(unpacking, member, depth + 1) : NULL;
		if (unpacking->is_over_limit)
			return error;
		if (error)
			strlist_add(warnings, "%s", error->message);
		error_free(error);
	}
	return NULL;
}

static struct error *reader_open(struct reader *reader)
{
	const struct packing *packing = reader->packing;
	struct archive *archive = reader->archive = archive_read_new();

	if (!archive)
		memory_exhausted();
	/* Anything but ARCHIVE_OK means that libarchive would start an external program. */
	if (packing->filter && archive_read_append_filter(archive, packing->filter) != ARCHIVE_OK)
		return error_new("%s: this libarchive cannot unpack %s",
				 reader->packed->source.path, packing->name);
	(packing->support_format ? packing->support_format
				 : archive_read_support_format_raw)(archive);
	archive_read_set_seek_callback(archive, seek_packed);
	return archive_read_open(archive, reader, NULL, read_packed, NULL) == ARCHIVE_OK
		       ? NULL
		       : reader_failure(reader);
}

static struct error *unpack_archive(struct reader *reader, size_t depth)
{
	struct unpacked *unpacked = reader->unpacking->unpacked;

	unpacked->is_archive = true;
	for (size_t i = 0; i < COUNT_OF(unpacked->layers); i++)
		unpacked->layers[i].check = NULL; /* members may hold anything */
	TRY(reader_open(reader));
	TRY(read_entries(reader, depth));
	if (reader->is_cut || reader->packed->is_cut) {
		unpacked->is_cut = true;
		strlist_add(&unpacked->warnings, "%s is cut short, so files may be missing from it",
			    reader->packed->source.path);
	}
	return NULL;
}

/* Replaces a compressed member with its content. */
static struct error *decompress(struct reader *reader, size_t depth, struct archive_member *member)
{
	struct archive_entry *entry = NULL;

	if (!reader->packing->codec) {
		TRY(reader_open(reader));
		if (!reader->is_cut &&
		    archive_read_next_header(reader->archive, &entry) != ARCHIVE_OK)
			TRY(reader_failure(reader));
	}
	TRY(spool_entry(reader, depth, member));
	if (reader->is_cut && !member->source.size)
		return error_at(member->source.path, reader->packed->source.size,
				"the compressed file is cut short before its first data");
	return NULL;
}

/* So that perf.data.kallsyms.xz and ext4.ko.zst are found under their plain names. */
static const char *without_ending(struct arena *arena, const char *path)
{
	static const char *const endings[] = { "*.gz", "*.zst", "*.xz", "*.bz2", "*.lz4", NULL };

	return text_matches_any(endings, path)
		       ? arena_copy(arena, path, (size_t)(strrchr(path, '.') - path))
		       : path;
}

static struct error *unpack(struct unpacking *unpacking, struct archive_member member, size_t depth)
{
	struct unpacked *unpacked = unpacking->unpacked;
	const struct packing *packing = packing_of(&member.source);
	const char *path = member.source.path;

	/* A Java program's files are zips, of many thousands of members that name nothing. */
	if (!packing || (unpacked->is_archive && text_ends_with(path, ".jar"))) {
		add_member(unpacked, &member);
		return NULL;
	}
	if (depth == MAX_PACKING_LAYERS)
		return error_new("%s: is packed more than %d times over", path, MAX_PACKING_LAYERS);
	if (!unpacked->is_archive)
		strlist_add(&unpacked->variants, "inside %s", packing->name);

	const struct archive_member packed = member;
	CLEANUP(reader_free)
	struct reader reader = { unpacking, .packing = packing, .packed = &packed };
	if (packing->support_format)
		return unpack_archive(&reader, depth);
	TRY(decompress(&reader, depth, &member));
	if (unpacked->is_archive)
		member.source.path = without_ending(&unpacked->arena, path);
	else
		source_close(&unpacked->layers[depth]);
	return unpack(unpacking, member, depth + 1);
}

/* The part of "ARCHIVE/NAME" that is a file; for any other path, all of it. */
static const char *stored_file(struct arena *arena, const char *path)
{
	char *start = arena_strdup(arena, path);
	struct stat status;

	for (char *slash; stat(start, &status) != 0; *slash = '\0') {
		slash = strrchr(start, '/');
		if (!slash)
			return path;
	}
	return S_ISREG(status.st_mode) ? start : path;
}

/* libarchive converts names to the thread's encoding, and in ASCII it would lose some. */
static locale_t utf8_locale;

static void load_utf8_locale(void)
{
	utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

struct error *unpacked_open(const char *path, struct error *(*check)(const struct byte_source *),
			    const struct recording_options *options, struct unpacked **out)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct unpacked *unpacked = *out = NEW(struct unpacked);
	struct byte_source *file = &unpacked->layers[0];

	path = arena_strdup(&unpacked->arena, path);
	TRY(source_open_checked(stored_file(&unpacked->arena, path), check, options->jobs, file));
	unpacked->stored_size = file->size;
	for (size_t i = 1; i < COUNT_OF(unpacked->layers); i++)
		unpacked->layers[i] = (struct byte_source){ .path = file->path, .check = check };

	pthread_once(&once, load_utf8_locale);

	locale_t before = uselocale(utf8_locale);
	struct error *error = unpack(
		&(struct unpacking){ unpacked, options, .entries = 0 },
		(struct archive_member){ .source = source_range(file, 0, file->size, file->path) },
		0);

	uselocale(before);
	return error;
}

void unpacked_close(struct unpacked *unpacked)
{
	if (!unpacked)
		return;
	for (size_t i = 0; i < COUNT_OF(unpacked->layers); i++)
		source_close(&unpacked->layers[i]);
	vec_free(&unpacked->members);
	map_free(&unpacked->by_path);
	strlist_free(&unpacked->variants);
	strlist_free(&unpacked->warnings);
	arena_free(&unpacked->arena);
	free(unpacked);
}

static bool is_inside(const char *path, const char *folder)
{
	return text_starts_with(path, folder) && path[strlen(folder)] == '/';
}

static struct error *refuse_choice(const struct unpacked *unpacked, const char *path,
				   const struct strlist *best)
{
	struct error *error =
		best->lines.count
			? error_hint(error_new("%s: holds %zu inputs", path, best->lines.count),
				     "Name the ones to read:")
			: error_new(
				  "%s: holds no recording, nor anything else that lockscope reads",
				  path);
	const struct strlist *details = best->lines.count ? best : &unpacked->warnings;

	for (size_t i = 0; i < min_u64(details->lines.count, MAX_NAMES_SHOWN); i++)
		error = error_hint(error, "%s", details->lines.items[i]);
	return details->lines.count > MAX_NAMES_SHOWN ? error_hint(error, "...") : error;
}

struct error *unpacked_choose(struct unpacked *unpacked, const char *path, member_rank *rank,
			      const struct archive_member **out)
{
	CLEANUP(strlist_free) struct strlist best = { 0 }, readable = { 0 };
	const char *file = unpacked->layers[0].path;
	char *wanted = arena_strdup(&unpacked->arena, strcmp(path, "-") == 0 ? file : path);
	unsigned best_rank = 0;

	while (text_ends_with(wanted, "/"))
		wanted[strlen(wanted) - 1] = '\0';
	*out = unpacked_find(unpacked, wanted);
	if (!*out)
		*out = unpacked_find(unpacked, without_ending(&unpacked->arena, wanted));
	if (*out)
		return NULL;
	if (!unpacked->is_archive)
		return error_new("%s: %s is neither a folder nor an archive", path, file);
	vec_each(member, &unpacked->members) {
		const unsigned own =
			is_inside(member->source.path, wanted) ? rank(&member->source) : 0;

		if (own)
			strlist_append(&readable, "%s", member->source.path);
		if (own > best_rank) {
			strlist_free(&best);
			best_rank = own;
			*out = member;
		}
		if (own && own == best_rank)
			strlist_append(&best, "%s", member->source.path);
	}
	if (best.lines.count != 1)
		return refuse_choice(unpacked, wanted, &best);
	/* The stacks of `recipe hang` come with a recording, which `explain` reads too. */
	if (text_ends_with((*out)->source.path, "/stacks.txt"))
		return NULL;
	for (size_t i = 0; i < min_u64(readable.lines.count, MAX_NAMES_SHOWN); i++)
		if (strcmp(readable.lines.items[i], (*out)->source.path) != 0)
			strlist_add(&unpacked->warnings, "%s is read only if you name it",
				    readable.lines.items[i]);
	return NULL;
}

struct error *unpacked_list(const struct unpacked *unpacked, const char *folder,
			    struct strlist *names)
{
	if (unpacked->is_archive) {
		vec_each(member, &unpacked->members)
			if (is_inside(member->source.path, folder) &&
			    !strchr(member->source.path + strlen(folder) + 1, '/'))
				strlist_append(names, "%s",
					       member->source.path + strlen(folder) + 1);
		return NULL;
	}

	DIR *entries = opendir(folder);
	if (!entries)
		return error_from_errno("%s", folder);
	for (const struct dirent *entry; (entry = readdir(entries));)
		strlist_append(names, "%s", entry->d_name);
	closedir(entries);
	return NULL;
}

struct error *unpacked_open_file(const struct unpacked *unpacked, const char *path,
				 struct byte_source *source)
{
	const struct archive_member *member = unpacked_find(unpacked, path);

	if (!member)
		return source_open(path, source);
	*source = member->source;
	return NULL;
}

static struct error *copy_member(void *context, size_t index, int *fd)
{
	const struct unpacked *unpacked = context;

	return source_copy_to_file(&unpacked->members.items[index].source, fd);
}

void unpacked_share(struct unpacked *unpacked, const char *recording, struct packed_files *files)
{
	if (!unpacked->is_archive)
		return;

	const char **paths = arena_alloc(&unpacked->arena, unpacked->members.count, sizeof(*paths));

	for (size_t i = 0; i < unpacked->members.count; i++)
		paths[i] = unpacked->members.items[i].source.path;
	*files = (struct packed_files){ recording, paths, unpacked->members.count, copy_member,
					unpacked };
}

/*
 * Takes the compression off a file, and finds the members of a tar or zip archive, nested ones too.
 *
 * A member is a range of the file or of a spool. Its name serves only for look-ups and messages:
 * nothing is written under it, and symbolic links are not followed.
 */
#pragma once

#include "formats/input/source.h"
#include "formats/recording.h"

enum { MAX_PACKING_LAYERS = 6 };

struct archive_member {
	/* Decompressed. Its path is "ARCHIVE/NAME", without an ending such as ".gz". */
	struct byte_source source;
	bool is_cut;
};

/* A file that is no archive has one member, with the file's path. */
struct unpacked {
	VEC(struct archive_member) members;
	bool is_archive, is_cut;
	uint64_t stored_size;
	struct strlist variants; /* "inside gzip", "inside tar" */
	struct strlist warnings; /* damage, and the inputs that were not chosen */

	struct byte_source layers[MAX_PACKING_LAYERS + 1]; /* the file, then a spool per depth */
	number_map by_path;
	struct arena arena;
};

/* Whether a file starts as an archive or compressed data does. */
bool source_is_packed(const struct byte_source *source);

/*
 * `path` is a file, "-", or "ARCHIVE/NAME", which opens that archive. `check` can refuse a long
 * stream before it is spooled to disk. The caller closes `out`, even after an error.
 */
MUST_CHECK struct error *unpacked_open(const char *path,
				       struct error *(*check)(const struct byte_source *),
				       const struct recording_options *options,
				       struct unpacked **out);
void unpacked_close(struct unpacked *unpacked);

/* The member with this path, or NULL. */
struct archive_member *unpacked_find(const struct unpacked *unpacked, const char *path);

/* Whether lockscope reads a member, and how much it prefers it: 0 is not at all. */
typedef unsigned member_rank(const struct byte_source *source);

/* Picks the member that `path` names, or else the only one of the highest rank. */
MUST_CHECK struct error *unpacked_choose(struct unpacked *unpacked, const char *path,
					 member_rank *rank, const struct archive_member **out);

/* Adds the names of the files in a folder, which is on disk unless `unpacked` is an archive. */
MUST_CHECK struct error *unpacked_list(const struct unpacked *unpacked, const char *folder,
				       struct strlist *names);
/* Opens a member, or else a file on disk. */
MUST_CHECK struct error *unpacked_open_file(const struct unpacked *unpacked, const char *path,
					    struct byte_source *source);
/* Offers an archive's members to the search for symbols. */
void unpacked_share(struct unpacked *unpacked, const char *recording, struct packed_files *files);

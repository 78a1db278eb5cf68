/* Opens an input, decompresses it, and identifies its format by its first bytes. */
#pragma once

#include "formats/input/archive.h"

enum content {
	CONTENT_PERF,
	CONTENT_TRACEDAT,
	CONTENT_TEXT_TRACE,
	CONTENT_TASK_DUMP,
	CONTENT_FOLDED,
	CONTENT_SUMMARY,
	CONTENT_LOCK_STAT,
};

struct input_file {
	const char *path;
	struct unpacked *unpacked; /* owns the bytes of `source` */
	struct byte_source source; /* decompressed */
	enum content content;
	bool in_folder;	     /* `path` is the folder that holds it */
	bool in_perf_folder; /* and it is that folder's file `data` */
	bool cut_short;	     /* the compressed data is truncated */
};

bool path_is_folder(const char *path);
bool path_is_perf_folder(const char *path);

/* `path` is a file, ARCHIVE/MEMBER, a perf directory, or "-", which can be read only once. */
MUST_CHECK struct error *input_file_open(const char *path, const struct recording_options *options,
					 struct input_file **out);
/* Takes the address of a pointer, which may be NULL, so that it serves as a CLEANUP(). */
void input_file_close(struct input_file **file);

/* The path of `name` beside this file in its archive or folder, or NULL. The caller frees it. */
char *input_file_beside(const struct input_file *file, const char *name);
/* Indexes a file whose content is a recording. The recording takes over its bytes. */
MUST_CHECK struct error *input_file_index(struct input_file *file,
					  const struct recording_options *options,
					  struct recording **out);

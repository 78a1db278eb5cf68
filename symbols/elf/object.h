/*
 * One build of the kernel, a module, a program or a library, and the search for its ELF files.
 *
 * Code, symbols and DWARF may be in different files. Candidates are opened one by one, until one
 * has the wanted content. Each must have the object's build id. If the recording has none, the
 * first file must be one that the user named, and the others must match it.
 */
#pragma once

#include "symbols/elf/elf_file.h"
#include "symbols/symbols.h"

/* State shared by all searches for the symbol files of one recording. */
struct symbol_search {
	const struct machine *machine;
	const char *recording; /* its path; NULL for standard input */
	struct symbol_options options;
	struct arena arena; /* lives as long as the symbols */
	struct strlist warnings;
	VEC(struct object *) objects; /* all modules and programs, which search_free() frees */
	bool server_failed;
	int copy_fd; /* of search_readable_path(), or -1 */
};

typedef VEC(const char *) path_list;

void search_init(struct symbol_search *search, const struct machine *machine, const char *recording,
		 const struct symbol_options *options);
void search_free(struct symbol_search *search);

/* Adds the path if it is a regular file, or a member of the recording's archive. */
PRINTF_LIKE(3, 4)
void search_add(struct symbol_search *search, path_list *paths, const char *format, ...);
/* Adds a path of the recorded host: under --symfs, as it is, and any member of its file name. */
PRINTF_LIKE(3, 4)
void search_add_rooted(struct symbol_search *search, path_list *paths, const char *format, ...);
/* Adds the file `leaf` ("elf", "debug", "kallsyms") of a build id from perf's caches. */
void search_add_cached(struct symbol_search *search, path_list *paths, const struct build_id *id,
		       const char *leaf);

/*
 * Adds the member of the recording's archive whose path ends in a slash and `ending`, and that lies
 * nearest to the recording; none, if two are equally near.
 */
void search_add_nearest_packed(struct symbol_search *search, path_list *paths, const char *ending);
/* Turns a member's path, and no other, into that of a copy, valid until the next call. */
MUST_CHECK struct error *search_readable_path(struct symbol_search *search, const char **path);

/* Whether this host has the recorded hostname and kernel release. */
bool search_is_on_recorded_host(const struct symbol_search *search);
/* The directory part of a path; "." for a bare name. */
NEVER_NULL const char *search_folder_of(struct symbol_search *search, const char *path);
/* The text "PATH is not used: WHY". Frees the error. */
NEVER_NULL const char *search_refusal(struct symbol_search *search, const char *path,
				      struct error *error);

struct debug_info;

struct object {
	const char *name;	  /* "kernel", a module or a path */
	struct build_id build_id; /* as recorded */
	bool in_kernel;
	/* Adds the paths specific to this kind of object. Called before the first search. */
	void (*propose)(struct object *object, struct symbol_search *search);

	const char *source;  /* where its symbols came from, or NULL */
	const char *refusal; /* why the first user-named file was rejected */
	uint64_t frames, resolved;
	bool sought; /* a program that was asked for a name */

	path_list user_named, candidates; /* for `propose` to fill */
	size_t tried;
	unsigned stage, asked_server;
	VEC(struct elf_file *) files;
	symbol_table symbols; /* read by object_symbols() */
	const struct elf_file *symbols_file;
	bool symbols_read;
	struct debug_info *debug_info;
};

/* Searches until a file has the content. NULL if none does. */
const struct elf_file *object_file(struct object *object, struct symbol_search *search,
				   enum elf_content content);
/* The object's symbols, from .symtab or else .dynsym, at the file's addresses. */
NEVER_NULL const symbol_table *object_symbols(struct object *object, struct symbol_search *search);
/* NULL without DWARF. */
struct debug_info *object_debug_info(struct object *object, struct symbol_search *search);

/* Fails, naming both build ids or releases, if the file is from another build. */
MUST_CHECK struct error *object_check(const struct object *object, struct symbol_search *search,
				      const struct elf_file *file);
void object_free(struct object *object);

/* The object and symbol at a recorded address. */
struct location {
	struct object *object; /* or NULL */
	const char *symbol;    /* as in the table, or NULL */
	uint64_t offset;       /* into the symbol */
};

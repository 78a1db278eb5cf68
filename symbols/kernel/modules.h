/*
 * Symbols of kernel modules. A module's address changes with each boot, and since Linux 6.4 its
 * data is allocated apart from its code. A recording has only the start of the code.
 */
#pragma once

#include "symbols/elf/object.h"
#include "symbols/kernel/kallsyms.h"

struct module {
	struct object object;
	uint64_t start, length; /* 0 if only kallsyms knows the module */
	const char *path;	/* as recorded, or NULL */
	bool listed;		/* kallsyms has its symbols */
	struct modules *all;
};

struct module_start {
	uint64_t address;
	struct module *module;
};

struct modules {
	struct symbol_search *search;
	VEC(struct module *) all;
	VEC(struct module_start) mapped; /* by address */
	/* From kallsyms, at the recording's addresses. A symbol's `module` indexes `all`. */
	symbol_table symbols;
	struct strlist files; /* under --modules, and in the recording's archive */
	bool files_listed;
};

/* "kernel/fs/a-b.ko.zst" and "[a_b]" are both a_b. The caller frees the name. */
NEVER_NULL char *module_name(const char *path);
/* Appends the paths of the .ko files below a folder, compressed ones too, in order of name. */
void module_files_below(const char *folder, struct strlist *paths);

/* Moves the modules' symbols out of `found`, which still owns their names. */
void modules_init(struct modules *modules, struct symbol_search *search,
		  struct found_kallsyms *found);
void modules_free(struct modules *modules);

/* The result's `object` is NULL if no known module contains the address. */
struct location modules_locate(struct modules *modules, uint64_t address, enum symbol_kind kind);
/* Translates an address inside a module to its ELF file's. False if that is not possible. */
bool modules_file_address(struct modules *modules, const struct location *location,
			  uint64_t address, uint64_t *in_file);

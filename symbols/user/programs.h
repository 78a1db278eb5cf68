/* The programs and libraries of a recording, and where each was loaded. */
#pragma once

#include "symbols/elf/object.h"
#include "symbols/user/address_spaces.h"

struct program {
	struct object object;
	const struct mapping *mapping; /* the first that it was met in */
};

/* One mapping of a program. */
struct placement {
	struct program *program;
	const struct mapping *mapping;
	bool measured, placed; /* `bias` was sought; it was found */
	uint64_t bias;	       /* add it to the file's addresses to get the process's */
};

struct programs {
	struct symbol_search *search;
	struct address_spaces spaces;
	MAP(struct program) by_identity; /* by the hashes of path and build id */
	MAP(struct object) jit_maps;	 /* by pid */
	MAP(Dwarf_Frame) unwind_rules;	 /* from an object and an address in it */
};

void programs_free(struct programs *programs);

/* These open no file, and return NULL for anonymous memory. */
struct program *programs_find(struct programs *programs, const struct mapping *mapping);
/* The mapping comes from the address spaces, and may be NULL. */
struct placement *programs_placement(struct programs *programs, const struct mapping *mapping);
/* Where an address of the process is in the program's files. False without a file. */
bool programs_file_address(struct programs *programs, struct placement *placement, uint64_t address,
			   uint64_t *in_file);
/* The program at an address, whose place in the files goes to `in_file`. NULL without a file. */
struct object *programs_object_at(struct programs *programs, uint32_t space, uint64_t address,
				  uint64_t *in_file);
struct location programs_locate_code(struct programs *programs, struct placement *placement,
				     uint64_t address);
/* jit_maps.c: code that the process made. It has no object unless a perf-PID.map names it. */
struct location programs_locate_generated(struct programs *programs, uint32_t space,
					  uint64_t address);
/* `in_file` is set if there is a symbol. */
struct location programs_locate_data(struct programs *programs, uint32_t space, uint64_t address,
				     enum origin *origin, uint64_t *in_file);
bool programs_have_dwarf(struct programs *programs);

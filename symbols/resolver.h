/* The definition of `struct symbols`, private to the files that implement symbols.h. */
#pragma once

#include "symbols/kernel/kernel.h"
#include "symbols/user/programs.h"

struct symbols {
	struct symbol_search search;
	struct kernel kernel;
	struct programs programs;
	struct object generated; /* BPF programs and trampolines */

	MAP(struct known_frame) frames; /* by address or file offset, and object */
	MAP(const char) data_names;	/* by the pointer to a symbol's name */
	MAP(const char) members;
	bool kernel_asked;
	bool has_foreign_stacks; /* some could not be unwound, for their architecture */

	VEC(struct symbol_object) objects;
	struct strlist warnings;
};

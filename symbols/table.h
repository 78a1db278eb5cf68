/* Symbols sorted by address, from whatever source. A zeroed table is empty. */
#pragma once

#include "base/vec.h"

/* Kernels, modules and programs move by whole pages, on every architecture. */
enum { MIN_PAGE_BYTES = 4096 };

enum symbol_kind { SYMBOL_CODE, SYMBOL_DATA, SYMBOL_CONSTANT };

struct symbol {
	uint64_t address;
	const char *name; /* belongs to the source */
	uint32_t size;	  /* 0 if the source does not say */
	uint16_t module;  /* an index, in a table that mixes modules */
	uint8_t kind;
	bool global;
};

typedef VEC(struct symbol) symbol_table;

/* Every other function needs a sorted table. */
void table_sort(symbol_table *table);
/* Lets each symbol without a size reach to the next address. The last ones keep theirs. */
void table_close_gaps(symbol_table *table);

/*
 * The best name for an address. NULL outside every symbol, and behind the boundary of a section.
 * The choice among aliases does not depend on their order.
 */
const struct symbol *table_at(const symbol_table *table, uint64_t address);
/* A linear search. NULL if no symbol has the name, or several have. */
const struct symbol *table_named(const symbol_table *table, const char *name);

/* Whether the linker put the symbol at an end of a section, so that it names nothing there. */
bool symbol_is_boundary(const struct symbol *symbol);

/* Whether the name is an assembler's or compiler's label, which no table should hold. */
static inline bool symbol_is_label(const char *name)
{
	/* Half the lines of a kallsyms are __pfx_, and compilers inline such short comparisons. */
	if (name[0] == '_')
		return strncmp(name, "__", 2) == 0 &&
		       (strncmp(name + 2, "pfx", 3) == 0 || strncmp(name + 2, "cfi", 3) == 0) &&
		       name[5] == '_';
	return name[0] == '$' || (name[0] == '.' && name[1] == 'L') || !name[0];
}

/* The private parts of the catalogue builder. */
#pragma once

#include "symbols/catalogue.h"
#include "symbols/catalogue/build/c_text.h"
#include "symbols/elf/die.h"
#include "symbols/elf/elf_file.h"

struct unit {
	struct c_tree *tree;
	Dwarf_Die die;
	Dwarf_Files *files;
	bool is_indexed;
	MAP(Dwarf_Die) declared; /* by interned name and tag */
	struct arena arena;
};

/* The abstract instance of an inlined or cloned function, or the DIE itself. */
Dwarf_Die die_origin(Dwarf_Die die);

void unit_free(struct unit *unit);
/* Includes the unit's files in the tree, so that their macros are found. */
void unit_include_files(struct unit *unit);
/* Something that is declared at file scope. The name is interned. */
Dwarf_Die unit_find(struct unit *unit, const char *name, int tag);
struct c_place unit_declaration(struct unit *unit, Dwarf_Die die);
/* Where an inlined function was called. */
struct c_place unit_inlined_call(struct unit *unit, Dwarf_Die die);
struct c_place unit_place_of(struct unit *unit, uint64_t address);

/* A type without its pointers, arrays, qualifiers and typedefs. */
struct bare_type {
	Dwarf_Die die;
	const char *name; /* its tag, else its nearest typedef, else NULL */
	bool is_lock, has_tag, was_pointer, was_array;
};

struct bare_type type_strip(Dwarf_Die type);
/* The bare type of a variable or a member, or what a function returns. */
struct bare_type type_of(Dwarf_Die die);
/* Looks inside anonymous members too. Adds the member's offset to `offset`. */
Dwarf_Die type_member(Dwarf_Die type, const char *name, uint64_t *offset);

/* expression.c: the lock that a C expression names. */

/* A place in one function, which may be inlined. */
struct scope {
	struct unit *unit;
	const Dwarf_Die *blocks; /* the function, then ever deeper blocks */
	size_t block_count;
	struct c_place place;
};

/* An object or a pointer to it, without distinction. Zeroed means unknown. */
struct operand {
	struct bare_type type;
	struct catalogue_lock lock; /* the name is in the scratch arena, or NULL */
	unsigned parameter;	    /* from 1, if the operand is a parameter of the function */
	bool is_alias; /* the name is a pointer's, and others may lead to the same lock */
};

/* The lock that the statement at the scope's place gives to `callee` as an argument, from 0. */
struct operand lock_passed_to(const struct scope *scope, const char *callee, unsigned argument);
/* The function's only parameter that points to a lock, from 1; or 0. */
unsigned only_lock_parameter(Dwarf_Die function);

/* calls.c: every call in a kernel's DWARF, with the lock for a primitive. Names are interned. */

struct taken_lock {
	const struct primitive *primitive;
	const char *name; /* or CATALOGUE_UNKNOWN */
};

struct direct_call {
	const char *object;
	const char *symbol; /* around the call, or NULL */
	uint32_t offset;    /* of the return address in it */
	bool is_tail;
	bool is_static, is_in_unit; /* of the callee; another build could inline it */
	struct called_function *to; /* NULL for a primitive */
	struct taken_lock lock;
};

struct called_function {
	const char *name;
	VEC(struct direct_call) calls;
	uint32_t visit; /* for walks over the graph */
};

struct call_graph {
	struct c_tree tree;
	MAP(struct called_function) functions; /* by name */
	MAP(struct catalogue_lock) locks;      /* by name */
	struct catalogue_counts counts;
	uint32_t visit;
};

/* Adds the calls of the kernel's image or of a module. */
void call_graph_read(struct call_graph *graph, const struct elf_file *file, const char *object);
void call_graph_free(struct call_graph *graph);

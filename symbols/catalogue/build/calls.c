#include "symbols/catalogue/build/build.h"

#include "symbols/catalogue/format.h"
#include "symbols/names.h"

enum { MAX_NESTING = 128 };

struct walk {
	struct call_graph *graph;
	const char *object;
	const symbol_table *symbols;
	struct unit unit;
	Dwarf_Die blocks[MAX_NESTING]; /* from the function to the block around the call */
	size_t depth;
};

void call_graph_free(struct call_graph *graph)
{
	map_each(slot, &graph->functions)
		vec_free(&slot->value->calls);
	map_free(&graph->functions);
	map_free(&graph->locks);
	c_tree_free(&graph->tree);
}

static struct called_function *function_named(struct call_graph *graph, const char *text)
{
	const char *name = c_word(&graph->tree, text);
	struct called_function *function = map_get(&graph->functions, name, 0);

	if (!function) {
		function = ARENA_NEW(&graph->tree.arena, struct called_function);
		function->name = name;
		map_put(&graph->functions, name, 0, function);
	}
	return function;
}

/* Returns the interned name. Two structs of one name leave its layout unknown. */
static const char *note_lock(struct call_graph *graph, const struct catalogue_lock *seen)
{
	if (!seen->name || !is_record_word(seen->name))
		return CATALOGUE_UNKNOWN;

	const char *name = c_word(&graph->tree, seen->name);
	struct catalogue_lock *lock = map_get(&graph->locks, name, 0);

	if (!lock) {
		lock = arena_copy(&graph->tree.arena, seen, sizeof(*seen));
		lock->name = name;
		map_put(&graph->locks, name, 0, lock);
	}
	lock->storage |= seen->storage;
	if (lock->offset != seen->offset || lock->size != seen->size)
		lock->size = 0;
	return name;
}

static void add_call(struct walk *walk, const char *caller, struct direct_call call)
{
	if (caller && is_record_word(caller))
		vec_push(&function_named(walk->graph, caller)->calls, call);
}

/* The innermost function, inlined or not, among the first `depth` blocks. */
static size_t function_index(const struct walk *walk, size_t depth)
{
	while (--depth && die_tag(walk->blocks[depth]) != DW_TAG_inlined_subroutine)
		;
	return depth;
}

/* Walks out through the inlined wrappers that were given the lock, to the one that names it. */
static struct operand find_lock(struct walk *walk, const char *callee, unsigned argument,
				uint64_t address, size_t *named_at)
{
	struct c_place place = unit_place_of(&walk->unit, address);

	for (size_t depth = walk->depth;; depth = *named_at) {
		const size_t at = *named_at = function_index(walk, depth);
		const struct scope scope = { &walk->unit, walk->blocks + at, depth - at, place };
		struct operand lock = lock_passed_to(&scope, callee, argument);

		/* A wrapper that a macro defines has no readable source; go by its parameters. */
		if (!lock.type.is_lock)
			lock.parameter = only_lock_parameter(walk->blocks[at]);
		callee = die_name(walk->blocks[at]);
		if (!lock.parameter || !at || !callee)
			return lock;
		argument = lock.parameter - 1;
		place = unit_inlined_call(&walk->unit, walk->blocks[at]);
	}
}

static struct taken_lock lock_of_call(struct walk *walk, const struct primitive *primitive,
				      const char *callee, uint64_t address)
{
	struct call_graph *graph = walk->graph;
	size_t named_at;

	unit_include_files(&walk->unit);

	struct operand found =
		find_lock(walk, callee, (unsigned)primitive->argument, address, &named_at);
	struct taken_lock lock = { primitive, note_lock(graph, &found.lock) };

	graph->counts.calls++;
	graph->counts.named_calls += found.lock.name != NULL;
	/* Another build may leave out of line what this one inlined, so those take it too. */
	for (size_t i = 1; i <= named_at; i++)
		if (die_tag(walk->blocks[i]) == DW_TAG_inlined_subroutine)
			add_call(walk, die_name(walk->blocks[i]),
				 (struct direct_call){ .lock = lock });
	arena_free(&graph->tree.scratch);
	return lock;
}

/* DWARF 4 has the same facts under GNU's names. */
static uint64_t return_address(Dwarf_Die site)
{
	Dwarf_Attribute value;
	Dwarf_Addr address;

	if (dwarf_formaddr(dwarf_attr(&site, DW_AT_call_return_pc, &value), &address) == 0 ||
	    dwarf_lowpc(&site, &address) == 0)
		return address;
	return dwarf_formaddr(dwarf_attr(&site, DW_AT_call_pc, &value), &address) ? 0 : address + 1;
}

/* A stack shows the symbol, which for a system call is an alias of the function. */
static void add_under_each_name(struct walk *walk, struct direct_call call)
{
	const char *function = die_name(walk->blocks[0]);
	struct arena *scratch = &walk->graph->tree.scratch;

	add_call(walk, function, call);
	if (call.symbol && !text_equal(function, call.symbol) &&
	    !text_equal(function, name_of_function(scratch, call.symbol)))
		add_call(walk, name_of_function(scratch, call.symbol), call);
}

static void read_call(struct walk *walk, Dwarf_Die site)
{
	Dwarf_Die callee =
		die_reference(site, die_tag(site) == DW_TAG_call_site ? DW_AT_call_origin
								      : DW_AT_abstract_origin);
	const char *name = die_name(callee);
	const uint64_t address = return_address(site);

	if (!name || !address || !is_record_word(name))
		return;

	const struct primitive *primitive = kernel_function_named(name).primitive;
	const struct symbol *symbol = table_at(walk->symbols, address - 1);
	struct direct_call call = {
		.object = walk->object,
		.symbol = symbol ? c_word(&walk->graph->tree, symbol->name) : NULL,
		.offset = symbol ? (uint32_t)(address - symbol->address) : 0,
		.is_tail = dwarf_hasattr(&site, DW_AT_call_tail_call) ||
			   dwarf_hasattr(&site, DW_AT_GNU_tail_call),
		.is_static = !dwarf_hasattr_integrate(&callee, DW_AT_external),
		.is_in_unit = !dwarf_hasattr(&callee, DW_AT_declaration),
	};

	if (primitive && primitive->argument < 0)
		return;
	if (primitive)
		call.lock = lock_of_call(walk, primitive, name, address - 1);
	else
		call.to = function_named(walk->graph, name);
	add_under_each_name(walk, call);
}

static void read_block(struct walk *walk, Dwarf_Die block)
{
	if (walk->depth == MAX_NESTING)
		return;
	walk->blocks[walk->depth++] = block;
	die_each_child(child, block) {
		const int tag = die_tag(child);

		if (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site)
			read_call(walk, child);
		else if (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine)
			read_block(walk, child);
	}
	walk->depth--;
}

static bool is_caller(Dwarf_Die die)
{
	return die_tag(die) == DW_TAG_subprogram &&
	       (dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges)) &&
	       die_name(die) && !kernel_function_named(die_name(die)).primitive;
}

void call_graph_read(struct call_graph *graph, const struct elf_file *file, const char *object)
{
	AUTO_VEC symbol_table symbols = { 0 };
	struct walk walk = { graph, c_word(&graph->tree, object), &symbols, .depth = 0 };
	Dwarf *dwarf = elf_file_dwarf(file);
	Dwarf_Die root;

	elf_file_symbols(file, false, &symbols);
	graph->counts.objects++;
	for (Dwarf_CU *next = NULL;
	     dwarf_get_units(dwarf, next, &next, NULL, NULL, &root, NULL) == 0;) {
		walk.unit = (struct unit){ .tree = &graph->tree, .die = root };
		die_each_child(child, root)
			if (is_caller(child))
				read_block(&walk, child);
		unit_free(&walk.unit);
	}
}

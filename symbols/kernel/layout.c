#include "symbols/kernel/layout.h"

static const char *const names[SECTION_SYMBOL_COUNT] = {
	[SYM_STEXT] = "_stext",
	[SYM_ETEXT] = "_etext",
	[SYM_SCHED_START] = "__sched_text_start",
	[SYM_SCHED_END] = "__sched_text_end",
	[SYM_LOCK_START] = "__lock_text_start",
	[SYM_LOCK_END] = "__lock_text_end",
	[SYM_INIT_START] = "__init_begin",
	[SYM_INIT_END] = "__init_end",
	[SYM_PERCPU_START] = "__per_cpu_start",
	[SYM_PERCPU_END] = "__per_cpu_end",
	[SYM_TEXT] = "_text",
	[SYM_END] = "_end",
	[SYM_EDATA] = "_edata",
	[SYM_EINITTEXT] = "_einittext",
};

enum section_symbol section_symbol_named(const char *name)
{
	enum section_symbol symbol_id = 0;

	if (name[0] != '_' || !name[1])
		return SECTION_SYMBOL_COUNT;
	while (symbol_id < SECTION_SYMBOL_COUNT &&
	       (name[2] != names[symbol_id][2] || strcmp(name, names[symbol_id]) != 0))
		symbol_id++;
	return symbol_id;
}

struct section_symbols section_symbols_of(const symbol_table *table)
{
	struct section_symbols sections = { .last = table->count ? vec_last(table)->address : 0 };

	vec_each(symbol, table) {
		/* Linker symbols are global, so most names need no comparison. */
		enum section_symbol symbol_id =
			symbol->global ? section_symbol_named(symbol->name) : SECTION_SYMBOL_COUNT;

		if (symbol_id != SECTION_SYMBOL_COUNT) {
			sections.at[symbol_id] = symbol->address;
			sections.found |= BIT(symbol_id);
		}
	}
	return sections;
}

bool sections_have_part(const struct section_symbols *sections, enum section_symbol start)
{
	return sections_have(sections, start) && sections_have(sections, start + 1);
}

bool sections_enclose(const struct section_symbols *sections, enum section_symbol start,
		      uint64_t address)
{
	return sections_have_part(sections, start) && address >= sections->at[start] &&
	       address < sections->at[start + 1];
}

bool sections_disagree(const struct section_symbols *a, const struct section_symbols *b)
{
	const uint64_t shared = a->found & b->found;

	for (enum section_symbol symbol_id = SYM_ETEXT; symbol_id <= SYM_LOCK_END; symbol_id++)
		if ((shared & BIT(SYM_STEXT)) && (shared & BIT(symbol_id)) &&
		    a->at[symbol_id] - a->at[SYM_STEXT] != b->at[symbol_id] - b->at[SYM_STEXT])
			return true;
	return false;
}

enum { MAX_ANCHORS = 16 };

static bool has_name_and_address(const struct printed_frame *frame)
{
	return frame->address && frame->symbol && text_equal(frame->object, "kernel");
}

bool printed_have_addresses(const struct machine *machine)
{
	vec_each(frame, &machine->printed)
		if (has_name_and_address(frame))
			return true;
	return false;
}

/* Whether the function containing an address has this name, or an alias of that name. */
static bool is_in_function(const symbol_table *table, uint64_t address, const char *name)
{
	const size_t count = COUNT_UP_TO(table, address);

	for (size_t i = count; i && table->items[i - 1].address == table->items[count - 1].address;
	     i--)
		if (text_equal(table->items[i - 1].name, name))
			return true;
	return false;
}

/*
 * If the frame has an offset, `address` must be the function's start. Otherwise it is a return
 * address, which may be just past the function's end.
 */
static bool frame_agrees(const symbol_table *table, const struct printed_frame *frame,
			 uint64_t address)
{
	if (!frame->has_offset)
		return is_in_function(table, address, frame->symbol) ||
		       is_in_function(table, address - 1, frame->symbol);
	return is_in_function(table, address, frame->symbol) &&
	       table->items[COUNT_UP_TO(table, address) - 1].address == address;
}

/* A tenth of the frames may disagree, since perf renames some symbols. */
static bool slide_fits(const struct machine *machine, const symbol_table *table, uint64_t slide)
{
	size_t agreeing = 0, all = 0;

	vec_each(frame, &machine->printed) {
		uint64_t address = frame->address - slide - frame->offset;

		/* Without offsets, the text does not say which frames are of modules. */
		if (!has_name_and_address(frame) ||
		    (!frame->has_offset &&
		     (address < table->items->address || address > vec_last(table)->address)))
			continue;
		all++;
		agreeing += frame_agrees(table, frame, address);
	}
	return agreeing && agreeing >= all - all / 10;
}

/* The lowest frame above `after` that has an offset. Going by address ignores the list's order. */
static const struct printed_frame *next_anchor(const struct machine *machine, uint64_t after)
{
	const struct printed_frame *lowest = NULL;

	vec_each(frame, &machine->printed)
		if (has_name_and_address(frame) && frame->has_offset && frame->address > after &&
		    (!lowest || frame->address < lowest->address))
			lowest = frame;
	return lowest;
}

bool printed_slide(const struct machine *machine, const symbol_table *table, uint64_t *slide)
{
	const struct printed_frame *anchor = next_anchor(machine, 0);

	*slide = 0;
	if (!table->count)
		return false;
	for (int tries = 0; !slide_fits(machine, table, *slide); tries++) {
		if (!anchor || tries == MAX_ANCHORS)
			return false;

		const struct symbol *symbol = table_named(table, anchor->symbol);
		if (symbol)
			*slide = anchor->address - anchor->offset - symbol->address;
		anchor = next_anchor(machine, anchor->address);
	}
	return true;
}

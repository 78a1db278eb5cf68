#include "symbols/table.h"

#include "base/str.h"

/* Section boundaries: they end the symbol before them, but never name an address. */
static const char *const boundaries[] = {
	"_text",	  "_[se]text",	   "_[se]inittext",   "_[se]data",
	"_end",		  "_*_text_start", "_*_text_end",     "__bss_st*",
	"__init_begin",	  "__init_end",	   "__per_cpu_start", "__per_cpu_end",
	"__per_cpu_load", "__*_rodata",	   "__pi__*text",     NULL,
};

/* Boundaries too, except in code, where functions have such names: __start_tty(). */
static const char *const data_boundaries[] = {
	"__start_*", "__stop_*", "__end_*", "__*_start", "__*_end", "__*_begin", NULL,
};

/* Names that lose to any alias. */
static const char *const second_names[] = {
	"__start_*", "__stop_*", "__end_*",	"_*_start",	  "_*_end",	   "_*_begin",
	"__pi_*",    "__GI_*",	 "init_module", "cleanup_module", "*.localalias*", NULL,
};

bool symbol_is_boundary(const struct symbol *symbol)
{
	return symbol->name[0] == '_' &&
	       (text_matches_any(boundaries, symbol->name) ||
		(symbol->kind != SYMBOL_CODE && text_matches_any(data_boundaries, symbol->name)));
}

void table_sort(symbol_table *table)
{
	for (size_t i = 1; i < table->count; i++) {
		if (table->items[i].address < table->items[i - 1].address) {
			vec_sort(table, compare_keys);
			return;
		}
	}
}

void table_close_gaps(symbol_table *table)
{
	uint64_t next = 0;

	for (size_t i = table->count; i > 1; i--) {
		struct symbol *symbol = &table->items[i - 2];

		if (symbol[1].address != symbol->address)
			next = symbol[1].address;
		if (!symbol->size && next)
			symbol->size = (uint32_t)min_u64(next - symbol->address, UINT32_MAX);
	}
}

static int compare_aliases(const struct symbol *a, const struct symbol *b)
{
	int order =
		text_matches_any(second_names, a->name) - text_matches_any(second_names, b->name);

	if (!order)
		order = compare_u64(strspn(a->name, "_"), strspn(b->name, "_"));
	if (!order)
		order = b->global - a->global;
	return order ? order : strcmp(a->name, b->name);
}

const struct symbol *table_at(const symbol_table *table, uint64_t address)
{
	const size_t end = COUNT_UP_TO(table, address);
	const struct symbol *best = NULL;

	for (size_t i = end; i && table->items[i - 1].address == table->items[end - 1].address;
	     i--) {
		const struct symbol *symbol = &table->items[i - 1];

		if (address - symbol->address >= max_u64(symbol->size, 1))
			continue;
		if (symbol_is_boundary(symbol))
			continue;
		if (!best || compare_aliases(symbol, best) < 0)
			best = symbol;
	}
	return best;
}

const struct symbol *table_named(const symbol_table *table, const char *name)
{
	const struct symbol *found = NULL;

	vec_each(symbol, table) {
		if (symbol->name[0] != name[0] || strcmp(symbol->name, name) != 0)
			continue;
		if (found && found->address != symbol->address)
			return NULL;
		found = symbol;
	}
	return found;
}

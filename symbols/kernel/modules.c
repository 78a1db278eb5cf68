#include "symbols/kernel/modules.h"

#include <fts.h>

#include "symbols/names.h"

char *module_name(const char *path)
{
	const char *base = name_of_file(path);
	char *name = mem_strdup(base + (base[0] == '['));

	name[strcspn(name, ".]")] = '\0';
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* Symlinks to directories are not followed: `build` points to a whole source tree. */
void module_files_below(const char *folder, struct strlist *paths)
{
	AUTO_FREE char *root = mem_strdup(folder);
	FTS *walk = fts_open((char *[]){ root, NULL }, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR,
			     compare_entries);

	if (!walk)
		return;
	for (const FTSENT *entry; (entry = fts_read(walk));)
		if (entry->fts_info != FTS_D && entry->fts_info != FTS_DP &&
		    (text_ends_with(entry->fts_name, ".ko") || strstr(entry->fts_name, ".ko.")))
			strlist_append(paths, "%s", entry->fts_path);
	fts_close(walk);
}

static void propose_files(struct object *object, struct symbol_search *search)
{
	const struct module *module = CONTAINER_OF(object, struct module, object);
	const struct packed_files *packed = &search->machine->packed;
	struct modules *modules = module->all;

	if (!modules->files_listed && search->options.modules_dir)
		module_files_below(search->options.modules_dir, &modules->files);
	for (size_t i = 0; !modules->files_listed && i < packed->count; i++)
		if (text_ends_with(packed->paths[i], ".ko"))
			strlist_append(&modules->files, "%s", packed->paths[i]);
	modules->files_listed = true;
	vec_each(path, &modules->files.lines) {
		AUTO_FREE char *name = module_name(*path);

		if (strcmp(name, object->name) == 0)
			search_add(search, &object->user_named, "%s", *path);
	}
	if (!module->path || module->path[0] != '/')
		return;
	if (search->options.symfs)
		search_add(search, &object->user_named, "%s%s", search->options.symfs,
			   module->path);
	search_add(search, &object->candidates, "%s", module->path);
}

static struct module *add_module(struct modules *modules, const char *name)
{
	struct module *module = ARENA_NEW(&modules->search->arena, struct module);

	module->object.name = arena_strdup(&modules->search->arena, name);
	module->object.in_kernel = true;
	module->object.propose = propose_files;
	module->all = modules;
	vec_push(&modules->all, module);
	vec_push(&modules->search->objects, &module->object);
	return module;
}

/* Adds a recorded mapping. The first `listed` modules came from kallsyms, and may match it. */
static void add_recorded(struct modules *modules, size_t listed, const struct mapping *mapping)
{
	AUTO_FREE char *name = module_name(mapping->path);
	struct module *module = NULL;

	for (size_t i = 0; i < listed && !module; i++)
		if (!modules->all.items[i]->start &&
		    strcmp(modules->all.items[i]->object.name, name) == 0)
			module = modules->all.items[i];
	if (!module)
		module = add_module(modules, name);
	module->start = mapping->start;
	module->length = mapping->length;
	module->path = mapping->path;
	module->object.build_id = mapping->build_id;
	vec_push(&modules->mapped, (struct module_start){ module->start, module });
}

static uint64_t page_of(uint64_t address)
{
	return address - address % MIN_PAGE_BYTES;
}

struct relocation {
	bool decided, usable, same_boot;
	uint64_t distance;
};

/* How to shift a module's kallsyms addresses to the recorded ones, given its first function. */
static struct relocation plan_relocation(const struct modules *modules, const struct module *module,
					 uint64_t first, bool kernel_moved)
{
	struct relocation relocation = { .decided = true, .usable = true };

	if (module->start) {
		relocation.same_boot = !kernel_moved && page_of(first) == page_of(module->start);
		relocation.distance = page_of(module->start) - page_of(first);
		return relocation;
	}
	/* BPF programs come and go, so the recording's own list of them wins over kallsyms. */
	bool is_superseded = strcmp(module->object.name, "bpf") == 0 &&
			     modules->search->machine->generated.count;
	relocation.same_boot = !kernel_moved;
	relocation.usable = !kernel_moved && !is_superseded;
	return relocation;
}

static void relocate_symbols(struct modules *modules, struct found_kallsyms *found)
{
	AUTO_FREE struct relocation *relocations =
		mem_alloc(modules->all.count, sizeof(*relocations));
	const symbol_table *listed = &found->kallsyms.in_modules;

	vec_each(symbol, listed)
		if (symbol->kind == SYMBOL_CODE && !relocations[symbol->module].decided)
			relocations[symbol->module] =
				plan_relocation(modules, modules->all.items[symbol->module],
						symbol->address, found->slide != 0);
	vec_each(symbol, listed) {
		const struct relocation *relocation = &relocations[symbol->module];
		struct module *module = modules->all.items[symbol->module];
		bool same_boot = relocation->decided ? relocation->usable && relocation->same_boot
						     : !found->slide;

		if (!same_boot && !(relocation->usable && symbol->kind == SYMBOL_CODE))
			continue;
		vec_push(&modules->symbols, *symbol);
		vec_last(&modules->symbols)->address += relocation->distance;
		module->listed = true;
		module->object.source = found->source;
	}
	vec_free(&found->kallsyms.in_modules);
	table_sort(&modules->symbols);
}

/*
 * kallsyms has no sizes, and other allocations lie between a module's sections. So the last symbol
 * of a section ends with its page, or for code, with the module's recorded mapping.
 */
static void set_symbol_sizes(struct modules *modules)
{
	const struct symbol *next = NULL;

	for (size_t i = modules->symbols.count; i--;) {
		struct symbol *symbol = &modules->symbols.items[i];
		const struct module *module = modules->all.items[symbol->module];
		uint64_t end = add_u64(page_of(symbol->address), MIN_PAGE_BYTES);

		if (i + 1 < modules->symbols.count && symbol[1].address != symbol->address)
			next = symbol + 1;
		if (symbol->kind == SYMBOL_CODE)
			end = max_u64(end, add_u64(module->start, module->length));
		if (next && (next->address < end ||
			     (next->module == symbol->module && next->kind == symbol->kind)))
			end = next->address;
		symbol->size = (uint32_t)min_u64(end - symbol->address, UINT32_MAX);
	}
}

void modules_init(struct modules *modules, struct symbol_search *search,
		  struct found_kallsyms *found)
{
	*modules = (struct modules){ .search = search };
	vec_each(name, &found->kallsyms.modules)
		add_module(modules, *name);
	vec_each(mapping, &search->machine->modules)
		if (mapping->path && mapping->start)
			add_recorded(modules, found->kallsyms.modules.count, mapping);
	relocate_symbols(modules, found);
	set_symbol_sizes(modules);
	vec_sort(&modules->mapped, compare_keys);
}

void modules_free(struct modules *modules)
{
	vec_free(&modules->all);
	vec_free(&modules->mapped);
	vec_free(&modules->symbols);
	strlist_free(&modules->files);
}

/* A mapping's length includes the module's data, so it can overlap the following modules. */
static struct module *mapped_at(const struct modules *modules, uint64_t address)
{
	size_t count = COUNT_UP_TO(&modules->mapped, address);
	struct module *module = count ? modules->mapped.items[count - 1].module : NULL;

	return module && address - module->start < module->length ? module : NULL;
}

/* The kernel lays out executable sections end to end, in file order, except for .init ones. */
static bool place_by_layout(const struct elf_file *file, uint64_t offset, uint64_t *in_file)
{
	/* The kernel sizes these sections at load time, so the layout after one is unknown. */
	static const char *const resized[] = { ".plt*", ".stubs", ".text.ftrace_trampoline", NULL };
	uint64_t start = 0;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header))
			return false;

		const char *name = elf_file_section_name(file, &header);
		const uint64_t alignment = max_u64(header.sh_addralign, 1);

		if (text_matches_any(resized, name) && (header.sh_flags & SHF_ALLOC))
			return false;
		if (!(header.sh_flags & SHF_EXECINSTR) || text_starts_with(name, ".init"))
			continue;
		start = (start + alignment - 1) / alignment * alignment;
		if (offset >= start && offset - start < header.sh_size) {
			*in_file = header.sh_addr + (offset - start);
			return true;
		}
		start += header.sh_size;
	}
	return false;
}

bool modules_file_address(struct modules *modules, const struct location *location,
			  uint64_t address, uint64_t *in_file)
{
	struct module *module = CONTAINER_OF(location->object, struct module, object);
	const symbol_table *table = object_symbols(&module->object, modules->search);
	const struct symbol *in_elf =
		location->symbol ? table_named(table, location->symbol) : NULL;

	if (in_elf) {
		*in_file = in_elf->address + location->offset;
		return location->offset < in_elf->size;
	}
	return module->start && module->object.symbols_file &&
	       place_by_layout(module->object.symbols_file, address - module->start, in_file);
}

struct location modules_locate(struct modules *modules, uint64_t address, enum symbol_kind kind)
{
	struct module *mapped = mapped_at(modules, address);
	const struct symbol *symbol = table_at(&modules->symbols, address);
	struct module *owner = symbol ? modules->all.items[symbol->module] : NULL;

	/* A module mapped after the symbol's start is not part of that symbol. */
	if (owner && (symbol->kind == SYMBOL_CODE) == (kind == SYMBOL_CODE) &&
	    (!mapped || mapped == owner || mapped->start <= symbol->address))
		return (struct location){ &owner->object, symbol->name, address - symbol->address };

	/* A module that kallsyms does not list may still have a .ko file. */
	struct location location = { .object = mapped ? &mapped->object : NULL };
	uint64_t in_file = 0;
	if (!mapped || mapped->listed || kind != SYMBOL_CODE ||
	    !modules_file_address(modules, &location, address, &in_file))
		return location;
	symbol = table_at(&mapped->object.symbols, in_file);
	if (!symbol)
		return location;
	mapped->object.source = mapped->object.symbols_file->path;
	return (struct location){ &mapped->object, symbol->name, in_file - symbol->address };
}

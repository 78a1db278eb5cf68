#include "symbols/kernel/kernel.h"

/* Where the symbols do not show the image's end, this much behind the last may belong to it. */
#define UNLISTED_DATA (UINT64_C(64) << 20)
#define MAX_FUNCTION_BYTES (UINT64_C(64) << 10)
/* On x86-64, addresses from here on belong to modules, unless they are in the image. */
#define X86_64_MODULES UINT64_C(0xffffffffa0000000)
#define X86_64_MODULES_END UINT64_C(0xffffffffff000000)

static void propose_files(struct object *object, struct symbol_search *search)
{
	const char *release = search->machine->release;

	if (!release)
		return;
	search_add_rooted(search, &object->candidates, "/usr/lib/debug/boot/vmlinux-%s", release);
	search_add_rooted(search, &object->candidates, "/usr/lib/debug/lib/modules/%s/vmlinux",
			  release);
	search_add_rooted(search, &object->candidates, "/lib/modules/%s/build/vmlinux", release);
	search_add_rooted(search, &object->candidates, "/boot/vmlinux-%s", release);
}

static struct error *seek_kallsyms(struct kernel *kernel)
{
	if (kernel->kallsyms_sought)
		return NULL;
	kernel->kallsyms_sought = true;
	return kallsyms_find(kernel->search, &kernel->found);
}

/* If the recording lacks the kernel's address, an accepted kallsyms supplies it. */
static void seek_vmlinux(struct kernel *kernel)
{
	if (kernel->vmlinux_sought)
		return;
	kernel->vmlinux_sought = true;

	const symbol_table *table = object_symbols(&kernel->object, kernel->search);
	struct section_symbols recorded = recorded_sections(kernel->search->machine);

	if (!table->count)
		return;
	kernel->vmlinux.sections = section_symbols_of(table);
	if (kaslr_slide(kernel->search->machine, &kernel->vmlinux.sections,
			recorded.found ? &recorded : &kernel->found.sections,
			&kernel->vmlinux.slide))
		kernel->vmlinux.table = table;
	else
		strlist_add(&kernel->search->warnings,
			    "%s is not used: the recording does not say where the kernel lay "
			    "(kernel.kptr_restrict?); add the kallsyms of that boot",
			    kernel->object.symbols_file->path);
}

/* Without a build id, two builds of one release are told apart by the sizes of their sections. */
static struct error *check_layout(const struct kernel *kernel)
{
	const struct kernel_image *vmlinux = &kernel->vmlinux;

	if (kernel->object.build_id.size || !vmlinux->table)
		return NULL;
	if (sections_disagree(&vmlinux->sections, &kernel->found.sections))
		return error_new("it is from another build than %s (the recording has no build id)",
				 kernel->found.source);
	if (kernel_size_differs(kernel->search->machine, &vmlinux->sections, vmlinux->slide))
		return error_new("its size is not that of the recorded kernel "
				 "(the recording has no build id)");
	return NULL;
}

static struct error *open_named_vmlinux(struct kernel *kernel, const char *path)
{
	struct elf_file *file;
	struct error *error = elf_file_open(path, &file);

	if (error) {
		strlist_add(&kernel->search->warnings, "%s",
			    search_refusal(kernel->search, path, error));
		return NULL;
	}
	error = object_check(&kernel->object, kernel->search, file);
	vec_push(&kernel->object.files, file);
	TRY(error_wrap(error, "%s", path));
	if (!(file->contents & ELF_SYMTAB))
		strlist_add(&kernel->search->warnings, "%s has no symbol table", path);
	TRY(seek_kallsyms(kernel));
	seek_vmlinux(kernel);
	return error_wrap(check_layout(kernel), "%s", path);
}

struct error *kernel_init(struct kernel *kernel, struct symbol_search *search)
{
	*kernel = (struct kernel){
		.search = search,
		.object = { .name = "kernel",
			    .build_id = search->machine->kernel_build_id,
			    .in_kernel = true,
			    .propose = propose_files },
	};
	if (search->options.vmlinux)
		TRY(open_named_vmlinux(kernel, search->options.vmlinux));
	return search->options.kallsyms ? seek_kallsyms(kernel) : NULL;
}

void kernel_free(struct kernel *kernel)
{
	modules_free(&kernel->modules);
	object_free(&kernel->object);
	kallsyms_free(&kernel->found.kallsyms);
	vec_free(&kernel->percpu_areas);
}

/* kallsyms has no sizes. The last symbol ends with its page or, if code, with the recorded map. */
static void measure_kallsyms(struct found_kallsyms *found, const struct machine *machine)
{
	symbol_table *table = &found->kallsyms.core;

	table_close_gaps(table);
	/* Where the last symbol of a cut list ends is unknown, and its name may be cut too. */
	while (found->is_cut && table->count && !vec_last(table)->size)
		table->count--;
	for (size_t i = table->count; i && !table->items[i - 1].size; i--) {
		struct symbol *last = &table->items[i - 1];
		uint64_t offset = last->address + found->slide - machine->kernel_start;

		last->size = (uint32_t)(MIN_PAGE_BYTES - last->address % MIN_PAGE_BYTES);
		if (last->kind == SYMBOL_CODE && offset < machine->kernel_length)
			last->size = (uint32_t)min_u64(machine->kernel_length - offset,
						       MAX_FUNCTION_BYTES);
	}
}

static bool has_variables(const symbol_table *table)
{
	for (size_t i = table->count; i--;)
		if (table->items[i].kind == SYMBOL_DATA && !symbol_is_boundary(&table->items[i]))
			return true;
	return false;
}

static void load(struct kernel *kernel)
{
	struct found_kallsyms *found = &kernel->found;

	if (LIKELY(kernel->loaded))
		return;
	kernel->loaded = true;
	/* Only a file from the options can fail, and kernel_init() has checked that. */
	error_free(seek_kallsyms(kernel));
	modules_init(&kernel->modules, kernel->search, found);
	measure_kallsyms(found, kernel->search->machine);
	if (!found->kallsyms.core.count || found->is_cut)
		seek_vmlinux(kernel);
	if (kernel->vmlinux.table) {
		kernel->names = kernel->vmlinux;
		kernel->object.source = kernel->object.symbols_file->path;
	} else if (found->kallsyms.core.count) {
		kernel->names = (struct kernel_image){ &found->kallsyms.core, found->sections,
						       found->slide };
		kernel->object.source = found->source;
	}
	kernel->has_data = kernel->names.table && has_variables(kernel->names.table);
}

bool kernel_has_symbols(struct kernel *kernel)
{
	load(kernel);
	return kernel->names.table;
}

bool kernel_defines(struct kernel *kernel, const char *function)
{
	const size_t length = strlen(function);

	vec_each(frame, &kernel->search->machine->printed)
		if (frame->in_kernel && text_equal(frame->symbol, function))
			return true;
	if (!kernel_has_symbols(kernel))
		return false;
	vec_each(symbol, kernel->names.table)
		if (symbol->name[0] == function[0] &&
		    strncmp(symbol->name, function, length) == 0 &&
		    (!symbol->name[length] || symbol->name[length] == '.'))
			return true;
	return false;
}

bool kernel_has_dwarf(struct kernel *kernel)
{
	load(kernel);
	if (object_file(&kernel->object, kernel->search, ELF_DWARF))
		return true;
	vec_each(module, &kernel->modules.all)
		if (object_file(&(*module)->object, kernel->search, ELF_DWARF))
			return true;
	return false;
}

static struct location locate_in_image(struct kernel *kernel, uint64_t in_image, bool code)
{
	const struct symbol *symbol = table_at(kernel->names.table, in_image);
	const struct section_symbols *sections = &kernel->names.sections;

	if (!symbol)
		return (struct location){ .object = &kernel->object };

	/* kallsyms marks a variable as code if its section also holds code. */
	bool is_code = symbol->kind == SYMBOL_CODE &&
		       (code || !kernel->has_data || !sections_have_part(sections, SYM_STEXT) ||
			sections_enclose(sections, SYM_STEXT, in_image));

	if (is_code != code)
		return (struct location){ .object = &kernel->object };
	return (struct location){ &kernel->object, symbol->name, in_image - symbol->address };
}

struct location kernel_locate_code(struct kernel *kernel, uint64_t address)
{
	load(kernel);

	struct location location = modules_locate(&kernel->modules, address, SYMBOL_CODE);

	if (location.object)
		return location;
	if (!kernel->names.table)
		return (struct location){ .object = &kernel->object };
	return locate_in_image(kernel, address - kernel->names.slide, true);
}

enum frame_role kernel_frame_role(const struct kernel *kernel, uint64_t address, uint32_t traits)
{
	const struct section_symbols *sections = &kernel->names.sections;
	const uint64_t in_image = address - kernel->names.slide;

	if (sections_have_part(sections, SYM_SCHED_START) &&
	    sections_have_part(sections, SYM_LOCK_START))
		traits &= ~(uint32_t)FN_LOCK_TEXT;
	if (sections_enclose(sections, SYM_SCHED_START, in_image) ||
	    sections_enclose(sections, SYM_LOCK_START, in_image))
		traits |= FN_LOCK_TEXT;
	return frame_role_of(traits);
}

/* The place in the image's template of an address in some CPU's copy of it. */
static bool percpu_original(const struct kernel *kernel, uint64_t address, uint64_t *in_image)
{
	const struct section_symbols *sections = &kernel->names.sections;
	const size_t count = COUNT_UP_TO(&kernel->percpu_areas, address);

	if (!count)
		return false;

	const uint64_t original =
		sections->at[SYM_PERCPU_START] + (address - kernel->percpu_areas.items[count - 1]);
	if (!sections_enclose(sections, SYM_PERCPU_START, original))
		return false;
	*in_image = original;
	return true;
}

/* Areas start on a page, and the lock lies in the first 4 KB of its run queue. */
void kernel_note_runqueue(struct kernel *kernel, uint64_t address)
{
	uint64_t known;

	if (!kernel_has_symbols(kernel) || percpu_original(kernel, address, &known))
		return;
	if (!kernel->runqueues)
		kernel->runqueues = table_named(kernel->names.table, "runqueues");

	const struct section_symbols *sections = &kernel->names.sections;

	if (!kernel->runqueues ||
	    !sections_enclose(sections, SYM_PERCPU_START, kernel->runqueues->address))
		return;

	uint64_t start = address - (kernel->runqueues->address - sections->at[SYM_PERCPU_START]);

	vec_push(&kernel->percpu_areas, start - start % MIN_PAGE_BYTES);
	vec_sort(&kernel->percpu_areas, compare_keys);
}

static enum origin origin_in_image(const struct kernel *kernel, uint64_t in_image)
{
	const struct section_symbols *sections = &kernel->names.sections;
	const symbol_table *table = kernel->names.table;
	const struct symbol *last = vec_last(table);
	enum section_symbol first = sections_have(sections, SYM_TEXT) ? SYM_TEXT : SYM_STEXT;

	if (in_image <
	    (sections_have(sections, first) ? sections->at[first] : table->items->address))
		return ORIGIN_DYNAMIC;
	if (sections_enclose(sections, SYM_PERCPU_START, in_image))
		return ORIGIN_PERCPU;
	/* The memory of the init sections goes to the allocator after boot. */
	if (sections_enclose(sections, SYM_INIT_START, in_image))
		return ORIGIN_DYNAMIC;
	if (sections_have(sections, SYM_END))
		return in_image < sections->at[SYM_END] ? ORIGIN_STATIC : ORIGIN_DYNAMIC;
	if (in_image < last->address || (kernel->has_data && table_at(table, in_image)))
		return ORIGIN_STATIC;
	return in_image - last->address < UNLISTED_DATA ? ORIGIN_UNKNOWN : ORIGIN_DYNAMIC;
}

struct location kernel_locate_data(struct kernel *kernel, uint64_t address, enum origin *origin)
{
	*origin = ORIGIN_UNKNOWN;
	if (kernel->search->machine->hashed_addresses)
		return (struct location){ 0 };
	load(kernel);

	struct location location = modules_locate(&kernel->modules, address, SYMBOL_DATA);
	uint64_t in_image = address - kernel->names.slide;

	*origin = location.object ? ORIGIN_MODULE : ORIGIN_UNKNOWN;
	if (location.object || !kernel->names.table)
		return location;
	*origin = percpu_original(kernel, address, &in_image) ? ORIGIN_PERCPU
							      : origin_in_image(kernel, in_image);
	if (*origin == ORIGIN_STATIC || *origin == ORIGIN_PERCPU)
		return locate_in_image(kernel, in_image, false);
	if (*origin == ORIGIN_DYNAMIC && address >= X86_64_MODULES &&
	    in_image >= vec_last(kernel->names.table)->address &&
	    text_equal(kernel->search->machine->arch, "x86_64") && address < X86_64_MODULES_END)
		*origin = ORIGIN_MODULE;
	return location;
}

bool kernel_file_address(struct kernel *kernel, const struct location *location, uint64_t address,
			 uint64_t *in_file)
{
	uint64_t in_image;

	if (location->object != &kernel->object)
		return modules_file_address(&kernel->modules, location, address, in_file);
	seek_vmlinux(kernel);
	*in_file = address - kernel->vmlinux.slide;
	if (percpu_original(kernel, address, &in_image))
		*in_file = in_image - kernel->names.sections.at[SYM_PERCPU_START] +
			   kernel->vmlinux.sections.at[SYM_PERCPU_START];
	return kernel->vmlinux.table;
}

/* Opens a recording's symbols, names its data, and reports which files were missing or rejected. */
#include "symbols/elf/debug_info.h"
#include "symbols/names.h"
#include "symbols/resolver.h"

struct error *symbols_open(const struct machine *machine, const char *recording_path,
			   const struct symbol_options *options, struct symbols **out)
{
	struct symbols *symbols = NEW(struct symbols);

	search_init(&symbols->search, machine, recording_path, options);
	symbols->programs = (struct programs){ &symbols->search, .spaces.machine = machine };
	symbols->generated = (struct object){ .name = "bpf", .source = "the recording" };

	struct error *error = kernel_init(&symbols->kernel, &symbols->search);

	if (error)
		symbols_close(symbols);
	*out = error ? NULL : symbols;
	return error;
}

void symbols_close(struct symbols *symbols)
{
	if (!symbols)
		return;
	map_free(&symbols->frames);
	map_free(&symbols->data_names);
	map_free(&symbols->members);
	vec_free(&symbols->objects);
	strlist_free(&symbols->warnings);
	programs_free(&symbols->programs);
	kernel_free(&symbols->kernel);
	search_free(&symbols->search);
	free(symbols);
}

uint32_t symbols_space(struct symbols *symbols, uint32_t pid, uint64_t time)
{
	return spaces_at(&symbols->programs.spaces, pid, time);
}

const struct mapping *symbols_mapping(struct symbols *symbols, uint32_t space, uint64_t address)
{
	return spaces_mapping(&symbols->programs.spaces, space, address);
}

bool symbols_have_lines(struct symbols *symbols, bool user)
{
	return (user && programs_have_dwarf(&symbols->programs)) ||
	       kernel_has_dwarf(&symbols->kernel);
}

bool symbols_kernel_defines(struct symbols *symbols, const char *function)
{
	return kernel_defines(&symbols->kernel, function);
}

void symbols_note_runqueue(struct symbols *symbols, uint64_t address)
{
	kernel_note_runqueue(&symbols->kernel, address);
}

static const char *variable_name(struct symbols *symbols, const char *symbol)
{
	const char *name = symbol ? map_get(&symbols->data_names, symbol, 0) : NULL;

	if (symbol && !name) {
		name = name_of_data(&symbols->search.arena, symbol);
		map_put(&symbols->data_names, symbol, 0, name);
	}
	return name;
}

struct data_name symbols_kernel_data(struct symbols *symbols, uint64_t address)
{
	enum origin origin;
	struct location location = kernel_locate_data(&symbols->kernel, address, &origin);

	symbols->kernel_asked = true;
	return (struct data_name){ variable_name(symbols, location.symbol), location.offset,
				   origin };
}

struct data_name symbols_user_data(struct symbols *symbols, uint32_t space, uint64_t address)
{
	enum origin origin;
	uint64_t in_file;
	struct location location =
		programs_locate_data(&symbols->programs, space, address, &origin, &in_file);

	return (struct data_name){ variable_name(symbols, location.symbol), location.offset,
				   origin };
}

const char *symbols_member(struct symbols *symbols, uint32_t space, uint64_t address)
{
	enum origin origin;
	uint64_t in_file = 0;
	struct location location =
		space ? programs_locate_data(&symbols->programs, space, address, &origin, &in_file)
		      : kernel_locate_data(&symbols->kernel, address, &origin);

	if (!location.symbol ||
	    (!space && !kernel_file_address(&symbols->kernel, &location, address, &in_file)))
		return NULL;

	struct debug_info *info = object_debug_info(location.object, &symbols->search);
	const char *member = map_get(&symbols->members, location.object, in_file);
	AUTO_VEC text_buffer path = { 0 };

	if (member || !info)
		return member;
	text_add(&path, variable_name(symbols, location.symbol));
	if (!debug_info_member(info, in_file - location.offset, location.offset, &path))
		return NULL;
	member = text_finish(&path, &symbols->search.arena);
	map_put(&symbols->members, location.object, in_file, member);
	return member;
}

/* How many objects one warning lists. */
enum { MAX_NAMED = 3 };

static void add_object(struct symbols *symbols, const struct object *object)
{
	vec_push(&symbols->objects,
		 (struct symbol_object){
			 .name = object->name,
			 .build_id = build_id_text(&symbols->search.arena, &object->build_id),
			 .source = object->source,
			 .frames = object->frames,
			 .resolved = object->resolved,
		 });
}

static int compare_objects(const void *left, const void *right)
{
	const struct symbol_object *a = left, *b = right;
	int order = strcmp(a->name, b->name);

	if (!order)
		order = strcmp(a->build_id ? a->build_id : "", b->build_id ? b->build_id : "");
	return order ? order : compare_u64(a->frames, b->frames);
}

size_t symbols_objects(struct symbols *symbols, const struct symbol_object **objects)
{
	symbols->objects.count = 0;
	kernel_has_symbols(&symbols->kernel); /* loads them, which sets `source` */
	add_object(symbols, &symbols->kernel.object);
	if (symbols->generated.frames)
		add_object(symbols, &symbols->generated);
	vec_each(object, &symbols->search.objects)
		if ((*object)->frames)
			add_object(symbols, *object);
	qsort(symbols->objects.items + 1, symbols->objects.count - 1, sizeof(**objects),
	      compare_objects);
	*objects = symbols->objects.items;
	return symbols->objects.count;
}

/* "no symbols for a, b, c and 2 more: ADVICE". Empties the list. */
static void warn_of_missing(struct strlist *warnings, path_list *names, const char *advice)
{
	text_buffer list = { 0 };
	size_t distinct = 0;

	vec_sort(names, text_compare);
	for (size_t i = 0; i < names->count; i++) {
		if (i && strcmp(names->items[i - 1], names->items[i]) == 0)
			continue;
		if (++distinct <= MAX_NAMED)
			text_printf(&list, "%s%s", i ? ", " : "", names->items[i]);
	}
	if (distinct > MAX_NAMED)
		text_printf(&list, " and %zu more", distinct - MAX_NAMED);
	if (distinct)
		strlist_add(warnings, "no symbols for %s: %s", text_of(&list), advice);
	vec_free(&list);
	vec_free(names);
}

/* A folder may hold several builds, so a rejection is reported only if no file was accepted. */
static void warn_of_refusals(struct symbols *symbols)
{
	AUTO_VEC path_list refusals = { 0 };

	vec_each(object, &symbols->search.objects)
		if ((*object)->refusal && !(*object)->files.count)
			vec_push(&refusals, (*object)->refusal);
	vec_sort(&refusals, text_compare);
	for (size_t i = 0; i < min_u64(refusals.count, MAX_NAMED); i++)
		strlist_add(&symbols->warnings, "%s", refusals.items[i]);
	if (refusals.count > MAX_NAMED)
		strlist_add(&symbols->warnings, "more symbol files are not used: %zu",
			    refusals.count - MAX_NAMED);
}

static void warn_of_kernel(struct symbols *symbols)
{
	const struct kernel *kernel = &symbols->kernel;
	const char *recording = symbols->search.recording;
	path_list missing = { 0 };

	if (symbols->search.machine->hashed_addresses && symbols->search.machine->printed.count)
		return; /* the text has named frames, and hashed lock addresses have no symbols */
	if (!kernel->object.source) {
		if (kernel->found.refusal)
			strlist_add(&symbols->warnings, "%s", kernel->found.refusal);
		strlist_add(&symbols->warnings,
			    "no kernel symbols, so %s: as root, copy "
			    "/proc/kallsyms from the recorded host %s%s%s --kallsyms or --vmlinux",
			    symbols->search.machine->printed.count ? "static locks have no names"
								   : "addresses stand for names",
			    recording ? "to " : "", recording ? recording : "",
			    recording ? ".kallsyms, or use" : "and use");
		return;
	}
	vec_each(module, &kernel->modules.all)
		if ((*module)->object.frames && !(*module)->object.source)
			vec_push(&missing, (*module)->object.name);
	warn_of_missing(
		&symbols->warnings, &missing,
		"copy the kallsyms of the recorded boot, or give the .ko files with --modules");
}

/* Without a build id, a file at its recorded path is taken only if its inode and age agree. */
const char *symbols_unverified_file(struct symbols *symbols)
{
	const char *first = NULL;

	vec_each(each, &symbols->search.objects) {
		const struct object *object = *each;

		if (!object->in_kernel && object->source && !object->build_id.size &&
		    strcmp(object->files.items[0]->path, object->name) != 0 &&
		    (!first || strcmp(object->source, first) < 0))
			first = object->source;
	}
	return first;
}

const struct strlist *symbols_warnings(struct symbols *symbols, bool of_programs)
{
	strlist_free(&symbols->warnings);
	strlist_add_all(&symbols->warnings, &symbols->search.warnings);
	warn_of_refusals(symbols);
	if (symbols->kernel_asked)
		warn_of_kernel(symbols);
	if (!of_programs)
		return &symbols->warnings;

	path_list missing = { 0 };
	vec_each(object, &symbols->search.objects)
		if ((*object)->sought && !(*object)->files.count && (*object)->name[0] == '/')
			vec_push(&missing, name_of_file((*object)->name));
	warn_of_missing(&symbols->warnings, &missing,
			"copy the files from the recorded host and use --symfs, or unpack its "
			"`perf archive` into ~/.debug");
	if (symbols_unverified_file(symbols))
		strlist_add(
			&symbols->warnings,
			"it has no build id to check %s against, so names are wrong if that was "
			"rebuilt; link with --build-id, and record with --buildid-all",
			symbols_unverified_file(symbols));
	if (symbols->has_foreign_stacks)
		strlist_add(
			&symbols->warnings,
			"user stacks from --call-graph dwarf are unwound only for 64-bit programs "
			"on x86-64 and arm64: record with --call-graph fp");
	return &symbols->warnings;
}

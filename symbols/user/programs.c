#include "symbols/user/programs.h"

#include <sys/stat.h>

#include "symbols/names.h"

/* No program's variables lie further behind its code. */
#define MAX_DATA_DISTANCE (UINT64_C(4) << 30)

void programs_free(struct programs *programs)
{
	map_each(slot, &programs->unwind_rules)
		free(slot->value);
	map_free(&programs->unwind_rules);
	map_free(&programs->by_identity);
	map_each(slot, &programs->jit_maps)
		object_free(slot->value);
	map_free(&programs->jit_maps);
	spaces_free(&programs->spaces);
}

/* Without a build id: the same host, the same inode, and no change since the recording. */
static bool is_the_recorded_file(const struct symbol_search *search, const struct mapping *mapping)
{
	struct stat file, recording;

	return search->recording && search_is_on_recorded_host(search) &&
	       stat(mapping->path, &file) == 0 && file.st_ino == mapping->inode &&
	       stat(search->recording, &recording) == 0 && file.st_ctime < recording.st_mtime;
}

static void propose_files(struct object *object, struct symbol_search *search)
{
	const struct mapping *mapping = CONTAINER_OF(object, struct program, object)->mapping;
	const char *symfs = search->options.symfs, *path = object->name;

	if (path[0] != '/')
		return;
	if (symfs) {
		search_add(search, &object->user_named, "%s%s", symfs, path);
		if (!object->user_named.count)
			search_add(search, &object->user_named, "%s/%s", symfs, name_of_file(path));
	}
	/* Packing a file with the recording names it too. With a build id, any member may be it. */
	if (!object->user_named.count)
		search_add_nearest_packed(search, &object->user_named, path + 1);
	if (!object->user_named.count)
		search_add_nearest_packed(search, &object->user_named, name_of_file(path));
	if (!object->build_id.size && is_the_recorded_file(search, mapping))
		search_add(search, &object->user_named, "%s", path);
	else
		search_add(search, &object->candidates, "%s", path);
	search_add_rooted(search, &object->candidates, "/usr/lib/debug%s.debug", path);
	search_add_rooted(search, &object->candidates, "/usr/lib/debug%s", path);
}

static struct program *program_of(struct programs *programs, const struct mapping *mapping)
{
	static const char deleted[] = " (deleted)";
	struct symbol_search *search = programs->search;
	const struct build_id id = mapping->build_id;
	size_t length = strlen(mapping->path) -
			(text_ends_with(mapping->path, deleted) ? strlen(deleted) : 0);
	uint64_t path_key = hash_bytes(mapping->path, length);
	uint64_t build_key = id.size ? hash_bytes(id.bytes, id.size) : mapping->inode;
	struct program *program = map_get(&programs->by_identity, path_key, build_key);

	if (program)
		return program;
	program = ARENA_NEW(&search->arena, struct program);
	program->object.name = arena_copy(&search->arena, mapping->path, length);
	program->object.build_id = id;
	program->object.propose = propose_files;
	program->mapping = mapping;
	map_put(&programs->by_identity, path_key, build_key, program);
	vec_push(&search->objects, &program->object);
	return program;
}

struct program *programs_find(struct programs *programs, const struct mapping *mapping)
{
	static const char *const from_the_kernel[] = { "[[]v*]", "[[]uprobes*]", "[[]sigpage]",
						       NULL };

	if (!mapping->path ||
	    (!mapping_has_file(mapping) && !text_matches_any(from_the_kernel, mapping->path)))
		return NULL;
	return program_of(programs, mapping);
}

struct placement *programs_placement(struct programs *programs, const struct mapping *mapping)
{
	if (!mapping)
		return NULL;

	struct known_mapping *known = CONTAINER_OF(mapping, struct known_mapping, mapping);
	struct program *program = known->placement ? NULL : programs_find(programs, mapping);

	if (program) {
		known->placement = ARENA_NEW(&programs->search->arena, struct placement);
		*known->placement = (struct placement){ .program = program, .mapping = mapping };
	}
	return known->placement;
}

/* A separate debug file keeps the addresses and sizes of the segments, but not their offsets. */
static bool find_bias(const struct elf_file *file, const struct mapping *mapping, uint64_t *bias)
{
	vec_each(segment, &file->segments) {
		const uint64_t into_page = segment->p_vaddr % MIN_PAGE_BYTES;

		if (!(segment->p_flags & PF_X))
			continue;
		if (file->contents & ELF_CODE) {
			*bias = mapping->start - mapping->file_offset + segment->p_offset -
				segment->p_vaddr;
			if (mapping->file_offset < add_u64(segment->p_offset, segment->p_filesz) &&
			    segment->p_offset < add_u64(mapping->file_offset, mapping->length))
				return true;
		} else if (mapping->length - (into_page + segment->p_memsz) < MIN_PAGE_BYTES) {
			*bias = mapping->start + into_page - segment->p_vaddr;
			return true;
		}
	}
	return false;
}

static const struct elf_file *layout_file(struct programs *programs, struct object *object)
{
	const struct elf_file *file = object_file(object, programs->search, ELF_CODE);

	return file ? file : object_file(object, programs->search, ELF_SYMTAB);
}

bool programs_file_address(struct programs *programs, struct placement *placement, uint64_t address,
			   uint64_t *in_file)
{
	if (!placement->measured) {
		const struct elf_file *file = layout_file(programs, &placement->program->object);

		placement->measured = true;
		placement->program->object.sought = true;
		placement->placed = file && find_bias(file, placement->mapping, &placement->bias);
	}
	*in_file = address - placement->bias;
	return placement->placed;
}

struct object *programs_object_at(struct programs *programs, uint32_t space, uint64_t address,
				  uint64_t *in_file)
{
	struct placement *placement =
		programs_placement(programs, spaces_mapping(&programs->spaces, space, address));

	return placement && programs_file_address(programs, placement, address, in_file)
		       ? &placement->program->object
		       : NULL;
}

static struct location locate(struct programs *programs, struct object *object, uint64_t in_file,
			      enum symbol_kind kind)
{
	const struct symbol *symbol = table_at(object_symbols(object, programs->search), in_file);

	if (object->symbols_file)
		object->source = object->symbols_file->path;
	if (!symbol || symbol->kind != kind)
		return (struct location){ .object = object };
	return (struct location){ object, symbol->name, in_file - symbol->address };
}

struct location programs_locate_code(struct programs *programs, struct placement *placement,
				     uint64_t address)
{
	uint64_t in_file;

	if (!programs_file_address(programs, placement, address, &in_file))
		return (struct location){ .object = &placement->program->object };
	return locate(programs, &placement->program->object, in_file, SYMBOL_CODE);
}

static bool is_loaded(const struct elf_file *file, uint64_t in_file)
{
	vec_each(segment, &file->segments)
		if (in_file - segment->p_vaddr < segment->p_memsz)
			return true;
	return false;
}

/* Finds the program by the nearest code below, since recorders seldom keep mappings of data. */
struct location programs_locate_data(struct programs *programs, uint32_t space, uint64_t address,
				     enum origin *origin, uint64_t *in_file)
{
	const struct mapping *code = spaces_code_below(&programs->spaces, space, address);
	struct placement *placement = programs_placement(programs, code);

	*origin = ORIGIN_UNKNOWN;
	if (!placement)
		return (struct location){ 0 };
	if (address - code->start < MAX_DATA_DISTANCE) {
		struct object *object = &placement->program->object;

		if (!programs_file_address(programs, placement, address, in_file))
			return (struct location){ 0 };
		if (is_loaded(layout_file(programs, object), *in_file)) {
			*origin = ORIGIN_STATIC;
			return locate(programs, object, *in_file, SYMBOL_DATA);
		}
	}
	*origin = ORIGIN_DYNAMIC;
	return (struct location){ 0 };
}

bool programs_have_dwarf(struct programs *programs)
{
	vec_each(change, &programs->search->machine->changes) {
		struct program *program = change->mapping->executable
						  ? programs_find(programs, change->mapping)
						  : NULL;

		if (program && object_file(&program->object, programs->search, ELF_DWARF))
			return true;
	}
	return false;
}

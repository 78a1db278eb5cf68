/* The names that a just-in-time compiler gives its code, in /tmp/perf-PID.map. */
#include <inttypes.h>

#include "base/text_file.h"
#include "symbols/user/programs.h"

enum { MAX_MAP_BYTES = 1 << 30, MAX_SYMBOLS = 1 << 22 };

struct jit_map {
	symbol_table symbols;
	struct arena *names;
};

/* "START SIZE NAME", with both numbers in hex. Leaves the name in `line`. */
static bool take_range(struct span *line, struct symbol *symbol)
{
	uint64_t size;

	*line = span_trimmed(*line);
	if (!span_is_hex(span_take_word(line), &symbol->address) ||
	    !span_is_hex(span_take_word(line), &size) || size > UINT32_MAX)
		return false;
	symbol->size = (uint32_t)size;
	return size && !span_is_empty(*line);
}

static bool is_map_line(struct span line)
{
	return take_range(&line, &(struct symbol){ 0 });
}

/* A last line without its newline was cut, and half a name would be a wrong one. */
static struct error *add_lines(void *context, struct span lines)
{
	struct jit_map *map = context;

	while (!span_is_empty(lines) && map->symbols.count < MAX_SYMBOLS) {
		struct span line = span_take_line(&lines);
		struct symbol symbol = { 0 };

		if (line.end == lines.end || !take_range(&line, &symbol))
			continue;
		symbol.name = arena_copy(map->names, line.at, span_size(line));
		vec_push(&map->symbols, symbol);
	}
	return NULL;
}

/* The file has no times, so where memory held one function and then another, neither is named. */
static void drop_overlaps(symbol_table *symbols)
{
	size_t kept = 0;

	for (size_t first = 0, next; first < symbols->count; first = next) {
		const struct symbol symbol = symbols->items[first];
		uint64_t end = add_u64(symbol.address, symbol.size);
		bool agree = true;

		for (next = first + 1; next < symbols->count && symbols->items[next].address < end;
		     next++) {
			const struct symbol *other = &symbols->items[next];

			agree &= other->address == symbol.address &&
				 text_equal(other->name, symbol.name);
			end = max_u64(end, add_u64(other->address, other->size));
		}
		if (agree)
			symbols->items[kept++] = symbol;
	}
	symbols->count = kept;
}

static void read_map(struct object *object, struct symbol_search *search, const char *path)
{
	struct jit_map map = { .names = &search->arena };
	const char *readable = path;
	struct error *error = search_readable_path(search, &readable);

	if (!error)
		error = text_file_scan(readable, &(struct text_reader){ MAX_MAP_BYTES, is_map_line,
									add_lines, &map });
	if (error) {
		strlist_add(&search->warnings, "%s", search_refusal(search, path, error));
		vec_free(&map.symbols);
		return;
	}
	table_sort(&map.symbols);
	drop_overlaps(&map.symbols);
	object->symbols = map.symbols;
	object->source = path;
}

static struct object *open_map(struct symbol_search *search, uint32_t pid)
{
	struct object *object = ARENA_NEW(&search->arena, struct object);
	const char *name = object->name = arena_printf(&search->arena, "perf-%" PRIu32 ".map", pid);
	const char *symfs = search->options.symfs;
	AUTO_VEC path_list paths = { 0 };

	if (symfs) {
		search_add(search, &paths, "%s/tmp/%s", symfs, name);
		search_add(search, &paths, "%s/%s", symfs, name);
	}
	search_add_nearest_packed(search, &paths, name);
	if (search->recording)
		search_add(search, &paths, "%s/%s", search_folder_of(search, search->recording),
			   name);
	if (search_is_on_recorded_host(search))
		search_add(search, &paths, "/tmp/%s", name);
	if (paths.count)
		read_map(object, search, paths.items[0]);
	return object;
}

struct location programs_locate_generated(struct programs *programs, uint32_t space,
					  uint64_t address)
{
	const struct mapping *mapping = spaces_mapping(&programs->spaces, space, address);

	if (!mapping || !mapping->executable || mapping_has_file(mapping))
		return (struct location){ 0 };

	const uint32_t pid = spaces_pid(&programs->spaces, space);
	if (!map_get(&programs->jit_maps, pid, 0))
		map_put(&programs->jit_maps, pid, 0, open_map(programs->search, pid));

	struct object *map = map_get(&programs->jit_maps, pid, 0);
	const struct symbol *symbol = table_at(&map->symbols, address);
	return symbol ? (struct location){ map, symbol->name, address - symbol->address }
		      : (struct location){ 0 };
}

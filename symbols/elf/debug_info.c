#include "symbols/elf/debug_info.h"

#include <inttypes.h>

#include "symbols/elf/die.h"
#include "symbols/names.h"

/* Limits recursion: a damaged file can nest without end. */
enum { MAX_DIE_DEPTH = 100 };

struct unit_range {
	uint64_t start, end;
	Dwarf_Die unit;
};

/* Both indexes are built on first use. */
struct debug_info {
	Dwarf *dwarf;
	VEC(struct unit_range) ranges; /* sorted */
	bool ranges_read;

	MAP(Dwarf_Die) variables; /* by address, for the units up to `last_indexed` */
	Dwarf_CU *last_indexed;
	bool all_indexed;
	struct arena arena;
};

/* A function and what was inlined into it around one address, outermost first. */
struct scopes {
	Dwarf_Die functions[MAX_DIE_DEPTH];
	size_t count;
};

struct debug_info *debug_info_create(Dwarf *dwarf)
{
	struct debug_info *info = NEW(struct debug_info);

	info->dwarf = dwarf;
	return info;
}

void debug_info_destroy(struct debug_info *info)
{
	if (!info)
		return;
	vec_free(&info->ranges);
	map_free(&info->variables);
	arena_free(&info->arena);
	free(info);
}

/* libdw's own lookup needs .debug_aranges, which clang does not write. */
static Dwarf_Die *unit_at(struct debug_info *info, uint64_t address)
{
	Dwarf_Die unit;
	Dwarf_Addr base, start, end;

	if (!info->ranges_read) {
		for (Dwarf_CU *at = NULL;
		     dwarf_get_units(info->dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;)
			for (ptrdiff_t next = 0;
			     (next = dwarf_ranges(&unit, next, &base, &start, &end)) > 0;)
				if (start && start < end) /* discarded code is linked at 0 */
					vec_push(&info->ranges, { start, end, unit });
		vec_sort(&info->ranges, compare_keys);
		info->ranges_read = true;
	}

	size_t count = COUNT_UP_TO(&info->ranges, address);
	struct unit_range *range = count ? &info->ranges.items[count - 1] : NULL;
	return range && address < range->end ? &range->unit : NULL;
}

/* `everywhere` also searches inside types and other functions, which is slow but finds lambdas. */
static bool find_scopes(Dwarf_Die parent, uint64_t address, bool everywhere, unsigned depth,
			struct scopes *scopes)
{
	if (depth == MAX_DIE_DEPTH)
		return false;
	die_each_child(die, parent) {
		const int tag = dwarf_tag(&die);
		const bool is_function =
			tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;

		if ((is_function || (scopes->count && tag == DW_TAG_lexical_block)) &&
		    dwarf_haspc(&die, address) > 0) {
			if (is_function)
				scopes->functions[scopes->count++] = die;
			find_scopes(die, address, false, depth + 1, scopes);
			return true;
		}
		if ((everywhere || tag == DW_TAG_namespace) &&
		    find_scopes(die, address, everywhere, depth + 1, scopes))
			return true;
	}
	return false;
}

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *function_name(Dwarf_Die *function, struct arena *arena)
{
	const char *linked = text_attribute(function, DW_AT_linkage_name);
	const char *name = text_attribute(function, DW_AT_name);

	if (linked && (!name || text_matches("_[ZR]*", linked)))
		return name_of_function(arena, linked);
	return name ? name : "?";
}

static const char *format_place(Dwarf_Die *unit, const char *file, uint64_t line,
				struct arena *arena)
{
	const char *folder = text_attribute(unit, DW_AT_comp_dir);
	bool join = file && file[0] != '/' && folder && folder[0] == '/';

	return arena_printf(arena, "%s%s%s:%" PRIu64, join ? folder : "", join ? "/" : "",
			    file ? file : "?", line);
}

static const char *place_of_call(Dwarf_Die *unit, Dwarf_Die *inlined, struct arena *arena)
{
	Dwarf_Files *files;
	const char *path = NULL;

	if (dwarf_hasattr(inlined, DW_AT_call_file) && dwarf_getsrcfiles(unit, &files, NULL) == 0)
		path = dwarf_filesrc(files, die_number(*inlined, DW_AT_call_file), NULL, NULL);
	return format_place(unit, path, die_number(*inlined, DW_AT_call_line), arena);
}

size_t debug_info_lines(struct debug_info *info, uint64_t address, const char *function,
			struct arena *arena, const struct source_line **lines)
{
	Dwarf_Die *unit = unit_at(info, address);
	Dwarf_Line *row = unit ? dwarf_getsrc_die(unit, address) : NULL;
	struct scopes scopes = { .count = 0 };
	int number;

	if (!row || dwarf_lineno(row, &number) != 0)
		return 0;
	if (!find_scopes(*unit, address, false, 0, &scopes))
		find_scopes(*unit, address, true, 0, &scopes);

	const size_t count = max_u64(scopes.count, 1);
	struct source_line *found = arena_alloc(arena, count, sizeof(*found));

	found[0].place =
		format_place(unit, dwarf_linesrc(row, NULL, NULL), (unsigned)number, arena);
	for (size_t i = 0; i + 1 < count; i++) {
		Dwarf_Die *inlined = &scopes.functions[count - 1 - i];

		found[i].function = function_name(inlined, arena);
		found[i + 1].place = place_of_call(unit, inlined, arena);
	}
	found[count - 1].function = function;
	*lines = found;
	return count;
}

/* Lock types. A member path stops at one, unless it contains another lock at a later offset. */
/* clang-format off */
static const char *const lock_type_names[] = {
	"spinlock", "spinlock_t", "raw_spinlock", "raw_spinlock_t", "arch_spinlock_t", "qspinlock",
	"rwlock_t", "qrwlock", "*mutex", "rt_mutex_base", "*semaphore", "seqlock_t", "seqcount*",
	"local_lock_t", "pthread_*_t", "sem_t", "mtx_t", "cnd_t",
	"condition_variable*", "once_flag", "atomic<*", "atomic_flag", "Mutex<*", "RwLock<*", NULL,
};
/* clang-format on */

static void index_variable(struct debug_info *info, Dwarf_Die *variable)
{
	Dwarf_Attribute location, indexed;
	Dwarf_Op *steps;
	size_t count;

	if (!dwarf_attr(variable, DW_AT_location, &location) ||
	    dwarf_getlocation(&location, &steps, &count) != 0 || count != 1)
		return;

	Dwarf_Addr address = steps->number;

	if (steps->atom == DW_OP_addr || (steps->atom == DW_OP_addrx &&
					  dwarf_getlocation_attr(&location, steps, &indexed) == 0 &&
					  dwarf_formaddr(&indexed, &address) == 0))
		map_put(&info->variables, address, 0,
			arena_copy(&info->arena, variable, sizeof(*variable)));
}

static void index_scope(struct debug_info *info, Dwarf_Die scope, unsigned depth)
{
	die_each_child(die, scope) {
		const int tag = dwarf_tag(&die);

		if (tag == DW_TAG_variable)
			index_variable(info, &die);
		else if (depth < MAX_DIE_DEPTH &&
			 (tag == DW_TAG_namespace || tag == DW_TAG_subprogram ||
			  tag == DW_TAG_lexical_block))
			index_scope(info, die, depth + 1);
	}
}

/* DWARF has no index of variables by address, so units are read until one has it. */
static Dwarf_Die *variable_at(struct debug_info *info, uint64_t address)
{
	Dwarf_Die unit;

	while (!map_get(&info->variables, address, 0) && !info->all_indexed) {
		info->all_indexed =
			dwarf_get_units(info->dwarf, info->last_indexed, &info->last_indexed, NULL,
					NULL, &unit, NULL) != 0;
		if (!info->all_indexed)
			index_scope(info, unit, 0);
	}
	return map_get(&info->variables, address, 0);
}

static uint64_t size_of(Dwarf_Die type)
{
	Dwarf_Word size;

	return type.addr && dwarf_aggregate_size(&type, &size) == 0 ? size : 0;
}

/* The descent into a type: the current type, the offset left inside it, and the path so far. */
struct type_walk {
	Dwarf_Die type;
	uint64_t offset;
	text_buffer *path;
};

/* Goes on with the type of a variable, a member or another type. False if that has none. */
static bool enter_type(struct type_walk *walk, Dwarf_Die die)
{
	walk->type = die_reference(die, DW_AT_type);
	return walk->type.addr;
}

static bool enter_member(struct type_walk *walk)
{
	die_each_child(member, walk->type) {
		const int tag = dwarf_tag(&member);

		if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
		    dwarf_hasattr(&member, DW_AT_declaration) ||
		    dwarf_hasattr(&member, DW_AT_bit_size))
			continue;

		const uint64_t start = die_number(member, DW_AT_data_member_location);
		const uint64_t size = size_of(die_reference(member, DW_AT_type));

		/* An empty base class has size 1, but shares its offset with the next member. */
		if ((tag == DW_TAG_inheritance && size == 1) || walk->offset - start >= size)
			continue;
		if (die_name(member) && !text_equal(die_name(member), "_M_elems"))
			text_printf(walk->path, ".%s", die_name(member));
		walk->offset -= start;
		return enter_type(walk, member);
	}
	return false;
}

static bool enter_element(struct type_walk *walk)
{
	uint64_t stride = size_of(walk->type);

	die_each_child(range, walk->type) {
		const uint64_t count = dwarf_hasattr(&range, DW_AT_upper_bound)
					       ? die_number(range, DW_AT_upper_bound) + 1
					       : die_number(range, DW_AT_count);

		if (!count || stride < count)
			return false;
		stride /= count;
		text_printf(walk->path, "[%" PRIu64 "]", walk->offset / stride);
		walk->offset %= stride;
	}
	return stride && enter_type(walk, walk->type);
}

static bool descend(struct type_walk *walk)
{
	switch (dwarf_tag(&walk->type)) {
	case DW_TAG_typedef:
	case DW_TAG_const_type:
	case DW_TAG_volatile_type:
	case DW_TAG_atomic_type:
		return enter_type(walk, walk->type);
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
		/* A lockdep_map can be a lock by itself, as in a workqueue. */
		return !text_equal(dwarf_diename(&walk->type), "lockdep_map") && enter_member(walk);
	case DW_TAG_array_type:
		return enter_element(walk);
	default:
		return false;
	}
}

/*
 * A recorded address can point inside its lock: lockdep records the embedded dep_map, and a futex
 * is one word of a larger lock. So pick the lock that starts closest before the address, and of
 * nested types with that start, the outermost.
 */
bool debug_info_member(struct debug_info *info, uint64_t address, uint64_t offset,
		       text_buffer *path)
{
	Dwarf_Die *variable = variable_at(info, address);
	struct type_walk walk = { .offset = offset, .path = path };
	uint64_t into_lock = UINT64_MAX;
	size_t lock_path = 0;
	unsigned depth = 0;

	if (!variable || !enter_type(&walk, *variable))
		return false;
	do {
		if (walk.offset < into_lock &&
		    text_matches_any(lock_type_names, die_name(walk.type))) {
			into_lock = walk.offset;
			lock_path = path->count;
		}
	} while (++depth < MAX_DIE_DEPTH && descend(&walk));
	if (into_lock == UINT64_MAX)
		return walk.offset == 0;
	path->count = lock_path;
	return true;
}

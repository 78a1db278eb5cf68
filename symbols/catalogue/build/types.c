#include "symbols/catalogue/build/build.h"

/* Damaged DWARF can contain cycles. */
enum { MAX_TYPE_DEPTH = 32 };

/* clang-format off */
static const char *const lock_type_names[] = {
	"spinlock", "raw_spinlock", "qspinlock", "arch_spinlock_t", "rwlock_t", "rwlock", "qrwlock",
	"arch_rwlock_t", "seqlock_t", "seqlock", "lockref", "mutex", "ww_mutex", "rt_mutex",
	"rt_mutex_base", "rw_semaphore", "semaphore", "percpu_rw_semaphore", NULL,
};
/* clang-format on */

Dwarf_Die die_origin(Dwarf_Die die)
{
	for (int depth = 0; depth < MAX_TYPE_DEPTH; depth++) {
		Dwarf_Die origin = die_reference(die, DW_AT_abstract_origin);

		if (!origin.addr)
			break;
		die = origin;
	}
	return die;
}

void unit_free(struct unit *unit)
{
	map_free(&unit->declared);
	arena_free(&unit->arena);
}

static const struct c_file *file_at(struct unit *unit, uint64_t index)
{
	if (!unit->files)
		return NULL;
	return c_include(unit->tree, dwarf_filesrc(unit->files, (size_t)index, NULL, NULL));
}

void unit_include_files(struct unit *unit)
{
	size_t count;

	if (unit->files || dwarf_getsrcfiles(&unit->die, &unit->files, &count) != 0)
		return;
	unit->tree->unit++;
	for (size_t i = 0; i < count; i++)
		file_at(unit, i);
}

static void index_declarations(struct unit *unit)
{
	unit->is_indexed = true;
	die_each_child(child, unit->die) {
		const int tag = die_tag(child);

		if (tag != DW_TAG_variable && tag != DW_TAG_subprogram && tag != DW_TAG_typedef &&
		    tag != DW_TAG_structure_type)
			continue;

		const char *name = die_name(child);

		if (name)
			map_put(&unit->declared, c_word(unit->tree, name), (uint64_t)tag,
				arena_copy(&unit->arena, &child, sizeof(child)));
	}
}

Dwarf_Die unit_find(struct unit *unit, const char *name, int tag)
{
	if (!unit->is_indexed)
		index_declarations(unit);

	const Dwarf_Die *die = map_get(&unit->declared, name, (uint64_t)tag);

	return die ? *die : (Dwarf_Die){ 0 };
}

struct c_place unit_declaration(struct unit *unit, Dwarf_Die die)
{
	return (struct c_place){ c_include(unit->tree, dwarf_decl_file(&die)),
				 (unsigned)die_number(die, DW_AT_decl_line), 0 };
}

struct c_place unit_inlined_call(struct unit *unit, Dwarf_Die die)
{
	return (struct c_place){ file_at(unit, die_number(die, DW_AT_call_file)),
				 (unsigned)die_number(die, DW_AT_call_line),
				 (unsigned)die_number(die, DW_AT_call_column) };
}

struct c_place unit_place_of(struct unit *unit, uint64_t address)
{
	Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
	int line = 0, column = 0;

	if (!row || dwarf_lineno(row, &line) != 0 || dwarf_linecol(row, &column) != 0)
		return (struct c_place){ 0 };
	return (struct c_place){ c_include(unit->tree, dwarf_linesrc(row, NULL, NULL)),
				 (unsigned)line, (unsigned)column };
}

struct bare_type type_strip(Dwarf_Die type)
{
	struct bare_type bare = { 0 };

	for (int depth = 0; type.addr && depth < MAX_TYPE_DEPTH; depth++) {
		const int tag = die_tag(type);

		bare.was_pointer |= tag == DW_TAG_pointer_type;
		bare.was_array |= tag == DW_TAG_array_type;
		if (die_name(type)) {
			bare.name = die_name(type);
			bare.has_tag = tag != DW_TAG_typedef;
		}
		if (tag == DW_TAG_structure_type || tag == DW_TAG_union_type) {
			bare.die = type;
			bare.is_lock = text_matches_any(lock_type_names, bare.name);
			break;
		}
		type = die_reference(type, DW_AT_type);
	}
	return bare;
}

struct bare_type type_of(Dwarf_Die die)
{
	return type_strip(die_reference(die, DW_AT_type));
}

static Dwarf_Die find_member(Dwarf_Die type, const char *name, uint64_t *offset, int depth)
{
	die_each_child(member, type) {
		const char *own = die_name(member);
		Dwarf_Die found = text_equal(own, name) ? member : (Dwarf_Die){ 0 };

		if (!own && depth < MAX_TYPE_DEPTH && die_tag(member) == DW_TAG_member)
			found = find_member(type_of(member).die, name, offset, depth + 1);
		if (found.addr) {
			*offset += die_number(member, DW_AT_data_member_location);
			return found;
		}
	}
	return (Dwarf_Die){ 0 };
}

Dwarf_Die type_member(Dwarf_Die type, const char *name, uint64_t *offset)
{
	return find_member(type, name, offset, 0);
}

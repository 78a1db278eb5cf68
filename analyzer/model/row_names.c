#include "analyzer/model/lock_names.h"

#include "analyzer/model/lock_evidence.h"

enum { MAX_CANDIDATE_LISTS = 64 };

void row_names_free(struct row_names *names)
{
	map_each(slot, &names->by_name) {
		vec_free(&slot->value->candidates);
		free(slot->value);
	}
	map_free(&names->by_name);
	map_free(&names->counted);
	map_free(&names->by_class);
}

static void add_candidates(struct row_name *row, uint32_t list)
{
	vec_each(known, &row->candidates)
		if (*known == list)
			return;
	if (list && row->candidates.count < MAX_CANDIDATE_LISTS)
		vec_push(&row->candidates, list);
}

static struct row_name *row_of(struct row_names *names, uint32_t name)
{
	struct row_name *row = map_get(&names->by_name, name, 0);

	if (!row) {
		row = NEW(struct row_name);
		map_put(&names->by_name, name, 0, row);
	}
	return row;
}

static void count_instance(struct row_names *names, struct lock *lock, struct lock_name own,
			   uint32_t class)
{
	struct row_name *row = row_of(names, own.name ? own.name : class);

	/* One name can be a symbol for one lock and come from the catalogue for another. */
	row->from = own.from > row->from ? own.from : row->from;
	row->instances++;
	add_candidates(row, own.candidates);
	lock->row_name = own.name;
	lock->is_counted = true;
}

uint32_t row_names_add(struct row_names *names, struct locks *locks, struct lock *lock,
		       uint32_t class)
{
	if ((names->has_all && lock->is_counted) || map_get(&names->counted, lock, class))
		return class;

	const struct lock_name own = locks_name(locks, lock);
	/* With `has_all`, this lock has no votes: all of its intervals were discarded. */
	if (names->has_all && !own.name && map_get(&names->by_name, class, 0))
		return class;
	count_instance(names, lock, own, class);
	if (!own.name)
		map_put(&names->counted, lock, class, lock);
	return own.name ? own.name : class;
}

static void note_class(struct row_names *names, uint32_t class, uint32_t name)
{
	const size_t known = map_get_number(&names->by_class, class, SIZE_MAX);

	if (known && known != name)
		map_put_number(&names->by_class, class, known == SIZE_MAX ? name : 0);
}

void row_names_add_all(struct row_names *names, struct locks *locks)
{
	AUTO_VEC VEC(uint32_t) last_lock = { 0 }; /* by class */

	if (names->has_all)
		return;
	vec_each(lock, &locks->all) {
		const struct lock_name own = locks_name(locks, *lock);
		struct counted_use next;

		for (size_t position = 0; lock_next_use(locks, *lock, &position, &next);) {
			const uint32_t class = next.use->class;

			vec_extend(&last_lock, (size_t) class + 1);
			if (!class || last_lock.items[class] == (*lock)->id)
				continue;
			last_lock.items[class] = (*lock)->id;
			note_class(names, class, own.name ? own.name : class);
			if (!(*lock)->row_name && !map_get(&names->counted, *lock, class))
				count_instance(names, *lock, own, class);
		}
	}
	names->has_all = true;
}

uint32_t row_names_of_class(const struct row_names *names, uint32_t class)
{
	return (uint32_t)map_get_number(&names->by_class, class, 0);
}

bool lock_has_row_name(struct locks *locks, struct lock *lock, const number_map *names)
{
	const uint32_t own = locks_name(locks, lock).name;
	struct counted_use next;

	for (size_t position = 0; !own && lock_next_use(locks, lock, &position, &next);)
		if (map_get_number(names, next.use->class, 0))
			return true;
	return own ? map_get_number(names, own, 0) : !lock->votes[0].use;
}

const char *name_origin_text(enum name_origin from)
{
	static const char *const texts[] = { [NAME_FROM_LOCKDEP] = "lockdep",
					     [NAME_FROM_SYMBOL] = "symbol",
					     [NAME_FROM_CATALOGUE] = "catalogue" };

	return texts[from];
}

static int by_text(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static struct value candidates_value(const struct row_name *row, const struct interner *texts,
				     struct arena *arena)
{
	AUTO_VEC VEC(const char *) all = { 0 };
	struct value list = VALUE_EMPTY_LIST;

	vec_each(id, &row->candidates) {
		const struct interned *names = interned_by_id(texts, *id);

		for (const char *name = names->bytes; name < names->bytes + names->size;
		     name += strlen(name) + 1)
			vec_push(&all, name);
	}
	vec_sort(&all, by_text);
	vec_each(name, &all)
		if (name == all.items || strcmp(name[-1], *name) != 0)
			value_append(arena, &list, value_text(arena_strdup(arena, *name)));
	return list;
}

void row_names_describe(const struct row_names *names, const struct interner *texts, uint32_t name,
			struct arena *arena, struct value cells[NAME_FIELDS])
{
	const struct row_name *row = map_get(&names->by_name, name, 0);

	cells[0] = value_copy(arena, value_text(interned_text(texts, name)));
	if (!row)
		return;
	cells[1] = value_text(name_origin_text(row->from));
	cells[2] = candidates_value(row, texts, arena);
	cells[3] = value_uint(row->instances);
}

bool class_is_made_up(const char *class)
{
	size_t length = strcspn(class, "@");

	for (unsigned type = 0; type < LOCK_TYPES; type++)
		if (strlen(lock_types[type].family) == length &&
		    strncmp(class, lock_types[type].family, length) == 0)
			return true;
	return false;
}

const char *address_in_name(const char *name)
{
	const char *address = name + strlen(name);

	while (address > name && strchr("0123456789abcdef", address[-1]))
		address--;
	if (!*address || address - name < 2 || strncmp(address - 2, "0x", 2) != 0)
		return NULL;
	if (address - 2 == name)
		return name;
	return strchr("+@", address[-3]) ? address - 3 : NULL;
}

bool class_lacks_symbols(const char *class)
{
	return class_is_made_up(class) && (!strchr(class, '@') || address_in_name(class));
}

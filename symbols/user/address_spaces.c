#include "symbols/user/address_spaces.h"

/*
 * A segment tree. Leaf `bounds.count + n` covers the addresses from bound n to bound n + 1. A range
 * is listed at the few nodes that cover it exactly. Node n's list starts at numbers[firsts[n]].
 */
struct range_index {
	VEC(uint64_t) bounds;
	size_t *firsts;
	uint32_t *numbers;
};

/* How many numbers are at most `limit`. */
static size_t space_list_count(const space_list *list, uint32_t limit)
{
	size_t low = 0, high = list->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (list->items[middle] <= limit)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The highest number that is at most `limit`, or 0. */
static uint32_t space_list_latest(const space_list *list, uint32_t limit)
{
	size_t count = space_list_count(list, limit);

	return count ? list->items[count - 1] : 0;
}

static size_t leaf_of(const struct range_index *index, uint64_t address)
{
	return index->bounds.count + COUNT_UP_TO(&index->bounds, address) - 1;
}

/* Before `numbers` is allocated, only counts the entries. Afterwards, fills each list backwards. */
static void add_to_node(struct range_index *index, size_t node, uint32_t number)
{
	if (index->numbers)
		index->numbers[--index->firsts[node]] = number;
	else
		index->firsts[node]++;
}

static void add_ranges(struct range_index *index, const range_list *ranges)
{
	for (size_t i = ranges->count; i; i--) {
		const struct numbered_range *range = &ranges->items[i - 1];

		for (size_t low = leaf_of(index, range->start), high = leaf_of(index, range->end);
		     low < high; low /= 2, high /= 2) {
			if (low % 2)
				add_to_node(index, low++, range->number);
			if (high % 2)
				add_to_node(index, --high, range->number);
		}
	}
}

struct range_index *range_index_create(const range_list *ranges)
{
	struct range_index *index = NEW(struct range_index);
	size_t kept = 1;

	vec_push(&index->bounds, 0);
	vec_each(range, ranges) {
		vec_push(&index->bounds, range->start);
		vec_push(&index->bounds, range->end);
	}
	vec_sort(&index->bounds, compare_keys);
	vec_each(bound, &index->bounds)
		if (*bound != index->bounds.items[kept - 1])
			index->bounds.items[kept++] = *bound;
	index->bounds.count = kept;

	const size_t nodes = 2 * index->bounds.count;

	index->firsts = mem_alloc(nodes + 1, sizeof(*index->firsts));
	add_ranges(index, ranges);
	for (size_t node = 1; node <= nodes; node++)
		index->firsts[node] += index->firsts[node - 1];
	index->numbers = mem_alloc(index->firsts[nodes] + 1, sizeof(*index->numbers));
	add_ranges(index, ranges);
	return index;
}

void range_index_destroy(struct range_index *index)
{
	vec_free(&index->bounds);
	free(index->firsts);
	free(index->numbers);
	free(index);
}

uint32_t range_index_latest(const struct range_index *index, uint64_t address, uint32_t limit)
{
	uint64_t latest = 0;

	for (size_t node = leaf_of(index, address); node; node /= 2) {
		const space_list list = { .items = index->numbers + index->firsts[node],
					  .count = index->firsts[node + 1] - index->firsts[node] };

		latest = max_u64(latest, space_list_latest(&list, limit));
	}
	return (uint32_t)latest;
}

enum {
	MAX_UNINDEXED = 256, /* changes of one process; most have fewer, and cost no index */
	RECENT_SLOTS = 1024,
};

struct process_history {
	space_list changes;
	size_t past; /* how many changes lay before the time last asked for */
	struct long_history *indexed;
};

struct long_history {
	struct range_index *mappings;
	space_list code;   /* the changes that map code from a file */
	space_list births; /* the forks and execs */
};

/* Unwinding asks for the same few addresses again and again. */
struct recent_answer {
	uint64_t address;
	uint32_t space;
	const struct mapping *mapping;
};

/* One process from a fork or an exec up to a space. */
struct layout {
	struct process_history *history;
	uint32_t birth, space; /* the first is 0 if it came before the recording */
};

static const struct space_change *change_of(const struct address_spaces *spaces, uint32_t space)
{
	return &spaces->machine->changes.items[space - 1];
}

/* Few of a recording's mappings are ever asked for, and only those get their start. */
static const struct mapping *mapping_of(struct address_spaces *spaces, uint32_t space)
{
	struct known_mapping *known = map_get(&spaces->mappings, space, 0);

	if (!known) {
		known = ARENA_NEW(&spaces->arena, struct known_mapping);
		known->mapping = *change_of(spaces, space)->mapping;
		known->mapping.start = change_of(spaces, space)->start;
		map_put(&spaces->mappings, space, 0, known);
	}
	return &known->mapping;
}

static uint32_t count_spaces(const struct address_spaces *spaces)
{
	return (uint32_t)min_u64(spaces->machine->changes.count, UINT32_MAX);
}

static struct process_history *history_of(struct address_spaces *spaces, uint32_t space)
{
	struct process_history *history = map_get(&spaces->histories, spaces_pid(spaces, space), 0);

	if (!history) {
		history = ARENA_NEW(&spaces->arena, struct process_history);
		map_put(&spaces->histories, spaces_pid(spaces, space), 0, history);
	}
	return history;
}

/* The lists are counted first, and so take no more room than they need. */
static void read_histories(struct address_spaces *spaces)
{
	spaces->recent = arena_alloc(&spaces->arena, RECENT_SLOTS, sizeof(*spaces->recent));
	for (uint32_t i = 0; i < count_spaces(spaces); i++)
		history_of(spaces, i + 1)->changes.capacity++;
	for (uint32_t i = 0; i < count_spaces(spaces); i++) {
		space_list *changes = &history_of(spaces, i + 1)->changes;

		if (!changes->items)
			changes->items = arena_alloc(&spaces->arena, changes->capacity,
						     sizeof(*changes->items));
		changes->items[changes->count++] = i + 1;
	}
}

uint32_t spaces_at(struct address_spaces *spaces, uint32_t pid, uint64_t time)
{
	if (UNLIKELY(!spaces->recent))
		read_histories(spaces);

	struct process_history *history = map_get(&spaces->histories, pid, 0);
	if (!history)
		return 0;

	/* Events come in time order, so the last answer is nearly always still right. */
	const space_list *changes = &history->changes;
	size_t low = history->past, high = history->past;
	if (low && change_of(spaces, changes->items[low - 1])->time > time)
		low = 0;
	else if (high < changes->count && change_of(spaces, changes->items[high])->time <= time)
		high = changes->count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (change_of(spaces, changes->items[middle])->time <= time)
			low = middle + 1;
		else
			high = middle;
	}
	history->past = low;
	return low ? changes->items[low - 1] : 0;
}

uint32_t spaces_pid(const struct address_spaces *spaces, uint32_t space)
{
	return change_of(spaces, space)->pid;
}

void spaces_free(struct address_spaces *spaces)
{
	map_each(slot, &spaces->histories) {
		struct process_history *history = slot->value;

		if (history->indexed) {
			range_index_destroy(history->indexed->mappings);
			vec_free(&history->indexed->code);
			vec_free(&history->indexed->births);
		}
	}
	map_free(&spaces->histories);
	map_free(&spaces->mappings);
	arena_free(&spaces->arena);
}

static bool maps_code(const struct space_change *change)
{
	return change->kind == SPACE_MAP && change->mapping->executable &&
	       mapping_has_file(change->mapping);
}

static void index_history(struct address_spaces *spaces, struct process_history *history)
{
	AUTO_VEC range_list ranges = { 0 };

	history->indexed = ARENA_NEW(&spaces->arena, struct long_history);
	vec_each(space, &history->changes) {
		const struct space_change *change = change_of(spaces, *space);

		if (change->kind == SPACE_MAP)
			vec_push(&ranges,
				 { change->start, add_u64(change->start, change->mapping->length),
				   *space });
		else
			vec_push(&history->indexed->births, *space);
		if (maps_code(change))
			vec_push(&history->indexed->code, *space);
	}
	history->indexed->mappings = range_index_create(&ranges);
}

static uint32_t birth_of(const struct address_spaces *spaces, const struct process_history *history,
			 uint32_t space)
{
	if (history->indexed)
		return space_list_latest(&history->indexed->births, space);
	for (size_t i = space_list_count(&history->changes, space); i; i--)
		if (change_of(spaces, history->changes.items[i - 1])->kind != SPACE_MAP)
			return history->changes.items[i - 1];
	return 0;
}

/* The result has no history for space 0, or for an id that spaces_at() never returned. */
static struct layout layout_of(struct address_spaces *spaces, uint32_t space)
{
	if (!space || !spaces->recent || space > count_spaces(spaces))
		return (struct layout){ 0 };

	struct process_history *history = map_get(&spaces->histories, spaces_pid(spaces, space), 0);

	if (!history->indexed && history->changes.count > MAX_UNINDEXED)
		index_history(spaces, history);
	return (struct layout){ history, birth_of(spaces, history, space), space };
}

/* The parent's layout at the fork. */
static struct layout inherited_by(struct address_spaces *spaces, struct layout child)
{
	const struct space_change *birth = child.birth ? change_of(spaces, child.birth) : NULL;
	const struct process_history *parent =
		birth && birth->kind == SPACE_FORK
			? map_get(&spaces->histories, birth->parent_pid, 0)
			: NULL;

	return layout_of(spaces, parent ? space_list_latest(&parent->changes, child.birth - 1) : 0);
}

/* The layout's own newest change that maps the address, or 0. */
static uint32_t newest_at(const struct address_spaces *spaces, struct layout layout,
			  uint64_t address)
{
	const space_list *changes = &layout.history->changes;

	if (layout.history->indexed) {
		uint32_t newest = range_index_latest(layout.history->indexed->mappings, address,
						     layout.space);

		return newest > layout.birth ? newest : 0;
	}
	for (size_t i = space_list_count(changes, layout.space);
	     i && changes->items[i - 1] > layout.birth; i--) {
		const struct space_change *change = change_of(spaces, changes->items[i - 1]);

		if (address >= change->start && address - change->start < change->mapping->length)
			return changes->items[i - 1];
	}
	return 0;
}

/* The change that maps the address, or 0. */
static uint32_t find_change(struct address_spaces *spaces, uint32_t space, uint64_t address)
{
	for (struct layout layout = layout_of(spaces, space); layout.history;
	     layout = inherited_by(spaces, layout)) {
		uint32_t newest = newest_at(spaces, layout, address);

		if (newest)
			return newest;
	}
	return 0;
}

const struct mapping *spaces_mapping(struct address_spaces *spaces, uint32_t space,
				     uint64_t address)
{
	if (!spaces->recent)
		return NULL;

	struct recent_answer *slot = &spaces->recent[hash_pair(address, space) % RECENT_SLOTS];

	if (slot->address != address || slot->space != space) {
		uint32_t found = find_change(spaces, space, address);

		*slot = (struct recent_answer){ address, space,
						found ? mapping_of(spaces, found) : NULL };
	}
	return slot->mapping;
}

bool mapping_has_file(const struct mapping *mapping)
{
	static const char *const nameless[] = { "//anon*", "/dev/zero*", "/anon_hugepage*",
						"/SYSV*", NULL };

	return mapping->path && mapping->path[0] == '/' &&
	       !text_matches_any(nameless, mapping->path);
}

/* The changes that mapped code from a file since the last exec, newest first. */
static space_list code_changes(struct address_spaces *spaces, uint32_t space)
{
	space_list code = { 0 };

	for (struct layout layout = layout_of(spaces, space); layout.history;
	     layout = inherited_by(spaces, layout)) {
		const struct process_history *history = layout.history;
		const space_list *changes =
			history->indexed ? &history->indexed->code : &history->changes;

		for (size_t i = space_list_count(changes, layout.space);
		     i && changes->items[i - 1] > layout.birth; i--)
			if (maps_code(change_of(spaces, changes->items[i - 1])))
				vec_push(&code, changes->items[i - 1]);
	}
	return code;
}

mapping_list spaces_code(struct address_spaces *spaces, uint32_t space)
{
	AUTO_VEC space_list code = code_changes(spaces, space);
	mapping_list mappings = { 0 };

	vec_each(change, &code)
		vec_push(&mappings, change_of(spaces, *change)->mapping);
	return mappings;
}

const struct mapping *spaces_code_below(struct address_spaces *spaces, uint32_t space,
					uint64_t address)
{
	AUTO_VEC space_list code = code_changes(spaces, space);
	uint32_t best = 0;

	vec_each(change, &code) {
		const uint64_t start = change_of(spaces, *change)->start;

		if (start <= address && (!best || start > change_of(spaces, best)->start) &&
		    find_change(spaces, space, start) == *change)
			best = *change;
	}
	return best ? mapping_of(spaces, best) : NULL;
}

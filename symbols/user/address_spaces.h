/*
 * The mappings of every process at every moment of a recording.
 *
 * A process has one layout from its fork or exec to the next, which only gains mappings. A space
 * is a layout as it stood after one of them; its id is the number of that change, from 1.
 */
#pragma once

#include "base/machine.h"

/* The numbers of address space changes, in ascending order. */
typedef VEC(uint32_t) space_list;

struct numbered_range {
	uint64_t start, end;
	uint32_t number;
};

typedef VEC(struct numbered_range) range_list;

/*
 * Finds the latest of many overlapping, numbered ranges that covers an address. A lookup takes
 * logarithmic time, however often a process remaps the same memory.
 */
struct range_index;

/* `ranges` must be sorted by number. */
NEVER_NULL struct range_index *range_index_create(const range_list *ranges);
void range_index_destroy(struct range_index *index);
/* The highest number up to `limit` whose range covers the address, or 0. */
uint32_t range_index_latest(const struct range_index *index, uint64_t address, uint32_t limit);

/* Every mapping that the spaces give out lies in one of these. */
struct known_mapping {
	struct mapping mapping;
	struct placement *placement; /* for programs.c to fill */
};

struct address_spaces {
	const struct machine *machine;
	MAP(struct process_history) histories; /* from a pid */
	MAP(struct known_mapping) mappings;    /* by space */
	struct recent_answer *recent;	       /* NULL until the first question */
	struct arena arena;
};

/* `machine` must be set, and the rest zeroed. */
uint32_t spaces_at(struct address_spaces *spaces, uint32_t pid, uint64_t time);
void spaces_free(struct address_spaces *spaces);
/* The process of a space other than 0. */
uint32_t spaces_pid(const struct address_spaces *spaces, uint32_t space);

/* The lookups return NULL, or a mapping that lives as long as the spaces. */
const struct mapping *spaces_mapping(struct address_spaces *spaces, uint32_t space,
				     uint64_t address);
/* The nearest code from a file that starts at or below the address: a file's data follows it. */
const struct mapping *spaces_code_below(struct address_spaces *spaces, uint32_t space,
					uint64_t address);

typedef VEC(const struct mapping *) mapping_list;

/* The code from files that was mapped since the last exec, in a parent too; without starts. */
mapping_list spaces_code(struct address_spaces *spaces, uint32_t space);

/* Whether the mapping is of a file, not the heap, a stack or other anonymous memory. */
bool mapping_has_file(const struct mapping *mapping);

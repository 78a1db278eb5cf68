/*
 * The filter options, parsed: which intervals the user asks about. They refer to no recording, so
 * one set serves any number of inputs. filter.h applies them.
 */
#pragma once

#include "analyzer/model/interval.h"
#include "analyzer/sources/sources.h"
#include "formats/recording.h"

struct time_point {
	enum { MOMENT_NONE, MOMENT_ELAPSED, MOMENT_TRACE_CLOCK, MOMENT_WALL_CLOCK } kind;
	uint64_t ns;
};

/* --time FROM..TO */
struct time_range {
	struct time_point from, to;
};

/* Each side is empty, a duration, "@123.456" or "2026-12-25 11:00:05.5", local unless zoned. */
MUST_CHECK struct error *time_range_parse(const char *text, struct time_range *range);
/* Converts the range to one recording's clock. */
MUST_CHECK struct error *time_range_resolve(const struct time_range *range,
					    const struct recording_info *info,
					    struct time_span *window);

static inline bool time_range_is_set(const struct time_range *range)
{
	return range->from.kind != MOMENT_NONE || range->to.kind != MOMENT_NONE;
}

enum term_kind {
	TERM_AND,
	TERM_OR,
	TERM_NOT,
	TERM_HELD,
	TERM_WAITING,
	TERM_IN,
	TERM_BETWEEN,
	TERM_CONTEXT,
};

struct term {
	enum term_kind kind;
	size_t left, right;   /* operands, as indexes of earlier terms */
	const char *names[2]; /* globs */
	uint32_t contexts;    /* BIT(enum context) */
};

/* Sets of terms are 64-bit masks. */
enum { MAX_TERMS = 64 };

/* The condition of --while. */
struct while_expr {
	VEC(struct term) terms; /* in postfix order: the root is last */
	struct arena arena;
};

/* An error's hint shows the text with a caret under the mistake. */
MUST_CHECK struct error *while_parse(const char *text, struct while_expr **out);
void while_free(struct while_expr *condition);

/* An inclusive range of pids, tids or CPUs. */
struct id_range {
	uint64_t first, last;
	bool negated;
};
typedef VEC(struct id_range) id_list;

/*
 * Zeroed filters select everything. A list selects a value that matches one of its plain items, if
 * it has any, and none of its negated ("!") items.
 */
struct filters {
	uint64_t types, excluded_types; /* BIT(enum lock_type) */
	pattern_list locks, functions, cgroups, comms;
	id_list pids, tids, cpus;
	struct time_range time;
	uint64_t min_wait, min_hold;
	struct while_expr *condition; /* --while; owned */
};

void filters_free(struct filters *filters);

/* Each filter is described once, for the plan, for recordings and for summaries. */
struct filter_info {
	const char *flag;
	bool (*is_set)(const struct filters *filters);
	uint32_t capabilities, needs;
	bool works_on_sums; /* can also select the rows of a summary */
};

/* Ends with a NULL flag. */
extern const struct filter_info filter_infos[];

/* Adds a line for each item, as in "-L log_lock", but no task ids: they differ between runs. */
void filters_describe(const struct filters *filters, struct strlist *lines);

/* The NEED_* bits that the filters add to a plan. `source` is NULL if not yet known. */
uint32_t filters_needs(const struct filters *filters, const struct source *source);
/* Whether a pattern of -L is an #id or an address, and not a name. */
bool pattern_names_instance(const char *pattern);
/* Whether a pattern may name a member of an object, or an offset into it. */
bool pattern_names_member(const char *pattern);
/* Matches the whole name, a glob, or the last member: "mmap_lock" for "mm_struct.mmap_lock". */
bool lock_name_matches(const char *pattern, const char *name);

/* Offers a name, and its last member, which a pattern may name too. */
void suggest_lock_name(struct suggestion *near, const char *name);

/* Skips the "!" of a negated item. A plain item is returned unchanged. */
static inline const char *pattern_text(const char *item)
{
	return item + (item[0] == '!' && item[1]);
}

/* Whether a list of patterns selects `name`, which may be NULL. */
bool patterns_select(const pattern_list *patterns, const char *name,
		     bool (*matches)(const char *pattern, const char *name));

static inline bool filters_select_type(const struct filters *filters, enum lock_type type)
{
	return (!filters->types || filters->types & BIT(type)) &&
	       !(filters->excluded_types & BIT(type));
}

/* Matches a cgroup or an ancestor. The pattern's leading "/" or "/sys/fs/cgroup" is optional. */
bool cgroup_matches(const char *pattern, const char *path);

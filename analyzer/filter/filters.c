/* The table of filters, the syntax of their patterns, and --time. */
#include "analyzer/filter/filters.h"

#include <inttypes.h>
#include <time.h>

#include "base/units.h"

void filters_free(struct filters *filters)
{
	vec_free(&filters->locks);
	vec_free(&filters->functions);
	vec_free(&filters->cgroups);
	vec_free(&filters->comms);
	vec_free(&filters->pids);
	vec_free(&filters->tids);
	vec_free(&filters->cpus);
	while_free(filters->condition);
}

#define IS_SET(name, condition)                                                                    \
	static bool name(const struct filters *filters)                                            \
	{                                                                                          \
		return condition;                                                                  \
	}

/* clang-format off */
IS_SET(has_types, filters->types || filters->excluded_types)
IS_SET(has_locks, filters->locks.count)
IS_SET(has_functions, filters->functions.count)
IS_SET(has_cgroups, filters->cgroups.count)
IS_SET(has_comms, filters->comms.count)
IS_SET(has_pids, filters->pids.count)
IS_SET(has_tids, filters->tids.count)
IS_SET(has_cpus, filters->cpus.count)
IS_SET(has_time, time_range_is_set(&filters->time))
IS_SET(has_min_wait, filters->min_wait)
IS_SET(has_min_hold, filters->min_hold)
IS_SET(has_condition, filters->condition)

const struct filter_info filter_infos[] = {
	{ "-Y", has_types, HAS_LOCKS | HAS_TYPES, NEED_TYPES, true },
	{ "-L", has_locks, HAS_LOCKS, NEED_CLASSES, true },
	{ "-S", has_functions, HAS_STACKS, NEED_STACKS | NEED_USER_FRAMES, false },
	{ "-G", has_cgroups, HAS_CGROUPS, 0, true },
	{ "--comm", has_comms, 0, 0, true },
	{ "-p", has_pids, HAS_PIDS, 0, false },
	{ "--tid", has_tids, 0, 0, false },
	{ "-C", has_cpus, HAS_CPUS, 0, false },
	{ "--time", has_time, HAS_TIME, 0, false },
	{ "--min-wait", has_min_wait, HAS_TIME | HAS_WAITS, 0, false },
	{ "--min-hold", has_min_hold, HAS_TIME | HAS_HOLDS, 0, false },
	{ "--while", has_condition, 0, 0, false },
	{ 0 },
};
/* clang-format on */

void filters_describe(const struct filters *filters, struct strlist *lines)
{
	const struct time_range *time = &filters->time;
	const struct {
		const char *flag;
		const pattern_list *patterns;
	} lists[] = { { "-L", &filters->locks },
		      { "-S", &filters->functions },
		      { "-G", &filters->cgroups },
		      { "--comm", &filters->comms } };

	for (size_t i = 0; i < COUNT_OF(lists); i++)
		vec_each(pattern, lists[i].patterns)
			strlist_add(lines, "%s %s", lists[i].flag, *pattern);
	for (unsigned type = TYPE_UNKNOWN + 1; type < LOCK_TYPES; type++)
		if ((filters->types | filters->excluded_types) & BIT(type))
			strlist_add(lines, "-Y %s%s",
				    filters->excluded_types & BIT(type) ? "!" : "",
				    lock_types[type].name);
	vec_each(cpus, &filters->cpus)
		strlist_add(lines, "-C %s%" PRIu64 "-%" PRIu64, cpus->negated ? "!" : "",
			    cpus->first, cpus->last);
	if (has_pids(filters) || has_tids(filters))
		strlist_add(lines, "%s", has_pids(filters) ? "-p" : "--tid");
	/* Only times from the start mean the same in two runs. */
	if (time->from.kind > MOMENT_ELAPSED || time->to.kind > MOMENT_ELAPSED)
		strlist_add(lines, "--time");
	else if (has_time(filters))
		strlist_add(lines, "--time %s..%s", format_ns(time->from.ns).text,
			    time->to.kind ? format_ns(time->to.ns).text : "");
	if (filters->min_wait)
		strlist_add(lines, "--min-wait %s", format_ns(filters->min_wait).text);
	if (filters->min_hold)
		strlist_add(lines, "--min-hold %s", format_ns(filters->min_hold).text);
	if (filters->condition)
		strlist_add(lines, "--while");
}

bool pattern_names_instance(const char *pattern)
{
	return *pattern == '#' || text_starts_with(pattern, "0x") ||
	       (strlen(pattern) >= 8 && is_made_of(pattern, DIGITS "abcdefABCDEF"));
}

bool pattern_names_member(const char *pattern)
{
	return strpbrk(pattern, ".[+");
}

bool lock_name_matches(const char *pattern, const char *name)
{
	if (text_matches(pattern, name))
		return true;
	/* A class such as "mutex@foo.cold" has no members: its dot belongs to the function. */
	if (!name || strchr(name, '@') || strpbrk(pattern, "*?"))
		return false;

	size_t length = strlen(pattern), whole = strcspn(name, "#/");
	return whole > length && strchr(".>&:", name[whole - length - 1]) &&
	       strncmp(name + whole - length, pattern, length) == 0;
}

void suggest_lock_name(struct suggestion *near, const char *name)
{
	const char *member = name + strlen(name);

	while (member > name && !strchr(".>&:", member[-1]))
		member--;
	suggestion_offer(near, name);
	/* Short members are too alike to suggest: d_lock is not a typo of i_lock. */
	if (strlen(member) > strlen("d_lock") && lock_name_matches(member, name))
		suggestion_offer(near, member);
}

bool patterns_select(const pattern_list *patterns, const char *name,
		     bool (*matches)(const char *pattern, const char *name))
{
	bool wants_match = false, has_match = false;

	vec_each(item, patterns) {
		bool negated = pattern_text(*item) != *item;
		bool is_match = name && matches(pattern_text(*item), name);

		if (negated && is_match)
			return false;
		wants_match |= !negated;
		has_match |= is_match;
	}
	return has_match || !wants_match;
}

/* Without lockdep, lock names are inferred at the end of a pass, so an extra pass is needed. */
static uint32_t lock_pattern_needs(const char *pattern, const struct source *source)
{
	if (!source || pattern_names_instance(pattern) ||
	    (source->named && !pattern_names_member(pattern)))
		return NEED_CLASSES;
	return NEED_CLASSES | NEED_LABELS_FIRST;
}

uint32_t filters_needs(const struct filters *filters, const struct source *source)
{
	uint32_t needs = 0;

	for (const struct filter_info *info = filter_infos; info->flag; info++)
		if (info->is_set(filters))
			needs |= info->needs;
	vec_each(pattern, &filters->locks)
		needs |= lock_pattern_needs(pattern_text(*pattern), source);
	vec_each(pattern, &filters->functions)
		needs |= strpbrk(*pattern, "*?") ? 0U : NEED_STACKS_FIRST;
	if (!filters->condition)
		return needs;
	vec_each(term, &filters->condition->terms) {
		if (term->kind == TERM_HELD || term->kind == TERM_WAITING)
			needs |= lock_pattern_needs(term->names[0], source);
		else if (term->kind == TERM_IN)
			needs |= NEED_STACKS | NEED_USER_FRAMES;
	}
	return needs;
}

bool cgroup_matches(const char *pattern, const char *path)
{
	static const char mount[] = "/sys/fs/cgroup";

	pattern += text_starts_with(pattern, mount) ? strlen(mount) : 0;

	AUTO_FREE char *wanted = mem_strdup(pattern + strspn(pattern, "/"));
	AUTO_FREE char *ancestor = mem_strdup(path + strspn(path, "/"));
	for (size_t length = strlen(wanted); length && wanted[length - 1] == '/';)
		wanted[--length] = '\0';

	bool found = !*wanted || text_matches(wanted, ancestor);
	for (char *slash = strrchr(ancestor, '/'); !found && slash;
	     slash = strrchr(ancestor, '/')) {
		*slash = '\0';
		found = text_matches(wanted, ancestor);
	}
	return found;
}

/* Converts a date to Unix time, or -1. `zone` is empty (local time), "Z", "UTC" or an offset. */
static time_t seconds_in_zone(struct tm *date, const char *zone)
{
	struct tm parsed = { 0 };

	zone += strspn(zone, " ");
	if (!*zone) {
		date->tm_isdst = -1;
		return mktime(date);
	}

	const char *rest = strptime(strcmp(zone, "UTC") == 0 ? "Z" : zone, "%z", &parsed);
	return rest && !*rest ? timegm(date) - parsed.tm_gmtoff : -1;
}

static bool parse_date(const char *text, uint64_t *ns)
{
	struct tm date = { 0 };
	uint64_t seconds_ns = 0;
	const char *rest = strptime(text, "%Y-%m-%d", &date);

	if (!rest || (*rest != 'T' && *rest != ' '))
		return false;
	rest = strptime(rest + 1, "%H:%M", &date);
	if (rest && *rest == ':')
		rest = scan_decimal(rest + 1, NS_PER_S, &seconds_ns);

	/* mktime() would turn February 31 into March 3. */
	struct tm day = { .tm_year = date.tm_year, .tm_mon = date.tm_mon, .tm_mday = date.tm_mday };
	timegm(&day);
	if (day.tm_mday != date.tm_mday)
		return false;

	time_t minute = rest ? seconds_in_zone(&date, rest) : -1;
	return minute >= 0 && seconds_ns < 61 * NS_PER_S &&
	       !__builtin_mul_overflow(minute, NS_PER_S, ns) &&
	       !__builtin_add_overflow(*ns, seconds_ns, ns);
}

static struct error *parse_time_point(const char *text, struct time_point *point)
{
	*point = (struct time_point){ .kind = MOMENT_NONE };
	if (!*text)
		return NULL;
	if (*text == '@') {
		const char *rest = scan_decimal(text + 1, NS_PER_S, &point->ns);

		point->kind = MOMENT_TRACE_CLOCK;
		return rest && !*rest ? NULL : parse_duration(text + 1, &point->ns);
	}
	if (strchr(text, ':')) {
		point->kind = MOMENT_WALL_CLOCK;
		if (parse_date(text, &point->ns))
			return NULL;
		return error_new("'%s' is not a date and time like 2026-12-25T11:00:05.5Z", text);
	}
	point->kind = MOMENT_ELAPSED;
	return parse_duration(text, &point->ns);
}

struct error *time_range_parse(const char *text, struct time_range *range)
{
	const char *dots = strstr(text, "..");

	if (!dots)
		return error_new("'%s' is not FROM..TO, as in 1s..2.5s, ..500ms or @123.4..", text);

	AUTO_FREE char *from = mem_copy(text, (size_t)(dots - text));
	TRY(parse_time_point(from, &range->from));
	TRY(parse_time_point(dots + 2, &range->to));
	if (time_range_is_set(range) && range->from.kind == range->to.kind &&
	    range->from.ns >= range->to.ns)
		return error_new("'%s' does not end after it starts", text);
	return NULL;
}

static struct error *resolve_time_point(struct time_point point, const struct recording_info *info,
					uint64_t *time)
{
	if (point.kind == MOMENT_ELAPSED)
		*time = add_u64(info->first_time, point.ns);
	if (point.kind == MOMENT_TRACE_CLOCK)
		*time = point.ns;
	if (point.kind != MOMENT_WALL_CLOCK)
		return NULL;
	if (!info->has_wall_clock)
		return error_hint(
			error_new(
				"%s: --time with a date needs a wall clock, which this file lacks",
				info->path),
			"Add -k mono to perf record, or --date to trace-cmd record.");
	if (__builtin_sub_overflow(point.ns, info->wall_offset, time))
		*time = info->wall_offset > 0 ? 0 : UINT64_MAX;
	return NULL;
}

struct error *time_range_resolve(const struct time_range *range, const struct recording_info *info,
				 struct time_span *window)
{
	*window = (struct time_span){ 0, UINT64_MAX };
	TRY(resolve_time_point(range->from, info, &window->from));
	return resolve_time_point(range->to, info, &window->to);
}

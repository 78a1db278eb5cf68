#include "analyzer/sources/sources.h"

#include "analyzer/match/task_states.h"

/* /proc/lock_stat has no events, and so no file here: query/ reads it into tables. */
const struct source lock_stat_source = {
	.name = "lock-stat",
	.named = true,
	.lacks_addresses = true,
	.sums_only = true,
	.config = "CONFIG_LOCK_STAT",
	.goal = "lock-stat",
	.shows = "the sums of waits and holds for each class of locks, with no recorder",
	.seen_by = "seen by its own events",
};

extern const struct source mmap_lock_source;

const struct source *const sources[] = {
	&lockdep_source,   &contention_source, &uprobe_source,	&kprobe_source,
	&futex_source,	   &mmap_lock_source,  &sched_source,	&profile_source,
	&lock_stat_source, &dump_source,       &off_cpu_source, NULL,
};

struct error *source_find(const char *name, const struct source **source)
{
	struct suggestion near = { .typed = name };

	each_source(next) {
		if (strcmp(next->name, name) == 0) {
			*source = next;
			return NULL;
		}
		suggestion_offer(&near, next->name);
	}
	return suggestion_error(&near, "source", "lockscope help filters");
}

/* EVENT_OTHER has the samples of CPU time, but also all other tracepoints. */
static bool belongs_to(const struct source *source, const struct event_type *type, uint64_t kinds)
{
	return kinds & BIT(type->kind) && source_event_of(source, type) &&
	       (type->kind != EVENT_OTHER || type->period_unit != PERIOD_OF_OTHER);
}

bool source_enabled(const struct recording_info *info, const struct source *source, uint64_t kinds)
{
	vec_each(type, &info->types)
		if (belongs_to(source, type, kinds) && event_was_enabled(type) &&
		    source_event_of(source, type)->tracepoint)
			return true;
	return false;
}

static bool is_present(const struct recording_info *info, const struct source *source,
		       bool must_have_fired)
{
	const uint64_t kinds = source_kinds(source, PROVES_SOURCE);

	vec_each(type, &info->types)
		if (belongs_to(source, type, kinds) &&
		    (must_have_fired ? type->count > 0 : event_was_enabled(type)))
			return !source->is_recorded || source->is_recorded(info);
	return false;
}

bool source_has_events(const struct recording_info *info, const struct source *source)
{
	return is_present(info, source, true);
}

static const struct source *first_present(const struct recording_info *info, bool fallbacks)
{
	const struct source *silent = NULL;

	each_source(source) {
		if (source->is_fallback != fallbacks || !is_present(info, source, false))
			continue;
		if (source_has_events(info, source))
			return source;
		silent = silent ? silent : source;
	}
	return silent;
}

/* Lock events that never fired say that nobody waited, which is an answer too. */
const struct source *source_choose(const struct recording_info *info, const struct source *wanted)
{
	if (wanted)
		return is_present(info, wanted, false) ? wanted : NULL;

	const struct source *source = first_present(info, false);
	return source ? source : first_present(info, true);
}

static bool have_stacks(const struct recording_info *info, const struct source *source,
			unsigned role)
{
	const uint64_t kinds = source_kinds(source, role);
	const bool silent = !events_counted(info, kinds);

	vec_each(type, &info->types)
		if (belongs_to(source, type, kinds) && (type->count || silent) &&
		    (source->user ? type->has_user_stacks : type->has_stacks))
			return true;
	return false;
}

static uint32_t bit_if(bool condition, uint32_t bit)
{
	return condition ? bit : 0;
}

uint32_t source_capabilities(const struct recording_info *info, const struct source *source)
{
	bool switches = switches_are_recorded(info);
	uint32_t has =
		HAS_EVENTS | HAS_PERCENTILES |
		bit_if(!source || !source->lacks_addresses, HAS_INSTANCES) |
		bit_if(info->clock_in_ns, HAS_TIME) | bit_if(info->has_pids, HAS_PIDS) |
		bit_if(info->has_cpus, HAS_CPUS) | bit_if(info->has_cgroups, HAS_CGROUPS) |
		bit_if(switches, HAS_OFF_CPU | HAS_TASK_STATES) |
		bit_if(switches && events_enabled(info, BIT(EVENT_SCHED_WAKING)), HAS_RUNNABLE) |
		HAS_INTERRUPTS;

	if (!source)
		return has;

	bool stacks = have_stacks(info, source, CALLER_STACK);
	uint32_t own = source->capabilities(info);
	return has | HAS_LOCKS | own | bit_if(own & HAS_WAITS, HAS_WAIT_COUNTS) |
	       bit_if(stacks, HAS_STACKS) | bit_if(source->user, HAS_USER_LOCKS) |
	       bit_if(stacks || source->typed, HAS_TYPES) |
	       bit_if(have_stacks(info, source, HOLDER_STACK), HAS_HOLDER_STACKS);
}

#include "analyzer/model/observed.h"

#include <ctype.h>
#include <stdlib.h>

#include "analyzer/model/capabilities.h"
#include "analyzer/model/locks.h"
#include "analyzer/model/tasks.h"
#include "base/vec.h"

unsigned kernel_version(const char *release)
{
	enum { LIMIT = 1000 };
	char *rest = NULL;

	if (!release || !isdigit((unsigned char)*release))
		return 0;

	const unsigned long major = strtoul(release, &rest, 10);

	if (rest[0] != '.' || !isdigit((unsigned char)rest[1]))
		return 0;

	const unsigned long minor = strtoul(rest + 1, NULL, 10);

	return major < LIMIT && minor < LIMIT ? (unsigned)LINUX(major, minor) : 0;
}

uint64_t events_counted(const struct recording_info *info, uint64_t kinds)
{
	uint64_t count = 0;

	vec_each(type, &info->types)
		count += kinds & BIT(type->kind) ? type->count : 0;
	return count;
}

static bool is_listed(const struct event_type *type)
{
	return type->count || (type->enabled && !type->counted_only);
}

bool event_was_enabled(const struct event_type *type)
{
	return type->count || (is_listed(type) && !type->maybe_enabled);
}

bool events_listed(const struct recording_info *info, uint64_t kinds)
{
	vec_each(type, &info->types)
		if (is_listed(type) && kinds & BIT(type->kind))
			return true;
	return false;
}

bool events_enabled(const struct recording_info *info, uint64_t kinds)
{
	vec_each(type, &info->types)
		if (event_was_enabled(type) && kinds & BIT(type->kind))
			return true;
	return false;
}

#define PROGRAM_TYPES (~0U << TYPE_PI_MUTEX)
#define UNTRACED_TYPES ((uint32_t)UNTRACED_KERNEL_TYPES)
#define RWLOCK_TYPES (1U << TYPE_RWLOCK_READ | 1U << TYPE_RWLOCK_WRITE)

uint32_t source_types(const struct source *source)
{
	if (source->user)
		return PROGRAM_TYPES | RWLOCK_TYPES | 1U << TYPE_UNKNOWN | 1U << TYPE_MUTEX |
		       1U << TYPE_SEMAPHORE |
		       (source->offers & HAS_ALL_HOLDS ? 1U << TYPE_SPINLOCK : 0);
	if (source->only_lock)
		return source->only_types;
	if (source->sleeps_only)
		return ~(PROGRAM_TYPES | RWLOCK_TYPES | 1U << TYPE_SPINLOCK);
	if (source->estimated)
		return ~UNTRACED_TYPES;
	return ~(PROGRAM_TYPES | (source->named ? 0 : UNTRACED_TYPES));
}

uint32_t source_added_types(const struct source *source, const struct source *earlier,
			    uint32_t capabilities)
{
	if (source->user && earlier->user)
		return 0;
	/* Tracepoints miss some spinning, so a profile may add to any lock. */
	if (source->user || source->estimated || !earlier->all_kernel_locks ||
	    !(capabilities & HAS_WAITS))
		return UINT32_MAX;
	return source->sleeps_only ? UNTRACED_TYPES : 0;
}

static void join_overlapping(gap_list *list)
{
	size_t kept = 0;

	vec_sort(list, compare_keys);
	vec_each(gap, list) {
		if (kept && gap->from < list->items[kept - 1].to)
			list->items[kept - 1].to = max_u64(list->items[kept - 1].to, gap->to);
		else
			list->items[kept++] = *gap;
	}
	list->count = kept;
}

static void add_gap(struct gaps *gaps, const struct gap *gap)
{
	struct time_span span = { gap->from, gap->to };
	gap_list *own = &gaps->unplaced;

	if (gap->cpu != CPU_UNKNOWN) {
		vec_extend(&gaps->by_cpu, (size_t)gap->cpu + 1);
		own = &gaps->by_cpu.items[gap->cpu];
	}
	vec_push(own, span);
	vec_push(&gaps->anywhere, span);
}

void gaps_init(struct gaps *gaps, const struct recording_info *info)
{
	*gaps = (struct gaps){ 0 };
	vec_each(gap, &info->gaps)
		add_gap(gaps, gap);
	vec_each(pause, &info->pauses)
		add_gap(gaps, pause);
	join_overlapping(&gaps->anywhere);
	join_overlapping(&gaps->unplaced);
	vec_each(list, &gaps->by_cpu)
		join_overlapping(list);
}

void gaps_free(struct gaps *gaps)
{
	vec_each(list, &gaps->by_cpu)
		vec_free(list);
	vec_free(&gaps->by_cpu);
	vec_free(&gaps->unplaced);
	vec_free(&gaps->anywhere);
}

static bool overlaps(const gap_list *list, uint64_t from, uint64_t to)
{
	size_t next = COUNT_UP_TO_BY(list, to, from);

	return next < list->count && list->items[next].from < to;
}

uint64_t gaps_next(const struct gaps *gaps, uint64_t time)
{
	const size_t next = COUNT_UP_TO_BY(&gaps->anywhere, to, time);

	return next < gaps->anywhere.count ? max_u64(gaps->anywhere.items[next].from, time)
					   : UINT64_MAX;
}

/*
 * A spinning waiter, an interrupt and the idle task stay on one CPU, so losses on other CPUs cannot
 * hide their events. lockdep does not say who spins: its types are guessed from stacks, which only
 * some queries read, and all queries must agree.
 */
static bool stays_on_its_cpu(const struct interval *interval)
{
	return interval->who.context != CONTEXT_TASK || interval->who.task->tid == 0 ||
	       (lock_types[interval->type].spins && !interval->lock->name && !interval->lock->user);
}

bool gaps_search(const struct gaps *gaps, const struct interval *interval, uint64_t until)
{
	uint16_t cpu = interval->who.cpu;

	if (cpu == CPU_UNKNOWN || !stays_on_its_cpu(interval))
		return overlaps(&gaps->anywhere, interval->start, until);
	return overlaps(&gaps->unplaced, interval->start, until) ||
	       (cpu < gaps->by_cpu.count &&
		overlaps(&gaps->by_cpu.items[cpu], interval->start, until));
}

/*
 * perf stops its CPUs one by one, seconds apart on a loaded host; a per-task recording stops at
 * once.
 */
uint64_t observed_until(const struct recording_info *info, const struct interval *interval)
{
	uint16_t cpu = interval->who.cpu;
	bool by_cpu = !info->per_task && cpu < info->cpu_last_times.count &&
		      info->cpu_last_times.items[cpu];

	if (by_cpu)
		return max_u64(info->cpu_last_times.items[cpu], interval->start);
	return max_u64(max_u64(info->last_time, info->per_task ? info->end_time : 0),
		       interval->start);
}

bool end_may_be_unobserved(const struct account *account, const struct interval *interval)
{
	return account->causes & (BIT(CAUSE_SAMPLED) | BIT(CAUSE_UNEVEN_FILTER)) ||
	       (account->causes & BIT(CAUSE_SOME_CPUS) && !stays_on_its_cpu(interval));
}

static const struct event_type *enabled_type(const struct recording_info *info,
					     const struct source *source, uint64_t kinds)
{
	vec_each(type, &info->types)
		if (kind_is_in(type->kind, kinds) && type->enabled && source_event_of(source, type))
			return type;
	return NULL;
}

/* An interval that lost both its events is taken to lie within one gap. */
static void set_losses_aside(const struct recording_info *info, struct account *account)
{
	const struct time_span whole = { info->first_time, info->last_time };
	struct load load = { .count = info->lost_events / 2 };

	vec_each(gap, &info->gaps)
		load.total_ns = load.max_ns =
			max_u64(load.max_ns, span_clip(whole, gap->from, gap->to));
	if (load.count)
		account_set_aside(account, (struct aside){ CAUSE_LOST, .most = { load, load } });
}

void observed_account(const struct recording_info *info, const struct source *source,
		      struct account *account)
{
	const uint64_t kinds = source->user ? KINDS_USER_LOCK : source_kinds(source, PROVES_SOURCE);

	account->limits |=
		(uint32_t)(info->tasks == TASKS_OF_COMMAND) << SCOPE_COMMAND |
		(uint32_t)(info->tasks == TASKS_ATTACHED) << SCOPE_ATTACHED |
		(uint32_t)(info->tasks == TASKS_OF_CGROUP || info->tasks == TASKS_OF_USER)
			<< SCOPE_FILTERED |
		(uint32_t)info->hides_losses << SCOPE_HIDDEN_LOSSES;
	if (info->misses_new_tasks)
		account_set_aside(
			account,
			(struct aside){ CAUSE_UNSEEN_TASKS, UNBOUNDED,
					.note = "perf did not follow new threads and processes "
						"(--no-inherit, --per-thread or -t)" });
	if (info->missing_stretch)
		account_set_aside(account, (struct aside){ CAUSE_PIECE, UNBOUNDED,
							   .note = info->missing_stretch });
	if (info->some_cpus)
		account_doubt(account, CAUSE_SOME_CPUS);
	if (info->pauses.count)
		account_doubt(account, CAUSE_PAUSED);
	if (info->only_stacks)
		account_doubt(account,
			      kinds & BIT(EVENT_TASK_ASLEEP) ? CAUSE_SNAPSHOT : CAUSE_WEIGHTS);
	set_losses_aside(info, account);

	source_each_event(event, source) {
		const struct event_type *begin = enabled_type(info, source, BIT(event->kind));
		const struct event_type *end = enabled_type(info, source, event->ended_by);

		if (begin && end && begin->filter_hash != end->filter_hash)
			account_doubt(account, CAUSE_UNEVEN_FILTER);
	}
	vec_each(type, &info->types) {
		/* Among EVENT_OTHER, a source uses only the samples of CPU time. */
		if (!kind_is_in(type->kind, kinds) ||
		    (kind_is_in(type->kind, KINDS_LOCK_CALL) && !source_event_of(source, type)) ||
		    (type->kind == EVENT_OTHER && !type->period_unit))
			continue;
		if (type->sampled && type->kind != EVENT_OTHER)
			account_doubt(account, CAUSE_SAMPLED);
		if (type->filtered && type->kind != EVENT_OTHER)
			account->limits |= 1U << SCOPE_FILTERED;
		if (type->excludes_kernel && !source->user)
			account_doubt(account, CAUSE_KERNEL_EXCLUDED);
	}
}

void observed_unmatched(const struct recording_info *info, const struct quality *quality,
			uint64_t explained, struct account *account)
{
	if (info->knows_filters || info->gaps.count ||
	    quality->unmatched <= add_u64(quality->unmatched, quality->intervals) / 100)
		return;
	if (info->silent_cpus)
		account_set_aside(
			account,
			(struct aside){
				CAUSE_SOME_CPUS, UNBOUNDED,
				.note = "some CPUs wrote nothing and intervals lack a partner, as "
					"if those CPUs had not been recorded" });
	else if (quality->unmatched > explained)
		account_set_aside(
			account,
			(struct aside){ CAUSE_UNEVEN_FILTER, UNBOUNDED,
					.note = "many events lack a partner, as if begin and end "
						"events had been filtered differently or lost" });
}

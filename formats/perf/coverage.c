/*
 * Finds what perf was told to leave out: CPUs, tasks, filtered events and periods of time. Most of
 * these limits show only on the recorder's command line, so this file parses that too. It serves
 * both perf.data and the header of `perf script`.
 */
#include <zlib.h>

#include "base/units.h"
#include "formats/perf/perf.h"

enum value_form {
	VALUE_REQUIRED, /* attached, or the next word */
	VALUE_ATTACHED, /* optional */
	VALUE_NONE,
};

struct known_flag {
	const char *name;
	char letter;
	enum value_form form;
};

/* Has every flag that can take a value, so that no value is mistaken for the recorded program. */
static const struct known_flag known_flags[] = {
	{ "event", 'e', VALUE_REQUIRED },
	{ "filter", 0, VALUE_REQUIRED },
	{ "pid", 'p', VALUE_REQUIRED },
	{ "tid", 't', VALUE_REQUIRED },
	{ "uid", 'u', VALUE_REQUIRED },
	{ "cgroup", 'G', VALUE_REQUIRED },
	{ "cpu", 'C', VALUE_REQUIRED },
	{ "delay", 'D', VALUE_REQUIRED },
	{ "control", 0, VALUE_REQUIRED },
	{ "count", 'c', VALUE_REQUIRED },
	{ "freq", 'F', VALUE_REQUIRED },
	{ "output", 'o', VALUE_REQUIRED },
	{ "realtime", 'r', VALUE_REQUIRED },
	{ "mmap-pages", 'm', VALUE_REQUIRED },
	{ "mmap-flush", 0, VALUE_REQUIRED },
	{ "branch-filter", 'j', VALUE_REQUIRED },
	{ "clockid", 'k', VALUE_REQUIRED },
	{ "call-graph", 0, VALUE_REQUIRED },
	{ "affinity", 0, VALUE_REQUIRED },
	{ "clang-opt", 0, VALUE_REQUIRED },
	{ "clang-path", 0, VALUE_REQUIRED },
	{ "max-size", 0, VALUE_REQUIRED },
	{ "num-thread-synthesize", 0, VALUE_REQUIRED },
	{ "off-cpu", 0, VALUE_ATTACHED },
	{ "off-cpu-thresh", 0, VALUE_REQUIRED },
	{ "pfm-events", 0, VALUE_REQUIRED },
	{ "proc-map-timeout", 0, VALUE_REQUIRED },
	{ "setup-filter", 0, VALUE_REQUIRED },
	{ "switch-output", 0, VALUE_ATTACHED },
	{ "switch-output-event", 0, VALUE_REQUIRED },
	{ "switch-max-files", 0, VALUE_REQUIRED },
	{ "synth", 0, VALUE_REQUIRED },
	{ "vmlinux", 0, VALUE_REQUIRED },
	{ "compression-level", 'z', VALUE_ATTACHED },
	{ "intr-regs", 'I', VALUE_ATTACHED },
	{ "snapshot", 'S', VALUE_ATTACHED },
	{ "all-cpus", 'a', VALUE_NONE },
	/* simpleperf's */
	{ "freq", 'f', VALUE_REQUIRED },
	{ "app", 0, VALUE_REQUIRED },
	{ "duration", 0, VALUE_REQUIRED },
	{ "tp-filter", 0, VALUE_REQUIRED },
};

/* A flag found in one word, with its attached value or NULL. */
struct found_flag {
	const struct known_flag *known;
	const char *value;
};

/* perf accepts a prefix of a name, so known_flags lists a name before its longer relatives. */
static struct found_flag find_long(const char *word)
{
	size_t length = strcspn(word, "=");

	for (size_t i = 0; length && i < COUNT_OF(known_flags); i++)
		if (!strncmp(known_flags[i].name, word, length))
			return (struct found_flag){ &known_flags[i],
						    word[length] ? word + length + 1 : NULL };
	return (struct found_flag){ 0 };
}

/* In "-agC0", the first letter that takes a value owns the rest. Adds the flags before it. */
static struct found_flag find_short(struct perf_run *run, const char *letters)
{
	for (; *letters; letters++) {
		for (size_t i = 0; i < COUNT_OF(known_flags); i++) {
			if (known_flags[i].letter != *letters)
				continue;
			if (known_flags[i].form != VALUE_NONE)
				return (struct found_flag){ &known_flags[i],
							    letters[1] ? letters + 1 : NULL };
			vec_push(&run->flags, { known_flags[i].name, "" });
		}
	}
	return (struct found_flag){ 0 };
}

static bool attaches(const struct perf_run *run)
{
	return recorder_flag(run, "pid") || recorder_flag(run, "tid") || recorder_flag(run, "app");
}

void perf_parse_command(struct perf_run *run, const char *const *words, size_t count)
{
	static const char *const implies_all_cpus[] = { "sched", "kmem", "kwork", "timechart",
							NULL };
	bool on_cpus = false;
	size_t at = 1;

	run->flags.count = 0;
	/* The subcommand can be shortened, as in `perf lock rec`. */
	while (at < count && !text_starts_with(words[at], "rec"))
		on_cpus |= text_matches_any(implies_all_cpus, words[at++]);
	while (++at < count && words[at][0] == '-' && !text_equal(words[at], "--")) {
		const char *word = words[at];
		struct found_flag found =
			word[1] == '-' ? find_long(word + 2) : find_short(run, word + 1);

		if (!found.known)
			continue;
		if (!found.value && found.known->form == VALUE_REQUIRED && at + 1 < count)
			found.value = words[++at];
		vec_push(&run->flags, { found.known->name, found.value ? found.value : "" });
	}
	at += at < count && text_equal(words[at], "--");
	run->program = at < count ? words[at] : NULL;
	on_cpus |= recorder_flag(run, "all-cpus") || recorder_flag(run, "cpu");
	run->follows_tasks = attaches(run) || (run->program && !on_cpus);
}

bool perf_switches_output(const struct perf_run *run)
{
	return recorder_flag(run, "switch-output") || recorder_flag(run, "switch-output-event");
}

const char *recorder_flag(const struct perf_run *run, const char *name)
{
	const char *value = NULL;

	vec_each(flag, &run->flags)
		if (text_equal(flag->name, name))
			value = flag->value;
	return value;
}

/* Takes "N" or "N-M" from a list with commas. Returns the rest of the list, or NULL. */
static const char *take_range(const char *list, uint64_t *first, uint64_t *last)
{
	const char *rest = scan_whole(list + strspn(list, ", "), first);

	if (!rest)
		return NULL;
	*last = *first;
	if (*rest == '-')
		rest = scan_whole(rest + 1, last);
	return rest && *first <= *last ? rest : NULL;
}

enum cpu_map_form { CPU_MAP_LIST, CPU_MAP_MASK, CPU_MAP_RANGE };

/* Events that follow a task are opened on "any CPU", which counts as 0 CPUs. */
void perf_read_cpu_map(struct perf *perf, struct cursor body)
{
	uint16_t form = cursor_u16(&body);
	uint64_t count = 0;

	if (form == CPU_MAP_MASK) {
		uint64_t longs = cursor_u16(&body), long_size = cursor_u16(&body);

		if (long_size == 8)
			cursor_u32(&body); /* padding */
		for (uint64_t left = longs * long_size; left && cursor_left(&body); left--)
			count += (uint64_t)__builtin_popcount(cursor_u8(&body));
	} else if (form == CPU_MAP_LIST) {
		count = cursor_u16(&body);
		if (cursor_u16(&body) == UINT16_MAX || body.overrun)
			count = 0;
	} else if (form == CPU_MAP_RANGE) {
		bool any_cpu = cursor_u16(&body);
		uint64_t first = cursor_u16(&body), last = cursor_u16(&body);

		if (!any_cpu && !body.overrun && first <= last)
			count = last - first + 1;
	}
	perf->run.mapped_cpus = count;
}

uint64_t perf_count_cpus(const struct perf_run *run)
{
	const char *list = recorder_flag(run, "cpu");
	uint64_t asked = 0, first, last;

	if (run->opened_cpus)
		return run->opened_cpus;
	while (list && (list = take_range(list, &first, &last)) != NULL)
		asked += min_u64(last - first, MAX_CPUS) + 1;
	return asked ? asked : run->mapped_cpus;
}

/* `item` is "SYSTEM:EVENT" or "EVENT", both globs; modifiers and terms may follow. */
static bool item_selects(char *item, const struct event_type *type)
{
	item[strcspn(item, "/")] = '\0';

	char *event = strchr(item, ':');
	if (event)
		*event++ = '\0';
	if (!event || !type->system)
		return text_matches(item, type->name);
	event[strcspn(event, ":")] = '\0';
	return text_matches(item, type->system) && text_matches(event, type->name);
}

/* Without a list, a subcommand such as `perf lock record` chose the events. */
static bool list_selects(const char *list, const struct event_type *type)
{
	if (!list)
		return true;

	AUTO_FREE char *items = mem_copy(list, strlen(list));
	char *rest = NULL;
	for (char *item = strtok_r(items, "{}, ", &rest); item;
	     item = strtok_r(NULL, "{}, ", &rest))
		if (item_selects(item, type))
			return true;
	return false;
}

static uint32_t hash_condition(const char *text)
{
	uLong hash = 0;

	for (; *text; text++)
		if (*text != ' ')
			hash = crc32(hash, (const Bytef *)text, 1);
	return (uint32_t)hash;
}

/* A list of system calls with both futex calls of 32-bit programs leaves out no lock's events. */
static bool keeps_futex_calls(const struct event_type *type, const char *filter)
{
	return text_equal(type->system, "raw_syscalls") &&
	       !filter[strspn(filter, "id=|() 0123456789")] && strstr(filter, "240") &&
	       strstr(filter, "422");
}

/* Hashes the filters on a type. A filter belongs to the -e before it, and filters accumulate. */
static uint32_t hash_filters(const struct perf_run *run, const struct event_type *type)
{
	const char *list = NULL;
	bool is_tried = false, is_selected = false;
	uint32_t sum = 0;

	vec_each(flag, &run->flags) {
		if (text_equal(flag->name, "event")) {
			list = flag->value;
			is_tried = false;
		} else if (text_equal(flag->name, "filter") ||
			   text_equal(flag->name, "tp-filter")) {
			if (!is_tried)
				is_selected = list_selects(list, type);
			is_tried = true;
			if (is_selected && !keeps_futex_calls(type, flag->value))
				sum += hash_condition(flag->value);
		}
	}
	return sum;
}

/*
 * Pauses are periods in which perf had its events disabled. The file does not mark them, and perf's
 * timers run late on a loaded host. So the command line says what pauses to look for, and a silence
 * on all CPUs shows where each one was.
 */

/* --control leaves no record of its pauses, so any silence this long may be a pause. */
#define MIN_CONTROLLED_PAUSE (100 * NS_PER_MS)

typedef VEC(struct gap) silence_list;

/* One step of `--delay A-B,C-D`: on from A to B, and then off until C. */
struct duty_step {
	uint64_t on, off;
};

typedef VEC(struct duty_step) duty_cycle;

static uint64_t ms_to_ns(uint64_t ms)
{
	return min_u64(ms, UINT32_MAX) * NS_PER_MS;
}

static void parse_delay(const char *list, duty_cycle *steps)
{
	uint64_t first, last, next_first, next_last;

	list = list ? take_range(list, &first, &last) : NULL;
	while (list && (list = take_range(list, &next_first, &next_last)) != NULL &&
	       next_first > last) {
		vec_push(steps, { ms_to_ns(last - first), ms_to_ns(next_first - last) });
		first = next_first;
		last = next_last;
	}
}

static struct error *find_silences(struct recording *recording, uint64_t shortest,
				   silence_list *silences)
{
	struct event_request request = { .kinds = UINT64_MAX };
	struct event_stream *stream;
	struct error *error = NULL;
	uint64_t last = recording->info.first_time;

	TRY(event_stream_open(recording, &request, &stream));
	for (size_t count = 1; count && !error;) {
		const struct event *events;

		error = event_stream_next(stream, &events, &count);
		for (size_t i = 0; !error && i < count; i++) {
			if (events[i].type == TYPE_NONE || events[i].time <= last)
				continue;
			if (events[i].time - last >= shortest)
				vec_push(silences, { last, events[i].time, CPU_UNKNOWN });
			last = events[i].time;
		}
	}
	event_stream_close(stream);
	return error;
}

/* perf's timer never fires early, but its clock can run a little faster than the trace clock. */
static uint64_t shortest_pause(struct duty_step step)
{
	return step.off - step.off / 100;
}

/* The silence, from `*next` on, that is long enough for the pause and nearest to its due time. */
static const struct gap *nearest_silence(const silence_list *silences, size_t *next,
					 uint64_t enabled, struct duty_step step)
{
	uint64_t due = add_u64(enabled, step.on + step.off / 2);
	const struct gap *before = NULL;

	for (; *next < silences->count; ++*next) {
		const struct gap *silence = &silences->items[*next];

		if (silence->to - min_u64(max_u64(silence->from, enabled), silence->to) <
		    shortest_pause(step))
			continue;
		if (silence->to < due)
			before = silence;
		else
			return before && silence->from > due &&
					       due - before->to < silence->from - due
				       ? before
				       : silence;
	}
	return before;
}

static void place_pauses(struct recording_info *info, const duty_cycle *steps,
			 const silence_list *silences)
{
	uint64_t enabled = info->first_time;
	size_t next = 0;

	vec_each(step, steps) {
		const struct gap *silence = nearest_silence(silences, &next, enabled, *step);

		if (!silence) { /* no event came after this pause */
			vec_push(&info->pauses, { info->last_time, UINT64_MAX, CPU_UNKNOWN });
			return;
		}
		if (!info->pauses.count || vec_last(&info->pauses)->from != silence->from)
			vec_push(&info->pauses, *silence);
		enabled = min_u64(
			silence->to,
			add_u64(max_u64(add_u64(enabled, step->on), silence->from), step->off));
	}
}

static struct error *find_pauses(struct recording *recording, const struct perf_run *run)
{
	struct recording_info *info = &recording->info;
	AUTO_VEC silence_list silences = { 0 };
	AUTO_VEC duty_cycle steps = { 0 };

	parse_delay(recorder_flag(run, "delay"), &steps);
	if (steps.count) {
		uint64_t shortest = UINT64_MAX;

		vec_each(step, &steps)
			shortest = min_u64(shortest, shortest_pause(*step));
		TRY(find_silences(recording, shortest, &silences));
		place_pauses(info, &steps, &silences);
	} else if (recorder_flag(run, "control")) {
		TRY(find_silences(recording, MIN_CONTROLLED_PAUSE, &silences));
		vec_each(silence, &silences)
			vec_push(&info->pauses, *silence);
		/* Shorter pauses cannot be located. An empty pause marks that some may exist. */
		if (!info->pauses.count)
			vec_push(&info->pauses, { info->last_time, info->last_time, CPU_UNKNOWN });
	}
	return NULL;
}

static enum recorded_tasks recorded_tasks(const struct recording_info *info,
					  const struct perf_run *run)
{
	const char *delay = recorder_flag(run, "delay");

	if (recorder_flag(run, "cgroup"))
		return TASKS_OF_CGROUP;
	if (recorder_flag(run, "uid"))
		return TASKS_OF_USER;
	if (!info->per_task)
		return info->command ? TASKS_ALL : TASKS_UNKNOWN;
	return attaches(run) || (delay && *delay != '0') ? TASKS_ATTACHED : TASKS_OF_COMMAND;
}

static bool reached_max_size(const struct perf_run *run)
{
	static const char units[] = "BKMG";
	const char *text = recorder_flag(run, "max-size");
	uint64_t limit = 0;
	const char *rest = text ? scan_whole(text, &limit) : NULL;
	const char *unit = rest && *rest ? strchr(units, *rest) : NULL;

	return unit && limit && run->data_bytes >> 10 * (unit - units) >= limit;
}

/* perf stops reading before it ends its command, so a recorded exit shows that the run is whole. */
static const char *find_missing_stretch(const struct recording_info *info,
					const struct perf_run *run)
{
	static const char *const timers[] = { "sleep", "*/sleep", NULL };
	const bool of_command = info->per_task && !attaches(run);

	if (!run->program)
		return NULL;
	if (!run->has_exit && reached_max_size(run))
		return "perf stopped at its --max-size while its command ran on";
	/* The record of the exit may be among other things that are known to be missing. */
	if (info->truncated || info->some_cpus || attaches(run) || info->tasks == TASKS_OF_CGROUP ||
	    info->tasks == TASKS_OF_USER)
		return NULL;
	if (of_command && run->lacks_exec && perf_switches_output(run))
		return "it is only a part of a --switch-output run of its command";
	if (!run->lacks_exit || info->lost_events || text_matches_any(timers, run->program))
		return NULL;
	return perf_switches_output(run)
		       ? "the command ran on after the last piece of --switch-output that was given"
		       : "perf was stopped while its command ran on";
}

struct error *perf_find_coverage(struct recording *recording, const struct perf_run *run)
{
	struct recording_info *info = &recording->info;
	const uint64_t cpus = perf_count_cpus(run);

	info->tasks = recorded_tasks(info, run);
	info->some_cpus |= cpus && cpus < info->cpus;
	info->misses_new_tasks = info->per_task && run->no_inherit;
	if (!info->missing_stretch)
		info->missing_stretch = find_missing_stretch(info, run);

	/* Events of a cgroup or a user stop whenever its tasks leave the CPU. */
	const bool by_task = info->tasks == TASKS_OF_CGROUP || info->tasks == TASKS_OF_USER;
	info->per_task |= by_task;
	vec_each(type, &info->types) {
		type->filter_hash = hash_filters(run, type);
		type->filtered = by_task || type->filter_hash;
	}
	TRY(find_pauses(recording, run));
	/* Records of tasks go on while the events are disabled. */
	if (info->pauses.count || !info->last_time)
		info->end_time = info->last_time;
	return NULL;
}

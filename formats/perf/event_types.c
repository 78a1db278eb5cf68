/* Fills in the event types of recording_info from the attrs. */
#include <inttypes.h>

#include "base/units.h"
#include "formats/perf/perf.h"

static const char *const hardware_names[] = {
	"cycles",
	"instructions",
	"cache-references",
	"cache-misses",
	"branches",
	"branch-misses",
	"bus-cycles",
	"stalled-cycles-frontend",
	"stalled-cycles-backend",
	"ref-cycles",
};

static const char *const software_names[] = {
	"cpu-clock",	    "task-clock",   "page-faults",  "context-switches",
	"cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
	"emulation-faults", "dummy",	    "bpf-output",   "cgroup-switches",
};

static const char *const clock_names[] = {
	[0] = "realtime", [1] = "mono", [4] = "mono_raw", [7] = "boot", [11] = "tai",
};

static bool is_undescribed(const struct attr *attr)
{
	return attr->type == ATTR_TRACEPOINT && !attr->tracepoint;
}

/* A tracepoint that is only counted needs no description, and simpleperf often omits it. */
static bool needs_description(const struct attr *attr, bool truncated)
{
	if (!is_undescribed(attr))
		return false;
	return attr->name ? meaning_is_needed(attr->name) : truncated;
}

static struct error *missing_format(const struct recording *recording, const struct attr *attr)
{
	const struct recording_info *info = &recording->info;
	const char *path = recording->source.path;

	if (recording->options.formats_from)
		return error_hint(error_new("%s: %s does not describe tracepoint %" PRIu64, path,
					    recording->options.formats_from, attr->config),
				  "--formats-from needs the same events, from the same boot.");
	return error_hint(
		info->truncated ? error_at(path, recording->source.size,
					   "%s, so the descriptions of its tracepoints are missing",
					   info->warnings.lines.items[0])
				: error_new("%s: has no description of tracepoint %" PRIu64
					    "; perf leaves those out if it cannot read all of "
					    "/sys/kernel/tracing",
					    path, attr->config),
		"Add --formats-from FILE, where FILE is another recording "
		"of these events from the\n"
		"same boot, or a copy of that host's /sys/kernel/tracing/events folder.");
}

struct error *perf_check_formats(struct perf *perf)
{
	vec_each(attr, &perf->attrs.all) {
		const struct tracepoint *tracepoint = (*attr)->tracepoint;

		if (needs_description(*attr, perf->recording->info.truncated))
			return missing_format(perf->recording, *attr);
		if (is_undescribed(*attr))
			strlist_add(&perf->recording->info.warnings,
				    "some tracepoints are not described, and were only counted; "
				    "--formats-from can supply their descriptions");
		if (tracepoint && !((*attr)->sample_type & SAMPLE_RAW) &&
		    text_equal(tracepoint->system, "lock"))
			return error_hint(error_new("%s: the samples of lock:%s have no payload",
						    perf->recording->source.path, tracepoint->name),
					  "Record with `perf record -R`.");
	}
	return NULL;
}

static void name_type(struct arena *arena, const struct attr *attr, struct event_type *type)
{
	const char *colon = attr->name ? strchr(attr->name, ':') : NULL;

	if (attr->tracepoint) {
		type->system = attr->tracepoint->system;
		type->name = attr->tracepoint->name;
	} else if (attr->type == ATTR_TRACEPOINT && colon) {
		type->system = arena_copy(arena, attr->name, (size_t)(colon - attr->name));
		type->name = colon + 1;
	} else if (attr->type == ATTR_SOFTWARE && attr->config < COUNT_OF(software_names)) {
		type->name = software_names[attr->config];
	} else if (attr->type == ATTR_HARDWARE &&
		   (uint32_t)attr->config < COUNT_OF(hardware_names)) {
		/* On a hybrid processor, the upper half of config selects the PMU. */
		type->name = hardware_names[(uint32_t)attr->config];
	} else {
		type->name = attr->name ? attr->name
					: arena_printf(arena, "event-%" PRIu32 "-0x%" PRIx64,
						       attr->type, attr->config);
	}
}

static bool is_timer(const struct attr *attr)
{
	return attr->type == ATTR_SOFTWARE && attr->config <= SOFTWARE_TASK_CLOCK;
}

/* The names that PMUs give to a count of all cycles, alone or as in "cpu_core/cycles/P". */
static const char *const cycle_names[] = {
	"cycles",
	"cycles:*",
	"cpu[-_]cycles*",
	"*/cycles[/,:]*",
	"*/cpu[-_]cycles[/,:]*",
	"cpu_clk_unhalted.[tcr]*",
	"*SF_CYCLES_BASIC*",
	NULL,
};

static bool counts_cycles(const struct attr *attr)
{
	uint32_t event = (uint32_t)attr->config;

	if (attr->type == ATTR_HARDWARE)
		return event == HARDWARE_CYCLES || event == HARDWARE_REF_CYCLES;
	return attr->type > ATTR_TRACEPOINT && attr->name &&
	       text_matches_any(cycle_names, attr->name);
}

bool attr_samples_cpu_time(const struct attr *attr)
{
	return is_timer(attr) || counts_cycles(attr);
}

/* With a frequency but no PERF_SAMPLE_PERIOD, each sample counts for 1/frequency seconds. */
static void describe_period(struct attr *attr, struct event_type *type)
{
	type->frequency = attr_has_flag(attr, FLAG_FREQUENCY) ? attr->rate : 0;
	if (!attr_samples_cpu_time(attr))
		return;
	type->period_unit = is_timer(attr) ? PERIOD_OF_NS : PERIOD_OF_CYCLES;
	if (type->frequency && !(attr->sample_type & SAMPLE_PERIOD)) {
		attr->period = max_u64(NS_PER_S / type->frequency, 1);
		type->period_unit = PERIOD_OF_NS;
	}
}

/* The kernel ignores a tracepoint's fixed period if its samples have PERF_SAMPLE_PERIOD. */
static bool is_sampled(const struct attr *attr)
{
	return attr->type == ATTR_TRACEPOINT && attr->rate &&
	       (attr_has_flag(attr, FLAG_FREQUENCY) ||
		(attr->rate > 1 && !(attr->sample_type & SAMPLE_PERIOD)));
}

/*
 * Whether exclude_kernel cost the event its samples. A uprobe fires in user mode, and so must any
 * other tracepoint that has samples despite the flag.
 */
static bool misses_kernel(const struct attr *attr, uint64_t samples)
{
	bool is_uprobe = attr->payload.probe.action && !attr->payload.probe.kernel;

	return attr_has_flag(attr, FLAG_EXCLUDE_KERNEL) && !is_uprobe &&
	       !(attr->type == ATTR_TRACEPOINT && samples);
}

typedef MAP(struct event_type) event_type_map; /* by interned system and name */

static struct event_type *type_for(struct recording *recording, event_type_map *by_name,
				   const struct attr *attr)
{
	struct recording_info *info = &recording->info;
	struct event_type type = { .kind = attr->payload.kind,
				   .probe = attr->payload.probe,
				   .enabled = true,
				   .counted_only = true,
				   .excludes_kernel = true };

	name_type(&recording->arena, attr, &type);
	type.timer_driven = is_timer(attr);

	uint32_t system = type.system ? intern_text(info->names, type.system)->id : 0;
	uint32_t name = intern_text(info->names, type.name)->id;
	if (!map_get(by_name, system, name)) {
		vec_push(&info->types, type);
		map_put(by_name, system, name, vec_last(&info->types));
	}
	return map_get(by_name, system, name);
}

/* Only s390x has a 64-bit kernel at a low address. */
static unsigned guess_pointer_size(const struct machine *machine)
{
	bool is_low = machine->anchor_address && machine->anchor_address <= UINT32_MAX;

	return is_low && !text_equal(machine->arch, "s390x") ? 4 : 8;
}

/* `fields`: the sample_type bits common to all tracepoints, or without any, to all events. */
static void describe_samples(struct perf *perf, uint64_t fields)
{
	struct recording *recording = perf->recording;
	struct recording_info *info = &recording->info;

	info->has_pids = fields & SAMPLE_TID;
	info->has_cpus = fields & SAMPLE_CPU;
	info->has_cgroups = fields & SAMPLE_CGROUP;
	info->clock_in_ns = fields & SAMPLE_TIME;
	if (info->clock_in_ns) {
		const struct attr *attr = perf->attrs.all.items[0];
		uint32_t id = (uint32_t)attr->clock_id;

		info->clock = "perf";
		if (attr_has_flag(attr, FLAG_USE_CLOCKID))
			info->clock = id < COUNT_OF(clock_names) ? clock_names[id] : NULL;
		if (text_equal(info->clock, "realtime"))
			info->has_wall_clock = true;
	}
	info->machine.pointer_size = recording->tracepoints.long_size;
	if (!info->machine.pointer_size)
		info->machine.pointer_size = guess_pointer_size(&info->machine);
}

void perf_list_types(struct perf *perf, const struct attr_stats *stats)
{
	struct recording_info *info = &perf->recording->info;
	uint64_t in_all = UINT64_MAX, in_tracepoints = UINT64_MAX;
	event_type_map by_name = { 0 };

	vec_reserve(&info->types, perf->attrs.all.count); /* so that the types do not move */
	vec_each(each, &perf->attrs.all) {
		struct attr *attr = *each;
		const uint64_t samples = stats[attr->index].samples;
		const bool has_chain = attr->sample_type & SAMPLE_CALLCHAIN;

		if (attr_is_dummy(attr) && !samples)
			continue;

		struct event_type *type = type_for(perf->recording, &by_name, attr);
		attr->event_type = (uint16_t)(type - info->types.items);
		if (type->count && samples && kind_is_in(type->kind, KINDS_ANY_LOCK))
			strlist_add(
				&info->warnings,
				"%s was enabled more than once: an event that passed two of its "
				"filters counts twice",
				type->name);
		type->count += samples;
		type->probe.kernel |= stats[attr->index].in_kernel;
		type->sampled |= is_sampled(attr);
		type->counted_only &= !attr->rate && !samples;
		type->excludes_kernel &= misses_kernel(attr, samples);
		describe_period(attr, type);
		type->has_stacks |= has_chain;
		if ((has_chain && !attr_has_flag(attr, FLAG_NO_USER_CALLCHAIN)) ||
		    attr->sample_type & SAMPLE_STACK_USER)
			type->has_user_stacks = true;
		in_all &= attr->sample_type;
		if (attr->tracepoint)
			in_tracepoints &= attr->sample_type;
	}
	map_free(&by_name);
	if (!info->types.count)
		in_all = perf->attrs.all.items[0]->sample_type;
	describe_samples(perf, in_tracepoints != UINT64_MAX ? in_tracepoints : in_all);
}

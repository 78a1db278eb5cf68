/*
 * What to record next. Every hint is derived from the sources' descriptions. Its perf command
 * keeps the events that the recording has, and suits the recording's kernel.
 */
#include "analyzer/sources/sources.h"
#include "base/units.h"

#define ADD_STACKS "Add -g to perf record, or -T to trace-cmd record"
#define ADD_SCHEDULER "Add to perf record -a: -e sched:sched_switch -e sched:sched_waking"

const struct capability_info capability_infos[] = {
	{ HAS_LOCKS, .what = "lock events",
	  .note = "For a program's own locks, see 'lockscope recipe user'." },
	{ HAS_TIME, "times", "a clock in nanoseconds",
	  .note = "Record with the trace clock 'local', 'global' or 'mono' (trace-cmd record -C "
		  "mono)." },
	{ HAS_WAITS, "waits", .what = "waits" },
	{ HAS_WAIT_COUNTS, .what = "the number of waits" },
	{ HAS_ALL_HOLDS, "holds", .what = "every acquisition and hold" },
	{ HAS_HOLDS, .what = "hold times" },
	{ HAS_HOLDERS, "holders", .what = "the holders of awaited locks" },
	{ HAS_HANDOVERS, .what = "the releases of awaited locks" },
	{ HAS_STACKS, "stacks", "stacks", .lead = ADD_STACKS },
	{ HAS_HOLDER_STACKS, .what = "the stacks of holders", .lead = ADD_STACKS,
	  .note = "Without stacks, --by holder-thread still names the threads." },
	{ HAS_TYPES, "types", "lock types",
	  .lead = "These events show the type only on their stacks" },
	{ HAS_LINES, .what = "debug information",
	  .note = "Name the kernel's with --vmlinux FILE and --modules DIR, or a program's with "
		  "--symfs DIR." },
	{ HAS_PIDS, "processes", "process ids",
	  .lead = "It has thread ids only (--tid, --comm, -t). Record with perf" },
	{ HAS_CPUS, "cpus", "CPU numbers", .lead = "Add --sample-cpu", .options = "--sample-cpu" },
	{ HAS_CGROUPS, "cgroups", "cgroups", .lead = "Add --all-cgroups",
	  .options = "--all-cgroups" },
	{ HAS_SPIN, .what = "the split into spinning and sleeping" },
	{ HAS_OFF_CPU, "off_cpu", "context switches", .note = ADD_SCHEDULER },
	{ HAS_RUNNABLE, "wakeups", "wake-ups", .note = ADD_SCHEDULER },
	{ HAS_TASK_STATES, .what = "context switches", .note = "See 'lockscope recipe why'." },
	{ HAS_INTERRUPTS, .what = "interrupt entries and exits",
	  .note = "Add to perf record -a: " INTERRUPT_EVENTS("") },
	{ HAS_INSTANCES, .what = "single locks",
	  .note = "Summaries and sources that read only stacks have no lock addresses; --by name "
		  "and --by caller work." },
	{ HAS_SAMPLE_COUNTS, .what = "samples",
	  .note = "Only `lockscope samples` and --source profile count them." },
	{ HAS_FUTILE, .what = "futex calls", .note = "See 'lockscope recipe user'." },
	{ HAS_PERCENTILES, .what = "single waits and holds" },
	{ HAS_SAMPLES, .what = "a table of samples",
	  .note = "Only `lockscope samples` counts them." },
	{ HAS_ENTRIES, .what = "the kernel's entry points",
	  .note = "Only a recording of kernel locks, or a summary since version 2, has them." },
	{ HAS_HOLDER_ROWS, .what = "a table of holders", .note = "Use `lockscope blame`." },
	{ HAS_EVENTS, .what = "single events", .note = "It has only sums: use a recording." },
	{ 0 },
};

const struct capability_info *capability_first_of(uint32_t capabilities)
{
	for (const struct capability_info *info = capability_infos; info->what; info++)
		if (capabilities & info->capability)
			return info;
	return NULL;
}

void capabilities_list(uint32_t capabilities, text_buffer *list)
{
	for (const struct capability_info *info = capability_infos; info->what; info++)
		if (info->key && capabilities & info->capability)
			text_printf(list, "%s%s", list->count ? ", " : "", info->what);
}

unsigned source_since(const struct source *source, uint32_t wanted)
{
	unsigned since = source->since;

	source_each_event(event, source)
		if (event->adds & wanted && event->since > since)
			since = event->since;
	return since;
}

/* Only an event whose stack is read gets one. Tracing perf's own locks would feed on itself. */
static void add_tracepoint(struct strlist *options, const char *name, const struct source *source,
			   const struct source_event *event, struct perf_style style)
{
	const char *quote = strchr(name, '*') ? "'" : "";

	strlist_add(options, "-e %s%s%s%s%s", quote, name,
		    event->roles & BOTH_STACKS && !style.without_stacks ? "" : NO_STACK, quote,
		    source->fires_in_perf && style.of_all_tasks ? " --exclude-perf" : "");
}

/* A counter gets its rate as its own term: -F would sample the tracepoints too. */
static void add_counter(struct strlist *options, const char *name, bool without_stack)
{
	strlist_add(options, "-e %s/freq=" PROFILE_RATE "%s/", name,
		    without_stack ? ",call-graph=no" : "");
}

void source_add_options(struct strlist *options, const struct source *source,
			struct perf_style style)
{
	source_each_event(event, source)
		if (event->tracepoint && (!event->adds || event->adds & style.wanted))
			add_tracepoint(options, event->tracepoint, source, event, style);
	if (source->counter)
		add_counter(options, source->counter, style.without_stacks);
}

/* The names come from a file, and the command is meant to be pasted into a shell. */
static bool is_plain_name(const char *name)
{
	return *name != '-' && is_made_of(name, NAME_LETTERS "-");
}

static void add_recorded_tracepoint(struct strlist *options, const struct event_type *type,
				    struct perf_style style)
{
	AUTO_FREE char *name = mem_printf("%s:%s", type->system, type->name);

	each_source(source) {
		const struct source_event *event = source_event_of(source, type);

		if (event && event->tracepoint) {
			add_tracepoint(options, name, source, event, style);
			return;
		}
	}
	strlist_add(options, "-e %s%s", name, text_equal(type->system, "irq") ? NO_STACK : "");
}

static void add_recorded_events(struct strlist *options, const struct recording_info *info,
				struct perf_style style, bool timer_lacks_stack)
{
	/* A trace.dat can have thousands of events that no source reads. */
	enum { MAX_OTHER_EVENTS = 12 };
	size_t others = 0;

	vec_each(type, &info->types) {
		const char *counter = type->period_unit == PERIOD_OF_CYCLES ? "cycles"
				      : type->timer_driven		    ? "cpu-clock"
									    : type->name;

		if (text_equal(type->system, "ftrace") ||
		    (type->kind == EVENT_OTHER ? !type->count || ++others > MAX_OTHER_EVENTS
					       : !event_was_enabled(type)))
			continue;
		if (!type->system && is_plain_name(counter))
			add_counter(options, counter, type->timer_driven && timer_lacks_stack);
		else if (type->system && is_plain_name(type->system) && is_plain_name(type->name))
			add_recorded_tracepoint(options, type, style);
	}
}

/* As LINUX() gives it, or 0. Recorded events count above the release: distributions backport. */
static unsigned recorded_kernel(const struct recording_info *info)
{
	uint64_t version = kernel_version(info->machine.release);

	each_source(source)
		source_each_event(event, source)
			if (source_enabled(info, source, BIT(event->kind)))
				version = max_u64(version, max_u64(source->since, event->since));
	return (unsigned)version;
}

static bool kernel_lacks(const struct recording_info *info, unsigned since)
{
	return kernel_version(info->machine.release) && recorded_kernel(info) < since;
}

/* The sources in a hint. It ends with NULL. */
typedef const struct source *source_set[3];

/* A perf command with the recording's events, those of the added sources, and one more option. */
static const char *perf_command(struct arena *arena, const struct recording_info *info,
				const source_set added, uint32_t wanted, const char *more)
{
	/* A program is recorded alone: its probes are gone, and its stack copies hold secrets. */
	const struct recording_info of_program = { .per_task = true };
	const unsigned kernel = recorded_kernel(info);
	bool is_user = false, is_busy = false, fires_in_perf = false, needs_all_tasks = false;
	CLEANUP(strlist_free) struct strlist options = { 0 };
	text_buffer line = { 0 };

	if (added[0] && added[0]->user)
		info = &of_program;
	each_source(source) {
		const bool is_added = source == added[0] || source == added[1];

		if (!is_added && !source_enabled(info, source, UINT64_MAX))
			continue;
		is_user |= source->user;
		is_busy |= source->is_busy;
		fires_in_perf |= source->fires_in_perf;
		needs_all_tasks |= is_added && source->needs_all_tasks;
	}

	const struct perf_style style = { wanted,
					  .of_all_tasks = !info->per_task || needs_all_tasks };

	/* Without --buildid-all, perf notes only the C library, where the samples lie. */
	text_printf(&line, "perf record%s %s%s", style.of_all_tasks ? " -a" : "",
		    is_user   ? USER_STACKS " -m 16M --buildid-all"
		    : is_busy ? "-g -m 16M"
			      : "-g",
		    !kernel || kernel >= SINCE_MAX_SIZE ? " --max-size=1G" : "");
	if (info->has_cgroups)
		strlist_add(&options, "--all-cgroups");
	if (info->has_wall_clock)
		strlist_add(&options, "-k mono");
	/* An event that fires while the kernel writes a timer's sample overwrites that stack. */
	add_recorded_events(&options, info, style, fires_in_perf);
	for (size_t i = 0; added[i]; i++) {
		struct perf_style own = style;

		own.without_stacks = added[i]->counter && fires_in_perf;
		source_add_options(&options, added[i], own);
	}
	if (more)
		strlist_add(&options, "%s", more);
	vec_each(option, &options.lines)
		text_printf(&line, " %s", *option);
	/* At the size limit perf sends TERM to its command; a shell shields the program. */
	text_add(&line, info->per_task ? " -- sh -c 'trap : TERM; COMMAND'"
			: is_busy      ? " -- sleep 1"
				       : " -- sleep 10");
	text_add(&line, is_user ? " # its stack copies hold the environment" : "");
	return text_finish(&line, arena);
}

const char *source_command(struct arena *arena, const struct recording_info *info,
			   const struct source *source)
{
	return source->goal ? NULL : perf_command(arena, info, (source_set){ source }, 0, NULL);
}

/* A hint that is being written. */
struct advice {
	struct arena *arena;
	const struct recording_info *info; /* empty for an input that is no recording */
	text_buffer lines;
};

/* Adds a line that offers one or two sources, with their optional events for `wanted`. */
static void offer(struct advice *advice, const source_set offered, uint32_t wanted)
{
	const struct source *first = offered[0];
	const unsigned since = source_since(first, wanted);
	text_buffer *lines = &advice->lines;

	if (first->goal) {
		text_printf(lines, "For %s, see 'lockscope recipe %s'.\n", first->shows,
			    first->goal);
		return;
	}
	if (first->config)
		text_printf(lines, "On a kernel with %s", first->config);
	else if (since)
		text_printf(lines, "On Linux %u.%u or later", LINUX_MAJOR(since),
			    LINUX_MINOR(since));
	else
		text_add(lines, "On any kernel");
	for (size_t i = 0; offered[i] && since == first->since; i++)
		text_printf(lines, "%s --source %s shows %s", i ? ";" : ",", offered[i]->name,
			    offered[i]->shows);
	source_each_event(event, first)
		if (event->adds & wanted)
			text_printf(lines, ", add %s", event->tracepoint);
	text_printf(lines, ": %s\n",
		    perf_command(advice->arena, advice->info, offered, wanted, NULL));
}

/* The sources that need no special kernel and show most: those to suggest first. */
static const struct source *stock_source(bool user)
{
	return user ? &futex_source : &contention_source;
}

/* Whether the source has the capability on this kernel; sets `wanted` if by optional events. */
static bool can_offer(const struct advice *advice, const struct source *source, uint32_t lacking,
		      uint32_t *wanted)
{
	const unsigned since = source_since(source, lacking);

	*wanted = since > source->since && !kernel_lacks(advice->info, since) ? lacking : 0;
	return *wanted || (source->offers & lacking && !kernel_lacks(advice->info, source->since));
}

/*
 * Offers the stock source. Unless the kernel is known to have that, also offers the sources that
 * read stacks, which any kernel has; or, if none of them helps, those for special kernels or locks.
 */
static void offer_sources(struct advice *advice, uint32_t lacking, bool user)
{
	const struct source *stock = stock_source(user);
	source_set stand_ins = { 0 };
	size_t count = 0;
	uint32_t wanted;

	if (can_offer(advice, stock, lacking, &wanted)) {
		offer(advice, (source_set){ stock }, wanted);
		if (stock->offers & lacking && recorded_kernel(advice->info) >= stock->since)
			return;
	}
	each_source(source)
		if (count < 2 && !user && source->lacks_addresses &&
		    can_offer(advice, source, lacking, &wanted))
			stand_ins[count++] = source;
	if (count)
		offer(advice, stand_ins, 0);
	each_source(source)
		if (!count && source != stock && source->user == user &&
		    can_offer(advice, source, lacking, &wanted))
			offer(advice, (source_set){ source }, wanted);
}

/* A hint must not make the user give up a source that shows every hold, for one that does not. */
static const struct source *source_to_keep(const struct recording_info *info, uint32_t present)
{
	each_source(source)
		if (source->user == !!(present & HAS_USER_LOCKS) && !source->is_fallback &&
		    source->offers & HAS_ALL_HOLDS &&
		    (info ? source_has_events(info, source) : present & HAS_ALL_HOLDS))
			return source;
	return NULL;
}

static const char *advice_text(struct advice *advice)
{
	advice->lines.count -= advice->lines.count > 0; /* the last newline */
	return text_finish(&advice->lines, advice->arena);
}

const char *advice_for(struct arena *arena, const struct recording_info *info, uint32_t present,
		       enum capability lacking)
{
	if (info && info->only_stacks && lacking != HAS_LOCKS)
		return "Stacks alone cannot tell that. While the trouble lasts, see 'lockscope "
		       "recipe why'.";

	const struct capability_info *lack = capability_first_of(lacking);
	const struct source *kept = source_to_keep(info, present);
	const bool user = present & HAS_USER_LOCKS;
	struct advice advice = { arena, .info = info ? info : &(struct recording_info){ 0 } };

	if (lacking == HAS_CGROUPS && kernel_lacks(advice.info, SINCE_CGROUPS))
		return "Before Linux 5.7, perf record cannot note them; --by process may do.";
	if (lack->lead && kept && kept->goal) {
		text_printf(&advice.lines, "%s; see 'lockscope recipe %s'.\n", lack->lead,
			    kept->goal);
	} else if (lack->lead) {
		/* A kernel recording has its own events to keep; other inputs need a source. */
		const source_set added = { info && !user ? NULL
					   : kept	 ? kept
							 : stock_source(user) };

		text_printf(&advice.lines, "%s: %s\n", lack->lead,
			    perf_command(arena, advice.info, added, 0, lack->options));
	} else if (lacking == HAS_LOCKS) {
		offer_sources(&advice, HAS_WAITS | HAS_SPIN, user);
		offer(&advice, (source_set){ &lockdep_source }, 0);
	} else if (kept && kept->offers & lacking) {
		offer(&advice, (source_set){ kept }, 0);
	} else if (info || lacking != HAS_INSTANCES) { /* a summary's recording has them */
		offer_sources(&advice, lacking, user);
	}
	if (lack->note)
		text_printf(&advice.lines, "%s\n", lack->note);
	if (!advice.lines.count)
		text_add(&advice.lines, "No source shows that for these locks.\n");
	return advice_text(&advice);
}

static struct error *require(const struct recording_info *info, uint32_t present, uint32_t wanted,
			     const char *path, const char *asker)
{
	const struct capability_info *lack = capability_first_of(wanted & ~present);
	CLEANUP(arena_free) struct arena arena = { 0 };
	AUTO_VEC text_buffer known = { 0 };

	if (!lack)
		return NULL;

	struct error *error = error_hint(
		error_new("%s: %s needs %s, which this file lacks", path, asker, lack->what), "%s",
		advice_for(&arena, info, present, lack->capability));

	capabilities_list(present & ~(uint32_t)HAS_TIME, &known);
	return known.count ? error_hint(error, "It has: %s.", text_of(&known)) : error;
}

struct error *capabilities_require(uint32_t present, uint32_t wanted, const char *path,
				   const char *asker)
{
	return require(NULL, present, wanted, path, asker);
}

struct error *trace_require(struct trace *trace, uint32_t present, uint32_t wanted,
			    const char *asker)
{
	const struct recording_info *info = trace->info;

	if (wanted & HAS_LOCKS && !trace->source)
		return source_missing(info, NULL);
	/* Looking for DWARF is slow, so it is done only when lines are wanted. */
	if (wanted & HAS_LINES && symbols_have_lines(trace->symbols, trace->stacks.user_caller))
		present |= HAS_LINES;

	struct error *error = require(info, present, wanted, info->path, asker);

	each_source(other)
		if (error && other != trace->source && source_has_events(info, other) &&
		    !(wanted & ~source_capabilities(info, other)))
			error = error_hint(error, "With --source %s, this file can answer.",
					   other->name);
	return error;
}

struct error *interval_kind_parse(const char *of, uint32_t capabilities, enum interval_kind *kind)
{
	if (!of)
		of = capabilities & HAS_WAITS || !(capabilities & HAS_HOLDS) ? "wait" : "hold";
	if (strcmp(of, "wait") != 0 && strcmp(of, "hold") != 0)
		return error_new("--of: '%s' is not wait or hold", of);
	*kind = *of == 'w' ? INTERVAL_WAIT : INTERVAL_HOLD;
	return NULL;
}

struct error *interval_kind_choose(const char *of, uint32_t capabilities, const char *path,
				   const char *asker, enum interval_kind *kind)
{
	TRY(interval_kind_parse(of, capabilities, kind));
	return capabilities_require(capabilities, interval_kind_capabilities(*kind), path, asker);
}

static void list_events(const struct recording_info *info, text_buffer *list)
{
	enum { MAX_LISTED = 8 };
	size_t count = 0;

	vec_each(type, &info->types)
		if (type->count && count++ < MAX_LISTED)
			text_printf(list, "%s%s (%s)", count > 1 ? ", " : "", type->name,
				    format_count(type->count).text);
	if (count > MAX_LISTED)
		text_printf(list, " and %zu more", count - MAX_LISTED);
	if (!count)
		text_add(list, "no events at all");
}

static void say_what_it_answers(const struct recording_info *info, const struct source *wanted,
				text_buffer *hint)
{
	const struct event_type *commonest = NULL, *unmapped = NULL;
	bool has_source = false;

	vec_each(type, &info->types) {
		if (type->count > (commonest ? commonest->count : 0))
			commonest = type;
		/* `perf probe` names a return probe after its function. */
		if (!unmapped && type->count && !type->probe.action &&
		    strstr(type->name, "__return"))
			unmapped = type;
	}
	if (unmapped)
		text_printf(hint, "If it probes a lock function, say so: --probe %.*s,UNLOCK\n",
			    (int)(strstr(unmapped->name, "__return") - unmapped->name),
			    unmapped->name);
	each_source(source) {
		if (source_has_events(info, source)) {
			text_printf(hint, "With --source %s it shows %s.\n", source->name,
				    source->shows);
			has_source = true;
		} else if (source->if_unusable && (!wanted || wanted == source) &&
			   events_counted(info, source_kinds(source, PROVES_SOURCE))) {
			text_printf(hint, "%s\n", source->if_unusable);
		}
	}
	if (commonest && !has_source)
		text_printf(hint,
			    "'lockscope samples --event %s' counts those by task or function.\n",
			    commonest->name);
}

struct error *source_missing(const struct recording_info *info, const struct source *wanted)
{
	const struct source *missed = wanted ? wanted : stock_source(false);
	CLEANUP(arena_free) struct arena arena = { 0 };
	AUTO_VEC text_buffer held = { 0 };
	struct advice advice = { &arena, .info = info };

	list_events(info, &held);

	struct error *error = error_new("%s: no %s events were recorded; it holds %s", info->path,
					wanted ? wanted->name : "lock", text_of(&held));
	vec_each(type, &info->types)
		if (type->probe.action && type->kind == EVENT_OTHER)
			return error_hint(error,
					  "The probe %s does not fetch the lock's address; see "
					  "'lockscope recipe user'.",
					  type->name);
	say_what_it_answers(info, wanted, &advice.lines);

	const bool is_too_old = kernel_lacks(info, missed->since);

	if (is_too_old)
		text_printf(&advice.lines, "Linux %s has no %s events; they came with %u.%u.\n",
			    info->machine.release, missed->name, LINUX_MAJOR(missed->since),
			    LINUX_MINOR(missed->since));
	if (!wanted || is_too_old) {
		text_printf(&advice.lines, "%s\n", advice_for(&arena, info, 0, HAS_LOCKS));
	} else {
		offer(&advice, (source_set){ wanted }, 0);
		text_add(&advice.lines, wanted->user
						? "See 'lockscope recipe user'; --probe maps a "
						  "program's own lock functions.\n"
						: "'lockscope recipe' has more ways to record.\n");
	}
	return error_hint(error, "%s", advice_text(&advice));
}

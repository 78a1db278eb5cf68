/* Every flag: its names, who accepts it, its help and its effect. */
#include "base/units.h"
#include "cli/options.h"

#define APPLY_FUNCTION(name)                                                                       \
	static struct error *name(UNUSED struct options *options, UNUSED const struct flag *flag,  \
				  UNUSED const char *text)

static void *target(struct options *options, const struct flag *flag)
{
	return (char *)options + flag->offset;
}

APPLY_FUNCTION(set_true)
{
	*(bool *)target(options, flag) = true;
	return NULL;
}

APPLY_FUNCTION(set_text)
{
	*(const char **)target(options, flag) = text;
	return NULL;
}

APPLY_FUNCTION(push_text)
{
	vec_push((pattern_list *)target(options, flag), text);
	return NULL;
}

APPLY_FUNCTION(set_duration)
{
	return parse_duration(text, target(options, flag));
}

APPLY_FUNCTION(set_step)
{
	uint64_t *step = target(options, flag);

	TRY(parse_duration(text, step));
	return *step ? NULL : error_new("it must be longer than 0");
}

APPLY_FUNCTION(set_entries)
{
	options->report.entries.given = true;
	return parse_count(text, UINT32_MAX, &options->report.entries.value);
}

APPLY_FUNCTION(set_max_size)
{
	uint64_t count;
	const char *unit = scan_whole(text, &count);
	const uint64_t bytes = text_equal(unit, "MB") ? 1000000 : text_equal(unit, "kB") ? 1000 : 0;

	if (!unit || count > UINT32_MAX || (!bytes && (count || *unit)))
		return error_new("expected a size such as 500kB or 20MB, or 0 for no limit");
	options->max_size.given = true;
	options->max_size.value = count * bytes;
	return NULL;
}

APPLY_FUNCTION(set_small_count)
{
	uint64_t count;

	TRY(parse_count(text, 10000, &count));
	*(unsigned *)target(options, flag) = (unsigned)count;
	return NULL;
}

APPLY_FUNCTION(set_stack_skip)
{
	options->query.match.stack.has_skip = true;
	return set_small_count(options, flag, text);
}

APPLY_FUNCTION(add_keys)
{
	return key_list_parse(&options->report.keys, flag->data ? flag->data : text);
}

APPLY_FUNCTION(add_measures)
{
	return measure_list_parse(target(options, flag), text);
}

APPLY_FUNCTION(add_probe)
{
	struct probe_spec spec;

	TRY(probe_spec_parse(text, &options->arena, &spec));
	vec_push(&options->recording.probes, spec);
	return NULL;
}

static struct error *add_type(void *context, const char *item)
{
	struct filters *filters = context;

	return lock_type_parse(pattern_text(item), pattern_text(item) == item
							   ? &filters->types
							   : &filters->excluded_types);
}

APPLY_FUNCTION(add_types)
{
	TRY(text_each_item(text, add_type, &options->query.filters));
	/* Idle waits are matched only if their type is asked for. */
	options->query.match.idle_types = options->query.filters.types;
	return NULL;
}

struct pattern_target {
	pattern_list *list;
	struct arena *arena;
};

static struct error *add_pattern(void *context, const char *pattern)
{
	const struct pattern_target *to = context;

	vec_push(to->list, arena_strdup(to->arena, pattern));
	return NULL;
}

APPLY_FUNCTION(add_patterns)
{
	return text_each_item(text, add_pattern,
			      &(struct pattern_target){ target(options, flag), &options->arena });
}

static struct error *add_id_range(void *list, const char *text)
{
	struct id_range range = { .negated = pattern_text(text) != text };
	const char *rest = scan_decimal(pattern_text(text), 1, &range.first);

	range.last = range.first;
	if (rest && *rest == '-')
		rest = scan_decimal(rest + 1, 1, &range.last);
	if (!rest || *rest || strchr(text, '.') || range.last < range.first)
		return error_new("'%s' is not a number or a range like 0-3", text);
	vec_push((id_list *)list, range);
	return NULL;
}

APPLY_FUNCTION(add_ids)
{
	return text_each_item(text, add_id_range, target(options, flag));
}

APPLY_FUNCTION(set_time)
{
	return time_range_parse(text, &options->query.filters.time);
}

APPLY_FUNCTION(set_condition)
{
	if (options->query.filters.condition)
		return error_new("given twice; join the two with &&");
	return while_parse(text, &options->query.filters.condition);
}

APPLY_FUNCTION(set_range)
{
	struct time_range range;

	if (strpbrk(text, "@:") || !strstr(text, ".."))
		return error_new("'%s' is not LO..HI, as in 0..10ms", text);
	TRY(time_range_parse(text, &range));
	options->scale.from = range.from.ns;
	options->scale.to = range.to.ns;
	return range.to.ns ? NULL : error_new("'%s' has no upper end", text);
}

APPLY_FUNCTION(set_color)
{
	if (!text || strcmp(text, "always") == 0)
		options->color = COLOR_ALWAYS;
	else if (strcmp(text, "never") == 0)
		options->color = COLOR_NEVER;
	else if (strcmp(text, "auto") == 0)
		options->color = COLOR_AUTO;
	else
		return error_new("'%s' is not auto, always or never", text);
	return NULL;
}

APPLY_FUNCTION(split_inputs)
{
	if (options->gate.vs.given)
		return error_new("given twice; there are only two sides");
	/* The first word is the command. */
	options->gate.vs =
		(struct setting){ options->operands.count - (options->first_word != NULL), true };
	return NULL;
}

APPLY_FUNCTION(set_percentage)
{
	return limit_parse(text, MEASURE_PERCENT, target(options, flag));
}

APPLY_FUNCTION(add_fail_on)
{
	struct fail_on rule;

	TRY(fail_on_parse(text, &rule));
	vec_push(&options->gate.diff.rules, rule);
	return NULL;
}

/* The unit selects the kind of measure that the amount applies to; 0 applies to all kinds. */
APPLY_FUNCTION(set_min_change)
{
	double *by_kind = options->gate.diff.options.min_change;
	enum measure_kind kind = text[strspn(text, "0123456789.,")] ? MEASURE_TIME : MEASURE_COUNT;

	if (text_ends_with(text, "%"))
		kind = MEASURE_PERCENT;
	if (strcmp(text, "0") == 0)
		by_kind[MEASURE_TIME] = by_kind[MEASURE_PERCENT] = 0;
	return limit_parse(text, kind, &by_kind[kind]);
}

APPLY_FUNCTION(set_work)
{
	return work_parse(text, target(options, flag));
}

APPLY_FUNCTION(do_nothing)
{
	return NULL;
}

APPLY_FUNCTION(refuse)
{
	return error_new("%s", flag->data);
}

#define AT(member) offsetof(struct options, member)
#define NEEDS_KERNEL                                                                               \
	"it needs a live kernel, and lockscope only reads recordings; see 'lockscope recipe'"

/* clang-format off */
const struct flag flags[] = {
	{ "by", 0, "KEY,...", FLAGS_KEYS, "group by these ('lockscope help keys')", add_keys, 0, NULL },
	{ "threads", 't', NULL, FLAGS_KEYS | FLAGS_INFO, "by thread", add_keys, 0, "thread" },
	{ "lock-addr", 'l', NULL, FLAGS_KEYS, "by lock instance", add_keys, 0, "lock" },
	{ "combine-locks", 'c', NULL, FLAGS_KEYS, "by class", add_keys, 0, "class" },
	{ "lock-owner", 'o', NULL, FLAGS_KEYS, "by holder", add_keys, 0, "holder" },
	{ "lock-cgroup", 0, NULL, FLAGS_KEYS, "by cgroup", add_keys, 0, "cgroup" },
	{ "step", 0, "TIME", FLAGS_KEYS, "the step of --by time", set_step, AT(report.step_ns), NULL },
	{ "key", 'k', "MEASURE,...", FLAGS_SORT, "sort by these ('lockscope help measures')", add_measures, AT(report.sort), NULL },
	{ "field", 'F', "MEASURE,...", FLAGS_FIELDS, "show these", add_measures, AT(report.fields), NULL },
	{ "entries", 'E', "N", FLAGS_ENTRIES, "show the top N rows; 0 for all", set_entries, 0, NULL },
	{ "verbose", 'v', NULL, FLAGS_VERBOSE, "show stacks, with source lines", set_true, AT(report.verbose), NULL },

	{ "map", 'm', NULL, FLAGS_INFO, "list the lock instances", set_true, AT(list_locks), NULL },
	{ "of", 0, "WHAT", FLAGS_OF, "wait or hold", set_text, AT(report.of), NULL },
	{ "range", 0, "LO..HI", FLAGS_HIST, "even buckets over this range", set_range, 0, NULL },
	{ "bucket-size", 0, "TIME", FLAGS_HIST, "their size (default: a twentieth)", set_step, AT(scale.step), NULL },
	{ "chains", 0, NULL, FLAGS_BLAME, "follow holders that were waiting themselves", set_true, AT(chains), NULL },
	{ "kernel", 0, "VERSION", FLAGS_RECIPE, "the kernel to record on (default: the running one)", set_text, AT(kernel), NULL },
	{ "max-size", 0, "SIZE", FLAGS_SAVE, "fold small rows to fit (5MB); 0 keeps all", set_max_size, 0, NULL },
	{ "work", 0, "N", FLAGS_SAVE, "the work that was done, such as requests", set_work, AT(work), NULL },
	{ "label", 0, "TEXT", FLAGS_SAVE, "the build that ran, such as a commit", set_text, AT(label), NULL },
	{ "event", 0, "NAME", FLAGS_SAMPLES, "the sampled event or tracepoint", set_text, AT(event), NULL },

	{ "vs", 0, NULL, FLAGS_DIFF, "stands between the runs before and after", split_inputs, 0, NULL },
	{ "per-second", 0, NULL, FLAGS_CHANGE, "divide by each recording's length", set_true, AT(gate.diff.per_second), NULL },
	{ "per", 0, "N,M", FLAGS_DIFF, "divide by the work done before and after", set_text, AT(gate.per), NULL },
	{ "threshold", 0, "PERCENT", FLAGS_CHANGE, "a smaller change is 'same' (5%)", set_percentage, AT(gate.diff.options.threshold_pct), NULL },
	{ "fail-on", 0, "RULE", FLAGS_DIFF, "exit 1 on a change like 'wait_total>+20%'", add_fail_on, 0, NULL },
	{ "min-change", 0, "AMOUNT", FLAGS_CHANGE, "a smaller change never counts (1ms)", set_min_change, 0, NULL },
	{ "min-share", 0, "PERCENT", FLAGS_CHANGE, "nor does a smaller lock (2% of the total)", set_percentage, AT(gate.diff.options.min_share_pct), NULL },
	{ "budget", 0, "FILE", FLAGS_CHECK, "the rules, one a line", set_text, AT(gate.budget), NULL },
	{ "strict", 0, NULL, FLAGS_GATE, "exit 3 if a filter or a rule matches nothing", set_true, AT(gate.limits.strict), NULL },
	{ "init", 0, NULL, FLAGS_CHECK, "write a starting budget instead", set_true, AT(gate.init), NULL },
	{ "max-lost", 0, "PERCENT", FLAGS_GATE, "pass nothing if more events were lost (1%)", set_percentage, AT(gate.limits.lost_pct), NULL },
	{ "max-discarded", 0, "PERCENT", FLAGS_GATE, "or more wait time was discarded (1%)", set_percentage, AT(gate.limits.discarded_pct), NULL },

	{ "format", 0, "FORMAT", FLAGS_OUTPUT, "the form of the output", set_text, AT(format), NULL },
	{ "field-separator", 'x', "SEP", FLAGS_OUTPUT, "CSV with this separator", set_text, AT(separator), NULL },
	{ "output", 0, "FILE", FLAGS_OUTPUT | FLAGS_CATALOGUE, "write there, whole or not at all", set_text, AT(output), NULL },
	{ "quiet", 'q', NULL, FLAGS_OUTPUT, "print only the rows", set_true, AT(quiet), NULL },
	{ "reveal", 0, NULL, FLAGS_OUTPUT, "keep addresses, folders and the command line", set_true, AT(reveal), NULL },
	{ "color", 0, "[auto|always|never]", FLAGS_OUTPUT, "when to use colour", set_color, 0, NULL },

	{ "lock-filter", 'L', "LOCK,...", FLAGS_FILTER, "a name or its last part, a glob, address or #id", add_patterns, AT(query.filters.locks), NULL },
	{ "type-filter", 'Y', "TYPE,...", FLAGS_FILTER, "a lock type", add_types, 0, NULL },
	{ "callstack-filter", 'S', "FUNC,...", FLAGS_FILTER, "a function on the stack, a glob, or else a part", add_patterns, AT(query.filters.functions), NULL },
	{ "cgroup-filter", 'G', "PATH,...", FLAGS_FILTER, "a cgroup, with all below it", add_patterns, AT(query.filters.cgroups), NULL },
	{ "pid", 'p', "PID,...", FLAGS_FILTER, "a process", add_ids, AT(query.filters.pids), NULL },
	{ "tid", 0, "TID,...", FLAGS_FILTER, "a thread", add_ids, AT(query.filters.tids), NULL },
	{ "comm", 0, "NAME,...", FLAGS_FILTER, "a thread's name or a glob", add_patterns, AT(query.filters.comms), NULL },
	{ "cpu", 'C', "CPU,...", FLAGS_FILTER, "a CPU or a range, as in 0-3", add_ids, AT(query.filters.cpus), NULL },
	{ "time", 0, "FROM..TO", FLAGS_FILTER, "a span: 1s..2s, @123.4.., or dates", set_time, 0, NULL },
	{ "min-wait", 0, "TIME", FLAGS_FILTER, "leave out shorter waits", set_duration, AT(query.filters.min_wait), NULL },
	{ "min-hold", 0, "TIME", FLAGS_FILTER, "leave out shorter holds", set_duration, AT(query.filters.min_hold), NULL },
	{ "while", 0, "EXPR", FLAGS_FILTER, "only what begins in this context", set_condition, 0, NULL },
	{ "annotations", 0, NULL, FLAGS_FILTER, "keep lockdep maps that are no locks", set_true, AT(query.match.annotations), NULL },
	{ "source", 0, "SOURCE", FLAGS_FILTER | FLAGS_CATALOGUE, "which of a recording's events to use", set_text, AT(source_dir), NULL },

	{ "input", 'i', "FILE", FLAGS_INPUT, "an input; - is standard input", push_text, AT(operands), NULL },
	{ "formats-from", 0, "FILE", FLAGS_INPUT, "event formats for a cut-off recording", set_text, AT(recording.formats_from), NULL },
	{ "probe", 0, "LOCK,UNLOCK", FLAGS_INPUT, "probed lock functions, of a program or the kernel", add_probe, 0, NULL },
	{ "kallsyms", 0, "FILE", FLAGS_INPUT, "kernel symbols; once, or once per input", push_text, AT(kallsyms), NULL },
	{ "vmlinux", 0, "FILE", FLAGS_INPUT | FLAGS_CATALOGUE, "the kernel's ELF file; once, or once per input", push_text, AT(vmlinux), NULL },
	{ "modules", 0, "DIR", FLAGS_INPUT | FLAGS_CATALOGUE, "where the kernel's .ko files are", set_text, AT(symbols.modules_dir), NULL },
	{ "symfs", 0, "DIR", FLAGS_INPUT, "the host's files; once, or once per input", push_text, AT(symfs), NULL },
	{ "buildid-dir", 0, "DIR", FLAGS_INPUT, "perf's build-id cache (~/.debug)", set_text, AT(symbols.buildid_dir), NULL },
	{ "debuginfod", 0, NULL, FLAGS_INPUT, "ask the servers in DEBUGINFOD_URLS", set_true, AT(symbols.debuginfod), NULL },
	{ "catalogue", 0, "FILE", FLAGS_INPUT, "lock names for your own kernel or module", set_text, AT(catalogue), NULL },
	{ "idle", 0, "FUNC", FLAGS_INPUT, "a program's waits under this function are idle", push_text, AT(query.match.stack.idle), NULL },
	{ "wrapper", 0, "FUNC", FLAGS_INPUT, "this function takes locks for its caller", push_text, AT(query.match.stack.wrappers), NULL },
	{ "spin", 0, "FUNC", FLAGS_INPUT, "in a CPU profile, this function spins on a lock", push_text, AT(query.match.stack.spins), NULL },
	{ "max-stack", 0, "N", FLAGS_INPUT, "keep N frames, from the caller on", set_small_count, AT(query.match.stack.max), NULL },
	{ "stack-skip", 0, "N", FLAGS_INPUT, "take frame N as the caller", set_stack_skip, AT(query.match.stack.skip), NULL },
	{ "jobs", 0, "N", FLAGS_INPUT, "threads to use; 0 for one per CPU", set_small_count, AT(recording.jobs), NULL },

	{ "help", 'h', NULL, FLAGS_ALWAYS, NULL, set_true, AT(help), NULL },
	{ "version", 'V', NULL, FLAGS_ALWAYS, NULL, set_true, AT(version), NULL },
	/* The rest of the flags of `perf lock`. */
	{ "force", 'f', NULL, FLAGS_ALWAYS, NULL, do_nothing, 0, NULL },
	{ "use-bpf", 'b', NULL, FLAGS_ALWAYS, NULL, refuse, 0, NEEDS_KERNEL },
	{ "all-cpus", 'a', NULL, FLAGS_ALWAYS, NULL, refuse, 0, NEEDS_KERNEL },
	{ "inject-delay", 'J', "[]", FLAGS_ALWAYS, NULL, refuse, 0, NEEDS_KERNEL },
	{ "map-nr-entries", 'M', "[]", FLAGS_ALWAYS, NULL, refuse, 0, NEEDS_KERNEL },
	{ "dump-raw-trace", 'D', NULL, FLAGS_ALWAYS, NULL, refuse, 0,
	  "lockscope does not dump records; 'lockscope intervals' lists single waits and holds" },
	{ 0 },
};
/* clang-format on */

/* Converts stats, waits, timelines and profiles to the JSON that the page draws. */
#include "report/html/page.h"

#include "analyzer/sources/sources.h"
#include "base/units.h"
#include "report/tables/compose.h"

enum { MAX_FRAMES = 16, MAX_LANES = 12 };

uint32_t charts_needs(const struct print_options *options)
{
	return format_has_charts(options->format) ? NEED_WAIT_HISTOGRAM | NEED_HOLD_HISTOGRAM : 0;
}

static struct value name_value(struct arena *arena, const struct trace *trace, uint32_t id)
{
	return value_copy(arena, value_text(trace_name(trace, id)));
}

struct value chart_absent(struct arena *arena, const char *reason, const char *remedy)
{
	struct value object = VALUE_EMPTY_OBJECT, lines = VALUE_EMPTY_LIST;

	for (char *rest = arena_strdup(arena, remedy); rest;)
		value_append(arena, &lines, value_text(strsep(&rest, "\n")));
	value_set(arena, &object, "missing", value_text(reason));
	value_set(arena, &object, "remedy", lines);
	return object;
}

/* Another source in the same file that has a capability, or NULL. */
static const struct source *source_with(const struct trace *trace, uint32_t capability)
{
	for (const struct source *const *source = sources; trace && *source; source++)
		if (*source != trace->source && source_has_events(trace->info, *source) &&
		    source_capabilities(trace->info, *source) & capability)
			return *source;
	return NULL;
}

bool chart_can_fill(struct arena *arena, struct value *object, const char *part,
		    const struct trace *trace, uint32_t present, uint32_t wanted)
{
	const struct capability_info *lack = capability_first_of(wanted & ~present);

	if (!lack)
		return true;

	const struct source *other = source_with(trace, lack->capability);
	const char *reason, *remedy;
	if (trace && trace->info->only_stacks && lack->capability == HAS_TIME) {
		reason = "This needs times, and the input has only stacks.";
		remedy = "To record them, see: lockscope recipe why";
	} else if (trace && other) {
		reason = arena_printf(arena, "This needs %s, which the %s events do not give.",
				      lack->what, trace->source->name);
		remedy = arena_printf(arena,
				      "The file's %s events do: make a page with --source %s.",
				      other->name, other->name);
	} else {
		reason = arena_printf(arena, "This needs %s, which the recording lacks.",
				      lack->what);
		remedy = advice_for(arena, trace ? trace->info : NULL, present, lack->capability);
	}
	value_set(arena, object, part, chart_absent(arena, reason, remedy));
	return false;
}

static struct value histogram_value(struct arena *arena, const struct duration_stats *durations)
{
	struct distribution distribution = distribution_of(durations, &(struct scale){ 0 });
	struct value object = VALUE_EMPTY_OBJECT, counts = VALUE_EMPTY_LIST;

	vec_each(bin, &distribution.bins)
		value_append(arena, &counts, value_uint(bin->count));
	value_set(arena, &object, "from",
		  value_uint(counts.count ? distribution.bins.items->from : 0));
	value_set(arena, &object, "counts", counts);
	value_set(arena, &object, "p50", value_uint(duration_stats_percentile(durations, 500)));
	value_set(arena, &object, "p99", value_uint(duration_stats_percentile(durations, 990)));
	value_set(arena, &object, "max", value_uint(durations->max));
	vec_free(&distribution.bins);
	return object;
}

void chart_histograms(struct arena *arena, struct value *object, const struct stats *stats,
		      uint32_t capabilities)
{
	if (!(capabilities & HAS_PERCENTILES))
		return;
	if (capabilities & HAS_TIME && capabilities & HAS_WAITS)
		value_set(arena, object, "wait", histogram_value(arena, &stats->waits));
	if (capabilities & HAS_TIME && capabilities & HAS_HOLDS)
		value_set(arena, object, "hold", histogram_value(arena, &stats->holds));
}

static struct value evidence_value(struct arena *arena, const struct stats *stats)
{
	const struct rare_stats *rare = stats_rare(stats);
	const char *inferred = holder_evidence_name(HOLDER_INFERRED),
		   *releaser = holder_evidence_name(HOLDER_RELEASER);

	if (rare->inferred_ns && rare->releaser_ns)
		return value_text(arena_printf(arena, "partly %s, partly %s", inferred, releaser));
	if (!rare->inferred_ns && !rare->releaser_ns)
		return VALUE_UNKNOWN;
	return value_text(arena_printf(
		arena, "%s%s",
		rare->inferred_ns + rare->releaser_ns < stats->waits.total ? "partly " : "",
		rare->inferred_ns ? inferred : releaser));
}

/* Returns the name of a breakdown row, and appends its tid or lock id to `note`. */
static struct value name_part(const struct key *key, const struct value *cells, text_buffer *note)
{
	if (key->fields[0].kind == FIELD_ID && cells[0].kind != VALUE_NULL) {
		text_printf(note, "tid %ju", (uintmax_t)cells[0].uint);
		return cells[1].text ? cells[1] : value_text("unnamed");
	}
	if (key != key_find("lock"))
		return cells[0];
	text_printf(note, "#%ju %s", (uintmax_t)cells[1].uint, cells[2].text);
	return lock_best_name(cells);
}

struct value chart_part(struct arena *arena, const struct rowset *breakdown, const struct row *row,
			const struct key *key)
{
	struct measure_list figures =
		measure_list_of(breakdown->coverage.capabilities & HAS_SAMPLE_COUNTS
					? "samples,spin_total,holds,hold_total"
					: "contended,wait_total,holds,hold_total");
	struct value part = VALUE_EMPTY_LIST, evidence = evidence_value(arena, &row->stats);
	AUTO_VEC text_buffer note = { 0 };
	struct value name =
		name_part(key, row->cells + rowset_field(breakdown, key->fields[0].key), &note);

	if (row->stats.open_waits.count)
		text_printf(&note, "%s%s open", note.count ? ", " : "",
			    format_count(row->stats.open_waits.count).text);
	value_append(arena, &part, value_copy(arena, name));
	value_append(arena, &part,
		     value_copy(arena, value_text(note.count ? text_of(&note) : NULL)));
	for (size_t i = 0; i < figures.count; i++)
		value_append(arena, &part, row_measure(breakdown, row, figures.items[i]));
	if (evidence.text)
		value_append(arena, &part, evidence);
	return part;
}

static struct value thread_value(struct arena *arena, const struct trace *trace, uint32_t comm,
				 uint32_t tid, uint16_t cpu)
{
	struct value object = VALUE_EMPTY_OBJECT;

	value_set(arena, &object, "comm", name_value(arena, trace, comm));
	value_set(arena, &object, "tid", value_uint(tid));
	if (!tid && cpu != CPU_UNKNOWN)
		value_set(arena, &object, "cpu", value_uint(cpu));
	return object;
}

static struct value task_ref_value(struct arena *arena, const struct trace *trace,
				   const struct task_ref *who)
{
	if (!who->task)
		return VALUE_UNKNOWN;

	struct value object = thread_value(arena, trace, who->comm, who->task->tid, who->cpu);
	value_set(arena, &object, "known_as", value_text(holder_evidence_name(who->known_as)));
	value_set(arena, &object, "caller",
		  name_value(arena, trace, stack_outer_caller(who->stack)));
	return object;
}

static struct value elapsed_value(const struct trace *trace, uint64_t time)
{
	return value_uint(max_u64(time, trace->info->first_time) - trace->info->first_time);
}

struct value chart_wait(struct arena *arena, struct trace *trace, const struct kept_interval *worst)
{
	const struct interval *wait = &worst->interval;
	struct stacks *stacks = &trace->stacks;
	struct value stack =
		stack_path_value(stacks, stack_path(stacks, wait->who.stack, false), arena);
	struct value object = VALUE_EMPTY_OBJECT, lock[MAX_KEY_FIELDS];
	uint32_t depth = stack.count;

	stack.count = (uint32_t)min_u64(depth, MAX_FRAMES);
	lock_describe(trace, wait->lock, 0, arena, lock);
	value_set(arena, &object, "start", elapsed_value(trace, wait->start));
	value_set(arena, &object, "ns", value_uint(interval_length(wait)));
	value_set(arena, &object, "open", value_bool(wait->outcome == OUTCOME_OPEN));
	value_set(arena, &object, "shared", value_bool(wait->shared));
	value_set(arena, &object, "on_spinlock", value_bool(wait->type == TYPE_SPINLOCK));
	value_set(arena, &object, "failed", value_bool(wait->outcome == OUTCOME_FAILED));
	value_set(arena, &object, "lock", lock_best_name(lock));
	value_set(arena, &object, "lock_id", lock[1]);
	value_set(arena, &object, "waiter", task_ref_value(arena, trace, &wait->who));
	value_set(arena, &object, "stack", stack);
	value_set(arena, &object, "more_frames", value_uint(depth - stack.count));
	value_set(arena, &object, "timeline", VALUE_UNKNOWN);
	return object;
}

struct timeline_chart {
	struct arena *arena;
	const struct trace *trace;
	const struct timeline *timeline;
	struct value callers; /* a list of names, which slices refer to by index */
};

static struct value caller_position(struct timeline_chart *chart, uint32_t caller)
{
	const char *name = trace_name(chart->trace, caller);
	uint32_t position = 0;

	if (!name)
		return VALUE_UNKNOWN;
	while (position < chart->callers.count &&
	       strcmp(chart->callers.members[position].value.text, name) != 0)
		position++;
	if (position == chart->callers.count)
		value_append(chart->arena, &chart->callers,
			     name_value(chart->arena, chart->trace, caller));
	return value_uint(position);
}

/* Returns [activity, start, length, caller]; merged slices add their count and time. */
static struct value slice_value(struct timeline_chart *chart, enum activity activity,
				const struct timeline_slice *slice)
{
	const struct value items[] = { value_uint(activity),
				       value_uint(slice->time.from - chart->timeline->time.from),
				       value_uint(slice->time.to - slice->time.from),
				       caller_position(chart, slice->caller),
				       value_uint(slice->count),
				       value_uint(slice->ns) };
	struct value list = VALUE_EMPTY_LIST;

	for (size_t i = 0; i < COUNT_OF(items) - (slice->count > 1 ? 0 : 2); i++)
		value_append(chart->arena, &list, items[i]);
	return list;
}

static struct value lane_value(struct timeline_chart *chart, const struct timeline_lane *lane)
{
	struct arena *arena = chart->arena;
	struct value object = thread_value(arena, chart->trace, lane->comm, lane->tid, lane->cpu);
	struct value slices = VALUE_EMPTY_LIST;

	for (enum activity activity = 0; activity < ACTIVITIES; activity++)
		vec_each(slice, &lane->slices[activity])
			value_append(arena, &slices, slice_value(chart, activity, slice));
	if (lane->context != CONTEXT_TASK)
		value_set(arena, &object, "context", value_text(context_name(lane->context)));
	value_set(arena, &object, "slices", slices);
	return object;
}

/* Returns [reason, ns, where] for each known reason that has a part in the wait. */
static struct value reasons_value(struct arena *arena, const struct trace *trace,
				  const struct timeline *timeline)
{
	struct value list = VALUE_EMPTY_LIST;

	for (enum reason reason = REASON_UNKNOWN + 1; reason < REASONS; reason++) {
		struct value part = VALUE_EMPTY_LIST;

		if (!timeline->reasons[reason].ns)
			continue;
		value_append(arena, &part, value_text(reason_name(reason)));
		value_append(arena, &part, value_uint(timeline->reasons[reason].ns));
		value_append(arena, &part,
			     name_value(arena, trace, timeline->reasons[reason].where));
		value_append(arena, &list, part);
	}
	return list;
}

struct value chart_timeline(struct arena *arena, const struct trace *trace,
			    struct timeline *timeline, size_t max_slices)
{
	struct timeline_chart chart = { arena, trace, timeline, VALUE_EMPTY_LIST };
	struct value object = VALUE_EMPTY_OBJECT, lanes = VALUE_EMPTY_LIST;
	size_t count = timeline_reduce(timeline, MAX_LANES, max_slices);

	for (size_t i = 0; i < count; i++)
		value_append(arena, &lanes, lane_value(&chart, timeline->lanes.items[i]));
	value_set(arena, &object, "start", elapsed_value(trace, timeline->time.from));
	value_set(arena, &object, "ns", value_uint(timeline->time.to - timeline->time.from));
	value_set(arena, &object, "lanes", lanes);
	value_set(arena, &object, "callers", chart.callers);
	value_set(arena, &object, "more_lanes", value_uint(timeline->lanes.count - count));
	value_set(arena, &object, "yet_more", value_bool(timeline->lacks_lanes));
	value_set(arena, &object, "holder", task_ref_value(arena, trace, &timeline->holder));
	value_set(arena, &object, "holder_ns", value_uint(timeline->holder_ns));
	value_set(arena, &object, "writer_ahead",
		  task_ref_value(arena, trace, &timeline->writer_ahead));
	value_set(arena, &object, "writer_ahead_ns", value_uint(timeline->writer_ahead_ns));
	value_set(arena, &object, "reasons", reasons_value(arena, trace, timeline));
	value_set(arena, &object, "unexplained_ns",
		  trace->capabilities & HAS_HOLDERS ? value_uint(timeline->unexplained_ns)
						    : VALUE_UNKNOWN);
	return object;
}

enum {
	FLAME_BYTES = 250000,
	NODE_BYTES = 26, /* without the name */
	EVIDENCE_BYTES = 12,
	ESCAPE_BYTES = 9 /* the most that one byte of a name can grow to */
};

/* Profile entries with a common prefix of frames; adjacent, since the profile is sorted. */
struct branch {
	const struct profile_entry *begin, *end;
	uint64_t ns, count, inferred_ns, releaser_ns;
};

struct tree {
	struct arena *arena; /* NULL in the dry runs that measure the size */
	uint64_t least_ns;
	size_t bytes;
};

static void add_entries(struct branch *branch, const struct profile_entry *begin,
			const struct profile_entry *end)
{
	for (const struct profile_entry *entry = begin; entry != end; entry++) {
		branch->ns = add_u64(branch->ns, entry->ns);
		branch->count += entry->count;
		branch->inferred_ns += entry->inferred_ns;
		branch->releaser_ns += entry->releaser_ns;
	}
}

static struct branch next_branch(const struct profile_entry *begin, const struct profile_entry *end,
				 size_t depth)
{
	const char *name = profile_name_at(begin, depth);
	struct branch branch = { .begin = begin, .end = begin };

	while (branch.end < end && text_equal(profile_name_at(branch.end, depth), name))
		branch.end++;
	add_entries(&branch, begin, branch.end);
	return branch;
}

static size_t name_bytes(const char *name)
{
	size_t bytes = 0;

	for (; name && *name; name++)
		bytes += *name < ' ' || *name > '~' || strchr("<\"\\", *name) ? ESCAPE_BYTES : 1;
	return bytes;
}

static void add_node(struct tree *tree, struct value *list, const char *name, struct branch branch,
		     struct value children)
{
	bool is_measured = !branch.inferred_ns && !branch.releaser_ns;
	struct value node = VALUE_EMPTY_LIST;

	tree->bytes += NODE_BYTES + name_bytes(name) + (is_measured ? 0 : EVIDENCE_BYTES);
	if (!tree->arena)
		return;
	value_append(tree->arena, &node, value_copy(tree->arena, value_text(name)));
	value_append(tree->arena, &node, value_uint(branch.ns));
	value_append(tree->arena, &node, value_uint(branch.count));
	value_append(tree->arena, &node, children);
	if (!is_measured) {
		value_append(tree->arena, &node, value_uint(branch.inferred_ns));
		value_append(tree->arena, &node, value_uint(branch.releaser_ns));
	}
	value_append(tree->arena, list, node);
}

static struct value children_of(struct tree *tree, struct branch parent, size_t depth)
{
	struct value children = VALUE_EMPTY_LIST;
	struct branch thin = { 0 }, branch = { .end = parent.begin };

	while (branch.end < parent.end && (tree->arena || tree->bytes <= FLAME_BYTES)) {
		/* Entries are sorted, so all share a frame that the first and the last do. */
		branch =
			branch.end == parent.begin && profile_name_at(parent.begin, depth) ==
							      profile_name_at(parent.end - 1, depth)
				? parent
				: next_branch(branch.end, parent.end, depth);

		const char *name = profile_name_at(branch.begin, depth);
		if (name && branch.ns >= tree->least_ns) {
			add_node(tree, &children, name, branch,
				 children_of(tree, branch, depth + 1));
		} else if (name) {
			add_entries(&thin, branch.begin, branch.end);
		}
	}
	if (thin.ns)
		add_node(tree, &children, NULL, thin, VALUE_EMPTY_LIST);
	return children;
}

struct value chart_flame(struct arena *arena, const struct profile *profile)
{
	const struct profile_entry *entries = profile->entries.items;
	struct branch all = { .begin = entries,
			      .end = entries ? entries + profile->entries.count : NULL };
	struct tree tree = { .least_ns = 1 };
	struct value root = VALUE_EMPTY_LIST;

	add_entries(&all, all.begin, all.end);
	for (;; tree.least_ns = add_u64(tree.least_ns, tree.least_ns + all.ns / 100000)) {
		tree.bytes = 0;
		children_of(&tree, all, 0);
		if (tree.bytes <= FLAME_BYTES || tree.least_ns == UINT64_MAX)
			break;
	}
	tree.arena = arena;
	add_node(&tree, &root, "all", all, children_of(&tree, all, 0));
	return root.members[0].value;
}

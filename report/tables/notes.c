/* The notes around a table: the inputs, their quality, totals and caveats. */
#include "analyzer/sources/sources.h"
#include "base/units.h"
#include "report/tables/compose.h"

enum { SCHEMA = 1 };

static struct value recordings_value(struct arena *arena, const struct metadata *metadata)
{
	struct value list = VALUE_EMPTY_LIST;

	vec_each(info, &metadata->recordings) {
		struct value item = VALUE_EMPTY_OBJECT;

		value_set(arena, &item, "path", value_text(info->path));
		value_set(arena, &item, "format", value_text(info->format));
		value_set(arena, &item, "arch", value_text(info->arch));
		value_set(arena, &item, "kernel", value_text(info->kernel));
		value_set(arena, &item, "host", value_text(info->host));
		value_set(arena, &item, "cpus",
			  info->cpus ? value_uint(info->cpus) : VALUE_UNKNOWN);
		value_set(arena, &item, "duration_ns",
			  info->has_duration ? value_uint(info->duration_ns) : VALUE_UNKNOWN);
		value_append(arena, &list, value_copy(arena, item));
	}
	return list;
}

static void add_heading(struct document *document, const struct metadata *metadata)
{
	size_t count = metadata->recordings.count;

	if (!count)
		return;

	const struct input_info *first = metadata->recordings.items;
	const char *kernel = first->kernel;
	AUTO_VEC text_buffer line = { 0 };
	uint64_t duration = 0;
	bool timed = true;

	if (count == 1)
		strlist_add(&document->heading, "%s", first->path);
	else
		strlist_add(&document->heading, "%s and %zu more recording%s", first->path,
			    count - 1, plural(count - 1));
	vec_each(info, &metadata->recordings) {
		duration = add_u64(duration, info->duration_ns);
		timed &= info->has_duration;
		kernel = text_equal(kernel, info->kernel) ? kernel : NULL;
	}
	if (kernel)
		text_printf(&line, "Linux %s, ", kernel);
	if (count == 1 && first->arch)
		text_printf(&line, "%s, ", first->arch);
	if (count == 1 && first->cpus)
		text_printf(&line, "%u CPU%s, ", first->cpus, plural(first->cpus));
	text_printf(&line, "%s%s", timed ? format_ns(duration).text : "no times",
		    timed && count > 1 ? " in all" : "");
	if (metadata->source && metadata->source->sums_only) {
		line.count = 0;
		text_add(&line, "Sums from /proc/lock_stat");
	} else if (metadata->source)
		text_printf(&line, ", %s events", metadata->source->name);
	if (metadata->summaries)
		text_printf(&line, ", from %zu summar%s", metadata->summaries,
			    metadata->summaries == 1 ? "y" : "ies");
	strlist_add(&document->heading, "%s", text_of(&line));
}

void compose_inputs(struct document *document, const char *command, const struct metadata *metadata)
{
	struct arena *arena = &document->arena;
	struct value *head = &document->head;
	struct value events = VALUE_EMPTY_OBJECT, others = VALUE_EMPTY_LIST;

	vec_each(event, &metadata->events)
		value_set(arena, &events, arena_strdup(arena, event->name),
			  value_uint(event->count));
	for (unsigned i = 0; sources[i]; i++)
		if (metadata->other_sources & BIT(i))
			value_append(arena, &others, value_text(sources[i]->name));

	*head = VALUE_EMPTY_OBJECT;
	document->tail = VALUE_EMPTY_OBJECT;
	value_set(arena, head, "schema", value_uint(SCHEMA));
	value_set(arena, head, "command", value_text(command));
	value_set(arena, head, "recordings", recordings_value(arena, metadata));
	value_set(arena, head, "events", events);
	value_set(arena, head, "samples", value_uint(metadata->samples));
	value_set(arena, head, "source",
		  value_text(metadata->source ? metadata->source->name : NULL));
	if (metadata->source && metadata->source->estimated)
		value_set(arena, head, "estimated", value_bool(true));
	value_set(arena, head, "other_sources", others);
	add_heading(document, metadata);
}

/* The share of all waiting that is the recorder's own cost, or on its own locks. */
static struct value recorder_pct(const struct metadata *metadata)
{
	const uint64_t all = metadata->quality.kept_wait_ns;
	const uint64_t own =
		min_u64(account_loads(&metadata->account, CAUSE_RECORDER).waits.total_ns, all);

	return metadata->quality.knows_recorder
		       ? value_real(all ? 100 * (double)own / (double)all : 0)
		       : VALUE_UNKNOWN;
}

/* Leaves out the causes that only some commands work out, so that all commands list the same. */
static struct value set_aside_value(struct arena *arena, const struct account *account)
{
	struct value list = VALUE_EMPTY_LIST;

	vec_each(aside, &account->aside) {
		struct value item = VALUE_EMPTY_OBJECT;

		if (BIT(aside->cause) &
		    (BIT(CAUSE_OTHER_SOURCE) | BIT(CAUSE_UNSEEN_HOLDS) | BIT(CAUSE_RECORDER)))
			continue;
		value_set(arena, &item, "cause", value_text(causes[aside->cause].name));
		value_set(arena, &item, "wait_ns",
			  loads_are_unbounded(aside->most)
				  ? VALUE_UNKNOWN
				  : value_uint(aside->most.waits.total_ns));
		value_set(arena, &item, "text", value_text(aside_text(aside, arena)));
		value_append(arena, &list, item);
	}
	return list;
}

struct value quality_value(struct arena *arena, const struct metadata *metadata)
{
	const struct quality *quality = &metadata->quality;
	struct value object = VALUE_EMPTY_OBJECT;
	struct value partial = VALUE_EMPTY_LIST, folded = partial, scope = partial;

	for (unsigned limit = 0; limit < SCOPE_LIMITS; limit++)
		if (metadata->account.limits & BIT(limit))
			value_append(arena, &scope, value_text(scope_limit_names[limit]));
	for (enum cause cause = 0; cause < CAUSES; cause++)
		if (account_partial(&metadata->account) & BIT(cause))
			value_append(arena, &partial, value_text(causes[cause].name));
	for (enum folded_key key = 0; key < FOLDED_KEYS; key++)
		if (metadata->folding.keys & BIT(key))
			value_append(arena, &folded, value_text(folded_key_name(key)));
	value_set(arena, &object, "lost_events", value_uint(quality->lost_events));
	value_set(arena, &object, "bad_records", value_uint(quality->bad_records));
	value_set(arena, &object, "unmatched", value_uint(quality->unmatched));
	value_set(arena, &object, "discarded", value_uint(quality->discarded));
	value_set(arena, &object, "discarded_wait_ns", value_uint(quality->discarded_wait_ns));
	value_set(arena, &object, "recorder_intervals", value_uint(quality->recorder_intervals));
	value_set(arena, &object, "annotations", value_uint(quality->annotations));
	value_set(arena, &object, "idle_waits", value_uint(quality->idle_waits));
	value_set(arena, &object, "partial", partial);
	value_set(arena, &object, "open_waits", value_uint(quality->open_waits));
	value_set(arena, &object, "open_holds", value_uint(quality->open_holds));
	value_set(arena, &object, "idle_wait_ns", value_uint(quality->idle_wait_ns));
	value_set(arena, &object, "untraced_wait_ns",
		  quality->knows_untraced ? value_uint(quality->untraced_wait_ns) : VALUE_UNKNOWN);
	value_set(arena, &object, "truncated", value_bool(quality->truncated));
	value_set(arena, &object, "folded", folded);
	value_set(arena, &object, "scope", scope);
	value_set(arena, &object, "set_aside", set_aside_value(arena, &metadata->account));
	value_set(arena, &object, "recorder_pct", recorder_pct(metadata));
	value_set(arena, &object, "warnings", lines_value(arena, &metadata->warnings));
	return object;
}

static const char *with_time(struct arena *arena, const char *text, const char *what, uint64_t ns)
{
	return ns ? arena_printf(arena, "%s (%s %s)", text, what, format_ns(ns).text) : text;
}

static void add_left_out(struct document *document, const struct quality *quality)
{
	struct arena *arena = &document->arena;
	const struct {
		uint64_t count;
		const char *noun, *rest;
	} parts[] = {
		{ quality->open_waits, "wait", " still open at the end" },
		{ quality->open_holds, "hold",
		  with_time(arena, " never released", "the longest",
			    quality->longest_open_hold_ns) },
		{ quality->lost_events, "lost event", "" },
		{ quality->discarded, "interval",
		  with_time(arena, " spanning a loss", "the longest hold",
			    quality->longest_discarded_hold_ns) },
		{ quality->unmatched, "unmatched event", "" },
		{ quality->bad_records, "malformed record", "" },
		{ quality->recorder_intervals, "interval", " made by perf's own start and stop" },
		{ quality->annotations, "lockdep annotation", " (--annotations)" },
		{ quality->idle_waits, "idle wait",
		  quality->idle_wait_ns
			  ? arena_printf(arena, " of %s in all (-Y condvar,barrier,join)",
					 format_ns(quality->idle_wait_ns).text)
			  : " (-Y condvar,barrier,join)" },
	};
	AUTO_VEC text_buffer line = { 0 };

	for (size_t i = 0; i < COUNT_OF(parts); i++)
		if (parts[i].count)
			text_printf(&line, "%s%s%s", line.count ? ", " : "",
				    counted(parts[i].count, parts[i].noun).text, parts[i].rest);
	if (line.count)
		strlist_add(&document->footnotes, "Not counted: %s.", text_of(&line));
}

static void add_folding(struct document *document, const struct folding *folding)
{
	AUTO_VEC text_buffer names = { 0 };
	bool is_partly_listed = false;

	folding_add_keys(&names, folding);
	for (size_t key = 0; key < FOLDED_KEYS; key++)
		is_partly_listed |= !loads_are_empty(folding->listed[key]);
	if (names.count)
		strlist_add(&document->footnotes,
			    "To stay small, a summary has its smallest rows by %s added up "
			    "as " FOLDED_MARK "%s (save --max-size).",
			    text_of(&names),
			    is_partly_listed ? ", which may also hold a part of other rows" : "");
}

static void add_other_sources(struct document *document, uint32_t others)
{
	AUTO_VEC text_buffer names = { 0 };

	for (unsigned i = 0; sources[i]; i++)
		if (others & BIT(i))
			text_printf(&names, "%s%s",
				    !names.count      ? ""
				    : others >> i > 1 ? ", "
						      : " or ",
				    sources[i]->name);
	if (names.count)
		strlist_add(&document->footnotes, "Also recorded: events for --source %s.",
			    text_of(&names));
}

void compose_doubts(struct document *document, const struct metadata *metadata)
{
	enum { MAX_ALERTS = 5, NOTABLE_RECORDER_PCT = 25 };
	CLEANUP(strlist_free) struct strlist warnings = { 0 };
	size_t alerts = metadata->alerts.lines.count;

	for (size_t i = 0; i < metadata->partial.lines.count && i < MAX_ALERTS; i++)
		strlist_add(&document->alerts, "%s", metadata->partial.lines.items[i]);
	if (metadata->partial.lines.count > MAX_ALERTS)
		strlist_add(&document->alerts,
			    "More recordings are partial; 'lockscope info' describes each.");
	for (size_t i = 0; i < alerts && i < MAX_ALERTS; i++)
		strlist_add(&document->alerts, "%s.", metadata->alerts.lines.items[i]);
	if (alerts > MAX_ALERTS)
		strlist_add(&document->alerts, "%zu more recordings end in a long wait.",
			    alerts - MAX_ALERTS);

	if (metadata->quality.truncated || metadata_lost_pct(metadata) > 1)
		strlist_add(&document->alerts, "%s, so the totals are too low.",
			    metadata->quality.truncated ? "A recording was cut short"
							: "Over 1% of the events were lost");
	add_left_out(document, &metadata->quality);
	add_folding(document, &metadata->folding);
	if (value_number(recorder_pct(metadata)) >= NOTABLE_RECORDER_PCT &&
	    metadata->quality.kept_wait_ns >= 10 * NS_PER_MS)
		strlist_add(&document->footnotes,
			    "About %.0f%% of the waiting is the recorder's own cost, or on perf's "
			    "own locks.",
			    value_number(recorder_pct(metadata)));
	if (metadata->account.limits & BIT(SCOPE_FILTERED))
		strlist_add(&document->footnotes,
			    "Only what passed the recorder's filter is shown.");
	if (metadata->source && metadata->source->footnote)
		strlist_add(&document->footnotes, "%s", metadata->source->footnote);
	if (metadata->quality.untraced_wait_ns)
		strlist_add(&document->footnotes,
			    "Tasks slept another %s on locks that only their context switches "
			    "show, such as those of pages (--source sched).",
			    format_ns(metadata->quality.untraced_wait_ns).text);
	add_other_sources(document, metadata->other_sources);
	strlist_add_grouped(&warnings, &metadata->warnings);
	vec_each(line, &warnings.lines)
		strlist_add(&document->footnotes, "Warning: %s", *line);
}

void compose_quality(struct document *document, const struct metadata *metadata)
{
	value_set(&document->arena, &document->head, "quality",
		  quality_value(&document->arena, metadata));
	compose_doubts(document, metadata);
}

void compose_gate_quality(struct document *document, const struct metadata *metadata)
{
	struct metadata told = *metadata;

	value_set(&document->arena, &document->head, "quality",
		  quality_value(&document->arena, metadata));
	if (metadata->quality.open_waits)
		strlist_add(
			&document->footnotes,
			"Waits still open at the end (%s) count with the length they had reached.",
			format_count(metadata->quality.open_waits).text);
	/* A gate tells of damage in its verdict. */
	told.quality.open_waits = told.quality.lost_events = 0;
	told.quality.truncated = false;
	compose_doubts(document, &told);
}

static const char *durations_text(struct arena *arena, const struct duration_stats *durations,
				  const char *noun, bool timed)
{
	if (!timed || !durations->count)
		return arena_strdup(arena, counted(durations->count, noun).text);
	return arena_printf(arena, "%s, %s in all, the longest %s",
			    counted(durations->count, noun).text, format_ns(durations->total).text,
			    format_ns(durations->max).text);
}

static void add_spinning(struct document *document, const struct rowset *rowset)
{
	uint64_t samples = rowset->total.counters[COUNT_SAMPLES];
	struct value share =
		measure_value(measure_find("spin_pct"), &rowset->total, &rowset->coverage);
	AUTO_VEC text_buffer line = { 0 };

	text_printf(&line, "%s in the slow paths of locks", counted(samples, "sample").text);
	if (samples && measure_is_known(measure_find("spin_total"), rowset->coverage.capabilities))
		text_printf(&line, ": about %s of spinning",
			    format_ns(rowset->total.counters[COUNT_SPIN_NS]).text);
	if (samples && share.kind != VALUE_NULL)
		text_printf(&line, ", %.2g%% of all CPU time", share.real);
	strlist_add(&document->totals, "%s", text_of(&line));
}

void compose_totals(struct document *document, const struct rowset *rowset)
{
	const struct stats *total = &rowset->total;
	uint32_t has = rowset->coverage.capabilities;
	uint64_t failed = total->counters[COUNT_FAILED];
	struct arena *arena = &document->arena;

	if (has & HAS_WAITS)
		strlist_add(&document->totals, "%s%s",
			    durations_text(arena, &total->waits, "wait", has & HAS_TIME),
			    failed ? arena_printf(arena, "; %s failed", format_count(failed).text)
				   : "");
	else if (has & HAS_WAIT_COUNTS && stats_rare(total)->hangs)
		strlist_add(&document->totals, "%s stuck on locks",
			    counted(total->waits.count, "task").text);
	else if (has & HAS_WAIT_COUNTS)
		strlist_add(&document->totals, "%s%s", counted(total->waits.count, "wait").text,
			    has & HAS_PERCENTILES ? " began" : "");
	if (has & HAS_WEIGHTS)
		strlist_add(&document->totals, "The stacks in locks weigh %s",
			    format_count(total->counters[COUNT_SAMPLES]).text);
	else if (has & HAS_SAMPLE_COUNTS)
		add_spinning(document, rowset);
	if (has & HAS_HOLDS &&
	    !measure_lacks_releases(measure_find("holds"), total, &rowset->coverage))
		strlist_add(&document->totals, "%s",
			    durations_text(arena, &total->holds,
					   has & HAS_ALL_HOLDS ? "hold" : "contended hold",
					   has & HAS_TIME));
}

/* Says how much of the waiting was charged to holders that were not measured. */
static void add_inferences(struct strlist *notes, const struct stats *total)
{
	const struct rare_stats *rare = stats_rare(total);
	const struct {
		uint64_t ns;
		const char *who;
	} parts[] = {
		{ rare->several_ns, "may have been one of several readers" },
		{ rare->outside_ns, "may have been a task outside the recording" },
		{ rare->previous_ns, "was charged by an older lockscope, and held nothing" },
	};
	AUTO_VEC text_buffer line = { 0 };

	text_printf(&line, "Inferred holders (%s) were seen only to release the lock%s",
		    format_ns(rare->inferred_ns).text,
		    total->wait_types & BIT(TYPE_SPINLOCK) ? ", or to get a spinlock last" : "");
	for (size_t i = 0; i < COUNT_OF(parts); i++)
		if (parts[i].ns)
			text_printf(&line, "; for %s the holder %s", format_ns(parts[i].ns).text,
				    parts[i].who);
	if (rare->inferred_ns)
		strlist_add(notes, "%s.", text_of(&line));
	if (rare->releaser_ns)
		strlist_add(notes,
			    "A releaser released a semaphore that another task may have acquired.");
}

void compose_caveats(struct document *document, const struct rowset *rowset,
		     const struct measure_list *shown)
{
	uint32_t has = rowset->coverage.capabilities;
	uint64_t waits = rowset->dropped_waits;
	uint32_t shows = 0;

	for (size_t i = 0; i < shown->count; i++)
		shows |= shown->items[i]->capabilities;
	vec_each(row, &rowset->rows)
		waits += (*row)->stats.waits.count;
	if (key_list_traits(&rowset->keys) & KEY_OF_HOLDER && has & HAS_WAITS)
		strlist_add(&document->footnotes,
			    "A wait is split among all who held the lock meanwhile; '-' stands for "
			    "time with no known holder, such as the hand-over.");
	else if (!(key_list_traits(&rowset->keys) & KEY_OF_HOLDER) &&
		 waits > rowset->total.waits.count)
		strlist_add(&document->footnotes,
			    "The rows include %s, which the total leaves out.",
			    counted(waits - rowset->total.waits.count, "nested wait").text);
	add_inferences(&document->footnotes, &rowset->total);
	if (has & HAS_HOLDER_ROWS &&
	    rowset->total.wait_types & rowset->coverage.unreleased_types & ~BIT(TYPE_SPINLOCK) &&
	    !(has & HAS_TASK_STATES))
		strlist_add(&document->footnotes,
			    "Without traced releases or wake-ups, only spinlocks show their "
			    "holders; see 'lockscope recipe holders'.");
	if (shows & has & HAS_HOLDS && !(has & HAS_ALL_HOLDS))
		strlist_add(
			&document->footnotes,
			"Hold times are partial: only holds that others waited through are seen.");
	if (shows & has & HAS_SPIN && rowset->total.counters[COUNT_UNSPLIT_NS])
		strlist_add(
			&document->footnotes,
			"%s of waiting is for locks of unknown type, and is neither in spinning "
			"nor in sleeping.",
			format_ns(rowset->total.counters[COUNT_UNSPLIT_NS]).text);
	if (has & HAS_WEIGHTS)
		strlist_add(&document->footnotes,
			    "'samples' are the stacks' weights, in whatever unit their tool used.");
	else if (has & HAS_SAMPLE_COUNTS)
		strlist_add(&document->footnotes,
			    "These are estimates from samples. The number and length of waits, and "
			    "any sleeping, are unknown.");
	else if (!(has & (HAS_WAITS | HAS_WAIT_COUNTS)))
		strlist_add(
			&document->footnotes,
			"Waits are unknown: they were not recorded ('lockscope recipe holds').");
}

void compose_row_count(struct document *document, size_t shown, size_t all)
{
	document->rows_left_out = all - shown;
	if (shown < all)
		strlist_add(&document->footnotes, "%s; -E 0 shows all.",
			    counted(all - shown, "more row").text);
}

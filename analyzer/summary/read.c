/* Reads what the lines of one stored summary say, in any version of the format. */
#include <math.h>

#include "analyzer/summary/lines.h"
#include "base/units.h"

/* Keeps bucket counters from overflowing; no machine makes this many intervals in years. */
#define MAX_DURATIONS BIT(44)

/* "640 3x2 1": the distance from the bucket before, and a count unless it is 1. */
static bool add_buckets(const char *text, const struct duration_stats *durations,
			struct histogram **into)
{
	const struct scale default_scale = { 0 };
	uint64_t first = scale_bucket(&default_scale, durations->min),
		 last = scale_bucket(&default_scale, durations->max);
	uint64_t index = 0, left = durations->count;

	for (const char *next = text;; next++) {
		uint64_t distance, count = 1;
		bool is_first = next == text;

		next = scan_whole(next, &distance);
		if (next && *next == 'x')
			next = scan_whole(next + 1, &count);
		if (!next || !count || count > left || distance > last - index ||
		    (is_first ? distance != first : !distance))
			return false;
		index += distance;
		left -= count;
		histogram_add(into, (uint32_t)index, count);
		if (*next != ' ')
			return !*next && !left && index == last;
	}
}

/* Adds the durations on the line, after checking the buckets against count, minimum and maximum. */
static struct error *line_add_durations(const struct line *line, bool has_buckets,
					struct duration_stats *into)
{
	struct stored_durations stored = { 0 };

	TRY(line_store(line, durations_fields, &stored));
	if (!stored.buckets || stored.durations.min > stored.durations.max ||
	    stored.durations.count > MAX_DURATIONS - into->count ||
	    (has_buckets && !add_buckets(stored.buckets, &stored.durations, &into->histogram)))
		return error_new("the buckets of '%s' do not fit its count, minimum and maximum",
				 line->word);
	duration_stats_merge(into, &stored.durations);
	return NULL;
}

enum {
	MAX_EVENTS = 10000 /* several times what a kernel has */
};

struct reader {
	struct result *summary;
	struct row *row;		   /* the row being read */
	const struct stored_field *counts; /* the counters that this row may have */
};

static struct error *add_capability(void *capabilities, const char *name)
{
	for (const struct stored_capability *next = stored_capabilities; next->name; next++) {
		if (strcmp(next->name, name) == 0) {
			*(uint32_t *)capabilities |= next->capability;
			return NULL;
		}
	}
	return error_new("unexpected '%.40s' in 'knows'", name);
}

static struct error *add_other_source(void *others, const char *name)
{
	const struct source *source;

	TRY(source_find(name, &source));
	for (unsigned i = 0; sources[i]; i++)
		*(uint32_t *)others |= (uint32_t)(sources[i] == source) << i;
	return NULL;
}

static struct error *find_cause(const char *name, enum cause *cause)
{
	for (*cause = 0; *cause < CAUSES; ++*cause)
		if (text_equal(causes[*cause].name, name))
			return NULL;
	return error_new("unexpected cause '%.40s'", name ? name : "");
}

static struct error *add_partial(void *account, const char *name)
{
	enum cause cause;

	TRY(find_cause(name, &cause));
	account_doubt(account, cause);
	return NULL;
}

static struct error *add_type(void *types, const char *name)
{
	*(uint32_t *)types |= 1U << lock_type_named(name);
	return lock_type_named(name) ? NULL : error_new("unexpected type '%.40s'", name);
}

static struct error *add_limit(void *limits, const char *name)
{
	for (unsigned limit = 0; limit < SCOPE_LIMITS; limit++) {
		if (strcmp(scope_limit_names[limit], name) == 0) {
			*(uint32_t *)limits |= 1U << limit;
			return NULL;
		}
	}
	return error_new("unexpected '%.40s' in 'limits'", name);
}

/* `list` may be NULL. */
static struct error *read_list(const char *list, struct error *(*add)(void *, const char *),
			       void *to)
{
	return list ? text_each_item(list, add, to) : NULL;
}

static struct error *read_aside(struct account *account, const struct line *line)
{
	struct stored_aside stored = { 0 };

	TRY(line_store(line, aside_fields, &stored));

	struct aside aside = { .most = stored.unbounded ? UNBOUNDED : stored.bound.loads,
			       .note = stored.note,
			       .lock = stored.lock };
	TRY(find_cause(stored.bound.key, &aside.cause));
	TRY(read_list(stored.types, add_type, &aside.types));
	account_set_aside(account, aside);
	return account->aside.count > (size_t)CAUSES * (MAX_NOTES + 1)
		       ? error_new("too many of 'aside'")
		       : NULL;
}

static struct error *read_scope(struct result *summary, const struct line *line)
{
	struct table_spec specs[SUMMARY_TABLES];
	struct summary_scope scope = { .source = "" };
	struct metadata *metadata = &summary->metadata;
	char *rest = NULL;
	uint32_t capabilities = HAS_LOCKS | HAS_PERCENTILES, unreleased = 0;

	if (strcmp(line->word, "scope") != 0)
		return error_new("expected 'scope'");
	TRY(line_store(line, scope_fields, &scope));
	TRY(source_find(scope.source, &summary->metadata.source));
	if (summary->metadata.source->user)
		capabilities |= HAS_USER_LOCKS;
	TRY(read_list(scope.knows, add_capability, &capabilities));
	if (scope.sums_only)
		capabilities &= ~(uint32_t)HAS_PERCENTILES;
	if (capabilities & HAS_WAITS)
		capabilities |= HAS_WAIT_COUNTS;
	TRY(read_list(scope.partial, add_partial, &metadata->account));
	TRY(read_list(scope.limits, add_limit, &metadata->account.limits));
	TRY(read_list(scope.unseen, add_type, &metadata->account.unseen_types));
	TRY(read_list(scope.unreleased, add_type, &unreleased));
	TRY(read_list(scope.other_sources, add_other_source, &metadata->other_sources));
	metadata->work = scope.work ? strtod(scope.work, &rest) : 0;
	if (scope.work && (*rest || !isnormal(metadata->work) || metadata->work < 0))
		return error_new("'work' is not a positive number");
	metadata->label = scope.label ? arena_strdup(&metadata->arena, scope.label) : NULL;
	metadata->account.busy_ns = scope.busy_ns;
	metadata->account.quiet_ns = scope.quiet_ns;
	vec_extend(&summary->tables, summary_specs(capabilities, specs));
	for (size_t i = 0; i < summary->tables.count; i++)
		rowset_init(&summary->tables.items[i], &specs[i].keys);
	summary->tables.items[SUMMARY_ROWS].coverage =
		(struct coverage){ capabilities, scope.elapsed_ns, scope.cpu_ns, unreleased };
	summary->metadata.samples = scope.samples;
	return NULL;
}

static struct error *read_empty_filter(struct metadata *metadata, const struct line *line)
{
	struct empty_filter empty = { .filter = "", .reason = "" };

	TRY(line_store(line, empty_filter_fields, &empty));
	if (empty.kind > EMPTY_MISTAKE || metadata->empty_filters.count == MAX_NOTES)
		return error_new("unexpected '%s'", line->word);
	metadata_add_empty_filter(metadata, empty);
	return NULL;
}

static struct error *read_folding(struct folding *folding, const struct line *line)
{
	struct stored_loads stored = { 0 };

	TRY(line_store(line, folded_fields, &stored));
	if (strcmp(line->word, "undecided") == 0 && !stored.key && !stored.listed) {
		folding->undecided = stored.loads;
		return NULL;
	}

	enum folded_key key = folded_key_named(stored.key);
	if (key == FOLDED_KEYS || strcmp(line->word, "folded") != 0)
		return error_new("unexpected 'key' in '%s'", line->word);
	folding->keys |= 1U << key;
	(stored.listed ? folding->listed : folding->any)[key] = stored.loads;
	return NULL;
}

static struct error *read_note(struct strlist *notes, const struct line *line)
{
	const char *text = "";

	TRY(line_store(line, note_fields, (void *)&text));
	strlist_add(notes, "%s", text);
	return notes->lines.count > MAX_NOTES ? error_new("too many of '%s'", line->word) : NULL;
}

/* A row without a name, as all are in version 1, is named after its class. */
static void complete_name(const struct rowset *table, const struct source *source,
			  struct value *cells, struct arena *arena)
{
	struct value *name = &cells[rowset_field(table, "name")],
		     class = cells[rowset_field(table, "class")];
	char *candidates = name[2].text ? arena_strdup(arena, name[2].text) : NULL;

	for (name[2] = VALUE_EMPTY_LIST; candidates;)
		value_append(arena, &name[2], value_text(strsep(&candidates, ",")));
	name[3] = VALUE_UNKNOWN;
	if (name->text)
		return;
	name[0] = class;
	if (source->named || (class.text && !class_is_made_up(class.text)))
		name[1] = value_text(
			name_origin_text(source->named ? NAME_FROM_LOCKDEP : NAME_FROM_SYMBOL));
}

static struct error *read_row(struct reader *reader, size_t index, const struct line *line)
{
	struct rowset *table = &reader->summary->tables.items[index];
	struct value cells[MAX_FIELDS] = { 0 };

	for (const struct member *pair = line->pairs; pair < line->pairs + line->count; pair++) {
		int field = rowset_field(table, pair->key);
		bool is_mark = field >= 0 && table->fields[field] == nested_key.fields;

		if (field < 0 ||
		    (is_mark ? value_number(pair->value) != 1 : pair->value.kind != VALUE_TEXT))
			return error_new("unexpected '%.40s' in '%s'", pair->key, line->word);
		cells[field] = pair->value;
	}

	CLEANUP(arena_free) struct arena scratch = { 0 };
	size_t count = table->rows.count;
	for (size_t i = 0; i < table->field_count; i++)
		if (cells[i].kind == VALUE_NULL && direct_field_of(table, i) >= 0)
			cells[i] = cells[direct_field_of(table, i)];
	complete_name(table, reader->summary->metadata.source, cells, &scratch);
	reader->row = rowset_row(table, cells);
	reader->counts = index == SUMMARY_BLAME ? blame_count_fields : count_fields;
	return table->rows.count == count ? error_new("this row is given twice") : NULL;
}

static struct error *read_line(struct reader *reader, const struct line *line)
{
	struct metadata *metadata = &reader->summary->metadata;
	const char *word = line->word;
	bool has_buckets = reader->row &&
			   reader->summary->tables.items->coverage.capabilities & HAS_PERCENTILES;

	if (!metadata->source)
		return read_scope(reader->summary, line);
	for (size_t i = 0; i < reader->summary->tables.count && i < SUMMARY_TABLES; i++)
		if (strcmp(word, table_words[i]) == 0)
			return read_row(reader, i, line);
	for (size_t i = 0; reader->row && i < DURATION_KINDS; i++) {
		if (strcmp(word, stats_durations[i].name) == 0)
			return line_add_durations(
				line, has_buckets,
				(void *)((char *)&reader->row->stats + stats_durations[i].offset));
		if (strcmp(word, rare_durations[i].name) == 0)
			return line_add_durations(
				line, has_buckets,
				(void *)((char *)stats_make_rare(&reader->row->stats) +
					 rare_durations[i].offset));
	}
	if (reader->row && strcmp(word, "rare") == 0)
		return line_store(line, rare_fields, stats_make_rare(&reader->row->stats));
	if (strcmp(word, "empty_filter") == 0)
		return read_empty_filter(metadata, line);
	if (strcmp(word, "folded") == 0 || strcmp(word, "undecided") == 0)
		return read_folding(&metadata->folding, line);
	if (strcmp(word, "aside") == 0)
		return read_aside(&metadata->account, line);
	if (strcmp(word, "filter") == 0)
		return read_note(&metadata->filters, line);
	if (strcmp(word, "partial") == 0)
		return read_note(&metadata->partial, line);
	if (reader->row && strcmp(word, "counts") == 0)
		return line_store(line, reader->counts, &reader->row->stats);
	if (strcmp(word, "recording") == 0) {
		struct input_info info = { .path = "", .format = "" };

		TRY(line_store(line, recording_fields, &info));
		metadata_add_recording(metadata, info);
		return NULL;
	}
	if (strcmp(word, "event") == 0) {
		struct event_count event = { .name = "" };

		TRY(line_store(line, event_fields, &event));
		metadata_add_events(metadata, event.name, event.count);
		return metadata->events.count > MAX_EVENTS ? error_new("too many kinds of event")
							   : NULL;
	}
	if (strcmp(word, "quality") == 0)
		return line_store(line, quality_fields, &metadata->quality);
	if (strcmp(word, "warning") == 0)
		return read_note(&metadata->warnings, line);
	if (strcmp(word, "alert") == 0)
		return read_note(&metadata->alerts, line);
	return error_new("unexpected '%.40s'", word);
}

/* Restores `wait_types`, which is not stored because each row has a single type. */
static void complete_types(struct result *summary, uint64_t version)
{
	struct rowset *table = &summary->tables.items[SUMMARY_ROWS];
	int field = rowset_field(table, "type");
	uint32_t held = 0, spinning = 0;

	vec_each(row, &table->rows) {
		enum lock_type type =
			field < 0 ? TYPE_UNKNOWN : lock_type_named((*row)->cells[field].text);

		if ((*row)->stats.waits.count || (*row)->stats.open_waits.count)
			(*row)->stats.wait_types = 1U << type;
		held |= (*row)->stats.holds.count ? 1U << type : 0;
		spinning |= lock_types[type].spins ? 1U << type : 0;
	}
	/*
	 * Version 1 has no `unreleased`. No kernel of its time traced the release of spinning
	 * locks.
	 */
	if (version == 1 && summary->metadata.source->contended_only &&
	    !(table->coverage.capabilities & HAS_ALL_HOLDS))
		table->coverage.unreleased_types = spinning & ~held;
}

/* Before version 3, only the words of its warnings tell of a summary's filters and silent CPUs. */
static void read_old_warning(struct metadata *metadata, const char *warning)
{
	static const char filtered[] = "this summary was saved with the filter ";
	static const char *const flags[][2] = { { "--type-filter", "-Y" },
						{ "--lock-filter", "-L" },
						{ "--callstack-filter", "-S" },
						{ "--cgroup-filter", "-G" },
						{ "--pid", "-p" },
						{ "--cpu", "-C" } };

	if (text_ends_with(warning,
			   "perf stopped the CPU early, and 'lockscope recipe hang' tells which"))
		account_doubt(&metadata->account, CAUSE_SILENT_CPU);
	if (!text_starts_with(warning, filtered))
		return;

	const char *flag = warning + strlen(filtered);
	for (size_t i = 0; i < COUNT_OF(flags); i++)
		flag = strcmp(flag, flags[i][0]) == 0 ? flags[i][1] : flag;
	for (const struct filter_info *info = filter_infos; info->flag; info++)
		if (strcmp(info->flag, flag) == 0)
			strlist_add(&metadata->filters, "%s", flag);
}

/*
 * Before version 3, a summary lists its other sources, but not their waiting. A program's is
 * bounded only by the number of events, each of which may begin a wait as long as the recording.
 */
static void complete_account(struct result *summary)
{
	struct metadata *metadata = &summary->metadata;
	const struct coverage *coverage = &summary->tables.items[SUMMARY_ROWS].coverage;
	struct aside aside = { CAUSE_OTHER_SOURCE,
			       .most = one_wait(metadata->quality.untraced_wait_ns) };
	struct load any = { .max_ns = coverage->elapsed_ns };

	vec_each(warning, &metadata->warnings.lines)
		read_old_warning(metadata, *warning);
	vec_each(event, &metadata->events)
		any.count = add_u64(any.count, event->count);
	any.total_ns = (uint64_t)fmin((double)any.count * (double)any.max_ns, 0x1p62);
	for (unsigned i = 0; sources[i]; i++)
		if (metadata->other_sources & BIT(i) && sources[i]->user && !metadata->source->user)
			aside = (struct aside){
				CAUSE_OTHER_SOURCE, .most.waits = any,
				.note = "an older summary does not say how long its program waited"
			};
	if (aside.most.waits.total_ns)
		account_set_aside(&metadata->account, aside);
}

struct error *summary_read_body(struct lines body, uint64_t version, struct result *summary)
{
	struct reader reader = { .summary = summary };
	struct error *error = NULL;
	AUTO_VEC text_buffer copy = { 0 };
	struct line line = { .word = "" };
	const char *text;
	size_t length;

	while (!error && take_line(&body, &text, &length)) {
		copy.count = 0;
		text_add_bytes(&copy, text, length);
		error = strlen(text_of(&copy)) == length ? line_split(copy.items, &line)
							 : error_new("it holds a NUL");
		if (!error)
			error = read_line(&reader, &line);
	}
	if (!error && version < 3 && summary->tables.count)
		complete_account(summary);
	if (!error && summary->metadata.recordings.count && summary->tables.count)
		complete_types(summary, version);
	else if (!error)
		error = error_new("the summary names no recording");
	return error_wrap(error, "line %zu", body.number);
}

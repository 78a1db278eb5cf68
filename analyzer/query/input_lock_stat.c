/*
 * /proc/lock_stat as an input. Its lines by class and mode become a summary, which is regrouped
 * like any other. Its call sites have only counts, and so are tables of their own.
 */
#include "analyzer/model/lock_names.h"

#include "analyzer/query/run.h"
#include "analyzer/summary/summary.h"
#include "base/text_file.h"
#include "base/units.h"
#include "formats/lock_stat.h"
#include "symbols/names.h"

#define LOCK_STAT_CAPABILITIES                                                                     \
	(HAS_LOCKS | HAS_TIME | HAS_WAITS | HAS_WAIT_COUNTS | HAS_HOLDS | HAS_ALL_HOLDS)

/* The kernel has at most 8192 classes, with about 2 kB of text each. */
enum { MAX_LOCK_STAT_BYTES = 64 << 20 };

/* In the order in which the kernel lists them under a class. */
enum site_list { SITES_OF_WAITERS, SITES_OF_HOLDERS, SITE_LISTS };

struct open_lock_stat {
	struct input input;
	struct rowset sites[SITE_LISTS];
	bool has_sites;
};

struct lock_stat_reader {
	struct open_lock_stat *stat;
	struct arena arena;
	const char *class; /* the class of the call sites that follow, or NULL */
	size_t rules;	   /* lines of dashes since the class's figures */
	uint64_t contended, listed[SITE_LISTS];
	size_t classes, repeats; /* lines of figures, and how many repeat a class and mode */
	size_t first_unreadable, second_dump; /* line numbers, or 0 */
	bool is_disabled;
};

static struct open_lock_stat *lock_stat_of(struct input *input)
{
	return CONTAINER_OF(input, struct open_lock_stat, input);
}

static void set_cell(const struct rowset *table, struct value *cells, const char *key,
		     const char *text)
{
	int field = rowset_field(table, key);

	if (field >= 0)
		cells[field] = value_text(text);
}

static void set_class(const struct rowset *table, struct value *cells, const char *class)
{
	set_cell(table, cells, "class", class);
	set_cell(table, cells, "name", class);
	set_cell(table, cells, "name_from", name_origin_text(NAME_FROM_LOCKDEP));
	cells[rowset_field(table, "candidates")] = VALUE_EMPTY_LIST;
}

/* The kernel lists only four sites per class; `site` is NULL for the waits at any others. */
static void add_site(struct lock_stat_reader *reader, enum site_list list, const char *site,
		     uint64_t count)
{
	struct rowset *table = &reader->stat->sites[list];
	struct value cells[MAX_FIELDS] = { 0 };
	const char *function =
		site ? name_of_function(&reader->arena,
					arena_copy(&reader->arena, site, strcspn(site, "+")))
		     : NULL;

	set_class(table, cells, reader->class);
	set_cell(table, cells, list == SITES_OF_WAITERS ? "caller" : "holder", function);
	set_cell(table, cells, "site", site);
	stats_merge(&rowset_row(table, cells)->stats, &(struct stats){ .waits.count = count });
	reader->listed[list] = add_u64(reader->listed[list], count);
}

static void finish_class(struct lock_stat_reader *reader)
{
	for (enum site_list list = 0; list < SITE_LISTS; list++) {
		if (reader->class && reader->contended > reader->listed[list])
			add_site(reader, list, NULL, reader->contended - reader->listed[list]);
		reader->listed[list] = 0;
	}
	reader->class = NULL;
	reader->contended = reader->rules = 0;
}

static struct duration_stats durations_of(struct lock_stat_times times)
{
	return (struct duration_stats){ times.count, times.total_ns, times.min_ns, times.max_ns,
					NULL };
}

static void add_class(struct lock_stat_reader *reader, const struct lock_stat_line *line)
{
	struct rowset *table = &reader->stat->input.sums.tables.items[SUMMARY_ROWS];
	const char *class = arena_copy(&reader->arena, line->class.at, span_size(line->class));
	struct stats stats = { .waits = durations_of(line->waits),
			       .holds = durations_of(line->holds) };
	struct value cells[MAX_FIELDS] = { 0 };

	if (reader->rules || !text_equal(class, reader->class))
		finish_class(reader);
	reader->class = class;
	reader->contended = add_u64(reader->contended, line->waits.count);
	reader->classes++;
	stats.counters[COUNT_ACQUIRED] = line->holds.count;
	set_class(table, cells, class);
	set_cell(table, cells, "mode", line->is_read ? "read" : "write");
	/* The kernel cuts "#10" and "#11" to "#1", so such names repeat within one dump. */
	reader->repeats += !strchr(class, '#') && rowset_find(table, cells);
	stats_merge(&rowset_row(table, cells)->stats, &stats);
}

/* Where grep has taken out the dashes, the sites of waiters and of holders look the same. */
static void read_site_line(struct lock_stat_reader *reader, const struct lock_stat_line *line)
{
	if (!reader->class || !span_equals(line->class, reader->class) || !reader->rules ||
	    reader->rules > SITE_LISTS)
		return;
	add_site(reader, (enum site_list)(reader->rules - 1),
		 arena_copy(&reader->arena, line->site.at, span_size(line->site)),
		 line->waits.count);
	reader->stat->has_sites = true;
}

static void read_line(struct lock_stat_reader *reader, struct span text, size_t number, bool is_cut)
{
	const struct lock_stat_line line = lock_stat_parse(text);
	struct quality *quality = &reader->stat->input.sums.metadata.quality;

	if (line.kind == LOCK_STAT_CLASS)
		add_class(reader, &line);
	else if (line.kind == LOCK_STAT_SITE)
		read_site_line(reader, &line);
	else if (line.kind == LOCK_STAT_RULE)
		reader->rules++;
	else if (line.kind == LOCK_STAT_DISABLED)
		reader->is_disabled = true;
	else if (line.kind == LOCK_STAT_VERSION && reader->classes && !reader->second_dump)
		reader->second_dump = number;
	else if (line.kind == LOCK_STAT_UNREADABLE && is_cut)
		quality->truncated = true;
	else if (line.kind == LOCK_STAT_UNREADABLE && !quality->bad_records++)
		reader->first_unreadable = number;
}

/* The kernel adds "#2" to the second class of a name, and "/1" to a subclass. */
static bool names_annotation(const char *class)
{
	AUTO_FREE char *name = mem_strdup(class);
	struct span plain = span_of(name);
	uint64_t number;

	for (const char *mark = "/#"; *mark; mark++) {
		struct span rest = plain;

		if (span_take_last_decimal(&rest, &number) && !span_is_empty(rest) &&
		    rest.end[-1] == *mark)
			plain.end = rest.end - 1;
	}
	name[span_size(plain)] = '\0';
	return is_annotation(name);
}

/* As in a recording, a wait proves a class to be a lock. */
static void drop_annotations(struct open_lock_stat *stat)
{
	struct rowset *table = &stat->input.sums.tables.items[SUMMARY_ROWS], all = *table;
	const int class = rowset_field(&all, "class");
	struct interner *contended = interner_create();
	uint64_t *annotations = &stat->input.sums.metadata.quality.annotations;

	vec_each(row, &all.rows)
		if ((*row)->stats.waits.count)
			intern_text(contended, (*row)->cells[class].text);

	const uint32_t contended_count = interner_count(contended);
	rowset_init(table, &all.keys);
	vec_each(row, &all.rows) {
		const char *name = (*row)->cells[class].text;

		if (names_annotation(name) && intern_text(contended, name)->id > contended_count)
			*annotations = add_u64(*annotations, (*row)->stats.holds.count);
		else
			stats_merge(&rowset_row(table, (*row)->cells)->stats, &(*row)->stats);
	}
	interner_destroy(contended);
	rowset_free(&all);
}

static void warn_of_damage(struct open_lock_stat *stat, const struct lock_stat_reader *reader)
{
	const struct quality *quality = &stat->input.sums.metadata.quality;

	if (reader->is_disabled)
		strlist_add(
			&stat->input.remarks.warnings,
			"lockdep had turned itself off, so the figures end there; dmesg says why");
	if (quality->bad_records)
		strlist_add(&stat->input.remarks.warnings,
			    "skipped %s line%s that could not be read, from line %zu",
			    format_count(quality->bad_records).text, plural(quality->bad_records),
			    reader->first_unreadable);
	if (quality->truncated)
		strlist_add(&stat->input.remarks.warnings,
			    "the text is cut short in its last line");
}

/*
 * A file with several dumps is refused: the counters are cumulative unless they were cleared, so
 * neither the sum nor the last dump is sure to be right.
 */
static struct error *check_dump(const struct open_lock_stat *stat,
				const struct lock_stat_reader *reader)
{
	const char *path = stat->input.sums.path;

	if (reader->second_dump)
		return error_hint(error_new("%s: a second dump of lock_stat starts at line %zu",
					    path, reader->second_dump),
				  "Split them, and name one or compare two with 'lockscope diff':\n"
				  "  csplit -z FILE '/lock_stat version/' '{*}'");
	if (reader->repeats > reader->classes / 4)
		return error_hint(error_new("%s: its classes repeat, so it has several dumps of "
					    "lock_stat",
					    path),
				  "Put each into a file of its own.");
	if (reader->classes)
		return NULL;
	if (reader->is_disabled)
		return error_hint(
			error_new("%s: has no lock, since lockdep had turned itself off", path),
			"It counts nothing until a reboot. dmesg says why it stopped.");
	if (stat->input.sums.metadata.quality.bad_records)
		return error_hint(
			error_new("%s: no line of this lock_stat has all the figures of a "
				  "lock",
				  path),
			"A terminal or a mailer may have wrapped them. Copy the file itself.");
	return error_hint(error_new("%s: is a lock_stat without a single lock", path),
			  "Turn it on with: echo 1 > /proc/sys/kernel/lock_stat");
}

static struct error *read_text(struct open_lock_stat *stat, struct span text)
{
	struct lock_stat_reader reader = { .stat = stat };

	for (size_t number = 1; !span_is_empty(text); number++) {
		struct span line = span_take_line(&text);

		read_line(&reader, line, number, line.end == text.end);
	}
	finish_class(&reader);
	arena_free(&reader.arena);
	warn_of_damage(stat, &reader);
	return check_dump(stat, &reader);
}

static struct error *cannot_answer(const struct open_lock_stat *stat, const char *what)
{
	return error_hint(
		error_new("%s: a lock_stat cannot answer %s", stat->input.sums.path, what), "%s",
		lock_stat_input.hint);
}

static struct error *check_query(const struct open_lock_stat *stat, const struct query *query)
{
	for (const struct filter_info *info = filter_infos; info->flag; info++)
		if (info->is_set(&query->filters) && !text_equal(info->flag, "-L"))
			return cannot_answer(stat, info->flag);
	vec_each(pattern, &query->filters.locks)
		if (pattern_names_instance(pattern_text(*pattern)))
			return cannot_answer(stat, "-L with an address or an #id");
	if (query->match.stack.has_skip)
		return cannot_answer(stat, "--stack-skip");
	if (query->match.source && !query->match.source->sums_only)
		return cannot_answer(stat, "--source for other events");
	return NULL;
}

static void init_tables(struct open_lock_stat *stat)
{
	static const char *const site_keys[SITE_LISTS] = { "class,name,caller,site",
							   "class,name,holder,site" };
	struct table_spec specs[SUMMARY_TABLES];

	vec_extend(&stat->input.sums.tables, summary_specs(LOCK_STAT_CAPABILITIES, specs));
	rowset_init(&stat->input.sums.tables.items[SUMMARY_ROWS], &specs[SUMMARY_ROWS].keys);
	for (size_t list = 0; list < SITE_LISTS; list++) {
		struct key_list by = key_list_of(site_keys[list]);

		by.items[by.count++] = &nested_key;
		rowset_init(&stat->sites[list], &by);
	}
}

static struct error *open_lock_stat(struct input *input, struct input_file *file,
				    const struct input_options *options, const struct plan *plan)
{
	struct open_lock_stat *stat = lock_stat_of(input);
	AUTO_VEC text_buffer text = { 0 };

	input->traits.source = stat->input.sums.metadata.source = &lock_stat_source;
	input->traits.capabilities = LOCK_STAT_CAPABILITIES;

	input->traits.counts_by_site = true;
	TRY(check_query(stat, &plan->query));
	if (file->source.size > MAX_LOCK_STAT_BYTES)
		return error_new("%s: is larger than the limit of %d MB for a lock_stat",
				 options->path, MAX_LOCK_STAT_BYTES >> 20);
	TRY(source_read_text(&file->source, 0, file->source.size, &text));

	const struct text_margin margin = text_margin_learn(text_span(&text), is_lock_stat_line);
	TRY(error_wrap(text_clean_lines(&margin, &text), "%s", options->path));
	init_tables(stat);
	TRY(read_text(stat, text_span(&text)));
	if (!plan->query.match.annotations)
		drop_annotations(stat);
	stat->input.sums.tables.items[SUMMARY_ROWS].coverage.capabilities = LOCK_STAT_CAPABILITIES;
	metadata_add_recording(&stat->input.sums.metadata,
			       (struct input_info){ .path = options->path, .format = "lock_stat" });
	return input_check_filters(input, &plan->query);
}

/* A lock_stat has no comm. Only a table for `save`, which has `nested_key`, may ask for it. */
static bool has_key(const struct rowset *table, const struct key_list *wanted,
		    const struct key *key)
{
	if (key == key_find("comm") && !key_list_has(wanted, &nested_key))
		return false;
	if (key == key_find("site") && key_list_has(&table->keys, key_find("holder")))
		return false; /* the site key means the waiter's site */
	return key->traits & KEY_FILE || key_list_has(&table->keys, key);
}

static struct error *choose_table(struct open_lock_stat *stat, const struct key_list *by,
				  const struct rowset **from)
{
	*from = &stat->input.sums.tables.items[SUMMARY_ROWS];
	if (key_list_has(by, key_find("holder")))
		*from = &stat->sites[SITES_OF_HOLDERS];
	else if (key_list_has(by, key_find("caller")) || key_list_has(by, key_find("site")))
		*from = &stat->sites[SITES_OF_WAITERS];
	for (size_t i = 0; i < by->count; i++) {
		AUTO_FREE char *asker = mem_printf(
			"--by %s%s", by->items[i]->name,
			*from == stat->input.sums.tables.items ? "" : " for a call site");

		if (!has_key(*from, by, by->items[i]))
			return cannot_answer(stat, asker);
	}
	if (*from != stat->input.sums.tables.items && (*from)->rows.count && !stat->has_sites)
		return error_hint(
			error_new("%s: has no lists of call sites", stat->input.sums.path),
			"Copy /proc/lock_stat whole, without grep.");
	return NULL;
}

/* With -v, the call sites of a class are shown in place of a stack. */
static void add_site_lines(const struct rowset *sites, const char *verb, struct rowset *out)
{
	const int site = rowset_field(sites, "site");
	struct value cells[MAX_FIELDS];

	vec_each(listed, &sites->rows) {
		for (size_t i = 0; i < out->field_count; i++)
			cells[i] = (*listed)->cells[rowset_field(sites, out->fields[i]->key)];

		struct row *row = (*listed)->cells[site].text ? rowset_find(out, cells) : NULL;
		if (!row)
			continue;

		struct value *lines = &rowset_extras(out, row)->stack;
		uint64_t count = (*listed)->stats.waits.count;
		if (lines->kind == VALUE_NULL)
			*lines = VALUE_EMPTY_LIST;
		value_append(&out->arena, lines,
			     value_text(arena_printf(&out->arena, "%s wait%s %s %s",
						     format_count(count).text, plural(count), verb,
						     (*listed)->cells[site].text)));
	}
}

static struct error *add_verbose_sites(const struct open_lock_stat *stat, struct rowset *out)
{
	for (size_t i = 0; i < out->keys.count; i++)
		if (out->keys.items[i] != key_find("class") &&
		    out->keys.items[i] != key_find("name"))
			return cannot_answer(stat, "-v for other rows than classes");
	add_site_lines(&stat->sites[SITES_OF_WAITERS], "at", out);
	add_site_lines(&stat->sites[SITES_OF_HOLDERS], "for a holder from", out);
	return NULL;
}

static struct error *make_table(struct open_lock_stat *stat, const struct query *query,
				const struct table_spec *spec, struct rowset *out)
{
	const struct selection selection = { .filters = &query->filters };
	const struct regrouping how = { &selection, .file = stat->input.sums.path };
	const struct rowset *classes = &stat->input.sums.tables.items[SUMMARY_ROWS], *from;

	TRY(choose_table(stat, &spec->keys, &from));
	rowset_init(out, &spec->keys);
	out->coverage.capabilities =
		from == classes ? LOCK_STAT_CAPABILITIES : HAS_LOCKS | HAS_WAIT_COUNTS;
	regroup_rows(out, from, &how);
	regroup_total(out, from, &how);
	return spec->with_stacks ? add_verbose_sites(stat, out) : NULL;
}

/* An optional table that cannot be made, such as a breakdown by thread, is skipped. */
static struct error *run(struct input *input, const struct plan *plan, struct input_plan *definite,
			 struct result *out)
{
	struct open_lock_stat *stat = lock_stat_of(input);

	for (size_t i = 0; i < definite->tables.count; i++) {
		struct error *error =
			definite->tables.items[i].is_skipped
				? NULL
				: make_table(stat, &plan->query, &definite->tables.items[i],
					     &out->tables.items[i]);

		if (error && plan->tables.items[i].key_choice != KEYS_OF_BREAKDOWN &&
		    plan->tables.items[i].key_choice != KEYS_SERVED)
			return error;
		out->tables.items[i].is_skipped |= error != NULL;
		error_free(error);
	}
	metadata_merge(&out->metadata, &input->sums.metadata);
	return NULL;
}

static void close_lock_stat(struct input *input)
{
	for (size_t list = 0; list < SITE_LISTS; list++)
		rowset_free(&lock_stat_of(input)->sites[list]);
}

const struct input_kind lock_stat_input = {
	.contents = BIT(CONTENT_LOCK_STAT),
	.noun = "a lock_stat",
	.has_info = true,
	.hint = "It has sums by class and mode, and counts of waits by caller, site or holder,\n"
		"and takes the filter -L. For more, see 'lockscope recipe holds'.",
	.size = sizeof(struct open_lock_stat),
	.open = open_lock_stat,
	.run = run,
	.close = close_lock_stat,
};

/* Writes a summary. Everything is sorted by content, so that equal summaries are equal bytes. */
#include <zlib.h>

#include "analyzer/summary/schema.h"

/* Folding measures rows by writing them, and printf() would take a quarter of a large `save`. */
static void add_decimal(text_buffer *out, const char *before, uint64_t number)
{
	char digits[sizeof("18446744073709551615")], *const end = digits + sizeof(digits),
							    *first = end;

	do
		*--first = (char)('0' + number % 10);
	while (number /= 10);
	text_add(out, before);
	text_add_bytes(out, first, (size_t)(end - first));
}

static void add_value(text_buffer *out, const char *name, struct value value)
{
	if (value.kind != VALUE_TEXT && !(value.kind == VALUE_UINT && value.uint))
		return;
	text_add(out, " ");
	text_add(out, name);
	if (value.kind == VALUE_UINT) {
		add_decimal(out, "=", value.uint);
		return;
	}
	text_add(out, "=\"");
	for (const unsigned char *next = (const unsigned char *)value.text; *next; next++) {
		if (*next < ' ' || *next > '~' || *next == '"' || *next == '\\')
			text_printf(out, "\\x%02x", *next);
		else
			vec_push(out, (char)*next);
	}
	text_add(out, "\"");
}

static struct value value_of(const struct stored_field *field, const void *object)
{
	const void *member = (const char *)object + field->offset;

	switch (field->type) {
	case STORED_NUMBER:
		return value_uint(*(const uint64_t *)member);
	case STORED_SMALL:
		return value_uint(*(const unsigned *)member);
	case STORED_FLAG:
		return value_uint(*(const bool *)member);
	default:
		return value_text(*(const char *const *)member);
	}
}

/* Omits the line if all its fields are zero. */
static void add_line(text_buffer *out, const char *word, const struct stored_field *fields,
		     const void *object)
{
	size_t start = out->count;

	text_add(out, word);
	for (; fields->name; fields++)
		add_value(out, fields->name, value_of(fields, object));
	if (out->count == start + strlen(word))
		out->count = start;
	else
		text_add(out, "\n");
}

/* Appends to a comma-separated list, which is NULL while it is empty. */
static void add_name(const char **list, const char *name, struct arena *arena)
{
	*list = *list ? arena_printf(arena, "%s,%s", *list, name) : name;
}

static const char *type_names(uint32_t types, struct arena *arena)
{
	const char *list = NULL;

	for (unsigned type = TYPE_UNKNOWN + 1; type < LOCK_TYPES; type++)
		if (types & BIT(type))
			add_name(&list, lock_types[type].name, arena);
	return list;
}

static void add_scope(text_buffer *out, const struct result *summary)
{
	const struct coverage *coverage = &summary->tables.items[SUMMARY_ROWS].coverage;
	const struct metadata *metadata = &summary->metadata;
	CLEANUP(arena_free) struct arena arena = { 0 };
	struct summary_scope scope = {
		.source = metadata->source->name,
		.unreleased = type_names(
			coverage->capabilities & HAS_HOLDS ? coverage->unreleased_types : 0,
			&arena),
		.unseen = type_names(metadata->account.unseen_types, &arena),
		.work = metadata->work > 0 ? arena_printf(&arena, "%.17g", metadata->work) : NULL,
		.label = metadata->label,
		.elapsed_ns = coverage->elapsed_ns,
		.cpu_ns = coverage->cpu_ns,
		.busy_ns = metadata->account.busy_ns,
		.quiet_ns = metadata->account.quiet_ns,
		.samples = metadata->samples,
		.sums_only = !(coverage->capabilities & HAS_PERCENTILES),
	};

	for (unsigned limit = 0; limit < SCOPE_LIMITS; limit++)
		if (metadata->account.limits & BIT(limit))
			add_name(&scope.limits, scope_limit_names[limit], &arena);
	for (unsigned i = 0; sources[i]; i++)
		if (metadata->other_sources & BIT(i))
			add_name(&scope.other_sources, sources[i]->name, &arena);
	for (const struct stored_capability *next = stored_capabilities; next->name; next++)
		if (coverage->capabilities & next->capability)
			add_name(&scope.knows, next->name, &arena);
	add_line(out, "scope", scope_fields, &scope);
}

static void add_aside(text_buffer *out, const struct aside *aside)
{
	CLEANUP(arena_free) struct arena arena = { 0 };
	struct stored_aside stored = { { .key = causes[aside->cause].name },
				       aside->lock,
				       aside->types & BIT(TYPE_UNKNOWN)
					       ? NULL
					       : type_names(aside->types, &arena),
				       aside->note,
				       loads_are_unbounded(aside->most) };

	if (!stored.unbounded)
		stored.bound.loads = aside->most;
	add_line(out, "aside", aside_fields, &stored);
}

static int by_fields(const void *a, const void *b)
{
	int order = 0;

	for (const struct stored_field *field = recording_fields; field->name && !order; field++)
		order = value_compare(value_of(field, a), value_of(field, b));
	return order;
}

static void add_folding(text_buffer *out, const struct folding *folding)
{
	for (enum folded_key key = 0; key < FOLDED_KEYS; key++) {
		const char *name = folded_key_name(key);

		if (folding->keys & BIT(key))
			add_line(out, "folded", folded_fields,
				 &(struct stored_loads){ name, false, folding->any[key] });
		if (!loads_are_empty(folding->listed[key]))
			add_line(out, "folded", folded_fields,
				 &(struct stored_loads){ name, true, folding->listed[key] });
	}
	add_line(out, "undecided", folded_fields,
		 &(struct stored_loads){ .loads = folding->undecided });
}

static void add_metadata(text_buffer *out, struct metadata *metadata)
{
	vec_sort(&metadata->recordings, by_fields);
	summary_trim_notes(metadata);
	vec_each(info, &metadata->recordings)
		add_line(out, "recording", recording_fields, info);
	vec_each(event, &metadata->events)
		add_line(out, "event", event_fields, event);
	add_line(out, "quality", quality_fields, &metadata->quality);
	vec_each(aside, &metadata->account.aside)
		add_aside(out, aside);
	add_folding(out, &metadata->folding);
	vec_each(line, &metadata->filters.lines)
		add_line(out, "filter", note_fields, line);
	vec_each(line, &metadata->warnings.lines)
		add_line(out, "warning", note_fields, line);
	vec_each(empty, &metadata->empty_filters)
		add_line(out, "empty_filter", empty_filter_fields, empty);
	vec_each(line, &metadata->partial.lines)
		add_line(out, "partial", note_fields, line);
	vec_each(line, &metadata->alerts.lines)
		add_line(out, "alert", note_fields, line);
}

static void add_durations(text_buffer *out, const char *name,
			  const struct duration_stats *durations)
{
	bucket_list buckets = histogram_buckets(durations->histogram);
	text_buffer text = { 0 };
	uint32_t previous = 0;

	vec_each(bucket, &buckets) {
		add_decimal(&text, text.count ? " " : "", bucket->index - previous);
		if (bucket->count > 1)
			add_decimal(&text, "x", bucket->count);
		previous = bucket->index;
	}
	if (durations->count) {
		text_add(out, " ");
		add_line(out, name, durations_fields,
			 &(struct stored_durations){ *durations, text_of(&text) });
	}
	vec_free(&text);
	vec_free(&buckets);
}

/* The only cell with a list, the name candidates, is stored with commas. */
static void add_cell(text_buffer *out, const char *name, struct value cell)
{
	AUTO_VEC text_buffer joined = { 0 };

	for (uint32_t i = 0; i < cell.count; i++)
		text_printf(&joined, "%s%s", i ? "," : "", cell.members[i].value.text);
	add_value(out, name, cell.count ? value_text(text_of(&joined)) : cell);
}

void summary_write_row(text_buffer *out, size_t index, const struct rowset *table,
		       const struct row *row)
{
	const struct stats *stats = &row->stats;

	text_add(out, table_words[index]);
	for (size_t i = 0; i < table->field_count; i++) {
		const int direct = direct_field_of(table, i);

		if (direct < 0 || value_compare(row->cells[i], row->cells[direct]))
			add_cell(out, table->fields[i]->key, row->cells[i]);
	}
	text_add(out, "\n");
	add_line(out, " counts", index == SUMMARY_BLAME ? blame_count_fields : count_fields, stats);
	for (size_t i = 0; i < DURATION_KINDS; i++)
		add_durations(out, stats_durations[i].name,
			      (const void *)((const char *)stats + stats_durations[i].offset));
	add_line(out, " rare", rare_fields, stats_rare(stats));
	for (size_t i = 0; i < DURATION_KINDS; i++)
		add_durations(
			out, rare_durations[i].name,
			(const void *)((const char *)stats_rare(stats) + rare_durations[i].offset));
}

static void add_head(text_buffer *out, struct result *summary)
{
	text_printf(out, SUMMARY_MAGIC "%d\n", SUMMARY_VERSION);
	add_scope(out, summary);
	add_metadata(out, &summary->metadata);
}

size_t summary_frame_size(struct result *summary)
{
	AUTO_VEC text_buffer head = { 0 };

	add_head(&head, summary);
	return head.count + strlen("end crc32=4294967295\n");
}

void summary_write(struct result *summary, text_buffer *out)
{
	size_t start = out->count;

	add_head(out, summary);
	for (size_t i = 0; i < summary->tables.count; i++) {
		struct rowset *table = &summary->tables.items[i];

		rowset_sort(table, &(struct measure_list){ 0 }, false);
		vec_each(row, &table->rows)
			summary_write_row(out, i, table, *row);
	}
	text_printf(out, "end crc32=%lu\n",
		    crc32_z(0, (const unsigned char *)out->items + start, out->count - start));
}

#include "analyzer/compare/rows.h"

#include <inttypes.h>
#include <strings.h>

#include "analyzer/summary/summary.h"

bool every_row_knows(const struct rowset *rowset, const struct measure *measure)
{
	vec_each(row, &rowset->rows)
		if (row_measure(rowset, *row, measure).kind == VALUE_NULL &&
		    !measure_lacks_releases(measure, &(*row)->stats, &rowset->coverage))
			return false;
	return measure_value(measure, &rowset->total, &rowset->coverage).kind != VALUE_NULL;
}

struct value gate_measure(const struct rowset *rowset, const struct row *row,
			  const struct measure *measure)
{
	struct row counted = row ? *row : (struct row){ .stats = rowset->total };
	struct duration_stats waits = { 0 };

	if (counted.stats.open_waits.count) {
		duration_stats_merge(&waits, &counted.stats.waits);
		duration_stats_merge(&waits, &counted.stats.open_waits);
		counted.stats.waits = waits;
	}

	struct value value = row_measure(rowset, &counted, measure);
	free(waits.histogram);
	return value;
}

static void add_cell(text_buffer *label, struct value cell)
{
	if (cell.kind == VALUE_TEXT)
		text_add(label, cell.text);
	else if (cell.kind == VALUE_UINT)
		text_printf(label, "%" PRIu64, cell.uint);
	else if (!cell.count)
		text_add(label, "-");
	for (uint32_t i = 0; i < cell.count; i++) {
		text_add(label, i ? " < " : "");
		add_cell(label, cell.members[i].value);
	}
}

const char *row_label(const struct rowset *rowset, const struct value *cells, struct arena *arena)
{
	text_buffer label = { 0 };

	if (!cells)
		return "all rows";
	for (size_t i = 0; i < rowset->field_count; i++) {
		if (rowset->fields[i]->role == FIELD_IS_DETAIL ||
		    (rowset->fields[i]->role && !key_list_has(&rowset->keys, key_find("lock"))))
			continue;
		text_add(&label, i ? ", " : "");
		add_cell(&label, cells[i]);
	}
	return text_finish(&label, arena);
}

const char *cell_label(struct value cell, struct arena *arena)
{
	text_buffer label = { 0 };

	add_cell(&label, cell);
	return text_finish(&label, arena);
}

static const char *const lock_keys[] = { "class", "name", "lock", NULL };

bool cell_is_made_up(const struct field *field, struct value cell)
{
	return text_matches_any(lock_keys, field->key) && cell.kind == VALUE_TEXT &&
	       class_is_made_up(cell.text);
}

bool cell_lacks_name(const struct field *field, struct value cell)
{
	static const char *const code_keys[] = { "*caller", "site", "line", "stack", NULL };

	if (cell.kind == VALUE_LIST)
		return !cell.count || cell_lacks_name(field, cell.members[0].value);
	if (text_matches_any(lock_keys, field->key))
		return !cell.text || class_lacks_symbols(cell.text);
	if (text_matches_any(code_keys, field->key))
		return !cell.text || address_in_name(cell.text);
	/* An unknown holder is not caused by missing symbols. */
	if (text_matches("*holder", field->key))
		return cell.text && address_in_name(cell.text);
	return strcmp(field->key, "type") == 0 && !cell.text;
}

bool cell_matches(const struct key *key, const char *pattern, struct value cell)
{
	if (cell_is_folded(cell))
		return false;

	CLEANUP(arena_free) struct arena scratch = { 0 };
	const char *name = cell.kind == VALUE_TEXT ? cell.text : cell_label(cell, &scratch);
	const size_t length = strlen(pattern);

	if (text_equal(key->name, "type") && strncasecmp(name, pattern, length) == 0 &&
	    (!name[length] || name[length] == ':'))
		return true;
	return (key->traits & KEY_NAME ? lock_name_matches : text_matches)(pattern, name);
}

bool row_matches_patterns(const struct rowset *table, const struct value *cells,
			  const char *const *patterns)
{
	for (size_t i = 0; i < table->keys.count; cells += key_field_count(table->keys.items[i++]))
		if (!cell_matches(table->keys.items[i], patterns[i], *cells))
			return false;
	return true;
}

uint32_t types_of_patterns(const struct rowset *table, const char *const *patterns)
{
	uint32_t types = UINT32_MAX;

	for (size_t i = 0; i < table->keys.count; i++) {
		if (!text_equal(table->keys.items[i]->name, "type"))
			continue;
		types = 0;
		for (unsigned type = 0; type < LOCK_TYPES; type++)
			if (cell_matches(table->keys.items[i], patterns[i],
					 value_text(lock_types[type].name)))
				types |= 1U << type;
	}
	return types;
}

/* Whether a cell that does not match the pattern might, if it had its right name. */
static bool may_be(const struct metadata *metadata, const struct key *key, const struct value *cell,
		   const char *pattern, bool has_rows)
{
	const bool is_lock = key_names_lock(key) || text_equal(key->name, "lock");
	/* A plain name that has a row cannot also hide in another row, but a glob can. */
	const bool may_hide = is_lock && !strchr(pattern, '@') && !class_is_made_up(pattern) &&
			      (!has_rows || strpbrk(pattern, "*?"));

	if (cell_lacks_name(key->fields, *cell))
		return true;
	if (may_hide && !has_rows && metadata->account.causes & BIT(CAUSE_UNVERIFIED))
		return true;
	if (may_hide && metadata->quality.unnamed_variables &&
	    (cell_is_made_up(key->fields, *cell) || cell_is_folded(*cell)))
		return true;
	/* Only the kernel's locks get names without a symbol: by the catalogue, if it is sure. */
	if (!(key->traits & KEY_NAME) || cell[1].text || class_is_made_up(pattern) ||
	    metadata->source->user || metadata->source->named)
		return false;
	for (uint32_t i = 0; i < cell[2].count; i++)
		if (lock_name_matches(pattern, cell[2].members[i].value.text))
			return true;
	return !cell[2].count && !has_rows;
}

struct stats rows_that_may_be(const struct metadata *metadata, const struct rowset *table,
			      const char *const *patterns, bool has_rows)
{
	struct stats sum = { 0 };

	vec_each(row, &table->rows) {
		const struct value *cell = (*row)->cells;
		bool may = !row_matches_patterns(table, cell, patterns);

		for (size_t i = 0; may && i < table->keys.count; i++) {
			const struct key *key = table->keys.items[i];

			may = cell_matches(key, patterns[i], *cell) ||
			      may_be(metadata, key, cell, patterns[i], has_rows);
			cell += key_field_count(key);
		}
		if (may)
			stats_merge(&sum, &(*row)->stats);
	}
	return sum;
}

uint32_t folded_keys_of(const struct rowset *table, const struct value *cells)
{
	uint32_t lost = 0;

	for (size_t i = 0; cells && i < table->field_count; i++)
		if (cell_is_folded(cells[i]))
			lost |= 1U << folded_key_named(table->fields[i]->key);
	return lost & ((1U << FOLDED_KEYS) - 1);
}

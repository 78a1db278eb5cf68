/* Pairs the rows that only one side of a comparison has, where one looks like the other renamed. */
#include <math.h>

#include "analyzer/compare/comparison.h"

/* How many of the largest new rows, and of the gone ones, are checked for renames. */
enum { MAX_CANDIDATES = 200 };

void comparison_add_parts(struct comparison *comparison, const struct rowset *finer)
{
	struct key_list by = comparison->sides[!comparison->sides[BEFORE].runs.count].sum.keys;
	const char *part = key_list_traits(&by) & KEY_NAME ? "caller" : "name";

	if (rowset_field(finer, part) < 0 || key_list_has(&by, key_find(part)))
		return;
	if (!comparison->parts.keys.count) {
		by.items[by.count++] = key_find(part);
		rowset_init(&comparison->parts, &by);
	}
	rowset_regroup(&comparison->parts, finer, NULL, NULL);
}

struct table_request frames_request(void)
{
	return (struct table_request){
		{ .keys = key_list_of("name,entry"), .skips_holds = true, .skips_total = true },
		KEYS_SERVED,
		.keys_of_events = key_list_of("name,stack")
	};
}

/* The function that called the one in a name such as "mutex@f", or NULL. */
static const char *frame_outside(const char *name, struct value stack)
{
	const char *at = strchr(name, '@');

	for (uint32_t i = 0; at && i + 1 < stack.count; i++)
		if (text_equal(stack.members[i].value.text, at + 1))
			return stack.members[i + 1].value.text;
	return NULL;
}

/* Of a stack's outer frames, a summary keeps only the kernel's entry. */
void comparison_add_frames(struct comparison *comparison, const struct rowset *table)
{
	const struct key_list by = key_list_of("name,caller");
	const int stack = rowset_field(table, "stack"), entry = rowset_field(table, "entry");

	if (table->is_skipped)
		return;
	if (!comparison->frames.keys.count)
		rowset_init(&comparison->frames, &by);
	*(stack < 0 ? &comparison->has_entries : &comparison->has_stacks) = true;
	vec_each(row, &table->rows) {
		struct value cells[MAX_FIELDS] = { (*row)->cells[0] };

		if (!cells[0].text || !cell_is_made_up(table->fields[0], cells[0]))
			continue;

		const char *frame = stack < 0 ? (*row)->cells[entry].text
					      : frame_outside(cells[0].text, (*row)->cells[stack]);
		cells[rowset_field(&comparison->frames, "caller")] = value_text(frame);
		if (frame && !address_in_name(frame))
			stats_merge(&rowset_row(&comparison->frames, cells)->stats, &(*row)->stats);
	}
}

/* The main part of a row has at least half of its wait time. A nameless lock does not count. */
static void mark_main_parts(struct side *sides, struct rowset *parts, part_map *main_parts)
{
	const size_t field = sides[BEFORE].sum.field_count;

	rowset_sort(parts, &(struct measure_list){ 0 }, false);
	vec_each(part, &parts->rows) {
		const struct value *cells = (*part)->cells;
		/* The cells of a part start with those of its row. */
		const struct row *rows[SIDES] = { rowset_find(&sides[BEFORE].sum, cells),
						  rowset_find(&sides[AFTER].sum, cells) };

		if (!cells[field].text || class_is_made_up(cells[field].text) ||
		    row_waiting(*part) <
			    add_u64(row_waiting(rows[BEFORE]), row_waiting(rows[AFTER])) / 2)
			continue;
		for (size_t i = 0; i < SIDES; i++)
			if (rows[i])
				map_put(main_parts, rows[i], 0, cells[field].text);
	}
}

static void find_main_parts(struct comparison *comparison)
{
	struct side *sides = comparison->sides;

	for (size_t i = 0; i < SIDES; i++) {
		int class = rowset_field(&sides[i].sum, "class");

		/* A lockdep class is already the lock's name. */
		if (class < 0 || !sides[i].metadata.source->named)
			continue;
		vec_each(row, &sides[i].sum.rows)
			if ((*row)->cells[class].text)
				map_put(&comparison->main_parts, *row, 0,
					(*row)->cells[class].text);
	}
	mark_main_parts(sides, &comparison->parts, &comparison->main_parts);
	/* A function never equals an entry, so a mix of recordings and summaries tells nothing. */
	if (comparison->has_stacks != comparison->has_entries)
		mark_main_parts(sides, &comparison->frames, &comparison->main_frames);
}

/* The fraction of the shorter name that is a common prefix or suffix, from 0 to 1. */
static double name_similarity(const char *a, const char *b)
{
	size_t lengths[] = { strlen(a), strlen(b) }, shorter = min_u64(lengths[0], lengths[1]);
	size_t start = 0, end = 0;

	if (strstr(a, b) || strstr(b, a))
		return 1;
	while (start < shorter && a[start] == b[start])
		start++;
	while (start + end < shorter && a[lengths[0] - 1 - end] == b[lengths[1] - 1 - end])
		end++;
	return (double)(start + end) / (double)shorter;
}

/* The similarity of the least similar pair of names. Negative if the cells differ in shape. */
static double cell_similarity(struct value a, struct value b)
{
	double min = 1;

	if (a.kind != b.kind || a.count != b.count)
		return -1;
	if (a.kind == VALUE_TEXT) {
		/* Classes such as "mutex@do_exit" must agree in the type. */
		size_t type = strchr(a.text, '@') ? strcspn(a.text, "@") + 1 : 0;

		return strncmp(a.text, b.text, type) == 0
			       ? name_similarity(a.text + type, b.text + type)
			       : -1;
	}
	for (uint32_t i = 0; i < a.count; i++)
		min = fmin(min, cell_similarity(a.members[i].value, b.members[i].value));
	return min;
}

static bool names_a_function(const struct field *field, struct value cell)
{
	return cell_is_made_up(field, cell) || field->kind == FIELD_STACK ||
	       text_matches("*caller", field->key) || text_matches("*holder", field->key);
}

/*
 * Positive for a likely rename: of a function that kept its outer frame or its lock, of a lock that
 * kept its caller, or to a similar name. Only where the frames are unknown does about the same wait
 * time suffice.
 */
static double rename_score(const struct comparison *comparison, const struct row *gone,
			   const struct row *new, bool is_one_build)
{
	const struct side *sides = comparison->sides;
	const char *part = map_get(&comparison->main_parts, gone, 0);
	const double before = (double)row_waiting(gone) / sides[BEFORE].divisors,
		     after = (double)row_waiting(new) / sides[AFTER].divisors;
	const char *frame = map_get(&comparison->main_frames, gone, 0),
		   *new_frame = map_get(&comparison->main_frames, new, 0);
	double closeness = fmin(before, after) / fmax(before, after), names = 1;
	bool of_functions = true;

	for (size_t i = 0; i < sides->sum.field_count; i++) {
		const struct field *field = sides->sum.fields[i];

		if (field->role != FIELD_IDENTIFIES ||
		    value_compare(gone->cells[i], new->cells[i]) == 0)
			continue;
		if (field->kind != FIELD_NAME && field->kind != FIELD_STACK)
			return 0;
		names = fmin(names, cell_similarity(gone->cells[i], new->cells[i]));
		of_functions &= names_a_function(field, gone->cells[i]) &&
				names_a_function(field, new->cells[i]);
	}
	/* One build renames nothing, but a run may be too short to name a kernel lock. */
	if (is_one_build && (of_functions || !comparison->follows_renames))
		return 0;
	if (part && text_equal(part, map_get(&comparison->main_parts, new, 0)))
		names = 1;
	else if (is_one_build)
		return 0;
	if (frame && text_equal(frame, new_frame) && names >= 0 && closeness >= 0.25)
		return 2 + names + closeness;
	of_functions &= !frame || !new_frame;
	if (names >= 0.6 ? closeness >= 0.25 : of_functions && names >= 0 && closeness >= 0.5)
		return names + closeness;
	return 0;
}

static bool has_one_build(const struct comparison *comparison)
{
	const char *build = NULL;

	for (size_t i = 0; i < SIDES; i++) {
		vec_each(info, &comparison->sides[i].metadata.recordings) {
			if (!info->build || (build && strcmp(build, info->build) != 0))
				return false;
			build = info->build;
		}
	}
	return build;
}

void find_renames(struct comparison *comparison)
{
	const struct row *alone[SIDES][MAX_CANDIDATES];
	size_t counts[SIDES] = { 0 };
	const bool is_one_build = has_one_build(comparison);

	find_main_parts(comparison);
	for (size_t i = 0; i < SIDES; i++) {
		struct rowset *sum = &comparison->sides[i].sum;

		rowset_sort(sum, &(struct measure_list){ { &waiting_so_far }, 1 }, false);
		vec_each(row, &sum->rows)
			if (counts[i] < MAX_CANDIDATES && !folded_keys_of(sum, (*row)->cells) &&
			    !rowset_find(&comparison->sides[!i].sum, (*row)->cells))
				alone[i][counts[i]++] = *row;
	}
	for (size_t i = 0; i < counts[AFTER]; i++) {
		const struct row *new = alone[AFTER][i], *best = NULL;
		double best_score = 0;

		for (size_t j = 0; j < counts[BEFORE]; j++) {
			const struct row *gone = alone[BEFORE][j];
			double score = map_get(&comparison->renames, gone, 0)
					       ? 0
					       : rename_score(comparison, gone, new, is_one_build);

			best = score > best_score ? gone : best;
			best_score = fmax(best_score, score);
		}
		if (!best)
			continue;
		map_put(&comparison->renames, new, 0, best);
		map_put(&comparison->renames, best, 0, new);
	}
}

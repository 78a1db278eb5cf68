/*
 * The input side of a comparison: collects the runs, and reads one measure of each row in each run.
 * comparison.c judges the results.
 */
#include <math.h>

#include "analyzer/compare/comparison.h"

static struct value without_addresses(struct value cell, struct arena *arena, bool *found)
{
	const char *address = cell.kind == VALUE_TEXT ? address_in_name(cell.text) : NULL;

	if (address) {
		*found = true;
		return value_text(address == cell.text ? NULL
						       : arena_copy(arena, cell.text,
								    (size_t)(address - cell.text)));
	}
	cell = value_copy(arena, cell);
	for (uint32_t i = 0; i < cell.count; i++)
		cell.members[i].value = without_addresses(cell.members[i].value, arena, found);
	return cell;
}

void copy_without_addresses(struct rowset *copy, const struct rowset *rowset,
			    struct stats *nameless)
{
	CLEANUP(arena_free) struct arena scratch = { 0 };
	struct value cells[MAX_FIELDS];

	rowset_init(copy, &rowset->keys);
	copy->coverage = rowset->coverage;
	stats_merge(&copy->total, &rowset->total);
	vec_each(from, &rowset->rows) {
		bool found = false;

		for (size_t i = 0; i < rowset->field_count; i++)
			cells[i] = without_addresses((*from)->cells[i], &scratch, &found);
		if (found)
			stats_merge(nameless, &(*from)->stats);

		struct row *row = rowset_row(copy, cells);
		stats_merge(&row->stats, &(*from)->stats);
		row->elapsed_ns = (*from)->elapsed_ns;
		row->cpu_ns = (*from)->cpu_ns;
	}
}

void comparison_add(struct comparison *comparison, size_t index, const struct result *input,
		    const struct rowset *rowset, double divisor)
{
	struct side *side = &comparison->sides[index];
	struct compared_run run = { .input = input, .divisor = divisor };

	copy_without_addresses(&run.rowset, rowset, &side->nameless);
	if (!side->runs.count) {
		rowset_init(&side->sum, &rowset->keys);
		side->sum.coverage.capabilities = rowset->coverage.capabilities;
		side->sum.coverage.unreleased_types = rowset->coverage.unreleased_types;
	}
	rowset_merge(&side->sum, &run.rowset);
	metadata_merge(&side->metadata, &input->metadata);
	side->divisors += divisor;
	vec_push(&side->runs, run);
}

/* Appends each run's value to `measured->values`, and sums them up in the change. */
static void read_side(struct measured *measured, struct change *change, struct side *sides,
		      size_t index)
{
	struct side *side = &sides[index];
	const struct measure *measure = measured->measure;
	const struct row *summed = change->rows[index];
	const struct value *cells = summed ? summed->cells : change->cells;
	AUTO_VEC VEC(double) lows = { 0 }, highs = { 0 };
	double widest = index ? change->ranges[BEFORE].high - change->ranges[BEFORE].low : 0;

	vec_each(run, &side->runs) {
		const struct row *row = cells ? rowset_find(&run->rowset, cells) : NULL;
		const double divisor = measure->adds_up ? run->divisor : 1;
		struct aside doubt;
		const struct range range = subject_range(
			&(struct subject){ &run->input->metadata, &run->input->metadata.account,
					   &run->rowset, measure, cells,
					   .other_side = &sides[!index].metadata.account,
					   .scale = run->divisor / sides[!index].divisors },
			&doubt);

		vec_push(&measured->values,
			 cells && !row ? 0
				       : value_number(gate_measure(&run->rowset, row, measure)) /
						 divisor);
		vec_push(&lows, range.low / divisor);
		vec_push(&highs, range.high / divisor);
		if ((range.high - range.low) / divisor > widest) {
			widest = (range.high - range.low) / divisor;
			change->doubt = doubt;
			change->is_in_doubt = true;
		}
	}
	change->sides[index] =
		estimate_of(measured->values.items + measured->values.count - side->runs.count,
			    side->runs.count);
	change->ranges[index] = (struct range){ estimate_of(lows.items, lows.count).median,
						estimate_of(highs.items, highs.count).median };
	if (summed || !cells)
		change->weights[index] =
			value_number(gate_measure(&side->sum, summed, measured->weight)) /
			side->divisors;
}

void read_changes(struct comparison *comparison, struct measured *measured)
{
	struct side *sides = comparison->sides;
	const int name = rowset_field(&sides->sum, "name");

	read_side(measured, &measured->total, sides, BEFORE);
	read_side(measured, &measured->total, sides, AFTER);
	for (size_t i = SIDES; i--;) {
		vec_each(row, &sides[i].sum.rows) {
			struct change change = {
				.cells = (*row)->cells,
				.name = name < 0 ? map_get(&comparison->main_parts, *row, 0)
						 : (*row)->cells[name].text,
				.renamed = map_get(&comparison->renames, *row, 0)
			};
			const size_t start = measured->values.count;

			change.rows[i] = *row;
			change.rows[!i] = comparison->follows_renames && change.renamed
						  ? change.renamed
						  : rowset_find(&sides[!i].sum, change.cells);
			if (i == BEFORE && change.rows[AFTER])
				continue;
			read_side(measured, &change, sides, BEFORE);
			read_side(measured, &change, sides, AFTER);
			if (change.sides[BEFORE].max > 0 || change.sides[AFTER].max > 0 ||
			    change.doubt.cause == CAUSE_DISCARDED ||
			    change.doubt.cause == CAUSE_FOLDED ||
			    (change.rows[AFTER] && change.rows[AFTER]->stats.open_waits.count))
				vec_push(&measured->changes, change);
			else
				measured->values.count = start;
		}
	}
}

void comparison_free(struct comparison *comparison)
{
	for (struct side *side = comparison->sides; side < comparison->sides + SIDES; side++) {
		vec_each(run, &side->runs)
			rowset_free(&run->rowset);
		vec_free(&side->runs);
		metadata_free(&side->metadata);
		rowset_free(&side->sum);
		stats_free(&side->nameless);
	}
	rowset_free(&comparison->parts);
	rowset_free(&comparison->frames);
	map_free(&comparison->main_frames);
	map_free(&comparison->main_parts);
	map_free(&comparison->renames);
	vec_each(measured, &comparison->measured)
		vec_free(&measured->changes);
	vec_free(&comparison->measured);
}

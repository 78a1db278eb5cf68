/* Taking runs into a comparison. */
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

/* An address means something else after each boot, so rows that differ only in one become one. */
static bool copy_without_addresses(struct rowset *copy, const struct rowset *rowset)
{
	struct arena scratch = { 0 };
	struct value cells[MOST_FIELDS];
	bool found = false;

	rowset_init(copy, &rowset->keys);
	copy->basis = rowset->basis;
	tally_merge(&copy->total, &rowset->total);
	vec_each(from, &rowset->rows) {
		for (size_t i = 0; i < rowset->field_count; i++)
			cells[i] = without_addresses((*from)->cells[i], &scratch, &found);

		struct row *row = rowset_row(copy, cells);
		tally_merge(&row->tally, &(*from)->tally);
		row->elapsed_ns = (*from)->elapsed_ns;
		row->cpu_ns = (*from)->cpu_ns;
	}
	arena_free(&scratch);
	return found;
}

static void check_source(struct comparison *comparison, const struct findings *findings)
{
	for (const struct side *side = comparison->sides; side < comparison->sides + SIDES;
	     side++) {
		if (!side->runs.count || side->overview.source == findings->overview.source)
			continue;
		comparison->mixes_sources = true;
		notes_add(&comparison->warnings,
			  "the sources differ: %s has %s events and %s has %s events, which do not "
			  "measure the same; see --source",
			  side->runs.items[0].path, side->overview.source->name, findings->path,
			  findings->overview.source->name);
		return;
	}
}

void comparison_add(struct comparison *comparison, size_t index, const struct findings *findings,
		    const struct rowset *rowset, double divisor)
{
	struct side *side = &comparison->sides[index];
	struct run run = { .path = findings->path, .divisor = divisor };

	if (copy_without_addresses(&run.rowset, rowset))
		notes_add(&comparison->warnings,
			  "%s: some functions have no names, and rows never meet on addresses, so "
			  "those are counted together; see 'lockscope help inputs' for symbols",
			  run.path);
	if (findings->overview.recordings.count > 1)
		notes_add(&comparison->warnings, "%s: its %zu recordings add up to one run",
			  run.path, findings->overview.recordings.count);
	if (!comparison->mixes_sources)
		check_source(comparison, findings);
	if (!side->runs.count) {
		rowset_init(&side->sum, &rowset->keys);
		side->sum.basis.abilities = rowset->basis.abilities;
	}
	rowset_merge(&side->sum, &run.rowset);
	overview_merge(&side->overview, &findings->overview);
	vec_push(&side->runs, run);
}

void comparison_free(struct comparison *comparison)
{
	for (struct side *side = comparison->sides; side < comparison->sides + SIDES; side++) {
		vec_each(run, &side->runs)
			rowset_free(&run->rowset);
		vec_free(&side->runs);
		overview_free(&side->overview);
		rowset_free(&side->sum);
	}
	vec_each(measured, &comparison->measured)
		vec_free(&measured->changes);
	vec_free(&comparison->measured);
	notes_free(&comparison->warnings);
}

/* A stored summary as an input: each table of a plan is a regrouping of the stored rows. */
#include "analyzer/filter/filter.h"
#include "analyzer/query/run.h"
#include "analyzer/summary/summary.h"
#include "base/units.h"

static struct error *cannot_answer(const struct result *summary, const char *what)
{
	return error_hint(
		error_new("%s: a summary cannot answer %s; use the recording", summary->path, what),
		"%s", summary_input.hint);
}

static bool selects_any(const struct rowset *table, const struct filters *filters)
{
	vec_each(row, &table->rows)
		if (row_passes(table, *row, filters))
			return true;
	return false;
}

/* Waits on condition variables and the like are kept only if -Y asked for them when saving. */
static bool asks_for_idle_waits(const struct result *summary, uint64_t types)
{
	for (unsigned type = 0; summary->metadata.quality.idle_waits && type < LOCK_TYPES; type++)
		if (lock_types[type].idle && types & BIT(type) &&
		    !selects_any(&summary->tables.items[SUMMARY_ROWS],
				 &(struct filters){ .types = BIT(type) }))
			return true;
	return false;
}

static struct error *check_filters(const struct result *summary, const struct query *query)
{
	const struct match_options *match = &query->match;
	uint32_t has = summary->tables.items[SUMMARY_ROWS].coverage.capabilities;

	vec_each(pattern, &query->filters.locks)
		if (pattern_names_instance(pattern_text(*pattern)))
			return cannot_answer(summary, "-L with an address or an #id");
	if (asks_for_idle_waits(summary, match->idle_types))
		return cannot_answer(summary, "-Y for idle waits that were left out");
	for (const struct filter_info *info = filter_infos; info->flag; info++) {
		if (!info->is_set(&query->filters))
			continue;
		if (!info->works_on_sums)
			return cannot_answer(summary, info->flag);
		TRY(capabilities_require(has, info->capabilities, summary->path, info->flag));
	}
	if (match->stack.has_skip)
		return cannot_answer(summary, "--stack-skip");
	if (match->annotations && summary->metadata.quality.annotations)
		return cannot_answer(summary, "--annotations");
	if (match->source && match->source != summary->metadata.source)
		return cannot_answer(summary, "--source for other events than it was saved from");
	return NULL;
}

struct name_flag {
	const char *flag, *keys[3];
	const pattern_list *patterns;
	bool (*matches)(const char *pattern, const char *name);
};

static void warn_if_unmatched(const struct rowset *table, const struct name_flag *flag,
			      const char *pattern, struct metadata *remarks)
{
	struct suggestion near = { .typed = pattern };

	vec_each(row, &table->rows) {
		for (const char *const *key = flag->keys; *key; key++) {
			const char *name = (*row)->cells[rowset_field(table, *key)].text;

			if (text_equal(name, FOLDED_MARK))
				continue;
			if (name && flag->matches(pattern, name))
				return;
			if (name)
				suggest_lock_name(&near, name);
		}
	}
	vec_push(&remarks->empty_filters,
		 unmatched_name(&remarks->arena, flag->flag, &near, flag->keys[0]));
}

static void note_nameless_rows(const struct rowset *table, const struct filters *filters,
			       struct metadata *remarks)
{
	uint64_t all = 0, nameless = 0;

	vec_each(row, &table->rows) {
		const char *class = (*row)->cells[rowset_field(table, "class")].text;

		all = add_u64(all, (*row)->stats.waits.total);
		if (class && class_lacks_symbols(class))
			nameless = add_u64(nameless, (*row)->stats.waits.total);
	}
	if (filters->locks.count && nameless > all / 100)
		vec_push(&remarks->empty_filters,
			 { "names", "some of its waiting has no names for -L to match",
			   EMPTY_MISTAKE });
}

struct error *input_check_filters(struct input *input, const struct query *query)
{
	const struct result *summary = &input->sums;
	struct metadata *remarks = &input->remarks;
	const struct rowset *table = &summary->tables.items[SUMMARY_ROWS];
	const struct name_flag flags[] = {
		{ "-L", { "class", "name" }, &query->filters.locks, lock_name_matches },
		{ "--comm", { "comm" }, &query->filters.comms, text_matches },
		{ "-G", { "cgroup" }, &query->filters.cgroups, cgroup_matches }
	};

	TRY(check_filters(summary, query));
	for (size_t i = 0; i < COUNT_OF(flags); i++)
		vec_each(pattern, flags[i].patterns)
			if (pattern_text(*pattern) == *pattern)
				warn_if_unmatched(table, &flags[i], *pattern, remarks);
	if (query->filters.types &&
	    !(query->filters.types & source_types(summary->metadata.source)))
		vec_push(&remarks->empty_filters, { "-Y", UNSEEN_TYPE, EMPTY_MISTAKE });
	if (table->rows.count && !selects_any(table, &query->filters) &&
	    !remarks->empty_filters.count)
		vec_push(&remarks->empty_filters,
			 { "the filters", "the filters match nothing", EMPTY_PLAIN });
	note_nameless_rows(table, &query->filters, remarks);
	vec_each(empty, &remarks->empty_filters)
		strlist_add(&remarks->warnings, "%s", empty->reason);
	return NULL;
}

static struct error *check_spec(const struct result *summary, const struct table_spec *spec)
{
	struct table_spec stored[SUMMARY_TABLES];

	summary_specs(UINT32_MAX, stored);
	if (spec->with_stacks)
		return cannot_answer(summary, "-v");
	if (spec->scale.step)
		return cannot_answer(summary, "--range, since its buckets have other edges");
	for (size_t i = 0; i < spec->keys.count; i++) {
		const struct key *key = spec->keys.items[i];
		AUTO_FREE char *asker = mem_printf("--by %s", key->name);

		if (!(key->traits & KEY_FILE) && !key_list_has(&stored[SUMMARY_BLAME].keys, key))
			return cannot_answer(summary, asker);
		TRY(capabilities_require(summary->tables.items[SUMMARY_ROWS].coverage.capabilities,
					 key->capabilities, summary->path, asker));
	}
	return NULL;
}

struct error *summary_table(struct result *summary, const struct query *query,
			    const struct table_spec *spec, struct rowset *out)
{
	const struct selection selection = selection_of(summary, &query->filters);
	const struct regrouping how = { &selection, spec->needs, summary->path,
					spec->skips_nested };
	uint32_t traits = key_list_traits(&spec->keys);

	TRY(check_spec(summary, spec));
	rowset_init(out, &spec->keys);
	out->coverage = summary->tables.items[SUMMARY_ROWS].coverage;
	out->coverage.capabilities = table_capabilities(&spec->keys, out->coverage.capabilities);
	regroup_rows(out,
		     &summary->tables.items[traits & KEY_OF_HOLDER ? SUMMARY_BLAME : SUMMARY_ROWS],
		     &how);
	regroup_total(out, &summary->tables.items[SUMMARY_ROWS], &how);
	if (traits & KEY_OF_HOLDER)
		regroup_evidence(out, &summary->tables.items[SUMMARY_BLAME], &how);
	for (size_t i = 0; traits & KEY_FILE && i < out->rows.count; i++) {
		out->rows.items[i]->elapsed_ns = out->coverage.elapsed_ns;
		out->rows.items[i]->cpu_ns = out->coverage.cpu_ns;
	}
	return NULL;
}

static bool selects_aside(const struct query *query, const struct aside *aside, bool is_filtered)
{
	const struct filters *filters = &query->filters;

	if ((aside->cause == CAUSE_OTHER_SOURCE && query->match.source) ||
	    (aside->cause == CAUSE_RECORDER && is_filtered))
		return false;
	return (!aside->lock || patterns_select(&filters->locks, aside->lock, lock_name_matches)) &&
	       (!aside->types || aside->types & ~filters->excluded_types &
					 (filters->types ? filters->types : UINT32_MAX));
}

/* Adds the summary's metadata to `out`, as far as the query selects it. */
static void add_metadata(const struct result *summary, const struct query *query,
			 struct metadata *out)
{
	const struct selection selection = selection_of(summary, &query->filters);
	const struct loads undecided = selection_undecided(summary, &selection);
	struct metadata selected = summary->metadata;
	uint64_t *open_waits = &selected.quality.open_waits;
	bool is_filtered = false;

	for (const struct filter_info *info = filter_infos; info->flag; info++)
		is_filtered |= info->is_set(&query->filters);
	vec_each(aside, &summary->metadata.account.aside)
		if (selects_aside(query, aside, is_filtered))
			account_set_aside(&out->account, *aside);
	selected.account.aside.count = 0;
	selected.quality.knows_recorder &= !is_filtered;
	selected.summaries = 1;
	selected.folding.undecided = loads_sum(selected.folding.undecided, undecided);
	*open_waits = 0;
	vec_each(row, &summary->tables.items[SUMMARY_ROWS].rows)
		if (row_is_selected(&summary->tables.items[SUMMARY_ROWS], *row, &selection))
			*open_waits = add_u64(*open_waits, (*row)->stats.open_waits.count);
	if (!*open_waits)
		selected.alerts = (struct strlist){ 0 };
	metadata_merge(out, &selected);
	if (!loads_are_empty(undecided))
		strlist_add(&out->warnings,
			    "%s: its folded rows are left out, though up to %s waits (%s) and %s "
			    "holds in them may match the filters",
			    summary->path, format_count(undecided.waits.count).text,
			    format_ns(undecided.waits.total_ns).text,
			    format_count(undecided.holds.count).text);
}

static struct error *open_summary(struct input *input, struct input_file *file,
				  UNUSED const struct input_options *options,
				  const struct plan *plan)
{
	AUTO_VEC text_buffer text = { 0 };

	TRY(source_read_text(&file->source, 0, file->source.size, &text));
	TRY(summary_read_stream(text.items, text.count, &input->sums, &input->lost));
	input->traits.source = input->sums.metadata.source;
	input->traits.capabilities = input->sums.tables.items[SUMMARY_ROWS].coverage.capabilities;
	return input_check_filters(input, &plan->query);
}

static struct error *run(struct input *input, const struct plan *plan, struct input_plan *definite,
			 struct result *out)
{
	for (size_t i = 0; i < definite->tables.count; i++)
		if (!definite->tables.items[i].is_skipped)
			TRY(summary_table(&input->sums, &plan->query, &definite->tables.items[i],
					  &out->tables.items[i]));
	add_metadata(&input->sums, &plan->query, &out->metadata);
	return NULL;
}

const struct input_kind summary_input = {
	.contents = BIT(CONTENT_SUMMARY),
	.noun = "a summary",
	.hint = "It keeps sums by name, class, type, mode, caller, holder, comm, cgroup, context,\n"
		"entry and reason, and takes the filters -L (a name or a class), -Y, --comm and "
		"-G.\n"
		"'lockscope help save' lists the commands that read it.",
	.size = sizeof(struct input),
	.open = open_summary,
	.run = run,
};

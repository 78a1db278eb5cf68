/*
 * The passes that answer a plan.
 *
 * This is the one place that reruns a table which outgrew its row limit, and so gave up with
 * `is_too_large`. There are three cases:
 * - A table by name keeps locks apart until the end of the first pass settles their names. The
 *   rerun groups by name from the start.
 * - A summary that is still too large then has its smaller thread names folded.
 * - The details of `explain` and the page are rerun for only the rows that are shown.
 *
 * So a small recording takes one pass. On a big host the details give up within moments, and the
 * pass starts again without them, to rank the locks first.
 */
#include "analyzer/query/passes.h"

#include "analyzer/summary/comm_loads.h"

/* One pass that feeds `views` and fills in each table of `definite` that is not skipped. */
static struct error *run_pass(struct trace *trace, const struct query *query,
			      const struct input_plan *definite, const sink_list *views,
			      struct rowset *out, struct metadata *metadata)
{
	CLEANUP(sinks_free) sink_list tables = { 0 }, sums = { 0 };
	AUTO_VEC sink_list all = { 0 };

	for (size_t i = 0; i < definite->tables.count; i++) {
		const struct table_spec *spec = &definite->tables.items[i];

		if (spec->is_skipped)
			continue;
		vec_push(&tables, aggregate_create(spec, &out[i]));
		if (!spec->takes_wait_sums && !spec->takes_hold_sums)
			continue;
		if (!sums.count)
			vec_push(&sums, shared_sums_create());
		shared_sums_add_table(sums.items[0], *vec_last(&tables), spec);
	}
	/* Views go first, since a view may switch the pass to samples before the tables begin. */
	vec_each(view, views)
		vec_push(&all, *view);
	vec_each(sum, &sums)
		vec_push(&all, *sum);
	vec_each(table, &tables)
		vec_push(&all, *table);
	return pass_run(trace, query, definite->needs, &all, metadata);
}

static bool any_is_too_large(const struct input_plan *definite, const struct rowset *tables)
{
	for (size_t i = 0; i < definite->tables.count; i++)
		if (tables[i].is_too_large)
			return true;
	return false;
}

static void reset_table(struct rowset *table, const struct table_spec *spec, bool is_too_large)
{
	rowset_free(table);
	table->is_skipped = spec->is_skipped;
	table->is_too_large = is_too_large && !spec->is_skipped;
}

/* Rebuilds those `tables` of `definite` that are too large, and so gain nothing by shared sums. */
static struct error *rerun(struct input *input, const struct query *query,
			   const struct input_plan *definite, const sink_list *views,
			   struct rowset *tables)
{
	CLEANUP(input_plan_free) struct input_plan again = { 0 };
	CLEANUP(metadata_free) struct metadata unused = { 0 };
	uint32_t view_needs = 0;
	bool has_work = false;

	for (size_t i = 0; i < definite->tables.count; i++) {
		struct table_spec spec = definite->tables.items[i];

		spec.is_skipped |= !tables[i].is_too_large;
		spec.takes_wait_sums = spec.takes_hold_sums = false;
		vec_push(&again.tables, spec);
		tables[i].is_too_large &= spec.is_skipped;
		has_work |= !spec.is_skipped;
	}
	if (!has_work)
		return NULL;
	vec_each(view, views)
		view_needs |= (*view)->needs;
	input_plan_set_needs(&again, query, &input->traits, view_needs);
	return run_pass(input->trace, query, &again, views, tables, &unused);
}

/* A sink that confines its pass to the locks of some names. */
struct focus {
	struct sink sink;
	struct locks *locks;
	number_map names;
};

static bool is_in_focus(void *context, struct lock *lock)
{
	struct focus *focus = context;

	return lock_has_row_name(focus->locks, lock, &focus->names);
}

static struct error *focus_begin(struct sink *sink, struct pass *pass)
{
	pass_keep_locks(pass, is_in_focus, CONTAINER_OF(sink, struct focus, sink));
	return NULL;
}

/* Reruns the details of the plan's table at `of`, or of any if that is SIZE_MAX. */
static struct error *rerun_details(struct input *input, const struct plan *plan, size_t of,
				   const struct rowset *parent, size_t rows, struct rowset *tables)
{
	CLEANUP(input_plan_free) struct input_plan definite = { 0 };
	struct focus focus = { .sink = { .begin = focus_begin }, &input->trace->locks };
	AUTO_VEC sink_list views = { 0 };
	const bool is_by_name = parent->keys.count && parent->keys.items[0]->traits & KEY_NAME;

	TRY(plan_for_input(plan, &input->traits, &definite));
	vec_each(spec, &definite.tables) {
		spec->is_skipped |= of != SIZE_MAX && spec->parent_table != of;
		spec->max_rows = 0;
		spec->parent = spec->parent_keys ? parent : NULL;
		spec->parent_rows = rows;
	}
	for (size_t i = 0; is_by_name && i < rows; i++)
		map_put_number(&focus.names, aggregate_first_id(parent->rows.items[i]), 1);
	if (is_by_name)
		vec_push(&views, &focus.sink);

	struct error *error = rerun(input, &plan->query, &definite, &views, tables);
	map_free(&focus.names);
	return error;
}

struct error *input_rerun_details(struct input *input, const struct plan *plan,
				  const struct rowset *parent, size_t rows, struct rowset *tables)
{
	return input && input->trace ? rerun_details(input, plan, SIZE_MAX, parent, rows, tables)
				     : NULL;
}

/* Hangs come first. The names break ties, since ids depend on the timing of threads. */
static int costliest_first(const void *left, const void *right)
{
	const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
	const struct loads of_a = loads_of(&a->stats), of_b = loads_of(&b->stats);
	int order = compare_u64(stats_rare(&b->stats)->hangs, stats_rare(&a->stats)->hangs);

	order = order ? order : compare_u64(of_b.waits.total_ns, of_a.waits.total_ns);
	order = order ? order : compare_u64(of_b.waits.count, of_a.waits.count);
	order = order ? order : compare_u64(of_b.holds.total_ns, of_a.holds.total_ns);
	return order ? order : value_compare(a->cells[0], b->cells[0]);
}

static bool without_histograms(UNUSED const void *context, UNUSED const struct row *row,
			       UNUSED struct value *cells, struct stats *stats)
{
	stats->waits.histogram = stats->open_waits.histogram = stats->holds.histogram = NULL;
	return true;
}

/*
 * The rows that will be shown depend on other inputs too, so this one gives the details of its own
 * costliest. Each other row enters the details whole, with their further keys unknown.
 */
static struct error *complete_details(struct input *input, const struct plan *plan, size_t of,
				      struct result *out)
{
	enum { DETAILED_ROWS = 100 };
	struct rowset *tables = out->tables.items, ranked = tables[of];
	const size_t detailed =
		min_u64(max_u64(plan->explained_locks, DETAILED_ROWS), ranked.rows.count);
	AUTO_VEC VEC(struct rowset *) details = { 0 };

	for (size_t i = 0; i < plan->tables.count; i++)
		if (tables[i].is_too_large && plan->tables.items[i].spec.parent_table == of)
			vec_push(&details, &tables[i]);
	if (!details.count)
		return NULL;
	vec_sort(&ranked.rows, costliest_first);
	TRY(rerun_details(input, plan, of, &ranked, detailed, tables));
	if (detailed == ranked.rows.count)
		return NULL;
	ranked.rows.items += detailed;
	ranked.rows.count -= detailed;
	vec_each(table, &details)
		if ((*table)->keys.items[0] == ranked.keys.items[0] && !(*table)->step_ns)
			rowset_regroup(*table, &ranked, without_histograms, NULL);
	return NULL;
}

/* Naming a program's frames is the dearest part of a stack, and tells nothing of a kernel lock. */
static struct error *run_rough_pass(struct trace *trace, const struct query *query,
				    const struct input_plan *definite, struct result *out)
{
	const bool had_user_frames = trace->stacks.options.user_frames;

	if (trace->source->all_kernel_locks && !(definite->needs & NEED_USER_FRAMES))
		trace->stacks.options.user_frames = false;

	struct error *error = run_pass(trace, query, definite, &(sink_list){ 0 }, out->tables.items,
				       &out->metadata);
	trace->stacks.options.user_frames = had_user_frames;
	return error;
}

/* A pass without filters or sinks sees every stack, and settles the locks' names. */
static struct error *settle_labels(struct trace *trace, const struct query *query, uint32_t needs)
{
	CLEANUP(result_free) struct result unused = { 0 };
	struct input_plan naming = { .needs = NEED_LABELS | trace->source->needs };

	naming.needs |= trace->source->named ? 0U : NEED_STACKS;
	naming.needs |= needs & NEED_STACKS_FIRST ? NEED_STACKS | NEED_USER_FRAMES : 0U;
	return run_rough_pass(trace, &(struct query){ .match = query->match }, &naming, &unused);
}

/* A summary's tables must agree on what is folded, so all are made again, with their metadata. */
static struct error *remake_summary(struct input *input, const struct query *query,
				    const struct input_plan *definite, struct sink *view,
				    struct result *summary)
{
	AUTO_VEC sink_list views = { 0 };

	if (view)
		vec_push(&views, view);
	for (size_t i = 0; i < definite->tables.count; i++)
		reset_table(&summary->tables.items[i], &definite->tables.items[i], false);
	metadata_free(&summary->metadata);
	summary->metadata = (struct metadata){ 0 };
	return run_pass(input->trace, query, definite, &views, summary->tables.items,
			&summary->metadata);
}

/*
 * On a big host, thread names times callers times holders can give a row for each wait. Saving
 * would fold the smaller thread names anyway, so fold them before the rows are made.
 */
static struct error *rerun_summary(struct input *input, const struct query *query,
				   struct input_plan *definite, struct result *summary)
{
	/* The size limit holds a tenth of `max_rows`, and a comm has some ten rows in a class. */
	enum { KEPT_FRACTION = 10 * 10 };
	const size_t max_rows = definite->tables.items->max_rows;
	CLEANUP(comm_loads_free)
	struct comm_loads ranked = comm_loads_sink(true), folded = comm_loads_sink(false);
	CLEANUP(metadata_free) struct metadata unused = { 0 };
	struct input_plan ranking = { 0 };
	AUTO_VEC sink_list views = { 0 };

	vec_push(&views, &ranked.sink);
	input_plan_set_needs(&ranking, query, &input->traits, NEED_NAMES_AFTER | NEED_CLASSES);
	TRY(pass_run(input->trace, query, ranking.needs, &views, &unused));

	/* Now that the names are settled, the rows may fit without folding. */
	vec_each(spec, &definite->tables)
		spec->takes_wait_sums = spec->takes_hold_sums = false;
	if (!max_rows || ranked.min_rows <= max_rows) {
		TRY(remake_summary(input, query, definite, NULL, summary));
		if (!any_is_too_large(definite, summary->tables.items))
			return NULL;
	}
	comm_loads_hide_small(&ranked, input->trace, max_rows / KEPT_FRACTION);
	vec_each(spec, &definite->tables)
		spec->max_rows = 0;

	struct error *error = remake_summary(input, query, definite, &folded.sink, summary);
	comm_loads_note_hidden(&folded, input->trace, &summary->metadata.folding);
	vec_free(&input->trace->shown_comms);
	return error;
}

/* After an abandoned pass: leaves the details too large, and makes the other tables. */
static struct error *run_without_details(struct input *input, const struct query *query,
					 struct input_plan *definite, struct result *out)
{
	for (size_t i = 0; i < definite->tables.count; i++) {
		struct table_spec *spec = &definite->tables.items[i];

		reset_table(&out->tables.items[i], spec, spec->is_detail);
		spec->is_skipped |= spec->is_detail;
		/* Other tables with a limit give up at once, to share the details' later pass. */
		spec->max_rows = min_u64(spec->max_rows, 1);
	}
	shared_sums_plan(definite->tables.items, definite->tables.count,
			 input->traits.capabilities);
	input_plan_set_needs(definite, query, &input->traits, 0);
	return run_rough_pass(input->trace, query, definite, out);
}

struct error *passes_run(struct input *input, const struct plan *plan, struct input_plan *definite,
			 struct result *out)
{
	struct trace *trace = input->trace;

	if (definite->needs & (NEED_LABELS_FIRST | NEED_STACKS_FIRST) &&
	    !trace->locks.labels_settled)
		TRY(settle_labels(trace, &plan->query, definite->needs));
	TRY(run_pass(trace, &plan->query, definite, &plan->views, out->tables.items,
		     &out->metadata));

	const bool is_too_large = any_is_too_large(definite, out->tables.items);
	if (is_too_large && plan->tables.items->key_choice == KEYS_OF_SUMMARY)
		TRY(rerun_summary(input, &plan->query, definite, out));
	else if (is_too_large && !out->metadata.recordings.count)
		TRY(run_without_details(input, &plan->query, definite, out));

	/* Details need their parents first. */
	vec_each(spec, &definite->tables)
		spec->is_skipped |= spec->is_detail || spec->max_rows;
	TRY(rerun(input, &plan->query, definite, &(sink_list){ 0 }, out->tables.items));
	if (plan->defers_details && input->traits.is_alone)
		return NULL;
	for (size_t parent = 0; parent < plan->tables.count; parent++)
		TRY(complete_details(input, plan, parent, out));
	return NULL;
}

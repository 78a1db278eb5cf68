/* Gathers each input's evidence: its tables and their details, its hangs and its other sources. */
#include "analyzer/explain/evidence.h"
#include "analyzer/explain/guide.h"
#include "analyzer/pass/describe.h"
#include "base/units.h"

enum { EXPLAINED_LOCKS = 4 }; /* no fewer than findings_rank() finds notable */

#define LONG_FREEZE_NS (100 * NS_PER_MS)
#define WAIT_LOCK ".wait_lock"

static void source_evidence_free(struct source_evidence *evidence)
{
	for (size_t i = 0; i < EVIDENCE_TABLES; i++)
		rowset_free(&evidence->tables[i]);
	vec_each(blocked, &evidence->blocked)
		blocked_tasks_free(blocked);
	vec_free(&evidence->blocked);
}

void evidence_free(struct evidence *evidence)
{
	vec_each(source, &evidence->sources)
		source_evidence_free(source);
	vec_free(&evidence->sources);
	metadata_free(&evidence->metadata);
	fleet_free(&evidence->fleet);
	*evidence = (struct evidence){ 0 };
}

/*
 * Whether the name is that of the spinlock inside a sleeping lock. A struct may also have a plain
 * spinlock called wait_lock, as in "ld_semaphore.wait_lock".
 */
static bool is_wait_lock(const char *name)
{
	return name && text_ends_with(name, WAIT_LOCK) &&
	       text_matches_any(
		       (const char *const[]){ "*.*.*", "*_*lock.*", "*mutex.*", "*sem.*", NULL },
		       name);
}

/* Adds the rows of each wait_lock to those of its sleeping lock, without the spinlock's type. */
static void fold_wait_locks(struct rowset *table)
{
	const int name = table->is_skipped ? -1 : rowset_field(table, "name");
	size_t kept = 0;

	if (name < 0)
		return;
	for (size_t i = 0; i < table->rows.count; i++) {
		struct row *row = table->rows.items[i];
		struct value cells[MAX_FIELDS];

		if (!is_wait_lock(row->cells[name].text))
			continue;

		const char *inner = row->cells[name].text;
		AUTO_FREE char *outer = mem_copy(inner, strlen(inner) - strlen(WAIT_LOCK));
		for (size_t field = 0; field < table->field_count; field++)
			cells[field] = text_equal(table->fields[field]->key, "type")
					       ? VALUE_UNKNOWN
					       : row->cells[field];
		cells[name] = value_text(outer);
		stats_merge(&rowset_row(table, cells)->stats, &row->stats);
	}
	vec_each(row, &table->rows) {
		if (is_wait_lock((*row)->cells[name].text))
			stats_free(&(*row)->stats);
		else
			table->rows.items[kept++] = *row;
	}
	table->rows.count = kept;
	map_free(&table->index);
}

static void take_tables(struct evidence *evidence, struct result *result, size_t first)
{
	struct source_evidence taken = { result->metadata.source,
					 .is_extra = evidence->sources.count > 0,
					 .busy_ns = result->metadata.account.busy_ns };

	for (size_t i = 0; i < EVIDENCE_TABLES; i++) {
		taken.tables[i] = result->tables.items[first + i];
		result->tables.items[first + i] = (struct rowset){ .is_skipped = true };
		/* A traced wait includes the wait for the lock's wait_lock. Samples do not. */
		if (taken.source->estimated && i != EVIDENCE_INSTANCES)
			fold_wait_locks(&taken.tables[i]);
	}
	vec_push(&evidence->sources, taken);
}

/* Names break ties, as in findings_rank(). */
static int costliest_first(const void *left, const void *right, void *table)
{
	const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
	const int order = compare_u64(cost_of(table, &b->stats), cost_of(table, &a->stats));

	return order ? order : value_compare(a->cells[0], b->cells[0]);
}

/*
 * Gathers the details that were too large, for the locks of the latest source that can become shown
 * findings: those that hang, and the costliest, some of which may be set aside as the recorder's.
 */
static struct error *add_details(struct input *input, const struct plan *asked,
				 struct evidence *evidence)
{
	struct rowset *tables = vec_last(&evidence->sources)->tables,
		      *locks = &tables[EVIDENCE_LOCKS];
	CLEANUP(plan_free) struct plan plan = { asked->query, .asker = asked->asker };
	struct rowset shown = { .keys = locks->keys };
	size_t wanted = max_u64(asked->explained_locks, EXPLAINED_LOCKS);
	bool is_too_large = false;

	for (size_t i = 0; i < EVIDENCE_TABLES; i++)
		is_too_large |= tables[i].is_too_large;
	if (!is_too_large)
		return NULL;
	vec_each(aside, &evidence->metadata.account.aside)
		wanted += aside->cause == CAUSE_RECORDER;
	qsort_r((void *)locks->rows.items, locks->rows.count, sizeof(*locks->rows.items),
		costliest_first, locks);
	vec_each(row, &locks->rows)
		if ((size_t)(row - locks->rows.items) < wanted || stats_rare(&(*row)->stats)->hangs)
			vec_push(&shown.rows, *row);
	evidence_plan(&plan);

	struct error *error = input_rerun_details(input, &plan, &shown, shown.rows.count, tables);
	vec_free(&shown.rows);
	if (evidence->sources.count == 1)
		trace_update_warnings(input->trace, &evidence->metadata);
	return error;
}

/* Hangs and long freezes are rare, and so get a pass of their own. */
static struct error *look_into_hangs(struct input *input, const struct plan *asked,
				     struct source_evidence *evidence)
{
	CLEANUP(plan_free) struct plan plan = { asked->query, .asker = asked->asker };
	CLEANUP(result_free) struct result unused = { 0 };
	unsigned wanted = 0;

	vec_each(row, &evidence->tables[EVIDENCE_LOCKS].rows) {
		const struct stats *stats = &(*row)->stats;

		if (stats_rare(stats)->hangs)
			wanted |= FIND_HANGS;
		if (stats->wait_types & BIT(TYPE_PERCPU_SEM_READ) &&
		    max_u64(stats->waits.max, stats->open_waits.max) >= LONG_FREEZE_NS)
			wanted |= FIND_PERCPU_WRITERS;
	}
	if (!wanted && !evidence->source->lists_tasks)
		return NULL;
	vec_push(&evidence->blocked, { 0 });
	vec_push(&plan.views, evidence->source->lists_tasks
				      ? dumped_hangs_view(vec_last(&evidence->blocked))
				      : hangs_view(vec_last(&evidence->blocked), wanted,
						   input->traits.capabilities));
	return input_run(input, &plan, &unused);
}

/* Whether an earlier source of the recording has all the waits that this one would show. */
static bool is_covered(const struct evidence *evidence, const struct source *source)
{
	vec_each(earlier, &evidence->sources)
		if (!source_added_types(source, earlier->source,
					earlier->tables[EVIDENCE_LOCKS].coverage.capabilities))
			return true;
	return false;
}

/*
 * Whether an earlier source already shows a row of a later source. Tracepoints miss some spinning,
 * so a profile that shows over twice as much is no repeat. The time of futex calls belongs to the
 * locks that those calls name, though the profile knows it only by its caller.
 */
static bool repeats(const struct source_evidence *earlier, const struct source_evidence *later,
		    const struct row *row)
{
	const struct rowset *known = &earlier->tables[EVIDENCE_LOCKS];
	const uint64_t half = cost_of(&later->tables[EVIDENCE_LOCKS], &row->stats) / 2;
	const char *name = row->cells[0].text;

	if (earlier->source->user != is_program_lock(later, row) ||
	    !(known->coverage.capabilities & HAS_WAITS))
		return false;
	if (row->stats.sampled_in == SAMPLED_IN_FUTEX_CALL)
		return half <= cost_of(known, &known->total);
	if (later->source->sleeps_only && earlier->source->all_kernel_locks)
		return !(row->stats.wait_types & source_added_types(later->source, earlier->source,
								    known->coverage.capabilities));
	vec_each(other, &known->rows)
		if (guide_same_lock(name, (*other)->cells[0].text))
			return !later->source->estimated ||
			       half <= cost_of(known, &(*other)->stats);
	return false;
}

static void drop_repeated_locks(struct evidence *evidence)
{
	struct source_evidence *latest = vec_last(&evidence->sources);
	struct rowset *locks = &latest->tables[EVIDENCE_LOCKS];
	size_t kept = 0;

	stats_free(&locks->total);
	locks->total = (struct stats){ 0 };
	vec_each(row, &locks->rows) {
		bool is_repeated = false;

		for (const struct source_evidence *earlier = evidence->sources.items;
		     earlier < latest; earlier++)
			is_repeated |= repeats(earlier, latest, *row);
		/* A futex wait includes no spinning, and no call that wakes or returns at once. */
		if (is_repeated && stats_sample_a_program(&(*row)->stats) &&
		    (*row)->stats.counters[COUNT_SAMPLES] > STRAY_SAMPLES)
			account_set_aside(
				&evidence->metadata.account,
				(struct aside){ CAUSE_OTHER_SOURCE,
						.most.waits.total_ns =
							cost_of(locks, &(*row)->stats),
						.note = "the program's locks took CPU time too" });
		if (is_repeated) {
			stats_free(&(*row)->stats);
			continue;
		}
		stats_merge(&locks->total, &(*row)->stats);
		locks->rows.items[kept++] = *row;
	}
	locks->rows.count = kept;
}

/* `text` is a warning without its file's path. Returns whether there was one. */
static bool forget_warning(struct metadata *metadata, const char *text)
{
	struct strlist all = metadata->warnings;

	metadata->warnings = (struct strlist){ 0 };
	vec_each(line, &all.lines)
		if (!text_ends_with(*line, text))
			strlist_add(&metadata->warnings, "%s", *line);

	const bool found = metadata->warnings.lines.count < all.lines.count;
	strlist_free(&all);
	return found;
}

static void forget_empty_filters(struct metadata *metadata)
{
	vec_each(empty, &metadata->empty_filters)
		forget_warning(metadata, empty->reason);
	metadata->empty_filters.count = 0;
}

/* A recording's sources share its symbols, so the list of files without any grows with each. */
static void renew_symbol_warnings(struct trace *trace, const struct strlist *before,
				  struct metadata *metadata)
{
	const struct strlist *now = symbols_warnings(trace->symbols, true);
	bool was_outdated = false;

	vec_each(old, &before->lines) {
		bool still_holds = false;

		vec_each(line, &now->lines)
			still_holds |= text_equal(*line, *old);
		was_outdated |= !still_holds && forget_warning(metadata, *old);
	}
	vec_each(line, &now->lines)
		if (was_outdated)
			strlist_add(&metadata->warnings, "%s: %s", trace->info->path, *line);
}

/* Reads a recording again for another source, or leaves that out with a warning. */
static struct error *add_source(struct input *first, const struct plan *asked,
				const struct source *source, struct evidence *evidence)
{
	CLEANUP(plan_free)
	struct plan plan = { asked->query, asked->asker, HAS_LOCKS,
			     .defers_details = asked->defers_details,
			     .explained_locks = asked->explained_locks };
	CLEANUP(input_close) struct input *input = NULL;
	CLEANUP(result_free) struct result result = { 0 };
	CLEANUP(strlist_free) struct strlist before = { 0 };

	strlist_add_all(&before, symbols_warnings(first->trace->symbols, true));
	evidence_plan(&plan);
	TRY(input_open_source(first, source, &plan, &input));

	struct error *error = input_run(input, &plan, &result);
	if (error) {
		strlist_add(&evidence->metadata.warnings, "%s (its %s events are left out)",
			    error->message, source->name);
		account_doubt(&evidence->metadata.account, CAUSE_OTHER_SOURCE);
		error_free(error);
		return NULL;
	}
	/* A filter that this source can serve is no mistake. */
	if (!result.metadata.empty_filters.count && result.tables.items->rows.count)
		forget_empty_filters(&evidence->metadata);

	/* Only the best source of the kernel's locks, or of the program's, adds doubts. */
	bool is_best = true;
	vec_each(earlier, &evidence->sources)
		is_best &= earlier->source->user != source->user;
	if (is_best) {
		result.metadata.account.unseen_types = 0;
		result.metadata.account.quiet_ns = 0;
		account_merge(&evidence->metadata.account, &result.metadata.account);
		if (!result.metadata.empty_filters.count)
			strlist_add_all(&evidence->metadata.warnings, &result.metadata.warnings);
		renew_symbol_warnings(input->trace, &before, &evidence->metadata);
	}
	take_tables(evidence, &result, 0);
	drop_repeated_locks(evidence);
	TRY(add_details(input, &plan, evidence));
	return look_into_hangs(input, &plan, vec_last(&evidence->sources));
}

/* Takes a result's tables. A recording is read again for its hangs and its other sources. */
static struct error *take_from_input(struct input *input, const struct plan *plan,
				     struct result *result, size_t first, struct evidence *out)
{
	metadata_merge(&out->metadata, &result->metadata);
	take_tables(out, result, first);
	if (!input || !input->trace)
		return NULL;

	const struct recording_info *info = input->trace->info;
	if (info->has_wall_clock && info->first_time)
		out->start_ns = info->first_time + (uint64_t)info->wall_offset;
	TRY(add_details(input, plan, out));
	TRY(look_into_hangs(input, plan, vec_last(&out->sources)));
	for (unsigned i = 0; sources[i] && !plan->query.match.source; i++)
		if (result->metadata.other_sources & BIT(i) && !is_covered(out, sources[i]))
			TRY(add_source(input, plan, sources[i], out));
	return NULL;
}

struct error *evidence_take(struct inputs *inputs, const struct plan *plan, struct result *result,
			    size_t first, struct evidence *out)
{
	return take_from_input(inputs->lone, plan, result, first, out);
}

static void merge_source(struct evidence *into, struct source_evidence *from)
{
	vec_each(known, &into->sources) {
		if (known->source != from->source)
			continue;
		known->is_extra &= from->is_extra;
		known->busy_ns = add_u64(known->busy_ns, from->busy_ns);
		evidence_tables_merge(known->tables, from->tables);
		vec_each(blocked, &from->blocked)
			vec_push(&known->blocked, *blocked);
		from->blocked.count = 0;
		return;
	}
	vec_push(&into->sources, *from);
	*from = (struct source_evidence){ 0 };
}

struct gathering {
	struct evidence *each; /* by input, until added to the sum */
	struct evidence *sum;
};

/* `recipe hang` collects both stacks and a recording. The stacks stand even if that is unusable. */
static void add_recording_beside(const struct input *dump, const struct plan *plan,
				 struct evidence *out)
{
	CLEANUP(input_close) struct input *input = NULL;
	CLEANUP(result_free) struct result result = { 0 };
	struct error *error = input_open(&dump->beside, plan, true, &input);

	error = error ? error : input_run(input, plan, &result);
	error = error ? error : take_from_input(input, plan, &result, 0, out);
	if (error) {
		strlist_add(&out->metadata.warnings, "%s (left out)", error->message);
		error_free(error);
	}
}

static struct error *examine(void *context, size_t index, struct input *input,
			     const struct plan *plan, struct result *out)
{
	struct evidence *evidence = &((struct gathering *)context)->each[index];

	TRY(input_run(input, plan, out));
	if (input->beside.path)
		add_recording_beside(input, plan, evidence);
	return take_from_input(input, plan, out, 0, evidence);
}

static struct error *add_to_sum(void *context, size_t index, struct result *result)
{
	const struct gathering *gathering = context;
	struct evidence *sum = gathering->sum, *next = &gathering->each[index];

	sum->start_ns = sum->sources.count ? 0 : next->start_ns;
	fleet_add(&sum->fleet, result->path, next);
	metadata_merge(&sum->metadata, &next->metadata);
	vec_each(source, &next->sources)
		merge_source(sum, source);
	evidence_free(next);
	return NULL;
}

struct error *evidence_gather(struct inputs *inputs, const struct plan *asked, struct evidence *out)
{
	CLEANUP(plan_free)
	struct plan plan = { asked->query, asked->asker, .capabilities = HAS_LOCKS };
	AUTO_FREE struct evidence *each = mem_alloc(inputs->list.count, sizeof(*each));

	plan.defers_details = inputs->list.count == 1;
	plan.explained_locks = asked->explained_locks;
	evidence_plan(&plan);

	struct error *error =
		query_examine(inputs, &plan, examine, add_to_sum, &(struct gathering){ each, out });
	for (size_t i = 0; i < inputs->list.count; i++)
		evidence_free(&each[i]);
	strlist_add_all(&out->metadata.warnings, &inputs->left_out);
	/* -E 0 on a big host looks up thousands of names among millions of rows. */
	vec_each(source, &out->sources) {
		rowset_sort_by_name(&source->tables[EVIDENCE_WAITERS]);
		rowset_sort_by_name(&source->tables[EVIDENCE_HOLDERS]);
		rowset_sort_by_name(&source->tables[EVIDENCE_STEPS]);
	}
	return error;
}

#include "analyzer/explain/evidence.h"

#include "analyzer/explain/guide.h"
#include "analyzer/pass/describe.h"

#include "base/units.h"

enum {
	TOP_INSTANCES = 200,
	/* Above so many rows, details are gathered in a later pass, for only the costliest locks.
	 */
	MAX_DETAIL_ROWS = 20000,
	EXPLAINED_LOCKS = 4, /* no fewer than findings_rank() finds notable */
};

/*
 * The outer caller and the entry in one key, which saves a look-up for each wait. Its fields are
 * named like those of a summary, so that the tables of both merge.
 */
static uint64_t place_id(struct trace *trace, UNUSED const struct interval *interval,
			 const struct task_ref *who)
{
	if (!who)
		return 0;
	return (uint64_t)stack_outer_caller(who->stack) << 32 |
	       (trace->source->user ? 0
				    : kernel_stack_entry(&trace->stacks, who->stack, who->context));
}

static void describe_place(struct trace *trace, uint64_t id, struct arena *arena,
			   struct value *cells)
{
	cells[0] = value_copy(arena, value_text(trace_name(trace, (uint32_t)(id >> 32))));
	cells[1] = value_copy(arena, value_text(trace_name(trace, (uint32_t)id)));
}

static uint64_t function_id(struct trace *trace, UNUSED const struct interval *interval,
			    const struct task_ref *who)
{
	return who->stack && !trace->source->user ? who->stack->program_function : 0;
}

/*
 * The cgroup and the comm. perf names no threads in the later pieces of a recording, so such a
 * holder goes by its tid.
 */
static uint64_t holder_comm_id(UNUSED struct trace *trace, UNUSED const struct interval *interval,
			       const struct task_ref *who)
{
	if (!who)
		return 0;
	return (uint64_t)who->cgroup << 33 |
	       (who->comm || !who->task ? who->comm : BIT(32) | who->task->tid);
}

static void describe_name(struct trace *trace, uint64_t id, struct arena *arena,
			  struct value *cells)
{
	cells[0] = value_copy(arena, value_text(trace_name(trace, (uint32_t)id)));
}

static void describe_holder_comm(struct trace *trace, uint64_t id, struct arena *arena,
				 struct value *cells)
{
	if (id & BIT(32))
		cells[0] = value_text(arena_printf(arena, "[tid %u]", (uint32_t)id));
	else
		describe_name(trace, id, arena, cells);
	describe_name(trace, id >> 33, arena, cells + 1);
}

/* clang-format off */
#define FIELD(key) { key, NULL, FIELD_NAME, FIELD_IDENTIFIES }
static const struct key place_key = {
	"place", NULL, { FIELD("outer_caller"), FIELD("entry") },
	KEY_OF_COMM, 0, NEED_STACKS, place_id, describe_place };
static const struct key function_key = {
	"program-function", NULL, { FIELD("function") },
	KEY_OF_COMM, 0, NEED_STACKS | NEED_USER_FRAMES, function_id, describe_name };
static const struct key holder_place_key = {
	"holder-place", NULL, { FIELD("outer_holder"), FIELD("holder_via") },
	KEY_OF_HOLDER, HAS_HOLDERS, NEED_HOLDERS | NEED_HOLDER_STACKS, place_id, describe_place };
static const struct key holder_comm_key = {
	"holder-comm", NULL, { FIELD("holder_comm"), FIELD("holder_cgroup") },
	KEY_OF_HOLDER, HAS_HOLDERS, NEED_HOLDERS | NEED_HOLDER_COMMS,
	holder_comm_id, describe_holder_comm };
/* clang-format on */

/* The keys of a recording's waiters or holders. */
static struct key_list task_keys(enum evidence_table table)
{
	const bool holds = table == EVIDENCE_HOLDERS;
	struct key_list list = key_list_of(holds ? "name,holder-function,reason,"
						   "where,holder-entry,priority,starved"
						 : "name,comm,cgroup,type,mode");

	list.items[list.count++] = holds ? &holder_comm_key : &function_key;
	list.items[list.count++] = holds ? &holder_place_key : &place_key;
	return list;
}

static struct table_request waits_by(const char *names)
{
	return (struct table_request){ { .keys = key_list_of(names), .skips_holds = true },
				       .key_choice = KEYS_SERVED };
}

void evidence_plan(struct plan *plan)
{
	const size_t first = plan->tables.count;
	struct table_request tables[EVIDENCE_TABLES] = {
		[EVIDENCE_LOCKS] = { { .keys = key_list_of("name") },
				     .measures = measure_list_of(EVIDENCE_MEASURES) },
		[EVIDENCE_WAITERS] = waits_by("name,comm,cgroup,entry,mode,type,outer-caller"),
		[EVIDENCE_HOLDERS] = waits_by("name,outer-holder,reason"),
		[EVIDENCE_INSTANCES] = waits_by("lock"),
		[EVIDENCE_STEPS] = waits_by("name,time"),
	};

	tables[EVIDENCE_WAITERS].keys_of_events = task_keys(EVIDENCE_WAITERS);
	tables[EVIDENCE_HOLDERS].keys_of_events = task_keys(EVIDENCE_HOLDERS);
	plan->has_evidence = true;
	tables[EVIDENCE_HOLDERS].spec.needs = NEED_USER_FRAMES;
	tables[EVIDENCE_HOLDERS].spec.skips_total = tables[EVIDENCE_STEPS].spec.skips_total = true;
	tables[EVIDENCE_INSTANCES].spec.top = TOP_INSTANCES;
	tables[EVIDENCE_INSTANCES].needs_events = tables[EVIDENCE_STEPS].needs_events = true;
	for (size_t i = 0; i < EVIDENCE_TABLES; i++) {
		struct table_spec *spec = &tables[i].spec;

		spec->is_detail = i != EVIDENCE_LOCKS && plan->explained_locks != SIZE_MAX;
		if (spec->is_detail && i != EVIDENCE_INSTANCES) {
			spec->max_rows = MAX_DETAIL_ROWS;
			spec->parent_keys = 1;
		}
		spec->parent_table = first;
		vec_push(&plan->tables, tables[i]);
	}
}

/* A summary's table has only some of a recording's fields. */
static void merge_tasks(struct rowset *into, const struct rowset *from, struct key_list by)
{
	if (!key_list_equal(&into->keys, &by)) {
		struct rowset coarser = *into;

		rowset_init(into, &by);
		into->coverage = coarser.coverage;
		rowset_regroup(into, &coarser, NULL, NULL);
		rowset_free(&coarser);
	}
	into->has_one_boot = false;
	into->coverage.capabilities &= from->coverage.capabilities;
	rowset_regroup(into, from, NULL, NULL);
}

void evidence_tables_merge(struct rowset into[EVIDENCE_TABLES],
			   const struct rowset from[EVIDENCE_TABLES])
{
	rowset_merge(&into[EVIDENCE_LOCKS], &from[EVIDENCE_LOCKS]);
	for (enum evidence_table i = EVIDENCE_WAITERS; i < EVIDENCE_TABLES; i++) {
		if (i < EVIDENCE_INSTANCES && !into[i].is_skipped && !from[i].is_skipped) {
			merge_tasks(&into[i], &from[i], task_keys(i));
			continue;
		}
		rowset_free(&into[i]);
		into[i].is_skipped = true;
	}
}

bool cost_is_time(const struct rowset *table)
{
	uint32_t has = table->coverage.capabilities;

	return has & HAS_TIME && has & (HAS_WAITS | HAS_SPIN);
}

uint64_t cost_of(const struct rowset *table, const struct stats *stats)
{
	if (!cost_is_time(table))
		return stats->waits.count + stats->open_waits.count +
		       stats->counters[COUNT_SAMPLES];
	return max_u64(add_u64(stats->waits.total, stats->open_waits.total),
		       table->coverage.capabilities & HAS_WAITS ? 0
								: stats->counters[COUNT_SPIN_NS]);
}

struct value cell_of(const struct rowset *table, const struct row *row, const char *field)
{
	int position = rowset_field(table, field);

	return position < 0 ? VALUE_UNKNOWN : row->cells[position];
}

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
 * so a profile that shows over twice as much is no repeat.
 */
static bool repeats(const struct source_evidence *earlier, const struct source_evidence *later,
		    const struct row *row)
{
	const struct rowset *known = &earlier->tables[EVIDENCE_LOCKS];
	const char *name = row->cells[0].text;

	if (earlier->source->user != later->source->user ||
	    !(known->coverage.capabilities & HAS_WAITS))
		return false;
	if (later->source->sleeps_only && earlier->source->all_kernel_locks)
		return !(row->stats.wait_types & source_added_types(later->source, earlier->source,
								    known->coverage.capabilities));
	vec_each(other, &known->rows)
		if (guide_same_lock(name, (*other)->cells[0].text))
			return !later->source->estimated ||
			       cost_of(&later->tables[EVIDENCE_LOCKS], &row->stats) / 2 <=
				       cost_of(known, &(*other)->stats);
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
		if (is_repeated) {
			stats_free(&(*row)->stats);
			continue;
		}
		stats_merge(&locks->total, &(*row)->stats);
		locks->rows.items[kept++] = *row;
	}
	locks->rows.count = kept;
}

static void forget_empty_filters(struct metadata *metadata)
{
	struct strlist kept = { 0 };

	vec_each(line, &metadata->warnings.lines) {
		bool is_of_filter = false;

		vec_each(empty, &metadata->empty_filters)
			is_of_filter |= text_ends_with(*line, empty->reason);
		if (!is_of_filter)
			strlist_add(&kept, "%s", *line);
	}
	strlist_free(&metadata->warnings);
	metadata->warnings = kept;
	metadata->empty_filters.count = 0;
}

/*
 * Reads a recording again for another source. If that fails, the source is left out with a warning.
 */
static struct error *add_source(struct input *first, const struct plan *asked,
				const struct source *source, struct evidence *evidence)
{
	CLEANUP(plan_free)
	struct plan plan = { asked->query, asked->asker, HAS_LOCKS,
			     .defers_details = asked->defers_details,
			     .explained_locks = asked->explained_locks };
	CLEANUP(input_close) struct input *input = NULL;
	CLEANUP(result_free) struct result result = { 0 };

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

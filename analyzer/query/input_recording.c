/*
 * A recording as an input: each plan is a pass over its events.
 *
 * This is also the one place that reruns a table which outgrew its row limit, and so gave up with
 * `is_too_large`. There are three cases:
 * - A table by name keeps locks apart until the end of the first pass settles their names. The
 *   rerun groups by name from the start.
 * - A summary that is still too large then has its smaller thread names folded.
 * - The details of `explain` and the page are rerun for only the rows that are shown.
 *
 * So a small recording takes one pass. On a big host the details give up within moments, and the
 * pass starts again without them, to rank the locks first.
 */
#include "analyzer/query/run.h"
#include "analyzer/sources/sources.h"
#include "analyzer/summary/summary.h"
#include "analyzer/table/aggregate.h"

struct open_recording {
	struct input input;
	struct trace trace;
	bool is_borrowed; /* the recording and its symbols belong to another input */
};

static struct error *start_trace(struct input *input, const struct source *source,
				 const struct plan *plan, const char *catalogue)
{
	struct trace *trace = input->trace;
	struct stack_options stack = plan->query.match.stack;

	trace->source = input->traits.source = source;
	trace->capabilities = input->traits.capabilities =
		source_capabilities(trace->info, source) | HAS_OUTER_CALLERS |
		(source && source->user ? 0U : HAS_ENTRIES);
	input->traits.trace = trace;
	input->traits.warnings = &trace->warnings;
	stack.user_frames = plan_needs_user_frames(plan) || trace->capabilities & HAS_USER_LOCKS;
	trace->programs_in_passing = !plan_needs_user_frames(plan) || plan->has_evidence;
	trace_init(trace, &stack);
	trace->locks.catalogue_path = catalogue;
	return locks_open_catalogue(&trace->locks);
}

static struct error *open_recording(struct input *input, struct input_file *file,
				    const struct input_options *options, const struct plan *plan)
{
	struct trace *trace = input->trace =
		&CONTAINER_OF(input, struct open_recording, input)->trace;
	const struct match_options *match = &plan->query.match;
	struct recording_options reading = options->recording;

	reading.user_frames = plan_needs_user_frames(plan);
	if (file->content == CONTENT_TASK_DUMP) {
		input->beside = *options;
		input->beside.path = input_file_beside(file, "perf.data");
	}
	TRY(input_file_index(file, &reading, &trace->recording));
	trace->info = recording_info(trace->recording);
	TRY(symbols_open(&trace->info->machine, options->path, &options->symbols, &trace->symbols));
	TRY(probe_check(trace->info, &reading.probes, &trace->warnings));

	const struct source *source = source_choose(trace->info, match->source);
	if (match->source && !source)
		return source_missing(trace->info, match->source);
	return start_trace(input, source, plan, options->catalogue);
}

struct error *input_open_source(struct input *recording, const struct source *source,
				const struct plan *plan, struct input **out)
{
	struct open_recording *other = NEW(struct open_recording);
	const struct trace *first = recording->trace;

	other->is_borrowed = true;
	other->input = *recording;
	other->input.trace = &other->trace;
	other->input.beside.path = NULL;
	other->trace = (struct trace){ .recording = first->recording,
				       .info = first->info,
				       .symbols = first->symbols };
	*out = &other->input;
	return start_trace(*out, source, plan, first->locks.catalogue_path);
}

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

/* Rebuilds those `tables` of `definite` that are too large. */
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
		spec.takes_wait_sums = spec.takes_hold_sums = false; /* so many rows share none */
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

struct error *input_rerun_details(struct input *input, const struct plan *plan,
				  const struct rowset *parent, size_t rows, struct rowset *tables)
{
	CLEANUP(input_plan_free) struct input_plan definite = { 0 };
	struct focus focus = { .sink = { .begin = focus_begin } };
	AUTO_VEC sink_list views = { 0 };
	const bool is_by_name = parent->keys.count && parent->keys.items[0]->traits & KEY_NAME;

	if (!input || !input->trace)
		return NULL;
	TRY(plan_for_input(plan, &input->traits, &definite));
	vec_each(spec, &definite.tables) {
		spec->max_rows = 0;
		spec->parent = spec->parent_keys ? parent : NULL;
		spec->parent_rows = rows;
	}
	focus.locks = &input->trace->locks;
	for (size_t i = 0; is_by_name && i < rows; i++)
		map_put_number(&focus.names, aggregate_first_id(parent->rows.items[i]), 1);
	if (is_by_name)
		vec_push(&views, &focus.sink);

	struct error *error = rerun(input, &plan->query, &definite, &views, tables);
	map_free(&focus.names);
	return error;
}

enum { KEPT_COMMS = 16 };

struct comm_load {
	uint32_t comm;
	bool hangs;
	struct loads loads;
};

/* A sink that computes what loads_of() would give for each comm's rows of a summary. */
struct comm_loads {
	struct sink sink;
	struct time_span window;
	VEC(struct comm_load) by_comm;
};

static struct error *comm_loads_begin(struct sink *sink, struct pass *pass)
{
	CONTAINER_OF(sink, struct comm_loads, sink)->window = pass->window;
	return NULL;
}

static void comm_loads_add(struct sink *sink, const struct interval *interval)
{
	struct comm_loads *all = CONTAINER_OF(sink, struct comm_loads, sink);
	const uint64_t inside = span_clip(all->window, interval->start, interval->end);
	struct loads added = { .waits = { 1, inside, interval_length(interval) } };

	if (interval->kind == INTERVAL_HOLD)
		added = (struct loads){ .holds = added.waits };
	else if (interval->kind == INTERVAL_SPIN_SAMPLE)
		added.waits.total_ns = interval->spin_ns;
	else if (interval->kind == INTERVAL_WAIT)
		added.waits.count = max_u64(interval->blame_count, 1); /* a row for each holder */
	vec_extend(&all->by_comm, (size_t)interval->who.comm + 1);

	struct comm_load *own = &all->by_comm.items[interval->who.comm];
	*own = (struct comm_load){ interval->who.comm, own->hangs || interval->is_hang,
				   loads_sum(own->loads, added) };
}

static void comm_loads_free(struct comm_loads *all)
{
	vec_free(&all->by_comm);
}

/* Comm ids depend on the timing of worker threads, so the text breaks a tie. */
static int heaviest_first(const void *left, const void *right, void *trace)
{
	const struct comm_load *a = left, *b = right;
	int order = b->hangs - a->hangs;

	order = order ? order : compare_u64(b->loads.waits.total_ns, a->loads.waits.total_ns);
	order = order ? order : compare_u64(b->loads.holds.total_ns, a->loads.holds.total_ns);
	return order ? order : strcmp(trace_name(trace, a->comm), trace_name(trace, b->comm));
}

static void fold_small_comms(struct trace *trace, struct comm_loads *all, struct folding *folding)
{
	struct comm_load *comms = all->by_comm.items;
	const uint32_t mark = intern_text(trace->locks.names, FOLDED_MARK)->id;
	size_t count = 0;

	vec_extend(&trace->shown_comms, all->by_comm.count);
	vec_each(own, &all->by_comm)
		if (own->comm)
			comms[count++] = *own;
	if (count <= KEPT_COMMS)
		return;
	qsort_r(comms, count, sizeof(*comms), heaviest_first, trace);
	for (size_t i = KEPT_COMMS; i < count; i++) {
		trace->shown_comms.items[comms[i].comm] = mark;
		folding->any[FOLDED_COMM] = loads_max(folding->any[FOLDED_COMM], comms[i].loads);
	}
	folding->keys |= 1U << FOLDED_COMM;
}

/* A summary's tables must agree on what is folded, so a rerun rebuilds all of them. */
static void mark_all_too_large(const struct input_plan *definite, struct result *summary)
{
	for (size_t i = 0; i < definite->tables.count; i++)
		reset_table(&summary->tables.items[i], &definite->tables.items[i], true);
}

/*
 * On a big host, thread names times callers times holders can give a row for each wait. Saving
 * would fold the smaller thread names anyway, so fold them before the rows are made.
 */
static struct error *rerun_summary(struct input *input, const struct query *query,
				   struct input_plan *definite, struct result *summary)
{
	CLEANUP(comm_loads_free)
	struct comm_loads comms = { .sink = { .begin = comm_loads_begin,
					      .interval = comm_loads_add,
					      .discarded = comm_loads_add } };
	CLEANUP(metadata_free) struct metadata unused = { 0 };
	AUTO_VEC sink_list views = { 0 }, none = { 0 };
	const bool is_abandoned = !summary->metadata.recordings.count;

	vec_push(&views, &comms.sink);
	if (is_abandoned)
		TRY(pass_run(input->trace, query, definite->needs, &views, &summary->metadata));

	/* Now that the names are settled, the rows may fit without folding. */
	mark_all_too_large(definite, summary);
	TRY(rerun(input, query, definite, &none, summary->tables.items));
	if (!any_is_too_large(definite, summary->tables.items))
		return NULL;
	if (!is_abandoned)
		TRY(pass_run(input->trace, query, definite->needs, &views, &unused));
	fold_small_comms(input->trace, &comms, &summary->metadata.folding);
	mark_all_too_large(definite, summary);
	vec_each(spec, &definite->tables)
		spec->max_rows = 0;

	struct error *error = rerun(input, query, definite, &none, summary->tables.items);
	vec_free(&input->trace->shown_comms);
	return error;
}

static uint64_t is_of_program(UNUSED struct trace *trace, const struct interval *interval,
			      UNUSED const struct task_ref *who)
{
	return interval->lock->user;
}

static void describe_side(UNUSED struct trace *trace, uint64_t id, UNUSED struct arena *arena,
			  struct value *cells)
{
	cells[0] = value_text(id ? "program" : NULL);
}

/* Only a profile has locks of both the kernel and programs. */
static const struct key side_key = { "side",
				     .fields = { { "side", NULL, FIELD_NAME, FIELD_IDENTIFIES } },
				     .id = is_of_program, .describe = describe_side };

/*
 * Sets aside a profile's spinning, unless it is a few stray samples. Tracepoints miss some of the
 * kernel's, so as in `explain` that counts if it is over twice the waiting that they show.
 */
static void set_samples_aside(const struct rowset *table, uint64_t traced_ns,
			      struct account *account)
{
	const int side = rowset_field(table, "side"), type = rowset_field(table, "type");
	struct loads sums[2] = { 0 }; /* the kernel's and the programs' */

	vec_each(row, &table->rows) {
		struct loads *sum = &sums[(*row)->cells[side].text != NULL];

		*sum = loads_sum(*sum, loads_of(&(*row)->stats));
	}
	vec_each(row, &table->rows) {
		const struct value *cells = (*row)->cells;
		const struct load all = sums[cells[side].text != NULL].waits;
		const enum lock_type spun_on = lock_type_named(cells[type].text);
		struct load most = loads_of(&(*row)->stats).waits;

		/* All samples on a spinlock may be of one wait. Other waiters soon sleep. */
		most.max_ns = spun_on == TYPE_SPINLOCK ? most.total_ns : 0;
		if (all.count > STRAY_SAMPLES && (cells[side].text || all.total_ns / 2 > traced_ns))
			account_set_aside(account, (struct aside){ CAUSE_OTHER_SOURCE,
								   { most, most },
								   "its profile shows spinning too",
								   cells[0].text,
								   spun_on ? 1U << spun_on : 0 });
	}
}

/*
 * Sets aside the rows of these types that a pass with another source gives. As in `explain`, only
 * the best source of the kernel's locks or of the program's adds doubts without a bound.
 */
static struct error *set_source_aside(struct input *first, const struct query *query,
				      const struct source *source, uint32_t types, bool is_best,
				      struct metadata *metadata)
{
	struct account *account = &metadata->account;
	struct key_list by = key_list_of(source->estimated ? "name,type" : "name");
	CLEANUP(plan_free) struct plan plan = { *query, "a gate", .capabilities = HAS_LOCKS };
	CLEANUP(input_close) struct input *input = NULL;
	CLEANUP(result_free) struct result result = { 0 };
	AUTO_FREE char *note = mem_printf("its %s events show waiting too", source->name);
	const uint64_t blind_spots = BIT(CAUSE_RUNTIME) | BIT(CAUSE_UNSEEN_TASKS) | BIT(CAUSE_IDLE);

	if (source->estimated)
		by.items[by.count++] = &side_key;
	vec_push(&plan.tables, { .spec.keys = by });
	TRY(input_open_source(first, source, &plan, &input));
	TRY(input_run(input, &plan, &result));
	if (source->estimated) {
		set_samples_aside(
			result.tables.items,
			first->trace->source->all_kernel_locks ? metadata->quality.kept_wait_ns : 0,
			account);
		return NULL;
	}
	vec_each(unseen, &result.metadata.account.aside) {
		struct aside aside = *unseen;

		aside.note = aside.note ? aside.note : causes[aside.cause].what;
		aside.types = aside.types ? aside.types : source_types(source);
		aside.cause = CAUSE_OTHER_SOURCE;
		if (source->user && BIT(unseen->cause) & blind_spots)
			account_set_aside(account, aside);
	}
	vec_each(row, &result.tables.items->rows) {
		const struct stats *stats = &(*row)->stats;
		const char *name = (*row)->cells[0].text;
		struct loads most = loads_of(stats);

		if (loads_are_empty(most) || (stats->wait_types && !(stats->wait_types & types)) ||
		    (name && text_equal(name, first->trace->source->only_lock)))
			continue;
		/* Where holds are not recorded, the waits show them. */
		most = loads_max(most, (struct loads){ .holds = most.waits });
		if (!most.holds.total_ns && is_best)
			most = UNBOUNDED;
		account_set_aside(account, (struct aside){ CAUSE_OTHER_SOURCE, most, note, name,
							   stats->wait_types });
	}
	return NULL;
}

/* A gate's tables have one source. Unless --source chose it, the others must not hide a failure. */
static void set_other_sources_aside(struct input *input, const struct query *query,
				    struct metadata *metadata)
{
	enum { MAX_NAMED_LOCKS = 16 };
	const struct source *first = input->trace->source;
	bool has_other_side = false;

	for (unsigned i = 0; sources[i] && !query->match.source; i++) {
		const struct source *source = sources[i];
		const uint32_t types =
			source_added_types(source, first, input->traits.capabilities);

		/* The first pass may have counted the sleeps. */
		if (!(metadata->other_sources & BIT(i)) || !types ||
		    (source->user && has_other_side) ||
		    (source->sleeps_only && metadata->quality.knows_untraced &&
		     !metadata->quality.untraced_wait_ns))
			continue;

		const bool is_best = source->user != first->user && !has_other_side;
		struct error *error =
			set_source_aside(input, query, source, types, is_best, metadata);

		has_other_side |= is_best;
		if (error)
			account_set_aside(&metadata->account,
					  (struct aside){ CAUSE_OTHER_SOURCE, UNBOUNDED,
							  .note = "the filters cannot be applied "
								  "to another of its sources" });
		error_free(error);
	}
	account_trim(&metadata->account, MAX_NAMED_LOCKS);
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

static struct error *run(struct input *input, const struct plan *plan, struct input_plan *definite,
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
	if (definite->needs & NEED_DISCARDED)
		set_other_sources_aside(input, &plan->query, &out->metadata);

	/* Details wait for input_rerun_details(). */
	vec_each(spec, &definite->tables)
		spec->is_skipped |= spec->is_detail || spec->max_rows;
	return rerun(input, &plan->query, definite, &(sink_list){ 0 }, out->tables.items);
}

static void close_recording(struct input *input)
{
	trace_free(input->trace);
	if (CONTAINER_OF(input, struct open_recording, input)->is_borrowed)
		return;
	symbols_close(input->trace->symbols);
	recording_close(input->trace->recording);
}

const struct input_kind recording_input = {
	.size = sizeof(struct open_recording),
	.open = open_recording,
	.run = run,
	.close = close_recording,
};

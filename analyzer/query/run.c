/* Opens inputs of any kind, runs a plan on each, and sums the results. */
#include "analyzer/query/run.h"

#include <pthread.h>
#include <sys/stat.h>

#include "analyzer/summary/summary.h"
#include "base/parallel.h"

static const struct input_kind *kind_of(enum content content)
{
	static const struct input_kind *const kinds[] = { &summary_input, &lock_stat_input };

	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (kinds[i]->contents & BIT(content))
			return kinds[i];
	return &recording_input;
}

struct error *input_open(const struct input_options *options, const struct plan *plan,
			 bool is_alone, struct input **out)
{
	CLEANUP(input_file_close) struct input_file *file = NULL;

	memory_note("%s: out of memory while opening it", options->path);
	TRY(input_file_open(options->path, &options->recording, &file));

	const struct input_kind *kind = kind_of(file->content);
	const bool only_describes = !plan->capabilities && !plan->tables.count;

	if (kind->noun && (plan->needs_events || plan->views.count) &&
	    !(kind->has_info && only_describes))
		return error_hint(error_new("%s: is %s, and this needs the events of a recording",
					    options->path, kind->noun),
				  "%s", kind->hint);

	CLEANUP(input_close) struct input *input = mem_alloc(1, kind->size);
	input->kind = kind;
	input->sums.path = options->path;
	input->traits = (struct input_traits){ .path = options->path,
					       .is_alone = is_alone,
					       .warnings = &input->remarks.warnings };
	TRY(input->kind->open(input, file, options, plan));
	*out = input;
	input = NULL;
	return NULL;
}

void input_close(struct input **input)
{
	if (!*input)
		return;
	if ((*input)->kind->close)
		(*input)->kind->close(*input);
	free((char *)(*input)->beside.path);
	result_free(&(*input)->sums);
	metadata_free(&(*input)->remarks);
	strlist_free(&(*input)->lost);
	free(*input);
	*input = NULL;
}

/* A lock_stat or an older summary has no stacks: its direct callers stand for the outer ones. */
static struct error *run_without_stacks(struct input *input, const struct plan *plan,
					struct input_plan *definite, struct result *out)
{
	AUTO_VEC VEC(struct key_list) asked = { 0 };

	vec_each(spec, &definite->tables) {
		vec_push(&asked, spec->keys);
		spec->keys = key_list_direct(spec->keys);
	}
	TRY(input->kind->run(input, plan, definite, out));
	for (size_t i = 0; i < asked.count; i++) {
		struct rowset *table = &out->tables.items[i];
		size_t field = 0;

		for (size_t n = 0; !table->is_skipped && n < asked.items[i].count; n++) {
			const struct key *key = table->keys.items[n] = asked.items[i].items[n];

			table->fields[field] = key->fields;
			vec_each(row, &table->rows)
				if (i == 0 && key != key_direct(key) &&
				    kernel_function_is((*row)->cells[field].text, FN_WRAPPER)) {
					strlist_add(&input->remarks.warnings,
						    "keeps no stacks, so some callers are lock "
						    "wrappers");
					break;
				}
			field += key_field_count(key);
		}
	}
	return NULL;
}

struct error *input_run(struct input *input, const struct plan *plan, struct result *out)
{
	CLEANUP(input_plan_free) struct input_plan definite = { 0 };

	if (plan->capabilities & HAS_LOCKS && !input->traits.source)
		return source_missing(input->trace->info, NULL);
	TRY(plan_for_input(plan, &input->traits, &definite));
	out->path = input->traits.path;
	vec_extend(&out->tables, definite.tables.count);
	for (size_t i = 0; i < definite.tables.count; i++)
		out->tables.items[i].is_skipped = definite.tables.items[i].is_skipped;
	TRY(input->traits.capabilities & HAS_OUTER_CALLERS
		    ? input->kind->run(input, plan, &definite, out)
		    : run_without_stacks(input, plan, &definite, out));
	filters_describe(&plan->query.filters, &out->metadata.filters);
	vec_each(empty, &input->remarks.empty_filters)
		metadata_add_empty_filter(&out->metadata, *empty);
	vec_each(line, &input->remarks.warnings.lines)
		strlist_add(&out->metadata.warnings, "%s: %s", out->path, *line);
	return NULL;
}

void inputs_free(struct inputs *inputs)
{
	input_close(&inputs->lone);
	vec_free(&inputs->list);
	strlist_free(&inputs->left_out);
	strlist_free(&inputs->cgroups);
}

/* Inputs finish in any order; a result waits here until those before it are visited. */
struct finished_input {
	struct result *result;
	struct error *error;
	struct strlist lost;
};

struct input_batch {
	struct inputs *inputs;
	const struct plan *plan;
	input_examiner *examine; /* or NULL */
	result_visitor *visit;
	void *context;

	pthread_mutex_t lock;
	struct finished_input *finished;
	size_t visited, used;
	MAP(const char) summaries; /* the paths of those visited, by content and side */
};

static void leave_out(struct inputs *inputs, struct error *error)
{
	strlist_add(&inputs->left_out, "%s (left out)", error->message);
	inputs->report_error(inputs, error);
}

static void leave_parts_out(struct inputs *inputs, struct strlist *lost)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): input_open() set it, or failed */
	vec_each(line, &lost->lines)
		leave_out(inputs, error_new("%s", *line));
	strlist_free(lost);
}

/* A summary has its cgroups only in its rows. */
static void note_cgroups(struct strlist *cgroups, const struct input *input,
			 const struct result *result)
{
	if (input->trace) {
		vec_each(path, &input->trace->info->cgroups)
			strlist_add(cgroups, "%s", *path);
		return;
	}
	vec_each(table, &result->tables) {
		const int field = rowset_field(table, "cgroup");

		vec_each(row, &table->rows)
			if (field >= 0 && (*row)->cells[field].kind == VALUE_TEXT)
				strlist_add(cgroups, "%s", (*row)->cells[field].text);
	}
}

static uint64_t hash_in_text(uint64_t hash, const char *text)
{
	return hash_pair(hash, value_hash(value_text(text)));
}

/* A copy of a summary would count its waiting twice, or pass for a second run without noise. */
static struct error *refuse_repeat(struct input_batch *batch, size_t index,
				   const struct result *result)
{
	const struct metadata *metadata = &result->metadata;
	uint64_t hash = hash_pair(metadata->quality.kept_wait_ns, metadata->samples);

	if (!metadata->summaries)
		return NULL;
	vec_each(info, &metadata->recordings)
		hash = hash_pair(hash_in_text(hash_in_text(hash, info->path), info->host),
				 info->duration_ns);
	vec_each(event, &metadata->events)
		hash = hash_pair(hash_in_text(hash, event->name), event->count);
	vec_each(filter, &metadata->filters.lines)
		hash = hash_in_text(hash, *filter);
	vec_each(table, &result->tables)
		hash = hash_pair(hash,
				 hash_pair(table->total.waits.total, table->total.holds.total));
	hash = hash_in_text(hash_in_text(hash, metadata->label), metadata->source->name);

	const bool side = index >= batch->inputs->first_after;
	const char *earlier = map_get(&batch->summaries, hash, side);
	if (earlier)
		return error_new("%s: is the same summary as %s", result->path, earlier);
	map_put(&batch->summaries, hash, side, result->path);
	return NULL;
}

static void visit_in_turn(struct input_batch *batch)
{
	struct inputs *inputs = batch->inputs;

	for (; batch->visited < inputs->list.count && batch->finished[batch->visited].result;
	     batch->visited++) {
		struct finished_input *next = &batch->finished[batch->visited];
		struct error *error = next->error
					      ? next->error
					      : refuse_repeat(batch, batch->visited, next->result);

		if (!error)
			error = batch->visit(batch->context, batch->visited, next->result);

		result_free(next->result);
		free(next->result);
		batch->used += !error;
		leave_parts_out(inputs, &next->lost);
		if (error)
			leave_out(inputs, error);
	}
}

static struct error *run_input(const struct input_batch *batch, size_t index, struct input *input,
			       struct result *out)
{
	return batch->examine ? batch->examine(batch->context, index, input, batch->plan, out)
			      : input_run(input, batch->plan, out);
}

static void read_input(void *context, size_t index, UNUSED unsigned job)
{
	struct input_batch *batch = context;
	struct input_options options = batch->inputs->list.items[index];
	struct finished_input finished = { .result = NEW(struct result) };
	CLEANUP(strlist_free) struct strlist cgroups = { 0 };
	struct input *input = NULL;

	options.recording.jobs =
		(unsigned)max_u64(batch->inputs->jobs / batch->inputs->list.count, 1);
	finished.error = input_open(&options, batch->plan, batch->examine != NULL, &input);
	if (!finished.error)
		finished.error = run_input(batch, index, input, finished.result);
	if (!finished.error) {
		strlist_add_all(&finished.lost, &input->lost);
		note_cgroups(&cgroups, input, finished.result);
	}
	input_close(&input);
	pthread_mutex_lock(&batch->lock);
	strlist_add_all(&batch->inputs->cgroups, &cgroups);
	batch->finished[index] = finished;
	visit_in_turn(batch);
	pthread_mutex_unlock(&batch->lock);
}

static struct error *run_lone(const struct input_batch *batch)
{
	struct inputs *inputs = batch->inputs;
	CLEANUP(result_free) struct result result = { 0 };

	inputs->list.items[0].recording.jobs = inputs->jobs;
	if (!inputs->lone)
		TRY(input_open(inputs->list.items, batch->plan, true, &inputs->lone));
	leave_parts_out(inputs, &inputs->lone->lost);
	TRY(run_input(batch, 0, inputs->lone, &result));
	note_cgroups(&inputs->cgroups, inputs->lone, &result);
	return batch->visit(batch->context, 0, &result);
}

struct error *query_examine(struct inputs *inputs, const struct plan *plan, input_examiner *examine,
			    result_visitor *visit, void *context)
{
	size_t count = inputs->list.count;
	AUTO_FREE struct finished_input *finished = mem_alloc(count, sizeof(*finished));
	struct input_batch batch = { inputs,
				     plan,
				     examine,
				     visit,
				     context,
				     PTHREAD_MUTEX_INITIALIZER,
				     .finished = finished };

	if (count == 1)
		return run_lone(&batch);
	parallel_for(inputs->jobs, count, read_input, &batch);
	map_free(&batch.summaries);
	return batch.used ? NULL : error_new("none of the %zu inputs could be used", count);
}

struct error *query_each(struct inputs *inputs, const struct plan *plan, result_visitor *visit,
			 void *context)
{
	return query_examine(inputs, plan, NULL, visit, context);
}

static struct error *add_to_sum(void *context, UNUSED size_t index, struct result *next)
{
	struct result *sum = context;

	if (!sum->path) {
		*sum = *next;
		*next = (struct result){ 0 };
		return NULL;
	}

	const struct rowset *first = sum->tables.items, *added = next->tables.items;
	TRY(result_check_sources(sum, next));
	if (!key_list_equal(&added->keys, &first->keys))
		return error_new("%s: only one of it and %s has stacks; choose keys with --by",
				 next->path, sum->path);
	if ((added->coverage.capabilities ^ first->coverage.capabilities) &
	    (HAS_WAITS | HAS_HOLDS | HAS_TIME))
		strlist_add(&sum->metadata.warnings, "the inputs were recorded differently; "
						     "what one cannot tell is unknown for all");
	metadata_merge(&sum->metadata, &next->metadata);
	vec_each(into, &sum->tables) {
		const struct rowset *from = added++;

		if (!into->is_skipped && !from->is_skipped &&
		    key_list_equal(&into->keys, &from->keys)) {
			rowset_merge(into, from);
		} else {
			/* The inputs disagree about an optional table, so the sum skips it. */
			rowset_free(into);
			into->is_skipped = true;
		}
	}
	return NULL;
}

struct error *query_run(struct inputs *inputs, const struct plan *plan, struct result *out)
{
	/* All inputs need the same step, so it cannot follow from each recording's length. */
	vec_each(table, &plan->tables)
		if (key_list_traits(&table->spec.keys) & KEY_TIME && !table->spec.step_ns &&
		    !table->needs_events && inputs->list.count > 1)
			return error_new("--by time over several recordings needs --step");
	TRY(query_each(inputs, plan, add_to_sum, out));
	strlist_add_all(&out->metadata.warnings, &inputs->left_out);
	return NULL;
}

struct summary_sum {
	struct result *summary;
	struct strlist *remarks;
};

static struct error *add_to_summary(void *context, UNUSED size_t index, struct result *next)
{
	const struct summary_sum *sum = context;
	const uint32_t basics =
		HAS_TIME | HAS_WAITS | HAS_HOLDS | HAS_STACKS | HAS_HOLDERS | HAS_CGROUPS;
	const struct rowset *known = sum->summary->tables.items, *added = next->tables.items;
	const bool differs = known && added &&
			     (known->coverage.capabilities ^ added->coverage.capabilities) & basics;

	TRY(summary_merge(sum->summary, next));
	strlist_add_all(sum->remarks, &next->metadata.partial);
	if (differs)
		strlist_add(sum->remarks, "the inputs were recorded differently; "
					  "the summary keeps what all can tell");
	return NULL;
}

struct error *query_summary(struct inputs *inputs, const struct query *query, size_t max_size,
			    struct result *out, struct strlist *remarks)
{
	/* A stored row takes hundreds of bytes, so `max_rows` rows are far beyond `max_size`. */
	enum { BYTES_PER_ROW = 25, MIN_ROWS = 20000 };
	const size_t max_rows = max_size ? max_u64(max_size / BYTES_PER_ROW, MIN_ROWS) : 0;
	CLEANUP(plan_free) struct plan plan = { *query, "save", .capabilities = HAS_LOCKS };

	for (size_t i = 0; i < SUMMARY_TABLES; i++)
		vec_push(&plan.tables, { { .max_rows = max_rows }, .key_choice = KEYS_OF_SUMMARY });
	TRY(query_each(inputs, &plan, add_to_summary, &(struct summary_sum){ out, remarks }));
	input_close(&inputs->lone); /* folding copies the rows, and needs the memory */
	strlist_add_all(&out->metadata.warnings, &inputs->left_out);
	return NULL;
}

struct trace *inputs_trace(const struct inputs *inputs)
{
	return inputs->lone ? inputs->lone->trace : NULL;
}

bool inputs_can_be_read_again(const struct inputs *inputs)
{
	struct stat file;

	vec_each(input, &inputs->list)
		if (strcmp(input->path, "-") == 0 || stat(input->path, &file) != 0 ||
		    !(S_ISREG(file.st_mode) || S_ISDIR(file.st_mode)))
			return false;
	return !inputs->left_out.lines.count;
}

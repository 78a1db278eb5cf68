/* Suggests the commands that dig into the top row of a table, or into a finding. */
#include "cli/command.h"

#include <inttypes.h>

#include "analyzer/explain/evidence.h"
#include "analyzer/sources/sources.h"
#include "base/units.h"

enum { MAX_COMMANDS = 2 };

static const struct options *options_of(struct report *report)
{
	return &CONTAINER_OF(report, struct session, report)->options;
}

/* Appends the inputs and their flags. False if an input is stdin, which cannot be read again. */
static bool add_inputs(const struct options *options, text_buffer *line)
{
	vec_each(operand, &options->operands) {
		if (strcmp(*operand, "-") == 0)
			return false;
		add_shell_word(line, *operand);
	}
	text_add_bytes(line, options->input_flags.items, options->input_flags.count);
	return true;
}

/* Appends the filter that selects a row, if there is one. */
static bool add_selection(const struct rowset *rowset, const struct row *row, text_buffer *line)
{
	struct value id = cell_of(rowset, row, "lock_id"), name = cell_of(rowset, row, "name");
	struct value caller = cell_of(rowset, row, "outer_caller");

	if (name.kind != VALUE_TEXT)
		name = cell_of(rowset, row, "class");
	if (id.kind == VALUE_UINT) {
		text_printf(line, " -L '#%" PRIu64 "'", id.uint);
		return true;
	}
	if (name.kind != VALUE_TEXT && caller.kind != VALUE_TEXT)
		return false;
	text_add(line, name.kind == VALUE_TEXT ? " -L" : " -S");
	add_shell_word(line, name.kind == VALUE_TEXT ? name.text : caller.text);
	return true;
}

static void add_command(struct strlist *list, const char *command, text_buffer *selection,
			const char *rest)
{
	if (list->lines.count < MAX_COMMANDS)
		strlist_add(list, "lockscope %s%s%s", command, text_of(selection), rest);
}

/* The row with the longest hang, or else the first. */
static const struct row *row_to_follow(const struct rowset *rowset)
{
	const struct row *best = rowset->rows.items[0];

	vec_each(row, &rowset->rows)
		if (stats_rare(&(*row)->stats)->hangs &&
		    (!stats_rare(&best->stats)->hangs ||
		     (*row)->stats.open_waits.max > best->stats.open_waits.max))
			best = *row;
	return best;
}

/*
 * The last task to acquire an rwsem or a semaphore need not hold it; only a traced release shows
 * the holder.
 */
static bool lacks_holders(const struct trace *trace, const struct rowset *rowset,
			  const struct row *row)
{
	const uint64_t types = BIT(TYPE_RWSEM_READ) | BIT(TYPE_RWSEM_WRITE) | BIT(TYPE_SEMAPHORE) |
			       BIT(TYPE_PERCPU_SEM_READ) | BIT(TYPE_PERCPU_SEM_WRITE);

	return trace && trace->source && trace->source->contended_only &&
	       !(rowset->coverage.capabilities & HAS_HOLDS) && !(row->stats.wait_types & ~types);
}

/* Whoever wakes a waiter has just released its lock. */
static bool wakers_show_holders(struct report *report, const struct rowset *rowset,
				const struct row *row)
{
	const struct trace *trace = inputs_trace(report->inputs);

	return lacks_holders(trace, rowset, row) && !options_of(report)->query.match.source &&
	       rowset->coverage.capabilities & HAS_STACKS &&
	       !(rowset->coverage.capabilities & HAS_SAMPLE_COUNTS) &&
	       cell_of(rowset, row, "name").kind == VALUE_TEXT &&
	       cell_of(rowset, row, "lock_id").kind != VALUE_UINT &&
	       events_enabled(trace->info, BIT(EVENT_SCHED_SWITCH)) &&
	       events_enabled(trace->info, BIT(EVENT_SCHED_WAKING));
}

/*
 * A single wrapper can be the caller and the holder of all of a lock's waits, so a table by caller
 * or holder may only repeat the row. Suggest threads and whole stacks instead.
 */
static void dig_into_row(struct report *report, struct strlist *list, const struct rowset *rowset,
			 const struct row *row, bool may_have_holders, text_buffer *selection)
{
	const uint32_t has = rowset->coverage.capabilities;
	const bool waited = row->stats.waits.count || row->stats.open_waits.count;
	const bool has_holders = may_have_holders && has & (HAS_HOLDERS | HAS_HOLDER_ROWS) &&
				 !lacks_holders(inputs_trace(report->inputs), rowset, row);

	if (stats_rare(&row->stats)->hangs && has & HAS_WAITS)
		add_command(list, "intervals", selection, has & HAS_STACKS ? " -v" : "");
	else if (wakers_show_holders(report, rowset, row))
		add_command(list, "blame", selection, " --source sched");
	else if (has_holders && has & HAS_HOLDER_ROWS && has & HAS_TIME)
		add_command(list, "blame", selection, " --chains");
	else if (has_holders && waited && !(has & HAS_HOLDER_ROWS))
		add_command(list, "blame", selection,
			    has & HAS_PIDS && !(has & HAS_USER_LOCKS) ? " --by holder-process"
								      : " --by holder-thread");
	if (has & HAS_STACKS && !(has & HAS_HOLDER_ROWS))
		add_command(list, "report", selection, " --by stack -E 5");
	if (has & HAS_TIME && !stats_rare(&row->stats)->hangs && has & (HAS_WAITS | HAS_HOLDS))
		add_command(list, "intervals", selection, waited ? " -E 5" : " --of hold -E 5");
}

/* The waiting that another source of the lone recording shows; 0 if the filters do not suit it. */
static uint64_t waiting_in(struct report *report, const struct source *source)
{
	CLEANUP(plan_free)
	struct plan plan = { *report->query, "report", .capabilities = HAS_WAITS };
	CLEANUP(input_close) struct input *input = NULL;
	CLEANUP(result_free) struct result result = { 0 };

	vec_push(&plan.tables, { .spec = { .keys = key_list_of("type"), .skips_holds = true } });

	struct error *error = input_open_source(report->inputs->lone, source, &plan, &input);
	error = error ? error : input_run(input, &plan, &result);
	const uint64_t ns = error ? 0 : cost_of(result.tables.items, &result.tables.items->total);
	error_free(error);
	return ns;
}

/* A table has one source, and by default the kernel's, though the program may wait far more. */
static void note_program_locks(struct report *report, const struct rowset *rowset,
			       struct document *document)
{
	enum { FAR_MORE = 2 };
	const struct options *options = options_of(report);
	const struct trace *trace = inputs_trace(report->inputs);
	const struct source *const *other = sources;
	AUTO_VEC text_buffer line = { 0 };

	if (!trace || trace->source->user || options->query.match.source || !cost_is_time(rowset) ||
	    !report_is_for_people(report) || report->print.quiet ||
	    format_has_charts(report->print.format))
		return;
	while (*other && !((*other)->user && source_has_events(trace->info, *other)))
		other++;

	const uint64_t theirs = *other ? waiting_in(report, *other) : 0,
		       own = cost_of(rowset, &rowset->total);
	if (theirs < NS_PER_MS || theirs / FAR_MORE < own)
		return;
	text_printf(&line, "lockscope %s", report->command);
	add_inputs(options, &line);
	strlist_add(&document->alerts,
		    "Tasks waited far more for programs' own locks (%s) than for the kernel's "
		    "below: %s --source %s",
		    format_ns(theirs).text, text_of(&line), (*other)->name);
}

void suggest_next_steps(struct report *report, const struct rowset *rowset,
			struct document *document)
{
	const struct options *options = options_of(report);
	AUTO_VEC text_buffer line = { 0 };

	if (!options->report.keys.count)
		note_program_locks(report, rowset, document);
	if (!rowset->rows.count || options->report.keys.count || report->inputs->list.count != 1 ||
	    !add_inputs(options, &line))
		return;

	const struct row *row = row_to_follow(rowset);
	if ((!(rowset->coverage.capabilities & HAS_HOLDER_ROWS) &&
	     cost_of(rowset, &rowset->total)) ||
	    stats_rare(&row->stats)->hangs)
		add_command(&document->commands, "explain", &line, "");
	if (rowset->coverage.capabilities & HAS_INSTANCES && add_selection(rowset, row, &line))
		dig_into_row(report, &document->commands, rowset, row, true, &line);
}

/* If not, a table of holders would mostly show unknown holders, or tasks that were interrupted. */
static bool is_held_by_tasks(const struct finding *finding)
{
	uint64_t cost = 0;

	vec_each(holder, &finding->holders.table.rows) {
		const char *entry = cell_of(&finding->holders.table, *holder, "entry").text;

		if (!entry || !text_ends_with(entry, "irq"))
			cost += group_cost(*holder);
	}
	return cost > finding->holders.cost / 2;
}

void suggest_for_finding(struct report *report, const struct finding *finding, struct strlist *list)
{
	const struct options *options = options_of(report);
	const uint32_t has = finding->table->coverage.capabilities;
	const struct rowset *waiters = &finding->waiters.table;
	const char *hung_file = finding->hangs.count && finding->has_many_inputs
					? finding->hangs.items[0]->path
					: NULL;
	AUTO_VEC text_buffer line = { 0 };

	if (hung_file && strcmp(hung_file, "-") != 0) {
		add_shell_word(&line, hung_file);
		text_add_bytes(&line, options->input_flags.items, options->input_flags.count);
	} else if (!add_inputs(options, &line)) {
		return;
	}
	/* A --source that the user gave is among the input flags already. */
	if (finding->from->is_extra)
		text_printf(&line, " --source %s", finding->from->source->name);
	add_selection(finding->table, finding->row, &line);
	if (has & HAS_EVENTS && report->inputs->list.count == 1 && !finding->is_hang &&
	    knows_reasons(&finding->holders) && is_held_by_tasks(finding))
		add_command(list, "blame", &line, " --by holder-thread,reason,where");
	if (has & HAS_EVENTS && has & HAS_STACKS && !finding->is_hang &&
	    !is_held_by_tasks(finding) &&
	    !wakers_show_holders(report, finding->table, finding->row))
		add_command(list, "report", &line, " --by stack -E 5");
	if (hung_file || (has & HAS_EVENTS && report->inputs->list.count == 1))
		dig_into_row(report, list, finding->table, finding->row,
			     known_cost(&finding->holders) > 0, &line);
	else if (has & HAS_STACKS ||
		 (waiters->rows.count && cell_of(waiters, waiters->rows.items[0], "caller").text))
		add_command(list, "report", &line,
			    has & HAS_STACKS ? " --by caller,comm" : " --by site");
	if (finding->is_hang && !finding->from->source->user)
		strlist_add(list, "lockscope recipe hang");
}

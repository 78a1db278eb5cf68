/* The document of `intervals`, whose rows may go out while the recording is read. */
#include "analyzer/pass/describe.h"
#include "analyzer/views/views.h"
#include "report/tables/compose.h"
#include "report/tables/documents.h"

static const struct column columns[] = {
	{ "kind", NULL, UNIT_WORD, FOR_PROGRAMS, 0 },
	{ "start_ns", "start", UNIT_TIMESTAMP, FOR_ALL, 0 },
	{ "duration_ns", "length", UNIT_NS, FOR_ALL, 0 },
	{ "open", NULL, UNIT_WORD, FOR_PROGRAMS, 0 },
	{ "failed", NULL, UNIT_WORD, FOR_PROGRAMS, 0 },
	{ "nested", NULL, UNIT_WORD, FOR_PROGRAMS, 0 },
	{ NULL, "", UNIT_WORD, FOR_PEOPLE, 0 },
	{ NULL, "lock", UNIT_NAME, FOR_PEOPLE, 0 },
	{ "lock", NULL, UNIT_NAME, FOR_PROGRAMS, 0 },
	{ "lock_id", "id", UNIT_ID, FOR_ALL, 3 },
	{ "address", NULL, UNIT_WORD, FOR_PROGRAMS, 0 },
	{ "class", NULL, UNIT_NAME, FOR_PROGRAMS, 0 },
	{ "origin", NULL, UNIT_WORD, FOR_PROGRAMS, 0 },
	{ "name", NULL, UNIT_NAME, FOR_PROGRAMS, 0 },
	{ "name_from", NULL, UNIT_WORD, FOR_PROGRAMS, 0 },
	{ "lock_cpu", NULL, UNIT_ID, FOR_PROGRAMS, 0 },
	{ "type", NULL, UNIT_WORD, FOR_PROGRAMS, 0 },
	{ "mode", "mode", UNIT_WORD, FOR_ALL, 5 },
	{ "pid", NULL, UNIT_ID, FOR_PROGRAMS, 0 },
	{ "tid", "tid", UNIT_ID, FOR_ALL, 0 },
	{ "comm", "comm", UNIT_NAME, FOR_ALL, 1 },
	{ "cpu", "cpu", UNIT_ID, FOR_ALL, 2 },
	{ "context", "context", UNIT_WORD, FOR_ALL, 4 },
	{ "caller", "caller", UNIT_NAME, FOR_ALL, 0 },
};

/* The keys that supply the last columns, one field each. */
#define PLAIN_KEYS "type,mode,process,thread,comm,cpu,context,caller"

static const struct column verbose_columns[] = {
	{ "stack", NULL, UNIT_NAME, FOR_PROGRAMS, 0 },
	{ "holder", NULL, UNIT_NAME, FOR_PROGRAMS, 0 },
	{ "holder_tid", NULL, UNIT_ID, FOR_PROGRAMS, 0 },
	{ "holder_comm", NULL, UNIT_NAME, FOR_PROGRAMS, 0 },
	{ "frames", "stack", UNIT_DETAIL, FOR_ALL, 0 },
	{ NULL, "holder", UNIT_DETAIL, FOR_PEOPLE, 0 },
	{ "holder_from", NULL, UNIT_WORD, FOR_PROGRAMS, 0 },
};

struct lister {
	struct report *report;
	struct pass *pass;
	struct document document;
	struct key_list plain_keys;
	struct printer *printer; /* opened with the first row */
};

static void describe_verbosely(struct trace *trace, const struct interval *interval,
			       const struct task_ref *holder, struct arena *arena,
			       struct value *cells)
{
	static const char *const verbs[] = { [HOLDER_MEASURED] = "held mostly",
					     [HOLDER_INFERRED] = "inferred to be held mostly",
					     [HOLDER_RELEASER] = "released",
					     [HOLDER_READER] = "read, perhaps among others,",
					     [HOLDER_OR_OUTSIDER] =
						     "held by an unrecorded task, or" };
	struct stacks *stacks = &trace->stacks;

	cells[0] = stack_path_value(stacks, stack_path(stacks, interval->who.stack, false), arena);
	cells[4] = stack_details(stacks, interval->who.stack, arena);
	if (!holder)
		return;

	const char *caller = trace_name(trace, stack_outer_caller(holder->stack));
	const char *comm = trace_name(trace, holder->comm);
	cells[1] = value_text(trace_name(trace, holder->stack ? holder->stack->caller_name : 0));
	cells[2] = value_uint(holder->task->tid);
	cells[3] = value_text(comm);
	cells[5] = value_text(
		arena_printf(arena, "%s by %s (tid %u)%s%s",
			     interval->type == TYPE_SPINLOCK && holder->known_as == HOLDER_INFERRED
				     ? "last known to be taken or released"
				     : verbs[holder->known_as],
			     comm ? comm : "a task", holder->task->tid, caller ? " in " : "",
			     caller ? caller : ""));
	cells[6] = value_text(holder_evidence_name(holder->known_as));
}

static void open_printer(struct lister *lister)
{
	if (lister->printer)
		return;
	lister->report->before_output(lister->report, true);
	lister->printer = report_printer(lister->report, &lister->document);
}

static void print_interval(void *context, const struct kept_interval *kept)
{
	const struct interval *interval = &kept->interval;
	struct lister *lister = context;
	struct trace *trace = lister->pass->trace;
	bool is_open = interval->outcome == OUTCOME_OPEN,
	     failed = interval->outcome == OUTCOME_FAILED;
	struct value cells[COUNT_OF(columns) + COUNT_OF(verbose_columns)] = {
		value_text(interval->kind == INTERVAL_WAIT ? "wait" : "hold"),
		value_uint(interval->start),
		value_uint(interval_length(interval)),
		value_bool(is_open),
		value_bool(failed),
		value_bool(interval->nested),
		value_text(is_open  ? "open"
			   : failed ? "failed"
				    : ""),
	};
	struct value *next = cells + COUNT_OF(columns) - lister->plain_keys.count;
	struct value *lock =
		next - MAX_KEY_FIELDS; /* the lock's fields follow its name for people */
	struct arena arena = { 0 };

	lock_describe(trace, interval->lock, locks_class(&trace->locks, interval), &arena, lock);
	lock[-1] = lock_best_name(lock);
	for (size_t i = 0; i < lister->plain_keys.count; i++) {
		const struct key *key = lister->plain_keys.items[i];
		struct value fields[MAX_KEY_FIELDS] = { 0 };

		key->describe(trace, key->id(trace, interval, &interval->who), &arena, fields);
		*next++ = fields[0];
	}
	if (lister->report->options->verbose)
		describe_verbosely(trace, interval, kept->holder.task ? &kept->holder : NULL,
				   &arena, next);
	open_printer(lister);
	printer_row(lister->printer, cells);
	arena_free(&arena);
	/* The reader has closed the pipe, as `head` does. */
	if (ferror(lister->report->stream))
		pass_cancel(lister->pass);
}

static void compose_head(void *context, struct pass *pass, enum interval_kind kind)
{
	struct lister *lister = context;
	struct document *document = &lister->document;
	CLEANUP(metadata_free) struct metadata metadata = { 0 };

	lister->pass = pass;
	trace_describe(pass->trace, &metadata);
	compose_inputs(document, "intervals", &metadata);
	value_set(&document->arena, &document->head, "of",
		  value_text(kind == INTERVAL_WAIT ? "wait" : "hold"));
	document_add_columns(document, columns, COUNT_OF(columns));
	if (lister->report->options->verbose)
		document_add_columns(document, verbose_columns, COUNT_OF(verbose_columns));
	document->sorted_by = lister->report->options->entries.value ? "duration_ns" : NULL;
	document->if_empty = kind == INTERVAL_WAIT ? "Nothing waited." : "Nothing was held.";
}

static void lister_free(struct lister *lister)
{
	printer_close(lister->printer);
	document_free(&lister->document);
}

struct error *report_intervals(struct report *report)
{
	CLEANUP(lister_free)
	struct lister lister = { .report = report, .plain_keys = key_list_of(PLAIN_KEYS) };
	CLEANUP(plan_free) struct plan plan = report_plan(report);
	CLEANUP(result_free) struct result result = { 0 };
	struct document *document = &lister.document;
	uint64_t count = 0;
	const struct interval_list_spec spec = { .of = report->options->of,
						 .longest = (size_t)report->options->entries.value,
						 .with_details = report->options->verbose,
						 .begin = compose_head,
						 .visit = print_interval,
						 .context = &lister,
						 .count = &count };

	if (report_is_for_people(report))
		lister.plain_keys = key_list_outer(lister.plain_keys);
	vec_push(&plan.views, intervals_view(&spec));
	TRY(query_run(report->inputs, &plan, &result));
	open_printer(&lister);
	compose_row_count(document, report_row_count(report, (size_t)count, 0), (size_t)count);
	value_set(&document->arena, &document->tail, "quality",
		  quality_value(&document->arena, &result.metadata));
	compose_doubts(document, &result.metadata);
	report_warn(report, &result.metadata.warnings);
	return NULL;
}

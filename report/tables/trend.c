/* The document of `trend`: a row for each lock in each build, and the steps between the builds. */
#include "analyzer/gate/verdict.h"
#include "report/tables/compose.h"
#include "report/tables/documents.h"

enum { LOCKS_IN_TABLE = 5, LOCKS_ON_PAGE = 20, MAX_STEPS_TOLD = 20 };

/* People get every build of a short series. Of a longer one: both ends, and those at a step. */
enum { MAX_BUILDS_IN_FULL = 20, LAST_BUILDS = 3 };

static double step_pct(const struct step *step)
{
	return 100 * (step->after - step->before) / step->before;
}

/* The first step of a lock at a build, or at any for SIZE_MAX; or NULL. */
static const struct step *step_at(const struct trend *trend, const struct trend_lock *lock,
				  size_t build)
{
	vec_each(step, &trend->steps)
		if (step->lock == lock && (build == SIZE_MAX || step->build == build))
			return step;
	return NULL;
}

static void add_steps(struct document *document, const struct trend *trend)
{
	struct arena *arena = &document->arena;
	struct value list = VALUE_EMPTY_LIST;
	size_t told = 0;

	vec_each(step, &trend->steps) {
		const struct measure *measure = trend->options.measures.items[step->measure];
		const char *label = trend->builds.items[step->build].label;
		const bool rose = step->after > step->before;
		struct value object = VALUE_EMPTY_OBJECT;

		value_set(arena, &object, "name", value_text(step->lock->name));
		value_set(arena, &object, "label", value_text(label));
		value_set(arena, &object, "measure", value_text(measure->name));
		value_set(arena, &object, "before", value_real(step->before));
		value_set(arena, &object, "after", value_real(step->after));
		value_set(arena, &object, "change_pct", value_if_finite(step_pct(step)));
		value_append(arena, &list, object);
		if (step != step_at(trend, step->lock, step->build) || told++ >= MAX_STEPS_TOLD)
			continue;
		strlist_add(rose ? &document->alerts : &document->totals,
			    "%s got %s at %s: %s went from %s to %s%s", step->lock->name,
			    rose ? "worse" : "better", label, measure->name,
			    limit_format(step->before, measure->kind).text,
			    limit_format(step->after, measure->kind).text,
			    step->before > 0 ? arena_printf(arena, " (%+.0f%%)", step_pct(step))
					     : "");
	}
	if (told > MAX_STEPS_TOLD)
		strlist_add(&document->totals, "%zu more steps are in --format json.",
			    told - MAX_STEPS_TOLD);
	if (!told)
		strlist_add(&document->totals, "No lock shows a lasting step that stands out from "
					       "the noise of these runs.");
	value_set(arena, &document->head, "changes", list);
}

/* Charts the first measure in which the lock has a step, or else the first of all. */
static struct value lock_chart(struct arena *arena, const struct trend *trend,
			       const struct trend_lock *lock)
{
	const struct step *first = step_at(trend, lock, SIZE_MAX);
	const size_t index = first ? first->measure : 0;
	const struct measure *measure = trend->options.measures.items[index];
	struct value chart = VALUE_EMPTY_OBJECT, values = VALUE_EMPTY_LIST,
		     steps = VALUE_EMPTY_LIST;

	for (size_t build = 0; build < trend->builds.count; build++)
		value_append(arena, &values,
			     value_if_finite(trend_median(trend, lock, index, build)));
	vec_each(step, &trend->steps) {
		struct value mark = VALUE_EMPTY_OBJECT;

		if (step->lock != lock || step->measure != index)
			continue;
		value_set(arena, &mark, "at", value_uint(step->build));
		value_set(arena, &mark, "before", value_real(step->before));
		value_set(arena, &mark, "after", value_real(step->after));
		value_set(arena, &mark, "change_pct", value_if_finite(step_pct(step)));
		value_set(arena, &mark, "worse", value_bool(step->after > step->before));
		value_append(arena, &steps, mark);
	}
	value_set(arena, &chart, "name", value_text(lock->name));
	value_set(arena, &chart, "measure", value_text(measure->name));
	value_set(arena, &chart, "per", value_text(measure->adds_up ? trend->options.per : NULL));
	value_set(arena, &chart, "is_time", value_bool(measure->kind == MEASURE_TIME));
	value_set(arena, &chart, "values", values);
	value_set(arena, &chart, "steps", steps);
	return chart;
}

/* The `max` largest locks are shown, and all that have a step. */
static bool is_shown(const struct trend *trend, size_t rank, size_t max)
{
	return rank < max || step_at(trend, trend->locks.items[rank], SIZE_MAX);
}

static void add_charts(struct document *document, const struct trend *trend, size_t max)
{
	struct arena *arena = &document->arena;
	struct value charts = VALUE_EMPTY_OBJECT, labels = VALUE_EMPTY_LIST,
		     locks = VALUE_EMPTY_LIST;

	vec_each(build, &trend->builds)
		value_append(arena, &labels, value_text(build->label));
	for (size_t i = 0; i < trend->locks.count; i++)
		if (is_shown(trend, i, max))
			value_append(arena, &locks,
				     lock_chart(arena, trend, trend->locks.items[i]));
	value_set(arena, &charts, "labels", labels);
	value_set(arena, &charts, "locks", locks);
	document->charts = VALUE_EMPTY_OBJECT;
	value_set(arena, &document->charts, "trend", charts);
}

static void add_columns(struct document *document, const struct measure_list *list)
{
	static const struct column first[] = { { "name", "name", UNIT_NAME, FOR_ALL, 0 },
					       { "label", "build", UNIT_NAME, FOR_ALL, 0 },
					       { "runs", "runs", UNIT_COUNT, FOR_ALL, 1 } };

	document_add_columns(document, first, COUNT_OF(first));
	for (size_t i = 0; i < list->count; i++)
		vec_push(&document->columns, measure_column(list->items[i]));
	vec_push(&document->columns, { "step", "step", UNIT_WORD, FOR_ALL, 0 });
}

/* Returns how many builds it left out. */
static size_t print_lock(struct printer *printer, const struct trend *trend,
			 const struct trend_lock *lock, bool is_for_people)
{
	const size_t builds = trend->builds.count;
	size_t left_out = 0;

	for (size_t build = 0; build < builds; build++) {
		const struct step *step = step_at(trend, lock, build);
		struct value cells[MAX_MEASURES + 4] = {
			value_text(lock->name), value_text(trend->builds.items[build].label),
			value_uint(trend->builds.items[build].runs.count)
		};
		size_t count = 3;

		if (is_for_people && builds > MAX_BUILDS_IN_FULL && build &&
		    build + LAST_BUILDS < builds && !step && !step_at(trend, lock, build + 1)) {
			left_out++;
			continue;
		}
		for (size_t i = 0; i < trend->options.measures.count; i++)
			cells[count++] = value_if_finite(trend_median(trend, lock, i, build));
		cells[count] = value_text(!step			       ? is_for_people ? "" : NULL
					  : step->after > step->before ? "worse"
								       : "better");
		printer_row(printer, cells);
	}
	return left_out;
}

struct error *report_trend(struct report *report, struct trend *trend)
{
	CLEANUP(document_free) struct document document = { .if_empty = "No lock was waited for." };
	const bool has_charts = format_has_charts(report->print.format);
	size_t shown = 0, left_out = 0;

	trend->options.measures = report->options->fields;
	TRY(trend_run(trend, report->inputs, report->query));
	compose_inputs(&document, "trend", &trend->metadata);
	compose_gate_quality(&document, &trend->metadata);
	report_warn(report, &trend->metadata.warnings);
	value_set(&document.arena, &document.head, "per", value_text(trend->options.per));
	add_columns(&document, &trend->options.measures);
	add_steps(&document, trend);
	strlist_add(&document.footnotes,
		    "Medians of each build's runs%s%s. A step counts once it has lasted two "
		    "builds, or in the last build with %d runs.",
		    trend->options.per ? ", per " : "",
		    trend->options.per ? trend->options.per : "", RUNS_TO_TEST);

	for (size_t i = 0, told = 0; i < trend->locks.count && told < LOCKS_IN_TABLE; i++) {
		const struct trend_lock *lock = trend->locks.items[i];

		told += lock->was != NULL;
		if (lock->was)
			strlist_add(&document.footnotes,
				    "Renamed? '%s' is gone, and the new '%s' looks like it, so "
				    "they are followed as one lock.",
				    lock->was->name, lock->name);
	}

	const size_t max = report_row_count(report, trend->locks.count,
					    has_charts ? LOCKS_ON_PAGE : LOCKS_IN_TABLE);
	if (has_charts)
		add_charts(&document, trend, max);

	struct printer *printer = report_printer(report, &document);
	for (size_t i = 0; i < trend->locks.count; i++) {
		if (!is_shown(trend, i, max))
			continue;
		left_out += print_lock(printer, trend, trend->locks.items[i],
				       report_is_for_people(report));
		shown++;
	}
	if (left_out)
		strlist_add(&document.footnotes,
			    "Of %zu builds, the table has the first, the last and those at a step; "
			    "JSON and CSV have all.",
			    trend->builds.count);
	if (shown < trend->locks.count)
		strlist_add(&document.footnotes, "%zu smaller lock%s not shown (-E 0 shows all).",
			    trend->locks.count - shown,
			    trend->locks.count - shown == 1 ? " is" : "s are");
	printer_close(printer);
	return NULL;
}

/* The document of `explain`: the verdict, and as many findings as fit a screen. */
#include <time.h>

#include "report/explain/explain.h"
#include "report/explain/text.h"
#include "report/tables/compose.h"

enum { SCREEN_LINES = 24, PROSE_WIDTH = 120 };

static void add_host_and_time(struct document *document, const struct evidence *evidence)
{
	const char *host = common_host(&evidence->metadata);
	const time_t seconds = (time_t)(evidence->start_ns / NS_PER_S);
	char **title = document->heading.lines.items, start[64] = "";
	struct tm utc;

	if (!document->heading.lines.count)
		return;
	if (evidence->start_ns && gmtime_r(&seconds, &utc))
		strftime(start, sizeof(start), ", from %F %T UTC", &utc);

	AUTO_FREE char *path = *title;
	*title = mem_printf("%s%s%s%s", path, host ? ", of host " : "", host ? host : "", start);
}

/* The heading ends with the default source, but the first finding may come from another. */
static void add_extra_source(struct document *document, const struct findings *findings)
{
	if (!findings->notable || !findings->list.items->from->is_extra ||
	    !document->heading.lines.count)
		return;

	char **last = &document->heading.lines.items[document->heading.lines.count - 1];
	AUTO_FREE char *line = *last;
	*last = mem_printf("%s, with %s events", line, findings->list.items->from->source->name);
}

/* The findings include open waits and other sources, so a report's notes on those are left out. */
static void compose_head(const struct report *report, struct document *document,
			 const struct findings *findings, const struct evidence *evidence)
{
	struct arena *arena = &document->arena;
	struct metadata told = evidence->metadata;
	struct value read = VALUE_EMPTY_LIST;

	compose_inputs(document, report->command, &told);
	add_host_and_time(document, evidence);
	add_extra_source(document, findings);
	if (!report->query->match.source && !told.summaries) {
		told.other_sources = 0;
		told.quality.untraced_wait_ns = 0;
	}
	told.quality.open_waits = 0;
	told.quality.knows_recorder = false;
	if (!told.summaries) /* a summary names its hung tasks only in the alerts */
		told.alerts = (struct strlist){ 0 };
	compose_doubts(document, &told);
	value_set(arena, &document->head, "quality", quality_value(arena, &evidence->metadata));
	vec_each(source, &evidence->sources)
		value_append(arena, &read, value_text(source->source->name));
	value_set(arena, &document->head, "sources", read);

	explain_verdict(findings, evidence, report->print.filters != NULL, &document->totals);
	value_set(arena, &document->head, "hosts", hosts_value(&findings->hosts, arena));
	value_set(arena, &document->head, "locks_matter",
		  findings->why ? VALUE_UNKNOWN
				: value_bool(findings->severity != LOCKS_DO_NOT_MATTER));
	value_set(arena, &document->head, "verdict", lines_value(arena, &document->totals));
}

/* A deadlock's chain is told once, for all locks that are in it or behind it. */
static bool is_in_first_cycle(const struct findings *findings, size_t index)
{
	const struct finding *first = findings->list.items;

	if (index && first->hangs.count == 1 && first->hangs.items[0]->is_cycle)
		vec_each(task, &first->hangs.items[0]->chain)
			if (text_equal(task->awaits->name, first[index].name) ||
			    text_equal(task->awaits->name, holder_awaits(&first[index])))
				return true;
	return false;
}

/* Without -E, text is meant to fit a screen. */
static bool is_for_screen(const struct report *report)
{
	return report->print.format == FORMAT_TEXT && !report->options->entries.given;
}

/* On a screen, only the first lock and separate hangs are told in full. */
static bool is_brief(const struct report *report, const struct findings *findings, size_t index)
{
	return is_for_screen(report) && index &&
	       (!findings->list.items[index].is_hang || is_in_first_cycle(findings, index));
}

/* Names the next few locks after those that are shown. */
static void list_others(struct strlist *lines, const struct findings *findings, size_t shown,
			bool some_are_brief)
{
	enum { USUALLY_LISTED = 2, MOST_LISTED = 4 };
	const size_t wanted =
		min_u64(max_u64(shown + USUALLY_LISTED, shown ? findings->notable : 0),
			shown + MOST_LISTED);
	const size_t end = min_u64(findings->list.count, wanted);
	AUTO_VEC text_buffer text = { 0 };

	for (size_t i = shown; i < end; i++) {
		const struct finding *finding = &findings->list.items[i];

		text_printf(&text, "%s%s ", i > shown ? ", " : "", finding->name);
		if (finding->is_hang)
			text_add(&text, "(hung)");
		else
			add_amount(&text, finding);
		text_add(&text, finding->is_recorders ? " (perf's own)" : "");
	}
	if (end < findings->list.count)
		text_printf(&text, " and %s more", format_count(findings->list.count - end).text);
	if (text.count)
		strlist_add(lines, "%s: %s. -E %zu explains %s.",
			    shown ? "Other locks" : "Minor waits", text_of(&text), end,
			    some_are_brief     ? "all in full"
			    : end - shown == 1 ? "it"
					       : "these");
	else if (some_are_brief)
		strlist_add(lines, "-E %zu explains all in full.", shown);
}

/* Composes the document with the first `shown` findings, and returns the rows for programs. */
static struct value compose(struct report *report, struct document *document,
			    const struct findings *findings, const struct evidence *evidence,
			    size_t shown, finding_steps *suggest)
{
	struct arena *arena = &document->arena;
	struct value rows = VALUE_EMPTY_LIST;

	list_others(&document->footnotes, findings, shown,
		    shown && !findings->list.items[shown - 1].is_hang &&
			    is_brief(report, findings, shown - 1));
	compose_head(report, document, findings, evidence);
	document_add_keys(document, finding_keys(arena));
	for (size_t i = 0; i < shown; i++) {
		const struct finding *finding = &findings->list.items[i];
		CLEANUP(strlist_free) struct strlist next = { 0 };

		suggest(report, finding, &next);
		if (!report_is_for_people(report)) {
			value_append(arena, &rows, finding_value(finding, &next, arena));
			continue;
		}

		struct section section =
			explain_finding(finding, is_brief(report, findings, i), arena);
		section.title = arena_printf(arena, "%zu. %s", i + 1, section.title);
		if (next.lines.count && !is_brief(report, findings, i))
			vec_push(&section.lines,
				 { "More", arena_strdup(arena, next.lines.items[0]), true });
		vec_push(&document->sections, section);
	}
	compose_other_stuck(document, evidence, report_is_for_people(report));
	return rows;
}

/* Judges by the full width, so that what is told does not depend on the terminal. */
static bool fits_screen(const struct report *report, const struct document *document)
{
	AUTO_FREE char *text = NULL;
	size_t size, lines = report->print.filters != NULL; /* report_printer() adds that line */
	FILE *stream = open_memstream(&text, &size);

	if (!stream)
		memory_exhausted();
	printer_close(
		printer_open(stream, &(struct print_options){ .width = PROSE_WIDTH }, document));
	if (fclose(stream) != 0)
		memory_exhausted();
	for (size_t i = 0; i < size; i++)
		lines += text[i] == '\n';
	return lines <= SCREEN_LINES;
}

struct error *report_explain(struct report *report, finding_steps *suggest)
{
	const struct plan asked = report_plan(report);
	const bool must_fit = is_for_screen(report) && !report->print.quiet;
	CLEANUP(evidence_free) struct evidence evidence = { 0 };
	CLEANUP(findings_free) struct findings findings = { 0 };
	CLEANUP(document_free) struct document document = { 0 };

	TRY(evidence_gather(report->inputs, &asked, &evidence));
	findings_rank(&findings, &evidence);

	size_t shown =
		report_is_for_people(report) && !findings.has_culprits ? 0 : findings.notable;
	if (report->options->entries.given)
		shown = report_row_count(report, findings.list.count, 0);
	else if (must_fit)
		shown = min_u64(shown, SCREEN_LINES / 2); /* each takes a title and a blank line */
	for (size_t i = 0; i < shown; i++)
		finding_examine(&findings.list.items[i], &evidence);

	const struct value rows = compose(report, &document, &findings, &evidence, shown, suggest);
	while (must_fit && shown > 1 && !fits_screen(report, &document)) {
		document_free(&document);
		compose(report, &document, &findings, &evidence, --shown, suggest);
	}
	report_warn(report, &evidence.metadata.warnings);
	if (!report->print.width || report->print.width > PROSE_WIDTH)
		report->print.width = PROSE_WIDTH;

	struct value *cells = arena_alloc(&document.arena, document.columns.count, sizeof(*cells));
	struct printer *printer = report_printer(report, &document);
	for (uint32_t row = 0; row < rows.count; row++) {
		cells_of_object(cells, rows.members[row].value);
		printer_row(printer, cells);
	}
	printer_close(printer);
	return NULL;
}

struct error *explain_result(struct report *report, const struct plan *plan, struct result *result,
			     size_t first, struct arena *arena, struct value *out)
{
	CLEANUP(evidence_free) struct evidence evidence = { 0 };
	CLEANUP(findings_free) struct findings findings = { 0 };
	CLEANUP(strlist_free) struct strlist verdict = { 0 };
	struct value list = VALUE_EMPTY_LIST;

	/*
	 * A sum of several inputs lacks each host's share, their extra sources and their blocked
	 * tasks. Files can be read again for those, but pipes cannot.
	 */
	TRY(!report->inputs->lone && inputs_can_be_read_again(report->inputs)
		    ? evidence_gather(report->inputs, plan, &evidence)
		    : evidence_take(report->inputs, plan, result, first, &evidence));
	findings_rank(&findings, &evidence);
	explain_verdict(&findings, &evidence, report->print.filters != NULL, &verdict);
	for (size_t i = 0; i < findings.notable && findings.has_culprits; i++) {
		finding_examine(&findings.list.items[i], &evidence);
		value_append(arena, &list, worded_finding(&findings.list.items[i], arena));
	}
	*out = VALUE_EMPTY_OBJECT;
	value_set(arena, out, "verdict", lines_value(arena, &verdict));
	value_set(arena, out, "findings", list);
	return NULL;
}

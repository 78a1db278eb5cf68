/* The findings as JSON, and the document that holds them and the verdict. */

#include <time.h>

#include "report/explain/explain.h"
#include "report/explain/text.h"
#include "report/tables/compose.h"

enum { MAX_GROUPS = 5, MAX_SMALLER = 2, PROSE_WIDTH = 120 };

/* A finding as plain data. */

/* The program's function for a row of the groups by "cgroup,comm,caller". */
static struct value function_of(const struct task_groups *groups, const struct row *row,
				struct arena *arena)
{
	CLEANUP(task_groups_free)
	struct task_groups a = task_groups_only(groups, "cgroup", row->cells[0].text);
	CLEANUP(task_groups_free)
	struct task_groups b = task_groups_only(&a, "comm", row->cells[1].text);
	CLEANUP(task_groups_free)
	struct task_groups c = task_groups_only(&b, "caller", row->cells[2].text);

	return value_text(program_function(&c, arena));
}

/* The largest groups by some keys. By a single key, the group without a value is left out. */
static struct value groups_value(const struct task_groups *groups, const char *names,
				 bool are_holders, struct arena *arena)
{
	static const char *const fields[] = { "comm", "cgroup", "caller", "entry" };
	CLEANUP(task_groups_free) struct task_groups sums = task_groups_by(groups, names);
	struct value list = VALUE_EMPTY_LIST;

	vec_each(row, &sums.table.rows) {
		struct value item = VALUE_EMPTY_OBJECT;

		if (list.count == MAX_GROUPS ||
		    (sums.table.field_count == 1 && !(*row)->cells[0].text))
			continue;
		for (size_t i = 0; i < COUNT_OF(fields); i++)
			if (rowset_field(&sums.table, fields[i]) >= 0)
				value_set(arena, &item, fields[i],
					  value_copy(arena, cell_of(&sums.table, *row, fields[i])));
		value_set(arena, &item, "share_pct",
			  value_real(percent_of(group_cost(*row), sums.cost)));
		if (sums.table.field_count > 1)
			value_set(arena, &item, "function", function_of(groups, *row, arena));
		if (are_holders)
			value_set(arena, &item, "known_as",
				  value_text(holder_evidence_name(stats_holder_evidence(
					  &(*row)->stats, group_cost(*row)))));
		value_append(arena, &list, item);
	}
	return list;
}

static struct value reasons_value(const struct task_groups *holders, struct arena *arena)
{
	struct value list = VALUE_EMPTY_LIST;
	enum reason order[REASONS];

	rank_reasons(holders, order);
	for (size_t i = 0; i < REASONS && holders->by_reason[order[i]]; i++) {
		const char *name = reason_name(order[i]);
		CLEANUP(task_groups_free)
		struct task_groups some = task_groups_only(holders, "reason", name);
		struct value item = VALUE_EMPTY_OBJECT;

		value_set(arena, &item, "reason", value_text(name));
		value_set(arena, &item, "share_pct", value_real(reason_pct(holders, order[i])));
		value_set(arena, &item, "where",
			  value_text(task_groups_leader(&some, "where", 0, arena)));
		value_append(arena, &list, item);
	}
	return list;
}

/* Unknown for a lone input. */
static struct value hosts_value(const struct host_ranking *ranking, struct arena *arena)
{
	struct value list = VALUE_EMPTY_LIST;

	vec_each(host, &ranking->hosts) {
		struct value item = VALUE_EMPTY_OBJECT;

		value_set(arena, &item, ranking->is_by_file ? "file" : "host",
			  value_text(host->name));
		value_set(arena, &item, "wait_total_ns", value_uint(host->cost_ns));
		value_set(arena, &item, "mean_waiters", value_real(host_mean_waiters(host)));
		value_set(arena, &item, "hurts", value_bool(host->is_hurt));
		value_append(arena, &list, item);
	}
	return list.count ? list : VALUE_UNKNOWN;
}

static void append_tasks(struct value *list, const blocked_list *tasks, const struct hang *hang,
			 struct arena *arena)
{
	vec_each(task, tasks)
		value_append(arena, list, blocked_task_value(task, hang->path, arena));
}

/* Holders are listed among the suspects. The chain is that of the first recording. */
static void set_hang(struct value *row, const struct finding *finding, struct arena *arena)
{
	struct value victims = VALUE_EMPTY_LIST, suspects = victims, chain = victims;
	bool is_known = !finding->is_hang || finding->hangs.count;

	if (finding->writer)
		value_append(
			arena, &suspects,
			blocked_task_value(&finding->writer->task, finding->writer->path, arena));
	vec_each(hang, &finding->hangs) {
		append_tasks(&victims, &(*hang)->victims, *hang, arena);
		append_tasks(&suspects, &(*hang)->holders, *hang, arena);
		append_tasks(&suspects, &(*hang)->suspects, *hang, arena);
		if (hang == finding->hangs.items)
			append_tasks(&chain, &(*hang)->chain, *hang, arena);
	}
	value_set(arena, row, "victims", is_known ? victims : VALUE_UNKNOWN);
	value_set(arena, row, "suspects", is_known ? suspects : VALUE_UNKNOWN);
	value_set(arena, row, "chain", is_known ? chain : VALUE_UNKNOWN);
}

static void set_lock(struct value *row, const struct finding *finding, struct arena *arena)
{
	const struct measure_list shown = measure_list_of(EVIDENCE_MEASURES);
	const struct rowset *table = finding->table;

	value_set(arena, row, "kind", value_text(finding->is_hang ? "hang" : "contention"));
	for (size_t i = 0; i < table->field_count; i++)
		value_set(arena, row, table->fields[i]->key, finding->row->cells[i]);
	value_set(arena, row, "type", value_text(finding->type));
	value_set(arena, row, "source", value_text(finding->from->source->name));
	value_set(arena, row, "share_pct", value_real(finding->share_pct));
	for (size_t i = 0; i < shown.count; i++)
		value_set(arena, row, shown.items[i]->key,
			  row_measure(table, finding->row, shown.items[i]));
}

/* The object shares nothing with the finding. `next` lists commands. */
static struct value finding_value(const struct finding *finding, const struct strlist *next,
				  struct arena *arena)
{
	const char *const who = "cgroup,comm,caller";
	struct value row = VALUE_EMPTY_OBJECT, patterns = VALUE_EMPTY_LIST;

	set_lock(&row, finding, arena);
	for (enum pattern pattern = 0; pattern < PATTERNS; pattern++)
		if (finding->patterns & BIT(pattern))
			value_append(arena, &patterns, value_text(pattern_name(pattern)));
	value_set(arena, &row, "patterns", patterns);
	value_set(arena, &row, "waiters", groups_value(&finding->waiters, who, false, arena));
	value_set(arena, &row, "holders", groups_value(&finding->holders, who, true, arena));
	value_set(arena, &row, "entries", groups_value(&finding->waiters, "entry", false, arena));
	set_hang(&row, finding, arena);
	value_set(arena, &row, "about", value_text(finding_about(finding, arena)));
	value_set(arena, &row, "advice", value_text(finding_advice(finding, false, arena)));
	value_set(arena, &row, "next", lines_value(arena, next));
	value_set(arena, &row, "reasons", reasons_value(&finding->holders, arena));
	value_set(arena, &row, "hosts", hosts_value(&finding->hosts, arena));
	return value_copy(arena, row);
}

/* The value of a blank finding, whose keys are the columns even when there are no findings. */
static struct value finding_keys(struct arena *arena)
{
	const struct key_list name = key_list_of("name");
	struct source_evidence nothing = { .source = &contention_source };
	struct value cells[NAME_FIELDS] = { 0 };
	struct rowset *table = &nothing.tables[EVIDENCE_LOCKS];

	rowset_init(table, &name);
	return finding_value(
		&(struct finding){ &nothing, table, .row = &(struct row){ .cells = cells } },
		&(struct strlist){ 0 }, arena);
}

/* The document. */

static void add_host_and_time(struct document *document, const struct evidence *evidence)
{
	const struct metadata *metadata = &evidence->metadata;
	const char *host = metadata->recordings.count ? metadata->recordings.items[0].host : NULL;
	const time_t seconds = (time_t)(evidence->start_ns / NS_PER_S);
	text_buffer line = { 0 };
	char start[32];
	struct tm utc;

	if (!document->heading.lines.count)
		return;
	vec_each(info, &metadata->recordings)
		host = text_equal(host, info->host) ? host : NULL;
	text_add(&line, document->heading.lines.items[0]);
	if (host)
		text_printf(&line, ", of host %s", host);
	if (evidence->start_ns && gmtime_r(&seconds, &utc) &&
	    strftime(start, sizeof(start), "%F %T", &utc))
		text_printf(&line, ", from %s UTC", start);
	free(document->heading.lines.items[0]);
	document->heading.lines.items[0] = mem_strdup(text_of(&line));
	vec_free(&line);
}

/* The findings include open waits and other sources, so a report's notes on those are left out. */
static void compose_head(struct report *report, struct document *document,
			 const struct evidence *evidence)
{
	struct arena *arena = &document->arena;
	struct metadata told = evidence->metadata;
	struct value read = VALUE_EMPTY_LIST;

	compose_inputs(document, report->command, &told);
	add_host_and_time(document, evidence);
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
	report_warn(report, &evidence->metadata.warnings);
}

static struct value locks_matter(const struct findings *findings)
{
	return findings->why ? VALUE_UNKNOWN
			     : value_bool(findings->severity != LOCKS_DO_NOT_MATTER);
}

static void word_verdict(const struct report *report, const struct findings *findings,
			 const struct evidence *evidence, struct strlist *lines)
{
	AUTO_VEC text_buffer text = { 0 };

	explain_verdict(findings, evidence, report->print.filters != NULL, lines);
	if (findings->hosts.hosts.count) {
		add_hosts(&text, &findings->hosts);
		strlist_add(lines, "Locks hurt %s.", text_of(&text));
	}
	if (evidence->fleet.lacks_locks && findings->hosts.hurt)
		strlist_add(lines, "A merged summary has only each host's total; for single locks, "
				   "give the hosts' own.");
}

static void compose_verdict(const struct report *report, struct document *document,
			    const struct findings *findings, const struct evidence *evidence)
{
	word_verdict(report, findings, evidence, &document->totals);
	value_set(&document->arena, &document->head, "hosts",
		  value_copy(&document->arena, hosts_value(&findings->hosts, &document->arena)));
	value_set(&document->arena, &document->head, "locks_matter", locks_matter(findings));
	value_set(&document->arena, &document->head, "verdict",
		  lines_value(&document->arena, &document->totals));
}

static void examine(struct finding *finding, const struct findings *findings,
		    const struct evidence *evidence)
{
	const struct rowset *table = finding->table;

	finding_examine(finding, evidence);
	finding->share_pct = percent_of(finding->cost, cost_is_time(table) && findings->cost_ns
							       ? findings->cost_ns
							       : cost_of(table, &table->total));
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

static void add_section(struct document *document, const struct finding *finding, bool is_brief,
			const struct strlist *next)
{
	struct arena *arena = &document->arena;
	struct section section = explain_finding(finding, is_brief, arena);

	section.title = arena_printf(arena, "%zu. %s", document->sections.count + 1, section.title);
	if (next->lines.count && !is_brief)
		vec_push(&section.lines,
			 { "More", arena_strdup(arena, next->lines.items[0]), true });
	vec_push(&document->sections, section);
}

static void list_smaller(struct strlist *lines, const struct findings *findings, size_t shown,
			 bool some_are_brief)
{
	AUTO_VEC text_buffer text = { 0 };
	size_t end = min_u64(findings->list.count, shown + MAX_SMALLER);

	for (size_t i = shown; i < end; i++) {
		const struct finding *finding = &findings->list.items[i];

		text_printf(&text, "%s%s %s%s", i > shown ? ", " : "", finding->name,
			    format_cost(finding->table, finding->cost).text,
			    finding->is_recorders ? " (perf's own)" : "");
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

/* Only separate hangs and the first lock are shown in full, so that the text fits one screen. */
static bool is_shown_briefly(const struct report *report, const struct findings *findings,
			     size_t index)
{
	return index &&
	       (!findings->list.items[index].is_hang || is_in_first_cycle(findings, index)) &&
	       !report->options->entries.given && report->print.format == FORMAT_TEXT;
}

/* Beside the recorder's own waiting, or that of unrecorded tasks, a minor lock would pass for the
 * cause. */
static bool has_culprits(const struct findings *findings)
{
	const struct aside *why = findings->why;

	if (why && (why->cause == CAUSE_OUTSIDERS || why->cause == CAUSE_RECORDER) &&
	    findings->list.count)
		return percent_of(findings->recorder_ns, findings->cost_ns) < NEARLY_ALL_PCT &&
		       percent_of(findings->list.items[0].cost,
				  findings->list.items[0].table->coverage.elapsed_ns) >=
			       MATTERING_PCT;
	return findings->severity != LOCKS_DO_NOT_MATTER;
}

static size_t count_shown(const struct report *report, const struct findings *findings)
{
	if (report->options->entries.given)
		return report_row_count(report, findings->list.count, 0);
	return report_is_for_people(report) && !has_culprits(findings) ? 0 : findings->notable;
}

static void print(struct report *report, struct document *document, struct value rows)
{
	const struct value model = finding_keys(&document->arena);
	struct value *cells = arena_alloc(&document->arena, model.count, sizeof(*cells));

	document_add_keys(document, model);
	if (!report->print.width || report->print.width > PROSE_WIDTH)
		report->print.width = PROSE_WIDTH;

	struct printer *printer = report_printer(report, document);
	for (uint32_t row = 0; row < rows.count; row++) {
		cells_of_object(cells, rows.members[row].value);
		printer_row(printer, cells);
	}
	printer_close(printer);
}

struct error *report_explain(struct report *report, finding_steps *suggest)
{
	const struct plan asked = report_plan(report);
	CLEANUP(evidence_free) struct evidence evidence = { 0 };
	CLEANUP(findings_free) struct findings findings = { 0 };
	CLEANUP(document_free) struct document document = { 0 };
	struct value rows = VALUE_EMPTY_LIST;

	TRY(evidence_gather(report->inputs, &asked, &evidence));
	findings_rank(&findings, &evidence);

	const size_t shown = count_shown(report, &findings);
	list_smaller(&document.footnotes, &findings, shown,
		     shown && !findings.list.items[shown - 1].is_hang &&
			     is_shown_briefly(report, &findings, shown - 1));
	compose_head(report, &document, &evidence);
	compose_verdict(report, &document, &findings, &evidence);
	for (size_t i = 0; i < shown; i++) {
		struct finding *finding = &findings.list.items[i];
		CLEANUP(strlist_free) struct strlist next = { 0 };

		examine(finding, &findings, &evidence);
		suggest(report, finding, &next);
		if (report_is_for_people(report))
			add_section(&document, finding, is_shown_briefly(report, &findings, i),
				    &next);
		else
			value_append(&document.arena, &rows,
				     finding_value(finding, &next, &document.arena));
	}
	compose_other_stuck(&document, &evidence, report_is_for_people(report));
	print(report, &document, rows);
	return NULL;
}

static struct value worded_finding(const struct finding *finding, struct arena *arena)
{
	struct value row = finding_value(finding, &(struct strlist){ 0 }, arena);
	struct value worded = VALUE_EMPTY_OBJECT, lines = VALUE_EMPTY_LIST;
	struct section section = explain_finding(finding, false, arena);

	vec_each(line, &section.lines) {
		struct value item = VALUE_EMPTY_OBJECT;

		value_set(arena, &item, "label", value_text(line->label));
		value_set(arena, &item, "text", value_text(line->text));
		value_append(arena, &lines, item);
	}
	vec_free(&section.lines);
	for (uint32_t i = 0; i < row.count; i++)
		value_set(arena, &worded, row.members[i].key, row.members[i].value);
	value_set(arena, &worded, "title", value_text(section.title));
	value_set(arena, &worded, "lines", lines);
	return worded;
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
	word_verdict(report, &findings, &evidence, &verdict);
	for (size_t i = 0; i < findings.notable && has_culprits(&findings); i++) {
		examine(&findings.list.items[i], &findings, &evidence);
		value_append(arena, &list, worded_finding(&findings.list.items[i], arena));
	}
	*out = VALUE_EMPTY_OBJECT;
	value_set(arena, out, "verdict", lines_value(arena, &verdict));
	value_set(arena, out, "findings", list);
	return NULL;
}

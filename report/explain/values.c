/* A finding as plain data: a row of explain's JSON, or a card of the page. */
#include "report/explain/text.h"

enum { MAX_GROUPS = 5 };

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

struct value hosts_value(const struct host_ranking *ranking, struct arena *arena)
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

struct value blocked_task_value(const struct blocked_task *task, const char *path,
				struct arena *arena)
{
	static const char *const roles[] = {
		[ROLE_VICTIM] = "victim",
		[ROLE_HOLDER] = "holder",
		[ROLE_INFERRED_HOLDER] = "inferred-holder",
		[ROLE_SUSPECT] = "suspect",
	};
	struct value item = VALUE_EMPTY_OBJECT;

	value_set(arena, &item, "tid",
		  task->tid == TID_UNKNOWN ? VALUE_UNKNOWN : value_uint(task->tid));
	value_set(arena, &item, "comm", value_text(task->comm));
	value_set(arena, &item, "cgroup", value_text(task->cgroup));
	value_set(arena, &item, "role", value_text(roles[task->role]));
	value_set(arena, &item, "entry", value_text(task->entry));
	value_set(arena, &item, "stack", task->stack);
	value_set(arena, &item, "stuck_ns",
		  task->for_ns ? value_uint(task->for_ns) : VALUE_UNKNOWN);
	value_set(arena, &item, "waits_for", value_text(task->awaits ? task->awaits->name : NULL));
	value_set(arena, &item, "sleeps_for",
		  value_text(task->awaits || task->state == TASK_RUNNING ? NULL : task->waits_for));
	value_set(arena, &item, "takes_in", value_text(task->took_in));
	value_set(arena, &item, "file", value_text(path));
	value_set(arena, &item, "incident", value_text(task->incident));
	return item;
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

struct value finding_value(const struct finding *finding, const struct strlist *next,
			   struct arena *arena)
{
	const struct measure_list shown = measure_list_of(EVIDENCE_MEASURES);
	const struct rowset *table = finding->table;
	const char *const who = "cgroup,comm,caller";
	struct value row = VALUE_EMPTY_OBJECT, patterns = VALUE_EMPTY_LIST;

	value_set(arena, &row, "kind", value_text(finding->is_hang ? "hang" : "contention"));
	for (size_t i = 0; i < table->field_count; i++)
		value_set(arena, &row, table->fields[i]->key, finding->row->cells[i]);
	value_set(arena, &row, "type", value_text(finding->type));
	value_set(arena, &row, "source", value_text(finding->from->source->name));
	value_set(arena, &row, "share_pct", value_real(finding->share_pct));
	for (size_t i = 0; i < shown.count; i++)
		value_set(arena, &row, shown.items[i]->key,
			  row_measure(table, finding->row, shown.items[i]));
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
	return row;
}

struct value finding_keys(struct arena *arena)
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

struct value worded_finding(const struct finding *finding, struct arena *arena)
{
	struct value row = finding_value(finding, &(struct strlist){ 0 }, arena);
	struct value lines = VALUE_EMPTY_LIST;
	struct section section = explain_finding(finding, false, arena);

	vec_each(line, &section.lines) {
		struct value item = VALUE_EMPTY_OBJECT;

		value_set(arena, &item, "label", value_text(line->label));
		value_set(arena, &item, "text", value_text(line->text));
		value_append(arena, &lines, item);
	}
	vec_free(&section.lines);
	value_set(arena, &row, "title", value_text(section.title));
	value_set(arena, &row, "lines", lines);
	return value_copy(arena, row);
}

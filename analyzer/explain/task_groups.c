/* The waiters or holders of one lock, as a small table that can be regrouped by any of its keys. */
#include "analyzer/explain/findings.h"
#include "analyzer/summary/summary.h"

/* The fields of a task group, in the order of GROUP_KEYS, and where each comes from. */
#define GROUP_KEYS                                                                                 \
	"cgroup,comm,entry,caller,holder-function,type,mode,reason,where,holder-entry,priority,"   \
	"starved"
static const char *const holder_fields[] = { "holder_cgroup", "holder_comm", "holder_via",
					     "outer_holder", "holder_function" };
static const char *const waiter_fields[] = { "cgroup", "comm", "entry", "outer_caller",
					     "function" };

static struct task_groups no_groups(const char *names, uint64_t cost)
{
	const struct key_list by = key_list_of(names);
	struct task_groups groups = { .cost = cost };

	rowset_init(&groups.table, &by);
	groups.table.coverage.capabilities = HAS_LOCKS | HAS_TIME | HAS_WAITS;
	return groups;
}

void task_groups_free(struct task_groups *groups)
{
	rowset_free(&groups->table);
}

struct task_groups task_groups_by(const struct task_groups *groups, const char *names)
{
	const struct measure_list by_cost = measure_list_of("wait_total");
	struct task_groups sums = no_groups(names, groups->cost);

	rowset_regroup(&sums.table, &groups->table, NULL, NULL);
	stats_merge(&sums.table.total, &groups->table.total);
	rowset_sort(&sums.table, &by_cost, false);
	return sums;
}

struct task_groups task_groups_only(const struct task_groups *groups, const char *field,
				    const char *value)
{
	struct task_groups some = { .cost = groups->cost };

	rowset_init(&some.table, &groups->table.keys);
	some.table.coverage = groups->table.coverage;
	vec_each(row, &groups->table.rows) {
		if (!text_equal(cell_of(&groups->table, *row, field).text, value))
			continue;

		struct row *copy = ARENA_NEW(&some.table.arena, struct row);
		copy->cells = (*row)->cells;
		stats_merge(&copy->stats, &(*row)->stats);
		stats_merge(&some.table.total, &copy->stats);
		vec_push(&some.table.rows, copy);
	}
	return some;
}

const char *task_groups_leader(const struct task_groups *groups, const char *key, double least_pct,
			       struct arena *arena)
{
	CLEANUP(task_groups_free) struct task_groups sums = task_groups_by(groups, key);

	vec_each(row, &sums.table.rows)
		if ((*row)->cells[0].text &&
		    percent_of(group_cost(*row), known_cost(groups)) >= least_pct)
			return value_copy(arena, (*row)->cells[0]).text;
	return NULL;
}

const char *program_function(const struct task_groups *groups, struct arena *arena)
{
	const char *function = task_groups_leader(groups, "holder-function", MOST_PCT, arena);

	return function && !strstr(function, "0x") ? function : NULL;
}

void rank_reasons(const struct task_groups *holders, enum reason order[REASONS])
{
	for (enum reason reason = 0; reason < REASONS; reason++) {
		size_t at = reason;

		for (; at && holders->by_reason[order[at - 1]] < holders->by_reason[reason]; at--)
			order[at] = order[at - 1];
		order[at] = reason;
	}
}

static uint64_t excess(uint64_t now, uint64_t before, double scale)
{
	double more = (double)now - (double)before * scale;

	return more <= 0 ? 0 : more < (double)now ? (uint64_t)more : now;
}

struct task_groups task_groups_growth(const struct task_groups *before,
				      const struct task_groups *after, double scale)
{
	CLEANUP(task_groups_free) struct task_groups old = task_groups_by(before, GROUP_KEYS);
	CLEANUP(task_groups_free) struct task_groups new = task_groups_by(after, GROUP_KEYS);
	struct task_groups added =
		no_groups(GROUP_KEYS, excess(after->cost - known_cost(after),
					     before->cost - known_cost(before), scale));

	/* A side without scheduler events would make all of a reason look new. */
	for (enum reason reason = 0;
	     reason < REASONS &&
	     (!before->cost || before->by_reason[REASON_UNKNOWN] < before->cost);
	     reason++)
		added.by_reason[reason] =
			excess(after->by_reason[reason], before->by_reason[reason], scale);
	vec_each(row, &new.table.rows) {
		const struct row *was = rowset_find(&old.table, (*row)->cells);
		const uint64_t cost = excess(group_cost(*row), was ? group_cost(was) : 0, scale);

		added.cost = add_u64(added.cost, cost);
		if (cost)
			duration_stats_add(&rowset_row(&added.table, (*row)->cells)->stats.waits,
					   cost, cost, NULL);
		duration_stats_add(&added.table.total.waits, cost, cost, NULL);
	}
	return added;
}

bool is_entry_code(const char *function)
{
	return kernel_function_is(function, FN_ENTRY_CODE);
}

const char *stack_caller(struct value stack)
{
	uint32_t at = 0;

	while (at + 1 < stack.count &&
	       kernel_function_is(stack.members[at].value.text, FN_WRAPPER) &&
	       !text_starts_with(stack.members[at + 1].value.text, "0x"))
		at++;
	return stack.count ? stack.members[at].value.text : NULL;
}

static enum reason reason_named(const char *name)
{
	enum reason reason = REASONS - 1;

	while (reason && !text_equal(reason_name(reason), name))
		reason--;
	return reason;
}

struct task_groups task_groups_of(const struct rowset *table, const char *name)
{
	const bool holds = key_list_traits(&table->keys) & KEY_OF_HOLDER;
	struct task_groups groups = no_groups(GROUP_KEYS, 0);
	struct rowset *out = &groups.table;
	const struct row_range near = rowset_near_name(table, name);
	int positions[MAX_FIELDS] = { 0 };

	for (size_t i = 0; i < out->field_count; i++)
		positions[i] =
			rowset_field(table, i >= COUNT_OF(holder_fields) ? out->fields[i]->key
					    : holds			 ? holder_fields[i]
									 : waiter_fields[i]);
	vec_each(row, &near) {
		if (!text_equal((*row)->cells[0].text, name))
			continue;

		const uint64_t cost = cost_of(table, &(*row)->stats);
		const struct rare_stats *rare = stats_rare(&(*row)->stats);
		struct row *group = ARENA_NEW(&out->arena, struct row);
		group->cells = arena_alloc(&out->arena, out->field_count, sizeof(*group->cells));
		for (size_t i = 0; i < out->field_count; i++)
			group->cells[i] =
				positions[i] < 0 ? VALUE_UNKNOWN : (*row)->cells[positions[i]];
		groups.cost = add_u64(groups.cost, cost);

		uint64_t *of_reason =
			&groups.by_reason[reason_named(cell_of(out, group, "reason").text)];
		*of_reason = add_u64(*of_reason, cost);
		if (text_equal(cell_of(out, group, "starved").text, "yes"))
			groups.starved_cost = add_u64(groups.starved_cost, cost);

		const bool has_evidence = rare->inferred_ns || rare->releaser_ns;
		if (!cost || (holds && !has_evidence && !cell_of(out, group, "comm").text &&
			      !cell_of(out, group, "caller").text))
			continue;
		duration_stats_add(&group->stats.waits, cost, cost, NULL);
		if (has_evidence)
			*stats_make_rare(&group->stats) =
				(struct rare_stats){ .inferred_ns = rare->inferred_ns,
						     .releaser_ns = rare->releaser_ns,
						     .several_ns = rare->several_ns,
						     .outside_ns = rare->outside_ns };
		groups.longest = max_u64(groups.longest, loads_of(&(*row)->stats).waits.max_ns);
		stats_merge(&groups.table.total, &group->stats);
		vec_push(&groups.table.rows, group);
	}
	return groups;
}

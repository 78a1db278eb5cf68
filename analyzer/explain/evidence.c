/* The tables that an explanation rests on, and their keys. gather.c fills them. */
#include "analyzer/explain/evidence.h"

enum {
	TOP_INSTANCES = 200,
	/* Beyond these rows, details are gathered in a later pass, for the costliest locks. */
	MAX_DETAIL_ROWS = 20000,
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
	describe_name(trace, id >> 32, arena, cells);
	describe_name(trace, id, arena, cells + 1);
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

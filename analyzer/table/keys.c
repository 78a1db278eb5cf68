#include "analyzer/table/keys.h"
#include "analyzer/sources/sources.h"

#define NO_ID UINT64_MAX
#define NEEDS_OF_WHERE (NEED_HOLDERS | NEED_REASONS | NEED_TYPES | NEED_WHERE | NEED_USER_FRAMES)

/* Each key's two functions have the full signature, and use few of its parameters. */
#define ID_FUNCTION(name)                                                                          \
	static uint64_t name(UNUSED struct trace *trace, UNUSED const struct interval *interval,   \
			     UNUSED const struct task_ref *who)
#define DESCRIBE_FUNCTION(name)                                                                    \
	static void name(UNUSED struct trace *trace, UNUSED uint64_t id,                           \
			 UNUSED struct arena *arena, struct value *cells)

ID_FUNCTION(lock_id)
{
	return interval->lock ? interval->lock->id : 0;
}

ID_FUNCTION(class_id)
{
	return interval->lock ? locks_class(&trace->locks, interval) : 0;
}

ID_FUNCTION(name_id)
{
	return interval->lock ? trace_lock_name(trace, interval) : 0;
}

ID_FUNCTION(type_id)
{
	return interval->type;
}

ID_FUNCTION(mode_id)
{
	return interval->lock ? interval->shared : NO_ID;
}

ID_FUNCTION(caller_id)
{
	return who && who->stack ? who->stack->caller_name : 0;
}

ID_FUNCTION(outer_caller_id)
{
	return who ? stack_outer_caller(who->stack) : 0;
}

ID_FUNCTION(site_id)
{
	return who->stack ? who->stack->site_name : 0;
}

ID_FUNCTION(line_id)
{
	return stack_place(&trace->stacks, who->stack);
}

ID_FUNCTION(stack_id)
{
	return stack_path(&trace->stacks, who->stack, interval->kind == INTERVAL_SAMPLE);
}

/* Without a stack, the thread's name serves as a path of one frame. */
ID_FUNCTION(path_id)
{
	uint32_t path = who ? stack_path(&trace->stacks, who->stack, false) : 0;

	if (path)
		return path;
	return stack_path_of_name(&trace->stacks, !who	      ? "(no known holder)"
						  : who->comm ? trace_name(trace, who->comm)
							      : "(no stack)");
}

ID_FUNCTION(function_id)
{
	const struct stack *stack = who->stack;

	if (!stack || stack->leaf >= stack->count)
		return 0;
	return intern_text(trace->info->names, stack->frames[stack->leaf]->function)->id;
}

ID_FUNCTION(entry_id)
{
	return kernel_stack_entry(&trace->stacks, who->stack, who->context);
}

ID_FUNCTION(thread_id)
{
	return who && who->task->tid != TID_UNKNOWN ? who->task->tid : NO_ID;
}

ID_FUNCTION(process_id)
{
	return who && who->pid != PID_UNKNOWN ? who->pid : NO_ID;
}

ID_FUNCTION(comm_id)
{
	if (who->comm < trace->shown_comms.count && trace->shown_comms.items[who->comm])
		return trace->shown_comms.items[who->comm];
	return who->comm;
}

ID_FUNCTION(cpu_id)
{
	return who->cpu != CPU_UNKNOWN ? who->cpu : NO_ID;
}

ID_FUNCTION(cgroup_id)
{
	return who ? who->cgroup : 0;
}

ID_FUNCTION(context_id)
{
	return who->context;
}

ID_FUNCTION(program_function_id)
{
	return who && who->stack ? who->stack->program_function : 0;
}

/* A fair lock still lets a few pass, as when an rwsem wakes all readers in its queue at once. */
ID_FUNCTION(starved_id)
{
	enum { MIN_OVERTAKES = 16 };

	return interval->overtakes >= MIN_OVERTAKES;
}

ID_FUNCTION(reason_id)
{
	return interval->blames->why.reason;
}

ID_FUNCTION(where_id)
{
	return interval->blames->why.where;
}

ID_FUNCTION(holder_entry_id)
{
	return interval->blames->why.entry;
}

ID_FUNCTION(priorities_id)
{
	const uint64_t holder = interval->blames->why.priority;

	return holder ? holder << 8 | interval->who.task->priority : 0;
}

/* The aggregator puts the start of each step in place of a time key's id. */
ID_FUNCTION(constant_id)
{
	return 0;
}

static struct value copied(struct arena *arena, const char *text)
{
	return value_copy(arena, value_text(text));
}

void lock_describe(struct trace *trace, struct lock *lock, uint32_t class, struct arena *arena,
		   struct value cells[MAX_KEY_FIELDS])
{
	struct lock_name name = locks_name(&trace->locks, lock);
	int cpu = locks_cpu(&trace->locks, lock);

	locks_describe(&trace->locks, lock, class, arena, cells);
	if (trace->source->lacks_addresses)
		cells[1] = cells[2] = cells[4] = VALUE_UNKNOWN;
	/* Copy the name: rows outlive the trace that interned it. */
	cells[LOCK_FIELDS] = name.name ? copied(arena, trace_name(trace, name.name)) : cells[3];
	cells[LOCK_FIELDS + 1] = value_text(name_origin_text(name.from));
	cells[LOCK_FIELDS + 2] = cpu < 0 ? VALUE_UNKNOWN : value_uint((uint64_t)cpu);
}

DESCRIBE_FUNCTION(describe_lock_name)
{
	row_names_describe(&trace->row_names, trace->info->names, (uint32_t)id, arena, cells);
}

DESCRIBE_FUNCTION(describe_lock)
{
	if (id)
		lock_describe(trace, trace->locks.all.items[id - 1], 0, arena, cells);
}

void describe_name(struct trace *trace, uint64_t id, struct arena *arena, struct value *cells)
{
	cells[0] = copied(arena, trace_name(trace, (uint32_t)id));
}

DESCRIBE_FUNCTION(describe_number)
{
	cells[0] = id == NO_ID ? VALUE_UNKNOWN : value_uint(id);
}

DESCRIBE_FUNCTION(describe_type)
{
	cells[0] = value_text(lock_types[id].name);
}

DESCRIBE_FUNCTION(describe_mode)
{
	cells[0] = id == NO_ID ? VALUE_UNKNOWN : value_text(id ? "read" : "write");
}

DESCRIBE_FUNCTION(describe_stack)
{
	cells[0] = stack_path_value(&trace->stacks, (uint32_t)id, arena);
}

DESCRIBE_FUNCTION(describe_thread)
{
	describe_number(trace, id, arena, cells);
	cells[1] =
		copied(arena, id == NO_ID ? NULL : tasks_thread_name(&trace->tasks, (uint32_t)id));
}

DESCRIBE_FUNCTION(describe_process)
{
	describe_number(trace, id, arena, cells);
	cells[1] =
		copied(arena, id == NO_ID ? NULL : tasks_process_name(&trace->tasks, (uint32_t)id));
}

DESCRIBE_FUNCTION(describe_context)
{
	cells[0] = value_text(context_name((enum context)id));
}

DESCRIBE_FUNCTION(describe_yes_or_no)
{
	cells[0] = value_text(id ? "yes" : "no");
}

DESCRIBE_FUNCTION(describe_reason)
{
	cells[0] = value_text(reason_name((enum reason)id));
}

static struct value priority_text(struct arena *arena, uint8_t stored)
{
	enum { FIRST_FAIR = 100, NICE_0 = 120 };
	const int priority = stored - PRIORITY_OFFSET;

	if (priority < 0)
		return stored ? value_text("deadline") : VALUE_UNKNOWN;
	return value_text(priority < FIRST_FAIR
				  ? arena_printf(arena, "rt %d", FIRST_FAIR - 1 - priority)
				  : arena_printf(arena, "nice %d", priority - NICE_0));
}

DESCRIBE_FUNCTION(describe_priorities)
{
	const uint8_t holder = (uint8_t)(id >> 8), waiter = (uint8_t)id;

	cells[0] = priority_text(arena, holder);
	cells[1] = priority_text(arena, waiter);
	cells[2] = !waiter ? VALUE_UNKNOWN
			   : value_text(holder > waiter	  ? "lower"
					: holder < waiter ? "higher"
							  : "same");
}

DESCRIBE_FUNCTION(describe_file)
{
	cells[0] = copied(arena, trace->info->path);
}

/* clang-format off */
const struct key keys[] = {
	{ "lock", "one instance: an address with its name",
	  { { "lock", "lock", FIELD_NAME, FIELD_IS_LABEL }, { "lock_id", "id", FIELD_ID, FIELD_IS_LABEL },
	    { "address", "address", FIELD_WORD, 0 }, { "class", NULL, FIELD_NAME, 0 },
	    { "origin", NULL, FIELD_WORD, FIELD_IS_LABEL },
	    { "name", "name", FIELD_NAME, FIELD_IS_DETAIL },
	    { "name_from", NULL, FIELD_WORD, FIELD_IS_DETAIL },
	    { "lock_cpu", "of cpu", FIELD_ID, FIELD_IS_DETAIL } },
	  KEY_OF_LOCK | KEY_PER_BOOT, HAS_LOCKS | HAS_INSTANCES, NEED_LABELS, lock_id, describe_lock },
	{ "name", "the lock as the source calls it, else its class",
	  { { "name", "name", FIELD_NAME, 0 }, { "name_from", NULL, FIELD_WORD, FIELD_IS_LABEL },
	    { "candidates", NULL, FIELD_NAME, FIELD_IS_LABEL },
	    { "instances", NULL, FIELD_ID, FIELD_IS_LABEL } },
	  KEY_OF_LOCK | KEY_NAME, HAS_LOCKS, NEED_CLASSES, name_id, describe_lock_name },
	{ "class", "the lockdep name, else the symbol, else type@caller",
	  { { "class", "class", FIELD_NAME, 0 } },
	  KEY_OF_LOCK, HAS_LOCKS, NEED_CLASSES, class_id, describe_name },
	{ "type", "spinlock, mutex, rwsem:R and so on",
	  { { "type", "type", FIELD_WORD, 0 } },
	  KEY_OF_LOCK, HAS_LOCKS | HAS_TYPES, NEED_TYPES, type_id, describe_type },
	{ "mode", "read or write",
	  { { "mode", "mode", FIELD_WORD, 0 } },
	  KEY_OF_LOCK, HAS_LOCKS, 0, mode_id, describe_mode },
	{ "caller", "the function that takes the lock",
	  { { "caller", "caller", FIELD_NAME, 0 } },
	  KEY_OF_LOCK, HAS_STACKS, NEED_STACKS, caller_id, describe_name },
	{ "outer-caller", "the first caller that is no lock wrapper; text shows this one",
	  { { "outer_caller", "caller", FIELD_NAME, 0 } },
	  KEY_OF_LOCK, HAS_STACKS, NEED_STACKS, outer_caller_id, describe_name },
	{ "site", "the caller with its offset",
	  { { "site", "site", FIELD_NAME, 0 } },
	  KEY_OF_LOCK | KEY_PER_BOOT, HAS_STACKS, NEED_STACKS, site_id, describe_name },
	{ "line", "the source line that takes the lock",
	  { { "line", "line", FIELD_NAME, 0 } },
	  KEY_OF_LOCK, HAS_STACKS | HAS_LINES, NEED_STACKS, line_id, describe_name },
	{ "stack", "the functions from the caller outwards",
	  { { "stack", "stack", FIELD_STACK, 0 } },
	  KEY_OF_LOCK, HAS_STACKS, NEED_STACKS | NEED_USER_FRAMES, stack_id, describe_stack },
	{ "function", "the function that a sample was taken in",
	  { { "function", "function", FIELD_NAME, 0 } },
	  KEY_OF_SAMPLES, 0, NEED_USER_FRAMES, function_id, describe_name },
	{ "thread", "the thread id, with its latest name",
	  { { "tid", "tid", FIELD_ID, 0 }, { "comm", "comm", FIELD_NAME, 0 } },
	  KEY_PER_BOOT, 0, 0, thread_id, describe_thread },
	{ "process", "the process id, with its name",
	  { { "pid", "pid", FIELD_ID, 0 }, { "comm", "comm", FIELD_NAME, 0 } },
	  KEY_PER_BOOT, HAS_PIDS, 0, process_id, describe_process },
	{ "comm", "the name that the thread had at the time",
	  { { "comm", "comm", FIELD_NAME, 0 } },
	  KEY_OF_COMM, 0, 0, comm_id, describe_name },
	{ "cpu", "the CPU that an interval began on",
	  { { "cpu", "cpu", FIELD_ID, 0 } },
	  0, HAS_CPUS, 0, cpu_id, describe_number },
	{ "cgroup", "the task's cgroup",
	  { { "cgroup", "cgroup", FIELD_NAME, 0 } },
	  KEY_OF_COMM, HAS_CGROUPS, 0, cgroup_id, describe_name },
	{ "context", "task, softirq, hardirq or nmi",
	  { { "context", "context", FIELD_WORD, 0 } },
	  KEY_OF_COMM, HAS_INTERRUPTS, 0, context_id, describe_context },
	{ "entry", "why the kernel ran: a system call, a fault, an interrupt or kthread",
	  { { "entry", "entry", FIELD_NAME, 0 } },
	  KEY_OF_COMM, HAS_STACKS | HAS_ENTRIES, NEED_STACKS, entry_id, describe_name },
	{ "time", "steps of --step, counted from the first event",
	  { { "time_ns", "time", FIELD_NS, 0 } },
	  KEY_TIME, HAS_TIME, 0, constant_id, describe_number },
	{ "file", "the input",
	  { { "file", "file", FIELD_NAME, 0 } },
	  KEY_FILE | KEY_PER_BOOT, 0, 0, constant_id, describe_file },
	{ "holder", "the caller that held the lock during a wait",
	  { { "holder", "holder", FIELD_NAME, 0 } },
	  KEY_OF_HOLDER, HAS_HOLDERS | HAS_HOLDER_STACKS, NEED_HOLDERS | NEED_HOLDER_STACKS,
	  caller_id, describe_name },
	{ "outer-holder", "the outer caller that held it; text shows this one",
	  { { "outer_holder", "holder", FIELD_NAME, 0 } },
	  KEY_OF_HOLDER, HAS_HOLDERS | HAS_HOLDER_STACKS, NEED_HOLDERS | NEED_HOLDER_STACKS,
	  outer_caller_id, describe_name },
	{ "holder-thread", "the thread that held it",
	  { { "holder_tid", "holder tid", FIELD_ID, 0 },
	    { "holder_comm", "holder comm", FIELD_NAME, 0 } },
	  KEY_OF_HOLDER | KEY_PER_BOOT, HAS_HOLDERS, NEED_HOLDERS | NEED_HOLDER_TASKS,
	  thread_id, describe_thread },
	{ "holder-process", "the process that held it",
	  { { "holder_pid", "holder pid", FIELD_ID, 0 },
	    { "holder_comm", "holder comm", FIELD_NAME, 0 } },
	  KEY_OF_HOLDER | KEY_PER_BOOT, HAS_HOLDERS | HAS_PIDS, NEED_HOLDERS | NEED_HOLDER_TASKS,
	  process_id, describe_process },
	{ "holder-cgroup", "the cgroup that held it",
	  { { "holder_cgroup", "holder cgroup", FIELD_NAME, 0 } },
	  KEY_OF_HOLDER, HAS_HOLDERS | HAS_CGROUPS, NEED_HOLDERS | NEED_HOLDER_CGROUPS,
	  cgroup_id, describe_name },
	{ "holder-function", "the program's own function on the holder's stack",
	  { { "holder_function", "holder function", FIELD_NAME, 0 } },
	  KEY_OF_HOLDER, HAS_HOLDERS | HAS_HOLDER_STACKS,
	  NEED_HOLDERS | NEED_HOLDER_STACKS | NEED_USER_FRAMES, program_function_id, describe_name },
	{ "reason", "whether the holder ran, slept or had no CPU, or a waiter had none",
	  { { "reason", "reason", FIELD_WORD, 0 } },
	  KEY_OF_HOLDER | KEY_OF_REASON, HAS_HOLDERS | HAS_TASK_STATES, NEED_HOLDERS | NEED_REASONS | NEED_TYPES,
	  reason_id, describe_reason },
	{ "where", "where the holder ran or slept, or who ran instead of it",
	  { { "where", "where", FIELD_NAME, 0 } },
	  KEY_OF_HOLDER | KEY_OF_REASON, HAS_HOLDERS | HAS_TASK_STATES, NEEDS_OF_WHERE,
	  where_id, describe_name },
	{ "holder-entry", "the system call or fault that the holder ran or slept in",
	  { { "holder_entry", "holder entry", FIELD_NAME, 0 } },
	  KEY_OF_HOLDER | KEY_OF_REASON, HAS_HOLDERS | HAS_TASK_STATES, NEEDS_OF_WHERE,
	  holder_entry_id, describe_name },
	{ "priority", "of a holder that had no CPU, and of its waiter",
	  { { "holder_priority", "holder priority", FIELD_WORD, 0 },
	    { "waiter_priority", "waiter priority", FIELD_WORD, 0 },
	    { "holder_rank", "holder ranks", FIELD_WORD, 0 } },
	  KEY_OF_HOLDER | KEY_OF_REASON, HAS_HOLDERS | HAS_TASK_STATES, NEEDS_OF_WHERE,
	  priorities_id, describe_priorities },
	{ "starved", "whether later arrivals of the other mode were seen to keep passing a wait",
	  { { "starved", "starved", FIELD_WORD, 0 } },
	  KEY_OF_HOLDER | KEY_OF_REASON, HAS_HOLDERS, NEED_HOLDERS, starved_id, describe_yes_or_no },
	{ 0 },
};

const struct key path_key = {
	"path", NULL, { { "path", NULL, FIELD_ID, 0 } },
	KEY_OF_COMM, 0, NEED_STACKS | NEED_USER_FRAMES, path_id, describe_number };
const struct key holder_path_key = {
	"holder-path", NULL, { { "holder_path", NULL, FIELD_ID, 0 } },
	KEY_OF_HOLDER, HAS_HOLDERS,
	NEED_HOLDERS | NEED_HOLDER_STACKS | NEED_HOLDER_COMMS | NEED_USER_FRAMES,
	path_id, describe_number };
/* clang-format on */

const struct key *key_find(const char *name)
{
	for (const struct key *key = keys; key->name; key++)
		if (strcmp(key->name, name) == 0)
			return key;
	return NULL;
}

const struct key *key_direct(const struct key *key)
{
	return key->id == outer_caller_id ? key_find(key->name + strlen("outer-")) : key;
}

struct key_list key_list_direct(struct key_list list)
{
	for (size_t i = 0; i < list.count; i++)
		list.items[i] = key_direct(list.items[i]);
	return list;
}

struct key_list key_list_outer(struct key_list list)
{
	for (size_t i = 0; i < list.count; i++)
		for (const struct key *key = keys; key->name; key++)
			if (key != list.items[i] && key_direct(key) == list.items[i])
				list.items[i] = key;
	return list;
}

size_t key_field_count(const struct key *key)
{
	size_t count = 0;

	while (key->fields[count].key)
		count++;
	return count;
}

static struct error *unknown_key(const char *name)
{
	struct suggestion near = { .typed = name };

	for (const struct key *key = keys; key->name; key++)
		suggestion_offer(&near, key->name);
	/* The name of a field, such as "tid", points to its key. */
	for (const struct key *key = keys; key->name; key++)
		if (strcmp(key->fields[0].key, name) == 0)
			near.best = key->name;
	return suggestion_error(&near, "key", "lockscope help keys");
}

static struct error *add_key(void *context, const char *name)
{
	struct key_list *list = context;
	const struct key *key = key_find(name);

	if (!key)
		return unknown_key(name);
	if (key_list_has(list, key))
		return NULL;
	if (list->count == MAX_KEYS)
		return error_new("more than %d keys", MAX_KEYS);
	list->items[list->count++] = key;
	return NULL;
}

struct error *key_list_parse(struct key_list *list, const char *names)
{
	return text_each_item(names, add_key, list);
}

struct key_list key_list_of(const char *names)
{
	struct key_list list = { 0 };

	if (key_list_parse(&list, names))
		abort();
	return list;
}

bool key_list_has(const struct key_list *list, const struct key *key)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i] == key)
			return true;
	return false;
}

bool key_list_equal(const struct key_list *a, const struct key_list *b)
{
	return a->count == b->count &&
	       memcmp(a->items, b->items, a->count * sizeof(*a->items)) == 0;
}

uint32_t key_list_traits(const struct key_list *list)
{
	uint32_t all = 0;

	for (size_t i = 0; i < list->count; i++)
		all |= list->items[i]->traits;
	return all;
}

uint32_t key_list_capabilities(const struct key_list *list)
{
	uint32_t all = 0;

	for (size_t i = 0; i < list->count; i++)
		all |= list->items[i]->capabilities;
	return all;
}

uint32_t key_list_needs(const struct key_list *list)
{
	uint32_t all = 0;

	for (size_t i = 0; i < list->count; i++)
		all |= list->items[i]->needs;
	return all;
}

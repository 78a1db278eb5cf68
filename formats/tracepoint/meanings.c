/*
 * The readers of printed fields, and at the end the table of tracepoints.
 *
 * Fields come as the kernel prints them, as libtraceevent's plugins rewrite them, or as the
 * NAME=VALUE pairs of `trace-cmd report -R`.
 */
#include "formats/tracepoint/meanings.h"

enum { MAX_COMM = 15, ACQUIRE_TRY = 1, ACQUIRE_READ = 2 };

struct named_bits {
	const char *name;
	uint32_t bits;
};

static const struct named_bits contention_flags[] = {
	{ "SPIN", 1 },	  { "READ", 2 },   { "WRITE", 4 }, { "RT", 8 },
	{ "PERCPU", 16 }, { "MUTEX", 32 }, { 0 },
};

static const struct named_bits futex_operations[] = {
	{ "FUTEX_WAIT", OP_WAIT },
	{ "FUTEX_WAKE", OP_WAKE },
	{ "FUTEX_PRIVATE_FLAG", OP_PRIVATE },
	{ "FUTEX_CLOCK_REALTIME", OP_REALTIME },
	{ "FUTEX_FD", 2 },
	{ "FUTEX_REQUEUE", OP_REQUEUE },
	{ "FUTEX_CMP_REQUEUE", OP_CMP_REQUEUE },
	{ "FUTEX_WAKE_OP", OP_WAKE_OP },
	{ "FUTEX_LOCK_PI", OP_LOCK_PI },
	{ "FUTEX_UNLOCK_PI", OP_UNLOCK_PI },
	{ "FUTEX_TRYLOCK_PI", 8 },
	{ "FUTEX_WAIT_BITSET", OP_WAIT_BITSET },
	{ "FUTEX_WAKE_BITSET", OP_WAKE_BITSET },
	{ "FUTEX_WAIT_REQUEUE_PI", OP_WAIT_REQUEUE_PI },
	{ "FUTEX_CMP_REQUEUE_PI", OP_CMP_REQUEUE_PI },
	{ "FUTEX_LOCK_PI2", OP_LOCK_PI2 },
	{ 0 },
};

/* "A|B|0x40", which may be empty. */
static bool read_bits(struct span text, const struct named_bits *names, uint64_t *bits)
{
	while (!span_is_empty(text)) {
		const char *bar = memchr(text.at, '|', span_size(text));
		struct span item = { text.at, bar ? bar : text.end };
		const struct named_bits *known = names;
		uint64_t number = 0;

		while (known->name && !span_equals(item, known->name))
			known++;
		if (!known->name && !(span_take_number(&item, &number) && span_is_empty(item)))
			return false;
		*bits |= known->bits | number;
		text.at = bar ? bar + 1 : text.end;
	}
	return true;
}

/* Moves `text` behind the first word that starts with `key`. */
static bool seek(struct span *text, const char *key)
{
	for (struct span rest = *text; span_take_through(&rest, key);) {
		const char *start = rest.at - strlen(key);

		if (start == text->at || start[-1] == ' ') {
			*text = rest;
			return true;
		}
	}
	return false;
}

/* Only the kernel prints a pointer without "0x", and a hashed pointer has 32 bits. */
static bool take_pointer(struct span *text, struct text_fields *fields)
{
	bool is_bare = !span_starts_with(*text, "0x");
	struct span rest = *text, word = span_take_word(&rest);

	if ((is_bare && span_size(word) != 8 && span_size(word) != 16) ||
	    !span_is_hex(word, &fields->address))
		return false;
	fields->is_hashed = is_bare && fields->address <= UINT32_MAX;
	*text = rest;
	return true;
}

/* With -F +ip and no stacks, perf prints the sample's address and symbol after the fields. */
static struct span without_ip(struct span text)
{
	struct span rest = text;
	uint64_t address;

	for (span_take_word(&rest); !span_is_empty(rest);) {
		struct span word = span_take_word(&rest);

		if (span_size(word) >= 8 && span_is_hex(word, &address))
			return span_trimmed((struct span){ text.at, word.at });
	}
	return text;
}

static bool read_raw_lockdep(struct span text, struct text_fields *fields)
{
	const char *address = span_find_last(text, " lockdep_addr=");
	struct span name = { text.at, address ? address : text.at };

	if (!address || !seek(&name, "name="))
		return false;
	fields->name = name;
	if (span_take(&text, "flags="))
		span_take_number(&text, &fields->value);
	text.at = address + strlen(" lockdep_addr=");
	return take_pointer(&text, fields);
}

/* "ADDRESS [try ][read ]NAME" */
static bool read_lockdep(const struct text_type *type, struct span text, struct text_fields *fields)
{
	if (!take_pointer(&text, fields))
		return read_raw_lockdep(text, fields);
	if (type->type.kind == EVENT_LOCK_ACQUIRE) {
		fields->value = span_take(&text, "try ") ? ACQUIRE_TRY : 0;
		fields->value |= span_take(&text, "read ") ? ACQUIRE_READ : 0;
	}
	fields->name = memchr(text.at, ' ', span_size(text)) ? without_ip(text) : text;
	return !span_is_empty(text);
}

/* "ADDRESS [(KEY=VALUE)]" or "lock_addr=ADDRESS [KEY=VALUE]" */
static bool read_contention(const struct text_type *type, struct span text,
			    struct text_fields *fields)
{
	const char *key = type->meaning->value;
	bool is_raw = span_take(&text, "lock_addr=");

	if (!take_pointer(&text, fields))
		return false;
	if (!key)
		return true;

	struct span value = span_take_word(&text);
	return (is_raw || (span_take(&value, "(") && span_take_back(&value, ")"))) &&
	       span_take(&value, key) && span_take(&value, "=") &&
	       read_bits(value, contention_flags, &fields->value);
}

/* Moves `text` to the value of "NAME=VALUE". */
static bool seek_value(struct span *text, const char *name)
{
	while (seek(text, name))
		if (span_take(text, "="))
			return true;
	return false;
}

/* True without reading anything if the tracepoint has no such field, and `name` is NULL. */
static bool flag_field(struct span text, const char *name, uint64_t bit, uint64_t *value)
{
	if (!name || !seek_value(&text, name))
		return !name;

	struct span word = span_take_word(&text);
	if (span_equals(word, "true") || span_equals(word, "1"))
		*value |= bit;
	return *value & bit || span_equals(word, "false") || span_equals(word, "0");
}

/* "NAME=VALUE...", under the names of the row. */
static bool read_lock_call(const struct text_type *type, struct span text,
			   struct text_fields *fields)
{
	const struct meaning *row = type->meaning;

	return seek_value(&text, row->address) && take_pointer(&text, fields) &&
	       flag_field(text, row->value, CALL_WRITES, &fields->value) &&
	       flag_field(text, row->success, CALL_SUCCEEDED, &fields->value);
}

/* "NAME: HEX" or "NAME=NUMBER" */
static bool named_argument(struct span text, const char *name, uint64_t *number)
{
	while (seek(&text, name)) {
		if (span_take(&text, ": "))
			return span_take_hex(&text, number);
		if (span_take(&text, "="))
			return span_take_number(&text, number);
	}
	return false;
}

static bool read_futex(UNUSED const struct text_type *type, struct span text,
		       struct text_fields *fields)
{
	struct span named = text;

	/* trace-cmd's futex plugin omits the arguments that the operation does not use. */
	named_argument(text, "val", &fields->operand);
	return named_argument(text, "uaddr", &fields->address) &&
	       (named_argument(text, "op", &fields->value) ||
		(span_take(&named, "op=") &&
		 read_bits(span_take_word(&named), futex_operations, &fields->value)));
}

/* futex_wait(), futex_wake() and futex_waitv(), which have one operation each. */
static bool read_futex_call(const struct text_type *type, struct span text,
			    struct text_fields *fields)
{
	const struct meaning *call = type->meaning;
	uint64_t flags = 0;

	if (call->value && !named_argument(text, call->value, &flags))
		return false;
	fields->value = call->operation | (flags & OP_PRIVATE);
	return named_argument(text, call->address, &fields->address) &&
	       (!call->other_tid || named_argument(text, call->other_tid, &fields->operand));
}

static bool read_syscall_exit(UNUSED const struct text_type *type, struct span text,
			      struct text_fields *fields)
{
	return span_take_number(&text, &fields->value) ||
	       named_argument(text, "ret", &fields->value);
}

/* Takes "COMM_KEYname END_KEY". The name may hold END_KEY itself, within its 15 bytes. */
static bool take_comm(struct span *text, const char *comm_key, const char *end_key,
		      struct span *comm)
{
	if (!seek(text, comm_key))
		return false;

	size_t reach = (size_t)min_u64(span_size(*text), MAX_COMM + strlen(end_key));
	const char *end = span_find_last((struct span){ text->at, text->at + reach }, end_key);
	if (!end && !(end = span_find(*text, end_key)))
		return false;
	*comm = (struct span){ text->at, end };
	text->at = end + strlen(end_key);
	return true;
}

static bool take_task(struct span *text, const char *comm_key, const char *tid_key,
		      struct text_fields *fields, size_t which)
{
	struct span rest = *text;
	uint64_t tid;

	if (!take_comm(&rest, comm_key, tid_key, &fields->tasks[which].comm) ||
	    !span_take_decimal(&rest, &tid))
		return false;
	fields->tasks[which].tid = (uint32_t)tid;
	*text = rest;
	return true;
}

/* Reads the plugins' "COMM:TID [PRIORITY]", and leaves in `text` what follows it. */
static bool take_short_task(struct span *text, struct text_fields *fields, size_t which)
{
	for (struct span task = *text; (task.end = span_find_last(task, " ["));) {
		struct span comm = task, rest = { task.end + 2, text->end };
		uint64_t tid, priority;

		if (span_take_number(&rest, &priority) && span_take(&rest, "]") &&
		    span_take_last_decimal(&comm, &tid) && span_take_back(&comm, ":")) {
			fields->tasks[which].tid = (uint32_t)tid;
			fields->tasks[which].comm = comm;
			fields->address = which ? fields->address : priority;
			*text = span_trimmed(rest);
			return true;
		}
	}
	return false;
}

static bool read_state(struct span text, struct text_fields *fields)
{
	uint64_t state;

	fields->value = span_take_number(&text, &state) ? state_is_runnable((int32_t)state)
							: span_starts_with(text, "R");
	fields->operand = fields->tasks[1].tid;
	return true;
}

static bool read_switch(UNUSED const struct text_type *type, struct span text,
			struct text_fields *fields)
{
	if (take_task(&text, "prev_comm=", " prev_pid=", fields, 0) &&
	    span_take(&text, " prev_prio=") && span_take_number(&text, &fields->address) &&
	    seek(&text, "prev_state=")) {
		struct span state = text;

		return take_task(&text, "next_comm=", " next_pid=", fields, 1) &&
		       read_state(state, fields);
	}

	/* A task's name may contain the arrow too, but has room for only a few. */
	struct span next = text;
	for (int arrows = 0; arrows < 4 && span_take_through(&next, " ==> "); arrows++) {
		struct span previous = { text.at, next.at - strlen(" ==> ") };

		if (take_short_task(&previous, fields, 0))
			return take_short_task(&next, fields, 1) && read_state(previous, fields);
	}
	return false;
}

/* An EVENT_OTHER only names tasks, so it stays a good event if its layout is unknown. */
static bool read_wakeup(const struct text_type *type, struct span text, struct text_fields *fields)
{
	if (!take_task(&text, "comm=", " pid=", fields, 0) && !take_short_task(&text, fields, 0))
		return type->type.kind == EVENT_OTHER;
	fields->operand = fields->tasks[0].tid;
	return true;
}

static bool read_fork(UNUSED const struct text_type *type, struct span text,
		      struct text_fields *fields)
{
	if (!take_task(&text, "comm=", " pid=", fields, 0))
		take_task(&text, "parent_comm=", " parent_pid=", fields, 0);
	take_task(&text, "child_comm=", " child_pid=", fields, 1);
	fields->child = fields->tasks[1].tid;
	return true;
}

static bool read_newtask(UNUSED const struct text_type *type, struct span text,
			 struct text_fields *fields)
{
	uint64_t tid;

	if (span_take(&text, "pid=") && span_take_decimal(&text, &tid) &&
	    take_comm(&text, "comm=", " clone_flags=", &fields->tasks[0].comm))
		fields->child = fields->tasks[0].tid = (uint32_t)tid;
	return true;
}

/* Some kernels omit the tid of the renamed task. TID_GONE then selects the current task. */
static bool read_rename(UNUSED const struct text_type *type, struct span text,
			struct text_fields *fields)
{
	uint64_t tid = TID_GONE;

	if (span_take(&text, "pid="))
		span_take_decimal(&text, &tid);
	if (take_comm(&text, "newcomm=", " oom_score_adj=", &fields->tasks[0].comm))
		fields->tasks[0].tid = (uint32_t)tid;
	return true;
}

/* Reads the first of `names` that the probe fetched, or else its nth number, counting from 0. */
static bool fetched_number(struct span text, const char *const *names, size_t nth, uint64_t *number)
{
	for (; *names; names++)
		if (named_argument(text, *names, number))
			return true;
	while (span_take_through(&text, "="))
		if (span_take_number(&text, number) && !nth--)
			return true;
	return false;
}

/* Returns 0 for a kernel function, which is printed by name. */
static uint64_t take_probe_address(struct span *text, struct text_fields *fields)
{
	uint64_t address;
	bool is_number =
		span_take_hex(text, &address) && (span_take(text, ")") || span_take(text, " <-"));

	fields->is_in_kernel = !is_number || address >> 63;
	return is_number ? address : 0;
}

/* "(IP) NAME=VALUE..." */
bool read_probe_entry(const struct text_type *type, struct span text, struct text_fields *fields)
{
	span_take(&text, "(");
	fields->operand = take_probe_address(&text, fields);
	return type->argument ? named_argument(text, type->argument, &fields->address)
			      : fetched_number(text, probe_lock_fields,
					       type->type.probe.action == PROBE_CONDITION,
					       &fields->address);
}

/* "(FUNCTION <- CALLER) NAME=VALUE" from perf, or "(0xCALLER <- 0xFUNCTION) ..." from ftrace. */
bool read_probe_return(UNUSED const struct text_type *type, struct span text,
		       struct text_fields *fields)
{
	span_take(&text, "(");
	if (span_starts_with(text, "0x"))
		span_take_through(&text, " <- ");
	fields->address = take_probe_address(&text, fields);
	fetched_number(text, probe_result_fields, 0, &fields->value);
	return true;
}

#define LOCKDEP_FIELDS .read = read_lockdep, .address = "lockdep_addr", .name = "name"
#define CONTENTION_FIELDS .read = read_contention, .address = "lock_addr"
#define MMAP_LOCK_FIELDS .read = read_lock_call, .address = "mm", .value = "write"
#define FUTEX_FIELDS .read = read_futex, .address = "uaddr", .value = "op", .other_tid = "val"
#define EXIT_FIELDS .read = read_syscall_exit, .value = "ret"
#define VECTORS(end)                                                                               \
	"local_timer" end, "reschedule" end, "call_function" end, "call_function_single" end,      \
		"irq_work" end, "x86_platform_ipi" end, "*_apic" end, NULL

static const char *const vector_entries[] = { VECTORS("_entry") };
static const char *const vector_exits[] = { VECTORS("_exit") };

/* The first row that matches counts. */
static const struct meaning meanings[] = {
	{ "lock", "lock_acquire", EVENT_LOCK_ACQUIRE, LOCKDEP_FIELDS, .value = "flags" },
	{ "lock", "lock_contended", EVENT_LOCK_CONTENDED, LOCKDEP_FIELDS },
	{ "lock", "lock_acquired", EVENT_LOCK_ACQUIRED, LOCKDEP_FIELDS },
	{ "lock", "lock_release", EVENT_LOCK_RELEASE, LOCKDEP_FIELDS },
	{ "lock", "contention_begin", EVENT_CONTENTION_BEGIN, CONTENTION_FIELDS, .value = "flags" },
	{ "lock", "contention_end", EVENT_CONTENTION_END, CONTENTION_FIELDS, .value = "ret" },
	{ "lock", "contended_release", EVENT_CONTENDED_RELEASE, CONTENTION_FIELDS },

	/* A 32-bit kernel traces futex_time64() as futex, and futex() as futex_time32. */
	{ "syscalls", "sys_enter_futex", EVENT_FUTEX_ENTER, FUTEX_FIELDS },
	{ "syscalls", "sys_enter_futex_time[36][24]", EVENT_FUTEX_ENTER, FUTEX_FIELDS },
	{ "syscalls", "sys_enter_futex_wait", EVENT_FUTEX_ENTER, OP_WAIT_BITSET, read_futex_call,
	  .address = "uaddr", .value = "flags", .other_tid = "val" },
	{ "syscalls", "sys_enter_futex_wake", EVENT_FUTEX_ENTER, OP_WAKE_BITSET, read_futex_call,
	  .address = "uaddr", .value = "flags", .other_tid = "nr" },
	{ "syscalls", "sys_enter_futex_waitv", EVENT_FUTEX_ENTER, OP_WAIT_ANY, read_futex_call,
	  .address = "waiters" },
	{ "syscalls", "sys_exit_futex", EVENT_FUTEX_EXIT, EXIT_FIELDS },
	{ "syscalls", "sys_exit_futex_time[36][24]", EVENT_FUTEX_EXIT, EXIT_FIELDS },
	{ "syscalls", "sys_exit_futex_wa*", EVENT_FUTEX_EXIT, EXIT_FIELDS },

	{ "raw_syscalls", "sys_enter", EVENT_OTHER, .call = "id", .arguments = "args" },
	{ "raw_syscalls", "sys_exit", EVENT_OTHER, .call = "id", .value = "ret" },

	{ "mmap_lock", "mmap_lock_start_locking", EVENT_LOCK_CALL, MMAP_LOCK_FIELDS },
	{ "mmap_lock", "mmap_lock_acquire_returned", EVENT_LOCK_RETURN, MMAP_LOCK_FIELDS,
	  .success = "success" },
	{ "mmap_lock", "mmap_lock_released", EVENT_UNLOCK_CALL, MMAP_LOCK_FIELDS },

	{ "sched", "sched_switch", EVENT_SCHED_SWITCH, .read = read_switch, .value = "prev_state",
	  .address = "prev_prio", .other_tid = "next_pid",
	  .tasks = { { "prev_pid", "prev_comm" }, { "next_pid", "next_comm" } } },
	{ "sched", "sched_waking", EVENT_SCHED_WAKING, .read = read_wakeup, .other_tid = "pid",
	  .tasks = { { "pid", "comm" } } },
	{ "sched", "sched_wakeup*", EVENT_OTHER, .read = read_wakeup,
	  .tasks = { { "pid", "comm" } } },
	{ "sched", "sched_process_fork", EVENT_OTHER, .read = read_fork, .child = "child_pid",
	  .tasks = { { "parent_pid", "parent_comm" }, { "child_pid", "child_comm" } } },
	{ "task", "task_newtask", EVENT_OTHER, .read = read_newtask, .child = "pid",
	  .tasks = { { "pid", "comm" } } },
	{ "task", "task_rename", EVENT_OTHER, .read = read_rename,
	  .tasks = { { "pid", "newcomm" } } },

	{ "irq", "irq_handler_entry", .kind = EVENT_HARDIRQ_ENTRY },
	{ "irq", "irq_handler_exit", .kind = EVENT_HARDIRQ_EXIT },
	{ "irq", "softirq_entry", .kind = EVENT_SOFTIRQ_ENTRY },
	{ "irq", "softirq_exit", .kind = EVENT_SOFTIRQ_EXIT },
	{ "irq_vectors", "*_entry", EVENT_HARDIRQ_ENTRY, .bare_names = vector_entries },
	{ "irq_vectors", "*_exit", EVENT_HARDIRQ_EXIT, .bare_names = vector_exits },
};

const struct meaning *meaning_of(const char *system, const char *event)
{
	for (const struct meaning *row = meanings; row < meanings + COUNT_OF(meanings); row++) {
		if (system && !text_equal(system, row->system))
			continue;
		if (!system && row->bare_names ? text_matches_any(row->bare_names, event)
					       : text_matches(row->event, event))
			return row;
	}
	return NULL;
}

bool meaning_is_needed(const char *full_name)
{
	for (const struct meaning *row = meanings; row < meanings + COUNT_OF(meanings); row++) {
		AUTO_FREE char *glob = mem_printf("%s:%s*", row->system, row->event);

		if (kind_is_in(row->kind, KINDS_ANY_LOCK | BIT(EVENT_SCHED_WAKING)) &&
		    text_matches(glob, full_name))
			return true;
	}
	return false;
}

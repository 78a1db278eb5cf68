#include "formats/payload.h"

/* What a tracepoint means, and the names of the fields that fill struct event. */
struct meaning {
	const char *system, *event; /* globs */
	enum event_kind kind;
	const char *address, *value, *name, *other_tid;
	struct {
		const char *tid, *comm;
	} tasks[2];
	const char *child;
};

#define LOCKDEP_FIELDS .address = "lockdep_addr", .name = "name"

/* The first row that matches counts. */
static const struct meaning meanings[] = {
	{ "lock", "lock_acquire", EVENT_LOCK_ACQUIRE, LOCKDEP_FIELDS, .value = "flags" },
	{ "lock", "lock_contended", EVENT_LOCK_CONTENDED, LOCKDEP_FIELDS },
	{ "lock", "lock_acquired", EVENT_LOCK_ACQUIRED, LOCKDEP_FIELDS },
	{ "lock", "lock_release", EVENT_LOCK_RELEASE, LOCKDEP_FIELDS },
	{ "lock", "contention_begin", EVENT_CONTENTION_BEGIN, .address = "lock_addr",
	  .value = "flags" },
	{ "lock", "contention_end", EVENT_CONTENTION_END, .address = "lock_addr", .value = "ret" },
	{ "lock", "contended_release", EVENT_CONTENDED_RELEASE, .address = "lock_addr" },

	{ "sched", "sched_switch", EVENT_SCHED_SWITCH, .value = "prev_state",
	  .other_tid = "next_pid",
	  .tasks = { { "prev_pid", "prev_comm" }, { "next_pid", "next_comm" } } },
	{ "sched", "sched_waking", EVENT_SCHED_WAKING, .other_tid = "pid",
	  .tasks = { { "pid", "comm" } } },
	{ "sched", "sched_wakeup*", EVENT_OTHER, .tasks = { { "pid", "comm" } } },
	{ "sched", "sched_process_fork", EVENT_OTHER, .child = "child_pid",
	  .tasks = { { "parent_pid", "parent_comm" }, { "child_pid", "child_comm" } } },
	{ "task", "task_newtask", EVENT_OTHER, .child = "pid", .tasks = { { "pid", "comm" } } },
	{ "task", "task_rename", EVENT_OTHER, .tasks = { { "pid", "newcomm" } } },

	{ "irq", "irq_handler_entry", .kind = EVENT_HARDIRQ_ENTRY },
	{ "irq", "irq_handler_exit", .kind = EVENT_HARDIRQ_EXIT },
	{ "irq_vectors", "*_entry", .kind = EVENT_HARDIRQ_ENTRY },
	{ "irq_vectors", "*_exit", .kind = EVENT_HARDIRQ_EXIT },
	{ "irq", "softirq_entry", .kind = EVENT_SOFTIRQ_ENTRY },
	{ "irq", "softirq_exit", .kind = EVENT_SOFTIRQ_EXIT },
};

static const struct meaning no_meaning = { .kind = EVENT_OTHER };

static const struct meaning *meaning_of(const struct tracepoint *tracepoint)
{
	for (const struct meaning *row = meanings; row < meanings + COUNT_OF(meanings); row++)
		if (text_matches(row->system, tracepoint->system) &&
		    text_matches(row->event, tracepoint->name))
			return row;
	return &no_meaning;
}

bool payload_is_understood(const struct tracepoint *tracepoint)
{
	return meaning_of(tracepoint) != &no_meaning;
}

/* Notes the first field that is missing, and how far those that are present reach. */
struct lookup {
	struct fields fields;
	const char *missing;
	size_t end;
};

static struct field optional(struct lookup *lookup, struct field field)
{
	lookup->end = (size_t)max_u64(lookup->end, field_end(field));
	return field;
}

static struct field required(struct lookup *lookup, const char *name, struct field field)
{
	if (name && !field.form && !lookup->missing)
		lookup->missing = name;
	return optional(lookup, field);
}

static struct field number(struct lookup *lookup, const char *name)
{
	return required(lookup, name, fields_number(&lookup->fields, name));
}

static struct field number_of_size(struct lookup *lookup, const char *name, size_t size)
{
	struct field field = fields_number(&lookup->fields, name);

	return required(lookup, name, field.size == size ? field : (struct field){ 0 });
}

static void lay_out(const struct meaning *meaning, struct lookup *lookup,
		    struct payload_layout *layout)
{
	const struct fields *fields = &lookup->fields;

	layout->kind = (uint8_t)meaning->kind;
	layout->flags = number_of_size(lookup, "common_flags", 1);
	layout->pid = number_of_size(lookup, "common_pid", 4);
	layout->address = number(lookup, meaning->address);
	layout->value = number(lookup, meaning->value);
	layout->other_tid = number(lookup, meaning->other_tid);
	layout->name = required(lookup, meaning->name, fields_array(fields, meaning->name));
	layout->child = optional(lookup, fields_number(fields, meaning->child));
	for (size_t i = 0; i < COUNT_OF(layout->tasks); i++) {
		struct named_task *task = &layout->tasks[i];

		task->tid = optional(lookup, fields_number(fields, meaning->tasks[i].tid));
		task->comm = optional(lookup, fields_array(fields, meaning->tasks[i].comm));
	}
	layout->least_size = lookup->end;
}

struct error *payload_describe(const struct tracepoint *tracepoint, struct payload_layout *layout)
{
	struct lookup lookup = { 0 };
	struct error *error = fields_parse(tracepoint, &lookup.fields);

	lay_out(meaning_of(tracepoint), &lookup, layout);
	fields_free(&lookup.fields);
	if (!error && lookup.missing)
		return error_new("the description of %s:%s has no usable field '%s'",
				 tracepoint->system, tracepoint->name, lookup.missing);
	return error;
}

struct payload_layout payload_common_part(const struct payload_layout *layout)
{
	return (struct payload_layout){
		.kind = EVENT_OTHER,
		.least_size = (size_t)max_u64(field_end(layout->flags), field_end(layout->pid)),
		.flags = layout->flags,
		.pid = layout->pid,
	};
}

static void name_task(const struct named_task *task, uint32_t current, struct cursor payload,
		      uint64_t time, struct decoder *decoder)
{
	struct extent comm = field_extent(task->comm, payload.data, payload.swap);
	/* Some kernels leave the tid out of task_rename, where it is the current task's. */
	uint32_t tid = task->tid.form
			       ? (uint32_t)field_number(task->tid, payload.data, payload.swap)
			       : current;

	if (!tid || !comm.size || comm.offset + comm.size > payload.size)
		return;

	uint32_t name = intern_padded(decoder->names, payload.data + comm.offset, comm.size);
	*decoder_add_event(decoder) = task_event(EVENT_COMM, time, PID_UNKNOWN, tid, name);
}

void payload_name_tasks(const struct payload_layout *layout, struct cursor payload, uint64_t time,
			struct decoder *decoder)
{
	uint32_t current = payload_tid(layout, payload.data, payload.swap);
	uint32_t child = (uint32_t)field_number(layout->child, payload.data, payload.swap);

	if (child)
		*decoder_add_event(decoder) =
			task_event(EVENT_FORK, time, PID_UNKNOWN, child, current);
	for (size_t i = 0; i < COUNT_OF(layout->tasks); i++)
		name_task(&layout->tasks[i], current, payload, time, decoder);
}

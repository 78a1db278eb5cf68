#include "formats/tracepoint/payload.h"

#include "formats/tracepoint/payload_fast.h"

static bool is_probe(const struct tracepoint *tracepoint)
{
	return strstr(tracepoint->fields, " __probe_");
}

bool payload_is_understood(const struct tracepoint *tracepoint)
{
	return meaning_of(tracepoint->system, tracepoint->name) || is_probe(tracepoint);
}

/* Looks up fields, and notes the first missing one and the payload size that the others need. */
struct lookup {
	struct fields fields;
	const char *missing;
	size_t end;
};

static struct payload_field optional(struct lookup *lookup, struct payload_field field)
{
	lookup->end = (size_t)max_u64(lookup->end, field_end(field));
	return field;
}

static struct payload_field required(struct lookup *lookup, const char *name,
				     struct payload_field field)
{
	if (name && !field.form && !lookup->missing)
		lookup->missing = name;
	return optional(lookup, field);
}

static struct payload_field number(struct lookup *lookup, const char *name)
{
	return required(lookup, name, fields_number(&lookup->fields, name));
}

static struct payload_field number_of_size(struct lookup *lookup, const char *name, size_t size)
{
	struct payload_field field = fields_number(&lookup->fields, name);

	return required(lookup, name, field.size == size ? field : (struct payload_field){ 0 });
}

static void lay_out(const struct meaning *meaning, struct lookup *lookup,
		    struct payload_layout *layout)
{
	const struct fields *fields = &lookup->fields;

	*layout = (struct payload_layout){ .kind = (uint8_t)meaning->kind };
	layout->value_set = meaning->operation;
	layout->value_cleared = meaning->operation ? ~(uint32_t)OP_PRIVATE : 0;
	layout->flags = number_of_size(lookup, "common_flags", 1);
	layout->pid = number_of_size(lookup, "common_pid", 4);
	layout->address = number(lookup, meaning->address);
	layout->value = meaning->call ? optional(lookup, fields_number(fields, meaning->value))
				      : number(lookup, meaning->value);
	layout->other_tid = number(lookup, meaning->other_tid);
	layout->name = required(lookup, meaning->name, fields_array(fields, meaning->name));
	layout->success = number(lookup, meaning->success);
	layout->call = optional(lookup, fields_number(fields, meaning->call));
	layout->arguments = optional(lookup, fields_array(fields, meaning->arguments));
	layout->child = optional(lookup, fields_number(fields, meaning->child));
	for (size_t i = 0; i < COUNT_OF(layout->tasks); i++) {
		struct named_task *task = &layout->tasks[i];

		task->tid = optional(lookup, fields_number(fields, meaning->tasks[i].tid));
		task->comm = optional(lookup, fields_array(fields, meaning->tasks[i].comm));
	}
}

/* The first of `names` that the probe fetches, or else its nth number, counting from 0. */
static struct payload_field fetched(const struct fields *fields, const char *const *names,
				    size_t nth)
{
	for (; *names; names++)
		if (fields_number(fields, *names).form)
			return fields_number(fields, *names);
	vec_each(named, &fields->all)
		if (!text_starts_with(named->name, "common_") &&
		    !text_starts_with(named->name, "__probe_") && named->field.form < FIELD_ARRAY &&
		    !nth--)
			return named->field;
	return (struct payload_field){ 0 };
}

static void lay_out_entry(const char *argument, struct lookup *lookup,
			  struct payload_layout *layout)
{
	const struct fields *fields = &lookup->fields;

	layout->address =
		optional(lookup, argument ? fields_number(fields, argument)
					  : fetched(fields, probe_lock_fields,
						    layout->probe.action == PROBE_CONDITION));
	layout->other_tid = number(lookup, "__probe_ip");
	layout->kind = layout->address.form ? EVENT_PROBE_ENTER : EVENT_OTHER;
}

static void lay_out_return(struct lookup *lookup, struct payload_layout *layout)
{
	layout->address = number(lookup, "__probe_func");
	layout->value = optional(lookup, fetched(&lookup->fields, probe_result_fields, 0));
	layout->kind = EVENT_PROBE_RETURN;
	if (!layout->value.form)
		layout->probe.success = SUCCESS_UNKNOWN;
}

/* The default groups of kprobes. In other groups, the address that a probe fires at decides. */
static const char *const kernel_probe_groups[] = { "probe", "kprobes", "fprobes", NULL };

static void lay_out_probe(const struct tracepoint *tracepoint, const probe_spec_list *specs,
			  struct lookup *lookup, struct payload_layout *layout)
{
	const char *argument;
	bool is_return;

	layout->is_probe = true;
	layout->probe = probe_of_name(tracepoint->name, specs, &argument);
	if (!layout->probe.action) {
		layout->probe =
			probe_of_static_name(tracepoint->system, tracepoint->name, &is_return);
		if (layout->probe.action)
			lay_out_entry("arg1", lookup, layout);
		if (layout->probe.action && is_return && layout->address.form)
			layout->kind = EVENT_PROBE_RETURN;
		return;
	}
	layout->probe.kernel = text_matches_any(kernel_probe_groups, tracepoint->system);
	if (fields_number(&lookup->fields, "__probe_func").form)
		lay_out_return(lookup, layout);
	else
		lay_out_entry(argument, lookup, layout);
}

struct error *payload_describe(const struct tracepoint *tracepoint, const probe_spec_list *probes,
			       struct payload_layout *layout)
{
	const struct meaning *meaning = meaning_of(tracepoint->system, tracepoint->name);
	struct lookup lookup = { .fields = fields_parse(tracepoint) };

	lay_out(meaning ? meaning : &(struct meaning){ .kind = EVENT_OTHER }, &lookup, layout);
	if (layout->kind == EVENT_OTHER && is_probe(tracepoint))
		lay_out_probe(tracepoint, probes, &lookup, layout);
	layout->min_size = lookup.end;
	fields_free(&lookup.fields);
	if (lookup.missing)
		return error_new("the description of %s:%s has no usable field '%s'",
				 tracepoint->system, tracepoint->name, lookup.missing);
	return NULL;
}

struct payload_layout payload_common_part(const struct payload_layout *layout)
{
	return (struct payload_layout){
		.kind = EVENT_OTHER,
		.min_size = (size_t)max_u64(field_end(layout->flags), field_end(layout->pid)),
		.flags = layout->flags,
		.pid = layout->pid,
	};
}

void payload_add_child(const struct payload_layout *layout, struct cursor payload, uint64_t time,
		       struct decoder *decoder)
{
	uint32_t current = payload_tid(layout, payload.data, payload.swap);
	uint32_t child = (uint32_t)field_number(layout->child, payload.data, payload.swap);

	if (child)
		*decoder_add_event(decoder) =
			task_event(EVENT_FORK, time, PID_UNKNOWN, child, current);
}

void payload_name_tasks(const struct payload_layout *layout, struct cursor payload, uint64_t time,
			struct decoder *decoder)
{
	uint32_t current = payload_tid(layout, payload.data, payload.swap);

	for (size_t i = 0; i < COUNT_OF(layout->tasks); i++) {
		const struct named_task *task = &layout->tasks[i];
		struct extent comm = field_extent(task->comm, payload.data, payload.swap);
		/* Where task_rename has no tid, it renames the current task. */
		uint32_t tid = task->tid.form ? (uint32_t)field_number(task->tid, payload.data,
								       payload.swap)
					      : current;

		if (!tid || !comm.size || comm.offset + comm.size > payload.size ||
		    !payload.data[comm.offset])
			continue;

		uint32_t name =
			intern_padded(decoder->names, payload.data + comm.offset, comm.size);
		*decoder_add_event(decoder) = task_event(EVENT_COMM, time, PID_UNKNOWN, tid, name);
	}
}

/* A 32-bit kernel usually has the top quarter of the addresses, a 64-bit one the top half. */
bool payload_probe_is_in_kernel(const struct payload_layout *layout, const uint8_t *payload,
				bool swap)
{
	bool has_function = layout->kind == EVENT_PROBE_RETURN && !layout->probe.is_static;
	struct payload_field ip = has_function ? layout->address : layout->other_tid;

	return field_number(ip, payload, swap) >= (ip.size == 4 ? UINT64_C(0xc0000000) : BIT(63));
}

struct fast_layout fast_layout_of(const struct payload_layout *layout, bool swap)
{
	bool usable = !swap && kind_is_in(layout->kind, KINDS_KERNEL_LOCK) &&
		      layout->flags.offset == FAST_FLAGS_AT && layout->pid.offset == FAST_PID_AT &&
		      layout->address.size == 8 && layout->min_size <= UINT16_MAX &&
		      (!layout->value.form || layout->value.size == 4) &&
		      (!layout->name.form || layout->name.form == FIELD_DATA_LOC);

	return (struct fast_layout){ .usable = usable,
				     .kind = layout->kind,
				     .min_size = (uint16_t)layout->min_size,
				     .address_at = layout->address.offset,
				     .value_at = layout->value.offset,
				     .name_at = layout->name.offset,
				     .value_mask = layout->value.form ? UINT32_MAX : 0,
				     .name_mask = layout->name.form ? UINT32_MAX : 0 };
}

enum { CALL_ARGUMENTS = 6 };

/* Calls that were added since Linux 5.1 have one number on all the architectures below. */
enum {
	CALL_FUTEX_TIME64 = 422, /* unassigned where a long has 64 bits */
	CALL_FUTEX_WAITV = 449,
	CALL_FUTEX_WAKE = 454,
	CALL_FUTEX_WAIT = 455,
};

static const struct {
	const char *arch;		/* a glob */
	uint16_t number, compat_number; /* the second only where it differs */
} futex_calls[] = {
	{ "x86_64", 202, 240 },	 { "i[3-6]86", 240, 0 }, { "aarch64*", 98, 240 },
	{ "arm64", 98, 240 },	 { "arm*", 240, 0 },	 { "riscv*", 98, 0 },
	{ "loongarch*", 98, 0 }, { "ppc*", 221, 0 },	 { "s390*", 238, 0 },
	{ "sparc*", 142, 0 },
};

void payload_find_futex_calls(struct payload_layout *layout, const char *arch)
{
	bool is_entry = layout->arguments.form == FIELD_ARRAY &&
			layout->arguments.size == CALL_ARGUMENTS * layout->call.size;

	if (!layout->call.form || !(is_entry || layout->value.form))
		return;
	for (size_t i = 0; arch && !layout->futex_call && i < COUNT_OF(futex_calls); i++) {
		if (text_matches(futex_calls[i].arch, arch)) {
			layout->futex_call = futex_calls[i].number;
			layout->compat_futex_call = futex_calls[i].compat_number;
		}
	}
	if (layout->futex_call)
		layout->kind = is_entry ? EVENT_FUTEX_ENTER : EVENT_FUTEX_EXIT;
}

/* Each argument is a long, so it has the size of the field with the call's number. */
static uint64_t call_argument(const struct payload_layout *layout, const uint8_t *payload,
			      bool swap, size_t nth)
{
	struct payload_field field = { 0, layout->call.size, FIELD_UNSIGNED };

	return field_number(field, payload + layout->arguments.offset + nth * field.size, swap);
}

static void decode_entry(const struct payload_layout *layout, const uint8_t *payload, bool swap,
			 uint64_t call, struct event *event)
{
	int32_t scope = (int32_t)(call_argument(layout, payload, swap, 3) & OP_PRIVATE);

	event->address = call_argument(layout, payload, swap, 0);
	if (call == CALL_FUTEX_WAITV) {
		event->value = OP_WAIT_ANY;
	} else if (call == CALL_FUTEX_WAIT) {
		event->value = OP_WAIT_BITSET | scope;
		event->operand = (uint32_t)call_argument(layout, payload, swap, 1);
	} else {
		event->value = call == CALL_FUTEX_WAKE
				       ? OP_WAKE_BITSET | scope
				       : (int32_t)call_argument(layout, payload, swap, 1);
		event->operand = (uint32_t)call_argument(layout, payload, swap, 2);
	}
}

void payload_decode_call(const struct payload_layout *layout, const uint8_t *payload, bool swap,
			 struct event *event)
{
	uint64_t call = field_number(layout->call, payload, swap);
	bool is_futex = call == layout->futex_call || call == CALL_FUTEX_TIME64 ||
			call == CALL_FUTEX_WAITV || call == CALL_FUTEX_WAKE ||
			call == CALL_FUTEX_WAIT;

	if (layout->compat_futex_call && call == layout->compat_futex_call)
		event->abi = ABI_COMPAT;
	else if (layout->compat_futex_call && call == layout->futex_call)
		event->abi = ABI_NATIVE;
	if (!is_futex && event->abi != ABI_COMPAT)
		event->kind = EVENT_OTHER;
	else if (layout->kind == EVENT_FUTEX_ENTER)
		decode_entry(layout, payload, swap, call, event);
}

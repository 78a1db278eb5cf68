/*
 * From a tracepoint's payload to a struct event, whichever container it came in.
 *
 * A description is turned into a layout once. Decoding an event is then a few loads.
 */
#pragma once

#include "formats/decoder.h"
#include "formats/tracepoint/formats.h"
#include "formats/tracepoint/meanings.h"

/* A task that a payload names. */
struct named_task {
	struct payload_field tid, comm;
};

struct payload_layout {
	uint8_t kind;	 /* enum event_kind */
	size_t min_size; /* of a payload that has all the fields below */
	struct payload_field flags, pid;
	struct payload_field address, value, name, other_tid;
	uint32_t value_cleared, value_set; /* turn a call's flags into a futex operation */
	struct payload_field success;	   /* of an EVENT_LOCK_RETURN */
	struct probe probe;
	bool is_probe; /* on a lock function or any other */

	/* For raw_syscalls: see payload_find_futex_calls(). */
	struct payload_field call, arguments;
	uint16_t futex_call;	    /* the number of futex(2), or 0 if these are not futex events */
	uint16_t compat_futex_call; /* its number in 32-bit programs on a 64-bit kernel, or 0 */

	struct named_task tasks[2];
	struct payload_field child; /* a task that this event creates */
};

/* Whether a layout would hold more than the fields that all tracepoints have in common. */
bool payload_is_understood(const struct tracepoint *tracepoint);
/* Fails if the description lacks a required field. */
MUST_CHECK struct error *payload_describe(const struct tracepoint *tracepoint,
					  const probe_spec_list *probes,
					  struct payload_layout *layout);
/* A layout with only the common fields, for other tracepoints of this kernel. */
struct payload_layout payload_common_part(const struct payload_layout *layout);

/* Adds EVENT_FORK for a task that the event creates. The payload must fit its layout. */
void payload_add_child(const struct payload_layout *layout, struct cursor payload, uint64_t time,
		       struct decoder *decoder);
/* Adds EVENT_COMM for the tasks that the event names. The payload must fit its layout. */
void payload_name_tasks(const struct payload_layout *layout, struct cursor payload, uint64_t time,
			struct decoder *decoder);

/* Whether a probe on a lock function fired at an address of the kernel. */
bool payload_probe_is_in_kernel(const struct payload_layout *layout, const uint8_t *payload,
				bool swap);

static inline bool payload_names_tasks(const struct payload_layout *layout)
{
	return layout->tasks[0].comm.form;
}

/* Whether a decoder wants any of the events that have this layout. */
static inline bool payload_is_wanted(const struct payload_layout *layout,
				     const struct decoder *decoder)
{
	return decoder_wants(decoder, layout->kind) ||
	       (layout->futex_call && decoder_wants(decoder, EVENT_OTHER));
}

/* Interns the lock's name. The payload must fit its layout, which must have a name. */
static inline uint32_t payload_intern_name(const struct payload_layout *layout,
					   const uint8_t *payload, bool swap,
					   struct interner *names)
{
	struct extent name = field_extent(layout->name, payload, swap);

	return intern_padded(names, payload + name.offset, name.size);
}

/* Whether the payload has all the fields of the layout. */
static ALWAYS_INLINE bool payload_fits(const struct payload_layout *layout, const uint8_t *payload,
				       size_t size, bool swap)
{
	if (UNLIKELY(size < layout->min_size))
		return false;

	struct extent name = field_extent(layout->name, payload, swap);
	return name.offset + name.size <= size;
}

enum { IN_HARDIRQ = 0x08, IN_SOFTIRQ = 0x10, IN_NMI = 0x40 }; /* in common_flags */

static ALWAYS_INLINE enum context context_of_flags(uint8_t flags)
{
	if (LIKELY(!(flags & (IN_HARDIRQ | IN_SOFTIRQ | IN_NMI))))
		return CONTEXT_TASK;
	if (flags & IN_NMI)
		return CONTEXT_NMI;
	return flags & IN_HARDIRQ ? CONTEXT_HARDIRQ : CONTEXT_SOFTIRQ;
}

/* x86 enters a kprobe's breakpoint as an NMI, which also counts as a hardirq. */
static inline enum context context_of_probe(uint8_t flags)
{
	return context_of_flags(flags & IN_NMI ? flags & IN_SOFTIRQ : flags);
}

static ALWAYS_INLINE enum context payload_context(const struct payload_layout *layout,
						  const uint8_t *payload)
{
	return context_of_flags(payload[layout->flags.offset]);
}

static ALWAYS_INLINE uint32_t payload_tid(const struct payload_layout *layout,
					  const uint8_t *payload, bool swap)
{
	return load_u32(payload + layout->pid.offset, swap);
}

/*
 * The two raw_syscalls tracepoints (`perf trace record`) serve all system calls, so an event's kind
 * depends on the call's number, which depends on the architecture. Gives a raw_syscalls layout its
 * futex kind if `arch` is known, and leaves other layouts alone.
 */
void payload_find_futex_calls(struct payload_layout *layout, const char *arch);

/* Whether this is a tracepoint of futex(2) itself, which makes raw_syscalls redundant. */
static inline bool payload_is_own_futex_entry(const struct payload_layout *layout)
{
	return layout->kind == EVENT_FUTEX_ENTER && !layout->futex_call;
}

/* Turns a raw_syscalls event into a futex event or an EVENT_OTHER. */
void payload_decode_call(const struct payload_layout *layout, const uint8_t *payload, bool swap,
			 struct event *event);

/*
 * Sets the event's kind, tid, context, value and name or other_tid, and its address if it has one.
 * The payload must fit its layout.
 */
static ALWAYS_INLINE void payload_decode(const struct payload_layout *layout,
					 const uint8_t *payload, bool swap, struct decoder *decoder,
					 struct event *event)
{
	event->kind = layout->kind;
	event->tid = payload_tid(layout, payload, swap);
	event->context = (uint8_t)payload_context(layout, payload);
	event->value =
		(int32_t)((field_number(layout->value, payload, swap) & ~layout->value_cleared) |
			  layout->value_set);
	if (layout->address.form)
		event->address = field_number(layout->address, payload, swap);
	if (layout->name.form) {
		event->name = payload_intern_name(layout, payload, swap, decoder->names);
	} else {
		event->other_tid = (uint32_t)field_number(layout->other_tid, payload, swap);
		if (layout->kind == EVENT_SCHED_SWITCH)
			event->value = state_is_runnable(event->value);
	}
	if (field_number(layout->success, payload, swap))
		event->value |= CALL_SUCCEEDED;
	if (layout->is_probe)
		event->context = (uint8_t)context_of_probe(payload[layout->flags.offset]);
	if (layout->futex_call)
		payload_decode_call(layout, payload, swap, event);
}

/*
 * What each tracepoint means, and how its fields are read from a binary payload and from text.
 *
 * A new tracepoint is one row of the table in meanings.c. Probes have no rows, since the user
 * chooses their names: see formats/probes.h.
 */
#pragma once

#include "base/span.h"
#include "formats/event.h"
#include "formats/recording.h"

#define TID_GONE UINT32_MAX /* perf's -1: the task is far into its exit */

/* The fields of one event, as read from its text. */
struct text_fields {
	uint64_t address;
	uint64_t value, operand; /* as in struct event; the operand is also other_tid */
	struct span name;
	bool is_hashed;	   /* the kernel hashed the address */
	bool is_in_kernel; /* the probe fired in the kernel */
	uint32_t child;	   /* a task that the event creates */
	struct {
		uint32_t tid;
		struct span comm;
	} tasks[2]; /* the tasks that the event names */
};

struct text_type;
/* Fills in zeroed fields. Returns false if a required field is missing. */
typedef bool read_fields(const struct text_type *type, struct span text,
			 struct text_fields *fields);

struct meaning {
	const char *system, *event; /* `event` is a glob */
	enum event_kind kind;
	enum futex_operation operation; /* for a system call that has only one */
	read_fields *read;		/* NULL if the text has no field that we use */
	/* The names of the fields that fill struct event. */
	const char *address, *value, *name, *other_tid, *success;
	const char *call, *arguments; /* of raw_syscalls, which is not read from text */
	struct {
		const char *tid, *comm;
	} tasks[2];
	const char *child;
	/* Globs to use where the system is not printed, if `event` would then match too much. */
	const char *const *bare_names;
};

/* An event type in one of the forms in which it is printed. */
struct text_type {
	struct event_type type;
	const struct meaning *meaning; /* NULL for probes, samples and unknown tracepoints */
	read_fields *read;	       /* NULL if we use none of its fields */
	const char *instance;
	const char *argument; /* of a probe: the field with the lock's address, or NULL */
};

/* Returns NULL for an unknown tracepoint. `system` is NULL for ftrace's text, which omits it. */
const struct meaning *meaning_of(const char *system, const char *event);
/* Whether "SYSTEM:EVENT" is useless without its fields. Others can still be counted. */
bool meaning_is_needed(const char *full_name);

read_fields read_probe_entry, read_probe_return;

/* A task that was preempted has a bit set above those of the sleeping states. */
static inline bool state_is_runnable(int32_t state)
{
	return (state & 0xff) == 0;
}

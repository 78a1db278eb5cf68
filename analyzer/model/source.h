/*
 * The description of a source: a family of events that locks can be traced with. A table uses one
 * source, and never adds two. Matching, hints and recipes all follow from the description, so no
 * code outside a source's own file tests which source it has.
 */
#pragma once

#include "formats/recording.h"

struct matcher;
struct task;

enum event_role {
	PROVES_SOURCE = 1 << 0, /* a recording with this event has the source */
	CALLER_STACK = 1 << 1,	/* its stack names the lock's caller */
	HOLDER_STACK = 1 << 2,	/* its stack names the holder's */
	BOTH_STACKS = CALLER_STACK | HOLDER_STACK,
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): rows begin with kind and handler */
struct source_event {
	enum event_kind kind;
	void (*handle)(struct matcher *matcher, const struct event *event);
	unsigned roles;		/* enum event_role */
	const char *tracepoint; /* as perf -e takes it; NULL for a probe or a counter */
	uint64_t ended_by;	/* BIT(kind) of its partner, which must have the same filter */
	/* An optional event is recorded only for these capabilities, from this kernel on. */
	uint32_t adds;
	unsigned since;
};

struct source {
	const char *name;
	const struct source_event *events; /* ends with a NULL handler */

	/* What its events say. */
	bool named;	       /* they carry lockdep's names, some of which are annotations */
	bool typed;	       /* they carry the lock's type */
	bool user;	       /* the locks are a program's */
	bool all_kernel_locks; /* every spinlock, mutex and semaphore is traced */
	bool lacks_addresses;  /* so one lock is made up for each caller and type */
	bool contended_only;   /* no event without a waiter; holds need contended_release */
	bool sleeps_only;      /* sleeps on any lock, also on folios and sockets; no spinning */
	bool woken_by_unlock;  /* without HAS_HOLDS, the wake-up of a waiter is a release */
	bool estimated;	       /* the figures come from samples */
	bool sums_only;	       /* there are no events, only the kernel's sums */
	bool lists_tasks;      /* a snapshot of tasks, and no trace */
	bool can_skip_events;  /* nothing is inferred from other parts of the recording */
	bool is_fallback;      /* the default only if no other source was even enabled */
	const char *only_lock; /* the name of the one lock that it traces, or NULL */
	uint32_t only_types;   /* BIT(enum lock_type) of that lock */

	/* How to record it. */
	unsigned since;	      /* the first kernel with its events, as LINUX() gives it; or 0 */
	const char *config;   /* a kernel option that distributions leave off, or NULL */
	const char *counter;  /* perf's name of the counter to sample, or NULL */
	const char *goal;     /* of `lockscope recipe`, if one perf command is not enough */
	const char *recipe;   /* if it is a goal under its own name: its line in the help */
	bool is_busy;	      /* its events need a large buffer and a short run */
	bool needs_all_tasks; /* perf record -a, even for one command */
	bool fires_in_perf;   /* perf's own writing raises its events */
	uint32_t offers;      /* the capabilities for which hints suggest it */

	/* Its wording. The last two may be NULL. */
	const char *shows;	 /* completes "it shows" and "To learn" */
	const char *seen_by;	 /* marks a finding that only this source has */
	const char *footnote;	 /* under its tables */
	const char *if_unusable; /* the hint when its events fired, but is_recorded() is false */

	uint32_t needs; /* enum need: of its matcher, whatever the query */
	/* The capabilities that depend on its own events, such as HAS_WAITS and HAS_HOLDS. */
	uint32_t (*capabilities)(const struct recording_info *info);

	/* The rest is optional. */
	bool (*is_recorded)(const struct recording_info *info); /* beyond PROVES_SOURCE */
	size_t state_size; /* of matcher.source_state, which starts zeroed */
	void (*free_state)(void *state);
	void (*forget_task)(struct matcher *matcher,
			    const struct task *task);	/* its tid is reused */
	void (*finish)(struct matcher *matcher);	/* before the open intervals are closed */
	void (*close_account)(struct matcher *matcher); /* after that, when locks have names */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): a declared name cannot be in parentheses */
#define source_each_event(event, source)                                                           \
	for (const struct source_event *event = (source)->events; event && event->handle; event++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* BIT(kind) of the source's events that have one of these roles. */
static inline uint64_t source_kinds(const struct source *source, unsigned roles)
{
	uint64_t kinds = 0;

	source_each_event(event, source)
		kinds |= event->roles & roles ? BIT(event->kind) : 0;
	return kinds;
}

/* The source's row for a recorded event type, or NULL. */
static inline const struct source_event *source_event_of(const struct source *source,
							 const struct event_type *type)
{
	source_each_event(event, source) {
		if (event->kind != type->kind)
			continue;
		/* Sources share the kinds of probes, and those of a lock's own tracepoints. */
		if (type->kind == EVENT_PROBE_ENTER || type->kind == EVENT_PROBE_RETURN)
			return type->probe.kernel != source->user ? event : NULL;
		if (!kind_is_in(type->kind, KINDS_LOCK_CALL) ||
		    text_equal(strchr(event->tracepoint, ':') + 1, type->name))
			return event;
	}
	return NULL;
}

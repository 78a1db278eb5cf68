/*
 * Recognises probes on lock functions, by the event names that `perf probe` gives them: probes on
 * the pthread functions, glibc's static probes, and the functions named with --probe.
 */
#pragma once

#include "base/error.h"
#include "base/memory.h"
#include "base/vec.h"

enum probe_action {
	PROBE_NONE,
	PROBE_LOCK,
	PROBE_TRY, /* a lock function that never waits */
	PROBE_UNLOCK,
	PROBE_CONDITION, /* a condition wait: releases a mutex, sleeps, and retakes it */
};

enum probe_family {
	FAMILY_MUTEX,
	FAMILY_RWLOCK,
	FAMILY_SPINLOCK,
	FAMILY_CUSTOM,
};

/* How a function's return value shows that it acquired the lock. */
enum probe_success {
	SUCCESS_UNKNOWN, /* the function returns void, or its result was not recorded */
	SUCCESS_ERRNO,
	SUCCESS_NONZERO,
	SUCCESS_EQUAL,
};

/* A probe on a lock function. Any other event has action PROBE_NONE. */
struct probe {
	uint8_t action;	 /* enum probe_action */
	uint8_t family;	 /* enum probe_family */
	uint8_t success; /* enum probe_success */
	bool shared;
	bool is_timed; /* a pthread function that takes a deadline */
	bool kernel;   /* a kprobe or kretprobe */
	/* An SDT probe is inside its function, and its "return" fires only on success. */
	bool is_static;
	bool has_return;   /* the recording has the return probe of its function */
	int32_t result;	   /* for SUCCESS_EQUAL */
	uint32_t function; /* a small id from 1, shared by the entry and return probes */
};

/* A program's own pair of functions. */
struct probe_spec {
	const char *lock, *unlock;
	const char *argument; /* the field with the lock's address, or NULL for the default */
	struct probe probe;   /* of the lock function */
};

typedef VEC(struct probe_spec) probe_spec_list;

/* The usual names of the fields with the lock's address and the result. They end with NULL. */
extern const char *const probe_lock_fields[], *const probe_result_fields[];

/* "LOCK,UNLOCK[,arg=FIELD][,shared][,try][,ok=N]". The strings go into the arena. */
MUST_CHECK struct error *probe_spec_parse(const char *text, struct arena *arena,
					  struct probe_spec *spec);

/* Whether `event` names an entry or return probe on `function`. */
bool probe_is_on(const char *function, const char *event);

/* The probe that an event's name denotes. Sets `*argument` to its spec's arg= field, or NULL. */
struct probe probe_of_name(const char *event, const probe_spec_list *specs, const char **argument);
/* Like probe_of_name(), for glibc's static probes. `*is_return`: it fires with the lock held. */
struct probe probe_of_static_name(const char *system, const char *event, bool *is_return);

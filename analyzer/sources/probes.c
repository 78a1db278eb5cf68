/* Checks whether a recording's probes on lock functions, kernel or user, are complete. */
#include "analyzer/sources/private.h"
#include "analyzer/sources/sources.h"
#include "base/units.h"

bool probe_has_unlock(const struct recording_info *info, bool in_kernel)
{
	vec_each(type, &info->types)
		if (type->kind == EVENT_PROBE_ENTER && type->probe.action == PROBE_UNLOCK &&
		    type->probe.kernel == in_kernel)
			return true;
	return false;
}

bool probe_got_lock(const struct probe *returned, int32_t result, bool was_held)
{
	switch (returned->success) {
	case SUCCESS_ERRNO:
		return !result || result == ERRNO_OWNER_DEAD ||
		       (result == ERRNO_TIMED_OUT && returned->action == PROBE_CONDITION);
	case SUCCESS_NONZERO:
		return result;
	case SUCCESS_EQUAL:
		return result == returned->result;
	default:
		return returned->action != PROBE_TRY || !was_held;
	}
}

static struct error *check_function(const struct recording_info *info,
				    const struct probe_spec *spec, const char *function)
{
	struct suggestion near = { .typed = function };
	const char *argument = spec->argument ? spec->argument : "lock";
	bool lacks_address = false;

	vec_each(type, &info->types) {
		if (type->probe.action && probe_is_on(function, type->name)) {
			if (type->kind == EVENT_PROBE_ENTER)
				return NULL;
			lacks_address |= type->kind == EVENT_OTHER;
		} else if (type->count) {
			suggestion_offer(&near, type->name);
		}
	}
	if (!lacks_address)
		return error_wrap(suggestion_error(&near, "entry probe", "lockscope info"),
				  "%s: --probe", info->path);
	return error_hint(
		error_new("%s: --probe: the probe on %s has no field '%s'", info->path, function,
			  argument),
		"Fetch the lock's address, as on x86-64: perf probe -x PROGRAM '%s %s=%%di'",
		function, argument);
}

static const char *shortcoming(const struct event_type *type)
{
	if (type->kind == EVENT_OTHER)
		return "does not fetch the lock's address, and is left out";
	if (type->kind == EVENT_PROBE_RETURN && type->probe.action == PROBE_TRY &&
	    type->probe.success == SUCCESS_UNKNOWN)
		return "does not fetch $retval, so it counts as a success unless the lock was held";
	return NULL;
}

struct error *probe_check(const struct recording_info *info, const probe_spec_list *specs,
			  struct strlist *warnings)
{
	vec_each(spec, specs) {
		TRY(check_function(info, spec, spec->lock));
		TRY(check_function(info, spec, spec->unlock));
	}
	vec_each(type, &info->types) {
		const char *fault = type->probe.action && type->count ? shortcoming(type) : NULL;

		if (fault)
			strlist_add(warnings, "the probe %s %s; see 'lockscope recipe user'",
				    type->name, fault);
	}
	return NULL;
}

static bool serves_source(const struct matcher *matcher, const struct event_type *type)
{
	return type->probe.action && type->probe.kernel != matcher->trace->source->user;
}

static void report_lack(struct matcher *matcher, const char *probe, const char *function)
{
	account_doubt(&matcher->account, CAUSE_MISSING_PROBES);
	strlist_add(&matcher->trace->warnings,
		    "%s has no %s probe; perf refuses a probe whose name is taken, so see "
		    "'perf probe -l', and record again with 'lockscope recipe %s'",
		    function, probe, matcher->trace->source->user ? "user" : "probes");
}

/* The entry probes on one family of pthread functions. */
struct family_probes {
	uint64_t locks, unlocks; /* calls */
	bool has_unlock;
	bool has_plain_lock[2]; /* a lock function without a timeout; by `shared` */
	bool has_unfired;	/* so the file lists every enabled probe, unlike text */
};

static struct family_probes probes_of(const struct recording_info *info, enum probe_family family)
{
	struct family_probes probes = { 0 };

	vec_each(type, &info->types) {
		const struct probe *probe = &type->probe;

		if (type->kind != EVENT_PROBE_ENTER || probe->family != family)
			continue;
		probes.has_unfired |= type->enabled && !type->maybe_enabled && !type->count;
		probes.has_unlock |= probe->action == PROBE_UNLOCK;
		probes.has_plain_lock[probe->shared] |=
			probe->action == PROBE_LOCK && !probe->is_timed;
		if (probe->action == PROBE_UNLOCK)
			probes.unlocks += type->count;
		else if (probe->action != PROBE_CONDITION)
			probes.locks += type->count;
	}
	return probes;
}

/*
 * A statically linked program has only the functions that it calls, so only calls of the partner
 * function show that a probe is missing. But every program has pthread_mutex_lock().
 */
static void check_family(struct matcher *matcher, enum probe_family family)
{
	static const struct {
		const char *lock[2], *unlock;
	} names[] = {
		[FAMILY_MUTEX] = { { "pthread_mutex_lock" }, "pthread_mutex_unlock" },
		[FAMILY_RWLOCK] = { { "pthread_rwlock_wrlock", "pthread_rwlock_rdlock" },
				    "pthread_rwlock_unlock" },
		[FAMILY_SPINLOCK] = { { "pthread_spin_lock" }, "pthread_spin_unlock" },
	};
	const struct family_probes probes = probes_of(matcher->trace->info, family);
	const bool needs_locks = probes.unlocks > add_u64(probes.locks, probes.locks / 10 + 1) ||
				 (family == FAMILY_MUTEX && probes.has_unfired);

	for (size_t shared = 0; shared < 2; shared++)
		if (needs_locks && names[family].lock[shared] && !probes.has_plain_lock[shared])
			report_lack(matcher, "entry", names[family].lock[shared]);
	/* Without any unlock probe, the recording is one of waits alone, and claims no holds. */
	if (probes.locks && !probes.has_unlock && matcher->capabilities & HAS_HOLDS)
		report_lack(matcher, "entry", names[family].unlock);
}

void probe_report_missing(struct matcher *matcher)
{
	const struct recording_info *info = matcher->trace->info;

	vec_each(type, &info->types) {
		if (!serves_source(matcher, type) || !type->count ||
		    type->probe.action == PROBE_UNLOCK)
			continue;
		/* The futex calls show when a wait on a condition variable ends. */
		if (type->kind == EVENT_PROBE_ENTER && !type->probe.has_return &&
		    (type->probe.action != PROBE_CONDITION || !futex_calls_are_timed(info)))
			report_lack(matcher, "return", type->name);
	}
	for (unsigned family = 0; matcher->trace->source->user && family < FAMILY_CUSTOM; family++)
		check_family(matcher, family);
}

void probe_report_missed_returns(struct matcher *matcher, uint64_t open_calls)
{
	/* The recorder switches its events on and off one by one, which loses a few returns. */
	enum { FEW_CALLS = 10, CALLS_PER_TOLERATED_MISS = 1000 };
	const struct recording_info *info = matcher->trace->info;
	uint64_t calls = 0, explained = add_u64(open_calls, info->lost_events);

	/* Sampling, CPU masks and pauses also lose returns, and have their own warnings. */
	if (matcher->account.causes & (BIT(CAUSE_SAMPLED) | BIT(CAUSE_SOME_CPUS)) ||
	    (matcher->trace->gaps.anywhere.count && !info->lost_events))
		return;
	vec_each(type, &info->types) {
		/* A static probe shows no return from a call that failed. */
		if (!serves_source(matcher, type) || type->probe.is_static ||
		    type->probe.action == PROBE_UNLOCK)
			continue;
		if (type->kind == EVENT_PROBE_RETURN)
			explained = add_u64(explained, type->count);
		else if (type->kind == EVENT_PROBE_ENTER && type->probe.has_return)
			calls += type->count;
	}
	if (calls <= add_u64(explained, FEW_CALLS + calls / CALLS_PER_TOLERATED_MISS))
		return;
	account_doubt(&matcher->account, CAUSE_MISSED_RETURNS);
	strlist_add(&matcher->trace->warnings, "at least %s of %s calls have no return; %s",
		    format_count(calls - explained).text, format_count(calls).text,
		    matcher->trace->source->user
			    ? "record entries and returns alike, without a filter, as 'lockscope "
			      "recipe user' does"
			    : "a kretprobe follows only a few calls at once, unless it is defined "
			      "with a limit such as r4096, as 'lockscope recipe probes' does");
}

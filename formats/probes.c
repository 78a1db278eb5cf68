#include "formats/probes.h"

#include <errno.h>
#include <stdlib.h>

#include "base/str.h"

const char *const probe_lock_fields[] = { "lock", "mutex", "rwlock", NULL };
const char *const probe_result_fields[] = { "ret", "retval", NULL };

static const struct {
	const char *name;
	enum probe_action action;
	enum probe_family family;
	bool shared;
} pthread_functions[] = {
	{ "pthread_mutex_lock", PROBE_LOCK, FAMILY_MUTEX, false },
	{ "pthread_mutex_timedlock", PROBE_LOCK, FAMILY_MUTEX, false },
	{ "pthread_mutex_clocklock", PROBE_LOCK, FAMILY_MUTEX, false },
	{ "pthread_mutex_trylock", PROBE_TRY, FAMILY_MUTEX, false },
	{ "pthread_mutex_unlock", PROBE_UNLOCK, FAMILY_MUTEX, false },
	{ "pthread_rwlock_rdlock", PROBE_LOCK, FAMILY_RWLOCK, true },
	{ "pthread_rwlock_timedrdlock", PROBE_LOCK, FAMILY_RWLOCK, true },
	{ "pthread_rwlock_clockrdlock", PROBE_LOCK, FAMILY_RWLOCK, true },
	{ "pthread_rwlock_tryrdlock", PROBE_TRY, FAMILY_RWLOCK, true },
	{ "pthread_rwlock_wrlock", PROBE_LOCK, FAMILY_RWLOCK, false },
	{ "pthread_rwlock_timedwrlock", PROBE_LOCK, FAMILY_RWLOCK, false },
	{ "pthread_rwlock_clockwrlock", PROBE_LOCK, FAMILY_RWLOCK, false },
	{ "pthread_rwlock_trywrlock", PROBE_TRY, FAMILY_RWLOCK, false },
	{ "pthread_rwlock_unlock", PROBE_UNLOCK, FAMILY_RWLOCK, false },
	{ "pthread_spin_lock", PROBE_LOCK, FAMILY_SPINLOCK, false },
	{ "pthread_spin_trylock", PROBE_TRY, FAMILY_SPINLOCK, false },
	{ "pthread_spin_unlock", PROBE_UNLOCK, FAMILY_SPINLOCK, false },
	{ "pthread_cond_wait", PROBE_CONDITION, FAMILY_MUTEX, false },
	{ "pthread_cond_timedwait", PROBE_CONDITION, FAMILY_MUTEX, false },
	{ "pthread_cond_clockwait", PROBE_CONDITION, FAMILY_MUTEX, false },
};

/* Each static probe counts as a probe on the pthread function that contains it. */
static const struct {
	const char *name, *function;
	bool is_return;
} static_probes[] = {
	{ "mutex_entry", "pthread_mutex_lock", false },
	{ "mutex_acquired", "pthread_mutex_lock", true },
	{ "mutex_timedlock_entry", "pthread_mutex_timedlock", false },
	{ "mutex_clocklock_entry", "pthread_mutex_timedlock", false },
	{ "mutex_timedlock_acquired", "pthread_mutex_timedlock", true },
	{ "mutex_release", "pthread_mutex_unlock", false },
	{ "rdlock_entry", "pthread_rwlock_rdlock", false },
	{ "rdlock_acquire_read", "pthread_rwlock_rdlock", true },
	{ "wrlock_entry", "pthread_rwlock_wrlock", false },
	{ "wrlock_acquire_write", "pthread_rwlock_wrlock", true },
	{ "rwlock_unlock", "pthread_rwlock_unlock", false },
};

static const char *skip_prefix(const char *text, const char *prefix)
{
	return text_starts_with(text, prefix) ? text + strlen(prefix) : text;
}

/* perf numbers the probes on a function that has several versions, or that it has probed before. */
static const char *skip_number(const char *text)
{
	size_t digits = *text == '_' ? strspn(text + 1, "0123456789") : 0;

	return digits ? text + 1 + digits : text;
}

bool probe_is_on(const char *function, const char *event)
{
	if (!text_starts_with(event, function))
		return false;

	const char *rest = skip_number(event + strlen(function));
	rest = skip_prefix(skip_prefix(skip_prefix(rest, "__return"), "_return"), "_ret");
	return !*skip_number(rest);
}

/* glibc's own names: __GI___pthread_mutex_lock; __pthread_mutex_timedlock64 on 32-bit hosts. */
static bool is_on_pthread_function(const char *function, const char *event)
{
	event = skip_prefix(event, "__GI_");
	event += strspn(event, "_");
	return text_starts_with(event, function) &&
	       probe_is_on("", skip_prefix(skip_prefix(event + strlen(function), "64"), "_time64"));
}

struct probe probe_of_name(const char *event, const probe_spec_list *specs, const char **argument)
{
	uint32_t function = 2 * COUNT_OF(pthread_functions); /* ids after the static probes */

	vec_each(spec, specs) {
		struct probe probe = spec->probe;

		*argument = spec->argument;
		probe.function = ++function;
		if (probe_is_on(spec->lock, event))
			return probe;
		probe.function = ++function;
		probe.action = PROBE_UNLOCK;
		if (probe_is_on(spec->unlock, event))
			return probe;
	}
	*argument = NULL;
	for (uint32_t i = 0; i < COUNT_OF(pthread_functions); i++)
		if (is_on_pthread_function(pthread_functions[i].name, event))
			return (struct probe){ .action = (uint8_t)pthread_functions[i].action,
					       .family = (uint8_t)pthread_functions[i].family,
					       .success = SUCCESS_ERRNO,
					       .shared = pthread_functions[i].shared,
					       .is_timed = strstr(event, "_timed") ||
							   strstr(event, "_clock"),
					       .function = i + 1 };
	return (struct probe){ 0 };
}

struct probe probe_of_static_name(const char *system, const char *event, bool *is_return)
{
	const char *argument;

	if (!text_equal(system, "sdt_libc") && !text_equal(system, "sdt_libpthread"))
		return (struct probe){ 0 };
	for (size_t i = 0; i < COUNT_OF(static_probes); i++) {
		if (!probe_is_on(static_probes[i].name, event))
			continue;

		struct probe probe = probe_of_name(static_probes[i].function,
						   &(probe_spec_list){ 0 }, &argument);
		/* A static probe's id differs from that of a uprobe on the same function. */
		probe.function += COUNT_OF(pthread_functions);
		probe.is_static = true;
		*is_return = static_probes[i].is_return;
		return probe;
	}
	return (struct probe){ 0 };
}

struct spec_parser {
	struct probe_spec *spec;
	struct arena *arena;
};

static struct error *parse_result(const char *text, struct probe *probe)
{
	char *end;

	errno = 0;
	long long result = strtoll(text, &end, 0);
	if (errno || end == text || *end || result < INT32_MIN || result > INT32_MAX)
		return error_new("'%s' is not a number of 32 bits", text);
	probe->success = SUCCESS_EQUAL;
	probe->result = (int32_t)result;
	return NULL;
}

static struct error *parse_item(void *context, const char *item)
{
	struct probe_spec *spec = ((struct spec_parser *)context)->spec;
	struct arena *arena = ((struct spec_parser *)context)->arena;

	if (!spec->unlock && strchr(item, '='))
		return error_new("'%s' must follow the two functions", item);
	if (!spec->unlock)
		*(spec->lock ? &spec->unlock : &spec->lock) = arena_strdup(arena, item);
	else if (text_starts_with(item, "arg="))
		spec->argument = arena_strdup(arena, skip_prefix(item, "arg="));
	else if (text_starts_with(item, "ok="))
		return parse_result(skip_prefix(item, "ok="), &spec->probe);
	else if (text_equal(item, "shared"))
		spec->probe.shared = true;
	else if (text_equal(item, "try"))
		spec->probe.action = PROBE_TRY;
	else
		return error_new("'%s' is not arg=FIELD, shared, try or ok=N", item);
	return NULL;
}

struct error *probe_spec_parse(const char *text, struct arena *arena, struct probe_spec *spec)
{
	*spec = (struct probe_spec){ .probe = { .action = PROBE_LOCK, .family = FAMILY_CUSTOM } };
	TRY(text_each_item(text, parse_item, &(struct spec_parser){ spec, arena }));
	if (!spec->unlock || text_equal(spec->lock, spec->unlock))
		return error_new("'%s' does not name two functions, as in my_lock,my_unlock", text);
	if (spec->probe.action == PROBE_TRY && !spec->probe.success)
		spec->probe.success = SUCCESS_NONZERO;
	return NULL;
}

/*
 * The event types of a text trace. A line's name and form make a key, each key has a text_type, and
 * all keys with one name become one event type of the recording.
 */
#include "formats/text/text.h"

/* A key consists of a shape, the instance, a space and the event's name. */
enum key_shape {
	SHAPE_PLAIN = 'a',
	SHAPE_SYS_ENTER,
	SHAPE_SYS_EXIT,
	SHAPE_WITH_PERIOD,
	SHAPE_BARE_PROBE, /* a probe without arguments */
	SHAPE_PROBE,
	SHAPE_BARE_RETURN,
	SHAPE_RETURN,
};

static enum key_shape shape_of(const struct trace_line *line)
{
	if (line->form != FORM_PLAIN)
		return line->form == FORM_SYS_ENTER ? SHAPE_SYS_ENTER : SHAPE_SYS_EXIT;
	if (!span_starts_with(line->rest, "("))
		return line->count ? SHAPE_WITH_PERIOD : SHAPE_PLAIN;
	if (span_find(line->rest, " <- "))
		return span_find(line->rest, "=") ? SHAPE_RETURN : SHAPE_BARE_RETURN;
	return span_find(line->rest, "=") ? SHAPE_PROBE : SHAPE_BARE_PROBE;
}

size_t text_type_key(const struct trace_line *line, char key[MAX_TYPE_KEY])
{
	char *end = key;

	if (span_size(line->instance) + span_size(line->name) + 2 > MAX_TYPE_KEY)
		return 0;
	*end++ = (char)shape_of(line);
	if (!span_is_empty(line->instance))
		end = mempcpy(end, line->instance.at, span_size(line->instance));
	*end++ = ' ';
	end = mempcpy(end, line->name.at, span_size(line->name));
	return memchr(key, '\0', (size_t)(end - key)) ? 0 : (size_t)(end - key);
}

static bool is_modifiers(const char *text)
{
	return !text[strspn(text, "ukhIGHpPSDWebR")];
}

/* "cycles:ppp", "cpu-clock/period=1000/" or "cpu_core/cycles/P" */
static void name_sample(char *name, bool has_period, struct event_type *type)
{
	char *end = name + strcspn(name, ":/"), *last = strrchr(name, *end == '/' ? '/' : ':');
	const char *modifiers = last && is_modifiers(last + 1) ? last + 1 : "";

	if (*end == '/' && end[1 + strcspn(end + 1, "=,:/")] != '=' && end != last) {
		name = end + 1;
		end = name + strcspn(name, ",:/");
	}
	type->excludes_kernel = strchr(modifiers, 'u') && !strchr(modifiers, 'k');
	*end = '\0';
	type->name = text_equal(name, "cpu-cycles") ? "cycles" : name;
	type->timer_driven = text_equal(name, "cpu-clock") || text_equal(name, "task-clock");
	/* Without periods each sample counts as one, which gives shares but no times. */
	if (type->timer_driven && has_period)
		type->period_unit = PERIOD_OF_NS;
	else if (type->timer_driven || text_ends_with(type->name, "cycles"))
		type->period_unit = PERIOD_OF_CYCLES;
}

/* "SYSTEM:NAME", perhaps with terms and modifiers; anything else is a counter or a timer. */
static void name_perf_type(char *name, bool has_period, struct event_type *type)
{
	char *colon = name + strcspn(name, ":/");

	if (*colon != ':' || is_modifiers(colon + 1)) {
		name_sample(name, has_period, type);
		return;
	}
	*colon++ = '\0';
	colon[strcspn(colon, ":/")] = '\0';
	type->system = name;
	type->name = colon;
}

static void describe_probe(enum key_shape shape, const probe_spec_list *probes,
			   struct text_type *text)
{
	struct event_type *type = &text->type;
	bool is_return;

	type->probe = probe_of_name(type->name, probes, &text->argument);
	if (!type->probe.action && shape == SHAPE_PROBE) {
		/* ftrace does not print the group of a static probe. */
		type->probe = probe_of_static_name(type->system ? type->system : "sdt_libc",
						   type->name, &is_return);
		if (type->probe.action) {
			type->kind = is_return ? EVENT_PROBE_RETURN : EVENT_PROBE_ENTER;
			text->argument = "arg1";
			text->read = read_probe_entry;
		}
	}
	if (!type->probe.action || type->probe.is_static || shape == SHAPE_BARE_PROBE)
		return;
	type->kind = shape == SHAPE_PROBE ? EVENT_PROBE_ENTER : EVENT_PROBE_RETURN;
	text->read = shape == SHAPE_PROBE ? read_probe_entry : read_probe_return;
	if (shape == SHAPE_BARE_RETURN)
		type->probe.success = SUCCESS_UNKNOWN;
}

static void find_meaning(struct text_type *text)
{
	static const char *const system_calls[] = { "sys_enter_*", "sys_exit_*", NULL };
	struct event_type *type = &text->type;
	const struct meaning *meaning = meaning_of(type->system, type->name);

	if (meaning && !meaning->call) {
		text->meaning = meaning;
		text->read = meaning->read;
		type->system = meaning->system;
		type->kind = meaning->kind;
	} else if (!type->system && text_matches_any(system_calls, type->name)) {
		type->system = "syscalls";
	} else if (!type->system && text_starts_with(type->name, "sched_")) {
		type->system = "sched";
	}
}

struct text_type text_type_of_key(enum text_dialect dialect, const char *key,
				  const probe_spec_list *probes, struct arena *arena)
{
	const enum key_shape shape = (enum key_shape) * key;
	char *instance = arena_strdup(arena, key + 1), *name = strrchr(instance, ' ');
	struct text_type text = { .type = { .kind = EVENT_OTHER, .enabled = true },
				  .instance = instance };

	*name++ = '\0';
	text.type.name = name;
	if (dialect == DIALECT_PERF)
		name_perf_type(name, shape == SHAPE_WITH_PERIOD, &text.type);
	else if ((shape == SHAPE_SYS_ENTER || shape == SHAPE_SYS_EXIT) &&
		 text_starts_with(name, "sys_"))
		text.type.name = arena_printf(arena, "sys_%s_%s",
					      shape == SHAPE_SYS_ENTER ? "enter" : "exit",
					      name + strlen("sys_"));
	if (dialect == DIALECT_PERF && !text.type.system)
		return text;
	find_meaning(&text);
	if (text.type.kind == EVENT_OTHER && shape >= SHAPE_BARE_PROBE)
		describe_probe(shape, probes, &text);
	if (!text.type.system)
		text.type.system = "ftrace";
	return text;
}

static int compare_names(const struct event_type *a, const struct event_type *b)
{
	int order = strcmp(a->system ? a->system : "", b->system ? b->system : "");

	return order ? order : strcmp(a->name, b->name);
}

/* Sorts by name, then most frequent first. Key ids depend on thread timing, so they are unused. */
static int compare_keyed(const void *left, const void *right)
{
	const struct text_type *a = &(*(struct keyed_type *const *)left)->text;
	const struct text_type *b = &(*(struct keyed_type *const *)right)->text;
	int order = compare_names(&a->type, &b->type);

	order = order ? order : compare_u64(b->type.count, a->type.count);
	order = order ? order : strcmp(a->instance, b->instance);
	order = order ? order : compare_u64(a->type.kind, b->type.kind);
	return order ? order : compare_u64(a->type.period_unit, b->type.period_unit);
}

/* Two instances that traced the same event would count it twice, so only one of them is read. */
static void join_type(struct recording_info *info, struct keyed_type *keyed,
		      const struct keyed_type *first)
{
	const struct event_type *part = &keyed->text.type;
	struct event_type *type = vec_last(&info->types);

	if (!text_equal(keyed->text.instance, first->text.instance)) {
		strlist_add(&info->warnings,
			    "several instances traced %s; only one of them is read", part->name);
	} else if (part->kind != type->kind) {
		strlist_add(&info->warnings, "%s has several layouts; only one of them is read",
			    part->name);
	} else {
		keyed->index = first->index;
		type->count += part->count;
		type->has_stacks |= part->has_stacks;
		type->has_user_stacks |= part->has_user_stacks;
		type->excludes_kernel &= part->excludes_kernel;
	}
}

static struct event_type *find_type(struct recording_info *info, const struct event_type *like)
{
	vec_each(type, &info->types)
		if (compare_names(type, like) == 0)
			return type;
	return NULL;
}

void text_list_types(struct text_trace *trace)
{
	struct recording_info *info = &trace->recording->info;
	AUTO_VEC VEC(struct keyed_type *) sorted = { 0 };
	const struct keyed_type *first = NULL;

	vec_each(keyed, &trace->types)
		if (keyed->text.type.count)
			vec_push(&sorted, keyed);
	vec_sort(&sorted, compare_keyed);
	vec_each(keyed, &sorted) {
		if (first && compare_names(&first->text.type, &(*keyed)->text.type) == 0) {
			join_type(info, *keyed, first);
			continue;
		}
		(*keyed)->index = (uint16_t)info->types.count;
		vec_push(&info->types, (*keyed)->text.type);
		first = *keyed;
	}
	vec_each(listed, &trace->listed) {
		struct event_type *type = find_type(info, listed);

		if (type) {
			type->frequency = listed->frequency;
			type->sampled = listed->sampled;
			type->excludes_kernel = listed->excludes_kernel;
		} else if (listed->kind != EVENT_OTHER) {
			vec_push(&info->types, *listed);
		}
	}
	/* A text shows only events that fired, but lock_contended comes with lock_acquired. */
	const struct event_type acquired = { .name = "lock_acquired", .system = "lock" };
	const struct event_type contended = { .name = "lock_contended",
					      .system = "lock",
					      .kind = EVENT_LOCK_CONTENDED,
					      .enabled = true,
					      .maybe_enabled = true };

	if (find_type(info, &acquired) && !find_type(info, &contended))
		vec_push(&info->types, contended);
}

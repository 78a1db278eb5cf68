/* The document of `info`: what a recording holds, and what it can answer. */
#include "analyzer/sources/sources.h"
#include "base/units.h"
#include "report/tables/documents.h"

static const struct column columns[] = {
	{ "event", "event", UNIT_NAME, FOR_ALL, 0 },
	{ "system", "system", UNIT_NAME, FOR_ALL, 1 },
	{ "count", "count", UNIT_COUNT, FOR_ALL, 0 },
	{ "stacks", "stacks", UNIT_WORD, FOR_ALL, 0 },
};

static void describe_file(const struct trace *trace, const struct account *account, bool reveals,
			  struct document *document)
{
	const struct recording_info *info = trace->info;
	struct arena *arena = &document->arena;
	struct value file = VALUE_EMPTY_OBJECT;
	const char *variant = info->variant && *info->variant ? info->variant : NULL;

	value_set(arena, &file, "size", value_uint(info->size));
	value_set(arena, &file, "variant", value_text(variant));
	value_set(arena, &file, "recorder", value_text(info->recorder));
	value_set(arena, &file, "recorded_with", value_text(info->command));
	value_set(arena, &file, "clock", value_text(info->clock));
	value_set(arena, &file, "start_ns",
		  info->clock_in_ns ? value_uint(info->first_time) : VALUE_UNKNOWN);
	value_set(arena, &file, "wall_clock", value_bool(info->has_wall_clock));
	value_set(arena, &document->head, "file", file);

	strlist_add(&document->totals, "Format: %s%s%s, %s bytes%s%s", info->format,
		    variant ? ", " : "", variant ? variant : "", format_count(info->size).text,
		    info->recorder ? ", from " : "", info->recorder ? info->recorder : "");
	if (info->command)
		strlist_add(&document->totals, "Command: %s",
			    reveals ? info->command : "may hold secrets; --reveal shows it");
	if (info->clock_in_ns && info->last_time)
		strlist_add(&document->totals, "Times: @%s..@%s%s",
			    format_timestamp(info->first_time).text,
			    format_timestamp(info->last_time).text,
			    info->has_wall_clock ? ", with a wall clock" : "");
	strlist_add(&document->totals, "Soundness: %s events lost, %s",
		    format_count(info->lost_events).text,
		    info->truncated	       ? "cut short"
		    : account_partial(account) ? "partial"
					       : "whole");
}

/* Shows the first remedy. A command after its colon gets a line of its own, for pasting. */
static void describe_lack(struct document *document, const char *what, const char *remedies)
{
	const char *remedy = arena_copy(&document->arena, remedies, strcspn(remedies, "\n"));
	const char *typed = strstr(remedy, ": ");

	if (!typed) {
		strlist_add(&document->commands, "It lacks %s. %s", what, remedy);
		return;
	}
	strlist_add(&document->commands, "It lacks %s. %.*s:", what, (int)(typed - remedy), remedy);
	strlist_append(&document->commands, "  %s", typed + 2);
}

/* Lists the missing capabilities; consecutive ones with the same remedy share an entry. */
static void describe_lacks(struct document *document, const struct recording_info *recording,
			   uint32_t capabilities)
{
	struct arena *arena = &document->arena;
	const char *what = NULL, *remedy = NULL;

	document->commands_title = "To record more";
	for (const struct capability_info *info = capability_infos; info->what; info++) {
		/* Without lock events, only their absence is worth reporting. */
		if (capabilities & info->capability ||
		    (capabilities & HAS_LOCKS ? !info->key : info->capability != HAS_LOCKS))
			continue;

		const char *own = advice_for(arena, recording, capabilities, info->capability);
		const bool is_shared = text_equal(own, remedy);

		if (what && !is_shared)
			describe_lack(document, what, remedy);
		/* Stacks lack nearly everything, for one reason. */
		if (is_shared && recording && recording->only_stacks)
			continue;
		what = is_shared ? arena_printf(arena, "%s and %s", what, info->what) : info->what;
		remedy = own;
	}
	if (what)
		describe_lack(document, what, remedy);
}

static void describe_capabilities(struct document *document, uint32_t capabilities)
{
	struct value can_tell = VALUE_EMPTY_OBJECT;
	AUTO_VEC text_buffer known = { 0 };

	for (const struct capability_info *info = capability_infos; info->what; info++)
		if (info->key)
			value_set(&document->arena, &can_tell, info->key,
				  value_bool(capabilities & info->capability));
	value_set(&document->arena, &document->head, "can_tell", can_tell);
	capabilities_list(capabilities, &known);
	if (capabilities & HAS_LOCKS)
		strlist_add(&document->totals, "It has: %s", text_of(&known));
}

/* Lists the questions that a source answers, each with its command. */
static void describe_source(struct document *document, const struct source *source,
			    uint32_t capabilities)
{
	static const struct {
		uint32_t needed;
		const char *text;
	} answers[] = {
		{ HAS_WAITS, "waits (report)" },
		{ HAS_SAMPLE_COUNTS, "time spent spinning (report)" },
		{ HAS_HOLDS, "hold times (report -k hold_total)" },
		{ HAS_HOLDERS, "holders (blame)" },
		{ HAS_WAITS | HAS_EVENTS, "single waits (intervals)" },
	};
	struct arena *arena = &document->arena;
	struct value list = VALUE_EMPTY_LIST;

	for (size_t i = 0; i < COUNT_OF(answers); i++)
		if (!(answers[i].needed & ~capabilities))
			value_append(arena, &list, value_text(answers[i].text));
	if (!(capabilities & HAS_WAITS) && capabilities & HAS_WAIT_COUNTS)
		value_append(arena, &list, value_text("how many waits began (report)"));
	if (list.count)
		strlist_add(&document->totals, "With --source %s it answers: %s", source->name,
			    joined_text(arena, list, ", ").text);
}

static void describe_sources(struct document *document, const struct trace *trace)
{
	const struct recording_info *info = trace->info;

	for (const struct source *const *source = sources; *source; source++)
		if (*source == trace->source || source_has_events(info, *source))
			describe_source(document, *source, source_capabilities(info, *source));
	if (!trace->source && events_counted(info, UINT64_MAX))
		strlist_add(&document->totals,
			    "It answers: its events by task or function (samples --event NAME)");
}

static void describe_symbols(const struct trace *trace, struct document *document)
{
	const struct symbol_object *objects;
	size_t count = symbols_objects(trace->symbols, &objects);
	struct arena *arena = &document->arena;
	struct value list = VALUE_EMPTY_LIST;

	for (const struct symbol_object *object = objects; count--; object++) {
		struct value item = VALUE_EMPTY_OBJECT;
		double share = object->frames
				       ? 100 * (double)object->resolved / (double)object->frames
				       : 0;
		AUTO_VEC text_buffer line = { 0 };

		value_set(arena, &item, "object", value_text(object->name));
		value_set(arena, &item, "build_id", value_text(object->build_id));
		value_set(arena, &item, "symbols_from", value_text(object->source));
		value_set(arena, &item, "frames", value_uint(object->frames));
		value_set(arena, &item, "resolved_pct",
			  object->frames ? value_real(share) : VALUE_UNKNOWN);
		value_append(arena, &list, value_copy(arena, item));

		text_printf(&line, "Symbols of %s: %s", object->name,
			    object->source ? object->source : "none");
		if (object->frames)
			text_printf(&line, "; %.0f%% of %s named", share,
				    counted(object->frames, "frame").text);
		if (object->build_id)
			text_printf(&line, "; build id %s", object->build_id);
		strlist_add(&document->totals, "%s", text_of(&line));
	}
	value_set(arena, &document->head, "objects", list);
}

static void print_events(struct report *report, const struct trace *trace,
			 struct document *document)
{
	const struct recording_info *info = trace->info;
	struct printer *printer = report_printer(report, document);

	vec_each(type, &info->types) {
		const struct value cells[] = {
			value_text(type->name), value_text(type->system), value_uint(type->count),
			value_bool(type->has_stacks || type->has_user_stacks)
		};

		if (type->count ||
		    (type->kind != EVENT_OTHER && events_enabled(info, BIT(type->kind))))
			printer_row(printer, cells);
	}
	printer_close(printer);
}

static void free_view(struct sink *view)
{
	free(view);
}

struct error *report_info(struct report *report)
{
	CLEANUP(plan_free) struct plan plan = report_plan(report);
	CLEANUP(result_free) struct result result = { 0 };
	CLEANUP(document_free) struct document document = { .if_empty = "It holds no events." };
	/* The pass only counts unmatched events and resolved frames. */
	const struct sink view = { .needs = NEED_STACKS | NEED_USER_FRAMES, .destroy = free_view };

	plan.capabilities = 0;
	vec_push(&plan.views, mem_copy(&view, sizeof(view)));
	TRY(query_run(report->inputs, &plan, &result));
	document_add_columns(&document, columns, COUNT_OF(columns));
	report_describe(report, &document, &result.metadata);

	const struct trace *trace = inputs_trace(report->inputs);
	if (!trace) { /* /proc/lock_stat has no events to list */
		const struct input_traits *input = &report->inputs->lone->traits;

		document.if_empty = "It holds only sums.";
		describe_capabilities(&document, input->capabilities);
		describe_source(&document, input->source, input->capabilities);
		printer_close(report_printer(report, &document));
		return NULL;
	}
	describe_file(trace, &result.metadata.account, !report->print.redactor, &document);
	describe_capabilities(&document, trace->capabilities);
	describe_sources(&document, trace);
	describe_lacks(&document, trace->info, trace->capabilities);
	describe_symbols(trace, &document);
	print_events(report, trace, &document);
	return NULL;
}

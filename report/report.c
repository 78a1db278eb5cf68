#include "report/report.h"

#include <math.h>

#include "analyzer/pass/describe.h"
#include "base/units.h"
#include "report/tables/compose.h"

struct plan report_plan(const struct report *report)
{
	return (struct plan){ *report->query, report->command, HAS_LOCKS, .of = report->options->of,
			      .explained_locks = report->options->entries.given
							 ? report_row_count(report, SIZE_MAX, 0)
							 : 0 };
}

struct table_request report_table(const struct report *report, const char *default_keys)
{
	struct table_request table = { .spec = { .keys = report->options->keys,
						 .step_ns = report->options->step_ns } };

	if (table.spec.keys.count)
		return table;
	table.key_choice = report_is_for_people(report) ? KEYS_OF_NAMES : KEYS_PREFERRED;
	if (default_keys)
		table.spec.keys = key_list_of(default_keys);
	return table;
}

size_t report_row_count(const struct report *report, size_t all, size_t for_people)
{
	const struct setting *entries = &report->options->entries;
	uint64_t limit = report_is_for_people(report) ? for_people : 0;

	if (entries->given)
		limit = entries->value;
	return limit && limit < all ? (size_t)limit : all;
}

void report_warn(struct report *report, const struct strlist *warnings)
{
	report->tell(report, "lockscope: warning: ", warnings);
}

void report_describe(struct report *report, struct document *document, struct metadata *metadata)
{
	if (inputs_trace(report->inputs))
		trace_update_warnings(inputs_trace(report->inputs), metadata);
	compose_inputs(document, report->command, metadata);
	compose_quality(document, metadata);
	report_warn(report, &metadata->warnings);
}

struct printer *report_printer(struct report *report, struct document *document)
{
	/* The HTML page has a separate element for the filters. */
	if (report->print.filters && !format_has_charts(report->print.format))
		strlist_add(&document->heading, "Selected with %s", report->print.filters);
	report->before_output(report, false);
	return printer_open(report->stream, &report->print, document);
}

struct phrase counted(uint64_t count, const char *noun)
{
	struct phrase out;

	snprintf(out.text, sizeof(out.text), "%s %s%s", format_count(count).text, noun,
		 plural(count));
	return out;
}

double sampling_error_pct(double samples)
{
	return 196 / sqrt(samples);
}

struct value value_if_finite(double number)
{
	return isfinite(number) ? value_real(number) : VALUE_UNKNOWN;
}

struct value lines_value(struct arena *arena, const struct strlist *lines)
{
	struct value list = VALUE_EMPTY_LIST;

	vec_each(line, &lines->lines)
		value_append(arena, &list, value_text(arena_strdup(arena, *line)));
	return list;
}

struct value joined_text(struct arena *arena, struct value list, const char *separator)
{
	text_buffer text = { 0 };

	for (uint32_t i = 0; i < list.count; i++)
		text_printf(&text, "%s%s", i ? separator : "", list.members[i].value.text);
	return value_text(text_finish(&text, arena));
}

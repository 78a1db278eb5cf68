#include "analyzer/query/plan.h"

#include "analyzer/sources/sources.h"
#include "analyzer/summary/summary.h"
#include "analyzer/table/aggregate.h"

#define STACKS_HINT "add -g to perf record, or -T to trace-cmd record"

void plan_free(struct plan *plan)
{
	vec_free(&plan->tables);
	sinks_free(&plan->views);
}

void input_plan_free(struct input_plan *plan)
{
	vec_free(&plan->tables);
}

struct measure_list default_order(uint32_t capabilities)
{
	struct measure_list all =
		measure_list_of("wait_total,hold_total,contended,acquired,spin_total,samples");
	struct measure_list order = { 0 };

	for (size_t i = 0; i < all.count && !order.count; i++)
		if (measure_is_known(all.items[i], capabilities))
			measure_list_add(&order, all.items[i]);
	return order;
}

static uint32_t table_needs(const struct table_spec *spec)
{
	uint32_t needs = spec->needs | key_list_needs(&spec->keys);

	if (spec->with_stacks)
		needs |= NEED_USER_FRAMES |
			 (key_list_traits(&spec->keys) & KEY_OF_HOLDER ? NEED_HOLDER_STACKS
								       : NEED_STACKS);
	/* Rows can be merged by name after the pass, but their held time cannot. */
	if (key_list_traits(&spec->keys) & KEY_NAME)
		needs |= spec->needs & NEED_HELD_UNION ? NEED_NAMES : NEED_NAMES_AFTER;
	if (spec->with_history)
		needs |= NEED_STACKS | NEED_USER_FRAMES | NEED_LABELS;
	return needs;
}

static uint32_t needs_of_views(const struct plan *plan)
{
	uint32_t needs = 0;

	vec_each(view, &plan->views)
		needs |= (*view)->needs;
	return needs;
}

/* No default key needs user frames, so the keys that an input chooses cannot add that need. */
bool plan_needs_user_frames(const struct plan *plan)
{
	uint32_t needs = filters_needs(&plan->query.filters, NULL) | needs_of_views(plan);

	vec_each(request, &plan->tables)
		needs |= table_needs(&request->spec);
	return needs & NEED_USER_FRAMES;
}

void input_plan_set_needs(struct input_plan *plan, const struct query *query,
			  const struct input_traits *input, uint32_t view_needs)
{
	const struct source *source = input->source;
	uint32_t needs = filters_needs(&query->filters, source) | view_needs;

	vec_each(spec, &plan->tables)
		if (!spec->is_skipped)
			needs |= table_needs(spec);
	if (!source) {
		plan->needs = needs &
			      ~(uint32_t)(NEEDS_OF_HOLDERS | NEED_LABELS_FIRST | NEED_STACKS_FIRST);
		return;
	}

	/* Some needs imply others, by the source. Those that cannot be served only cost time. */
	needs |= source->needs;
	/* Without addresses, only a lock's name tells whose waits share their holders. */
	if (source->lacks_addresses && needs & NEED_HOLDERS && input->capabilities & HAS_HOLDERS)
		needs |= NEED_NAMES;
	if (!source->named)
		needs |= (needs & NEED_NAMES ? NEED_LABELS_FIRST : 0U) |
			 (needs & NEED_NAMES_AFTER ? NEED_LABELS : 0U);
	if (!(input->capabilities & HAS_HOLDERS))
		needs &= ~(uint32_t)NEEDS_OF_HOLDERS;
	if ((needs & (NEED_CLASSES | NEED_LABELS | NEED_LABELS_FIRST) && !source->named) ||
	    (needs & NEED_TYPES && !source->typed))
		needs |= NEED_STACKS;
	plan->needs = needs;
}

static bool has_names(const struct input_traits *input)
{
	return input->source->named || input->capabilities & HAS_STACKS;
}

static void warn_of_other_keys(const struct input_traits *input, const char *instead,
			       const struct key_list *wanted)
{
	AUTO_VEC text_buffer names = { 0 };

	for (size_t i = 0; i < wanted->count; i++)
		text_printf(&names, "%s%s", i ? "," : "", key_direct(wanted->items[i])->name);
	strlist_add(input->warnings,
		    "it has no stacks, so rows are by %s instead of %s; " STACKS_HINT, instead,
		    text_of(&names));
}

static struct key_list preferred_keys(const struct input_traits *input, struct key_list wanted)
{
	uint32_t missing = key_list_capabilities(&wanted) & ~input->capabilities;
	bool has_instances = input->capabilities & HAS_INSTANCES;
	bool of_holders = key_list_traits(&wanted) & KEY_OF_HOLDER;

	if (!(missing & (HAS_STACKS | HAS_HOLDER_STACKS | HAS_TYPES)) || missing & HAS_HOLDERS ||
	    (of_holders && !has_instances))
		return wanted;

	/* A lock_stat never has stacks, so advice on recording them would not help. */
	if (input->source->named && input->source->lacks_addresses)
		return key_list_of("class");

	const char *instead = has_instances		       ? "lock"
			      : input->source->lacks_addresses ? "type,comm"
							       : "class";
	if (of_holders)
		instead = "lock,holder-thread";
	warn_of_other_keys(input, instead, &wanted);
	return key_list_of(instead);
}

/* Replaces a leading class key by the name, or else appends the name. */
static struct key_list with_name(const struct input_traits *input, struct key_list by)
{
	const struct key *name = key_find("name");

	if (by.items[0] == key_find("class") && (by.count > 1 || has_names(input)))
		by.items[0] = name;
	else if (has_names(input) && !key_list_has(&by, key_find("lock")))
		by.items[by.count++] = name;
	return by;
}

static struct key_list report_keys(const struct input_traits *input)
{
	if (input->source->named)
		return key_list_of("class");
	if (input->source->lacks_addresses)
		return key_list_of(input->capabilities & HAS_STACKS ? "caller,type" : "type,comm");
	return key_list_of(input->is_alone && input->capabilities & HAS_INSTANCES ? "lock"
										  : "caller,type");
}

static bool has_events(const struct input_traits *input)
{
	return input->is_alone && input->capabilities & HAS_EVENTS;
}

/* A breakdown that offers no key gets just the keys of its parent. */
static void choose_breakdown(const struct input_traits *input, const struct table_spec *first,
			     struct table_spec *spec)
{
	const struct key_list offered = spec->keys;
	const struct table_spec parent = { .keys = spec->parent ? spec->parent->keys
								: first->keys };
	bool by_time = key_list_traits(&parent.keys) & KEY_TIME;

	spec->keys = by_time ? (struct key_list){ 0 } : parent.keys;
	spec->parent_keys = spec->keys.count;
	/* Adding a lock key would count nested waits that the parent row excludes. */
	spec->skips_nested = !table_counts_nested(&parent);
	spec->is_skipped = offered.count;
	if (!has_events(input))
		spec->max_parts = 0;
	for (size_t i = 0; spec->is_skipped && i < offered.count && !by_time; i++) {
		const struct key *key = offered.items[i];

		if (key->capabilities & ~input->capabilities || spec->keys.count == MAX_KEYS ||
		    (key->traits & KEY_PER_BOOT && !has_events(input)))
			continue;
		if (!key_list_has(&spec->keys, key))
			spec->keys.items[spec->keys.count++] = key;
		spec->is_skipped = false;
	}
}

static void choose_with_name(const struct input_traits *input, struct table_spec *spec)
{
	const struct key_list offered = spec->keys;
	uint32_t traits = key_list_traits(&offered);

	spec->is_skipped = !(traits & KEY_OF_LOCK) || traits & KEY_NAME ||
			   offered.count == MAX_KEYS ||
			   (input->source->named && key_list_has(&offered, key_find("class")));
	spec->keys.count = 0;
	for (size_t i = 0; i < offered.count; i++)
		if (!(offered.items[i]->capabilities & ~input->capabilities & ~(uint32_t)HAS_LINES))
			spec->keys.items[spec->keys.count++] = offered.items[i];
	if (!spec->is_skipped)
		spec->keys.items[spec->keys.count++] = key_find("name");
}

static bool can_serve(const struct input_traits *input, const struct key *key)
{
	if (!input->source->named || !input->source->lacks_addresses)
		return !(key->capabilities & ~input->capabilities);
	return key == key_find("name") ||
	       (input->counts_by_site &&
		(key_direct(key) == key_find("caller") || key_direct(key) == key_find("holder")));
}

static void choose_served(const struct input_traits *input, struct table_spec *spec)
{
	const struct key_list offered = spec->keys;

	spec->keys.count = 0;
	for (size_t i = 0; i < offered.count; i++)
		if (can_serve(input, offered.items[i]))
			spec->keys.items[spec->keys.count++] = offered.items[i];
	spec->is_skipped = spec->keys.count < min_u64(offered.count, 2);
	/* A profile's rows are merged by name after its pass, so no later pass can pick them. */
	if (input->source->estimated)
		spec->max_rows = spec->is_detail = 0;
}

static void choose_keys(enum key_choice choice, const struct input_traits *input,
			const struct input_plan *earlier, struct table_spec *spec)
{
	struct table_spec summary[SUMMARY_TABLES];

	switch (choice) {
	case KEYS_GIVEN:
		break;
	case KEYS_PREFERRED:
		spec->keys =
			preferred_keys(input, spec->keys.count ? spec->keys : report_keys(input));
		break;
	case KEYS_OF_NAMES:
		if (!spec->keys.count &&
		    (input->source->named || (has_names(input) && !input->source->lacks_addresses)))
			spec->keys = key_list_of("name");
		else
			spec->keys = with_name(input,
					       preferred_keys(input, spec->keys.count
									     ? spec->keys
									     : report_keys(input)));
		spec->keys = key_list_outer(spec->keys);
		break;
	case KEYS_OF_OUTER_CALLERS:
		spec->keys = key_list_of("name,outer-caller,type");
		spec->is_skipped =
			input->source->named ||
			(HAS_STACKS | HAS_TYPES | HAS_OUTER_CALLERS) & ~input->capabilities;
		break;
	case KEYS_OF_CALLERS:
		spec->keys = key_list_of("caller,type");
		spec->is_skipped =
			input->source->named || (HAS_STACKS | HAS_TYPES) & ~input->capabilities;
		if (spec->is_skipped && !input->source->named)
			warn_of_other_keys(input, "class", &spec->keys);
		break;
	case KEYS_WITH_NAME:
		choose_with_name(input, spec);
		break;
	case KEYS_SERVED:
		choose_served(input, spec);
		break;
	case KEYS_OF_SUMMARY:
		spec->is_skipped =
			earlier->tables.count >= summary_specs(input->capabilities, summary);
		if (spec->is_skipped)
			break;
		summary[earlier->tables.count].max_rows = spec->max_rows;
		summary[earlier->tables.count].is_detail = true;
		*spec = summary[earlier->tables.count];
		break;
	case KEYS_OF_BREAKDOWN:
		choose_breakdown(input, earlier->tables.items, spec);
		break;
	}
}

/* For a recording, the hint keeps its events and suits its kernel. */
static struct error *require(const struct input_traits *input, uint32_t wanted, const char *asker)
{
	return input->trace ? trace_require(input->trace, input->capabilities, wanted, asker)
			    : capabilities_require(input->capabilities, wanted, input->path, asker);
}

static struct error *check_order(const struct measure *measure, const struct input_traits *input,
				 uint32_t table_has)
{
	AUTO_FREE char *asker = mem_printf("-k %s", measure->name);

	if (measure->capabilities & HAS_HOLDER_ROWS & ~table_has)
		return error_new("%s: only a table of holders has it; see 'lockscope blame'",
				 asker);
	TRY(require(input, measure->capabilities & ~(uint32_t)HAS_HOLDER_ROWS, asker));
	if (!measure_is_known(measure, table_has))
		return error_new("%s: a table of holders has only waits to sort by", asker);
	return NULL;
}

static struct error *choose_kind(const struct plan *plan, const struct input_traits *input,
				 struct table_spec *spec)
{
	enum interval_kind kind;

	/* A flame graph of a CPU profile draws its spinning. */
	if (!plan->of && spec->skips_holds && input->capabilities & HAS_SAMPLE_COUNTS)
		return NULL;
	TRY(interval_kind_parse(plan->of, input->capabilities, &kind));
	TRY(require(input, interval_kind_capabilities(kind) | HAS_PERCENTILES, plan->asker));
	if (kind == INTERVAL_HOLD && key_list_traits(&spec->keys) & KEY_OF_HOLDER)
		return error_new("a table of holders has only waits; for holds, take --by caller");
	if (kind == INTERVAL_HOLD) {
		spec->skips_holds = false;
		spec->needs &= ~(uint32_t)NEED_WAIT_HISTOGRAM;
	} else if (plan->of || input->is_alone) {
		/* Kept for a sum of inputs, which falls back to holds if any input lacks waits. */
		spec->needs &= ~(uint32_t)NEED_HOLD_HISTOGRAM;
	}
	return NULL;
}

static struct error *plan_table(const struct plan *plan, const struct table_request *request,
				const struct input_traits *input, struct input_plan *out)
{
	struct table_spec spec = request->spec;

	if (request->keys_of_events.count && input->trace)
		spec.keys = request->keys_of_events;
	choose_keys(request->key_choice, input, out, &spec);
	if (request->needs_events)
		spec.is_skipped |=
			!has_events(input) || !(input->capabilities & HAS_TIME) ||
			key_list_capabilities(&spec.keys) & ~input->capabilities & HAS_HOLDERS;
	if (request->is_of_one_kind)
		TRY(choose_kind(plan, input, &spec));

	uint32_t has = table_capabilities(&spec.keys, input->capabilities);
	for (size_t i = 0; i < request->order.count; i++)
		TRY(check_order(request->order.items[i], input, has));
	spec.needs |= measure_list_needs(&request->measures, has) |
		      measure_list_needs(&request->order, has);
	spec.top_by = (request->order.count ? request->order : default_order(has)).items[0];
	/* A row that is small in one input may be large in the sum. */
	if (!input->is_alone || !spec.top_by)
		spec.top = 0;
	vec_push(&out->tables, spec);
	return NULL;
}

struct error *plan_for_input(const struct plan *plan, const struct input_traits *input,
			     struct input_plan *out)
{
	uint32_t view_needs = needs_of_views(plan), all_needs = view_needs;

	TRY(require(input, plan->capabilities, plan->asker));
	vec_each(request, &plan->tables) {
		TRY(plan_table(plan, request, input, out));
		if (!vec_last(&out->tables)->is_skipped)
			all_needs |= table_needs(vec_last(&out->tables));
	}
	/* A table that is named after the pass may need a rerun, which a view cannot join. */
	if (plan->views.count && all_needs & NEED_NAMES_AFTER)
		view_needs |= NEED_NAMES;
	shared_sums_plan(out->tables.items, out->tables.count, input->capabilities);
	input_plan_set_needs(out, &plan->query, input, view_needs);
	return NULL;
}

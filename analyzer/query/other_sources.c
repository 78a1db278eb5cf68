/* Puts the waiting that a recording's other sources show into the account of its default source. */
#include "analyzer/query/passes.h"
#include "analyzer/summary/summary.h"

static uint64_t is_of_program(UNUSED struct trace *trace, const struct interval *interval,
			      UNUSED const struct task_ref *who)
{
	return interval->lock->user;
}

static void describe_side(UNUSED struct trace *trace, uint64_t id, UNUSED struct arena *arena,
			  struct value *cells)
{
	cells[0] = value_text(id ? "program" : NULL);
}

/* Only a profile has locks of both the kernel and programs. */
static const struct key side_key = { "side",
				     .fields = { { "side", NULL, FIELD_NAME, FIELD_IDENTIFIES } },
				     .id = is_of_program, .describe = describe_side };

/*
 * Sets aside a profile's spinning, unless it is a few stray samples. Tracepoints miss some of the
 * kernel's, so as in `explain` that counts if it is over twice the waiting that they show.
 */
static void set_samples_aside(const struct rowset *table, uint64_t traced_ns,
			      struct account *account)
{
	const int side = rowset_field(table, "side"), type = rowset_field(table, "type");
	struct loads sums[2] = { 0 }; /* the kernel's and the programs' */

	vec_each(row, &table->rows) {
		struct loads *sum = &sums[(*row)->cells[side].text != NULL];

		*sum = loads_sum(*sum, loads_of(&(*row)->stats));
	}
	vec_each(row, &table->rows) {
		const struct value *cells = (*row)->cells;
		const struct load all = sums[cells[side].text != NULL].waits;
		const enum lock_type spun_on = lock_type_named(cells[type].text);
		struct load most = loads_of(&(*row)->stats).waits;

		/* All samples on a spinlock may be of one wait. Other waiters soon sleep. */
		most.max_ns = spun_on == TYPE_SPINLOCK ? most.total_ns : 0;
		if (all.count > STRAY_SAMPLES && (cells[side].text || all.total_ns / 2 > traced_ns))
			account_set_aside(account, (struct aside){ CAUSE_OTHER_SOURCE,
								   { most, most },
								   "its profile shows spinning too",
								   cells[0].text,
								   spun_on ? 1U << spun_on : 0 });
	}
}

/*
 * Sets aside the rows of these types that a pass with another source gives. As in `explain`, only
 * the best source of the kernel's locks or of the program's adds doubts without a bound.
 */
static struct error *set_source_aside(struct input *first, const struct query *query,
				      const struct source *source, uint32_t types, bool is_best,
				      struct metadata *metadata)
{
	struct account *account = &metadata->account;
	struct key_list by = key_list_of(source->estimated ? "name,type" : "name");
	CLEANUP(plan_free) struct plan plan = { *query, "a gate", .capabilities = HAS_LOCKS };
	CLEANUP(input_close) struct input *input = NULL;
	CLEANUP(result_free) struct result result = { 0 };
	AUTO_FREE char *note = mem_printf("its %s events show waiting too", source->name);
	const uint64_t blind_spots = BIT(CAUSE_RUNTIME) | BIT(CAUSE_UNSEEN_TASKS) | BIT(CAUSE_IDLE);

	if (source->estimated)
		by.items[by.count++] = &side_key;
	vec_push(&plan.tables, { .spec.keys = by });
	TRY(input_open_source(first, source, &plan, &input));
	TRY(input_run(input, &plan, &result));
	if (source->estimated) {
		set_samples_aside(
			result.tables.items,
			first->trace->source->all_kernel_locks ? metadata->quality.kept_wait_ns : 0,
			account);
		return NULL;
	}
	vec_each(unseen, &result.metadata.account.aside) {
		struct aside aside = *unseen;

		aside.note = aside.note ? aside.note : causes[aside.cause].what;
		aside.types = aside.types ? aside.types : source_types(source);
		aside.cause = CAUSE_OTHER_SOURCE;
		if (source->user && BIT(unseen->cause) & blind_spots)
			account_set_aside(account, aside);
	}
	vec_each(row, &result.tables.items->rows) {
		const struct stats *stats = &(*row)->stats;
		const char *name = (*row)->cells[0].text;
		struct loads most = loads_of(stats);

		if (loads_are_empty(most) || (stats->wait_types && !(stats->wait_types & types)) ||
		    (name && text_equal(name, first->trace->source->only_lock)))
			continue;
		/* Where holds are not recorded, the waits show them. */
		most = loads_max(most, (struct loads){ .holds = most.waits });
		if (!most.holds.total_ns && is_best)
			most = UNBOUNDED;
		account_set_aside(account, (struct aside){ CAUSE_OTHER_SOURCE, most, note, name,
							   stats->wait_types });
	}
	return NULL;
}

void set_other_sources_aside(struct input *input, const struct query *query,
			     struct metadata *metadata)
{
	enum { MAX_NAMED_LOCKS = 16 };
	const struct source *first = input->trace->source;
	bool has_other_side = false;

	for (unsigned i = 0; sources[i] && !query->match.source; i++) {
		const struct source *source = sources[i];
		const uint32_t types =
			source_added_types(source, first, input->traits.capabilities);

		/* The first pass may have counted the sleeps. */
		if (!(metadata->other_sources & BIT(i)) || !types ||
		    (source->user && has_other_side) ||
		    (source->sleeps_only && metadata->quality.knows_untraced &&
		     !metadata->quality.untraced_wait_ns))
			continue;

		const bool is_best = source->user != first->user && !has_other_side;
		struct error *error =
			set_source_aside(input, query, source, types, is_best, metadata);

		has_other_side |= is_best;
		if (error)
			account_set_aside(&metadata->account,
					  (struct aside){ CAUSE_OTHER_SOURCE, UNBOUNDED,
							  .note = "the filters cannot be applied "
								  "to another of its sources" });
		error_free(error);
	}
	account_trim(&metadata->account, MAX_NAMED_LOCKS);
}

/* Writes a starting budget for `check --init`. */
#include <math.h>

#include "analyzer/compare/statistics.h"
#include "analyzer/gate/budget.h"

enum { MAX_LOCKS = 10, MIN_COUNT = 10 };

/* A lock gets a rule of its own if it has this part of the total. */
#define MIN_SHARE 0.05
/*
 * A limit lies above the median by the largest of: half of it, which leaves a doubling well over
 * the limit; three standard deviations of the runs; and a tenth of the total, since a small lock
 * varies far more than a few runs show.
 */
#define ROOM_OF_MEDIAN 0.5
#define ROOM_IN_DEVIATIONS 3
#define ROOM_OF_TOTAL 0.1

typedef VEC(struct result) result_list;

struct writer {
	result_list runs; /* each has one table, by name */
	struct rowset sum;
	bool is_per_work;
	text_buffer *out;

	const struct measure *measure; /* of the rules being written */
	double min_room;
};

struct draft {
	struct estimate seen;
	double limit;
	bool is_negligible; /* far under the least limit that is written */
};

/* Stands for any lock that has no row. */
static const struct value no_lock[MAX_FIELDS];
static const char *const any_name[] = { "*" };

/* NULL `cells` means the total. */
static struct draft draft_of(const struct writer *writer, const struct value *cells)
{
	AUTO_VEC VEC(double) values = { 0 };
	const double least = writer->measure->kind == MEASURE_TIME ? (double)NS_PER_MS : MIN_COUNT;
	double worst = 0;
	bool is_negligible = true;

	vec_each(run, &writer->runs) {
		const double divisor = writer->is_per_work ? run->metadata.work : 1;
		struct subject subject = { &run->metadata,    &run->metadata.account,
					   run->tables.items, writer->measure,
					   .cells = cells,    .is_one_of_many = cells != NULL };

		if (cells == no_lock) {
			subject.cells = NULL;
			subject.patterns = any_name;
		} else if (cells && cells->text) {
			subject.unnamed =
				rows_that_may_be(subject.metadata, subject.table, &cells->text,
						 rowset_find(subject.table, cells));
		}

		const struct range range = subject_range(&subject, &(struct aside){ 0 });
		stats_free(&subject.unnamed);
		vec_push(&values, range.low / divisor);
		/* A budget must pass on its own inputs, whatever they set aside. */
		worst = fmax(worst, fmax(range.high, least) / divisor);
		is_negligible &= range.high < least / 2;
	}

	const struct estimate seen = estimate_of(values.items, values.count);
	const double room =
		fmax(fmax(ROOM_OF_MEDIAN * seen.median, ROOM_IN_DEVIATIONS * seen.deviation),
		     writer->min_room);
	return (struct draft){ seen, fmax(seen.median + room, worst), is_negligible };
}

/* Ends a rule with its limit, rounded up to two digits. */
static void add_condition(const struct writer *writer, struct draft draft)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	const enum measure_kind kind = writer->measure->kind;
	const double step = fmax(pow(10, floor(log10(draft.limit)) - 1),
				 kind == MEASURE_TIME || !writer->is_per_work ? 1 : 0);
	double limit = ceil(fmin(draft.limit, 0x1p63) / step) * step;
	size_t unit = 0;

	for (; kind == MEASURE_TIME && limit >= 1000 && unit + 1 < COUNT_OF(units); unit++)
		limit /= 1000;
	text_printf(writer->out, "%s%s <= %.*f%s  # seen: ", writer->measure->name,
		    writer->is_per_work ? "/work" : "",
		    limit >= 10 ? 0 : (int)(1 - floor(log10(limit))), limit,
		    kind == MEASURE_TIME ? units[unit] : "");
	if (draft.seen.min < draft.seen.max)
		text_printf(writer->out, "%s to ", limit_format(draft.seen.min, kind).text);
	text_printf(writer->out, "%s\n", limit_format(draft.seen.max, kind).text);
}

/* Writes a glob that matches only this name, as far as the syntax allows. */
static void add_pattern(text_buffer *out, const char *name)
{
	const char *quote = !*name || strpbrk(name, " ,'") ? "\"" : "";

	text_add(out, quote);
	for (; *name; name++) {
		if (strchr("*?[\\", *name))
			text_add(out, "\\");
		vec_push(out, *name < ' ' || *name > '~' || *name == '"' ? '?' : *name);
	}
	text_add(out, quote);
}

/* Writes a rule for the total, one for each large lock, and one for all other locks. */
static void add_rules(struct writer *writer, const struct measure *measure)
{
	struct draft others = { 0 };
	size_t count = 0;

	writer->measure = measure;
	writer->min_room = 0;

	const struct draft total = draft_of(writer, NULL);
	text_add(writer->out, "\nrequire total ");
	add_condition(writer, total);
	writer->min_room = ROOM_OF_TOTAL * total.seen.median;
	rowset_sort(&writer->sum, &(struct measure_list){ { measure }, 1 }, false);
	vec_each(row, &writer->sum.rows) {
		const struct value *cells = (*row)->cells;
		const struct draft draft = draft_of(writer, cells);

		if (count < MAX_LOCKS && !draft.is_negligible &&
		    draft.seen.median > MIN_SHARE * total.seen.median && cells->text &&
		    !address_in_name(cells->text) && !folded_keys_of(&writer->sum, cells)) {
			text_add(writer->out, "require name=");
			add_pattern(writer->out, cells->text);
			text_add(writer->out, " ");
			add_condition(writer, draft);
			count++;
		} else if (draft.limit > others.limit) {
			others = draft;
		}
	}
	if (others.limit < draft_of(writer, no_lock).limit)
		others = draft_of(writer, no_lock);
	text_add(writer->out, "require other ");
	add_condition(writer, others);
}

static struct error *add_run(void *context, UNUSED size_t index, struct result *next)
{
	struct writer *writer = context;
	struct rowset *table = next->tables.items;

	if (writer->runs.count) {
		TRY(result_check_sources(writer->runs.items, next));
	} else {
		rowset_init(&writer->sum, &table->keys);
		writer->sum.coverage = table->coverage;
	}
	/* Rows are looked up by the cells of the sum, whose labels differ. */
	table->has_one_boot = false;
	rowset_merge(&writer->sum, table);
	writer->is_per_work &= next->metadata.work > 0;
	vec_push(&writer->runs, *next);
	*next = (struct result){ 0 };
	return NULL;
}

static void writer_free(struct writer *writer)
{
	vec_each(run, &writer->runs)
		result_free(run);
	vec_free(&writer->runs);
	rowset_free(&writer->sum);
}

/* A budget that somebody has edited no longer matches, and so is not replaced. */
const char budget_signature[] = "^# A (starting )?budget for `lockscope check`[^\n]*\n"
				"(# (`other`|Totals) [^\n]*\n)+"
				"(\n|[^#\n][^\n]* <= [^ \n]+  # seen: [^\n]*\n)*$";

struct error *budget_init_run(struct inputs *inputs, const struct query *query,
			      const struct quality_limits *limits, text_buffer *out,
			      struct strlist *warnings)
{
	CLEANUP(plan_free) struct plan plan = { *query, "check", .capabilities = HAS_LOCKS };
	CLEANUP(writer_free) struct writer writer = { .is_per_work = true, .out = out };
	const struct measure *holding = measure_find("hold_total");

	vec_push(&plan.tables,
		 { .spec = { .keys = key_list_of("name"), .needs = NEED_DISCARDED } });
	TRY(query_each(inputs, &plan, add_run, &writer));
	if (inputs->left_out.lines.count)
		return error_new("no budget was written, since not all inputs could be read");
	vec_each(run, &writer.runs) {
		CLEANUP(strlist_free) struct strlist doubts = { 0 };

		if (!input_quality_suffices(run, limits, &doubts))
			return error_new("no budget was written, since no gate can judge %s",
					 doubts.lines.items[0]);
		strlist_add_all(warnings, &run->metadata.warnings);
	}
	text_printf(out,
		    "# A budget for `lockscope check`, from %zu run%s. Each rule says what must be "
		    "true.\n"
		    "# `other` is each lock without a rule of its own for that measure, such as a "
		    "new one.\n%s",
		    writer.runs.count, plural(writer.runs.count),
		    writer.is_per_work
			    ? ""
			    : "# Totals grow with the work, so judge runs of the same work.\n");

	const uint32_t capabilities = writer.sum.coverage.capabilities;
	const struct measure *leading = capabilities & HAS_SAMPLE_COUNTS
						? measure_find("spin_total")
						: default_order(capabilities).items[0];
	add_rules(&writer, leading);

	/* Where every hold is recorded, a lock that shows none has releases that went unseen. */
	bool knows_holds = leading != holding && every_row_knows(&writer.sum, holding);
	vec_each(run, &writer.runs)
		vec_each(row, &run->tables.items->rows)
			knows_holds &= !(capabilities & HAS_ALL_HOLDS) ||
				       !measure_lacks_releases(holding, &(*row)->stats,
							       &run->tables.items->coverage);
	if (knows_holds)
		add_rules(&writer, holding);

	CLEANUP(budget_free) struct budget again = { 0 };
	return error_wrap(budget_parse("the draft", out->items, out->count, &again),
			  "no budget was written");
}

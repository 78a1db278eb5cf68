/* The commands that judge runs: `diff` and `check`, whose verdict is the exit code, and `trend`. */
#include <sys/stat.h>

#include "cli/command.h"
#include "report/tables/gate.h"

static struct error *read_sides(const struct options *options, size_t count, struct diff *out)
{
	out->before_count = options->gate.vs.given ? (size_t)options->gate.vs.value : 1;
	if (options->gate.vs.given ? out->before_count && out->before_count < count : count == 2)
		return NULL;
	return error_hint(error_new("'diff' needs the runs before and the runs after"),
			  "lockscope diff BEFORE AFTER\n"
			  "lockscope diff BEFORE... --vs AFTER...");
}

static struct error *check_key(const struct key *key)
{
	static const struct {
		const char *key, *what, *instead;
	} unstable[] = {
		{ "lock", "addresses", "class" },
		{ "site", "offsets", "caller" },
		{ "thread", "thread ids", "comm" },
		{ "process", "process ids", "comm" },
		{ "holder-thread", "thread ids", "holder" },
		{ "holder-process", "process ids", "holder" },
	};

	for (size_t i = 0; i < COUNT_OF(unstable); i++)
		if (strcmp(unstable[i].key, key->name) == 0)
			return error_new(
				"--by %s: rows cannot meet on %s, which change with a reboot "
				"or a rebuild; use --by %s",
				key->name, unstable[i].what, unstable[i].instead);
	return key->traits & KEY_PER_BOOT
		       ? error_new("--by %s: it differs between runs, so no rows would meet",
				   key->name)
		       : NULL;
}

static struct error *check_scope(const struct options *options)
{
	for (size_t i = 0; i < options->report.keys.count; i++)
		TRY(check_key(options->report.keys.items[i]));
	if (key_list_traits(&options->report.keys) & KEY_TIME && !options->report.step_ns)
		return error_new("--by time over several recordings needs --step");
	vec_each(pattern, &options->query.filters.locks)
		if (*pattern_text(*pattern) == '#')
			return error_new(
				"-L '%s': each recording numbers its locks anew; name the class",
				*pattern);
	return NULL;
}

static struct error *add_work(void *context, const char *text)
{
	struct diff *out = context;
	double work;

	TRY(work_parse(text, &work));
	vec_push(&out->work, work);
	return NULL;
}

static struct error *read_work(const struct options *options, size_t count, struct diff *out)
{
	if (options->gate.per && options->gate.diff.per_second)
		return error_new("--per and --per-second exclude each other");
	if (options->gate.diff.per_second)
		out->options.per = "second";
	if (!options->gate.per)
		return NULL;
	out->options.per = "unit of work";
	TRY(error_wrap(text_each_item(options->gate.per, add_work, out), "--per"));
	if (out->work.count == count)
		return NULL;
	if (out->work.count != SIDES)
		return error_new("--per takes the work of a run before and of one after, as in "
				 "1000,1200, or that of each input");

	double sides[] = { out->work.items[BEFORE], out->work.items[AFTER] };
	out->work.count = 0;
	for (size_t i = 0; i < count; i++)
		vec_push(&out->work, sides[i >= out->before_count]);
	return NULL;
}

static struct error *run_diff(struct session *session)
{
	struct options *options = &session->options;
	struct diff *diff = &options->gate.diff;
	enum verdict verdict;

	TRY(read_sides(options, session->inputs.list.count, diff));
	TRY(check_scope(options));
	TRY(read_work(options, session->inputs.list.count, diff));
	if (session->report.print.format == FORMAT_JUNIT && !diff->rules.count)
		return error_new("--format junit reports on a gate; add --fail-on");
	diff->limits = options->gate.limits;
	TRY(report_diff(&session->report, diff, &verdict));
	session_set_verdict(session, verdict);
	return NULL;
}

const struct command diff_command = {
	.name = "diff",
	.operands = "BEFORE AFTER | BEFORE... --vs AFTER...",
	.summary = "what changed between runs",
	.help = "Compares each lock and its callers, the largest change first. --fail-on makes\n"
		"it a gate, which exits 1 on a regression and 3 if it cannot judge. From one run\n"
		"a side only a large change is clear; four or more tell change from noise.",
	.examples = "lockscope diff old.data new.data\n"
		    "lockscope diff old-*.data --vs new-*.data --fail-on 'wait_total>+20%'\n"
		    "lockscope diff old.data new.data --per 81000,96500 --format markdown",
	.flag_groups = FLAGS_ANALYSIS | FLAGS_KEYS | FLAGS_FIELDS | FLAGS_ENTRIES | FLAGS_DIFF |
		       FLAGS_CHANGE | FLAGS_GATE,
	.unlisted = (const char *const[]){ "threads", "lock-addr", NULL },
	.inputs = MANY_INPUTS,
	.formats = TABLE_FORMATS | BIT(FORMAT_JUNIT),
	.run = run_diff,
};

static struct error *run_trend(struct session *session)
{
	const struct diff *flags_given = &session->options.gate.diff;
	CLEANUP(trend_free)
	struct trend trend = { flags_given->options, .per_second = flags_given->per_second };

	TRY(check_scope(&session->options));
	return report_trend(&session->report, &trend);
}

const struct command trend_command = {
	.name = "trend",
	.operands = "FILE...",
	.summary = "at which build did a lock get worse",
	.help = "Follows each lock over builds, in the order given, and marks the lasting steps.\n"
		"Summaries with the same 'save --label' are runs of one build; any other input\n"
		"is a build of its own.",
	.examples = "lockscope trend nightly/*.locks\n"
		    "lockscope trend nightly/*.locks --format html --output trend.html",
	.flag_groups = FLAGS_ANALYSIS | FLAGS_FIELDS | FLAGS_ENTRIES | FLAGS_CHANGE,
	.inputs = MANY_INPUTS,
	.run = run_trend,
};

/* People edit budgets, so one that --budget names is never replaced. */
static struct error *open_new_budget(struct session *session)
{
	const struct options *options = &session->options;
	struct stat status;

	if (!options->gate.budget)
		return NULL;
	if (options->output)
		return error_new("--init writes to --budget or to --output, not both");
	if (stat(options->gate.budget, &status) == 0 && status.st_size)
		return error_new("%s: exists already; remove it to start anew",
				 options->gate.budget);
	return session_open_output(session, options->gate.budget);
}

static struct error *run_check(struct session *session)
{
	const struct gate_options *options = &session->options.gate;
	CLEANUP(budget_free) struct budget budget = { 0 };
	CLEANUP(budget_check_free)
	struct budget_check check = { .budget = &budget, .limits = options->limits };
	enum verdict verdict;

	if (options->init) {
		CLEANUP(strlist_free) struct strlist warnings = { 0 };
		AUTO_VEC text_buffer text = { 0 };

		TRY(open_new_budget(session));
		TRY(budget_init_run(&session->inputs, &session->options.query, &options->limits,
				    &text, &warnings));
		return session_write_own(session, FORMAT_BUDGET, &text, &warnings);
	}
	if (!options->budget)
		return error_hint(error_new("'check' needs --budget FILE"),
				  "'lockscope check --init' writes a starting one.");
	TRY(budget_read(options->budget, &budget));
	TRY(report_check(&session->report, &check, &verdict));
	session_set_verdict(session, verdict);
	return NULL;
}

const struct command check_command = {
	.name = "check",
	.operands = "--budget FILE [FILE...]",
	.summary = "is each recording within its budget",
	.help = "Judges each input by the rules in a text file, one a line:\n"
		"  require name=mmap_lock wait_p99 < 2ms\n"
		"  require total wait_total/work <= 50us\n"
		"  require other wait_total <= 20ms\n"
		"It exits 1 if a rule is broken, and 3 if it cannot judge.",
	.examples = "lockscope check --init --budget locks.budget perf.data\n"
		    "lockscope check --budget locks.budget run-*.data --format junit",
	.flag_groups = FLAGS_ANALYSIS | FLAGS_CHECK | FLAGS_GATE,
	.inputs = MANY_INPUTS,
	.formats = TABLE_FORMATS | BIT(FORMAT_JUNIT),
	.run = run_check,
};

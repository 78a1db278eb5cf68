/* The list of commands, and the commands that only check their flags and call one document. */
#include <unistd.h>

#include "cli/command.h"
#include "report/export/export.h"
#include "symbols/catalogue.h"

static struct error *run_report(struct session *session)
{
	static const struct default_column columns[] = {
		{ "wait_total", NULL, 0 },
		{ "contended", NULL, 0 },
		{ "failed", NULL, 4 },
		{ "wait_avg", NULL, 6 },
		{ "wait_p99", NULL, 8 },
		{ "wait_max", NULL, 1 },
		{ "open_max", NULL, 2 },
		{ "acquired", NULL, 3 },
		{ "hold_total", NULL, 0 },
		{ "hold_max", NULL, 7 },
		{ 0 },
	};
	static const struct preset preset = { .columns = columns };

	return report_locks(&session->report, &preset, suggest_next_steps);
}

static const struct command report_command = {
	.name = "report",
	.operands = "[FILE...]",
	.summary = "which locks hurt (the default command)",
	.help = "Sums waits and holds by the lock's name, the most waiting first. JSON and CSV\n"
		"go by class (lockdep) or by lock, unless given --by name. Several files add up.",
	.examples = "lockscope perf.data\n"
		    "lockscope report -t -k acquired            each task's acquisitions\n"
		    "lockscope report -L mmap_lock --by entry   which system calls wait for it\n"
		    "lockscope report --comm 'postgres*' -F wait_total,wait_p99,spin_total\n"
		    "lockscope report --by time,name --step 1s",
	.flag_groups = FLAGS_TABLE,
	.inputs = MANY_INPUTS,
	.run = run_report,
};

/* As HTML, `explain` is the page of `report`, which opens with the findings. */
static struct error *run_explain(struct session *session)
{
	if (format_has_charts(session->report.print.format))
		return run_report(session);
	return report_explain(&session->report, suggest_for_finding);
}

static const struct command explain_command = {
	.name = "explain",
	.operands = "[FILE...]",
	.summary = "the incident summary, on one screen",
	.help = "Says whether locks matter, and for hangs and the few locks that do: their cost,\n"
		"who waits, who holds them, why, and what to try. It reads every source in a\n"
		"recording. Several files add up, and their hosts are ranked.",
	.examples =
		"lockscope explain perf.data\n"
		"lockscope explain --format markdown        for a ticket\n"
		"lockscope explain -G /db -E 5              five locks that one cgroup waits for",
	.flag_groups = FLAGS_ANALYSIS | FLAGS_ENTRIES,
	.reworded =
		(const struct flag[]){
			{ "entries", 'E', "N", .help = "explain N locks; 0 for all" }, { 0 } },
	.inputs = MANY_INPUTS,
	.run = run_explain,
};

static struct error *run_contention(struct session *session)
{
	static const struct default_column columns[] = {
		{ "contended", NULL, 0 },      { "wait_total", "total wait", 0 },
		{ "wait_max", "max wait", 0 }, { "wait_avg", "avg wait", 1 },
		{ "open_max", NULL, 2 },       { 0 },
	};
	static const struct preset preset = { "caller,type", columns, .names_last = true };

	return report_locks(&session->report, &preset, suggest_next_steps);
}

static const struct command contention_command = {
	.name = "contention",
	.operands = "[FILE...]",
	.summary = "where the waiting is, by caller and lock type",
	.help = "Sums waits by caller and type, in the columns of 'perf lock contention', and\n"
		"shows the name of each lock.",
	.examples = "lockscope contention perf.data --kallsyms kallsyms\n"
		    "lockscope contention -Y mutex,rwsem -E 5 -v\n"
		    "lockscope contention -t -x ,",
	.flag_groups = FLAGS_TABLE,
	.inputs = MANY_INPUTS,
	.run = run_contention,
};

static struct error *run_info(struct session *session)
{
	static const struct default_column counts[] = { { "acquired", NULL, 0 },
							{ "contended", NULL, 0 },
							{ 0 } };
	static const struct preset list = { .columns = counts, .is_listing = true };
	struct options *options = &session->options;

	if (options->list_locks)
		TRY(key_list_parse(&options->report.keys, "lock"));
	if (options->report.keys.count)
		return report_locks(&session->report, &list, NULL);
	return report_info(&session->report);
}

static const struct command info_command = {
	.name = "info",
	.operands = "[FILE]",
	.summary = "what a recording holds, and what it can answer",
	.help = "Shows the events, their soundness, where symbols come from, and what to record\n"
		"for the rest. -t and -m list the threads and the locks that took part.",
	.examples = "lockscope info perf.data\n"
		    "lockscope info -t trace.dat\n"
		    "lockscope info -m -L 'rcu_node*'",
	.flag_groups = FLAGS_ANALYSIS | FLAGS_INFO,
	.reworded = (const struct flag[]){ { "threads", 't', .help = "list the threads" }, { 0 } },
	.inputs = ONE_INPUT,
	.run = run_info,
};

enum { DEFAULT_BUCKET_COUNT = 20 };

static struct error *run_hist(struct session *session)
{
	struct scale *scale = &session->options.scale;

	if (!scale->to && scale->step)
		return error_new("--bucket-size goes with --range LO..HI");
	if (scale->to && !scale->step)
		scale->step = (scale->to - scale->from - 1) / DEFAULT_BUCKET_COUNT + 1;
	if (scale->to && (scale->to - scale->from - 1) / scale->step >= MAX_BUCKETS)
		return error_new("--range and --bucket-size make more than %d buckets",
				 MAX_BUCKETS);
	return report_hist(&session->report, scale);
}

static const struct command hist_command = {
	.name = "hist",
	.operands = "[FILE...]",
	.summary = "how wait or hold times are distributed",
	.help = "Draws a histogram for each row of 'report', in powers of two or in even buckets.",
	.examples = "lockscope hist perf.data\n"
		    "lockscope hist --of hold -L mmap_lock --by mode\n"
		    "lockscope hist --range 0..10ms --bucket-size 500us",
	.flag_groups = FLAGS_ANALYSIS | FLAGS_KEYS | FLAGS_ENTRIES | FLAGS_OF | FLAGS_HIST,
	.inputs = MANY_INPUTS,
	.run = run_hist,
};

static struct error *run_intervals(struct session *session)
{
	return report_intervals(&session->report);
}

static const struct command intervals_command = {
	.name = "intervals",
	.operands = "[FILE]",
	.summary = "single waits or holds",
	.help = "Lists every wait or hold as it ends, or with -E the longest. Times are on the\n"
		"trace's clock. With -v each has its stack and, for a wait, its main holder.",
	.examples = "lockscope intervals perf.data -E 10 -v\n"
		    "lockscope intervals --of hold --min-hold 5ms\n"
		    "lockscope intervals -L '#3' --format csv --output waits.csv",
	.flag_groups = FLAGS_ANALYSIS | FLAGS_ENTRIES | FLAGS_VERBOSE | FLAGS_OF,
	.inputs = ONE_INPUT,
	.run = run_intervals,
};

static struct error *run_blame(struct session *session)
{
	static const struct default_column columns[] = {
		{ "wait_total", NULL, 0 },
		{ "contended", NULL, 1 },
		{ "wait_max", NULL, 3 },
		{ "open_max", NULL, 2 },
		{ 0 },
	};
	static const struct preset preset = { "class,holder", columns,
					      .capabilities = HAS_HOLDERS };
	struct options *options = &session->options;

	if (options->chains) {
		TRY(options_check(options, "blame --chains",
				  FLAGS_ANALYSIS | FLAGS_BLAME | FLAGS_ENTRIES));
		if (session->inputs.list.count > 1)
			return error_new("--chains reads one recording, and %zu were named",
					 session->inputs.list.count);
		return report_chains(&session->report);
	}
	if (options->report.keys.count && !(key_list_traits(&options->report.keys) & KEY_OF_HOLDER))
		TRY(key_list_parse(&options->report.keys, report_is_for_people(&session->report)
								  ? "outer-holder"
								  : "holder"));
	return report_locks(&session->report, &preset, suggest_next_steps);
}

static const struct command blame_command = {
	.name = "blame",
	.operands = "[FILE...]",
	.summary = "who made them wait",
	.help = "Charges each wait to those who held the lock meanwhile: 'report --by\n"
		"name,holder'. Holders are measured with lockdep's events or probes, and else\n"
		"inferred from releases and wake-ups. With context switches, the key reason\n"
		"tells whether a holder ran, slept or had no CPU.",
	.examples = "lockscope blame perf.data\n"
		    "lockscope blame --comm nginx --by name,holder-process\n"
		    "lockscope blame --by name,reason,where\n"
		    "lockscope blame --chains",
	.flag_groups = FLAGS_TABLE | FLAGS_BLAME,
	.inputs = MANY_INPUTS,
	.run = run_blame,
};

static struct error *run_order(struct session *session)
{
	if (session->options.query.filters.min_wait || session->options.query.filters.min_hold)
		return error_new(
			"'order' looks at the moment when a lock is asked for, so --min-wait "
			"and --min-hold have nothing to measure");
	return report_order(&session->report);
}

static const struct command order_command = {
	.name = "order",
	.operands = "[FILE]",
	.summary = "locks taken in conflicting orders, and deadlocks",
	.help = "Finds cycles among lock classes, with a witness for each step. Filters keep the\n"
		"cycles in which they match a step. It needs lockdep's events, or probes.",
	.examples = "lockscope order perf.data\n"
		    "lockscope order -L mmap_lock -v",
	.flag_groups = FLAGS_ANALYSIS | FLAGS_ENTRIES | FLAGS_VERBOSE,
	.inputs = ONE_INPUT,
	.run = run_order,
};

static struct error *run_samples(struct session *session)
{
	struct options *options = &session->options;

	if (options->query.filters.min_wait || options->query.filters.min_hold)
		return error_new("a sample has no length for --min-wait or --min-hold to measure");
	if (key_list_traits(&options->report.keys) & KEY_OF_HOLDER)
		return error_new(
			"a sample has no holder; '--by class' gives the locks held at the time");
	for (size_t i = 0; i < options->report.sort.count; i++)
		if (!(options->report.sort.items[i]->capabilities &
		      (HAS_SAMPLES | HAS_SAMPLE_COUNTS)))
			return error_new("-k: samples are sorted by 'samples' or 'period'");
	if (!options->report.keys.count)
		options->report.keys = key_list_of("function");
	return report_samples(&session->report, options->event);
}

static const struct command samples_command = {
	.name = "samples",
	.operands = "[FILE]",
	.summary = "what ran while a lock was held or awaited, or in an interrupt",
	.help = "Profiles a sampled event or a tracepoint inside the context of --while, by\n"
		"function unless --by says otherwise. --by class gives the samples under each "
		"lock.",
	.examples = "lockscope samples perf.data --while 'held(mmap_lock)'\n"
		    "lockscope samples --while 'softirq && !in(net_rx_action)' --by stack\n"
		    "lockscope samples --event page-faults --by class",
	.flag_groups = FLAGS_ANALYSIS | FLAGS_KEYS | FLAGS_SORT | FLAGS_ENTRIES | FLAGS_SAMPLES,
	.unlisted = (const char *const[]){ "lock-owner", NULL },
	.inputs = ONE_INPUT,
	.run = run_samples,
};

static struct error *run_export(struct session *session)
{
	struct report *report = &session->report;

	if (BIT(report->print.format) & TABLE_FORMATS)
		return error_new("'export' needs --format pprof, folded or chrome");
	if (report->print.format == FORMAT_PPROF && isatty(fileno(report->stream)))
		return error_new("a pprof profile is not text; name a file with --output");
	return report_export(report);
}

static const struct command export_command = {
	.name = "export",
	.operands = "[FILE]",
	.summary = "the data for pprof, flame graphs and trace viewers",
	.help = "Writes waits, holds, or waits under their holders' stacks (--of holder), with "
		"the\n"
		"totals of 'report'. Without --of, a Chrome trace has both waits and holds.",
	.examples = "lockscope export perf.data --format pprof --output waits.pb.gz\n"
		    "lockscope export --format folded --of holder | flamegraph.pl >holders.svg\n"
		    "lockscope export --format chrome --time 1s..1.2s --output trace.json",
	.flag_groups = FLAGS_ANALYSIS | FLAGS_OF,
	.unlisted = (const char *const[]){ "field-separator", "quiet", "color", NULL },
	.reworded =
		(const struct flag[]){ { "of", .argument = "WHAT", .help = "wait, hold or holder" },
				       { 0 } },
	.inputs = ONE_INPUT,
	.formats = BIT(FORMAT_PPROF) | BIT(FORMAT_FOLDED) | BIT(FORMAT_CHROME),
	.run = run_export,
};

static struct error *run_catalogue(struct session *session)
{
	const struct options *options = &session->options;
	CLEANUP(strlist_free) struct strlist warnings = { 0 };
	AUTO_VEC text_buffer text = { 0 };
	struct catalogue_counts counts;

	if (options->operands.count)
		return error_new("'catalogue' reads no recording, but got '%s'",
				 options->operands.items[0]);
	if (options->vmlinux.count != 1 || !options->source_dir)
		return error_hint(error_new("'catalogue' needs one --vmlinux and --source"),
				  "see 'lockscope catalogue --help'");
	TRY(catalogue_build(&(struct catalogue_inputs){ options->vmlinux.items[0],
							options->source_dir,
							options->symbols.modules_dir },
			    &text, &counts, &warnings));
	report_warn(&session->report, &warnings);
	session->report.before_output(&session->report, false);
	fwrite(text.items, 1, text.count, session->output.stream);
	fprintf(session->errors, "Named %zu of %zu calls of a lock primitive; modules read: %zu.\n",
		counts.named_calls, counts.calls, counts.objects - 1);
	return NULL;
}

static const struct command catalogue_command = {
	.name = "catalogue",
	.operands = "--vmlinux FILE --source DIR --output FILE",
	.summary = "list which function takes which lock, to name your own kernel's",
	.help = "Reads the DWARF of a kernel and its modules, and the source that they were\n"
		"built from. With --catalogue FILE, the other commands then name locks by it:\n"
		"by call site for that very build, and by function for any other. Catalogues of\n"
		"several kernels are built in, so most recordings need none.",
	.examples = "lockscope catalogue --vmlinux vmlinux --source linux --output my.catalogue\n"
		    "lockscope perf.data --catalogue my.catalogue",
	.flag_groups = FLAGS_CATALOGUE,
	.reworded = (const struct flag[]){ { "source", .argument = "DIR",
					     .help = "the source tree that it was built from" },
					   { "vmlinux", .argument = "FILE",
					     .help = "the kernel's ELF file, with DWARF" },
					   { 0 } },
	.inputs = NO_INPUTS,
	.formats = BIT(FORMAT_CATALOGUE),
	.run = run_catalogue,
};

const struct command *const commands[] = { &explain_command, &report_command, &contention_command,
					   &info_command,    &hist_command,   &intervals_command,
					   &blame_command,   &order_command,  &samples_command,
					   &diff_command,    &check_command,  &trend_command,
					   &save_command,    &export_command, &catalogue_command,
					   &recipe_command,  &help_command,   NULL };

const struct command *command_find(const char *name)
{
	for (const struct command *const *command = commands; *command; command++)
		if (strcmp((*command)->name, name) == 0)
			return *command;
	return NULL;
}

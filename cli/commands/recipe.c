/* Picks the way to record for a goal and a kernel, and prints its script from recipe.sh. */
#include <sys/utsname.h>

#include "analyzer/sources/sources.h"
#include "cli/command.h"
#include "report/render/unicode.h"

/* One way to reach a goal. Its events, its first kernel and its buffer follow from its sources. */
struct way {
	const struct source *sources[5]; /* ends with NULL */
	const char *then;		 /* lockscope's commands, one a line; NULL for explain */
	uint32_t wanted;		 /* capabilities that take optional events */
	unsigned since;			 /* the first kernel for its steps, if that is later */
	const char *answers, *needs;	 /* NULL: as its first source describes itself */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): ordered for reading the table */
struct goal {
	const char *name;
	enum { NO_OPERANDS, COMMAND, OPTIONAL_COMMAND, FUNCTIONS, PROCESS } takes;
	const char *usage, *help;
	const char *step;   /* of recipe.sh */
	const char *copied; /* the file for lockscope to read; NULL if the script does that */
	const char *more;   /* perf's options after those of the sources, or NULL */
	bool without_stacks;
	struct way ways[3]; /* the first that suits the kernel is taken */
};

struct parameter {
	const char *name, *value; /* the value is NULL if it is not set */
};

struct recipe {
	struct goal goal;
	struct way way;
	unsigned kernel;	  /* as LINUX() gives it */
	const char *const *words; /* the operands after the goal */
	size_t word_count;
	VEC(struct parameter) values;
	struct arena *arena;
};

#define BEFORE_5_19                                                                                \
	"no lock tracepoints, which came in Linux 5.19. If yours has them backported\n"            \
	"#   (perf list 'lock:contention*'), ask again with --kernel 5.19"
#define SLEEPS_AND_SPINS "where tasks sleep on locks, and where they spin"
#define WHO_HANGS "which tasks are stuck on a host that hangs already, and behind whom"
#define WHY "which locks of the kernel and of programs are awaited, who holds them, and why"
#define READ_BOTH "explain\nreport --source sched\nreport --source profile"
#define WITH_PERF(first_step) .step = (first_step), .copied = "perf.data.tar.gz"

/* clang-format off */
static const struct goal goals[] = {
	{ "why", OPTIONAL_COMMAND, "why [COMMAND]",
	  "kernel and program locks, their holders, and why they were held", WITH_PERF("why"),
	  .ways = {
		{ { &contention_source, &futex_source, &sched_source, &profile_source },
		  .wanted = HAS_HOLDERS, .answers = WHY, .needs = "Linux 7.2 or later" },
		{ { &contention_source, &futex_source, &sched_source, &profile_source },
		  .answers = WHY },
		{ { &futex_source, &sched_source, &profile_source },
		  .since = LINUX(4, 5), /* --buildid-all */
		  .answers = WHY, .needs = BEFORE_5_19 } } },
	{ "waits", .help = "lock waits on a stock kernel (the default)", WITH_PERF("kernel"),
	  .ways = {
		{ { &contention_source }, .then = "explain\nreport" },
		{ { &sched_source, &profile_source }, READ_BOTH,
		  .answers = SLEEPS_AND_SPINS, .needs = BEFORE_5_19 } } },
	{ "holders", .help = "who held the awaited locks, on a stock kernel", WITH_PERF("kernel"),
	  .ways = {
		{ { &contention_source, &sched_source }, "blame", HAS_HOLDERS,
		  .answers = "who held the locks that others waited for, and how scheduling added to it",
		  .needs = "Linux 7.2 or later. Sleeping locks name their holders, and from 7.3 on "
			   "spinlocks may too" },
		{ { &contention_source, &sched_source }, "blame\nblame --source sched",
		  .answers = "who held the locks that others waited for",
		  .needs = "Linux 5.19 or later. The holders of spinlocks and mutexes are inferred from\n"
			   "#   contention_end; for other sleeping locks, --source sched names the waker" },
		{ { &sched_source }, "blame",
		  .answers = "who woke the tasks that slept on locks, and so held them",
		  .needs = BEFORE_5_19 } } },
	{ "hang", PROCESS, "hang [PID]", "the stuck tasks of a host or a process that hangs already",
	  "hang", "hang.tar.gz",
	  .ways = {
		{ { &contention_source, &sched_source },
		  .wanted = HAS_HOLDERS, .answers = WHO_HANGS, .needs = "Linux 7.2 or later" },
		{ { &contention_source, &sched_source }, .answers = WHO_HANGS },
		{ { &sched_source }, .answers = WHO_HANGS } } },
	{ "ci", COMMAND, "ci COMMAND",
	  "record several runs of two builds, and fail if locks got worse", "ci",
	  .ways = {
		{ { &futex_source, &contention_source },
		  .since = LINUX(5, 2), /* -z */
		  .answers = "whether a change made a program wait longer for locks",
		  .needs = "perf with zstd, and lockscope" } } },
	{ "app", COMMAND, "app [COMMAND]", "one application's waits for kernel locks",
	  WITH_PERF("kernel"),
	  .ways = {
		{ { &contention_source }, "contention",
		  .answers = "the kernel locks that one application waits for" },
		{ { &sched_source, &profile_source }, READ_BOTH,
		  .answers = SLEEPS_AND_SPINS ", on the whole host while one application runs",
		  .needs = BEFORE_5_19 } } },
	{ "user", COMMAND, "user [COMMAND]", "an application's own mutexes, with no rebuild",
	  WITH_PERF("user"),
	  .ways = {
		{ { &futex_source },
		  .needs = "a kernel with system call and uprobe events, as distributions build it" } } },
	/* No tracepoint is recorded, so -F is safe, and perf picks the best counter. */
	{ "profile", .help = "CPU time spent spinning, on any kernel", WITH_PERF("kernel"),
	  .more = "-F " PROFILE_RATE,
	  .ways = { { { &profile_source }, .then = "explain\nreport" } } },
	{ "probes", FUNCTIONS, "probes [A B]",
	  "hold times between two kernel functions, a lock and its unlock", WITH_PERF("probes"),
	  .ways = {
		{ { &kprobe_source }, "report -k hold_total",
		  .needs = "a kernel with kprobe events, as distributions build it" } } },
	{ "tracefs", .help = "waits, on a host without perf", "tracefs", "trace.txt.tar.gz",
	  .ways = {
		{ { &contention_source }, "report", .answers = "which locks are awaited, without perf" },
		{ { &sched_source }, "report",
		  .since = LINUX(4, 4), /* options for an instance */
		  .answers = "where tasks sleep on locks, without perf", .needs = BEFORE_5_19 } } },
	{ "holds", .help = "hold times and lock order, with CONFIG_LOCK_STAT", WITH_PERF("kernel"),
	  .ways = {
		{ { &lockdep_source }, "report -k hold_total",
		  .needs = "a kernel with CONFIG_LOCK_STAT, such as a distribution's debug kernel.\n"
			   "#   Events come by the million: keep it short, or add --filter 'name ~ "
			   "\"*mmap*\"' after each\n"
			   "#   -e lock:..." } } },
	/* lock_acquire fires while the kernel writes a timer's sample, and would overwrite its stack. */
	{ "contexts", .help = "samples under locks and in interrupts, likewise", WITH_PERF("kernel"),
	  .more = INTERRUPT_EVENTS(NO_STACK) " -e cpu-clock/period=1000000/", .without_stacks = true,
	  .ways = {
		{ { &lockdep_source }, "samples --by class",
		  .answers = "what runs under a lock or in an interrupt",
		  .needs = "CONFIG_LOCK_STAT for held(); without it, leave out the lock events" } } },
	{ "lock-stat", .help = "the sums in /proc/lock_stat, likewise", "lock_stat", "lock_stat.txt",
	  .ways = { { { &lock_stat_source }, .then = "report" } } },
};
/* clang-format on */

typedef VEC(struct goal) goal_list;

/* A source with a line of help is a goal too, and needs no row. */
static goal_list all_goals(void)
{
	goal_list all = { 0 };

	for (size_t i = 0; i < COUNT_OF(goals); i++)
		vec_push(&all, goals[i]);
	each_source(source)
		if (source->recipe)
			vec_push(&all, { source->name, .help = source->recipe, WITH_PERF("kernel"),
					 .ways = { { { source }, .then = "explain\nblame" } } });
	return all;
}

static void print_goals(FILE *stream)
{
	AUTO_VEC goal_list all = all_goals();

	vec_each(goal, &all)
		fprintf(stream, "  %-15s %s\n", goal->usage ? goal->usage : goal->name, goal->help);
}

static struct error *choose_kernel(const char *given, unsigned *kernel)
{
	struct utsname host = { 0 };

	if (!given && uname(&host) != 0)
		return error_from_errno("cannot tell the running kernel");
	*kernel = kernel_version(given ? given : host.release);
	return *kernel ? NULL
		       : error_new("--kernel: '%s' is not a version like 5.10 or 6.1.0-18-amd64",
				   given ? given : host.release);
}

static struct error *choose_way(struct recipe *recipe)
{
	const struct goal *goal = &recipe->goal;
	unsigned since = 0;

	for (size_t i = 0; i < COUNT_OF(goal->ways) && goal->ways[i].sources[0]; i++) {
		const struct way *way = &goal->ways[i];

		since = (unsigned)max_u64(way->since, source_since(way->sources[0], way->wanted));
		recipe->way = *way;
		if (recipe->kernel >= since)
			return NULL;
	}
	return error_hint(error_new("the goal '%s' needs Linux %u.%u or later", goal->name,
				    LINUX_MAJOR(since), LINUX_MINOR(since)),
			  "The goals 'sched' and 'profile' work on any kernel; --kernel names "
			  "another than the running one.");
}

static struct error *choose_goal(const char *name, struct recipe *recipe)
{
	AUTO_VEC goal_list all = all_goals();
	struct suggestion near = { .typed = name };

	vec_each(goal, &all) {
		if (strcmp(goal->name, name) == 0) {
			recipe->goal = *goal;
			return choose_way(recipe);
		}
		suggestion_offer(&near, goal->name);
	}
	return suggestion_error(&near, "goal", "lockscope recipe --help");
}

static bool has_command(const struct recipe *recipe)
{
	return recipe->goal.takes == COMMAND ||
	       (recipe->goal.takes == OPTIONAL_COMMAND && recipe->word_count);
}

/* These operands go into the script without quotes. */
static struct error *check_words(const struct recipe *recipe)
{
	const struct goal *goal = &recipe->goal;
	const char *const *words = recipe->words;

	if (!recipe->word_count || has_command(recipe))
		return NULL;
	if (goal->takes == NO_OPERANDS)
		return error_new("the goal '%s' records the whole host, and takes no command",
				 goal->name);
	if (goal->takes == PROCESS && (recipe->word_count != 1 || !is_made_of(words[0], DIGITS)))
		return error_new("the goal '%s' takes one process id", goal->name);
	if (goal->takes == FUNCTIONS &&
	    (recipe->word_count != 2 || !is_made_of(words[0], NAME_LETTERS) ||
	     !is_made_of(words[1], NAME_LETTERS)))
		return error_new("the goal '%s' takes two functions, as in down_write up_write",
				 goal->name);
	return NULL;
}

static void set_flag(struct recipe *recipe, const char *name, bool is_set)
{
	vec_push(&recipe->values, { name, is_set ? "" : NULL });
}

static const char *command_words(const struct recipe *recipe)
{
	AUTO_VEC text_buffer words = { 0 };
	text_buffer visible = { 0 };

	for (size_t i = 0; i < recipe->word_count; i++)
		add_shell_word(&words, recipe->words[i]);
	add_visible(&visible, words.count ? text_of(&words) : " COMMAND", "");
	return text_finish(&visible, recipe->arena);
}

static const char *perf_events(const struct recipe *recipe)
{
	const struct goal *goal = &recipe->goal;
	const struct perf_style style = { recipe->way.wanted, !has_command(recipe),
					  goal->without_stacks };
	CLEANUP(strlist_free) struct strlist options = { 0 };
	text_buffer line = { 0 };

	/* The script picks a command's futex events, and a goal's sampling replaces a counter. */
	for (const struct source *const *source = recipe->way.sources; *source; source++)
		if ((*source)->user ? !has_command(recipe) : !(*source)->counter || !goal->more)
			source_add_options(&options, *source, style);
	if (goal->more)
		strlist_add(&options, "%s", goal->more);
	vec_each(option, &options.lines)
		text_printf(&line, " %s", *option);
	return text_finish(&line, recipe->arena);
}

/* If every event needs a stack, an option of tracefs does it; else a trigger on each that does. */
static void set_tracefs_values(struct recipe *recipe, const struct source *source)
{
	text_buffer events = { 0 }, triggers = { 0 };
	bool all_need_stacks = true;

	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): every way has a source */
	source_each_event(event, source) {
		const char *name = event->tracepoint;

		if (!name || event->adds)
			continue;

		const int system = (int)strcspn(name, ":");
		all_need_stacks &= !!(event->roles & BOTH_STACKS);
		text_printf(&events, "%secho %s >> $t/set_event || die 'This kernel lacks %s.'",
			    events.count ? "\n" : "", name, name);
		if (event->roles & CALLER_STACK)
			text_printf(&triggers, "%secho stacktrace > $t/events/%.*s/%s/trigger",
				    triggers.count ? "\n" : "", system, name, name + system + 1);
	}
	triggers.count = all_need_stacks ? 0 : triggers.count;
	vec_push(&recipe->values, { "set_events", text_finish(&events, recipe->arena) });
	vec_push(&recipe->values, { "triggers", text_finish(&triggers, recipe->arena) });
	set_flag(recipe, "all_stacks", all_need_stacks);
}

static void set_values(struct recipe *recipe)
{
	const struct source *source = recipe->way.sources[0];
	const struct goal *goal = &recipe->goal;

	if (has_command(recipe))
		vec_push(&recipe->values, { "command", command_words(recipe) });
	if (goal->takes == PROCESS && recipe->word_count)
		vec_push(&recipe->values, { "pid", recipe->words[0] });
	if (goal->takes == FUNCTIONS) {
		vec_push(&recipe->values, { "lock", recipe->words[0] });
		vec_push(&recipe->values, { "unlock", recipe->words[1] });
	}
	vec_push(&recipe->values, { "events", perf_events(recipe) });
	set_tracefs_values(recipe, source);
	set_flag(recipe, "all_tasks", !has_command(recipe) || source->needs_all_tasks);
	set_flag(recipe, "busy", source->is_busy);
	set_flag(recipe, "large_buffer", source->is_busy || !text_equal(goal->step, "kernel"));
	set_flag(recipe, "max_size", recipe->kernel >= SINCE_MAX_SIZE);
	set_flag(recipe, "cgroups", recipe->kernel >= SINCE_CGROUPS);
}

/* The path starts at the top of the tree. The Makefile lists the file as a dependency. */
__asm__(".pushsection .rodata\n.globl recipe_steps\n.hidden recipe_steps\nrecipe_steps:\n"
	".incbin \"cli/commands/recipe.sh\"\n.byte 0\n.popsection");
extern const char recipe_steps[];

static const char *value_of(const struct recipe *recipe, const char *name)
{
	if (text_starts_with(name, "since_")) {
		AUTO_FREE char *release = mem_strdup(name + strlen("since_"));

		release[strcspn(release, "_")] = '.';
		return recipe->kernel >= kernel_version(release) ? "" : NULL;
	}
	vec_each(parameter, &recipe->values)
		if (strcmp(parameter->name, name) == 0)
			return parameter->value;
	return NULL;
}

static bool add_step(const struct recipe *recipe, const char *name, text_buffer *script);

/* Expands `text` up to `end`, which is a newline or the matching brace, and returns its place. */
static const char *expand(const struct recipe *recipe, const char *text, char end,
			  text_buffer *script)
{
	for (int depth = 0; *text != '\n' && (*text != end || depth); text++) {
		if (!text_starts_with(text, "${_")) {
			depth += (*text == '{') - (*text == '}');
			text_add_bytes(script, text, 1);
			continue;
		}

		const size_t length = strspn(text + 3, NAME_LETTERS), before = script->count;
		AUTO_FREE char *name = mem_copy(text + 3, length);
		const char *value = value_of(recipe, name), sign = text[3 + length];

		text += 3 + length;
		if (sign != '}') {
			text = expand(recipe, text + 1, '}', script);
			script->count = (sign == '+') == !!value ? script->count : before;
		} else if (!add_step(recipe, name, script) && value) {
			text_add(script, value);
		}
	}
	return text;
}

/* Adds a step without its last newline. False if recipe.sh has none of that name. */
static bool add_step(const struct recipe *recipe, const char *name, text_buffer *script)
{
	AUTO_FREE char *heading = mem_printf("## step: %s\n", name);
	const char *line = strstr(recipe_steps, heading);
	const size_t start = script->count;

	if (!line)
		return false;
	for (line += strlen(heading); *line && !text_starts_with(line, "## step:");
	     line += strcspn(line, "\n") + 1) {
		const size_t before = script->count;

		if (!text_starts_with(line, "##"))
			expand(recipe, line, '\n', script);
		if (script->count > before)
			text_add(script, "\n");
	}
	script->count -= script->count > start;
	return true;
}

static void print_heading(FILE *stream, const struct recipe *recipe, bool is_running_kernel)
{
	const struct way *way = &recipe->way;
	const struct source *source = way->sources[0];

	fprintf(stream, "# To learn %s.\n# For Linux %u.%u%s.\n",
		way->answers ? way->answers : source->shows, LINUX_MAJOR(recipe->kernel),
		LINUX_MINOR(recipe->kernel),
		is_running_kernel ? ", which runs here; --kernel VERSION names another" : "");
	if (way->needs)
		fprintf(stream, "# Needs %s.\n", way->needs);
	else if (source->config)
		fprintf(stream,
			"# Needs a kernel with %s, such as a distribution's debug kernel.\n",
			source->config);
	else if (source->since)
		fprintf(stream, "# Needs Linux %u.%u or later, as distributions build it.\n",
			LINUX_MAJOR(source->since), LINUX_MINOR(source->since));
	else
		fputs("# Needs any kernel, as distributions build it.\n", stream);
}

static void print_next_steps(FILE *stream, const struct recipe *recipe)
{
	AUTO_FREE char *lines = mem_strdup(recipe->way.then ? recipe->way.then : "explain");

	fprintf(stream, "# Copy %s off the host, and run:\n", recipe->goal.copied);
	for (char *rest = lines; rest;) {
		fprintf(stream, "#   lockscope %s %s", strsep(&rest, "\n"), recipe->goal.copied);
		if (recipe->goal.takes == FUNCTIONS)
			fprintf(stream, " --probe %s,%s", recipe->words[0], recipe->words[1]);
		fputc('\n', stream);
	}
}

static struct error *run(struct session *session)
{
	static const char *const default_functions[] = { "mutex_lock", "mutex_unlock" };
	const struct options *options = &session->options;
	const pattern_list *operands = &options->operands;
	struct recipe recipe = { .arena = &session->options.arena };
	FILE *stream = session->output.stream;
	AUTO_VEC text_buffer script = { 0 };

	TRY(choose_kernel(options->kernel, &recipe.kernel));
	TRY(choose_goal(operands->count ? operands->items[0] : "waits", &recipe));
	recipe.word_count = operands->count ? operands->count - 1 : 0;
	recipe.words = recipe.word_count ? operands->items + 1 : default_functions;
	TRY(check_words(&recipe));
	set_values(&recipe);
	add_step(&recipe, recipe.goal.step, &script);
	text_add(&script, "\n");
	add_step(&recipe, "end", &script);
	vec_free(&recipe.values);

	print_heading(stream, &recipe, !options->kernel);
	fprintf(stream, "%s\n", text_of(&script));
	if (recipe.goal.copied)
		print_next_steps(stream, &recipe);
	if (!operands->count)
		fputs("#\n# For other goals, see 'lockscope recipe --help'.\n", stream);
	return NULL;
}

const struct command recipe_command = {
	.name = "recipe",
	.operands = "[GOAL]",
	.summary = "how to record for a goal, and what to copy",
	.help = "Prints the commands to record with, to suit the kernel. It runs none of them.\n"
		"The goals:\n",
	.print_list = print_goals,
	.examples = "lockscope recipe why --kernel 5.10\n"
		    "lockscope recipe app -- make -j8\n"
		    "lockscope recipe user ./server",
	.flag_groups = FLAGS_RECIPE,
	.inputs = NO_INPUTS,
	.run = run,
};

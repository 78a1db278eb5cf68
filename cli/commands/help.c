/* All help is made from the tables of commands, flags, keys and measures. */
#include "cli/command.h"

enum { HELP_COLUMN = 32 };

static void print_indented(FILE *stream, const char *lines)
{
	while (*lines) {
		size_t length = strcspn(lines, "\n");

		fprintf(stream, "  %.*s\n", (int)length, lines);
		lines += length + (lines[length] != '\0');
	}
}

static void print_flag(FILE *stream, const struct flag *flag, const char *help)
{
	int width = flag->letter ? fprintf(stream, "  -%c, --%s", flag->letter, flag->name)
				 : fprintf(stream, "      --%s", flag->name);

	if (flag->argument)
		width += fprintf(stream, " %s", flag->argument);
	fprintf(stream, "%*s%s\n", width < HELP_COLUMN + 3 ? HELP_COLUMN + 3 - width : 1, "", help);
}

static const struct flag *wording_of(const struct flag *flag, const struct command *command)
{
	for (const struct flag *own = command ? command->reworded : NULL; own && own->name; own++)
		if (strcmp(own->name, flag->name) == 0)
			return own;
	return flag;
}

static void print_flags(FILE *stream, uint32_t groups, const struct command *command)
{
	for (const struct flag *flag = flags; flag->name; flag++) {
		if (!flag->help || !(flag->groups & groups))
			continue;
		if (command && command->unlisted && text_matches_any(command->unlisted, flag->name))
			continue;

		const struct flag *shown = wording_of(flag, command);
		AUTO_VEC text_buffer names = { 0 };

		if (command && strcmp(flag->name, "format") == 0)
			for (size_t i = 0; format_name(i); i++)
				if (command_formats(command) & BIT(i))
					text_printf(&names, "%s%s", names.count ? ", " : "",
						    format_name(i));
		print_flag(stream, shown, names.count ? text_of(&names) : shown->help);
	}
}

static void print_keys(FILE *stream)
{
	fputs("Keys for --by, in any combination:\n\n", stream);
	for (const struct key *key = keys; key->name; key++)
		fprintf(stream, "  %-16s %s\n", key->name, key->help);
}

static void print_measures(FILE *stream)
{
	fputs("Measures for -k and -F. What a recording cannot tell is '-', or null:\n\n", stream);
	for (const struct measure *measure = measures; measure->name; measure++)
		fprintf(stream, "  %-19s %s\n", measure->name, measure->help);
}

static void print_types(FILE *stream)
{
	int column = 0;

	for (unsigned type = TYPE_UNKNOWN + 1; type < LOCK_TYPES; type++) {
		const char *name = lock_types[type].name;

		if (!text_ends_with(name, ":W"))
			fprintf(stream, "%s %.*s", column++ % 7 ? "" : "\n ",
				(int)strcspn(name, ":"), name);
	}
}

static void print_filters(FILE *stream)
{
	fputs("Filters. All that are given must match, each with any item of its list.\n"
	      "An item that starts with ! excludes. A comma in brackets, or after a\n"
	      "backslash, is part of its item.\n\n",
	      stream);
	print_flags(stream, FLAGS_FILTER, NULL);
	fputs("\nTIME is a number with ns, us, ms or s.\n\nSources:", stream);
	each_source(source)
		fprintf(stream, " %s", source->name);
	fputs("\n\nTypes, with or without :R and :W:", stream);
	print_types(stream);
	fputs("\n\nEXPR joins these with &&, ||, ! and parentheses; names may be globs, and "
	      "quoted:\n"
	      "  held(LOCK)  waiting(LOCK)  in(FUNCTION)  between(EVENT,EVENT)\n"
	      "  task  softirq  hardirq  nmi  irq\n",
	      stream);
}

static void print_inputs(FILE *stream)
{
	fputs("An input is a perf.data or trace.dat of any architecture; the text of ftrace,\n"
	      "trace-cmd report, perf script or /proc/lock_stat; a kernel log or /proc/PID/stack;\n"
	      "folded stacks; or a summary from 'save'. It may be a pipe, be compressed, or be in\n"
	      "a tar or zip with its symbols; ARCHIVE/MEMBER names one of several.\n"
	      "Without one, perf.data or else trace.dat is read. Kernel symbols are looked for in\n"
	      "the recording, in FILE.kallsyms, in a kallsyms beside it, and by build id.\n\n",
	      stream);
	print_flags(stream, FLAGS_INPUT, NULL);
}

static const struct topic {
	const char *name;
	void (*print)(FILE *stream);
} topics[] = {
	{ "keys", print_keys },
	{ "measures", print_measures },
	{ "filters", print_filters },
	{ "inputs", print_inputs },
};

static void print_overall(FILE *stream)
{
	fputs("usage: lockscope [COMMAND] [FILE...] [FLAGS]\n\n"
	      "Tells from a recording which locks hurt, and why. It reads perf.data, trace.dat,\n"
	      "their text, kernel logs, folded stacks, /proc/lock_stat, and archives of these.\n\n",
	      stream);
	for (const struct command *const *command = commands; *command; command++)
		fprintf(stream, "  %-11s %s\n", (*command)->name, (*command)->summary);
	fputs("\nExit codes: 0 a report was made, 1 a gate failed, 2 bad usage or input,\n"
	      "3 a gate cannot judge.\n\nExamples:\n",
	      stream);
	print_indented(stream, "lockscope recipe why           how to record\n"
			       "lockscope explain perf.data    what went wrong\n"
			       "lockscope perf.data            all locks, as a table\n"
			       "lockscope report --help        a command's flags");
}

void help_print(FILE *stream, const struct command *command)
{
	if (!command) {
		print_overall(stream);
		return;
	}
	fprintf(stream, "usage: lockscope %s %s%s\n\n%s\n", command->name, command->operands,
		command->flag_groups ? " [FLAGS]" : "", command->help);
	if (command->print_list)
		command->print_list(stream);
	if (command->flag_groups)
		fputc('\n', stream);
	print_flags(stream, command->flag_groups & ~(uint32_t)(FLAGS_INPUT | FLAGS_FILTER),
		    command);
	if (command->flag_groups & FLAGS_FILTER)
		fputs("\nFilters ('lockscope help filters'):\n"
		      "  -L -Y -S -G -p --tid --comm -C --time --min-wait --min-hold --while "
		      "--source\n",
		      stream);
	if (command->flag_groups & FLAGS_INPUT)
		fputs("Inputs and symbols ('lockscope help inputs'):\n"
		      "  -i --kallsyms --vmlinux --modules --symfs --catalogue --jobs and "
		      "more\n",
		      stream);
	fputs("\nExamples:\n", stream);
	print_indented(stream, command->examples);
}

static struct error *run(struct session *session)
{
	const pattern_list *operands = &session->options.operands;
	const char *name = operands->count ? operands->items[0] : NULL;
	struct suggestion near = { .typed = name };

	if (!name || command_find(name)) {
		help_print(session->output.stream, name ? command_find(name) : NULL);
		return NULL;
	}
	for (size_t i = 0; i < COUNT_OF(topics); i++) {
		if (strcmp(topics[i].name, name) == 0) {
			topics[i].print(session->output.stream);
			return NULL;
		}
		suggestion_offer(&near, topics[i].name);
	}
	return near.best ? suggestion_error(&near, "topic", "") : command_unknown(name);
}

const struct command help_command = {
	.name = "help",
	.operands = "[COMMAND|keys|measures|filters|inputs]",
	.summary = "a command's flags, or: keys, measures, filters, inputs",
	.help = "Explains a command or a topic. The manual page has the whole.",
	.examples = "lockscope help blame\n"
		    "lockscope help measures",
	.inputs = NO_INPUTS,
	.run = run,
};

/* The commands. Each has a file in commands/ and a row in the list in cli.c. */
#pragma once

#include "cli/session.h"

struct command {
	const char *name;
	const char *operands; /* for the usage line */
	const char *summary;  /* one line */
	const char *help;     /* a paragraph */
	const char *examples; /* one a line */
	uint32_t flag_groups; /* what it accepts */
	/* Flags of those groups that it has no use for; ends with NULL. May be NULL. */
	const char *const *unlisted;
	enum { NO_INPUTS, ONE_INPUT, MANY_INPUTS } inputs;
	/* Formats that the command writes itself; ends with NULL. May be NULL. */
	const char *const *own_formats;
	bool has_no_table; /* and so none of the printers' formats */
	struct error *(*run)(struct session *session);
};

extern const struct command report_command, contention_command, blame_command, info_command,
	hist_command, intervals_command, order_command, samples_command, diff_command,
	check_command, save_command, export_command, recipe_command, help_command;

/* Ends with NULL. */
extern const struct command *const commands[];

/* NULL if there is none of that name. */
const struct command *command_find(const char *name);
NEVER_NULL MUST_CHECK struct error *command_unknown(const char *name);

/* The help of one command, or of the whole program for NULL. */
void help_print(FILE *stream, const struct command *command);

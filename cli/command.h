/* The commands, which commands.c lists, and the session in which one of them runs. */
#pragma once

#include "cli/cli.h"
#include "cli/options.h"
#include "cli/output.h"
#include "report/explain/explain.h"
#include "report/tables/documents.h"

/* One run of a command: its options, inputs, output and exit code. */
struct session {
	FILE *standard, *errors;
	struct options options;
	const struct command *command;

	struct output output;
	FILE *kallsyms_copy; /* the content of a piped --kallsyms, or NULL */
	struct progress_line progress;
	struct inputs inputs;
	struct redactor redactor;
	struct report report;
	enum exit_code exit_code;
};

/* Sends the output to another file than that of --output. */
MUST_CHECK struct error *session_open_output(struct session *session, const char *path);

/*
 * Writes a summary or a budget, and the warnings to standard error. Fails rather than replace an
 * old file with one that lacks an input.
 */
MUST_CHECK struct error *session_write_own(struct session *session, enum format form,
					   const text_buffer *text, struct strlist *warnings);
/* Sets the exit code of a gate, unless an input was bad. */
void session_set_verdict(struct session *session, enum verdict verdict);

struct command {
	const char *name;
	const char *operands;		  /* for the usage line */
	const char *summary;		  /* one line */
	const char *help;		  /* a paragraph */
	void (*print_list)(FILE *stream); /* follows the paragraph; may be NULL */
	const char *examples;		  /* one a line */
	uint32_t flag_groups;		  /* the flags that the command accepts */
	/* Accepted flags that the help omits as useless here; ends with NULL. May be NULL. */
	const char *const *unlisted;
	/* The help of flags that mean something else here; ends with a NULL name. May be NULL. */
	const struct flag *reworded;
	enum { NO_INPUTS, ONE_INPUT, MANY_INPUTS } inputs;
	uint64_t formats; /* BIT(enum format) of its output formats; 0 for TABLE_FORMATS */
	struct error *(*run)(struct session *session);
};

extern const struct command diff_command, check_command, trend_command, save_command,
	recipe_command, help_command;

static inline uint64_t command_formats(const struct command *command)
{
	return command->formats ? command->formats : TABLE_FORMATS;
}

/* Ends with NULL. */
extern const struct command *const commands[];

/* NULL if no command has that name. */
const struct command *command_find(const char *name);
NEVER_NULL MUST_CHECK struct error *command_unknown(const char *name);

/* The help of one command, or of the whole program for NULL. */
void help_print(FILE *stream, const struct command *command);

/* The commands that a document suggests, with the user's own files and flags (next_steps.c). */

next_steps suggest_next_steps;
finding_steps suggest_for_finding;

/* Parses the command line by the table in flags.c. */
#include "cli/options.h"

struct arguments {
	char **next, **end;
};

void add_shell_word(text_buffer *line, const char *word)
{
	if (is_made_of(word, NAME_LETTERS "-+=.,:/@%")) {
		text_printf(line, " %s", word);
		return;
	}
	text_add(line, " '");
	for (; *word; word++) {
		if (*word == '\'')
			text_add(line, "'\\''");
		else
			text_add_bytes(line, word, 1);
	}
	text_add(line, "'");
}

/* "[always|never]" is followed by its argument only if the next word is one of those. */
static bool is_choice(const char *choices, const char *word)
{
	size_t length = strlen(word);

	for (const char *choice = choices + 1; *choice; choice += strcspn(choice, "|]") + 1)
		if (strcspn(choice, "|]") == length && strncmp(choice, word, length) == 0)
			return true;
	return false;
}

static void add_flag(text_buffer *line, const struct flag *flag, const char *text)
{
	text_printf(line, " --%s", flag->name);
	if (text)
		add_shell_word(line, text);
}

/*
 * Whether suggested commands repeat the flag. They name their own file and lock, and no output may
 * depend on --jobs.
 */
static bool carries_over(const struct flag *flag)
{
	static const char *const left_out[] = { "input", "lock-filter", "jobs", NULL };

	return flag->groups & (FLAGS_INPUT | FLAGS_FILTER) &&
	       !text_matches_any(left_out, flag->name);
}

/* `text` is what was attached to the flag, or NULL. */
static struct error *apply(struct options *options, const struct flag *flag, const char *typed,
			   const char *text, struct arguments *rest)
{
	bool is_optional = flag->argument && *flag->argument == '[';

	if (text && !flag->argument)
		return error_new("%s takes no value", typed);
	if (!text && flag->argument && rest->next < rest->end &&
	    (!is_optional || is_choice(flag->argument, *rest->next)))
		text = *rest->next++;
	if (flag->argument && !is_optional && (!text || !*text))
		return error_new("%s needs a value: %s", typed, flag->argument);
	vec_push(&options->given, flag);
	if (flag->groups & FLAGS_FILTER)
		add_flag(&options->filter_flags, flag, text);
	if (carries_over(flag))
		add_flag(&options->input_flags, flag, text);
	return error_wrap(flag->apply(options, flag, text), "%s", typed);
}

static struct error *unknown_flag(struct options *options, const char *typed)
{
	struct suggestion near = { .typed = typed + strspn(typed, "-") };

	for (const struct flag *flag = flags; flag->name; flag++)
		suggestion_offer(&near, flag->name);
	if (strcmp(near.typed, "sort") == 0)
		near.best = "key";
	if (strcmp(near.typed, "json") == 0 || strcmp(near.typed, "csv") == 0)
		near.best = arena_printf(&options->arena, "format %s", near.typed);
	near.best = near.best && near.typed[0] && near.typed[1]
			    ? arena_printf(&options->arena, "--%s", near.best)
			    : NULL;
	near.typed = typed;
	return suggestion_error(&near, "flag", "lockscope --help");
}

static const struct flag *find_long(const char *name)
{
	for (const struct flag *flag = flags; flag->name; flag++)
		if (strcmp(flag->name, name) == 0)
			return flag;
	return NULL;
}

/* There are no abbreviations: a flag added later could make them ambiguous. */
static struct error *parse_long(struct options *options, const char *word, struct arguments *rest)
{
	size_t length = strcspn(word, "=");
	const char *typed = arena_copy(&options->arena, word, length);
	const struct flag *flag = find_long(typed + 2);

	if (!flag)
		return unknown_flag(options, typed);
	return apply(options, flag, typed, word[length] ? word + length + 1 : NULL, rest);
}

static struct error *parse_letters(struct options *options, const char *word,
				   struct arguments *rest)
{
	if (find_long(word + 1))
		return unknown_flag(options, word);
	for (const char *letter = word + 1; *letter; letter++) {
		const char typed[] = { '-', *letter, '\0' };
		const struct flag *flag = flags;

		while (flag->name && flag->letter != *letter)
			flag++;
		if (!flag->name)
			return unknown_flag(options, word);
		if (flag->argument)
			return apply(options, flag, typed, letter[1] ? letter + 1 : NULL, rest);
		TRY(apply(options, flag, typed, NULL, rest));
	}
	return NULL;
}

struct error *options_parse(struct options *options, int argc, char **argv)
{
	struct arguments rest = { argv + (argc > 0), argv + argc };
	bool flags_ended = false;

	options->gate.limits = (struct quality_limits){ .lost_pct = 1, .discarded_pct = 1 };
	options->gate.diff.options = (struct comparison_options){
		.threshold_pct = 5, .min_change[MEASURE_TIME] = NS_PER_MS, .min_share_pct = 2
	};

	while (rest.next < rest.end) {
		const char *word = *rest.next++;

		if (flags_ended || word[0] != '-' || !word[1]) {
			if (!options->first_word && !flags_ended)
				options->first_word = word;
			vec_push(&options->operands, word);
		} else if (strcmp(word, "--") == 0) {
			flags_ended = true;
		} else {
			TRY(word[1] == '-' ? parse_long(options, word, &rest)
					   : parse_letters(options, word, &rest));
		}
	}
	if (!options->source_dir || text_equal(options->first_word, "catalogue"))
		return NULL;
	return error_wrap(source_find(options->source_dir, &options->query.match.source),
			  "--source");
}

void options_drop_first_word(struct options *options)
{
	size_t kept = 0;

	vec_each(operand, &options->operands)
		if (*operand != options->first_word)
			options->operands.items[kept++] = *operand;
	options->operands.count = kept;
}

struct error *options_check(const struct options *options, const char *command, uint32_t groups)
{
	vec_each(given, &options->given) {
		const struct flag *flag = *given;

		if (flag->groups & (groups | FLAGS_ALWAYS))
			continue;
		if (flag->letter)
			return error_new("'%s' has no flag -%c (--%s); see 'lockscope %s --help'",
					 command, flag->letter, flag->name, command);
		return error_new("'%s' has no flag --%s; see 'lockscope %s --help'", command,
				 flag->name, command);
	}
	return NULL;
}

void options_free(struct options *options)
{
	vec_free(&options->operands);
	vec_free(&options->recording.probes);
	vec_free(&options->kallsyms);
	vec_free(&options->vmlinux);
	vec_free(&options->symfs);
	vec_free(&options->query.match.stack.idle);
	vec_free(&options->query.match.stack.wrappers);
	vec_free(&options->query.match.stack.spins);
	diff_free(&options->gate.diff);
	filters_free(&options->query.filters);
	vec_free(&options->given);
	vec_free(&options->input_flags);
	vec_free(&options->filter_flags);
	arena_free(&options->arena);
}

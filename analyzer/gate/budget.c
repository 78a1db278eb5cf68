/* Parses a budget file. */
#include "analyzer/gate/budget.h"

#include <ctype.h>

#include "base/text_file.h"

enum { MAX_TABLES = 32, MAX_BUDGET_BYTES = 1 << 20 };

/* After an error, `next` is where the fault is. */
struct budget_parser {
	struct budget *budget;
	const char *next;
	struct rule rule;
	text_buffer text; /* of the rule */
};

static size_t word_length(const char *text)
{
	size_t length = 0;

	while (isalnum((unsigned char)text[length]) || text[length] == '_' || text[length] == '-')
		length++;
	return length;
}

static char *lower_case(struct budget_parser *parser, const char *text, size_t length)
{
	char *copy = arena_copy(&parser->budget->arena, text, length);

	for (char *letter = copy; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	return copy;
}

/* What follows "word =", or NULL. */
static const char *after_equals(const char *text)
{
	size_t length = word_length(text);

	text = after_spaces(text + length);
	return length && *text == '=' ? after_spaces(text + 1) : NULL;
}

/* A name may hold anything but a space: "&type->i_mutex_dir_key#3". */
static size_t pattern_length(const char *text)
{
	size_t length = 0;

	while (text[length] && !strchr(" \t", text[length]) &&
	       !(text[length] == ',' && after_equals(after_spaces(text + length + 1))))
		length++;
	return length;
}

static struct error *parse_pattern(struct budget_parser *parser, const char **pattern)
{
	const char *start = parser->next;
	bool is_quoted = *start == '"' || *start == '\'';
	const char *end = is_quoted ? strchr(start + 1, *start) : start + pattern_length(start);

	if (!end)
		return error_new("this quote is not closed");
	if (end == start)
		return error_new("expected a name or a glob");
	*pattern = arena_copy(&parser->budget->arena, start + is_quoted,
			      (size_t)(end - start) - is_quoted);
	end += is_quoted;
	text_add_bytes(&parser->text, start, (size_t)(end - start));
	parser->next = after_spaces(end + (*end == ','));
	return NULL;
}

static struct error *parse_selector(struct budget_parser *parser)
{
	struct key_list *by = &parser->rule.keys;
	const char *name = lower_case(parser, parser->next, word_length(parser->next));
	size_t count = by->count;

	if (measure_find(name))
		return error_new("'=' sets no limit on %s: write <, <=, > or >=", name);
	TRY(key_list_parse(by, name));
	if (by->count == count)
		return error_new("'%s' is given twice", name);
	if (by->items[count]->traits & (KEY_TIME | KEY_FILE | KEY_OF_SAMPLES))
		return error_new("a budget cannot select by '%s'", name);
	text_printf(&parser->text, "%s=", name);
	parser->next = after_equals(parser->next);
	TRY(parse_pattern(parser, &parser->rule.patterns[count]));
	text_add(&parser->text, " ");
	return NULL;
}

static bool take_word(struct budget_parser *parser, const char *word)
{
	const size_t length = word_length(parser->next);

	if (strcmp(lower_case(parser, parser->next, length), word) != 0)
		return false;
	text_printf(&parser->text, "%s ", word);
	parser->next = after_spaces(parser->next + length);
	return true;
}

static struct error *parse_subject(struct budget_parser *parser)
{
	/* The word changes nothing; it tells a reader that the rule says what must be true. */
	take_word(parser, "require");
	if (take_word(parser, "total"))
		return NULL;
	if (take_word(parser, "other")) {
		parser->rule.keys = key_list_of("name");
		parser->rule.patterns[0] = "*";
		parser->rule.is_of_others = true;
		return NULL;
	}
	while (after_equals(parser->next))
		TRY(parse_selector(parser));
	return parser->rule.keys.count
		       ? NULL
		       : error_new("a rule starts with 'total', 'other' or KEY=NAME, as in "
				   "class=tasklist_lock");
}

static struct error *parse_limit(struct budget_parser *parser)
{
	struct rule *rule = &parser->rule;
	size_t length = strcspn(parser->next, "#");

	while (length && strchr(" \t", parser->next[length - 1]))
		length--;
	if (!length)
		return error_new("expected a limit");

	const char *amount = lower_case(parser, parser->next, length);
	TRY(limit_parse(amount, rule->measure->kind, &rule->limit));
	for (; *amount; amount++)
		text_add_bytes(&parser->text, amount, !strchr(" \t", *amount));
	return NULL;
}

static struct error *parse_condition(struct budget_parser *parser)
{
	struct rule *rule = &parser->rule;
	size_t length = word_length(parser->next);
	const char *name = lower_case(parser, parser->next, length);

	if (!length)
		return error_new("expected a measure, such as wait_total");
	TRY(measure_parse(name, &rule->measure));
	parser->next = after_spaces(parser->next + length);
	text_add(&parser->text, name);
	rule->is_per_work = *parser->next == '/';
	if (rule->is_per_work && !rule->measure->adds_up)
		return error_new("only totals and counts can be divided by the work");
	text_add(&parser->text, rule->is_per_work ? "/" : " ");
	parser->next = after_spaces(parser->next + rule->is_per_work);
	if (rule->is_per_work && !take_word(parser, "work"))
		return error_new("expected 'work', as in wait_total/work");

	const char *limit = relation_scan(parser->next, &rule->relation);
	if (!limit)
		return error_new("expected <, <=, > or >=");
	text_printf(&parser->text, "%s ", relation_symbol(rule->relation));
	parser->next = after_spaces(limit);
	return parse_limit(parser);
}

/* Every table has the total, and every input can be grouped by mode. */
static struct error *choose_table(struct budget *budget, struct rule *rule)
{
	struct key_list by = rule->keys.count ? rule->keys : key_list_of("mode");

	while (rule->table < budget->tables.count &&
	       !key_list_equal(&budget->tables.items[rule->table], &by))
		rule->table++;
	if (rule->table == MAX_TABLES)
		return error_new("the rules combine keys in more than %d ways", MAX_TABLES);
	if (rule->table == budget->tables.count)
		vec_push(&budget->tables, by);
	return NULL;
}

static struct error *parse_rule(struct budget_parser *parser)
{
	const char *start = parser->next;

	TRY(parse_subject(parser));
	TRY(parse_condition(parser));
	parser->next = start;
	TRY(choose_table(parser->budget, &parser->rule));
	parser->rule.text = arena_strdup(&parser->budget->arena, text_of(&parser->text));
	vec_push(&parser->budget->rules, parser->rule);
	return NULL;
}

static struct error *parse_line(struct budget *budget, const char *path, size_t number,
				const char *line)
{
	struct budget_parser parser = { budget, after_spaces(line),
					.rule = { .budget = budget, .line = number } };
	struct error *error = *parser.next && *parser.next != '#' ? parse_rule(&parser) : NULL;
	size_t column = 1;

	vec_free(&parser.text);
	if (!error)
		return NULL;
	for (const char *next = line; next < parser.next; next++)
		column += (*next & 0xc0) != 0x80;
	return error_hint(error_wrap(error, "%s:%zu:%zu", path, number, column),
			  "at line %zu, column %zu of: %.200s", number, column, line);
}

/*
 * Budget file 1 may be in UTF-16 without a byte order mark, which base/text_file does not guess.
 * UTF-8 is never mistaken for it, since a NUL in a UTF-8 budget is an error.
 */
static const char *missing_utf16_mark(const char *bytes, size_t size)
{
	if (size < 2)
		return "";
	return !bytes[1] ? "\xff\xfe" : !bytes[0] ? "\xfe\xff" : "";
}

/* Editors and wikis put no-break spaces into a pasted budget. They count as plain spaces. */
static struct error *append_lines(void *text, struct span lines)
{
	for (const char *space; (space = span_find(lines, "\xc2\xa0")); lines.at = space + 2) {
		text_add_bytes(text, lines.at, (size_t)(space - lines.at));
		text_add(text, " ");
	}
	text_add_bytes(text, lines.at, span_size(lines));
	return NULL;
}

struct error *budget_parse(const char *path, const char *bytes, size_t size, struct budget *budget)
{
	AUTO_VEC text_buffer marked = { 0 }, text = { 0 };
	const struct text_reader reader = { MAX_BUDGET_BYTES + 2, NULL, append_lines, &text };
	const char *mark = missing_utf16_mark(bytes, size);
	size_t number = 0;

	text_add(&marked, mark);
	/* Read as UTF-8, unmarked UTF-16 may have lost half of a final CR. */
	text_add_bytes(&marked, bytes, *mark ? size - size % 2 : size);
	TRY(error_wrap(text_bytes_scan(marked.items, marked.count, &reader), "%s", path));
	if (strlen(text_of(&text)) != text.count)
		return error_new("%s: is not text, so it cannot be a budget", path);
	/* Budget file 1 also allows a lone CR as a line end. */
	for (char *rest = text.items; rest;)
		TRY(parse_line(budget, path, ++number, strsep(&rest, "\r\n")));
	if (!budget->rules.count)
		return error_hint(error_new("%s: has no rule, and so could never fail", path),
				  "'lockscope check --init' writes a starting budget.");
	return NULL;
}

struct error *budget_read(const char *path, struct budget *budget)
{
	AUTO_VEC text_buffer text = { 0 };

	TRY(error_wrap(text_file_read(path, MAX_BUDGET_BYTES, &text), "--budget %s", path));
	return budget_parse(path, text_of(&text), text.count, budget);
}

void budget_free(struct budget *budget)
{
	vec_free(&budget->rules);
	vec_free(&budget->tables);
	arena_free(&budget->arena);
}

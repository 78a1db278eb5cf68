#include "symbols/catalogue/build/c_text.h"

#include <ctype.h>
#include <sys/stat.h>

#include "base/text_file.h"
#include "symbols/names.h"

enum {
	MAX_TOKENS = 8000,
	MAX_STATEMENT_TOKENS = 300,
	MAX_PATH_BYTES = 1024,
	MAX_FILE_BYTES = 64 << 20
};

typedef VEC(const char *) token_list;

void c_tree_free(struct c_tree *tree)
{
	map_each(slot, &tree->files) {
		free(slot->value->text);
		vec_free(&slot->value->lines);
		vec_free(&slot->value->includes);
	}
	map_free(&tree->files);
	map_free(&tree->macros);
	interner_destroy(tree->words);
	arena_free(&tree->arena);
	arena_free(&tree->scratch);
}

const char *c_word(struct c_tree *tree, const char *text)
{
	return intern_text(tree->words, text)->bytes;
}

static size_t name_length(const char *at)
{
	size_t length = 0;

	while (isalnum((unsigned char)at[length]) || at[length] == '_')
		length++;
	return length;
}

static char *read_whole(const char *path)
{
	text_buffer text = { 0 };
	struct stat status;

	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
		return NULL;

	struct error *error = text_file_read(path, MAX_FILE_BYTES, &text);
	text_of(&text);
	if (error)
		vec_free(&text);
	error_free(error);
	return text.items;
}

/* The tree was built elsewhere, so ever shorter ends of the path are tried under the root. */
static char *read_source(const struct c_tree *tree, const char *path)
{
	for (const char *tail = path; tail; tail = strchr(tail + 1, '/')) {
		AUTO_FREE char *rooted = mem_printf("%s/%s", tree->root, tail);
		char *text = read_whole(rooted);

		if (text)
			return text;
	}
	/* A module that was built outside the kernel's tree. */
	return path[0] == '/' ? read_whole(path) : NULL;
}

static void note_macro(struct c_tree *tree, const struct c_file *file, const char *at)
{
	const char *name = intern(tree->words, at, name_length(at))->bytes;
	struct macro *macro = ARENA_NEW(&tree->arena, struct macro);

	*macro = (struct macro){ map_get(&tree->macros, name, 0), file, at + strlen(name) };
	map_put(&tree->macros, name, 0, macro);
}

static struct c_file *file_named(struct c_tree *tree, const char *path);

/* DWARF lists only the headers that declare something, and so misses those of macros alone. */
static void note_include(struct c_tree *tree, struct c_file *file, const char *path, const char *at)
{
	if ((*at != '<' && *at != '"') || strlen(path) > MAX_PATH_BYTES)
		return;

	const int length = (int)strcspn(at + 1, ">\"\n");
	const int folder = (int)(name_of_file(path) - path);
	AUTO_FREE char *header = *at == '<' ? mem_printf("include/%.*s", length, at + 1)
					    : mem_printf("%.*s%.*s", folder, path, length, at + 1);

	/* Skip paths with "./" or "../", which could name one file in endless ways. */
	if (!strstr(header + (*at == '<' ? 0 : folder), "./"))
		vec_push(&file->includes, file_named(tree, header));
}

/* What follows a directive at the start of a line, or NULL. */
static const char *after_directive(const char *line, const char *directive)
{
	if (*line != '#')
		return NULL;
	line += 1 + strspn(line + 1, " \t");
	if (!text_starts_with(line, directive))
		return NULL;
	line += strlen(directive);
	return line + strspn(line, " \t");
}

static void index_lines(struct c_tree *tree, struct c_file *file, const char *path)
{
	for (const char *at = file->text; at && *at;) {
		vec_push(&file->lines, (uint32_t)(at - file->text));
		if (after_directive(at, "define"))
			note_macro(tree, file, after_directive(at, "define"));
		else if (after_directive(at, "include"))
			note_include(tree, file, path, after_directive(at, "include"));
		at = strchrnul(at, '\n');
		at += *at == '\n';
	}
}

static struct c_file *file_named(struct c_tree *tree, const char *path)
{
	const char *key = c_word(tree, path);
	struct c_file *file = map_get(&tree->files, key, 0);

	if (!file) {
		file = ARENA_NEW(&tree->arena, struct c_file);
		file->text = read_source(tree, path);
		map_put(&tree->files, key, 0, file);
		index_lines(tree, file, path);
	}
	return file;
}

static void join_unit(struct c_file *file, uint32_t unit)
{
	if (file->unit == unit)
		return;
	file->unit = unit;
	vec_each(header, &file->includes)
		join_unit(*header, unit);
}

const struct c_file *c_include(struct c_tree *tree, const char *path)
{
	if (!path || !*path)
		return NULL;

	struct c_file *file = file_named(tree, path);

	join_unit(file, tree->unit);
	return file->text ? file : NULL;
}

/* Skips spaces, comments and joined lines, but not the end of a line. */
static const char *skip_blanks(const char *at)
{
	for (;;) {
		if (*at == ' ' || *at == '\t' || *at == '\r') {
			at++;
		} else if (at[0] == '\\' && at[1] == '\n') {
			at += 2;
		} else if (at[0] == '/' && at[1] == '/') {
			at = strchrnul(at, '\n');
		} else if (at[0] == '/' && at[1] == '*') {
			const char *end = strstr(at + 2, "*/");

			at = end ? end + 2 : at + strlen(at);
		} else {
			return at;
		}
	}
}

static size_t token_length(const char *at)
{
	static const char *const pairs[] = { "->", "##", "==", "&&" };
	size_t length = name_length(at);

	if (length)
		return length;
	for (size_t i = 0; i < COUNT_OF(pairs); i++)
		if (at[0] == pairs[i][0] && at[1] == pairs[i][1])
			return 2;
	if (*at != '"' && *at != '\'')
		return 1;
	for (length = 1; at[length] && at[length] != '\n' && at[length] != *at; length++)
		length += at[length] == '\\' && at[length + 1];
	return length + (at[length] == *at);
}

static int nesting_of(const char *token)
{
	return (strchr("([{", token[0]) != NULL) - (strchr(")]}", token[0]) != NULL);
}

static struct tokens keep(struct c_tree *tree, const token_list *list)
{
	if (!list->count)
		return (struct tokens){ 0 };
	return (struct tokens){ arena_copy(&tree->scratch, list->items,
					   list->count * sizeof(*list->items)),
				list->count };
}

enum extent { TO_LINE_END, TO_STATEMENT_END, TO_FUNCTION_END };

/* `limit` may be NULL. */
static struct tokens scan(struct c_tree *tree, const char *at, const char *limit,
			  enum extent extent)
{
	const size_t most = extent == TO_STATEMENT_END ? MAX_STATEMENT_TOKENS : MAX_TOKENS;
	AUTO_VEC token_list list = { 0 };
	int depth = 0;

	while (*(at = skip_blanks(at)) && (!limit || at < limit) && list.count < most) {
		if (*at == '\n' && (extent == TO_LINE_END || at[1] == '}'))
			break;
		if (extent == TO_STATEMENT_END && depth <= 0 && strchr(";{", *at))
			break;

		size_t length = token_length(at);

		if (*at != '\n')
			vec_push(&list, intern(tree->words, at, length)->bytes);
		depth += nesting_of(at);
		at += length;
	}
	return keep(tree, &list);
}

static const char *text_at(struct c_place place)
{
	if (!place.file || !place.line || place.line > place.file->lines.count)
		return NULL;

	const char *line = place.file->text + place.file->lines.items[place.line - 1];

	return place.column && place.column <= strcspn(line, "\n") ? line + place.column - 1 : line;
}

struct tokens c_statement(struct c_tree *tree, struct c_place place)
{
	const char *at = text_at(place);

	return at ? scan(tree, at, NULL, TO_STATEMENT_END) : (struct tokens){ 0 };
}

struct tokens c_lines(struct c_tree *tree, struct c_place place, unsigned last_line)
{
	const char *at = text_at(place);
	const char *limit = text_at((struct c_place){ place.file, last_line + 1, 0 });

	return at ? scan(tree, at, limit, TO_FUNCTION_END) : (struct tokens){ 0 };
}

const struct macro *c_next_macro(struct c_tree *tree, const char *name, const struct macro *former)
{
	const struct macro *macro = former ? former->next : map_get(&tree->macros, name, 0);

	while (macro && macro->file->unit != tree->unit)
		macro = macro->next;
	return macro;
}

/* Substitutes a macro's argument for a token of its body. */
static struct tokens substitute(struct tokens token, struct tokens parameters,
				struct tokens arguments)
{
	size_t index = 0;

	for (size_t i = 0; i < parameters.count; i++) {
		if (parameters.items[i] == token.items[0])
			return tokens_argument(arguments, index);
		index += parameters.items[i][0] == ',';
	}
	return token;
}

static void append(struct c_tree *tree, token_list *list, struct tokens more, bool pasted)
{
	for (size_t i = 0; i < more.count && list->count < MAX_TOKENS; i++) {
		if (i == 0 && pasted && list->count)
			*vec_last(list) =
				c_word(tree, arena_printf(&tree->scratch, "%s%s", *vec_last(list),
							  more.items[0]));
		else
			vec_push(list, more.items[i]);
	}
}

bool c_expand(struct c_tree *tree, const struct macro *macro, struct tokens *rest,
	      struct tokens *expansion)
{
	struct tokens body = scan(tree, macro->text, NULL, TO_LINE_END);
	struct tokens after = tokens_after(*rest, 1), parameters = { 0 }, arguments = { 0 };
	AUTO_VEC token_list list = { 0 };

	if (macro->text[0] == '(') {
		if (!tokens_start(after, "("))
			return false;
		parameters = tokens_take_group(&body);
		arguments = tokens_take_group(&after);
	}
	for (size_t i = 0; i < body.count; i++) {
		struct tokens token = { body.items + i, 1 };

		if (!tokens_start(token, "##"))
			append(tree, &list,
			       token_is_name(body.items[i])
				       ? substitute(token, parameters, arguments)
				       : token,
			       i && text_equal(body.items[i - 1], "##"));
	}
	*rest = after;
	*expansion = keep(tree, &list);
	return true;
}

bool token_is_name(const char *token)
{
	return isalpha((unsigned char)token[0]) || token[0] == '_';
}

bool tokens_start(struct tokens tokens, const char *token)
{
	return tokens.count && strcmp(tokens.items[0], token) == 0;
}

struct tokens tokens_after(struct tokens tokens, size_t count)
{
	if (count >= tokens.count)
		return (struct tokens){ 0 };
	return (struct tokens){ tokens.items + count, tokens.count - count };
}

struct tokens tokens_until(struct tokens tokens, const char *stop)
{
	int depth = 0;

	for (size_t i = 0; i < tokens.count; i++) {
		if (!depth && text_equal(tokens.items[i], stop))
			return (struct tokens){ tokens.items, i };
		depth += nesting_of(tokens.items[i]);
		if (depth < 0)
			return (struct tokens){ tokens.items, i };
	}
	return tokens;
}

struct tokens tokens_take_group(struct tokens *tokens)
{
	struct tokens inside = tokens_until(tokens_after(*tokens, 1), NULL);

	*tokens = tokens_after(*tokens, inside.count + 2);
	return inside;
}

struct tokens tokens_argument(struct tokens list, size_t index)
{
	for (; index; index--)
		list = tokens_after(list, tokens_until(list, ",").count + 1);
	return tokens_until(list, ",");
}

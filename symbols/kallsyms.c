#include "symbols/kallsyms.h"

#include <sys/stat.h>
#include <zlib.h>

#include "base/cursor.h"
#include "base/map.h"
#include "base/text.h"

enum {
	LARGEST_TEXT = 512 << 20, /* real ones stay under 50 MB */
	FIRST_READ = 1 << 20,
	TYPICAL_LINE = 40,
};

struct parser {
	struct kallsyms *out;
	struct map module_numbers; /* from the hash and length of a name */
	struct arena arena;
	size_t hidden; /* symbols whose address is zero */
};

/* Symbols are ASCII, so the high bytes of UTF-16 can simply go. Returns the new size. */
static size_t narrow(char *text, size_t size)
{
	const uint8_t *bytes = (const uint8_t *)text;

	if (size < 2)
		return size;

	bool little = (bytes[0] == 0xff && bytes[1] == 0xfe) || (bytes[0] && !bytes[1]);
	bool big = (bytes[0] == 0xfe && bytes[1] == 0xff) || (!bytes[0] && bytes[1]);
	size_t length = 0;

	if (!little && !big)
		return size;
	for (size_t i = 0; i + 1 < size; i += 2) {
		uint16_t unit = load_u16(bytes + i, big != HOST_IS_BIG_ENDIAN);

		if (unit != 0xfeff)
			text[length++] = (char)(unit < 0x80 ? unit : '?');
	}
	text[length] = '\0';
	return length;
}

static char *skip_blanks(char *at)
{
	while (*at == ' ' || *at == '\t')
		at++;
	return at;
}

/* Ends the word with a NUL, and returns what follows on the line. */
static char *cut_word(char *word, const char *stops)
{
	char *end = word + strcspn(word, stops);

	if (!*end)
		return end;
	*end = '\0';
	return skip_blanks(end + 1);
}

/* Returns the end of the digits. */
static char *parse_address(char *at, uint64_t *address)
{
	/* One more than each digit's value; a table has no branch to mispredict. */
	static const uint8_t digits[256] = {
		['0'] = 1, 2,  3,  4,  5,  6,	       7,  8,  9,  10, ['a'] = 11,
		12,	   13, 14, 15, 16, ['A'] = 11, 12, 13, 14, 15, 16,
	};
	uint64_t value = 0;

	if (at[0] == '0' && at[1] == 'x')
		at += 2;
	else if (at[0] == '(' &&
		 text_starts_with(at, "(null)")) /* a hidden address, in Linux 4.15 */
		at += strlen("(null)");
	for (const char *first = at; digits[(uint8_t)*at] && at - first < 16; at++)
		value = value << 4 | (digits[(uint8_t)*at] - 1U);
	*address = value;
	return at;
}

static uint8_t kind_of(char type)
{
	switch (type | 0x20) {
	case 't':
	case 'w':
		return SYMBOL_CODE;
	case 'r':
	case 'n':
		return SYMBOL_CONSTANT;
	default:
		return SYMBOL_DATA;
	}
}

static bool add_to_module(struct parser *parser, struct symbol symbol, char *module)
{
	cut_word(module, "] \t");

	size_t length = strlen(module);
	uint64_t hash = hash_bytes(module, length);
	uint16_t *number = map_get(&parser->module_numbers, hash, length);

	if (!number) {
		if (parser->out->modules.count > UINT16_MAX)
			return false;
		number = ARENA_NEW(&parser->arena, uint16_t);
		*number = (uint16_t)parser->out->modules.count;
		map_put(&parser->module_numbers, hash, length, number);
		vec_push(&parser->out->modules, module);
	}
	symbol.module = *number;
	vec_push(&parser->out->in_modules, symbol);
	return true;
}

/* "ADDRESS TYPE NAME [MODULE]". Returns false for anything else. */
static bool parse_line(struct parser *parser, char *line)
{
	struct symbol symbol = { 0 };
	char *after = parse_address(line, &symbol.address);
	char *type = skip_blanks(after);

	if (after == line) /* nm gives an undefined symbol no address */
		return (line[0] == 'U' || line[0] == 'w') && line[1] == ' ';
	if (type == after || !*type)
		return false;

	char *name = skip_blanks(type + 1);

	if (name == type + 1 || !*name)
		return false;
	if (symbol_is_label(name))
		return true;

	char *rest = cut_word(name, " \t");

	symbol.name = name;
	symbol.kind = kind_of(*type);
	symbol.global = !(*type & 0x20);
	if (!symbol.address && symbol.kind == SYMBOL_CODE)
		parser->hidden++;
	if (*rest == '[')
		return add_to_module(parser, symbol, rest + 1);
	vec_push(&parser->out->core, symbol);
	return true;
}

static void parse_lines(struct parser *parser, char *text, size_t size)
{
	char *const end = text + size;
	const char newline = memchr(text, '\n', size) ? '\n' : '\r';

	if (text_starts_with(text, "\xef\xbb\xbf"))
		text += 3;
	for (char *line = text, *stop; line < end; line = stop + 1) {
		stop = memchr(line, newline, (size_t)(end - line));
		stop = stop ? stop : end;
		*stop = '\0';
		for (char *last = stop; last > line && last[-1] == '\r'; last--)
			last[-1] = '\0';
		line = skip_blanks(line);
		if (*line && !parse_line(parser, line))
			parser->out->bad_lines++;
	}
}

static bool has_placed_code(const symbol_table *table)
{
	vec_each(symbol, table)
		if (symbol->kind == SYMBOL_CODE && symbol->address)
			return true;
	return false;
}

struct error *kallsyms_parse(char *text, size_t size, struct kallsyms *out)
{
	struct parser parser = { .out = out };

	*out = (struct kallsyms){ .text = text };
	size = narrow(text, size);
	vec_reserve(&out->core, size / TYPICAL_LINE);
	parse_lines(&parser, text, size);
	map_free(&parser.module_numbers);
	arena_free(&parser.arena);
	if (has_placed_code(&out->core) || has_placed_code(&out->in_modules)) {
		table_sort(&out->core);
		table_sort(&out->in_modules);
		return NULL;
	}
	kallsyms_free(out);
	if (parser.hidden)
		return error_new("every address is zero, since kernel.kptr_restrict hid them "
				 "(copy /proc/kallsyms as root)");
	return error_new("it holds no functions in the layout of kallsyms or System.map");
}

/* The size is only a first guess: /proc, pipes and compressed files do not tell theirs. */
static struct error *read_text(gzFile file, size_t guess, text_buffer *text)
{
	vec_reserve(text, min_u64(guess, LARGEST_TEXT) + FIRST_READ);
	while (text->count <= LARGEST_TEXT) {
		vec_reserve(text, text->count + FIRST_READ / 2);

		size_t room = min_u64(text->capacity - text->count - 1, LARGEST_TEXT);
		int got = gzread(file, text->items + text->count, (unsigned)room), code = Z_OK;

		if (got > 0) {
			text->count += (size_t)got;
			continue;
		}
		gzerror(file, &code);
		if (code == Z_ERRNO)
			return error_from_errno("cannot read it");
		return code == Z_OK ? NULL : error_new("its gzip data is damaged");
	}
	return error_new("it is larger than %d MB", LARGEST_TEXT >> 20);
}

struct error *kallsyms_read(const char *path, struct kallsyms *out)
{
	struct stat status;
	text_buffer text = { 0 };
	gzFile file = stat(path, &status) == 0 ? gzopen(path, "rbe") : NULL;

	*out = (struct kallsyms){ 0 };
	if (!file)
		return error_from_errno("cannot open it");

	struct error *error = read_text(file, (size_t)status.st_size, &text);

	gzclose(file);
	text_of(&text);
	if (!error && text_starts_with(text.items, "\177ELF"))
		error = error_new("it is an ELF file, which belongs after --vmlinux");
	if (!error)
		return kallsyms_parse(text.items, text.count, out);
	vec_free(&text);
	return error;
}

void kallsyms_free(struct kallsyms *kallsyms)
{
	vec_free(&kallsyms->core);
	vec_free(&kallsyms->in_modules);
	vec_free(&kallsyms->modules);
	free(kallsyms->text);
	*kallsyms = (struct kallsyms){ 0 };
}

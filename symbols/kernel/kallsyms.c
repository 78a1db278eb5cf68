#include "symbols/kernel/kallsyms.h"

#include "base/cursor.h"
#include "base/intern.h"
#include "base/text_file.h"

#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

struct kallsyms_parser {
	struct kallsyms *out;
	bool started;
	struct interner *modules; /* an id less one indexes out->modules */
	bool hidden, placed;	  /* some function has address zero; some has a real one */
};

static uint64_t word_at(const char *at)
{
	return load_u64((const uint8_t *)at, HOST_IS_BIG_ENDIAN);
}

static bool ends_line(char c)
{
	return c == '\n' || c == '\r' || !c;
}

static const char *skip_blanks(const char *at)
{
	while (*at == ' ' || *at == '\t')
		at++;
	return at;
}

/* Finds the first space or control character, eight bytes at a time. */
static const char *end_of_word(const char *at)
{
	for (;; at += 8) {
		const uint64_t word = word_at(at);
		const uint64_t low = (word - EACH_BYTE(' ' + 1)) & ~word & EACH_BYTE(0x80);

		if (low)
			return at + __builtin_ctzll(low) / 8;
	}
}

/* Sets the top bit of each byte that lies in [first, last]. All bytes must be ASCII. */
static uint64_t bytes_between(uint64_t word, uint8_t first, uint8_t last)
{
	return (word + EACH_BYTE(0x80U - first)) & ~(word + EACH_BYTE(0x7fU - last)) &
	       EACH_BYTE(0x80);
}

/*
 * Appends up to eight hex digits to the value, all at once, and returns how many there were.
 * A kallsyms of 187,000 lines takes 11 ms to read this way, and 24 ms with strtoull().
 */
static ALWAYS_INLINE unsigned take_digits(const char *at, uint64_t *value)
{
	const uint64_t raw = word_at(at), word = raw & EACH_BYTE(0x7f);
	const uint64_t letters = bytes_between(word | EACH_BYTE(0x20), 'a', 'f');
	const uint64_t others =
		(~(letters | bytes_between(word, '0', '9')) | raw) & EACH_BYTE(0x80);
	const unsigned count = others ? (unsigned)__builtin_ctzll(others) / 8 : 8;
	uint64_t digits = __builtin_bswap64((word & EACH_BYTE(0x0f)) + (letters >> 7) * 9);

	digits = (digits | digits >> 4) & UINT64_C(0x00ff00ff00ff00ff);
	digits = (digits | digits >> 8) & UINT64_C(0x0000ffff0000ffff);
	digits = (digits | digits >> 16) & UINT32_MAX;
	*value = *value << 4 * count | digits >> (32 - 4 * count);
	return count;
}

/* Returns the end of the address. */
static const char *parse_address(const char *at, uint64_t *address)
{
	static const char hidden[] = "(null)"; /* how Linux 4.15 prints a hidden address */

	if (at[0] == '(' && text_starts_with(at, hidden))
		return at + strlen(hidden);
	if (at[0] == '0' && at[1] == 'x')
		at += 2;
	at += take_digits(at, address);
	return at + take_digits(at, address);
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

static bool add_to_module(struct kallsyms_parser *parser, struct symbol symbol, const char *module)
{
	struct kallsyms *out = parser->out;
	const size_t length = strcspn(module, "] \t\r\n");

	if (module[length] != ']' || out->modules.count > UINT16_MAX)
		return false;
	symbol.module = (uint16_t)(intern(parser->modules, module, length)->id - 1);
	if (symbol.module == out->modules.count)
		vec_push(&out->modules, arena_copy(&out->names, module, length));
	vec_push(&out->in_modules, symbol);
	return true;
}

/* Returns false unless the line is "ADDRESS TYPE NAME [MODULE]". Advances `at` within the line. */
static bool parse_line(struct kallsyms_parser *parser, const char **at)
{
	struct symbol symbol = { 0 };
	const char *line = *at, *after = parse_address(line, &symbol.address);
	const char *type = skip_blanks(after);

	if (after == line) /* nm gives an undefined symbol no address */
		return (line[0] == 'U' || line[0] == 'w') && line[1] == ' ';
	if (type == after || ends_line(*type))
		return false;

	const char *name = skip_blanks(type + 1), *end = end_of_word(name);

	*at = skip_blanks(end);
	if (name == type + 1 || name == end)
		return false;
	/* The kernel's local constants are an eighth of all lines, and none is code or a lock. */
	if (symbol_is_label(name) || (*type == 'r' && **at != '['))
		return true;
	symbol.name = arena_copy(&parser->out->names, name, (size_t)(end - name));
	symbol.kind = kind_of(*type);
	symbol.global = !(*type & 0x20);
	if (symbol.kind == SYMBOL_CODE)
		*(symbol.address ? &parser->placed : &parser->hidden) = true;
	if (**at == '[')
		return add_to_module(parser, symbol, *at + 1);
	vec_push(&parser->out->core, symbol);
	return true;
}

static bool is_symbol_line(struct span line)
{
	uint64_t address;

	span_trim_front(&line);
	return span_is_hex(span_take_word(&line), &address) &&
	       span_size(span_take_word(&line)) == 1 && !span_is_empty(line);
}

/* The text ends inside a module. Its lines are unsorted, so any of its symbols may be missing. */
static void drop_last_module(struct kallsyms *kallsyms)
{
	symbol_table *table = &kallsyms->in_modules;
	const uint16_t module = vec_last(table)->module;

	while (table->count && vec_last(table)->module == module)
		table->count--;
	kallsyms->cut_module = kallsyms->modules.items[module];
}

static struct error *parse_lines(void *context, struct span lines)
{
	struct kallsyms_parser *parser = context;
	const char *last = lines.end; /* the start of a last line that has no newline */

	if (!parser->started && span_starts_with(lines, "\177ELF"))
		return error_new("it is an ELF file, which belongs after --vmlinux");
	parser->started = true;
	while (last > lines.at && !ends_line(last[-1]))
		last--;
	for (const char *at = lines.at; at < lines.end; at++) {
		at = skip_blanks(at);
		if (at >= last && *at && parser->out->in_modules.count && !strchr(at, ']')) {
			drop_last_module(parser->out);
			break;
		}
		if (!ends_line(*at) && !parse_line(parser, &at))
			parser->out->bad_lines++;
		while (!ends_line(*at))
			at++;
	}
	return NULL;
}

static struct text_reader start(struct kallsyms_parser *parser)
{
	*parser->out = (struct kallsyms){ 0 };
	parser->modules = interner_create();
	return (struct text_reader){ MAX_KALLSYMS_BYTES, is_symbol_line, parse_lines, parser };
}

/* Returns `error`, from reading, or else checks that some function has an address. */
static struct error *finish(struct kallsyms_parser *parser, struct error *error)
{
	interner_destroy(parser->modules);
	if (!error && parser->placed) {
		table_sort(&parser->out->core);
		table_sort(&parser->out->in_modules);
		return NULL;
	}
	kallsyms_free(parser->out);
	if (error)
		return error;
	if (parser->hidden)
		return error_new("every address is zero, since kernel.kptr_restrict hid them "
				 "(copy /proc/kallsyms as root)");
	return error_new("it holds no functions in the layout of kallsyms or System.map");
}

struct error *kallsyms_parse(const void *text, size_t size, struct kallsyms *out)
{
	struct kallsyms_parser parser = { .out = out };
	const struct text_reader reader = start(&parser);

	return finish(&parser, text_bytes_scan(text, size, &reader));
}

struct error *kallsyms_read(const char *path, struct kallsyms *out)
{
	struct kallsyms_parser parser = { .out = out };
	const struct text_reader reader = start(&parser);

	return finish(&parser, text_file_scan(path, &reader));
}

void kallsyms_free(struct kallsyms *kallsyms)
{
	vec_free(&kallsyms->core);
	vec_free(&kallsyms->in_modules);
	vec_free(&kallsyms->modules);
	arena_free(&kallsyms->names);
	*kallsyms = (struct kallsyms){ 0 };
}

#include "symbols/call_sites.h"

#include "base/cursor.h"
#include "symbols/resolver.h"

enum {
	X86_CALL = 0xe8,
	X86_JUMP = 0xe9,
	X86_SHORT_JUMP = 0xeb,
	X86_CALL_BYTES = 5,
	ARM64_BL = 0x25, /* in the top six bits */
	ARM64_CALL_BYTES = 4,

	MAX_TAIL_CALLS = 2,
	MAX_TAIL_CALLER_BYTES = 512,
};

/* One program's code, at the addresses of its file. */
struct program_code {
	const struct elf_file *file;
	const symbol_table *symbols;
	uint64_t bias;
	bool is_arm64;
};

static bool find_code(struct programs *programs, uint32_t space, uint64_t address,
		      struct program_code *code)
{
	uint64_t in_file;
	struct object *object = programs_object_at(programs, space, address, &in_file);

	if (!object)
		return false;
	code->file = object_file(object, programs->search, ELF_CODE);
	code->symbols = object_symbols(object, programs->search);
	code->bias = address - in_file;
	code->is_arm64 = code->file && code->file->header.e_machine == EM_AARCH64;
	return code->is_arm64 || (code->file && code->file->header.e_machine == EM_X86_64);
}

/* Both architectures keep their instructions little-endian. */
static uint32_t load_word(const uint8_t *bytes)
{
	return load_u32(bytes, HOST_IS_BIG_ENDIAN);
}

static unsigned call_size(const struct program_code *code)
{
	return code->is_arm64 ? ARM64_CALL_BYTES : X86_CALL_BYTES;
}

/* The target of a direct call at this address, or 0. */
static uint64_t call_target(const struct program_code *code, uint64_t at)
{
	const uint8_t *bytes = elf_file_code(code->file, at, call_size(code));

	if (!bytes)
		return 0;
	if (!code->is_arm64)
		return bytes[0] == X86_CALL
			       ? at + X86_CALL_BYTES + (uint64_t)(int32_t)load_word(bytes + 1)
			       : 0;
	return load_word(bytes) >> 26 == ARM64_BL
		       ? at + (uint64_t)((int32_t)(load_word(bytes) << 6) / 16)
		       : 0;
}

/* The target of an x86 jump at this address, or 0. */
static uint64_t jump_target(const struct program_code *code, uint64_t at)
{
	const uint8_t *bytes = elf_file_code(code->file, at, X86_CALL_BYTES);

	if (bytes && bytes[0] == X86_JUMP)
		return at + X86_CALL_BYTES + (uint64_t)(int32_t)load_word(bytes + 1);
	return bytes && bytes[0] == X86_SHORT_JUMP ? at + 2 + (uint64_t)(int8_t)bytes[1] : 0;
}

static const struct symbol *function_starting_at(const struct program_code *code, uint64_t at)
{
	const struct symbol *symbol = at ? table_at(code->symbols, at) : NULL;

	return symbol && symbol->address == at && symbol->kind == SYMBOL_CODE ? symbol : NULL;
}

static const struct symbol *called_before(const struct program_code *code, uint64_t return_address)
{
	return function_starting_at(
		code, call_target(code, return_address - code->bias - call_size(code)));
}

/* x86 code is scanned byte by byte, so a match counts only if its target is in executable code. */
static bool makes_a_call(const struct program_code *code, const struct symbol *function)
{
	static const uint8_t call_through_got[] = { 0xff, 0x15 };
	const uint8_t *bytes = elf_file_code(code->file, function->address, function->size);

	for (uint32_t i = 0; bytes && i < function->size; i += code->is_arm64 ? 4 : 1) {
		uint64_t target = call_target(code, function->address + i);

		if (target && elf_file_code(code->file, target, 1))
			return true;
	}
	return bytes && !code->is_arm64 &&
	       memmem(bytes, function->size, call_through_got, sizeof(call_through_got));
}

uint64_t call_site_callee(struct symbols *symbols, uint32_t space, uint64_t return_address)
{
	struct program_code code;
	const struct symbol *callee =
		find_code(&symbols->programs, space, return_address - 1, &code)
			? called_before(&code, return_address)
			: NULL;

	return callee && makes_a_call(&code, callee) ? callee->address + code.bias : 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_TAIL_CALLS deep */
static bool reaches(const struct program_code *code, const struct symbol *from, uint64_t to,
		    unsigned jumps)
{
	if (!from || from->address == to)
		return from;
	if (!jumps || from->size > MAX_TAIL_CALLER_BYTES)
		return false;
	for (uint64_t at = from->address; at < from->address + from->size; at++)
		if (reaches(code, function_starting_at(code, jump_target(code, at)), to, jumps - 1))
			return true;
	return false;
}

size_t call_site_search(struct programs *programs, uint32_t space, uint64_t inside,
			const uint64_t *words, size_t count)
{
	struct program_code code;
	const struct symbol *function = find_code(programs, space, inside, &code) && !code.is_arm64
						? table_at(code.symbols, inside - code.bias)
						: NULL;

	for (size_t i = 0; function && i < count; i++)
		if (reaches(&code, called_before(&code, words[i]), function->address,
			    MAX_TAIL_CALLS))
			return i;
	return count;
}

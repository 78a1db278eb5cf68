/*
 * Call stacks from the registers and stack bytes of a sample, on x86-64 and arm64.
 *
 * libdw reads each file's call frame information. The rules are cached and applied here, because
 * libdwfl's unwinder works them out anew for every frame (docs/development.md has the cost).
 * A stack ends where the rules or the copied bytes do: a guess by frame pointer could skip the
 * very caller.
 */

#include <dwarf.h>

#include "base/cursor.h"
#include "symbols/call_sites.h"
#include "symbols/resolver.h"

enum { MAX_REGISTERS = 32, MAX_OPERANDS = 8, MAX_SEARCHED_WORDS = 128 };

/* Registers are numbered as in DWARF, unless they say perf. */
struct architecture {
	const char *name;
	unsigned count, stack_pointer, frame_pointer, perf_pc;
	uint8_t perf_numbers[MAX_REGISTERS];
	uint64_t address_bits; /* a mask: arm64 signs return addresses in the other bits */
};

static const struct architecture architectures[] = {
	{ "x86_64",
	  17,
	  7,
	  6,
	  8,
	  { 0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8 },
	  UINT64_MAX },
	{ "aarch64",
	  32,
	  31,
	  29,
	  32,
	  { 0,	1,  2,	3,  4,	5,  6,	7,  8,	9,  10, 11, 12, 13, 14, 15,
	    16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31 },
	  BIT(48) - 1 },
};

struct registers {
	uint64_t values[MAX_REGISTERS];
	uint64_t known; /* BIT(number) */
};

struct unwinder {
	const struct architecture *architecture;
	const struct user_state *state;
	bool swap;
	uint64_t stack_start;
	struct registers registers;
	uint64_t pc, frame_address; /* the CFA, once a step has worked it out */
	bool returns;		    /* `pc` follows a call */
};

static bool read_stack(const struct unwinder *unwinder, uint64_t address, uint64_t *value)
{
	struct cursor stack =
		cursor_over(unwinder->state->stack, unwinder->state->stack_size, unwinder->swap);

	cursor_take(&stack, address - unwinder->stack_start);
	*value = cursor_u64(&stack);
	return !stack.overrun;
}

static bool read_register(const struct unwinder *unwinder, uint64_t number, uint64_t offset,
			  uint64_t *value)
{
	if (number >= MAX_REGISTERS || !(unwinder->registers.known & BIT(number)))
		return false;
	*value = unwinder->registers.values[number] + offset;
	return true;
}

/* The value of an operation that takes no operand. */
static bool produce(const struct unwinder *unwinder, const Dwarf_Op *step, uint64_t *value)
{
	const uint8_t atom = step->atom;

	if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
		return read_register(unwinder, atom - DW_OP_breg0, step->number, value);
	if (atom == DW_OP_bregx || atom == DW_OP_regx)
		return read_register(unwinder, step->number,
				     atom == DW_OP_bregx ? step->number2 : 0, value);
	if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
		*value = atom - DW_OP_lit0;
	else if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
		*value = step->number;
	else if (atom == DW_OP_call_frame_cfa)
		*value = unwinder->frame_address;
	else
		return false;
	return true;
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
	if (atom == DW_OP_plus)
		*left += right;
	else if (atom == DW_OP_minus)
		*left -= right;
	else if (atom == DW_OP_and)
		*left &= right;
	else if (atom == DW_OP_shl && right < 64)
		*left <<= right;
	else if (atom == DW_OP_ge)
		*left = (int64_t)*left >= (int64_t)right;
	else
		return false;
	return true;
}

/* Evaluates the DWARF operations that compilers, PLTs and signal frames use. */
static bool evaluate(const struct unwinder *unwinder, const Dwarf_Op *steps, size_t count,
		     uint64_t *result)
{
	uint64_t operands[MAX_OPERANDS] = { 0 };
	size_t depth = 0;

	for (const Dwarf_Op *step = steps; step < steps + count; step++) {
		uint64_t *top = &operands[depth ? depth - 1 : 0];

		if (depth < MAX_OPERANDS && produce(unwinder, step, &operands[depth]))
			depth++;
		else if (depth > 1 && combine(step->atom, top - 1, *top))
			depth--;
		else if (step->atom == DW_OP_plus_uconst)
			*top += step->number;
		else if (step->atom != DW_OP_stack_value &&
			 (step->atom != DW_OP_deref || !read_stack(unwinder, *top, top)))
			return false;
	}
	*result = operands[depth ? depth - 1 : 0];
	return depth;
}

/* The caller's value of a register. */
static bool recover(const struct unwinder *unwinder, Dwarf_Frame *rules, unsigned number,
		    bool is_return_address, uint64_t *value)
{
	Dwarf_Op room[3], *steps;
	size_t count;

	if (dwarf_frame_register(rules, (int)number, room, &steps, &count) != 0)
		return false;
	/*
	 * No rule. An undefined return address ends the stack. Any other register is taken to be
	 * kept, since libdw 0.188 calls %rbx undefined where it is merely untouched.
	 */
	if (!count)
		return !(steps && is_return_address) && read_register(unwinder, number, 0, value);
	if (!evaluate(unwinder, steps, count, value))
		return false;
	return steps[count - 1].atom == DW_OP_stack_value || steps[count - 1].atom == DW_OP_regx ||
	       read_stack(unwinder, *value, value);
}

static bool step_out(struct unwinder *unwinder, Dwarf_Frame *rules)
{
	const struct architecture *architecture = unwinder->architecture;
	const uint64_t stack_pointer = unwinder->registers.values[architecture->stack_pointer];
	struct registers caller = { 0 };
	bool is_signal;
	const unsigned link = (unsigned)dwarf_frame_info(rules, NULL, NULL, &is_signal);
	Dwarf_Op *steps;
	size_t count;

	if (link >= architecture->count || dwarf_frame_cfa(rules, &steps, &count) != 0 ||
	    !evaluate(unwinder, steps, count, &unwinder->frame_address))
		return false;
	for (unsigned i = 0; i < architecture->count; i++)
		if (recover(unwinder, rules, i, i == link, &caller.values[i]))
			caller.known |= BIT(i);
	caller.values[architecture->stack_pointer] = unwinder->frame_address;
	caller.known |= BIT(architecture->stack_pointer);

	/* The stack must shrink, except in a leaf function, which may have no frame. */
	bool progress = unwinder->frame_address > stack_pointer ||
			(unwinder->frame_address == stack_pointer && !unwinder->returns);

	unwinder->registers = caller;
	unwinder->pc = caller.values[link] & architecture->address_bits;
	unwinder->returns = !is_signal;
	return progress && (caller.known & BIT(link)) && unwinder->pc;
}

/* The caller frees the result. */
static Dwarf_Frame *rules_in(const struct elf_file *file, bool in_dwarf, uint64_t in_file)
{
	Dwarf_Addr bias;
	Dwarf_Frame *rules = NULL;

	if (!file)
		return NULL;

	Dwarf_CFI *table = in_dwarf ? dwfl_module_dwarf_cfi(file->module, &bias)
				    : dwfl_module_eh_cfi(file->module, &bias);

	return table && dwarf_cfi_addrframe(table, in_file, &rules) == 0 ? rules : NULL;
}

/* Working rules out is slow, and the same few addresses come up in every sample. */
static Dwarf_Frame *rules_at(struct programs *programs, uint32_t space, uint64_t address)
{
	uint64_t in_file;
	struct object *object = programs_object_at(programs, space, address, &in_file);

	if (!object)
		return NULL;

	Dwarf_Frame *rules = map_get(&programs->unwind_rules, object, in_file);

	if (rules)
		return rules;
	rules = rules_in(object_file(object, programs->search, ELF_CODE), false, in_file);
	if (!rules)
		rules = rules_in(object_file(object, programs->search, ELF_DWARF), true, in_file);
	if (rules)
		map_put(&programs->unwind_rules, object, in_file, rules);
	return rules;
}

/* Goes on in a caller of whose registers only the stack pointer is known. */
static void return_to(struct unwinder *unwinder, uint64_t pc, uint64_t stack_pointer)
{
	unwinder->registers.known = BIT(unwinder->architecture->stack_pointer);
	unwinder->registers.values[unwinder->architecture->stack_pointer] = stack_pointer;
	unwinder->pc = pc & unwinder->architecture->address_bits;
	unwinder->returns = true;
}

/* Generated code has no unwind tables, but can be told to keep a frame pointer. */
static bool step_by_frame_pointer(struct unwinder *unwinder)
{
	const struct architecture *architecture = unwinder->architecture;
	uint64_t frame, outer_frame, pc;

	if (!read_register(unwinder, architecture->frame_pointer, 0, &frame) ||
	    frame < unwinder->registers.values[architecture->stack_pointer] ||
	    !read_stack(unwinder, frame, &outer_frame) ||
	    !read_stack(unwinder, frame + sizeof(uint64_t), &pc))
		return false;
	return_to(unwinder, pc, frame + 2 * sizeof(uint64_t));
	unwinder->registers.values[architecture->frame_pointer] = outer_frame;
	unwinder->registers.known |= BIT(architecture->frame_pointer);
	return pc;
}

/* musl has no unwind tables or frame pointers. Take the first word that follows a call to here. */
static bool step_by_search(struct unwinder *unwinder, struct programs *programs, uint32_t space)
{
	const uint64_t start = unwinder->registers.values[unwinder->architecture->stack_pointer];
	uint64_t words[MAX_SEARCHED_WORDS] = { 0 };
	size_t count = 0;

	while (count < COUNT_OF(words) &&
	       read_stack(unwinder, start + count * sizeof(*words), &words[count]))
		count++;

	size_t found =
		call_site_search(programs, space, unwinder->pc - unwinder->returns, words, count);

	if (found < count)
		return_to(unwinder, words[found], start + (found + 1) * sizeof(*words));
	return found < count;
}

static bool step_to_caller(struct unwinder *unwinder, struct programs *programs, uint32_t space)
{
	const uint64_t address = unwinder->pc - unwinder->returns;
	Dwarf_Frame *rules = rules_at(programs, space, address);

	if (rules)
		return step_out(unwinder, rules);
	if (programs_locate_generated(programs, space, address).symbol)
		return step_by_frame_pointer(unwinder);
	return step_by_search(unwinder, programs, space);
}

static const struct architecture *architecture_of(const struct machine *machine)
{
	const char *name = text_equal(machine->arch, "arm64") ? "aarch64" : machine->arch;

	for (size_t i = 0; i < COUNT_OF(architectures); i++)
		if (text_equal(architectures[i].name, name))
			return &architectures[i];
	return NULL;
}

static struct unwinder start(const struct architecture *architecture,
			     const struct user_state *state, bool swap)
{
	struct unwinder unwinder = { .architecture = architecture, .state = state, .swap = swap };

	for (unsigned i = 0; i < architecture->count; i++) {
		unwinder.registers.values[i] = state->registers[architecture->perf_numbers[i]];
		if (state->present & BIT(architecture->perf_numbers[i]))
			unwinder.registers.known |= BIT(i);
	}
	unwinder.stack_start = unwinder.registers.values[architecture->stack_pointer];
	unwinder.pc = state->registers[architecture->perf_pc];
	return unwinder;
}

size_t symbols_unwind(struct symbols *symbols, uint32_t space, const struct user_state *state,
		      uint64_t *addresses, size_t max)
{
	const struct machine *machine = symbols->search.machine;
	const struct architecture *architecture = architecture_of(machine);
	size_t count = 0;

	if (!architecture || state->is_32_bit) {
		symbols->has_foreign_stacks = true;
		return 0;
	}
	if (!(state->present & BIT(architecture->perf_pc)))
		return 0;

	struct unwinder unwinder =
		start(architecture, state, machine->big_endian != HOST_IS_BIG_ENDIAN);

	while (count < max) {
		addresses[count++] = unwinder.pc;
		if (!step_to_caller(&unwinder, &symbols->programs, space))
			break;
	}
	return count;
}

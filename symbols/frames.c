/* The part of symbols.h that turns code addresses into frames, each once, and frames into lines. */
#include <inttypes.h>

#include "symbols/elf/debug_info.h"
#include "symbols/names.h"
#include "symbols/resolver.h"
#include "symbols/runtimes.h"

struct known_frame {
	struct frame frame;
	struct location location;    /* of `address` */
	uint64_t address;	     /* inside the call, for a return address */
	struct placement *placement; /* NULL in the kernel */
	bool timeless;		     /* no generated code was ever here */
	bool lines_read;
	size_t line_count;
	const struct source_line *lines;
};

/*
 * A uretprobe returns to the start of a page that the kernel adds to the process without telling
 * perf. Its place depends on the architecture and on what else is mapped.
 */
static void name_user_trampoline(struct frame *frame)
{
	*frame = (struct frame){ .function = "[return probe]",
				 .site = "[return probe]",
				 .is_trampoline = true };
}

/* The second half of a frame's key. Owners are aligned, which leaves a bit for `returns`. */
static uint64_t owner_key(const void *owner, bool returns)
{
	return (uintptr_t)owner | returns;
}

/* A call can be a function's last instruction, so a return address is looked up one byte back. */
static struct known_frame *new_frame(struct symbols *symbols, struct location location,
				     uint64_t address, bool returns)
{
	struct arena *arena = &symbols->search.arena;
	struct known_frame *known = ARENA_NEW(arena, struct known_frame);
	struct frame *frame = &known->frame;

	known->location = location;
	known->address = address - returns;
	frame->resolved = location.symbol;
	if (location.symbol) {
		frame->function = name_of_function(arena, location.symbol);
		frame->site =
			arena_printf(arena, "%s%s+0x%" PRIx64, frame->function,
				     name_suffixes(location.symbol), location.offset + returns);
	} else {
		frame->function = frame->site = arena_printf(arena, "0x%" PRIx64, address);
	}
	if (location.object) {
		frame->object = name_of_file(location.object->name);
		location.object->frames++;
		location.object->resolved += frame->resolved;
	}
	return known;
}

/* The generated code at an address and time. `ever`: the address held some at any time. */
static const struct generated_code *generated_at(const struct machine *machine, uint64_t address,
						 uint64_t time, bool *ever)
{
	*ever = false;
	vec_each(code, &machine->generated) {
		if (address - code->start >= code->length || !code->name)
			continue;
		*ever = true;
		if (time >= code->from_time && time < code->until_time)
			return code;
	}
	return NULL;
}

static struct location locate_in_kernel(struct symbols *symbols, uint64_t address,
					const struct generated_code *code, bool ever)
{
	if (code)
		return (struct location){ &symbols->generated, code->name, address - code->start };
	if (ever)
		return (struct location){ .object = &symbols->generated };
	symbols->kernel_asked = true;
	return kernel_locate_code(&symbols->kernel, address);
}

static struct frame name_printed(struct arena *arena, const struct printed_frame *printed)
{
	struct frame frame = { .resolved = printed->symbol };

	frame.object = printed->object ? name_of_file(printed->object) : NULL;
	if (!printed->symbol) {
		frame.function = frame.site = arena_printf(arena, "0x%" PRIx64, printed->address);
	} else {
		frame.function = name_of_function(arena, printed->symbol);
		frame.site =
			arena_printf(arena, "%s%s", frame.function, name_suffixes(printed->symbol));
	}
	if (printed->symbol && printed->has_offset)
		frame.site = arena_printf(arena, "%s+0x%" PRIx64, frame.site, printed->offset);
	if (printed->in_kernel) {
		frame.kernel = kernel_function_named(frame.function);
		frame.role = frame_role_of(frame.kernel.traits);
		frame.is_trampoline = frame.kernel.traits & FN_TRAMPOLINE;
	} else {
		runtimes_classify(&frame);
	}
	if (!printed->symbol && text_equal(frame.object, "[uprobes]"))
		name_user_trampoline(&frame);
	return frame;
}

/* A frame that a text trace printed. Symbols that agree with it add the section and lines. */
static const struct frame *printed_frame(struct symbols *symbols,
					 const struct printed_frame *printed, bool returns)
{
	struct known_frame *known = map_get(&symbols->frames, returns, printed);

	if (known)
		return &known->frame;
	if (printed->in_kernel && printed->address && printed->symbol &&
	    !machine_printed_frame(symbols->search.machine, printed->address) &&
	    text_equal(printed->symbol,
		       kernel_locate_code(&symbols->kernel, printed->address - returns).symbol)) {
		known = CONTAINER_OF(symbols_kernel_frame(symbols, printed->address, returns, 0),
				     struct known_frame, frame);
	} else {
		known = ARENA_NEW(&symbols->search.arena, struct known_frame);
		known->frame = name_printed(&symbols->search.arena, printed);
	}
	map_put(&symbols->frames, returns, printed, known);
	return &known->frame;
}

const struct frame *symbols_kernel_frame(struct symbols *symbols, uint64_t address, bool returns,
					 uint64_t time)
{
	struct known_frame *known =
		map_get(&symbols->frames, address, owner_key(&symbols->kernel, returns));
	bool ever;

	if (LIKELY(known && known->timeless))
		return &known->frame;

	const struct printed_frame *printed =
		machine_printed_frame(symbols->search.machine, address);
	if (printed)
		return printed_frame(symbols, printed, returns);

	const struct generated_code *code =
		generated_at(symbols->search.machine, address - returns, time, &ever);
	const uint64_t owner = owner_key(code ? (const void *)code : &symbols->kernel, returns);

	known = map_get(&symbols->frames, address, owner);
	if (known)
		return &known->frame;

	/* No call precedes a trampoline, so the byte before it belongs to another function. */
	if (returns && !ever) {
		const struct location next = kernel_locate_code(&symbols->kernel, address);

		returns = next.offset || !kernel_function_is(next.symbol, FN_TRAMPOLINE);
	}
	known = new_frame(symbols, locate_in_kernel(symbols, address - returns, code, ever),
			  address, returns);
	known->timeless = !ever;
	known->frame.kernel = kernel_function_named(known->frame.function);
	known->frame.is_trampoline = !ever && known->frame.kernel.traits & FN_TRAMPOLINE;
	if (!ever)
		known->frame.role = kernel_frame_role(&symbols->kernel, known->address,
						      known->frame.kernel.traits);
	map_put(&symbols->frames, address, owner, known);
	return &known->frame;
}

/* Outside every file: in code that a just-in-time compiler made, or nowhere. */
static const struct frame *fileless_frame(struct symbols *symbols, uint32_t space, uint64_t address,
					  bool returns)
{
	struct location location =
		programs_locate_generated(&symbols->programs, space, address - returns);
	const uint64_t owner = owner_key(location.object, returns);
	struct known_frame *known = map_get(&symbols->frames, address, owner);

	if (!known) {
		known = new_frame(symbols, location, address, returns);
		known->lines_read = true;
		runtimes_classify(&known->frame);
		/* perf script prints an unwound return address less one. */
		if (returns && !location.symbol && (address + 1) % MIN_PAGE_BYTES <= 1)
			name_user_trampoline(&known->frame);
		map_put(&symbols->frames, address, owner, known);
	}
	return &known->frame;
}

/* Processes share the frames of a program, wherever each has loaded it. */
const struct frame *symbols_user_frame(struct symbols *symbols, uint32_t space, uint64_t address,
				       bool returns)
{
	const struct printed_frame *printed =
		machine_printed_frame(symbols->search.machine, address);
	if (printed)
		return printed_frame(symbols, printed, returns);

	const struct mapping *mapping = symbols_mapping(symbols, space, address - returns);
	struct placement *placement = programs_placement(&symbols->programs, mapping);

	if (!placement)
		return fileless_frame(symbols, space, address, returns);

	const uint64_t key = address - mapping->start + mapping->file_offset;
	const uint64_t owner = owner_key(placement->program, returns);
	struct known_frame *known = map_get(&symbols->frames, key, owner);

	if (known)
		return &known->frame;
	known = new_frame(symbols,
			  programs_locate_code(&symbols->programs, placement, address - returns),
			  address, returns);
	known->placement = placement;
	runtimes_classify(&known->frame);
	if (!known->frame.resolved)
		known->frame.function = known->frame.site = arena_printf(
			&symbols->search.arena, "%s+0x%" PRIx64, known->frame.object, key);
	map_put(&symbols->frames, key, owner, known);
	return &known->frame;
}

static void read_lines(struct symbols *symbols, struct known_frame *known)
{
	struct object *object = known->location.object;
	uint64_t in_file;

	known->lines_read = true;
	if (!object || object == &symbols->generated)
		return;

	struct debug_info *info = object_debug_info(object, &symbols->search);

	if (info && (known->placement ? programs_file_address(&symbols->programs, known->placement,
							      known->address, &in_file)
				      : kernel_file_address(&symbols->kernel, &known->location,
							    known->address, &in_file)))
		known->line_count = debug_info_lines(info, in_file, known->frame.function,
						     &symbols->search.arena, &known->lines);
}

size_t symbols_lines(struct symbols *symbols, const struct frame *frame,
		     const struct source_line **lines)
{
	struct known_frame *known = CONTAINER_OF(frame, struct known_frame, frame);

	if (!known->lines_read)
		read_lines(symbols, known);
	*lines = known->lines;
	return known->line_count;
}

static bool is_inlined_lock_code(const struct source_line *line)
{
	return kernel_function_is(line->function, FN_TRACING | FN_LOCKING | FN_LOCK_TEXT) ||
	       (strstr(line->place, ".h:") &&
		kernel_function_is(line->function, FN_INLINE_WRAPPER));
}

const char *symbols_call_place(struct symbols *symbols, const struct frame *frame)
{
	const bool in_kernel = !CONTAINER_OF(frame, struct known_frame, frame)->placement;
	const struct source_line *lines;
	const size_t count = symbols_lines(symbols, frame, &lines);

	for (size_t i = 0; i < count; i++)
		if (in_kernel ? !is_inlined_lock_code(&lines[i])
			      : !runtimes_own_line(lines[i].function, lines[i].place))
			return lines[i].place;
	return count ? lines[count - 1].place : NULL;
}

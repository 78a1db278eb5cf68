/* Applies the options that versions 6 and 7 of trace.dat share. */
#include <inttypes.h>

#include "base/text_file.h"
#include "base/units.h"
#include "formats/tracedat/tracedat.h"

/*
 * A persistent ring buffer survives a crash, and is saved during the next boot. The file's kallsyms
 * is from that later boot, and LAST_BOOT_INFO says where the kernel was before:
 * "INSTANCE:ADDRESS\t[kernel]" and a line for each module, or "INSTANCE:# Current".
 */
static void read_last_boot(struct tracedat *file, const char *text)
{
	const char *colon = strchr(text, ':');
	char *rest;

	if (!colon)
		return;

	uint64_t address = strtoull(colon + 1, &rest, 16);
	if (!address || !text_starts_with(rest + strspn(rest, " \t"), "[kernel]"))
		return;
	file->last_boot_buffer = arena_copy(&file->recording->arena, text, (size_t)(colon - text));
	file->last_boot_text = address;
}

/* If no buffer has the instance's name, the instance was saved as the top-level buffer. */
bool tracedat_is_from_last_boot(const struct tracedat *file, size_t buffer)
{
	if (!file->last_boot_buffer)
		return false;
	for (size_t i = 0; i < file->buffers.count; i++)
		if (text_equal(file->buffers.items[i].name, file->last_boot_buffer))
			return i == buffer;
	return buffer == 0;
}

/* Drops modules and BPF programs, which were elsewhere, and all symbols if _text is unknown. */
void tracedat_move_kallsyms(uint64_t last_text, text_buffer *text)
{
	struct span lines = text_span(text), anchor = { lines.at, span_find(lines, " _text\n") };
	text_buffer moved = { 0 };
	uint64_t text_now = 0, address;

	if (anchor.end) {
		const char *newline = span_find_last(anchor, "\n");

		anchor.at = newline ? newline + 1 : anchor.at;
		span_take_hex(&anchor, &text_now);
	}
	while (text_now && !span_is_empty(lines)) {
		struct span line = span_take_line(&lines), symbol = line;

		/* An address below _text is an offset in the per-CPU area. */
		if (span_take_hex(&symbol, &address) && !span_find(symbol, "["))
			text_printf(&moved, "%0*" PRIx64 "%.*s\n", (int)(symbol.at - line.at),
				    address < text_now ? address : address - text_now + last_text,
				    (int)span_size(symbol), symbol.at);
	}
	vec_free(text);
	*text = moved;
}

static char *keep_text(struct tracedat *file, struct cursor text)
{
	return arena_copy(&file->recording->arena, text.data, text.size);
}

const char *tracedat_active_clock(struct tracedat *file, struct cursor text)
{
	char *names = keep_text(file, text);
	char *bracket = strchr(names, '[');
	char *active = bracket ? bracket + 1 : names;

	active[strcspn(active, "] \n")] = '\0';
	return *active ? active : NULL;
}

/* "Linux HOST RELEASE ARCH" */
static void read_uname(struct machine *machine, char *text)
{
	char *rest = NULL;

	if (!strtok_r(text, " ", &rest))
		return;
	machine->hostname = strtok_r(NULL, " ", &rest);
	machine->release = strtok_r(NULL, " ", &rest);
	machine->arch = strtok_r(NULL, " \n", &rest);
}

static void warn_of_damage(struct recording_info *info, const char *option)
{
	strlist_add(&info->warnings, "the option %s is damaged, so times are not converted by it",
		    option);
}

void tracedat_read_option(struct tracedat *file, unsigned option, struct cursor bytes)
{
	struct recording_info *info = &file->recording->info;
	struct time_conversion *conversion = &file->conversion;
	uint32_t multiplier, shift;
	const char *text;

	switch (option) {
	case OPTION_DATE:
		info->wall_offset =
			(int64_t)(strtoull(keep_text(file, bytes), NULL, 0) * NS_PER_US);
		info->has_wall_clock = true;
		break;
	case OPTION_CPUSTAT:
		vec_push(&file->statistics, keep_text(file, bytes));
		break;
	case OPTION_TRACECLOCK:
		file->clock = tracedat_active_clock(file, bytes);
		break;
	case OPTION_UNAME:
		read_uname(&info->machine, keep_text(file, bytes));
		break;
	case OPTION_CPUCOUNT:
		if (bytes.size == 4) /* gpuvis once used this option number for a string */
			info->cpus = (unsigned)min_u64(cursor_u32(&bytes), MAX_CPUS);
		break;
	case OPTION_VERSION:
		text = keep_text(file, bytes);
		info->recorder = arena_printf(&file->recording->arena, "trace-cmd %.*s",
					      (int)strcspn(text, " \n"), text);
		break;
	case OPTION_TSC2NSEC:
		multiplier = cursor_u32(&bytes);
		shift = cursor_u32(&bytes);
		if (bytes.overrun || shift > 32) {
			warn_of_damage(info, "TSC2NSEC");
			break;
		}
		conversion->multiplier = multiplier;
		conversion->shift = shift;
		conversion->is_needed = true;
		break;
	case OPTION_TIME_SHIFT:
		if (!time_conversion_read_shift(conversion, bytes))
			warn_of_damage(info, "TIME_SHIFT");
		break;
	case OPTION_OFFSET:
		conversion->offset = (int64_t)((uint64_t)conversion->offset +
					       (uint64_t)strtoll(keep_text(file, bytes), NULL, 0));
		conversion->is_needed = true;
		break;
	case OPTION_LAST_BOOT_INFO:
		read_last_boot(file, keep_text(file, bytes));
		break;
	}
}

static uint64_t number_after(const char *text, const char *label)
{
	const char *found = strstr(text, label);

	return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

static size_t buffer_named(const struct tracedat *file, const char *name, size_t length)
{
	size_t index = 0;

	while (index < file->buffers.count &&
	       (strncmp(file->buffers.items[index].name, name, length) != 0 ||
		file->buffers.items[index].name[length]))
		index++;
	return index;
}

/* There is one CPUSTAT text per CPU. A "Buffer: NAME" text precedes the CPUs of an instance. */
void tracedat_apply_statistics(struct tracedat *file)
{
	size_t buffer = buffer_named(file, "", 0);
	MAP(struct ring) rings = { 0 };

	vec_each(ring, &file->rings)
		map_put(&rings, ring->buffer, ring->cpu, ring);
	vec_each(each, &file->statistics) {
		const char *text = *each + strspn(*each, "\n");
		struct ring *ring = map_get(&rings, buffer, number_after(text, "CPU: "));

		if (text_starts_with(text, "Buffer: ")) {
			buffer = buffer_named(file, text + 8, strcspn(text + 8, "\n"));
		} else if (ring && text_starts_with(text, "CPU: ")) {
			ring->overwritten = number_after(text, "\noverrun: ");
			ring->dropped = add_u64(number_after(text, "\ncommit overrun: "),
						number_after(text, "\ndropped events: "));
			ring->read = number_after(text, "\nread events: ");
		} else if (buffer < file->buffers.count && text_starts_with(text, "CPU: ")) {
			file->buffers.items[buffer].silent_cpus++;
		}
	}
	map_free(&rings);
}

/*
 * print_events FILE JOBS [user]
 * Prints what the readers make of a recording, as one JSON object, with no analyzer in between.
 * Names are printed as they are, so they must need no escaping.
 */
#include <inttypes.h>
#include <stdio.h>

#include "formats/recording.h"

static void check(struct error *error)
{
	if (!error)
		return;
	fprintf(stderr, "%s\n", error->message);
	_Exit(2);
}

static const char *or_empty(const char *text)
{
	return text ? text : "";
}

static const char *comma_unless(bool first)
{
	return first ? "" : ",";
}

/* NOLINTBEGIN(bugprone-macro-parentheses): a declared name */
#define PRINT_LIST(key, item, vec, ...)                                                            \
	do {                                                                                       \
		printf("\"" key "\":[");                                                           \
		vec_each(item, vec) {                                                              \
			fputs(comma_unless(item == (vec)->items), stdout);                         \
			printf(__VA_ARGS__);                                                       \
		}                                                                                  \
		printf("],\n");                                                                    \
	} while (0)
/* NOLINTEND(bugprone-macro-parentheses) */

#define U64 "%" PRIu64

static void print_machine(const struct machine *machine)
{
	AUTO_VEC text_buffer kallsyms = { 0 };

	if (machine->read_kallsyms)
		check(machine->read_kallsyms(machine->kallsyms_context, &kallsyms));
	printf("\"arch\":\"%s\",\"release\":\"%s\",\"pointer_size\":%u,\"anchor\":" U64
	       ",\"build_id_size\":%d,\"kallsyms_size\":%zu,\n",
	       or_empty(machine->arch), or_empty(machine->release), machine->pointer_size,
	       machine->anchor_address, machine->kernel_build_id.size, kallsyms.count);
	PRINT_LIST("modules", module, &machine->modules, "[\"%s\"," U64 ",%d]", module->path,
		   module->start, module->build_id.size);
	PRINT_LIST("generated", code, &machine->generated, "[\"%s\"," U64 "," U64 "]", code->name,
		   code->from_time, code->until_time);
	PRINT_LIST("changes", change, &machine->changes, "[" U64 ",%d,%" PRIu32 ",\"%s\"]",
		   change->time, change->kind, change->pid, or_empty(change->mapping->path));
}

static void print_coverage(const struct recording_info *info)
{
	printf("\"some_cpus\":%d,\"silent_cpus\":%u,\"per_task\":%d,", info->some_cpus,
	       info->silent_cpus, info->per_task);
	printf("\"tasks\":%d,\"missing\":\"%s\",\"hides_losses\":%d,\"end_time\":" U64 ",",
	       info->tasks, or_empty(info->missing_stretch), info->hides_losses, info->end_time);
	PRINT_LIST("pauses", pause, &info->pauses, "[" U64 "," U64 "]", pause->from, pause->to);
	PRINT_LIST("functions", type, &info->types, "%" PRIu32, type->probe.function);
	PRINT_LIST("last_times", time, &info->cpu_last_times, U64, *time);
	PRINT_LIST("periods", type, &info->types, "[%d," U64 "]", type->period_unit,
		   type->frequency);
	PRINT_LIST("marks", type, &info->types, "[\"%s\",\"%s%s%s%s%s%s\"]", type->name,
		   type->sampled ? " sampled" : "", type->counted_only ? " counted" : "",
		   type->excludes_kernel ? " no-kernel" : "", type->filtered ? " filtered" : "",
		   type->probe.kernel ? " kprobe" : "", type->probe.is_static ? " static" : "");
}

static void print_info(const struct recording_info *info)
{
	printf("\"variant\":\"%s\",\"clock\":\"%s\",\"in_ns\":%d,\"wall_offset\":%" PRId64
	       ",\"lost\":" U64 ",\"bad\":" U64 ",\"truncated\":%d,\"span\":[" U64 "," U64 "],\n",
	       info->variant, or_empty(info->clock), info->clock_in_ns, info->wall_offset,
	       info->lost_events, info->bad_records, info->truncated, info->first_time,
	       info->last_time);
	PRINT_LIST("types", type, &info->types, "[\"%s\"," U64 "]", type->name, type->count);
	PRINT_LIST("gaps", gap, &info->gaps, "[%d," U64 "," U64 "]", gap->cpu, gap->from, gap->to);
	PRINT_LIST("warnings", line, &info->warnings.lines, "\"%s\"", *line);
	PRINT_LIST("task_names", task, &info->task_names, "[%" PRIu32 ",\"%s\"]", task->tid,
		   interned_text(info->names, task->name));
	PRINT_LIST("contended_names", name, &info->contended_names, "\"%s\"",
		   interned_text(info->names, *name));
	PRINT_LIST("maybe_enabled", type, &info->types, "[\"%s\",%d]", type->name,
		   type->maybe_enabled);
	print_coverage(info);
	print_machine(&info->machine);
}

/* In place of the word that stands for a user's state comes the size of its stack. */
static void print_stack(struct recording *recording, uint32_t id)
{
	const struct interned *stack = interned_by_id(recording_info(recording)->stacks, id);
	uint64_t word = 0;

	for (size_t at = 0; at < stack->size; at += sizeof(word)) {
		bool is_state = word == STACK_USER_STATE;
		struct user_state state;

		memcpy(&word, stack->bytes + at, sizeof(word));
		if (is_state)
			word = recording_user_state(recording, word, &state) ? state.stack_size : 0;
		printf("%s" U64, comma_unless(!at), word);
	}
}

static void print_event(struct recording *recording, const struct event *event)
{
	const struct recording_info *info = recording_info(recording);
	bool has_name = kind_is_in(event->kind, KINDS_LOCKDEP) || event->kind == EVENT_COMM;
	const char *task_kind = event->kind == EVENT_COMM   ? "comm"
				: event->kind == EVENT_FORK ? "fork"
							    : "switch";

	printf("{\"kind\":%d,", event->kind);
	printf("\"time\":" U64 ",\"type\":\"%s\",\"cpu\":%d,\"tid\":%" PRIu32 ",\"pid\":%" PRId32
	       ",\"context\":%d,\"address\":" U64 ",\"value\":%" PRId32 ",\"name\":\"%s\","
	       "\"other_tid\":%" PRIu32 ",\"cgroup\":\"%s\",\"stack\":[",
	       event->time,
	       event->type == TYPE_NONE ? task_kind : info->types.items[event->type].name,
	       event->cpu, event->tid, (int32_t)event->pid, event->context, event->address,
	       event->value, has_name ? interned_text(info->names, event->name) : "",
	       has_name ? 0 : event->other_tid,
	       or_empty(interned_text(info->names, event->cgroup)));
	if (event->stack)
		print_stack(recording, event->stack);
	printf("]}\n");
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;

	struct recording_options options = { .jobs = (unsigned)strtoul(argv[2], NULL, 10),
					     .user_frames = argc > 3 };
	struct event_request request = { .kinds = UINT64_MAX,
					 .stack_kinds = UINT64_MAX,
					 .user_frames = options.user_frames };
	struct recording *recording;
	struct event_stream *stream;

	check(recording_open(argv[1], &options, &recording));
	check(event_stream_open(recording, &request, &stream));
	printf("{");
	print_info(recording_info(recording));
	printf("\"events\":[");
	for (size_t count = 1, printed = 0; count;) {
		const struct event *events;

		check(event_stream_next(stream, &events, &count));
		for (size_t i = 0; i < count; i++) {
			fputs(comma_unless(!printed++), stdout);
			print_event(recording, &events[i]);
		}
	}
	printf("]}\n");
	event_stream_close(stream);
	recording_close(recording);
	return 0;
}

/*
 * Weighted stacks, of CPU or of off-CPU time: "comm;root;...;leaf WEIGHT", or the plain output of
 * bcc's offcputime and profile, with a frame on each line and the leaf first.
 */
#include <inttypes.h>

#include "base/units.h"
#include "formats/stacks/stacks.h"

/* A busy guest's CPU profile has many samples at the end of a context switch, but never so many. */
enum { OFF_CPU_PCT = 95 };

struct weighted_stack {
	uint32_t comm, stack;
	uint32_t from_scheduler; /* the same stack without the frames above the scheduler, or 0 */
	uint64_t weight;
};

struct folded {
	struct stack_list list;
	VEC(struct weighted_stack) stacks;
	number_map by_stack;
	uint64_t total, off_cpu;
	uint64_t lines, first_unread, unread, with_two_weights;
	text_buffer block; /* of the plain form: its lines so far, folded with the leaf first */
	bool block_has_comm;
	VEC(struct span) names;
	frame_words frames;
};

/* clang-format off */
static const char *const kernel_entries[] = {
	"entry_SYS*", "entry_INT80*", "do_syscall_*", "system_call*", "tracesys", "asm_exc_*",
	"asm_sysvec_*", "asm_common_interrupt", "page_fault", "async_page_fault",
	"*apic_timer_interrupt", "ret_from_*", "retint_*", "el0_*", "el0t_*", "secondary_start*",
	"common_startup_64", "start_secondary", "kthread", "__x64_sys_*", "__arm64_sys_*", NULL,
};
static const char *const kernel_leaves[] = {
	"*queued_*lock_slowpath", "_raw_*lock*", "osq_lock", "*_spin_on_owner", "rwsem_*",
	"__mutex_lock*", "pv_wait_*", "kvm_wait", "finish_task_switch*", "__schedule", "schedule",
	NULL,
};
/* clang-format on */

static bool take_weight(struct span *line, uint64_t *weight)
{
	struct span rest = span_trimmed(*line);

	if (!span_take_last_decimal(&rest, weight) || span_is_empty(rest) ||
	    !is_blank(rest.end[-1]))
		return false;
	*line = span_trimmed(rest);
	return true;
}

/* "-    worker (2000)" */
static bool take_plain_comm(struct span *line)
{
	struct span rest = span_trimmed(*line);
	uint64_t pid;

	if (!span_take(&rest, "- ") || !span_take_back(&rest, ")") ||
	    !span_take_last_decimal(&rest, &pid) || !span_take_back(&rest, " ("))
		return false;
	*line = span_trimmed(rest);
	return true;
}

bool is_folded(struct span start)
{
	size_t lines = 0, folded = 0;

	for (uint64_t weight; !span_is_empty(start);) {
		struct span line = span_take_line(&start);

		if (take_plain_comm(&line))
			return true;
		lines += !span_is_empty(span_trimmed(line)) && *line.at != '#';
		folded += take_weight(&line, &weight) && span_find(line, ";") &&
			  !span_find(line, "; ") && !log_line_parse(line).has_uptime;
	}
	return folded && folded >= lines / 2;
}

static bool is_one_of(const char *const *patterns, struct span name)
{
	char text[64] = "";

	memcpy(text, name.at, min_u64(span_size(name), sizeof(text) - 1));
	return text_matches_any(patterns, text);
}

static bool is_divider(struct span name)
{
	return span_equals(name, "-") || span_equals(name, "--");
}

/* Most tools do not mark the kernel's frames. They start with a way into the kernel. */
static size_t count_kernel_frames(struct span *names, size_t count)
{
	size_t marked = 0, entered = 0;

	for (size_t i = 0; i < count; i++) {
		if (is_divider(names[i]))
			return i;
		marked = span_take_back(&names[i], "_[k]") ? i + 1 : marked;
	}
	for (size_t i = count; !marked && !entered && i; i--)
		entered = is_one_of(kernel_entries, names[i - 1]) ? i : 0;
	if (marked || entered)
		return marked + entered;
	return count && is_one_of(kernel_leaves, names[0]) ? count : 0;
}

/* `names` has the leaf first, and the task's name last. */
static void add_stack(struct folded *folded, uint64_t weight)
{
	struct stack_list *list = &folded->list;
	struct span *names = folded->names.items, comm = *vec_last(&folded->names);
	const bool has_comm = !is_one_of(kernel_entries, comm) && !span_find(comm, "_[k]");
	const size_t count = folded->names.count - has_comm;
	const size_t in_kernel = count_kernel_frames(names, count);

	folded->frames.count = 0;
	for (size_t i = 0; i < count; i++) {
		if (i == in_kernel)
			vec_push(&folded->frames, STACK_USER_FRAMES);
		if (span_take_back(&names[i], "_[j]") || span_take_back(&names[i], "_[i]") ||
		    !is_divider(names[i]))
			vec_push(&folded->frames, stack_list_frame(list, names[i], i < in_kernel));
	}

	const size_t scheduler = stack_list_find_scheduler(list, &folded->frames);
	const struct weighted_stack next = {
		has_comm ? intern(list->recording->info.names, comm.at, span_size(comm))->id : 0,
		stack_list_intern(list, &folded->frames, 0),
		stack_list_intern(list, &folded->frames, scheduler), 0
	};
	const uint64_t key = (uint64_t)next.comm << 32 | next.stack;
	const size_t index = map_get_number(&folded->by_stack, key, folded->stacks.count);

	if (index == folded->stacks.count) {
		vec_push(&folded->stacks, next);
		map_put_number(&folded->by_stack, key, index);
	}
	folded->stacks.items[index].weight = add_u64(folded->stacks.items[index].weight, weight);
	folded->total = add_u64(folded->total, weight);
	if (scheduler != SIZE_MAX || span_starts_with(names[0], "[Missed Kernel"))
		folded->off_cpu = add_u64(folded->off_cpu, weight);
}

static void split_names(struct folded *folded, struct span text, bool is_root_first)
{
	folded->names.count = 0;
	for (const char *end; text.at <= text.end; text.at = end + 1) {
		end = memchr(text.at, ';', span_size(text));
		end = end ? end : text.end;
		vec_push(&folded->names, span_trimmed((struct span){ text.at, end }));
	}
	for (size_t i = 0, n = folded->names.count - 1; is_root_first && i < n; i++, n--) {
		const struct span name = folded->names.items[i];

		folded->names.items[i] = folded->names.items[n];
		folded->names.items[n] = name;
	}
}

static struct error *read_line(void *context, struct span line)
{
	struct folded *folded = context;
	text_buffer *block = &folded->block;
	struct span bare = span_trimmed(line);
	const bool is_indented = bare.at != line.at;
	uint64_t weight, other;

	folded->lines++;
	if (folded->block_has_comm && span_is_decimal(bare, &weight)) {
		split_names(folded, text_span(block), false);
		add_stack(folded, weight);
	} else if (take_weight(&bare, &weight)) {
		split_names(folded, bare, true);
		add_stack(folded, weight);
		folded->with_two_weights += take_weight(&bare, &other);
	} else if (!span_is_empty(bare) && (is_indented || !span_find(bare, ";")) &&
		   block->count < CHUNK_BYTES) {
		folded->block_has_comm = take_plain_comm(&bare);
		text_add(block, block->count ? ";" : "");
		text_add_bytes(block, bare.at, span_size(bare));
		if (!span_starts_with(bare, "Tracing ") && !span_starts_with(bare, "Sampling "))
			return NULL;
	} else if (!span_is_empty(bare) && *bare.at != '#' && !folded->unread++) {
		folded->first_unread = folded->lines;
	}
	block->count = 0;
	folded->block_has_comm = false;
	return NULL;
}

static struct error *open_folded(struct recording *recording)
{
	struct folded *folded = recording->state = NEW(struct folded);
	struct recording_info *info = &recording->info;

	stack_list_init(&folded->list, recording);
	TRY(stack_list_read(&folded->list, read_line, folded));
	if (folded->with_two_weights > folded->lines / 2)
		return error_hint(error_new("%s: has two weights for each stack", info->path),
				  "Give the two files that it was made from to `lockscope diff`.");
	if (!folded->total)
		return error_new("%s: has no stack with a weight", info->path);
	if (folded->unread)
		strlist_add(&info->warnings,
			    "skipped %" PRIu64
			    " line%s without a weight, the first at line %" PRIu64,
			    folded->unread, plural(folded->unread), folded->first_unread);
	info->bad_records = folded->unread;

	const bool is_off_cpu =
		(double)folded->off_cpu >= (double)folded->total * OFF_CPU_PCT / 100;
	vec_push(&info->types, { .name = is_off_cpu ? "off-cpu" : "on-cpu",
				 .kind = is_off_cpu ? EVENT_OFF_CPU : EVENT_OTHER,
				 .enabled = true,
				 .has_stacks = true,
				 .has_user_stacks = true,
				 .period_unit = PERIOD_OF_WEIGHT });
	vec_each(next, &folded->stacks)
		if (next->weight)
			stack_list_add(&folded->list,
				       (struct event){ .period = next->weight,
						       .tid = TID_UNKNOWN,
						       .stack = is_off_cpu ? next->from_scheduler
									   : next->stack },
				       next->comm);
	info->types.items[0].count = folded->total;
	return NULL;
}

static void close_folded(void *state)
{
	struct folded *folded = state;

	stack_list_free(&folded->list);
	vec_free(&folded->stacks);
	map_free(&folded->by_stack);
	vec_free(&folded->block);
	vec_free(&folded->names);
	vec_free(&folded->frames);
	free(folded);
}

const struct container folded_container = {
	.format = "folded stacks",
	.open = open_folded,
	.decode = stack_list_decode,
	.close = close_folded,
};

#include "analyzer/model/stacks.h"

#include "analyzer/model/futex_calls.h"
#include "symbols/call_sites.h"
#include "symbols/runtimes.h"

enum { MAX_UNWOUND_FRAMES = 127, MAX_CACHED = 1 << 18 };

/* What, besides its frames, decides how a stack is read. */
enum { AT_PROBE = 1, AT_WAKE = 2, AT_WAIT_OR_SPIN = 4, UNWOUND = 8, VARIANT_BITS = 4 };

typedef VEC(const struct frame *) frame_list;

struct words {
	const uint64_t *items;
	size_t count;
	size_t kernel_count; /* a marker follows these, unless they are all */
};

static struct words words_of(const struct interned *raw)
{
	struct words words = { (const void *)raw->bytes, raw->size / sizeof(uint64_t), 0 };

	while (words.kernel_count < words.count &&
	       words.items[words.kernel_count] < STACK_USER_STATE)
		words.kernel_count++;
	return words;
}

void stacks_free(struct stacks *stacks)
{
	vec_free(&stacks->recent);
	map_free(&stacks->in_space);
	map_free(&stacks->shared_names);
	map_free(&stacks->paths_of_names);
	vec_free(&stacks->all);
	interner_destroy(stacks->by_frames);
	arena_free(&stacks->arena);
}

/* The same stack, with user frames in place of the copied registers and memory. */
static const struct interned *unwound(struct stacks *stacks, struct words words, uint32_t space)
{
	uint64_t *frames = mem_alloc(words.kernel_count + 1 + MAX_UNWOUND_FRAMES, sizeof(*frames));
	size_t count = words.kernel_count;
	struct user_state state;

	memcpy(frames, words.items, count * sizeof(*frames));
	frames[count++] = STACK_USER_FRAMES;
	if (count < words.count &&
	    recording_user_state(stacks->recording, words.items[count], &state))
		count += symbols_unwind(stacks->symbols, space, &state, frames + count,
					MAX_UNWOUND_FRAMES);

	const struct interned *raw = intern(stacks->info->stacks, frames, count * sizeof(*frames));
	free(frames);
	return raw;
}

/* A return probe fires in the caller. This puts the function that has returned back on top. */
static const struct interned *with_callee(struct stacks *stacks, struct words words,
					  uint64_t callee)
{
	size_t first_user = words.kernel_count + 1;
	uint64_t *frames = mem_alloc(words.count + 1, sizeof(*frames));

	memcpy(frames, words.items, first_user * sizeof(*frames));
	frames[first_user] = callee;
	memcpy(frames + first_user + 1, words.items + first_user,
	       (words.count - first_user) * sizeof(*frames));

	const struct interned *raw =
		intern(stacks->info->stacks, frames, (words.count + 1) * sizeof(*frames));
	free(frames);
	return raw;
}

static bool is_probe(const struct event *event)
{
	return event->kind == EVENT_PROBE_ENTER || event->kind == EVENT_PROBE_RETURN;
}

/* A glob may leave out the namespaces: port::Mutex::* finds rocksdb::port::Mutex::Lock. */
static bool function_is_in(const pattern_list *patterns, const char *function)
{
	vec_each(pattern, patterns)
		for (const char *part = function; part; part = strstr(part, "::")) {
			part += strspn(part, ":");
			if (text_matches(*pattern, part))
				return true;
		}
	return false;
}

static bool passes_lock_on(const struct stacks *stacks, const struct frame *frame)
{
	return frame->role != FRAME_CALLER ||
	       function_is_in(&stacks->options.wrappers, frame->function) ||
	       function_is_in(&stacks->options.spins, frame->function);
}

static uint32_t find_caller(const struct stacks *stacks, const struct stack *stack,
			    uint32_t kernel_caller, const struct event *event)
{
	const bool in_program = stacks->user_caller || stack->is_program_spin;
	uint32_t at = in_program ? stack->first_user : 0;
	uint32_t end = in_program ? stack->count : stack->first_user;

	if (stacks->options.has_skip)
		return at + stacks->options.skip < end ? at + stacks->options.skip : stack->count;
	/* The probed function belongs to the lock, so it is never the caller. */
	at = in_program ? (uint32_t)max_u64(at + is_probe(event), stack->rule_frame)
			: kernel_caller;
	if (!in_program && at < end &&
	    !function_is_in(&stacks->options.wrappers, stack->frames[at]->function))
		return at;
	while (at < end && passes_lock_on(stacks, stack->frames[at]))
		at++;
	return at < end ? at : stack->count;
}

/* The address of generated code differs from run to run, so it is no name for a caller. */
static bool is_unnamed_generated_code(const struct stack *stack, uint32_t at)
{
	const struct runtime *callee =
		at && at < stack->count ? stack->frames[at - 1]->runtime : NULL;

	return callee && callee->generates_code && !stack->frames[at]->object;
}

/*
 * Steps over kernel functions like raw_spin_rq_lock_nested(), which take a lock for any caller. A
 * wrapper stays if the next frame has no name. A program's caller is behind its wrappers already.
 */
static uint32_t find_outer_caller(const struct stacks *stacks, const struct stack *stack)
{
	uint32_t at = stack->caller;

	while (!stacks->options.has_skip && at + 1 < stack->first_user &&
	       stack->frames[at + 1]->resolved && !stack->frames[at + 1]->is_trampoline &&
	       (kernel_frame_is(stack, at, FN_WRAPPER) ||
		function_is_in(&stacks->options.wrappers, stack->frames[at]->function)))
		at++;
	return at;
}

static const struct wait_rule *find_spin(const struct stacks *stacks, const struct stack *stack)
{
	static const struct wait_rule given_by_user = { .meaning = WAITS_FOR_SPINLOCK };

	for (uint32_t i = stack->first_user; i < stack->count; i++) {
		const struct frame *frame = stack->frames[i];

		if (!passes_lock_on(stacks, frame))
			break;

		const struct wait_rule *rule = runtimes_spin_in(frame->function, frame->object);

		if (rule || function_is_in(&stacks->options.spins, frame->function))
			return rule ? rule : &given_by_user;
	}
	return NULL;
}

static bool is_futex_code(const struct stack *stack, uint32_t at)
{
	return at < stack->first_user && strstr(stack->frames[at]->function, "futex");
}

/*
 * A program's lock costs the time in its slow path, and in the kernel's futex code below it. A spin
 * on another lock of the kernel, an interrupt, or the tracing of the call is not the program's.
 */
static bool is_program_spin(struct stacks *stacks, struct stack *stack, uint32_t kernel_caller)
{
	bool in_futex = false;

	if (stack->first_user == stack->count || stack->marked_idle ||
	    kernel_stack_context(stacks, stack) != CONTEXT_TASK)
		return false;

	const struct wait_rule *spin = find_spin(stacks, stack);

	stack->spins_for = spin ? spin->meaning : WAITS_FOR_UNKNOWN;
	for (uint32_t i = 0; i < stack->first_user; i++) {
		if (kernel_frame_is(stack, i, FN_TRACING))
			return false;
		in_futex |= is_futex_code(stack, i);
	}
	stack->is_futex_cost = in_futex || (spin && spin->flags & RULE_ONLY_CALLS);
	if (stack->kernel.spin_place == SPIN_SLOW_PATH)
		return is_futex_code(stack, kernel_caller) &&
		       stack->frames[stack->first_user]->object;
	if (stack->rule && stack->rule->meaning >= WAITS_FOR_SIGNAL)
		return false;
	return stack->spins_for ||
	       (in_futex && stack->rule && stack->rule->meaning != WAITS_FOR_SEMAPHORE &&
		stack->rule->meaning != WAITS_FOR_UNKNOWN);
}

static void set_caller(struct stacks *stacks, struct stack *stack, const struct event *event)
{
	const uint32_t kernel_caller = kernel_stack_read(stack, event);

	stack->is_program_spin = kind_is_in(event->kind, BIT(EVENT_OTHER) | BIT(EVENT_OFF_CPU)) &&
				 is_program_spin(stacks, stack, kernel_caller);
	stack->caller = find_caller(stacks, stack, kernel_caller, event);
	/* A trampoline or an interpreter hides the caller; the next frame is too far out. */
	if (stack->caller < stack->count && (stack->frames[stack->caller]->is_trampoline ||
					     stack->frames[stack->caller]->is_interpreter))
		stack->caller = stack->count;
	stack->caller_unnamed = is_unnamed_generated_code(stack, stack->caller);
	if (stack->caller_unnamed)
		stack->caller = stack->count;
	if (stack->caller == stack->count)
		return;

	const struct frame *caller = stack->frames[stack->caller];
	const struct frame *outer = stack->frames[find_outer_caller(stacks, stack)];

	stack->caller_name = intern_text(stacks->info->names, caller->function)->id;
	stack->outer_caller_name = intern_text(stacks->info->names, outer->function)->id;
	stack->site_name = intern_text(stacks->info->names, caller->site)->id;
	if (stacks->options.max && stack->count - stack->caller > stacks->options.max)
		stack->count = stack->caller + stacks->options.max;
}

/* Rules apply only up to the program's first frame: a runtime further out merely called it. */
static void read_user_frames(const struct stacks *stacks, struct stack *stack)
{
	bool in_runtime = true;

	for (uint32_t i = stack->first_user; i < stack->whole_count; i++) {
		const struct frame *frame = stack->frames[i];

		in_runtime &= frame->role != FRAME_CALLER || frame->is_interpreter;
		if (in_runtime && frame->rule &&
		    (!stack->rule || frame->rule->layer > stack->rule->layer)) {
			stack->rule = frame->rule;
			stack->rule_frame = i;
		}
		if (frame->resolved)
			stack->runtimes |= runtime_bit(frame->runtime);
		stack->marked_idle |= function_is_in(&stacks->options.idle, frame->function);
	}
}

/* Code without frame pointers uses that register for data, which derails the unwinder. */
static bool is_data(const struct stacks *stacks, uint32_t space, uint64_t address)
{
	const struct mapping *mapping = symbols_mapping(stacks->symbols, space, address);

	return mapping && !mapping->executable;
}

/*
 * A function has no frame if it tail-calls its unlock, or if frame pointers lead through a C
 * library that keeps none. The call before its caller's return address still names it. Returns
 * whether that call could be decoded, so that no function is missing.
 */
static bool add_skipped_caller(struct stacks *stacks, uint32_t space, uint64_t return_address,
			       frame_list *frames)
{
	uint64_t callee = call_site_callee(stacks->symbols, space, return_address);
	const struct frame *frame =
		callee ? symbols_user_frame(stacks->symbols, space, callee, false) : NULL;

	if (frame && !passes_lock_on(stacks, frame))
		vec_push(frames, frame);
	return frame;
}

/* Returns whether the first frame outside the runtime is known to be the direct caller. */
static bool add_user_frames(struct stacks *stacks, struct words words, uint32_t space,
			    unsigned variant, frame_list *frames)
{
	const size_t first = words.kernel_count + 1;
	bool may_skip_caller =
		variant & AT_WAKE || (variant & AT_WAIT_OR_SPIN && !(variant & UNWOUND));
	bool has_direct_caller = variant & UNWOUND;

	for (size_t i = first; i < words.count && !is_data(stacks, space, words.items[i]); i++) {
		const struct frame *frame =
			symbols_user_frame(stacks->symbols, space, words.items[i], i > first);

		if (may_skip_caller && !passes_lock_on(stacks, frame)) {
			may_skip_caller = false;
			if (i > first)
				has_direct_caller |=
					add_skipped_caller(stacks, space, words.items[i], frames);
		}
		vec_push(frames, frame);
	}
	return has_direct_caller;
}

static uint32_t find_program_function(const struct stacks *stacks, const struct stack *stack)
{
	for (size_t at = max_u64(stack->caller, stack->first_user); at < stack->whole_count; at++) {
		const struct frame *frame = stack->frames[at];

		if (frame->role == FRAME_CALLER && !frame->is_trampoline)
			return frame->is_interpreter
				       ? 0
				       : intern_text(stacks->info->names, frame->function)->id;
	}
	return 0;
}

static struct stack *add_stack(struct stacks *stacks, const struct frame **frames, uint32_t count,
			       uint32_t first_user, const struct event *event)
{
	struct stack *stack = ARENA_NEW(&stacks->arena, struct stack);

	stack->frames = frames;
	stack->count = stack->whole_count = count;
	stack->first_user = first_user;
	while (stack->leaf < count && frames[stack->leaf]->role == FRAME_TRACING)
		stack->leaf++;
	read_user_frames(stacks, stack);
	set_caller(stacks, stack, event);
	stack->program_function = find_program_function(stacks, stack);
	stack->id = (uint32_t)stacks->all.count;
	vec_push(&stacks->all, stack);
	return stack;
}

/* Processes that run the same code share its stacks, wherever each has loaded it. */
static struct stack *build(struct stacks *stacks, struct words words, uint32_t space,
			   unsigned variant, const struct event *event)
{
	AUTO_VEC frame_list frames = { 0 };
	AUTO_VEC text_buffer key = { 0 };
	const uint32_t tags[] = { (uint32_t)words.kernel_count, variant, event->kind };

	vec_reserve(&frames, words.count + 1);
	for (size_t i = 0; i < words.kernel_count; i++)
		vec_push(&frames,
			 symbols_kernel_frame(stacks->symbols, words.items[i], i > 0, event->time));

	const bool has_direct_caller = add_user_frames(stacks, words, space, variant, &frames);
	text_add_bytes(&key, (const void *)frames.items, frames.count * sizeof(*frames.items));
	text_add_bytes(&key, tags, sizeof(tags));
	if (!stacks->by_frames)
		stacks->by_frames = interner_create();

	const struct interned *kept = intern(stacks->by_frames, key.items, key.count);

	if (kept->id > stacks->all.count)
		add_stack(stacks, (const struct frame **)kept->bytes, (uint32_t)frames.count,
			  (uint32_t)words.kernel_count, event)
			->has_direct_caller = has_direct_caller;
	return stacks->all.items[kept->id - 1];
}

static unsigned variant_of(const struct event *event)
{
	if (is_probe(event))
		return AT_PROBE;
	if (event->kind == EVENT_FUTEX_ENTER)
		return futex_wakes(event->value) ? AT_WAKE : AT_WAIT_OR_SPIN;
	return event->kind == EVENT_OTHER ? AT_WAIT_OR_SPIN : 0;
}

static bool names_its_function(const struct stacks *stacks, const struct event *event)
{
	return event->kind == EVENT_PROBE_RETURN && event->address &&
	       event->address < STACK_USER_STATE &&
	       !stacks->info->types.items[event->type].probe.is_static;
}

static uint64_t place_in(uint32_t space, unsigned variant)
{
	return (space + UINT64_C(1)) << VARIANT_BITS | variant;
}

static struct recent_stack resolve(struct stacks *stacks, const struct event *event, uint32_t space)
{
	const struct interned *raw = interned_by_id(stacks->info->stacks, event->stack);
	struct words words = words_of(raw);
	unsigned variant = variant_of(event);

	if (words.kernel_count == words.count || !stacks->options.user_frames) {
		words.count = words.kernel_count;
		return (struct recent_stack){ build(stacks, words, 0, variant, event), 0 };
	}
	if (words.items[words.kernel_count] == STACK_USER_STATE) {
		variant |= UNWOUND;
		raw = unwound(stacks, words, space);
	}
	if (names_its_function(stacks, event))
		raw = with_callee(stacks, words_of(raw), event->address);

	const uint64_t place = place_in(space, variant);
	struct stack *stack = map_get(&stacks->in_space, raw->id, place);
	if (!stack) {
		/* Each process and mmap() makes a new space, so old entries go stale. */
		if (stacks->in_space.count == MAX_CACHED)
			map_free(&stacks->in_space);
		stack = build(stacks, words_of(raw), space, variant, event);
		map_put(&stacks->in_space, raw->id, place, stack);
	}
	return (struct recent_stack){ stack, place };
}

struct stack *stacks_resolve(struct stacks *stacks, const struct event *event)
{
	const uint32_t space = stacks->options.user_frames
				       ? symbols_space(stacks->symbols, event->pid, event->time)
				       : 0;

	vec_extend(&stacks->recent, (size_t)event->stack + 1);

	struct recent_stack *recent = &stacks->recent.items[event->stack];
	/* The stack of a return probe also depends on the event's function. */
	if (recent->place != place_in(space, variant_of(event)) || is_probe(event))
		*recent = resolve(stacks, event, space);
	return recent->stack;
}

/* The call of the outermost --wrapper that was inlined into the frame, else the usual place. */
static const char *place_of(struct stacks *stacks, const struct frame *frame)
{
	const struct source_line *lines;

	for (size_t i = symbols_lines(stacks->symbols, frame, &lines); i > 1; i--)
		if (function_is_in(&stacks->options.wrappers, lines[i - 2].function))
			return lines[i - 1].place;
	return symbols_call_place(stacks->symbols, frame);
}

uint32_t stack_place(struct stacks *stacks, struct stack *stack)
{
	if (!stack || !stack->caller_name)
		return 0;
	if (!stack->has_place) {
		const char *place = place_of(stacks, stack->frames[stack->caller]);

		stack->place_name = place ? intern_text(stacks->info->names, place)->id : 0;
		stack->has_place = true;
	}
	return stack->place_name;
}

/* A stack that was cut off before its caller still shows the frames that it has. */
static uint32_t first_shown(const struct stack *stack)
{
	return stack->caller_name ? stack->caller : stack->leaf;
}

/* Functions of one name get one pointer. Looking up the text of every frame would be slow. */
static const char *shared_name(struct stacks *stacks, const char *function)
{
	const char *name = map_get(&stacks->shared_names, function, 0);

	if (!name) {
		name = intern_text(stacks->info->names, function)->bytes;
		map_put(&stacks->shared_names, function, 0, name);
	}
	return name;
}

uint32_t stack_path(struct stacks *stacks, struct stack *stack, bool from_leaf)
{
	if (!stack)
		return 0;

	uint32_t *path = from_leaf ? &stack->leaf_path : &stack->caller_path;
	uint32_t first = from_leaf ? stack->leaf : first_shown(stack);
	if (*path || first >= stack->count)
		return *path;

	AUTO_VEC VEC(const char *) names = { 0 };
	vec_reserve(&names, stack->count);
	for (uint32_t i = stack->count; i-- > first;)
		vec_push(&names, shared_name(stacks, stack->frames[i]->function));
	*path = intern(stacks->info->names, (const void *)names.items,
		       names.count * sizeof(*names.items))
			->id;
	return *path;
}

uint32_t stack_path_of_name(struct stacks *stacks, const char *name)
{
	size_t path = map_get_number(&stacks->paths_of_names, (uintptr_t)name, 0);

	if (!path) {
		const char *shared = shared_name(stacks, name);

		path = intern(stacks->info->names, (const void *)&shared, sizeof(shared))->id;
		map_put_number(&stacks->paths_of_names, (uintptr_t)name, path);
	}
	return (uint32_t)path;
}

const char *const *stack_path_names(const struct stacks *stacks, uint32_t path, size_t *count)
{
	const struct interned *names = interned_by_id(stacks->info->names, path);

	*count = names->size / sizeof(const char *);
	return (const char *const *)(const void *)names->bytes;
}

struct value stack_path_value(const struct stacks *stacks, uint32_t path, struct arena *arena)
{
	struct value list = VALUE_EMPTY_LIST;
	size_t count;

	if (!path)
		return VALUE_UNKNOWN;
	for (const char *const *names = stack_path_names(stacks, path, &count); count--;)
		value_append(arena, &list, value_text(arena_strdup(arena, names[count])));
	return list;
}

struct value stack_details(struct stacks *stacks, const struct stack *stack, struct arena *arena)
{
	struct value list = VALUE_EMPTY_LIST;

	if (!stack)
		return VALUE_UNKNOWN;
	for (uint32_t i = first_shown(stack); i < stack->count; i++) {
		const struct frame *frame = stack->frames[i];
		const struct source_line *lines;
		size_t count = symbols_lines(stacks->symbols, frame, &lines);
		const char *place = count ? lines[count - 1].place : NULL;

		for (size_t n = 0; n + 1 < count; n++)
			value_append(
				arena, &list,
				value_text(arena_printf(arena, "%s (inlined)  %s",
							lines[n].function ? lines[n].function : "?",
							lines[n].place ? lines[n].place : "")));
		value_append(arena, &list,
			     value_text(arena_printf(arena, "%s%s%s", frame->site,
						     place ? "  " : "", place ? place : "")));
	}
	return list;
}

bool stack_has_function(const struct stack *stack, const char *pattern)
{
	for (uint32_t i = 0; stack && i < stack->count; i++)
		if (text_matches(pattern, stack->frames[i]->function))
			return true;
	return false;
}

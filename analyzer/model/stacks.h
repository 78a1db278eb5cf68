/* Recorded stacks: each distinct one is stored once, with named frames and its lock's caller. */
#pragma once

#include "base/map.h"
#include "base/value.h"
#include "formats/event.h"
#include "formats/recording.h"
#include "symbols/lock_type.h"
#include "symbols/symbols.h"

struct stack;
struct stacks;

/* Where a CPU sample lies, relative to spinning on a lock. */
enum spin_place {
	SPIN_NOWHERE,
	SPIN_SLOW_PATH,
	/* In _raw_spin_lock() or the like. A ticket lock spins there; a queued lock does not. */
	SPIN_LOCK_FUNCTION,
	/* Where an unlock enables interrupts, and a timer that fell due under the lock fires. */
	SPIN_INTERRUPTS_ON,
};

/* What a stack's kernel frames show: which type of lock, and why the kernel ran. */
struct kernel_stack {
	uint8_t spin_place; /* enum spin_place */
	uint8_t spins_on;   /* enum lock_type; osq_lock() alone does not show it */
	uint8_t sleeps_on;  /* enum lock_type that a task leaves the CPU for; or TYPE_UNKNOWN */
	bool releases;	    /* a wake-up that comes from an unlock */

	/* Computed on first use. */
	bool has_entry;
	uint8_t context; /* enum context */
	uint32_t entry;
};

/*
 * For a stack with its frames, `leaf` and `first_user`: sets `type` and `kernel`. Returns the index
 * of the lock's caller among the kernel's frames, or `first_user` if it is not among them.
 */
uint32_t kernel_stack_read(struct stack *stack, const struct event *event);

/* Whether frame `at` is a kernel frame with any of these traits (enum function_trait). */
bool kernel_frame_is(const struct stack *stack, uint32_t at, uint32_t traits);
/* The first frame from `at` on that has none of the traits. */
uint32_t kernel_frames_skip(const struct stack *stack, uint32_t at, uint32_t traits);
/* Judges by the first `frames` kernel frames. NULL if unknown, or without a stack. */
const struct sleep_cause *sleep_cause_of(const struct stack *stack, uint32_t frames);
/* Whether any kernel frame has a symbol. */
bool kernel_stack_has_names(const struct stack *stack);

/* Whether this kernel's spinlocks spin in the lock function itself, for want of a slow path. */
bool kernel_spins_in_lock_functions(const struct stacks *stacks);

/*
 * Why the kernel was running, as an id in the recording's names: a system call ("munmap"),
 * "page-fault", "hardirq", "softirq", "nmi" or "kthread". 0 if that is unknown. `stack` may be
 * NULL.
 */
uint32_t kernel_stack_entry(struct stacks *stacks, struct stack *stack, enum context context);
/* The innermost interrupt that the frames show, else CONTEXT_TASK. `stack` may be NULL. */
enum context kernel_stack_context(struct stacks *stacks, struct stack *stack);

typedef VEC(const char *) pattern_list;

struct stack_options {
	bool has_skip; /* `skip` frames lie before the caller, whatever their names */
	unsigned skip;
	unsigned max;			    /* frames kept, from the caller on; 0 for all */
	bool user_frames;		    /* keep them; otherwise they are cut off */
	pattern_list idle, wrappers, spins; /* functions, from --idle, --wrapper and --spin */
};

/* For arrays that remember a yes or a no for each name, lock or stack. */
enum cached_answer { ANSWER_PENDING, ANSWER_NO, ANSWER_YES };

/* A cached `struct lock_use` (lock_evidence.h). */
struct stack_use {
	uint32_t id, class;
	uint8_t type;
	bool is_local;
};

struct stack {
	const struct frame **frames; /* leaf first */
	uint32_t id;		     /* index in `all` */
	uint32_t count;
	uint32_t whole_count; /* before --max-stack */
	uint32_t first_user;  /* or `whole_count` */
	uint32_t leaf;	      /* the first frame behind the tracing glue, or `count` */
	uint32_t caller;      /* or `count` */
	/* Ids in the recording's names, or 0. The outer caller lies behind lock wrappers. */
	uint32_t caller_name, outer_caller_name, site_name;
	uint32_t program_function;	 /* likewise: the program's innermost own function */
	uint32_t caller_path, leaf_path; /* computed on first use */
	uint8_t type;			 /* enum lock_type, going by the primitive at the leaf */
	bool has_direct_caller; /* by DWARF or a decoded call; frame pointers can skip it */

	/* Cached from the stack's last wait: the next nearly always has the same type and class. */
	struct {
		uint32_t id; /* of "type@caller" */
		uint8_t type;
	} class;
	struct stack_use use;

	struct kernel_stack kernel;

	/* From a program's frames, regardless of --max-stack and --stack-skip. */
	const struct wait_rule *rule; /* or NULL */
	uint32_t rule_frame;
	uint8_t spins_for; /* of a sample: enum wait_meaning, from the function that it spins in */
	bool is_program_spin; /* a sample of CPU time that a program's lock costs */
	bool is_futex_cost;   /* that time goes into futex calls, and not into a spin loop */
	uint32_t runtimes;    /* runtime_bit() of those with a named frame here */
	bool marked_idle;     /* by --idle */
	bool caller_unnamed;  /* the caller is JIT code that no perf-PID.map names */

	/* Computed on first use. */
	bool has_place;
	uint32_t place_name;
};

/* What one of the recording's stacks was last resolved to. */
struct recent_stack {
	struct stack *stack;
	uint64_t place; /* 0 without user frames, which makes it valid in every address space */
};

struct stacks {
	struct recording *recording;
	const struct recording_info *info;
	struct symbols *symbols;
	struct stack_options options;
	bool user_caller; /* the locks are a program's: no kernel frame is their caller */

	VEC(struct recent_stack) recent; /* by the recording's id */
	MAP(struct stack) in_space;	 /* a cache, by that id and the address space */
	MAP(const char) shared_names;	 /* by a frame's `function` */
	number_map paths_of_names;
	VEC(struct stack *) all;
	struct interner *by_frames; /* its ids are those of `all`, plus one */
	struct arena arena;
};

void stacks_free(struct stacks *stacks);

NEVER_NULL struct stack *stacks_resolve(struct stacks *stacks, const struct event *event);

/* Returns NULL if the event has no stack. */
static inline struct stack *stacks_of(struct stacks *stacks, const struct event *event)
{
	if (!event->stack)
		return NULL;
	if (event->stack < stacks->recent.count && stacks->recent.items[event->stack].stack &&
	    !stacks->recent.items[event->stack].place)
		return stacks->recent.items[event->stack].stack;
	return stacks_resolve(stacks, event);
}

/* The functions below accept a NULL stack. */

static inline uint32_t stack_outer_caller(const struct stack *stack)
{
	return stack ? stack->outer_caller_name : 0;
}

/* The id of "path:123" of the call that takes the lock, or 0. */
uint32_t stack_place(struct stacks *stacks, struct stack *stack);
/* An id for the function names from the caller on, or from the leaf on; 0 without any. */
uint32_t stack_path(struct stacks *stacks, struct stack *stack, bool from_leaf);
/* The id of a path of one frame. `name` must live as long as the stacks. */
uint32_t stack_path_of_name(struct stacks *stacks, const char *name);
/* A path's names, root first. They live as long as the recording. */
const char *const *stack_path_names(const struct stacks *stacks, uint32_t path, size_t *count);
/* A copy of them, leaf first. */
struct value stack_path_value(const struct stacks *stacks, uint32_t path, struct arena *arena);
/* For people: a line for each frame from the caller on, with inlined calls and source lines. */
struct value stack_details(struct stacks *stacks, const struct stack *stack, struct arena *arena);
bool stack_has_function(const struct stack *stack, const char *pattern);

/* Looks frames, files and variables up in the table of runtimes. */
#include "symbols/runtimes.h"

#include <ctype.h>
#include <strings.h>

#include "symbols/names.h"
#include "symbols/resolver.h"

/* The compiler inlines a program's own functions into these, so they may be all that is left. */
static const char *const invokers[] = {
	"std::thread::_State_impl<*",
	"std::_Function_handler<*",
	"std::__invoke*",
	"std::*::__thread_proxy<*",
	"std::*::__function::*",
	"std::*::__rust_begin_short_*",
	NULL,
};

static const char *const runtime_sources[] = { "*/include/c++/*", "/rustc/*", NULL };

/* Most globs fail at their first character, and each new frame meets all of them. */
static bool function_matches(const char *glob, const char *function)
{
	if (glob[0] != '_')
		function += strspn(function, "_<");
	return (glob[0] == '*' || glob[0] == function[0]) && text_matches(glob, function);
}

static bool function_is_in(const char *const *globs, const char *function)
{
	for (; globs && *globs; globs++)
		if (function_matches(*globs, function))
			return true;
	return false;
}

static bool name_is_in(const char *const *globs, const char *name)
{
	return globs && name && text_matches_any(globs, name);
}

static const struct wait_rule *rule_of(const struct wait_rule *rules, const char *function)
{
	for (const struct wait_rule *rule = rules; rule && rule->function; rule++)
		if (function_matches(rule->function, function))
			return rule;
	return NULL;
}

static const struct runtime *runtime_of_file(const char *file)
{
	for (const struct runtime *runtime = runtimes; runtime->name; runtime++)
		if (name_is_in(runtime->files, file) || name_is_in(runtime->hosts, file))
			return runtime;
	return NULL;
}

static void classify_function(struct frame *frame, const struct runtime *runtime)
{
	const struct wait_rule *rule = rule_of(runtime->rules, frame->function);
	bool is_own = rule || rule_of(runtime->spins, frame->function) ||
		      function_is_in(runtime->functions, frame->function);

	if (is_own)
		frame->role = FRAME_RUNTIME;
	frame->is_interpreter |= text_equal(runtime->interpreter, frame->function);
	if (!frame->rule)
		frame->rule = rule;
	if (rule && rule == frame->rule && rule->flags & RULE_MAY_BE_LOCK)
		frame->runtime = runtime;
	if (!frame->runtime && (is_own || function_is_in(runtime->signs, frame->function)))
		frame->runtime = runtime;
}

void runtimes_classify(struct frame *frame)
{
	/* Any runtime may write a perf-PID.map, so that name shows none. */
	bool is_generated = frame->object && text_ends_with(frame->object, ".map");

	frame->runtime = is_generated ? NULL : runtime_of_file(frame->object);
	frame->role = frame->runtime && frame->runtime->files ? FRAME_RUNTIME : FRAME_CALLER;
	frame->rule = NULL;
	if (!frame->resolved || function_is_in(invokers, frame->function))
		return;
	for (const struct runtime *runtime = runtimes; runtime->name; runtime++)
		if (!runtime->hosts || name_is_in(runtime->hosts, frame->object))
			classify_function(frame, runtime);
}

bool runtimes_own_line(const char *function, const char *place)
{
	struct frame frame = { .function = function, .resolved = function };

	runtimes_classify(&frame);
	return frame.role != FRAME_CALLER || text_matches_any(runtime_sources, place);
}

static const struct runtime *runtime_of_mapping(struct symbols *symbols,
						const struct mapping *mapping)
{
	struct program *program = programs_find(&symbols->programs, mapping);

	if (!program)
		return NULL;

	struct object *object = &program->object;
	const struct runtime *named = runtime_of_file(name_of_file(object->name));

	/* A process has many libraries, and they are not worth opening for this. */
	if (named || strstr(object->name, ".so"))
		return named;

	const struct elf_file *file = object_file(object, &symbols->search, ELF_CODE);

	for (const struct runtime *runtime = runtimes; file && runtime->name; runtime++)
		if (runtime->section && elf_file_has_section(file, runtime->section))
			return runtime;
	return NULL;
}

uint32_t runtimes_in_space(struct symbols *symbols, uint32_t space)
{
	AUTO_VEC mapping_list code = spaces_code(&symbols->programs.spaces, space);
	uint32_t found = 0;

	vec_each(mapping, &code)
		found |= runtime_bit(runtime_of_mapping(symbols, *mapping));
	return found;
}

uint32_t runtimes_with_thread(const char *comm)
{
	for (const struct runtime *runtime = runtimes; runtime->name; runtime++)
		if (name_is_in(runtime->threads, comm))
			return runtime_bit(runtime);
	return 0;
}

const struct wait_rule *runtimes_spin_in(const char *function, const char *file)
{
	for (const struct runtime *runtime = runtimes; runtime->name; runtime++) {
		const struct wait_rule *rule = rule_of(runtime->spins, function);

		if (rule && (!file || !runtime->hosts || name_is_in(runtime->hosts, file)))
			return rule;
	}
	return NULL;
}

/* Words end at punctuation, and where camel case begins another: "clock" and "block" are none. */
bool runtimes_name_suggests_lock(const char *function)
{
	static const char *const words[] = { "lock",   "trylock",  "rwlock", "rdlock",
					     "wrlock", "spinlock", "spin",   "spinwait",
					     "mutex",  "futex",	   "latch",  "backoff" };
	const char *const end =
		function + strcspn(function + (*function == '<'), "<(") + (*function == '<');

	for (const char *word = function, *next; word < end; word = next) {
		const bool is_upper =
			isupper((unsigned char)word[0]) && isupper((unsigned char)word[1]);

		next = word + 1;
		while (isalpha((unsigned char)*word) &&
		       (is_upper ? isupper((unsigned char)next[0]) &&
					   !islower((unsigned char)next[1])
				 : islower((unsigned char)*next)))
			next++;
		for (size_t i = 0; i < COUNT_OF(words); i++)
			if (strlen(words[i]) == (size_t)(next - word) &&
			    strncasecmp(words[i], word, (size_t)(next - word)) == 0)
				return true;
	}
	return false;
}

bool runtimes_keep_gil_in(const char *variable)
{
	for (const struct runtime *runtime = runtimes; variable && runtime->name; runtime++)
		if (text_equal(runtime->gil_variable, variable))
			return true;
	return false;
}

#include "analyzer/pass/describe.h"

#include <inttypes.h>
#include <zlib.h>

#include "analyzer/sources/sources.h"
#include "base/units.h"
#include "base/vec.h"

static void add_warnings(struct metadata *metadata, const char *path,
			 const struct strlist *warnings)
{
	vec_each(line, &warnings->lines)
		strlist_add(&metadata->warnings, "%s: %s", path, *line);
}

static void warn_of_loss(struct metadata *metadata, const char *path)
{
	double lost_pct = metadata_lost_pct(metadata);

	/* The notes under a table count smaller losses, and the account bounds them. */
	if (lost_pct > 1)
		strlist_add(&metadata->warnings,
			    "%s: %.2g%% of the events were lost while recording, so totals are too "
			    "low and long intervals are missing; a larger buffer helps (perf "
			    "record -m, trace-cmd record -b)",
			    path, lost_pct > 99 ? 99 : lost_pct);
}

/* On 32-bit Arm, for example, perf records a stack address in place of the frames. */
static void warn_of_useless_stacks(struct trace *trace)
{
	size_t useless = 0;

	vec_each(stack, &trace->stacks.all) {
		const struct frame *caller =
			(*stack)->caller_name ? (*stack)->frames[(*stack)->caller] : NULL;

		useless += caller && !caller->resolved && text_equal(caller->object, "kernel");
	}
	if (useless > trace->stacks.all.count / 2 && !trace->stacks.user_caller &&
	    symbols_kernel_defines(trace->symbols, "schedule"))
		strlist_add(&trace->warnings,
			    "most of its stacks lead to no code of the kernel, so its callers mean "
			    "nothing; trace-cmd record -T unwinds in another way");
}

static uint64_t hash_build(const struct build_id *id)
{
	return id->size ? crc32_z(0, id->bytes, id->size) | (uint64_t)id->bytes[0] << 32 : 0;
}

/* A digest of the build ids of the kernel and its modules, or of the programs. NULL without any. */
static const char *build_of(const struct machine *machine, bool of_programs, struct arena *arena)
{
	AUTO_VEC VEC(uint64_t) ids = { 0 };
	uint64_t sum = 0;

	if (of_programs) {
		vec_each(change, &machine->changes)
			vec_push(&ids, hash_build(&change->mapping->build_id));
	} else if (machine->kernel_build_id.size) {
		vec_push(&ids, hash_build(&machine->kernel_build_id));
		vec_each(module, &machine->modules)
			vec_push(&ids, hash_build(&module->build_id));
	}
	vec_sort(&ids, compare_keys);
	vec_each(id, &ids)
		sum += id == ids.items || id[-1] != *id ? *id : 0;
	return sum ? arena_printf(arena, "%" PRIx64, sum) : NULL;
}

static void explain_partial(const struct trace *trace, struct metadata *metadata)
{
	const uint64_t partial = account_partial(&metadata->account);
	const char *command =
		partial ? source_command(&metadata->arena, trace->info, trace->source) : NULL;

	vec_each(aside, &metadata->account.aside) {
		/* The causes before CAUSE_RUNTIME lie in the recorder's options. */
		const bool advises = command && aside->cause < CAUSE_RUNTIME;

		if (partial & BIT(aside->cause))
			strlist_add(&metadata->partial, "%s is partial: %s.%s%s", trace->info->path,
				    aside_text(aside, &metadata->arena),
				    advises ? " Record with: " : "", advises ? command : "");
	}
}

static void add_recording(const struct recording_info *info, struct metadata *metadata)
{
	metadata_add_recording(metadata,
			       (struct input_info){
				       .path = info->path,
				       .format = info->format,
				       .arch = info->machine.arch,
				       .kernel = info->machine.release,
				       .host = info->machine.hostname,
				       .build = build_of(&info->machine,
							 metadata->source && metadata->source->user,
							 &metadata->arena),
				       .cpus = info->cpus,
				       .has_duration = info->clock_in_ns,
				       .duration_ns = info->last_time - info->first_time,
			       });
	vec_each(type, &info->types) {
		if (!type->system)
			metadata->samples += type->count;
		else if (type->count ||
			 (type->kind != EVENT_OTHER && events_enabled(info, BIT(type->kind))))
			metadata_add_events(metadata, type->name, type->count);
	}
	metadata->quality.lost_events = info->lost_events;
	metadata->quality.bad_records = info->bad_records;
	metadata->quality.truncated = info->truncated;
}

/* An unnamed lock may be a variable without a symbol, unless it is known to be dynamic. */
static bool has_unnamed_variables(const struct trace *trace)
{
	if (!trace->source || trace->source->named || trace->locks.only_name)
		return false;
	vec_each(next, &trace->locks.all) {
		const struct lock *lock = *next;

		if (!lock->looked_up || lock->class)
			continue;
		if (trace->source->lacks_addresses)
			return true;

		struct data_name data =
			lock->user ? symbols_user_data(trace->symbols, lock->space, lock->address)
				   : symbols_kernel_data(trace->symbols, lock->address);
		if (data.origin != ORIGIN_DYNAMIC && data.origin != ORIGIN_PERCPU)
			return true;
	}
	return false;
}

/* Whether a row or a stack that is shown can be named by a program's symbols. */
static bool names_programs(const struct trace *trace, const struct metadata *metadata)
{
	vec_each(stack, &trace->stacks.all)
		if ((*stack)->is_program_spin)
			return true;
	return !trace->programs_in_passing ||
	       (trace->capabilities & HAS_USER_LOCKS &&
		(metadata->quality.intervals || metadata->quality.open_waits));
}

void trace_update_warnings(struct trace *trace, struct metadata *metadata)
{
	const struct recording_info *info = trace->info;

	strlist_free(&metadata->warnings);
	add_warnings(metadata, info->path, &info->warnings);
	warn_of_loss(metadata, info->path);
	if (!info->clock_in_ns && !info->only_stacks)
		strlist_add(
			&metadata->warnings,
			"%s: its clock (%s) does not count nanoseconds, so there are counts but "
			"no times",
			info->path, info->clock ? info->clock : "unknown");
	vec_each(aside, &metadata->account.aside)
		if (aside->cause == CAUSE_SILENT_CPU)
			strlist_add(&metadata->warnings, "%s: %s", info->path,
				    aside_text(aside, &metadata->arena));
	warn_of_useless_stacks(trace);
	add_warnings(metadata, info->path, &trace->warnings);
	add_warnings(metadata, info->path,
		     symbols_warnings(trace->symbols, names_programs(trace, metadata)));
}

void trace_describe(struct trace *trace, struct metadata *metadata)
{
	metadata->source = trace->source;
	add_recording(trace->info, metadata);
	/* Events that never fired show that the kernel, or the program, did not wait. */
	for (unsigned i = 0; sources[i]; i++)
		if (sources[i] != trace->source &&
		    (source_has_events(trace->info, sources[i]) ||
		     (trace->source && sources[i]->user != trace->source->user &&
		      !sources[i]->is_fallback && source_choose(trace->info, sources[i]))))
			metadata->other_sources |= 1U << i;
	metadata->quality.unnamed_variables = has_unnamed_variables(trace);
	if (metadata->account.limits & BIT(SCOPE_ATTACHED) && trace->capabilities & HAS_WAITS &&
	    !metadata->quality.intervals)
		account_doubt(&metadata->account, CAUSE_ATTACHED);
	explain_partial(trace, metadata);
	trace_update_warnings(trace, metadata);
}

/* A recording as an input: each plan is a pass over its events, or several (passes.c). */
#include "analyzer/query/passes.h"
#include "analyzer/sources/sources.h"

struct open_recording {
	struct input input;
	struct trace trace;
	bool is_borrowed; /* the recording and its symbols belong to another input */
};

static struct error *start_trace(struct input *input, const struct source *source,
				 const struct plan *plan, const char *catalogue)
{
	struct trace *trace = input->trace;
	struct stack_options stack = plan->query.match.stack;

	trace->source = input->traits.source = source;
	trace->capabilities = input->traits.capabilities =
		source_capabilities(trace->info, source) | HAS_OUTER_CALLERS |
		(source && source->user ? 0U : HAS_ENTRIES);
	input->traits.trace = trace;
	input->traits.warnings = &trace->warnings;
	stack.user_frames = plan_needs_user_frames(plan) || trace->capabilities & HAS_USER_LOCKS;
	trace->programs_in_passing = !plan_needs_user_frames(plan) || plan->has_evidence;
	trace_init(trace, &stack);
	trace->locks.catalogue_path = catalogue;
	return locks_open_catalogue(&trace->locks);
}

static struct error *open_recording(struct input *input, struct input_file *file,
				    const struct input_options *options, const struct plan *plan)
{
	struct trace *trace = input->trace =
		&CONTAINER_OF(input, struct open_recording, input)->trace;
	const struct match_options *match = &plan->query.match;
	struct recording_options reading = options->recording;

	reading.user_frames = plan_needs_user_frames(plan);
	if (file->content == CONTENT_TASK_DUMP) {
		input->beside = *options;
		input->beside.path = input_file_beside(file, "perf.data");
	}
	TRY(input_file_index(file, &reading, &trace->recording));
	trace->info = recording_info(trace->recording);
	TRY(symbols_open(&trace->info->machine, options->path, &options->symbols, &trace->symbols));
	TRY(probe_check(trace->info, &reading.probes, &trace->warnings));

	const struct source *source = source_choose(trace->info, match->source);
	if (match->source && !source)
		return source_missing(trace->info, match->source);
	return start_trace(input, source, plan, options->catalogue);
}

struct error *input_open_source(struct input *recording, const struct source *source,
				const struct plan *plan, struct input **out)
{
	struct open_recording *other = NEW(struct open_recording);
	const struct trace *first = recording->trace;

	other->is_borrowed = true;
	other->input = *recording;
	other->input.trace = &other->trace;
	other->input.beside.path = NULL;
	other->trace = (struct trace){ .recording = first->recording,
				       .info = first->info,
				       .symbols = first->symbols };
	*out = &other->input;
	return start_trace(*out, source, plan, first->locks.catalogue_path);
}

static struct error *run(struct input *input, const struct plan *plan, struct input_plan *definite,
			 struct result *out)
{
	const bool is_for_gate = definite->needs & NEED_DISCARDED;

	TRY(passes_run(input, plan, definite, out));
	if (is_for_gate)
		set_other_sources_aside(input, &plan->query, &out->metadata);
	return NULL;
}

static void close_recording(struct input *input)
{
	trace_free(input->trace);
	if (CONTAINER_OF(input, struct open_recording, input)->is_borrowed)
		return;
	symbols_close(input->trace->symbols);
	recording_close(input->trace->recording);
}

const struct input_kind recording_input = {
	.size = sizeof(struct open_recording),
	.open = open_recording,
	.run = run,
	.close = close_recording,
};

#include "analyzer/model/trace.h"

#include "analyzer/model/lock_names.h"
#include "analyzer/model/source.h"

void trace_init(struct trace *trace, const struct stack_options *stack_options)
{
	tasks_init(&trace->tasks, trace->info);
	gaps_init(&trace->gaps, trace->info);
	trace->locks = (struct locks){ .names = trace->info->names,
				       .symbols = trace->symbols,
				       .info = trace->info,
				       .only_name = trace->source ? trace->source->only_lock : NULL,
				       .warnings = &trace->warnings };
	trace->stacks = (struct stacks){ .recording = trace->recording,
					 .info = trace->info,
					 .symbols = trace->symbols,
					 .options = *stack_options,
					 .user_caller = trace->capabilities & HAS_USER_LOCKS };
	trace->stacks.options.user_frames |=
		trace->source && trace->source->needs & NEED_USER_FRAMES;
}

void trace_free(struct trace *trace)
{
	if (trace->survey)
		trace->free_survey(trace->survey);
	gaps_free(&trace->gaps);
	stacks_free(&trace->stacks);
	row_names_free(&trace->row_names);
	locks_free(&trace->locks);
	tasks_free(&trace->tasks);
	strlist_free(&trace->warnings);
}

bool trace_is_annotation(const struct trace *trace, uint32_t name)
{
	if (!name || !is_annotation(trace_name(trace, name)))
		return false;
	vec_each(contended, &trace->info->contended_names)
		if (*contended == name)
			return false;
	return true;
}

/* Opens a trace.dat, and turns its tracepoint descriptions into record kinds and event types. */
#include "formats/tracedat/tracedat.h"

static bool is_ftrace(const struct tracepoint *tracepoint, const char *name)
{
	return text_equal(tracepoint->system, "ftrace") && text_equal(tracepoint->name, name);
}

static struct error *describe(struct tracedat *file, const struct tracepoint *tracepoint,
			      struct record_kind *kind)
{
	struct recording_info *info = &file->recording->info;

	kind->payload = file->undescribed.payload;
	if (is_ftrace(tracepoint, "kernel_stack") || is_ftrace(tracepoint, "user_stack")) {
		CLEANUP(fields_free) struct fields fields = fields_parse(tracepoint);

		kind->role = is_ftrace(tracepoint, "user_stack") ? USER_STACK : KERNEL_STACK;
		kind->frames = fields_array(&fields, "caller");
		if (!kind->frames.form) /* old kernels declare a scalar */
			kind->frames = fields_number(&fields, "caller");
		kind->depth = fields_number(&fields, "size");
		kind->payload.min_size =
			(size_t)max_u64(kind->payload.min_size,
					max_u64(kind->frames.offset, field_end(kind->depth)));
		return NULL;
	}
	if (payload_is_understood(tracepoint))
		TRY(payload_describe(tracepoint, &file->recording->options.probes, &kind->payload));
	kind->role = AN_EVENT;
	kind->fast = fast_layout_of(&kind->payload, file->swap);
	kind->names_tasks = payload_names_tasks(&kind->payload) || kind->payload.child.form;
	kind->type = (uint16_t)info->types.count;
	vec_push(&info->types, { .name = tracepoint->name,
				 .system = tracepoint->system,
				 .kind = kind->payload.kind,
				 .probe = kind->payload.probe,
				 .enabled = !text_equal(tracepoint->system, "ftrace") });
	return NULL;
}

/* The common fields are the same in all tracepoints, so most of the thousands need no parsing. */
static struct error *describe_all(struct tracedat *file)
{
	const struct tracepoints *tracepoints = &file->recording->tracepoints;
	struct payload_layout first;

	if (!tracepoints->all.count)
		return error_hint(error_new("has no descriptions of tracepoints"),
				  "Add --formats-from FILE, where FILE is another recording of "
				  "these events from the same boot.");
	TRY(payload_describe(tracepoints->all.items[0], &file->recording->options.probes, &first));
	file->undescribed.payload = payload_common_part(&first);
	vec_each(tracepoint, &tracepoints->all) {
		vec_extend(&file->kinds, (size_t)(*tracepoint)->id + 1);
		TRY(describe(file, *tracepoint, &file->kinds.items[(*tracepoint)->id]));
	}
	return NULL;
}

/* Takes futex calls from raw_syscalls, unless a futex tracepoint fired. Needs the event counts. */
static void find_futex_calls(struct tracedat *file)
{
	struct recording_info *info = &file->recording->info;

	vec_each(kind, &file->kinds)
		if (payload_is_own_futex_entry(&kind->payload) &&
		    info->types.items[kind->type].count)
			return;
	vec_each(kind, &file->kinds) {
		if (kind->role != AN_EVENT || !info->types.items[kind->type].count)
			continue;
		payload_find_futex_calls(&kind->payload, info->machine.arch);
		info->types.items[kind->type].kind = kind->payload.kind;
	}
}

static struct error *tracedat_open(struct recording *recording)
{
	struct tracedat *file = NEW(struct tracedat);

	recording->state = file;
	file->recording = recording;
	TRY(tracedat_read_header(file));
	TRY(recording_add_formats_from(recording));
	TRY(error_wrap(describe_all(file), "%s", recording->source.path));
	TRY(tracedat_list_blocks(file));
	tracedat_apply_statistics(file);
	TRY(tracedat_index(file));
	find_futex_calls(file);
	return NULL;
}

static void tracedat_close(void *state)
{
	struct tracedat *file = state;

	vec_free(&file->buffers);
	vec_free(&file->rings);
	vec_free(&file->blocks);
	vec_free(&file->statistics);
	vec_free(&file->kinds);
	time_conversion_free(&file->conversion);
	free(file);
}

const struct container tracedat_container = {
	.format = "trace.dat",
	.open = tracedat_open,
	.decode = tracedat_decode,
	.close = tracedat_close,
};

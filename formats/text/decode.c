/* Decodes the lines of one chunk into events. */

#include "formats/text/text.h"

enum {
	PEEK_BYTES = 4 * CHUNK_BYTES, /* how far past a chunk its events' stacks are looked for */
	RECENT_COMMS = 256,
};

/* perf prints tid -1 for all exiting tasks. A CPU runs one at a time, so the CPU stands for it. */
#define TID_GONE_ON_CPU UINT32_C(0x7fff0000)

#define KINDS_WITH_ADDRESS (KINDS_ANY_LOCK & ~BIT(EVENT_FUTEX_EXIT))

struct text_walk {
	const struct text_trace *trace;
	struct decoder *decoder;
	struct pending_events pending;
	bool peeking;	  /* past the chunk's end, looking for its last events' stacks */
	bool has_changed; /* the file changed after it was indexed */

	uint32_t owner; /* the event that the next frames belong to, or NO_EVENT */
	bool keeps_frames, in_user_frames;
	uint64_t inlined_at; /* the address of the last frame, if that was an inlined one */
	struct task_name recent_comms[RECENT_COMMS];
};

static void start_user_frames(struct text_walk *walk)
{
	struct decoder *decoder = walk->decoder;

	walk->in_user_frames = true;
	walk->keeps_frames &= decoder->request.user_frames;
	if (walk->keeps_frames)
		decoder->frames[decoder->depth++] = STACK_USER_FRAMES;
}

static void add_frame(struct text_walk *walk, struct span text)
{
	const struct text_trace *trace = walk->trace;
	struct decoder *decoder = walk->decoder;
	struct event *event = &decoder->events.items[walk->owner];
	const size_t index = text_frame_id(trace, text) - 1;

	walk->has_changed |= index >= trace->frames.count;
	if (walk->has_changed)
		return;

	const struct text_frame *frame = &trace->frames.items[index];
	const struct printed_frame *printed = &trace->recording->info.machine.printed.items[index];
	if (trace->context_from_stacks && event->context == CONTEXT_UNKNOWN &&
	    trace->recording->info.types.items[event->type].system)
		event->context = frame->context;
	if (trace->dialect == DIALECT_PERF && !printed->in_kernel && !walk->in_user_frames)
		start_user_frames(walk);
	if (!walk->keeps_frames || !frame->word)
		return;
	/* Inlined frames share an address. Keep only the outermost, as a perf.data would give. */
	if (walk->inlined_at && walk->inlined_at == printed->address && decoder->depth &&
	    decoder->frames[decoder->depth - 1] != STACK_USER_FRAMES)
		decoder->depth--;
	walk->inlined_at = frame->is_inlined ? printed->address : 0;
	decoder_add_frame(decoder, frame->word);
}

static void start_stack(struct text_walk *walk, uint32_t owner, bool keeps_frames)
{
	walk->owner = owner;
	walk->keeps_frames = keeps_frames;
	walk->in_user_frames = false;
	walk->inlined_at = 0;
}

static void finish_stack(struct text_walk *walk)
{
	if (walk->owner == NO_EVENT)
		return;

	struct event *event = &walk->decoder->events.items[walk->owner];
	const struct event_type *type = &walk->trace->recording->info.types.items[event->type];
	if (walk->trace->context_from_stacks && event->context == CONTEXT_UNKNOWN && type->system &&
	    type->has_stacks)
		event->context = CONTEXT_TASK;
	decoder_finish_stack(walk->decoder, event);
	walk->owner = NO_EVENT;
}

static void decode_stack_line(struct text_walk *walk, const struct trace_line *line)
{
	const uint32_t owner = pending_claim(&walk->pending, line);
	const bool is_user = line->kind == LINE_USER_STACK;

	if (owner == NO_EVENT || (is_user && !walk->decoder->request.user_frames))
		return;
	start_stack(walk, owner, true);
	if (is_user) {
		decoder_resume_stack(walk->decoder, &walk->decoder->events.items[owner]);
		start_user_frames(walk);
	}
	if (!span_is_empty(line->rest))
		add_frame(walk, line->rest);
}

static void name_task(struct text_walk *walk, uint64_t time, uint32_t tid, struct span comm)
{
	struct task_name *recent = &walk->recent_comms[tid % RECENT_COMMS];

	if (!tid || span_is_empty(comm))
		return;

	uint32_t name = intern_span(walk->decoder->names, comm);
	if (recent->tid != tid || recent->name != name)
		*decoder_add_event(walk->decoder) =
			task_event(EVENT_COMM, time, PID_UNKNOWN, tid, name);
	*recent = (struct task_name){ tid, name };
}

/* perf prints ":TID" for a task whose name it does not know. */
static bool is_placeholder(struct span comm)
{
	uint64_t number;

	return span_take(&comm, ":") && span_take_number(&comm, &number) && span_is_empty(comm);
}

static void name_tasks(struct text_walk *walk, const struct trace_line *line,
		       const struct text_fields *fields)
{
	if (walk->trace->dialect == DIALECT_PERF && !is_placeholder(line->comm))
		name_task(walk, line->time, line->tid, line->comm);
	if (fields->child) {
		*decoder_add_event(walk->decoder) =
			task_event(EVENT_FORK, line->time, PID_UNKNOWN, fields->child, line->tid);
		walk->recent_comms[fields->child % RECENT_COMMS].tid = 0;
	}
	for (size_t i = 0; i < COUNT_OF(fields->tasks); i++)
		name_task(walk, line->time,
			  fields->tasks[i].tid == TID_GONE ? line->tid : fields->tasks[i].tid,
			  fields->tasks[i].comm);
}

static void add_event(struct text_walk *walk, const struct keyed_type *keyed,
		      const struct trace_line *line, const struct text_fields *fields)
{
	const struct event_type *type = &keyed->text.type;
	struct event *event = decoder_add_event(walk->decoder);

	*event = (struct event){ .time = line->time,
				 .address = fields->address,
				 .tid = line->tid,
				 .pid = line->tid ? line->pid : 0,
				 .operand = (uint32_t)fields->operand,
				 .value = (int32_t)fields->value,
				 .cpu = line->cpu,
				 .type = keyed->index,
				 .kind = (uint8_t)type->kind,
				 .context = line->context };
	if (type->kind == EVENT_SCHED_SWITCH)
		event->tid = fields->tasks[0].tid;
	else if (line->tid == TID_GONE && type->system)
		event->tid = TID_GONE_ON_CPU + line->cpu;
	if (!walk->trace->recording->info.has_pids)
		event->pid = PID_UNKNOWN;
	if (!kind_is_in(type->kind, KINDS_WITH_ADDRESS | BIT(EVENT_SCHED_SWITCH)))
		event->period = max_u64(line->count, 1);
	if (kind_is_in(type->kind, KINDS_LOCKDEP))
		event->name = intern_span(walk->decoder->names, fields->name);
}

/* Returns the event's index in the decoder, or NO_EVENT if the event is not wanted. */
static uint32_t decode_fields(struct text_walk *walk, const struct keyed_type *keyed,
			      const struct trace_line *line)
{
	const struct text_type *text = &keyed->text;
	struct text_fields fields = { 0 };

	if (text->read && !text->read(text, line->rest, &fields)) {
		pending_forget_all(&walk->pending);
		return NO_EVENT;
	}
	if (keyed->index == TYPE_NONE)
		return NO_EVENT;
	name_tasks(walk, line, &fields);
	if (!decoder_wants(walk->decoder, text->type.kind))
		return NO_EVENT;
	add_event(walk, keyed, line, &fields);
	return (uint32_t)walk->decoder->events.count - 1;
}

static void decode_event_line(struct text_walk *walk, const struct trace_line *line)
{
	const struct text_trace *trace = walk->trace;
	const uint32_t id = walk->peeking ? 0 : text_type_id(trace, line);
	const struct keyed_type *keyed =
		id && id <= trace->types.count ? &trace->types.items[id - 1] : NULL;
	const uint32_t event = keyed ? decode_fields(walk, keyed, line) : NO_EVENT;
	const bool wants_stack =
		event != NO_EVENT && decoder_wants_stack(walk->decoder, keyed->text.type.kind);

	walk->has_changed |= id && !keyed;
	if (trace->dialect == DIALECT_FTRACE) {
		pending_add(&walk->pending, line, wants_stack ? event : NO_EVENT);
	} else if (wants_stack || (event != NO_EVENT && trace->context_from_stacks)) {
		start_stack(walk, event, wants_stack);
		if (has_bare_frame(&keyed->text, line))
			add_frame(walk, line->rest);
	}
}

static void decode_switch(struct text_walk *walk, const struct trace_line *line)
{
	struct event event = task_event(EVENT_TASK_SWITCH, line->time, PID_UNKNOWN, line->tid, 0);

	event.cpu = line->cpu;
	event.value = (int32_t)line->count;
	if (!walk->peeking && line->tid != TID_GONE &&
	    decoder_wants(walk->decoder, EVENT_TASK_SWITCH))
		*decoder_add_event(walk->decoder) = event;
}

static bool may_get_stack(const struct text_walk *walk, const struct pending_event *entry)
{
	if (entry->event == NO_EVENT)
		return false;

	const uint16_t index = walk->decoder->events.items[entry->event].type;
	const struct event_type *type = &walk->trace->recording->info.types.items[index];
	return (type->has_stacks && !entry->has_kernel_stack) ||
	       (type->has_user_stacks && walk->decoder->request.user_frames);
}

static bool any_may_get_stack(const struct text_walk *walk)
{
	vec_each(cpu, &walk->pending.cpus)
		for (size_t i = 0; cpu->epoch == walk->pending.epoch && i < cpu->count; i++)
			if (may_get_stack(walk, &cpu->items[i]))
				return true;
	return false;
}

static void walk_lines(struct text_walk *walk, struct line_reader *reader, uint64_t end)
{
	struct trace_line line;
	struct span text;

	for (uint64_t offset = reader->offset;
	     offset < end + PEEK_BYTES && line_reader_next(reader, &text);
	     offset = reader->offset) {
		text_parse_line(walk->trace, text, offset, &line);
		if (line.kind == LINE_FRAME && walk->owner != NO_EVENT)
			add_frame(walk, line.rest);
		if (line.kind == LINE_FRAME || line.kind == LINE_BLANK)
			continue;
		finish_stack(walk);
		walk->peeking = offset >= end;
		if (walk->peeking && !any_may_get_stack(walk))
			return;
		if (line.kind == LINE_EVENT)
			decode_event_line(walk, &line);
		else if (line.kind == LINE_KERNEL_STACK || line.kind == LINE_USER_STACK)
			decode_stack_line(walk, &line);
		else if (line.kind == LINE_SWITCH)
			decode_switch(walk, &line);
		else if (line.kind == LINE_LOSS)
			pending_forget(&walk->pending, line.cpu);
		else if (line.kind == LINE_UNREADABLE)
			pending_forget_all(&walk->pending);
	}
	finish_stack(walk);
}

struct error *text_decode(const struct recording *recording, const struct chunk *chunk,
			  struct decoder *decoder)
{
	struct text_walk walk = { recording->state, decoder, .owner = NO_EVENT };
	struct line_reader reader =
		line_reader_at(walk.trace, &decoder->read_buffer, chunk->start, chunk->size);

	walk_lines(&walk, &reader, chunk->start + chunk->size);
	vec_free(&walk.pending.cpus);
	TRY(line_reader_finish(&reader));
	return walk.has_changed ? recording_changed(recording) : NULL;
}

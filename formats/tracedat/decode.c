/*
 * The hot path of trace.dat: from the pages of a chunk to events.
 *
 * An event's stack is a later record of its own. Interrupts can put their events in between, so
 * each context has one event that a stack may still belong to.
 */
#include "formats/tracedat/page.h"

enum {
	CONTEXTS = CONTEXT_UNKNOWN,
	LOOKAHEAD_BLOCKS = 2,
	TRAMPOLINE_FRAME = 0x7fffffff,
};

struct decode_walk {
	const struct tracedat *file;
	const struct ring *ring;
	struct decoder *decoder;
	bool looking_ahead;		 /* past the chunk, for the stacks of its last events */
	unsigned pending;		 /* BIT(context) if an event there awaits its stack */
	size_t pending_events[CONTEXTS]; /* that event's index in decoder.events */
};

static void add_frames(const struct tracedat *file, const struct ring_entry *entry,
		       struct decoder *decoder)
{
	const struct record_kind *kind = entry->kind;
	const uint8_t *frame = entry->payload + kind->frames.offset;
	uint64_t depth =
		kind->frames.form ? (entry->size - kind->frames.offset) / file->long_size : 0;
	uint64_t end = file->long_size == 4 ? UINT32_MAX : UINT64_MAX;

	if (kind->depth.form)
		depth = min_u64(depth, field_number(kind->depth, entry->payload, file->swap));
	for (; depth; depth--, frame += file->long_size) {
		uint64_t address = file->long_size == 4 ? load_u32(frame, file->swap)
							: load_u64(frame, file->swap);

		if (address == end || !address)
			break;
		if (address != TRAMPOLINE_FRAME)
			decoder_add_frame(decoder, address);
	}
}

static void decode_stack(struct decode_walk *walk, struct ring_entry entry, enum context context)
{
	struct decoder *decoder = walk->decoder;
	struct event *event = &decoder->events.items[walk->pending_events[context]];
	bool is_user = entry.kind->role == USER_STACK;

	if (event->tid != payload_tid(&entry.kind->payload, entry.payload, walk->file->swap))
		return;
	if (!is_user || decoder->request.user_frames) {
		if (is_user) {
			decoder_resume_stack(decoder, event);
			decoder->frames[decoder->depth++] = STACK_USER_FRAMES;
		}
		add_frames(walk->file, &entry, decoder);
		decoder_finish_stack(decoder, event);
	}
	if (is_user || !decoder->request.user_frames)
		walk->pending &= ~(1U << context);
}

static ALWAYS_INLINE void decode_event(struct decode_walk *walk, const struct ring_entry *entry,
				       enum context context, bool swap)
{
	const struct record_kind *kind = entry->kind;
	struct decoder *decoder = walk->decoder;

	if (UNLIKELY(kind->names_tasks)) {
		struct cursor payload = cursor_over(entry->payload, entry->size, swap);

		payload_add_child(&kind->payload, payload, entry->time, decoder);
		payload_name_tasks(&kind->payload, payload, entry->time, decoder);
	}
	if (!payload_is_wanted(&kind->payload, decoder))
		return;

	struct event *event = decoder_add_event(decoder);
	*event = (struct event){ .time = entry->time,
				 .period = 1,
				 .pid = PID_UNKNOWN,
				 .cpu = walk->ring->cpu,
				 .type = kind->type };
	if (LIKELY(kind->fast.usable))
		fast_decode(&kind->fast, entry->payload, decoder, event);
	else
		payload_decode(&kind->payload, entry->payload, swap, decoder, event);
	/* Only the payload of raw_syscalls tells its kind. */
	if (UNLIKELY(!decoder_wants(decoder, event->kind))) {
		decoder->events.count--;
	} else if (decoder_wants_stack(decoder, event->kind)) {
		walk->pending_events[context] = decoder->events.count - 1;
		walk->pending |= 1U << context;
	}
}

static ALWAYS_INLINE void decode_page(struct decode_walk *walk, struct ring_page page, bool swap)
{
	uint64_t skipped = 0;
	struct ring_entry entry;

	if (page.follows_loss)
		walk->pending = 0;
	while (page_next(walk->file, &page, swap, &entry, &skipped)) {
		enum context context = payload_context(&entry.kind->payload, entry.payload);

		/* The next stack may belong to a damaged record that was skipped. */
		if (UNLIKELY(skipped))
			walk->pending = 0;
		skipped = 0;
		if (entry.kind->role != AN_EVENT) {
			if (walk->pending >> context & 1)
				decode_stack(walk, entry, context);
			continue;
		}
		/* Earlier events of this context, or of one nested in it, get no stack now. */
		walk->pending &= (1U << context) - 1;
		if (LIKELY(!walk->looking_ahead && entry.kind->buffer == walk->ring->buffer))
			decode_event(walk, &entry, context, swap);
	}
	if (page.damaged || skipped)
		walk->pending = 0;
}

static struct error *decode_block(struct decode_walk *walk, size_t index)
{
	struct decoder *decoder = walk->decoder;
	struct cursor pages;
	struct ring_page page;

	TRY(tracedat_read_block(walk->file, walk->ring, index, &decoder->read_buffer,
				&decoder->decompressor, &pages));
	if (pages.overrun)
		walk->pending = 0;
	while ((!walk->looking_ahead || walk->pending) &&
	       page_open(walk->file, walk->ring, &pages, &page)) {
		if (pages.swap)
			decode_page(walk, page, true);
		else
			decode_page(walk, page, false);
	}
	return NULL;
}

static bool may_still_get_stack(const struct decode_walk *walk)
{
	const struct recording_info *info = &walk->file->recording->info;

	for (unsigned context = 0; context < CONTEXTS; context++)
		if (walk->pending >> context & 1 &&
		    info->types
			    .items[walk->decoder->events.items[walk->pending_events[context]].type]
			    .has_stacks)
			return true;
	return false;
}

struct error *tracedat_decode(const struct recording *recording, const struct chunk *chunk,
			      struct decoder *decoder)
{
	const struct tracedat *file = recording->state;
	struct decode_walk walk = { file, &file->rings.items[chunk->part], .decoder = decoder };
	size_t block = (size_t)chunk->start, end = block + chunk->size;

	for (; block < end; block++)
		TRY(decode_block(&walk, block));
	walk.looking_ahead = true;
	end = (size_t)min_u64(end + LOOKAHEAD_BLOCKS, walk.ring->end_block);
	for (; block < end && may_still_get_stack(&walk); block++)
		TRY(decode_block(&walk, block));
	return NULL;
}

/* One thread's state for turning chunks into events. stream/pool.c owns the decoders. */
#pragma once

#include "base/intern.h"
#include "formats/input/source.h"
#include "formats/recording.h"

enum {
	MAX_FRAMES = 8192, /* more than a perf record can hold */
	RECENT_NAME_BITS = 11,
	RECENT_TASKS = 256,
	BATCHED_STACKS = 64,
	BATCHED_FRAMES = 1024,
};

typedef VEC(struct event) event_list;

typedef uint64_t word_pair __attribute__((vector_size(16), aligned(1), may_alias));

/* A cache entry for a lock name of up to 32 bytes, padded with zeros. */
struct recent_name {
	word_pair front, back;
	uint32_t id; /* 0: the entry is free */
};

/* A cache entry for a task's name, from a scheduler event in the chunk with this serial number. */
struct recent_task {
	uint64_t chunk;
	uint32_t tid;
	uint8_t comm[16];
};

enum name_verdict { NAME_WANTED, NAME_UNWANTED, NAME_NOT_ASKED };

struct decoder {
	struct event_request request;
	struct interner *names, *stacks;
	event_list events; /* of the current chunk, in the order of the file */

	VEC(uint8_t) name_verdicts; /* enum name_verdict, by name id */

	struct read_buffer read_buffer;
	struct decompressor decompressor;
	struct recent_name recent_names[1 << RECENT_NAME_BITS];
	struct recent_task recent_tasks[RECENT_TASKS]; /* by the low bits of the tid */
	uint64_t chunk; /* the current chunk's serial number, from 1 */

	/* The stack being built, in frame_space, which has room for a marker and its word. */
	uint64_t *frames;
	size_t depth;
	/* Finished stacks that wait to be interned, and the indexes of their events. */
	size_t batched;
	struct intern_request batch[BATCHED_STACKS];
	size_t batch_events[BATCHED_STACKS];
	uint64_t frame_space[BATCHED_FRAMES + MAX_FRAMES + 2];
};

/* Interns the batched stacks, and stores their ids in their events. */
void decoder_flush_stacks(struct decoder *decoder);

static inline bool decoder_wants(const struct decoder *decoder, unsigned kind)
{
	return decoder->request.kinds >> kind & 1;
}

static inline bool decoder_wants_stack(const struct decoder *decoder, unsigned kind)
{
	return decoder->request.stack_kinds >> kind & 1;
}

static inline bool is_of_unwanted_lock(const struct event_request *request,
				       const struct event *event)
{
	return UNLIKELY(request->addresses) && kind_is_in(event->kind, KINDS_CONTENTION) &&
	       !map_get(request->addresses, event->address, 0);
}

/* Whether an event is known to be dropped later, and so needs no stack. */
static inline bool decoder_will_drop(const struct decoder *decoder, const struct event *event)
{
	if (event->kind != EVENT_LOCK_ACQUIRE)
		return is_of_unwanted_lock(&decoder->request, event);
	return event->name < decoder->name_verdicts.count &&
	       decoder->name_verdicts.items[event->name] == NAME_UNWANTED;
}

/* The new event is not initialised, and the pointer is valid until the next call. */
static inline struct event *decoder_add_event(struct decoder *decoder)
{
	if (UNLIKELY(decoder->events.count == decoder->events.capacity))
		vec_reserve(&decoder->events, decoder->events.count + 1);
	return &decoder->events.items[decoder->events.count++];
}

/* EVENT_COMM with a name, or EVENT_FORK with the parent's tid. */
static inline struct event task_event(enum event_kind kind, uint64_t time, uint32_t pid,
				      uint32_t tid, uint32_t name_or_parent)
{
	return (struct event){ .time = time,
			       .tid = tid,
			       .pid = pid,
			       .name = name_or_parent,
			       .cpu = CPU_UNKNOWN,
			       .type = TYPE_NONE,
			       .kind = (uint8_t)kind,
			       .context = CONTEXT_UNKNOWN };
}

/* Interns a name from a fixed-size field, which may lack a NUL. */
static inline uint32_t intern_padded(struct interner *names, const uint8_t *bytes, size_t size)
{
	return intern(names, bytes, strnlen((const char *)bytes, size))->id;
}

/* Drops a frame that would read as one of the STACK_ markers. */
static inline void decoder_add_frame(struct decoder *decoder, uint64_t address)
{
	if (LIKELY(decoder->depth < MAX_FRAMES && address < STACK_USER_STATE))
		decoder->frames[decoder->depth++] = address;
}

/* Starts a stack with the kernel frames that the event already has, for user frames to follow. */
static inline void decoder_resume_stack(struct decoder *decoder, const struct event *event)
{
	decoder_flush_stacks(decoder);
	if (event->stack) {
		const struct interned *kernel = interned_by_id(decoder->stacks, event->stack);

		memcpy(decoder->frames, kernel->bytes, kernel->size);
		decoder->depth = kernel->size / sizeof(uint64_t);
	}
}

/* Queues the frames as the event's stack, which the next flush sets, and starts a new stack. */
static inline void decoder_finish_stack(struct decoder *decoder, const struct event *event)
{
	size_t depth = decoder->depth;

	decoder->depth = 0;
	if (depth && decoder->frames[depth - 1] == STACK_USER_FRAMES)
		depth--;
	if (!depth)
		return;
	decoder->batch[decoder->batched].bytes = decoder->frames;
	decoder->batch[decoder->batched].size = depth * sizeof(uint64_t);
	decoder->batch_events[decoder->batched++] = (size_t)(event - decoder->events.items);
	decoder->frames += depth;
	if (decoder->batched == BATCHED_STACKS ||
	    decoder->frames > decoder->frame_space + BATCHED_FRAMES)
		decoder_flush_stacks(decoder);
}

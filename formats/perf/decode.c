/* The hot path of perf.data: from the records of a chunk to events. */
#include "formats/perf/perf.h"

/* The word behind STACK_USER_STATE is the record's offset, under the number of its part. */
enum {
	OFFSET_BITS = 47
};

static void add_deferred_frames(const struct perf *perf, uint32_t tid, uint64_t cookie,
				struct decoder *decoder)
{
	const struct interned *chain = map_get(&perf->user_chains, tid, cookie);

	for (size_t at = 8; chain && at < chain->size; at += 8)
		decoder_add_frame(decoder, load_u64((const uint8_t *)chain->bytes + at, false));
}

/* `chain` starts at the marker that ends the kernel's frames. */
static void add_user_frames(const struct perf *perf, struct cursor chain, uint32_t tid,
			    struct decoder *decoder)
{
	bool in_user = false;

	decoder->frames[decoder->depth++] = STACK_USER_FRAMES;
	while (cursor_left(&chain)) {
		uint64_t word = cursor_u64(&chain);

		if (word == CHAIN_USER_DEFERRED)
			add_deferred_frames(perf, tid, cursor_u64(&chain), decoder);
		if (word >= CHAIN_LOWEST_MARKER)
			in_user = word == CHAIN_USER;
		else if (in_user && word)
			decoder_add_frame(decoder, word);
	}
}

static uint32_t sampled_tid(const struct attr *attr, struct record record)
{
	return attr->sample.tid ? load_u32(record.bytes + attr->sample.tid + 4, record.swap)
				: PID_UNKNOWN;
}

static bool has_user_state(const struct sample_tail *tail)
{
	return tail->registers.size && !tail->stack.overrun && tail->stack.size;
}

/* `rest` is the chain after the kernel's frames; `place` says where the record lies. */
static void add_user_part(const struct perf *perf, struct record record, struct sample sample,
			  struct cursor rest, uint64_t place, struct decoder *decoder)
{
	if (sample.attr->sample_type & SAMPLE_STACK_USER) {
		struct sample_tail tail = sample_read_tail(sample.attr, record, sample.tail);

		if (has_user_state(&tail)) {
			decoder->frames[decoder->depth++] = STACK_USER_STATE;
			decoder->frames[decoder->depth++] = place;
			return;
		}
	}
	add_user_frames(perf, rest, sampled_tid(sample.attr, record), decoder);
}

/* Of a tracepoint about locks, the ip would only say that it is that tracepoint. */
static void add_bare_ip(struct record record, const struct attr *attr, struct decoder *decoder)
{
	unsigned mode = record.misc & MISC_MODE_MASK;

	if (!attr->sample.ip || attr->payload.kind < EVENT_FUTEX_ENTER)
		return;
	if (mode == MISC_USER && decoder->request.user_frames)
		decoder->frames[decoder->depth++] = STACK_USER_FRAMES;
	else if (mode != MISC_KERNEL)
		return;
	decoder_add_frame(decoder, load_u64(record.bytes + attr->sample.ip, record.swap));
}

static ALWAYS_INLINE uint32_t decode_stack(const struct perf *perf, struct record record,
					   const struct sample *sample, uint64_t place,
					   struct decoder *decoder)
{
	size_t at = 0, depth = 0;

	/* A record is too small to hold more than MOST_FRAMES. */
	for (; at < sample->depth; at++) {
		uint64_t word = load_u64(sample->chain + 8 * at, record.swap);

		if (LIKELY(word < CHAIN_LOWEST_MARKER))
			decoder->frames[depth++] = word;
		else if (word != CHAIN_KERNEL)
			break;
	}
	decoder->depth = depth;
	if (UNLIKELY(decoder->request.user_frames && sample->chain))
		add_user_part(
			perf, record, *sample,
			cursor_over(sample->chain + 8 * at, 8 * (sample->depth - at), record.swap),
			place, decoder);
	else if (UNLIKELY(!sample->chain))
		add_bare_ip(record, sample->attr, decoder);
	return decoder_finish_stack(decoder);
}

static uint32_t decode_cgroup(const struct perf *perf, const struct attr *attr,
			      struct record record, size_t tail)
{
	const struct interned *path =
		map_get(&perf->cgroups, sample_read_tail(attr, record, tail).cgroup, 0);

	return path ? path->id : 0;
}

static ALWAYS_INLINE void decode_sample(const struct perf *perf, struct record record,
					const struct sample *sample, uint64_t place,
					struct decoder *decoder)
{
	const struct attr *attr = sample->attr;
	struct event *event = decoder_add_event(decoder);

	*event = (struct event){
		.time = sample->time,
		.period = attr->sample.period
				  ? load_u64(record.bytes + attr->sample.period, record.swap)
				  : attr->period,
		.pid = attr->sample.tid ? load_u32(record.bytes + attr->sample.tid, record.swap)
					: PID_UNKNOWN,
		.cpu = sample->cpu,
		.type = attr->event_type,
	};
	if (LIKELY(attr->payload.least_size && sample->payload)) {
		payload_decode(&attr->payload, sample->payload, record.swap, decoder, event);
	} else {
		event->kind = EVENT_OTHER;
		event->context = CONTEXT_UNKNOWN;
		event->tid = sampled_tid(attr, record);
	}
	if (decoder_wants_stack(decoder, attr->payload.kind))
		event->stack = decode_stack(perf, record, sample, place, decoder);
	if (UNLIKELY(attr->sample_type & SAMPLE_CGROUP))
		event->cgroup = decode_cgroup(perf, attr, record, sample->tail);
}

/* Those without a time were collected by the survey. */
static __attribute__((noinline)) void decode_task(const struct perf *perf, struct record record,
						  struct decoder *decoder)
{
	struct event event;

	if (record_task_event(&perf->attrs, record, decoder->names, &event) && event.time)
		*decoder_add_event(decoder) = event;
}

/* Returns false if the bytes are not the records that the survey saw. */
static ALWAYS_INLINE bool decode_records(const struct perf *perf, const struct chunk *chunk,
					 const uint8_t *bytes, bool swap, struct decoder *decoder)
{
	const struct attrs attrs = perf->attrs;
	const uint64_t place = (uint64_t)chunk->part << OFFSET_BITS | chunk->start;
	const size_t size = chunk->size;
	size_t at = 0;

	while (size - at >= RECORD_HEADER_SIZE) {
		struct record record = record_at(bytes + at, swap);
		struct sample sample;

		if (UNLIKELY(record.size < RECORD_HEADER_SIZE || record.size > size - at))
			return false;
		if (LIKELY(record.type == RECORD_SAMPLE)) {
			if (sample_read(&attrs, record, &sample) &&
			    decoder_wants(decoder, sample.attr->payload.kind))
				decode_sample(perf, record, &sample, place + at, decoder);
		} else if (record.type == RECORD_COMM || record.type == RECORD_FORK) {
			decode_task(perf, record, decoder);
		}
		at += record.size;
	}
	return at == size;
}

struct error *perf_decode(const struct recording *recording, const struct chunk *chunk,
			  struct decoder *decoder)
{
	const struct perf *perf = recording->state;
	const uint8_t *bytes;

	TRY(source_read(perf->parts.items[chunk->part]->source, &decoder->window, chunk->start,
			chunk->size, &bytes));

	bool intact = perf->swap ? decode_records(perf, chunk, bytes, true, decoder)
				 : decode_records(perf, chunk, bytes, false, decoder);
	return intact ? NULL : recording_changed(recording);
}

static bool read_user_state(const struct perf *perf, struct record record, struct user_state *state)
{
	struct sample sample;

	if (record.type != RECORD_SAMPLE || !sample_read(&perf->attrs, record, &sample))
		return false;

	struct sample_tail tail = sample_read_tail(sample.attr, record, sample.tail);
	*state = (struct user_state){ .present = sample.attr->user_registers,
				      .is_32_bit = tail.register_abi == 1,
				      .stack = tail.stack.data,
				      .stack_size = tail.stack.size };
	for (unsigned i = 0; i < COUNT_OF(state->registers); i++)
		if (state->present >> i & 1)
			state->registers[i] = cursor_u64(&tail.registers);
	return has_user_state(&tail);
}

bool perf_user_state(struct recording *recording, uint64_t word, struct user_state *state)
{
	struct perf *perf = recording->state;
	uint64_t offset = word % BIT(OFFSET_BITS);
	struct record record;

	if (word >> OFFSET_BITS >= perf->parts.count)
		return false;
	error_free(scanner_close(&perf->user_state, NULL));
	perf->user_state = scanner_over(perf->parts.items[word >> OFFSET_BITS]->source, offset,
					LARGEST_RECORD, perf->swap);
	return perf_scan_record(&perf->user_state, &record) && read_user_state(perf, record, state);
}

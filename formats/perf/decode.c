/* The hot path of perf.data: from the records of a chunk to events. */
#include "formats/perf/perf.h"

/* The word after STACK_USER_STATE holds the record's offset, and above it the part's index. */
enum { OFFSET_BITS = 47 };

/* `chain` starts at the marker that ends the kernel's frames. */
static void add_user_frames(const struct perf *perf, struct cursor chain, uint32_t tid,
			    struct decoder *decoder)
{
	bool in_user = false;

	decoder->frames[decoder->depth++] = STACK_USER_FRAMES;
	while (cursor_left(&chain)) {
		uint64_t word = cursor_u64(&chain);

		if (word == CHAIN_USER_DEFERRED) {
			const struct interned *deferred =
				map_get(&perf->user_chains, tid, cursor_u64(&chain));

			for (size_t at = 8; deferred && at < deferred->size; at += 8)
				decoder_add_frame(
					decoder,
					load_u64((const uint8_t *)deferred->bytes + at, false));
		}
		if (word >= CHAIN_LOWEST_MARKER)
			in_user = word == CHAIN_USER;
		else if (in_user && word)
			decoder_add_frame(decoder, word);
	}
}

static bool has_user_state(const struct sample_tail *tail)
{
	return tail->registers.size && !tail->stack.overrun && tail->stack.size;
}

/* Makes a stack of the ip alone. Not for kernel lock events, whose ip is only the tracepoint. */
static void add_bare_ip(struct record record, const struct attr *attr, struct decoder *decoder)
{
	unsigned mode = record.misc & MISC_MODE_MASK;

	if (!attr->sample.ip || kind_is_in(attr->payload.kind, KINDS_KERNEL_LOCK | KINDS_LOCK_CALL))
		return;
	if (mode == MISC_USER && decoder->request.user_frames)
		decoder->frames[decoder->depth++] = STACK_USER_FRAMES;
	else if (mode != MISC_KERNEL)
		return;
	decoder_add_frame(decoder, load_u64(record.bytes + attr->sample.ip, record.swap));
}

/* Starts a stack, and returns the words consumed. No record can overflow `frames`. */
static ALWAYS_INLINE size_t add_kernel_frames(const uint8_t *chain, size_t words, bool swap,
					      struct decoder *decoder)
{
	uint64_t *frames = decoder->frames;
	size_t at = 0, depth = 0;

	for (; at < words; at++) {
		uint64_t word = load_u64(chain + 8 * at, swap);

		if (LIKELY(word < CHAIN_LOWEST_MARKER))
			frames[depth++] = word;
		else if (word != CHAIN_KERNEL)
			break;
	}
	decoder->depth = depth;
	return at;
}

/* `place` locates the record, so that a copy of the user stack can be unwound later. */
static void add_stack(const struct perf *perf, struct record record,
		      const struct perf_sample *sample, uint64_t place, struct decoder *decoder)
{
	size_t taken = add_kernel_frames(sample->chain, sample->depth, record.swap, decoder);

	if (!sample->chain)
		add_bare_ip(record, sample->attr, decoder);
	if (!sample->chain || !decoder->request.user_frames)
		return;
	if (sample->attr->sample_type & SAMPLE_STACK_USER) {
		struct sample_tail tail = sample_read_tail(sample->attr, record, sample->tail);

		if (has_user_state(&tail)) {
			decoder->frames[decoder->depth++] = STACK_USER_STATE;
			decoder->frames[decoder->depth++] = place;
			return;
		}
	}
	add_user_frames(
		perf,
		cursor_over(sample->chain + 8 * taken, 8 * (sample->depth - taken), record.swap),
		sample_tid(sample->attr, record), decoder);
}

static ALWAYS_INLINE uint32_t cgroup_path(const struct perf *perf, uint64_t id)
{
	const struct interned *path = map_get(&perf->cgroups, id, 0);

	return path ? path->id : 0;
}

static uint32_t decode_cgroup(const struct perf *perf, const struct attr *attr,
			      struct record record, size_t tail)
{
	return cgroup_path(perf, sample_read_tail(attr, record, tail).cgroup);
}

static ALWAYS_INLINE uint32_t fast_cgroup(const struct perf *perf, const uint8_t *record,
					  size_t size, const struct fast_sample *sample)
{
	if (LIKELY(perf->attrs.fast.cgroup_follows_payload && sample->tail + 8 <= size))
		return cgroup_path(perf, load_u64(record + sample->tail, false));
	return decode_cgroup(perf, sample->attr, record_at(record, false), sample->tail);
}

static void decode_sample(const struct perf *perf, struct record record,
			  const struct perf_sample *sample, uint64_t place, struct decoder *decoder)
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
	if (attr->payload.min_size && sample->payload) {
		payload_decode(&attr->payload, sample->payload, record.swap, decoder, event);
		if (!event->pid && event->tid) /* a task outside the recorder's container */
			event->pid = PID_UNKNOWN;
	} else {
		event->kind = EVENT_OTHER;
		event->context = CONTEXT_UNKNOWN;
		event->tid = pid_namespace_host_tid(&perf->pid_namespace, sample_tid(attr, record));
	}
	if (!decoder_wants(decoder, event->kind)) { /* raw_syscalls, but not the wanted kind */
		decoder->events.count--;
		return;
	}
	if (decoder_wants_stack(decoder, event->kind)) {
		add_stack(perf, record, sample, place, decoder);
		decoder_finish_stack(decoder, event);
	}
	if (attr->sample_type & SAMPLE_CGROUP)
		event->cgroup = decode_cgroup(perf, attr, record, sample->tail);
}

/*
 * Whether an earlier event in this chunk gave the task the same name. Other chunks do not count, so
 * that the events do not depend on which thread decodes a chunk.
 */
static bool repeats_name(const struct named_task *task, const uint8_t *payload, bool swap,
			 struct decoder *decoder)
{
	uint32_t tid = (uint32_t)field_number(task->tid, payload, swap);
	struct recent_task *recent = &decoder->recent_tasks[tid % RECENT_TASKS];
	const uint8_t *comm = payload + task->comm.offset;

	if (!task->tid.form || task->comm.form != FIELD_ARRAY ||
	    task->comm.size != sizeof(recent->comm))
		return !task->comm.form;
	if (recent->chunk == decoder->chunk && recent->tid == tid &&
	    !memcmp(recent->comm, comm, sizeof(recent->comm)))
		return true;
	*recent = (struct recent_task){ .chunk = decoder->chunk, .tid = tid };
	memcpy(recent->comm, comm, sizeof(recent->comm));
	return false;
}

/* Takes task names from scheduler events: by COMM records, a new kworker would stay "kthreadd". */
static void name_tasks(struct record record, const struct perf_sample *sample,
		       struct decoder *decoder)
{
	size_t size = (size_t)(record.bytes + sample->tail - sample->payload);
	const struct payload_layout *layout = &sample->attr->payload;
	bool has_new_name = false;

	for (size_t i = 0; i < COUNT_OF(layout->tasks); i++)
		has_new_name |=
			!repeats_name(&layout->tasks[i], sample->payload, record.swap, decoder);
	if (has_new_name)
		payload_name_tasks(layout, cursor_over(sample->payload, size, record.swap),
				   sample->time, decoder);
}

static void decode_switch(const struct perf *perf, struct record record, struct decoder *decoder)
{
	const struct sideband sideband = record_sideband(&perf->attrs, record);
	struct event event =
		task_event(EVENT_TASK_SWITCH, sideband.time, PID_UNKNOWN, sideband.tid, 0);

	if (!sideband.time || sideband.tid == PID_UNKNOWN)
		return;
	event.cpu = sideband.cpu;
	if (record.misc & MISC_SWITCH_OUT)
		event.value = record.misc & MISC_SWITCH_PREEMPTED ? SWITCH_PREEMPTED : SWITCH_OUT;
	pid_namespace_translate(&perf->pid_namespace, &event);
	*decoder_add_event(decoder) = event;
}

/* COMM and FORK records without a time are skipped: the indexer has put them in `untimed`. */
static void decode_record(const struct perf *perf, struct record record, uint64_t place,
			  struct decoder *decoder)
{
	struct perf_sample sample;
	struct event event;

	if (record.type == RECORD_SAMPLE) {
		if (!sample_read(&perf->attrs, record, &sample))
			return;
		if (payload_names_tasks(&sample.attr->payload))
			name_tasks(record, &sample, decoder);
		if (payload_is_wanted(&sample.attr->payload, decoder))
			decode_sample(perf, record, &sample, place, decoder);
	} else if (record_is_switch(record) && decoder_wants(decoder, EVENT_TASK_SWITCH)) {
		decode_switch(perf, record, decoder);
	} else if (record.type == RECORD_COMM || record.type == RECORD_FORK) {
		if (record_task_event(&perf->attrs, record, decoder->names, &event) && event.time) {
			pid_namespace_translate(&perf->pid_namespace, &event);
			*decoder_add_event(decoder) = event;
		}
	}
}

static ALWAYS_INLINE void add_fast_stack(const struct perf *perf, const uint8_t *chain,
					 size_t words, struct decoder *decoder,
					 const struct event *event)
{
	size_t taken = add_kernel_frames(chain, words, false, decoder);

	if (decoder->request.user_frames && taken < words)
		add_user_frames(perf, cursor_over(chain + 8 * taken, 8 * (words - taken), false),
				event->tid, decoder);
	decoder_finish_stack(decoder, event);
}

/* The hot loop: decodes samples by the fast path, and returns the first record that it cannot. */
static __attribute__((noinline)) const uint8_t *decode_run(const struct perf *perf,
							   const uint8_t *next, const uint8_t *end,
							   struct decoder *decoder)
{
	const struct fast_sample_layout fast = perf->attrs.fast;
	const uint64_t stack_kinds = fast.has_chains ? decoder->request.stack_kinds : 0;
	event_list *events = &decoder->events;

	vec_reserve(events, events->count + (size_t)(end - next) / (fast.at.size + 16U) + 1);

	struct event *event = events->items + events->count;
	while (end - next >= RECORD_HEADER_SIZE) {
		struct record record = record_at(next, false);
		struct fast_sample sample;

		if (UNLIKELY(record.type != RECORD_SAMPLE || record.size > end - next ||
			     !fast_sample_read(&fast, next, record.size, &sample)))
			break;

		const struct fast_layout *layout = &sample.attr->fast;
		if (decoder_wants(decoder, layout->kind)) {
			event->time = sample.time;
			event->pid = load_u32(next + fast.at.tid, false);
			event->cpu = sample.cpu;
			event->type = sample.attr->event_type;
			event->stack = 0;
			event->cgroup =
				fast.has_cgroup ? fast_cgroup(perf, next, record.size, &sample) : 0;
			fast_decode(layout, sample.payload, decoder, event);
			if (stack_kinds >> layout->kind & 1 && !decoder_will_drop(decoder, event))
				add_fast_stack(perf, fast_sample_chain(&fast, next), sample.depth,
					       decoder, event);
			event++;
		}
		next += record.size;
	}
	events->count = (size_t)(event - events->items);
	return next;
}

struct error *perf_decode(const struct recording *recording, const struct chunk *chunk,
			  struct decoder *decoder)
{
	const struct perf *perf = recording->state;
	const uint64_t place = (uint64_t)chunk->part << OFFSET_BITS | chunk->start;
	/* Only the slow path notes where a copy of the user stack lies. */
	const bool by_runs = perf->attrs.fast.attrs.count &&
			     !(decoder->request.user_frames && perf->attrs.fast.has_user_stacks);
	const uint8_t *bytes;

	TRY(source_read(perf->parts.items[chunk->part]->source, &decoder->read_buffer, chunk->start,
			chunk->size, &bytes));
	for (const uint8_t *next = bytes, *end = bytes + chunk->size; next < end;) {
		if (by_runs && (next = decode_run(perf, next, end, decoder)) == end)
			break;
		if (end - next < RECORD_HEADER_SIZE)
			return recording_changed(recording);

		struct record record = record_at(next, perf->swap);
		if (!record_is_plausible(record) || record.size > end - next)
			return recording_changed(recording);
		decode_record(perf, record, place + (uint64_t)(next - bytes), decoder);
		next += record.size;
	}
	return NULL;
}

bool perf_user_state(struct recording *recording, uint64_t word, struct user_state *state)
{
	struct perf *perf = recording->state;
	uint64_t offset = word % BIT(OFFSET_BITS);
	struct record record;
	struct perf_sample sample;

	if (word >> OFFSET_BITS >= perf->parts.count)
		return false;
	error_free(scanner_close(&perf->user_state, NULL));
	perf->user_state = scanner_over(perf->parts.items[word >> OFFSET_BITS]->source, offset,
					MAX_RECORD_BYTES, perf->swap);
	if (!perf_scan_record(&perf->user_state, &record) || record.type != RECORD_SAMPLE ||
	    !sample_read(&perf->attrs, record, &sample))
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

/*
 * The threads that decode chunks. Each thread also filters and sorts the events of its chunk, which
 * spares the single merging thread that work.
 */
#include <pthread.h>

#include "base/vec.h"
#include "formats/stream/pool.h"

enum {
	DIGIT_BITS = 9, /* of the radix sort */
	RADIX = 1 << DIGIT_BITS,
	CHUNKS_AHEAD_PER_JOB = 8,
	CHUNKS_PER_THREAD = 4, /* with fewer, starting a thread costs more than it saves */
};

struct decoded_chunk {
	bool ready;
	event_list events;
	struct error *error;
};

struct decode_worker {
	struct pool *pool;
	pthread_t thread;
	uint64_t unwanted;   /* acquisitions that drop_unwanted() dropped */
	VEC(uint32_t) order; /* scratch space for the radix sort */
	event_list sorted;
	struct decoder decoder;
};

struct pool {
	const struct recording *recording;
	struct event_request request;
	const struct chunk **queue;
	size_t count;
	struct decode_worker *workers; /* the first runs on the consumer's thread */
	size_t worker_count, threads;

	pthread_mutex_t lock; /* guards the members below */
	pthread_cond_t has_room, has_result;
	size_t taken, claimed;	       /* indexes into the queue */
	struct decoded_chunk *results; /* a ring, by index in the queue */
	size_t ring_size;
	VEC(event_list) spare;
	bool stopping;
};

/*
 * A stable sort for events that are nearly in order. Gives up, and returns false, after moving more
 * than `count` events; events of equal time are still in order then.
 */
static bool sort_by_insertion(struct event *events, size_t count)
{
	size_t moves = 0;

	for (size_t i = 1; i < count; i++) {
		if (LIKELY(events[i].time >= events[i - 1].time))
			continue;
		if (moves > count)
			return false;

		struct event late = events[i];
		size_t index = i;
		for (; index && events[index - 1].time > late.time; index--)
			events[index] = events[index - 1];
		events[index] = late;
		moves += i - index;
	}
	return true;
}

static size_t digit_of(const struct event *event, uint64_t earliest, unsigned shift)
{
	return (event->time - earliest) >> shift & (RADIX - 1);
}

static void order_by_digit(const event_list *events, uint64_t earliest, unsigned shift,
			   const uint32_t *from, uint32_t *to)
{
	uint32_t starts[RADIX + 1] = { 0 };

	vec_each(event, events)
		starts[digit_of(event, earliest, shift) + 1]++;
	for (size_t digit = 1; digit < RADIX; digit++)
		starts[digit] += starts[digit - 1];
	for (size_t i = 0; i < events->count; i++)
		to[starts[digit_of(&events->items[from[i]], earliest, shift)]++] = from[i];
}

/* A stable sort for chunks that interleave CPUs, where comparisons would mispredict branches. */
static void sort_by_radix(struct decode_worker *worker, event_list *events)
{
	uint64_t earliest = UINT64_MAX, latest = 0;
	size_t count = events->count;

	vec_reserve(&worker->order, 2 * count);
	uint32_t *order = worker->order.items, *spare = order + count;
	for (size_t i = 0; i < count; i++) {
		earliest = min_u64(earliest, events->items[i].time);
		latest = max_u64(latest, events->items[i].time);
		order[i] = (uint32_t)i;
	}
	for (unsigned shift = 0; shift < 64 && (latest - earliest) >> shift; shift += DIGIT_BITS) {
		uint32_t *from = order;

		order_by_digit(events, earliest, shift, from, spare);
		order = spare;
		spare = from;
	}

	event_list unsorted = *events;
	*events = worker->sorted;
	vec_reserve(events, count + 1);
	for (events->count = 0; events->count < count; events->count++)
		events->items[events->count] = unsorted.items[order[events->count]];
	worker->sorted = unsorted;
}

static void set_verdict(struct decoder *decoder, uint32_t name, uint8_t verdict)
{
	while (decoder->name_verdicts.count <= name)
		vec_push(&decoder->name_verdicts, NAME_NOT_ASKED);
	decoder->name_verdicts.items[name] = verdict;
}

static COLD unsigned classify_name(struct decoder *decoder, uint32_t name)
{
	bool unwanted = name && decoder->request.is_unwanted(interned_text(decoder->names, name));

	set_verdict(decoder, name, unwanted ? NAME_UNWANTED : NAME_WANTED);
	return decoder->name_verdicts.items[name];
}

/*
 * Drops the lockdep events of unwanted names, which can be nearly half of a recording, and returns
 * how many were acquisitions. Wanted and unwanted events alternate at random, so the loop does not
 * branch on the verdict.
 */
static uint64_t drop_unwanted(struct decoder *decoder)
{
	struct event *kept = decoder->events.items;
	uint64_t acquisitions = 0;

	if (!decoder->request.is_unwanted || !kept)
		return 0;
	for (const struct event *event = kept, *end = kept + decoder->events.count; event < end;
	     event++) {
		uint32_t name = kind_is_in(event->kind, KINDS_LOCKDEP) ? event->name : 0;
		unsigned verdict = name < decoder->name_verdicts.count
					   ? decoder->name_verdicts.items[name]
					   : NAME_NOT_ASKED;

		if (UNLIKELY(verdict == NAME_NOT_ASKED))
			verdict = classify_name(decoder, name);
		acquisitions += verdict & (event->kind == EVENT_LOCK_ACQUIRE);
		*kept = *event;
		kept += verdict == NAME_WANTED;
	}
	decoder->events.count = (size_t)(kept - decoder->events.items);
	return acquisitions;
}

/* The skipped period that contains a time, or NULL. */
static const struct gap *skip_at(const struct event_request *request, uint64_t time)
{
	const struct gap *skips = request->skips;
	size_t next = count_up_to(skips, request->skip_count, sizeof(*skips),
				  offsetof(struct gap, to), time);

	return next < request->skip_count && skips[next].from < time ? &skips[next] : NULL;
}

static bool is_skipped(const struct event_request *request, const struct chunk *chunk)
{
	const struct gap *skip = skip_at(request, chunk->first_time);

	return skip && chunk->last_time < skip->to;
}

/* Also trims a partly skipped chunk, so that the events do not depend on where chunks are cut. */
static void drop_skipped(const struct event_request *request, event_list *events)
{
	size_t kept = 0;

	vec_each(event, events)
		if (event->kind == EVENT_COMM || event->kind == EVENT_FORK ||
		    !(is_of_unwanted_lock(request, event) || skip_at(request, event->time)))
			events->items[kept++] = *event;
	events->count = kept;
}

void decoder_flush_stacks(struct decoder *decoder)
{
	if (!decoder->batched)
		return;
	intern_batch(decoder->stacks, decoder->batch, decoder->batched);
	for (size_t i = 0; i < decoder->batched; i++)
		decoder->events.items[decoder->batch_events[i]].stack = decoder->batch[i].id;
	decoder->batched = 0;
	decoder->frames = decoder->frame_space;
}

static struct error *decode(struct decode_worker *worker, const struct chunk *chunk)
{
	const struct recording *recording = worker->pool->recording;
	const struct event_request *request = &worker->pool->request;
	event_list *events = &worker->decoder.events;

	events->count = 0;
	worker->decoder.chunk++;
	worker->decoder.request.kinds = is_skipped(request, chunk) ? 0 : request->kinds;

	struct error *error = recording->container->decode(recording, chunk, &worker->decoder);
	decoder_flush_stacks(&worker->decoder);
	TRY(error);
	worker->unwanted += drop_unwanted(&worker->decoder);
	if (request->skip_count || request->addresses)
		drop_skipped(request, events);
	if (!sort_by_insertion(events->items, events->count))
		sort_by_radix(worker, events);
	if (events->count && (events->items[0].time < chunk->first_time ||
			      vec_last(events)->time > chunk->last_time))
		return recording_changed(recording);
	vec_reserve(events, events->count + 2);
	events->items[events->count].time = events->items[events->count + 1].time = UINT64_MAX;
	return NULL;
}

static bool can_claim(const struct pool *pool)
{
	return pool->claimed < pool->count && pool->claimed - pool->taken < pool->ring_size;
}

/* Called with pool->lock held, and drops it while decoding. */
static void decode_next(struct decode_worker *worker)
{
	struct pool *pool = worker->pool;
	size_t index = pool->claimed++;

	worker->decoder.events =
		pool->spare.count ? pool->spare.items[--pool->spare.count] : (event_list){ 0 };
	pthread_mutex_unlock(&pool->lock);

	struct error *error = decode(worker, pool->queue[index]);
	pthread_mutex_lock(&pool->lock);
	pool->results[index % pool->ring_size] =
		(struct decoded_chunk){ true, worker->decoder.events, error };
	if (index == pool->taken)
		pthread_cond_signal(&pool->has_result);
}

static void *work(void *argument)
{
	struct decode_worker *worker = argument;
	struct pool *pool = worker->pool;

	pthread_mutex_lock(&pool->lock);
	while (!pool->stopping && pool->claimed < pool->count) {
		if (can_claim(pool))
			decode_next(worker);
		else
			pthread_cond_wait(&pool->has_room, &pool->lock);
	}
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

const struct chunk *pool_next_chunk(const struct pool *pool)
{
	return pool->taken < pool->count ? pool->queue[pool->taken] : NULL;
}

struct error *pool_take(struct pool *pool, event_list *events)
{
	struct decoded_chunk *slot = &pool->results[pool->taken % pool->ring_size];

	pthread_mutex_lock(&pool->lock);
	while (!slot->ready) {
		if (can_claim(pool))
			decode_next(&pool->workers[0]);
		else
			pthread_cond_wait(&pool->has_result, &pool->lock);
	}

	struct decoded_chunk result = *slot;
	*slot = (struct decoded_chunk){ 0 };
	pool->taken++;
	/* Waking a thread is expensive, so workers sleep until half of the ring is free. */
	if (pool->claimed - pool->taken <= pool->ring_size / 2)
		pthread_cond_broadcast(&pool->has_room);
	pthread_mutex_unlock(&pool->lock);

	*events = result.events;
	progress_report(&pool->recording->options.progress, "analysing", pool->taken, pool->count);
	return result.error;
}

uint64_t pool_unwanted(const struct pool *pool)
{
	uint64_t count = 0;

	for (size_t i = 0; i < pool->worker_count; i++)
		count += pool->workers[i].unwanted;
	return count;
}

void pool_recycle(struct pool *pool, event_list events)
{
	pthread_mutex_lock(&pool->lock);
	vec_push(&pool->spare, events);
	pthread_mutex_unlock(&pool->lock);
}

static int compare_chunks(const void *left, const void *right)
{
	const struct chunk *a = *(const struct chunk *const *)left;
	const struct chunk *b = *(const struct chunk *const *)right;

	return a->first_time != b->first_time ? compare_u64(a->first_time, b->first_time)
					      : (a > b) - (a < b);
}

struct pool *pool_create(const struct recording *recording, const struct event_request *request)
{
	struct pool *pool = NEW(struct pool);

	pool->recording = recording;
	pool->request = *request;
	pool->queue = mem_alloc(recording->chunks.count, sizeof(*pool->queue));
	vec_each(chunk, &recording->chunks)
		if (!chunk->lacks_task_events || !is_skipped(request, chunk))
			pool->queue[pool->count++] = chunk;
	qsort(pool->queue, pool->count, sizeof(*pool->queue), compare_chunks);

	pool->worker_count =
		(size_t)min_u64(recording->options.jobs, 1 + pool->count / CHUNKS_PER_THREAD);
	pool->ring_size = pool->worker_count * CHUNKS_AHEAD_PER_JOB;
	pool->results = mem_alloc(pool->ring_size, sizeof(*pool->results));
	pthread_mutex_init(&pool->lock, NULL);
	pthread_cond_init(&pool->has_room, NULL);
	pthread_cond_init(&pool->has_result, NULL);
	pool->workers = mem_alloc(pool->worker_count, sizeof(*pool->workers));
	for (size_t i = 0; i < pool->worker_count; i++) {
		struct decode_worker *worker = &pool->workers[i];

		worker->pool = pool;
		worker->decoder.request = *request;
		worker->decoder.names = recording->info.names;
		worker->decoder.stacks = recording->info.stacks;
		worker->decoder.frames = worker->decoder.frame_space;
		vec_each(name, &recording->info.contended_names)
			set_verdict(&worker->decoder, *name, NAME_WANTED);
		/* If a thread cannot be started, the others do its share. */
		if (i == pool->threads + 1 &&
		    pthread_create(&worker->thread, NULL, work, worker) == 0)
			pool->threads++;
	}
	return pool;
}

void pool_destroy(struct pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	pool->stopping = true;
	pthread_cond_broadcast(&pool->has_room);
	pthread_mutex_unlock(&pool->lock);
	for (size_t i = 0; i < pool->worker_count; i++) {
		struct decode_worker *worker = &pool->workers[i];

		if (i && i <= pool->threads)
			pthread_join(worker->thread, NULL);
		vec_free(&worker->order);
		vec_free(&worker->sorted);
		vec_free(&worker->decoder.name_verdicts);
		read_buffer_free(&worker->decoder.read_buffer);
		decompressor_free(&worker->decoder.decompressor);
	}
	free(pool->workers);
	for (size_t i = 0; i < pool->ring_size; i++) {
		vec_free(&pool->results[i].events);
		error_free(pool->results[i].error);
	}
	vec_each(events, &pool->spare)
		vec_free(events);
	vec_free(&pool->spare);
	pthread_mutex_destroy(&pool->lock);
	pthread_cond_destroy(&pool->has_room);
	pthread_cond_destroy(&pool->has_result);
	free(pool->results);
	free(pool->queue);
	free(pool);
}

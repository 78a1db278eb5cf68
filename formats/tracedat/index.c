/*
 * Reads all pages once, in parallel, for the time span of each chunk, the losses and the event
 * counts. Then chooses the buffers to read, and describes them in recording_info.
 */
#include "base/parallel.h"
#include "formats/tracedat/page.h"

/* A loss of events, bounded by the last event before it and the first event after it. */
struct loss {
	uint64_t after_time; /* 0 if its chunk has no event before it */
	uint64_t until_time; /* UINT64_MAX if its chunk has none after it */
	uint64_t count;	     /* 0 if it is not known */
	bool by_damage;
};

struct chunk_stats {
	VEC(struct loss) losses;
	uint64_t records, bad_records;
	struct error *error;
};

struct type_stats {
	uint64_t count;
	bool has_stacks, has_user_stacks;
	bool in_kernel; /* a probe that fired in the kernel */
};

enum {
	NO_BUFFER = MAX_BUFFERS,
	MAX_SILENT_TYPES = 200,
	CHUNKS_PER_BATCH = 2048,
	CHUNKS_PER_THREAD = 4, /* with fewer, starting a thread costs more than it saves */
};

struct index_thread {
	struct read_buffer read_buffer;
	struct decompressor decompressor;
	struct type_stats *types[MAX_BUFFERS]; /* for each buffer that it met, all types */
};

struct tracedat_indexer {
	struct tracedat *file;
	struct chunk_stats *chunks;
	struct type_stats *types;		 /* for each buffer, all types */
	struct interner *contended[MAX_BUFFERS]; /* the names in each buffer's lock_contended */
	struct index_thread threads[MAX_JOBS];
	size_t first_chunk; /* of the current batch */
};

/* The state while one chunk is indexed. */
struct index_walk {
	const struct tracedat *file;
	struct chunk *chunk;
	struct chunk_stats *stats;
	struct type_stats *types;
	struct interner *contended;
	/* By context: the event whose stack may follow. */
	struct type_stats *last_type[CONTEXT_UNKNOWN];
	size_t open_losses; /* index of the first loss that no event has followed */
};

static void add_loss(struct index_walk *walk, uint64_t count, bool by_damage)
{
	vec_push(&walk->stats->losses, { walk->chunk->last_time, UINT64_MAX, count, by_damage });
}

static ALWAYS_INLINE void index_page(struct index_walk *walk, struct ring_page page, bool swap)
{
	uint64_t first = walk->chunk->first_time, last = walk->chunk->last_time;
	uint64_t page_first = UINT64_MAX, records = 0;
	struct ring_entry entry;

	while (page_next(walk->file, &page, swap, &entry, &walk->stats->bad_records)) {
		struct type_stats **type =
			&walk->last_type[payload_context(&entry.kind->payload, entry.payload)];

		records++;
		if (entry.kind->role == AN_EVENT) {
			*type = &walk->types[entry.kind->type];
			(*type)->count++;
			if (UNLIKELY(entry.kind->payload.kind == EVENT_LOCK_CONTENDED))
				payload_intern_name(&entry.kind->payload, entry.payload, swap,
						    walk->contended);
			if (UNLIKELY(entry.kind->payload.probe.action))
				(*type)->in_kernel = payload_probe_is_in_kernel(
					&entry.kind->payload, entry.payload, swap);
			page_first = min_u64(page_first, entry.time);
			last = max_u64(last, entry.time);
		} else if (*type && entry.kind->role == KERNEL_STACK) {
			(*type)->has_stacks = true;
		} else if (*type) {
			(*type)->has_user_stacks = true;
		}
	}
	walk->chunk->first_time = min_u64(first, page_first);
	walk->chunk->last_time = last;
	walk->stats->records += records;
	while (page_first != UINT64_MAX && walk->open_losses < walk->stats->losses.count)
		walk->stats->losses.items[walk->open_losses++].until_time = page_first;
	if (page.damaged)
		add_loss(walk, 0, true);
}

static void index_block(struct index_walk *walk, const struct ring *ring, struct cursor pages)
{
	struct ring_page page;

	if (pages.overrun)
		add_loss(walk, 0, true);
	while (page_open(walk->file, ring, &pages, &page)) {
		if (page.follows_loss)
			add_loss(walk, page.lost, false);
		if (pages.swap)
			index_page(walk, page, true);
		else
			index_page(walk, page, false);
	}
}

static void index_chunk(void *context, size_t index, unsigned job)
{
	struct tracedat_indexer *indexer = context;
	const struct tracedat *file = indexer->file;
	struct index_thread *thread = &indexer->threads[job];
	struct chunk chunk = file->recording->chunks.items[indexer->first_chunk + index];
	struct chunk_stats stats = { 0 };
	const struct ring *ring = &file->rings.items[chunk.part];

	if (!thread->types[ring->buffer])
		thread->types[ring->buffer] =
			mem_alloc(file->recording->info.types.count, sizeof(struct type_stats));

	struct index_walk walk = { file, &chunk, &stats, .types = thread->types[ring->buffer],
				   .contended = indexer->contended[ring->buffer] };
	chunk.first_time = UINT64_MAX;
	for (size_t i = 0; i < chunk.size && !stats.error; i++) {
		struct cursor pages;

		stats.error =
			tracedat_read_block(file, ring, (size_t)chunk.start + i,
					    &thread->read_buffer, &thread->decompressor, &pages);
		if (!stats.error)
			index_block(&walk, ring, pages);
	}
	file->recording->chunks.items[indexer->first_chunk + index] = chunk;
	indexer->chunks[indexer->first_chunk + index] = stats;
}

static void collect_types(struct tracedat_indexer *indexer, size_t buffer)
{
	size_t count = indexer->file->recording->info.types.count;
	struct type_stats *sums = indexer->types + buffer * count;

	for (size_t job = 0; job < MAX_JOBS; job++) {
		struct type_stats *found = indexer->threads[job].types[buffer];

		for (size_t i = 0; found && i < count; i++) {
			sums[i].count += found[i].count;
			sums[i].in_kernel |= found[i].in_kernel;
			sums[i].has_stacks |= found[i].has_stacks;
			sums[i].has_user_stacks |= found[i].has_user_stacks;
		}
		free(found);
	}
}

static void index_all(struct tracedat_indexer *indexer)
{
	const struct tracedat *file = indexer->file;
	const struct recording *recording = file->recording;

	while (indexer->first_chunk < recording->chunks.count) {
		const size_t count = (size_t)min_u64(recording->chunks.count - indexer->first_chunk,
						     CHUNKS_PER_BATCH);

		parallel_for(
			(unsigned)min_u64(recording->options.jobs, 1 + count / CHUNKS_PER_THREAD),
			count, index_chunk, indexer);
		indexer->first_chunk += count;
		progress_report(&recording->options.progress, "reading", indexer->first_chunk,
				recording->chunks.count);
	}
	for (size_t buffer = 0; buffer < file->buffers.count; buffer++)
		collect_types(indexer, buffer);
}

static const char *const clocks_in_ns[] = { "local",	"global", "perf", "mono",
					    "mono_raw", "boot",	  "tai",  NULL };

/* Buffers are ranked by their number of lock events, then of all events. */
struct buffer_rank {
	uint16_t buffer;
	uint64_t lock_events, events;
};

static int compare_ranks(const void *left, const void *right)
{
	const struct buffer_rank *a = left, *b = right;

	if (a->lock_events != b->lock_events)
		return compare_u64(b->lock_events, a->lock_events);
	return a->events != b->events ? compare_u64(b->events, a->events)
				      : compare_u64(a->buffer, b->buffer);
}

static void warn_of_buffer(struct tracedat *file, size_t index, const char *problem)
{
	const char *name = file->buffers.items[index].name;

	strlist_add(&file->recording->info.warnings, "the %s%s%s %s",
		    *name ? "instance '" : "top-level buffer", name, *name ? "'" : "", problem);
}

/* Takes from a buffer the event types that no better buffer has. Returns whether there were any. */
static bool take_buffer(struct tracedat *file, const struct type_stats *found, uint16_t buffer)
{
	bool taken = false, repeated = false;

	vec_each(kind, &file->kinds) {
		if (kind->role != AN_EVENT || !found[kind->type].count)
			continue;

		struct event_type *type = &file->recording->info.types.items[kind->type];
		repeated = repeated || type->count;
		if (type->count)
			continue;
		kind->buffer = buffer;
		type->count = found[kind->type].count;
		type->has_user_stacks = found[kind->type].has_user_stacks;
		type->has_stacks = found[kind->type].has_stacks || type->has_user_stacks;
		type->probe.kernel |= found[kind->type].in_kernel;
		type->enabled = taken = true;
	}
	if (repeated)
		warn_of_buffer(
			file, buffer,
			"recorded events that another buffer has too; its own were left out");
	return taken;
}

/* The best buffer sets the clock and the boot. Other buffers add the event types that it lacks. */
static void choose_buffers(struct tracedat *file, const struct type_stats *types, bool *taken)
{
	struct recording_info *info = &file->recording->info;
	struct buffer_rank ranks[MAX_BUFFERS];

	for (size_t buffer = 0; buffer < file->buffers.count; buffer++) {
		const struct type_stats *found = types + buffer * info->types.count;

		ranks[buffer] = (struct buffer_rank){ .buffer = (uint16_t)buffer };
		for (size_t i = 0; i < info->types.count; i++) {
			ranks[buffer].events += found[i].count;
			if (kind_is_in(info->types.items[i].kind, KINDS_ANY_LOCK))
				ranks[buffer].lock_events += found[i].count;
		}
	}
	qsort(ranks, file->buffers.count, sizeof(*ranks), compare_ranks);

	const uint16_t best = ranks[0].buffer;
	const bool from_last_boot = tracedat_is_from_last_boot(file, best);
	info->clock = file->buffers.items[best].clock;
	info->silent_cpus = file->buffers.items[best].silent_cpus;
	if (from_last_boot) {
		info->machine.anchor_name = "_text";
		info->machine.anchor_address = file->last_boot_text;
		recording_add_variant(file->recording, "from the boot before");
	}
	for (const struct buffer_rank *rank = ranks; rank < ranks + file->buffers.count; rank++) {
		const uint16_t buffer = rank->buffer;
		const struct type_stats *found = types + buffer * info->types.count;
		const bool same_clock = text_equal(file->buffers.items[buffer].clock, info->clock);

		if (same_clock && tracedat_is_from_last_boot(file, buffer) == from_last_boot)
			taken[buffer] = take_buffer(file, found, buffer) || buffer == best;
		else if (rank->events)
			warn_of_buffer(file, buffer,
				       same_clock ? "is from another boot, and was left out"
						  : "has another clock, and was left out");
	}
}

struct ring_losses {
	uint64_t first_time, last_time; /* of the events so far */
	uint64_t counted, uncounted;
	uint64_t records;
	size_t open_gaps; /* the first gap that no event has followed */
};

static void add_chunk_losses(struct recording *recording, const struct ring *ring,
			     const struct chunk *chunk, const struct chunk_stats *stats,
			     struct ring_losses *sum)
{
	struct recording_info *info = &recording->info;

	while (chunk->first_time != UINT64_MAX && sum->open_gaps < info->gaps.count)
		info->gaps.items[sum->open_gaps++].to = chunk->first_time;
	vec_each(loss, &stats->losses) {
		vec_push(&info->gaps, { max_u64(loss->after_time, sum->last_time), loss->until_time,
					ring->cpu });
		if (loss->until_time != UINT64_MAX)
			sum->open_gaps = info->gaps.count;
		/* The partial last page of a truncated ring does not count as a loss. */
		if (loss->by_damage && (!ring->cut_short || loss->until_time != UINT64_MAX))
			info->bad_records++;
		else if (loss->by_damage)
			continue;
		sum->counted = add_u64(sum->counted, loss->count);
		sum->uncounted += !loss->count;
	}
	sum->first_time = min_u64(sum->first_time, chunk->first_time);
	sum->last_time = max_u64(sum->last_time, chunk->last_time);
	sum->records += stats->records + stats->bad_records;
	info->bad_records += stats->bad_records;
}

/* Page flags and the kernel's statistics count the same overwritten events; the larger wins. */
static void add_ring_losses(struct recording *recording, const struct ring *ring,
			    const struct chunk_stats *stats, size_t first, size_t end)
{
	struct recording_info *info = &recording->info;
	struct ring_losses sum = { .first_time = UINT64_MAX, .open_gaps = info->gaps.count };

	for (size_t i = first; i < end; i++)
		add_chunk_losses(recording, ring, &recording->chunks.items[i], &stats[i], &sum);

	uint64_t marked = add_u64(sum.counted, sum.uncounted);
	info->lost_events = add_u64(info->lost_events,
				    add_u64(max_u64(marked, ring->overwritten), ring->dropped));
	if (ring->overwritten && !marked)
		vec_push(&info->gaps, { 0, sum.first_time, ring->cpu });
	/* A full buffer that may not overwrite drops the newest events. */
	if (first < end && (ring->cut_short || ring->dropped))
		vec_push(&info->gaps, { sum.last_time, UINT64_MAX, ring->cpu });
	/* `trace-cmd record -m` discards the oldest pages, which only the statistics show. */
	if (!ring->cut_short && !marked && ring->read - ring->read / 100 > sum.records) {
		vec_push(&info->gaps, { 0, sum.first_time, ring->cpu });
		strlist_add(&info->warnings,
			    "the file has fewer events than the kernel recorded, as after "
			    "`trace-cmd record -m` or `trace-cmd split`, so the CPUs may "
			    "begin at different times");
	}
}

static void keep_chunks(struct tracedat *file, const bool *taken)
{
	struct recording_info *info = &file->recording->info;
	chunk_list *chunks = &file->recording->chunks;
	size_t kept = 0;

	vec_each(chunk, chunks) {
		const struct ring *ring = &file->rings.items[chunk->part];

		if (!taken[ring->buffer] || chunk->first_time == UINT64_MAX)
			continue;
		info->first_time =
			kept ? min_u64(info->first_time, chunk->first_time) : chunk->first_time;
		info->end_time = info->last_time = max_u64(info->last_time, chunk->last_time);
		info->cpus = (unsigned)max_u64(info->cpus, ring->cpu + 1U);
		vec_extend(&info->cpu_last_times, ring->cpu + 1U);
		info->cpu_last_times.items[ring->cpu] =
			max_u64(info->cpu_last_times.items[ring->cpu], chunk->last_time);
		chunks->items[kept++] = *chunk;
	}
	chunks->count = kept;
}

/*
 * `trace-cmd record` saves the formats of the events that it enabled, but `trace-cmd extract` saves
 * all of the kernel's. So with hundreds of silent types, a format does not prove that its event was
 * enabled.
 */
static void mark_maybe_enabled(struct recording_info *info)
{
	size_t silent = 0;

	vec_each(type, &info->types)
		silent += type->enabled && !type->count;
	vec_each(type, &info->types)
		type->maybe_enabled = silent > MAX_SILENT_TYPES && type->enabled && !type->count;
}

/* Chooses the buffers to read, drops the chunks of the others, and fills in recording_info. */
static void fill_info(const struct tracedat_indexer *indexer)
{
	struct tracedat *file = indexer->file;
	struct recording_info *info = &file->recording->info;
	const chunk_list *chunks = &file->recording->chunks;
	bool taken[MAX_BUFFERS] = { false };

	vec_each(kind, &file->kinds)
		kind->buffer = NO_BUFFER;
	if (file->buffers.count)
		choose_buffers(file, indexer->types, taken);
	/* A file that names no clock predates trace clocks, and is in nanoseconds. */
	info->clock_in_ns = !info->clock || file->conversion.multiplier ||
			    text_matches_any(clocks_in_ns, info->clock);
	for (size_t i = 0, end = 0; i < file->rings.count && end < chunks->count; i++) {
		const struct ring *ring = &file->rings.items[i];
		const size_t first = end;

		while (end < chunks->count && chunks->items[end].part == i)
			end++;
		if (taken[ring->buffer])
			add_ring_losses(file->recording, ring, indexer->chunks, first, end);
	}
	keep_chunks(file, taken);
	mark_maybe_enabled(info);
	vec_each(kind, &file->kinds)
		if (kind->payload.kind == EVENT_LOCK_CONTENDED && kind->buffer != NO_BUFFER)
			recording_add_contended(file->recording, indexer->contended[kind->buffer]);
	info->has_cpus = true;
	if (file->buffers.count > 1)
		recording_add_variant(file->recording, "instances");
}

struct error *tracedat_index(struct tracedat *file)
{
	const size_t chunks = file->recording->chunks.count;
	AUTO_FREE struct tracedat_indexer *indexer = NEW(struct tracedat_indexer);
	AUTO_FREE struct chunk_stats *stats = indexer->chunks = mem_alloc(chunks, sizeof(*stats));
	AUTO_FREE struct type_stats *types = indexer->types =
		mem_alloc(file->buffers.count * file->recording->info.types.count, sizeof(*types));
	struct error *error = NULL;

	indexer->file = file;
	for (size_t i = 0; i < file->buffers.count; i++)
		indexer->contended[i] = interner_create();
	index_all(indexer);
	fill_info(indexer);
	for (size_t i = chunks; i--;) {
		vec_free(&stats[i].losses);
		if (stats[i].error) {
			error_free(error);
			error = stats[i].error;
		}
	}
	for (size_t job = 0; job < MAX_JOBS; job++) {
		read_buffer_free(&indexer->threads[job].read_buffer);
		decompressor_free(&indexer->threads[job].decompressor);
	}
	for (size_t i = 0; i < file->buffers.count; i++)
		interner_destroy(indexer->contended[i]);
	return error;
}

/*
 * Reads all records once, to cut them into chunks, count the samples and apply the sideband
 * records. A part is divided into slices. A batch of slices is indexed in parallel, and the results
 * are then added up in file order.
 *
 * Records have no sync marker, so each slice but the first of a batch must guess where its first
 * record starts. A slice therefore writes only to itself, and its results count only if the slice
 * before it ends exactly at that guess.
 */
#include "base/parallel.h"
#include "formats/perf/perf.h"

enum {
	SLICE_BYTES = 4 << 20,
	SLICES_PER_BATCH = 128,
	/* Slices keep copies of sideband records, which are most of the recording of a build. */
	MAX_COPIED_BYTES = 8 << 20,
	/* A chunk ends early where another CPU's run begins, unless it would be tiny. */
	MIN_CHUNK_BYTES = 16 << 10,
	RECORDS_TO_RESYNC = 8,
	GUESS_BYTES = 16 << 10,
};

/* A record that is copied, to be applied later in file order. */
struct kept_record {
	uint64_t offset;
	size_t copy_at;	      /* in `copies` */
	uint64_t last_on_cpu; /* the time of the slice's last sample on its CPU before it, or 0 */
};

struct perf_slice {
	const struct perf *perf;
	uint32_t part;
	uint64_t from, to; /* the slice has the records that start in this range */

	uint64_t start, end; /* of its first record, and after its last whole one */
	bool stuck;	     /* the bytes at `end` are not a whole record */
	bool compressed;     /* indexing stopped at a compressed record */
	struct error *error;

	chunk_list chunks;
	VEC(struct attr_stats) stats; /* by attr */
	struct interner *contended;   /* the lock names in its lock_contended samples */
	struct sample_times times;
	uint64_t bad_records;
	bool has_switch_records;
	struct pid_namespace pid_namespace;
	VEC(struct kept_record) kept;
	byte_list copies;
};

/* Whether the indexer must apply this record, rather than only step over it. */
static bool is_kept(const struct perf *perf, struct record record, uint64_t time)
{
	switch (record.type) {
	case RECORD_MMAP:
	case RECORD_MMAP2:
		return perf->user_frames || (record.misc & MISC_MODE_MASK) == MISC_KERNEL;
	case RECORD_COMM:
		return perf->user_frames || !time || record.misc & MISC_COMM_EXEC;
	case RECORD_FORK:
		return perf->user_frames || !time;
	case RECORD_CALLCHAIN_DEFERRED:
		return perf->user_frames;
	case RECORD_EXIT:
	case RECORD_LOST:
	case RECORD_LOST_SAMPLES:
	case RECORD_THROTTLE:
	case RECORD_UNTHROTTLE:
	case RECORD_KSYMBOL:
	case RECORD_CGROUP:
	case RECORD_ID_INDEX:
	case RECORD_THREAD_MAP:
	case RECORD_CPU_MAP:
		return true;
	default:
		return is_header_record(record.type);
	}
}

static void extend_time_span(struct chunk *chunk, uint64_t time)
{
	chunk->first_time = min_u64(chunk->first_time, time);
	chunk->last_time = max_u64(chunk->last_time, time);
}

/* Indexes a record other than a sample. Returns the time of its task event, or 0. */
static uint64_t index_other(struct perf_slice *slice, struct record record, uint64_t offset)
{
	struct sideband sideband = { .cpu = CPU_UNKNOWN };

	if (record.type < RECORD_ATTR)
		sideband = record_sideband(&slice->perf->attrs, record);
	slice->times.latest_record = max_u64(slice->times.latest_record, sideband.time);
	if (record.type == RECORD_FINISHED_ROUND) {
		slice->times.rounds++;
		slice->times.round_times[1] = slice->times.round_times[0];
		slice->times.round_times[0] = slice->times.latest;
	}
	if (is_kept(slice->perf, record, sideband.time)) {
		vec_push(&slice->kept, { offset, slice->copies.count,
					 last_time_on(&slice->times, slot_of_cpu(sideband.cpu)) });
		bytes_append(&slice->copies, record.bytes, record.size);
	}
	slice->has_switch_records |= record_is_switch(record) && sideband.time;
	return record.type == RECORD_COMM || record.type == RECORD_FORK || record_is_switch(record)
		       ? sideband.time
		       : 0;
}

/* `own_tid` is the tid in perf's namespace: 0 for a task outside it, all ones for a dying task. */
static void pid_namespace_note(struct pid_namespace *pids, uint32_t own_tid, uint32_t host_tid)
{
	if (own_tid == host_tid || own_tid == PID_UNKNOWN)
		return;
	pids->differing++;
	map_put_number(&pids->host_tids, own_tid, host_tid);
}

static void count_sample(struct perf_slice *slice, struct record record,
			 const struct perf_sample *sample)
{
	const struct attr *attr = sample->attr;
	size_t slot = slot_of_cpu(sample->cpu);

	slice->stats.items[attr->index].samples++;
	if (attr->payload.probe.action &&
	    payload_probe_is_in_kernel(&attr->payload, sample->payload, record.swap))
		slice->stats.items[attr->index].in_kernel = true;
	if (attr->payload.kind == EVENT_LOCK_CONTENDED)
		payload_intern_name(&attr->payload, sample->payload, record.swap, slice->contended);
	if (kind_is_in(attr->payload.kind, KINDS_WITH_BOTH_TIDS))
		pid_namespace_note(&slice->pid_namespace, sample_tid(attr, record),
				   payload_tid(&attr->payload, sample->payload, record.swap));
	if (!sample->time)
		return;
	vec_extend(&slice->times.cpus, slot + 1);

	struct cpu_times *cpu = &slice->times.cpus.items[slot];
	if (sample->time < cpu->earliest || !cpu->last)
		cpu->earliest = sample->time;
	cpu->last = sample->time;
	cpu->latest = max_u64(cpu->latest, sample->time);
	slice->times.latest = max_u64(slice->times.latest, sample->time);
}

static bool ends_chunk(uint32_t type)
{
	return type == RECORD_AUXTRACE || type == RECORD_TRACING_DATA ||
	       type == RECORD_COMPRESSED || type == RECORD_COMPRESSED2;
}

/* Handles a record that no chunk may contain: a compressed one, or one with an attachment. */
static void index_outside_chunk(struct perf_slice *slice, struct record record)
{
	const struct perf_part *part = slice->perf->parts.items[slice->part];
	uint64_t size = add_u64(record.size, record_attachment_size(record));

	if (record.type == RECORD_COMPRESSED || record.type == RECORD_COMPRESSED2) {
		slice->compressed = slice->stuck = true;
	} else if (size > part->end - slice->end) {
		slice->stuck = true;
	} else {
		index_other(slice, record, slice->end);
		slice->end += size;
	}
}

/* Records are indexed if they start within `starts` bytes and end within `size`. */
struct slice_bytes {
	const uint8_t *bytes;
	size_t starts, size;
	size_t at;
};

static bool next_record(const struct slice_bytes *buffer, bool swap, struct record *record)
{
	if (buffer->at >= buffer->starts || buffer->size - buffer->at < RECORD_HEADER_SIZE)
		return false;
	*record = record_at(buffer->bytes + buffer->at, swap);
	return record_is_plausible(*record) && record->size <= buffer->size - buffer->at;
}

/*
 * The hot loop: counts the fast-path samples after `first`, while they stay on its CPU and in time
 * order. Such a run needs its times noted only once, at its end.
 */
static __attribute__((noinline)) void index_run(struct perf_slice *slice,
						struct slice_bytes *buffer,
						const struct perf_sample *first,
						struct chunk *chunk)
{
	const struct fast_sample_layout fast = slice->perf->attrs.fast;
	const uint8_t *next = buffer->bytes + buffer->at, *end = buffer->bytes + buffer->size;
	const uint8_t *stop =
		buffer->bytes + min_u64(buffer->starts, buffer->size - RECORD_HEADER_SIZE);
	const uint16_t cpu = first->cpu;
	struct attr_stats *stats = slice->stats.items;
	uint64_t time = first->time;

	while (next < stop) {
		struct record record = record_at(next, false);
		struct fast_sample sample;

		if (UNLIKELY(record.type != RECORD_SAMPLE || record.size > end - next ||
			     !fast_sample_read(&fast, next, record.size, &sample) ||
			     sample.cpu != cpu || sample.time < time))
			break;
		stats[sample.attr->index].samples++;
		if (UNLIKELY(sample.attr->fast.kind == EVENT_LOCK_CONTENDED))
			payload_intern_name(&sample.attr->payload, sample.payload, false,
					    slice->contended);
		time = sample.time;
		next += record.size;
	}
	buffer->at = (size_t)(next - buffer->bytes);

	struct cpu_times *times = &slice->times.cpus.items[slot_of_cpu(cpu)];
	times->last = time;
	times->latest = max_u64(times->latest, time);
	slice->times.latest = max_u64(slice->times.latest, time);
	extend_time_span(chunk, time);
}

/* Indexes the records of one chunk. Returns whether there were any. */
static bool index_chunk(struct perf_slice *slice, struct slice_bytes *buffer)
{
	struct chunk chunk = { .first_time = UINT64_MAX,
			       .start = slice->end,
			       .part = slice->part,
			       .lacks_task_events = true };
	const size_t start = buffer->at;
	struct record record;
	struct perf_sample sample;

	while (next_record(buffer, slice->perf->swap, &record) && !ends_chunk(record.type)) {
		size_t taken = buffer->at - start;
		bool is_sample = record.type == RECORD_SAMPLE;

		if (!is_sample) {
			uint64_t time = index_other(slice, record, chunk.start + taken);

			if (time)
				extend_time_span(&chunk, time);
			chunk.lacks_task_events &= !time;
		} else if (!sample_read(&slice->perf->attrs, record, &sample)) {
			slice->bad_records++;
			is_sample = false;
		} else if (sample.time < chunk.first_time && taken >= MIN_CHUNK_BYTES) {
			break;
		} else {
			extend_time_span(&chunk, sample.time);
			count_sample(slice, record, &sample);
			chunk.lacks_task_events &= !payload_names_tasks(&sample.attr->payload);
		}
		buffer->at += record.size;
		if (is_sample && sample.time && sample.attr->fast.usable)
			index_run(slice, buffer, &sample, &chunk);
	}
	chunk.size = (uint32_t)(buffer->at - start);
	if (chunk.first_time != UINT64_MAX)
		vec_push(&slice->chunks, chunk);
	slice->end += chunk.size;
	return chunk.size;
}

/* The buffer is large enough for any record, so the slice is stuck if no record is whole. */
static void index_buffer(struct perf_slice *slice, const uint8_t *bytes, size_t size)
{
	const uint64_t start = slice->end;
	struct slice_bytes buffer = { bytes, (size_t)min_u64(size, slice->to - start), size, 0 };
	struct record record;

	while (index_chunk(slice, &buffer))
		continue;
	if (next_record(&buffer, slice->perf->swap, &record))
		index_outside_chunk(slice, record);
	slice->stuck = slice->stuck || slice->end == start;
}

/* Discards the slice's results, and keeps its range. */
static void slice_clear(struct perf_slice *slice)
{
	error_free(slice->error);
	interner_destroy(slice->contended);
	vec_free(&slice->chunks);
	vec_free(&slice->stats);
	vec_free(&slice->times.cpus);
	vec_free(&slice->kept);
	vec_free(&slice->copies);
	map_free(&slice->pid_namespace.host_tids);
	*slice = (struct perf_slice){ slice->perf, slice->part, slice->from, .to = slice->to };
}

static void slice_index_from(struct perf_slice *slice, uint64_t start,
			     struct read_buffer *read_buffer)
{
	const struct perf_part *part = slice->perf->parts.items[slice->part];

	slice_clear(slice);
	slice->contended = interner_create();
	vec_extend(&slice->stats, slice->perf->attrs.all.count);
	slice->start = slice->end = start;
	while (slice->end < slice->to && !slice->stuck && !slice->error) {
		uint64_t wanted = min_u64(CHUNK_BYTES, slice->to - slice->end + MAX_RECORD_BYTES);
		size_t size = (size_t)min_u64(wanted, part->end - slice->end);
		const uint8_t *bytes;

		slice->error = source_read(part->source, read_buffer, slice->end, size, &bytes);
		if (!slice->error)
			index_buffer(slice, bytes, size);
	}
}

static bool look_like_records(const struct perf *perf, const uint8_t *bytes, size_t size)
{
	size_t at = 0;

	for (int seen = 0; seen < RECORDS_TO_RESYNC; seen++) {
		if (at + RECORD_HEADER_SIZE > size)
			return false;

		struct record record = record_at(bytes + at, perf->swap);
		if (!record_is_plausible(record) || !record.type || record.type > UINT8_MAX)
			return false;
		at += record.size;
	}
	return true;
}

static void slice_index_by_guess(struct perf_slice *slice, struct read_buffer *read_buffer)
{
	const struct perf_part *part = slice->perf->parts.items[slice->part];
	const uint64_t widest = (RECORDS_TO_RESYNC + UINT64_C(1)) * MAX_RECORD_BYTES;

	/* Records with a copy of the user stack are large, and need a wider window. */
	for (uint64_t wanted = GUESS_BYTES; wanted < 2 * widest; wanted *= 6) {
		size_t size = (size_t)min_u64(wanted, part->end - slice->from);
		const uint8_t *bytes;
		struct error *error =
			source_read(part->source, read_buffer, slice->from, size, &bytes);

		error_free(error); /* the error recurs when the slice is indexed again */
		for (size_t at = 0; !error && at < min_u64(size, MAX_RECORD_BYTES); at++) {
			if (look_like_records(slice->perf, bytes + at, size - at)) {
				slice_index_from(slice, slice->from + at, read_buffer);
				return;
			}
		}
	}
	slice->start = UINT64_MAX;
}

struct perf_indexer {
	struct perf *perf;
	struct perf_slice slices[SLICES_PER_BATCH];
	struct read_buffer read_buffers[MAX_JOBS];
	/* How far the current part has been indexed. */
	struct part_progress {
		uint32_t part;
		uint64_t position;
		uint64_t header_read_until;
		bool stuck;
	} at;
	uint64_t bytes_done, bytes_in_all;

	VEC(struct attr_stats) stats;
	struct losses losses;
};

static struct error *prepare(struct perf *perf)
{
	struct recording *recording = perf->recording;
	bool has_futex_events = false;

	TRY(error_wrap(attrs_prepare(&perf->attrs, &recording->tracepoints,
				     &recording->options.probes, perf->swap),
		       "%s", recording->source.path));
	vec_each(attr, &perf->attrs.all)
		if (payload_is_own_futex_entry(&(*attr)->payload))
			has_futex_events = true;
	perf->user_frames = recording->options.user_frames;
	vec_each(attr, &perf->attrs.all) {
		if (!has_futex_events)
			payload_find_futex_calls(&(*attr)->payload, recording->info.machine.arch);
		perf->user_frames |= kind_is_in((*attr)->payload.kind, KINDS_USER_LOCK) ||
				     attr_samples_cpu_time(*attr);
	}
	return NULL;
}

static struct record kept_record(const struct perf_slice *slice, const struct kept_record *kept)
{
	return record_at(slice->copies.items + kept->copy_at, slice->perf->swap);
}

/*
 * A pipe-mode file can describe events after its first records. Applies the new descriptions, and
 * sets `changed` if the slice must be indexed again.
 */
static struct error *read_late_header(struct perf_indexer *indexer, const struct perf_slice *slice,
				      bool *changed)
{
	struct perf *perf = indexer->perf;
	size_t known = perf->attrs.all.count + perf->recording->tracepoints.all.count;

	vec_each(kept, &slice->kept) {
		struct record record = kept_record(slice, kept);

		if (kept->offset < indexer->at.header_read_until || !is_header_record(record.type))
			continue;
		TRY(perf_read_header_record(perf, perf->parts.items[slice->part], kept->offset,
					    record));
		indexer->at.header_read_until = kept->offset + 1;
	}
	*changed = perf->attrs.all.count + perf->recording->tracepoints.all.count != known;
	return *changed ? prepare(perf) : NULL;
}

/* ID_INDEX gives the CPU of each event id. */
static void read_id_index(struct perf_indexer *indexer, struct cursor body)
{
	for (uint64_t left = cursor_u64(&body); left && cursor_left(&body) >= 32; left--) {
		uint64_t id = cursor_u64(&body);
		const struct attr *attr = attrs_find(&indexer->perf->attrs, id);

		cursor_u64(&body); /* the ring buffer */
		uint64_t cpu = cursor_u64(&body);
		cursor_u64(&body); /* the thread */
		if (cpu >= MAX_CPUS)
			continue;
		map_put_number(&indexer->losses.cpu_of_id, id, slot_of_cpu((uint16_t)cpu));
		/* Newer versions of perf open the dummy event on all CPUs, even with -C. */
		if (attr && !attr_is_dummy(attr))
			map_put_number(&indexer->perf->opened_cpus, cpu, 0);
	}
}

static void add_slice(struct perf_indexer *indexer, const struct perf_slice *slice)
{
	struct perf *perf = indexer->perf;
	struct recording *recording = perf->recording;

	vec_each(kept, &slice->kept) {
		struct record record = kept_record(slice, kept);

		losses_read_record(&indexer->losses, perf, record, kept->last_on_cpu);
		if (record.type == RECORD_ID_INDEX)
			read_id_index(indexer, record_body(record));
		else if (record.type == RECORD_CPU_MAP)
			perf_read_cpu_map(perf, record_body(record));
		recording->info.bad_records += !perf_read_sideband(perf, record);
	}
	losses_add_times(&indexer->losses, &slice->times);
	recording_add_contended(recording, slice->contended);
	map_each(slot, &slice->pid_namespace.host_tids)
		map_put(&perf->pid_namespace.host_tids, slot->a, slot->b, slot->value);
	perf->pid_namespace.differing += slice->pid_namespace.differing;
	vec_each(chunk, &slice->chunks)
		vec_push(&recording->chunks, *chunk);
	vec_extend(&indexer->stats, slice->stats.count);
	for (size_t i = 0; i < slice->stats.count; i++) {
		indexer->stats.items[i].samples += slice->stats.items[i].samples;
		indexer->stats.items[i].in_kernel |= slice->stats.items[i].in_kernel;
	}
	recording->info.bad_records += slice->bad_records;
	recording->info.has_switch_records |= slice->has_switch_records;
}

static void index_slice(void *context, size_t index, unsigned job)
{
	struct perf_indexer *indexer = context;

	if (index == 0)
		slice_index_from(&indexer->slices[0], indexer->at.position,
				 &indexer->read_buffers[job]);
	else
		slice_index_by_guess(&indexer->slices[index], &indexer->read_buffers[job]);
}

static size_t index_batch(struct perf_indexer *indexer, size_t max)
{
	const struct perf_part *part = indexer->perf->parts.items[indexer->at.part];
	size_t count = 0;

	for (uint64_t from = indexer->at.position; from < part->end && count < max;
	     from += SLICE_BYTES) {
		struct perf_slice *slice = &indexer->slices[count++];

		slice->perf = indexer->perf;
		slice->part = indexer->at.part;
		slice->from = from;
		slice->to = min_u64(from + SLICE_BYTES, part->end);
	}
	parallel_for(indexer->perf->recording->options.jobs, count, index_slice, indexer);
	return count;
}

/* Decompresses the rest of the part into a new part, where indexing goes on. */
static struct error *decompress_rest(struct perf_indexer *indexer)
{
	struct perf *perf = indexer->perf;
	struct perf_part *part = perf->parts.items[indexer->at.part];
	struct perf_part *rest = NEW(struct perf_part);

	*rest = (struct perf_part){ .source = part->source,
				    .start = indexer->at.position,
				    .end = part->end,
				    .cut_short = part->cut_short };
	part->end = indexer->at.position;
	vec_push(&perf->parts, rest);
	indexer->bytes_in_all -= rest->end - rest->start;
	TRY(perf_decompress_part(perf, rest));
	indexer->bytes_in_all += rest->end - rest->start;
	indexer->at =
		(struct part_progress){ (uint32_t)perf->parts.count - 1, .position = rest->start };
	return NULL;
}

/* Adds a batch's slices in order, until damage, compression or a new header voids the rest. */
static struct error *add_batch(struct perf_indexer *indexer, size_t count)
{
	for (struct perf_slice *slice = indexer->slices; slice < indexer->slices + count; slice++) {
		bool changed;

		if (slice->start != indexer->at.position)
			slice_index_from(slice, indexer->at.position, &indexer->read_buffers[0]);

		struct error *error = slice->error;
		slice->error = NULL;
		TRY(error);
		if (slice->compressed && indexer->perf->parts.items[indexer->at.part]->source !=
						 &indexer->perf->decompressed)
			return decompress_rest(indexer);
		TRY(read_late_header(indexer, slice, &changed));
		if (changed)
			return NULL;
		add_slice(indexer, slice);
		indexer->bytes_done += slice->end - slice->start;
		indexer->at.position = slice->end;
		indexer->at.stuck = slice->stuck;
		if (indexer->at.stuck)
			return NULL;
	}
	return NULL;
}

static struct error *index_part(struct perf_indexer *indexer, uint32_t index)
{
	struct perf *perf = indexer->perf;
	struct part_progress *at = &indexer->at;

	*at = (struct part_progress){ index, .position = perf->parts.items[index]->start };
	/* The first batch is one slice, since late header records can change the layouts. */
	for (size_t max = 1; !at->stuck && at->position < perf->parts.items[at->part]->end;) {
		const uint64_t start = at->position;

		TRY(add_batch(indexer, index_batch(indexer, max)));

		const size_t fitting = MAX_COPIED_BYTES / (indexer->slices[0].copies.count + 1);
		max = (size_t)min_u64(min_u64(max * 16, SLICES_PER_BATCH), max_u64(fitting, 2));
		max = at->position > start ? max : 1;
		progress_report(&perf->recording->options.progress, "reading", indexer->bytes_done,
				indexer->bytes_in_all);
	}
	return perf_end_part(perf, perf->parts.items[at->part], at->position);
}

static void indexer_destroy(struct perf_indexer **pointer)
{
	struct perf_indexer *indexer = *pointer;

	for (size_t i = 0; i < SLICES_PER_BATCH; i++)
		slice_clear(&indexer->slices[i]);
	for (size_t i = 0; i < MAX_JOBS; i++)
		read_buffer_free(&indexer->read_buffers[i]);
	vec_free(&indexer->stats);
	losses_free(&indexer->losses);
	free(indexer);
}

static void note_piece_times(struct perf_piece *piece, const chunk_list *chunks, size_t first)
{
	for (size_t i = first; i < chunks->count; i++) {
		const struct chunk *chunk = &chunks->items[i];

		if (!piece->first_time || chunk->first_time < piece->first_time)
			piece->first_time = chunk->first_time;
		piece->last_time = max_u64(piece->last_time, chunk->last_time);
	}
}

static struct error *finish_run(struct perf *perf, size_t files)
{
	struct perf_run *run = &perf->run;
	const bool tracks_command = perf->command_pid && any_attr_has_flag(&perf->attrs, FLAG_COMM);

	run->opened_cpus = perf->opened_cpus.count;
	run->no_inherit = !any_attr_has_flag(&perf->attrs, FLAG_INHERIT);
	run->lacks_exec = tracks_command && !perf->command_began;
	run->lacks_exit = tracks_command && !run->has_exit;
	perf->recording->info.knows_filters = true;

	/* `perf record --threads` writes a file for each CPU, however many threads it has. */
	const uint64_t cpus = perf_count_cpus(run);
	if (perf->has_data_files && files - 1 < (cpus ? cpus : perf->recording->info.cpus))
		recording_truncate(perf->recording, "the folder lacks the file data.%zu",
				   files - 1);
	perf_find_missing_pieces(perf);
	return perf_find_coverage(perf->recording, run);
}

struct error *perf_index(struct perf *perf)
{
	CLEANUP(indexer_destroy) struct perf_indexer *indexer = NEW(struct perf_indexer);
	size_t files = perf->parts.count;

	indexer->perf = perf;
	TRY(prepare(perf));
	/* Fail early if truncation took the formats. In pipe mode they may still follow. */
	if (perf->recording->info.truncated && !perf->is_pipe)
		TRY(perf_check_formats(perf));
	vec_each(part, &perf->parts)
		indexer->bytes_in_all += (*part)->end - (*part)->start;
	/* perf counts each piece of --switch-output against --max-size anew. */
	perf->run.data_bytes = perf->pieces.count ? perf->parts.items[files - 1]->end -
							    perf->parts.items[files - 1]->start
						  : indexer->bytes_in_all;
	for (uint32_t i = 0; i < files; i++) {
		const size_t chunks = perf->recording->chunks.count;

		TRY(index_part(indexer, i));
		if (i < perf->pieces.count)
			note_piece_times(&perf->pieces.items[i], &perf->recording->chunks, chunks);
	}
	TRY(perf_check_formats(perf));
	vec_extend(&indexer->stats, perf->attrs.all.count);
	perf_list_types(perf, indexer->stats.items);
	losses_finish(&indexer->losses, perf);
	perf_finish_sideband(perf);
	return finish_run(perf, files);
}

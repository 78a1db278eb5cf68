/*
 * Indexes a text trace. Threads survey a batch of chunks in parallel, and the surveys are then
 * added up in file order.
 */
#include <inttypes.h>

#include "base/parallel.h"
#include "base/units.h"
#include "formats/text/text.h"

struct cpu_span {
	uint64_t first, last; /* times of events */
	size_t open_gap;      /* 1 + the index of the gap that awaits this CPU's next event, or 0 */
	bool has_events;
};

/* What one chunk contains. */
struct chunk_survey {
	uint64_t first_time, last_time;	    /* UINT64_MAX and 0 without events */
	uint64_t first_switch, last_record; /* likewise, for perf's other records */
	VEC(struct cpu_span) cpus;
	VEC(struct gap) gaps; /* `from` is 0 and `to` is UINT64_MAX if outside the chunk */
	number_map comms;     /* by tid, its last name: ftrace prints only one for each task */
	uint64_t events, steps_back; /* a step back is an event earlier than the one above it */
	uint64_t stack_entries;	     /* ftrace counts a stack as an entry of its own */
	uint64_t lost;
	uint64_t unreadable, first_unreadable; /* a count of lines; the offset of the first */
	bool is_cut_short, has_buffer_start;
	bool has_pids, has_flags, in_ticks, is_hashed, has_raw_fields, has_other_host;
	struct error *error;
};

/* One thread's state across chunks. It starts zeroed. */
struct text_surveyor {
	struct read_buffer read_buffer;
	/* By key id; without a name until the thread has seen the key. */
	VEC(struct text_type) types;
	struct pending_events pending;
	struct arena arena;
};

/* Far more than a kernel has tracepoints, and few enough for event.type. */
enum { MAX_TYPE_KEYS = 30000 };

enum { BATCH_CHUNKS = 64 };

struct text_indexer {
	struct text_trace *trace;
	struct interner *contended; /* the names of contended locks */
	struct text_surveyor surveyors[MAX_JOBS];
	uint64_t batch_start;
	struct chunk_survey batch[BATCH_CHUNKS];
	struct chunk_survey sum; /* its gaps go to recording_info */
};

struct survey_walk {
	const struct text_trace *trace;
	struct text_surveyor *surveyor;
	struct interner *contended;
	struct chunk_survey *survey;
	uint64_t offset;      /* of the line */
	uint32_t stack_owner; /* the type that the next frames belong to, or NO_EVENT */
	bool in_user_stack;
	uint64_t previous_time;
};

static struct text_type *type_by_id(struct survey_walk *walk, uint32_t id)
{
	const struct text_trace *trace = walk->trace;
	struct text_surveyor *surveyor = walk->surveyor;

	vec_extend(&surveyor->types, (size_t)id + 1);
	if (UNLIKELY(!surveyor->types.items[id].type.name))
		surveyor->types.items[id] =
			text_type_of_key(trace->dialect, interned_text(trace->type_keys, id),
					 &trace->recording->options.probes, &surveyor->arena);
	return &surveyor->types.items[id];
}

static struct cpu_span *span_on(struct chunk_survey *survey, uint16_t cpu)
{
	vec_extend(&survey->cpus, (size_t)cpu + 1);
	return &survey->cpus.items[cpu];
}

static void note_time(struct survey_walk *walk, const struct trace_line *line)
{
	struct chunk_survey *survey = walk->survey;

	survey->first_time = min_u64(survey->first_time, line->time);
	survey->last_time = max_u64(survey->last_time, line->time);
	survey->in_ticks |= line->in_ticks;
	survey->events++;
	survey->steps_back += line->time < walk->previous_time;
	walk->previous_time = line->time;
	if (line->cpu == CPU_UNKNOWN)
		return;

	struct cpu_span *cpu = span_on(survey, line->cpu);
	cpu->first = cpu->has_events ? cpu->first : line->time;
	cpu->last = max_u64(cpu->last, line->time);
	cpu->has_events = true;
	if (UNLIKELY(cpu->open_gap))
		survey->gaps.items[cpu->open_gap - 1].to = line->time;
	cpu->open_gap = 0;
}

/* ftrace's option `fields` prints each number twice: "lock_addr=0xffff8880 (-30592)". */
static bool has_raw_fields(struct span fields)
{
	uint64_t number;

	return span_take_through(&fields, "=0x") && span_take_hex(&fields, &number) &&
	       span_take(&fields, " (") && span_take_number(&fields, &number) &&
	       span_take(&fields, ")");
}

static bool survey_event(struct survey_walk *walk, const struct trace_line *line)
{
	const uint32_t id = text_type_id(walk->trace, line);
	struct text_type *type = id ? type_by_id(walk, id) : NULL;
	struct chunk_survey *survey = walk->survey;
	struct text_fields fields = { 0 };

	if (!type || (type->read && !type->read(type, line->rest, &fields))) {
		survey->has_raw_fields |= has_raw_fields(line->rest);
		return false;
	}
	type->type.count++;
	type->type.probe.kernel |= fields.is_in_kernel;
	note_time(walk, line);
	survey->has_pids |= line->pid != PID_UNKNOWN;
	survey->has_flags |= line->context != CONTEXT_UNKNOWN;
	survey->is_hashed |= fields.is_hashed;
	if (type->type.kind == EVENT_LOCK_CONTENDED)
		intern_span(walk->contended, fields.name);
	if (has_bare_frame(type, line))
		text_frame_id(walk->trace, line->rest);
	if (walk->trace->dialect == DIALECT_PERF) {
		walk->stack_owner = id;
	} else {
		pending_add(&walk->surveyor->pending, line, id);
		if (line->tid && !span_is_empty(line->comm) && !span_equals(line->comm, "<...>"))
			map_put_number(&survey->comms, line->tid,
				       intern_span(walk->trace->recording->info.names, line->comm));
	}
	return true;
}

static void survey_frame(struct survey_walk *walk, struct span text)
{
	text_frame_id(walk->trace, text);
	if (walk->stack_owner == NO_EVENT)
		return;

	struct event_type *type = &walk->surveyor->types.items[walk->stack_owner].type;
	type->has_stacks = true;
	type->has_user_stacks |= walk->in_user_stack || walk->trace->dialect == DIALECT_PERF;
}

/* perf's loss marker has a time. ftrace's has none, so its gap ends at the CPU's next event. */
static void survey_loss(struct survey_walk *walk, const struct trace_line *line)
{
	struct chunk_survey *survey = walk->survey;
	struct cpu_span *cpu = line->cpu == CPU_UNKNOWN ? NULL : span_on(survey, line->cpu);
	const struct gap gap = { cpu ? cpu->last : survey->last_time,
				 line->time ? line->time : UINT64_MAX, line->cpu };

	survey->lost = add_u64(survey->lost, max_u64(line->count, 1));
	pending_forget(&walk->surveyor->pending, line->cpu);
	if (cpu && cpu->open_gap)
		return;
	vec_push(&survey->gaps, gap);
	if (cpu && !line->time)
		cpu->open_gap = survey->gaps.count;
}

static bool names_other_host(const struct text_trace *trace, const struct trace_line *note)
{
	const char *host = trace->recording->info.machine.hostname;
	struct span text = note->rest;

	return trace->dialect == DIALECT_PERF && host && span_take(&text, "# hostname : ") &&
	       !span_equals(text, host);
}

/* Returns whether the line could be read. */
static bool survey_line(struct survey_walk *walk, const struct trace_line *line)
{
	walk->stack_owner = NO_EVENT;
	walk->in_user_stack = line->kind == LINE_USER_STACK;
	switch (line->kind) {
	case LINE_EVENT:
		return survey_event(walk, line);
	case LINE_KERNEL_STACK:
	case LINE_USER_STACK:
		walk->survey->stack_entries++;
		walk->stack_owner = pending_claim(&walk->surveyor->pending, line);
		if (!span_is_empty(line->rest))
			survey_frame(walk, line->rest);
		return true;
	case LINE_LOSS:
		survey_loss(walk, line);
		return true;
	case LINE_SWITCH:
		walk->survey->first_switch = min_u64(walk->survey->first_switch, line->time);
		/* fall through */
	case LINE_RECORD:
		walk->survey->last_record = max_u64(walk->survey->last_record, line->time);
		return true;
	case LINE_NOTE:
		walk->survey->has_other_host |= names_other_host(walk->trace, line);
		return true;
	default:
		walk->survey->has_buffer_start |= line->kind == LINE_BUFFER_STARTED;
		return line->kind != LINE_UNREADABLE;
	}
}

static void survey_chunk(void *context, size_t index, unsigned job)
{
	struct text_indexer *indexer = context;
	const struct text_trace *trace = indexer->trace;
	struct text_surveyor *surveyor = &indexer->surveyors[job];
	struct chunk_survey *survey = &indexer->batch[index];
	const uint64_t start = indexer->batch_start + index * CHUNK_BYTES;
	const struct byte_source *source = &trace->recording->source;
	struct line_reader reader =
		line_reader_at(trace, &surveyor->read_buffer, start, CHUNK_BYTES);
	struct survey_walk walk = { trace,  surveyor,	   indexer->contended,
				    survey, reader.offset, .stack_owner = NO_EVENT };
	struct trace_line line;
	struct span text;

	survey->first_time = survey->first_switch = UINT64_MAX;
	pending_forget_all(&surveyor->pending);
	for (; line_reader_next(&reader, &text); walk.offset = reader.offset) {
		text_parse_line(trace, text, walk.offset, &line);
		/* Even a frame past the chunk's end shows that the last event has a stack. */
		if (line.kind == LINE_FRAME)
			survey_frame(&walk, line.rest);
		if (walk.offset >= start + CHUNK_BYTES)
			break;
		if (line.kind == LINE_FRAME || line.kind == LINE_BLANK || survey_line(&walk, &line))
			continue;
		if (reader.is_cut)
			survey->is_cut_short = true;
		else if (!survey->unreadable++)
			survey->first_unreadable = walk.offset;
		pending_forget_all(&surveyor->pending);
	}
	survey->error = line_reader_finish(&reader);
	if (!survey->error && interner_count(trace->type_keys) > MAX_TYPE_KEYS)
		survey->error = error_new("%s: has more than the limit of %d kinds of event",
					  source->path, MAX_TYPE_KEYS);
}

static void add_gap(struct text_indexer *indexer, struct gap gap)
{
	struct recording_info *info = &indexer->trace->recording->info;
	struct cpu_span *cpu = gap.cpu == CPU_UNKNOWN ? NULL : &indexer->sum.cpus.items[gap.cpu];

	gap.from = max_u64(gap.from, cpu ? cpu->last : indexer->sum.last_time);
	if (gap.from > gap.to)
		gap.from = 0;
	if (cpu && gap.to == UINT64_MAX && cpu->open_gap)
		return;
	vec_push(&info->gaps, gap);
	if (cpu && gap.to == UINT64_MAX)
		cpu->open_gap = info->gaps.count;
}

/* A CPU's gap can span chunks: it runs from the last event before it to the first after it. */
static void add_cpus(struct text_indexer *indexer, const struct chunk_survey *survey)
{
	struct recording_info *info = &indexer->trace->recording->info;

	vec_extend(&indexer->sum.cpus, survey->cpus.count);
	for (size_t i = 0; i < survey->cpus.count; i++) {
		struct cpu_span *sum = &indexer->sum.cpus.items[i];

		if (survey->cpus.items[i].has_events && sum->open_gap) {
			info->gaps.items[sum->open_gap - 1].to = survey->cpus.items[i].first;
			sum->open_gap = 0;
		}
	}
	vec_each(gap, &survey->gaps)
		add_gap(indexer, *gap);
	info->lost_events = add_u64(info->lost_events, survey->lost);
	for (size_t i = 0; i < survey->cpus.count; i++) {
		struct cpu_span *sum = &indexer->sum.cpus.items[i], part = survey->cpus.items[i];

		sum->first = sum->has_events ? sum->first : part.first;
		sum->last = max_u64(sum->last, part.last);
		sum->has_events |= part.has_events;
	}
}

static void add_survey(struct text_indexer *indexer, const struct chunk_survey *survey,
		       uint64_t start)
{
	struct recording *recording = indexer->trace->recording;
	struct chunk_survey *sum = &indexer->sum;
	const struct chunk chunk = { min_u64(survey->first_time, survey->first_switch),
				     max_u64(survey->last_time, survey->last_record), start,
				     .size = CHUNK_BYTES };

	add_cpus(indexer, survey);
	map_each(slot, &survey->comms)
		map_put(&sum->comms, slot->a, 0, slot->value);
	if (chunk.first_time != UINT64_MAX)
		vec_push(&recording->chunks, chunk);
	recording->info.has_switch_records |= survey->first_switch != UINT64_MAX;
	recording->info.end_time = max_u64(recording->info.end_time, chunk.last_time);
	sum->stack_entries += survey->stack_entries;
	sum->first_time = min_u64(sum->first_time, survey->first_time);
	sum->last_time = max_u64(sum->last_time, survey->last_time);
	if (!sum->unreadable)
		sum->first_unreadable = survey->first_unreadable;
	sum->unreadable += survey->unreadable;
	sum->is_cut_short |= survey->is_cut_short;
	sum->has_buffer_start |= survey->has_buffer_start;
	sum->has_pids |= survey->has_pids;
	sum->has_flags |= survey->has_flags;
	sum->in_ticks |= survey->in_ticks;
	sum->is_hashed |= survey->is_hashed;
	sum->has_raw_fields |= survey->has_raw_fields;
	sum->has_other_host |= survey->has_other_host;
	sum->events += survey->events;
	sum->steps_back += survey->steps_back;
}

static struct error *survey_all(struct text_indexer *indexer)
{
	const struct recording *recording = indexer->trace->recording;
	const uint64_t size = recording->source.size;
	struct error *error = NULL;

	for (uint64_t start = 0; start < size && !error;) {
		size_t count = (size_t)min_u64((size - start - 1) / CHUNK_BYTES + 1, BATCH_CHUNKS);

		indexer->batch_start = start;
		parallel_for(recording->options.jobs, count, survey_chunk, indexer);
		for (size_t i = 0; i < count; i++, start += CHUNK_BYTES) {
			struct chunk_survey *survey = &indexer->batch[i];

			add_survey(indexer, survey, start);
			if (error)
				error_free(survey->error);
			else
				error = survey->error;
			vec_free(&survey->cpus);
			vec_free(&survey->gaps);
			map_free(&survey->comms);
			*survey = (struct chunk_survey){ 0 };
		}
		progress_report(&recording->options.progress, "indexing", min_u64(start, size),
				size);
	}
	return error;
}

static void gather_types(struct text_indexer *indexer)
{
	struct text_trace *trace = indexer->trace;
	struct recording *recording = trace->recording;

	for (uint32_t id = 1; id <= interner_count(trace->type_keys); id++) {
		struct text_type sum =
			text_type_of_key(trace->dialect, interned_text(trace->type_keys, id),
					 &recording->options.probes, &recording->arena);

		for (size_t job = 0; job < MAX_JOBS; job++) {
			if (id >= indexer->surveyors[job].types.count)
				continue;

			const struct event_type *part =
				&indexer->surveyors[job].types.items[id].type;
			sum.type.count += part->count;
			sum.type.probe.kernel |= part->probe.kernel;
			sum.type.has_stacks |= part->has_stacks;
			sum.type.has_user_stacks |= part->has_user_stacks;
		}
		vec_push(&trace->types, { sum, TYPE_NONE });
	}
	text_list_types(trace);
}

static void gather_frames(struct text_trace *trace)
{
	struct recording *recording = trace->recording;
	struct machine *machine = &recording->info.machine;

	vec_extend(&machine->printed, interner_count(trace->frame_texts));
	for (uint32_t i = 0; i < machine->printed.count; i++) {
		const struct interned *text = interned_by_id(trace->frame_texts, i + 1);

		vec_push(&trace->frames,
			 text_frame_parse(trace->dialect, span_of(text->bytes), i,
					  &recording->arena, &machine->printed.items[i]));
	}
}

static int compare_tids(const void *a, const void *b)
{
	return compare_u64(((const struct task_name *)a)->tid, ((const struct task_name *)b)->tid);
}

static void list_task_names(struct recording_info *info, const number_map *comms)
{
	map_each(slot, comms)
		vec_push(&info->task_names,
			 { (uint32_t)slot->a, (uint32_t)map_get_number(comms, slot->a, 0) });
	vec_sort(&info->task_names, compare_tids);
}

/* The kernel does not say which CPUs' events were overwritten, so each may lack its oldest. */
static void describe_cpus(struct text_indexer *indexer)
{
	struct recording_info *info = &indexer->trace->recording->info;
	const uint64_t overwritten =
		max_u64(indexer->trace->overwritten, indexer->sum.has_buffer_start);

	info->lost_events = add_u64(info->lost_events, overwritten);
	info->has_cpus = indexer->sum.cpus.count;
	info->cpus = (unsigned)max_u64(info->cpus, indexer->sum.cpus.count);
	for (size_t cpu = 0; cpu < indexer->sum.cpus.count; cpu++) {
		struct cpu_span span = indexer->sum.cpus.items[cpu];

		vec_push(&info->cpu_last_times, span.last);
		if (overwritten && span.has_events)
			vec_push(&info->gaps, { 0, span.first, (uint16_t)cpu });
	}
}

static bool has_kinds(const struct recording_info *info, uint64_t kinds, bool without_stacks)
{
	vec_each(type, &info->types)
		if (type->count && kind_is_in(type->kind, kinds) &&
		    !(without_stacks && type->has_stacks))
			return true;
	return false;
}

static bool names_kernel_frames(const struct machine *machine)
{
	vec_each(frame, &machine->printed)
		if (frame->in_kernel && frame->symbol)
			return true;
	return false;
}

/* A begin and its end need equal contexts, so stacks give the context only if both have one. */
static void describe_contexts(struct text_trace *trace, bool has_flags)
{
	struct recording_info *info = &trace->recording->info;

	trace->context_from_stacks = trace->dialect == DIALECT_PERF &&
				     !has_kinds(info, KINDS_KERNEL_LOCK, true) &&
				     names_kernel_frames(&info->machine);
	if (!has_flags && !trace->context_from_stacks && has_kinds(info, KINDS_KERNEL_LOCK, false))
		strlist_add(&info->warnings,
			    "the text does not mark interrupts, so their locks count as the "
			    "interrupted task's; %s",
			    trace->dialect == DIALECT_PERF ? "the perf.data marks them"
							   : "`trace-cmd report -l` marks them");
}

/* By default, perf script prints no tracepoint's stack if one was recorded with call-graph=no. */
static void warn_of_unprinted_stacks(struct text_trace *trace)
{
	struct recording_info *info = &trace->recording->info;
	bool has_stacks = false;

	vec_each(type, &info->types)
		has_stacks |= type->has_stacks && kind_is_in(type->kind, KINDS_KERNEL_LOCK);
	if (trace->dialect == DIALECT_PERF && !has_stacks &&
	    has_kinds(info, KINDS_KERNEL_LOCK, false))
		strlist_add(&info->warnings,
			    "its lock events have no stacks; if those were recorded, "
			    "print them with `perf script -F +ip,+sym,+symoff,+dso`");
}

/* The punctuation of a line, which a cut takes from. */
struct line_shape {
	enum line_kind kind;
	uint32_t type; /* of an event */
	size_t marks;  /* the labels of an event's fields, and a closing parenthesis */
};

static struct line_shape shape_of_line(const struct text_trace *trace, struct span text)
{
	struct trace_line line;

	trace_line_parse(trace->dialect, text, &line);

	struct line_shape shape = { .kind = line.kind };
	if (line.kind == LINE_EVENT) {
		shape.type = text_type_id(trace, &line);
		for (const char *at = line.rest.at; at < line.rest.end; at++)
			shape.marks += *at == '=' || *at == ':';
	}
	span_trim_back(&text);
	shape.marks += span_take_back(&text, ")");
	return shape;
}

/*
 * An editor may drop the last newline. So a last line without one counts as cut only if it has less
 * than the lines of its kind above it, is only an indent, or lacks the stack that perf prints below
 * them.
 */
static struct error *check_last_line(struct text_indexer *indexer)
{
	const struct text_trace *trace = indexer->trace;
	const uint64_t size = trace->recording->source.size;
	struct line_reader reader =
		line_reader_at(trace, &indexer->surveyors[0].read_buffer,
			       size - min_u64(size, MAX_LINE_BYTES), MAX_LINE_BYTES);
	AUTO_VEC VEC(struct line_shape) shapes = { 0 };
	size_t alike = 0, longer = 0;
	struct span text;

	while (line_reader_next(&reader, &text)) {
		vec_push(&shapes, shape_of_line(trace, text));
		indexer->sum.is_cut_short |=
			reader.is_cut && !span_is_empty(text) && span_is_empty(span_trimmed(text));
	}
	for (size_t i = 0; reader.is_cut && i + 1 < shapes.count; i++) {
		const struct line_shape *line = &shapes.items[i], *last = vec_last(&shapes);

		if (line->kind != last->kind || line->type != last->type)
			continue;
		alike++;
		longer += line->marks > last->marks ||
			  (trace->dialect == DIALECT_PERF && line->kind == LINE_EVENT &&
			   line[1].kind == LINE_FRAME);
	}
	indexer->sum.is_cut_short |= alike && longer == alike;
	return line_reader_finish(&reader);
}

/* A text that was cut between lines, or filtered, has less than its header announces. */
static void compare_with_header(const struct text_trace *trace, const struct chunk_survey *sum)
{
	enum { ROUNDING_NS = 2 * NS_PER_US };
	struct recording *recording = trace->recording;
	const uint64_t entries = sum->events + sum->stack_entries + sum->unreadable;
	const uint64_t duration = recording->info.last_time - recording->info.first_time;

	if (entries < trace->entries)
		recording_truncate(recording,
				   "the text has only %s of the %s entries that its header counts",
				   format_count(entries).text, format_count(trace->entries).text);
	/* The duration in a piece of --switch-output includes the pieces before it. */
	if (add_u64(duration, ROUNDING_NS) < trace->duration && !sum->in_ticks &&
	    !perf_switches_output(&trace->run))
		recording_truncate(recording,
				   "the text covers only %s of the %s that its header gives",
				   format_ns(duration).text, format_ns(trace->duration).text);
}

static void describe_text(struct text_indexer *indexer)
{
	struct recording *recording = indexer->trace->recording;
	struct recording_info *info = &recording->info;
	const struct chunk_survey *sum = &indexer->sum;

	info->first_time = sum->events ? sum->first_time : 0;
	info->last_time = sum->last_time;
	info->clock_in_ns = !sum->in_ticks;
	info->has_pids = sum->has_pids;
	info->machine.hashed_addresses = sum->is_hashed;
	if (sum->is_hashed)
		recording_add_variant(recording, "hashed pointers");
	if (sum->is_hashed && !has_kinds(info, KINDS_LOCKDEP, false) &&
	    has_kinds(info, KINDS_KERNEL_LOCK, false))
		strlist_add(&info->warnings,
			    "the kernel hashed the locks' addresses, so no symbol "
			    "can name them; `echo 0 > options/hash-ptr` prints them");
	if (sum->is_cut_short)
		recording_truncate(recording, "the text is cut short in its last line");
	compare_with_header(indexer->trace, sum);
	info->hides_losses = indexer->trace->dialect == DIALECT_PERF && !info->lost_events;
	info->bad_records = sum->unreadable;
	if (sum->unreadable)
		strlist_add(&info->warnings,
			    "skipped %s line%s that could not be read, the first at byte %" PRIu64,
			    format_count(sum->unreadable).text, plural(sum->unreadable),
			    sum->first_unreadable);
}

/*
 * Refuses texts that would give wrong results. perf sorts its lines by time, so small times that
 * often step back are the output of --deltatime.
 */
static struct error *refuse_layout(const struct text_indexer *indexer)
{
	const struct chunk_survey *sum = &indexer->sum;
	const char *path = indexer->trace->recording->source.path;
	const bool is_perf = indexer->trace->dialect == DIALECT_PERF;

	if (sum->has_other_host)
		return error_hint(error_new("%s: it has the traces of several hosts", path),
				  "Put each into a file of its own, and name them all.");
	if (is_perf && sum->first_time < NS_PER_S && sum->steps_back > sum->events / 10)
		return error_hint(error_new("%s: its times count from the event before, as "
					    "`perf script --deltatime` prints them",
					    path),
				  "Run `perf script` without that option.");
	if (!is_perf && sum->has_raw_fields)
		return error_hint(error_new("%s: was printed with ftrace's option `fields`, which "
					    "garbles events and stacks",
					    path),
				  "Run `echo 0 > options/fields`, and read `trace` again.");
	return NULL;
}

struct error *text_index(struct text_trace *trace)
{
	AUTO_FREE struct text_indexer *indexer = NEW(struct text_indexer);

	indexer->trace = trace;
	indexer->contended = interner_create();
	indexer->sum.first_time = UINT64_MAX;

	struct error *error = survey_all(indexer);
	if (!error)
		error = refuse_layout(indexer);
	if (!error)
		error = check_last_line(indexer);
	if (!error) {
		gather_types(indexer);
		gather_frames(trace);
		list_task_names(&trace->recording->info, &indexer->sum.comms);
		recording_add_contended(trace->recording, indexer->contended);
		describe_cpus(indexer);
		describe_contexts(trace, indexer->sum.has_flags);
		warn_of_unprinted_stacks(trace);
		describe_text(indexer);
	}
	for (size_t job = 0; job < MAX_JOBS; job++) {
		struct text_surveyor *surveyor = &indexer->surveyors[job];

		read_buffer_free(&surveyor->read_buffer);
		vec_free(&surveyor->types);
		vec_free(&surveyor->pending.cpus);
		arena_free(&surveyor->arena);
	}
	vec_free(&indexer->sum.cpus);
	map_free(&indexer->sum.comms);
	interner_destroy(indexer->contended);
	return error;
}

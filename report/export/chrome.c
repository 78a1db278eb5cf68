/*
 * Chrome's trace JSON: waits on their threads, holds on their locks, and arrows between them.
 *
 * The complete ("X") slices of a track never overlap, and add up to a table's totals. What a total
 * leaves out, nested waits and intervals that never ended, is there as async slices.
 */
#include <inttypes.h>

#include "analyzer/views/views.h"
#include "base/units.h"
#include "report/export/export.h"
#include "report/render/renderer.h"

enum {
	/* Above every real id: PID_MAX_LIMIT is 2^22. */
	LOCKS_PID = 1 << 23,
	FIRST_MADE_UP_TID,
	CHUNK_SIZE = 1 << 16
};

struct track {
	uint32_t pid, tid;
	uint64_t free_from;
	struct track *next; /* of the same lock, for holds that overlap */
};

struct chrome_trace {
	FILE *stream;
	struct redactor *redactor;
	struct pass *pass;
	const char *span_category;
	text_buffer out;
	bool has_events;
	uint64_t size;
	uint64_t last_id; /* of arrows and async slices */
	uint32_t next_tid;
	MAP(struct track) threads;   /* by actor and process */
	MAP(struct track) processes; /* processes whose name has been written */
	MAP(struct track) locks;     /* by id */
	struct arena arena;
};

static void write_out(struct chrome_trace *trace)
{
	trace->size += trace->out.count;
	fwrite(trace->out.items, 1, trace->out.count, trace->stream);
	trace->out.count = 0;
	/* The reader has closed the pipe, as `head` does. */
	if (trace->pass && ferror(trace->stream))
		pass_cancel(trace->pass);
}

static void add_key(struct chrome_trace *trace, const char *key)
{
	text_add(&trace->out, vec_last(&trace->out)[0] == '{' ? "\"" : ",\"");
	text_add(&trace->out, key);
	text_add(&trace->out, "\":");
}

/* Omits the key if the text is NULL. */
static void add_text(struct chrome_trace *trace, const char *key, const char *text)
{
	if (!text)
		return;
	add_key(trace, key);
	json_add_string(&trace->out, redact(trace->redactor, text));
}

static void add_number(struct chrome_trace *trace, const char *key, uint64_t number)
{
	add_key(trace, key);
	json_add(&trace->out, value_uint(number));
}

static void add_microseconds(struct chrome_trace *trace, const char *key, uint64_t ns)
{
	const char decimals[] = { '.', (char)('0' + ns / 100 % 10), (char)('0' + ns / 10 % 10),
				  (char)('0' + ns % 10) };

	add_number(trace, key, ns / 1000);
	text_add_bytes(&trace->out, decimals, sizeof(decimals));
}

static void add_id(struct chrome_trace *trace)
{
	text_printf(&trace->out, ",\"id\":\"0x%" PRIx64 "\"", trace->last_id);
}

struct label {
	const char *category, *name;
};

static void begin_event(struct chrome_trace *trace, const char *phase, const struct track *track,
			struct label label, uint64_t time)
{
	uint64_t origin = trace->pass->trace->info->first_time;

	text_add(&trace->out, trace->has_events ? ",\n{" : "\n{");
	trace->has_events = true;
	add_text(trace, "ph", phase);
	add_text(trace, "cat", label.category);
	add_text(trace, "name", label.name);
	add_number(trace, "pid", track->pid);
	add_number(trace, "tid", track->tid);
	add_microseconds(trace, "ts", max_u64(time, origin) - origin);
}

static void end_event(struct chrome_trace *trace)
{
	text_add(&trace->out, "}");
	if (trace->out.count >= CHUNK_SIZE)
		write_out(trace);
}

static void add_name(struct chrome_trace *trace, const struct track *track, const char *what,
		     const char *name)
{
	begin_event(trace, "M", track, (struct label){ NULL, what }, 0);
	text_add(&trace->out, ",\"args\":{");
	add_text(trace, "name", name);
	text_add(&trace->out, "}");
	end_event(trace);
}

/* Frees `name`. A `tid` of 0 gets a made-up id. */
static struct track *add_track(struct chrome_trace *trace, uint32_t pid, uint32_t tid, char *name,
			       const char *process_name)
{
	struct track *track = ARENA_NEW(&trace->arena, struct track);

	*track = (struct track){ .pid = pid, .tid = tid ? tid : trace->next_tid++ };
	if (!map_get(&trace->processes, pid, 0)) {
		map_put(&trace->processes, pid, 0, track);
		add_name(trace, track, "process_name", process_name);
	}
	add_name(trace, track, "thread_name", name);
	free(name);
	return track;
}

/* Interrupts and idle tasks get their own tracks: their waits can overlap under one tid. */
static const struct track *thread_track(struct chrome_trace *trace, const struct task_ref *who)
{
	static const char *const contexts[] = { "", " (softirq)", " (hardirq)", " (nmi)" };
	uint32_t tid = who->task->tid, pid = who->pid == PID_UNKNOWN ? tid : who->pid;
	struct track *track = map_get(&trace->threads, task_ref_actor(who), pid);

	if (track)
		return track;

	const char *comm = trace_name(trace->pass->trace, who->comm);
	const char *name = comm ? comm : "unnamed";
	const char *process =
		pid == tid ? NULL : tasks_process_name(&trace->pass->trace->tasks, pid);
	track = add_track(trace, pid, who->context == CONTEXT_TASK ? tid : 0,
			  mem_printf("%s%s", name, contexts[who->context]),
			  process ? process : name);
	map_put(&trace->threads, task_ref_actor(who), pid, track);
	return track;
}

/* Finds a free track. Slices must not even touch, since viewers add times in floating point. */
static const struct track *lock_track(struct chrome_trace *trace, const struct lock_span *span)
{
	struct track *track = map_get(&trace->locks, span->lock->id, 0), *last = NULL;

	for (; track && track->free_from > span->time.from; track = track->next)
		last = track;
	if (!track) {
		track = add_track(trace, LOCKS_PID, 0,
				  mem_printf("%s #%" PRIu32,
					     trace_name(trace->pass->trace, span->name),
					     span->lock->id),
				  "Locks");
		if (last)
			last->next = track;
		else
			map_put(&trace->locks, span->lock->id, 0, track);
	}
	track->free_from = add_u64(span->time.to, 1);
	return track;
}

static void add_slice(struct chrome_trace *trace, const struct track *track, struct label label,
		      const struct lock_span *span, bool counts)
{
	const struct stack *stack = span->who.stack;

	begin_event(trace, counts ? "X" : "b", track, label, span->time.from);
	if (counts) {
		add_microseconds(trace, "dur", span->time.to - span->time.from);
	} else {
		trace->last_id++;
		add_id(trace);
	}
	text_add(&trace->out, ",\"args\":{");
	add_number(trace, "lock_id", span->lock->id);
	add_number(trace, "tid", span->who.task->tid);
	if (span->who.known_as != HOLDER_MEASURED)
		add_text(trace, "holder_from", holder_evidence_name(span->who.known_as));
	add_text(trace, "mode", span->shared ? "read" : "write");
	add_text(trace, "caller", trace_name(trace->pass->trace, stack ? stack->caller_name : 0));
	text_add(&trace->out, "}");
	end_event(trace);
	if (counts)
		return;
	begin_event(trace, "e", track, label, span->time.to);
	add_id(trace);
	end_event(trace);
}

/* The last moment that a viewer takes to be inside a slice. */
static uint64_t last_moment(struct time_span time)
{
	return time.to - (time.to > time.from);
}

/* A viewer draws an arrow to the start of a slice, so an instant marks the end of the wait. */
static void add_arrow(struct chrome_trace *trace, const struct release *release,
		      const struct track *waiter, struct time_span wait)
{
	const struct track lock = { .pid = LOCKS_PID, .tid = (uint32_t)release->mark };
	const struct label label = { "handover", "handover" };

	trace->last_id++;
	begin_event(trace, "s", &lock, label, last_moment(release->time));
	add_id(trace);
	end_event(trace);
	begin_event(trace, "i", waiter, label, last_moment(wait));
	add_text(trace, "s", "t");
	end_event(trace);
	begin_event(trace, "f", waiter, label, last_moment(wait));
	add_id(trace);
	add_text(trace, "bp", "e");
	end_event(trace);
}

static void on_wait(void *context, const struct interval *wait, const struct release *release)
{
	struct chrome_trace *trace = context;
	struct pass *pass = trace->pass;
	const struct track *track = thread_track(trace, &wait->who);
	bool is_open = wait->outcome == OUTCOME_OPEN;
	const struct lock_span span = { .lock = wait->lock,
					.who = wait->who,
					.time = { max_u64(wait->start, pass->window.from),
						  min_u64(wait->end, pass->window.to) },
					.shared = wait->shared };
	const struct label label = { is_open	    ? "open-wait"
				     : wait->nested ? "nested-wait"
						    : "wait",
				     trace_name(pass->trace, trace_lock_name(pass->trace, wait)) };

	add_slice(trace, track, label, &span, !is_open && !wait->nested);
	if (release && !wait->nested && wait->end == span.time.to)
		add_arrow(trace, release, track, span.time);
}

static uint64_t on_span(void *context, const struct lock_span *span)
{
	struct chrome_trace *trace = context;
	const struct track *track = lock_track(trace, span);
	const char *comm = trace_name(trace->pass->trace, span->who.comm);
	const struct label label = { span->is_open ? "open-hold" : trace->span_category,
				     comm ? comm : "unnamed" };

	add_slice(trace, track, label, span, !span->is_open);
	return track->tid;
}

const char chrome_signature[] = "^\\{\"displayTimeUnit\":\"ns\",\"otherData\":\\{\"recording\":";

static void begin(void *context, struct pass *pass, enum span_source spans)
{
	struct chrome_trace *trace = context;

	trace->pass = pass;
	trace->span_category = spans == SPANS_OF_HOLDS ? "hold" : "holder";
	text_add(&trace->out, "{\"displayTimeUnit\":\"ns\",\"otherData\":{");
	add_text(trace, "recording", pass->trace->info->path);
	add_text(trace, "first_event", format_timestamp(pass->trace->info->first_time).text);
	text_add(&trace->out, "},\"traceEvents\":[");
}

static void chrome_trace_free(struct chrome_trace *trace)
{

	vec_free(&trace->out);
	map_free(&trace->threads);
	map_free(&trace->processes);
	map_free(&trace->locks);
	arena_free(&trace->arena);
}

struct error *export_chrome(struct report *report, struct plan *plan, enum profile_kind kind,
			    struct result *result)
{
	enum { LARGE_TRACE_MB = 250 };
	static const enum span_source spans[] = { [PROFILE_WAITS] = SPANS_NONE,
						  [PROFILE_HOLDS] = SPANS_OF_HOLDS,
						  [PROFILE_HOLDERS] = SPANS_OF_HOLDERS };
	CLEANUP(chrome_trace_free)
	struct chrome_trace trace = { .stream = report->stream,
				      .redactor = report->print.redactor,
				      .next_tid = FIRST_MADE_UP_TID };
	const struct handoff_spec spec = { plan->of ? spans[kind] : SPANS_OF_ANY, begin,
					   kind == PROFILE_HOLDS ? NULL : on_wait, on_span,
					   &trace };

	vec_push(&plan->views, handoffs_view(&spec));
	report->before_output(report, true);
	TRY(query_run(report->inputs, plan, result));
	trace.pass = NULL;
	text_add(&trace.out, "\n]}\n");
	write_out(&trace);

	uint64_t megabytes = trace.size / 1000000;
	if (megabytes > LARGE_TRACE_MB)
		strlist_add(&inputs_trace(report->inputs)->warnings,
			    "the trace has %s MB, which a viewer may not load; "
			    "narrow it with --time, -L, --min-wait or --min-hold",
			    format_count(megabytes).text);
	return NULL;
}

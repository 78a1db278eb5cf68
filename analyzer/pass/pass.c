#include "analyzer/pass/pass.h"

#include <inttypes.h>

#include "analyzer/pass/describe.h"
#include "base/units.h"
#include "base/vec.h"

struct pass_state {
	struct pass pass;
	struct matcher_output output;
	const sink_list *sinks;
	sink_list hold_sinks;	       /* the sinks that take plain holds */
	struct filter *filter;	       /* NULL if everything passes */
	struct while_eval *while_eval; /* NULL without --while and samples */
	uint64_t watched_kinds;	       /* event kinds that --while or a sink wants */
	bool counts_votes, is_cancelled, leaves_locks_out;
	number_map kept_addresses; /* if it has any, the decoders drop the other locks */
	VEC(struct gap) skips;
	size_t next_skip;
	struct gaps own_gaps; /* the trace's original gaps, restored after a pass with skips */

	uint64_t kept_wait_ns, open_waits, annotations;
	uint64_t open_holds, longest_open_hold_ns;
	struct interval longest_open;
	uint64_t longest_closed_ns;
	struct tally tally;
	bool seeks_unseen_holds;
};

static struct pass_state *state_of(struct pass *pass)
{
	return CONTAINER_OF(pass, struct pass_state, pass);
}

static struct pass_state *receiver(struct matcher_output *output)
{
	return CONTAINER_OF(output, struct pass_state, output);
}

static void count_wait(struct pass_state *state, const struct interval *wait, bool selected)
{
	const uint64_t inside_ns = span_clip(state->pass.window, wait->start, wait->end);

	if (!wait->nested)
		state->kept_wait_ns = add_u64(state->kept_wait_ns, inside_ns);
	if (!selected)
		return;
	tally_wait(&state->tally, wait, inside_ns);
	if (wait->outcome != OUTCOME_OPEN) {
		state->longest_closed_ns = max_u64(state->longest_closed_ns, interval_length(wait));
		return;
	}
	state->open_waits++;
	if (!wait->was_woken &&
	    (wait->is_hang != state->longest_open.is_hang
		     ? wait->is_hang
		     : interval_length(wait) > interval_length(&state->longest_open)))
		state->longest_open = *wait;
}

static void on_interval(struct matcher_output *output, const struct interval *interval)
{
	struct pass_state *state = receiver(output);

	if (interval->lock && interval->lock->is_left_out)
		return;
	if (state->counts_votes && interval->lock && !interval->lock->name)
		locks_count_use(&state->pass.trace->locks, interval);

	if (interval->lock)
		lock_note_length(interval->lock, interval_length(interval));

	bool selected = !state->filter || filter_accepts(state->filter, interval);
	bool is_wait = interval->kind == INTERVAL_WAIT;
	if (UNLIKELY(state->seeks_unseen_holds))
		tally_unseen_hold(&state->tally, interval, selected);
	if (UNLIKELY(state->pass.trace->capabilities & HAS_ALL_HOLDS &&
		     state->pass.trace->source->user) &&
	    selected)
		tally_probed(&state->tally, interval);
	if (is_wait) {
		count_wait(state, interval, selected);
	} else if (UNLIKELY(interval->outcome == OUTCOME_OPEN) && selected &&
		   interval->kind == INTERVAL_HOLD && !interval->is_doubtful) {
		state->open_holds++;
		state->longest_open_hold_ns =
			max_u64(state->longest_open_hold_ns, interval_length(interval));
	}

	const sink_list *sinks = is_plain_hold(interval) ? &state->hold_sinks : state->sinks;
	vec_each(next, sinks) {
		struct sink *sink = *next;

		if (is_wait && sink->any_wait)
			sink->any_wait(sink, interval, selected);
		if (selected && sink->interval && !(is_wait && sink->skips_waits))
			sink->interval(sink, interval);
	}
}

static void on_discarded(struct matcher_output *output, const struct interval *interval)
{
	struct pass_state *state = receiver(output);

	if (!interval->lock->is_left_out && pass_selects(&state->pass, interval))
		vec_each(sink, state->sinks)
			if ((*sink)->discarded)
				(*sink)->discarded(*sink, interval);
}

static void on_owner_span(struct matcher_output *output, const struct owner_span *span)
{
	vec_each(sink, receiver(output)->sinks)
		if ((*sink)->owner_span)
			(*sink)->owner_span(*sink, span);
}

static void on_reason_span(struct matcher_output *output, const struct lock *lock,
			   const struct task_ref *who, struct time_span time, enum reason reason)
{
	vec_each(sink, receiver(output)->sinks)
		if ((*sink)->reason_span)
			(*sink)->reason_span(*sink, lock, who, time, reason);
}

static bool wants_blames(struct matcher_output *output, const struct interval *wait)
{
	struct sink *sink = receiver(output)->sinks->items[0];

	return sink->wants_blames(sink, wait);
}

static void on_attempt(struct matcher_output *output, const struct interval *wanted)
{
	vec_each(sink, receiver(output)->sinks)
		if ((*sink)->attempt)
			(*sink)->attempt(*sink, wanted);
}

static void on_watched_hold(struct matcher_output *output, const struct interval *hold,
			    bool is_certain)
{
	vec_each(sink, receiver(output)->sinks)
		if ((*sink)->watched_hold)
			(*sink)->watched_hold(*sink, hold, is_certain);
}

static bool in_condition(struct matcher_output *output, const struct interval *interval)
{
	return while_is_true(receiver(output)->while_eval, interval);
}

/* The matcher skips the work behind a hook that is not set. */
static void connect_sinks(struct pass_state *state, struct event_request *request)
{
	vec_each(next, state->sinks) {
		const struct sink *sink = *next;

		if (!sink->skips_plain_holds)
			vec_push(&state->hold_sinks, *next);
		if (sink->discarded)
			state->output.discarded = on_discarded;
		if (sink->owner_span)
			state->output.owner_span = on_owner_span;
		if (sink->reason_span)
			state->output.reason_span = on_reason_span;
		if (sink->wants_blames && state->sinks->count == 1)
			state->output.wants_blames = wants_blames;
		if (sink->attempt)
			state->output.attempt = on_attempt;
		if (sink->watched_hold)
			state->output.watched_hold = on_watched_hold;
		state->watched_kinds |= sink->event_kinds;
		request->stack_kinds |= sink->stack_kinds;
	}
	if (state->pass.query->filters.condition)
		state->output.in_condition = in_condition;
	if (state->while_eval)
		state->watched_kinds |= while_event_kinds(state->while_eval);
	request->kinds |= state->watched_kinds;
}

static void count_names(const struct pass *pass)
{
	if (pass->counts_all_names && pass->trace->locks.labels_settled)
		row_names_add_all(&pass->trace->row_names, &pass->trace->locks);
}

static struct error *begin(struct pass_state *state, uint32_t needs)
{
	struct pass *pass = &state->pass;
	const struct filters *filters = &pass->query->filters;
	const struct source *source = pass->trace->source;

	vec_each(sink, state->sinks)
		if ((*sink)->begin)
			TRY((*sink)->begin(*sink, pass));
	TRY(filter_create(pass->trace, pass->capabilities, filters, pass->window, &state->filter));
	pass->counts_all_names = needs & (NEED_NAMES | NEED_NAMES_AFTER) && !state->filter &&
				 source && !source->named && !source->user &&
				 !(pass->capabilities & HAS_SAMPLES);
	count_names(pass);
	if (!filters->condition && !(pass->capabilities & HAS_SAMPLES))
		return NULL;
	return while_create(pass->trace, pass->capabilities, pass->matcher, filters->condition,
			    &state->while_eval);
}

static void feed(struct pass_state *state, const struct event *events, size_t count)
{
	size_t fed = 0;

	for (size_t i = 0; state->watched_kinds && i < count; i++) {
		if (!(state->watched_kinds & BIT(events[i].kind)))
			continue;
		matcher_feed(state->pass.matcher, events + fed, i - fed);
		fed = i;
		/* Sinks go first: between() includes its closing event, not its opening one. */
		vec_each(sink, state->sinks)
			if ((*sink)->event_kinds & BIT(events[i].kind))
				(*sink)->event(*sink, &events[i]);
		if (state->while_eval && while_event_kinds(state->while_eval) & BIT(events[i].kind))
			while_feed(state->while_eval, &events[i]);
	}
	matcher_feed(state->pass.matcher, events + fed, count - fed);
}

/* A wait that ended in a skip would stay in its lock's queue, and falsify the holders. */
static void feed_around_skips(struct pass_state *state, const struct event *events, size_t count)
{
	for (; state->next_skip < state->skips.count; state->next_skip++) {
		const uint64_t resumed = state->skips.items[state->next_skip].to;
		const size_t before = count_up_to(events, count, sizeof(*events),
						  offsetof(struct event, time), resumed - 1);

		if (before == count)
			break;
		feed(state, events, before);
		matcher_abandon_all(state->pass.matcher, resumed);
		events += before;
		count -= before;
	}
	feed(state, events, count);
}

static void close_stream(struct event_stream **stream)
{
	if (*stream)
		event_stream_close(*stream);
}

static void note_sizes(const struct pass *pass)
{
	const struct trace *trace = pass->trace;

	memory_note("%s: out of memory, after %s locks, %s threads, %s stacks and %s rows",
		    trace->info->path, format_count(trace->locks.all.count).text,
		    format_count(trace->tasks.by_tid.count).text,
		    format_count(trace->stacks.all.count).text, format_count(pass->rows).text);
}

static struct error *read_events(struct pass_state *state)
{
	enum { BATCHES_PER_NOTE = 16 };
	struct event_request request = matcher_request(state->pass.matcher);
	CLEANUP(close_stream) struct event_stream *stream = NULL;
	const struct event *events;
	size_t count;

	connect_sinks(state, &request);
	request.skips = state->skips.items;
	request.skip_count = state->skips.count;
	request.addresses = state->kept_addresses.count ? &state->kept_addresses : NULL;
	TRY(event_stream_open(state->pass.trace->recording, &request, &stream));
	for (size_t batch = 0; !state->is_cancelled && !state->pass.is_abandoned; batch++) {
		TRY(event_stream_next(stream, &events, &count));
		if (!count) {
			state->annotations = event_stream_unwanted(stream);
			break;
		}
		state->pass.now = events->time;
		feed_around_skips(state, events, count);
		if (batch % BATCHES_PER_NOTE == 0)
			note_sizes(&state->pass);
		TRY(matcher_check_limits(state->pass.matcher));
	}
	return NULL;
}

static void finish(struct pass_state *state, struct metadata *metadata)
{
	struct pass *pass = &state->pass;

	/* The source's closing checks would warn of what is merely left out. */
	if (!state->leaves_locks_out)
		matcher_end_input(pass->matcher);
	if (state->filter) {
		state->filter->left_out_annotations = state->annotations;
		state->filter->metadata = metadata;
	}
	pass->capabilities &= pass->trace->capabilities | ~(uint32_t)(HAS_OFF_CPU | HAS_RUNNABLE);
	vec_each(sink, state->sinks)
		if ((*sink)->last_event)
			(*sink)->last_event(*sink);
	if (pass->query->filters.condition && !state->leaves_locks_out)
		while_warn_if_unmatched(state->while_eval, state->filter);
	matcher_finish(pass->matcher);
	if (state->counts_votes)
		locks_settle_labels(&pass->trace->locks);
	count_names(pass);
	if (state->filter && !state->leaves_locks_out)
		filter_warn_if_unmatched(state->filter);
	vec_each(sink, state->sinks)
		if ((*sink)->finish)
			(*sink)->finish(*sink);
}

/* Every recording ends in the middle of some waits. Alert only to one that stands out. */
static void alert_to_open_wait(const struct pass_state *state, struct metadata *metadata)
{
	struct trace *trace = state->pass.trace;
	const struct interval *wait = &state->longest_open;
	uint64_t length = interval_length(wait);

	if (!wait->lock || !(trace->capabilities & HAS_TIME) || length < NS_PER_MS ||
	    (length <= state->longest_closed_ns && !wait->is_hang))
		return;

	const char *comm = trace_name(trace, wait->who.comm);
	strlist_add(&metadata->alerts,
		    "%s%s (tid %" PRIu32 ") had waited %s for %s (#%" PRIu32 ") when %s ended",
		    wait->is_hang ? "A hang: " : "", comm ? comm : "A task", wait->who.task->tid,
		    format_ns(length).text,
		    trace_name(trace, trace->locks.labels_settled
					      ? trace_lock_name(trace, wait)
					      : locks_class(&trace->locks, wait)),
		    wait->lock->id, trace->info->path);
}

static void describe(const struct pass_state *state, struct metadata *metadata)
{
	metadata->quality = *matcher_quality(state->pass.matcher);
	account_merge(&metadata->account, matcher_account(state->pass.matcher));

	tally_finish(&state->tally, state->pass.trace,
		     trace_elapsed(state->pass.trace, state->pass.window), &metadata->account);
	metadata->quality.kept_wait_ns = state->kept_wait_ns;
	metadata->quality.open_waits = state->open_waits;
	metadata->quality.open_holds = state->open_holds;
	metadata->quality.longest_open_hold_ns = state->longest_open_hold_ns;
	metadata->quality.annotations = state->annotations;
	alert_to_open_wait(state, metadata);
	trace_describe(state->pass.trace, metadata);
}

static void pass_state_free(struct pass_state *state)
{
	while_destroy(state->while_eval);
	filter_destroy(state->filter);
	matcher_destroy(state->pass.matcher);
	if (state->skips.count) {
		gaps_free(&state->pass.trace->gaps);
		state->pass.trace->gaps = state->own_gaps;
	}
	vec_free(&state->skips);
	map_free(&state->kept_addresses);
	vec_free(&state->hold_sinks);
	tally_free(&state->tally);
}

struct error *pass_run(struct trace *trace, const struct query *query, uint32_t needs,
		       const sink_list *sinks, struct metadata *metadata)
{
	CLEANUP(pass_state_free)
	struct pass_state state = {
		.pass = { .trace = trace, .query = query, .capabilities = trace->capabilities },
		.output = { .interval = on_interval },
		.sinks = sinks,
		.counts_votes = needs & NEED_LABELS && !trace->locks.labels_settled,
		/* Only tasks that are recorded singly set up perf's events themselves. */
		.tally.seeks_recorder = trace->info->per_task && trace->capabilities & HAS_STACKS &&
					!(trace->capabilities & HAS_USER_LOCKS),
		.seeks_unseen_holds =
			needs & NEED_DISCARDED &&
			(trace->capabilities & (HAS_HOLDS | HAS_ALL_HOLDS)) == HAS_HOLDS,
	};
	struct pass *pass = &state.pass;

	TRY(time_range_resolve(&query->filters.time, trace->info, &pass->window));
	pass->matcher = matcher_create(trace, &query->match, needs, pass->window, &state.output);
	TRY(begin(&state, needs));
	if (trace->source || pass->capabilities & HAS_SAMPLES) {
		TRY(read_events(&state));
		if (pass->is_abandoned) {
			if (state.counts_votes)
				locks_forget_votes(&trace->locks);
			return NULL;
		}
		note_sizes(pass);
		finish(&state, metadata);
	}
	describe(&state, metadata);
	metadata->quality.knows_recorder = trace->capabilities & HAS_TIME &&
					   trace->capabilities & HAS_WAITS && !state.filter &&
					   (!state.tally.seeks_recorder || needs & NEED_STACKS);
	return NULL;
}

struct error *pass_require(struct pass *pass, uint32_t capabilities, const char *asker)
{
	return trace_require(pass->trace, pass->capabilities, capabilities, asker);
}

/* To the matcher a skip is a pause of the recording, which no interval may span. */
static void add_skips_to_gaps(struct pass_state *state)
{
	struct trace *trace = state->pass.trace;
	struct recording_info paused = *trace->info;

	memset(&paused.pauses, 0, sizeof(paused.pauses));
	vec_each(pause, &trace->info->pauses)
		vec_push(&paused.pauses, *pause);
	vec_each(skip, &state->skips)
		vec_push(&paused.pauses, *skip);
	state->own_gaps = trace->gaps;
	gaps_init(&trace->gaps, &paused);
	vec_free(&paused.pauses);
}

void pass_read_only(struct pass *pass, gap_list *spans)
{
	struct pass_state *state = state_of(pass);
	uint64_t read_until = pass->trace->info->first_time;

	if (!matcher_can_skip_events(pass->matcher))
		return;
	vec_sort(spans, compare_keys);
	vec_each(span, spans) {
		if (span->from > read_until)
			vec_push(&state->skips, { read_until, span->from, CPU_UNKNOWN });
		read_until = max_u64(read_until, span->to);
	}
	if (read_until < pass->trace->info->last_time)
		vec_push(&state->skips, { read_until, UINT64_MAX, CPU_UNKNOWN });
	if (state->skips.count)
		add_skips_to_gaps(state);
}

void pass_keep_locks(struct pass *pass, bool (*is_wanted)(void *context, struct lock *lock),
		     void *context)
{
	struct pass_state *state = state_of(pass);
	const bool drops =
		matcher_can_skip_events(pass->matcher) && !pass->query->filters.condition;

	/* Other sources pass waiters and evidence from one lock to another. */
	if (!pass->trace->source->all_kernel_locks)
		return;
	state->leaves_locks_out = true;
	vec_each(lock, &pass->trace->locks.all) {
		(*lock)->is_left_out = !is_wanted(context, *lock);
		if (drops && (!(*lock)->is_left_out || (*lock)->affects_others))
			map_put_number(&state->kept_addresses, (*lock)->address, 1);
	}
}

void pass_cancel(struct pass *pass)
{
	state_of(pass)->is_cancelled = true;
}

bool pass_selects(struct pass *pass, const struct interval *interval)
{
	return !state_of(pass)->filter || filter_accepts(state_of(pass)->filter, interval);
}

void pass_take_samples(struct pass *pass, const struct event_type *type)
{
	uint64_t entries =
		BIT(EVENT_SOFTIRQ_ENTRY) | (type->timer_driven ? 0 : BIT(EVENT_HARDIRQ_ENTRY));

	pass->capabilities &= ~(uint32_t)(HAS_STACKS | HAS_INTERRUPTS | HAS_HOLDERS);
	pass->capabilities |= HAS_SAMPLES | HAS_SAMPLE_COUNTS |
			      (type->has_stacks || type->has_user_stacks ? HAS_STACKS : 0U);
	if (type->system || events_enabled(pass->trace->info, entries))
		pass->capabilities |= HAS_INTERRUPTS;
}

struct interval pass_sample_at(struct pass *pass, const struct event *event)
{
	struct while_eval *eval = state_of(pass)->while_eval;
	struct event placed = *event;

	placed.context = (uint8_t)while_context_of(eval, event);

	struct interval sample = { .start = event->time,
				   .end = event->time,
				   .kind = INTERVAL_SAMPLE,
				   .who = matcher_task_ref(pass->matcher, &placed) };
	sample.period = event->kind == EVENT_OTHER && event->period ? event->period : 1;
	sample.who.stack = stacks_of(&pass->trace->stacks, event);
	sample.in_condition = pass->query->filters.condition && while_is_true(eval, &sample);
	return sample;
}

void pass_deliver(struct pass *pass, const struct interval *interval)
{
	on_interval(&state_of(pass)->output, interval);
}

void sinks_free(sink_list *sinks)
{
	vec_each(sink, sinks)
		(*sink)->destroy(*sink);
	vec_free(sinks);
}

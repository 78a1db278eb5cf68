/*
 * Finds the tasks in a kernel log (hung tasks, lockups, sysrq) or in listings of /proc/PID/stack.
 *
 * A headline or a task's line opens a report, and the frames that follow are its stack. The
 * finished report is merged with earlier ones of its task. Any other line is skipped.
 */
#include "formats/stacks/dump_reader.h"

enum {
	INCIDENT_GAP_S = 600,	/* five rounds of the hung task detector */
	REBOOT_SLACK_S = 60,	/* by which the uptimes of one boot may be out of order */
	MAX_FOREIGN_LINES = 60, /* inside one report: registers, modules, other messages */
	MAX_CALLERS = 4093,	/* callers that share a slot would have to print at the same time */
	MIN_WRAPPED = 70,	/* a mailer wraps a line that would be longer */
	MIN_TERMINAL = 80,	/* a terminal wraps in the middle of a word */
	MAX_MESSAGE = 4096,
};

/* Merging the reports of one task. */

static void merge_task(struct dump_reader *reader, struct dumped_task *into,
		       const struct dumped_task *from)
{
	const bool has_moved = from->stack && into->stack && from->stack != into->stack;

	if (from->is_from_proc && into->is_from_proc) {
		const bool has_run = into->has_run || has_moved || from->switches != into->switches;

		reader->listing += into->listing == reader->listing;
		*into = *from;
		into->has_run = has_run;
		into->has_left = has_moved;
		into->listing = reader->listing;
		into->is_relisted = true;
		return;
	}
	/* A task that was found stuck stays a finding, even if it got free afterwards. */
	if (from->stack && (from->is_reported || !into->is_reported || !into->stack)) {
		into->stack = from->stack;
		into->state = from->state;
		into->is_from_proc = from->is_from_proc;
		into->is_reported |= from->is_reported;
		if (has_moved)
			into->owner = into->stuck_s = into->held_count = 0;
	}
	into->comm = into->comm ? into->comm : from->comm;
	into->stuck_s = (uint32_t)max_u64(into->stuck_s, from->stuck_s);
	if (from->owner) {
		into->owner = from->owner;
		into->owner_is_hint = from->owner_is_hint;
	}
	if (from->held_count) {
		into->held = from->held;
		into->held_count = from->held_count;
	}
}

static void add_task(struct dump_reader *reader, uint32_t boot, struct dumped_task task)
{
	struct task_dump *dump = &reader->dump;
	/* All idle tasks have tid 0, and differ in their names. */
	const uint64_t key = (uint64_t)boot << 32 | (task.tid ? task.tid : ~task.comm);
	const size_t index = map_get_number(&reader->latest, key, SIZE_MAX);
	struct dumped_task *known =
		index == SIZE_MAX || task.tid == TID_UNKNOWN ? NULL : &dump->tasks.items[index];

	task.order = dump->tasks.count;
	task.listing = reader->listing;
	if (known && known->incident == task.incident) {
		merge_task(reader, known, &task);
		return;
	}
	/* A sysrq long after the kernel stopped reporting can find the same hang. */
	if (known && !task.is_reported && task.state == 'D' && task.stack == known->stack)
		dump->incidents.items[task.incident].continues =
			dump->incidents.items[known->incident].continues;
	map_put_number(&reader->latest, key, dump->tasks.count);
	vec_push(&dump->tasks, task);
}

void close_report(struct dump_reader *reader, struct report *report)
{
	struct machine *machine = &reader->list.recording->info.machine;
	struct dumped_task *task = &report->task;
	const char *release = report->host->release;

	if (!report->part)
		return;
	report->part = IN_NOTHING;

	/* Some old kernels mark every frame as a guess. */
	const bool is_unsure = !report->frames.count && task->state != 'R';
	const frame_words *frames = is_unsure ? &report->guesses : &report->frames;
	const size_t scheduler = stack_list_find_scheduler(&reader->list, frames);

	if (report->must_sleep && scheduler == SIZE_MAX)
		return;
	if (!report->is_in_watchdog || task->state != 'R')
		task->stack = stack_list_intern(&reader->list, frames,
						scheduler == SIZE_MAX ? 0 : scheduler);
	if (!task->stack && task->tid == TID_UNKNOWN)
		return;
	reader->unsure_stacks += is_unsure && task->stack;
	task->held_count = (uint32_t)report->held.count;
	if (task->held_count)
		task->held = arena_copy(&reader->arena, report->held.items,
					task->held_count * sizeof(*task->held));
	reader->has_other_releases |=
		release && machine->release && !text_equal(release, machine->release);
	machine->release = release ? release : machine->release;
	add_task(reader, report->boot, *task);
}

/* A silence starts a new incident, unless the task has been stuck throughout. */
static uint32_t incident_now(struct dump_reader *reader, struct host *host, uint64_t stuck_s)
{
	struct task_dump *dump = &reader->dump;
	uint64_t now;

	if (log_line_seconds(&reader->line, &now)) {
		if (max_u64(now, host->reported_at) - min_u64(now, host->reported_at) >
		    INCIDENT_GAP_S + stuck_s)
			host->incident = 0;
		host->reported_at = now;
	}
	if (!host->incident) {
		vec_push(&dump->incidents, { reader->line_number, host->name,
					     .continues = (uint32_t)dump->incidents.count });
		host->incident = (uint32_t)dump->incidents.count;
	}
	return host->incident - 1;
}

void open_report(struct dump_reader *reader, struct report *report, struct dumped_task task)
{
	close_report(reader, report);
	task.incident = incident_now(reader, report->host, task.stuck_s);
	reader->dump.incidents.items[task.incident].has_lockup |=
		task.is_reported && task.state == 'R';
	report->task = task;
	report->boot = report->host->boot;
	report->part = IN_HEAD;
	report->must_sleep = report->is_in_watchdog = false;
	report->frames.count = report->guesses.count = report->held.count = 0;
	report->from_registers = 0;
}

/* Lines. */

static struct report *report_of(struct dump_reader *reader, const struct log_line *line)
{
	const uint32_t name = name_of(reader, line->host);
	struct host *host = map_get(&reader->hosts, (uint64_t)name, 0);

	if (!host) {
		host = ARENA_NEW(&reader->arena, struct host);
		host->name = interned_text(reader->list.recording->info.names, name);
		host->boot = ++reader->boots;
		map_put(&reader->hosts, (uint64_t)name, 0, host);
	}

	struct report *report = map_get(&reader->reports, host, line->caller % MAX_CALLERS);
	if (!report) {
		report = ARENA_NEW(&reader->arena, struct report);
		report->host = host;
		map_put(&reader->reports, host, line->caller % MAX_CALLERS, report);
	}
	return report;
}

static void follow_boots(struct dump_reader *reader, struct report *report, struct span text)
{
	const struct log_line *line = &reader->line;
	struct host *host = report->host;
	const bool is_banner = span_take(&text, "Linux version ");

	if (is_banner || (line->has_uptime && line->uptime_s + REBOOT_SLACK_S < host->uptime_s)) {
		close_report(reader, report);
		*host = (struct host){ host->name, .boot = ++reader->boots };
	}
	if (is_banner)
		set_release(reader, host, span_take_word(&text));
	if (line->has_uptime)
		host->uptime_s = line->uptime_s;
	/* journalctl's separator has no host, and applies to all. */
	if (span_starts_with(text, "-- Boot ") || span_starts_with(text, "-- Reboot --"))
		map_each(slot, &reader->hosts)
			*slot->value = (struct host){ slot->value->name, .boot = ++reader->boots };
}

static void read_message(struct dump_reader *reader)
{
	struct report *report = report_of(reader, &reader->line);
	struct span text = reader->line.text;

	follow_boots(reader, report, text);
	if (report->part && reader->line_number > report->last_line + MAX_FOREIGN_LINES)
		close_report(reader, report);
	if (span_is_empty(text) && !report->task.is_from_proc)
		return;
	if (read_kernel_message(reader, report, text) || read_listing_line(reader, report, text)) {
		report->last_line = reader->line_number;
	} else if (!reader->line.has_prefix && !span_is_empty(text)) {
		if (report->task.is_from_proc)
			close_report(reader, report);
		reader->heading.count = 0;
		text_add_bytes(&reader->heading, text.at, min_u64(span_size(text), MIN_TERMINAL));
	}
}

static struct error *flush_pending(struct dump_reader *reader)
{
	if (reader->was_joined)
		reader->line = log_line_parse(text_span(&reader->pending));
	if (!reader->line.has_prefix && reader->margin.count) {
		struct span text = reader->line.whole;

		TRY(text_clean_line(&reader->margin, &text, &reader->scratch));
		reader->line.text = log_line_parse(text).text;
	}
	read_message(reader);
	return NULL;
}

/* Whether a terminal or a mailer cut this line off the kernel's line before it. */
static bool continues_pending(const struct dump_reader *reader, struct span line)
{
	if (!reader->line.has_prefix || reader->pending.count > MAX_MESSAGE ||
	    (span_size(line) > 2 && memcmp(line.at, reader->pending.items, 3) == 0 &&
	     *line.at != '>'))
		return false;

	const struct log_line next = log_line_parse(line);
	const size_t word =
		span_size(span_take_word(&(struct span){ next.text.at, next.text.end }));
	return !next.has_prefix && word && reader->last_width + word >= MIN_WRAPPED &&
	       !span_starts_with(next.text, "[<0>]") && !span_starts_with(next.text, "Name:") &&
	       !span_starts_with(next.text, "-- ");
}

static struct error *read_line(void *context, struct span line)
{
	struct dump_reader *reader = context;
	text_buffer *pending = &reader->pending;

	reader->lines_read++;
	if (continues_pending(reader, line)) {
		if (reader->last_width < MIN_TERMINAL || reader->last_width != reader->widest) {
			text_add(pending, " ");
			line = log_line_parse(line).text;
		}
		text_add_bytes(pending, line.at, span_size(line));
		reader->was_joined = true;
	} else {
		TRY(flush_pending(reader));
		pending->count = 0;
		text_add_bytes(pending, line.at, span_size(line));
		reader->line = log_line_parse(text_span(pending));
		reader->line_number = reader->lines_read;
		reader->was_joined = false;
	}
	reader->last_width = span_size(line);
	if (reader->line.has_prefix)
		reader->widest = max_u64(reader->widest, reader->last_width);
	return NULL;
}

bool has_task_dump(struct span start)
{
	return span_find(start, "INFO: task ") || span_find(start, "Call Trace:") ||
	       span_find(start, "Call trace:") || span_find(start, "[<0>] ") ||
	       span_starts_with(start, "[<") || span_find(start, "\n[<") ||
	       span_find(start, "/stack:[<") || span_find(start, "\nvoluntary_ctxt_switches:");
}

/* The finished list. */

static int by_incident_and_tid(const void *left, const void *right)
{
	const struct dumped_task *a = left, *b = right;
	int order = compare_u64(a->incident, b->incident);

	order = order ? order : compare_u64(a->tid, b->tid);
	return order ? order : compare_u64(a->order, b->order);
}

static void join_incidents(struct dump_reader *reader)
{
	struct task_dump *dump = &reader->dump;
	struct dumped_task *tasks = dump->tasks.items;
	size_t kept = 0;

	vec_each(task, &dump->tasks)
		task->incident = dump->incidents.items[task->incident].continues;
	vec_sort(&dump->tasks, by_incident_and_tid);
	vec_each(task, &dump->tasks) {
		struct dumped_task *last = &tasks[kept - !!kept];

		if (kept && task->tid && task->tid != TID_UNKNOWN && last->tid == task->tid &&
		    last->incident == task->incident)
			merge_task(reader, last, task);
		else
			tasks[kept++] = *task;
	}
	dump->tasks.count = kept;
}

static struct error *open_dump(struct recording *recording)
{
	struct dump_reader *reader = recording->state = NEW(struct dump_reader);
	struct recording_info *info = &recording->info;
	AUTO_VEC text_buffer start = { 0 };

	stack_list_init(&reader->list, recording);
	TRY(source_read_text(&recording->source, 0, TEXT_HEADER_BYTES, &start));
	if (!span_find(text_span(&start), "/stack:[<"))
		reader->margin = text_margin_learn(text_span(&start), is_dump_line);
	reader->line = log_line_parse(text_span(&reader->pending));
	TRY(stack_list_read(&reader->list, read_line, reader));
	TRY(error_wrap(flush_pending(reader), "%s", info->path));
	map_each(slot, &reader->reports)
		close_report(reader, slot->value);
	if (!reader->dump.tasks.count)
		return error_hint(
			error_new("%s: is a log without a hung task, a lockup or a dump of tasks",
				  info->path),
			"On a host that is stuck now, `lockscope recipe hang` collects the "
			"stacks.");
	join_incidents(reader);
	finish_listings(reader);
	if (reader->unsure_stacks)
		strlist_add(&info->warnings,
			    "the kernel marks every frame of some stacks as a guess "
			    "('?'), so their callers and locks are unsure");
	if (reader->has_other_releases)
		strlist_add(&info->warnings,
			    "it has dumps of several kernels, and all locks are "
			    "named as in Linux %s",
			    info->machine.release);
	vec_push(&info->types, { "asleep", "dump", .kind = EVENT_TASK_ASLEEP, .has_stacks = true });
	vec_push(&info->types,
		 { "running", "dump", .kind = EVENT_TASK_RUNNING, .has_stacks = true });
	vec_each(task, &reader->dump.tasks)
		stack_list_add(&reader->list,
			       (struct event){ .tid = task->tid,
					       .stack = task->stack,
					       .type = task->state == 'R' },
			       task->comm);
	return NULL;
}

static void close_dump(void *state)
{
	struct dump_reader *reader = state;

	map_each(slot, &reader->reports) {
		vec_free(&slot->value->frames);
		vec_free(&slot->value->guesses);
		vec_free(&slot->value->held);
	}
	stack_list_free(&reader->list);
	vec_free(&reader->dump.tasks);
	vec_free(&reader->dump.incidents);
	map_free(&reader->hosts);
	map_free(&reader->reports);
	map_free(&reader->latest);
	vec_free(&reader->pending);
	vec_free(&reader->scratch);
	vec_free(&reader->heading);
	arena_free(&reader->arena);
	free(reader);
}

const struct container task_dump_container = {
	.format = "task dump",
	.open = open_dump,
	.decode = stack_list_decode,
	.close = close_dump,
};

const struct task_dump *recording_task_dump(const struct recording *recording)
{
	return recording->container == &task_dump_container
		       ? &((const struct dump_reader *)recording->state)->dump
		       : NULL;
}

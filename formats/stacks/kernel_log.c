/* Parses the kernel's messages about tasks: headlines, tasks' lines, held locks and frames. */
#include <ctype.h>

#include "formats/stacks/dump_reader.h"

enum {
	MAX_STALL_LINES = 200, /* from an RCU stall to the last stack that belongs to it */
	MAX_HELD_LOCKS = 48,
};

/* "COMM:PID" or "COMM/PID". A comm may contain the separator. */
static bool read_comm_and_tid(struct dump_reader *reader, struct span text, const char *separator,
			      struct dumped_task *task)
{
	uint64_t tid;

	if (!span_take_last_decimal(&text, &tid) || tid >= TID_UNKNOWN ||
	    !span_take_back(&text, separator))
		return false;
	task->tid = (uint32_t)tid;
	task->comm = name_of(reader, text);
	return true;
}

/* "COMM:PID blocked for more than N seconds." or "COMM:PID is blocked on a ... by task COMM:PID" */
static bool read_hung_task(struct dump_reader *reader, struct report *report, struct span text)
{
	const char *blocked = span_find(text, " blocked ");
	struct span who = { text.at, blocked ? blocked : text.at }, rest = { who.end, text.end };
	struct dumped_task task = { .state = 'D', .is_reported = true }, owner = { 0 };

	if (!span_take_back(&who, " is") && !span_take_back(&who, " <writer>"))
		span_take_back(&who, " <reader>");
	if (!read_comm_and_tid(reader, who, ":", &task))
		return false;
	if (!span_starts_with(rest, " blocked on ")) {
		number_after(rest, "more than ", &task.stuck_s);
		open_report(reader, report, task);
		return true;
	}
	task.owner_is_hint = span_take_back(&rest, " <reader>") || span_find(rest, "last held");
	if (!span_take_back(&rest, " <writer>"))
		span_take_back(&rest, ".");
	if (!span_take_through(&rest, " by task ") || !read_comm_and_tid(reader, rest, ":", &owner))
		return true;
	task.owner = owner.tid;
	open_report(reader, report, task);
	open_report(reader, report, owner);
	return true;
}

/* "COMM D [ADDRESS] FREE PID PPID 0xFLAGS", before Linux 5.9. */
static bool parse_old_task_line(struct span *text, struct dumped_task *task)
{
	struct span word = span_take_last_word(text);
	uint64_t numbers[3], address;

	if (span_size(word) != 10 || !span_starts_with(word, "0x"))
		return false;
	/* Five digits of free stack can touch the state. */
	for (size_t i = 0; i < COUNT_OF(numbers); i++) {
		if (!span_take_last_decimal(text, &numbers[i]) || numbers[i] >= TID_UNKNOWN)
			return false;
		span_trim_back(text);
	}
	do
		word = span_take_last_word(text);
	while (span_equals(word, "task") || span_equals(word, "running") ||
	       (span_size(word) >= 8 && span_is_hex(word, &address)));
	if (span_size(word) != 1 || !isalpha((unsigned char)*word.at))
		return false;
	task->tid = (uint32_t)numbers[1];
	task->state = *word.at;
	return true;
}

static bool read_task_line(struct dump_reader *reader, struct report *report, struct span text)
{
	struct dumped_task task = { .tid = TID_UNKNOWN }, *head = &report->task;
	struct span rest = text;

	if (span_take(&text, "task:") && span_take_through(&rest, " state:") &&
	    !span_is_empty(rest)) {
		text.end = rest.at - strlen(" state:");
		task.state = *rest.at;
		number_after(rest, " pid:", &task.tid);
	} else if (!parse_old_task_line(&text, &task)) {
		return false;
	}
	task.comm = name_of(reader, text);
	if (report->part != IN_HEAD ||
	    (head->tid == TID_UNKNOWN ? task.state != 'R'
				      : task.tid != head->tid && task.tid != TID_UNKNOWN)) {
		open_report(reader, report, task);
		return true;
	}
	head->state = task.state;
	head->tid = task.tid == TID_UNKNOWN ? head->tid : task.tid;
	head->comm = head->comm ? head->comm : task.comm;
	return true;
}

void set_release(struct dump_reader *reader, struct host *host, struct span word)
{
	if (!span_is_empty(word) && is_decimal(*word.at) && span_find(word, "."))
		host->release =
			interned_text(reader->list.recording->info.names, name_of(reader, word));
}

/* "Not tainted RELEASE #1" or "Tainted: G  W  RELEASE #1" */
static bool read_taint(struct dump_reader *reader, struct report *report, struct span text)
{
	if (!span_take(&text, "Not tainted ") && !span_take(&text, "Tainted: "))
		return false;
	while (!span_is_empty(text) && !is_decimal(*text.at))
		span_take_word(&text);
	set_release(reader, report->host, span_take_word(&text));
	return true;
}

/* "CPU: 1 PID: 2 Comm: COMM Not tainted ...", which also starts a warning or an oops. */
static bool read_cpu_line(struct dump_reader *reader, struct report *report, struct span text)
{
	struct span comm = text;

	if (!span_starts_with(text, "CPU: ") || !span_take_through(&comm, " Comm: "))
		return false;
	if (report->part != IN_HEAD || report->task.state != 'R') {
		close_report(reader, report);
		return true;
	}

	const char *taint = span_find(comm, " Not tainted "), *kdump = span_find(comm, " Kdump: ");
	taint = taint ? taint : span_find(comm, " Tainted: ");
	if (taint)
		read_taint(reader, report, (struct span){ taint + 1, text.end });
	comm.end = kdump ? kdump : taint ? taint : comm.end;
	report->task.comm = name_of(reader, comm);
	number_after(text, " PID: ", &report->task.tid);
	return true;
}

/* The headlines before the stack of a CPU. */
static bool read_cpu_headline(struct dump_reader *reader, struct report *report, struct span text)
{
	struct dumped_task task = { .tid = TID_UNKNOWN, .state = 'R', .is_reported = true };
	struct host *host = report->host;

	if (span_starts_with(text, "NMI backtrace for cpu") ||
	    span_starts_with(text, "Task dump for CPU")) {
		if (span_find(text, "skipped") ||
		    (report->part == IN_HEAD && report->task.state == 'R' &&
		     report->task.tid == TID_UNKNOWN))
			return true;
		task.is_reported = host->stall_line &&
				   reader->line_number < host->stall_line + MAX_STALL_LINES;
		open_report(reader, report, task);
		return true;
	}
	if (!span_take(&text, "watchdog: ") && !span_take(&text, "NMI watchdog: "))
		span_take(&text, "rcu: ");
	if (span_take(&text, "BUG: soft lockup")) {
		number_after(text, "stuck for ", &task.stuck_s);
		if (span_take_through(&text, "[") && span_take_back(&text, "]"))
			read_comm_and_tid(reader, text, ":", &task);
	} else if (span_take(&text, "INFO: rcu_")) {
		if (span_find(text, "detected stall"))
			host->stall_line = reader->line_number;
		if (!span_find(text, "self-detected stall"))
			return true;
	} else if (!(span_starts_with(text, "Watchdog ") || span_starts_with(text, "CPU") ||
		     span_starts_with(text, "Kernel panic")) ||
		   !span_find(text, "ard LOCKUP")) {
		return false;
	}
	open_report(reader, report, task);
	return true;
}

/* "2 locks held by COMM/PID:", and then "#0: ADDRESS (NAME){++++}-{3:3}, at: FUNCTION+0x1/0x2" */
static bool read_held_lock(struct dump_reader *reader, struct report *report, struct span text)
{
	struct dumped_task task = { 0 };
	struct held_lock held = { 0 };
	const bool is_entry = span_take(&text, "#");
	uint32_t number;

	if (!take_u32(&text, &number))
		return false;
	if (!is_entry) {
		if (!span_take(&text, " lock") || !span_take_through(&text, " held by ") ||
		    !span_take_back(&text, ":") || !read_comm_and_tid(reader, text, "/", &task))
			return false;
		/* A warning of lockdep lists held locks too, and is no incident. */
		if (report->lists_all_locks || (report->part == IN_FRAMES && !report->must_sleep)) {
			open_report(reader, report, task);
			report->part = IN_HELD_LOCKS;
		}
		return true;
	}

	const char *usage = span_find(text, "){");
	if (report->part != IN_HELD_LOCKS || !usage || !span_take(&text, ":") ||
	    report->held.count == MAX_HELD_LOCKS)
		return false;

	struct span name = span_trimmed((struct span){ text.at, usage });
	if (span_take_hex(&name, &held.address) || span_take(&name, "(____ptrval____)") ||
	    span_take(&name, "(ptrval)"))
		span_trim_front(&name);
	span_take(&name, "(");
	held.name = name_of(reader, name);

	const char *plus = span_find(text, "+0x");
	text.end = plus ? plus : text.at;
	held.taken_in = name_of(reader, span_take_last_word(&text));
	vec_push(&report->held, held);
	return true;
}

/* 32-bit Arm prints "CALLEE from CALLER+0x1/0x2", and no "Call trace:" in older kernels. */
static bool is_arm_frame(struct span text)
{
	const bool has_address = span_starts_with(text, "[<");

	span_take_word(&text);
	if (span_starts_with(text, "["))
		span_take_word(&text); /* the callee's module */
	return has_address ? span_find(text, ") from [<") != NULL : span_starts_with(text, "from ");
}

/* Addresses, "?" and markers such as <IRQ> may precede the symbol. */
bool parse_frame(struct span text, struct frame_line *frame)
{
	*frame = (struct frame_line){ .symbol = { text.at, text.at } };
	frame->is_guess = span_take_back(&text, "(unreliable)");
	if (is_arm_frame(text))
		span_take_through(&text, " from ");
	while (!span_is_empty(text)) {
		struct span word = span_take_word(&text);

		if (*word.at == '<' || *word.at == '?' || *word.at == '[' ||
		    span_starts_with(word, "([")) {
			frame->is_guess |= *word.at == '?';
			frame->leaves_interrupt |=
				span_equals(word, "<EOI>") || span_equals(word, "<<EOE>>");
			continue;
		}

		/* decode_stacktrace.sh replaces the offset by "(file:line)". */
		const bool is_decoded = span_starts_with(text, "(") && span_find(text, ":") &&
					span_find(text, ".") && !span_find(word, ":");
		span_take(&word, "(");
		frame->symbol = word;
		return (span_find(word, "+0x") || is_decoded) && !span_find(text, "[inline]");
	}
	return frame->leaves_interrupt;
}

void add_frame(struct dump_reader *reader, struct report *report, struct frame_line frame)
{
	static const char *const watchdogs[] = { "dump_stack*", "dump_backtrace*", "show_stack",
						 "sched_show_task", NULL };
	frame_words *frames = frame.is_guess ? &report->guesses : &report->frames;

	if (frame.leaves_interrupt && report->is_in_watchdog) {
		report->frames.count = 0;
		report->is_in_watchdog = false;
	}
	if (span_is_empty(frame.symbol) || frames->count == MAX_FRAMES)
		return;

	const uint64_t word = stack_list_frame(&reader->list, frame.symbol, true);
	const char *symbol = stack_list_symbol(&reader->list, word);

	/* Arm and PowerPC repeat the registers' frames in the trace. */
	for (size_t i = 0; frames->count == report->from_registers && i < frames->count; i++)
		if (text_equal(symbol, stack_list_symbol(&reader->list, frames->items[i])))
			return;
	vec_push(frames, word);
	if (frame.is_guess || report->task.state != 'R')
		return;
	report->is_in_watchdog |= text_matches_any(watchdogs, symbol);
	if (text_equal(symbol, "el1h_64_irq") || text_equal(symbol, "el1_irq"))
		add_frame(reader, report, (struct frame_line){ .leaves_interrupt = true });
}

/* The code that an interrupt or a fault stopped is printed only among the registers. */
static bool read_register(struct dump_reader *reader, struct report *report, struct span text)
{
	struct frame_line frame;

	if (!span_take(&text, "RIP: 0010:") && !span_take(&text, "RIP: e030:") &&
	    !span_take(&text, "pc : ") && !span_take(&text, "lr : ") &&
	    !span_take(&text, "NIP [") && !span_take(&text, "LR ["))
		return false;
	if (text.at[-1] == '[')
		span_take_word(&text);
	if (!report->part || !parse_frame(text, &frame))
		return true;
	frame.leaves_interrupt = true;
	add_frame(reader, report, frame);
	if (report->part == IN_HEAD)
		report->from_registers = report->frames.count;
	return true;
}

static bool read_trace(struct dump_reader *reader, struct report *report, struct span text)
{
	struct frame_line frame;

	if (span_equals(text, "Call Trace:") || span_equals(text, "Call trace:")) {
		if (report->part != IN_HEAD) {
			open_report(reader, report, (struct dumped_task){ .tid = TID_UNKNOWN });
			report->must_sleep = true;
		}
		report->part = IN_FRAMES;
	} else if (span_equals(text, "</TASK>")) {
		close_report(reader, report);
	} else if ((report->part == IN_FRAMES || (report->part == IN_HEAD && is_arm_frame(text))) &&
		   !report->task.is_from_proc && !span_starts_with(text, "[<0>]") &&
		   parse_frame(text, &frame)) {
		report->part = IN_FRAMES;
		add_frame(reader, report, frame);
	} else {
		return false;
	}
	return true;
}

bool read_kernel_message(struct dump_reader *reader, struct report *report, struct span text)
{
	struct span hung = text;

	if (span_starts_with(text, "Showing all locks held") || span_starts_with(text, "========"))
		report->lists_all_locks = *text.at == 'S';
	return read_trace(reader, report, text) || read_register(reader, report, text) ||
	       (span_take(&hung, "INFO: task ") && read_hung_task(reader, report, hung)) ||
	       read_task_line(reader, report, text) || read_taint(reader, report, text) ||
	       read_cpu_line(reader, report, text) || read_cpu_headline(reader, report, text) ||
	       read_held_lock(reader, report, text);
}

bool is_dump_line(struct span text)
{
	struct dumped_task task;
	struct frame_line frame;

	text = span_trimmed(text);
	return span_starts_with(text, "INFO: task ") || span_starts_with(text, "Call Trace:") ||
	       span_starts_with(text, "Call trace:") || span_starts_with(text, "Name:\t") ||
	       (span_starts_with(text, "task:") && span_find(text, " state:")) ||
	       (parse_frame(text, &frame) && span_find(frame.symbol, "/0x") &&
		!span_find(frame.symbol, ":")) ||
	       parse_old_task_line(&text, &task);
}

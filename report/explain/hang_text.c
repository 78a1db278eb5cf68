/* The sentences about hangs, and about the tasks of a dump that are stuck on no lock. */
#include <inttypes.h>

#include "report/explain/text.h"

enum { MAX_GROUPS = 6, MAX_TIDS = 8, MAX_SUSPECTS = 3, MAX_FRAMES = 8, MAX_RECORDINGS = 3 };

/* Closes the parenthesis after a tid. The root cgroup tells nothing. */
static void add_cgroup(text_buffer *text, const struct blocked_task *task)
{
	if (task->cgroup && !text_equal(task->cgroup, "/"))
		text_printf(text, ", %s", task->cgroup);
	text_add(text, ")");
}

static void add_task(text_buffer *text, const struct blocked_task *task)
{
	text_add(text, task->comm ? task->comm : "a task");
	if (task->tid == TID_UNKNOWN)
		return;
	text_printf(text, " (tid %" PRIu32, task->tid);
	add_cgroup(text, task);
}

static const char *caller_of(const struct blocked_task *task)
{
	return task->entry ? stack_caller(task->stack) : task->caller;
}

/* "waits for disk I/O, in f", or else where the task is. Adds nothing without a stack. */
static void add_activity(text_buffer *text, const char *before, const struct blocked_task *task)
{
	if (task->awaits)
		text_printf(text, "%swaits for %s", before, task->awaits->name);
	else if (task->caller && task->state == TASK_RUNNING)
		text_printf(text, "%sruns in %s", before, task->caller);
	else if (task->caller && task->waits_for)
		text_printf(text, "%swaits for %s, in %s", before, task->waits_for, task->caller);
	else if (task->caller)
		text_printf(text, "%ssleeps in %s", before, task->caller);
}

/* A dump gives whole seconds, as a lower bound. */
static struct formatted format_stuck(uint64_t ns, bool is_from_dump)
{
	struct formatted out = format_ns(ns);

	if (is_from_dump)
		snprintf(out.text, sizeof(out.text), "%" PRIu64 " s or more", ns / NS_PER_S);
	return out;
}

static bool is_of_dump(const struct finding *finding)
{
	return finding->from->source->lists_tasks;
}

static bool are_alike(const struct blocked_task *a, const struct blocked_task *b)
{
	return text_equal(a->comm, b->comm) && text_equal(a->cgroup, b->cgroup) &&
	       text_equal(a->caller, b->caller) && text_equal(a->entry, b->entry) &&
	       text_equal(a->waits_for, b->waits_for) && text_equal(a->incident, b->incident);
}

/* Lists the victim at `first` and all like it, marks them as done, and returns their number. */
static size_t add_group(text_buffer *text, const blocked_list *victims, size_t first, bool *done,
			bool is_from_dump)
{
	const struct blocked_task *head = &victims->items[first];
	AUTO_VEC text_buffer tids = { 0 };
	size_t count = 0, listed = 0;

	for (size_t i = first; i < victims->count; i++) {
		const struct blocked_task *task = &victims->items[i];

		if (!are_alike(head, task))
			continue;
		done[i] = true;
		count++;
		if (listed < MAX_TIDS && task->tid != TID_UNKNOWN)
			text_printf(&tids, "%s %" PRIu32, listed++ ? "" : "tid", task->tid);
	}
	if (count > listed)
		text_printf(&tids, listed ? " and %zu more" : "%zu without a tid", count - listed);
	text_printf(text, "%s (%s", head->comm ? head->comm : "unnamed", text_of(&tids));
	add_cgroup(text, head);
	if (head->for_ns)
		text_printf(text, " for %s%s", count > 1 && !is_from_dump ? "up to " : "",
			    format_stuck(head->for_ns, is_from_dump).text);
	if (!head->awaits)
		add_activity(text, head->for_ns ? ": " : " ", head);
	else if (caller_of(head))
		text_printf(text, ", in %s", caller_of(head));
	if (head->entry)
		text_printf(text, " via %s", head->entry);
	if (!head->awaits && head->incident)
		text_printf(text, " (%s)", head->incident);
	return count;
}

static void add_victims(struct draft *draft, const blocked_list *victims, const char *label)
{
	AUTO_FREE bool *done = mem_alloc(victims->count, sizeof(*done));
	size_t groups = 0, listed = 0;

	for (size_t i = 0; i < victims->count && groups < MAX_GROUPS; i++) {
		if (done[i])
			continue;
		listed += add_group(&draft->text, victims, i, done,
				    !draft->finding || is_of_dump(draft->finding));
		end_line(draft, groups++ ? NULL : label);
	}
	if (listed < victims->count)
		text_printf(&draft->text, "and %s more; --format json lists all",
			    format_count(victims->count - listed).text);
	end_line(draft, NULL);
}

static void add_stack(struct draft *draft, const struct blocked_task *task)
{
	for (uint32_t i = 0; i < task->stack.count && i < MAX_FRAMES; i++) {
		const char *function = task->stack.members[i].value.text;

		if (i && is_entry_code(function))
			break;
		text_printf(&draft->text, "%s%s", i ? " < " : "its stack: ", function);
	}
	if (draft->text.count && task->entry)
		text_printf(&draft->text, ", via %s", task->entry);
	end_line(draft, NULL);
}

static void add_culprits(struct draft *draft, const struct hang *hang, const blocked_list *tasks,
			 const char *label)
{
	text_buffer *text = &draft->text;

	for (size_t i = 0; i < tasks->count && i < MAX_SUSPECTS; i++) {
		const struct blocked_task *task = &tasks->items[i];

		add_task(text, task);
		if (task->evidence) {
			text_printf(text, " %s", task->evidence);
			if (task->took_in)
				text_printf(text, ", in %s", task->took_in);
		} else if (is_of_dump(draft->finding)) {
			text_printf(text,
				    " may hold it (inferred): it is under %s, which takes a "
				    "lock of this name",
				    task->took_in);
		} else if (task->role == ROLE_SUSPECT) {
			text_printf(text, " may hold it (inferred): blocked for %s",
				    format_ns(task->for_ns).text);
			if (task->since_ns <= hang->victims.items[0].since_ns)
				text_add(text, ", since before the first victim came,");
			text_printf(text, " under %s, which takes a lock of this name",
				    task->took_in);
		} else {
			const bool seen = task->role == ROLE_HOLDER;

			text_add(text, seen ? " took the lock" : " was the last to get the lock");
			if (task->took_in)
				text_printf(text, ", in %s", task->took_in);
			text_add(text, seen ? ", and never released it"
					    : ", and so probably has it (inferred)");
			if (task->for_ns)
				text_printf(text, ". It has been blocked for %s",
					    format_ns(task->for_ns).text);
		}
		if (is_of_dump(draft->finding) || (task->waits_for && !task->awaits))
			add_activity(text, ". It ", task);
		end_line(draft, i ? NULL : label);
		add_stack(draft, task);
	}
	if (tasks->count > MAX_SUSPECTS)
		text_printf(&draft->text, "and %s more; --format json lists all",
			    format_count(tasks->count - MAX_SUSPECTS).text);
	end_line(draft, NULL);
}

static void add_chain(struct draft *draft, const struct hang *hang)
{
	/* A chain that ends at the first holder would only repeat the lines above. */
	if (!hang->chain.count || !hang->chain.items[0].awaits || draft->is_brief)
		return;
	add_task(&draft->text, &hang->chain_start);
	text_printf(&draft->text, " waits for %s", hang->name);
	vec_each(task, &hang->chain) {
		text_add(&draft->text,
			 task->role == ROLE_HOLDER ? ", held by " : ", probably held by ");
		add_task(&draft->text, task);
		add_activity(&draft->text, ", which ", task);
	}
	if (hang->is_cycle)
		text_add(&draft->text, ". If so, that forms a cycle: a deadlock");
	end_line(draft, "Chain");
}

static const char *why_no_suspect(const struct finding *finding, const struct hang *hang)
{
	if (hang->is_deadlocked)
		return "It is probably one of the tasks that are stuck on the other locks";
	if (finding->from->source->user)
		return "A program's holder shows only as it releases the lock, or with probes";
	if (!hang->sees_sleeps)
		return "To find suspects, record sched:sched_switch with -g";
	if (class_is_made_up(finding->name))
		return "Suspects cannot be found without the lock's name";
	if (is_of_dump(finding))
		return "No task of the dump is under a function known to take this lock. If the "
		       "dump has only the hung tasks, 'lockscope recipe hang' lists all";
	return "No task was seen to sleep under a function known to take this lock. The holder may "
	       "be running, may have slept since before the recording, or may have returned with "
	       "it";
}

void add_writer(struct draft *draft)
{
	const struct finding *finding = draft->finding;
	const struct percpu_writer *writer = finding->writer;

	if (!writer)
		return;
	add_task(&draft->text, &writer->task);
	text_printf(&draft->text, " took it last (inferred), in %s, %s into %s",
		    writer->task.took_in, format_ns(writer->task.since_ns).text,
		    finding->has_many_inputs ? writer->path : "the recording");
	if (writer->waited_ns < finding->cost)
		text_printf(&draft->text, "; %s of the waiting followed",
			    share_of_cost(finding, writer->waited_ns).text);
	end_line(draft, "Writer");
}

void add_hang_lines(struct draft *draft)
{
	const struct finding *finding = draft->finding;

	for (size_t i = 0; i < finding->hangs.count && i < MAX_RECORDINGS; i++) {
		const struct hang *hang = finding->hangs.items[i];

		if (finding->has_many_inputs)
			text_add(&draft->text, hang->path);
		if (hang->victims.count && hang->victims.items[0].incident)
			text_printf(&draft->text, "%sthe incident from %s",
				    draft->text.count ? ", " : "", hang->victims.items[0].incident);
		end_line(draft, "In");
		add_victims(draft, &hang->victims, "Victims");
		add_culprits(draft, hang, &hang->holders, "Holder");
		add_culprits(draft, hang, &hang->suspects, "Suspect");
		add_chain(draft, hang);
		if (!hang->holders.count && !hang->suspects.count && !finding->writer)
			text_printf(&draft->text, "unknown. %s", why_no_suspect(finding, hang));
		end_line(draft, "Holder");
	}
	if (finding->hangs.count > MAX_RECORDINGS)
		text_printf(&draft->text, "%zu more %s; --format json lists all",
			    finding->hangs.count - MAX_RECORDINGS,
			    is_of_dump(finding) ? "incidents" : "recordings");
	end_line(draft, "In");
}

void add_hang_verdict(const struct findings *findings, struct strlist *lines)
{
	const struct finding *first = findings->list.items;
	const char *second = NULL;
	uint64_t victims = 0, locks = 0;
	const bool is_unsure = findings->account.limits & BIT(SCOPE_HIDDEN_LOSSES);
	bool is_deadlocked = false, end_is_unknown = false;
	AUTO_VEC text_buffer text = { 0 };

	vec_each(finding, &findings->list) {
		if (!finding->is_hang)
			continue;
		victims += finding->row->stats.open_waits.count;
		second = locks++ == 1 ? finding->name : second;
		vec_each(blocked, &finding->from->blocked)
			vec_each(hang, &blocked->hangs) {
				is_deadlocked |= hang->is_deadlocked;
				end_is_unknown |= hang->end_is_unknown;
			}
	}
	text_printf(&text, "%s%s: %s %s stuck on %s", is_unsure ? "There may be a hang" : "A hang",
		    is_deadlocked ? ", probably a deadlock" : "", counted(victims, "task").text,
		    victims == 1 ? "was" : "were", first->name);
	if (second)
		text_printf(&text, " and %s", locks == 2 && is_deadlocked ? second : "other locks");
	if (end_is_unknown)
		text_add(&text,
			 ". The file ends with their last call, so it cannot tell for how long.");
	else
		text_printf(&text, ", for up to %s%s.",
			    format_ns(first->row->stats.open_waits.max).text,
			    is_deadlocked ? "" : " when the recording ended");
	strlist_add(lines, "%s", text_of(&text));
	if (is_unsure)
		strlist_add(lines, "Lost events look the same, and this text would not show them: "
				   "print it with perf script --show-lost-events.");
	if (is_deadlocked)
		strlist_add(lines,
			    "No thread that was seen to use these locks can go on. Take them in "
			    "one order everywhere.");
}

void add_hang_title(text_buffer *text, const struct finding *finding)
{
	const struct duration_stats *open = &finding->row->stats.open_waits;
	const uint64_t stuck = is_of_dump(finding) ? finding->cost : open->count;

	text_printf(text, "a hang. %s %s stuck", counted(stuck, "task").text,
		    stuck == 1 ? "is" : "are");
	if (is_of_dump(finding)) {
		if (finding->hangs.count > 1)
			text_printf(text, ", in %zu incidents", finding->hangs.count);
		return;
	}
	text_add(text, stuck == 1 ? "" : ", the first");
	if (finding->hangs.count != 1) {
		text_printf(text, " for %s", format_ns(open->max).text);
		return;
	}

	const struct hang *hang = finding->hangs.items[0];
	text_printf(text, " since %s into the recording",
		    format_ns(hang->victims.items[0].since_ns).text);
	if (hang->instances > 1)
		text_printf(text, ", on %" PRIu32 " instances", hang->instances);
}

/* Task dumps. */

static const struct source_evidence *dumps_of(const struct evidence *evidence)
{
	vec_each(source, &evidence->sources)
		if (source->source->lists_tasks)
			return source;
	return NULL;
}

struct cause_count {
	const char *what;
	size_t count;
};

typedef VEC(struct cause_count) cause_counts;

static void count_causes(cause_counts *counts, const blocked_list *tasks)
{
	vec_each(task, tasks) {
		const char *what = task->waits_for ? task->waits_for : "some event";
		size_t i = 0;

		if (task->state == TASK_RUNNING || task->may_await_lock)
			continue;
		while (i < counts->count && strcmp(counts->items[i].what, what) != 0)
			i++;
		if (i == counts->count)
			vec_push(counts, { what, 0 });
		counts->items[i].count++;
	}
}

static int most_first(const void *left, const void *right)
{
	const struct cause_count *a = left, *b = right;

	return a->count == b->count ? strcmp(a->what, b->what) : compare_u64(b->count, a->count);
}

static void add_causes(struct strlist *lines, const char *lead, cause_counts *counts)
{
	AUTO_VEC text_buffer text = { 0 };

	vec_sort(counts, most_first);
	vec_each(cause, counts)
		text_printf(&text, "%s%s %s %s", text.count ? "; " : "",
			    format_count(cause->count).text,
			    text.count		? "for"
			    : cause->count == 1 ? "waits for"
						: "wait for",
			    cause->what);
	if (text.count)
		strlist_add(lines, "%s: %s.", lead, text_of(&text));
}

/* The end of the longest chain. Several incidents have no one root. */
static void add_root(const struct blocked_tasks *blocked, struct strlist *lines)
{
	const struct hang *longest = blocked->hangs.items;
	AUTO_VEC text_buffer text = { 0 };
	bool is_suspected = false;

	vec_each(hang, &blocked->hangs)
		longest = hang->chain.count > longest->chain.count ? hang : longest;
	if (!longest || !longest->chain.count)
		return;
	vec_each(task, &longest->chain)
		is_suspected |= task->role == ROLE_SUSPECT;

	const struct blocked_task *root = vec_last(&longest->chain);
	if (!longest->is_cycle) {
		add_task(&text, root);
		add_activity(&text, ", which ", root);
		strlist_add(lines, "%s %s.",
			    is_suspected   ? "The suspect behind it is"
			    : root->awaits ? "Behind it is probably"
					   : "At its root is probably",
			    text_of(&text));
		return;
	}

	/* The ring starts after the first task that waits for the same lock as the last. */
	const struct blocked_task *first = root;
	while (first > longest->chain.items && first[-1].awaits != root->awaits)
		first--;
	for (const struct blocked_task *task = first; task <= root; task++) {
		text_add(&text, task == first ? "" : task == root ? " and " : ", ");
		add_task(&text, task);
	}
	if (!is_suspected)
		strlist_add(lines, "It is probably a deadlock: %s %s.", text_of(&text),
			    first == root ? "waits for a lock that it holds itself"
					  : "wait for each other's locks");
}

bool add_dumps_verdict(const struct findings *findings, const struct evidence *evidence,
		       struct strlist *lines)
{
	const struct source_evidence *dumps = dumps_of(evidence);
	AUTO_VEC cause_counts others = { 0 }, sleepers = { 0 };
	uint64_t victims = 0, locks = 0, longest_ns = 0, incidents = 0, running = 0, unsure = 0;
	AUTO_VEC text_buffer text = { 0 };
	const char *first = NULL;

	if (!dumps)
		return false;
	vec_each(finding, &findings->list) {
		first = first || !is_of_dump(finding) ? first : finding->name;
		victims += is_of_dump(finding) ? finding->cost : 0;
		locks += is_of_dump(finding);
	}
	vec_each(blocked, &dumps->blocked) {
		incidents += blocked->incidents;
		vec_each(task, &blocked->others) {
			running += task->state == TASK_RUNNING;
			unsure += task->may_await_lock;
		}
		count_causes(&others, &blocked->others);
		count_causes(&sleepers, &blocked->sleepers);
		vec_each(hang, &blocked->hangs)
			longest_ns = max_u64(longest_ns, hang->victims.items[0].for_ns);
	}

	const bool has_others = others.count || running || unsure;
	if (victims) {
		text_printf(&text, "A hang: %s %s stuck on %s%s", counted(victims, "task").text,
			    victims == 1 ? "was" : "were", first,
			    locks > 1 ? " and other locks" : "");
		if (incidents > 1)
			text_printf(&text, ", over %s dumps or incidents",
				    format_count(incidents).text);
		if (longest_ns)
			text_printf(&text, ", %sfor %s", victims > 1 ? "the first " : "",
				    format_stuck(longest_ns, true).text);
		strlist_add(lines, "%s%s.", text_of(&text),
			    longest_ns ? "" : "; the dump does not say for how long");
	} else {
		const bool is_filtered = evidence->metadata.filters.lines.count;

		strlist_add(lines, "The dump shows no task stuck on a%s lock%s.",
			    is_filtered ? " selected" : "",
			    has_others || is_filtered ? "" : ", or on anything else in the kernel");
	}
	if (incidents == 1)
		add_root(dumps->blocked.items, lines);
	add_causes(lines, "Stuck, but on no known lock", &others);
	if (running)
		strlist_add(lines, "Locked up on a CPU, but in no lock's slow path: %s.",
			    counted(running, "task").text);
	if (unsure)
		strlist_add(lines, "Stuck, but the dump does not show whether on a lock: %s.",
			    counted(unsure, "task").text);
	if (!victims && !has_others)
		add_causes(lines, "Of those asleep", &sleepers);
	return evidence->sources.count == 1;
}

void compose_other_stuck(struct document *document, const struct evidence *evidence,
			 bool is_for_people)
{
	const struct source_evidence *dumps = dumps_of(evidence);
	struct draft draft = { .arena = &document->arena,
			       .section.title = "Stuck outside any known lock" };
	struct value list = VALUE_EMPTY_LIST;
	AUTO_VEC blocked_list all = { 0 };

	if (!dumps)
		return;
	vec_each(blocked, &dumps->blocked) {
		vec_each(task, &blocked->others) {
			vec_push(&all, *task);
			if (!is_for_people)
				value_append(draft.arena, &list,
					     blocked_task_value(task, blocked->path, draft.arena));
		}
	}
	value_set(draft.arena, &document->head, "other_stuck", list);
	add_victims(&draft, &all, "Tasks");
	if (all.count && is_for_people)
		vec_push(&document->sections, draft.section);
	else
		vec_free(&draft.section.lines);
}

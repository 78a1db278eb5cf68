/* Why a lock's waiters waited, and the advice that follows from that. */
#include "report/explain/text.h"

enum {
	WAKE_UP_NS = 200 * 1000, /* per wait: even an idle CPU can take this long to run a task */
	PROBED_HOLD_NS = 10 * 1000, /* of a shorter hold, much is the cost of its probes */
	NAMED_PCT = 67, /* of one reason's waiting, for a task to be named as its subject */
};

/* The holders that one reason goes with, as a sentence needs them. Any text may be NULL. */
struct suspect {
	const char *who, *function;
	const char *call; /* the system call or fault */
	const char *where;
	double where_pct;			/* of the reason's waiting */
	const char *priority, *waiter_priority; /* set if it ranks below its waiters */
};

static struct suspect suspect_of(const struct task_groups *holders, struct arena *arena)
{
	CLEANUP(task_groups_free) struct task_groups tasks = group_for_people(holders);
	CLEANUP(task_groups_free)
	struct task_groups lower = task_groups_only(holders, "holder_rank", "lower");
	struct suspect found = {
		task_groups_leader(&tasks, "comm", NAMED_PCT, arena),
		program_function(holders, arena),
		task_groups_leader(holders, "holder-entry", MOST_PCT, arena),
		.where = task_groups_leader(holders, "where", TOLD_PCT, arena),
	};

	found.where_pct =
		percent_of(cost_where(holders, "where", found.where), known_cost(holders));
	if (percent_of(known_cost(&lower), known_cost(holders)) >= MOST_PCT) {
		CLEANUP(task_groups_free)
		struct task_groups pairs = task_groups_by(&lower, "priority");

		found.priority = value_copy(arena, pairs.table.rows.items[0]->cells[0]).text;
		found.waiter_priority = value_copy(arena, pairs.table.rows.items[0]->cells[1]).text;
	}
	return found;
}

static struct suspect suspect_for(const struct task_groups *holders, enum reason reason,
				  struct arena *arena)
{
	CLEANUP(task_groups_free)
	struct task_groups some = task_groups_only(holders, "reason", reason_name(reason));

	return suspect_of(&some, arena);
}

static const char *subject(const struct suspect *holder)
{
	return holder->who ? holder->who : "the holder";
}

/* Whether the task that ran instead of a holder is known. The stand-ins are in parentheses. */
static bool has_rival(const struct suspect *holder)
{
	return holder->where && holder->where[0] != '(' && holder->where_pct >= MOST_PCT;
}

static void add_reason(text_buffer *text, const struct task_groups *holders, enum reason reason,
		       const char *of_what, struct arena *arena)
{
	CLEANUP(task_groups_free)
	struct task_groups some = task_groups_only(holders, "reason", reason_name(reason));
	const struct suspect holder = suspect_of(&some, arena);
	const struct formatted share = format_share(reason_pct(holders, reason));

	if (reason == REASON_WAITER_RUNNABLE) {
		text_printf(text, "the next waiter in line had no CPU for %s%s", share.text,
			    of_what);
	} else if (reason == REASON_HOLDER_RUNNABLE) {
		text_printf(text, "%s ", subject(&holder));
		if (holder.priority)
			text_printf(text, "ranks below its waiters (%s against %s), and ",
				    holder.priority, holder.waiter_priority);
		text_printf(text, "had no CPU for %s%s", share.text, of_what);
		if (text_equal(holder.where, WHERE_THROTTLED))
			text_add(text, ", as its cgroup was throttled");
		else if (has_rival(&holder))
			text_printf(text, ", while %s ran", holder.where);
	} else {
		text_printf(text, "%s held it while %s for %s%s", subject(&holder),
			    reason == REASON_HOLDER_ASLEEP ? "asleep" : "running", share.text,
			    of_what);
		if (reason == REASON_HOLDER_ASLEEP &&
		    !task_groups_leader(&some, "holder-entry", NAMED_PCT, arena))
			add_largest(text, &some, "holder-entry", ", in ", 2);
		else if (holder.where)
			text_printf(text, ", %sin %s",
				    holder.where_pct >= NEARLY_ALL_PCT ? ""
				    : holder.where_pct >= MOST_PCT     ? "mostly "
								       : "partly ",
				    holder.where);
	}
}

void add_reasons(text_buffer *text, const struct task_groups *holders, double least_pct,
		 const char *of_what)
{
	CLEANUP(arena_free) struct arena scratch = { 0 };
	enum reason order[REASONS];
	size_t told = 0;

	rank_reasons(holders, order);
	for (size_t i = 0; i < REASONS && told < LISTED_IN_FULL; i++) {
		if (order[i] == REASON_UNKNOWN || reason_pct(holders, order[i]) < least_pct)
			continue;
		text_add(text, text->count ? "; " : "");
		add_reason(text, holders, order[i], told++ ? "" : of_what, &scratch);
	}
}

static bool starves_writers(const struct finding *finding)
{
	return finding->readers_pct < MOST_PCT;
}

void add_why(struct draft *draft)
{
	const struct finding *finding = draft->finding;
	const struct task_groups *holders = &finding->holders;
	const double unknown = holders->cost ? reason_pct(holders, REASON_UNKNOWN) : 100;
	const uint64_t mean_hold_ns = finding->table->coverage.capabilities & HAS_ALL_HOLDS
					      ? finding_amount(finding, "hold_avg")
					      : 0;
	text_buffer *text = &draft->text;

	if (was_seen_starving(holders))
		text_printf(text,
			    "%s that came later kept passing it, and no single one is to blame",
			    starves_writers(finding) ? "a writer starved: readers"
						     : "a reader starved: writers");
	else if (finding->patterns & BIT(PATTERN_STARVED))
		text_add(text, "a writer probably starved while readers kept overlapping, unless "
			       "one of them held it that long");
	else if (finding->from->source->user && mean_hold_ns && mean_hold_ns < PROBED_HOLD_NS)
		text_printf(text,
			    "perhaps the probes, which make up 2 to 5 us of a mean hold of %s",
			    format_ns(mean_hold_ns).text);
	/* That the holder of a spinlock runs goes without saying, unless samples show where. */
	if (finding->row->stats.wait_types != BIT(TYPE_SPINLOCK) ||
	    (!only_got_it_last(finding) &&
	     task_groups_leader(holders, "where", TOLD_PCT, draft->arena)))
		add_reasons(text, holders, draft->is_brief ? MOST_PCT : TOLD_PCT,
			    " of the waiting");
	if (!draft->is_brief && unknown >= MOST_PCT && !finding->writer) {
		if (unknown < 100 - TOLD_PCT)
			text_printf(text, "%sunknown for %s", text->count ? "; " : "",
				    format_share(unknown).text);
		else if (!text->count)
			text_add(text, "unknown");
		if (finding->way_to_reasons)
			text_printf(text, "; %s", finding->way_to_reasons);
	}
	end_line(draft, "Why");
}

/* Advice. */

static void add_place(text_buffer *text, const struct suspect *holder)
{
	text_add(text, subject(holder));
	if (holder->function)
		text_printf(text, " (in %s)", holder->function);
}

static void advise_on_starving(text_buffer *text, const struct finding *finding)
{
	if (!starves_writers(finding))
		text_add(text, "Take it for writing less often, or use a lock that queues both "
			       "modes fairly.");
	else if (finding->from->source->user)
		text_add(text, "Make it prefer writers: in glibc, "
			       "PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP. Readers then wait "
			       "for writers, and a thread that read-locks it twice can deadlock.");
	else
		text_add(text, "Run fewer of its readers at once, so that their holds leave gaps.");
}

/* Priority inheritance does not pass on a nice value, so it helps only real-time waiters. */
static void advise_on_cpus(text_buffer *text, const struct finding *finding, struct arena *arena)
{
	const struct suspect holder = suspect_for(&finding->holders, REASON_HOLDER_RUNNABLE, arena);
	const bool is_holders =
		reason_pct(&finding->holders, REASON_HOLDER_RUNNABLE) >= DECISIVE_PCT;
	const uint64_t stalled_ns = add_u64(finding->holders.by_reason[REASON_HOLDER_RUNNABLE],
					    finding->holders.by_reason[REASON_WAITER_RUNNABLE]);

	if (is_holders && text_equal(holder.where, WHERE_THROTTLED)) {
		text_printf(
			text,
			"Raise the CPU limit (cpu.max) of %s's cgroup, or keep it off this lock.",
			subject(&holder));
	} else if (is_holders && holder.priority) {
		if (text_starts_with(holder.waiter_priority, "nice"))
			text_printf(text, "Run %s at its waiters' priority (%s)", subject(&holder),
				    holder.waiter_priority);
		else if (finding->from->source->user)
			text_printf(text,
				    "Let %s inherit its waiters' priority (PTHREAD_PRIO_INHERIT)",
				    subject(&holder));
		else
			text_printf(text, "Keep %s off the locks of real-time tasks",
				    subject(&holder));
		text_printf(text, ", or keep %s off its CPU.",
			    has_rival(&holder) ? holder.where : "busy tasks");
	} else if (stalled_ns / max_u64(finding->row->stats.waits.count, 1) < WAKE_UP_NS) {
		text_add(text, "Much of the waiting is the time that wake-ups take, so take the "
			       "lock less often or split it.");
	} else {
		text_add(text,
			 "Too few CPUs are free, so one task without a CPU stalls the whole queue: "
			 "run fewer busy threads or add CPUs, and take the lock less often "
			 "or split it.");
	}
}

/* For a lock that the program takes itself, and can therefore release sooner. */
static void advise_on_sleep(text_buffer *text, const struct suspect *holder)
{
	static const struct {
		const char *call, *advice;
	} by_call[] = {
		{ "*sync*",
		  "copy the data under the lock, then write and sync it after unlocking. Keep the "
		  "writes in order, and confirm none before its sync returns." },
		{ "futex*", "it sleeps there, or waits for a thread or for another lock, which "
			    "'blame --chains' names. Unlock first, or relieve that wait." },
		{ "page-fault",
		  "touch that memory before locking, or keep it from being paged out." },
		{ "*sleep*", "unlock before sleeping." },
		/* The lock may be stdio's own, which the program cannot release sooner. */
		{ "write*",
		  "hand the data to a thread that writes it, or make the receiver keep up." },
		{ "*", "make that call before locking or after unlocking." },
	};
	size_t i = 0;

	while (!text_matches(by_call[i].call, holder->call ? holder->call : ""))
		i++;
	add_place(text, holder);
	text_printf(text, " holds it across %s: %s",
		    holder->call ? holder->call : "a blocking call", by_call[i].advice);
}

static void advise_on_holds(text_buffer *text, const struct finding *finding, enum reason reason,
			    struct arena *arena)
{
	const struct task_groups *holders = &finding->holders;
	const struct suspect holder =
		reason ? suspect_for(holders, reason, arena) : suspect_of(holders, arena);

	if (finding->from->source->user && !(finding->guide && finding->guide->is_internal)) {
		if (reason == REASON_HOLDER_ASLEEP) {
			advise_on_sleep(text, &holder);
			return;
		}
		text_add(text, "Shorten the holds of ");
		add_place(text, &holder);
		if (!reason)
			text_add(text, ": do slow work and I/O");
		else if (holder.where && holder.where_pct >= MOST_PCT && !holder.call &&
			 !text_equal(holder.where, holder.function))
			text_printf(text, ": run %s", holder.where);
		else
			text_printf(text, ": do the %s", holder.call ? holder.call : "computing");
		text_add(text,
			 " outside the lock, and take it only to swap in the result; or split it.");
		return;
	}

	/* The kernel or a runtime holds it for a caller, who can only change the calls. */
	const char *call = task_groups_leader(holders, "entry", MOST_PCT, arena);
	CLEANUP(task_groups_free) struct task_groups waiters = group_for_people(&finding->waiters);
	const bool is_peer = !holder.who ||
			     text_equal(holder.who, task_groups_leader(&waiters, "comm", 0, arena));

	if (call && text_matches_any((const char *const[]){ "kthread", "*irq", "nmi", NULL }, call))
		call = NULL;
	if (text_equal(holder.who, "interrupts") || (is_peer && (!reason || !call)))
		return;
	text_add(text, is_peer ? "" : "Start with ");
	add_place(text, &holder);
	if (is_peer)
		text_printf(text, " holds it during %s, so the others wait behind that call.",
			    call);
	else if (call)
		text_printf(text, ": it holds the lock during %s, so make those shorter or rarer.",
			    call);
	else
		text_add(text, ", which keeps the others waiting.");
}

/* The brief form has only the advice that follows from the evidence. */
static void advise(text_buffer *text, const struct finding *finding, bool is_brief,
		   struct arena *arena)
{
	const struct task_groups *holders = &finding->holders;
	const double stalled_pct = reason_pct(holders, REASON_HOLDER_RUNNABLE);
	const bool is_inverted = finding->patterns & BIT(PATTERN_PRIORITY_INVERSION);
	const bool lacks_cpus =
		is_inverted ||
		(stalled_pct + reason_pct(holders, REASON_WAITER_RUNNABLE) >= MOST_PCT &&
		 !(is_brief && finding->guide));
	enum reason busy =
		holders->by_reason[REASON_HOLDER_ASLEEP] > holders->by_reason[REASON_HOLDER_RUNNING]
			? REASON_HOLDER_ASLEEP
			: REASON_HOLDER_RUNNING;

	if (reason_pct(holders, busy) < TOLD_PCT)
		busy = REASON_UNKNOWN;
	if (finding->patterns & BIT(PATTERN_STARVED))
		advise_on_starving(text, finding);
	else if (known_pct(holders) >= DECISIVE_PCT &&
		 stalled_pct < known_pct(holders) * NAMED_PCT / 100 &&
		 holders_evidence(holders) != HOLDER_RELEASER && !only_got_it_last(finding))
		advise_on_holds(text, finding, busy, arena);

	/* Holds come first even if CPUs are short, since they are what builds the queue. */
	const bool blames_holds = text->count;
	if (lacks_cpus && !blames_holds)
		advise_on_cpus(text, finding, arena);
	if (finding->guide && !is_brief)
		text_printf(text, "%s%s", text->count ? " " : "", finding->remedy);
	if (lacks_cpus && blames_holds && !is_brief) {
		text_add(text, " ");
		advise_on_cpus(text, finding, arena);
	}
}

/* Neither easing contention nor the guide's guesses help a holder that waits for another lock. */
const char *finding_advice(const struct finding *finding, bool is_brief, struct arena *arena)
{
	const struct guide_entry *guide = finding->guide;
	text_buffer text = { 0 };

	if (finding->is_hang && guide && !holder_awaits(finding))
		return guide->if_hung
			       ? guide->if_hung
			       : "The victims continue only when the holder does, so find out "
				 "what the holder waits for.";
	if (!finding->is_hang)
		advise(&text, finding, is_brief, arena);
	return text.count ? text_finish(&text, arena) : NULL;
}

#include "analyzer/model/account.h"

#include "base/units.h"

/* clang-format off */
const struct cause_info causes[CAUSES] = {
	[CAUSE_SAMPLED] = { "sampled", ABOUT_ALL, true, true,
		"only a sample of its events was recorded, so pairs may be false",
		"Leave out -F and -c, or give them to the sampled event alone (-e cpu-clock/freq=99/)" },
	[CAUSE_NO_ENDS] = { "no_ends", ABOUT_MATTERING, true, false,
		"some waits or holds were recorded without their ends, and so have no times",
		"Record the events that end them too" },
	[CAUSE_KERNEL_EXCLUDED] = { "kernel_excluded", ABOUT_ALL, true, false,
		"events in the kernel were excluded, so nothing could be seen",
		"Record as root, without --all-user or :u" },
	[CAUSE_SOME_CPUS] = { "some_cpus", ABOUT_ALL, true, false,
		"only some CPUs were recorded, so what began or ended on another is missing",
		"Leave out -C (perf) or -M (trace-cmd)" },
	[CAUSE_PAUSED] = { "paused", ABOUT_MATTERING, true, false,
		"the recording was paused, and what spans a pause is left out",
		"Leave out --delay ranges and --control" },
	[CAUSE_UNEVEN_FILTER] = { "uneven_filter", ABOUT_ALL, true, true,
		"its begin and end events were filtered differently, so pairs may be false",
		"Give both the same --filter (perf) or -f (trace-cmd), or select with -L or -Y instead" },
	[CAUSE_RUNTIME] = { "runtime", ABOUT_ALL, true, false,
		"the program parks its own tasks, where the kernel cannot see them",
		"Use the runtime's own profiler" },
	[CAUSE_NO_SYMBOLS] = { "no_symbols", ABOUT_ALL, true, false,
		"its locks can be recognised only by their functions, which have no names",
		"Give the kernel's symbols with --kallsyms" },
	[CAUSE_MISSED_RETURNS] = { "missed_returns", ABOUT_ALL, true, false,
		"its return probes missed many calls, most of all where a lock was busiest",
		"Set the probes as 'lockscope recipe probes' does" },
	[CAUSE_MISSING_PROBES] = { "missing_probes", ABOUT_ALL, true, true,
		"it lacks probes on some lock functions, so waits, holds and deadlocks may be missing",
		"Set the probes as 'lockscope recipe user' or 'recipe probes' does" },
	[CAUSE_UNSEEN_TASKS] = { "unseen_tasks", ABOUT_ALL, true, false,
		"its events skip some of the tasks",
		"Record as 'lockscope recipe' says" },
	[CAUSE_ATTACHED] = { "attached", ABOUT_ALL, true, false,
		"it was attached to running tasks, which may have been stuck since before",
		"'lockscope recipe hang' collects the stacks of stuck tasks" },
	[CAUSE_PIECE] = { "piece", ABOUT_ALL, true, false,
		"a stretch of the run is missing",
		"Record the whole run, and name all its files" },

	[CAUSE_TRUNCATED] = { "truncated", ABOUT_ALL, false, false,
		"the recording is truncated",
		"Use the whole file, or record again" },
	[CAUSE_LOST] = { "lost", ABOUT_ALL, false, false,
		"whole intervals may lie among its lost events",
		"Record with a larger buffer (perf record -m, trace-cmd record -b)" },
	[CAUSE_DISCARDED] = { "discarded", ABOUT_ALL, false, false,
		"intervals were discarded or never ended",
		"Record for longer, or with a larger buffer if events were lost" },
	[CAUSE_UNMATCHED] = { "unmatched", ABOUT_ALL, false, false,
		"some waits lack their beginning or their end",
		"Start recording before the work, with a buffer that loses nothing" },
	[CAUSE_SILENT_CPU] = { "silent_cpu", ABOUT_MATTERING, false, false,
		"a task was still waiting when the events of its CPU ended, long before the recording did",
		"That is a hang, or perf stopped the CPU early; 'lockscope recipe hang' tells which" },
	[CAUSE_IDLE] = { "idle", ABOUT_ALL, false, false,
		"waits that count as idle may be for locks",
		"Look at them with -Y condvar,futex --by stack; --idle marks those that are idle" },
	[CAUSE_OTHER_SOURCE] = { "other_source", ABOUT_ALL, false, false,
		"another of its sources shows waiting too",
		"Judge each source by itself, with --source" },
	[CAUSE_OUTSIDERS] = { "outsiders", ABOUT_MATTERING, false, false,
		"releases show that it made unrecorded tasks wait",
		"Record all tasks, with 'lockscope recipe holders'" },
	[CAUSE_UNSEEN_HOLDS] = { "unseen_holds", ABOUT_MEASURE, false, false,
		"tasks waited behind holds whose start was not recorded",
		"Limit wait_max instead, or record every hold with 'lockscope recipe holds'" },
	[CAUSE_UNNAMED] = { "unnamed", ABOUT_ALL, false, false,
		"rows that lack names may be the one in question",
		"See 'lockscope help inputs' for symbols" },
	[CAUSE_UNVERIFIED] = { "unverified", 0, false, false,
		"its names come from a file that may be of another build",
		"Record with --buildid-all, so that the build can be checked" },
	[CAUSE_FOLDED] = { "folded", ABOUT_MEASURE, false, false,
		"the summary folded rows that may be in question",
		"Use the recording, or save it with a larger --max-size" },
	[CAUSE_EMPTY_FILTER] = { "empty_filter", ABOUT_ALL, false, true,
		"a filter matches nothing", NULL },
	[CAUSE_RECORDER] = { "recorder", ABOUT_MATTERING, false, false,
		"much of the waiting is the recorder's own",
		"A CPU profile disturbs less: 'lockscope recipe profile'" },
	[CAUSE_OUT_OF_SCOPE] = { "out_of_scope", ABOUT_ALL, false, false,
		"its events cannot show such a lock",
		"Choose another --source, or see 'lockscope recipe'" },
	[CAUSE_UNLISTED_LOCK] = { "unlisted_lock", ABOUT_ALL, false, false,
		"a hot function is named like a lock, and is not known as one",
		"If it spins, name it with --spin FUNCTION" },
	[CAUSE_SNAPSHOT] = { "snapshot", ABOUT_ALL, false, false,
		"a dump shows only the tasks that were stuck at one moment",
		"Record the waits, as 'lockscope recipe' says" },
	[CAUSE_WEIGHTS] = { "weights", ABOUT_MATTERING, false, false,
		"folded stacks give shares, and no times",
		"Use the recording that they were made from" },
	[CAUSE_SUMS] = { "sums", ABOUT_MATTERING, false, false,
		"that depends on how long these sums ran", NULL },
};
/* clang-format on */

const char *const scope_limit_names[SCOPE_LIMITS] = { "command", "attached", "filtered",
						      "hidden_losses" };

static int by_cause_and_lock(const struct aside *a, const struct aside *b)
{
	if (a->cause != b->cause)
		return compare_u64(a->cause, b->cause);
	return a->lock && b->lock ? strcmp(a->lock, b->lock) : !b->lock - !a->lock;
}

static struct aside *entry_for(struct account *account, const struct aside *wanted)
{
	size_t from = 0, to = account->aside.count;

	while (from < to) {
		const size_t middle = from + (to - from) / 2;
		const int order = by_cause_and_lock(&account->aside.items[middle], wanted);

		if (!order)
			return &account->aside.items[middle];
		*(order < 0 ? &from : &to) = middle + (order < 0);
	}
	vec_extend(&account->aside, account->aside.count + 1);

	struct aside *entry = &account->aside.items[from];
	memmove(entry + 1, entry, (account->aside.count - 1 - from) * sizeof(*entry));
	*entry = (struct aside){ wanted->cause, .types = wanted->types };
	entry->lock = wanted->lock ? arena_strdup(&account->arena, wanted->lock) : NULL;
	return entry;
}

void account_set_aside(struct account *account, struct aside aside)
{
	struct aside *entry = entry_for(account, &aside);

	account->causes |= BIT(aside.cause);
	entry->most = loads_sum(entry->most, aside.most);
	entry->types = entry->types && aside.types ? entry->types | aside.types : 0;
	/* Keeping the first note by its text makes a merge the same in any order. */
	if (aside.note && (!entry->note || strcmp(aside.note, entry->note) < 0))
		entry->note = arena_strdup(&account->arena, aside.note);
}

void account_merge(struct account *into, const struct account *from)
{
	into->limits |= from->limits;
	into->unseen_types |= from->unseen_types;
	into->busy_ns = add_u64(into->busy_ns, from->busy_ns);
	into->quiet_ns = add_u64(into->quiet_ns, from->quiet_ns);
	vec_each(aside, &from->aside)
		account_set_aside(into, *aside);
}

void account_free(struct account *account)
{
	vec_free(&account->aside);
	arena_free(&account->arena);
	*account = (struct account){ 0 };
}

static int largest_first(const void *left, const void *right)
{
	const struct aside *a = left, *b = right;
	int order = compare_u64(add_u64(b->most.waits.total_ns, b->most.holds.total_ns),
				add_u64(a->most.waits.total_ns, a->most.holds.total_ns));

	return order ? order : by_cause_and_lock(a, b);
}

void account_trim(struct account *account, size_t most_locks)
{
	struct account all = *account;
	size_t locks[CAUSES] = { 0 };

	*account = (struct account){ all.limits, all.unseen_types, .busy_ns = all.busy_ns,
				     all.quiet_ns };
	vec_sort(&all.aside, largest_first);
	vec_each(aside, &all.aside) {
		if (aside->lock && locks[aside->cause]++ >= most_locks)
			aside->lock = NULL;
		account_set_aside(account, *aside);
	}
	account_free(&all);
}

struct loads account_loads(const struct account *account, enum cause cause)
{
	struct loads sum = { 0 };

	vec_each(aside, &account->aside)
		if (aside->cause == cause)
			sum = loads_sum(sum, aside->most);
	return sum;
}

uint64_t account_partial(const struct account *account)
{
	uint64_t partial = 0;

	vec_each(aside, &account->aside)
		if (causes[aside->cause].is_partial && loads_are_unbounded(aside->most))
			partial |= BIT(aside->cause);
	return partial;
}

struct answer account_judge(const struct account *account, const struct claim *claim)
{
	const struct aside *largest = NULL, *taint = NULL;
	const bool holds = claim->holds(claim, (struct loads){ 0 });
	struct loads all = { 0 };

	vec_each(aside, &account->aside) {
		if (!(causes[aside->cause].topics & claim->topic))
			continue;
		all = loads_sum(all, aside->most);
		if (causes[aside->cause].taints && claim->topic == ABOUT_MEASURE)
			taint = aside;
		if (!largest || largest_first(aside, largest) < 0)
			largest = aside;
	}
	if (taint)
		return (struct answer){ CLAIM_UNKNOWN, taint };
	if (!largest || (!holds && !claim->can_recover))
		return (struct answer){ holds ? CLAIM_TRUE : CLAIM_FALSE, NULL };

	/* The intervals may be as long as their bounds, or have no length, which lowers a mean. */
	if (loads_are_unbounded(all) || claim->holds(claim, all) != holds ||
	    claim->holds(claim, loads_of_no_length(all)) != holds)
		return (struct answer){ CLAIM_UNKNOWN, largest };
	return (struct answer){ holds ? CLAIM_TRUE : CLAIM_FALSE, NULL };
}

const char *aside_what(const struct aside *aside, struct arena *arena)
{
	const char *what = aside->note ? aside->note : causes[aside->cause].what;
	const uint64_t ns = max_u64(aside->most.waits.total_ns, aside->most.holds.total_ns);

	if (ns && !loads_are_unbounded(aside->most))
		return arena_printf(arena, "%s (up to %s%s%s)", what, format_ns(ns).text,
				    aside->lock ? " on " : "", aside->lock ? aside->lock : "");
	return aside->lock && !aside->note ? arena_printf(arena, "%s (on %s)", what, aside->lock)
					   : what;
}

const char *aside_text(const struct aside *aside, struct arena *arena)
{
	const char *remedy = causes[aside->cause].remedy;

	return arena_printf(arena, "%s%s%s", aside_what(aside, arena), remedy ? ". " : "",
			    remedy ? remedy : "");
}

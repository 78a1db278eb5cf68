/* The locks that matter, each with its waiters, its holders and its patterns of contention. */
#pragma once

#include "analyzer/explain/evidence.h"
#include "analyzer/explain/guide.h"

/*
 * Who waits for one lock, or holds it. A row is a group of tasks, with the keys cgroup, comm,
 * entry, caller, holder-function (of waiters too), type, mode and the keys of a reason, and with
 * its cost as the total of its waits.
 */
struct task_groups {
	struct rowset table;
	uint64_t cost; /* of the table, plus the waiting whose holder is unknown */
	uint64_t by_reason[REASONS], starved_cost; /* parts of `cost` */
	uint64_t longest; /* the most that one known group added to one wait */
};

enum {
	MATTERING_PCT = 5, /* of a recording's length, spent waiting */
	DECISIVE_PCT = 25, /* of a lock's waiting: a smaller reason gives no advice */
	MOST_PCT = 50,
	NEARLY_ALL_PCT = 90,
};

static inline uint64_t group_cost(const struct row *group)
{
	return group->stats.waits.total;
}

static inline uint64_t known_cost(const struct task_groups *groups)
{
	return groups->table.total.waits.total;
}

/* Reads one lock's rows of EVIDENCE_WAITERS or EVIDENCE_HOLDERS, which must outlive the result. */
struct task_groups task_groups_of(const struct rowset *table, const char *name);
/* Regroups by some of the keys, as in "cgroup,comm", the largest group first. */
struct task_groups task_groups_by(const struct task_groups *groups, const char *names);
/* The groups with this value in a field. They point into `groups`. */
struct task_groups task_groups_only(const struct task_groups *groups, const char *field,
				    const char *value);
/* The cost of those groups. */
uint64_t cost_where(const struct task_groups *groups, const char *field, const char *value);
/* The value of one key that has the most cost, if that is `least_pct` of the table's; or NULL. */
const char *task_groups_leader(const struct task_groups *groups, const char *key, double least_pct,
			       struct arena *arena);
/* The program's function that most of the groups are in, if it has a name; or NULL. */
const char *program_function(const struct task_groups *groups, struct arena *arena);
/* Orders all reasons, the one with the most cost first. */
void rank_reasons(const struct task_groups *holders, enum reason order[REASONS]);
/* By how much each group's cost exceeds `scale` times its cost before. */
struct task_groups task_groups_growth(const struct task_groups *before,
				      const struct task_groups *after, double scale);
void task_groups_free(struct task_groups *groups);

/* The first frame of a kernel stack that is not named like a lock wrapper; NULL without frames. */
const char *stack_caller(struct value stack);
/* Whether every system call, fault or worker passes through the function. */
bool is_entry_code(const char *function);

enum pattern {
	PATTERN_SPINNING,
	PATTERN_LONG_HOLDS,
	PATTERN_HOLDER_OFF_CPU,
	PATTERN_CONVOY,
	PATTERN_READERS_BEHIND_WRITER,
	PATTERN_BURST,
	PATTERN_ONE_INSTANCE,
	PATTERN_PRIORITY_INVERSION,
	PATTERN_STARVED,
	PATTERNS,
};

const char *pattern_name(enum pattern pattern);

struct cpu_share {
	double pct; /* 0 if unknown */
	const char *of;
};

/* A finding points into the evidence. */
struct finding {
	const struct source_evidence *from;
	const struct rowset *table; /* EVIDENCE_LOCKS */
	const struct row *row;
	const char *name;
	uint64_t cost;
	double share_pct; /* of the total in the verdict, or of its table if that has no times */
	bool is_hang;
	bool is_recorders; /* nearly all its waiting is perf's own */

	/* The rest is filled in by finding_examine(). */
	const char *type; /* "rwsem:W" if all waits were of one type, else "rwsem"; or NULL */
	const struct guide_entry *guide; /* or NULL */
	const char *remedy;		 /* the guide's advice that fits what was seen */
	const char *way_to_reasons;	 /* a clause on how to learn why it was held; or NULL */
	struct cpu_share spin;
	struct task_groups waiters, holders;
	struct host_ranking hosts;
	VEC(const struct hang *) hangs;	    /* none from a summary */
	const struct percpu_writer *writer; /* the writer that delayed readers most; or NULL */
	uint32_t patterns;		    /* BIT(enum pattern) */
	bool has_many_inputs;
	double readers_pct;	   /* of the waiting, to take it shared */
	uint64_t harmful_hold_ns;  /* the longest hold, as far as it kept a task waiting */
	const struct row *busiest; /* in EVIDENCE_INSTANCES, or NULL */
	struct time_span burst;	   /* from the first event */
	uint64_t burst_cost;
};

enum severity {
	LOCKS_HANG,
	LOCKS_MATTER,
	LOCKS_DO_NOT_MATTER,
	LOCKS_MAY_HANG, /* little waiting, but a wait was open when its CPU fell silent */
	LOCKS_UNJUDGED, /* the account leaves it open */
};

struct findings {
	VEC(struct finding) list; /* every lock with a cost: hangs, and then by cost */
	size_t notable;		  /* how many of the first findings are shown by default */
	enum severity severity;
	bool has_culprits; /* else all locks are minor, and people get no finding by default */
	struct host_ranking hosts;
	struct account account;	 /* of all inputs and sources */
	const struct aside *why; /* what leaves the verdict open, or NULL */

	/* Sums over all sources that measure time. */
	uint64_t cost_ns, longest_ns;
	uint64_t recorder_ns;  /* the part of the cost that is the recorder's own */
	double load;	       /* the cost, as a multiple of the least that matters */
	double mean_waiters;   /* the mean number of waiting tasks; 0 if unknown */
	struct cpu_share spin; /* by the source that shows most */
};

/* Waiting as a multiple of the least that matters. `busy_ns` is the CPU time in use. */
double waiting_load(uint64_t cost_ns, uint64_t spin_ns, uint64_t elapsed_ns, double busy_ns);
void findings_rank(struct findings *out, const struct evidence *evidence);
void finding_examine(struct finding *finding, const struct evidence *evidence);
void findings_free(struct findings *findings);

/* What the lock guards. NULL for a lock without an entry in the guide. */
const char *finding_about(const struct finding *finding, struct arena *arena);
/* Unknown if the source does not measure this for the lock. */
struct value finding_measure(const struct finding *finding, const char *measure);

static inline uint64_t finding_amount(const struct finding *finding, const char *measure)
{
	return finding_measure(finding, measure).uint;
}

static inline double percent_of(uint64_t part, uint64_t whole)
{
	return whole ? 100 * (double)part / (double)whole : 0;
}

/* The share of the waiting whose tasks are known. */
static inline double known_pct(const struct task_groups *groups)
{
	return percent_of(known_cost(groups), groups->cost);
}

static inline double reason_pct(const struct task_groups *holders, enum reason reason)
{
	return percent_of(holders->by_reason[reason], holders->cost);
}

static inline enum holder_evidence holders_evidence(const struct task_groups *holders)
{
	return stats_holder_evidence(&holders->table.total, known_cost(holders));
}

/* Without its releases, a spinlock's holder is a guess, and the lock was often free. */
static inline bool only_got_it_last(const struct finding *finding)
{
	const struct coverage *coverage = &finding->table->coverage;

	return holders_evidence(&finding->holders) == HOLDER_INFERRED &&
	       finding->row->stats.wait_types == BIT(TYPE_SPINLOCK) &&
	       !finding->from->source->user &&
	       (!(coverage->capabilities & HAS_HOLDS) ||
		coverage->unreleased_types & BIT(TYPE_SPINLOCK));
}

/* The lock that the holder of a hung lock waits for, or NULL. */
static inline const char *holder_awaits(const struct finding *finding)
{
	const blocked_list *chain =
		finding->hangs.count == 1 ? &finding->hangs.items[0]->chain : NULL;

	return chain && chain->count && chain->items[0].awaits ? chain->items[0].awaits->name
							       : NULL;
}

static inline bool was_seen_starving(const struct task_groups *holders)
{
	return percent_of(holders->starved_cost, holders->cost) >= MOST_PCT;
}

static inline bool knows_reasons(const struct task_groups *holders)
{
	return holders->cost && reason_pct(holders, REASON_UNKNOWN) < MOST_PCT;
}

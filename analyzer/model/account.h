/*
 * The account of an input: what it could see, and what it saw but has in no table. Every verdict is
 * a claim that account_judge() decides against an account, so whatever drops an interval, or cannot
 * see some, must say so here. An account owns its strings, and merges exactly.
 */
#pragma once

#include "analyzer/model/folding.h"
#include "symbols/lock_type.h"

/* The limits of a recording that leave it whole. They go into the sentence of a verdict. */
enum scope_limit {
	SCOPE_COMMAND,	     /* one command, which the recorder started, and its children */
	SCOPE_ATTACHED,	     /* processes that were running already */
	SCOPE_FILTERED,	     /* a cgroup, a user, or the events that passed a filter */
	SCOPE_HIDDEN_LOSSES, /* a text that would not show lost events, so no hang is certain */
	SCOPE_LIMITS,
};

/* Why something is set aside. Each has a row in `causes`. */
enum cause {
	CAUSE_SAMPLED,
	CAUSE_NO_ENDS,
	CAUSE_KERNEL_EXCLUDED,
	CAUSE_SOME_CPUS,
	CAUSE_PAUSED,
	CAUSE_UNEVEN_FILTER,
	CAUSE_RUNTIME,
	CAUSE_NO_SYMBOLS, /* for a source that recognises locks by their functions */
	CAUSE_MISSED_RETURNS,
	CAUSE_MISSING_PROBES,
	CAUSE_UNSEEN_TASKS, /* the events skip some tasks, such as 32-bit ones or new threads */
	CAUSE_ATTACHED,	    /* tasks may have been stuck since before the recording */
	CAUSE_PIECE,	    /* the input covers only a stretch of the run */

	CAUSE_TRUNCATED,
	CAUSE_LOST,
	CAUSE_DISCARDED,
	CAUSE_UNMATCHED,
	CAUSE_SILENT_CPU,
	CAUSE_IDLE,	    /* waits called idle without proof */
	CAUSE_OTHER_SOURCE, /* waits that only another source of the recording shows */
	CAUSE_OUTSIDERS,    /* releases show that unrecorded tasks waited */
	CAUSE_UNSEEN_HOLDS,
	CAUSE_UNNAMED,
	CAUSE_UNVERIFIED, /* names come from a file that may be of another build */
	CAUSE_FOLDED,
	CAUSE_EMPTY_FILTER,
	CAUSE_RECORDER, /* the recorder's own cost and locks, which the tables include */
	CAUSE_OUT_OF_SCOPE,
	CAUSE_UNLISTED_LOCK, /* samples in a function that is only named like a lock */
	CAUSE_SNAPSHOT,
	CAUSE_WEIGHTS,
	CAUSE_SUMS,
	CAUSES,
};

_Static_assert(CAUSES <= 64, "sets of causes have 64 bits");

/* What a claim is about, and so which causes bear on it. */
enum claim_topic {
	ABOUT_MEASURE = 1 << 0,	  /* a limit on a measure */
	ABOUT_MATTERING = 1 << 1, /* whether locks matter */
	ABOUT_ALL = ABOUT_MEASURE | ABOUT_MATTERING,
};

struct cause_info {
	const char *name;   /* in JSON and summaries */
	unsigned topics;    /* enum claim_topic */
	bool is_partial;    /* listed in `quality.partial`, and told above every table */
	bool taints;	    /* the judged part may be false too, so it fails no gate */
	const char *what;   /* a clause about the input */
	const char *remedy; /* a sentence without its full stop; or NULL */
};

extern const struct cause_info causes[CAUSES];

/* So few samples of a second source are chance, though each stands for a whole period. */
enum { STRAY_SAMPLES = 3 };

#define UNBOUNDED                                                                                  \
	((struct loads){ { UINT64_MAX, UINT64_MAX, UINT64_MAX },                                   \
			 { UINT64_MAX, UINT64_MAX, UINT64_MAX } })

struct aside {
	enum cause cause;
	struct loads most; /* an upper bound, or UNBOUNDED */
	const char *note;  /* replaces the cause's `what`; or NULL */
	const char *lock;  /* the name of the one lock that it is about; or NULL */
	uint32_t types;	   /* BIT(enum lock_type) that it can be about; 0 for any */
};

/* Empty when zeroed. */
struct account {
	uint32_t limits;       /* BIT(enum scope_limit) */
	uint32_t unseen_types; /* BIT(enum lock_type) whose waits cannot be seen */
	uint64_t busy_ns;      /* the most CPU time that its tasks had; 0 if unknown */
	uint64_t quiet_ns;     /* a command's run before its first event and after its last */

	uint64_t causes;	 /* BIT(enum cause) of `aside` */
	VEC(struct aside) aside; /* one for each cause and lock, sorted by those */
	struct arena arena;
};

/* Adds to the entry of that cause and lock, and copies the strings. */
void account_set_aside(struct account *account, struct aside aside);
void account_merge(struct account *into, const struct account *from);
/* Keeps the names of only the largest locks of each cause. */
void account_trim(struct account *account, size_t most_locks);
void account_free(struct account *account);

/* Sets aside what nothing bounds. */
static inline void account_doubt(struct account *account, enum cause cause)
{
	account_set_aside(account, (struct aside){ cause, .most = UNBOUNDED });
}

static inline struct loads one_wait(uint64_t ns)
{
	return (struct loads){ .waits = { 1, ns, ns } };
}

static inline struct loads loads_of_no_length(struct loads loads)
{
	return (struct loads){ .waits.count = loads.waits.count, .holds.count = loads.holds.count };
}

static inline bool loads_are_unbounded(struct loads loads)
{
	return loads.waits.total_ns == UINT64_MAX;
}

/* The sum of a cause's entries. */
struct loads account_loads(const struct account *account, enum cause cause);
/* BIT(enum cause) of those that make the input partial. */
uint64_t account_partial(const struct account *account);

/* For JSON and summaries. */
extern const char *const scope_limit_names[SCOPE_LIMITS];

struct claim {
	enum claim_topic topic;
	/* Whether the claim holds for the judged part with these intervals added. */
	bool (*holds)(const struct claim *claim, struct loads added);
	bool can_recover; /* more intervals can make it hold again, as for a mean */
};

enum truth { CLAIM_TRUE, CLAIM_UNKNOWN, CLAIM_FALSE };

struct answer {
	enum truth truth;
	const struct aside *why; /* if unknown: the largest entry, which points into the account */
};

/*
 * A claim is false if the judged part breaks it, and true if it holds with all that was set aside
 * added. Otherwise it is unknown.
 */
struct answer account_judge(const struct account *account, const struct claim *claim);

/* A clause that says what was set aside, and how much. */
NEVER_NULL const char *aside_what(const struct aside *aside, struct arena *arena);
/* The same, and a sentence on how to settle it, without its full stop. */
NEVER_NULL const char *aside_text(const struct aside *aside, struct arena *arena);

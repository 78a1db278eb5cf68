/* The gate of `diff`: runs a comparison over inputs, and applies the rules of --fail-on to it. */
#pragma once

#include "analyzer/compare/comparison.h"
#include "analyzer/gate/verdict.h"
#include "analyzer/query/run.h"

/* A change that fails the build: "wait_total>+20%", "contended>+100", "acquired<-10%". */
struct fail_on {
	const char *text; /* not owned */
	const struct measure *measure;
	enum relation relation;
	double amount; /* negative for a fall */
	bool is_relative;

	/* The changes that break the rule: the largest first, and the total last. */
	VEC(struct failure {
		const struct comparison *comparison;
		struct change *change;
	})
	failures;
	bool is_applied;	    /* else the inputs were unfit, and `doubts` say why */
	struct strlist doubts;	    /* what keeps the rule from passing, short of a failure */
	struct strlist let_through; /* the largest changes that pass beyond the limit, and why */
	size_t runs_needed;	    /* a side, to settle the largest such change; or 0 */
};

MUST_CHECK struct error *fail_on_parse(const char *text, struct fail_on *fail_on);

bool fails_on_rise(const struct fail_on *fail_on);
/* Adds to the rule's lists. With `doubts_names`, a large row without names is a doubt. */
void fail_on_apply(struct fail_on *fail_on, const struct comparison *comparison, bool doubts_names);
enum verdict fail_on_verdict(const struct fail_on *fail_on);
void fail_on_free(struct fail_on *fail_on);

/* "cache_lock", "table_lock (was cache_lock)" or "all locks" */
const char *change_label(const struct comparison *comparison, const struct change *change,
			 struct arena *arena);
/* "wait_total of cache_lock went from 1.00 ms to 3.00 ms (+200%)" */
const char *change_sentence(const struct comparison *comparison, const struct measure *measure,
			    const struct change *change, struct arena *arena);

/* Zero it, and set the members up to the blank line. */
struct diff {
	size_t before_count;		   /* of the inputs; the others are after */
	struct table_spec table;	   /* without keys, the stable keys that all inputs have */
	struct comparison_options options; /* its measures are those of -F */
	bool per_second;
	VEC(double) work; /* of --per, for each input; or empty */
	VEC(struct fail_on) rules;
	struct quality_limits limits;
	bool is_for_people;
	bool explains; /* fills in `by_name` */

	VEC(struct diff_input {
		struct result result;
		size_t side;
		double work;
	})
	inputs;			 /* those that could be read */
	struct comparison locks; /* by name: what the rules judge */
	struct comparison rows;	 /* what is shown; judged too if the user chose its keys */
	bool groups_by_lock; /* `rows` are by name, caller and type, to be shown under `locks` */
	bool are_unlike;     /* the runs differ in more than the code, so no cause can be named */
	struct measure_list unknown; /* left out, though the source usually has them */
	struct metadata both;	     /* the metadata of both sides, merged */
	struct rowset by_name[SIDES][EVIDENCE_TABLES]; /* over the runs of a side */
};

/* An amount of work, as --per and `save --work` take it. */
MUST_CHECK struct error *work_parse(const char *text, double *work);

MUST_CHECK struct error *diff_run(struct diff *diff, struct inputs *inputs,
				  const struct query *query);
void diff_free(struct diff *diff);

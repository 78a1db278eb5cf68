/* Follows each lock over a series of builds, and finds the builds at which it changed for good. */
#pragma once

#include "analyzer/compare/comparison.h"
#include "analyzer/query/run.h"

struct build {
	const char *label;
	VEC(size_t) runs; /* indexes into the trend's `runs` */
};

struct trend_run {
	double divisor;	  /* its work, its seconds, or the number of its recordings */
	bool omits_locks; /* so a lock without values is unknown, rather than 0 */
	double work;
	uint64_t length_ns;
	size_t recordings;
	double totals[MAX_MEASURES];
};

struct trend_lock {
	const char *name;
	struct trend_lock *was; /* the lock that this one replaced in its first run, or NULL */
	VEC(uint64_t) runs;	/* in which it is listed, ascending */
	VEC(double) values;	/* for each of those, one for each measure; NAN if unknown */
	double peak;		/* the largest median of the first measure in any build */
};

/* A lasting change of one measure of one lock. */
struct step {
	const struct trend_lock *lock;
	size_t measure, build; /* the first build after the step */
	double before, after;  /* the medians of the stretches on both sides */
};

/* Zero it, and set the first two members. */
struct trend {
	struct comparison_options options; /* without measures, those that the first input has */
	bool per_second;

	VEC(struct build) builds;
	VEC(struct trend_run) runs;
	VEC(struct trend_lock *) locks; /* the largest peak first */
	VEC(struct step) steps;		/* by lock, measure and build */
	struct metadata metadata;
	struct result previous; /* the last run so far */
	struct interner *names;
	MAP(struct trend_lock) by_name;
	number_map by_label;
	struct arena arena;
};

MUST_CHECK struct error *trend_run(struct trend *trend, struct inputs *inputs,
				   const struct query *query);
/* The normalised median over a build's runs of a lock, or of the total for NULL. NAN if unknown. */
double trend_median(const struct trend *trend, const struct trend_lock *lock, size_t measure,
		    size_t build);
void trend_free(struct trend *trend);

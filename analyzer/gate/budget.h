/*
 * Budgets: limits on one recording, written one rule a line.
 *
 *	class=&mm->mmap_lock wait_p99 < 2ms
 *	total contended <= 5000
 */
#pragma once

#include "analyzer/compare/claims.h"
#include "analyzer/gate/verdict.h"
#include "analyzer/query/run.h"

struct rule {
	const char *text; /* with normal spacing and letter case */
	const struct budget *budget;
	size_t line;
	struct key_list keys;		/* none for the total */
	const char *patterns[MAX_KEYS]; /* one for each key */
	size_t table;			/* index into the budget's `tables` */
	const struct measure *measure;
	enum relation relation;
	double limit;
	bool is_per_work;  /* the measure is divided by the work that a summary stores */
	bool is_of_others; /* skips the locks that a rule by name limits in the same measure */
};

/* A zeroed budget is empty. */
struct budget {
	VEC(struct rule) rules;
	VEC(struct key_list) tables;
	struct arena arena;
};

/* Errors start with "PATH:LINE:COLUMN". */
MUST_CHECK struct error *budget_parse(const char *path, const char *bytes, size_t size,
				      struct budget *budget);
MUST_CHECK struct error *budget_read(const char *path, struct budget *budget);
void budget_free(struct budget *budget);

/* One rule judged on one input. Each matching row must keep the limit by itself. */
struct rule_result {
	const char *file;
	const struct rule *rule;
	size_t matched, broken; /* rows */
	const char *label;	/* of the worst row; NULL if none matched */
	struct value value;	/* the worst row's measure */
	struct stats stats;	/* the worst row's sums, with any histograms */
	uint32_t capabilities;	/* of the rule's table */
	enum verdict verdict;
};

/* The verdicts of a budget on any number of inputs. Zero it, and set the first three members. */
struct budget_check {
	const struct budget *budget;
	struct quality_limits limits;
	bool explains; /* fills in `failed` */

	VEC(struct result) failed; /* the first few; their tables of evidence come last */
	VEC(struct rule_result) rule_results; /* input by input, rule by rule */
	struct strlist inconclusive;	      /* the reasons for unknown verdicts */
	struct metadata metadata;
	struct arena arena;
};

/* The result must have the budget's tables. */
void budget_check_add(struct budget_check *check, struct result *result);
/* After the last input: warns of the rules that matched no row. */
void budget_check_finish(struct budget_check *check);
/* Judges all inputs. `histograms` has the needs for drawing the rows that are shown. */
MUST_CHECK struct error *budget_check_run(struct budget_check *check, struct inputs *inputs,
					  const struct query *query, uint32_t histograms);
void budget_check_free(struct budget_check *check);

/* A regular expression for what budget_init_run() writes. */
extern const char budget_signature[];
/* Appends a budget that all inputs keep with room for noise, and adds their warnings. */
MUST_CHECK struct error *budget_init_run(struct inputs *inputs, const struct query *query,
					 const struct quality_limits *limits, text_buffer *out,
					 struct strlist *warnings);

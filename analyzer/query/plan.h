/*
 * What a command asks of its inputs, as plain data: a query, tables and views.
 *
 * Only this module derives what a query needs. It does so twice: before an input is opened, to
 * decide whether to keep user-space mappings, and then for the input's source and capabilities.
 */
#pragma once

#include "analyzer/table/aggregate.h"

/* How the keys of a table follow from the input. */
enum key_choice {
	KEYS_GIVEN, /* the spec's keys; an input that cannot serve them is refused */
	/*
	 * The spec's keys, or if it has none, the keys that identify a lock best in this input.
	 * An input without stacks gets coarser keys and a warning.
	 */
	KEYS_PREFERRED,
	KEYS_OF_NAMES, /* as KEYS_PREFERRED, for people: with the lock's name and outer callers */

	/* With the following choices, a table that the input cannot serve is skipped. */
	KEYS_OF_CALLERS,       /* caller,type, if the source has no lock classes of its own */
	KEYS_OF_OUTER_CALLERS, /* likewise name,outer-caller,type, if the input has those */
	KEYS_WITH_NAME,	       /* the spec's servable keys plus the name, if that adds anything */
	KEYS_SERVED,	       /* the spec's servable keys; skipped if only the first is left */
	KEYS_OF_SUMMARY,       /* the summary table with the same index as this request */
	KEYS_OF_BREAKDOWN,     /* the first table's keys, plus the spec's first servable key */
};

struct table_request {
	struct table_spec
		spec; /* of its `needs`, set only NEEDS_OF_HISTOGRAMS and NEED_DISCARDED */
	enum key_choice key_choice;
	bool is_of_one_kind;	      /* only the waits or the holds are read, by the plan's `of` */
	bool needs_events;	      /* skipped for a summary, and for a sum of inputs */
	struct measure_list measures; /* to be read, where the input has them */
	struct measure_list order;    /* required of the input; empty for the default */
	/* If not empty, these keys replace the spec's when the input is a recording. */
	struct key_list keys_of_events;
};

/* Zero it, and set the first two members. */
struct plan {
	struct query query;    /* a shallow copy */
	const char *asker;     /* for errors: the command */
	uint32_t capabilities; /* required of each input */
	bool needs_events;     /* refuse a summary or lock_stat; views imply this */
	bool has_evidence;     /* for a verdict, which names programs' functions only in passing */
	bool defers_details;   /* of a lone input: the caller will call input_rerun_details() */
	const char *of;
	size_t explained_locks; /* how many need their details, if more than usual; or SIZE_MAX */
	VEC(struct table_request) tables;
	sink_list views; /* owned; for a lone input only */
};

void plan_free(struct plan *plan);
/* The sort order when -k is not given. */
struct measure_list default_order(uint32_t capabilities);

/* What a plan must know of an input. */
struct input_traits {
	const char *path;
	const struct source *source;
	uint32_t capabilities;
	struct trace *trace; /* NULL if it has no events */
	bool is_alone;
	bool counts_by_site;	  /* has counts by caller and holder, though no stacks */
	struct strlist *warnings; /* the plan adds its warnings here, without the path */
};

/* A plan resolved for one input. */
struct input_plan {
	VEC(struct table_spec) tables; /* one for each request; a skipped one has `is_skipped` */
	uint32_t needs;
};

bool plan_needs_user_frames(const struct plan *plan);
MUST_CHECK struct error *plan_for_input(const struct plan *plan, const struct input_traits *input,
					struct input_plan *out);
/* Sets `needs` to what the filters and the unskipped tables need, plus `view_needs`. */
void input_plan_set_needs(struct input_plan *plan, const struct query *query,
			  const struct input_traits *input, uint32_t view_needs);
void input_plan_free(struct input_plan *plan);

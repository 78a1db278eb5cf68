/*
 * The sentences of `explain`. What was measured is stated, what is inferred says so, and general
 * knowledge stands apart, under "About" and at the end of "Try".
 */
#pragma once

#include "analyzer/explain/findings.h"
#include "base/units.h"
#include "report/report.h"

/* The title has no number, and the texts live in the arena. A hang cannot be brief. */
struct section explain_finding(const struct finding *finding, bool is_brief, struct arena *arena);

/* Moves the text into a line of the section, unless it is empty. */
void section_add(struct section *section, const char *label, text_buffer *text,
		 struct arena *arena);
/* "78%", "0.4%" or "<0.1%" */
struct formatted format_share(double percent);
/* A finding's cost: a time, or a count with its noun. */
void add_amount(text_buffer *text, const struct finding *finding);

enum { LISTED_IN_FULL = 3 };

/* Groups by cgroup and by the names that people use for tasks. */
struct task_groups group_for_people(const struct task_groups *groups);
/* "/w/db 60% (postgres), cron 5%". Both functions list at most `most` of a kind. */
void add_who(text_buffer *text, const struct task_groups *groups, size_t most);
/* The largest values of one key with their shares, after `before` if there are any. */
void add_largest(text_buffer *text, const struct task_groups *groups, const char *key,
		 const char *before, size_t most);
/* "in f 70%, g 20%; via mmap 50%, write 40%; from main" */
void add_where(text_buffer *text, const struct task_groups *groups, bool with_entries, size_t most);

/* A finding's section while it is written. */
struct draft {
	const struct finding *finding;
	bool is_brief;
	struct arena *arena;
	struct section section;
	text_buffer text; /* the current line */
};

static inline void end_line(struct draft *draft, const char *label)
{
	section_add(&draft->section, label, &draft->text, draft->arena);
}

static inline struct formatted share_of_cost(const struct finding *finding, uint64_t part)
{
	return format_share(percent_of(part, finding->cost));
}

/* "on only 1 of 12 hosts; the worst is db3 (4.10 s of waiting a second), then db7 (20 ms)" */
void add_hosts(text_buffer *text, const struct host_ranking *ranking);

/* Adds the sentences of the verdict (verdict.c). */
void explain_verdict(const struct findings *findings, const struct evidence *evidence,
		     bool is_selection, struct strlist *lines);

/* why.c */

enum { TOLD_PCT = 10 }; /* of the waiting: smaller reasons are not told */

/* A clause for each of the largest reasons. The first share is followed by `of_what`. */
void add_reasons(text_buffer *text, const struct task_groups *holders, double least_pct,
		 const char *of_what);
void add_why(struct draft *draft);
/* What the evidence suggests, and then what the guide does; or NULL. */
const char *finding_advice(const struct finding *finding, bool is_brief, struct arena *arena);

/* hang_text.c */

/* The verdict on the hangs of recordings, which come first among the findings. */
void add_hang_verdict(const struct findings *findings, struct strlist *lines);
void add_hang_title(text_buffer *text, const struct finding *finding);
/* A hang's victims, holders, suspects and chain. */
void add_hang_lines(struct draft *draft);
/* The task that had a per-CPU rwsem for writing. */
void add_writer(struct draft *draft);

/* Adds the verdict on any task dumps. Returns whether it covers all inputs. */
bool add_dumps_verdict(const struct findings *findings, const struct evidence *evidence,
		       struct strlist *lines);
/* Adds the tasks of dumps that are stuck on no lock, as a section and as `other_stuck`. */
void compose_other_stuck(struct document *document, const struct evidence *evidence,
			 bool is_for_people);

/* values.c */

/* Points into the finding. `next` lists commands. */
struct value finding_value(const struct finding *finding, const struct strlist *next,
			   struct arena *arena);
/* The value of a blank finding, whose keys are the columns even when there are no findings. */
struct value finding_keys(struct arena *arena);
/* With "title" and "lines" added. Shares nothing with the finding. */
struct value worded_finding(const struct finding *finding, struct arena *arena);
/* Unknown for a lone input. */
struct value hosts_value(const struct host_ranking *ranking, struct arena *arena);
struct value blocked_task_value(const struct blocked_task *task, const char *path,
				struct arena *arena);

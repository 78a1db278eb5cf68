/*
 * The list of sources, the choice among them, and the hints on what to record. Each source has a
 * file in this folder, with its event handlers and its description.
 */
#pragma once

#include "analyzer/model/trace.h"

/* In order of preference; ends with NULL. */
extern const struct source *const sources[];
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declared name cannot be in parentheses */
#define each_source(s) for (const struct source *const *at_ = sources, *s; (s = *at_); at_++)
/* The sources that a goal of `recipe` or an input without events names. */
extern const struct source lockdep_source, contention_source, uprobe_source, kprobe_source,
	futex_source, sched_source, profile_source, lock_stat_source, dump_source, off_cpu_source;

MUST_CHECK struct error *source_find(const char *name, const struct source **source);
/* Whether the recording has this source, and some of its events fired. */
bool source_has_events(const struct recording_info *info, const struct source *source);
/* As events_enabled(), for the source's own tracepoints. */
bool source_enabled(const struct recording_info *info, const struct source *source, uint64_t kinds);
/* `wanted` if it was recorded, or for NULL the preferred source that was. Else NULL. */
const struct source *source_choose(const struct recording_info *info, const struct source *wanted);
/* The capabilities of a recording under a source, which may be NULL. All but HAS_LINES. */
uint32_t source_capabilities(const struct recording_info *info, const struct source *source);

/* Fails if a --probe names what was not recorded, and warns of probes that cannot be used. */
MUST_CHECK struct error *probe_check(const struct recording_info *info,
				     const probe_spec_list *specs, struct strlist *warnings);

/* Whether a lock that a task only waits for is in lockdep's list of the task's locks. */
bool lockdep_lists_waits_for(enum lock_type type);

/* How to record. */

/* The first Linux whose perf has these options. */
enum { SINCE_MAX_SIZE = LINUX(5, 5), SINCE_CGROUPS = LINUX(5, 7) };

/* No multiple of a timer tick. */
#define PROFILE_RATE "499"
/* -d shows which memory is shared. Most C libraries lack frame pointers. */
#define USER_STACKS "-d --call-graph dwarf,4096"

#define NO_STACK "/call-graph=no/"
#define INTERRUPT_EVENTS(terms)                                                                    \
	"-e irq:softirq_entry" terms " -e irq:softirq_exit" terms                                  \
	" -e irq:irq_handler_entry" terms " -e irq:irq_handler_exit" terms

struct perf_style {
	uint32_t wanted; /* capabilities, for which optional events are added */
	bool of_all_tasks;
	bool without_stacks;
};

/* The first kernel with the source's events, including the optional ones for `wanted`. */
unsigned source_since(const struct source *source, uint32_t wanted);
/* Adds perf's -e option for each tracepoint or counter of the source. */
void source_add_options(struct strlist *options, const struct source *source,
			struct perf_style style);
/* A perf command for all events of the recording and the source; NULL if that takes a script. */
const char *source_command(struct arena *arena, const struct recording_info *info,
			   const struct source *source);

/* What an input lacks. */

struct capability_info {
	enum capability capability;
	const char *key;     /* in the JSON of `info`; NULL if it is not listed there */
	const char *what;    /* "hold times" */
	const char *note;    /* the last line of the hint, or NULL */
	const char *lead;    /* if options give the capability: the words before the command */
	const char *options; /* perf's, or NULL */
};

/* Ends with an entry whose `what` is NULL. */
extern const struct capability_info capability_infos[];

/* The first of a set in the order of capability_infos, or NULL. */
const struct capability_info *capability_first_of(uint32_t capabilities);
/* Appends the capabilities that `info` lists, with commas. */
void capabilities_list(uint32_t capabilities, text_buffer *list);
/*
 * How to record one capability, in one or more lines, the best first. The commands keep the events
 * of `info` and suit its kernel; for NULL they are general.
 */
NEVER_NULL const char *advice_for(struct arena *arena, const struct recording_info *info,
				  uint32_t present, enum capability lacking);

/* Fails if a capability is missing, with how to record it. `asker` is such as "--by cgroup". */
MUST_CHECK struct error *capabilities_require(uint32_t present, uint32_t wanted, const char *path,
					      const char *asker);
/* As capabilities_require(), with hints for this recording and its other sources. */
MUST_CHECK struct error *trace_require(struct trace *trace, uint32_t present, uint32_t wanted,
				       const char *asker);
/* The error for a recording that lacks `wanted`, or for NULL any source. */
NEVER_NULL MUST_CHECK struct error *source_missing(const struct recording_info *info,
						   const struct source *wanted);

/* `of` is "wait", "hold", or NULL: waits, unless only holds are known. */
MUST_CHECK struct error *interval_kind_parse(const char *of, uint32_t capabilities,
					     enum interval_kind *kind);
/* As interval_kind_parse(), but fails if the input lacks the times of those intervals. */
MUST_CHECK struct error *interval_kind_choose(const char *of, uint32_t capabilities,
					      const char *path, const char *asker,
					      enum interval_kind *kind);

static inline uint32_t interval_kind_capabilities(enum interval_kind kind)
{
	return HAS_TIME | (kind == INTERVAL_WAIT ? HAS_WAITS : HAS_HOLDS);
}

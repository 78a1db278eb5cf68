/*
 * Opens a recording of any format, and reads it as one stream of events.
 *
 * Opening indexes the whole file: it counts the events, finds the losses, and notes which span of
 * time each chunk covers. So recording_info is known before the first event is delivered, and the
 * stream is in exact time order, however late the recorder wrote a record.
 */
#pragma once

#include "base/intern.h"
#include "base/machine.h"
#include "base/map.h"
#include "base/str.h"
#include "formats/event.h"
#include "formats/probes.h"

struct recording;
struct event_stream;

struct event_type {
	const char *name;   /* "lock_acquire", "cpu-clock" */
	const char *system; /* "lock"; NULL unless it is a tracepoint */
	enum event_kind kind;
	struct probe probe; /* kind is EVENT_OTHER if the probe lacks the lock's address */
	uint64_t count;
	/*
	 * The event was enabled, even if it never fired. A trace.dat does not record that, so there
	 * it means only that the event's format is in the file.
	 */
	bool enabled;
	bool maybe_enabled; /* `enabled` proves nothing: the file lists all of a kernel's events */
	bool has_stacks, has_user_stacks;
	/* The unit of a sample's period, if the period measures CPU time. */
	enum { PERIOD_OF_OTHER, PERIOD_OF_NS, PERIOD_OF_CYCLES, PERIOD_OF_WEIGHT } period_unit;
	uint64_t frequency; /* samples a second that were asked for; 0 with a fixed period */
	bool sampled;	    /* a tracepoint that recorded only some of its hits */
	bool counted_only;  /* a counting member of a :S group, without samples */
	bool excludes_kernel;
	bool filtered;	      /* by --filter, cgroup or user */
	uint32_t filter_hash; /* equal for equal conditions on its fields; 0 without any */
	bool timer_driven;    /* cpu-clock or task-clock: taken inside a timer interrupt */
};

/* Events of this CPU may be missing between these two times, both exclusive. */
struct gap {
	uint64_t from, to;
	uint16_t cpu; /* or CPU_UNKNOWN */
};

struct task_name {
	uint32_t tid, name;
};

enum recorded_tasks {
	TASKS_UNKNOWN, /* a trace.dat or a text does not say */
	TASKS_ALL,
	TASKS_OF_COMMAND, /* one command from its start, and its children */
	TASKS_ATTACHED,	  /* tasks that were running already: -p, -t, or a command after --delay */
	TASKS_OF_CGROUP,
	TASKS_OF_USER,
};

struct recording_info {
	const char *path;
	const char *format;   /* "perf.data" or "trace.dat" */
	const char *variant;  /* for people: "pipe mode, zstd records, inside gzip" */
	const char *recorder; /* "perf 7.2", or NULL */
	const char *command;  /* the recorder's command line, or NULL */
	uint64_t size;	      /* of the input, in bytes */
	struct machine machine;
	unsigned cpus; /* online, or at least seen */

	VEC(struct event_type) types;	  /* one per name and system; no tracing metadata */
	VEC(struct task_name) task_names; /* a trace.dat's names, for tasks that no event names */
	uint64_t first_time, last_time;	  /* of all tracepoints and samples; 0 without any */
	uint64_t end_time; /* of the last record of any kind, such as an exit; at least last_time */
	const char *clock; /* or NULL */
	bool clock_in_ns;  /* false: times only order events */
	bool only_stacks;  /* a task dump or folded stacks, which have no clock */
	bool has_wall_clock; /* time + wall_offset is nanoseconds since 1970 */
	int64_t wall_offset;
	bool has_pids, has_cpus, has_cgroups;
	bool has_switch_records; /* it yields EVENT_TASK_SWITCH */
	bool per_task;		 /* events follow some tasks, and stop when those leave the CPU */

	uint64_t lost_events; /* each counted once; a loss of unknown size counts as one */
	uint64_t bad_records; /* skipped, since they contradict their own layout */
	VEC(struct gap) gaps; /* in any order */
	bool truncated;

	bool hides_losses; /* `perf script` prints losses only with --show-lost-events */

	/* Coverage: which tasks, CPUs and periods were recorded. */
	enum recorded_tasks tasks;
	bool misses_new_tasks; /* the recorded tasks' new threads and children were not followed */
	/*
	 * A clause that says which stretch of the run is not in the input, though no file is
	 * damaged: perf stopped before its command did, or a piece of --switch-output is absent. Or
	 * NULL.
	 */
	const char *missing_stretch;
	bool knows_filters; /* the file stores its event filters and its CPU mask */
	bool some_cpus;	    /* some online CPUs were not recorded */
	/* CPUs without events. A trace.dat has no CPU mask, so they were idle or not traced. */
	unsigned silent_cpus;
	VEC(struct gap) pauses;	      /* the recorder had its events disabled */
	VEC(uint64_t) cpu_last_times; /* by CPU: its last tracepoint or sample; 0 without any */

	/*
	 * The names that have a lock_contended event, each once, sorted by text. That event proves
	 * a name to be a lock, even if it looks like an annotation.
	 */
	VEC(uint32_t) contended_names;

	struct strlist warnings; /* without the path */

	VEC(const char *) cgroups; /* the paths of all that it knows */

	/* The interners keep growing while events are read. */
	struct interner *names, *stacks;
};

struct progress {
	/* Called often, by one thread at a time. `total` is 0 if it is not known. */
	void (*report)(void *context, const char *stage, uint64_t done, uint64_t total);
	void *context;
};

static inline void progress_report(const struct progress *progress, const char *stage,
				   uint64_t done, uint64_t total)
{
	if (progress->report)
		progress->report(progress->context, stage, done, total);
}

typedef VEC(const char *) path_list;

struct recording_options {
	const char *formats_from; /* a recording or a tracefs events folder, or NULL */
	probe_spec_list probes;
	path_list later_pieces; /* from recording_join_pieces(); not owned */
	unsigned jobs;
	/* Keep the mappings that user frames need. Implied by futex or probe events. */
	bool user_frames;

	struct progress progress; /* optional */
};

/* `path` is a file, a perf directory, or "-" for standard input. */
MUST_CHECK struct error *recording_open(const char *path, const struct recording_options *options,
					struct recording **out);
/*
 * Finds the files among `paths` that are pieces of one run of `perf record --switch-output`. The
 * earliest piece gets the others, in order, in later[its index], and their paths become NULL.
 */
void recording_join_pieces(const char **paths, size_t count, unsigned jobs, path_list *later);
void recording_close(struct recording *recording);
const struct recording_info *recording_info(const struct recording *recording);

/*
 * `word` followed STACK_USER_STATE in a stack. The state is valid until the next call.
 * Returns false if it cannot be read.
 */
bool recording_user_state(struct recording *recording, uint64_t word, struct user_state *state);

/* Only the requested events are decoded. EVENT_COMM and EVENT_FORK are always delivered. */
struct event_request {
	uint64_t kinds;	      /* BIT(kind) of the events to deliver */
	uint64_t stack_kinds; /* the kinds that need a stack; a bare sample gets its ip */
	bool user_frames;
	/* Periods whose events are not wanted, on any CPU. They are sorted and disjoint. */
	const struct gap *skips;
	size_t skip_count;
	/* Optional: the events of KINDS_CONTENTION are dropped unless their address is a key. */
	const number_map *addresses;
	/*
	 * Optional; any thread may call it. The lockdep events of a name that it rejects are
	 * dropped, unless the name is among `contended_names`.
	 */
	bool (*is_unwanted)(const char *name);
};

/* A recording can be streamed any number of times. One thread may keep several streams open. */
MUST_CHECK struct error *event_stream_open(struct recording *recording,
					   const struct event_request *request,
					   struct event_stream **out);
/*
 * The next events, valid until the next call; none at the end. Times never decrease, and events of
 * equal time keep the order of the file, for any number of jobs.
 */
MUST_CHECK struct error *event_stream_next(struct event_stream *stream, const struct event **events,
					   size_t *count);
/* Only at the end of the stream: how many EVENT_LOCK_ACQUIRE had an unwanted name. */
uint64_t event_stream_unwanted(const struct event_stream *stream);
void event_stream_close(struct event_stream *stream);

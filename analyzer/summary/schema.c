#include "analyzer/summary/schema.h"

/* clang-format off */
#define FIELD(type, of, member) { #member, STORED_##type, offsetof(struct of, member) }
#define COUNTER(name, counter) { name, STORED_NUMBER, offsetof(struct tally, counters[counter]) }

const struct stored scope_fields[] = {
	FIELD(TEXT, scope, source),
	FIELD(TEXT, scope, other_sources),
	FIELD(TEXT, scope, knows),
	FIELD(NUMBER, scope, elapsed_ns),
	FIELD(NUMBER, scope, cpu_ns),
	FIELD(NUMBER, scope, samples),
	{ 0 },
};

const struct stored recording_fields[] = {
	FIELD(TEXT, recording_info, path),
	FIELD(TEXT, recording_info, format),
	FIELD(TEXT, recording_info, arch),
	FIELD(TEXT, recording_info, kernel),
	FIELD(TEXT, recording_info, host),
	FIELD(SMALL, recording_info, cpus),
	{ "timed", STORED_FLAG, offsetof(struct recording_info, has_duration) },
	FIELD(NUMBER, recording_info, duration_ns),
	{ 0 },
};

const struct stored event_fields[] = {
	FIELD(TEXT, event_count, name),
	FIELD(NUMBER, event_count, count),
	{ 0 },
};

/* Open waits are counted from the rows. */
const struct stored quality_fields[] = {
	FIELD(NUMBER, quality, lost_events),
	FIELD(NUMBER, quality, bad_records),
	FIELD(NUMBER, quality, unmatched),
	FIELD(NUMBER, quality, discarded),
	FIELD(NUMBER, quality, discarded_wait_ns),
	FIELD(NUMBER, quality, kept_wait_ns),
	FIELD(NUMBER, quality, recorder_intervals),
	FIELD(NUMBER, quality, annotations),
	FIELD(NUMBER, quality, idle_waits),
	FIELD(FLAG, quality, truncated),
	{ 0 },
};

const struct stored note_fields[] = {
	{ "text", STORED_TEXT, 0 },
	{ 0 },
};

const struct stored count_fields[] = {
	COUNTER("acquired", COUNT_ACQUIRED),
	COUNTER("confirmed", COUNT_CONFIRMED),
	COUNTER("unconfirmed", COUNT_UNCONFIRMED),
	COUNTER("failed", COUNT_FAILED),
	COUNTER("spin_ns", COUNT_SPIN_NS),
	COUNTER("sleep_ns", COUNT_SLEEP_NS),
	COUNTER("unsplit_ns", COUNT_UNSPLIT_NS),
	COUNTER("runnable_ns", COUNT_RUNNABLE_NS),
	COUNTER("off_cpu_ns", COUNT_OFF_CPU_NS),
	FIELD(NUMBER, tally, waiters_max),
	{ 0 },
};

const struct stored blame_count_fields[] = {
	COUNTER("failed", COUNT_FAILED),
	FIELD(NUMBER, tally, waiters_max),
	{ 0 },
};

const struct stored series_fields[] = {
	{ "count", STORED_NUMBER, offsetof(struct stored_series, series.count) },
	{ "total_ns", STORED_NUMBER, offsetof(struct stored_series, series.total) },
	{ "min_ns", STORED_NUMBER, offsetof(struct stored_series, series.min) },
	{ "max_ns", STORED_NUMBER, offsetof(struct stored_series, series.max) },
	FIELD(TEXT, stored_series, buckets),
	{ 0 },
};

const struct stored tally_series[TALLY_SERIES] = {
	{ .name = "waits", .offset = offsetof(struct tally, waits) },
	{ .name = "open_waits", .offset = offsetof(struct tally, open_waits) },
	{ .name = "holds", .offset = offsetof(struct tally, holds) },
};

const char *const table_words[SUMMARY_TABLES] = { "row", "blame" };

const struct stored_ability stored_abilities[] = {
	{ "times", CAN_TIME },
	{ "waits", CAN_WAITS },
	{ "holds", CAN_HOLDS },
	{ "all_holds", CAN_ALL_HOLDS },
	{ "holders", CAN_HOLDERS },
	{ "callers", CAN_STACKS },
	{ "holder_callers", CAN_HOLDER_STACKS },
	{ "types", CAN_TYPES },
	{ "cgroups", CAN_CGROUPS },
	{ "contexts", CAN_INTERRUPTS },
	{ "spin", CAN_SPIN },
	{ "off_cpu", CAN_OFF_CPU },
	{ "runnable", CAN_RUNNABLE },
	{ 0 },
};
/* clang-format on */

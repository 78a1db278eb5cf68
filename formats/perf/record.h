/* Finding the parts of one perf record. The survey and the decoder must agree on all of this. */
#pragma once

#include "formats/perf/attrs.h"

struct record {
	const uint8_t *bytes; /* from its header on */
	uint32_t type;
	uint16_t misc, size;
	bool swap;
};

/* The header's eight bytes are there; whether the rest is, is for the caller to check. */
static ALWAYS_INLINE struct record record_at(const uint8_t *bytes, bool swap)
{
	return (struct record){ bytes, load_u32(bytes, swap), load_u16(bytes + 4, swap),
				load_u16(bytes + 6, swap), swap };
}

static ALWAYS_INLINE bool record_is_plausible(struct record record)
{
	return record.size >= RECORD_HEADER_SIZE && record.type <= HIGHEST_RECORD_TYPE;
}

/* What follows the header. */
static inline struct cursor record_body(struct record record)
{
	return cursor_over(record.bytes + RECORD_HEADER_SIZE,
			   (size_t)record.size - RECORD_HEADER_SIZE, record.swap);
}

/* The bytes that follow a record of two types, which its size leaves out. */
uint64_t record_attachment_size(struct record record);

/* perf writes all ones, as well as zero, for "no time". */
static ALWAYS_INLINE uint64_t time_or_zero(uint64_t time)
{
	return time == UINT64_MAX ? 0 : time;
}

/* A record of the kernel other than a sample. */
struct sideband {
	struct cursor body; /* without the trailer */
	uint64_t id, time;  /* or 0 */
	uint32_t tid;	    /* or PID_UNKNOWN */
	uint16_t cpu;	    /* or CPU_UNKNOWN */
};

/* If the trailer does not fit, the body is overrun. */
struct sideband record_sideband(const struct attrs *attrs, struct record record);
/* Reads a COMM or FORK record. Returns false if it is damaged. */
bool record_task_event(const struct attrs *attrs, struct record record, struct interner *names,
		       struct event *event);

struct sample {
	const struct attr *attr;
	uint64_t time; /* or 0 */
	uint16_t cpu;  /* or CPU_UNKNOWN */
	const uint8_t *chain, *payload;
	size_t depth; /* of the chain */
	size_t tail;  /* where the fields after the payload start */
};

/* Where the counter values at `start` end; beyond the record if they do not fit. */
size_t sample_skip_counters(const struct attr *attr, struct record record, size_t start);

static ALWAYS_INLINE bool sample_read_fixed(const struct attrs *attrs, struct record record,
					    struct sample *sample)
{
	const struct attr *attr = attrs->all.items[0];

	if (LIKELY(attrs->sample_id_at)) {
		if (UNLIKELY(record.size < attrs->sample_id_at + 8))
			return false;
		attr = attrs_find(attrs, load_u64(record.bytes + attrs->sample_id_at, record.swap));
	}
	if (UNLIKELY(!attr || record.size < attr->sample.size))
		return false;

	uint32_t cpu = load_u32(record.bytes + attr->sample.cpu, record.swap);
	uint64_t time = load_u64(record.bytes + attr->sample.time, record.swap);
	*sample = (struct sample){
		.attr = attr,
		.time = attr->sample.time ? time_or_zero(time) : 0,
		.cpu = attr->sample.cpu && cpu < MOST_CPUS ? (uint16_t)cpu : CPU_UNKNOWN,
	};
	return true;
}

/* Returns false if the sample contradicts its layout. Otherwise its payload fits. */
static ALWAYS_INLINE bool sample_read(const struct attrs *attrs, struct record record,
				      struct sample *sample)
{
	if (!sample_read_fixed(attrs, record, sample))
		return false;

	const struct attr *attr = sample->attr;
	size_t at = attr->sample.size;
	if (UNLIKELY(attr->sample_type & SAMPLE_READ))
		at = sample_skip_counters(attr, record, at);
	if (attr->sample_type & SAMPLE_CALLCHAIN) {
		uint64_t depth =
			at + 8 <= record.size ? load_u64(record.bytes + at, record.swap) : 0;

		sample->chain = record.bytes + at + 8;
		sample->depth = (size_t)min_u64(depth, LARGEST_RECORD);
		at += 8 + 8 * sample->depth;
	}
	if (LIKELY(attr->sample_type & SAMPLE_RAW)) {
		if (UNLIKELY(at + 4 > record.size))
			return false;

		size_t size = load_u32(record.bytes + at, record.swap);
		sample->payload = record.bytes + at + 4;
		if (UNLIKELY(size > record.size - at - 4 ||
			     !payload_fits(&attr->payload, sample->payload, size, record.swap)))
			return false;
		at += 4 + size;
	}
	sample->tail = at;
	return at <= record.size;
}

/* The fields after the payload, which few recordings have. Those that do not fit are zero. */
struct sample_tail {
	uint64_t register_abi; /* 0 none, 1 32-bit, 2 64-bit */
	struct cursor registers, stack;
	uint64_t cgroup;
};

struct sample_tail sample_read_tail(const struct attr *attr, struct record record, size_t start);

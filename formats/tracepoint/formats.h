/*
 * The descriptions of tracepoints that a recording carries, as tracefs gives them, and their
 * fields.
 *
 * perf's tracing data and a trace.dat's header have the same parts, which these functions read. A
 * file can describe thousands of tracepoints, so fields are parsed only on demand.
 */
#pragma once

#include "base/map.h"
#include "base/memory.h"
#include "formats/input/source.h"

struct tracepoint {
	const char *system, *name;
	uint16_t id;
	const char *fields; /* the text of the description, up to its print format */
};

/* A zeroed list is empty. */
struct tracepoints {
	VEC(struct tracepoint *) all;
	MAP(struct tracepoint) by_id;
	unsigned long_size; /* the kernel's, or 0 */
	struct arena arena;
};

struct tracing_preamble {
	unsigned version; /* 0 in perf's tracing data */
	bool big_endian;
	unsigned long_size; /* the recorder's, which can be smaller than the kernel's */
	uint32_t page_size;
};

/* The tracepoints_read_*() report damage through the scanner. The preamble sets its byte order. */
struct tracing_preamble tracepoints_read_preamble(struct scanner *scanner);
void tracepoints_read_page_headers(struct tracepoints *list, struct scanner *scanner);
void tracepoints_read_system(struct tracepoints *list, struct scanner *scanner, const char *system);
void tracepoints_read_systems(struct tracepoints *list, struct scanner *scanner);
/* Page headers, ftrace's formats and all systems, as in perf.data and trace.dat version 6. */
void tracepoints_read_all(struct tracepoints *list, struct scanner *scanner);

/* A copy of tracefs, of its `events` folder, or of one system's folder in that. */
MUST_CHECK struct error *tracepoints_read_folder(struct tracepoints *list, const char *folder);

/* The first description of an id wins. */
void tracepoints_add(struct tracepoints *list, const struct tracepoint *tracepoint);
const struct tracepoint *tracepoints_find(const struct tracepoints *list, uint64_t id);
void tracepoints_free(struct tracepoints *list);

enum field_form {
	FIELD_ABSENT,
	FIELD_UNSIGNED, /* a number of 1, 2, 4 or 8 bytes */
	FIELD_SIGNED,
	FIELD_ARRAY,	/* stored inline */
	FIELD_DATA_LOC, /* a word that gives a length, and an offset in the payload */
	FIELD_REL_LOC,	/* like FIELD_DATA_LOC, with the offset counted from the word's end */
};

/* Where a field lies in the payload. A zeroed field is absent. */
struct payload_field {
	uint16_t offset, size;
	uint8_t form; /* enum field_form */
};

struct named_field {
	const char *name;
	struct payload_field field;
};

struct fields {
	VEC(struct named_field) all; /* in the order of the description */
	struct arena names;
};

/* Fields whose description cannot be understood are left out. Free the result. */
struct fields fields_parse(const struct tracepoint *tracepoint);
/* A numeric field, or an array, by its name, which may be NULL; else an absent field. */
struct payload_field fields_number(const struct fields *fields, const char *name);
struct payload_field fields_array(const struct fields *fields, const char *name);
void fields_free(struct fields *fields);

static inline size_t field_end(struct payload_field field)
{
	return (size_t)field.offset + field.size;
}

/* Sign-extended if the field is signed, and 0 if it is absent. The payload reaches field_end(). */
static ALWAYS_INLINE uint64_t field_number(struct payload_field field, const uint8_t *payload,
					   bool swap)
{
	const uint8_t *bytes = payload + field.offset;
	bool is_signed = field.form == FIELD_SIGNED;

	if (field.size == 8)
		return load_u64(bytes, swap);
	if (LIKELY(field.size == 4))
		return is_signed ? (uint64_t)(int32_t)load_u32(bytes, swap) : load_u32(bytes, swap);
	if (field.size == 2)
		return is_signed ? (uint64_t)(int16_t)load_u16(bytes, swap) : load_u16(bytes, swap);
	return !field.size ? 0 : is_signed ? (uint64_t)(int8_t)*bytes : *bytes;
}

struct extent {
	size_t offset, size;
};

/* Where an array's bytes lie. The payload reaches field_end(); the result is not checked. */
static ALWAYS_INLINE struct extent field_extent(struct payload_field field, const uint8_t *payload,
						bool swap)
{
	if (field.form < FIELD_DATA_LOC)
		return (struct extent){ field.offset, field.size };

	uint32_t word = load_u32(payload + field.offset, swap);
	size_t from = field.form == FIELD_REL_LOC ? field_end(field) : 0;
	return (struct extent){ from + (word & 0xffff), word >> 16 };
}

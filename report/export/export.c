/* The `export` command, and its profiles: folded stacks and pprof's gzipped profile.proto. */
#include "report/export/export.h"

#include <inttypes.h>
#include <zlib.h>

#include "analyzer/pass/describe.h"
#include "base/units.h"
#include "report/render/unicode.h"

/* Folded stacks have no escapes, so a semicolon in a name is replaced. */
static void add_folded_frame(text_buffer *line, const char *name)
{
	size_t start = line->count;

	add_visible(line, name, "");
	for (size_t i = start; i < line->count; i++)
		if (line->items[i] == ';')
			line->items[i] = ':';
}

/* The lock's brackets keep a name that ends in a space and digits from reading as a count. */
const char folded_signature[] = "^([^\n]*;\\[[^\n]*] [0-9]+\n)+$";

static void write_folded(FILE *stream, const struct profile *profile)
{
	AUTO_VEC text_buffer line = { 0 };

	vec_each(entry, &profile->entries) {
		line.count = 0;
		for (size_t i = 0; i < entry->frame_count; i++) {
			add_folded_frame(&line, entry->frames[i]);
			text_add(&line, ";");
		}
		add_folded_frame(&line, entry->lock);
		fprintf(stream, "%s %" PRIu64 "\n", text_of(&line), entry->ns);
	}
}

/* The field numbers of profile.proto, by message. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_TIME = 9,
	PROFILE_DURATION = 10,
	PROFILE_PERIOD_TYPE = 11,
	PROFILE_PERIOD = 12,

	VALUE_TYPE_NAME = 1,
	VALUE_TYPE_UNIT = 2,
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES = 2,
	ANY_ID = 1,
	MAPPING_FILE = 5,
	MAPPING_HAS_FUNCTIONS = 7,
	LOCATION_MAPPING = 2,
	LOCATION_LINE = 4,
	LINE_FUNCTION = 1,
	FUNCTION_NAME = 2,
};

enum { WIRE_NUMBER = 0, WIRE_BYTES = 2, ONLY_MAPPING = 1, CHUNK_SIZE = 1 << 16 };

/* The sample types, contentions and delay, whose names are the first strings. */
const char pprof_signature[] = "^\n\x04\x08\x01\x10\x02\n\x04\x08\x03\x10\x04Z\x04\x08\x01\x10\x02";

struct pprof {
	FILE *stream;
	z_stream zip;
	text_buffer out, outer, inner; /* the profile, and two levels of nested message */
	struct interner *strings;      /* used by one thread, so ids are consecutive */
	VEC(bool) is_frame;
	number_map frame_ids; /* by the address of the name, which all its frames share */
};

static void add_varint(text_buffer *to, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		vec_push(to, (char)(number | 0x80));
	vec_push(to, (char)number);
}

static void add_number(text_buffer *to, unsigned field, uint64_t number)
{
	add_varint(to, field << 3 | WIRE_NUMBER);
	add_varint(to, number);
}

/* Appends `content` as a length-delimited field, and empties it for reuse. */
static void move_bytes(text_buffer *to, unsigned field, text_buffer *content)
{
	add_varint(to, field << 3 | WIRE_BYTES);
	add_varint(to, content->count);
	text_add_bytes(to, text_of(content), content->count);
	content->count = 0;
}

static void compress_out(struct pprof *pprof, int flush)
{
	unsigned char chunk[CHUNK_SIZE];

	pprof->zip.next_in = (unsigned char *)pprof->out.items;
	pprof->zip.avail_in = (unsigned)pprof->out.count;
	do {
		pprof->zip.next_out = chunk;
		pprof->zip.avail_out = sizeof(chunk);
		deflate(&pprof->zip, flush);
		fwrite(chunk, 1, sizeof(chunk) - pprof->zip.avail_out, pprof->stream);
	} while (!pprof->zip.avail_out);
	pprof->out.count = 0;
}

static void end_message(struct pprof *pprof, unsigned field)
{
	move_bytes(&pprof->out, field, &pprof->outer);
	if (pprof->out.count >= CHUNK_SIZE)
		compress_out(pprof, Z_NO_FLUSH);
}

static uint32_t string_id(struct pprof *pprof, const char *text)
{
	return intern_text(pprof->strings, text)->id;
}

static void add_value_type(struct pprof *pprof, unsigned field, const char *name, const char *unit)
{
	add_number(&pprof->outer, VALUE_TYPE_NAME, string_id(pprof, name));
	add_number(&pprof->outer, VALUE_TYPE_UNIT, string_id(pprof, unit));
	end_message(pprof, field);
}

static size_t frame_id(struct pprof *pprof, const char *name)
{
	size_t id = map_get_number(&pprof->frame_ids, (uintptr_t)name, 0);

	if (!id) {
		id = string_id(pprof, name);
		map_put_number(&pprof->frame_ids, (uintptr_t)name, id);
		vec_extend(&pprof->is_frame, id + 1);
		pprof->is_frame.items[id] = true;
	}
	return id;
}

static void add_sample(struct pprof *pprof, const struct profile_entry *entry)
{
	for (size_t depth = entry->frame_count + 1; depth--;)
		add_varint(&pprof->inner, frame_id(pprof, profile_name_at(entry, depth)));
	move_bytes(&pprof->outer, SAMPLE_LOCATIONS, &pprof->inner);
	add_varint(&pprof->inner, entry->count);
	add_varint(&pprof->inner, min_u64(entry->ns, INT64_MAX));
	move_bytes(&pprof->outer, SAMPLE_VALUES, &pprof->inner);
	end_message(pprof, PROFILE_SAMPLE);
}

/* Writes the string table. A frame name also gets a function and a location, with the same id. */
static void add_names(struct pprof *pprof)
{
	end_message(pprof, PROFILE_STRING); /* the table begins with the empty string */
	for (uint32_t id = 1; id <= interner_count(pprof->strings); id++) {
		add_visible(&pprof->outer, interned_text(pprof->strings, id), "");
		end_message(pprof, PROFILE_STRING);
		if (id >= pprof->is_frame.count || !pprof->is_frame.items[id])
			continue;
		add_number(&pprof->outer, ANY_ID, id);
		add_number(&pprof->outer, FUNCTION_NAME, id);
		end_message(pprof, PROFILE_FUNCTION);

		add_number(&pprof->outer, ANY_ID, id);
		add_number(&pprof->outer, LOCATION_MAPPING, ONLY_MAPPING);
		add_number(&pprof->inner, LINE_FUNCTION, id);
		move_bytes(&pprof->outer, LOCATION_LINE, &pprof->inner);
		end_message(pprof, PROFILE_LOCATION);
	}
}

static void write_pprof(FILE *stream, const struct recording_info *info, uint64_t elapsed_ns,
			enum profile_kind kind, const struct profile *profile)
{
	enum { GZIP_WINDOW = MAX_WBITS + 16, MEMORY_LEVEL = 8 };
	struct pprof pprof = { .stream = stream, .strings = interner_create() };

	if (deflateInit2(&pprof.zip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		memory_exhausted();

	add_value_type(&pprof, PROFILE_SAMPLE_TYPE, "contentions", "count");
	add_value_type(&pprof, PROFILE_SAMPLE_TYPE, "delay", "nanoseconds");
	add_value_type(&pprof, PROFILE_PERIOD_TYPE, "contentions", "count");
	add_number(&pprof.out, PROFILE_PERIOD, 1);
	add_number(&pprof.out, PROFILE_DURATION, elapsed_ns);
	if (info->has_wall_clock)
		add_number(&pprof.out, PROFILE_TIME,
			   info->first_time + (uint64_t)info->wall_offset);

	/* The mapping is marked as symbolized, so that pprof does not search for a binary. */
	AUTO_FREE char *title = mem_printf("lockscope-%s", profile_kind_name(kind));
	add_number(&pprof.outer, ANY_ID, ONLY_MAPPING);
	add_number(&pprof.outer, MAPPING_FILE, string_id(&pprof, title));
	add_number(&pprof.outer, MAPPING_HAS_FUNCTIONS, true);
	end_message(&pprof, PROFILE_MAPPING);

	vec_each(entry, &profile->entries)
		add_sample(&pprof, entry);
	add_names(&pprof);
	compress_out(&pprof, Z_FINISH);
	deflateEnd(&pprof.zip);
	vec_free(&pprof.out);
	vec_free(&pprof.outer);
	vec_free(&pprof.inner);
	vec_free(&pprof.is_frame);
	map_free(&pprof.frame_ids);
	interner_destroy(pprof.strings);
}

/* Parses --of. The default is waits, or holds if only those are known. */
static struct error *plan_kind(struct plan *plan, enum profile_kind *kind)
{
	static const char *const askers[] = { "export --of wait", "export --of hold",
					      "export --of holder" };

	for (*kind = PROFILE_WAITS; plan->of && strcmp(plan->of, profile_kind_name(*kind)) != 0;
	     ++*kind)
		if (*kind + 1 == PROFILE_KINDS)
			return error_new("--of: '%s' is not wait, hold or holder", plan->of);
	plan->asker = askers[*kind];
	plan->needs_events = true;
	plan->capabilities |= plan->of ? profile_capabilities(*kind) : HAS_TIME;
	return NULL;
}

typedef MAP(const char) name_map;

static const char *redacted_name(struct redactor *redactor, const char *name, name_map *known,
				 struct arena *arena)
{
	const char *redacted = map_get(known, name, 0);

	if (!redacted) {
		redacted = redact(redactor, name);
		redacted = strcmp(redacted, name) == 0 ? name : arena_strdup(arena, redacted);
		map_put(known, name, 0, redacted);
	}
	return redacted;
}

static void redact_profile(struct redactor *redactor, struct profile *profile, struct arena *arena)
{
	name_map known = { 0 };

	vec_each(entry, &profile->entries) {
		const char *const *frames = entry->frames;
		const char **copy = NULL;

		for (size_t i = 0; i < entry->frame_count; i++) {
			const char *name = redacted_name(redactor, frames[i], &known, arena);

			if (!copy && name != frames[i])
				entry->frames = copy =
					arena_copy(arena, (const void *)frames,
						   entry->frame_count * sizeof(*copy));
			if (copy)
				copy[i] = name;
		}
		entry->lock = redacted_name(redactor, entry->lock, &known, arena);
	}
	map_free(&known);
}

static struct error *write_profile(struct report *report, struct plan *plan, enum profile_kind kind,
				   struct result *result)
{
	CLEANUP(profile_free) struct profile profile = { 0 };
	CLEANUP(arena_free) struct arena arena = { 0 };

	vec_push(&plan->tables, { profile_table(kind), .is_of_one_kind = kind != PROFILE_HOLDERS });
	TRY(query_run(report->inputs, plan, result));

	struct trace *trace = report->inputs->lone->trace;
	if (kind == PROFILE_WAITS && !(trace->capabilities & (HAS_WAITS | HAS_SAMPLE_COUNTS)))
		kind = PROFILE_HOLDS;
	profile_read(&profile, trace, result->tables.items, kind);
	redact_profile(report->print.redactor, &profile, &arena);
	if (!profile.entries.count)
		strlist_add(&trace->warnings, "there is no %s to export",
			    kind == PROFILE_HOLDS ? "hold" : "wait");
	else if (!(trace->capabilities &
		   (kind == PROFILE_HOLDERS ? HAS_HOLDER_STACKS : HAS_STACKS)))
		strlist_add(&trace->warnings,
			    "the recording has no stacks, so thread names are used instead; "
			    "add -g to perf record, or -T to trace-cmd record");
	if (stats_rare(&result->tables.items->total)->inferred_ns)
		strlist_add(&trace->warnings,
			    "the holders of %s of waiting are inferred, not measured",
			    format_ns(stats_rare(&result->tables.items->total)->inferred_ns).text);
	report->before_output(report, false);
	if (report->print.format == FORMAT_PPROF)
		write_pprof(report->stream, trace->info, result->tables.items->coverage.elapsed_ns,
			    kind, &profile);
	else
		write_folded(report->stream, &profile);
	return NULL;
}

struct error *report_export(struct report *report)
{
	CLEANUP(plan_free) struct plan plan = report_plan(report);
	CLEANUP(result_free) struct result result = { 0 };
	enum profile_kind kind = PROFILE_WAITS;

	TRY(plan_kind(&plan, &kind));
	if (report->print.format == FORMAT_CHROME)
		TRY(export_chrome(report, &plan, kind, &result));
	else
		TRY(write_profile(report, &plan, kind, &result));
	/* An export has no heading, so its alerts become warnings. */
	trace_update_warnings(inputs_trace(report->inputs), &result.metadata);
	strlist_add_all(&result.metadata.warnings, &result.metadata.partial);
	strlist_add_all(&result.metadata.warnings, &result.metadata.alerts);
	report_warn(report, &result.metadata.warnings);
	return NULL;
}

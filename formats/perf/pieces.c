/*
 * Reads the files of one `perf record --switch-output` run as one recording. perf does not number
 * them, so they are recognised by their header and ordered by their first record.
 */
#include <sys/stat.h>
#include <time.h>

#include "base/parallel.h"
#include "base/units.h"
#include "formats/input_file.h"
#include "formats/perf/perf.h"

/* What the start of a file tells, before any input is read whole. */
struct candidate {
	const char *path;
	size_t index;  /* among the paths */
	uint64_t run;  /* equal for the pieces of one run; 0 if the file is no piece */
	uint64_t time; /* of its first timed record; 0 if it has none, or they are compressed */
	size_t rank;   /* by name */
};

static uint64_t hash_text(const char *text, uint64_t hash)
{
	return text ? hash_pair(hash_bytes(text, strlen(text)), hash) : hash;
}

/* The kernel numbers events from its boot, so the ids and its own address tell runs apart. */
static uint64_t identify_run(const struct perf *perf)
{
	const struct recording_info *info = &perf->recording->info;
	const uint64_t hash = hash_pair(perf->attrs.lowest_id, info->machine.anchor_address);

	return hash_text(info->command, hash_text(info->machine.hostname, hash)) | 1;
}

static struct error *read_start(struct perf *perf, struct candidate *candidate)
{
	struct recording *recording = perf->recording;

	TRY(perf_read_header(perf, &recording->source));
	/* With --overwrite, each file is a snapshot of its own. */
	if (!perf_switches_output(&perf->run) || perf->is_pipe ||
	    any_attr_has_flag(&perf->attrs, FLAG_WRITE_BACKWARD))
		return NULL;
	TRY(attrs_prepare(&perf->attrs, &recording->tracepoints, &recording->options.probes,
			  perf->swap));

	const struct perf_part *part = perf->parts.items[0];
	struct scanner scanner =
		scanner_over(part->source, part->start, part->end - part->start, perf->swap);
	struct perf_sample sample;
	struct record record;

	while (!candidate->time && perf_scan_record(&scanner, &record)) {
		if (record.type == RECORD_SAMPLE && sample_read(&perf->attrs, record, &sample))
			candidate->time = sample.time;
		else if (record.type != RECORD_SAMPLE && record.type < RECORD_ATTR)
			candidate->time = record_sideband(&perf->attrs, record).time;
		if (record.type == RECORD_MMAP || record.type == RECORD_MMAP2)
			perf_read_sideband(perf, record);
		scanner_skip(&scanner, record_attachment_size(record));
	}
	candidate->run = identify_run(perf);
	return scanner_close(&scanner, NULL);
}

/*
 * A pipe can be read only once. Unpacking a large file twice would slow down all comparisons, so
 * such a file must have a number for an ending, as perf gives it: "perf.data.2026010203040506.zst".
 */
static bool is_worth_examining(const char *path)
{
	enum { LARGE_BYTES = 1 << 20 };
	CLEANUP(source_close) struct byte_source source = { 0 };
	struct stat status;

	if (text_equal(path, "-"))
		return false;
	if (stat(path, &status) != 0)
		return true; /* a member of an archive */
	if (!S_ISREG(status.st_mode))
		return false;
	if (status.st_size < LARGE_BYTES || text_matches("*.[0-9]*", basename(path)))
		return true;

	struct error *error = source_open(path, &source);
	const bool is_plain = !error && !source_is_packed(&source);

	error_free(error);
	return is_plain;
}

/* Errors are dropped: they recur when the file is read as an input. */
static void examine(void *candidates, size_t index, UNUSED unsigned job)
{
	struct candidate *candidate = (struct candidate *)candidates + index;
	const struct recording_options options = { .jobs = 1 };
	CLEANUP(input_file_close) struct input_file *file = NULL;

	if (is_worth_examining(candidate->path))
		error_free(input_file_open(candidate->path, &options, &file));
	if (!file || file->content != CONTENT_PERF)
		return;

	struct recording *recording = recording_create(candidate->path, &options);
	struct perf *perf = recording->state = NEW(struct perf);

	perf->recording = recording;
	recording->container = &perf_container;
	recording->source = file->source;
	error_free(read_start(perf, candidate));
	recording->source = (struct byte_source){ 0 };
	recording_close(recording);
}

static int by_run_and_name(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return a->run != b->run ? compare_u64(a->run, b->run) : strverscmp(a->path, b->path);
}

static int by_time(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return a->time != b->time ? compare_u64(a->time, b->time) : compare_u64(a->rank, b->rank);
}

/* `run` is sorted by name. A piece without a time stays behind the one that is named before it. */
static void join_run(struct candidate *run, size_t count, const char **paths, path_list *later)
{
	for (size_t i = 0; i < count; i++)
		for (size_t other = 0; other < i; other++)
			if (run[i].time && run[i].time == run[other].time)
				return; /* a copy of a piece would double its events */
	for (size_t i = 1; i < count; i++) {
		run[i].rank = i;
		run[i].time = run[i].time ? run[i].time : run[i - 1].time;
	}
	qsort(run, count, sizeof(*run), by_time);
	for (size_t i = 1; i < count; i++) {
		vec_push(&later[run->index], run[i].path);
		paths[run[i].index] = NULL;
	}
}

void recording_join_pieces(const char **paths, size_t count, unsigned jobs, path_list *later)
{
	if (count < 2)
		return;

	AUTO_FREE struct candidate *all = mem_alloc(count, sizeof(*all));
	for (size_t i = 0; i < count; i++)
		all[i] = (struct candidate){ paths[i], .index = i };
	parallel_for(jobs, count, examine, all);
	qsort(all, count, sizeof(*all), by_run_and_name);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && all[end].run == all[first].run)
			end++;
		if (all[first].run)
			join_run(all + first, end - first, paths, later);
	}
}

struct error *perf_open_pieces(struct perf *perf)
{
	struct recording *recording = perf->recording;
	const path_list *paths = &recording->options.later_pieces;

	if (!paths->count)
		return NULL;
	vec_push(&perf->pieces, { .path = recording->info.path });
	vec_each(path, paths) {
		struct input_file *file;

		TRY(input_file_open(*path, &recording->options, &file));
		vec_push(&perf->pieces, { file, .path = *path });
		TRY(perf_read_header(perf, &file->source));
		recording->info.size += file->source.size;
	}
	recording_add_variant(recording,
			      arena_printf(&recording->arena, "%zu pieces", perf->pieces.count));
	return NULL;
}

/* The time of "--switch-output=30s", or 0 if perf switched by size or on a signal. */
static uint64_t switch_period(const struct perf_run *run)
{
	static const char units[] = "smhd";
	static const uint32_t seconds[] = { 1, 60, 60 * 60, 24 * 60 * 60 };
	const char *text = recorder_flag(run, "switch-output");
	uint64_t count = 0;
	const char *rest = text ? scan_whole(text, &count) : NULL;
	const char *unit = rest && *rest ? strchr(units, *rest) : NULL;

	return unit && count < UINT16_MAX ? count * seconds[unit - units] * NS_PER_S : 0;
}

/* perf names a piece NAME.YYYYMMDDhhmmssCC as it closes it. Returns 0 for another name. */
static uint64_t closing_time(const char *path)
{
	uint64_t time = 0, hundredths;

	for (const char *dot = strchr(path, '.'); dot; dot = strchr(dot + 1, '.')) {
		struct tm fields = { 0 };
		const char *rest = strptime(dot + 1, "%Y%m%d%H%M%S", &fields);

		if (rest == dot + 15 && scan_whole(rest, &hundredths) == rest + 2)
			time = (uint64_t)timegm(&fields) * NS_PER_S + hundredths * 10 * NS_PER_MS;
	}
	return time;
}

/* Whether a piece could lie between `before` and `after`, which have only empty pieces between. */
static bool has_room_for_piece(const struct perf_piece *before, const struct perf_piece *after,
			       uint64_t period)
{
	const uint64_t edges = (uint64_t)(after - before);
	const uint64_t silence = after->first_time - min_u64(before->last_time, after->first_time);
	const uint64_t opened = closing_time(before->path), closed = closing_time(after->path);

	if (period)
		return silence / edges >= period &&
		       !(opened && closed > opened && (closed - opened) / (edges + 1) < period);

	/* Without a period, a missing piece would be about as long as its neighbours. */
	return silence / edges > max_u64(before->last_time - before->first_time,
					 after->last_time - after->first_time) /
					 2;
}

void perf_find_missing_pieces(struct perf *perf)
{
	struct recording *recording = perf->recording;
	const struct perf_piece *before = NULL;

	vec_each(piece, &perf->pieces) {
		if (!piece->last_time)
			continue;
		if (before && has_room_for_piece(before, piece, switch_period(&perf->run))) {
			recording->info.missing_stretch = arena_printf(
				&recording->arena,
				"a piece of --switch-output may be missing in a silence of %s",
				format_ns(piece->first_time - before->last_time).text);
			/* An empty piece shows that the silence is real, and waits may span it. */
			if (piece == before + 1)
				vec_push(&recording->info.gaps,
					 { before->last_time, piece->first_time, CPU_UNKNOWN });
		}
		before = piece;
	}
}

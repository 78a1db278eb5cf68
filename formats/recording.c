#include "formats/recording.h"

#include "base/parallel.h"
#include "base/units.h"
#include "formats/container.h"
#include "formats/input_file.h"
#include "formats/stacks/stacks.h"
#include "formats/text/text.h"

void recording_add_contended(struct recording *recording, const struct interner *names)
{
	struct recording_info *info = &recording->info;

	for (uint32_t id = interner_count(names); id; id--)
		vec_push(&info->contended_names,
			 intern_text(info->names, interned_text(names, id))->id);
}

static int compare_names(const void *a, const void *b, void *names)
{
	return strcmp(interned_text(names, *(const uint32_t *)a),
		      interned_text(names, *(const uint32_t *)b));
}

static void pair_probes(struct recording_info *info)
{
	vec_each(returned, &info->types)
		if (returned->kind == EVENT_PROBE_RETURN)
			vec_each(type, &info->types)
				type->probe.has_return |=
					type->probe.function == returned->probe.function;
}

/* Sorts by text, since ids depend on the timing of threads, and drops repeats. */
static void sort_contended_names(struct recording_info *info)
{
	uint32_t *names = info->contended_names.items;
	size_t kept = 0;

	if (!names)
		return;
	qsort_r(names, info->contended_names.count, sizeof(*names), compare_names, info->names);
	vec_each(name, &info->contended_names)
		if (!kept || names[kept - 1] != *name)
			names[kept++] = *name;
	info->contended_names.count = kept;
}

static struct error *index_file(struct recording *recording, struct input_file *file)
{
	struct recording_info *info = &recording->info;

	if (file->content == CONTENT_SUMMARY || file->content == CONTENT_LOCK_STAT)
		return error_new("%s: is %s, and this needs a recording", file->path,
				 file->content == CONTENT_SUMMARY ? "a summary" : "a lock_stat");
	recording->container = file->content == CONTENT_TEXT_TRACE  ? &text_container
			       : file->content == CONTENT_TASK_DUMP ? &task_dump_container
			       : file->content == CONTENT_FOLDED    ? &folded_container
			       : file->content == CONTENT_PERF	    ? &perf_container
								    : &tracedat_container;
	recording->folder = file->in_perf_folder ? info->path : NULL;
	recording->unpacked = file->unpacked;
	file->unpacked = NULL;
	recording->source = file->source;
	file->source = (struct byte_source){ 0 };
	info->size = recording->unpacked->stored_size;
	info->format = recording->container->format;
	if (file->cut_short)
		recording_truncate(recording, "the compressed file is cut short");

	TRY(recording->container->open(recording));
	sort_contended_names(info);
	pair_probes(info);
	vec_each(variant, &recording->unpacked->variants.lines)
		recording_add_variant(recording, *variant);
	strlist_add_all(&info->warnings, &recording->unpacked->warnings);
	unpacked_share(recording->unpacked,
		       recording->folder ? recording->folder : recording->source.path,
		       &info->machine.packed);
	if (recording->formats_from_anchor && info->machine.anchor_address &&
	    recording->formats_from_anchor != info->machine.anchor_address)
		strlist_add(&info->warnings, "--formats-from names a recording of another boot, "
					     "whose tracepoints may be numbered differently");
	/* The text reader has its own warning, with line numbers. */
	if (info->bad_records && file->content != CONTENT_TEXT_TRACE)
		strlist_add(&info->warnings, "skipped %s damaged record%s",
			    format_count(info->bad_records).text, plural(info->bad_records));
	return NULL;
}

struct recording *recording_create(const char *path, const struct recording_options *options)
{
	struct recording *recording = NEW(struct recording);

	recording->options = *options;
	recording->options.jobs = (unsigned)min_u64(max_u64(options->jobs, 1), MAX_JOBS);
	recording->info.path = arena_strdup(&recording->arena, path);
	recording->info.variant = "";
	recording->info.names = interner_create();
	recording->info.stacks = interner_create();
	return recording;
}

struct error *input_file_index(struct input_file *file, const struct recording_options *options,
			       struct recording **out)
{
	struct recording *recording = recording_create(file->path, options);
	struct error *error = index_file(recording, file);

	*out = error ? NULL : recording;
	if (error)
		recording_close(recording);
	return error;
}

struct error *recording_open(const char *path, const struct recording_options *options,
			     struct recording **out)
{
	CLEANUP(input_file_close) struct input_file *file = NULL;

	*out = NULL;
	TRY(input_file_open(path, options, &file));
	return input_file_index(file, options, out);
}

void recording_close(struct recording *recording)
{
	if (!recording)
		return;

	struct recording_info *info = &recording->info;
	if (recording->state)
		recording->container->close(recording->state);
	vec_free(&info->machine.modules);
	vec_free(&info->machine.generated);
	vec_free(&info->machine.objects);
	vec_free(&info->machine.changes);
	vec_free(&info->machine.printed);
	vec_free(&info->types);
	vec_free(&info->task_names);
	vec_free(&info->gaps);
	vec_free(&info->pauses);
	vec_free(&info->cpu_last_times);
	vec_free(&info->contended_names);
	strlist_free(&info->warnings);
	vec_free(&info->cgroups);
	interner_destroy(info->names);
	interner_destroy(info->stacks);
	source_close(&recording->source);
	unpacked_close(recording->unpacked);
	tracepoints_free(&recording->tracepoints);
	vec_free(&recording->chunks);
	vec_free(&recording->untimed);
	arena_free(&recording->arena);
	free(recording);
}

const struct recording_info *recording_info(const struct recording *recording)
{
	return &recording->info;
}

bool recording_user_state(struct recording *recording, uint64_t word, struct user_state *state)
{
	return recording->container->user_state &&
	       recording->container->user_state(recording, word, state);
}

static struct error *read_formats(struct recording *formats_from)
{
	const char *path = formats_from->info.path;

	if (path_is_folder(path) && !path_is_perf_folder(path))
		return tracepoints_read_folder(&formats_from->tracepoints, path);

	CLEANUP(input_file_close) struct input_file *file = NULL;
	TRY(input_file_open(path, &formats_from->options, &file));
	TRY(index_file(formats_from, file));
	return formats_from->tracepoints.all.count
		       ? NULL
		       : error_new("%s: holds no descriptions of tracepoints", path);
}

struct error *recording_add_formats_from(struct recording *recording)
{
	if (!recording->options.formats_from)
		return NULL;

	struct recording_options options = { .jobs = recording->options.jobs };
	struct recording *formats_from =
		recording_create(recording->options.formats_from, &options);
	struct error *error = read_formats(formats_from);

	vec_each(tracepoint, &formats_from->tracepoints.all)
		tracepoints_add(&recording->tracepoints, *tracepoint);
	if (!recording->tracepoints.long_size)
		recording->tracepoints.long_size = formats_from->tracepoints.long_size;
	recording->formats_from_anchor = formats_from->info.machine.anchor_address;
	recording_close(formats_from);
	return error_wrap(error, "--formats-from");
}

void recording_add_variant(struct recording *recording, const char *variant)
{
	const char *before = recording->info.variant;

	if (!strstr(before, variant))
		recording->info.variant = arena_printf(&recording->arena, "%s%s%s", before,
						       *before ? ", " : "", variant);
}

void recording_truncate(struct recording *recording, const char *format, ...)
{
	va_list arguments;

	/* Only the first damage is reported, since later ones follow from it. */
	if (recording->info.truncated)
		return;
	recording->info.truncated = true;
	va_start(arguments, format);
	strlist_add(&recording->info.warnings, "%s",
		    arena_vprintf(&recording->arena, format, arguments));
	va_end(arguments);
}

struct error *recording_changed(const struct recording *recording)
{
	return error_new("%s: the file changed while it was being read", recording->source.path);
}

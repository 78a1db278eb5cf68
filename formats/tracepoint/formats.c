#include "formats/tracepoint/formats.h"

#include <glob.h>
#include <libgen.h>
#include <stdio.h>

#include "base/str.h"
#include "formats/event.h"

const struct tracepoint *tracepoints_find(const struct tracepoints *list, uint64_t id)
{
	return map_get(&list->by_id, id, 0);
}

void tracepoints_add(struct tracepoints *list, const struct tracepoint *tracepoint)
{
	if (tracepoints_find(list, tracepoint->id))
		return;

	struct tracepoint *kept = ARENA_NEW(&list->arena, struct tracepoint);
	*kept = (struct tracepoint){ .system = arena_strdup(&list->arena, tracepoint->system),
				     .name = arena_strdup(&list->arena, tracepoint->name),
				     .id = tracepoint->id,
				     .fields = arena_strdup(&list->arena, tracepoint->fields) };
	vec_push(&list->all, kept);
	map_put(&list->by_id, kept->id, 0, kept);
}

/* A description without a name and an id is left out; its events then count as undescribed. */
static void add_description(struct tracepoints *list, const char *system, struct cursor bytes)
{
	const uint8_t *print = memmem(bytes.data, bytes.size, "\nprint fmt:", 11);
	char *text = mem_copy(bytes.data, print ? (size_t)(print - bytes.data) : bytes.size);
	char name[256], digits[8];

	if (sscanf(text, "name: %255s ID: %7[0-9]", name, digits) == 2) {
		unsigned long id = strtoul(digits, NULL, 10);

		if (id < TYPE_NONE)
			tracepoints_add(list,
					&(struct tracepoint){ system, name, (uint16_t)id, text });
	}
	free(text);
}

struct tracing_preamble tracepoints_read_preamble(struct scanner *scanner)
{
	struct tracing_preamble preamble = { 0 };

	scanner->overrun = !scanner_accept(scanner, "\x17\x08\x44tracing", 10);
	preamble.version = (unsigned)strtoul(scanner_string(scanner), NULL, 10);

	struct cursor sizes = scanner_take(scanner, 2);
	preamble.big_endian = cursor_u8(&sizes);
	preamble.long_size = cursor_u8(&sizes);
	scanner->swap = preamble.big_endian != HOST_IS_BIG_ENDIAN;
	preamble.page_size = scanner_u32(scanner);
	return preamble;
}

static struct cursor take_labelled(struct scanner *scanner, const char *label)
{
	scanner->overrun = !scanner_accept(scanner, label, strlen(label) + 1);
	return scanner_take(scanner, scanner_u64(scanner));
}

/* A page's `commit` word is the one place that gives the size of the kernel's long. */
void tracepoints_read_page_headers(struct tracepoints *list, struct scanner *scanner)
{
	struct cursor page = take_labelled(scanner, "header_page");
	char *text = mem_copy(page.data, page.size);
	const char *commit = strstr(text, " commit;");
	const char *size = commit ? strstr(commit, "size:") : NULL;

	if (size && (text_starts_with(size, "size:4;") || text_starts_with(size, "size:8;")))
		list->long_size = (unsigned)(size[5] - '0');
	free(text);
	take_labelled(scanner, "header_event");
}

void tracepoints_read_system(struct tracepoints *list, struct scanner *scanner, const char *system)
{
	for (uint32_t left = scanner_u32(scanner); left && scanner_ok(scanner); left--)
		add_description(list, system, scanner_take(scanner, scanner_u64(scanner)));
}

void tracepoints_read_systems(struct tracepoints *list, struct scanner *scanner)
{
	for (uint32_t left = scanner_u32(scanner); left && scanner_ok(scanner); left--) {
		char *system = mem_strdup(scanner_string(scanner));

		tracepoints_read_system(list, scanner, system);
		free(system);
	}
}

void tracepoints_read_all(struct tracepoints *list, struct scanner *scanner)
{
	tracepoints_read_page_headers(list, scanner);
	tracepoints_read_system(list, scanner, "ftrace");
	tracepoints_read_systems(list, scanner);
}

/* The path ends in SYSTEM/EVENT/format. */
static struct error *read_format_file(struct tracepoints *list, const char *path)
{
	CLEANUP(source_close) struct byte_source source = { 0 };
	AUTO_FREE char *folders = mem_strdup(path);

	TRY(source_open(path, &source));

	struct scanner scanner = scanner_over(&source, 0, source.size, false);
	add_description(list, basename(dirname(dirname(folders))),
			scanner_take(&scanner, source.size));
	return scanner_close(&scanner, NULL);
}

/* Reads the format files that match the glob `below`, in a folder whose name is no glob. */
static struct error *read_matching(struct tracepoints *list, const char *folder, const char *below)
{
	AUTO_VEC text_buffer pattern = { 0 };
	CLEANUP(globfree) glob_t found = { 0 };

	for (const char *letter = folder; *letter; letter++)
		text_printf(&pattern, "%s%c", strchr("*?[\\", *letter) ? "\\" : "", *letter);
	text_add(&pattern, below);
	if (glob(text_of(&pattern), 0, NULL, &found) == GLOB_NOSPACE)
		memory_exhausted();
	for (size_t i = 0; i < found.gl_pathc; i++)
		TRY(read_format_file(list, found.gl_pathv[i]));
	return NULL;
}

struct error *tracepoints_read_folder(struct tracepoints *list, const char *folder)
{
	TRY(read_matching(list, folder, "/events/*/*/format"));
	TRY(read_matching(list, folder, "/*/*/format"));
	TRY(read_matching(list, folder, "/*/format"));
	return list->all.count ? NULL : error_new("%s: holds no SYSTEM/EVENT/format files", folder);
}

void tracepoints_free(struct tracepoints *list)
{
	vec_free(&list->all);
	map_free(&list->by_id);
	arena_free(&list->arena);
}

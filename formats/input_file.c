#include "formats/input_file.h"

#include <regex.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text_file.h"
#include "formats/lock_stat.h"
#include "formats/stacks/stacks.h"
#include "formats/text/line.h"

enum { MAGIC_BYTES = 4096 };

/* Binary formats, by their first bytes. We cannot read those that have a hint. */
static const struct {
	const char *magic;
	enum content content;
	const char *what, *hint;
} binaries[] = {
	{ "PERFILE2", .content = CONTENT_PERF },
	{ "2ELIFREP", .content = CONTENT_PERF },
	{ "PERFFILE", .content = CONTENT_PERF },
	{ "ELIFFREP", .content = CONTENT_PERF },
	{ "\x17\x08\x44tracing", .content = CONTENT_TRACEDAT },
	{ "7z\xbc\xaf", .what = "a 7z archive", "Run `7z x FILE`, and name the recording in it." },
	{ "\177ELF", .what = "an ELF file, not a recording",
	  "A kernel image goes after --vmlinux, and programs under --symfs." },
};

/* A trace without a single event has only its header. */
#define TRACE_HEADER "^(# tracer: |cpus=[0-9]+$|# captured on)"

/* Texts that we cannot read. The first pattern that matches any line decides. */
static const struct {
	const char *pattern, *what, *hint;
} other_texts[] = {
	{ "<svg |<title>.* \\([0-9,.]+ [a-zA-Z]+, [0-9.]+%\\)", "a picture, such as a flame graph",
	  "Name the folded stacks that it was drawn from, or the perf.data before those." },
	{ "^ *(Name +acquired +)?contended +(total|avg) wait ", "the output of `perf lock`",
	  "Name the perf.data of `perf lock record`. With -b there is none: record with "
	  "`lockscope recipe waits`." },
	{ "^Thread [0-9]+ \\(.*(LWP|process) [0-9]+|^\\[New LWP |^TID [0-9]+:$|^#0 +0x[0-9a-f]+ "
	  "in ",
	  "a list of a program's stacks from gdb or the like, which shows no lock's owner",
	  "While the process is stuck, `lockscope recipe hang PID` collects its mutexes' owners." },
	{ "^PID: [0-9]+ +TASK: ", "the output of `bt` in crash",
	  "Name the output of its command `log`, if the kernel reported hung tasks." },
	{ "^Full thread dump |^goroutine [0-9]+ \\[", "a dump of a Java or Go program's threads",
	  "Its runtime names the locks there. To measure the waits: `lockscope recipe app`." },
	{ "^Attaching [0-9]+ probes?|^@[a-z_]*\\[|Caller +Avg (Spin|Wait|Hold)|^Tracing .*Ctrl-C| "
	  "-> .* : count +distribution",
	  "the output of a BPF tool",
	  "Name its stacks in folded form (offcputime -f, stackcollapse-bpftrace.pl), or record "
	  "with `lockscope recipe waits`." },
	{ "^#? *(Overhead|Children) +[A-Z]|^#? *Samples: [0-9]|^[-+ ]*[0-9]+[.,][0-9]+% "
	  ".*\\[[k.]\\] ",
	  "the text output of `perf report` or `perf top`",
	  "Name the perf.data file that it was made from, the output of `perf script`, or folded "
	  "stacks." },
	{ "(lock|sched|syscalls):[a-z_]+: |(cycles|-clock)[:a-zA-Z]*: ",
	  "the text output of `perf script` without thread ids or times",
	  "Run `perf script` without -F, or with -F +tid,+time." },
	{ "\\[<[0-9a-f]+>\\] .*\\+0x", "a list of call sites, without the lines of their locks",
	  "When you filter /proc/lock_stat, keep the lines that have a colon after the class." },
	{ "^[0-9a-f]{8,16} [a-zA-Z] [a-zA-Z_]", "a list of kernel symbols, not a recording",
	  "It goes after --kallsyms." },
};

/* Searches only the start of the text. */
static bool has_line(struct span text, const char *pattern)
{
	AUTO_FREE char *start = mem_copy(text.at, min_u64(span_size(text), MAGIC_BYTES));
	regex_t compiled;

	if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB) != 0)
		memory_exhausted();

	bool found = regexec(&compiled, start, 0, NULL, 0) == 0;
	regfree(&compiled);
	return found;
}

/* A log's first dump may lie anywhere, so any log is taken for one. */
static struct error *sniff_stacks(const char *path, struct span text, struct span clean,
				  enum content *content)
{
	*content = has_task_dump(text) || is_log(text) ? CONTENT_TASK_DUMP : CONTENT_FOLDED;
	if (*content == CONTENT_TASK_DUMP || is_folded(text))
		return NULL;
	for (size_t i = 0; i < COUNT_OF(other_texts); i++)
		if (has_line(clean, other_texts[i].pattern))
			return error_hint(error_new("%s: is %s", path, other_texts[i].what), "%s",
					  other_texts[i].hint);
	return error_hint(error_at(path, 0, "not a perf.data or trace.dat file"),
			  "Nor is it the text of ftrace, trace-cmd report, perf script or "
			  "/proc/lock_stat, a kernel log or folded stacks.");
}

/* Accepts lines of several hosts. The reader refuses them later, once the format is known. */
static struct error *copy_clean(struct span text, line_test *is_readable, text_buffer *clean)
{
	struct text_margin margin = text_margin_learn(text, is_readable);

	margin.is_readable = NULL;
	text_add_bytes(clean, text.at, span_size(text));
	return text_clean_lines(&margin, clean);
}

static struct error *sniff_text(const char *path, struct span text, enum content *content)
{
	AUTO_VEC text_buffer trace = { 0 }, lock_stat = { 0 };
	const char *carriage_return = span_find(text, "\r");
	enum text_dialect dialect;

	*content = CONTENT_SUMMARY;
	if (span_starts_with(text, "lockscope summary ") || span_find(text, "\nscope source=\""))
		return NULL;
	TRY(copy_clean(text, is_trace_line, &trace));
	*content = CONTENT_TEXT_TRACE;
	if (!text_dialect_of(text_span(&trace), &dialect) &&
	    !has_line(text_span(&trace), TRACE_HEADER)) {
		*content = CONTENT_LOCK_STAT;
		TRY(copy_clean(text, is_lock_stat_line, &lock_stat));
		if (!is_lock_stat(text_span(&lock_stat)))
			TRY(sniff_stacks(path, text, text_span(&trace), content));
	}
	if (carriage_return && carriage_return + 1 < text.end && !span_find(text, "\n"))
		return error_hint(error_new("%s: its lines end in a carriage return alone", path),
				  "Run: tr '\\r' '\\n' < FILE | lockscope -");
	return NULL;
}

/* For a file that we cannot read, the error says what it is and what to run instead. */
static struct error *sniff_content(const struct byte_source *source, enum content *content)
{
	AUTO_VEC text_buffer text = { 0 };

	if (!source->size)
		return error_new("%s: is empty", source->path);
	TRY(source_read_text(source, 0, MAGIC_BYTES, &text));
	for (size_t i = 0; i < COUNT_OF(binaries); i++) {
		if (!span_starts_with(text_span(&text), binaries[i].magic))
			continue;
		*content = binaries[i].content;
		if (!binaries[i].hint)
			return NULL;
		return error_hint(error_new("%s: is %s", source->path, binaries[i].what), "%s",
				  binaries[i].hint);
	}
	TRY(source_read_text(source, MAGIC_BYTES, TEXT_HEADER_BYTES - MAGIC_BYTES, &text));
	TRY(error_wrap(text_file_decode(&text), "%s", source->path));
	return sniff_text(source->path, text_span(&text), content);
}

bool path_is_folder(const char *path)
{
	struct stat status;

	return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool path_is_perf_folder(const char *path)
{
	AUTO_FREE char *header = mem_printf("%s/data", path);

	return access(header, F_OK) == 0;
}

/* Checks a pipe before it is spooled, so that endless garbage cannot fill the disk. */
static struct error *check_content(const struct byte_source *spool)
{
	enum content content;

	return source_is_packed(spool) ? NULL : sniff_content(spool, &content);
}

/* The more a member tells, the higher it ranks. perf keeps its last recording as NAME.old. */
static unsigned rank_member(const struct byte_source *source)
{
	enum { NONE, OLD, SUMS, TEXT_TRACE, RECORDING, HUNG_TASKS };
	enum content content = CONTENT_SUMMARY;
	struct error *error = sniff_content(source, &content);

	if (error) {
		error_free(error);
		return NONE;
	}
	if (text_ends_with(source->path, ".old") || text_ends_with(source->path, ".old/data"))
		return OLD;
	/* The recording beside the listing of `recipe hang` lacks what hung before it began. */
	if (content == CONTENT_TASK_DUMP && text_ends_with(source->path, "/stacks.txt"))
		return HUNG_TASKS;
	if (content == CONTENT_PERF || content == CONTENT_TRACEDAT)
		return RECORDING;
	return content == CONTENT_TEXT_TRACE ? TEXT_TRACE : SUMS;
}

struct utf16_conversion {
	const struct byte_source *source;
	const char *mark; /* the byte order mark */
	uint64_t offset;
};

/* Converts the next piece, prefixed with the byte order mark. Never splits a surrogate pair. */
static struct error *produce_utf8(void *context, byte_list *output, bool *ended)
{
	struct utf16_conversion *state = context;
	const struct byte_source *source = state->source;
	const size_t high_byte_from_end = *state->mark == '\xff' ? 1 : 2;
	AUTO_VEC text_buffer text = { 0 };

	text_add_bytes(&text, state->mark, 2);
	TRY(source_read_text(source, state->offset, PRODUCER_STEP - 2, &text));
	if (text.count == PRODUCER_STEP &&
	    (text.items[text.count - high_byte_from_end] & 0xfc) == 0xd8)
		text.count -= 2;
	state->offset += text.count - 2;
	*ended = state->offset == source->size;
	TRY(error_wrap(text_file_decode(&text), "%s", source->path));
	bytes_append(output, text.items, text.count);
	return NULL;
}

/* A trace is read in chunks, so it cannot be decoded whole as other texts are. */
static struct error *convert_if_utf16(struct input_file *file, unsigned jobs)
{
	struct byte_source spool = { .path = file->source.path };
	AUTO_VEC text_buffer mark = { 0 };

	TRY(source_read_text(&file->source, 0, 2, &mark));
	if (!text_file_is_utf16(mark.items, mark.count))
		return NULL;

	struct utf16_conversion state = { &file->source, mark.items, .offset = 2 };
	struct error *error = source_fill(&spool, jobs, produce_utf8, &state);
	source_close(&file->source);
	file->source = spool;
	return error;
}

/* The file of a folder that `perf record` or `lockscope recipe hang` made, or NULL. */
static char *file_of_folder(const char *folder)
{
	static const char *const names[] = { "data", "stacks.txt", "stacks-after.txt" };

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		char *path = mem_printf("%s/%s", folder, names[i]);

		if (access(path, F_OK) == 0)
			return path;
		free(path);
	}
	return NULL;
}

struct error *input_file_open(const char *path, const struct recording_options *options,
			      struct input_file **out)
{
	CLEANUP(input_file_close) struct input_file *file = NEW(struct input_file);
	const bool is_folder = path_is_folder(path);
	AUTO_FREE char *data = is_folder ? file_of_folder(path) : mem_strdup(path);
	const struct archive_member *member;

	if (!data)
		return error_new("%s: is a folder, and not one that `perf record` made: "
				 "it has no file named 'data'",
				 path);
	file->path = path;
	file->in_folder = is_folder;
	file->in_perf_folder = is_folder && path_is_perf_folder(path);
	TRY(unpacked_open(data, check_content, options, &file->unpacked));
	TRY(unpacked_choose(file->unpacked, data, rank_member, &member));
	file->source = member->source;
	file->cut_short = member->is_cut;
	TRY(sniff_content(&file->source, &file->content));
	if (file->content != CONTENT_PERF && file->content != CONTENT_TRACEDAT &&
	    file->content != CONTENT_SUMMARY)
		TRY(convert_if_utf16(file, options->jobs));
	*out = file;
	file = NULL;
	return NULL;
}

void input_file_close(struct input_file **file)
{
	if (!*file)
		return;
	source_close(&(*file)->source);
	unpacked_close((*file)->unpacked);
	free(*file);
	*file = NULL;
}

char *input_file_beside(const struct input_file *file, const char *name)
{
	const char *own = file->source.path;

	if (!file->unpacked->is_archive && !file->in_folder)
		return NULL;

	char *path = mem_printf("%.*s/%s", (int)(strrchr(own, '/') - own), own, name);
	if (file->in_folder ? access(path, F_OK) == 0 : !!unpacked_find(file->unpacked, path))
		return path;
	free(path);
	return NULL;
}

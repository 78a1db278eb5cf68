/*
 * Writes --output whole or not at all, and replaces a file only if it is earlier output of the same
 * format.
 */
#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <regex.h>
#include <signal.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

#include "base/str.h"
#include "base/text_file.h"
#include "formats/input_file.h"
#include "report/tables/compose.h"

enum { HEAD_BYTES = 1 << 16 };

static bool matches(const char *pattern, const char *text)
{
	regex_t compiled;

	if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0)
		memory_exhausted();

	const bool found = regexec(&compiled, text, 0, NULL, 0) == 0;
	regfree(&compiled);
	return found;
}

/* The first whole lines, without colours and carriage returns, and with commas for -x. */
static bool read_head(const char *path, const struct print_options *kind, text_buffer *head)
{
	const char *separator = kind->format == FORMAT_CSV ? kind->separator : NULL;
	AUTO_VEC text_buffer bytes = { 0 };
	gzFile file = gzopen(path, "rbe");

	if (!file)
		return false;
	vec_extend(&bytes, HEAD_BYTES);

	const int size = gzread(file, bytes.items, HEAD_BYTES);
	const bool is_gzipped = !gzdirect(file);

	gzclose(file);
	if (size <= 0 || is_gzipped != (kind->format == FORMAT_PPROF))
		return false;

	const char *newline = memrchr(bytes.items, '\n', (size_t)size);

	bytes.count = size == HEAD_BYTES && newline && !is_gzipped
			      ? (size_t)(newline + 1 - bytes.items)
			      : (size_t)size;
	error_free(text_file_decode(&bytes));
	for (const char *at = text_of(&bytes); *at; at++) {
		if (text_starts_with(at, "\x1b[") && at[2 + strspn(at + 2, "0123456789;")] == 'm') {
			at = strchr(at, 'm');
		} else if (separator && text_starts_with(at, separator)) {
			vec_push(head, ',');
			at += strlen(separator) - 1;
		} else if (*at != '\r') {
			vec_push(head, *at);
		}
	}
	return is_gzipped || strlen(bytes.items) == bytes.count;
}

/* The text of a trace or a lock_stat can have the shape of rows. */
static bool is_input(const char *path)
{
	CLEANUP(input_file_close) struct input_file *file = NULL;
	struct error *error =
		input_file_open(path, &(struct recording_options){ .jobs = 1 }, &file);

	error_free(error);
	return file != NULL;
}

/* Whether a regular file holds what lockscope writes in this format. */
static bool file_is_output(const char *path, const struct print_options *kind)
{
	const struct signature signature = format_signature(kind->format);
	AUTO_VEC text_buffer head = { 0 };

	if (!read_head(path, kind, &head))
		return false;
	return matches(signature.whole, text_of(&head)) ||
	       (kind->format == FORMAT_CSV && is_header_of_rowset(text_of(&head))) ||
	       (kind->quiet && signature.quiet && matches(signature.quiet, text_of(&head)) &&
		!is_input(path));
}

enum {
	MAX_LINKS = 40, /* the kernel's own limit */
	PERMISSION_BITS = 0777,
};

static struct error *cannot_write(const struct output *output)
{
	return error_from_errno("cannot write %s", output->name);
}

/* The path of `name` in the directory that holds `path`. */
static char *beside(const char *path, const char *name)
{
	const char *slash = strrchr(path, '/');

	return mem_printf("%.*s%s", slash ? (int)(slash - path) + 1 : 0, path, name);
}

/* Unlike realpath(), this follows a link to a file that does not exist yet. */
static char *follow_links(const char *path)
{
	char *followed = mem_strdup(path);

	for (int links = 0; links < MAX_LINKS; links++) {
		char content[PATH_MAX] = "";

		if (readlink(followed, content, sizeof(content) - 1) < 0)
			break;

		char *next = content[0] == '/' ? mem_strdup(content) : beside(followed, content);
		free(followed);
		followed = next;
	}
	return followed;
}

bool output_replaces(const struct output *output, const char *path)
{
	struct stat old, file;

	return output->target && stat(output->target, &old) == 0 && old.st_size &&
	       (text_equal(path, "-") ? fstat(STDIN_FILENO, &file) : stat(path, &file)) == 0 &&
	       old.st_dev == file.st_dev && old.st_ino == file.st_ino;
}

static struct error *spare_other_content(const struct output *output, const char *path)
{
	struct stat old;

	if (stat(path, &old) != 0)
		return NULL;
	if (S_ISBLK(old.st_mode))
		return error_new("%s: is a block device, and the output would overwrite it",
				 output->name);
	if (!S_ISREG(old.st_mode) || !old.st_size || file_is_output(path, &output->kind))
		return NULL;
	return error_hint(error_new("%s: not overwritten, since it is not lockscope's %s output",
				    output->name, format_name(output->kind.format)),
			  "Name another file, or remove this one first.");
}

/* The shell has already opened the file behind a descriptor, so that file must not be replaced. */
static bool names_descriptor(const char *path)
{
	static const char *const names[] = { "/dev/stdout", "/dev/stderr", "/dev/fd/*",
					     "/proc/*/fd/*", NULL };

	return text_matches_any(names, path);
}

static mode_t mode_for_new_file(void)
{
	mode_t mask = umask(0);

	umask(mask);
	return 0666 & ~mask;
}

/* Without O_TMPFILE, falls back to a temporary file that is unlinked at once. */
static FILE *open_unnamed(const char *target)
{
	char *directory = beside(target, "."), *name = beside(target, ".lockscope-XXXXXX");
	int descriptor = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	if (descriptor < 0 && (descriptor = mkostemp(name, O_CLOEXEC)) >= 0)
		unlink(name);
	free(directory);
	free(name);
	return descriptor < 0 ? NULL : fdopen(descriptor, "w");
}

static FILE *open_path(struct output *output, const char *path)
{
	struct stat old;
	bool exists = stat(path, &old) == 0;

	if (!exists && (errno != ENOENT || !*path))
		return NULL;
	if (names_descriptor(path) || (exists && !S_ISREG(old.st_mode)))
		return fopen(path, "ae");
	if (exists && access(path, W_OK) != 0)
		return NULL;
	output->mode = exists ? old.st_mode & PERMISSION_BITS : mode_for_new_file();
	output->target = follow_links(path);
	return open_unnamed(output->target);
}

struct error *output_open(struct output *output, const char *path, FILE *standard,
			  const struct print_options *kind)
{
	*output = (struct output){ .name = path };
	if (!path || text_equal(path, "-")) {
		*output = (struct output){ .stream = standard, .name = "standard output" };
		return NULL;
	}
	output->kind = *kind;
	if (!names_descriptor(path))
		TRY(spare_other_content(output, path));
	output->stream = open_path(output, path);
	output->owns_stream = output->stream != NULL;
	if (output->stream)
		return NULL;

	struct error *error = cannot_write(output);
	output_abandon(output);
	return error;
}

/* copy_to(), give_name() and replace_target() return false with errno set. */
static bool copy_to(int source, const char *name, mode_t mode)
{
	int copy = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	off_t offset = 0;
	ssize_t sent;

	if (copy < 0)
		return false;
	do
		sent = sendfile(copy, source, &offset, INT_MAX);
	while (sent > 0);
	fchmod(copy, mode);
	return close(copy) == 0 && sent == 0;
}

static bool give_name(int descriptor, const char *name, mode_t mode)
{
	char handle[32];

	snprintf(handle, sizeof(handle), "/proc/self/fd/%d", descriptor);
	/* Some file systems have no modes, which is no reason to lose the report. */
	fchmod(descriptor, mode);
	return linkat(AT_FDCWD, handle, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0 ||
	       copy_to(descriptor, name, mode);
}

/* linkat() cannot replace a file, so link under a temporary name and then rename. */
static bool replace_target(const struct output *output)
{
	char leaf[64];
	struct timespec now;
	sigset_t all, before;

	clock_gettime(CLOCK_REALTIME, &now);
	snprintf(leaf, sizeof(leaf), ".lockscope-%d-%ld", (int)getpid(), (long)now.tv_nsec);
	char *name = beside(output->target, leaf);

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	bool replaced = give_name(fileno(output->stream), name, output->mode) &&
			rename(name, output->target) == 0;
	int cause = errno;
	if (!replaced)
		unlink(name);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	free(name);
	errno = cause;
	return replaced;
}

static struct error *finish(const struct output *output)
{
	/* A stream remembers that a write failed, but not why. Another write sets errno again. */
	errno = 0;
	if ((ferror(output->stream) && fputc('\n', output->stream) == EOF) ||
	    fflush(output->stream) != 0)
		return errno == EPIPE ? NULL : cannot_write(output);
	if (ferror(output->stream))
		return error_new("cannot write %s: part of it was refused", output->name);
	if (!output->target)
		return NULL;
	/* The file may have appeared while the inputs were read. */
	TRY(spare_other_content(output, output->target));
	return replace_target(output) ? NULL : cannot_write(output);
}

struct error *output_commit(struct output *output)
{
	struct error *error = finish(output);

	output_abandon(output);
	return error;
}

void output_abandon(struct output *output)
{
	if (output->owns_stream)
		fclose(output->stream);
	free(output->target);
	*output = (struct output){ 0 };
}

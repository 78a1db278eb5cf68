#include "symbols/catalogue/format.h"

#include <stdio.h>
#include <zlib.h>

#define END_MARK "\nend "

const char *const kind_words[] = {
	NULL, "spinlock", "rwlock", "mutex", "rwsem", "semaphore", "percpu-rwsem",
};
const char *const operation_words[] = {
	[OPERATION_READ] = "read",
	[OPERATION_WRITE] = "lock",
	[OPERATION_TRY] = "try",
	[OPERATION_UNLOCK] = "unlock",
};
const char *const storage_words[] = { NULL, "static", "pointer", "both" };

/* A letter for each word after the first: any word, a number, a kind, an operation, a storage. */
static const struct {
	const char *name, *words;
} shapes[] = {
	{ "beside", "ww" }, { "calls", "ww" },	 { "lock", "ws" },    { "member", "wnnn" },
	{ "object", "ww" }, { "site", "wwkow" }, { "takes", "wkow" },
};

static unsigned index_of(const char *const *words, size_t count, const char *word)
{
	for (unsigned i = 1; i < count; i++)
		if (text_equal(words[i], word))
			return i;
	return 0;
}

unsigned operation_of_word(const char *word)
{
	return index_of(operation_words, COUNT_OF(operation_words), word);
}

unsigned storage_of_word(const char *word)
{
	return index_of(storage_words, COUNT_OF(storage_words), word);
}

static size_t word_length(const char *at, const char *end)
{
	size_t length = 0;

	while (at + length < end && at[length] > ' ' && at[length] <= '~')
		length++;
	return length;
}

bool is_record_word(const char *text)
{
	size_t length = strlen(text);

	return length && length <= MAX_WORD_BYTES && word_length(text, text + length) == length;
}

/* Reads a line and steps over it. False if it is not words with one space between them. */
static bool read_record(const char **at, const char *end, struct catalogue_record *record)
{
	for (record->count = 0; record->count < MAX_RECORD_WORDS;) {
		size_t length = word_length(*at, end);

		if (!length || length > MAX_WORD_BYTES || *at + length == end)
			return false;
		memcpy(record->words[record->count], *at, length);
		record->words[record->count++][length] = '\0';
		*at += length + 1;
		if ((*at)[-1] != ' ')
			return (*at)[-1] == '\n';
	}
	return false;
}

static bool read_line_of(const char **at, const char *end, const char *name, size_t words,
			 struct catalogue_record *record)
{
	return read_record(at, end, record) && record->count == words &&
	       text_equal(record->words[0], name);
}

static bool is_number(const char *word)
{
	return strlen(word) <= 9 && !word[strspn(word, "0123456789")];
}

static unsigned long checksum(const char *start, const char *end)
{
	return crc32_z(0, (const Bytef *)start, (size_t)(end - start));
}

struct error *volume_open(const char *text, size_t size, struct volume *volume)
{
	const char *end = volume->end = text + size;
	struct catalogue_record line;

	if (!read_line_of(&text, end, CATALOGUE_MAGIC, 2, &line) || !is_number(line.words[1]))
		return error_hint(error_new("it is not a catalogue, or its first line is damaged"),
				  "'lockscope catalogue' makes one");
	if (strtoul(line.words[1], NULL, 10) != CATALOGUE_VERSION)
		return error_hint(error_new("it is a catalogue of version %s, and this lockscope "
					    "reads version %d",
					    line.words[1], CATALOGUE_VERSION),
				  "use a newer lockscope, or make the catalogue again");
	if (!read_line_of(&text, end, "kernel", 3, &line))
		return error_new("the catalogue is damaged: it does not name its kernel");
	memcpy(volume->release, line.words[1], sizeof(volume->release));
	memcpy(volume->arch, line.words[2], sizeof(volume->arch));
	volume->records = text;
	return NULL;
}

static struct error *read_volume(const char **at, const char *end, struct volume *volume)
{
	const char *start = *at;
	struct catalogue_record line;
	char expected[16];

	TRY(volume_open(start, (size_t)(end - start), volume));
	*at = volume->records;

	const char *mark = memmem(*at - 1, (size_t)(end - *at) + 1, END_MARK, strlen(END_MARK));

	if (mark)
		*at = volume->end = mark + 1;
	if (!mark || !read_line_of(at, end, "end", 2, &line))
		return error_new("the catalogue is damaged: it was cut short");
	snprintf(expected, sizeof(expected), "%08lx", checksum(start, volume->end));
	if (!text_equal(line.words[1], expected))
		return error_new("the catalogue is damaged: its checksum is wrong");
	return NULL;
}

struct error *volumes_split(const char *text, size_t size, volume_list *volumes)
{
	const char *end = text + size;

	do {
		struct volume volume = { .records = text };

		TRY(read_volume(&text, end, &volume));
		vec_push(volumes, volume);
	} while (text < end);
	return NULL;
}

static bool word_fits(char letter, const char *word)
{
	return letter == 'w' || (letter == 'n' && is_number(word)) ||
	       (letter == 'k' && index_of(kind_words, COUNT_OF(kind_words), word)) ||
	       (letter == 'o' && operation_of_word(word)) ||
	       (letter == 's' && storage_of_word(word));
}

static bool has_shape(const struct catalogue_record *record)
{
	for (size_t i = 0; i < COUNT_OF(shapes); i++) {
		bool fits = text_equal(shapes[i].name, record->words[0]) &&
			    record->count == strlen(shapes[i].words) + 1;

		for (size_t word = 1; fits && word < record->count; word++)
			fits = word_fits(shapes[i].words[word - 1], record->words[word]);
		if (fits)
			return true;
	}
	return false;
}

struct error *volume_check(const struct volume *volume)
{
	const char *former = NULL;
	struct catalogue_record record;
	size_t number = 1;

	for (const char *at = volume->records; at < volume->end; number++) {
		const char *line = at;

		if (!read_record(&at, volume->end, &record) || !has_shape(&record))
			return error_new("the catalogue is damaged: record %zu is malformed",
					 number);
		if (former && memcmp(former, line, (size_t)(at - line)) >= 0)
			return error_new("the catalogue is damaged: record %zu is out of order",
					 number);
		former = line;
	}
	return NULL;
}

/* A line that is shorter than the prefix differs from it at its newline, if not before. */
static int compare_with_prefix(const char *line, const char *end, const char *prefix)
{
	return strncmp(line, prefix, min_u64(strlen(prefix), (size_t)(end - line)));
}

struct record_search volume_search(const struct volume *volume, const char *prefix, ...)
{
	struct record_search search = { .end = volume->end };
	const char *low = volume->records, *high = volume->end;
	va_list arguments;

	va_start(arguments, prefix);
	vsnprintf(search.prefix, sizeof(search.prefix), prefix, arguments);
	va_end(arguments);
	while (low < high) {
		const char *line = low + (high - low) / 2;

		while (line > low && line[-1] != '\n')
			line--;
		if (compare_with_prefix(line, volume->end, search.prefix) < 0)
			low = (const char *)memchr(line, '\n', (size_t)(volume->end - line)) + 1;
		else
			high = line;
	}
	search.next = low;
	return search;
}

bool record_next(struct record_search *search)
{
	return compare_with_prefix(search->next, search->end, search->prefix) == 0 &&
	       read_record(&search->next, search->end, &search->record);
}

void volume_write(text_buffer *text, const char *release, const char *arch, struct strlist *records)
{
	const size_t start = text->count;

	text_printf(text, CATALOGUE_MAGIC " %d\nkernel %s %s\n", CATALOGUE_VERSION, release, arch);
	vec_sort(&records->lines, text_compare);
	vec_each(line, &records->lines)
		text_printf(text, "%s\n", *line);
	text_printf(text, "end %08lx\n", checksum(text->items + start, text->items + text->count));
}

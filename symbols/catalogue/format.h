/* The catalogue file: lines of words, sorted so that they can be searched in place. */
#pragma once

#include "symbols/catalogue.h"

#define CATALOGUE_MAGIC "lockscope-catalogue"
/* The word for an unknown name or build id. */
#define CATALOGUE_UNKNOWN "?"

enum { CATALOGUE_VERSION = 1, MAX_WORD_BYTES = 255, MAX_RECORD_WORDS = 6 };

/* The catalogue of one kernel. A file may hold several, one after another. */
struct volume {
	char release[MAX_WORD_BYTES + 1], arch[MAX_WORD_BYTES + 1];
	const char *records, *end; /* whole lines, inside the file's text */
};

typedef VEC(struct volume) volume_list;

struct catalogue_record {
	char words[MAX_RECORD_WORDS][MAX_WORD_BYTES + 1];
	size_t count;
};

/* A cursor over the records that start with a prefix. */
struct record_search {
	const char *next, *end;
	char prefix[3 * (MAX_WORD_BYTES + 1)];
	struct catalogue_record record; /* the latest that record_next() read */
};

/* Finds the volumes of a file, and checks their checksums. Errors do not name the file. */
MUST_CHECK struct error *volumes_split(const char *text, size_t size, volume_list *volumes);
/* Reads which kernel a volume is for, and takes the rest of the text for its records, unchecked. */
MUST_CHECK struct error *volume_open(const char *text, size_t size, struct volume *volume);
/* Checks the form and the order of every record. */
MUST_CHECK struct error *volume_check(const struct volume *volume);

/* `prefix` is whole words, each with a space after it. */
PRINTF_LIKE(2, 3)
struct record_search volume_search(const struct volume *volume, const char *prefix, ...);
bool record_next(struct record_search *search);

/* Sorts the records, and appends them as a volume. */
void volume_write(text_buffer *text, const char *release, const char *arch,
		  struct strlist *records);
/* Whether a text can be a word of a record. */
bool is_record_word(const char *text);

/* The words of the file. KIND_NONE and sets of several operations have none. */
extern const char *const kind_words[], *const operation_words[], *const storage_words[];

/* Both return 0 for an unknown word. */
unsigned operation_of_word(const char *word);
unsigned storage_of_word(const char *word);

/* A built-in catalogue is a zstd frame, after a skippable one that repeats its first two lines. */
struct packed_volume {
	const char *bytes;
	size_t size;
};

/* Steps to the next built-in volume, from a zeroed `packed`. Only release and arch are valid. */
bool builtin_next(struct packed_volume *packed, struct volume *volume);
/* Fills in the records too. They point into the result, which the caller frees. */
NEVER_NULL char *builtin_unpack(struct packed_volume packed, struct volume *volume);

/* What a table can be grouped by. Each key is described once, for --by, help and every format. */
#pragma once

#include "analyzer/model/trace.h"

enum field_kind { FIELD_NAME, FIELD_WORD, FIELD_ID, FIELD_NS, FIELD_STACK };

struct field {
	const char *key;   /* in JSON and CSV */
	const char *title; /* NULL to leave the field out of text, Markdown and HTML */
	enum field_kind kind;
	enum {
		FIELD_IDENTIFIES,
		FIELD_IS_LABEL,	 /* can differ between recordings, so rows are not matched on it */
		FIELD_IS_DETAIL, /* a label that a sentence about the row leaves out */
	} role;
};

enum key_trait {
	KEY_OF_LOCK = 1 << 0,	/* separates a nested wait from the outer one, so both count */
	KEY_OF_HOLDER = 1 << 1, /* waits are split among their holders */
	KEY_TIME = 1 << 2,
	KEY_FILE = 1 << 3,
	KEY_OF_SAMPLES = 1 << 4, /* only for `samples` */
	KEY_PER_BOOT = 1 << 5,	 /* addresses, offsets and ids, which differ between runs */
	KEY_NAME = 1 << 6,	 /* its ids are known only once lock names are inferred */
	KEY_OF_REASON = 1 << 12, /* a key of the holder that does not say who it was */
	KEY_OF_COMM = 1 << 8,	 /* reads only a task's stack, comm, cgroup and context */
};

enum { MAX_KEY_FIELDS = LOCK_FIELDS + 3 };

struct key {
	const char *name, *help;
	struct field fields[MAX_KEY_FIELDS + 1]; /* ends with a NULL key */
	uint32_t traits, capabilities, needs;
	/*
	 * Returns the row's id. For a holder's key, `who` is the holder, or NULL if unknown, and
	 * the interval's first blame is the part to be placed.
	 */
	uint64_t (*id)(struct trace *trace, const struct interval *interval,
		       const struct task_ref *who);
	/* Fills in the fields, with values that live in the arena. */
	void (*describe)(struct trace *trace, uint64_t id, struct arena *arena,
			 struct value *cells);
};

/* Ends with a NULL name. */
extern const struct key keys[];

/* For profiles: the waiter's or the holder's stack_path(), or without one the thread's name. */
extern const struct key path_key, holder_path_key;

enum { MAX_KEYS = 14, MAX_FIELDS = MAX_KEYS * 2 + MAX_KEY_FIELDS + NAME_FIELDS };

struct key_list {
	const struct key *items[MAX_KEYS];
	size_t count;
};

/* The `describe` of a key whose id, in its low 32 bits, is a name of the trace. */
void describe_name(struct trace *trace, uint64_t id, struct arena *arena, struct value *cells);

/* Fills in the fields of the key `lock`. A `class` of 0 means the lock's most frequent class. */
void lock_describe(struct trace *trace, struct lock *lock, uint32_t class, struct arena *arena,
		   struct value cells[MAX_KEY_FIELDS]);

/* Picks from a lock's cells: the catalogue's name, else the label, which may have an offset. */
static inline struct value lock_best_name(const struct value cells[MAX_KEY_FIELDS])
{
	return text_equal(cells[LOCK_FIELDS + 1].text, "catalogue") ? cells[LOCK_FIELDS] : cells[0];
}

/* Returns NULL for an unknown name. */
const struct key *key_find(const char *name);
size_t key_field_count(const struct key *key);
/* Maps outer-caller to caller, outer-holder to holder, and any other key to itself. */
const struct key *key_direct(const struct key *key);
struct key_list key_list_direct(struct key_list list);
/* The reverse, for output that people read. */
struct key_list key_list_outer(struct key_list list);

/* Appends the keys of "class,caller", each at most once. */
MUST_CHECK struct error *key_list_parse(struct key_list *list, const char *names);
/* For constant lists in our own code: aborts on an unknown name. */
struct key_list key_list_of(const char *names);
bool key_list_has(const struct key_list *list, const struct key *key);
bool key_list_equal(const struct key_list *a, const struct key_list *b);
/* The union of each key's bits. */
uint32_t key_list_traits(const struct key_list *list);
uint32_t key_list_capabilities(const struct key_list *list);
uint32_t key_list_needs(const struct key_list *list);

/* How comparisons and gates measure a row, name it in a message, and match it with patterns. */
#pragma once

#include "analyzer/table/rowset.h"

/*
 * False if the measure is unknown for any row, as sleep time is for a lock of unknown type. Rows of
 * locks whose releases are never traced are ignored.
 */
bool every_row_knows(const struct rowset *rowset, const struct measure *measure);

/*
 * A measure of a row, or of the total for NULL. A wait that never ended counts with the length
 * that it had reached, or a deadlock would read as an improvement.
 */
struct value gate_measure(const struct rowset *rowset, const struct row *row,
			  const struct measure *measure);

/* A row's cells on one line, for messages: "do_exit, mutex". NULL `cells` means the total. */
const char *row_label(const struct rowset *rowset, const struct value *cells, struct arena *arena);
const char *cell_label(struct value cell, struct arena *arena);

/* Whether the cell should name a lock, but has only a type and a caller, as in "mutex@do_exit". */
bool cell_is_made_up(const struct field *field, struct value cell);
/* Whether the cell is for a function or a lock that has no name. */
bool cell_lacks_name(const struct field *field, struct value cell);
/* BIT(enum folded_key) of the cells that are folded. Not 0 for a remainder. */
uint32_t folded_keys_of(const struct rowset *table, const struct value *cells);

static inline bool key_names_lock(const struct key *key)
{
	return key->traits & KEY_NAME || text_equal(key->name, "class");
}

/* A pattern of a budget. As with -Y, "rwsem" matches both modes, in any letter case. */
bool cell_matches(const struct key *key, const char *pattern, struct value cell);
bool row_matches_patterns(const struct rowset *table, const struct value *cells,
			  const char *const *patterns);
/* BIT(enum lock_type) that the patterns allow. */
uint32_t types_of_patterns(const struct rowset *table, const char *const *patterns);
/* The sum of the rows that would match with better names. `has_rows`: some row does match. */
struct stats rows_that_may_be(const struct metadata *metadata, const struct rowset *table,
			      const char *const *patterns, bool has_rows);

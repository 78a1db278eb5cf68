/* The guide to well-known locks: what each guards, why it gets contended, and what to try. */
#pragma once

#include "base/compiler.h"

/* `names`, `lockdep` and `callers` are space-separated globs. */
struct guide_entry {
	const char *names;	     /* as the catalogue or a symbol gives them */
	const char *lockdep;	     /* lockdep's names, if they differ; or NULL */
	const char *callers;	     /* to tell apart locks that share a name; or NULL */
	const char *guards, *advice; /* whole sentences, which are also shown separately */
	const char *causes;	     /* follows "Usual causes: " */
	const char *if_hung;	     /* instead of the advice; may be NULL */
	unsigned since;	  /* the oldest kernel that the entry is true of, from LINUX(); or 0 */
	bool is_internal; /* to a runtime or a server, whose users cannot change its holds */
	bool user;	  /* a program's lock */
};

/*
 * NULL without an entry. `caller` is the function that waited most, or NULL. For `kernel` 0, only
 * an entry that holds for all versions is found.
 */
const struct guide_entry *guide_find(const char *name, const char *caller, bool user,
				     unsigned kernel);
/* The advice for the function and system call (or NULL) of most holders, or else waiters. */
const char *guide_advice(const struct guide_entry *entry, bool of_holders, const char *caller,
			 const char *call);
/* Whether a name, or a last member such as "mmap_lock", is that of a well-known kernel lock. */
bool guide_has_kernel_lock(const char *name);
/* Whether the names are equal, or two spellings of one kernel lock. */
bool guide_same_lock(const char *a, const char *b);

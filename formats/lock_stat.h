/* Parses /proc/lock_stat 0.3 and 0.4. Each line stands alone, so grep's output works too. */
#pragma once

#include "base/span.h"

struct lock_stat_times {
	uint64_t count, min_ns, max_ns, total_ns;
};

struct lock_stat_line {
	enum lock_stat_kind {
		LOCK_STAT_VERSION, /* the first line of a dump */
		LOCK_STAT_CLASS,
		LOCK_STAT_SITE,
		LOCK_STAT_RULE,	    /* dashes: under a class, a list of call sites starts */
		LOCK_STAT_NOTE,	    /* the heading, or the dots between classes */
		LOCK_STAT_DISABLED, /* lockdep had turned itself off */
		LOCK_STAT_UNREADABLE,
	} kind;
	struct span class; /* without "-R" or "-W" */
	bool is_read;
	struct lock_stat_times waits, holds; /* a site has only waits.count */
	struct span site;		     /* "function+0x10", or an address */
};

/* `text` has no newline. */
struct lock_stat_line lock_stat_parse(struct span text);
bool is_lock_stat_line(struct span text);
/* Whether a file that starts with this text is a lock_stat. */
bool is_lock_stat(struct span start);

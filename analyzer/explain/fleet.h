/* The cost of each lock in each of several inputs, so that their hosts can be ranked. */
#pragma once

#include "analyzer/model/metadata.h"

struct evidence;

/* Zeroed means empty. */
struct fleet {
	VEC(struct fleet_input) inputs;
	bool lacks_locks; /* a merged summary gave only the total of each of its hosts */
	struct arena arena;
};

struct host_load {
	const char *name;
	uint64_t cost_ns, elapsed_ns;
	bool is_hurt; /* locks matter in one of its inputs, partly through the ranked lock */
};

/* Hosts are compared by waiting per second recorded, since recordings differ in length. */
static inline double host_mean_waiters(const struct host_load *host)
{
	return (double)host->cost_ns / (double)host->elapsed_ns;
}

struct host_ranking {
	VEC(struct host_load) hosts; /* the worst first; empty for a lone input */
	size_t hurt;
	bool is_by_file; /* the inputs are all of one host */
};

/* NULL unless all recordings are of one known host. */
const char *common_host(const struct metadata *metadata);
/* Takes the evidence of one input. An input without times is left out. */
void fleet_add(struct fleet *fleet, const char *path, const struct evidence *input);
void fleet_free(struct fleet *fleet);
/* Ranks by one lock's cost, or for NULL by that of all locks. The names point into the fleet. */
struct host_ranking fleet_rank(const struct fleet *fleet, const char *lock);

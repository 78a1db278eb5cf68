#include "analyzer/explain/findings.h"

struct lock_cost {
	uint64_t name_hash, ns;
	bool hurts;
};

struct fleet_input {
	const char *path;
	const char *host; /* the path, if the input names no host or is a merge of several */
	uint64_t elapsed_ns;
	VEC(struct lock_cost) locks;
};

/* The totals are of no use if one is missing, or if they are not of the selected waits. */
static bool add_merged(struct fleet *fleet, const struct metadata *metadata)
{
	vec_each(info, &metadata->recordings)
		if (!info->has_share || !info->host || !info->duration_ns ||
		    metadata->filters.lines.count)
			return false;
	vec_each(info, &metadata->recordings) {
		const char *host = arena_strdup(&fleet->arena, info->host);
		const double load = waiting_load(info->wait_ns, info->spin_ns, info->duration_ns,
						 (double)info->duration_ns * info->cpus);

		vec_push(&fleet->inputs, { host, host, .elapsed_ns = info->duration_ns });
		vec_push(&vec_last(&fleet->inputs)->locks, { 0, info->wait_ns, load >= 1 });
	}
	fleet->lacks_locks = true;
	return true;
}

const char *common_host(const struct metadata *metadata)
{
	const char *host = metadata->recordings.count ? metadata->recordings.items[0].host : NULL;

	vec_each(info, &metadata->recordings)
		host = text_equal(host, info->host) ? host : NULL;
	return host;
}

void fleet_add(struct fleet *fleet, const char *path, const struct evidence *input)
{
	const struct metadata *metadata = &input->metadata;
	const struct rowset *first = &input->sources.items[0].tables[EVIDENCE_LOCKS];
	const char *host = common_host(metadata);

	if (!cost_is_time(first) || !first->coverage.elapsed_ns)
		return;
	if (!host && metadata->recordings.count > 1 && add_merged(fleet, metadata))
		return;

	struct fleet_input added = {
		arena_strdup(&fleet->arena, path), arena_strdup(&fleet->arena, host ? host : path),
		.elapsed_ns = add_u64(first->coverage.elapsed_ns, input->metadata.account.quiet_ns)
	};
	CLEANUP(findings_free) struct findings alone = { 0 };

	findings_rank(&alone, input);
	vec_each(lock, &alone.list) {
		const bool is_large = lock == alone.list.items ||
				      percent_of(lock->cost, added.elapsed_ns) >= MATTERING_PCT;

		if (cost_is_time(lock->table))
			vec_push(&added.locks,
				 { value_hash(value_text(lock->name)), lock->cost,
				   lock->is_hang || (alone.severity <= LOCKS_MATTER && is_large) });
	}
	vec_push(&fleet->inputs, added);
}

void fleet_free(struct fleet *fleet)
{
	vec_each(input, &fleet->inputs)
		vec_free(&input->locks);
	vec_free(&fleet->inputs);
	arena_free(&fleet->arena);
}

static int by_name(const void *left, const void *right)
{
	return strcmp(((const struct host_load *)left)->name,
		      ((const struct host_load *)right)->name);
}

static int worst_first(const void *left, const void *right)
{
	const double a = host_mean_waiters(left), b = host_mean_waiters(right);

	return a > b ? -1 : a < b ? 1 : by_name(left, right);
}

struct host_ranking fleet_rank(const struct fleet *fleet, const char *lock)
{
	const uint64_t wanted = value_hash(value_text(lock));
	struct host_ranking ranking = { .is_by_file = true };
	AUTO_VEC __typeof__(ranking.hosts) each = { 0 };

	if (fleet->inputs.count < 2 || (lock && fleet->lacks_locks))
		return ranking;
	vec_each(input, &fleet->inputs)
		ranking.is_by_file &= text_equal(input->host, fleet->inputs.items[0].host);
	vec_each(input, &fleet->inputs) {
		struct host_load load = { ranking.is_by_file ? input->path : input->host,
					  .elapsed_ns = input->elapsed_ns };

		vec_each(cost, &input->locks)
			if (!lock || cost->name_hash == wanted) {
				load.cost_ns = add_u64(load.cost_ns, cost->ns);
				load.is_hurt |= cost->hurts;
			}
		vec_push(&each, load);
	}
	vec_sort(&each, by_name);
	vec_each(load, &each) {
		if (load == each.items || by_name(load, load - 1))
			vec_push(&ranking.hosts, { .name = load->name });

		struct host_load *sum = vec_last(&ranking.hosts);
		ranking.hurt += load->is_hurt && !sum->is_hurt;
		sum->is_hurt |= load->is_hurt;
		sum->cost_ns = add_u64(sum->cost_ns, load->cost_ns);
		sum->elapsed_ns = add_u64(sum->elapsed_ns, load->elapsed_ns);
	}
	if (ranking.hosts.count == 1)
		ranking.hosts.count = ranking.hurt = 0;
	vec_sort(&ranking.hosts, worst_first);
	return ranking;
}

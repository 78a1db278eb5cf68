#include "analyzer/summary/comm_loads.h"

enum { SEEN_BITS = 20 };

static struct error *begin(struct sink *sink, struct pass *pass)
{
	CONTAINER_OF(sink, struct comm_loads, sink)->pass = pass;
	return NULL;
}

/* Ids depend on the timing of worker threads, and must not decide what is folded. */
static uint64_t hash_of_name(struct comm_loads *all, uint32_t id)
{
	vec_extend(&all->hashes, (size_t)id + 1);
	if (!all->hashes.items[id])
		all->hashes.items[id] = value_hash(value_text(trace_name(all->pass->trace, id)));
	return all->hashes.items[id];
}

/* Each pair of a comm and a class has a row. Pairs with one hash count once. */
static bool is_new_row(struct comm_loads *all, const struct interval *interval)
{
	const uint32_t class = locks_class(&all->pass->trace->locks, interval);
	const size_t bit = hash_to_bits(
		hash_pair(hash_of_name(all, interval->who.comm), hash_of_name(all, class)),
		SEEN_BITS);
	const bool is_new = !(all->seen[bit / 64] & BIT(bit % 64));

	all->seen[bit / 64] |= BIT(bit % 64);
	return is_new;
}

static void on_interval(struct sink *sink, const struct interval *interval)
{
	struct comm_loads *all = CONTAINER_OF(sink, struct comm_loads, sink);
	const uint64_t inside = span_clip(all->pass->window, interval->start, interval->end);
	struct loads added = { .waits = { 1, inside, interval_length(interval) } };

	if (interval->kind == INTERVAL_HOLD)
		added = (struct loads){ .holds = added.waits };
	else if (interval->kind == INTERVAL_SPIN_SAMPLE)
		added.waits.total_ns = interval->spin_ns;
	else if (interval->kind == INTERVAL_WAIT)
		added.waits.count = max_u64(interval->blame_count, 1); /* a row for each holder */
	vec_extend(&all->by_comm, (size_t)interval->who.comm + 1);

	struct comm_load *own = &all->by_comm.items[interval->who.comm];
	const bool is_new = all->seen && is_new_row(all, interval);

	all->min_rows += is_new;
	*own = (struct comm_load){ interval->who.comm, own->min_rows + is_new,
				   own->hangs || interval->is_hang, loads_sum(own->loads, added) };
}

struct comm_loads comm_loads_sink(bool counts_rows)
{
	return (struct comm_loads){
		.sink = { .begin = begin, .interval = on_interval, .discarded = on_interval },
		.seen = counts_rows ? mem_alloc(BIT(SEEN_BITS) / 64, sizeof(uint64_t)) : NULL
	};
}

void comm_loads_free(struct comm_loads *all)
{
	free(all->seen);
	vec_free(&all->hashes);
	vec_free(&all->by_comm);
}

/* Comm ids depend on the timing of worker threads, so the text breaks a tie. */
static int heaviest_first(const void *left, const void *right, void *trace)
{
	const struct comm_load *a = left, *b = right;
	int order = b->hangs - a->hangs;

	order = order ? order : compare_u64(b->loads.waits.total_ns, a->loads.waits.total_ns);
	order = order ? order : compare_u64(b->loads.holds.total_ns, a->loads.holds.total_ns);
	return order ? order : strcmp(trace_name(trace, a->comm), trace_name(trace, b->comm));
}

void comm_loads_hide_small(struct comm_loads *all, struct trace *trace, size_t rows)
{
	struct comm_load *comms = all->by_comm.items;
	const uint32_t mark = intern_text(trace->locks.names, FOLDED_MARK)->id;
	size_t count = 0;

	vec_extend(&trace->shown_comms, all->by_comm.count);
	vec_each(own, &all->by_comm)
		if (own->comm)
			comms[count++] = *own;
	if (count)
		qsort_r(comms, count, sizeof(*comms), heaviest_first, trace);
	for (size_t i = 0, taken = 0; i < count; taken += comms[i++].min_rows)
		if (taken >= rows)
			trace->shown_comms.items[comms[i].comm] = mark;
}

void comm_loads_note_hidden(const struct comm_loads *all, const struct trace *trace,
			    struct folding *folding)
{
	vec_each(own, &all->by_comm) {
		if (own->comm >= trace->shown_comms.count || !trace->shown_comms.items[own->comm])
			continue;
		folding->keys |= 1U << FOLDED_COMM;
		folding->any[FOLDED_COMM] = loads_max(folding->any[FOLDED_COMM], own->loads);
	}
}

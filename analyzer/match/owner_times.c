#include "analyzer/match/owner_times.h"

#include "base/vec.h"

static struct reader_share *share_of(struct reader_shares *shares, size_t number)
{
	return &shares->all.items[number - 1];
}

/* How many readers a node of the tree covers. */
static size_t run_length(size_t number)
{
	return number & -number;
}

uint32_t reader_shares_join(struct reader_shares *shares, uint64_t from)
{
	const size_t number = shares->all.count + 1;
	uint32_t present = 1;

	if (number == 1)
		shares->round.from = from;
	for (size_t step = 1; step < run_length(number); step *= 2)
		present += share_of(shares, number - step)->present;
	vec_push(&shares->all, { from, shares->each_ns, present, 0 });
	shares->present++;
	return (uint32_t)number;
}

uint32_t reader_shares_split(struct reader_shares *shares, struct time_span time)
{
	const uint64_t ns = time.to - time.from;
	uint64_t odd = ns % shares->present;
	size_t last_odd = 0, step = 1;

	while (step * 2 <= shares->all.count)
		step *= 2;
	for (; odd && step; step /= 2) {
		if (last_odd + step > shares->all.count ||
		    share_of(shares, last_odd + step)->present > odd)
			continue;
		last_odd += step;
		odd -= share_of(shares, last_odd)->present;
		share_of(shares, last_odd)->odd_ns++;
	}
	shares->each_ns += ns / shares->present;
	shares->round.to = time.to;
	return (uint32_t)last_odd;
}

uint64_t reader_shares_leave(struct reader_shares *shares, uint32_t number)
{
	uint64_t ns = shares->each_ns - share_of(shares, number)->each_before;

	shares->present--;
	for (size_t node = number; node <= shares->all.count; node += run_length(node)) {
		ns += share_of(shares, node)->odd_ns;
		share_of(shares, node)->present--;
	}
	return ns;
}

struct credit {
	struct time_span time;
	uint64_t total_before;
};

struct holder_time {
	const struct task_ref *holder;
	bool shared;
	uint64_t total;
	VEC(struct credit) credits;	   /* in time order; never empty */
	struct holder_time *older, *newer; /* of the same mode */
	uint64_t turn;			   /* the sequence number of its last credit */
};

enum { FIRST_PRUNING = 256 };

struct owner_times *owner_times_create(struct matcher *matcher, const struct lock_state *lock)
{
	struct owner_times **list = &matcher->awaited, *owner_times = matcher->unused_owner_times;

	if (owner_times)
		matcher->unused_owner_times = owner_times->next;
	else
		owner_times = ARENA_NEW(&matcher->arena, struct owner_times);
	*owner_times =
		(struct owner_times){ matcher, lock, *list, list, .prune_at = FIRST_PRUNING };
	if (*list)
		(*list)->link = &owner_times->next;
	*list = owner_times;
	return owner_times;
}

static void unlink_account(struct owner_times *owner_times, struct holder_time *account)
{
	*(account->newer ? &account->newer->older : &owner_times->newest[account->shared]) =
		account->older;
	if (account->older)
		account->older->newer = account->newer;
}

static void free_account(struct holder_time *account)
{
	vec_free(&account->credits);
	free(account);
}

void owner_times_destroy(struct owner_times *owner_times)
{
	*owner_times->link = owner_times->next;
	if (owner_times->next)
		owner_times->next->link = owner_times->link;
	vec_free(&owner_times->stalls.stretches);
	map_each(slot, &owner_times->accounts)
		free_account(slot->value);
	map_free(&owner_times->accounts);
	vec_free(&owner_times->readers.all);
	map_free(&owner_times->crowd.indexes);
	vec_free(&owner_times->crowd.caused);
	owner_times->next = owner_times->matcher->unused_owner_times;
	owner_times->matcher->unused_owner_times = owner_times;
}

typedef VEC(uint64_t) time_list;

/* Whether one of the sorted times lies in from..to. */
static bool any_within(const time_list *times, uint64_t from, uint64_t to)
{
	size_t next = from ? COUNT_UP_TO(times, from - 1) : 0;

	return next < times->count && times->items[next] < to;
}

/* Keeps the last credit, and each that is the first to end after a waiter's start. */
static void prune_account(struct holder_time *account, const time_list *starts)
{
	const struct credit *last = vec_last(&account->credits);
	uint64_t previous_end = 0;
	size_t kept = 0;

	vec_each(credit, &account->credits) {
		if (credit == last || any_within(starts, previous_end, credit->time.to))
			account->credits.items[kept++] = *credit;
		previous_end = credit->time.to;
	}
	account->credits.count = kept;
}

static void prune_mode(struct owner_times *owner_times, bool shared, const time_list *starts)
{
	for (struct holder_time *account = owner_times->newest[shared], *older; account;
	     account = older) {
		older = account->older;
		if (any_within(starts, 0, vec_last(&account->credits)->time.to)) {
			prune_account(account, starts);
			owner_times->credit_count += account->credits.count;
			continue;
		}
		map_remove(&owner_times->accounts, account->holder, account->shared);
		unlink_account(owner_times, account);
		free_account(account);
	}
}

static void prune(struct owner_times *owner_times, const struct open_lock_list *waiters)
{
	time_list starts = { 0 }, writers_starts = { 0 };

	for (const struct open_lock *waiter = waiters->first; waiter; waiter = waiter->next) {
		vec_push(&starts, waiter->interval.start);
		if (!waiter->interval.shared)
			vec_push(&writers_starts, waiter->interval.start);
	}
	owner_times->credit_count = 0;
	prune_mode(owner_times, false, &starts);
	prune_mode(owner_times, true, &writers_starts);
	owner_times->prune_at = FIRST_PRUNING + 2 * owner_times->credit_count + starts.count;
	vec_free(&starts);
	vec_free(&writers_starts);
}

void owner_times_credit(struct owner_times *owner_times, const struct task_ref *holder, bool shared,
			struct time_span time, uint64_t ns, const struct open_lock_list *waiters)
{
	struct holder_time *account = map_get(&owner_times->accounts, holder, shared);

	if (account) {
		unlink_account(owner_times, account);
	} else {
		account = NEW(struct holder_time);
		*account = (struct holder_time){ .holder = holder, .shared = shared };
		map_put(&owner_times->accounts, holder, shared, account);
	}
	account->newer = NULL;
	account->older = owner_times->newest[shared];
	if (account->older)
		account->older->newer = account;
	owner_times->newest[shared] = account;
	account->turn = owner_times->turns++;

	vec_push(&account->credits, { time, account->total });
	account->total += ns;
	if (++owner_times->credit_count >= owner_times->prune_at)
		prune(owner_times, waiters);
}

/* The account must have a credit that ends after the wait's start. */
static void add_blame(const struct holder_time *account, const struct interval *wait,
		      blame_list *blames)
{
	const struct credit *first =
		&account->credits.items[COUNT_UP_TO_BY(&account->credits, time.to, wait->start)];
	/* A wait that was noticed late can start inside a reader's share. */
	uint64_t before = min_u64(first->total_before + span_clip(first->time, 0, wait->start),
				  account->total);

	if (first->time.from < wait->end)
		vec_push(blames, { account->holder, .ns = account->total - before });
}

void owner_times_blame(const struct owner_times *owner_times, const struct interval *wait,
		       blame_list *blames)
{
	const struct holder_time *next[] = { owner_times->newest[false],
					     wait->shared ? NULL : owner_times->newest[true] };

	for (;;) {
		bool shared = next[true] && (!next[false] || next[true]->turn > next[false]->turn);
		const struct holder_time *account = next[shared];

		if (!account || vec_last(&account->credits)->time.to <= wait->start)
			return;
		add_blame(account, wait, blames);
		next[shared] = account->older;
	}
}

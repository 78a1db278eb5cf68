/* A program's processes, threads, futex words and locks. */
#include "analyzer/sources/private.h"
#include "symbols/runtimes.h"

/* A scope is a pid with the number of its fork or exec above it, or one of these and a number. */
#define SHARED_SCOPE BIT(63)
#define COMPANION_SCOPE BIT(62)
#define SITE_SCOPE BIT(61)

void user_locks_free(void *state)
{
	struct user_locks *locks = state;

	vec_each(thread, &locks->threads)
		vec_free(&(*thread)->calls);
	vec_free(&locks->threads);
	map_free(&locks->by_task);
	map_free(&locks->words);
	map_free(&locks->by_space);
	map_free(&locks->sites);
	map_free(&locks->processes);
	births_free(&locks->births);
	arena_free(&locks->arena);
}

struct thread *user_thread(struct matcher *matcher, const struct task *task)
{
	struct user_locks *locks = user_locks_of(matcher);
	struct thread *thread = map_get(&locks->by_task, task, 0);

	if (!thread) {
		thread = ARENA_NEW(&locks->arena, struct thread);
		map_put(&locks->by_task, task, 0, thread);
		vec_push(&locks->threads, thread);
	}
	return thread;
}

void births_free(struct births *births)
{
	map_free(&births->by_pid);
	map_free(&births->compat);
}

/* The kernel puts its own pages below 4 GiB only in a 32-bit program, and always maps some. */
static bool shows_compat(const struct machine *machine, const struct space_change *change)
{
	return machine->pointer_size == sizeof(uint64_t) && change->start <= UINT32_MAX &&
	       (text_equal(change->mapping->path, "[vdso]") ||
		text_equal(change->mapping->path, "[sigpage]"));
}

void births_advance(struct births *births, const struct machine *machine, uint64_t now)
{
	for (; births->changes_applied < machine->changes.count; births->changes_applied++) {
		struct space_change *change = &machine->changes.items[births->changes_applied];

		if (change->time > now)
			break;
		if (change->kind != SPACE_MAP)
			map_put(&births->by_pid, change->pid, 0, change);
		if (change->kind == SPACE_MAP
			    ? shows_compat(machine, change)
			    : change->kind == SPACE_FORK &&
				      map_get(&births->compat, change->parent_pid, 0)) {
			map_put(&births->compat, change->pid, 0, change);
			births->saw_compat = true;
		} else if (change->kind != SPACE_MAP && map_get(&births->compat, change->pid, 0)) {
			map_remove(&births->compat, change->pid, 0);
		}
	}
}

bool is_futex_call(struct births *births, const struct trace *trace, const struct event *event)
{
	if (event->abi == ABI_ANY)
		return true;
	births_advance(births, &trace->info->machine, event->time);
	return event->abi == (map_get(&births->compat, event->pid, 0) ? ABI_COMPAT : ABI_NATIVE);
}

static uint64_t process_scope(struct births *births, const struct trace *trace,
			      const struct event *event)
{
	const struct machine *machine = &trace->info->machine;

	births_advance(births, machine, event->time);

	const struct space_change *birth = map_get(&births->by_pid, event->pid, 0);
	return (birth ? (uint64_t)(birth - machine->changes.items + 1) << 32 : 0) | event->pid;
}

/* Shared anonymous memory has an inode too. A mapping without one is shared only by forks. */
static uint64_t file_of(const struct mapping *mapping)
{
	if (mapping->device || mapping->inode)
		return hash_pair(mapping->device, mapping->inode);
	if (mapping->path && !text_matches("/dev/zero*", mapping->path))
		return hash_bytes(mapping->path, strlen(mapping->path));
	return (uintptr_t)mapping;
}

struct word_key word_key_of(struct births *births, const struct trace *trace,
			    const struct event *event, uint32_t space)
{
	const struct mapping *mapping = symbols_mapping(trace->symbols, space, event->address);

	if (!mapping || !mapping->shared)
		return (struct word_key){ event->address, process_scope(births, trace, event) };
	return (struct word_key){ event->address - mapping->start + mapping->file_offset,
				  SHARED_SCOPE | file_of(mapping) };
}

struct user_word *user_word_get(struct matcher *matcher, const struct event *event)
{
	enum { MAX_CACHED = 1 << 16 };
	struct user_locks *locks = user_locks_of(matcher);
	uint32_t space = symbols_space(matcher->trace->symbols, event->pid, event->time);
	uint64_t viewer = (uint64_t)space << 32 | event->pid;
	struct user_word *word = map_get(&locks->by_space, event->address, viewer);

	if (word)
		return word;
	/* Each mmap() makes a new space, and the slots of older spaces are never used again. */
	if (locks->by_space.count == MAX_CACHED)
		map_free(&locks->by_space);

	const struct word_key key = word_key_of(&locks->births, matcher->trace, event, space);

	word = map_get(&locks->words, key.place, key.scope);
	if (!word) {
		word = ARENA_NEW(&locks->arena, struct user_word);
		*word = (struct user_word){ .key = key, .address = event->address, .space = space };
		map_put(&locks->words, key.place, key.scope, word);
	}
	map_put(&locks->by_space, event->address, viewer, word);
	return word;
}

static struct lock *add(struct matcher *matcher, uint64_t address, uint64_t scope, uint32_t space)
{
	struct lock *lock = locks_get(&matcher->trace->locks, address, scope, 0);

	lock->user = true;
	lock->space = space;
	return lock;
}

struct lock *user_word_lock(struct matcher *matcher, struct user_word *word)
{
	if (word->own)
		return word->own;

	uint64_t scope = word->key.scope & SHARED_SCOPE
				 ? SHARED_SCOPE | user_locks_of(matcher)->shared_count++
				 : word->key.scope;
	return word->own = add(matcher, word->address, scope, word->space);
}

const struct mapping *user_word_mapping(struct matcher *matcher, const struct user_word *word)
{
	return symbols_mapping(matcher->trace->symbols, word->space, word->address);
}

bool user_word_is_in_gil(struct matcher *matcher, struct user_word *word)
{
	if (word->in_gil == ANSWER_PENDING) {
		struct data_name data =
			symbols_user_data(matcher->trace->symbols, word->space, word->address);

		word->in_gil = runtimes_keep_gil_in(data.symbol) ? ANSWER_YES : ANSWER_NO;
	}
	return word->in_gil == ANSWER_YES;
}

struct lock *user_lock_companion(struct matcher *matcher, const struct lock *mutex)
{
	return add(matcher, mutex->address, COMPANION_SCOPE | mutex->id, mutex->space);
}

/* The lock has its first word's address, but no space, so that no variable there names it. */
static struct lock *lock_of_many_words(struct matcher *matcher, const struct user_word *word,
				       const void *site)
{
	struct user_locks *locks = user_locks_of(matcher);
	struct lock *lock = map_get(&locks->sites, site, word->key.scope);

	if (!lock) {
		lock = add(matcher, word->address, SITE_SCOPE | locks->sites.count, 0);
		map_put(&locks->sites, site, word->key.scope, lock);
	}
	return lock;
}

struct lock *user_lock_of_site(struct matcher *matcher, const struct user_word *word,
			       const struct stack *stack)
{
	const void *site = stack->rule;

	if (stack->caller_name)
		site = stack->frames[stack->caller];
	return lock_of_many_words(matcher, word, site);
}

struct lock *user_lock_named(struct matcher *matcher, const struct user_word *word,
			     const char *name)
{
	struct lock *lock = lock_of_many_words(matcher, word, name);

	if (!lock->class)
		lock->class = intern_text(matcher->trace->info->names, name)->id;
	lock->looked_up = true;
	return lock;
}

void user_process_count_call(struct matcher *matcher, struct thread *thread,
			     const struct event *event)
{
	struct user_locks *locks = user_locks_of(matcher);
	const uint64_t scope = process_scope(&locks->births, matcher->trace, event);
	const uint32_t comm = tasks_current(&matcher->trace->tasks, event)->comm;
	struct user_process *process = map_get(&locks->processes, scope, 0);

	if (!process) {
		process = ARENA_NEW(&locks->arena, struct user_process);
		process->pid = event->pid;
		map_put(&locks->processes, scope, 0, process);
	}
	process->futex_calls++;
	process->last_call_at = event->time;
	if (comm != thread->checked_comm)
		process->named_runtimes |= runtimes_with_thread(trace_name(matcher->trace, comm));
	thread->checked_comm = comm;
	thread->process = process;
}

void user_word_expect_sharing(struct matcher *matcher, const struct user_word *word,
			      const struct event *event)
{
	uint32_t *first = &user_locks_of(matcher)->first_sharer;

	if (*first == event->pid || user_word_mapping(matcher, word))
		return;
	if (!*first)
		*first = event->pid;
	else
		strlist_add(
			&matcher->trace->warnings,
			"it does not show which memory is shared, so a lock that processes share "
			"counts as one in each; add -d to perf record");
}

/*
 * Finds the locks that a call on a stack may take. The available volumes are ranked by how well
 * they fit the recorded kernel, and the best that knows the function answers.
 */
#include "base/intern.h"
#include "base/text_file.h"
#include "symbols/catalogue/format.h"
#include "symbols/resolver.h"

/* The best comes first. */
enum fit {
	FIT_OWN_BUILD,	  /* the user's, with the kernel's build id */
	FIT_OWN_FLAVOUR,  /* the user's, of the same series, architecture and configuration */
	FIT_FLAVOUR,	  /* built in, of the same series, architecture and configuration */
	FIT_OWN_SERIES,	  /* the user's, of the same series or of none */
	FIT_SERIES,	  /* as 6.1.0 and 6.1.90 */
	FIT_NEXT_SERIES,  /* the nearest before it and after it */
	FIT_FAR_NEWER,	  /* the nearest, but too new to give more than candidates */
	FIT_OTHER_SERIES, /* all, if the recording does not name its kernel */
	FITS,
};

struct ranked_volume {
	struct volume volume;
	struct packed_volume packed; /* of a built-in one */
	bool is_users;
	enum fit fit;
	size_t callers_known; /* how many of the recording's callers it lists */
};

struct catalogue {
	struct symbols *symbols;
	const struct machine *machine;
	VEC(struct ranked_volume) volumes;
	VEC(char *) texts;
	unsigned series; /* of the recorded kernel, once ranked: 6012 for 6.12; 0 if unknown */
	bool is_ranked;
	size_t most_callers_known; /* by one built-in volume */
	struct interner *names;
	MAP(struct catalogue_lock) locks; /* by interned name */
	uint16_t *functions; /* hashes of the recorded kernel's, in FUNCTION_SLOTS; or NULL */
	struct arena arena;
};

enum { MAX_FILE_BYTES = 1 << 30 };

/* Ten releases before the oldest built-in catalogue. */
enum { OLDEST_NAMED_SERIES = 5000 };

static struct error *add_users_file(struct catalogue *catalogue, const char *path)
{
	AUTO_VEC text_buffer text = { 0 };
	AUTO_VEC volume_list volumes = { 0 };

	TRY(text_file_read(path, MAX_FILE_BYTES, &text));
	TRY(volumes_split(text_of(&text), text.count, &volumes));
	vec_each(volume, &volumes)
		TRY(volume_check(volume));
	vec_each(volume, &volumes)
		vec_push(&catalogue->volumes, (struct ranked_volume){ *volume, .is_users = true });
	vec_push(&catalogue->texts, text.items);
	text.items = NULL;
	return NULL;
}

/* Whether the volume was made from this build of "kernel" or of a module. */
static bool volume_has_build(const struct volume *volume, const char *object,
			     const struct build_id *id)
{
	CLEANUP(arena_free) struct arena arena = { 0 };
	struct record_search search = volume_search(volume, "object %s ", object);

	while (id->size && record_next(&search))
		if (text_equal(search.record.words[2], build_id_text(&arena, id)))
			return true;
	return false;
}

/* 6012 for "6.12.9-amd64"; 0 if that is no release. */
static unsigned series_of(const char *release)
{
	char *end;
	const unsigned long major = strtoul(release ? release : "", &end, 10);

	return *end == '.' ? (unsigned)(major * 1000 + strtoul(end + 1, NULL, 10)) : 0;
}

/* Releases that differ only in their numbers come from one distribution and configuration. */
static bool same_flavour(const char *a, const char *b)
{
	for (;; a++, b++) {
		a += strspn(a, "0123456789");
		b += strspn(b, "0123456789");
		if (*a != *b || !*a)
			return *a == *b;
	}
}

static bool has_series_between(const struct catalogue *catalogue, unsigned a, unsigned b)
{
	vec_each(ranked, &catalogue->volumes) {
		const unsigned series = series_of(ranked->volume.release);

		if (!ranked->is_users && series > min_u64(a, b) && series < max_u64(a, b))
			return true;
	}
	return false;
}

static enum fit fit_of(const struct catalogue *catalogue, const struct ranked_volume *ranked)
{
	const struct machine *machine = catalogue->machine;
	const struct volume *volume = &ranked->volume;
	const unsigned recorded = catalogue->series, own = series_of(volume->release);

	if (ranked->is_users && volume_has_build(volume, "kernel", &machine->kernel_build_id))
		return FIT_OWN_BUILD;
	if (!recorded || !own)
		return ranked->is_users ? FIT_OWN_SERIES : FIT_OTHER_SERIES;
	if (has_series_between(catalogue, own, recorded))
		return FIT_OTHER_SERIES;
	if (own != recorded)
		return recorded < OLDEST_NAMED_SERIES && own >= OLDEST_NAMED_SERIES
			       ? FIT_FAR_NEWER
			       : FIT_NEXT_SERIES;
	if (text_equal(machine->arch, volume->arch) &&
	    same_flavour(machine->release, volume->release))
		return ranked->is_users ? FIT_OWN_FLAVOUR : FIT_FLAVOUR;
	return ranked->is_users ? FIT_OWN_SERIES : FIT_SERIES;
}

/* Where a series is built in for several architectures, x86-64 serves all the others. */
static bool is_surpassed(const struct catalogue *catalogue, const struct ranked_volume *ranked)
{
	const char *recorded = catalogue->machine->arch, *arch = ranked->volume.arch;

	vec_each(other, &catalogue->volumes) {
		if (other->is_users || other == ranked)
			continue;
		if (other->fit < ranked->fit)
			return true;
		if (series_of(other->volume.release) == series_of(ranked->volume.release) &&
		    !text_equal(arch, recorded) &&
		    (text_equal(other->volume.arch, recorded) ||
		     text_equal(other->volume.arch, "x86_64")))
			return true;
	}
	return false;
}

/* A distant kernel knows few functions that a nearer one lacks, and costs time to unpack. */
static void keep_useful(struct catalogue *catalogue)
{
	__typeof__(catalogue->volumes) kept = { 0 };

	vec_each(ranked, &catalogue->volumes)
		if (ranked->is_users || !is_surpassed(catalogue, ranked))
			vec_push(&kept, *ranked);
	vec_free(&catalogue->volumes);
	catalogue->volumes = kept;
}

/* The first call adds the built-in volumes that fit, and sets every `fit`. */
static void rank_volumes(struct catalogue *catalogue)
{
	if (catalogue->is_ranked)
		return;
	catalogue->is_ranked = true;
	catalogue->series = series_of(catalogue->machine->release);
	for (struct ranked_volume next = { 0 }; builtin_next(&next.packed, &next.volume);)
		vec_push(&catalogue->volumes, next);
	vec_each(ranked, &catalogue->volumes)
		ranked->fit = fit_of(catalogue, ranked);
	keep_useful(catalogue);
	vec_each(ranked, &catalogue->volumes)
		if (!ranked->is_users)
			vec_push(&catalogue->texts,
				 builtin_unpack(ranked->packed, &ranked->volume));
}

enum { MAX_INLINED_CALLS = 3, MAX_INLINED_FUNCTIONS = 200, FUNCTION_SLOTS = 1 << 19 };

struct lookup {
	struct catalogue *catalogue;
	struct lock_call call;
	struct candidates *found;
	enum fit fit; /* of the volumes that are being asked */
	unsigned functions_read;
	bool is_answered;
};

/* The next four lists correct the catalogues. They are model-labelled from the kernel's source. */

/* Often contended locks that the nearest catalogues lack, as when a function was short-lived. */
static const struct {
	const char *function;
	enum lock_kind kind;
	const char *name;
} additions[] = {
	{ "lock_page_lruvec*", KIND_SPINLOCK, "lruvec.lru_lock" },
	{ "relock_page_lruvec*", KIND_SPINLOCK, "lruvec.lru_lock" },
	{ "__pte_offset_map_lock", KIND_SPINLOCK, "page.ptl" },
	{ "do_user_addr_fault", KIND_RWSEM, "mm_struct.mmap_lock" },
};

/* The locks that most hangs are about in kernels too old for any catalogue. */
#define IN(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define TAKE_INODE_LOCK                                                                            \
	"path_openat", "do_last", "lookup_slow", "filename_create", "do_unlinkat", "vfs_unlink",   \
		"do_rmdir", "vfs_rmdir", "vfs_link", "do_truncate", "iterate_dir"
static const struct {
	const char *const *functions;
	enum lock_kind kind;
	const char *name;
	unsigned since, until; /* the first series with the lock, and the first without; or 0 */
} old_locks[] = {
	/* These kernels call it mmap_sem. Budgets and the guide know one name for all releases. */
	{ IN("__do_page_fault", "do_page_fault", "vm_mmap_pgoff", "vm_munmap", "do_mprotect_pkey",
	     "[Ss]y[Ss]_mprotect", "[Ss]y[Ss]_brk", "[Ss]y[Ss]_madvise", "__access_remote_vm",
	     "proc_pid_cmdline_read"),
	  KIND_RWSEM, .name = "mm_struct.mmap_lock" },
	{ IN(TAKE_INODE_LOCK, "kern_path_create", "vfs_readdir", "generic_file_aio_write"),
	  KIND_MUTEX, "inode.i_mutex", .until = 4007 },
	{ IN(TAKE_INODE_LOCK), KIND_RWSEM, "inode.i_rwsem", .since = 4007 },
	{ IN("rtnl_lock"), KIND_MUTEX, .name = "rtnl_mutex" },
	{ IN("xfs_buf_lock"), KIND_SEMAPHORE, .name = "xfs_buf.b_sema" },
};

/* Locks that a wait in the function cannot be for. VARIANT_OTHER matches every call. */
static const struct {
	const char *function;
	enum lock_variant variant;
	const char *name;
} exclusions[] = {
	{ "try_to_wake_up", VARIANT_IRQSAVE, "rq.__lock" },
	{ "try_to_wake_up", VARIANT_PLAIN, "task_struct.pi_lock" },
	/* Rarely contended: taken under the run queue's lock, or on the running task. */
	{ "try_to_wake_up", VARIANT_OTHER, "task_struct.blocked_lock" },
	{ "__schedule", VARIANT_OTHER, "task_struct.blocked_lock" },
};

/* Locks that moved between two catalogues, and the series from which the new name holds. */
static const struct {
	const char *before, *after;
	unsigned since;
} moves[] = {
	{ "pglist_data.lru_lock", "lruvec.lru_lock", 5011 },
	{ "block_device.bd_mutex", "gendisk.open_mutex", 5014 },
	{ "tty_struct.ctrl_lock", "tty_struct.ctrl.lock", 5014 },
	{ "tty_struct.flow_lock", "tty_struct.flow.lock", 5014 },
	{ "ext4_inode_info.i_mmap_sem", "address_space.invalidate_lock", 5015 },
	{ "fuse_inode.i_mmap_sem", "address_space.invalidate_lock", 5015 },
	{ "list_lru_node.lock", "list_lru_one.lock", 6013 },
};

struct catalogue *catalogue_create(struct symbols *symbols)
{
	struct catalogue *catalogue = NEW(struct catalogue);

	catalogue->symbols = symbols;
	catalogue->machine = symbols->search.machine;
	catalogue->names = interner_create();
	return catalogue;
}

void catalogue_destroy(struct catalogue *catalogue)
{
	if (!catalogue)
		return;
	vec_each(text, &catalogue->texts)
		free(*text);
	vec_free(&catalogue->texts);
	vec_free(&catalogue->volumes);
	interner_destroy(catalogue->names);
	map_free(&catalogue->locks);
	free(catalogue->functions);
	arena_free(&catalogue->arena);
	free(catalogue);
}

struct error *catalogue_add_file(struct catalogue *catalogue, const char *path)
{
	return error_wrap(add_users_file(catalogue, path), "%s", path);
}

static void read_lock(const struct ranked_volume *ranked, struct catalogue_lock *lock)
{
	struct record_search search = volume_search(&ranked->volume, "lock %s ", lock->name);

	if (record_next(&search))
		lock->storage |= (uint8_t)storage_of_word(search.record.words[2]);
	if (ranked->fit > FIT_FLAVOUR || lock->size)
		return;
	search = volume_search(&ranked->volume, "member %s ", lock->name);
	if (!record_next(&search))
		return;
	lock->offset = (uint32_t)strtoul(search.record.words[2], NULL, 10);
	lock->size = (uint32_t)strtoul(search.record.words[3], NULL, 10);
	lock->alignment = (uint32_t)strtoul(search.record.words[4], NULL, 10);
}

static const struct catalogue_lock *lock_named(struct catalogue *catalogue, const char *text)
{
	const char *name = intern_text(catalogue->names, text)->bytes;
	struct catalogue_lock *lock = map_get(&catalogue->locks, name, 0);

	if (lock)
		return lock;
	lock = ARENA_NEW(&catalogue->arena, struct catalogue_lock);
	lock->name = name;
	vec_each(ranked, &catalogue->volumes)
		read_lock(ranked, lock);
	map_put(&catalogue->locks, name, 0, lock);
	return lock;
}

static void add_candidate(struct lookup *lookup, const char *name)
{
	lookup->is_answered = true;
	if (text_equal(name, CATALOGUE_UNKNOWN) || lookup->found->locks.count == MAX_CANDIDATES) {
		lookup->found->incomplete = true;
		return;
	}

	const struct catalogue_lock *lock = lock_named(lookup->catalogue, name);

	vec_each(known, &lookup->found->locks)
		if (*known == lock)
			return;
	vec_push(&lookup->found->locks, lock);
}

/* The name that a lock of the catalogue has in the recorded kernel; NULL if it is excluded. */
static const char *corrected(const struct lookup *lookup, const char *name)
{
	const struct lock_call call = lookup->call;

	for (size_t i = 0; i < COUNT_OF(exclusions); i++)
		if ((!exclusions[i].variant || exclusions[i].variant == call.variant) &&
		    text_equal(exclusions[i].function, call.frame->function) &&
		    text_equal(exclusions[i].name, name))
			return NULL;
	for (size_t i = 0; i < COUNT_OF(moves) && lookup->fit == FIT_NEXT_SERIES; i++)
		if (lookup->catalogue->series >= moves[i].since &&
		    text_equal(name, moves[i].before))
			return moves[i].after;
	return name;
}

/* `site` and `takes` records both end in an operation and a name. Sites need no correction. */
static void add_records(struct lookup *lookup, struct record_search search)
{
	for (const struct catalogue_record *record = &search.record; record_next(&search);) {
		const char *name = record->words[record->count - 1];

		if (!text_equal(record->words[0], "site"))
			name = corrected(lookup, name);
		if (name &&
		    operation_of_word(record->words[record->count - 2]) & lookup->call.operations)
			add_candidate(lookup, name);
	}
}

/* The slot that holds the hash of a symbol's function, or the free one for it. */
static uint16_t *function_slot(uint16_t *slots, const char *symbol, uint16_t *check)
{
	const uint64_t hash = hash_bytes(symbol, (size_t)(strchrnul(symbol, '.') - symbol));
	size_t at = hash % FUNCTION_SLOTS;

	*check = (uint16_t)(hash >> 32) | 1;
	while (slots[at] && slots[at] != *check)
		at = (at + 1) % FUNCTION_SLOTS;
	return &slots[at];
}

static void index_functions(uint16_t *slots, const symbol_table *table, size_t *room)
{
	uint16_t check;

	vec_each(symbol, table) {
		if (symbol->kind != SYMBOL_CODE || !*room)
			continue;

		uint16_t *slot = function_slot(slots, symbol->name, &check);

		*room -= !*slot;
		*slot = check;
	}
}

static bool is_out_of_line(struct catalogue *catalogue, const char *function)
{
	struct kernel *kernel = &catalogue->symbols->kernel;
	size_t room = FUNCTION_SLOTS - FUNCTION_SLOTS / 4;
	uint16_t check;

	/* Text may come without symbols. Then the catalogue's own build is the best guess. */
	if (!kernel_has_symbols(kernel))
		return true;
	if (!catalogue->functions) {
		catalogue->functions = mem_alloc(FUNCTION_SLOTS, sizeof(*catalogue->functions));
		index_functions(catalogue->functions, kernel->names.table, &room);
		index_functions(catalogue->functions, &kernel->modules.symbols, &room);
	}
	return *function_slot(catalogue->functions, function, &check);
}

static void ask_takes(struct lookup *lookup, const struct volume *volume, const char *function)
{
	add_records(lookup,
		    volume_search(volume, "takes %s %s ", function, kind_words[lookup->call.kind]));
}

/*
 * A callee that the recorded kernel has no symbol for was inlined, with its locks. A global one
 * in the same file keeps its symbol even so, and always counts.
 */
static void ask_function(struct lookup *lookup, const struct volume *volume, const char *function,
			 int depth)
{
	struct record_search search = volume_search(volume, "beside %s ", function);

	ask_takes(lookup, volume, function);
	while (depth && record_next(&search))
		ask_takes(lookup, volume, search.record.words[2]);
	search = volume_search(volume, "calls %s ", function);
	while (depth && record_next(&search)) {
		if (is_out_of_line(lookup->catalogue, search.record.words[2]))
			continue;
		if (++lookup->functions_read > MAX_INLINED_FUNCTIONS) {
			lookup->found->incomplete = true;
			return;
		}
		ask_function(lookup, volume, search.record.words[2], depth - 1);
	}
}

static const struct build_id *build_of(const struct catalogue *catalogue, const char *object)
{
	vec_each(module, &catalogue->symbols->kernel.modules.all)
		if (text_equal((*module)->object.name, object))
			return &(*module)->object.build_id;
	return &catalogue->machine->kernel_build_id;
}

static void ask_site(struct lookup *lookup, const struct volume *volume)
{
	const struct frame *frame = lookup->call.frame;

	if (frame->object &&
	    volume_has_build(volume, frame->object, build_of(lookup->catalogue, frame->object)))
		add_records(lookup, volume_search(volume, "site %s %s %s ", frame->object,
						  frame->site, kind_words[lookup->call.kind]));
}

static void ask_additions(struct lookup *lookup)
{
	const struct lock_call call = lookup->call;
	const unsigned series = lookup->catalogue->series;

	for (size_t i = 0; i < COUNT_OF(additions) && call.operations & OPERATION_LOCK; i++)
		if (additions[i].kind == call.kind &&
		    text_matches(additions[i].function, call.frame->function))
			add_candidate(lookup, additions[i].name);
	/* Without a release, a call on a stack must show that the function takes this kind. */
	if (!(call.operations & OPERATION_LOCK) ||
	    (series ? series >= OLDEST_NAMED_SERIES : !call.frame->site))
		return;
	for (size_t i = 0; i < COUNT_OF(old_locks); i++) {
		/* A lock of another release still answers, or a newer catalogue would offer it. */
		const bool exists = (!series || series >= old_locks[i].since) &&
				    (!old_locks[i].until || series < old_locks[i].until);

		if (old_locks[i].kind == call.kind &&
		    text_matches_any(old_locks[i].functions, call.frame->function))
			add_candidate(lookup, exists ? old_locks[i].name : CATALOGUE_UNKNOWN);
	}
}

/* A callee keeps its symbol if only some of its calls were inlined. */
static void ask_callees(struct lookup *lookup, const struct volume *volume)
{
	struct record_search search =
		volume_search(volume, "calls %s ", lookup->call.frame->function);

	while (record_next(&search))
		ask_takes(lookup, volume, search.record.words[2]);
}

static bool is_asked(const struct lookup *lookup, const struct ranked_volume *ranked)
{
	return ranked->fit == lookup->fit &&
	       (ranked->is_users || ranked->callers_known == lookup->catalogue->most_callers_known);
}

static void ask_volumes(struct lookup *lookup)
{
	const struct frame *frame = lookup->call.frame;
	const struct catalogue *catalogue = lookup->catalogue;
	const bool same_flavour = lookup->fit <= FIT_FLAVOUR;

	vec_each(ranked, &catalogue->volumes)
		if (is_asked(lookup, ranked))
			ask_function(lookup, &ranked->volume, frame->function,
				     same_flavour ? 0 : MAX_INLINED_CALLS);
	/* Only a call on a stack proves that the function takes some lock of this kind. */
	if (lookup->is_answered || same_flavour || !frame->site)
		return;
	vec_each(ranked, &catalogue->volumes)
		if (is_asked(lookup, ranked))
			ask_callees(lookup, &ranked->volume);
}

void catalogue_see(struct catalogue *catalogue, struct lock_call call)
{
	rank_volumes(catalogue);
	vec_each(ranked, &catalogue->volumes) {
		if (ranked->is_users || ranked->fit != FIT_OTHER_SERIES)
			continue;

		struct record_search search =
			volume_search(&ranked->volume, "takes %s ", call.frame->function);
		ranked->callers_known += record_next(&search);
		catalogue->most_callers_known =
			max_u64(catalogue->most_callers_known, ranked->callers_known);
	}
}

void catalogue_find(struct catalogue *catalogue, struct lock_call call, struct candidates *found)
{
	struct lookup lookup = { catalogue, call, found, .is_answered = false };

	rank_volumes(catalogue);
	vec_each(ranked, &catalogue->volumes)
		if (ranked->is_users)
			ask_site(&lookup, &ranked->volume);
	if (!lookup.is_answered)
		ask_additions(&lookup);
	for (; lookup.fit < FITS && !lookup.is_answered; lookup.fit++) {
		ask_volumes(&lookup);
		found->incomplete |= lookup.is_answered && lookup.fit == FIT_FAR_NEWER;
	}
	found->incomplete |= !lookup.is_answered;
}

bool catalogue_function_takes(struct catalogue *catalogue, const char *function, const char *name)
{
	const struct frame frame = { .function = function };
	AUTO_VEC struct candidates found = { 0 };

	for (int kind = KIND_NONE + 1; kind < LOCK_KINDS; kind++)
		catalogue_find(catalogue,
			       (struct lock_call){ &frame, (uint8_t)kind,
						   OPERATION_LOCK | OPERATION_TRY, VARIANT_OTHER },
			       &found);
	vec_each(lock, &found.locks)
		if (text_equal((*lock)->name, name))
			return true;
	return false;
}

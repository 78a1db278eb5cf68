/*
 * Applies perf's sideband records: memory maps, generated code, tasks, cgroups and deferred call
 * chains. Also translates the tids of a perf that ran in a pid namespace.
 */
#include "formats/perf/perf.h"

#define KERNEL_MAP "[kernel.kallsyms]"

enum {
	PROTECTION_EXECUTE = 4,
	MAPPED_SHARED = 1,
	KSYMBOL_REMOVED = 1,
};

/* Interns the text, since mappings repeat the same few paths. */
static const char *keep_text(struct perf *perf, const char *text)
{
	return intern_text(perf->recording->info.names, text)->bytes;
}

static void take_file_identity(struct record record, struct cursor *body, struct mapping *mapping)
{
	struct cursor identity = cursor_part(body, 24);

	if (record.misc & MISC_MMAP_BUILD_ID && !identity.overrun) {
		mapping->build_id.size =
			(uint8_t)min_u64(identity.data[0], sizeof(mapping->build_id.bytes));
		memcpy(mapping->build_id.bytes, identity.data + 4, mapping->build_id.size);
		return;
	}
	mapping->device = (uint64_t)cursor_u32(&identity) << 32;
	mapping->device |= cursor_u32(&identity);
	mapping->inode = cursor_u64(&identity);
}

static void add_kernel_map(struct machine *machine, const struct mapping *mapping)
{
	if (!text_starts_with(mapping->path, KERNEL_MAP)) {
		/* A module is a path or a [name]. Skip other maps, like x86's trampolines. */
		if (mapping->path[0] == '/' || mapping->path[0] == '[')
			vec_push(&machine->modules, *mapping);
		return;
	}

	const char *anchor = mapping->path + strlen(KERNEL_MAP);
	machine->anchor_name = *anchor ? anchor : NULL;
	machine->anchor_address = *anchor ? mapping->file_offset : 0;
	machine->kernel_start = mapping->start;
	machine->kernel_length = mapping->length;
	if (mapping->build_id.size)
		machine->kernel_build_id = mapping->build_id;
}

/* Interns a mapping. Interning compares bytes, so the padding must be zero. */
static const struct mapping *keep_mapping(struct perf *perf, const struct mapping *mapping)
{
	return (const void *)intern(perf->recording->info.stacks, mapping, sizeof(*mapping))->bytes;
}

static void read_map(struct perf *perf, struct record record, struct sideband *sideband)
{
	struct machine *machine = &perf->recording->info.machine;
	struct cursor *body = &sideband->body;
	struct space_change change = { sideband->time, SPACE_MAP, .pid = cursor_u32(body) };
	struct mapping read, *mapping = memset(&read, 0, sizeof(read));

	cursor_u32(body); /* the thread */
	mapping->start = cursor_u64(body);
	mapping->length = cursor_u64(body);
	mapping->file_offset = cursor_u64(body);
	mapping->executable = !(record.misc & MISC_MMAP_DATA);
	if (record.type == RECORD_MMAP2) {
		take_file_identity(record, body, mapping);
		if (cursor_u32(body) & PROTECTION_EXECUTE)
			mapping->executable = true;
		mapping->shared = cursor_u32(body) & MAPPED_SHARED;
	}
	mapping->path = keep_text(perf, cursor_string(body));
	if (body->overrun)
		return;
	if ((record.misc & MISC_MODE_MASK) == MISC_KERNEL) {
		add_kernel_map(machine, mapping);
	} else if ((record.misc & MISC_MODE_MASK) == MISC_USER) {
		change.start = mapping->start;
		mapping->start = 0;
		change.mapping = keep_mapping(perf, mapping);
		vec_push(&machine->changes, change);
	}
}

static bool read_task(struct perf *perf, struct record record, struct sideband *sideband)
{
	struct recording *recording = perf->recording;
	static const struct mapping nothing;
	struct space_change change = { sideband->time, .pid = cursor_u32(&sideband->body),
				       .mapping = &nothing };
	struct event event;

	if (!record_task_event(&perf->attrs, record, recording->info.names, &event))
		return false;
	if (!event.time)
		vec_push(&recording->untimed, event);
	/* perf's child has this name until it runs the command. */
	if (!event.time && record.type == RECORD_COMM && !recording->info.per_task &&
	    text_equal(interned_text(recording->info.names, event.name), "perf-exec"))
		perf->command_pid = event.pid;
	if (record.type == RECORD_FORK) {
		change.kind = SPACE_FORK;
		change.parent_pid = cursor_u32(&sideband->body);
		if (change.parent_pid == change.pid || record.misc & MISC_FORK_SYNTHESIZED)
			return true;
	} else {
		change.kind = SPACE_EXEC;
		if (!(record.misc & MISC_COMM_EXEC))
			return true;
		perf->command_began |= event.pid == perf->command_pid;
	}
	if (perf->user_frames)
		vec_push(&recording->info.machine.changes, change);
	return true;
}

/* An unregistration is stored as code without a name, until pair_generated_code() drops it. */
static void read_generated_code(struct perf *perf, struct sideband *sideband)
{
	struct cursor *body = &sideband->body;
	struct generated_code code = { cursor_u64(body), .from_time = sideband->time,
				       .until_time = UINT64_MAX };

	code.length = cursor_u32(body);
	cursor_u16(body); /* the kind of code */

	bool removed = cursor_u16(body) & KSYMBOL_REMOVED;
	const char *name = cursor_string(body);
	code.name = removed ? NULL : keep_text(perf, name);
	if (!body->overrun)
		vec_push(&perf->recording->info.machine.generated, code);
}

/* Interns a deferred user call chain as a stack, in the host's byte order. */
static void read_user_chain(struct perf *perf, struct sideband *sideband)
{
	struct cursor *body = &sideband->body;
	uint64_t cookie = cursor_u64(body);
	VEC(uint64_t) frames = { 0 };

	vec_push(&frames, STACK_USER_FRAMES);
	for (uint64_t left = cursor_u64(body); left && !body->overrun; left--) {
		uint64_t address = cursor_u64(body);

		if (address < CHAIN_LOWEST_MARKER)
			vec_push(&frames, address);
	}
	if (!body->overrun)
		map_put(&perf->user_chains, sideband->tid, cookie,
			intern(perf->recording->info.stacks, frames.items,
			       frames.count * sizeof(uint64_t)));
	vec_free(&frames);
}

bool perf_read_sideband(struct perf *perf, struct record record)
{
	if (record.type == RECORD_THREAD_MAP) {
		/* The tasks that perf follows. A system-wide recording lists one, with id -1. */
		struct cursor body = record_body(record);

		cursor_u64(&body); /* their number */

		const uint32_t first = (uint32_t)cursor_u64(&body);
		perf->recording->info.per_task = first != UINT32_MAX && !body.overrun;
		if (perf->recording->info.per_task)
			perf->command_pid = first;
	}
	if (record.type >= RECORD_ATTR)
		return true;

	struct sideband sideband = record_sideband(&perf->attrs, record);
	switch (record.type) {
	case RECORD_MMAP:
	case RECORD_MMAP2:
		read_map(perf, record, &sideband);
		break;
	case RECORD_COMM:
	case RECORD_FORK:
		return read_task(perf, record, &sideband);
	case RECORD_EXIT:
		cursor_u64(&sideband.body); /* the process and its parent; the thread follows */
		perf->run.has_exit |= cursor_u32(&sideband.body) == perf->command_pid;
		break;
	case RECORD_KSYMBOL:
		read_generated_code(perf, &sideband);
		break;
	case RECORD_CGROUP: {
		uint64_t id = cursor_u64(&sideband.body);
		const char *path = cursor_string(&sideband.body);

		if (sideband.body.overrun)
			break;

		const struct interned *name = intern_text(perf->recording->info.names, path);
		map_put(&perf->cgroups, id, 0, name);
		vec_push(&perf->recording->info.cgroups, name->bytes);
		break;
	}
	case RECORD_CALLCHAIN_DEFERRED:
		read_user_chain(perf, &sideband);
		break;
	}
	return !sideband.body.overrun;
}

static int compare_code(const void *left, const void *right)
{
	const struct generated_code *a = left, *b = right;

	if (a->start != b->start)
		return compare_u64(a->start, b->start);
	if (a->from_time != b->from_time)
		return compare_u64(a->from_time, b->from_time);
	return strcmp(a->name ? a->name : "", b->name ? b->name : "");
}

/* Generated code lives until the next KSYMBOL record for its address. */
static void pair_generated_code(struct machine *machine)
{
	size_t kept = 0;

	vec_sort(&machine->generated, compare_code);
	for (size_t i = 0; i < machine->generated.count; i++) {
		struct generated_code *code = &machine->generated.items[i];

		if (i + 1 < machine->generated.count && code[1].start == code->start)
			code->until_time = code[1].from_time;
		if (code->name)
			machine->generated.items[kept++] = *code;
	}
	machine->generated.count = kept;
}

static int compare_changes(const void *left, const void *right)
{
	const struct space_change *a = *(const struct space_change *const *)left;
	const struct space_change *b = *(const struct space_change *const *)right;

	return a->time != b->time ? compare_u64(a->time, b->time) : (a > b) - (a < b);
}

/* Sorts by time. qsort() is not stable, so it sorts pointers, whose values give the file order. */
static void sort_changes(struct machine *machine)
{
	AUTO_VEC VEC(const struct space_change *) order = { 0 };

	vec_reserve(&order, machine->changes.count);
	vec_each(change, &machine->changes)
		vec_push(&order, change);
	vec_sort(&order, compare_changes);

	/* Apply the permutation in place, one cycle at a time. */
	struct space_change *changes = machine->changes.items;
	for (size_t first = 0; first < order.count; first++) {
		const struct space_change displaced = changes[first];

		for (size_t to = first, from; order.items[to]; to = from) {
			from = (size_t)(order.items[to] - changes);
			changes[to] = from == first ? displaced : changes[from];
			order.items[to] = NULL;
		}
	}
}

/*
 * Gives the mappings without a build id the one that the header lists for their path. A path with
 * two ids gets none: its file was replaced during the recording, and a mapping could be of either.
 */
static void add_build_ids(struct perf *perf)
{
	struct machine *machine = &perf->recording->info.machine;
	MAP(const struct build_id) by_path = { 0 }; /* by the address of the interned path */

	vec_each(object, &machine->objects) {
		static const struct build_id unknown;
		const char *path = keep_text(perf, object->path);
		const struct build_id *id = &object->build_id, *other = map_get(&by_path, path, 0);

		map_put(&by_path, path, 0,
			other && memcmp(other->bytes, id->bytes, sizeof(id->bytes)) != 0 ? &unknown
											 : id);
	}
	vec_each(module, &machine->modules) {
		const struct build_id *id = map_get(&by_path, module->path, 0);

		if (id && !module->build_id.size)
			module->build_id = *id;
	}
	vec_each(change, &machine->changes) {
		const struct build_id *id = map_get(&by_path, change->mapping->path, 0);
		struct mapping mapping;

		if (!id || change->mapping->build_id.size)
			continue;
		memcpy(&mapping, change->mapping, sizeof(mapping));
		mapping.build_id = *id;
		change->mapping = keep_mapping(perf, &mapping);
	}
	map_free(&by_path);
}

/*
 * A task without samples has no known host tid, but its children inherit its name. This bit keeps
 * its own tid apart from the host's.
 */
#define UNSAMPLED (UINT32_C(1) << 30)

uint32_t pid_namespace_host_tid(const struct pid_namespace *pids, uint32_t own_tid)
{
	if (!pids->host_tids.count || !own_tid)
		return own_tid;
	return (uint32_t)map_get_number(&pids->host_tids, own_tid, own_tid | UNSAMPLED);
}

void pid_namespace_translate(const struct pid_namespace *pids, struct event *event)
{
	event->tid = pid_namespace_host_tid(pids, event->tid);
	if (event->kind == EVENT_FORK)
		event->other_tid = pid_namespace_host_tid(pids, event->other_tid);
}

void perf_finish_sideband(struct perf *perf)
{
	struct recording *recording = perf->recording;
	uint64_t compared = 0;

	pair_generated_code(&recording->info.machine);
	sort_changes(&recording->info.machine);
	add_build_ids(perf);

	vec_each(type, &recording->info.types)
		if (kind_is_in(type->kind, KINDS_WITH_BOTH_TIDS))
			compared += type->count;
	/* The tids of dying tasks can differ on the host too, so most samples must differ. */
	if (perf->pid_namespace.differing <= compared / 2)
		map_free(&perf->pid_namespace.host_tids);
	vec_each(event, &recording->untimed)
		pid_namespace_translate(&perf->pid_namespace, event);
}

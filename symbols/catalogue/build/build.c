/* Builds a catalogue: reads the call graph of a kernel and its modules, and writes its records. */
#include <inttypes.h>
#include <sys/stat.h>

#include "symbols/catalogue/build/build.h"
#include "symbols/catalogue/format.h"
#include "symbols/kernel/modules.h"

/* How many functions in a row are followed through tail calls, or could be inlined. */
enum { MAX_TAIL_CALLS = 8, MAX_INLINED_CALLS = 3 };

/* A compiler inlines a global function only if it is small. */
enum { MAX_CALLS_IF_SMALL = 5 };

/* A call as a stack shows it. */
struct seen_call {
	const struct called_function *caller;
	const struct direct_call *call;
	struct strlist *records;
};

static void add_lock(const struct seen_call *seen, struct taken_lock lock)
{
	const struct direct_call *call = seen->call;
	const char *kind = kind_words[lock.primitive->kind];
	const char *operation = operation_words[lock.primitive->operations];

	strlist_add(seen->records, "takes %s %s %s %s", seen->caller->name, kind, operation,
		    lock.name);
	if (call->symbol && !call->is_tail && is_record_word(call->symbol) &&
	    strlen(call->symbol) + strlen("+0xffffffff") <= MAX_WORD_BYTES)
		strlist_add(seen->records, "site %s %s+0x%" PRIx32 " %s %s %s", call->object,
			    call->symbol, call->offset, kind, operation, lock.name);
}

/* A function that jumps to a primitive leaves no frame: its caller seems to take the lock. */
static void add_tail_calls(const struct seen_call *seen, struct called_function *callee,
			   uint32_t visit, int depth)
{
	if (!depth || callee->visit == visit)
		return;
	callee->visit = visit;
	vec_each(call, &callee->calls) {
		if (call->is_tail && call->to)
			add_tail_calls(seen, call->to, visit, depth - 1);
		else if (call->is_tail)
			add_lock(seen, call->lock);
	}
}

static bool would_add_locks(const struct called_function *function, int depth)
{
	vec_each(call, &function->calls)
		if (!call->to ||
		    (depth > 1 && call->is_static && would_add_locks(call->to, depth - 1)))
			return true;
	return false;
}

/* Another configuration often has such a function inline, in a header. */
static bool is_lock_wrapper(const struct called_function *function)
{
	return strstr(function->name, "lock") && would_add_locks(function, 1);
}

static void add_function(struct call_graph *graph, const struct called_function *function,
			 struct strlist *records)
{
	vec_each(call, &function->calls) {
		const struct seen_call seen = { function, call, records };

		if (!call->to) {
			add_lock(&seen, call->lock);
			continue;
		}
		add_tail_calls(&seen, call->to, ++graph->visit, MAX_TAIL_CALLS);
		if (call->to == function)
			continue;
		if (call->is_static ? would_add_locks(call->to, MAX_INLINED_CALLS)
				    : is_lock_wrapper(call->to))
			strlist_add(records, "calls %s %s", function->name, call->to->name);
		if (!call->is_static && call->is_in_unit &&
		    call->to->calls.count <= MAX_CALLS_IF_SMALL && would_add_locks(call->to, 1))
			strlist_add(records, "beside %s %s", function->name, call->to->name);
	}
}

static void call_graph_records(struct call_graph *graph, struct strlist *records)
{
	map_each(slot, &graph->functions)
		add_function(graph, slot->value, records);
	map_each(slot, &graph->locks) {
		const struct catalogue_lock *lock = slot->value;

		strlist_add(records, "lock %s %s", lock->name, storage_words[lock->storage]);
		if (lock->size)
			strlist_add(records, "member %s %" PRIu32 " %" PRIu32 " %" PRIu32,
				    lock->name, lock->offset, lock->size, lock->alignment);
	}
}

struct builder {
	struct call_graph graph;
	struct strlist records, *warnings;
	char *release;
	const char *arch;
};

static void builder_free(struct builder *builder)
{
	call_graph_free(&builder->graph);
	strlist_free(&builder->records);
	free(builder->release);
}

static void close_file(struct elf_file **file)
{
	elf_file_close(*file);
}

/* As uname -m gives it. */
static const char *arch_of(const struct elf_file *file)
{
	static const struct {
		unsigned machine;
		const char *name;
	} arches[] = {
		{ EM_X86_64, "x86_64" }, { EM_AARCH64, "aarch64" }, { EM_S390, "s390x" },
		{ EM_PPC64, "ppc64le" }, { EM_RISCV, "riscv64" },   { EM_386, "i686" },
		{ EM_ARM, "armv7l" },
	};

	for (size_t i = 0; i < COUNT_OF(arches); i++)
		if (arches[i].machine == file->header.e_machine)
			return arches[i].name;
	return CATALOGUE_UNKNOWN;
}

static struct error *add_object(struct builder *builder, const char *path, const char *object)
{
	CLEANUP(close_file) struct elf_file *file = NULL;

	TRY(error_wrap(elf_file_open(path, &file), "%s", path));
	if (!elf_file_dwarf(file))
		return error_hint(error_new("%s: it has no DWARF", path),
				  "take the file from the kernel's debug package");
	if (!builder->arch) {
		builder->arch = arch_of(file);
		builder->release = elf_file_word_after(file, ".rodata", "Linux version ");
	}
	if (file->build_id.size)
		strlist_add(&builder->records, "object %s %s", object,
			    build_id_text(&builder->graph.tree.arena, &file->build_id));
	call_graph_read(&builder->graph, file, object);
	return NULL;
}

static void add_module(struct builder *builder, const char *path)
{
	AUTO_FREE char *name = module_name(path);
	struct error *error = is_record_word(name)
				      ? add_object(builder, path, name)
				      : error_new("%s: no module has such a name", path);

	if (error)
		strlist_add(builder->warnings, "%s; it is left out", error->message);
	error_free(error);
}

static void add_modules(struct builder *builder, const char *folder)
{
	static const char *const patterns[] = { "*.ko", "*.ko.debug", "*.ko.[gx]z", "*.ko.zst",
						NULL };
	CLEANUP(strlist_free) struct strlist paths = { 0 };
	size_t count = 0;

	module_files_below(folder, &paths);
	vec_each(path, &paths.lines) {
		if (text_matches_any(patterns, *path)) {
			add_module(builder, *path);
			count++;
		}
	}
	if (!count)
		strlist_add(builder->warnings, "%s holds no modules", folder);
}

static struct error *check_folder(const char *path)
{
	struct stat status;

	if (path && stat(path, &status) != 0)
		return error_from_errno("%s", path);
	return !path || S_ISDIR(status.st_mode) ? NULL : error_new("%s: it is not a folder", path);
}

/* With another version's source, the lines that DWARF names hold something else. */
static struct error *check_yield(const struct builder *builder,
				 const struct catalogue_inputs *inputs)
{
	const struct catalogue_counts *counts = &builder->graph.counts;

	if (!counts->calls)
		return error_hint(error_new("%s: its DWARF shows no call that takes a kernel lock",
					    inputs->vmlinux),
				  "it must be a kernel, built with optimisation and full DWARF");
	if (counts->named_calls * 2 < counts->calls)
		return error_new(
			"%s: it is not the source of %s: it explains only %zu of %zu calls",
			inputs->source_dir, inputs->vmlinux, counts->named_calls, counts->calls);
	return NULL;
}

struct error *catalogue_build(const struct catalogue_inputs *inputs, text_buffer *text,
			      struct catalogue_counts *counts, struct strlist *warnings)
{
	CLEANUP(builder_free)
	struct builder builder = {
		.graph.tree = { .root = inputs->source_dir, .words = interner_create() },
		.warnings = warnings,
	};

	TRY(check_folder(inputs->source_dir));
	TRY(check_folder(inputs->modules_dir));
	TRY(add_object(&builder, inputs->vmlinux, "kernel"));
	TRY(check_yield(&builder, inputs));
	if (inputs->modules_dir)
		add_modules(&builder, inputs->modules_dir);
	call_graph_records(&builder.graph, &builder.records);
	volume_write(text,
		     builder.release && is_record_word(builder.release) ? builder.release
									: CATALOGUE_UNKNOWN,
		     builder.arch, &builder.records);
	*counts = builder.graph.counts;
	return NULL;
}

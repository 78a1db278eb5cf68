#include "symbols/elf/object.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "symbols/elf/debug_info.h"

const char *search_refusal(struct symbol_search *search, const char *path, struct error *error)
{
	const char *text = arena_printf(&search->arena, "%s is not used: %s", path, error->message);

	error_free(error);
	return text;
}

static void check_folder(struct symbol_search *search, const char *flag, const char *path)
{
	if (path && access(path, R_OK) != 0)
		strlist_add(&search->warnings, "%s %s is not used: %m", flag, path);
}

void search_init(struct symbol_search *search, const struct machine *machine, const char *recording,
		 const struct symbol_options *options)
{
	*search = (struct symbol_search){ .machine = machine, .options = *options, .copy_fd = -1 };
	if (recording && strcmp(recording, "-") != 0) {
		size_t length = strlen(recording);

		while (length > 1 && recording[length - 1] == '/')
			length--;
		search->recording = arena_copy(&search->arena, recording, length);
	}
	check_folder(search, "--modules", options->modules_dir);
	check_folder(search, "--symfs", options->symfs);
	check_folder(search, "--buildid-dir", options->buildid_dir);
}

void search_free(struct symbol_search *search)
{
	if (search->copy_fd >= 0)
		close(search->copy_fd);
	vec_each(object, &search->objects)
		object_free(*object);
	vec_free(&search->objects);
	strlist_free(&search->warnings);
	arena_free(&search->arena);
}

bool search_is_on_recorded_host(const struct symbol_search *search)
{
	struct utsname host;

	return uname(&host) == 0 && text_equal(host.nodename, search->machine->hostname) &&
	       text_equal(host.release, search->machine->release);
}

/* Returns packed->count for a path that is no member. */
static size_t packed_index(const struct packed_files *packed, const char *path)
{
	size_t index = 0;

	while (index < packed->count && strcmp(packed->paths[index], path) != 0)
		index++;
	return index;
}

struct error *search_readable_path(struct symbol_search *search, const char **path)
{
	const struct packed_files *packed = &search->machine->packed;
	const size_t index = packed_index(packed, *path);

	if (index == packed->count)
		return NULL;
	if (search->copy_fd >= 0)
		close(search->copy_fd);
	TRY(packed->copy(packed->context, index, &search->copy_fd));
	*path = arena_printf(&search->arena, "/proc/self/fd/%d", search->copy_fd);
	return NULL;
}

static void search_add_packed(struct symbol_search *search, path_list *paths, const char *ending)
{
	const struct packed_files *packed = &search->machine->packed;
	AUTO_FREE char *tail = mem_printf("/%s", ending);

	for (size_t i = 0; i < packed->count; i++)
		if (text_ends_with(packed->paths[i], tail))
			vec_push(paths, packed->paths[i]);
}

void search_add_nearest_packed(struct symbol_search *search, path_list *paths, const char *ending)
{
	const char *recording = search->machine->packed.recording, *nearest = NULL;
	AUTO_VEC path_list all = { 0 };
	size_t most_shared = 0;

	search_add_packed(search, &all, ending);
	vec_each(path, &all) {
		size_t shared = 0; /* folders */

		for (size_t i = 0; recording[i] && recording[i] == (*path)[i]; i++)
			shared += recording[i] == '/';
		if (shared >= most_shared)
			nearest = shared > most_shared ? *path : NULL;
		most_shared = max_u64(most_shared, shared);
	}
	if (nearest)
		vec_push(paths, nearest);
}

void search_add(struct symbol_search *search, path_list *paths, const char *format, ...)
{
	va_list arguments;
	struct stat status;

	va_start(arguments, format);
	AUTO_FREE char *path = mem_vprintf(format, arguments);
	va_end(arguments);
	if ((stat(path, &status) == 0 && S_ISREG(status.st_mode)) ||
	    packed_index(&search->machine->packed, path) < search->machine->packed.count)
		vec_push(paths, arena_strdup(&search->arena, path));
}

void search_add_rooted(struct symbol_search *search, path_list *paths, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *path = mem_vprintf(format, arguments);
	va_end(arguments);
	if (search->options.symfs)
		search_add(search, paths, "%s%s", search->options.symfs, path);
	search_add(search, paths, "%s", path);
	search_add_packed(search, paths, strrchr(path, '/') + 1);
}

void search_add_cached(struct symbol_search *search, path_list *paths, const struct build_id *id,
		       const char *leaf)
{
	const char *hex = build_id_text(&search->arena, id), *home = getenv("HOME");
	/* The recording's folder is where `perf archive` is often unpacked. */
	const char *const caches[] = {
		search->options.buildid_dir,
		home ? arena_printf(&search->arena, "%s/.debug", home) : NULL,
		search->recording ? search_folder_of(search, search->recording) : NULL,
	};
	/* Old caches have the file itself where new ones have a folder with the leaf. */
	const bool is_main = text_equal(leaf, "elf") || text_equal(leaf, "kallsyms");

	if (!hex)
		return;
	/* `perf archive` has each file as PATH/ID/LEAF. */
	search_add_packed(search, paths, arena_printf(&search->arena, "%s/%s", hex, leaf));
	search_add_packed(search, paths,
			  arena_printf(&search->arena, "%.2s/%s/%s", hex, hex + 2, leaf));
	if (is_main)
		search_add_packed(search, paths, hex);
	for (size_t i = 0; i < COUNT_OF(caches); i++) {
		if (!caches[i])
			continue;
		search_add(search, paths, "%s/.build-id/%.2s/%s/%s", caches[i], hex, hex + 2, leaf);
		if (is_main || text_equal(leaf, "debug"))
			search_add(search, paths, "%s/.build-id/%.2s/%s%s", caches[i], hex, hex + 2,
				   is_main ? "" : ".debug");
	}
}

/* Adds every ELF file stored under a build id, in perf's caches and /usr/lib/debug. */
static void search_add_by_id(struct symbol_search *search, path_list *paths,
			     const struct build_id *id)
{
	const char *hex = build_id_text(&search->arena, id);

	if (!hex)
		return;
	search_add_cached(search, paths, id, "elf");
	search_add_cached(search, paths, id, "vdso");
	search_add_cached(search, paths, id, "debug");
	search_add_rooted(search, paths, "/usr/lib/debug/.build-id/%.2s/%s.debug", hex, hex + 2);
}

#define CLIENT_LIBRARY "libdebuginfod.so.1"

/*
 * Asks the servers in DEBUGINFOD_URLS for a debug file, or for the executable. Sets `path` to the
 * cached copy, which the caller frees, and leaves it alone if no server has the file.
 *
 * This is the only code that can reach a network. The client library is loaded on first use, so
 * that lockscope runs without it and its dependencies.
 */
static struct error *debuginfod_fetch(const struct build_id *id, bool executable, char **path)
{
	const char *servers = getenv("DEBUGINFOD_URLS");

	if (!servers || !*servers)
		return error_new("DEBUGINFOD_URLS names no server");

	/* RTLD_NODELETE: the client's dependencies cannot be initialized twice. */
	void *library = dlopen(CLIENT_LIBRARY, RTLD_NOW | RTLD_NODELETE);
	if (!library)
		return error_new(CLIENT_LIBRARY " is not installed");

	void *(*begin)(void) = (__typeof__(begin))dlsym(library, "debuginfod_begin");
	void (*end)(void *) = (__typeof__(end))dlsym(library, "debuginfod_end");
	int (*find)(void *, const unsigned char *, int, char **) = (__typeof__(find))dlsym(
		library, executable ? "debuginfod_find_executable" : "debuginfod_find_debuginfo");
	dlclose(library);
	if (!begin || !find || !end)
		return error_new(CLIENT_LIBRARY " is not installed");

	void *client = begin();
	int result = client ? find(client, id->bytes, id->size, path) : -ENOMEM;
	if (client)
		end(client);
	if (result >= 0)
		close(result);
	if (result >= 0 || result == -ENOENT)
		return NULL;
	errno = -result;
	return error_from_errno("%s", servers);
}

/* Downloads a file, only with --debuginfod. */
static void search_add_from_server(struct symbol_search *search, path_list *paths,
				   const struct build_id *id, bool executable)
{
	AUTO_FREE char *path = NULL;

	if (!search->options.debuginfod || search->server_failed || !id->size)
		return;

	struct error *error = debuginfod_fetch(id, executable, &path);

	if (error) {
		/* Every further request would wait for the same time-out. */
		search->server_failed = true;
		strlist_add(&search->warnings, "%s", search_refusal(search, "--debuginfod", error));
	} else if (path) {
		search_add(search, paths, "%s", path);
	}
}

const char *search_folder_of(struct symbol_search *search, const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? arena_copy(&search->arena, path, (size_t)(slash - path)) : ".";
}

enum search_stage { STAGE_FRESH, STAGE_PROPOSED, STAGE_FOLLOWED_LINKS };

static const struct build_id *known_id(const struct object *object)
{
	return object->build_id.size || !object->files.count ? &object->build_id
							     : &object->files.items[0]->build_id;
}

struct error *object_check(const struct object *object, struct symbol_search *search,
			   const struct elf_file *file)
{
	const struct build_id *id = known_id(object);
	const char *recorded = search->machine->release;

	if (id->size && !build_id_equal(id, &file->build_id)) {
		const char *found = build_id_text(&search->arena, &file->build_id);

		return error_new("its build id is %s, but the recorded %s has %s",
				 found ? found : "missing", object->name,
				 build_id_text(&search->arena, id));
	}
	if (id->size || !object->in_kernel || !recorded)
		return NULL;

	/* Without a build id, the release that a kernel or module states is the only evidence. */
	AUTO_FREE char *release = file->header.e_type == ET_REL
					  ? elf_file_word_after(file, ".modinfo", "vermagic=")
					  : elf_file_word_after(file, ".rodata", "Linux version ");
	if (release && strcmp(release, recorded) != 0)
		return error_new("it is built for Linux %s, but the recording is from %s", release,
				 recorded);
	return NULL;
}

/* Other builds of a file are common, so a rejection is reported only if the user named the file. */
static void try_file(struct object *object, struct symbol_search *search, const char *path,
		     bool user_named)
{
	struct elf_file *file = NULL;
	const char *readable = path;

	if (!user_named && !known_id(object)->size)
		return;

	struct error *error = search_readable_path(search, &readable);

	if (!error)
		error = elf_file_open(readable, &file);
	if (!error)
		error = object_check(object, search, file);
	if (!error) {
		file->path = path;
		vec_push(&object->files, file);
		return;
	}
	if (user_named && !object->refusal)
		object->refusal = search_refusal(search, path, error);
	else
		error_free(error);
	elf_file_close(file);
}

/* Adds the usual locations of the first file's separate debug file. */
static void add_debug_links(struct object *object, struct symbol_search *search)
{
	const struct elf_file *file = object->files.items[0];
	const char *folder = search_folder_of(search, file->path);
	GElf_Word checksum;
	const char *link = dwelf_elf_gnu_debuglink(file->elf, &checksum);

	if (!object->build_id.size)
		search_add_by_id(search, &object->candidates, &file->build_id);
	search_add(search, &object->candidates, "%s.debug", file->path);
	if (!link)
		return;
	search_add(search, &object->candidates, "%s/%s", folder, link);
	search_add(search, &object->candidates, "%s/.debug/%s", folder, link);
	if (object->name[0] == '/')
		search_add_rooted(search, &object->candidates, "/usr/lib/debug%s/%s",
				  search_folder_of(search, object->name), link);
}

/* Takes one step of the search. Returns false when no candidates are left. */
static bool search_step(struct object *object, struct symbol_search *search,
			enum elf_content content)
{
	const unsigned request = content == ELF_CODE ? ELF_CODE : ELF_DWARF;
	const size_t next = object->tried, user_named = object->user_named.count;

	if (object->stage == STAGE_FRESH) {
		object->stage = STAGE_PROPOSED;
		search_add_by_id(search, &object->candidates, &object->build_id);
		object->propose(object, search);
	} else if (next < user_named + object->candidates.count) {
		object->tried++;
		try_file(object, search,
			 next < user_named ? object->user_named.items[next]
					   : object->candidates.items[next - user_named],
			 next < user_named);
	} else if (object->stage == STAGE_PROPOSED && object->files.count) {
		object->stage = STAGE_FOLLOWED_LINKS;
		add_debug_links(object, search);
	} else if (!(object->asked_server & request)) {
		object->asked_server |= request;
		search_add_from_server(search, &object->candidates, known_id(object),
				       request == ELF_CODE);
	} else {
		return false;
	}
	return true;
}

const struct elf_file *object_file(struct object *object, struct symbol_search *search,
				   enum elf_content content)
{
	do {
		vec_each(file, &object->files)
			if ((*file)->contents & content)
				return *file;
	} while (search_step(object, search, content));
	return NULL;
}

const symbol_table *object_symbols(struct object *object, struct symbol_search *search)
{
	if (object->symbols_read)
		return &object->symbols;
	object->symbols_read = true;
	object->symbols_file = object_file(object, search, ELF_SYMTAB);
	if (!object->symbols_file && !object->in_kernel)
		object->symbols_file = object_file(object, search, ELF_CODE);
	if (object->symbols_file)
		elf_file_symbols(object->symbols_file, object->in_kernel, &object->symbols);
	if (object->in_kernel)
		table_close_gaps(&object->symbols);
	return &object->symbols;
}

struct debug_info *object_debug_info(struct object *object, struct symbol_search *search)
{
	if (!object->debug_info) {
		const struct elf_file *file = object_file(object, search, ELF_DWARF);
		Dwarf *dwarf = file ? elf_file_dwarf(file) : NULL;

		object->debug_info = dwarf ? debug_info_create(dwarf) : NULL;
	}
	return object->debug_info;
}

void object_free(struct object *object)
{
	debug_info_destroy(object->debug_info);
	vec_each(file, &object->files)
		elf_file_close(*file);
	vec_free(&object->files);
	vec_free(&object->symbols);
	vec_free(&object->user_named);
	vec_free(&object->candidates);
}

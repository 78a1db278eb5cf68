/* Chooses among the candidate kallsyms of a recording, and rejects those of other kernels. */
#include "symbols/kernel/kallsyms.h"

#include <inttypes.h>

#include "symbols/names.h"

#define MAX_IMAGE_BYTES (UINT64_C(256) << 20)

/* How far a candidate kallsyms is trusted before it is read. */
enum kallsyms_trust {
	NAMED,	    /* by the user, on the command line or by its file name */
	THIS_BOOT,  /* part of the recording */
	SAME_BUILD, /* found by build id */
	NEARBY,	    /* found in the recording's folder */
};

struct kallsyms_finder {
	struct symbol_search *search;
	struct section_symbols recorded;
	struct found_kallsyms *out;
};

struct section_symbols recorded_sections(const struct machine *machine)
{
	struct section_symbols sections = { 0 };
	enum section_symbol symbol_id = machine->anchor_name
						? section_symbol_named(machine->anchor_name)
						: SECTION_SYMBOL_COUNT;

	if (symbol_id != SECTION_SYMBOL_COUNT && machine->anchor_address) {
		sections.at[symbol_id] = machine->anchor_address;
		sections.found = BIT(symbol_id);
	}
	return sections;
}

bool kaslr_slide(const struct machine *machine, const struct section_symbols *image,
		 const struct section_symbols *recorded, uint64_t *slide)
{
	const uint64_t shared = image->found & recorded->found;
	enum section_symbol own = shared & BIT(SYM_TEXT) ? SYM_TEXT : SYM_STEXT, other = own;

	/* _text and _stext are equal, and so interchangeable, only on x86-64. */
	if (!(shared & BIT(own)) && text_equal(machine->arch, "x86_64")) {
		own = sections_have(image, SYM_TEXT) ? SYM_TEXT : SYM_STEXT;
		other = own == SYM_TEXT ? SYM_STEXT : SYM_TEXT;
	}
	if (!sections_have(image, own) || !sections_have(recorded, other))
		return false;
	*slide = recorded->at[other] - image->at[own];
	return true;
}

/* In the later files of --switch-output, the kernel's map ends a page after the last symbol. */
static bool ends_behind_last_symbol(const struct section_symbols *image, uint64_t end)
{
	/* Without CONFIG_KALLSYMS_ALL, the last symbol that perf saw was _einittext. */
	const uint64_t lasts[] = { image->last, image->at[SYM_END], image->at[SYM_EINITTEXT] };

	for (size_t i = 0; i < COUNT_OF(lasts); i++)
		if (end - lasts[i] - MIN_PAGE_BYTES < MIN_PAGE_BYTES)
			return true;
	return false;
}

/* perf ends the map at _etext or _edata; old versions, at the first module or the top of memory. */
bool kernel_size_differs(const struct machine *machine, const struct section_symbols *image,
			 uint64_t slide)
{
	static const enum section_symbol ends[] = { SYM_ETEXT, SYM_EDATA };
	const uint64_t end = machine->kernel_start + machine->kernel_length;

	if (!machine->kernel_length || machine->kernel_length > MAX_IMAGE_BYTES)
		return false;
	vec_each(module, &machine->modules)
		if (module->start - end <= 1)
			return false;
	for (size_t i = 0; i < COUNT_OF(ends); i++)
		if (!sections_have(image, ends[i]) ||
		    end - slide - image->at[ends[i]] <= MIN_PAGE_BYTES)
			return false;
	return !ends_behind_last_symbol(image, end - slide);
}

static struct error *check_move(struct symbol_search *search, const struct found_kallsyms *found,
				enum kallsyms_trust trust)
{
	const bool size_differs =
		trust != SAME_BUILD &&
		kernel_size_differs(search->machine, &found->sections, found->slide);

	if (found->slide % MIN_PAGE_BYTES || (found->slide && size_differs))
		return error_new("it is from another build of the kernel");
	if (found->slide && trust == NEARBY)
		return error_new("it is from another boot "
				 "(if the build is the same, name it with --kallsyms)");
	if (size_differs)
		strlist_add(&search->warnings,
			    "the names from %s may be wrong: "
			    "its kernel has another size than the recorded one",
			    found->source);
	return NULL;
}

static struct error *place(struct kallsyms_finder *finder, struct found_kallsyms *found,
			   enum kallsyms_trust trust)
{
	if (trust == THIS_BOOT)
		return NULL;
	if (kaslr_slide(finder->search->machine, &found->sections, &finder->recorded,
			&found->slide))
		return check_move(finder->search, found, trust);
	if (printed_have_addresses(finder->search->machine))
		return printed_slide(finder->search->machine, &found->kallsyms.core, &found->slide)
			       ? check_move(finder->search, found, trust)
			       : error_new("it does not match the frames in the text");

	const char *lacking = finder->recorded.found ? "it lacks the symbol _text"
						     : "the recording lacks the kernel's address";

	if (trust != NAMED)
		return error_new("%s", lacking);
	strlist_add(&finder->search->warnings,
		    "the names from %s are right only if it is from the recorded boot: %s",
		    found->source, lacking);
	return NULL;
}

/* A complete list reaches _etext, and also _end if it has variables. */
static bool is_cut(const symbol_table *table, const struct section_symbols *sections)
{
	if (!sections_have(sections, SYM_STEXT) && !sections_have(sections, SYM_TEXT))
		return false;
	if (!sections_have(sections, SYM_ETEXT))
		return true;

	/* Lists without variables still have the bounds of sections, such as __stop_rodata. */
	const struct symbol *last = vec_last(table);
	bool ends_in_variable = last->kind != SYMBOL_CODE && !text_starts_with(last->name, "__st");

	return !sections_have(sections, SYM_END) &&
	       (ends_in_variable || sections_have(sections, SYM_EDATA));
}

static void warn_of_damage(struct symbol_search *search, const struct found_kallsyms *found)
{
	static const char advice[] = "copy all of /proc/kallsyms again";
	const struct kallsyms *kallsyms = &found->kallsyms;

	if (found->is_cut)
		strlist_add(&search->warnings,
			    "%s is cut short, so addresses from 0x%" PRIx64 " on have no names: %s",
			    found->source, found->sections.last + found->slide, advice);
	else if (kallsyms->cut_module)
		strlist_add(
			&search->warnings,
			"%s is cut short, so the module %s and those behind it have no names: %s",
			found->source, kallsyms->cut_module, advice);
	if (kallsyms->bad_lines > (found->is_cut ? 1U : 0U))
		strlist_add(&search->warnings, "%s: lines that are not symbols were skipped: %zu",
			    found->source, kallsyms->bad_lines);
}

/* Accepts or rejects a candidate. Takes ownership of `error` and of the symbols in `found`. */
static void consider(struct kallsyms_finder *finder, struct error *error,
		     struct found_kallsyms *found, enum kallsyms_trust trust)
{
	struct symbol_search *search = finder->search;

	if (!error) {
		found->sections = section_symbols_of(&found->kallsyms.core);
		error = place(finder, found, trust);
	}
	if (!error) {
		found->is_cut = is_cut(&found->kallsyms.core, &found->sections);
		warn_of_damage(search, found);
		*finder->out = *found;
		return;
	}

	const char *refusal = search_refusal(search, found->source, error);

	if (trust == NAMED)
		strlist_add(&search->warnings, "%s", refusal);
	else if (!finder->out->refusal)
		finder->out->refusal = refusal;
	kallsyms_free(&found->kallsyms);
}

static void try_file(struct kallsyms_finder *finder, const char *path, enum kallsyms_trust trust)
{
	struct found_kallsyms found = { .source = path };

	if (finder->out->source)
		return;

	struct error *error = search_readable_path(finder->search, &path);
	consider(finder, error ? error : kallsyms_read(path, &found.kallsyms), &found, trust);
}

/* Tries each path until one is accepted, and frees the list. */
static void try_files(struct kallsyms_finder *finder, path_list *paths, enum kallsyms_trust trust)
{
	vec_each(path, paths)
		try_file(finder, *path, trust);
	vec_free(paths);
}

static void try_embedded(struct kallsyms_finder *finder)
{
	const struct machine *machine = finder->search->machine;
	struct found_kallsyms found = { .source = "the recording's own kallsyms" };
	AUTO_VEC text_buffer text = { 0 };

	if (finder->out->source || !machine->read_kallsyms)
		return;

	struct error *error = machine->read_kallsyms(machine->kallsyms_context, &text);

	if (error || text.count)
		consider(finder,
			 error ? error : kallsyms_parse(text.items, text.count, &found.kallsyms),
			 &found, THIS_BOOT);
}

static const char *const packings[] = { "", ".gz", ".zst", ".xz", ".bz2" };

/* Tries the first `length` bytes of the recording's path and `name`, plain and compressed. */
static void try_neighbour(struct kallsyms_finder *finder, const char *recording, ptrdiff_t length,
			  const char *name, enum kallsyms_trust trust)
{
	path_list paths = { 0 };

	for (size_t i = 0; i < COUNT_OF(packings) && !finder->out->source; i++)
		search_add(finder->search, &paths, "%.*s%s%s", (int)length, recording, name,
			   packings[i]);
	try_files(finder, &paths, trust);
}

/* Beside run.data.zst: run.data.zst.kallsyms, then run.data.kallsyms, run.kallsyms and kallsyms. */
static void try_neighbours(struct kallsyms_finder *finder, const char *recording)
{
	const char *name = name_of_file(recording), *end = name + strlen(name);

	try_neighbour(finder, recording, end - recording, ".kallsyms", NAMED);
	while (end-- > name + 1) {
		enum kallsyms_trust trust = NEARBY;

		/* After `gzip perf.data*`, the kallsyms still bears the recording's name. */
		for (size_t i = 0; i < COUNT_OF(packings); i++)
			trust = text_equal(end, packings[i]) ? NAMED : trust;
		if (*end == '.')
			try_neighbour(finder, recording, end - recording, ".kallsyms", trust);
	}
	try_neighbour(finder, recording, name - recording, "kallsyms", NEARBY);
}

/* A member with any other name, such as proc/kallsyms, must prove to be of the recorded boot. */
static void try_packed(struct kallsyms_finder *finder, const struct packed_files *packed)
{
	try_neighbours(finder, packed->recording);
	for (size_t i = 0; i < packed->count; i++)
		if (strstr(strrchr(packed->paths[i], '/'), "kallsyms"))
			try_file(finder, packed->paths[i], NEARBY);
}

static void try_by_build_id(struct kallsyms_finder *finder)
{
	const struct build_id *id = &finder->search->machine->kernel_build_id;
	struct build_id host = build_id_of_host();
	path_list paths = { 0 };

	search_add_cached(finder->search, &paths, id, "kallsyms");
	if (build_id_equal(id, &host))
		search_add(finder->search, &paths, "/proc/kallsyms");
	try_files(finder, &paths, SAME_BUILD);
}

/* Tries --kallsyms. A kallsyms inside the recording serves to check its build and to place it. */
static struct error *try_named(struct kallsyms_finder *finder, const char *path)
{
	try_embedded(finder);
	if (finder->out->source) {
		finder->recorded = finder->out->sections;
		kallsyms_free(&finder->out->kallsyms);
	}
	*finder->out = (struct found_kallsyms){ 0 };

	const char *copy = finder->search->options.kallsyms_copy;
	struct found_kallsyms found = { .source = path };

	consider(finder, kallsyms_read(copy ? copy : path, &found.kallsyms), &found, NAMED);
	if (sections_disagree(&finder->out->sections, &finder->recorded))
		return error_new("%s is from another build than the kallsyms inside the recording",
				 path);
	return NULL;
}

struct error *kallsyms_find(struct symbol_search *search, struct found_kallsyms *out)
{
	struct kallsyms_finder finder = { search, recorded_sections(search->machine), out };

	*out = (struct found_kallsyms){ 0 };
	if (search->options.kallsyms)
		TRY(try_named(&finder, search->options.kallsyms));
	try_embedded(&finder);
	if (search->machine->packed.recording)
		try_packed(&finder, &search->machine->packed);
	if (search->recording)
		try_neighbours(&finder, search->recording);
	if (!out->source)
		try_by_build_id(&finder);
	return NULL;
}

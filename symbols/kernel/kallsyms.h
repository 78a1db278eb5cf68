/*
 * Finds and parses the kallsyms or System.map of a recording, and the KASLR offset between the two.
 *
 * The symbols may be in any order. Lines of any other shape are counted and skipped.
 */
#pragma once

#include "symbols/elf/object.h"
#include "symbols/kernel/layout.h"
#include "symbols/table.h"

struct kallsyms {
	symbol_table core, in_modules; /* sorted, without sizes */
	VEC(const char *) modules;     /* indexed by symbol.module */
	size_t bad_lines;
	const char *cut_module; /* the module in which the text was truncated; it has no symbols */
	struct arena names;
};

/* Fails, and leaves `out` empty, if no function has an address. */
MUST_CHECK struct error *kallsyms_parse(const void *text, size_t size, struct kallsyms *out);
/* Like kallsyms_parse(), for a file or pipe, which may be compressed. Errors omit the path. */
MUST_CHECK struct error *kallsyms_read(const char *path, struct kallsyms *out);
void kallsyms_free(struct kallsyms *kallsyms);

struct found_kallsyms {
	const char *source; /* NULL if none was found */
	struct kallsyms kallsyms;
	struct section_symbols sections;
	uint64_t slide;	     /* add it to the kallsyms' addresses to get the recording's */
	bool is_cut;	     /* the list ends before the kernel image does */
	const char *refusal; /* why the first kallsyms that the search found was rejected */
};

/* Fails only if --kallsyms names a list from another build. */
MUST_CHECK struct error *kallsyms_find(struct symbol_search *search, struct found_kallsyms *out);

/* The section symbols whose addresses the recording states: its anchor, if it has one. */
struct section_symbols recorded_sections(const struct machine *machine);
/* The KASLR offset that moves `image` onto `recorded`. False if they share no symbol. */
bool kaslr_slide(const struct machine *machine, const struct section_symbols *image,
		 const struct section_symbols *recorded, uint64_t *slide);
/* Whether the recorded map shows that the kernel had another size than the image, once moved. */
bool kernel_size_differs(const struct machine *machine, const struct section_symbols *image,
			 uint64_t slide);

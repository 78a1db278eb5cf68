/*
 * Names for the addresses of one recording: functions, source lines, locks and unwound stacks.
 *
 * A wrong name is worse than an address, so a file is used only when it provably belongs to the
 * recorded kernel or program, or the user named it. Files are read when first needed, and each
 * distinct address is resolved once. What is returned lives as long as the `symbols` object, which
 * belongs to one thread at a time.
 */
#pragma once

#include "base/machine.h"
#include "base/str.h"
#include "symbols/frame.h"

struct symbols;

enum { MAX_KALLSYMS_BYTES = 512 << 20 }; /* real ones stay under 50 MB */

struct symbol_options {
	const char *kallsyms, *vmlinux; /* for this recording, or NULL */
	const char *kallsyms_copy;	/* read in place of `kallsyms`, if that was a pipe */
	const char *modules_dir, *symfs, *buildid_dir;
	bool debuginfod;
};

/*
 * Fails only if a file named in the options belongs to another build. A missing or unreadable
 * file gives a warning. The machine and the options' strings must outlive the result.
 */
MUST_CHECK struct error *symbols_open(const struct machine *machine, const char *recording_path,
				      const struct symbol_options *options, struct symbols **out);
void symbols_close(struct symbols *symbols);

/* `returns`: the address follows a call, as in every frame but the leaf. */
const struct frame *symbols_kernel_frame(struct symbols *symbols, uint64_t address, bool returns,
					 uint64_t time);

/*
 * A small id for the mappings of a process at a moment: equal ids give equal names.
 * 0 is the space about which nothing is known.
 */
uint32_t symbols_space(struct symbols *symbols, uint32_t pid, uint64_t time);
const struct frame *symbols_user_frame(struct symbols *symbols, uint32_t space, uint64_t address,
				       bool returns);
/* The recorded mapping at an address, or NULL. */
const struct mapping *symbols_mapping(struct symbols *symbols, uint32_t space, uint64_t address);
/* Writes up to `max` addresses, leaf first, and returns how many. */
size_t symbols_unwind(struct symbols *symbols, uint32_t space, const struct user_state *state,
		      uint64_t *addresses, size_t max);

struct source_line {
	const char *function;
	const char *place; /* "path:123" */
};

/* The inlined calls at a frame, innermost first; none without DWARF. Opens DWARF on first use. */
size_t symbols_lines(struct symbols *symbols, const struct frame *frame,
		     const struct source_line **lines);
/* Where a lock is taken, outside inlined wrappers such as spin_lock(); or NULL. */
const char *symbols_call_place(struct symbols *symbols, const struct frame *frame);
/* Whether the kernel, a module or (if `user`) a program has DWARF to be found. */
bool symbols_have_lines(struct symbols *symbols, bool user);

enum origin { ORIGIN_UNKNOWN, ORIGIN_STATIC, ORIGIN_MODULE, ORIGIN_PERCPU, ORIGIN_DYNAMIC };

struct data_name {
	const char *symbol; /* the object that contains the address, or NULL */
	uint64_t offset;    /* into it */
	enum origin origin;
};

/* Cheap, and nothing is kept: a recording can have a million locks. */
struct data_name symbols_kernel_data(struct symbols *symbols, uint64_t address);
struct data_name symbols_user_data(struct symbols *symbols, uint32_t space, uint64_t address);
/*
 * No recording locates the per-CPU areas, but a run-queue lock's address reveals that of its CPU.
 * Pass each before asking for names; locks in the other areas count as dynamic.
 */
void symbols_note_runqueue(struct symbols *symbols, uint64_t address);
/*
 * The lock at an address inside a static object, by DWARF: "ctx.lock", "table[3].lock". NULL if
 * that is not known. `space` is 0 for the kernel.
 */
const char *symbols_member(struct symbols *symbols, uint32_t space, uint64_t address);

/* Whether the kernel has this function. False without its symbols. */
bool symbols_kernel_defines(struct symbols *symbols, const char *function);

struct symbol_object {
	const char *name;	   /* "kernel", a module or a path */
	const char *build_id;	   /* in hex, or NULL */
	const char *source;	   /* where its symbols came from, or NULL */
	uint64_t frames, resolved; /* distinct addresses asked for so far */
};

/* The kernel, then every object that a frame lay in, by name. Valid until the next call. */
size_t symbols_objects(struct symbols *symbols, const struct symbol_object **objects);
/* A file whose symbols were used though nothing shows that it is the recorded build; or NULL. */
const char *symbols_unverified_file(struct symbols *symbols);
/* About the names asked for so far: what was missing, and what to copy from the host. */
const struct strlist *symbols_warnings(struct symbols *symbols, bool of_programs);

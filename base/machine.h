/*
 * What a recording says about its host, and about where code was mapped.
 *
 * formats/ fills this in and symbols/ reads it; it is in base/ so that neither includes the other.
 * The recording owns all of it. A NULL string, a zero address and an empty build id are unknown.
 */
#pragma once

#include "base/str.h"

struct build_id {
	uint8_t size;
	uint8_t bytes[20];
};

/* A file, or anonymous memory, in an address space. */
struct mapping {
	uint64_t start, length, file_offset;
	const char *path; /* as recorded: a path, or a name in brackets */
	uint64_t device, inode;
	bool executable, shared;
	struct build_id build_id;
};

/* An mmap, fork or exec. Kept small, since the recording of a build has millions. */
struct space_change {
	uint64_t time; /* 0: before the recording began */
	enum { SPACE_MAP, SPACE_FORK, SPACE_EXEC } kind;
	uint32_t pid;
	union {
		uint64_t start;	     /* SPACE_MAP: the mapping replaces whatever it overlaps */
		uint32_t parent_pid; /* SPACE_FORK: whose mappings the new process inherits */
	};
	/* Never NULL. Shared by all mappings of the same file range, so its `start` is unused. */
	const struct mapping *mapping;
};

/* Code that the kernel made at run time: a BPF program or a trampoline. */
struct generated_code {
	uint64_t start, length;
	uint64_t from_time, until_time; /* until UINT64_MAX if it was never removed */
	const char *name;
};

struct recorded_object {
	const char *path;
	struct build_id build_id;
};

/* A frame of a text trace, which has names but not always addresses. */
struct printed_frame {
	const char *symbol, *object; /* the object is "kernel", a module, or a program's path */
	uint64_t address, offset;
	bool has_offset, in_kernel;
};

/* In a stack, PRINTED_FRAMES + n refers to machine.printed[n]. No code has such an address. */
#define PRINTED_FRAMES UINT64_C(0xfe00000000000000)

/* The files that came in one archive with the recording. Their paths are "ARCHIVE/NAME". */
struct packed_files {
	const char *recording; /* NULL without an archive */
	const char *const *paths;
	size_t count;
	/* Copies one to an unlinked file, on any thread. The caller closes any `fd` but -1. */
	struct error *(*copy)(void *context, size_t index, int *fd);
	void *context;
};

struct machine {
	const char *arch; /* as uname -m gives it */
	const char *release, *hostname;
	unsigned pointer_size; /* the kernel's */
	bool big_endian;

	/* A kernel symbol ("_text") and its address in this boot, which fixes the KASLR offset. */
	const char *anchor_name;
	uint64_t anchor_address;
	uint64_t kernel_start, kernel_length; /* the kernel's own map */
	struct build_id kernel_build_id;

	VEC(struct mapping) modules;
	VEC(struct generated_code) generated;
	VEC(struct recorded_object) objects; /* the table of build ids */
	VEC(struct space_change) changes;    /* in time order; only if user frames were asked for */
	VEC(struct printed_frame) printed;   /* in an order that depends on timing */
	bool hashed_addresses;		     /* printk's %p hashed the locks' addresses */

	/* Reads the kallsyms inside the recording, if any, into an empty `text`, on any thread. */
	struct error *(*read_kallsyms)(void *context, text_buffer *text);
	void *kallsyms_context;
	struct packed_files packed;
};

/* NULL for a real address. */
static inline const struct printed_frame *machine_printed_frame(const struct machine *machine,
								uint64_t address)
{
	uint64_t index = address - PRINTED_FRAMES;

	return index < machine->printed.count ? &machine->printed.items[index] : NULL;
}

/* The registers and the top of the stack that `perf record --call-graph dwarf` copies. */
struct user_state {
	uint64_t present;	/* bit n: registers[n] was recorded */
	uint64_t registers[64]; /* numbered as in the architecture's perf_regs.h */
	bool is_32_bit;
	const uint8_t *stack; /* the bytes from the stack pointer up */
	size_t stack_size;
};

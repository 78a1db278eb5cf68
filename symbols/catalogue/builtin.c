#include "symbols/catalogue/format.h"

#include <zstd.h>

/* The path starts at the top of the tree. The Makefile lists the file as a dependency. */
__asm__(".pushsection .rodata\n"
	".globl builtin_start, builtin_end\n"
	".hidden builtin_start, builtin_end\n"
	"builtin_start: .incbin \"symbols/catalogue/builtin.zst\"\n"
	"builtin_end:\n"
	".popsection");

extern const char builtin_start[], builtin_end[];

/* The data is built in and unit-tested, so the only possible failure is lack of memory. */
static void require(bool succeeded)
{
	if (!succeeded)
		memory_exhausted();
}

bool builtin_next(struct packed_volume *packed, struct volume *volume)
{
	enum { FRAME_HEADER_BYTES = 8 };
	const char *label = packed->bytes ? packed->bytes + packed->size : builtin_start;
	const size_t left = (uintptr_t)builtin_end - (uintptr_t)label;

	if (!left)
		return false;

	const size_t size = ZSTD_findFrameCompressedSize(label, left);
	require(!volume_open(label + FRAME_HEADER_BYTES, size - FRAME_HEADER_BYTES, volume));
	*packed = (struct packed_volume){ label + size,
					  ZSTD_findFrameCompressedSize(label + size, left - size) };
	return true;
}

char *builtin_unpack(struct packed_volume packed, struct volume *volume)
{
	const size_t size = (size_t)ZSTD_getFrameContentSize(packed.bytes, packed.size);
	char *text = mem_resize(NULL, size, 1);

	require(ZSTD_decompress(text, size, packed.bytes, packed.size) == size);
	/* zstd has verified a checksum of its own. */
	require(!volume_open(text, size - strlen("end 01234567\n"), volume));
	return text;
}

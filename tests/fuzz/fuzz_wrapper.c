/* Any bytes inside gzip or zstd, through to a report or to the advice on what else they are. */
#include "tests/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_recording(data, size, (const char *const[]){ "\x1f\x8b", "\x28\xb5\x2f\xfd", NULL });
	return 0;
}

/* Any bytes as a perf.data, through to a report. */
#include "tests/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_recording(data, size, (const char *const[]){ "PERF", "2ELIFREP", "ELIFFREP", NULL });
	return 0;
}

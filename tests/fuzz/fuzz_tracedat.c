/* Any bytes as a trace.dat, through to a report. */
#include "tests/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_recording(data, size, (const char *const[]){ "\x17\x08\x44tracing", NULL });
	return 0;
}

/*
 * replay [--cuts] FILE...
 * Stands in for libFuzzer: runs a target on each file, or with --cuts on all its beginnings.
 */
#include <stdio.h>
#include <unistd.h>

#include "formats/input/source.h"
#include "tests/fuzz/harness.h"

enum { SECONDS_OF_A_HANG = 120 };

static void run_on(const char *bytes, size_t size)
{
	uint8_t *exact = mem_resize(NULL, size, 1); /* so that a sanitizer sees any overrun */

	memcpy(exact, bytes, size);
	alarm(SECONDS_OF_A_HANG);
	LLVMFuzzerTestOneInput(exact, size);
	free(exact);
}

static struct error *replay(const char *path, bool cuts)
{
	struct byte_source source;
	AUTO_VEC text_buffer bytes = { 0 };
	struct error *error = source_open(path, &source);

	if (!error)
		error = source_read_text(&source, 0, source.size, &bytes);
	for (size_t size = cuts ? 0 : (size_t)source.size; !error && size <= source.size; size++)
		run_on(text_of(&bytes), size);
	source_close(&source);
	return error;
}

int main(int argc, char **argv)
{
	bool cuts = argc > 1 && strcmp(argv[1], "--cuts") == 0;

	for (int i = 1 + cuts; i < argc; i++) {
		struct error *error = replay(argv[i], cuts);

		if (error) {
			fprintf(stderr, "%s\n", error->message);
			error_free(error);
			return 1;
		}
	}
	return 0;
}

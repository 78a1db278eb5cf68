/* A file that changes between indexing and streaming. */
#include <sys/mman.h>
#include <unistd.h>

#include "formats/container.h"
#include "tests/unit/support.h"

static int copy_of(const char *path)
{
	int fd = memfd_create("recording", MFD_CLOEXEC);
	struct byte_source source;
	AUTO_VEC text_buffer bytes = { 0 };

	assert_succeeds(source_open(path, &source));
	assert_succeeds(source_read_text(&source, 0, source.size, &bytes));
	assert_int_equal(write(fd, bytes.items, bytes.count), source.size);
	source_close(&source);
	return fd;
}

/* Cuts the file to nothing after opening it, and then lets it grow to `size`, with zeros. */
static struct error *read_after_change(const char *original, off_t size)
{
	int fd = copy_of(original);
	char *path = mem_printf("/proc/self/fd/%d", fd);
	struct recording *recording;
	struct event_stream *stream;
	const struct event *events;
	struct error *error = NULL;

	assert_succeeds(recording_open(path, &(struct recording_options){ .jobs = 2 }, &recording));
	assert_true(ftruncate(fd, 0) == 0 && ftruncate(fd, size) == 0);
	assert_succeeds(event_stream_open(recording, &(struct event_request){ 0 }, &stream));
	for (size_t count = 1; count && !error;)
		error = event_stream_next(stream, &events, &count);
	event_stream_close(stream);
	recording_close(recording);
	free(path);
	close(fd);
	return error;
}

TEST(a_file_that_shrinks)
{
	assert_fails_with(read_after_change("testdata/containers/s390x.data", 0), "shrank");
	assert_fails_with(read_after_change("testdata/containers/s390x.dat", 0), "shrank");
}

TEST(a_file_that_is_overwritten)
{
	assert_fails_with(read_after_change("testdata/containers/s390x.data", 1 << 20), "changed");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_that_shrinks),
		cmocka_unit_test(a_file_that_is_overwritten),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

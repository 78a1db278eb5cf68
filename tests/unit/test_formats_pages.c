/* Our reader of ring buffer pages, with libtraceevent's kbuffer as a second opinion. */
#include <kbuffer.h>

#include "formats/tracedat/page.h"
#include "tests/unit/support.h"

enum { PAGE_BYTES = 4096, PAGES = 500, LARGEST_ENTRY = 8 + 400 };

struct page_writer {
	_Alignas(8) uint8_t bytes[PAGE_BYTES];
	size_t size;
	bool big_endian;
	unsigned short seed[3];
};

static uint32_t below(struct page_writer *writer, uint64_t limit)
{
	return (uint32_t)((uint64_t)nrand48(writer->seed) % limit);
}

static void put(struct page_writer *writer, uint64_t value, unsigned size)
{
	for (unsigned i = 0; i < size; i++)
		writer->bytes[writer->size++] =
			(uint8_t)(value >> 8 * (writer->big_endian ? size - 1 - i : i));
}

/* A record, short or long, a discarded one, or an entry that only moves the clock. */
static void put_entry(struct page_writer *writer)
{
	const uint32_t type = below(writer, 32), delta = 1 + below(writer, BIT(DELTA_BITS) - 1);
	uint32_t words = type;

	put(writer, writer->big_endian ? type << DELTA_BITS | delta : delta << 5 | type, 4);
	if (type == ENTRY_TIME_EXTEND || type == ENTRY_TIME_STAMP) {
		put(writer, below(writer, BIT(31)), 4);
		return;
	}
	if (type == ENTRY_LONG || type == ENTRY_PADDING) {
		words = 1 + below(writer, 100);
		put(writer, 4 + 4 * words, 4);
	}
	while (words--)
		put(writer, below(writer, BIT(31)), 4);
}

static void write_page(struct page_writer *writer, unsigned long_size)
{
	/* No loss; a loss of unknown size; a loss whose count follows the entries. */
	static const uint64_t loss_bits[] = { 0, BIT(31), BIT(31) | BIT(30) };
	const size_t start = 8 + long_size;

	writer->size = start;
	while (writer->size + LARGEST_ENTRY + long_size <= PAGE_BYTES)
		put_entry(writer);

	const uint64_t commit = (writer->size - start) | loss_bits[below(writer, 3)];

	put(writer, 1 + below(writer, 1000), long_size);
	writer->size = 0;
	put(writer, (uint64_t)below(writer, BIT(31)) << 20, 8);
	put(writer, commit, long_size);
}

static void compare_page(const struct tracedat *file, struct kbuffer *theirs, uint8_t *bytes)
{
	struct cursor pages = cursor_over(bytes, PAGE_BYTES, file->swap);
	struct ring_page ours;
	unsigned long long time;
	size_t size = 0, records = 0;

	assert_true(page_open(file, &(struct ring){ 0 }, &pages, &ours));
	assert_int_equal(kbuffer_load_subbuffer(theirs, bytes), 0);
	/* kbuffer tells of a loss only if a record opens the page, and as -1 if it has no count. */
	if (kbuffer_curr_index(theirs) == 0)
		assert_int_equal(kbuffer_missed_events(theirs),
				 ours.lost ? (int)ours.lost : -(int)ours.follows_loss);
	for (void *payload = kbuffer_read_event(theirs, &time); payload;
	     payload = kbuffer_next_event(theirs, &time), records++) {
		assert_ptr_equal(page_next_payload(&ours, file->swap, &size), payload);
		assert_int_equal(size, kbuffer_event_size(theirs));
		assert_int_equal(ours.time, time);
	}
	assert_null(page_next_payload(&ours, file->swap, &size));
	assert_false(ours.damaged);
	assert_int_not_equal(records, 0);
}

TEST(sound_pages_of_every_byte_order_and_word_size_read_alike)
{
	for (unsigned variant = 0; variant < 4; variant++) {
		struct page_writer writer = { .big_endian = variant & 1, .seed = { 1, 2, 3 } };
		struct tracedat file = { .swap = writer.big_endian != HOST_IS_BIG_ENDIAN,
					 .long_size = variant & 2 ? 8 : 4 };
		struct kbuffer *theirs = kbuffer_alloc(
			file.long_size == 8 ? KBUFFER_LSIZE_8 : KBUFFER_LSIZE_4,
			writer.big_endian ? KBUFFER_ENDIAN_BIG : KBUFFER_ENDIAN_LITTLE);

		vec_push(&file.buffers, { .page_size = PAGE_BYTES });
		for (unsigned i = 0; i < PAGES; i++) {
			write_page(&writer, file.long_size);
			compare_page(&file, theirs, writer.bytes);
		}
		vec_free(&file.buffers);
		kbuffer_free(theirs);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sound_pages_of_every_byte_order_and_word_size_read_alike),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

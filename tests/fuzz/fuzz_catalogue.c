/* Any bytes as a catalogue: as they are, and with the checksum that lets them in. */
#include <zlib.h>

#include "symbols/catalogue/format.h"
#include "tests/fuzz/harness.h"

enum { MAX_SEARCHES = 64 };

/* Each record of a sound volume must be found by its first two words. */
static void search_all(const struct volume *volume)
{
	struct record_search all = { volume->records, .end = volume->end }, some;

	for (int i = 0; i < MAX_SEARCHES && record_next(&all); i++) {
		some = volume_search(volume, "%s %s ", all.record.words[0], all.record.words[1]);
		while (some.next != all.next)
			if (!record_next(&some))
				abort();
	}
	some = volume_search(volume, "takes ~ ");
	record_next(&some);
}

static void read_catalogue(const char *text, size_t size)
{
	AUTO_VEC volume_list volumes = { 0 };

	error_free(volumes_split(text, size, &volumes));
	vec_each(volume, &volumes) {
		struct error *error = volume_check(volume);

		if (!error)
			search_all(volume);
		error_free(error);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_VEC text_buffer sealed = { 0 };

	text_add_bytes(&sealed, data, size);
	text_printf(&sealed, "end %08lx\n", crc32_z(0, data, size));
	read_catalogue((const char *)data, size);
	read_catalogue(sealed.items, sealed.count);
	return 0;
}

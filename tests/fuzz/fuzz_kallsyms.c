/* Any bytes as a kallsyms: through the parser, and on to the names of its own addresses. */
#include "symbols/kernel/kallsyms.h"
#include "symbols/symbols.h"

enum { MAX_LOOKUPS = 32 };

struct fuzzed_bytes {
	const uint8_t *data;
	size_t size;
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct error *read_input(void *context, text_buffer *text)
{
	const struct fuzzed_bytes *input = context;

	text_add_bytes(text, input->data, input->size);
	return NULL;
}

static void look_up(struct symbols *symbols, const symbol_table *table)
{
	for (size_t i = 0; i < min_u64(table->count, MAX_LOOKUPS); i++) {
		const struct symbol *symbol = &table->items[i];
		const struct frame *frame =
			symbols_kernel_frame(symbols, symbol->address + i, i % 2, 0);

		if ((i && symbol[-1].address > symbol->address) || !symbol->name[0] ||
		    !text_starts_with(frame->site, frame->function))
			abort();
		symbols_note_runqueue(symbols, symbol->address);
		symbols_kernel_data(symbols, symbol->address + i);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fuzzed_bytes input = { data, size };
	struct machine machine = { .arch = "x86_64",
				   .read_kallsyms = read_input,
				   .kallsyms_context = &input };
	struct kallsyms kallsyms;
	struct symbols *symbols;

	vec_push(&machine.modules,
		 (struct mapping){ .start = 0xffffffffc0000000, .length = 0x4000, .path = "[m]" });
	error_free(kallsyms_parse(data, size, &kallsyms));
	if (symbols_open(&machine, "-", &(struct symbol_options){ 0 }, &symbols))
		abort();
	look_up(symbols, &kallsyms.core);
	look_up(symbols, &kallsyms.in_modules);
	symbols_warnings(symbols, true);
	symbols_close(symbols);
	kallsyms_free(&kallsyms);
	vec_free(&machine.modules);
	return 0;
}

/* Names, roles and origins in a kernel whose kallsyms is inside the recording. */
#include "symbols/symbols.h"
#include "tests/unit/support.h"

#define TEXT UINT64_C(0xffffffff81000000)
#define MODULES UINT64_C(0xffffffffc0000000)
#define HEAP UINT64_C(0xffff888100000000)

static const char full[] = "0000000000000000 A __per_cpu_start\n"
			   "0000000000001200 A batch_lock\n"
			   "0000000000002a40 A runqueues\n"
			   "0000000000004000 A __per_cpu_end\n"
			   "ffffffff81000000 T _text\n"
			   "ffffffff81000000 T _stext\n"
			   "ffffffff81000000 t startup\n"
			   "ffffffff81001000 t alpha.isra.0.cold\n"
			   "ffffffff81002000 T __traceiter_contention_begin\n"
			   "ffffffff81003000 T up_write\n"
			   "ffffffff81004000 T down_the_line\n"
			   "ffffffff81005000 T __start_of_something\n"
			   "ffffffff81005000 t __pi_beta\n"
			   "ffffffff81005000 t __beta\n"
			   "ffffffff81006000 T __notifier_range_start\n"
			   "ffffffff81007000 t _RNvNtCs1234_6kernel4sync4take\n"
			   "ffffffff81008000 T __sched_text_start\n"
			   "ffffffff81008000 t __schedule\n"
			   "ffffffff81009000 T __sched_text_end\n"
			   "ffffffff81009000 T __lock_text_start\n"
			   "ffffffff81009010 T _raw_spin_lock\n"
			   "ffffffff8100a000 T __lock_text_end\n"
			   "ffffffff8100a000 T omega\n"
			   "ffffffff8100b000 T _etext\n"
			   "ffffffff82000000 T tasklist_lock\n"
			   "ffffffff82000040 d table\n"
			   "ffffffff82001000 D __init_begin\n"
			   "ffffffff82001000 d boot_only\n"
			   "ffffffff82002000 D __init_end\n"
			   "ffffffff82002000 b last_lock\n"
			   "ffffffff82003000 B _end\n"
			   "ffffffffc0000000 t cleanup_module\t[mod]\n"
			   "ffffffffc0000000 t mod_exit\t[mod]\n"
			   "ffffffffc0000100 t mod_last\t[mod]\n"
			   "ffffffffc0100000 b mod_lock\t[mod]\n"
			   "ffffffffc0200000 t other_work\t[other]\n";

static const char functions_only[] = "c0300000 T _stext\n"
				     "c0301000 T alpha\n"
				     "c0302000 T _raw_spin_lock\n"
				     "c0303000 t __mutex_lock.constprop.0\n"
				     "c0304000 T down_killable\n"
				     "c0305000 T download\n"
				     "c0e00000 D _etext\n";

static struct error *read_text(void *context, text_buffer *text)
{
	text_add(text, context);
	return NULL;
}

static struct symbols *open_with(struct machine *machine, const char *kallsyms)
{
	struct symbols *symbols;

	machine->read_kallsyms = kallsyms ? read_text : NULL;
	machine->kallsyms_context = (void *)kallsyms;
	assert_succeeds(symbols_open(machine, "-", &(struct symbol_options){ 0 }, &symbols));
	return symbols;
}

static void assert_frame(struct symbols *symbols, uint64_t address, const char *function,
			 enum frame_role role)
{
	const struct frame *frame = symbols_kernel_frame(symbols, address, false, 0);

	assert_string_equal(frame->function, function);
	assert_int_equal(frame->role, role);
	assert_int_equal(frame->resolved, !text_starts_with(function, "0x"));
}

/* "-" stands for no symbol. */
static void assert_data(struct symbols *symbols, uint64_t address, const char *symbol,
			uint64_t offset, enum origin origin)
{
	struct data_name name = symbols_kernel_data(symbols, address);

	assert_string_equal(name.symbol ? name.symbol : "-", symbol);
	assert_int_equal(name.offset, offset);
	assert_int_equal(name.origin, origin);
}

TEST(the_real_function_wins_among_aliases)
{
	struct machine machine = { 0 };
	struct symbols *symbols = open_with(&machine, full);

	assert_frame(symbols, TEXT + 8, "startup", FRAME_CALLER);
	assert_frame(symbols, TEXT + 0x5008, "__beta", FRAME_CALLER);
	assert_frame(symbols, TEXT + 0x6008, "__notifier_range_start", FRAME_CALLER);
	assert_frame(symbols, TEXT + 0x7008, "kernel::sync::take", FRAME_CALLER);
	assert_frame(symbols, MODULES + 8, "mod_exit", FRAME_CALLER);
	symbols_close(symbols);
}

TEST(a_return_address_belongs_to_the_call_before_it)
{
	struct machine machine = { 0 };
	struct symbols *symbols = open_with(&machine, full);
	const struct frame *frame = symbols_kernel_frame(symbols, TEXT + 0x2000, true, 0);

	assert_string_equal(frame->function, "alpha");
	assert_string_equal(frame->site, "alpha.isra.0.cold+0x1000");
	assert_string_equal(frame->object, "kernel");
	assert_ptr_equal(frame, symbols_kernel_frame(symbols, TEXT + 0x2000, true, 99));
	assert_true(symbols_kernel_defines(symbols, "alpha"));
	assert_false(symbols_kernel_defines(symbols, "alph"));
	symbols_close(symbols);
}

TEST(roles_follow_sections_and_names)
{
	struct machine machine = { 0 };
	struct symbols *symbols = open_with(&machine, full);

	assert_frame(symbols, TEXT + 0x2000, "__traceiter_contention_begin", FRAME_TRACING);
	assert_frame(symbols, TEXT + 0x3008, "up_write", FRAME_LOCKING);
	assert_frame(symbols, TEXT + 0x4008, "down_the_line", FRAME_CALLER);
	assert_frame(symbols, TEXT + 0x8008, "__schedule", FRAME_LOCKING);
	assert_frame(symbols, TEXT + 0x9fff, "_raw_spin_lock", FRAME_LOCKING);
	assert_frame(symbols, TEXT + 0xa000, "omega", FRAME_CALLER);
	symbols_close(symbols);

	symbols = open_with(&machine, functions_only);
	assert_frame(symbols, 0xc0301008, "alpha", FRAME_CALLER);
	assert_frame(symbols, 0xc0302008, "_raw_spin_lock", FRAME_LOCKING);
	assert_frame(symbols, 0xc0303008, "__mutex_lock", FRAME_LOCKING);
	assert_frame(symbols, 0xc0304008, "down_killable", FRAME_LOCKING);
	assert_frame(symbols, 0xc0305008, "download", FRAME_CALLER);
	symbols_close(symbols);
}

TEST(no_name_is_borrowed)
{
	struct machine machine = { 0 };
	struct symbols *symbols = open_with(&machine, full);

	assert_frame(symbols, TEXT - 8, "0xffffffff80fffff8", FRAME_CALLER);
	assert_frame(symbols, TEXT + 0xb008, "0xffffffff8100b008", FRAME_CALLER);
	assert_frame(symbols, MODULES + 0xfff, "mod_last", FRAME_CALLER);
	assert_frame(symbols, MODULES + 0x1000, "0xffffffffc0001000", FRAME_CALLER);
	assert_frame(symbols, MODULES + 0x300000, "0xffffffffc0300000", FRAME_CALLER);
	symbols_close(symbols);
}

TEST(locks_have_symbols_and_origins)
{
	struct machine machine = { .arch = "x86_64" };
	struct symbols *symbols = open_with(&machine, full);

	assert_data(symbols, TEXT + 0x1000000, "tasklist_lock", 0, ORIGIN_STATIC);
	assert_data(symbols, TEXT + 0x1000058, "table", 0x18, ORIGIN_STATIC);
	assert_data(symbols, TEXT + 0x1001008, "-", 0, ORIGIN_DYNAMIC);
	assert_data(symbols, TEXT + 0x1003008, "-", 0, ORIGIN_DYNAMIC);
	assert_data(symbols, HEAP, "-", 0, ORIGIN_DYNAMIC);
	assert_data(symbols, MODULES + 0x100018, "mod_lock", 0x18, ORIGIN_MODULE);
	assert_data(symbols, MODULES + 0x180000, "-", 0, ORIGIN_MODULE);
	symbols_close(symbols);
}

TEST(a_run_queue_reveals_its_cpus_area)
{
	struct machine machine = { 0 };
	struct symbols *symbols = open_with(&machine, full);

	symbols_note_runqueue(symbols, HEAP + 0x2a58);
	assert_data(symbols, HEAP + 0x2a58, "runqueues", 0x18, ORIGIN_PERCPU);
	assert_data(symbols, HEAP + 0x1200, "batch_lock", 0, ORIGIN_PERCPU);
	assert_data(symbols, HEAP + 0x4000, "-", 0, ORIGIN_DYNAMIC);
	assert_data(symbols, HEAP - 8, "-", 0, ORIGIN_DYNAMIC);
	symbols_close(symbols);
}

TEST(without_variables_the_end_of_the_image_is_unknown)
{
	struct machine machine = { 0 };
	struct symbols *symbols = open_with(&machine, functions_only);

	assert_data(symbols, 0xc1400000, "-", 0, ORIGIN_UNKNOWN);
	assert_data(symbols, 0xe0000000, "-", 0, ORIGIN_DYNAMIC);
	symbols_close(symbols);
}

TEST(generated_code_is_named_for_its_time)
{
	struct machine machine = { 0 };
	const uint64_t start = MODULES + 0x800;

	vec_push(&machine.generated, (struct generated_code){ start, 0x40, 10, 20, "bpf_prog_a" });
	vec_push(&machine.generated,
		 (struct generated_code){ start, 0x80, 30, UINT64_MAX, "bpf_prog_b" });

	struct symbols *symbols = open_with(&machine, full);

	assert_string_equal(symbols_kernel_frame(symbols, start + 8, true, 15)->site,
			    "bpf_prog_a+0x8");
	assert_false(symbols_kernel_frame(symbols, start + 8, true, 25)->resolved);
	assert_string_equal(symbols_kernel_frame(symbols, start + 8, true, 35)->site,
			    "bpf_prog_b+0x8");
	symbols_close(symbols);
	vec_free(&machine.generated);
}

TEST(only_a_question_brings_a_warning)
{
	struct machine machine = { 0 };
	struct symbols *symbols = open_with(&machine, NULL);

	assert_false(symbols_kernel_defines(symbols, "_text"));
	assert_int_equal(symbols_warnings(symbols, true)->lines.count, 0);
	assert_frame(symbols, TEXT, "0xffffffff81000000", FRAME_CALLER);
	assert_data(symbols, HEAP, "-", 0, ORIGIN_UNKNOWN);
	assert_int_equal(symbols_warnings(symbols, true)->lines.count, 1);
	assert_non_null(
		strstr(symbols_warnings(symbols, true)->lines.items[0], "copy /proc/kallsyms"));
	symbols_close(symbols);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_real_function_wins_among_aliases),
		cmocka_unit_test(a_return_address_belongs_to_the_call_before_it),
		cmocka_unit_test(roles_follow_sections_and_names),
		cmocka_unit_test(no_name_is_borrowed),
		cmocka_unit_test(locks_have_symbols_and_origins),
		cmocka_unit_test(a_run_queue_reveals_its_cpus_area),
		cmocka_unit_test(without_variables_the_end_of_the_image_is_unknown),
		cmocka_unit_test(generated_code_is_named_for_its_time),
		cmocka_unit_test(only_a_question_brings_a_warning),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

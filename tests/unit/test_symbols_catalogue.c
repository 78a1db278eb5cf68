#include "symbols/catalogue/format.h"
#include "tests/unit/support.h"

static bool has_record(const struct volume *volume, const char *prefix, const char *last_word)
{
	struct record_search search = volume_search(volume, "%s", prefix);

	while (record_next(&search))
		if (!last_word ||
		    text_equal(search.record.words[search.record.count - 1], last_word))
			return true;
	return false;
}

TEST(every_built_in_volume_is_sound_and_has_no_call_sites)
{
	struct packed_volume packed = { 0 };
	struct volume volume;
	size_t count = 0, bytes = 0;

	for (; builtin_next(&packed, &volume); count++) {
		const struct volume label = volume;
		char *text = builtin_unpack(packed, &volume);
		const size_t size = (size_t)(volume.end - text) + strlen("end 01234567\n");
		AUTO_VEC volume_list split = { 0 };

		assert_string_equal(label.release, volume.release);
		assert_string_equal(label.arch, volume.arch);
		assert_succeeds(volumes_split(text, size, &split));
		assert_ptr_equal(split.items[0].end, volume.end);
		assert_succeeds(volume_check(&volume));
		assert_true(
			has_record(&volume, "takes vm_mmap_pgoff rwsem ", "mm_struct.mmap_lock"));
		assert_true(has_record(&volume, "takes __schedule spinlock ", "rq.__lock"));
		assert_true(has_record(&volume, "takes xfs_buf_lock semaphore ", "xfs_buf.b_sema"));
		assert_false(has_record(&volume, "site ", NULL));
		bytes += packed.size;
		free(text);
	}
	assert_int_equal(count, 5);
	assert_in_range(bytes, 1, 2000000);
}

TEST(primitives_are_told_from_functions_with_like_names)
{
	assert_int_equal(kernel_function_named("_raw_spin_lock_irqsave").primitive->kind,
			 KIND_SPINLOCK);
	assert_int_equal(kernel_function_named("_raw_write_lock_bh").primitive->kind, KIND_RWLOCK);
	assert_int_equal(kernel_function_named("__down").primitive->kind, KIND_SEMAPHORE);
	assert_int_equal(kernel_function_named("down_read_trylock").primitive->operations,
			 OPERATION_TRY);
	assert_int_equal(kernel_function_named("_atomic_dec_and_lock").primitive->argument, 1);
	assert_null(kernel_function_named("raw_spin_rq_lock_nested").primitive);
	assert_null(kernel_function_named("__raw_spin_lock_init").primitive);
	assert_null(kernel_function_named("update_curr").primitive);
	assert_null(kernel_function_named("_").primitive);
	/* A function has the traits of several rows, and underscores can matter. */
	assert_int_equal(kernel_function_named("__mutex_lock").traits & (FN_SLOW_PATH | FN_SLEEPS),
			 FN_SLOW_PATH | FN_SLEEPS);
	assert_false(kernel_function_is("mutex_lock", FN_SLOW_PATH));
	assert_true(kernel_function_is("raw_spin_rq_lock_nested", FN_WRAPPER));
	assert_string_equal(kernel_function_named("__arm64_sys_newfstat").syscall, "fstat");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_built_in_volume_is_sound_and_has_no_call_sites),
		cmocka_unit_test(primitives_are_told_from_functions_with_like_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

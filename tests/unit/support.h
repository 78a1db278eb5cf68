/* What every unit test includes: cmocka, after the headers that it needs. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"

#define TEST(name) static void name(UNUSED void **state)

/* Both free the error. */
void assert_succeeds(struct error *error);
void assert_fails_with(struct error *error, const char *part_of_message);

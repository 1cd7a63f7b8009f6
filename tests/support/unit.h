/* What every cmocka program includes. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/*
 * The main of a test program. Without arguments it runs all cases, with --list it names them,
 * and with a name it runs that one. pytest uses the last two to give each case a process.
 */
#define unit_main(argc, argv, tests) unit_run(argc, argv, tests, sizeof(tests) / sizeof((tests)[0]))

int unit_run(int argc, char **argv, const struct CMUnitTest *tests, size_t count);

/* Set-up and teardown that make *state a talloc context. */
int unit_memory_setup(void **state);
int unit_memory_teardown(void **state);

#define unit_case(f) cmocka_unit_test_setup_teardown(f, unit_memory_setup, unit_memory_teardown)

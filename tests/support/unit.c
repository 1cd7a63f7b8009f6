#include "tests/support/unit.h"

#include <stdio.h>
#include <string.h>
#include <talloc.h>

int unit_run(int argc, char **argv, const struct CMUnitTest *tests, size_t count)
{
	if (argc < 2) {
		return _cmocka_run_group_tests(argv[0], tests, count, NULL, NULL) != 0;
	}
	if (strcmp(argv[1], "--list") == 0) {
		for (size_t i = 0; i < count; i++) {
			puts(tests[i].name);
		}
		return 0;
	}
	for (size_t i = 0; i < count; i++) {
		if (strcmp(tests[i].name, argv[1]) == 0) {
			return _cmocka_run_group_tests(argv[0], &tests[i], 1, NULL, NULL) != 0;
		}
	}
	fprintf(stderr, "%s has no case %s\n", argv[0], argv[1]);
	return 1;
}

int unit_memory_setup(void **state)
{
	*state = talloc_new(NULL);
	return *state == NULL;
}

int unit_memory_teardown(void **state)
{
	return talloc_free(*state);
}

#include "tests/memory/shortage.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>

#include "tests/support/unit.h"

/* The loader calls malloc() before AddressSanitizer is ready. */
#define UNCHECKED __attribute__((no_sanitize("address", "undefined")))

void *checked_malloc(size_t size) __asm__("__interceptor_malloc");
void *checked_realloc(void *old, size_t size) __asm__("__interceptor_realloc");
size_t heap_size(void) __asm__("__sanitizer_get_current_allocated_bytes");

static struct {
	bool counts, paused, lasts;
	unsigned made, first_to_fail;
} shortage;

UNCHECKED static bool strikes(void)
{
	if (!shortage.counts || shortage.paused || ++shortage.made < shortage.first_to_fail ||
	    (shortage.made > shortage.first_to_fail && !shortage.lasts)) {
		return false;
	}
	errno = ENOMEM;
	return true;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

UNCHECKED void *malloc(size_t size)
{
	return strikes() ? NULL : checked_malloc(size);
}

UNCHECKED void *realloc(void *old, size_t size)
{
	return strikes() ? NULL : checked_realloc(old, size);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

void shortage_begin(void)
{
	shortage.counts = true;
}

void shortage_end(void)
{
	shortage.counts = false;
}

void shortage_pause(bool paused)
{
	shortage.paused = paused;
}

bool shortage_has_struck(void)
{
	return shortage.made >= shortage.first_to_fail;
}

static unsigned count_descriptors(void)
{
	DIR *directory = opendir("/proc/self/fd");
	unsigned count = 0;

	assert_non_null(directory);
	while (readdir(directory) != NULL) {
		count++;
	}
	closedir(directory);
	return count;
}

static void run(void (*scenario)(TALLOC_CTX *memory), unsigned first_to_fail, bool lasts)
{
	TALLOC_CTX *memory = talloc_new(NULL);

	shortage = (typeof(shortage)){ .first_to_fail = first_to_fail, .lasts = lasts };
	scenario(memory);
	shortage_end();
	talloc_free(memory);
}

static unsigned explore(void (*scenario)(TALLOC_CTX *memory), bool lasts)
{
	const unsigned descriptors = count_descriptors();
	const size_t size = heap_size();
	unsigned number = 0;

	do {
		run(scenario, ++number, lasts);
		if (count_descriptors() != descriptors || heap_size() != size) {
			fail_msg("failing allocation %u leaves %d descriptors and %zd bytes",
				 number, (int)(count_descriptors() - descriptors),
				 (ssize_t)(heap_size() - size));
		}
	} while (shortage_has_struck());
	return number - 1;
}

unsigned shortage_explore(void (*scenario)(TALLOC_CTX *memory))
{
	/* The libraries keep some of what they allocate at first. */
	run(scenario, UINT32_MAX, false);
	explore(scenario, true);
	return explore(scenario, false);
}

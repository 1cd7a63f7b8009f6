/*
 * A preload that shifts the wall clock, and no other, by as many seconds as the symbolic link
 * $WALL_CLOCK_SHIFT says. A link is replaced atomically, and read in one call.
 */
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static long shift_s(void)
{
	const char *path = getenv("WALL_CLOCK_SHIFT");
	char text[32] = "";

	if (path == NULL || readlink(path, text, sizeof(text) - 1) < 0) {
		return 0;
	}
	return strtol(text, NULL, 10);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *now)
{
	int ret = (int)syscall(SYS_clock_gettime, clock, now);

	if (ret == 0 && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)) {
		now->tv_sec += shift_s();
	}
	return ret;
}

int gettimeofday(struct timeval *restrict now, __attribute__((unused)) void *restrict zone)
{
	struct timespec exact;
	int ret = clock_gettime(CLOCK_REALTIME, &exact);

	TIMESPEC_TO_TIMEVAL(now, &exact);
	return ret;
}

time_t time(time_t *now)
{
	struct timespec exact;

	clock_gettime(CLOCK_REALTIME, &exact);
	if (now != NULL) {
		*now = exact.tv_sec;
	}
	return exact.tv_sec;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

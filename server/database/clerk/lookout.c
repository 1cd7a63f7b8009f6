#include "server/database/clerk/lookout.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>

#include "server/database/clerk/content.h"
#include "server/database/clerk/parcel.h"
#include "server/database/clerk/tell.h"

#define INTERVAL_US 100000

static sigset_t ticks;
static atomic_int watched = -1;

static void *run(UNUSED void *arg)
{
	int number;

	while (sigwait(&ticks, &number) == 0) {
		struct flock range = { .l_type = F_WRLCK, .l_start = WORK_OFFSET };
		bool locked = fcntl(watched, F_GETLK, &range) == 0 && range.l_type != F_UNLCK;

		tell(&(struct channel_message){ .kind = CLERK_BLOCKED,
						.number = locked ? MAX(range.l_pid, 0) : 0 });
	}
	return NULL;
}

/* The signal stays blocked, so that it interrupts no call on a file. */
void lookout_start(void)
{
	pthread_t thread;

	sigemptyset(&ticks);
	sigaddset(&ticks, SIGALRM);
	pthread_sigmask(SIG_BLOCK, &ticks, NULL);
	if (pthread_create(&thread, NULL, run, NULL) == 0) {
		pthread_detach(thread);
	}
}

void lookout_watch(int fd)
{
	const struct timeval interval = { .tv_usec = fd >= 0 ? INTERVAL_US : 0 };

	watched = fd;
	setitimer(ITIMER_REAL, &(struct itimerval){ interval, interval }, NULL);
}

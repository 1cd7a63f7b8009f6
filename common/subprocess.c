#include "common/subprocess.h"

#include <errno.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/util.h"

/* It belongs to the event loop, since even a killed process may take long to end. */
struct reaper {
	pid_t pid;
	struct subprocess *subprocess; /* NULL once nobody waits for it. */
};

struct subprocess {
	struct reaper *reaper; /* NULL once the child has ended. */
	subprocess_fn *ended;
	void *arg;
};

void subprocess_signal(struct subprocess *subprocess, int number)
{
	if (subprocess->reaper != NULL) {
		kill(-subprocess->reaper->pid, number);
	}
}

static int subprocess_destructor(struct subprocess *subprocess)
{
	subprocess_signal(subprocess, SIGKILL);
	if (subprocess->reaper != NULL) {
		subprocess->reaper->subprocess = NULL;
	}
	return 0;
}

static int reaper_destructor(struct reaper *reaper)
{
	if (reaper->subprocess != NULL) {
		reaper->subprocess->reaper = NULL;
	}
	return 0;
}

static void on_ended(UNUSED struct tevent_context *ev, UNUSED struct tevent_fd *fde,
		     UNUSED uint16_t flags, void *arg)
{
	struct reaper *reaper = arg;
	struct subprocess *subprocess = reaper->subprocess;
	pid_t pid = reaper->pid;
	siginfo_t info = { 0 };
	bool known = waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0;

	if (known && info.si_pid == 0) {
		return; /* A debugger has yet to let go of it. */
	}
	talloc_free(reaper);
	if (subprocess != NULL) {
		int number = known ? info.si_status : SIGKILL;

		subprocess->ended(subprocess->arg, info.si_code == CLD_EXITED ? number : -number);
	}
	waitpid(pid, NULL, WNOHANG);
}

struct subprocess *subprocess_watch(TALLOC_CTX *owner, struct tevent_context *ev, pid_t pid,
				    subprocess_fn *ended, void *arg)
{
	int fd = pidfd_open(pid, 0);
	int code = fd < 0 ? errno : ENOMEM;
	struct subprocess *subprocess = talloc(owner, struct subprocess);
	struct reaper *reaper = talloc(ev, struct reaper);
	struct tevent_fd *fde = NULL;

	if (fd >= 0 && subprocess != NULL && reaper != NULL) {
		fde = tevent_add_fd(ev, reaper, fd, TEVENT_FD_READ, on_ended, reaper);
	}
	if (fde == NULL) {
		talloc_free(subprocess);
		talloc_free(reaper);
		close(fd);
		kill(-pid, SIGKILL);
		waitpid(pid, NULL, 0);
		errno = code;
		return NULL;
	}
	tevent_fd_set_auto_close(fde);
	*reaper = (struct reaper){ .pid = pid, .subprocess = subprocess };
	*subprocess = (struct subprocess){ .reaper = reaper, .ended = ended, .arg = arg };
	talloc_set_destructor(reaper, reaper_destructor);
	talloc_set_destructor(subprocess, subprocess_destructor);
	return subprocess;
}

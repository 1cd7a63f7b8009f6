#include "tests/bench/floor.h"

#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/util.h"

static int checked(int result)
{
	if (result < 0) {
		err(1, "cannot set up the relays");
	}
	return result;
}

static void connect_pair(int ends[2])
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	int listener = checked(socket(AF_INET, SOCK_STREAM, 0)), on = 1;

	checked(bind(listener, (struct sockaddr *)&address, size));
	checked(listen(listener, 1));
	checked(getsockname(listener, (struct sockaddr *)&address, &size));
	ends[0] = checked(socket(AF_INET, SOCK_STREAM, 0));
	checked(connect(ends[0], (struct sockaddr *)&address, size));
	ends[1] = checked(accept(listener, NULL, NULL));
	close(listener);
	for (int i = 0; i < 2; i++) {
		checked(setsockopt(ends[i], IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)));
	}
}

static bool pass_on(int from, int to)
{
	static char buffer[256 * KIB];
	ssize_t size = read(from, buffer, sizeof(buffer));

	return size > 0 && send(to, buffer, size, MSG_NOSIGNAL) == size;
}

/* Returns the client's end. The relay ends with this process. */
static int start_relay(int wire, bool reflect)
{
	struct pollfd inputs[] = { { .fd = wire, .events = POLLIN }, { .events = POLLIN } };
	int ends[2];

	checked(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	if (checked(fork()) > 0) {
		close(wire);
		close(ends[1]);
		return ends[0];
	}
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	close(ends[0]);
	inputs[1].fd = ends[1];
	while (poll(inputs, ARRAY_SIZE(inputs), -1) > 0 &&
	       (inputs[0].revents == 0 || pass_on(wire, reflect ? wire : ends[1])) &&
	       (inputs[1].revents == 0 || pass_on(ends[1], wire))) {
	}
	_exit(0);
}

void floor_start(bool reflect, int *near_fd, int *far_fd)
{
	int wire[2];

	connect_pair(wire);
	*near_fd = start_relay(wire[0], false);
	*far_fd = start_relay(wire[1], reflect);
}

/* Loads two nodes through their client sockets, or the floor, and prints its figures as JSON. */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/text.h"
#include "common/wire.h"
#include "tests/bench/floor.h"
#include "tests/bench/samples.h"
#include "tests/bench/session.h"

/* A flood has at most this much under way, which the receiver reports in quarters. */
#define WINDOW_MESSAGES 8192
#define WINDOW_BYTES (4 * MIB)

/* Of a flood, one message in so many is timed on its way. */
#define TIMED_ONE_IN 16

static struct session near, far;
static uint64_t srvid, size, duration_ns;
static bool flooding;

static bool is_timed(uint64_t number)
{
	return flooding && number % TIMED_ONE_IN == 0;
}

/* Test messages begin with their number and, if timed, the time. An empty message ends the test. */
static void send_message(struct session *from, uint32_t pnn, uint64_t number, size_t bytes)
{
	static uint8_t data[SESSION_MAX_DATA];
	const struct packet packet = {
		.operation = CTDB_REQ_MESSAGE,
		.destnode = pnn,
		.srvid = srvid,
		.data = bytes_of(data, bytes),
	};
	const uint64_t head[] = { number, is_timed(number) ? clock_now_ns() : 0 };

	memcpy(data, head, sizeof(head));
	session_send(from, &packet);
}

static bool receive_message(struct session *at, uint64_t number)
{
	struct packet packet;
	struct reader in;

	session_receive(at, &packet);
	in = reader_of(packet.data);
	if (packet.operation != CTDB_REQ_MESSAGE ||
	    (packet.data.size > 0 && (packet.data.size != size || read_u64(&in) != number))) {
		errx(1, "message %" PRIu64 " is lost or damaged", number);
	}
	if (packet.data.size > 0 && is_timed(number)) {
		samples_add(clock_now_ns() - read_u64(&in));
	}
	return packet.data.size > 0;
}

/* Runs `role` at the far node in a process of its own. Returns a socket to that process. */
static int start_partner(void (*role)(int fd))
{
	int ends[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) {
		err(1, "cannot make a socket pair");
	}
	pid = fork();
	if (pid < 0) {
		err(1, "cannot fork");
	}
	if (pid == 0) {
		close(ends[0]);
		role(ends[1]);
		exit(0);
	}
	close(ends[1]);
	limit_waiting(ends[0]);
	return ends[0];
}

static void end_partner(void)
{
	int status;

	send_message(&near, far.pnn, 0, 0);
	if (wait(&status) < 0 || status != 0) {
		errx(1, "the receiver failed");
	}
}

static void exchange_control(UNUSED uint64_t number)
{
	if (session_control(&near, far.pnn, CTDB_CONTROL_GET_PNN, 0) != (int32_t)far.pnn) {
		errx(1, "node %u did not answer the control", far.pnn);
	}
}

static void measure_control(void)
{
	time_operations(exchange_control, duration_ns);
}

static void exchange_reflection(UNUSED uint64_t number)
{
	struct packet packet = { .operation = CTDB_REQ_CONTROL, .opcode = CTDB_CONTROL_GET_PNN };

	session_send(&near, &packet);
	session_receive(&near, &packet);
}

static void measure_reflection(void)
{
	time_operations(exchange_reflection, duration_ns);
}

static void exchange_message(uint64_t number)
{
	send_message(&near, far.pnn, number, size);
	receive_message(&near, number);
}

static void echo(UNUSED int fd)
{
	for (uint64_t number = 0; receive_message(&far, number); number++) {
		send_message(&far, near.pnn, number, size);
	}
}

static void measure_round_trip(void)
{
	start_partner(echo);
	time_operations(exchange_message, duration_ns);
	end_partner();
}

static uint64_t quarter_window(void)
{
	return MIN(WINDOW_MESSAGES, WINDOW_BYTES / size) / 4;
}

static void sink(int fd)
{
	uint64_t quarter = quarter_window();

	for (uint64_t number = 0; receive_message(&far, number); number++) {
		if ((number + 1) % quarter == 0 && write(fd, "", 1) != 1) {
			err(1, "cannot reach the sender");
		}
	}
}

static void await_quarter(int fd)
{
	char token;

	if (read(fd, &token, 1) != 1) {
		errx(1, "the receiver has stopped counting");
	}
}

/* Only what the receiver has reported counts, and the clock runs until it has reported all. */
static void measure_flood(void)
{
	uint64_t quarter = quarter_window(), sent = 0, received = 0, start_ns;
	double seconds;
	int partner;

	flooding = true;
	samples_open();
	partner = start_partner(sink);
	start_ns = clock_now_ns();
	do {
		if (sent - received < 4 * quarter && clock_now_ns() < start_ns + duration_ns) {
			for (uint64_t i = 0; i < quarter; i++) {
				send_message(&near, far.pnn, sent++, size);
			}
		} else if (received < sent) {
			await_quarter(partner);
			received += quarter;
		}
		seconds = (double)(clock_now_ns() - start_ns) / 1e9;
	} while (received < sent || seconds * 1e9 < (double)duration_ns);
	end_partner();
	printf("{\"count\": %" PRIu64 ", \"per_s\": %.1f, ", received, (double)received / seconds);
	samples_print();
}

static const struct work {
	const char *name;
	void (*measure)(void);
	void (*measure_floor)(void);
} works[] = {
	{ "control", measure_control, measure_reflection },
	{ "round-trip", measure_round_trip, measure_round_trip },
	{ "flood", measure_flood, measure_flood },
};

static const struct work *find_work(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(works); i++) {
		if (strcmp(name, works[i].name) == 0) {
			return &works[i];
		}
	}
	return NULL;
}

static void join(struct session *session, const char *socket_path)
{
	session_open(session, socket_path);
	if (session_control(session, CTDB_CURRENT_NODE, CTDB_CONTROL_REGISTER_SRVID, srvid) != 0) {
		errx(1, "cannot register at %s", socket_path);
	}
}

int main(int argc, char **argv)
{
	const struct work *work = argc == 4 || argc == 6 ? find_work(argv[1]) : NULL;
	uint64_t duration_ms;

	if (work == NULL || !text_to_number(argv[2], SESSION_MAX_DATA, &size) ||
	    size < 2 * sizeof(uint64_t) || !text_to_number(argv[3], UINT32_MAX, &duration_ms)) {
		errx(2, "usage: load control|round-trip|flood BYTES MILLISECONDS [SOCKET SOCKET]\n"
			"BYTES is 16 to 1048576; without sockets it measures the floor");
	}
	duration_ns = duration_ms * 1000000;
	if (argc == 4) {
		floor_start(work->measure_floor == measure_reflection, &near.fd, &far.fd);
		work->measure_floor();
		return 0;
	}
	srvid = CTDB_SRVID_TEST_RANGE | getpid();
	join(&near, argv[4]);
	join(&far, argv[5]);
	work->measure();
	return 0;
}

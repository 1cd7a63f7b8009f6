#include "tests/bench/session.h"

#include <err.h>
#include <errno.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/wire.h"

#define PATIENCE_S 60

void limit_waiting(int fd)
{
	const struct timeval limit = { .tv_sec = PATIENCE_S };

	if (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)) != 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) != 0) {
		err(1, "cannot set a timeout");
	}
}

void session_open(struct session *session, const char *socket_path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (strlen(socket_path) >= sizeof(address.sun_path)) {
		errx(1, "%s is too long for a socket", socket_path);
	}
	memcpy(address.sun_path, socket_path, strlen(socket_path));
	session->start = session->end = 0;
	session->fd = socket(AF_UNIX, SOCK_STREAM, 0);
	if (session->fd < 0 ||
	    connect(session->fd, (struct sockaddr *)&address, sizeof(address)) != 0) {
		err(1, "cannot connect to %s", socket_path);
	}
	limit_waiting(session->fd);
	session->pnn = session_control(session, CTDB_CURRENT_NODE, CTDB_CONTROL_GET_PNN, 0);
}

void session_send(struct session *session, const struct packet *packet)
{
	struct encoded_packet encoded;
	struct msghdr message = { .msg_iov = encoded.iov };

	packet_encode(packet, &encoded);
	message.msg_iovlen = encoded.count;
	if (TEMP_FAILURE_RETRY(sendmsg(session->fd, &message, MSG_NOSIGNAL)) !=
	    (ssize_t)encoded.size) {
		err(1, "the daemon takes no more");
	}
}

static struct bytes buffered(const struct session *session)
{
	return bytes_of(session->input + session->start, session->end - session->start);
}

static void read_more(struct session *session)
{
	struct bytes kept = buffered(session);
	ssize_t size;

	if (kept.size == 0 || session->end == sizeof(session->input)) {
		memmove(session->input, kept.data, kept.size);
		session->start = 0;
		session->end = kept.size;
	}
	/* With a timeout on the socket, a pause by the guard interrupts the call. */
	size = TEMP_FAILURE_RETRY(read(session->fd, session->input + session->end,
				       sizeof(session->input) - session->end));
	if (size < 0) {
		err(1, "nothing comes from the daemon");
	}
	if (size == 0) {
		errx(1, "the daemon has closed the connection");
	}
	session->end += size;
}

void session_receive(struct session *session, struct packet *packet)
{
	struct error error;

	for (;;) {
		struct reader length = reader_of(buffered(session)), in = length;
		struct bytes whole = read_bytes(&in, read_u32(&length));

		if (length.overrun || in.overrun) {
			read_more(session);
			continue;
		}
		if (packet_decode(whole, packet, &error) != 0) {
			errx(1, "%s", error.text);
		}
		session->start += whole.size;
		return;
	}
}

void session_ask(struct session *session, struct packet *packet)
{
	uint32_t opcode = packet->opcode;

	packet->operation = CTDB_REQ_CONTROL;
	session_send(session, packet);
	session_receive(session, packet);
	if (packet->operation != CTDB_REPLY_CONTROL) {
		errx(1, "control %u was answered with operation %u", opcode, packet->operation);
	}
}

int32_t session_control(struct session *session, uint32_t pnn, uint32_t opcode, uint64_t srvid)
{
	struct packet packet = { .destnode = pnn, .opcode = opcode, .srvid = srvid };

	session_ask(session, &packet);
	return packet.status;
}

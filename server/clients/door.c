#include "server/clients/door.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/log.h"
#include "common/stream.h"
#include "server/clients/controls.h"

#define EXTRA_COMMANDS 64

/* For links, scripts and files: an eighth of the descriptors, if that is of any use. */
#define LEAST_RESERVE 32
#define MOST_RESERVE 1024

/* A connection that is refused stays until its first request, which is answered. */
#define MAX_REFUSED 8
#define REFUSED_MS 1000

struct door {
	const struct service *service;
	struct list refused; /* Oldest first. */
	unsigned refused_count;
	struct log_limit complaints;
};

struct refused {
	struct list link;
	struct door *door;
	struct stream *stream;
	struct error reason;
};

/* The kernel hands out the lowest free number, so all below `fd` are in use. */
static int check_reserve(int fd, bool may_use_half, struct error *error)
{
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };
	uint64_t reserve;

	getrlimit(RLIMIT_NOFILE, &limit);
	reserve = MIN(limit.rlim_cur / 8, MOST_RESERVE);
	if (reserve < LEAST_RESERVE ||
	    (fd >= 0 && fd + (may_use_half ? reserve / 2 : reserve) < limit.rlim_cur)) {
		return 0;
	}
	return error_set(error, EMFILE,
			 "ctdbd is close to its limit of %" PRIu64 " open files (RLIMIT_NOFILE)",
			 (uint64_t)limit.rlim_cur);
}

static int check_room(const struct door *door, int fd, bool for_command, struct error *error)
{
	const struct clients_settings *node = &door->service->node;
	uint32_t limit = node->config->limits.clients;

	if (node->counters->num_clients >= limit + (for_command ? EXTRA_COMMANDS : 0)) {
		return error_set(error, EUSERS, "the limit of %u \"clients\" is reached", limit);
	}
	return check_reserve(fd, for_command, error);
}

static bool is_command(pid_t pid)
{
	char path[32], name[16] = "";
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/comm", pid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd >= 0) {
		(void)!read(fd, name, sizeof(name) - 1);
		close(fd);
	}
	return strcmp(name, "ctdb\n") == 0 || strcmp(name, "ferry-ctdb\n") == 0;
}

int door_check_descriptors(const struct client *client, struct error *error)
{
	int next = fcntl(client->fd, F_DUPFD_CLOEXEC, 0);

	if (next >= 0) {
		close(next);
	}
	if (check_reserve(next, false, error) == 0) {
		return 0;
	}
	return is_command(client->pid) ? check_reserve(next, true, error) : EMFILE;
}

static bool on_request(void *arg, struct bytes bytes)
{
	struct refused *refused = arg;
	struct encoded_packet encoded;
	struct packet packet;
	struct error ignored;

	if (packet_decode(bytes, &packet, &ignored) == 0 && packet.operation == CTDB_REQ_CONTROL) {
		packet = control_failure(packet.reqid, refused->reason.text);
		packet_encode(&packet, &encoded);
		stream_write(refused->stream, encoded.iov, encoded.count);
		stream_flush(refused->stream);
	}
	talloc_free(refused);
	return true;
}

static void on_closed(void *refused, UNUSED int code, UNUSED const char *reason)
{
	talloc_free(refused);
}

static void on_silence(void *refused)
{
	talloc_free(refused);
}

static int refused_destructor(struct refused *refused)
{
	list_remove(&refused->link);
	refused->door->refused_count--;
	return 0;
}

static void refuse(struct door *door, int fd, const struct error *reason)
{
	static const struct stream_handlers handlers = { .packet = on_request,
							 .closed = on_closed };
	struct timers *timers = door->service->node.timers;
	struct refused *refused = talloc(door, struct refused);
	struct timer *timer;

	if (refused == NULL) {
		close(fd);
		return;
	}
	if (door->refused_count == MAX_REFUSED) {
		talloc_free(list_entry(door->refused.next, struct refused, link));
	}
	*refused = (struct refused){ .door = door, .reason = *reason };
	list_append(&door->refused, &refused->link);
	door->refused_count++;
	talloc_set_destructor(refused, refused_destructor);
	refused->stream =
		stream_new(refused, timers_events(timers), fd, SMALL_PACKET, &handlers, refused);
	timer = timer_new(refused, timers, on_silence, refused);
	if (refused->stream == NULL || timer == NULL) {
		talloc_free(refused);
		return;
	}
	timer_start(timer, REFUSED_MS);
}

bool door_admits(struct door *door, int fd)
{
	struct ucred peer = { 0 };
	socklen_t size = sizeof(peer);
	struct error reason;

	if (check_room(door, fd, false, &reason) == 0) {
		return true;
	}
	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	if (is_command(peer.pid) && check_room(door, fd, true, &reason) == 0) {
		return true;
	}
	if (log_limit_allows(&door->complaints)) {
		log_warning("Refused the client with pid %d: %s", peer.pid, reason.text);
	}
	refuse(door, fd, &reason);
	return false;
}

struct door *door_new(TALLOC_CTX *mem_ctx, const struct service *service)
{
	struct door *door = talloc_zero(mem_ctx, struct door);

	if (door != NULL) {
		door->service = service;
		list_init(&door->refused);
	}
	return door;
}

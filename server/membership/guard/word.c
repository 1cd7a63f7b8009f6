#include "server/membership/guard/word.h"

#include <gnutls/crypto.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static const uint8_t heading[8] = { 'F', 'E', 'R', 'R', 'Y', 'W', 'D', 1 };

#define WORD_SIZE (sizeof(heading) + WORD_SECRET_SIZE)

struct word_listener {
	int fd;
	word_fn fn;
	void *arg;
};

bool word_hash(const uint8_t secret[WORD_SECRET_SIZE], uint8_t hash[WORD_HASH_SIZE])
{
	return gnutls_hash_fast(GNUTLS_DIG_SHA256, secret, WORD_SECRET_SIZE, hash) == 0;
}

/* Returns -1 with errno set. */
static int bound_socket(const union address *address)
{
	int fd = socket(address->any.sa_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd >= 0 && bind(fd, &address->any, address_size(address)) != 0) {
		close(fd);
		return -1;
	}
	return fd;
}

void word_give(const struct word_route *route, const uint8_t secret[WORD_SECRET_SIZE])
{
	static const unsigned pauses_ms[] = { 0, 2, 12, 36 };
	/* The node's own port is left to the next daemon. */
	const union address from = address_with_port(&route->from, 0);
	uint8_t word[WORD_SIZE];
	int fd;

	if (route->count == 0 || (fd = bound_socket(&from)) < 0) {
		return;
	}
	memcpy(word, heading, sizeof(heading));
	memcpy(word + sizeof(heading), secret, WORD_SECRET_SIZE);
	for (size_t round = 0; round < ARRAY_SIZE(pauses_ms); round++) {
		if (pauses_ms[round] > 0) {
			usleep(pauses_ms[round] * 1000);
		}
		for (const union address *to = route->to; to < route->to + route->count; to++) {
			sendto(fd, word, sizeof(word), 0, &to->any, address_size(to));
		}
	}
	close(fd);
}

static void on_datagram(UNUSED struct tevent_context *ev, UNUSED struct tevent_fd *fde,
			UNUSED uint16_t flags, void *arg)
{
	const struct word_listener *listener = arg;
	uint8_t word[WORD_SIZE], hash[WORD_HASH_SIZE];

	if (recv(listener->fd, word, sizeof(word), MSG_TRUNC) == sizeof(word) &&
	    memcmp(word, heading, sizeof(heading)) == 0 &&
	    word_hash(word + sizeof(heading), hash)) {
		listener->fn(listener->arg, hash);
	}
}

int word_listen(TALLOC_CTX *mem_ctx, struct tevent_context *ev, const union address *address,
		word_fn fn, void *arg, struct error *error)
{
	struct word_listener *listener;
	struct tevent_fd *fde = NULL;
	int fd = bound_socket(address);

	if (fd < 0) {
		return error_system(error, "cannot listen on %s (UDP)",
				    address_host_port(address).text);
	}
	listener = talloc(mem_ctx, struct word_listener);
	if (listener != NULL) {
		*listener = (struct word_listener){ .fd = fd, .fn = fn, .arg = arg };
		fde = tevent_add_fd(ev, listener, fd, TEVENT_FD_READ, on_datagram, listener);
	}
	if (fde == NULL) {
		talloc_free(listener);
		close(fd);
		return error_no_memory(error);
	}
	tevent_fd_set_auto_close(fde);
	return 0;
}

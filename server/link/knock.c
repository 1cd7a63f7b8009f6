#include "server/link/knock.h"

#include <sys/socket.h>

#include "common/list.h"
#include "common/protocol.h"
#include "server/link/transport.h"

#define KNOCK 0x4b4f4e4b /* "KNOK" on a little-endian host. */

#define SHUNNED_MS (HANDSHAKE_TIMEOUT_MS + 2000)

struct knocks {
	struct timers *timers;
	struct list suspects;
	struct list unanswered;
};

struct suspect {
	struct list link;
	union address host;
	struct timer *expiry;
};

struct knock {
	struct list link; /* Among the unanswered, if it is ours. */
	struct knocks *knocks;
	int fd;
	union address peer;
	knock_fn fn;
	void *arg;
};

static struct suspect *find_suspect(const struct knocks *knocks, const union address *host)
{
	list_for_each(link, &knocks->suspects) {
		struct suspect *suspect = list_entry(link, struct suspect, link);

		if (address_same_host(&suspect->host, host)) {
			return suspect;
		}
	}
	return NULL;
}

static void acquit(void *arg)
{
	struct suspect *suspect = arg;

	if (suspect != NULL) {
		list_remove(&suspect->link);
		talloc_free(suspect);
	}
}

bool knocks_found_stock(const struct knocks *knocks, const union address *host)
{
	return find_suspect(knocks, host) != NULL;
}

/* Without this, a stranger's packet could keep us from dialling a node that answers. */
static bool owes_answer(const struct knocks *knocks, const union address *host)
{
	list_for_each(link, &knocks->unanswered) {
		if (address_same_host(&list_entry(link, struct knock, link)->peer, host)) {
			return true;
		}
	}
	return false;
}

static void suspect_host(struct knocks *knocks, const union address *host)
{
	struct suspect *suspect = find_suspect(knocks, host);

	if (suspect == NULL) {
		suspect = owes_answer(knocks, host) ? talloc_zero(knocks, struct suspect) : NULL;
		if (suspect == NULL || (suspect->expiry = timer_new(suspect, knocks->timers, acquit,
								    suspect)) == NULL) {
			talloc_free(suspect);
			return;
		}
		suspect->host = *host;
		list_append(&knocks->suspects, &suspect->link);
	}
	timer_start(suspect->expiry, SHUNNED_MS);
}

/* A fresh socket has room, and whoever reads next learns of an error. */
static void send_knock(int fd)
{
	const uint32_t knock = KNOCK;

	send(fd, &knock, sizeof(knock), MSG_NOSIGNAL);
}

/* Takes a knock off the socket, and leaves all else. Returns false if nothing has come yet. */
static bool look(int fd, uint32_t words[2], bool *ended)
{
	ssize_t size = recv(fd, words, 2 * sizeof(words[0]), MSG_PEEK);

	if (size < 0 && (errno == EAGAIN || errno == EINTR)) {
		return false;
	}
	*ended = size <= 0;
	if (words[0] == KNOCK) {
		recv(fd, words, sizeof(words[0]), 0);
	}
	return true;
}

static void on_answer(UNUSED struct tevent_context *ev, UNUSED struct tevent_fd *fde,
		      UNUSED uint16_t flags, void *arg)
{
	struct knock *knock = arg;
	bool is_stock = knocks_found_stock(knock->knocks, &knock->peer), ended;
	uint32_t words[2] = { 0 };

	if (look(knock->fd, words, &ended)) {
		knock->fn(knock->arg, !ended	 ? KNOCK_DONE
				      : is_stock ? KNOCK_BY_STOCK
						 : KNOCK_REFUSED);
	}
}

static void on_call(UNUSED struct tevent_context *ev, UNUSED struct tevent_fd *fde,
		    UNUSED uint16_t flags, void *arg)
{
	struct knock *knock = arg;
	uint32_t words[2] = { 0 };
	bool ended;

	if (!look(knock->fd, words, &ended)) {
		return;
	}
	if (words[0] == KNOCK) {
		send_knock(knock->fd);
	} else if (words[1] == CTDB_MAGIC) {
		suspect_host(knock->knocks, &knock->peer);
		knock->fn(knock->arg, KNOCK_BY_STOCK);
		return;
	}
	if (!ended) {
		acquit(find_suspect(knock->knocks, &knock->peer));
	}
	knock->fn(knock->arg, KNOCK_DONE);
}

static int knock_destructor(struct knock *knock)
{
	list_remove(&knock->link);
	return 0;
}

struct knock *knock_new(TALLOC_CTX *mem_ctx, struct knocks *knocks, int fd,
			const union address *peer, bool dialled, knock_fn fn, void *arg)
{
	struct knock *knock = talloc(mem_ctx, struct knock);

	if (knock == NULL || tevent_add_fd(timers_events(knocks->timers), knock, fd, TEVENT_FD_READ,
					   dialled ? on_answer : on_call, knock) == NULL) {
		talloc_free(knock);
		return NULL;
	}
	*knock = (struct knock){ .knocks = knocks, .fd = fd, .peer = *peer, .fn = fn, .arg = arg };
	if (dialled) {
		list_append(&knocks->unanswered, &knock->link);
		talloc_set_destructor(knock, knock_destructor);
		send_knock(fd);
	}
	return knock;
}

struct knocks *knocks_new(TALLOC_CTX *mem_ctx, struct timers *timers)
{
	struct knocks *knocks = talloc(mem_ctx, struct knocks);

	if (knocks != NULL) {
		knocks->timers = timers;
		list_init(&knocks->suspects);
		list_init(&knocks->unanswered);
	}
	return knocks;
}

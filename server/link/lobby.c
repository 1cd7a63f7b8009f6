#include "server/link/lobby.h"

#include "common/log.h"
#include "common/nodes.h"

struct guest {
	struct handshake *handshake; /* Its talloc parent. */
	struct lobby *lobby;
	unsigned seat;
	union address host;
};

struct lobby {
	struct timers *timers;
	lobby_fn greeted;
	void *arg;
	struct guest *seats[MAX_NODES]; /* Taken in turn. */
	unsigned next_seat;
	struct log_limit complaints;
};

static void on_greeted(void *arg, struct handshake *handshake, const struct greeting *hello)
{
	const struct guest guest = *(struct guest *)arg;

	guest.lobby->greeted(guest.lobby->arg, &guest.host, handshake, hello);
}

static void on_failed(void *arg, struct handshake *handshake, int code, const char *reason)
{
	struct guest *guest = arg;

	/* A peer hangs up on its own dial whenever it has taken ours. */
	if (code != ECONNRESET && log_limit_allows(&guest->lobby->complaints)) {
		log_warning("Refused a connection from %s: %s", address_host(&guest->host).text,
			    reason);
	}
	talloc_free(handshake);
}

static int guest_destructor(struct guest *guest)
{
	guest->lobby->seats[guest->seat] = NULL;
	return 0;
}

bool lobby_accept(struct lobby *lobby, struct connection *connection)
{
	static const struct handshake_handlers handlers = {
		.greeted = on_greeted,
		.failed = on_failed,
	};
	unsigned seat = lobby->next_seat++ % MAX_NODES;
	struct guest *guest = talloc(lobby, struct guest);

	if (guest == NULL) {
		return false;
	}
	if (lobby->seats[seat] != NULL) {
		struct error reason;

		error_format(&reason, "its handshake is unfinished after %d further connections",
			     MAX_NODES);
		on_failed(lobby->seats[seat], lobby->seats[seat]->handshake, EBUSY, reason.text);
	}
	*guest = (struct guest){ .lobby = lobby, .seat = seat, .host = connection->peer };
	guest->handshake = handshake_new(lobby, lobby->timers, connection, &handlers, guest);
	if (guest->handshake == NULL) {
		talloc_free(guest);
		return false;
	}
	lobby->seats[seat] = talloc_steal(guest->handshake, guest);
	talloc_set_destructor(guest, guest_destructor);
	return true;
}

struct lobby *lobby_new(TALLOC_CTX *mem_ctx, struct timers *timers, lobby_fn greeted, void *arg)
{
	struct lobby *lobby = talloc(mem_ctx, struct lobby);

	if (lobby != NULL) {
		*lobby = (struct lobby){ .timers = timers, .greeted = greeted, .arg = arg };
	}
	return lobby;
}

/* Authentication and encryption, around any transport. doc/security.md has the rules. */
#pragma once

#include "server/link/secure/keyring.h"
#include "server/link/transport.h"

struct secure_settings {
	struct keyring *keyring; /* NULL leaves the inner transport bare. */

	/* Whether a host may begin a handshake. */
	bool (*expects)(void *arg, const union address *host);
	void *arg;
};

/*
 * Like `inner->listen`, for an endpoint whose transport has the same name. While the keyring has
 * a key, `accept` is offered only peers that have proved theirs, or that are plain where the file
 * allows it. Otherwise all passes through unchanged.
 */
int secure_listen(TALLOC_CTX *mem_ctx, const struct transport *inner,
		  const struct endpoint *settings, const struct secure_settings *security,
		  struct endpoint **endpoint, struct error *error);

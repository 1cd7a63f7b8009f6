/*
 * One end of a TLS 1.3 session with a pre-shared key. It does no I/O: what has arrived is passed
 * in, and what is to be sent gathers in `output`, so GnuTLS never has to resume a write.
 * Inside TLS each message follows a u32 size.
 */
#pragma once

#include <gnutls/gnutls.h>

#include "common/fifo.h"
#include "server/link/secure/keyring.h"

struct tunnel {
	struct fifo output; /* The owner sends and drops it. */
	struct key_id
		key_id; /* At the listener, empty until the dialler has named a key of ours. */

	/* The rest is private. */
	const struct keyring *keyring;
	gnutls_session_t session;
	gnutls_psk_client_credentials_t as_dialler;
	gnutls_psk_server_credentials_t as_listener;
	const char *objection; /* To the name that the dialler has given. */
	struct bytes *input;

	size_t max_message;
	uint32_t size;
	uint8_t *message; /* NULL while its size is being read. */
	size_t filled;
};

/* `key` is the one to dial with, or NULL for the listening end. */
int tunnel_new(TALLOC_CTX *mem_ctx, const struct keyring *keyring, const struct key *key,
	       size_t max_message, struct tunnel **tunnel, struct error *error);

/*
 * These two take what they need from the front of `input`, and give EAGAIN once that is used up.
 * After another error the tunnel is of no use, but `output` may hold an alert for the peer.
 * `message` lasts until the next call.
 */
int tunnel_handshake(struct tunnel *tunnel, struct bytes *input, struct error *error);
int tunnel_receive(struct tunnel *tunnel, struct bytes *input, struct bytes *message,
		   struct error *error);

/* Adds a message to `output`, in as few records as can be. */
int tunnel_send(struct tunnel *tunnel, const struct iovec *iov, int count);

/* The most that a message may have if it is to come to `output_size` bytes at most. */
size_t tunnel_capacity(size_t output_size);

/* Whether the first bytes of a connection are those of TLS. */
static inline bool tunnel_is_hello(struct bytes first)
{
	return first.size >= 2 && first.data[0] == 22 && first.data[1] == 3;
}

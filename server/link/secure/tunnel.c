#include "server/link/secure/tunnel.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/wire.h"

#define PRIORITIES                                                            \
	"NONE:+VERS-TLS1.3:+ECDHE-PSK:+AES-128-GCM:+CHACHA20-POLY1305:+AEAD:" \
	"+GROUP-X25519:+GROUP-SECP256R1:+SIGN-ALL"

#define RECORD_SIZE (16 * KIB)
#define RECORD_OVERHEAD 22
#define MAX_HANDSHAKE (16 * KIB)

/* The PSK identity: this, the key's id, a blank, and the dialler's `self`. */
#define NAME_PREFIX "ferry1 "

struct name {
	char text[sizeof(NAME_PREFIX) + KEY_ID_DIGITS + 1 + 16];
};

static struct name name_for(const struct tunnel *tunnel, const struct key_id *id)
{
	struct name name;

	snprintf(name.text, sizeof(name.text), NAME_PREFIX "%s %016" PRIx64, id->text,
		 tunnel->keyring->self);
	return name;
}

/* GnuTLS wipes and frees the copy. */
static int lend_secret(const struct key *key, gnutls_datum_t *secret)
{
	if (key == NULL || (secret->data = gnutls_malloc(KEY_SIZE)) == NULL) {
		return -1;
	}
	memcpy(secret->data, key->secret, KEY_SIZE);
	secret->size = KEY_SIZE;
	return 0;
}

static int on_dialler_key(gnutls_session_t session, char **name, gnutls_datum_t *secret)
{
	const struct tunnel *tunnel = gnutls_session_get_ptr(session);

	*name = gnutls_strdup(name_for(tunnel, &tunnel->key_id).text);
	if (*name == NULL ||
	    lend_secret(keys_find(&tunnel->keyring->keys, tunnel->key_id.text), secret) != 0) {
		gnutls_free(*name);
		return -1;
	}
	return 0;
}

static int on_listener_key(gnutls_session_t session, const char *name, gnutls_datum_t *secret)
{
	struct tunnel *tunnel = gnutls_session_get_ptr(session);
	const struct key *key = NULL;
	struct key_id id;

	if (sscanf(name, NAME_PREFIX "%8s", id.text) != 1) {
		tunnel->objection = "it does not speak this version of Ferry's TLS";
	} else if (strcmp(name, name_for(tunnel, &id).text) == 0) {
		/* Both ends have the key, so TLS itself would let a node talk to its mirror. */
		tunnel->objection = "it plays this node's own dial back";
	} else if ((key = keys_find(&tunnel->keyring->keys, id.text)) == NULL) {
		tunnel->objection = "its key is not in this node's key file";
	} else {
		tunnel->key_id = id;
	}
	return lend_secret(key, secret);
}

static ssize_t on_push(gnutls_transport_ptr_t arg, const giovec_t *iov, int count)
{
	struct tunnel *tunnel = arg;

	if (fifo_append(&tunnel->output, iov, count, 0) != 0) {
		gnutls_transport_set_errno(tunnel->session, ENOMEM);
		return -1;
	}
	return (ssize_t)iov_size(iov, count);
}

static ssize_t on_pull(gnutls_transport_ptr_t arg, void *data, size_t size)
{
	struct tunnel *tunnel = arg;
	struct reader in = reader_of(*tunnel->input);

	size = MIN(size, in.rest.size);
	if (size == 0) {
		gnutls_transport_set_errno(tunnel->session, EAGAIN);
		return -1;
	}
	read_into(&in, data, size);
	*tunnel->input = in.rest;
	return (ssize_t)size;
}

static int set_credentials(struct tunnel *tunnel, bool dials)
{
	int ret = dials ? gnutls_psk_allocate_client_credentials(&tunnel->as_dialler)
			: gnutls_psk_allocate_server_credentials(&tunnel->as_listener);

	if (ret != 0) {
		return ret;
	}
	if (dials) {
		gnutls_psk_set_client_credentials_function(tunnel->as_dialler, on_dialler_key);
		return gnutls_credentials_set(tunnel->session, GNUTLS_CRD_PSK, tunnel->as_dialler);
	}
	gnutls_psk_set_server_credentials_function(tunnel->as_listener, on_listener_key);
	return gnutls_credentials_set(tunnel->session, GNUTLS_CRD_PSK, tunnel->as_listener);
}

/* Returns GnuTLS's code. */
static int start_session(struct tunnel *tunnel, bool dials)
{
	unsigned role = dials ? GNUTLS_CLIENT | GNUTLS_KEY_SHARE_TOP : GNUTLS_SERVER;
	gnutls_session_t session;
	int ret = gnutls_init(&session, role | GNUTLS_NONBLOCK | GNUTLS_NO_TICKETS);

	if (ret != 0) {
		return ret;
	}
	tunnel->session = session;
	gnutls_session_set_ptr(session, tunnel);
	gnutls_transport_set_ptr(session, tunnel);
	gnutls_transport_set_vec_push_function(session, on_push);
	gnutls_transport_set_pull_function(session, on_pull);
	gnutls_handshake_set_timeout(session, 0);
	gnutls_handshake_set_max_packet_length(session, MAX_HANDSHAKE);
	ret = gnutls_priority_set_direct(session, PRIORITIES, NULL);
	return ret != 0 ? ret : set_credentials(tunnel, dials);
}

static int tunnel_destructor(struct tunnel *tunnel)
{
	if (tunnel->session != NULL) {
		gnutls_deinit(tunnel->session);
	}
	if (tunnel->as_dialler != NULL) {
		gnutls_psk_free_client_credentials(tunnel->as_dialler);
	}
	if (tunnel->as_listener != NULL) {
		gnutls_psk_free_server_credentials(tunnel->as_listener);
	}
	return 0;
}

int tunnel_new(TALLOC_CTX *mem_ctx, const struct keyring *keyring, const struct key *key,
	       size_t max_message, struct tunnel **tunnel, struct error *error)
{
	struct tunnel *t = talloc(mem_ctx, struct tunnel);
	int ret;

	if (t == NULL) {
		return error_no_memory(error);
	}
	*t = (struct tunnel){ .output = fifo_of(t),
			      .keyring = keyring,
			      .max_message = max_message };
	if (key != NULL) {
		t->key_id = key->id;
	}
	talloc_set_destructor(t, tunnel_destructor);
	ret = start_session(t, key != NULL);
	if (ret != 0) {
		talloc_free(t);
		return error_set(error, EIO, "cannot start TLS: %s", gnutls_strerror(ret));
	}
	*tunnel = t;
	return 0;
}

int tunnel_handshake(struct tunnel *tunnel, struct bytes *input, struct error *error)
{
	size_t before;
	int ret;

	tunnel->input = input;
	do {
		before = input->size;
		ret = gnutls_handshake(tunnel->session);
	} while (ret == GNUTLS_E_AGAIN && input->size > 0 && input->size < before);

	if (ret == GNUTLS_E_AGAIN && input->size == 0) {
		return EAGAIN;
	}
	if (ret == 0 && gnutls_kx_get(tunnel->session) == GNUTLS_KX_ECDHE_PSK) {
		return 0;
	}
	if (ret == GNUTLS_E_FATAL_ALERT_RECEIVED && tunnel->as_dialler != NULL) {
		return error_set(error, EACCES, "it does not accept this node's key");
	}
	gnutls_alert_send(tunnel->session, GNUTLS_AL_FATAL, GNUTLS_A_HANDSHAKE_FAILURE);
	if (tunnel->objection != NULL) {
		return error_set(error, EACCES, "%s", tunnel->objection);
	}
	return error_set(error, EACCES, "it has not proved that it has the key: %s",
			 gnutls_strerror(ret));
}

/* Reads on until `buffer` holds `size` bytes. */
static int fill(struct tunnel *tunnel, uint8_t *buffer, size_t size, struct error *error)
{
	while (tunnel->filled < size) {
		size_t before = tunnel->input->size;
		ssize_t got;

		if (before == 0 && gnutls_record_check_pending(tunnel->session) == 0) {
			return EAGAIN;
		}
		got = gnutls_record_recv(tunnel->session, buffer + tunnel->filled,
					 size - tunnel->filled);
		if (got > 0) {
			tunnel->filled += got;
		} else if (got != GNUTLS_E_AGAIN || tunnel->input->size == before) {
			/* A key update also gives GNUTLS_E_AGAIN, but uses some input. */
			return error_set(
				error, EBADMSG, "a TLS record is forged or damaged: %s",
				gnutls_strerror(got < 0 ? (int)got : GNUTLS_E_SESSION_EOF));
		}
	}
	return 0;
}

static int begin_message(struct tunnel *tunnel, struct error *error)
{
	int ret = fill(tunnel, (uint8_t *)&tunnel->size, sizeof(tunnel->size), error);

	if (ret != 0) {
		return ret;
	}
	if (tunnel->size > tunnel->max_message) {
		return error_set(error, EMSGSIZE, "message of %u bytes exceeds the limit of %zu",
				 tunnel->size, tunnel->max_message);
	}
	tunnel->filled = 0;
	tunnel->message = talloc_size(tunnel, tunnel->size);
	return tunnel->message != NULL ? 0 : error_no_memory(error);
}

int tunnel_receive(struct tunnel *tunnel, struct bytes *input, struct bytes *message,
		   struct error *error)
{
	int ret;

	tunnel->input = input;
	if (tunnel->message != NULL && tunnel->filled == tunnel->size) {
		TALLOC_FREE(tunnel->message);
		tunnel->filled = 0;
	}
	ret = tunnel->message == NULL ? begin_message(tunnel, error) : 0;
	if (ret == 0 && (ret = fill(tunnel, tunnel->message, tunnel->size, error)) == 0) {
		*message = bytes_of(tunnel->message, tunnel->size);
	}
	return ret;
}

static bool seal(struct tunnel *tunnel, struct bytes bytes)
{
	struct reader in = reader_of(bytes);

	while (in.rest.size > 0) {
		ssize_t sent = gnutls_record_send(tunnel->session, in.rest.data, in.rest.size);

		if (sent <= 0) {
			return false;
		}
		read_bytes(&in, sent);
	}
	return true;
}

/* Gathers `piece` in `record`, but for whole records, which need no copy. */
static bool add_piece(struct tunnel *tunnel, struct writer *record, struct bytes piece)
{
	struct reader in = reader_of(piece);
	bool ok = true;

	while (ok && in.rest.size > 0) {
		struct bytes part = read_bytes(&in, MIN(in.rest.size, RECORD_SIZE - record->size));

		if (part.size == RECORD_SIZE) {
			ok = seal(tunnel, part);
			continue;
		}
		write_bytes(record, part.data, part.size);
		if (record->size == RECORD_SIZE) {
			ok = seal(tunnel, writer_bytes(record));
			record->size = 0;
		}
	}
	return ok;
}

int tunnel_send(struct tunnel *tunnel, const struct iovec *iov, int count)
{
	uint8_t buffer[RECORD_SIZE];
	struct writer record = writer_of(buffer, sizeof(buffer));

	write_u32(&record, iov_size(iov, count));
	for (int i = 0; i < count; i++) {
		if (!add_piece(tunnel, &record, bytes_of(iov[i].iov_base, iov[i].iov_len))) {
			return EIO;
		}
	}
	return seal(tunnel, writer_bytes(&record)) ? 0 : EIO;
}

size_t tunnel_capacity(size_t output_size)
{
	return output_size - sizeof(uint32_t) - RECORD_OVERHEAD * howmany(output_size, RECORD_SIZE);
}

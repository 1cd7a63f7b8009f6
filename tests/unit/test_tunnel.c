/* Two ends of TLS, with the test as the network between them; and who waits for a handshake. */
#include "server/link/secure/anteroom.h"
#include "server/link/secure/tunnel.h"
#include "tests/support/unit.h"

#define MAX_MESSAGE (64 * KIB)

static const struct key key = { { "0123abcd" }, "a secret" };

struct pair {
	struct tunnel *dialler, *listener;
	struct error error;
};

static struct keyring *keyring_of(TALLOC_CTX *mem_ctx, struct key only)
{
	struct keyring *keyring = keyring_new(mem_ctx);

	keyring->keys = (struct keys){ .count = 1, .list = { only } };
	return keyring;
}

static struct pair pair_of(struct keyring *dialler, struct keyring *listener)
{
	struct pair p;

	assert_int_equal(tunnel_new(dialler, dialler, &key, MAX_MESSAGE, &p.dialler, &p.error), 0);
	assert_int_equal(tunnel_new(listener, listener, NULL, MAX_MESSAGE, &p.listener, &p.error),
			 0);
	return p;
}

static struct bytes take_output(struct tunnel *tunnel)
{
	size_t size = tunnel->output.size;
	uint8_t *data = talloc_size(tunnel, size);

	for (size_t done = 0; done < size;) {
		struct iovec iov;

		fifo_peek(&tunnel->output, 0, size, &iov, 1);
		memcpy(data + done, iov.iov_base, iov.iov_len);
		fifo_drop(&tunnel->output, iov.iov_len);
		done += iov.iov_len;
	}
	return bytes_of(data, size);
}

static int step(struct pair *p, struct tunnel *tunnel, struct bytes input)
{
	return tunnel_handshake(tunnel, &input, &p->error);
}

static struct bytes hello_of(struct pair *p)
{
	assert_int_equal(step(p, p->dialler, bytes_of(NULL, 0)), EAGAIN);
	return take_output(p->dialler);
}

static struct pair joined(TALLOC_CTX *mem_ctx)
{
	struct pair p = pair_of(keyring_of(mem_ctx, key), keyring_of(mem_ctx, key));

	assert_int_equal(step(&p, p.listener, hello_of(&p)), EAGAIN);
	assert_int_equal(step(&p, p.dialler, take_output(p.listener)), 0);
	assert_int_equal(step(&p, p.listener, take_output(p.dialler)), 0);
	return p;
}

static struct bytes sealed(struct tunnel *tunnel, const char *text)
{
	const struct iovec iov = iov_of(text, strlen(text) + 1);

	assert_int_equal(tunnel_send(tunnel, &iov, 1), 0);
	return take_output(tunnel);
}

/* NULL if it is refused or incomplete. */
static const char *opened(struct tunnel *tunnel, struct bytes input)
{
	struct bytes message;
	struct error error;

	return tunnel_receive(tunnel, &input, &message, &error) == 0 ? (const char *)message.data
								     : NULL;
}

static void it_is_tls_1_3_with_forward_secrecy(void **state)
{
	struct pair p = joined(*state);

	assert_int_equal(gnutls_protocol_get_version(p.listener->session), GNUTLS_TLS1_3);
	assert_int_equal(gnutls_kx_get(p.listener->session), GNUTLS_KX_ECDHE_PSK);
	assert_int_equal(gnutls_group_get(p.listener->session), GNUTLS_GROUP_X25519);
}

static void the_id_of_a_key_does_not_stand_in_for_it(void **state)
{
	const struct key other = { key.id, "another secret" };
	struct pair p = pair_of(keyring_of(*state, key), keyring_of(*state, other));

	assert_int_equal(step(&p, p.listener, hello_of(&p)), EACCES);
	assert_int_equal(step(&p, p.dialler, take_output(p.listener)), EACCES);
}

static void a_node_does_not_talk_to_its_mirror(void **state)
{
	struct keyring *keyring = keyring_of(*state, key);
	struct pair p = pair_of(keyring, keyring);

	assert_int_equal(step(&p, p.listener, hello_of(&p)), EACCES);
	assert_non_null(strstr(p.error.text, "own dial"));
}

static void a_recorded_handshake_does_not_work_again(void **state)
{
	struct pair p = pair_of(keyring_of(*state, key), keyring_of(*state, key));
	struct pair later = pair_of(keyring_of(*state, key), keyring_of(*state, key));
	const struct bytes hello = hello_of(&p);

	assert_int_equal(step(&p, p.listener, hello), EAGAIN);
	assert_int_equal(step(&p, p.dialler, take_output(p.listener)), 0);
	assert_int_equal(step(&later, later.listener, hello), EAGAIN);
	assert_int_equal(step(&later, later.listener, take_output(p.dialler)), EACCES);
}

static void the_pieces_of_a_message_share_a_record(void **state)
{
	struct pair p = joined(*state);
	const struct iovec iov[] = { iov_of("one ", 4), iov_of("two ", 4), iov_of("three", 6) };
	struct bytes record;

	assert_int_equal(tunnel_send(p.dialler, iov, ARRAY_SIZE(iov)), 0);
	record = take_output(p.dialler);
	assert_int_equal(tunnel_capacity(record.size), 14);
	for (size_t i = 0; i < record.size - 1; i++) {
		assert_null(opened(p.listener, bytes_of(record.data + i, 1)));
	}
	assert_string_equal(opened(p.listener, bytes_of(record.data + record.size - 1, 1)),
			    "one two three");
}

static void no_changed_byte_passes(void **state)
{
	for (size_t i = 0, size = 1; i < size; i++) {
		struct pair p = joined(*state);
		const struct bytes record = sealed(p.dialler, "text");
		const char *text;

		size = record.size;
		((uint8_t *)record.data)[i] ^= 1;
		text = opened(p.listener, record);
		/* The type and version before a record's length mean nothing in TLS 1.3. */
		assert_true(text == NULL || (i < 3 && strcmp(text, "text") == 0));
	}
}

static void no_record_is_repeated_skipped_or_sent_back(void **state)
{
	struct pair p = joined(*state);
	const struct bytes first = sealed(p.dialler, "first");

	assert_string_equal(opened(p.listener, first), "first");
	assert_null(opened(p.listener, first));
	assert_null(opened(p.dialler, first));

	p = joined(*state);
	sealed(p.dialler, "first");
	assert_null(opened(p.listener, sealed(p.dialler, "second")));
}

/* GnuTLS does that after 2^24 records, which a busy link reaches within the hour. */
static void messages_go_on_when_tls_renews_its_keys(void **state)
{
	const uint8_t nearly[8] = { [5] = 0xFF, 0xFF, 0xF0 };
	struct pair p = joined(*state);
	uint8_t serial[8];

	assert_int_equal(gnutls_record_set_state(p.dialler->session, false, nearly), 0);
	assert_int_equal(gnutls_record_set_state(p.listener->session, true, nearly), 0);
	for (int i = 0; i < 40; i++) {
		assert_string_equal(opened(p.listener, sealed(p.dialler, "there")), "there");
		assert_string_equal(opened(p.dialler, sealed(p.listener, "back")), "back");
	}
	gnutls_record_get_state(p.listener->session, true, NULL, NULL, NULL, serial);
	assert_true(serial[4] == 0 && serial[5] == 0);
}

static void a_full_anteroom_keeps_those_with_a_key_longest(UNUSED void **state)
{
	enum {
		HOSTS = ANTEROOM_SEATS / ANTEROOM_SEATS_PER_HOST + 1
	};
	struct visitor all[ANTEROOM_SEATS], late;
	union address hosts[HOSTS];
	struct list anteroom;

	list_init(&anteroom);
	for (int i = 0; i < HOSTS; i++) {
		assert_int_equal(address_parse("192.0.2.1", 0, &hosts[i]), 0);
		hosts[i].v4.sin_addr.s_addr += i;
	}
	for (int i = 0; i < ANTEROOM_SEATS; i++) {
		all[i] = (struct visitor){ .peer = &hosts[i % (HOSTS - 1)], .has_key = i != 6 };
		assert_null(anteroom_enter(&anteroom, &all[i]));
	}
	late = (struct visitor){ .peer = &hosts[HOSTS - 1] };
	assert_ptr_equal(anteroom_enter(&anteroom, &late), &all[6]);
	list_remove(&late.link);
	late.peer = &hosts[1];
	assert_ptr_equal(anteroom_enter(&anteroom, &late), &all[1]);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		unit_case(it_is_tls_1_3_with_forward_secrecy),
		unit_case(the_id_of_a_key_does_not_stand_in_for_it),
		unit_case(a_node_does_not_talk_to_its_mirror),
		unit_case(a_recorded_handshake_does_not_work_again),
		unit_case(the_pieces_of_a_message_share_a_record),
		unit_case(no_changed_byte_passes),
		unit_case(no_record_is_repeated_skipped_or_sent_back),
		unit_case(messages_go_on_when_tls_renews_its_keys),
		unit_case(a_full_anteroom_keeps_those_with_a_key_longest),
	};

	return unit_main(argc, argv, tests);
}

/* The links of node 1, without the layers above, against nodes 0 and 2 that say anything. */
#include "common/findings.h"
#include "common/wire.h"
#include "server/link/greeting.h"
#include "server/link/links.h"
#include "server/link/secure/secure.h"
#include "tests/fuzz/daemon/standins.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/settle.h"

#define MAX_STEPS 40
#define STEP_MS 5
#define SELF 1
#define ONE_NETWORK "127.0.0.1\n127.0.0.2\n127.0.0.3\n"
#define TWO_NETWORKS "127.0.0.1 127.0.1.1\n127.0.0.2 127.0.1.2\n127.0.0.3 127.0.1.3\n"
#define SESSION_OFFSET 40

/* The kind of the first step is made of these. */
#define SPARE_NETWORK 1
#define NODE_HAS_KEY 2
#define STRANGERS_HAVE_KEY 4
#define KEY_FILE_IS_OPEN 8

/* In the others the detail chooses the stranger. */
enum {
	STEP_MESSAGE,
	STEP_GREETING, /* A message into which goes the session that the node has last named. */
	STEP_DIAL,
	STEP_HANG_UP,
	STEP_WAIT,   /* The detail is the time, in tenths of a second. */
	STEP_TAMPER, /* u32 skip, u32 offset, the bytes; for what lies below the encryption. */
	STEP_KINDS
};

/* Each node on the first network, and then on the second. */
static const struct {
	const char *address, *calls;
} places[] = {
	{ "127.0.0.1", "127.0.0.2" },
	{ "127.0.0.3", "127.0.0.2" },
	{ "127.0.1.1", "127.0.1.2" },
	{ "127.0.1.3", "127.0.1.2" },
};

/* It takes a call only while it has no connection. */
struct stranger {
	struct endpoint *endpoint;
	struct connection *connection;
};

static struct {
	struct links *links;
	struct settler *settler;
	struct stranger strangers[ARRAY_SIZE(places)];
	uint64_t session;
	bool up[3];
} run;

static void on_changed(UNUSED void *arg, uint32_t pnn, bool up)
{
	assert(pnn != SELF && pnn < ARRAY_SIZE(run.up) && run.up[pnn] != up);
	run.up[pnn] = up;
}

static int echo(UNUSED void *arg, uint32_t pnn, struct bytes packet, UNUSED struct error *error)
{
	const struct iovec iov = iov_of(packet.data, packet.size);
	struct reader in = reader_of(packet);

	assert(run.up[pnn] && read_u32(&in) == packet.size);
	links_send(run.links, pnn, LANE_RELAY, &iov, 1);
	return 0;
}

static void ignore(UNUSED void *arg)
{
}

static void on_message(UNUSED void *arg, struct bytes message)
{
	struct greeting greeting;
	struct error error;

	if (greeting_decode(message, &greeting, &error) == 0 && greeting.session != 0) {
		run.session = greeting.session;
	}
}

static void on_closed(void *arg, UNUSED int code, UNUSED const char *reason)
{
	TALLOC_FREE(((struct stranger *)arg)->connection);
}

static bool on_accept(void *arg, struct connection *connection)
{
	static const struct connection_handlers handlers = { ignore, on_message, ignore,
							     on_closed };
	struct stranger *stranger = arg;

	if (stranger->connection != NULL) {
		return false;
	}
	stranger->connection = talloc_steal(stranger->endpoint, connection);
	connection->handlers = &handlers;
	connection->arg = stranger;
	return true;
}

static void dial(struct stranger *stranger)
{
	struct connection *connection;
	union address address;
	struct error error;

	TALLOC_FREE(stranger->connection);
	address_parse(places[stranger - run.strangers].calls, host_usual_port(), &address);
	stranger->endpoint->transport->dial(stranger->endpoint, stranger->endpoint, &address,
					    &connection, &error);
	on_accept(stranger, connection);
}

static void pass_time(uint64_t duration_ms)
{
	const uint64_t until_ns = time_after(duration_ms);

	do {
		settle(run.settler);
	} while (time_step(until_ns));
}

static void tamper(struct reader in)
{
	const uint32_t skip = read_u32(&in) % 8, offset = read_u32(&in);

	wires_tamper((struct tampering){ .skip = skip, .offset = offset, .bytes = in.rest });
}

static void play(struct step step)
{
	struct stranger *stranger = &run.strangers[step.detail % ARRAY_SIZE(places)];
	const struct iovec iov = iov_of(step.data.data, step.data.size);
	const uint8_t kind = step.kind % STEP_KINDS;

	if (kind == STEP_GREETING && step.data.size >= SESSION_OFFSET + sizeof(run.session)) {
		memcpy((uint8_t *)iov.iov_base + SESSION_OFFSET, &run.session, sizeof(run.session));
	}
	if (kind == STEP_DIAL) {
		dial(stranger);
	} else if (kind == STEP_HANG_UP) {
		TALLOC_FREE(stranger->connection);
	} else if (kind == STEP_TAMPER) {
		tamper(reader_of(step.data));
	} else if (kind != STEP_WAIT && stranger->connection != NULL) {
		stranger->connection->transport->send(stranger->connection, &iov, 1);
	}
	pass_time(kind == STEP_WAIT ? step.detail % 64 * 100 : STEP_MS);
}

static struct keyring *keyring_for(TALLOC_CTX *memory, bool has_key, bool open)
{
	const char *text = talloc_asprintf(memory, "version = 1\nkey = %064d\n%s", 1,
					   open ? "open = yes\n" : "");
	const char *path = has_key ? scratch_write(memory, "key", bytes_of_text(text)) : NULL;
	struct keyring *keyring = keyring_new(memory);
	struct error error;
	int ret = keyring_load(keyring, path, true, &error);

	assert(ret == 0);
	return keyring;
}

static bool expects_all(UNUSED void *arg, UNUSED const union address *host)
{
	return true;
}

static void start_strangers(struct timers *timers, struct keyring *keyring)
{
	const struct secure_settings security = { keyring, expects_all, NULL };

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		struct endpoint settings = { .timers = timers,
					     .max_message = TRANSPORT_MAX_MESSAGE,
					     .accept = on_accept,
					     .arg = &run.strangers[i] };
		struct error error;

		address_parse(places[i].address, host_usual_port(), &settings.local);
		secure_listen(timers, &tcp_transport, &settings, &security,
			      &run.strangers[i].endpoint, &error);
	}
}

static void start_node(struct timers *timers, const char *nodes, struct keyring *keyring)
{
	static const struct links_handlers handlers = {
		.changed = on_changed,
		.packet = { [LANE_MEMBERSHIP] = echo, [LANE_RELAY] = echo, [LANE_TICKLES] = echo },
	};
	static const struct tunables tunables = { .values[TUNABLE_KEEPALIVE_INTERVAL] = 2,
						  .values[TUNABLE_KEEPALIVE_LIMIT] = 3 };
	static struct ctdb_statistics counters;
	static struct host host;
	struct findings findings = { 0 };
	const struct links_settings settings = {
		.timers = timers,
		.nodes = nodes_parse(timers, talloc_strdup(timers, nodes), "nodes", &findings),
		.node_address = &host,
		.keyring = keyring,
		.kinds = { 1, { LINK_TCP } },
		.failure_timeout_ms = 2000,
		.tunables = &tunables,
		.counters = &counters,
	};
	struct error error;
	int ret;

	host.address = settings.nodes->map->nodes[SELF].address;
	ret = links_new(timers, &settings, &run.links, &error) ||
	      links_watch(run.links, run.links, &handlers, NULL) || links_start(run.links, &error);
	assert(ret == 0);
}

void fuzz_one(TALLOC_CTX *memory, struct bytes input)
{
	struct tevent_context *ev = tevent_context_init(memory);
	struct timers *timers = timers_new(ev, ev);
	struct step step = { 0 };

	run = (typeof(run)){ .settler = settler_new(ev, ev) };
	time_reset();
	wires_tamper((struct tampering){ 0 });
	step_next(memory, &input, &step);
	start_strangers(timers,
			step.kind & STRANGERS_HAVE_KEY ? keyring_for(memory, true, false) : NULL);
	start_node(timers, step.kind & SPARE_NETWORK ? TWO_NETWORKS : ONE_NETWORK,
		   keyring_for(memory, step.kind & NODE_HAS_KEY, step.kind & KEY_FILE_IS_OPEN));
	pass_time(STEP_MS);
	for (int i = 0; i < MAX_STEPS && step_next(memory, &input, &step); i++) {
		play(step);
	}
	talloc_free(run.links);
	talloc_free(timers);
}

static void seed_greeting(uint8_t kind, uint8_t who, enum greeting_type type, unsigned serial)
{
	char *shape = talloc_asprintf(NULL, "0x59524546 %u 1 %u %u %u 7 0 %u 0 5 0 1 0 0 0 bytes",
				      type, LINK_VERSION_MAX, who % 2 * 2, SELF, serial);

	seed_shape(kind, who, shape);
	talloc_free(shape);
}

/* A whole packet, one in two frames, a ping and a new connection. */
static void seed_traffic(uint8_t who)
{
	seed_shape(STEP_MESSAGE, who, "2 0 0 0 0 0 8 u32 20 u32");
	seed_shape(STEP_MESSAGE, who, "2 0 16 0 8 0 u32 u64");
	seed_shape(STEP_MESSAGE, who, "0 1 0 0 0 0");
	seed_shape(STEP_DIAL, who, "");
	seed_greeting(STEP_GREETING, who, GREETING_HELLO, 3);
	seed_shape(STEP_WAIT, 30, "");
	seed_end();
}

/* The lower node dials. Then come a probe and its echo, and a frame by both paths. */
static void seed_second_path(uint8_t who)
{
	const uint8_t spare = who + 2;

	seed_shape(SPARE_NETWORK, 0, "");
	seed_greeting(STEP_MESSAGE, who, GREETING_WELCOME, 1);
	seed_shape(STEP_WAIT, 3, "");
	if (who == 0) {
		seed_shape(STEP_DIAL, spare, "");
	}
	seed_greeting(STEP_GREETING, spare, who == 0 ? GREETING_JOIN : GREETING_WELCOME, 2);
	seed_shape(STEP_MESSAGE, spare, "0xFFFFFFFF 0 1 0 u64");
	seed_shape(STEP_WAIT, 5, "");
	seed_shape(STEP_MESSAGE, spare, "0xFFFFFFFF 1 3 0 1 0");
	seed_shape(STEP_MESSAGE, spare, "2 0 0 0 0 0 8 u32");
	seed_shape(STEP_WAIT, 5, "");
	seed_traffic(who);
}

static void seed_greetings(uint8_t setting, uint8_t who)
{
	for (unsigned type = GREETING_HELLO; type <= GREETING_REFUSAL; type++) {
		seed_shape(setting, 0, "");
		seed_greeting(STEP_MESSAGE, who, type, 1);
		seed_traffic(who);
	}
	seed_shape(setting, 0, "");
	seed_shape(STEP_DIAL, who, "");
	seed_greeting(STEP_MESSAGE, who, GREETING_HELLO, 1);
	seed_traffic(who);
}

static void seed_tampered_handshake(uint8_t who)
{
	seed_shape(NODE_HAS_KEY | STRANGERS_HAVE_KEY, 0, "");
	seed_shape(STEP_TAMPER, 0, who == 0 ? "0 200 u32" : "3 9 u32");
	seed_shape(STEP_DIAL, who, "");
	seed_greeting(STEP_MESSAGE, who, GREETING_HELLO, 1);
	seed_traffic(who);
}

void fuzz_seeds(UNUSED TALLOC_CTX *memory)
{
	for (unsigned who = 0; who < 2; who++) {
		seed_greetings(0, who);
		seed_greetings(SPARE_NETWORK, who);
		seed_greetings(NODE_HAS_KEY | (who == 0 ? STRANGERS_HAVE_KEY : KEY_FILE_IS_OPEN),
			       who);
		seed_tampered_handshake(who);
		seed_second_path(who);
	}
}

#include "tests/fuzz/daemon/script.h"

#include "common/packet.h"
#include "tests/fuzz/daemon/cluster.h"

#define CLIENT_COUNT 4
#define MAX_STEPS 64
#define STEP_MS 2
#define LARGE_MESSAGE 500 /* As a heartbeat is. */

struct script {
	struct bytes input;
	unsigned node_count;
	struct caller *clients[CLIENT_COUNT];
};

/* Whatever was asked, a client gets nothing but sound packets. Returns how many. */
static unsigned read_packets(struct caller *client)
{
	struct packet packet;
	struct error error;
	unsigned count = 0;

	for (struct bytes bytes; (bytes = caller_read(client)).size > 0; count++) {
		int ret = packet_decode(bytes, &packet, &error);

		assert(ret == 0);
	}
	return count;
}

static struct caller *client_of(struct script *script, uint8_t detail)
{
	struct caller **client = &script->clients[detail % CLIENT_COUNT];

	if (*client == NULL) {
		*client = caller_new(script, cluster_node(detail)->paths->socket);
	}
	return *client;
}

static void hang_up(struct script *script, uint8_t detail)
{
	read_packets(client_of(script, detail));
	TALLOC_FREE(script->clients[detail % CLIENT_COUNT]);
}

static void send_control(struct caller *client, uint8_t detail, uint32_t opcode, struct bytes data)
{
	const struct packet packet = {
		.operation = CTDB_REQ_CONTROL,
		.destnode = detail & TO_ALL_NODES    ? CTDB_BROADCAST_CONNECTED
			    : detail & TO_OTHER_NODE ? 1U - detail % 2
						     : CTDB_CURRENT_NODE,
		.srvid = 1,
		.opcode = opcode,
		.data = data,
	};
	struct encoded_packet encoded;

	packet_encode(&packet, &encoded);
	for (int i = 0; i < encoded.count; i++) {
		caller_write(client, bytes_of(encoded.iov[i].iov_base, encoded.iov[i].iov_len));
	}
}

static void send_packet(struct caller *client, struct reader in)
{
	const uint32_t length = MAX(in.rest.size, sizeof(length));

	read_u32(&in);
	caller_write(client, bytes_of(&length, sizeof(length)));
	caller_write(client, in.rest);
}

static void tamper(uint8_t detail, struct reader in)
{
	struct tampering tampering = { .cuts = detail & TAMPER_CUTS,
				       .repeats = detail & TAMPER_REPEATS,
				       .least_size = detail & TAMPER_LARGE ? LARGE_MESSAGE : 0 };

	tampering.skip = read_u32(&in) % 64;
	tampering.offset = read_u32(&in);
	tampering.bytes = in.rest;
	wires_tamper(tampering);
}

static void send_on_lane(uint8_t detail, struct bytes data)
{
	const uint32_t length = sizeof(length) + data.size, sender = detail % 2;
	const struct iovec iov[] = { iov_of(&length, sizeof(length)),
				     iov_of(data.data, data.size) };

	links_send(cluster_node(sender)->links, 1 - sender, detail / 2 % LANE_COUNT, iov, 2);
}

static void send_post(uint8_t detail, struct reader in)
{
	struct post_address to = { .pnn = 1 - detail % 2, .topic = read_u32(&in) };
	struct iovec iov;

	to.lane = to.topic == TOPIC_RECORDS ? LANE_RECORDS : LANE_COMMITS;
	to.db_id = read_u32(&in);
	iov = iov_of(in.rest.data, in.rest.size);
	post_send(cluster_node(detail)->post, &to, &iov, 1, NULL);
}

static void play_step(struct script *script, struct step step)
{
	struct reader in = reader_of(step.data);
	uint32_t opcode;

	switch (step.kind % (script->node_count > 1 ? STEP_KINDS : STEP_CUT)) {
	case STEP_WAIT:
		cluster_wait(step.detail * 100);
		break;
	case STEP_CONTROL:
		opcode = read_u32(&in);
		send_control(client_of(script, step.detail), step.detail, opcode, in.rest);
		break;
	case STEP_PACKET:
		send_packet(client_of(script, step.detail), in);
		break;
	case STEP_HANG_UP:
		hang_up(script, step.detail);
		break;
	case STEP_STOP_READING:
		caller_stop_reading(client_of(script, step.detail));
		break;
	case STEP_CUT:
		wires_cut();
		break;
	case STEP_TAMPER:
		tamper(step.detail, in);
		break;
	case STEP_LANE:
		send_on_lane(step.detail, step.data);
		break;
	case STEP_POST:
		send_post(step.detail, in);
		break;
	default:
		caller_write(client_of(script, step.detail), step.data);
	}
}

static void play(void *arg)
{
	struct script *script = arg;
	struct step step;
	unsigned answers;

	/* A high detail sends the next step before the daemons have had a turn. */
	for (int i = 0; i < MAX_STEPS && step_next(script, &script->input, &step); i++) {
		play_step(script, step);
		if (step.detail < 128) {
			cluster_wait(STEP_MS);
		}
	}
	cluster_wait(STEP_MS);
	for (int i = 0; i < CLIENT_COUNT; i++) {
		hang_up(script, i);
	}
	send_control(client_of(script, 0), 0, CTDB_CONTROL_PING, bytes_of(NULL, 0));
	cluster_wait(STEP_MS);
	answers = read_packets(client_of(script, 0));
	assert(answers == 1);
}

void script_play(TALLOC_CTX *memory, unsigned node_count, struct bytes input)
{
	struct script *script = talloc(memory, struct script);

	*script = (struct script){ .input = input, .node_count = node_count };
	cluster_run(memory, node_count, play, script);
}

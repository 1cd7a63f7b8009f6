/*
 * Membership on the links. A packet of its lane is: u32 length, u32 0, the heartbeat, the status.
 * Later versions may append to it.
 */
#include "server/membership/members_private.h"

#include <errno.h>

#include "common/clock.h"
#include "server/membership/terms.h"

struct membership_packet {
	uint32_t length;
	uint32_t reserved;
	struct heartbeat heartbeat;
	struct status status;
};

void contacts_send(struct members *members, struct nodeset receivers)
{
	struct links *links = members->settings.links;
	struct membership_packet packet = { .length = sizeof(packet) };
	struct iovec iov = iov_of(&packet, sizeof(packet));

	nodeset_for_each(pnn, receivers) {
		/* A status is of no use later, so none waits for a connection. */
		if (links_is_connected(links, pnn)) {
			packet.heartbeat = *machine_heartbeat(members->machine, pnn);
			packet.status = *machine_status(members->machine);
			links_send(links, pnn, LANE_MEMBERSHIP, &iov, 1);
		}
	}
}

static int on_packet(void *arg, uint32_t pnn, struct bytes bytes, struct error *error)
{
	struct members *members = arg;
	struct membership_packet packet;

	if (fixed_decode(bytes, &packet, sizeof(packet)) != 0) {
		return error_set(error, EPROTO, "it sends a heartbeat of %zu bytes", bytes.size);
	}
	members->others[pnn].doubted_ms = 0;
	machine_heard(members->machine, clock_now_ms(), pnn, &packet.heartbeat, &packet.status);
	members_step_soon(members);
	return 0;
}

static struct terms own_terms(const struct members *members)
{
	const struct config *config = members->settings.config;

	return (struct terms){
		.guard_hash = guard_hash(members->guard),
		.failure_timeout_ms = config->failure_timeout_ms,
		.lock = config->cluster_lock != NULL ? config->cluster_lock : "",
		.note = config->lock_note != NULL ? config->lock_note : "",
		.nodes = (struct node_list *)links_node_list(members->settings.links),
	};
}

static int on_terms(void *arg, uint32_t pnn, uint64_t incarnation, struct bytes bytes,
		    struct error *error)
{
	struct members *members = arg;
	struct terms ours = own_terms(members), theirs;
	int ret = terms_decode(members, bytes, &theirs, error);

	if (ret != 0) {
		return ret;
	}
	ret = terms_compare(&ours, members->pnn, &theirs, pnn, error);
	if (ret == 0) {
		members->others[pnn].incarnation = incarnation;
		memcpy(members->others[pnn].guard_hash, theirs.guard_hash, GUARD_HASH_SIZE);
	}
	talloc_free(theirs.nodes);
	return ret;
}

static void on_connected(void *arg, uint32_t pnn)
{
	struct members *members = arg;

	members->others[pnn].doubted_ms = 0;
	machine_connected(members->machine, pnn);
	members_step_soon(members);
}

/* Members count on each other's packets. If some may be lost, a new view draws a line. */
static void on_changed(void *arg, uint32_t pnn, bool up)
{
	struct members *members = arg;

	nodeset_put(&members->lost, pnn, false);
	nodeset_put(&members->reach, pnn, false);
	if (!up && nodeset_has(machine_view(members->machine)->members, pnn)) {
		members_replace_view(members);
	}
}

void contacts_on_word(void *arg, const uint8_t hash[GUARD_HASH_SIZE])
{
	struct members *members = arg;

	for (uint32_t pnn = 0; pnn < MAX_NODES; pnn++) {
		struct acquaintance *other = &members->others[pnn];

		if (other->incarnation != 0 &&
		    memcmp(other->guard_hash, hash, GUARD_HASH_SIZE) == 0) {
			machine_fenced(members->machine, pnn, other->incarnation);
			members_step_soon(members);
		}
	}
}

/* TCP's own retries would leave a mended link idle for many seconds, so dial afresh. */
static void doubt(struct members *members, uint32_t pnn, uint64_t now_ms)
{
	uint64_t *since_ms = &members->others[pnn].doubted_ms;

	if (*since_ms == 0) {
		*since_ms = now_ms;
	} else if (now_ms - *since_ms > members->settings.config->failure_timeout_ms) {
		links_reconnect(members->settings.links, pnn, "it does not answer heartbeats");
	}
}

void contacts_tend(struct members *members, uint64_t now_ms)
{
	struct links *links = members->settings.links;
	const struct status *status = machine_status(members->machine);
	struct nodeset held = machine_view(members->machine)->members;

	nodeset_for_each(pnn, nodeset_minus(status->listed, status->reach)) {
		doubt(members, pnn, now_ms);
	}
	/* If one link has come back, the others may have too. */
	if (!nodeset_within(status->reach, members->reach)) {
		links_hurry(links);
	}
	members->lost = nodeset_minus(nodeset_or(members->lost, members->reach), status->reach);
	members->reach = status->reach;

	nodeset_for_each(pnn, nodeset_or(held, members->held)) {
		links_hold(links, pnn, nodeset_has(held, pnn));
	}
	members->held = held;
	/* Nothing that is sent to these is owed to them, so nobody is to wait for them. */
	nodeset_for_each(pnn, nodeset_minus(members->lost, held)) {
		links_give_up(links, pnn,
			      machine_has_ended(members->machine, pnn)
				      ? "its daemon has ended"
				      : "it does not answer heartbeats, and is no member");
	}
}

int contacts_introduce(struct members *members, struct error *error)
{
	struct terms terms = own_terms(members);
	struct bytes bytes = terms_encode(NULL, &terms);
	int ret = bytes.data != NULL ? links_set_terms(members->settings.links, bytes, error)
				     : error_no_memory(error);

	talloc_free((void *)bytes.data);
	guard_set_peers(members->guard, terms.nodes->map);
	return ret;
}

static void on_moved(void *arg)
{
	struct error error;

	if (contacts_introduce(arg, &error) != 0) {
		log_error("Cannot announce a node's new address: %s", error.text);
	}
}

int contacts_start(struct members *members, struct error *error)
{
	static const struct links_handlers handlers = {
		.terms = on_terms,
		.connected = on_connected,
		.moved = on_moved,
		.changed = on_changed,
		.packet = { [LANE_MEMBERSHIP] = on_packet },
	};

	if (links_watch(members->settings.links, members, &handlers, members) != 0) {
		return error_no_memory(error);
	}
	return contacts_introduce(members, error);
}

/* tevent cannot poll without sleeping, but it does not sleep while a descriptor is readable. */
#include "server/service/spin.h"

#include <errno.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/util.h"

#define US UINT64_C(1000)
#define MS (1000 * US)

/* Packets this close together are an exchange, and the next is awaited for this long. */
#define EXCHANGE_NS (400 * US)
#define WAIT_NS (150 * US)

/*
 * More packets without one the other way are a flood, which batches better if we sleep. So do the
 * calls of several clients, who also need the core.
 */
#define FLOOD_PACKETS 2

/* Each wait that pays earns one credit. Without credit, or with others wanting the core, it rests.
 */
#define MAX_CREDIT 32
#define COST_OF_VAIN_WAIT 8
#define CROWDED_NS (500 * US)
#define REST_NS (100 * MS)

/* The kernel throttles a real-time process that never sleeps. */
#define STINT_NS (20 * MS)
#define BREAK_NS (2 * MS)

/* Clients, or other nodes. */
struct side {
	uint32_t received, sent;
	uint32_t unanswered;
};

struct spin {
	struct tevent_fd *always_ready;
	bool spinning;
	int credit;
	struct side clients, nodes;
	uint64_t last_packet_ns, began_ns, rest_until_ns;
};

static void stop(struct spin *spin, uint64_t rest_until_ns)
{
	spin->spinning = false;
	spin->rest_until_ns = MAX(spin->rest_until_ns, rest_until_ns);
	TEVENT_FD_NOT_READABLE(spin->always_ready);
}

static void on_turn(UNUSED struct tevent_context *ev, UNUSED struct tevent_fd *fde,
		    UNUSED uint16_t flags, void *arg)
{
	struct spin *spin = arg;
	uint64_t now_ns = clock_now_ns();

	if (now_ns - spin->last_packet_ns > WAIT_NS) {
		spin->credit = MAX(spin->credit - COST_OF_VAIN_WAIT, 0);
		stop(spin, spin->credit == 0 ? now_ns + REST_NS : 0);
	} else if (now_ns - spin->began_ns > STINT_NS) {
		stop(spin, now_ns + BREAK_NS);
	} else {
		sched_yield();
		if (clock_now_ns() - now_ns > CROWDED_NS) {
			stop(spin, now_ns + REST_NS);
		}
	}
}

/* Returns whether packets have come. */
static bool count(struct side *side, uint32_t received, uint32_t sent)
{
	uint32_t fresh = received - side->received;

	if (fresh > 0) {
		side->unanswered = (sent != side->sent ? 0 : side->unanswered) + fresh;
		side->received = received;
		side->sent = sent;
	}
	return fresh > 0;
}

void spin_note(struct spin *spin, const struct ctdb_statistics *counters)
{
	bool from_clients =
		count(&spin->clients, counters->client_packets_recv, counters->client_packets_sent);
	bool from_nodes =
		count(&spin->nodes, counters->node_packets_recv, counters->node_packets_sent);
	uint64_t now_ns;

	if (!from_clients && !from_nodes) {
		return;
	}
	now_ns = clock_now_ns();
	if ((from_clients ? spin->clients : spin->nodes).unanswered > FLOOD_PACKETS ||
	    counters->pending_calls > 1) {
		stop(spin, now_ns + BREAK_NS);
	} else if (spin->spinning) {
		spin->credit = MIN(spin->credit + 1, MAX_CREDIT);
	} else if (now_ns - spin->last_packet_ns < EXCHANGE_NS && now_ns >= spin->rest_until_ns) {
		spin->spinning = true;
		spin->began_ns = now_ns;
		spin->credit = spin->credit > 0 ? spin->credit : 2 * COST_OF_VAIN_WAIT;
		TEVENT_FD_READABLE(spin->always_ready);
	}
	spin->last_packet_ns = now_ns;
}

/* There the awaited packet could only come once we have given the core up. */
static bool has_one_core(void)
{
	cpu_set_t cores;

	return sched_getaffinity(0, sizeof(cores), &cores) == 0 && CPU_COUNT(&cores) == 1;
}

struct spin *spin_new(TALLOC_CTX *mem_ctx, struct tevent_context *ev)
{
	int fd = eventfd(1, EFD_CLOEXEC);
	struct spin *spin = fd >= 0 ? talloc_zero(mem_ctx, struct spin) : NULL;

	if (fd < 0) {
		return NULL;
	}
	if (spin == NULL ||
	    (spin->always_ready = tevent_add_fd(ev, spin, fd, 0, on_turn, spin)) == NULL) {
		talloc_free(spin);
		close(fd);
		errno = ENOMEM;
		return NULL;
	}
	tevent_fd_set_auto_close(spin->always_ready);
	spin->rest_until_ns = has_one_core() ? UINT64_MAX : 0;
	return spin;
}

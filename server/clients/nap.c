#include "server/clients/nap.h"

#include <time.h>

#include "common/clock.h"

#define NAP_NS 70000

/* Larger messages would fill the sender's socket during a nap. */
#define SMALL_MESSAGE 1024

/* A flood is so many small messages in a row, this close together, with nothing for any client. */
#define LEAST_RUN 32
#define LONGEST_GAP_NS UINT64_C(25000)

/* So many in one turn show that the daemon is behind. */
#define FULL_BATCH 128

struct nap {
	struct tevent_context *ev;
	const struct ctdb_statistics *counters;
	uint64_t run;
	uint64_t batch; /* Those of the run that have come since the last decision. */
	uint64_t decided_ns;
	uint32_t sent;
};

void nap_note(struct nap *nap, const struct packet *packet)
{
	bool is_small = packet->operation == CTDB_REQ_MESSAGE && packet->data.size <= SMALL_MESSAGE;

	nap->run = is_small ? nap->run + 1 : 0;
	nap->batch = is_small ? nap->batch + 1 : 0;
}

bool nap_is_due(struct nap *nap, uint64_t now_ns)
{
	bool is_due;

	if (nap->sent != nap->counters->client_packets_sent) {
		nap->sent = nap->counters->client_packets_sent;
		nap->run = 0;
	}
	is_due = nap->run >= LEAST_RUN && nap->batch < FULL_BATCH &&
		 now_ns - nap->decided_ns < nap->batch * LONGEST_GAP_NS;
	nap->batch = 0;
	nap->decided_ns = now_ns;
	return is_due;
}

static void on_trace(enum tevent_trace_point point, void *arg)
{
	struct nap *nap = arg;

	if (point == TEVENT_TRACE_BEFORE_WAIT && nap->batch > 0 &&
	    nap_is_due(nap, clock_now_ns())) {
		nanosleep(&(struct timespec){ .tv_nsec = NAP_NS }, NULL);
	}
}

static int nap_destructor(struct nap *nap)
{
	tevent_set_trace_callback(nap->ev, NULL, NULL);
	return 0;
}

struct nap *nap_new(TALLOC_CTX *mem_ctx, struct tevent_context *ev,
		    const struct ctdb_statistics *counters)
{
	struct nap *nap = talloc(mem_ctx, struct nap);

	if (nap != NULL) {
		*nap = (struct nap){ .ev = ev, .counters = counters };
		talloc_set_destructor(nap, nap_destructor);
		tevent_set_trace_callback(ev, on_trace, nap);
	}
	return nap;
}

#include "server/clients/answers.h"

#include "server/clients/controls.h"
#include "server/clients/delivery.h"
#include "server/failover/addresses/hosting.h"
#include "server/failover/addresses/takeover.h"

struct reply_to {
	struct service *service;
	uint32_t pnn;
	uint64_t srvid; /* 0 if no answer is wanted. */
};

static struct reply_to read_reply_to(struct service *service, struct reader *in)
{
	struct reply_to to = { .service = service, .pnn = read_u32(in) };

	read_u32(in); /* Padding. */
	to.srvid = read_u64(in);
	return to;
}

static void answer(const struct reply_to *to, struct bytes data)
{
	struct service *service = to->service;
	const struct packet message = {
		.operation = CTDB_REQ_MESSAGE,
		.destnode = to->pnn,
		.srvid = to->srvid,
		.data = data,
	};

	if (to->srvid == 0) {
		return;
	}
	if (to->pnn == service->pnn) {
		deliver(service, &message);
	} else if (to->pnn < MAX_NODES && service->flows[to->pnn] != NULL) {
		flow_send(service->flows[to->pnn], &message);
	}
}

static void answer_result(const struct reply_to *to, bool success)
{
	int32_t result = success ? (int32_t)to->service->pnn : -1;

	answer(to, bytes_of(&result, sizeof(result)));
}

static void on_run_over(void *arg, const struct outcome *outcome)
{
	answer_result(arg, outcome->code == 0);
	talloc_free(arg);
}

/* The operator may have mended a script, so each node that hears this is tried afresh. */
static void on_takeover_run(struct service *service, struct reader *in)
{
	const struct reply_to to = read_reply_to(service, in);
	struct failover *f = service->node.failover;
	struct reply_to *later;

	hosting_forgive(f->hosting);
	if (members_leader(service->node.members) != service->pnn) {
		return;
	}
	later = talloc_memdup(service, &to, sizeof(to));
	if (later == NULL) {
		answer_result(&to, false);
		return;
	}
	takeover_await(f->takeover, "was asked for a takeover run",
		       (struct asker){ later, on_run_over, later });
}

static void on_rebalance_node(struct service *service, struct reader *in)
{
	if (read_u32(in) == service->pnn && !in->overrun) {
		takeover_ask_for_more(service->node.failover->takeover);
	}
}

static void on_disable_takeover_runs(struct service *service, struct reader *in)
{
	const struct reply_to to = read_reply_to(service, in);
	uint32_t seconds = read_u32(in);

	if (!in->overrun) {
		takeover_suspend(service->node.failover->takeover, seconds, false);
	}
	answer_result(&to, !in->overrun);
}

/* Debian's `moveip` begins with this, and never takes it back. */
static void on_disable_ip_check(struct service *service, struct reader *in)
{
	uint32_t seconds = read_u32(in);

	if (!in->overrun) {
		takeover_suspend(service->node.failover->takeover, seconds, true);
	}
}

/* Views need no pause while the nodes file changes. */
static void on_disable_recoveries(struct service *service, struct reader *in)
{
	const struct reply_to to = read_reply_to(service, in);

	answer_result(&to, true);
}

static void on_mem_dump(struct service *service, struct reader *in)
{
	const struct reply_to to = read_reply_to(service, in);
	struct bytes report = memory_report(service);

	answer(&to, report);
	talloc_free((void *)report.data);
}

void answer_message(struct service *service, const struct packet *message)
{
	static const struct {
		uint64_t srvid;
		void (*handle)(struct service *service, struct reader *in);
	} table[] = {
		{ CTDB_SRVID_TAKEOVER_RUN, on_takeover_run },
		{ CTDB_SRVID_REBALANCE_NODE, on_rebalance_node },
		{ CTDB_SRVID_DISABLE_TAKEOVER_RUNS, on_disable_takeover_runs },
		{ CTDB_SRVID_DISABLE_IP_CHECK, on_disable_ip_check },
		{ CTDB_SRVID_DISABLE_RECOVERIES, on_disable_recoveries },
		{ CTDB_SRVID_MEM_DUMP, on_mem_dump },
	};
	struct reader in = reader_of(message->data);

	for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
		if (table[i].srvid == message->srvid) {
			table[i].handle(service, &in);
		}
	}
}

#include "server/clients/answers.h"

#include "server/clients/delivery.h"
#include "server/clients/flow.h"

/*
 * Both come with a change of flags or nodes, and are answered with the pnn once that is safe.
 * There are no public addresses to move, and views need no pause while the nodes file changes.
 */
static bool is_ours_to_answer(const struct service *service, uint64_t srvid)
{
	return srvid == CTDB_SRVID_DISABLE_RECOVERIES ||
	       (srvid == CTDB_SRVID_TAKEOVER_RUN &&
		members_leader(service->node.members) == service->pnn);
}

void answer_message(struct service *service, const struct packet *message)
{
	struct reader in = reader_of(message->data);
	struct packet answer;

	if (!is_ours_to_answer(service, message->srvid)) {
		return;
	}
	answer = (struct packet){
		.operation = CTDB_REQ_MESSAGE,
		.destnode = read_u32(&in),
		.data = bytes_of(&service->pnn, sizeof(service->pnn)),
	};
	read_u32(&in); /* Padding. */
	answer.srvid = read_u64(&in);
	if (answer.srvid == 0) {
		return;
	}
	if (answer.destnode == service->pnn) {
		deliver(service, &answer);
	} else if (answer.destnode < MAX_NODES && service->flows[answer.destnode] != NULL) {
		flow_send(service->flows[answer.destnode], &answer);
	}
}

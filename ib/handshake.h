/* Making connections, and all else that the RDMA connection manager says about one. */
#pragma once

#include "ib/endpoint.h"
#include "ib/wire.h"

/* A copy of an event that has been acknowledged. */
struct ibw_cm_event {
	struct rdma_cm_id *id;
	enum rdma_cm_event_type type;
	int status;
	uint8_t size;
	uint8_t data[UINT8_MAX];
};

/* Both may call back, and so free the link and the endpoint. */
void ibw_handshake_on_request(struct ibw_endpoint *endpoint, const struct ibw_cm_event *event);
void ibw_handshake_on_event(struct ibw_link *link, const struct ibw_cm_event *event);

void ibw_handshake_reject(struct rdma_cm_id *id, enum ibw_refusal refusal);

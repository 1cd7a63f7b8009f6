/* Receive credits and keepalive probes: when a frame may be sent, and when one must be. */
#pragma once

#include <stdbool.h>

#include "ib/wire.h"

struct ibw_flow {
	uint16_t window;
	uint16_t peer_window;
	uint16_t credits; /* Frames that the peer has room for. */
	uint16_t owed;	  /* Frames received whose credits have not been returned. */
	uint32_t next_sent;
	uint32_t next_received;
	uint32_t silent_ticks;
	bool muted;	/* The accepting side, until the first frame arrives. */
	bool frame_due; /* The first frame, a probe, or the answer to one. */
	bool probe_due;
};

void ibw_flow_init(struct ibw_flow *flow, uint16_t window, uint16_t peer_window, bool connector);

bool ibw_flow_may_send(const struct ibw_flow *flow);

/* Whether a frame is to be sent even if there is no message for it. */
bool ibw_flow_wants_frame(const struct ibw_flow *flow);

/* Spends a credit, and gives the header of the frame. Needs ibw_flow_may_send(). */
struct ibw_frame_header ibw_flow_send(struct ibw_flow *flow);

/* Returns 0 or EPROTO. The frame's buffer must be posted again before the next send. */
int ibw_flow_receive(struct ibw_flow *flow, const struct ibw_frame_header *header);

/* Notes that a keepalive interval has passed. Returns how many probes have gone unanswered. */
uint32_t ibw_flow_tick(struct ibw_flow *flow);

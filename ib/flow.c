/*
 * Every frame costs one credit and returns all that its sender owes. A side that has nothing to
 * say sends an empty frame once it owes half its window. That is at least two credits, so empty
 * frames do not go on answering each other.
 *
 * The last credit is reserved for a frame that returns credits, which rules out deadlock. A side
 * that cannot send is owed nearly a whole window, so the other sends unless it has no credit at
 * all. For both to have none with nothing in flight, each side's last frame would have had to
 * arrive before the other's was sent.
 *
 * iWARP wants the connecting side to send first. So it always opens with a frame, and the
 * accepting side waits for that.
 */
#include "ib/flow.h"

#include <assert.h>
#include <errno.h>

#include "ib/error.h"

void ibw_flow_init(struct ibw_flow *flow, uint16_t window, uint16_t peer_window, bool connector)
{
	*flow = (struct ibw_flow){
		.window = window,
		.peer_window = peer_window,
		.credits = peer_window,
		.muted = !connector,
		.frame_due = connector,
	};
}

bool ibw_flow_may_send(const struct ibw_flow *flow)
{
	uint16_t reserve = flow->owed > 0 ? 0 : 1;

	return !flow->muted && flow->credits > reserve;
}

bool ibw_flow_wants_frame(const struct ibw_flow *flow)
{
	return flow->frame_due || flow->owed >= flow->window / 2;
}

struct ibw_frame_header ibw_flow_send(struct ibw_flow *flow)
{
	struct ibw_frame_header header = {
		.sequence = flow->next_sent,
		.credits = flow->owed,
		.flags = flow->probe_due ? IBW_FRAME_PROBE : 0,
	};

	assert(ibw_flow_may_send(flow));
	flow->next_sent++;
	flow->credits--;
	flow->owed = 0;
	flow->frame_due = false;
	flow->probe_due = false;
	return header;
}

int ibw_flow_receive(struct ibw_flow *flow, const struct ibw_frame_header *header)
{
	if (header->sequence != flow->next_received) {
		return ibw_error(EPROTO, "the peer sent frame %u in place of frame %u",
				 header->sequence, flow->next_received);
	}
	if (flow->owed == flow->window) {
		return ibw_error(EPROTO, "the peer sent a frame without a credit");
	}
	if (header->credits > flow->peer_window - flow->credits) {
		return ibw_error(EPROTO, "the peer returned more credits than were spent");
	}
	flow->next_received++;
	flow->credits += header->credits;
	flow->owed++;
	flow->muted = false;
	flow->silent_ticks = 0;
	flow->frame_due |= (header->flags & IBW_FRAME_PROBE) != 0;
	return 0;
}

/* Counting ticks, not time, keeps a stall of this process from being blamed on the peer. */
uint32_t ibw_flow_tick(struct ibw_flow *flow)
{
	uint32_t whole_silent_intervals = flow->silent_ticks++;

	if (whole_silent_intervals == 0) {
		return 0;
	}
	flow->frame_due = true;
	flow->probe_due = true;
	return whole_silent_intervals - 1;
}

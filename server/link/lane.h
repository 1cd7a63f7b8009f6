/* The lanes of a session. Each keeps its own order, and the first with data goes first. */
#pragma once

enum lane {
	LANE_MEMBERSHIP, /* Heartbeats. */
	LANE_FLOW,	 /* Requests to pause and resume the senders of messages. */
	LANE_RELAY,	 /* Client packets. */
	LANE_COUNT,
};

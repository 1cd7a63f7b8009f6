/* The lanes of a session. Each keeps its order. The first two go first; the rest take turns. */
#pragma once

enum lane {
	LANE_MEMBERSHIP, /* Heartbeats. */
	LANE_FLOW,	 /* Requests to pause and resume the senders of messages. */
	LANE_RELAY,	 /* Client packets. */

	/* Only for a node that has shown STATUS_DATABASES: others do not know them. */
	LANE_RECORDS, /* Volatile databases. */
	LANE_COMMITS, /* Persistent and replicated ones. */

	/* Likewise, for STATUS_FAILOVER. */
	LANE_TAKEOVER, /* Who is to host which public address. */
	LANE_TICKLES,  /* The connections to those. */
	LANE_COUNT,
};

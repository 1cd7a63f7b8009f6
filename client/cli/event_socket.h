/* Asks the event socket, or another node's events through the daemon. */
#pragma once

#include "client/cli/cli.h"
#include "common/payload_events.h"

/* The reply is under `cli`. `timeout_s` may be 0 for no limit. */
int event_socket_ask(struct cli *cli, const char *path, const struct event_request *request,
		     uint32_t timeout_s, struct event_reply *reply);

/* For a status request only. */
int event_node_ask(struct cli *cli, const struct event_request *request, struct event_reply *reply);

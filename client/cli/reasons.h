/* Why nodes are not OK. */
#pragma once

#include "client/cli/cli.h"

enum trouble {
	TROUBLE_INACTIVE,
	TROUBLE_UNKNOWN,
	TROUBLE_UNHEALTHY,
	TROUBLE_DISABLED,
	TROUBLE_PARTIAL,
	TROUBLES
};

/* NULL for a trouble that the node does not have, or that the daemon cannot explain. */
struct reasons {
	const char *of[TROUBLES];
};

/*
 * Gives an entry for each of `map`. Unless `thorough`, it has only TROUBLE_PARTIAL, which no flag
 * shows. All nodes are asked at once, and one that does not answer costs a warning at most.
 */
int reasons_gather(struct cli *cli, const struct ctdb_node_map *map, bool thorough,
		   struct reasons **reasons);

void reasons_print(uint32_t pnn, const struct reasons *reasons);

/* All in one text, which is empty if there is none. NULL without memory. */
char *reasons_join(TALLOC_CTX *mem_ctx, const struct reasons *reasons);

/* Asks node `asked` about node `pnn`. Receiving frees the request. */
struct tevent_req *reason_send(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t asked,
			       uint32_t pnn);

/* `reason` is empty if there is none, and on failure it has the cause. */
int reason_recv(struct tevent_req *req, struct error *reason);

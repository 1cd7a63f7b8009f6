/* What `ctdb checkconfig` compares. */
#include "server/clients/controls.h"

#include "common/settings.h"
#include "server/failover/addresses/pool.h"

static struct public_address *listed_in(TALLOC_CTX *mem_ctx, const struct pool *pool)
{
	struct public_address *list =
		talloc_array(mem_ctx, struct public_address, pool_count(pool));
	size_t count = 0;

	if (list == NULL) {
		return NULL;
	}
	for (size_t i = 0; i < pool_count(pool); i++) {
		if (!pool_at(pool, i)->deleted) {
			list[count++] = pool_at(pool, i)->listed;
		}
	}
	return talloc_memdup(mem_ctx, list, count * sizeof(*list));
}

int32_t control_get_settings(struct control_call *call)
{
	const struct clients_settings *node = &call->service->node;
	struct setup *setup = talloc_zero(NULL, struct setup);
	struct error ignored;
	char *text = NULL;

	if (setup != NULL && (setup->addresses = listed_in(setup, node->failover->pool)) != NULL) {
		setup->config = (struct config *)node->config;
		setup->keys = keys_describe(&node->keyring->keys);
		setup->tunables = *node->tunables;
		/* As for a takeover run: read anew each time, and of no account if it is bad. */
		home_nodes_load(setup, node->config->etc, &setup->homes, &ignored);
		text = settings_text(NULL, setup);
	}
	talloc_free(setup);
	return control_output_owned(call, bytes_of(text, talloc_get_size(text)));
}

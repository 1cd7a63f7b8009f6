/* The calls about the encryption of the links. */
#include "client/call.h"
#include "client/calls.h"

int ctdb_reload_keys(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node, bool force,
		     char **keys, struct error *error)
{
	const uint32_t input = force;
	struct call call = {
		.purpose = "reload the keys",
		.opcode = CTDB_CONTROL_RELOAD_KEYS,
		.input = bytes_of(&input, sizeof(input)),
		.output = keys,
		.decode = ctdb_call_decode_text,
		.mem_ctx = mem_ctx,
	};

	return ctdb_call_run(client, node, &call, error);
}

int ctdb_get_key_warning(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
			 char **warning, struct error *error)
{
	struct call call = {
		.purpose = "ask how the links are protected",
		.opcode = CTDB_CONTROL_GET_KEY_WARNING,
		.output = warning,
		.decode = ctdb_call_decode_text,
		.mem_ctx = mem_ctx,
	};

	return ctdb_call_run(client, node, &call, error);
}

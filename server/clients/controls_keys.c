/* The controls about the encryption of the links. */
#include "server/clients/controls.h"

#include "common/wire.h"

int32_t control_reload_keys(struct control_call *call)
{
	const struct clients_settings *node = &call->service->node;
	struct reader in = reader_of(call->request->data);
	struct error keys;

	if (node->reload_keys(node->arg, read_u32(&in) != 0, &call->error) != 0) {
		return -1;
	}
	keys = keys_describe(&node->keyring->keys);
	return control_output(call, keys.text, strlen(keys.text) + 1);
}

int32_t control_get_key_warning(struct control_call *call)
{
	const char *warning = keyring_warning(call->service->node.keyring);

	return warning != NULL ? control_output(call, warning, strlen(warning) + 1) : 0;
}

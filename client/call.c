#include "client/call.h"

#include <errno.h>

#include "common/text.h"

int ctdb_call_take_output(struct call *call, struct bytes data, struct error *error)
{
	int ret = 0;

	if (call->decode != NULL) {
		ret = call->decode(call->mem_ctx, data, call->output);
	} else if (call->output != NULL) {
		ret = fixed_decode(data, call->output, call->output_size);
	}
	if (ret == EBADMSG) {
		return error_set(error, ret, "the reply of %zu bytes is malformed", data.size);
	}
	return ret == 0 ? 0 : error_no_memory(error);
}

static int take_reply(struct call *call, const struct ctdb_reply *reply, struct error *error)
{
	bool refused = (call->status_kind == ZERO_IS_SUCCESS && reply->status != 0) ||
		       (call->status_kind == STATUS_IS_VALUE && reply->status < 0);

	call->status = reply->status;
	if (refused && reply->text[0] != '\0') {
		return error_set(error, EREMOTEIO, "%s", reply->text);
	}
	if (refused) {
		return error_set(error, EREMOTEIO, "the node refuses, with status %d",
				 reply->status);
	}
	return ctdb_call_take_output(call, reply->data, error);
}

int ctdb_call_run(struct ctdb_client *client, uint32_t node, struct call *call, struct error *error)
{
	struct ctdb_request request = {
		.node = node,
		.opcode = call->opcode,
		.flags = call->flags,
		.data = call->input,
	};
	struct ctdb_reply *reply = NULL;
	int ret;

	if (call->input_is_encoded && call->input.data == NULL) {
		return error_no_memory(error);
	}
	ret = ctdb_control(NULL, client, &request, &reply, error);
	if (ret == 0) {
		ret = take_reply(call, reply, error);
	}
	if (call->input_is_encoded) {
		talloc_free((void *)call->input.data);
	}
	talloc_free(reply);
	return ret == 0 ? 0 : error_prefix(error, ret, "cannot %s", call->purpose);
}

int ctdb_call_decode_node_map(TALLOC_CTX *mem_ctx, struct bytes bytes, void *map)
{
	return node_map_decode(mem_ctx, bytes, map);
}

int ctdb_call_decode_lines(TALLOC_CTX *mem_ctx, struct bytes bytes, void *text)
{
	char *copy =
		talloc_strndup(mem_ctx, bytes.size > 0 ? (const char *)bytes.data : "", bytes.size);

	*(char **)text = copy;
	return copy != NULL ? 0 : ENOMEM;
}

int ctdb_call_decode_text(TALLOC_CTX *mem_ctx, struct bytes bytes, void *text)
{
	int ret = ctdb_call_decode_lines(mem_ctx, bytes, text);

	if (ret == 0) {
		text_make_printable(*(char **)text);
	}
	return ret;
}

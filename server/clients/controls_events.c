/* The control that lets other nodes see how this one's event scripts have fared. */
#include "server/clients/controls.h"

#include "server/failover/events/events.h"

int32_t control_get_script_status(struct control_call *call)
{
	struct bytes reply;
	int ret = events_status(NULL, call->service->node.failover->events, call->request->data,
				&reply);

	if (ret != 0) {
		return control_fail(call, "cannot answer that status request: %s", strerror(ret));
	}
	return control_output_owned(call, reply);
}

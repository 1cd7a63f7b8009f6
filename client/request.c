/* Carries an errno and its cause through a tevent request. */
#include "client/internal.h"

#include <errno.h>

void request_fail(struct tevent_req *req, const char **kept, int code, const char *cause)
{
	*kept = talloc_strdup(req, cause);
	tevent_req_error(req, code);
}

int request_result(struct tevent_req *req, const char *kept, struct error *error)
{
	enum tevent_req_state state;
	uint64_t code;

	if (!tevent_req_is_error(req, &state, &code)) {
		return 0;
	}
	if (state == TEVENT_REQ_TIMED_OUT) {
		return error_set(error, ETIMEDOUT, "the request's end time has passed");
	}
	if (state != TEVENT_REQ_USER_ERROR || kept == NULL) {
		return error_no_memory(error);
	}
	return error_set(error, (int)code, "%s", kept);
}

int request_wait(struct tevent_req *req, struct tevent_context *ev, struct error *error)
{
	if (req == NULL) {
		return error_no_memory(error);
	}
	return tevent_req_poll(req, ev) ? 0 : error_set(error, EIO, "the event loop has failed");
}

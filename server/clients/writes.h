/* Commits and restores. Once begun they go on without their client, until they are settled. */
#pragma once

#include "server/clients/controls.h"

/* Both defer the call, and return the status for its handler. */
int32_t write_commit(struct control_call *call, const struct blob *records, bool local_only);
int32_t write_restore(struct control_call *call, const struct blob *records);

/* Such a process must pass for alive, or its transaction lock would go to another too soon (I30).
 */
bool writes_include_pid(const struct service *service, pid_t pid);

/* To be called when this node has caught up in a view. */
void writes_on_settled(struct service *service);

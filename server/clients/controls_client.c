/* The controls about clients: what they register, and whether they are alive. */
#include "server/clients/controls.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>

#include "server/clients/door.h"
#include "server/clients/notify.h"
#include "server/clients/writes.h"

static int32_t add(struct control_call *call, struct registry *registry)
{
	return registry_add(registry, call->request->srvid, call->client, &call->error) == 0 ? 0
											     : -1;
}

static void on_admitted(void *arg, int code)
{
	struct control_call *call = arg;

	if (code == 0) {
		call->client->guarded = true;
		control_finish(call, 0);
		return;
	}
	registry_remove(call->service->srvids, call->request->srvid, call->client);
	control_finish(call, control_fail(call, "the guard cannot hold pid %d: %s",
					  call->client->pid, strerror(code)));
}

/* Each of Samba's processes registers this srvid before it touches a database. */
static int32_t answer_once_guarded(struct control_call *call)
{
	struct control_call *deferred = control_defer(call);
	int ret;

	if (deferred == NULL) {
		registry_remove(call->service->srvids, call->request->srvid, call->client);
		return -1;
	}
	ret = guard_admit(members_guard(call->service->node.members), deferred, call->client->fd,
			  call->client->pid, on_admitted, deferred);
	if (ret != 0) {
		on_admitted(deferred, ret);
	}
	return 0;
}

int32_t control_register_srvid(struct control_call *call)
{
	bool needs_guard = call->request->srvid == CTDB_SRVID_SAMBA_PROCESS;

	if ((needs_guard && door_check_descriptors(call->client, &call->error) != 0) ||
	    add(call, call->service->srvids) != 0) {
		return -1;
	}
	return needs_guard ? answer_once_guarded(call) : 0;
}

int32_t control_deregister_srvid(struct control_call *call)
{
	return registry_remove(call->service->srvids, call->request->srvid, call->client);
}

int32_t control_tunnel_register(struct control_call *call)
{
	if (!list_is_empty(registry_find(call->service->tunnels, call->request->srvid))) {
		return control_fail(call, "tunnel 0x%" PRIx64 " is taken", call->request->srvid);
	}
	return add(call, call->service->tunnels);
}

int32_t control_tunnel_deregister(struct control_call *call)
{
	if (registry_remove(call->service->tunnels, call->request->srvid, call->client) != 0) {
		return control_fail(call, "this connection has no tunnel 0x%" PRIx64,
				    call->request->srvid);
	}
	return 0;
}

int32_t control_register_notify(struct control_call *call)
{
	struct bytes data;
	uint64_t srvid;

	if (notify_decode(call->request->data, &srvid, &data) != 0) {
		return control_fail(call, "the notification is cut short");
	}
	return notify_add(call->client, srvid, data, &call->error) == 0 ? 0 : -1;
}

int32_t control_deregister_notify(struct control_call *call)
{
	struct reader in = reader_of(call->request->data);

	return notify_remove(call->client, read_u64(&in), &call->error) == 0 ? 0 : -1;
}

/* A connection can outlive its process, in a child that has inherited it. */
static bool is_alive(pid_t pid)
{
	return pid > 0 && (kill(pid, 0) == 0 || errno != ESRCH);
}

int32_t control_process_exists(struct control_call *call)
{
	struct reader in = reader_of(call->request->data);
	pid_t pid = (pid_t)read_u32(&in);
	bool connected = !list_is_empty(registry_find(call->service->pids, pid));

	return (connected && is_alive(pid)) || writes_include_pid(call->service, pid) ? 0 : -1;
}

int32_t control_check_pid_srvid(struct control_call *call)
{
	uint64_t srvid;
	pid_t pid;

	pid_srvid_decode(call->request->data, &pid, &srvid);
	if (registry_has_pid(call->service->srvids, srvid, call->service->pids, pid)) {
		return 0;
	}
	return writes_include_pid(call->service, pid) ? 0 : -1;
}

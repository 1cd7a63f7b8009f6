/* The controls about clients: what they register, and whether they are alive. */
#include "server/clients/controls.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>

#include "server/clients/notify.h"

static int32_t add(struct control_call *call, struct registry *registry)
{
	int ret = registry_add(registry, call->request->srvid, call->client);

	if (ret == ENOSPC) {
		return control_fail(call, "a connection may register %d srvids and tunnels",
				    MAX_REGISTRATIONS);
	}
	return ret == 0 ? 0 : control_fail(call, "out of memory");
}

int32_t control_register_srvid(struct control_call *call)
{
	return add(call, call->service->srvids);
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

	return !list_is_empty(registry_find(call->service->pids, pid)) && is_alive(pid) ? 0 : -1;
}

int32_t control_check_pid_srvid(struct control_call *call)
{
	const struct list *registrations;
	uint64_t srvid;
	pid_t pid;

	pid_srvid_decode(call->request->data, &pid, &srvid);
	registrations = registry_find(call->service->srvids, srvid);
	list_for_each(link, registrations) {
		if (registry_client(link)->pid == pid) {
			return 0;
		}
	}
	return -1;
}

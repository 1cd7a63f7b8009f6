#include "server/clients/writes.h"

struct write {
	struct list link;
	struct service *service;
	pid_t pid;
	uint64_t cancelled_in; /* If not 0, its fate is unknown until a later epoch has settled. */
	struct tie *tie;       /* NULL once whoever has asked is gone. */
	size_t size;	       /* Of the request, until it is done. */
	struct charge *charge; /* Takes the place of the call's. */
};

/* A talloc child of the deferred call. */
struct tie {
	struct control_call *call;
	struct write *write;
};

static int tie_destructor(struct tie *tie)
{
	struct write *write = tie->write;

	if (write != NULL) {
		write->tie = NULL;
		write->charge = charge_new(write, &write->service->budget, NULL, write->size);
	}
	return 0;
}

static int write_destructor(struct write *write)
{
	if (write->tie != NULL) {
		write->tie->write = NULL;
	}
	list_remove(&write->link);
	write->service->node.counters->pending_childwrite_calls--;
	return 0;
}

/*
 * After a failure the client reads the sequence number, and takes the next one for its own success.
 * So where another commit may have that number, the only safe answer is to end the client.
 */
static void on_done(void *arg, const struct outcome *outcome)
{
	struct write *write = arg;
	struct control_call *call = write->tie != NULL ? write->tie->call : NULL;
	const struct members *members = write->service->node.members;
	struct error reason;

	if (outcome->code == ECANCELED && !members_is_tenant(members)) {
		write->cancelled_in = members_view(members)->epoch;
		write->size = 0;
		TALLOC_FREE(write->charge);
	} else {
		talloc_free(write);
	}
	if (call == NULL) {
		return;
	}
	if (call->request->opcode == CTDB_CONTROL_TRANS3_COMMIT &&
	    (outcome->code == ESTALE || outcome->code == ECANCELED)) {
		error_format(&reason, "its commit cannot be confirmed: %s", outcome->reason);
		client_drop(call->client, reason.text);
		talloc_free(call);
	} else {
		control_on_outcome(call, outcome);
	}
}

static int32_t begin(struct control_call *call, struct asker *asker)
{
	struct write *write = talloc_zero(call->service->write_memory, struct write);
	struct tie *tie = talloc(write, struct tie);

	if (write == NULL || tie == NULL) {
		talloc_free(tie);
		talloc_free(write);
		return control_fail(call, "out of memory");
	}
	tie->call = control_defer(call);
	if (tie->call == NULL) {
		talloc_free(write);
		return -1;
	}
	write->size = call->request->data.size;
	write->service = call->service;
	write->pid = call->client != NULL ? call->client->pid : 0;
	write->tie = talloc_steal(tie->call, tie);
	tie->write = write;
	list_append(&call->service->writes, &write->link);
	call->service->node.counters->pending_childwrite_calls++;
	talloc_set_destructor(write, write_destructor);
	talloc_set_destructor(tie, tie_destructor);
	*asker = (struct asker){ write, on_done, write };
	return 0;
}

int32_t write_commit(struct control_call *call, const struct blob *records, bool local_only)
{
	struct asker asker;
	int32_t status = begin(call, &asker);

	if (status == 0) {
		database_commit(call->db, records, local_only, asker);
	}
	return status;
}

int32_t write_restore(struct control_call *call, const struct blob *records)
{
	struct asker asker;
	int32_t status = begin(call, &asker);

	if (status == 0) {
		database_restore(call->db, records, asker);
	}
	return status;
}

void writes_on_settled(struct service *service)
{
	const uint64_t epoch = members_view(service->node.members)->epoch;

	list_for_each(link, &service->writes) {
		struct write *write = list_entry(link, struct write, link);

		if (write->cancelled_in != 0 && write->cancelled_in < epoch) {
			talloc_free(write);
		}
	}
}

bool writes_include_pid(const struct service *service, pid_t pid)
{
	list_for_each(link, &service->writes) {
		if (pid > 0 && list_entry(link, struct write, link)->pid == pid) {
			return true;
		}
	}
	return false;
}

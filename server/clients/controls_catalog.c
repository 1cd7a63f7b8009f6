/* The controls with which clients attach databases and ask about them. */
#include "server/clients/controls.h"
#include "server/clients/door.h"

static struct databases *databases_of(const struct control_call *call)
{
	return call->service->node.databases;
}

/* smbd does not ask about health, and would take an empty or old copy for the truth. */
static bool must_be_healthy(const struct control_call *call)
{
	if (call->client == NULL ||
	    call->service->node.tunables->values[TUNABLE_ALLOW_UNHEALTHY_DB_READ] != 0) {
		return false;
	}
	return registry_has_pid(call->service->srvids, CTDB_SRVID_SAMBA_PROCESS,
				call->service->pids, call->client->pid);
}

static void on_attached(void *arg, const struct outcome *outcome)
{
	struct control_call *call = arg;
	struct error reason;

	if (outcome->code != 0) {
		control_on_outcome(call, outcome);
	} else if (!database_is_healthy(databases_find(databases_of(call), outcome->db_id),
					&reason) &&
		   must_be_healthy(call)) {
		control_finish(call,
			       control_fail(call, "the database is unhealthy: %s", reason.text));
	} else {
		control_finish(call, control_output(call, &outcome->db_id, sizeof(outcome->db_id)));
	}
}

static enum database_kind kind_of(uint32_t opcode)
{
	if (opcode == CTDB_CONTROL_DB_ATTACH_PERSISTENT) {
		return DB_PERSISTENT;
	}
	return opcode == CTDB_CONTROL_DB_ATTACH_REPLICATED ? DB_REPLICATED : DB_VOLATILE;
}

struct attach {
	struct control_call *call;
	char name[];
};

static void on_admitted(void *arg, int code)
{
	struct attach *attach = arg;
	struct control_call *call = attach->call;

	if (code != 0) {
		control_finish(call, control_fail(call, "the guard cannot hold pid %d: %s",
						  call->client->pid, strerror(code)));
		return;
	}
	if (call->client != NULL) {
		call->client->guarded = true;
	}
	databases_attach(databases_of(call), attach->name, kind_of(call->request->opcode),
			 (struct asker){ call, on_attached, call });
}

int32_t control_db_attach(struct control_call *call)
{
	struct bytes name = call->request->data;
	struct control_call *deferred;
	struct attach *attach;
	int ret = 0;

	if (name.size == 0 || memchr(name.data, '\0', name.size) == NULL) {
		return control_fail(call, "the database's name does not end in a NUL");
	}
	if (database_check_name((const char *)name.data, &call->error) != 0) {
		return -1;
	}
	if (call->service->node.tunables->values[TUNABLE_ALLOW_CLIENT_DB_ATTACH] == 0) {
		return control_fail(call, "the tunable AllowClientDBAttach is 0");
	}
	if ((call->client != NULL && !call->client->guarded &&
	     door_check_descriptors(call->client, &call->error) != 0) ||
	    (deferred = control_defer(call)) == NULL) {
		return -1;
	}
	attach = talloc_size(deferred, sizeof(*attach) + name.size);
	if (attach == NULL) {
		control_finish(deferred, control_fail(deferred, "out of memory"));
		return 0;
	}
	attach->call = deferred;
	memcpy(attach->name, name.data, name.size);
	if (call->client == NULL || call->client->guarded ||
	    (ret = guard_admit(members_guard(call->service->node.members), attach, call->client->fd,
			       call->client->pid, on_admitted, attach)) != 0) {
		on_admitted(attach, ret);
	}
	return 0;
}

int32_t control_db_detach(struct control_call *call)
{
	struct asker asker;

	if (call->service->node.tunables->values[TUNABLE_ALLOW_CLIENT_DB_ATTACH] != 0) {
		return control_fail(call, "set the tunable AllowClientDBAttach to 0 first");
	}
	if (control_ask(call, &asker) != 0) {
		return -1;
	}
	database_detach(call->db, asker);
	return 0;
}

int32_t control_get_dbmap(struct control_call *call)
{
	const struct databases *dbs = databases_of(call);
	const struct database *db = NULL;
	uint32_t count = 0;
	struct writer out;

	while ((db = databases_next(dbs, db)) != NULL) {
		count++;
	}
	out = payload_writer(NULL, (1 + 2 * (size_t)count) * sizeof(uint32_t));
	if (out.data != NULL) {
		write_u32(&out, count);
		while ((db = databases_next(dbs, db)) != NULL) {
			const uint8_t flags[4] = { database_info(db).flags };

			write_u32(&out, database_info(db).id);
			write_bytes(&out, flags, sizeof(flags));
		}
	}
	return control_output_owned(call, writer_bytes(&out));
}

static int32_t output_text(struct control_call *call, const char *text)
{
	return control_output(call, text, strlen(text) + 1);
}

int32_t control_get_dbname(struct control_call *call)
{
	return output_text(call, database_info(call->db).name);
}

int32_t control_get_dbpath(struct control_call *call)
{
	return output_text(call, database_info(call->db).path);
}

int32_t control_db_open_flags(struct control_call *call)
{
	int32_t flags = database_info(call->db).open_flags;

	return control_output(call, &flags, sizeof(flags));
}

int32_t control_db_get_health(struct control_call *call)
{
	struct error reason;

	return database_is_healthy(call->db, &reason) ? 0 : output_text(call, reason.text);
}

int32_t control_get_db_seqnum(struct control_call *call)
{
	uint64_t seqnum = database_info(call->db).seqnum;

	return control_output(call, &seqnum, sizeof(seqnum));
}

int32_t control_get_db_statistics(struct control_call *call)
{
	return control_output_owned(call, database_statistics(NULL, call->db));
}

int32_t control_enable_seqnum(struct control_call *call)
{
	database_enable_seqnum(call->db);
	return 0;
}

int32_t control_set_db_flag(struct control_call *call)
{
	bool sticky = call->request->opcode == CTDB_CONTROL_SET_DB_STICKY;

	database_set_flag(call->db, sticky ? CTDB_DB_STICKY : CTDB_DB_READONLY);
	return 0;
}

/* The controls that watch and adjust the daemon: log level, tunables, statistics and history. */
#include "server/clients/controls.h"

#include <errno.h>

#include "common/chronicle.h"
#include "common/log.h"

#define STATUS_OBSOLETE 1

int32_t control_get_debug(struct control_call *call)
{
	int32_t level = log_get_level();

	return control_output(call, &level, sizeof(level));
}

int32_t control_set_debug(struct control_call *call)
{
	struct reader in = reader_of(call->request->data);
	int32_t level = (int32_t)read_u32(&in);

	if (level < LEVEL_ERROR) {
		return control_fail(call, "%d is no log level", level);
	}
	log_set_level(level);
	return 0;
}

int32_t control_get_tunable(struct control_call *call)
{
	const char *name;
	uint32_t value;

	if (counted_text_decode(call->request->data, &name) != 0) {
		return control_fail(call, "the tunable's name is malformed");
	}
	if (tunables_get(call->service->node.tunables, name, &value) != 0) {
		return error_set(&call->error, -EINVAL, "there is no tunable %s", name);
	}
	return control_output(call, &value, sizeof(value));
}

int32_t control_set_tunable(struct control_call *call)
{
	const struct clients_settings *node = &call->service->node;
	const char *name;
	struct error remark;
	uint32_t value;
	int ret;

	if (tunable_decode(call->request->data, &name, &value) != 0) {
		return control_fail(call, "the tunable's name is malformed");
	}
	ret = tunables_set(node->tunables, name, value);
	if (ret == ENOTSUP) {
		return error_set(&call->error, STATUS_OBSOLETE, "the tunable %s is obsolete", name);
	}
	if (ret != 0) {
		return control_fail(call, "there is no tunable %s", name);
	}
	log_notice("The tunable %s is now %u", name, value);
	if (tunable_has_no_effect(name, &remark)) {
		log_warning("%s", remark.text);
		return control_output(call, remark.text, strlen(remark.text) + 1);
	}
	links_retune(node->links);
	databases_retune(node->databases);
	return 0;
}

int32_t control_list_tunables(struct control_call *call)
{
	char *names = tunables_names(NULL);
	struct bytes output = names != NULL ? counted_text_encode(NULL, names) : bytes_of(NULL, 0);

	talloc_free(names);
	return control_output_owned(call, output);
}

int32_t control_get_all_tunables(struct control_call *call)
{
	const struct tunables *tunables = call->service->node.tunables;

	call->output = bytes_of(tunables->values, sizeof(tunables->values));
	return 0;
}

/* The daemon is one talloc tree. */
static const void *daemon_memory(const struct service *service)
{
	const void *root = service;

	while (talloc_parent(root) != NULL) {
		root = talloc_parent(root);
	}
	return root;
}

int32_t control_statistics(struct control_call *call)
{
	struct ctdb_statistics *counters = call->service->node.counters;

	counters->memory_used = MIN(talloc_total_size(daemon_memory(call->service)), UINT32_MAX);
	gettimeofday(&counters->now, NULL);
	return control_output(call, counters, sizeof(*counters));
}

int32_t control_statistics_reset(struct control_call *call)
{
	const struct databases *dbs = call->service->node.databases;

	history_reset(call->service->history);
	for (struct database *db = NULL; (db = databases_next(dbs, db)) != NULL;) {
		database_reset_statistics(db);
	}
	return 0;
}

int32_t control_get_stat_history(struct control_call *call)
{
	return control_output_owned(call, history_encode(NULL, call->service->history));
}

int32_t control_get_history(struct control_call *call)
{
	return control_output_owned(call, chronicle_encode(NULL));
}

int32_t control_get_links(struct control_call *call)
{
	return control_output_owned(call, links_report(NULL, call->service->node.links));
}

int32_t control_get_locks(struct control_call *call)
{
	return control_output_owned(call,
				    databases_lock_waits(NULL, call->service->node.databases));
}

struct report {
	char *text;
};

static void report_object(const void *object, int depth, UNUSED int max_depth, UNUSED int is_ref,
			  void *arg)
{
	struct report *report = arg;

	if (report->text != NULL && talloc_total_blocks(object) > 1) {
		char *longer = talloc_asprintf_append_buffer(
			report->text, "%*s%s: %zu bytes in %zu blocks\n", 2 * depth, "",
			talloc_get_name(object), talloc_total_size(object),
			talloc_total_blocks(object));

		report->text = longer != NULL ? longer : report->text;
	}
}

struct bytes memory_report(const struct service *service)
{
	struct report report = { talloc_strdup(NULL, "") };

	talloc_report_depth_cb(daemon_memory(service), 0, 2, report_object, &report);
	return bytes_of(report.text, report.text != NULL ? strlen(report.text) + 1 : 0);
}

int32_t control_dump_memory(struct control_call *call)
{
	return control_output_owned(call, memory_report(call->service));
}

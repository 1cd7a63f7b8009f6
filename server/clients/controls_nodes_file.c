/* The two controls that read the nodes file anew: to show it, and to go by it. */
#include "server/clients/controls.h"

#include "common/command.h"
#include "common/findings.h"
#include "common/nodes.h"

/* Less than the 10 s for which `ctdb` waits, so that its user learns the cause. */
#define NODES_COMMAND_TIMEOUT_S 5
#define MAX_NODES_COMMANDS 16

/* Names get the addresses that the links know for them. */
static int32_t show_nodes(struct control_call *call, struct node_list *list)
{
	const struct node_list *known = links_node_list(call->service->node.links);

	for (uint32_t pnn = 0; pnn < list->map->count; pnn++) {
		if (list->names[pnn] != NULL && node_lists_agree(list, known, pnn)) {
			list->map->nodes[pnn].address = known->map->nodes[pnn].address;
		}
	}
	return control_output_owned(call, node_list_encode(NULL, list));
}

/* Frees `list`, and settles `findings`. */
static int32_t use_nodes(struct control_call *call, struct node_list *list,
			 struct findings *findings)
{
	bool reload = call->request->opcode == CTDB_CONTROL_RELOAD_NODES_FILE;
	int32_t status = -1;

	if (reload) {
		findings_log_warnings(findings);
	}
	if (findings_settle(findings, &call->error) == 0) {
		if (!reload) {
			status = show_nodes(call, list);
		} else if (members_reload(call->service->node.members, list, &call->error) == 0) {
			status = 0;
		}
	}
	talloc_free(list);
	return status;
}

static void on_nodes_listed(void *owner, char *text, const struct error *error)
{
	struct control_call *call = owner;
	const char *source = call->service->node.config->nodes_list;
	struct findings findings = { 0 };
	int32_t status = -1;

	if (text == NULL) {
		call->error = *error;
	} else {
		status = use_nodes(call, nodes_parse(NULL, text, source, &findings), &findings);
	}
	control_finish(call, status);
}

static int nodes_call_destructor(struct control_call *call)
{
	call->service->nodes_commands--;
	return 0;
}

static int32_t run_nodes_command(struct control_call *call, const char *line)
{
	struct service *service = call->service;
	struct control_call *deferred;

	if (service->nodes_commands == MAX_NODES_COMMANDS) {
		return control_fail(call, "the command \"%s\" is running %d times already", line,
				    MAX_NODES_COMMANDS);
	}
	deferred = control_defer(call);
	if (deferred == NULL) {
		return -1;
	}
	service->nodes_commands++;
	talloc_set_destructor(deferred, nodes_call_destructor);
	if (command_start(deferred, service->node.timers, line, NODES_COMMAND_TIMEOUT_S,
			  on_nodes_listed, &deferred->error) != 0) {
		control_finish(deferred, -1);
	}
	return 0;
}

int32_t control_read_nodes_file(struct control_call *call)
{
	const char *source = call->service->node.config->nodes_list;
	struct findings findings = { 0 };

	if (source[0] == '!') {
		return run_nodes_command(call, source + 1);
	}
	return use_nodes(call, nodes_read(NULL, source, &findings), &findings);
}

/* Compares the files here with the local daemon, and that with each other node. */
#include "client/cli/checkconfig.h"

#include "common/settings.h"

/* How to speak of a difference. */
struct rule {
	const char *what; /* Comes before the name. */
	const char
		*absent; /* Stands for the value where there is none; NULL if that is in order. */
	const char *remedy; /* If the daemon does not go by the files. */
	bool is_common;	    /* Nodes should not differ in it. */
};

static const struct rule rules[TOPIC_COUNT] = {
	[TOPIC_OWN_KEY] = { "", NULL, "a restart applies it", false },
	[TOPIC_COMMON_KEY] = { "", NULL, "a restart applies it", true },
	[TOPIC_BINDING_KEY] = { "", NULL, "all nodes must be restarted with the same", true },
	[TOPIC_TUNABLE] = { "the tunable ", NULL, "the files count after a restart", true },
	[TOPIC_PREFIX] = { "the public address ", "not listed", "`ctdb reloadips` applies it",
			   true },
	[TOPIC_INTERFACES] = { "the interface of ", NULL, "`ctdb reloadips` applies it", false },
	[TOPIC_HOME] = { "the home of ", "not set", NULL, true },
	[TOPIC_SCRIPT] = { "the event script ", "not enabled", NULL, true },
	[TOPIC_RELEASE] = { "the release of ", NULL, "a restart runs the one installed", true },
	[TOPIC_KEYS] = { "the protection of ", NULL, "`ctdb reloadkeys` applies it", true },
};

struct side {
	char where[sizeof("on node 4294967295")];
	bool is_files;
	struct setting *settings;
};

static void note_difference(struct check *check, const struct setting *setting,
			    const struct side *a, const struct side *b)
{
	const struct rule *rule = &rules[setting->topic];
	const char *first = settings_find(a->settings, setting);
	const char *second = settings_find(b->settings, setting);
	const char *remedy = a->is_files ? rule->remedy : "";

	first = first != NULL ? first : rule->absent;
	second = second != NULL ? second : rule->absent;
	if (first == NULL || second == NULL || strcmp(first, second) == 0 ||
	    (a->is_files ? remedy == NULL : !rule->is_common)) {
		return;
	}
	place_note(&(struct place){ .findings = &check->findings },
		   setting->topic == TOPIC_BINDING_KEY ? SEVERITY_ERROR : SEVERITY_WARNING,
		   "%s%s is %s %s, but %s %s%s%s", rule->what, setting->name, first, a->where,
		   second, b->where, a->is_files ? "; " : "", remedy);
}

static void compare(struct check *check, const struct side *a, const struct side *b)
{
	for (size_t i = 0; i < talloc_array_length(a->settings); i++) {
		note_difference(check, &a->settings[i], a, b);
	}
	for (size_t i = 0; i < talloc_array_length(b->settings); i++) {
		if (settings_find(a->settings, &b->settings[i]) == NULL) {
			note_difference(check, &b->settings[i], a, b);
		}
	}
}

/* A node that is shown as disconnected may still answer: it need only be in no view with this. */
static bool ask_settings(struct check *check, const struct ctdb_node *node, struct side *side)
{
	struct cli *cli = check->cli;
	char *text, *reason = NULL;
	struct error error;

	*side = (struct side){ .is_files = false };
	snprintf(side->where, sizeof(side->where), "on node %u", node->pnn);
	if (ctdb_get_settings(cli, cli->client, node->pnn, &text, &error) == 0 &&
	    settings_parse(cli, text, &side->settings, &error) == 0) {
		return true;
	}
	if (node->flags & CTDB_NODE_DISCONNECTED) {
		ctdb_get_reason(cli, cli->client, cli->node, node->pnn, &reason, &cli->error);
	}
	findings_warning(&check->findings, "cannot compare with node %u: %s", node->pnn,
			 reason != NULL && reason[0] != '\0' ? reason : error.text);
	return false;
}

static void compare_with_files(struct check *check, const struct side *local)
{
	struct side files = { .where = "in the files", .is_files = true };
	char *text = settings_text(check->cli, check->setup);
	struct error error = { "out of memory" };

	if (text == NULL || settings_parse(check->cli, text, &files.settings, &error) != 0) {
		findings_error(&check->findings, "%s", error.text);
	} else {
		compare(check, &files, local);
	}
}

static void compare_nodes_files(struct check *check, uint32_t pnn)
{
	const struct node_list *ours = check->setup->nodes;
	struct node_list *theirs;
	struct error error;
	uint32_t which;

	if (ctdb_get_node_list(check->cli, check->cli->client, pnn, &theirs, &error) != 0) {
		findings_error(&check->findings, "node %u: %s", pnn, error.text);
	} else if ((which = node_lists_difference(ours, theirs)) != CTDB_UNKNOWN_PNN) {
		findings_error(&check->findings,
			       "the nodes files differ: node %u is %s here, but %s on node %u",
			       which, node_list_entry(ours, which).text,
			       node_list_entry(theirs, which).text, pnn);
	}
}

/* The daemon may have a name at another of its addresses, so only written ones are compared. */
static void compare_running_nodes(struct check *check, const struct ctdb_node_map *running)
{
	const struct node_list *file = check->setup->nodes;

	for (uint32_t pnn = 0; pnn < MAX(file->map->count, running->count); pnn++) {
		const union address *address = &file->map->nodes[pnn].address;
		bool listed = nodes_has(file->map, pnn);

		if (listed != nodes_has(running, pnn)) {
			findings_warning(
				&check->findings,
				"node %u is %s in the nodes file; `ctdb reloadnodes` applies that",
				pnn, listed ? "new" : "deleted");
		} else if (listed && file->names[pnn] == NULL &&
			   !address_equal(address, &running->nodes[pnn].address)) {
			findings_error(
				&check->findings,
				"node %u is %s in the nodes file, but %s in the running cluster",
				pnn, node_list_entry(file, pnn).text,
				host_format(NULL, &running->nodes[pnn].address).text);
		}
	}
}

static bool compare_node(struct check *check, const struct ctdb_node *node,
			 const struct side *local)
{
	struct side other;
	bool has_answered = ask_settings(check, node, &other);

	if (has_answered) {
		compare(check, local, &other);
	}
	/* Earlier releases give no settings, but their nodes file. */
	if (check->setup->nodes->map->count > 0 &&
	    (has_answered || !(node->flags & CTDB_NODE_DISCONNECTED))) {
		compare_nodes_files(check, node->pnn);
	}
	return has_answered;
}

unsigned check_cluster(struct check *check)
{
	struct cli *cli = check->cli;
	int ret = cli_connect(cli, &checkconfig_group.commands[0]);
	struct ctdb_node_map *running;
	struct side local;
	unsigned asked = 1;

	if (ret == ENOENT || ret == ECONNREFUSED) {
		return 0;
	}
	if (ret != 0 ||
	    ctdb_get_node_map(cli, cli->client, cli->node, &running, &cli->error) != 0 ||
	    running->count > MAX_NODES) {
		findings_warning(&check->findings, "cannot ask the daemon: %s", cli->error.text);
		return 0;
	}
	if (!ask_settings(check, &(struct ctdb_node){ .pnn = cli->node }, &local)) {
		return 0;
	}
	if (!check->setup->config_has_errors) {
		compare_with_files(check, &local);
	}
	if (check->setup->nodes->map->count > 0) {
		compare_running_nodes(check, running);
	}
	for (uint32_t pnn = 0; pnn < running->count; pnn++) {
		if (pnn != cli->node && nodes_has(running, pnn)) {
			asked += compare_node(check, &running->nodes[pnn], &local);
		}
	}
	return asked;
}

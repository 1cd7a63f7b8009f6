#include "common/whoami.h"

#include "common/protocol.h"

struct search {
	struct addresses wanted; /* None: any address of this machine. */
	whoami_fn take;
	void *arg;
	int result;
	bool offered;
	struct error *error;
	struct error lookup_failure;
};

enum likeness {
	SAME_LINE,
	SAME_HOST, /* `node address` has no port, and the line has an unusual one. */
	SAME_PORT, /* Only a lookup can tell whether it is the host. */
	UNLIKE,
};

static enum likeness likeness_of(const struct node_list *nodes, uint32_t pnn,
				 const struct host *wanted)
{
	const union address *address = &nodes->map->nodes[pnn].address;
	const char *name = nodes->names[pnn] != NULL ? nodes->names[pnn] : "";
	uint16_t port = address_port(&wanted->address);

	if (!nodes_has(nodes->map, pnn) || (port != 0 && port != address_port(address))) {
		return UNLIKE;
	}
	if (strcmp(name, wanted->name) != 0 || !address_same_host(address, &wanted->address)) {
		return SAME_PORT;
	}
	return port != 0 || address_port(address) == host_usual_port() ? SAME_LINE : SAME_HOST;
}

/* Deletes all but the lines that are most like `wanted`, and says how like they are. */
static enum likeness narrow(struct node_list *nodes, const struct host *wanted)
{
	enum likeness best = SAME_PORT;

	for (uint32_t pnn = 0; pnn < nodes->map->count; pnn++) {
		best = MIN(best, likeness_of(nodes, pnn, wanted));
	}
	for (uint32_t pnn = 0; pnn < nodes->map->count; pnn++) {
		if (likeness_of(nodes, pnn, wanted) != best) {
			nodes->map->nodes[pnn].flags = CTDB_NODE_DELETED;
			nodes->names[pnn] = NULL;
		}
	}
	return best;
}

static bool on_found(void *arg, uint32_t pnn, const struct lookup_answer *answer)
{
	struct search *search = arg;

	if (answer->found.count == 0 && search->lookup_failure.text[0] == '\0') {
		search->lookup_failure = answer->error;
	}
	for (unsigned i = 0; i < answer->found.count && search->result != 0; i++) {
		const struct ctdb_node node = { .pnn = pnn, .address = answer->found.list[i] };

		if (search->wanted.count > 0 ? addresses_find(&search->wanted, &node.address) >= 0
					     : address_is_local(&node.address)) {
			search->offered = true;
			search->result = search->take(search->arg, &node, search->error);
		}
	}
	return search->result == 0;
}

/* Returns what the search has come to if it finds no candidate. */
static struct error aim(struct search *search, struct node_list *nodes, const struct host *wanted)
{
	const struct host_text text = host_format(wanted->name, &wanted->address);
	struct lookup_answer answer = { .found = { 1, { wanted->address } } };
	struct error failure;

	if (narrow(nodes, wanted) != SAME_PORT && wanted->name[0] != '\0') {
		error_format(&failure, "the node address %s is not on this machine", text.text);
		return failure;
	}
	if (wanted->name[0] != '\0') {
		lookup_now(wanted->name, AF_UNSPEC, 0, &answer);
	}
	search->wanted = answer.found;
	if (answer.found.count == 0) {
		search->lookup_failure = answer.error;
		nodes->map->count = 0;
	}
	error_format(&failure, "the node address %s is not in the nodes file", text.text);
	return failure;
}

int whoami(const struct node_list *nodes, const struct host *wanted, whoami_fn take, void *arg,
	   struct error *error)
{
	struct search search = { .take = take, .arg = arg, .result = ENOENT, .error = error };
	struct error failure = { "no address in the nodes file is on this machine" };
	struct node_list *candidates = node_list_copy(NULL, nodes);

	if (candidates == NULL) {
		return error_no_memory(error);
	}
	if (wanted != NULL) {
		failure = aim(&search, candidates, wanted);
	}
	lookup_nodes(candidates, on_found, &search);
	talloc_free(candidates);
	if (search.offered) {
		return search.result;
	}
	if (search.lookup_failure.text[0] == '\0') {
		return error_set(error, EADDRNOTAVAIL, "%s", failure.text);
	}
	return error_set(error, EADDRNOTAVAIL, "%s (%s)", failure.text, search.lookup_failure.text);
}

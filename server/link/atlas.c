#include "server/link/atlas.h"

#include <unistd.h>

#include "common/log.h"

#define LOOKUP_INTERVAL_MS 1000

struct entry {
	struct atlas *atlas;
	uint32_t pnn;
	struct addresses addresses;
	struct tevent_fd *lookup; /* NULL unless one is under way. */
	int lookup_fd;
	struct error problem;
};

struct atlas {
	struct timers *timers;
	struct ctdb_node self;
	const struct atlas_handlers *handlers;
	void *arg;

	struct node_list *nodes;
	struct entry entries[MAX_NODES];
	struct timer *tick;
};

static void set_addresses(struct entry *entry, const struct addresses *addresses)
{
	entry->addresses = *addresses;
	entry->atlas->nodes->map->nodes[entry->pnn].address = addresses->list[0];
}

static void move(struct entry *entry, const struct addresses *addresses)
{
	const struct atlas *atlas = entry->atlas;
	const union address before = atlas->nodes->map->nodes[entry->pnn].address;

	set_addresses(entry, addresses);
	if (!address_same_host(&before, &addresses->list[0])) {
		log_at(address_is_any(&before) ? LEVEL_INFO : LEVEL_NOTICE,
		       "Node %u (%s) is now at %s", entry->pnn, atlas->nodes->names[entry->pnn],
		       address_host(&addresses->list[0]).text);
	}
	atlas->handlers->moved(atlas->arg, entry->pnn);
}

static bool are_same(const struct addresses *a, const struct addresses *b)
{
	for (unsigned i = 0; i < a->count; i++) {
		if (addresses_find(b, &a->list[i]) < 0) {
			return false;
		}
	}
	return a->count == b->count;
}

static void note_problem(struct entry *entry, const struct error *problem)
{
	if (strcmp(problem->text, entry->problem.text) != 0 && problem->text[0] != '\0') {
		log_warning("Node %u: %s", entry->pnn, problem->text);
	}
	entry->problem = *problem;
}

static void on_answer(UNUSED struct tevent_context *ev, UNUSED struct tevent_fd *fde,
		      UNUSED uint16_t flags, void *arg)
{
	struct entry *entry = arg;
	const struct atlas *atlas = entry->atlas;
	struct lookup_answer answer;

	lookup_read(entry->lookup_fd, &answer);
	TALLOC_FREE(entry->lookup);
	/* A connection that has come about meanwhile knows better. */
	if (atlas->handlers->is_connected(atlas->arg, entry->pnn)) {
		return;
	}
	note_problem(entry, &answer.error);
	if (answer.found.count > 0 && !are_same(&answer.found, &entry->addresses)) {
		move(entry, &answer.found);
	}
}

static void look_up(struct atlas *atlas, struct entry *entry)
{
	const char *name = atlas->nodes->names[entry->pnn];
	struct error error;

	entry->lookup_fd =
		lookup_start(name, atlas->self.address.any.sa_family,
			     address_port(&atlas->nodes->map->nodes[entry->pnn].address));
	if (entry->lookup_fd < 0) {
		error_system(&error, "cannot look up %s", name);
		note_problem(entry, &error);
		return;
	}
	entry->lookup = tevent_add_fd(timers_events(atlas->timers), atlas, entry->lookup_fd,
				      TEVENT_FD_READ, on_answer, entry);
	if (entry->lookup != NULL) {
		tevent_fd_set_auto_close(entry->lookup);
	} else {
		close(entry->lookup_fd);
	}
}

static void on_tick(void *arg)
{
	struct atlas *atlas = arg;

	for (uint32_t pnn = 0; pnn < MAX_NODES; pnn++) {
		if (atlas->nodes->names[pnn] == NULL || pnn == atlas->self.pnn) {
			continue;
		}
		timer_start(atlas->tick, LOOKUP_INTERVAL_MS);
		if (atlas->entries[pnn].lookup == NULL &&
		    !atlas->handlers->is_connected(atlas->arg, pnn)) {
			look_up(atlas, &atlas->entries[pnn]);
		}
	}
}

static int set_entry(struct atlas *atlas, const struct node_list *nodes, uint32_t pnn)
{
	const struct ctdb_node *node = &nodes->map->nodes[pnn];
	const char **name = &atlas->nodes->names[pnn];
	struct entry *entry = &atlas->entries[pnn];

	talloc_free(entry->lookup);
	talloc_free((char *)*name);
	*entry = (struct entry){ .atlas = atlas, .pnn = pnn };
	*name = talloc_strdup(atlas->nodes, nodes->names[pnn]);
	atlas->nodes->map->nodes[pnn] = *node;
	if (pnn == atlas->self.pnn) {
		set_addresses(entry, &(struct addresses){ 1, { atlas->self.address } });
	} else if (nodes_has(nodes->map, pnn) && nodes->names[pnn] == NULL) {
		set_addresses(entry, &(struct addresses){ 1, { node->address } });
	}
	return *name != NULL || nodes->names[pnn] == NULL ? 0 : ENOMEM;
}

int atlas_set(struct atlas *atlas, const struct node_list *nodes)
{
	int ret = 0;

	for (uint32_t pnn = 0; pnn < MAX_NODES && ret == 0; pnn++) {
		if (nodes->names[pnn] == NULL || atlas->nodes->names[pnn] == NULL ||
		    strcmp(node_list_entry(nodes, pnn).text,
			   node_list_entry(atlas->nodes, pnn).text) != 0) {
			ret = set_entry(atlas, nodes, pnn);
		}
	}
	atlas->nodes->map->count = nodes->map->count;
	memcpy(atlas->nodes->further, nodes->further, sizeof(nodes->further));
	timer_start(atlas->tick, 0);
	return ret;
}

struct atlas *atlas_new(TALLOC_CTX *mem_ctx, struct timers *timers, const struct ctdb_node *self,
			const struct atlas_handlers *handlers, void *arg)
{
	struct atlas *atlas = talloc_zero(mem_ctx, struct atlas);

	if (atlas == NULL) {
		return NULL;
	}
	atlas->timers = timers;
	atlas->self = *self;
	atlas->handlers = handlers;
	atlas->arg = arg;
	atlas->nodes = node_list_new(atlas);
	atlas->tick = timer_new(atlas, timers, on_tick, atlas);
	if (atlas->nodes == NULL || atlas->tick == NULL) {
		TALLOC_FREE(atlas);
	}
	return atlas;
}

const struct node_list *atlas_nodes(const struct atlas *atlas)
{
	return atlas->nodes;
}

struct addresses atlas_addresses(const struct atlas *atlas, uint32_t pnn, unsigned network)
{
	const union address *further;

	if (network == 0) {
		return atlas->entries[pnn].addresses;
	}
	further = &atlas->nodes->further[pnn][network - 1];
	return (struct addresses){ further->any.sa_family != AF_UNSPEC, { *further } };
}

bool atlas_has_host(const struct atlas *atlas, uint32_t pnn, const union address *host)
{
	for (unsigned network = 0; network < MAX_NETWORKS; network++) {
		const struct addresses addresses = atlas_addresses(atlas, pnn, network);

		if (addresses_find(&addresses, host) >= 0) {
			return true;
		}
	}
	return false;
}

const char *atlas_problem(const struct atlas *atlas, uint32_t pnn)
{
	return atlas->entries[pnn].problem.text;
}

void atlas_confirm(struct atlas *atlas, uint32_t pnn, const union address *host)
{
	struct entry *entry = &atlas->entries[pnn];
	struct addresses addresses = entry->addresses;
	int place = addresses_find(&addresses, host);

	entry->problem.text[0] = '\0';
	if (place > 0) {
		addresses.list[0] = entry->addresses.list[place];
		addresses.list[place] = entry->addresses.list[0];
		move(entry, &addresses);
	}
}

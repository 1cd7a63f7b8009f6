#include "server/clients/registry.h"

#include <errno.h>

#include "common/map.h"

#define MAX_REGISTRATIONS 100000

struct registry {
	struct map *groups;
	struct list nobody;
};

/* The registrations of one id. It goes with the last of them. */
struct group {
	struct map_entry entry;
	struct list registrations;
};

struct registration {
	struct list link;
	struct list own_link; /* Among those of its client. */
	struct group *group;
	struct client *client;
};

struct registry *registry_new(TALLOC_CTX *mem_ctx)
{
	struct registry *registry = talloc(mem_ctx, struct registry);

	if (registry == NULL) {
		return NULL;
	}
	list_init(&registry->nobody);
	registry->groups = map_new(registry);
	if (registry->groups == NULL) {
		TALLOC_FREE(registry);
	}
	return registry;
}

static struct group *find_group(const struct registry *registry, uint64_t id)
{
	return map_object(map_find(registry->groups, id), struct group, entry);
}

static int registration_destructor(struct registration *registration)
{
	struct group *group = registration->group;
	struct client *client = registration->client;

	client->registration_count--;
	load_deregister(client->budget, &client->registered, 0);
	list_remove(&registration->own_link);
	list_remove(&registration->link);
	if (list_is_empty(&group->registrations)) {
		map_remove(&group->entry);
		talloc_free(group);
	}
	return 0;
}

int registry_add(struct registry *registry, uint64_t id, struct client *client, struct error *error)
{
	struct group *group = find_group(registry, id);
	struct registration *registration;

	if (client->registration_count > MAX_REGISTRATIONS) { /* Its pid is one of them. */
		return error_set(error, ENOSPC, "a connection may register %d srvids and tunnels",
				 MAX_REGISTRATIONS);
	}
	if (load_register(client->budget, &client->registered, 0, error) != 0) {
		return ENOSPC;
	}
	registration = talloc(client, struct registration);
	if (registration != NULL && group == NULL) {
		group = talloc(NULL, struct group);
		if (group != NULL) {
			list_init(&group->registrations);
			map_insert(registry->groups, &group->entry, id);
		}
	}
	if (registration == NULL || group == NULL) {
		talloc_free(registration);
		load_deregister(client->budget, &client->registered, 0);
		return error_no_memory(error);
	}
	*registration = (struct registration){ .group = group, .client = client };
	list_append(&group->registrations, &registration->link);
	list_append(&client->registrations, &registration->own_link);
	client->registration_count++;
	talloc_set_destructor(registration, registration_destructor);
	return 0;
}

/* Both lists may be long, though hardly at once, so they are searched side by side. */
static struct registration *find(const struct group *group, const struct client *client)
{
	struct list *shared = group->registrations.next, *own = client->registrations.next;

	for (; shared != &group->registrations && own != &client->registrations;
	     shared = shared->next, own = own->next) {
		if (registry_client(shared) == client) {
			return list_entry(shared, struct registration, link);
		}
		if (list_entry(own, struct registration, own_link)->group == group) {
			return list_entry(own, struct registration, own_link);
		}
	}
	return NULL;
}

int registry_remove(struct registry *registry, uint64_t id, struct client *client)
{
	const struct group *group = find_group(registry, id);
	struct registration *registration = group != NULL ? find(group, client) : NULL;

	if (registration == NULL) {
		return ENOENT;
	}
	talloc_free(registration);
	return 0;
}

const struct list *registry_find(const struct registry *registry, uint64_t id)
{
	const struct group *group = find_group(registry, id);

	return group != NULL ? &group->registrations : &registry->nobody;
}

struct client *registry_client(struct list *link)
{
	return list_entry(link, struct registration, link)->client;
}

/* Likewise side by side: those who have registered it, and the connections of the process. */
bool registry_has_pid(const struct registry *registry, uint64_t id, const struct registry *pids,
		      pid_t pid)
{
	const struct list *listeners = registry_find(registry, id);
	const struct list *connections = registry_find(pids, pid);

	for (struct list *listener = listeners->next, *connection = connections->next;
	     listener != listeners && connection != connections;
	     listener = listener->next, connection = connection->next) {
		if (registry_client(listener)->pid == pid ||
		    find(find_group(registry, id), registry_client(connection)) != NULL) {
			return true;
		}
	}
	return false;
}

#include "server/clients/registry.h"

#include <errno.h>

#include "common/map.h"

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

	registration->client->registration_count--;
	list_remove(&registration->link);
	if (list_is_empty(&group->registrations)) {
		map_remove(&group->entry);
		talloc_free(group);
	}
	return 0;
}

int registry_add(struct registry *registry, uint64_t id, struct client *client)
{
	struct group *group = find_group(registry, id);
	struct registration *registration;

	if (client->registration_count > MAX_REGISTRATIONS) { /* Its pid is one of them. */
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
		return ENOMEM;
	}
	*registration = (struct registration){ .group = group, .client = client };
	list_append(&group->registrations, &registration->link);
	client->registration_count++;
	talloc_set_destructor(registration, registration_destructor);
	return 0;
}

int registry_remove(struct registry *registry, uint64_t id, struct client *client)
{
	const struct list *found = registry_find(registry, id);

	list_for_each(link, found) {
		if (registry_client(link) == client) {
			talloc_free(list_entry(link, struct registration, link));
			return 0;
		}
	}
	return ENOENT;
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

bool registry_has_pid(const struct registry *registry, uint64_t id, pid_t pid)
{
	const struct list *registrations = registry_find(registry, id);

	list_for_each(link, registrations) {
		if (registry_client(link)->pid == pid) {
			return true;
		}
	}
	return false;
}

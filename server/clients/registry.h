/* Which clients have registered which numbers. There is one each for srvids, tunnels and pids. */
#pragma once

#include "server/clients/client.h"

struct registry;

/* It may be freed before or after the clients. */
struct registry *registry_new(TALLOC_CTX *mem_ctx);

/* Lasts until it is removed or the client goes. Gives ENOSPC beyond a limit. */
int registry_add(struct registry *registry, uint64_t id, struct client *client,
		 struct error *error);

/* Undoes one registry_add(), or gives ENOENT. */
int registry_remove(struct registry *registry, uint64_t id, struct client *client);

/* A list, perhaps empty, with one link for each registration of `id`, oldest first. */
const struct list *registry_find(const struct registry *registry, uint64_t id);
struct client *registry_client(struct list *link);

/* Whether some connection of that process has registered `id`. */
bool registry_has_pid(const struct registry *registry, uint64_t id, const struct registry *pids,
		      pid_t pid);

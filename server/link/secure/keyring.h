/* The keys that this node goes by, which may change while it runs. */
#pragma once

#include "common/key_file.h"
#include "common/list.h"

/* Inside the object of one who is to hear of each loading. list_remove() ends that. */
struct keyring_user {
	struct list link;
	/* Gives an error if `keys` would shut out its peer. */
	int (*vet)(void *arg, const struct keys *keys, struct error *error);
	void (*loaded)(void *arg); /* It must not free any user. */
	void *arg;
};

/* It must outlive the endpoints that it is given to. Only keyring.c changes it. */
struct keyring {
	struct keys keys;
	uint64_t self; /* Random. It tells this node's own dials from those of others. */
	struct list users;
};

/* Without keys. */
struct keyring *keyring_new(TALLOC_CTX *mem_ctx);

/*
 * Takes the keys of a file, or none for NULL. Without `force` it refuses to shut out a peer that is
 * connected, and to go from a closed file to none. A failure changes nothing.
 */
int keyring_load(struct keyring *keyring, const char *path, bool force, struct error *error);

void keyring_watch(struct keyring *keyring, struct keyring_user *user);

/* Why the links are not protected, or NULL. */
const char *keyring_warning(const struct keyring *keyring);

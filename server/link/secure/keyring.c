#include "server/link/secure/keyring.h"

#include "common/log.h"
#include "common/random.h"

static int keyring_destructor(struct keyring *keyring)
{
	list_for_each(link, &keyring->users) {
		list_remove(link);
	}
	keys_wipe(&keyring->keys);
	return 0;
}

struct keyring *keyring_new(TALLOC_CTX *mem_ctx)
{
	struct keyring *keyring = talloc_zero(mem_ctx, struct keyring);

	if (keyring != NULL) {
		keyring->self = random_id();
		list_init(&keyring->users);
		talloc_set_destructor(keyring, keyring_destructor);
	}
	return keyring;
}

static struct keyring_user *user_of(struct list *link)
{
	return list_entry(link, struct keyring_user, link);
}

static int vet(struct keyring *keyring, const struct keys *keys, struct error *error)
{
	/* A lost line in ctdb.conf must not open the node to all. */
	if (keys->count == 0 && !keys_allow_plain(&keyring->keys)) {
		return error_set(error, EPERM,
				 "\"key file\" is no longer set; to turn encryption off, open the "
				 "key file on all nodes first");
	}
	list_for_each(link, &keyring->users) {
		const struct keyring_user *user = user_of(link);
		struct error why;

		if (keys->count > 0 && user->vet(user->arg, keys, &why) != 0) {
			return error_set(error, EBUSY,
					 "%s; `ctdb reloadkeys force` would shut that node out",
					 why.text);
		}
	}
	return 0;
}

static void take(struct keyring *keyring, const struct keys *keys)
{
	if (strcmp(keys_describe(keys).text, keys_describe(&keyring->keys).text) != 0) {
		log_notice("The links now have %s", keys_describe(keys).text);
	}
	keyring->keys = *keys;
	list_for_each(link, &keyring->users) {
		user_of(link)->loaded(user_of(link)->arg);
	}
}

int keyring_load(struct keyring *keyring, const char *path, bool force, struct error *error)
{
	struct keys keys = { 0 };
	int ret = path != NULL ? key_file_read(path, &keys, error) : 0;

	if (ret == 0 && (force || (ret = vet(keyring, &keys, error)) == 0)) {
		take(keyring, &keys);
	}
	keys_wipe(&keys);
	return ret;
}

void keyring_watch(struct keyring *keyring, struct keyring_user *user)
{
	list_append(&keyring->users, &user->link);
}

const char *keyring_warning(const struct keyring *keyring)
{
	if (keyring->keys.count == 0) {
		return "they are not encrypted or authenticated, as [cluster] key file is not set";
	}
	if (keyring->keys.open) {
		return "they accept peers without a key, as the key file is open";
	}
	return NULL;
}

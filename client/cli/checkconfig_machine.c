/* Whether this machine has what the configuration names. */
#include "client/cli/checkconfig.h"

#include <libgen.h>
#include <net/if.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/storage.h"
#include "common/text.h"
#include "common/whoami.h"

static bool is_directory(const char *path)
{
	struct stat info;

	return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

/* The directory that `path` is in, or NULL after noting why not. */
static const char *home_of(struct check *check, const char *what, const char *path)
{
	char *copy = talloc_strdup(check->cli, path);
	const char *directory = copy != NULL ? dirname(copy) : ".";

	if (!is_directory(directory)) {
		findings_error(&check->findings, "the directory %s, for the %s, does not exist",
			       directory, what);
		return NULL;
	}
	if (is_directory(path)) {
		findings_error(&check->findings, "the %s %s is a directory, not a file", what,
			       path);
	}
	return directory;
}

static void check_directories(struct check *check)
{
	const struct config *config = check->setup->config;
	const char *const directories[] = { config->volatile_directory,
					    config->persistent_directory };

	for (size_t i = 0; i < ARRAY_SIZE(directories); i++) {
		if (!is_directory(directories[i])) {
			findings_error(&check->findings, "the database directory %s does not exist",
				       directories[i]);
		}
	}
	if (strncmp(config->log_location, "file:", strlen("file:")) == 0) {
		home_of(check, "log", config->log_location + strlen("file:"));
	}
}

static void check_shared(struct check *check, const char *what, const char *path)
{
	const char *directory = home_of(check, what, path);
	struct storage storage = storage_of(directory != NULL ? directory : "");

	if (check->setup->nodes->map->count > 1 &&
	    (storage.kind == STORAGE_MEMORY || storage.kind == STORAGE_DISK)) {
		findings_warning(&check->findings,
				 "the %s %s is on a local file system (%s); all nodes must share "
				 "it, or several can lead at once",
				 what, path, storage.name);
	}
}

static void check_lock(struct check *check)
{
	const struct config *config = check->setup->config;
	const char *lock = config->cluster_lock;
	char *program;

	if (lock == NULL) {
		return;
	}
	if (lock[0] != '!') {
		check_shared(check, "cluster lock", lock);
	} else {
		lock += strspn(lock, "! ");
		program = talloc_strndup(check->cli, lock, strcspn(lock, " "));
		if (program != NULL && strchr(program, '/') != NULL && access(program, X_OK) != 0) {
			findings_error(&check->findings, "cannot run %s for the cluster lock: %s",
				       program, strerror(errno));
		}
	}
	/* Beside the lock, the note has the lock's problems. */
	if (config->lock_note != NULL && strncmp(config->lock_note, lock, strlen(lock)) != 0) {
		check_shared(check, "cluster lock note", config->lock_note);
	}
}

static bool is_listed_before(const struct public_address *addresses, size_t index, const char *name)
{
	for (size_t i = index; i-- > 0;) {
		for (uint32_t k = 0; k < addresses[i].iface_count; k++) {
			if (strcmp(addresses[i].ifaces[k].text, name) == 0) {
				return true;
			}
		}
	}
	return false;
}

static void check_interfaces(struct check *check)
{
	const struct public_address *addresses = check->setup->addresses;

	for (size_t i = 0; i < talloc_array_length(addresses); i++) {
		for (uint32_t k = 0; k < addresses[i].iface_count; k++) {
			const char *name = addresses[i].ifaces[k].text;

			if (!is_listed_before(addresses, i, name) && if_nametoindex(name) == 0) {
				findings_warning(&check->findings,
						 "%s/public_addresses: this machine has no "
						 "interface %s, which %s needs",
						 check->paths->etc, name,
						 address_host(&addresses[i].address).text);
			}
		}
	}
}

/* The names in the nodes file get their first addresses. */
static bool on_node(void *arg, uint32_t pnn, const struct lookup_answer *answer)
{
	struct check *check = arg;
	struct node_list *nodes = check->setup->nodes;

	if (nodes->names[pnn] == NULL) {
		return false;
	}
	if (answer->found.count == 0) {
		findings_warning(&check->findings, "node %u: %s", pnn, answer->error.text);
		return false;
	}
	nodes->map->nodes[pnn].address = answer->found.list[0];
	for (unsigned i = 0; i < answer->found.count; i++) {
		setup_check_node_address(check->setup, pnn, &answer->found.list[i],
					 &check->findings);
	}
	return false;
}

/* Why two nodes cannot talk, or NULL. */
static const char *clash_of(const union address *a, const union address *b)
{
	if (address_equal(a, b)) {
		return "they have the same address and port";
	}
	if (a->any.sa_family != b->any.sa_family) {
		return "one has IPv4 and the other IPv6";
	}
	if (address_is_loopback(a) != address_is_loopback(b)) {
		return "one is at a loopback address; for a name, see /etc/hosts";
	}
	return NULL;
}

static void check_pairs(struct check *check)
{
	const struct node_list *nodes = check->setup->nodes;
	const struct ctdb_node *all = nodes->map->nodes;

	for (uint32_t b = 0; b < nodes->map->count; b++) {
		for (uint32_t a = 0; a < b && !address_is_any(&all[b].address); a++) {
			const char *clash = clash_of(&all[a].address, &all[b].address);

			if (!address_is_any(&all[a].address) && clash != NULL) {
				findings_warning(&check->findings,
						 "nodes %u (%s) and %u (%s) cannot connect: %s", a,
						 node_list_entry(nodes, a).text, b,
						 node_list_entry(nodes, b).text, clash);
				return;
			}
		}
	}
}

static int take_if_local(UNUSED void *arg, const struct ctdb_node *node, struct error *error)
{
	if (!address_is_local(&node->address)) {
		return error_set(error, EADDRNOTAVAIL, "the node address %s is not on this machine",
				 address_host(&node->address).text);
	}
	return 0;
}

static void check_nodes(struct check *check)
{
	const struct setup *setup = check->setup;
	struct error error;

	if (setup->nodes->map->count == 0) {
		return;
	}
	if (whoami(setup->nodes, setup->config->node_address, take_if_local, NULL, &error) != 0) {
		findings_error(&check->findings, "%s", error.text);
	}
	lookup_nodes(setup->nodes, on_node, check);
	check_pairs(check);
}

void check_machine(struct check *check)
{
	/* Otherwise these may be defaults that nobody has asked for. */
	if (!check->setup->config_has_errors) {
		check_directories(check);
	}
	check_lock(check);
	check_interfaces(check);
	check_nodes(check);
}

#include "common/setup.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "common/key_file.h"
#include "common/storage.h"

void setup_check_node_address(const struct setup *setup, uint32_t pnn, const union address *address,
			      struct findings *findings)
{
	for (size_t i = 0; i < talloc_array_length(setup->addresses); i++) {
		if (address_same_host(&setup->addresses[i].address, address)) {
			findings_error(findings,
				       "%s/public_addresses: %s is the address of node %u, which "
				       "must not move",
				       setup->config->etc, address_host(address).text, pnn);
		}
	}
}

static void check_nodes(const struct setup *setup, struct findings *findings)
{
	const struct ctdb_node_map *map = setup->nodes->map;
	uint32_t count = 0, first = 0;

	for (uint32_t pnn = map->count; pnn-- > 0;) {
		if (nodes_has(map, pnn)) {
			setup_check_node_address(setup, pnn, &map->nodes[pnn].address, findings);
			for (unsigned i = 0; i < MAX_NETWORKS - 1; i++) {
				setup_check_node_address(setup, pnn, &setup->nodes->further[pnn][i],
							 findings);
			}
			first = pnn;
			count++;
		}
	}
	if (count == 2 && setup->config->cluster_lock == NULL) {
		findings_warning(findings,
				 "with two nodes and no \"cluster lock\", the cluster stops when "
				 "node %u fails; set the lock, or add a third node",
				 first);
	}
	for (size_t i = 0; map->count > 0 && i < talloc_array_length(setup->homes); i++) {
		const struct home_node *home = &setup->homes[i];

		if (!nodes_has(map, home->pnn)) {
			findings_warning(findings,
					 "%s/home_nodes: the home of %s is node %u, which does not "
					 "exist",
					 setup->config->etc, address_host(&home->address).text,
					 home->pnn);
		}
	}
}

/*
 * The kernel's time to remove addresses grows with the square of their number. The guard has the
 * margin of a lease for it, of which half is counted on here.
 */
static void check_withdrawal(const struct setup *setup, struct findings *findings)
{
	const uint64_t ipv4_squares_per_ms = 250000, ipv6_squares_per_ms = 20000;
	uint64_t total = talloc_array_length(setup->addresses), ipv6 = 0, needed_ms;

	for (size_t i = 0; i < total; i++) {
		ipv6 += setup->addresses[i].address.any.sa_family == AF_INET6;
	}
	needed_ms = (total - ipv6) * (total - ipv6) / ipv4_squares_per_ms +
		    ipv6 * ipv6 / ipv6_squares_per_ms;
	if (2 * needed_ms > setup->config->failure_timeout_ms / 10 + 50) {
		findings_warning(
			findings,
			"%s/public_addresses: removing all %" PRIu64
			" addresses takes about %" PRIu64
			" ms, so after a failure two nodes may have one for a moment; list "
			"fewer, or set \"failure timeout\" to %" PRIu64 "s",
			setup->config->etc, total, needed_ms, needed_ms / 50 + 1);
	}
}

static void check_kept(const char *what, const char *directory, const char *volatile_directory,
		       struct findings *findings)
{
	const struct storage storage = storage_of(directory);
	struct stat ours, theirs;

	if (storage.kind == STORAGE_MEMORY) {
		findings_warning(
			findings,
			"the %s database directory %s is on %s, and so is lost at a reboot", what,
			directory, storage.name);
	} else if (storage.kind == STORAGE_SHARED) {
		findings_warning(
			findings,
			"the %s database directory %s is on %s; it belongs on a local disk", what,
			directory, storage.name);
	}
	if (stat(directory, &ours) == 0 && stat(volatile_directory, &theirs) == 0 &&
	    ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino) {
		findings_warning(findings,
				 "the %s database directory %s also holds the volatile databases; "
				 "give each kind its own",
				 what, directory);
	}
}

static void read_keys(struct setup *setup, struct findings *findings)
{
	const char *path = setup->config->key_file;
	struct keys keys = { 0 };
	struct error error;

	if (path != NULL && key_file_read(path, &keys, &error) != 0) {
		findings_error(findings, "%s", error.text);
	} else {
		setup->keys = keys_describe(&keys);
	}
	keys_wipe(&keys);
}

struct setup *setup_read(TALLOC_CTX *mem_ctx, const struct paths *paths, struct findings *findings)
{
	struct setup *setup = talloc_zero(mem_ctx, struct setup);
	struct config *config = setup != NULL ? config_read(setup, paths, findings) : NULL;

	if (config != NULL) {
		setup->config = config;
		setup->config_has_errors = findings->counts[SEVERITY_ERROR] > 0;
		setup->nodes = nodes_read(setup, config->nodes_list, findings);
		setup->nodes = setup->nodes != NULL ? setup->nodes : node_list_new(setup);
	}
	if (config == NULL || setup->nodes == NULL) {
		findings_error(findings, "out of memory");
		talloc_free(setup);
		return NULL;
	}
	read_keys(setup, findings);
	tunables_read(&setup->tunables, paths->etc, findings);
	setup->addresses = public_addresses_read(setup, paths->etc, findings);
	setup->homes = home_nodes_read(setup, paths->etc, findings);

	check_nodes(setup, findings);
	check_withdrawal(setup, findings);
	check_kept("persistent", config->persistent_directory, config->volatile_directory,
		   findings);
	check_kept("state", config->state_directory, config->volatile_directory, findings);
	return setup;
}

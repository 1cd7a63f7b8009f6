/* The configuration files, and the settings that nodes tell each other. The kind is the file. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/key_file.h"
#include "common/protocol.h"
#include "common/settings.h"
#include "tests/fuzz/fuzz.h"

enum file {
	CONF,
	NODES,
	ADDRESSES,
	HOMES,
	TUNABLES,
	SETTINGS,
	KEYS,
	FILES
};

/* Meanwhile no path that an input names is looked at: half of them pass for directories. */
static bool reading_conf;

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

int access(const char *path, int mode)
{
	errno = ENOENT;
	return reading_conf ? -(int)(strlen(path) % 2) : faccessat(AT_FDCWD, path, mode, 0);
}

int stat(const char *path, struct stat *info)
{
	*info = (struct stat){ .st_mode = S_IFDIR };
	return reading_conf ? access(path, F_OK) : fstatat(AT_FDCWD, path, info, 0);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static const struct config *parse_conf(TALLOC_CTX *memory, const struct paths *paths,
				       struct findings *findings)
{
	const struct config *config;

	reading_conf = true;
	config = config_read(memory, paths, findings);
	reading_conf = false;
	return config;
}

static char *text_of(TALLOC_CTX *memory, struct bytes content)
{
	return talloc_strndup(memory, (const char *)content.data, content.size);
}

static void check_setting(UNUSED void *arg, UNUSED enum config_scope scope, const char *key,
			  const char *value)
{
	assert(key[0] == '[' && strchr(value, '\n') == NULL);
}

static void read_conf(TALLOC_CTX *memory, struct bytes content, struct findings *findings)
{
	const struct paths paths = {
		.etc = scratch_path(memory, "."),
		.var = paths.etc,
		.config = scratch_write(memory, "ctdb.conf", content),
	};
	const struct config *config = parse_conf(memory, &paths, findings);

	assert(config->failure_timeout_ms >= 100 && config->links.count > 0);
	config_describe(config, check_setting, NULL);
}

/* Not nodes_read(), which takes a command for a path. The list must survive its way to a peer. */
static void read_nodes(TALLOC_CTX *memory, struct bytes content, struct findings *findings)
{
	struct node_list *list = nodes_parse(memory, text_of(memory, content), "nodes", findings);
	struct node_list *copy = NULL;

	if (list != NULL) {
		node_list_decode(memory, node_list_encode(memory, list), &copy);
		assert(copy != NULL && node_lists_difference(list, copy) == CTDB_UNKNOWN_PNN);
	}
}

static void read_addresses(TALLOC_CTX *memory, struct bytes content, struct findings *findings)
{
	const struct public_address *list;

	scratch_write(memory, "public_addresses", content);
	list = public_addresses_read(memory, scratch_path(memory, "."), findings);
	for (size_t i = 0; i < talloc_array_length(list); i++) {
		assert(list[i].bits <= (list[i].address.any.sa_family == AF_INET ? 32 : 128));
		assert(list[i].iface_count > 0 && list[i].iface_count <= MAX_ADDRESS_IFACES);
		for (size_t j = 0; j < i; j++) {
			assert(!address_same_host(&list[i].address, &list[j].address));
		}
	}
}

static void read_homes(TALLOC_CTX *memory, struct bytes content, struct findings *findings)
{
	const struct home_node *list;

	scratch_write(memory, "home_nodes", content);
	list = home_nodes_read(memory, scratch_path(memory, "."), findings);
	for (size_t i = 0; i < talloc_array_length(list); i++) {
		assert(list[i].pnn < MAX_NODES);
	}
}

static void read_tunables(TALLOC_CTX *memory, struct bytes content, struct findings *findings)
{
	struct tunables tunables;

	scratch_write(memory, "ctdb.tunables", content);
	tunables_read(&tunables, scratch_path(memory, "."), findings);
}

static void read_settings(TALLOC_CTX *memory, struct bytes content,
			  UNUSED struct findings *findings)
{
	struct setting *settings;
	struct error error;

	if (settings_parse(memory, text_of(memory, content), &settings, &error) != 0) {
		return;
	}
	for (size_t i = 0; i < talloc_array_length(settings); i++) {
		assert(settings_find(settings, &settings[i]) != NULL);
	}
}

static void read_keys(TALLOC_CTX *memory, struct bytes content, struct findings *findings)
{
	struct keys keys;
	struct error error;

	if (key_file_parse("keys", text_of(memory, content), &keys, &error) != 0) {
		findings_error(findings, "%s", error.text);
		assert(keys.count == 0);
		return;
	}
	assert(keys.count > 0 && keys.count <= MAX_KEYS);
	for (unsigned i = 0; i < keys.count; i++) {
		assert(keys_find(&keys, keys.list[i].id.text) == &keys.list[i]);
	}
}

static const struct {
	void (*read)(TALLOC_CTX *memory, struct bytes content, struct findings *findings);
	const char *example;
} files[FILES] = {
	[CONF] = { read_conf,
		   "\xEF\xBB\xBF[cluster]\r\nrecovery lock = /a # b\ntransport = \\\nib\n"
		   "clustr lock = !c\nnode address = [::1]:5\n[loging]\n; c\n" },
	[NODES] = { read_nodes, "10.0.0.1\n#10.0.0.2\n\n[fd00::1]:4380 # c\nnode-4.example:1\n" },
	[ADDRESSES] = { read_addresses, "10.0.0.1/24 eth0,eth1\n# c\nfd00::1/64 eth0.5\n" },
	[HOMES] = { read_homes, "10.0.0.1 0\nfd00::1 255 # c\n" },
	[TUNABLES] = { read_tunables, "MonitorInterval=0x10\nmaxredirectcount = 3\nNoSuch = 1\n" },
	[SETTINGS] = { read_settings,
		       "Ferry settings 1\ntunable\tMonitorInterval\t15\nhome\t10.0.0.1\t0\n" },
	[KEYS] = { read_keys,
		   "version = 1\nopen = yes # c\n"
		   "key = 000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f\n" },
};

/* Each problem has a text, which cannot forge a line or steer a terminal. */
void fuzz_one(TALLOC_CTX *memory, struct bytes input)
{
	struct findings findings = { 0 };
	struct step step;

	if (!step_next(memory, &input, &step)) {
		return;
	}
	files[step.kind % FILES].read(memory, step.data, &findings);
	for (size_t i = 0; i < talloc_array_length(findings.list); i++) {
		const char *text = findings.list[i].text;

		assert(text[0] != '\0' && strpbrk(text, "\n\r\033") == NULL);
	}
	talloc_free(findings.list);
}

static void seed_key(void *arg, UNUSED enum config_scope scope, const char *key, const char *value)
{
	char *text = talloc_asprintf(arg, "%s = %s\n", key, value);

	*strchr(text, ' ') = '\n';
	seed_step(CONF, 0, bytes_of_text(text));
	seed_end();
}

void fuzz_seeds(TALLOC_CTX *memory)
{
	const struct paths paths = { .etc = "/",
				     .var = "/",
				     .config = scratch_path(memory, "none") };
	struct findings findings = { 0 };

	config_describe(parse_conf(memory, &paths, &findings), seed_key, memory);
	for (int file = 0; file < FILES; file++) {
		seed_step(file, 0, bytes_of_text(files[file].example));
		seed_end();
	}
}

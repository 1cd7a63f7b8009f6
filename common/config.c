#include "common/config_private.h"

#include "common/log.h"
#include "common/protocol.h"
#include "common/text.h"

#define FIELD(name) offsetof(struct config, name)

const struct option config_options[] = {
	{ "logging", "location", &kind_location, FIELD(log_location), SCOPE_OWN, NULL },
	{ "logging", "log level", &kind_level, FIELD(log_level), SCOPE_OWN, NULL },
	{ "cluster", "node address", &kind_host, FIELD(node_address), SCOPE_OWN, "" },
	{ "cluster", "links", &kind_links, FIELD(links), SCOPE_COMMON, NULL },
	{ "cluster", "transport", &kind_links, FIELD(transport), SCOPE_OLD_NAME, NULL },
	{ "cluster", "cluster lock", &kind_text, FIELD(cluster_lock), SCOPE_BINDING,
	  "lock reclock mutex" },
	{ "cluster", "recovery lock", &kind_text, FIELD(recovery_lock), SCOPE_OLD_NAME, "" },
	{ "cluster", "cluster lock note", &kind_text, FIELD(lock_note), SCOPE_BINDING, "note" },
	{ "cluster", "failure timeout", &kind_timeout, FIELD(failure_timeout_ms), SCOPE_BINDING,
	  "" },
	{ "cluster", "key file", &kind_absolute, FIELD(key_file), SCOPE_OWN,
	  "key secret psk tls encrypt" },
	{ "cluster", "nodes list", &kind_source, FIELD(nodes_list), SCOPE_OWN, "nodes" },
	{ "cluster", "leader timeout", &kind_positive, FIELD(leader_timeout_s), SCOPE_OWN, NULL },
	{ "cluster", "leader capability", &kind_bool, FIELD(leader_capability), SCOPE_OWN, NULL },
	{ "database", "volatile database directory", &kind_directory, FIELD(volatile_directory),
	  SCOPE_OWN, "volatile" },
	{ "database", "persistent database directory", &kind_directory, FIELD(persistent_directory),
	  SCOPE_OWN, "persistent" },
	{ "database", "state database directory", &kind_directory, FIELD(state_directory),
	  SCOPE_OWN, "state" },
	{ "database", "tdb mutexes", &kind_bool, FIELD(tdb_mutexes), SCOPE_OWN, NULL },
	{ "database", "lock debug script", &kind_script, FIELD(lock_debug_script), SCOPE_OWN,
	  NULL },
	{ "event", "debug script", &kind_script, FIELD(event_debug_script), SCOPE_OWN, NULL },
	{ "failover", "disabled", &kind_bool, FIELD(failover_disabled), SCOPE_COMMON, "" },
	{ "failover", "shutdown failover timeout", &kind_number, FIELD(shutdown_failover_timeout_s),
	  SCOPE_OWN, NULL },
	{ "failover", "shutdown extra timeout", &kind_number, FIELD(shutdown_extra_timeout_s),
	  SCOPE_OWN, NULL },
	{ "limits", "clients", &kind_positive, FIELD(limits.clients), SCOPE_OWN, NULL },
	{ "limits", "packet size", &kind_packet_size, FIELD(limits.packet_size), SCOPE_OWN, NULL },
	{ "limits", "client queue", &kind_size, FIELD(limits.client_queue), SCOPE_OWN, NULL },
	{ "limits", "restore size", &kind_size, FIELD(limits.restore_size), SCOPE_OWN, NULL },
	{ "monitoring", "http listen", &kind_listener, FIELD(http_listen), SCOPE_OWN, NULL },
	{ "legacy", "realtime scheduling", &kind_bool, FIELD(realtime_scheduling), SCOPE_OWN,
	  NULL },
	{ "legacy", "lmaster capability", &kind_bool, FIELD(lmaster_capability), SCOPE_OWN, NULL },
	{ "legacy", "start as stopped", &kind_bool, FIELD(start_as_stopped), SCOPE_OWN, NULL },
	{ "legacy", "start as disabled", &kind_bool, FIELD(start_as_disabled), SCOPE_OWN, NULL },
	{ "legacy", "script log level", &kind_level, FIELD(script_log_level), SCOPE_OWN, NULL },
};

struct reading {
	struct config *config;
	unsigned set_on_line[OPTION_COUNT];
	struct suspects suspects;
};

/* In a path or command, only a # or ; that begins a word can be meant as a comment. */
static char *find_comment(char *value)
{
	for (char *c = value; (c = strpbrk(c, "#;")) != NULL; c++) {
		if (c > value && c[-1] == ' ') {
			return c;
		}
	}
	return NULL;
}

static char *drop_comment(const struct option *option, const struct config *config,
			  const struct ini_entry *entry)
{
	char *comment = find_comment(entry->value);

	if (option->kind->is_literal != NULL && option->kind->is_literal(config, entry->value)) {
		if (comment != NULL) {
			place_warning(
				&entry->place,
				"\"%s\" counts as part of \"%s\"; if it is a comment, give it "
				"a line of its own",
				comment, option->key);
		}
		return entry->value;
	}
	text_cut_comment(option->kind->is_literal != NULL && comment != NULL ? comment
									     : entry->value);
	return text_trim(entry->value);
}

static void apply(const struct option *option, struct config *config, const struct ini_entry *entry)
{
	char *value = drop_comment(option, config, entry);
	struct error written;
	const char *expected;

	if (value[0] == '\0') {
		place_error(&entry->place, "\"%s\" has no value", option->key);
		return;
	}
	/* Before the parser takes the value apart. */
	error_format(&written, "%s", value);
	expected = option->kind->parse(config, value, (char *)config + option->offset);
	if (expected != NULL) {
		place_error(&entry->place, "invalid value \"%s\" for \"%s\": expected %s",
			    written.text, option->key, expected);
	}
}

static void on_entry(void *arg, const struct ini_entry *entry)
{
	struct reading *reading = arg;

	if (entry->key == NULL) {
		config_unknown_section(entry);
		return;
	}
	for (size_t i = 0; i < OPTION_COUNT; i++) {
		const struct option *option = &config_options[i];

		if (strcasecmp(entry->section, option->section) == 0 &&
		    strcasecmp(entry->key, option->key) == 0) {
			if (reading->set_on_line[i] != 0) {
				place_warning(&entry->place, "this \"%s\" replaces that of line %u",
					      option->key, reading->set_on_line[i]);
			}
			reading->set_on_line[i] = entry->place.line;
			apply(option, reading->config, entry);
			return;
		}
	}
	config_unknown_key(entry, &reading->suspects);
}

static bool set_defaults(struct config *config, const struct paths *paths)
{
	*config = (struct config){
		.etc = talloc_strdup(config, paths->etc),
		.log_location = "file:/var/log/ctdb/log.ctdb",
		.log_level = LEVEL_NOTICE,
		.nodes_list = talloc_asprintf(config, "%s/nodes", paths->etc),
		.failure_timeout_ms = 2000,
		.leader_timeout_s = 5,
		.leader_capability = true,
		.volatile_directory = talloc_asprintf(config, "%s/volatile", paths->var),
		.persistent_directory = talloc_asprintf(config, "%s/persistent", paths->var),
		.state_directory = talloc_asprintf(config, "%s/state", paths->var),
		.tdb_mutexes = true,
		.shutdown_failover_timeout_s = 10,
		.limits.clients = 65536,
		.limits.packet_size = CTDB_MAX_PACKET,
		.limits.client_queue = 64 * MIB,
		.limits.restore_size = 1024 * MIB,
		.realtime_scheduling = true,
		.lmaster_capability = true,
		.script_log_level = LEVEL_ERROR,
	};
	return config->etc != NULL && config->nodes_list != NULL &&
	       config->volatile_directory != NULL && config->persistent_directory != NULL &&
	       config->state_directory != NULL;
}

static void resolve_old_names(struct config *config, const struct place *place)
{
	const struct link_kinds tcp = { .count = 1, .kinds = { LINK_TCP } };

	if (config->cluster_lock == NULL) {
		config->cluster_lock = config->recovery_lock;
	} else if (config->recovery_lock != NULL &&
		   strcmp(config->recovery_lock, config->cluster_lock) != 0) {
		place_warning(place, "\"cluster lock\" is set, so \"recovery lock\" is ignored");
	}
	if (config->transport.count > 0 && config->links.count > 0) {
		place_warning(place, "\"links\" is set, so \"transport\" is ignored");
	} else if (config->transport.count > 0) {
		place_warning(place, "write \"links\" instead of \"transport\": Debian's event "
				     "scripts fail on any transport but tcp");
	}
	if (config->links.count == 0) {
		config->links = config->transport.count > 0 ? config->transport : tcp;
	}
}

static void check_suspects(const struct reading *reading, struct place place)
{
	for (size_t i = 0; i < OPTION_COUNT; i++) {
		const struct option *option = &config_options[i];
		bool is_set = option->offset == FIELD(cluster_lock)
				      ? reading->config->cluster_lock != NULL
				      : reading->set_on_line[i] != 0;

		place.line = reading->suspects.lines[i];
		if (place.line != 0 && !is_set) {
			place_error(&place,
				    "it is not safe to ignore this key, which seems to stand for "
				    "\"%s\" in [%s]",
				    option->key, option->section);
		}
	}
}

static void settle_lock(struct config *config, const struct place *place)
{
	const char *lock = config->cluster_lock;

	if (lock == NULL) {
		if (config->lock_note != NULL) {
			place_error(place, "\"cluster lock note\" needs a \"cluster lock\"");
		}
		return;
	}
	if (lock[0] != '!' && lock[0] != '/') {
		place_warning(place, "the cluster lock %s begins with neither / nor !", lock);
	}
	if (config->lock_note != NULL) {
		return;
	}
	if (lock[0] == '!') {
		place_warning(place,
			      "without \"cluster lock note\", a node that starts alone cannot "
			      "tell that its data is stale, and failover takes a timeout longer");
	} else if ((config->lock_note = talloc_asprintf(config, "%s.note", lock)) == NULL) {
		place_error(place, "out of memory");
	}
}

struct config *config_read(TALLOC_CTX *mem_ctx, const struct paths *paths,
			   struct findings *findings)
{
	const struct place place = { .findings = findings, .path = paths->config };
	struct reading reading = { .config = talloc(mem_ctx, struct config) };

	if (reading.config == NULL || !set_defaults(reading.config, paths)) {
		place_error(&place, "out of memory");
		talloc_free(reading.config);
		return NULL;
	}
	ini_read(paths->config, findings, on_entry, &reading);
	resolve_old_names(reading.config, &place);
	check_suspects(&reading, place);
	settle_lock(reading.config, &place);
	return reading.config;
}

int config_load(TALLOC_CTX *mem_ctx, const struct paths *paths, struct config **config,
		struct error *error)
{
	struct findings findings = { 0 };

	*config = config_read(mem_ctx, paths, &findings);
	if (findings_settle(&findings, error) != 0) {
		TALLOC_FREE(*config);
		return EINVAL;
	}
	return 0;
}

char *config_script_path(TALLOC_CTX *mem_ctx, const struct config *config, const char *name)
{
	return talloc_asprintf(mem_ctx, "%s/%s", config->etc, basename(name));
}

int config_describe(const struct config *config, config_key_fn fn, void *arg)
{
	for (size_t i = 0; i < OPTION_COUNT; i++) {
		const struct option *option = &config_options[i];
		char *key = talloc_asprintf(NULL, "[%s] %s", option->section, option->key);
		const char *value =
			key != NULL ? option->kind->show(key, (const char *)config + option->offset)
				    : NULL;

		if (value == NULL) {
			talloc_free(key);
			return ENOMEM;
		}
		if (option->scope != SCOPE_OLD_NAME) {
			fn(arg, option->scope, key, value);
		}
		talloc_free(key);
	}
	return 0;
}

#include "common/config.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/ini.h"
#include "common/log.h"
#include "common/text.h"
#include "common/util.h"

/* Stores `value` in `field`. Returns NULL, or what was expected instead. */
typedef const char *(*parse_fn)(struct config *config, char *value, void *field);

static const char *parse_text(struct config *config, char *value, void *field)
{
	const char **text = field;

	*text = talloc_strdup(config, value);
	return *text != NULL ? NULL : "enough memory";
}

static const char *parse_directory(struct config *config, char *value, void *field)
{
	struct stat info;

	if (stat(value, &info) != 0 || !S_ISDIR(info.st_mode)) {
		return "a directory that exists";
	}
	return parse_text(config, value, field);
}

static const char *parse_log_location(struct config *config, char *value, void *field)
{
	if (!log_location_is_valid(value)) {
		return "file:PATH, syslog, syslog:nonblocking, syslog:udp or syslog:udp-rfc5424";
	}
	return parse_text(config, value, field);
}

/* A # cannot be part of the values below, so there it starts a comment. */

static const char *parse_bool(UNUSED struct config *config, char *value, void *field)
{
	bool *flag = field;

	value = text_cut_comment(value);
	*flag = strcasecmp(value, "true") == 0 || strcasecmp(value, "yes") == 0;
	if (!*flag && strcasecmp(value, "false") != 0 && strcasecmp(value, "no") != 0) {
		return "true, yes, false or no";
	}
	return NULL;
}

static const char *parse_number(UNUSED struct config *config, char *value, void *field)
{
	uint64_t number;

	if (!text_to_number(text_cut_comment(value), INT32_MAX, &number)) {
		return "a whole number that is not negative";
	}
	*(uint32_t *)field = number;
	return NULL;
}

static const char *parse_positive(struct config *config, char *value, void *field)
{
	if (parse_number(config, value, field) != NULL || *(uint32_t *)field == 0) {
		return "a whole number above 0";
	}
	return NULL;
}

static const char *parse_timeout(UNUSED struct config *config, char *value, void *field)
{
	char *unit;
	double number = strtod(text_cut_comment(value), &unit);
	double scale = strcasecmp(text_trim(unit), "s") == 0
			       ? 1000
			       : strcasecmp(text_trim(unit), "ms") == 0;

	if (!(number * scale >= 100 && number * scale <= 600000)) {
		return "a time from 100ms to 600s with its unit, such as 2s or 300ms";
	}
	*(uint32_t *)field = (uint32_t)(number * scale);
	return NULL;
}

static const char *parse_level(UNUSED struct config *config, char *value, void *field)
{
	if (!log_level_parse(text_cut_comment(value), field)) {
		return "ERROR, WARNING, NOTICE, INFO or DEBUG";
	}
	return NULL;
}

static const char *parse_address(UNUSED struct config *config, char *value, void *field)
{
	if (address_parse(text_cut_comment(value), 0, field) != 0) {
		return "an IPv4 or IPv6 address";
	}
	return NULL;
}

static const char *parse_links(UNUSED struct config *config, char *value, void *field)
{
	const char *expected = "tcp, ib, or both in order of preference";
	struct link_kinds *links = field;
	char *rest = NULL;

	links->count = 0;
	for (char *name = strtok_r(text_cut_comment(value), ", ", &rest); name != NULL;
	     name = strtok_r(NULL, ", ", &rest)) {
		enum link_kind kind = strcasecmp(name, "ib") == 0 ? LINK_IB : LINK_TCP;

		if ((kind == LINK_TCP && strcasecmp(name, "tcp") != 0) ||
		    links->count == LINK_KINDS || (links->count > 0 && links->kinds[0] == kind)) {
			return expected;
		}
		links->kinds[links->count++] = kind;
	}
	return links->count > 0 ? NULL : expected;
}

#define FIELD(name) offsetof(struct config, name)

static const struct option {
	const char *section;
	const char *key;
	parse_fn parse;
	size_t offset;
} options[] = {
	{ "logging", "location", parse_log_location, FIELD(log_location) },
	{ "logging", "log level", parse_level, FIELD(log_level) },
	{ "cluster", "node address", parse_address, FIELD(node_address) },
	{ "cluster", "links", parse_links, FIELD(links) },
	{ "cluster", "transport", parse_links, FIELD(transport) },
	{ "cluster", "cluster lock", parse_text, FIELD(cluster_lock) },
	{ "cluster", "recovery lock", parse_text, FIELD(recovery_lock) },
	{ "cluster", "cluster lock note", parse_text, FIELD(lock_note) },
	{ "cluster", "failure timeout", parse_timeout, FIELD(failure_timeout_ms) },
	{ "cluster", "nodes list", parse_text, FIELD(nodes_list) },
	{ "cluster", "leader timeout", parse_positive, FIELD(leader_timeout_s) },
	{ "cluster", "leader capability", parse_bool, FIELD(leader_capability) },
	{ "database", "volatile database directory", parse_directory, FIELD(volatile_directory) },
	{ "database", "persistent database directory", parse_directory,
	  FIELD(persistent_directory) },
	{ "database", "state database directory", parse_directory, FIELD(state_directory) },
	{ "database", "tdb mutexes", parse_bool, FIELD(tdb_mutexes) },
	{ "database", "lock debug script", parse_text, FIELD(lock_debug_script) },
	{ "event", "debug script", parse_text, FIELD(event_debug_script) },
	{ "failover", "disabled", parse_bool, FIELD(failover_disabled) },
	{ "failover", "shutdown failover timeout", parse_number,
	  FIELD(shutdown_failover_timeout_s) },
	{ "failover", "shutdown extra timeout", parse_number, FIELD(shutdown_extra_timeout_s) },
	{ "legacy", "realtime scheduling", parse_bool, FIELD(realtime_scheduling) },
	{ "legacy", "lmaster capability", parse_bool, FIELD(lmaster_capability) },
	{ "legacy", "start as stopped", parse_bool, FIELD(start_as_stopped) },
	{ "legacy", "start as disabled", parse_bool, FIELD(start_as_disabled) },
	{ "legacy", "script log level", parse_level, FIELD(script_log_level) },
};

__attribute__((format(printf, 3, 4))) static int warn(struct config *config, struct error *error,
						      const char *format, ...)
{
	size_t count = talloc_array_length(config->warnings);
	const char **warnings = talloc_realloc(config, config->warnings, const char *, count + 1);
	va_list args;

	if (warnings == NULL) {
		return error_no_memory(error);
	}
	config->warnings = warnings;
	va_start(args, format);
	warnings[count] = talloc_vasprintf(config, format, args);
	va_end(args);
	return warnings[count] != NULL ? 0 : error_no_memory(error);
}

static int apply(const struct option *option, struct config *config, char *value,
		 struct error *error)
{
	const char *expected;

	if (value[0] == '\0') {
		return error_set(error, EINVAL, "\"%s\" has no value", option->key);
	}
	/* Before the parser takes the value apart. */
	error_format(error, "invalid value \"%s\" for \"%s\"", value, option->key);
	expected = option->parse(config, value, (char *)config + option->offset);
	if (expected != NULL) {
		struct error problem = *error;

		return error_set(error, EINVAL, "%s: expected %s", problem.text, expected);
	}
	return 0;
}

static int on_entry(void *arg, const struct ini_entry *entry, struct error *error)
{
	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		if (strcasecmp(entry->section, options[i].section) == 0 &&
		    strcasecmp(entry->key, options[i].key) == 0) {
			return apply(&options[i], arg, entry->value, error);
		}
	}
	return warn(arg, error, "%s:%u: ignoring the unknown key \"%s\" in [%s]", entry->path,
		    entry->line, entry->key, entry->section);
}

static int set_defaults(struct config *config, const struct paths *paths, struct error *error)
{
	*config = (struct config){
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
		.realtime_scheduling = true,
		.lmaster_capability = true,
		.script_log_level = LEVEL_ERROR,
	};
	if (config->nodes_list == NULL || config->volatile_directory == NULL ||
	    config->persistent_directory == NULL || config->state_directory == NULL) {
		return error_no_memory(error);
	}
	return 0;
}

static int resolve_old_names(struct config *config, const char *path, struct error *error)
{
	const struct link_kinds tcp = { .count = 1, .kinds = { LINK_TCP } };
	bool has_links = config->links.count > 0;

	if (config->cluster_lock == NULL) {
		config->cluster_lock = config->recovery_lock;
	}
	if (!has_links) {
		config->links = config->transport.count > 0 ? config->transport : tcp;
	}
	if (config->transport.count == 0) {
		return 0;
	}
	if (has_links) {
		return warn(config, error, "%s: \"links\" is set, so \"transport\" is ignored",
			    path);
	}
	return warn(config, error,
		    "%s: write \"links\" instead of \"transport\": Debian's event scripts fail on "
		    "any transport but tcp",
		    path);
}

static int place_note(struct config *config, const char *path, struct error *error)
{
	const char *lock = config->cluster_lock;

	if (lock == NULL && config->lock_note != NULL) {
		return error_set(error, EINVAL,
				 "%s: \"cluster lock note\" needs a \"cluster lock\"", path);
	}
	if (lock == NULL || config->lock_note != NULL) {
		return 0;
	}
	if (lock[0] == '!') {
		return warn(
			config, error,
			"%s: without \"cluster lock note\", a node that starts alone cannot tell "
			"that its data is stale, and failover takes a timeout longer",
			path);
	}
	config->lock_note = talloc_asprintf(config, "%s.note", lock);
	return config->lock_note != NULL ? 0 : error_no_memory(error);
}

int config_load(TALLOC_CTX *mem_ctx, const struct paths *paths, struct config **config,
		struct error *error)
{
	struct config *loaded = talloc(mem_ctx, struct config);
	int ret = loaded != NULL ? set_defaults(loaded, paths, error) : error_no_memory(error);

	if (ret == 0) {
		ret = ini_read(paths->config, on_entry, loaded, error);
	}
	if (ret == 0) {
		ret = resolve_old_names(loaded, paths->config, error);
	}
	if (ret == 0) {
		ret = place_note(loaded, paths->config, error);
	}
	if (ret != 0) {
		talloc_free(loaded);
		return ret;
	}
	*config = loaded;
	return 0;
}

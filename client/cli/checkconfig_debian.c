/* Debian's event scripts read two of the files on their own, and forgive less than the daemon. */
#include "client/cli/checkconfig.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/text.h"

/* The keys that the scripts ask for. Gives false if they would fail. */
static bool check_key(struct check *check, const char *helper, const char *section, const char *key,
		      const char *ours)
{
	const struct place place = { .findings = &check->findings, .path = check->paths->config };
	const char *const argv[] = { helper, "get", section, key, NULL };
	struct error error;
	char *output = NULL;
	int ret = text_run(check->cli, argv, &output, &error);
	const char *line = ret == 0 || ret == EIO ? text_next_line(&output) : NULL;

	if (ret != 0) {
		place_error(&place,
			    "Debian's event scripts will stop the start, as their ctdb-config "
			    "fails on this file: %s. It takes no comment after a value, no name or "
			    "port in \"node address\", and only lower case in \"location\"",
			    line != NULL ? line : error.text);
	} else if (line != NULL && strcmp(line, ours != NULL ? ours : "") != 0) {
		place_warning(&place,
			      "Debian's event scripts take \"%s\" to be \"%s\". Their ctdb-config "
			      "misses keys that have capitals or tabs, or follow a byte-order mark "
			      "or a lone CR",
			      key, line);
	}
	return ret == 0;
}

static void check_config(struct check *check)
{
	const struct config *config = check->setup->config;
	const char *const keys[][3] = {
		{ "database", "volatile database directory", config->volatile_directory },
		{ "database", "persistent database directory", config->persistent_directory },
		{ "database", "state database directory", config->state_directory },
		{ "cluster", "recovery lock", config->recovery_lock },
	};
	const char *directory = getenv("CTDB_HELPER_BINDIR");
	const char *helper = talloc_asprintf(check->cli, "%s/ctdb-config",
					     directory != NULL ? directory : "/usr/libexec/ctdb");

	for (size_t i = 0; helper != NULL && i < ARRAY_SIZE(keys); i++) {
		if (!check_key(check, helper, keys[i][0], keys[i][1], keys[i][2])) {
			break;
		}
	}
}

/* 10.interface skips lines that begin with #, and takes all but the first word for interfaces. */
static const char *flaw_of(const char *line)
{
	const char *rest = line + strcspn(line, " \t");

	if (line[0] == '#' || rest[strspn(rest, " \t")] == '\0') {
		return NULL;
	}
	if (strchr(rest, '\r') != NULL) {
		return "the CR at its end";
	}
	if (rest == line) {
		return "the blanks at its start";
	}
	if (text_has_mark(line) && memchr(line, '#', rest - line) != NULL) {
		return "the byte-order mark";
	}
	return strpbrk(line, "#;") != NULL ? "the comment" : NULL;
}

static void check_addresses(struct check *check)
{
	struct place place = {
		.findings = &check->findings,
		.path = talloc_asprintf(check->cli, "%s/public_addresses", check->paths->etc),
	};
	const char *flaw, *told = NULL;
	struct error ignored;
	char *text;

	if (place.path == NULL ||
	    text_read_verbatim(check->cli, place.path, &text, &ignored) != 0) {
		return;
	}
	for (place.line = 1; text != NULL; place.line++) {
		flaw = flaw_of(strsep(&text, "\n"));
		if (flaw != NULL && flaw != told) {
			place_warning(&place,
				      "Debian's 10.interface script misreads this line because of "
				      "%s, and will make the node unhealthy",
				      flaw);
			told = flaw;
		}
	}
}

void check_for_debian(struct check *check)
{
	if (check->debian_reads_config && !check->setup->config_has_errors) {
		check_config(check);
	}
	if (check->debian_reads_addresses) {
		check_addresses(check);
	}
}

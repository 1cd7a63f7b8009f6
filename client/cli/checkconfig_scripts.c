/* Whether the scripts will run. */
#include "client/cli/checkconfig.h"

#include <ctype.h>
#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/text.h"

/* Gives the text, unless the file is a binary or cannot be read. */
static const char *check_shell_text(struct check *check, const char *path, enum severity severity)
{
	const struct place place = { .findings = &check->findings, .path = path };
	struct error ignored;
	char *text;

	if (text_read_verbatim(check->cli, path, &text, &ignored) != 0) {
		return NULL;
	}
	if (text_has_mark(text)) {
		place_note(&place, severity,
			   "it begins with a byte-order mark, which breaks a script");
	}
	if (text[strcspn(text, "\r\n")] == '\r') {
		place_note(&place, severity, "its lines end with CRLF, which breaks a script");
	}
	return text;
}

/* `severity` is that of a script which would be run, and fail. */
static const char *check_script(struct check *check, const char *path, enum severity severity)
{
	const struct place place = { .findings = &check->findings, .path = path };

	if (access(path, F_OK) != 0) {
		place_warning(&place, "it will not run: %s", strerror(errno));
	} else if (access(path, X_OK) != 0) {
		place_warning(&place, "it will not run, as it is not executable");
	} else {
		return check_shell_text(check, path, severity);
	}
	return NULL;
}

static void check_event_script(struct check *check, const char *directory, const char *name)
{
	const char *path = talloc_asprintf(check->cli, "%s/%s", directory, name), *text;

	if (path == NULL) {
		findings_error(&check->findings, "out of memory");
	} else if (fnmatch("[0-9][0-9].*.script", name, 0) == 0) {
		text = check_script(check, path, SEVERITY_ERROR);
		if (text != NULL && strstr(text, "${CTDB_BASE}/functions") != NULL) {
			check->debian_reads_config |= strstr(text, "ctdb-config") != NULL ||
						      strstr(text, "ctdb_get_db_options") != NULL;
			check->debian_reads_addresses |= strstr(text, "all_interfaces") != NULL;
		}
	} else if (isdigit((unsigned char)name[0]) && strstr(name, ".script.") == NULL &&
		   name[strlen(name) - 1] != '~') {
		findings_warning(&check->findings,
				 "%s: it will not run, as its name is not like 50.samba.script",
				 path);
	}
}

static void check_event_scripts(struct check *check)
{
	const char *directory = talloc_asprintf(check->cli, "%s/events/legacy", check->paths->etc);
	struct dirent **entries;
	int count = directory != NULL ? scandir(directory, &entries, NULL, alphasort) : -1;

	if (count < 0) {
		findings_warning(&check->findings,
				 "no event script will run: cannot read %s/events/legacy: %s",
				 check->paths->etc, strerror(errno));
		return;
	}
	for (int i = 0; i < count; i++) {
		check_event_script(check, directory, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
}

void check_scripts(struct check *check)
{
	const struct config *config = check->setup->config;
	const char *const named[] = { config->lock_debug_script, config->event_debug_script };
	const char *path;

	check_event_scripts(check);
	for (size_t i = 0; i < ARRAY_SIZE(named); i++) {
		if (named[i] != NULL &&
		    (path = config_script_path(check->cli, config, named[i])) != NULL) {
			check_script(check, path, SEVERITY_WARNING);
		}
	}
	path = config_script_path(check->cli, config, "notify.sh");
	if (path != NULL && access(path, F_OK) == 0) {
		check_script(check, path, SEVERITY_WARNING);
	}
	path = config_script_path(check->cli, config, "script.options");
	if (path != NULL) {
		check_shell_text(check, path, SEVERITY_WARNING);
	}
}

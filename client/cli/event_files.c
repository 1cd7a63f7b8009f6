/* A shipped script is enabled by a link to it, and a site's own script by its execute bits. */
#include "client/cli/event_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include "client/cli/json.h"
#include "client/cli/output.h"
#include "common/event_scripts.h"

/* Where Samba's scripts are installed, they come first, and only they are listed as shipped. */
static const char *shipped_events(struct cli *cli, const struct paths *paths, const char *component,
				  const char *name)
{
	const char *ours = path_beside_program(cli, "../share/ferry/events");
	char *path;

	if (ours == NULL) {
		return paths->shipped_events;
	}
	if (name == NULL) {
		return event_component_find(paths->shipped_events, component) == 0
			       ? paths->shipped_events
			       : ours;
	}
	return event_script_path(cli, paths->shipped_events, component, name, &path) == 0 &&
			       access(path, F_OK) == 0
		       ? paths->shipped_events
		       : ours;
}

static bool links_to(const struct event_script *own, const struct event_script *shipped)
{
	char target[PATH_MAX] = "";

	return strcmp(own->name, shipped->name) == 0 &&
	       readlink(own->path, target, sizeof(target) - 1) > 0 &&
	       strcmp(target, shipped->path) == 0;
}

/* It goes to `*list`, unless that is NULL. */
static void print_script(json_t **list, const char *gap, bool enabled,
			 const struct event_script *script)
{
	if (list != NULL) {
		*list = with_item(*list, json_pack("{s:o, s:b, s:o}", "name",
						   json_of_text(script->name), "enabled", enabled,
						   "path", json_of_text(script->path)));
		return;
	}
	printf("%s%c ", gap, enabled ? '*' : ' ');
	print_text(script->name, "");
	putchar('\n');
}

/* First the shipped scripts, then all that are not links to those. */
static void print_scripts(json_t **list, const struct event_script *shipped,
			  const struct event_script *own)
{
	size_t shipped_count = talloc_array_length(shipped), own_count = talloc_array_length(own);
	const char *gap = shipped_count > 0 ? "\n" : "";

	for (size_t s = 0; s < shipped_count; s++) {
		bool linked = false;

		for (size_t o = 0; o < own_count; o++) {
			linked |= links_to(&own[o], &shipped[s]);
		}
		print_script(list, "", linked, &shipped[s]);
	}
	for (size_t o = 0; o < own_count; o++) {
		bool linked = false;

		for (size_t s = 0; s < shipped_count; s++) {
			linked |= links_to(&own[o], &shipped[s]);
		}
		if (!linked) {
			print_script(list, gap, own[o].enabled, &own[o]);
			gap = "";
		}
	}
}

int event_files_list(struct cli *cli, const struct paths *paths, char **args)
{
	struct event_script *shipped, *own;
	json_auto_t *list = json_array();
	int ret = event_component_find(paths->events, args[0]);

	if (ret != 0) {
		cli->exit_status = ret;
		return error_set(&cli->error, ret, "there is no directory \"%s\" in %s", args[0],
				 paths->events);
	}
	ret = event_scripts_list(cli, shipped_events(cli, paths, args[0], NULL), args[0], &shipped,
				 &cli->error);
	if (ret == 0) {
		ret = event_scripts_list(cli, paths->events, args[0], &own, &cli->error);
	}
	if (ret == 0) {
		print_scripts(cli->options.json ? &list : NULL, shipped, own);
	}
	return ret == 0 && cli->options.json ? print_object(cli, "{s:O}", "scripts", list) : ret;
}

static int switch_own(struct cli *cli, const char *path, bool enabled)
{
	int ret = event_script_switch(path, enabled);

	cli->exit_status = ret;
	return ret != 0 ? error_set(&cli->error, ret, "cannot change the mode of %s: %s", path,
				    strerror(ret))
			: 0;
}

int event_files_enable(struct cli *cli, const struct paths *paths, char **args)
{
	char *path, *shipped;
	struct stat info;
	int ret = event_script_path(cli, paths->events, args[0], args[1], &path);

	if (ret == 0 && lstat(path, &info) == 0) {
		return S_ISLNK(info.st_mode) ? 0 : switch_own(cli, path, true);
	}
	if (ret == 0) {
		ret = event_script_path(cli, shipped_events(cli, paths, args[0], args[1]), args[0],
					args[1], &shipped);
	}
	if (ret == ENOMEM) {
		return error_no_memory(&cli->error);
	}
	if (ret != 0 || access(shipped, F_OK) != 0) {
		printf("Script %s does not exist in %s\n", args[1], args[0]);
		cli->exit_status = ENOENT;
	} else if (symlink(shipped, path) != 0) {
		cli->exit_status = EIO;
		return error_system(&cli->error, "cannot create the link %s", path);
	}
	return 0;
}

int event_files_disable(struct cli *cli, const struct paths *paths, char **args)
{
	struct stat info;
	char *path;
	int ret = event_script_path(cli, paths->events, args[0], args[1], &path);

	if (ret == ENOMEM) {
		return error_no_memory(&cli->error);
	}
	if (ret == 0 && lstat(path, &info) != 0) {
		ret = error_system(&cli->error, "cannot look for %s", path);
	}
	if (ret == ENOENT) {
		/* Stock succeeds in silence, which hides a mistyped name. */
		fprintf(stderr, "ctdb: no script %s is enabled in %s\n", args[1], args[0]);
		return 0;
	}
	if (ret != 0 || !S_ISLNK(info.st_mode)) {
		return ret != 0 ? ret : switch_own(cli, path, false);
	}
	if (unlink(path) != 0) {
		cli->exit_status = EIO;
		return error_system(&cli->error, "cannot remove the link %s", path);
	}
	return 0;
}

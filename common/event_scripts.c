#include "common/event_scripts.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define NAME_PATTERN "[0-9][0-9].*"
#define SUFFIX ".script"
#define EXECUTE_BITS (S_IXUSR | S_IXGRP | S_IXOTH)

static bool is_component_name(const char *name)
{
	return name[0] != '\0' && name[0] != '.' && strchr(name, '/') == NULL;
}

int event_component_find(const char *events, const char *component)
{
	char directory[PATH_MAX];
	struct stat info;
	bool found =
		is_component_name(component) &&
		snprintf(directory, sizeof(directory), "%s/%s", events, component) < PATH_MAX &&
		stat(directory, &info) == 0 && S_ISDIR(info.st_mode);

	return found ? 0 : ENOENT;
}

static int is_script(const struct dirent *entry)
{
	return fnmatch(NAME_PATTERN SUFFIX, entry->d_name, 0) == 0;
}

static bool describe(TALLOC_CTX *mem_ctx, const char *directory, const char *file,
		     struct event_script *script)
{
	struct stat info;

	script->name = talloc_strndup(mem_ctx, file, strlen(file) - strlen(SUFFIX));
	script->path = talloc_asprintf(mem_ctx, "%s/%s", directory, file);
	if (script->name == NULL || script->path == NULL) {
		return false;
	}
	script->enabled = stat(script->path, &info) == 0 && (info.st_mode & S_IXUSR);
	return true;
}

int event_scripts_list(TALLOC_CTX *mem_ctx, const char *events, const char *component,
		       struct event_script **scripts, struct error *error)
{
	struct dirent **entries = NULL;
	char directory[PATH_MAX];
	int count;

	snprintf(directory, sizeof(directory), "%s/%s", events, component);
	count = scandir(directory, &entries, is_script, alphasort);
	if (count < 0 && errno != ENOENT) {
		return error_system(error, "cannot read %s", directory);
	}
	*scripts = talloc_array(mem_ctx, struct event_script, count > 0 ? count : 0);
	for (int i = 0; i < count; i++) {
		if (*scripts != NULL &&
		    !describe(*scripts, directory, entries[i]->d_name, &(*scripts)[i])) {
			TALLOC_FREE(*scripts);
		}
		free(entries[i]);
	}
	free(entries);
	return *scripts != NULL ? 0 : error_no_memory(error);
}

int event_script_path(TALLOC_CTX *mem_ctx, const char *events, const char *component,
		      const char *name, char **path)
{
	if (!is_component_name(component) || fnmatch(NAME_PATTERN, name, FNM_PATHNAME) != 0) {
		return ENOENT;
	}
	*path = talloc_asprintf(mem_ctx, "%s/%s/%s" SUFFIX, events, component, name);
	return *path != NULL ? 0 : ENOMEM;
}

int event_script_switch(const char *path, bool enabled)
{
	struct stat info;
	mode_t mode;

	if (stat(path, &info) != 0) {
		return errno;
	}
	if (!S_ISREG(info.st_mode)) {
		return EINVAL;
	}
	mode = (info.st_mode & ALLPERMS & ~EXECUTE_BITS) | (enabled ? EXECUTE_BITS : 0);
	return chmod(path, mode) == 0 ? 0 : errno;
}

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>

#include "server/database/clerk/clerk_private.h"

static bool ends_in(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);

	return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

static int add_name(char ***names, const char *name)
{
	const size_t count = talloc_array_length(*names);
	char **longer;

	for (size_t i = 0; i < count; i++) {
		if (strcmp((*names)[i], name) == 0) {
			return 0;
		}
	}
	longer = talloc_realloc(NULL, *names, char *, count + 1);
	if (longer == NULL) {
		return ENOMEM;
	}
	*names = longer;
	longer[count] = talloc_strdup(longer, name);
	return longer[count] != NULL ? 0 : ENOMEM;
}

/* Adds those that end in `name_suffix`, and have a file with `file_suffix` after that. */
static int add_names(char ***names, const char *directory, const char *name_suffix,
		     const char *file_suffix, struct error *error)
{
	DIR *listing = opendir(directory);
	const struct dirent *entry;
	int ret = 0;

	if (listing == NULL) {
		return errno == ENOENT ? 0 : error_system(error, "cannot list %s", directory);
	}
	while (ret == 0 && (entry = readdir(listing)) != NULL) {
		char name[sizeof(entry->d_name)];
		struct error invalid;

		if (!ends_in(entry->d_name, file_suffix)) {
			continue;
		}
		snprintf(name, sizeof(name), "%s", entry->d_name);
		name[strlen(name) - strlen(file_suffix)] = '\0';
		if (ends_in(name, name_suffix) && database_check_name(name, &invalid) == 0) {
			ret = add_name(names, name);
		}
	}
	closedir(listing);
	return ret == 0 ? 0 : error_no_memory(error);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

int clerk_list(struct clerk *clerk, TALLOC_CTX *mem_ctx, char ***names, struct error *error)
{
	const struct config *config = clerk->settings.config;
	char file_suffix[16], stamp_suffix[32];
	int ret;

	*names = talloc_array(mem_ctx, char *, 0);
	if (*names == NULL) {
		return error_no_memory(error);
	}
	snprintf(file_suffix, sizeof(file_suffix), ".%u", clerk->settings.pnn);
	snprintf(stamp_suffix, sizeof(stamp_suffix), "%s" STAMP_SUFFIX, file_suffix);
	if ((ret = add_names(names, config->persistent_directory, ".tdb", file_suffix, error)) !=
		    0 ||
	    (ret = add_names(names, config->state_directory, "", stamp_suffix, error)) != 0) {
		TALLOC_FREE(*names);
		return ret;
	}
	qsort(*names, talloc_array_length(*names), sizeof(**names), compare_names);
	return 0;
}

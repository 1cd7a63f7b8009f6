#include "common/settings.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/text.h"

#define HEADING "Ferry settings 1"

static_assert((int)TOPIC_OWN_KEY == SCOPE_OWN && (int)TOPIC_COMMON_KEY == SCOPE_COMMON &&
		      (int)TOPIC_BINDING_KEY == SCOPE_BINDING,
	      "a scope is a topic");

static const char *const topics[TOPIC_COUNT] = {
	[TOPIC_OWN_KEY] = "own",	 [TOPIC_COMMON_KEY] = "common",
	[TOPIC_BINDING_KEY] = "binding", [TOPIC_TUNABLE] = "tunable",
	[TOPIC_PREFIX] = "prefix",	 [TOPIC_INTERFACES] = "interfaces",
	[TOPIC_HOME] = "home",		 [TOPIC_SCRIPT] = "script",
	[TOPIC_RELEASE] = "release",	 [TOPIC_KEYS] = "keys",
};

static void put_key(void *out, enum config_scope scope, const char *key, const char *value)
{
	fprintf(out, "%s\t%s\t%s\n", topics[scope], key, value);
}

static void put_tunables(FILE *out, const struct tunables *tunables)
{
	char *names = tunables_names(NULL), *rest = names;
	const char *name;
	uint32_t value;

	while ((name = strsep(&rest, ":")) != NULL && tunables_get(tunables, name, &value) == 0) {
		fprintf(out, "%s\t%s\t%u\n", topics[TOPIC_TUNABLE], name, value);
	}
	talloc_free(names);
}

static void put_address(FILE *out, const struct public_address *listed)
{
	const struct address_text host = address_host(&listed->address);

	fprintf(out, "%s\t%s\t/%u\n", topics[TOPIC_PREFIX], host.text, listed->bits);
	fprintf(out, "%s\t%s", topics[TOPIC_INTERFACES], host.text);
	for (uint32_t i = 0; i < listed->iface_count; i++) {
		fprintf(out, "%c%s", i == 0 ? '\t' : ',', listed->ifaces[i].text);
	}
	fputc('\n', out);
}

static void put_scripts(FILE *out, const char *etc)
{
	char *pattern = talloc_asprintf(NULL, "%s/events/legacy/[0-9][0-9].*.script", etc);
	glob_t found;

	if (pattern != NULL && glob(pattern, 0, NULL, &found) == 0) {
		for (char **path = found.gl_pathv; *path != NULL; path++) {
			if (access(*path, X_OK) == 0) {
				text_make_printable(*path);
				fprintf(out, "%s\t%s\tenabled\n", topics[TOPIC_SCRIPT],
					basename(*path));
			}
		}
		globfree(&found);
	}
	talloc_free(pattern);
}

char *settings_text(TALLOC_CTX *mem_ctx, const struct setup *setup)
{
	char *buffer = NULL, *text = NULL;
	size_t size;
	FILE *out = open_memstream(&buffer, &size);
	int ret;

	if (out == NULL) {
		return NULL;
	}
	fprintf(out, HEADING "\n%s\tFerry\t%s\n", topics[TOPIC_RELEASE], FERRY_VERSION);
	ret = config_describe(setup->config, put_key, out);
	if (setup->keys.text[0] != '\0') {
		fprintf(out, "%s\tthe links\t%s\n", topics[TOPIC_KEYS], setup->keys.text);
	}
	put_tunables(out, &setup->tunables);
	for (size_t i = 0; i < talloc_array_length(setup->addresses); i++) {
		put_address(out, &setup->addresses[i]);
	}
	for (size_t i = 0; i < talloc_array_length(setup->homes); i++) {
		fprintf(out, "%s\t%s\tnode %u\n", topics[TOPIC_HOME],
			address_host(&setup->homes[i].address).text, setup->homes[i].pnn);
	}
	put_scripts(out, setup->config->etc);
	if (fclose(out) == 0 && ret == 0) {
		text = talloc_strdup(mem_ctx, buffer);
	}
	free(buffer);
	return text;
}

static int compare(const void *first, const void *second)
{
	const struct setting *a = first, *b = second;

	return a->topic != b->topic ? (int)a->topic - (int)b->topic : strverscmp(a->name, b->name);
}

static bool parse_line(char *line, struct setting *setting)
{
	const char *topic = strsep(&line, "\t");

	setting->name = strsep(&line, "\t");
	setting->value = strsep(&line, "\t");
	if (setting->value == NULL) {
		return false;
	}
	for (setting->topic = 0; setting->topic < TOPIC_COUNT; setting->topic++) {
		if (strcmp(topic, topics[setting->topic]) == 0) {
			return true;
		}
	}
	return false;
}

int settings_parse(TALLOC_CTX *mem_ctx, char *text, struct setting **settings, struct error *error)
{
	struct setting *all;
	size_t count = 0, lines = 1;

	if (strcmp(text_next_line(&text), HEADING) != 0 || text == NULL) {
		return error_set(error, EBADMSG, "its settings are in a format of a later release");
	}
	for (const char *c = text; *c != '\0'; c++) {
		lines += *c == '\n';
	}
	all = talloc_array(NULL, struct setting, lines);
	if (all == NULL) {
		return error_no_memory(error);
	}
	while (text != NULL) {
		count += parse_line(text_next_line(&text), &all[count]);
	}
	qsort(all, count, sizeof(*all), compare);
	*settings = talloc_memdup(mem_ctx, all, count * sizeof(*all));
	talloc_free(all);
	return *settings != NULL ? 0 : error_no_memory(error);
}

const char *settings_find(const struct setting *settings, const struct setting *like)
{
	const struct setting *found =
		bsearch(like, settings, talloc_array_length(settings), sizeof(*settings), compare);

	return found != NULL ? found->value : NULL;
}

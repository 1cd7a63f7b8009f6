/*
 * What an unknown key or section was meant to be. A key that is as good as a vital one is an error,
 * since the node would otherwise run without that and nobody would notice.
 */
#include "common/config_private.h"

#include <ctype.h>
#include <string.h>

#include "common/nearest.h"

#define SHORT_NAME 10

/* Short names are one slip apart by chance more often than long ones are two. */
static bool is_slip_of(const char *typed, const char *known)
{
	return nearest_distance(typed, known) <= (strlen(known) > SHORT_NAME ? 2 : 1);
}

static const char *nearest_section(const char *section)
{
	struct nearest nearest = { .typed = section };

	for (size_t i = 0; i < OPTION_COUNT; i++) {
		nearest_offer(&nearest, config_options[i].section);
	}
	return nearest.word;
}

static const struct option *nearest_option(const char *key)
{
	struct nearest nearest = { .typed = key };
	const struct option *found = NULL;

	for (size_t i = 0; i < OPTION_COUNT; i++) {
		nearest_offer(&nearest, config_options[i].key);
		if (nearest.word == config_options[i].key) {
			found = &config_options[i];
		}
	}
	return found;
}

/* Another program's section may have keys that are like ours. So may one that CTDB lacks. */
static bool is_foreign(const char *section)
{
	const char *ours = nearest_section(section);

	return section[0] != '\0' && (ours == NULL || strcmp(ours, "monitoring") == 0);
}

static bool is_near_miss(const struct ini_entry *entry, const struct option *option)
{
	bool is_one_word = strchr(option->key, ' ') == NULL;

	return option->vital != NULL && is_slip_of(entry->key, option->key) &&
	       !(is_one_word && is_foreign(entry->section));
}

/* Whether a word of `key` begins with one of `words`. */
static bool has_word(const char *key, const char *words)
{
	while (*words != '\0') {
		size_t length = strcspn(words, " ");

		for (const char *c = key; *c != '\0'; c++) {
			if ((c == key || !isalpha((unsigned char)c[-1])) &&
			    strncasecmp(c, words, length) == 0) {
				return true;
			}
		}
		words += length + (words[length] == ' ');
	}
	return false;
}

/* Such as `lock file = /shared/lock`. */
static bool is_other_name(const struct ini_entry *entry, const struct option *option)
{
	return option->vital != NULL && (entry->value[0] == '/' || entry->value[0] == '!') &&
	       (entry->section[0] == '\0' || is_slip_of(entry->section, option->section)) &&
	       has_word(entry->key, option->vital);
}

void config_unknown_section(const struct ini_entry *entry)
{
	const char *meant = nearest_section(entry->section);

	if (meant == NULL) {
		place_warning(&entry->place, "ignoring the unknown section [%s]", entry->section);
	} else if (strcasecmp(meant, entry->section) != 0) {
		place_warning(&entry->place,
			      "ignoring the unknown section [%s]; did you mean [%s]?",
			      entry->section, meant);
	}
}

void config_unknown_key(const struct ini_entry *entry, struct suspects *suspects)
{
	const struct option *meant = nearest_option(entry->key);
	struct error what, hint = { "" };

	if (entry->section[0] != '\0') {
		error_format(&what, "\"%s\" in [%s]", entry->key, entry->section);
	} else {
		error_format(&what, "\"%s\" before the first section", entry->key);
	}
	if (meant != NULL) {
		error_format(&hint, "; did you mean \"%s\" in [%s]?", meant->key, meant->section);
	}
	if (meant != NULL && is_near_miss(entry, meant)) {
		place_error(&entry->place, "it is not safe to ignore the unknown key %s%s",
			    what.text, hint.text);
		return;
	}
	place_warning(&entry->place, "ignoring the unknown key %s%s", what.text, hint.text);
	if (meant != NULL && is_slip_of(entry->key, meant->key)) {
		return;
	}
	for (size_t i = 0; i < OPTION_COUNT; i++) {
		if (suspects->lines[i] == 0 && is_other_name(entry, &config_options[i])) {
			suspects->lines[i] = entry->place.line;
		}
	}
}

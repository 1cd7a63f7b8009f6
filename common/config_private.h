/* Shared by config.c, config_values.c and config_unknown.c. */
#pragma once

#include "common/config.h"
#include "common/ini.h"

/* A kind of value. */
struct kind {
	/* Stores `value` in `field`. Returns NULL, or what was expected instead. */
	const char *(*parse)(struct config *config, char *value, void *field);

	/* The value in one spelling. NULL without memory. */
	char *(*show)(TALLOC_CTX *mem_ctx, const void *field);

	/* Whether # and ; are part of this value. Without the function they never are. */
	bool (*is_literal)(const struct config *config, const char *value);
};

extern const struct kind kind_bool, kind_number, kind_positive, kind_timeout, kind_level, kind_host,
	kind_links, kind_location, kind_directory, kind_source, kind_absolute, kind_text,
	kind_script, kind_size, kind_packet_size, kind_listener;

struct option {
	const char *section;
	const char *key;
	const struct kind *kind;
	size_t offset;
	enum config_scope scope;

	/*
	 * Set if running without the option can lose, split or expose data: the words, between
	 * blanks, that give away another name for it.
	 */
	const char *vital;
};

#define OPTION_COUNT 32
extern const struct option config_options[OPTION_COUNT];

/* Unknown keys that may stand for an option: the first for each. */
struct suspects {
	unsigned lines[OPTION_COUNT];
};

void config_unknown_section(const struct ini_entry *entry);
void config_unknown_key(const struct ini_entry *entry, struct suspects *suspects);

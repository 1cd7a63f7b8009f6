/*
 * A node's settings as text, which GET_SETTINGS gives. The first line is "Ferry settings 1". Each
 * further one has a topic, a name and a value, between tabs. Readers skip topics that they lack.
 */
#pragma once

#include "common/setup.h"

enum topic {
	TOPIC_OWN_KEY, /* These three follow enum config_scope. */
	TOPIC_COMMON_KEY,
	TOPIC_BINDING_KEY,
	TOPIC_TUNABLE,
	TOPIC_PREFIX,	  /* The bits of a public address. */
	TOPIC_INTERFACES, /* And its interfaces. */
	TOPIC_HOME,
	TOPIC_SCRIPT, /* One that is enabled. */
	TOPIC_RELEASE,
	TOPIC_KEYS,
	TOPIC_COUNT,
};

struct setting {
	enum topic topic;
	const char *name;
	const char *value;
};

/* Leaves out the nodes, which have controls of their own. NULL without memory. */
char *settings_text(TALLOC_CTX *mem_ctx, const struct setup *setup);

/* Gives a sorted talloc array that points into `text`, which is cut up. */
int settings_parse(TALLOC_CTX *mem_ctx, char *text, struct setting **settings, struct error *error);

/* The value that `settings` have for the topic and name of `like`, or NULL. */
const char *settings_find(const struct setting *settings, const struct setting *like);

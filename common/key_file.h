/*
 * The file of `[cluster] key file`. Its lines are `version = 1`, then `key = 64 hex digits` once or
 * twice, the newer last, and perhaps `open = yes`. No error quotes the file.
 */
#pragma once

#include <talloc.h>

#include "common/error.h"
#include "common/util.h"

#define KEY_SIZE 32
#define KEY_ID_DIGITS 8
#define MAX_KEYS 2

/* A hash of a key, which may be shown to anybody. Empty for no key. */
struct key_id {
	char text[KEY_ID_DIGITS + 1];
};

struct key {
	struct key_id id;
	uint8_t secret[KEY_SIZE];
};

/* A zeroed one stands for a node without a key file. */
struct keys {
	unsigned count;
	struct key list[MAX_KEYS]; /* The newest first. */
	bool open;		   /* Peers without a key are still accepted. */
};

/* Refuses a file that another user owns or has access to. */
int key_file_read(const char *path, struct keys *keys, struct error *error);

/* The same for the text of a file, which it takes apart. `path` is for errors. */
int key_file_parse(const char *path, char *text, struct keys *keys, struct error *error);

/* Writes a file with one new key, unless `path` exists. Both give the keys that it then holds. */
int key_file_create(const char *path, bool open, struct keys *keys, struct error *error);

enum key_edit {
	KEY_ADD,
	KEY_DROP, /* The older one. */
	KEY_OPEN,
	KEY_CLOSE,
};

/* Replaces the file at one stroke, and keeps its other lines. */
int key_file_edit(const char *path, enum key_edit edit, struct keys *keys, struct error *error);

const struct key *keys_find(const struct keys *keys, const char *id);

static inline bool keys_allow_plain(const struct keys *keys)
{
	return keys->count == 0 || keys->open;
}

/* Such as "key 1f0c55a2, old key 90be4d17, open". */
struct error keys_describe(const struct keys *keys);

static inline void keys_wipe(struct keys *keys)
{
	explicit_bzero(keys, sizeof(*keys));
}

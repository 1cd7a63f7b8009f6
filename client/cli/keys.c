/* The key file. */
#include "client/cli/cli.h"

#include "client/cli/json.h"
#include "common/key_file.h"

static int report(struct cli *cli, int ret, const char *path, struct keys *keys)
{
	if (ret == 0 && cli->options.json) {
		ret = print_object(cli, "{s:s, s:o, s:b}", "key", keys->list[0].id.text, "old_key",
				   json_of_text(keys->count > 1 ? keys->list[1].id.text : NULL),
				   "open", keys->open);
	} else if (ret == 0) {
		printf("%s has %s\n", path, keys_describe(keys).text);
	}
	keys_wipe(keys);
	return ret;
}

static int run_keygen(struct cli *cli, char **args)
{
	struct keys keys;

	if (args[1] != NULL && strcmp(args[1], "open") != 0) {
		return error_set(&cli->error, EINVAL, "expected open, not \"%s\"", args[1]);
	}
	return report(cli, key_file_create(args[0], args[1] != NULL, &keys, &cli->error), args[0],
		      &keys);
}

static int run_keyfile(struct cli *cli, char **args)
{
	static const char *const edits[] = {
		[KEY_ADD] = "add", [KEY_DROP] = "drop", [KEY_OPEN] = "open", [KEY_CLOSE] = "close"
	};
	struct keys keys;

	if (args[1] == NULL) {
		return report(cli, key_file_read(args[0], &keys, &cli->error), args[0], &keys);
	}
	for (enum key_edit edit = 0; edit < ARRAY_SIZE(edits); edit++) {
		if (strcmp(args[1], edits[edit]) == 0) {
			return report(cli, key_file_edit(args[0], edit, &keys, &cli->error),
				      args[0], &keys);
		}
	}
	return error_set(&cli->error, EINVAL, "expected add, drop, open or close, not \"%s\"",
			 args[1]);
}

static int run_reloadkeys(struct cli *cli, char **args)
{
	char *keys;
	int ret;

	if (args[0] != NULL && strcmp(args[0], "force") != 0) {
		return error_set(&cli->error, EINVAL, "expected force, not \"%s\"", args[0]);
	}
	ret = ctdb_reload_keys(cli, cli->client, cli->node, args[0] != NULL, &keys, &cli->error);
	if (ret == 0) {
		printf("Node %u has %s\n", cli->node, keys);
	}
	return ret;
}

static const struct command commands[] = {
	{ "keygen", "FILE [open]", "write a new key file, perhaps open to peers without a key",
	  .run = run_keygen, .has_json = true, .min_args = 1, .max_args = 2, .reach = OFFLINE,
	  .example = "ctdb keygen /etc/ctdb/keys" },
	{ "keyfile", "FILE [CHANGE]", "show a key file, or change it: add, drop, open or close",
	  .run = run_keyfile, .has_json = true, .min_args = 1, .max_args = 2, .reach = OFFLINE,
	  .example = "ctdb keyfile /etc/ctdb/keys add" },
	{ "reloadkeys", "[force]", "have the daemon read its key file again", .run = run_reloadkeys,
	  .max_args = 1, .reach = ALL_NODES, .example = "ctdb -n all reloadkeys" },
};

const struct command_group keys_group = { "Encryption", commands, ARRAY_SIZE(commands) };

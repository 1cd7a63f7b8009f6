/* The ctdb command. A subcommand is one row and one function in the file of its group. */
#pragma once

#include <limits.h>
#include <stdio.h>

#include "client/calls.h"
#include "client/cli/options.h"

struct cli;

/* The wait for an order's effect. With -n all it begins only when every node has its order. */
struct sequel {
	int (*run)(struct cli *cli, void *arg);
	void *arg;
};

/* One run. It is also the talloc context for all that a command allocates. */
struct cli {
	struct options options;

	/* Unless the command is OFFLINE. */
	struct tevent_context *ev;
	struct ctdb_client *client;
	uint32_t node; /* The pnn to ask. */
	bool disconnected;

	/* What a command may leave to be done after it, in this order. */
	struct sequel sequel;
	bool wants_takeover_run;

	struct error error;
	int exit_status; /* For a command whose answer is its status, or that fails with its own. */
};

enum command_reach {
	ANY_NODE,
	ALL_NODES,  /* Sets something, so -n may also be `all`: it then runs once for each node. */
	LOCAL_NODE, /* -n may name only the local node. */
	NAMED_NODE, /* Connects to the daemon only if there is a -n. */
	OFFLINE,    /* Needs no daemon, and takes no -n. */
};

#define ANY_NUMBER UINT_MAX

struct command {
	const char *name;
	const char *arguments; /* As the help shows them. */
	const char *summary;
	const char *example; /* A whole command line. */

	/* `args` ends with NULL. Returns 0, or an errno with the cause in `cli->error`. */
	int (*run)(struct cli *cli, char **args);

	unsigned min_args;
	unsigned max_args;
	enum command_reach reach;
	bool has_json;
};

struct command_group {
	const char *title;
	const struct command *commands;
	size_t count;
};

extern const struct command_group status_group;
extern const struct command_group membership_group;
extern const struct command_group service_group;
extern const struct command_group tickles_group;
extern const struct command_group addresses_group;
extern const struct command_group takeover_group;
extern const struct command_group gateways_group;
extern const struct command_group databases_group;
extern const struct command_group records_group;
extern const struct command_group transactions_group;
extern const struct command_group backups_group;
extern const struct command_group tdb_files_group;
extern const struct command_group daemon_group;
extern const struct command_group statistics_group;
extern const struct command_group diagnosis_group;
extern const struct command_group monitor_group;
extern const struct command_group settings_group;
extern const struct command_group checkconfig_group;
extern const struct command_group nodes_file_group;
extern const struct command_group keys_group;
extern const struct command_group events_group;

/* commands.c */

int command_find(const char *name, const struct command **command, struct error *error);

/* Describes the command `args[0]`, or all of them if that is NULL. */
int commands_help(struct cli *cli, char **args);

/* run.c */

/* With -n all it goes on past a node that fails, unless the command gives EINVAL. */
int cli_run(struct cli *cli, const struct command *command);

/* cli.c */

/* Connects to the daemon, and makes sure that the node of -n can be asked. */
int cli_connect(struct cli *cli, const struct command *command);

int cli_check_reachable(struct cli *cli, uint32_t pnn);

/* Runs the event loop until `*done`. Gives ETIMEDOUT after `timeout_s`, unless that is 0. */
int cli_wait(struct cli *cli, const bool *done, uint32_t timeout_s);

/* Asks again and again, until the answer is yes or the run's time is over. */
typedef int (*cli_question_fn)(struct cli *cli, void *arg, bool *yes);
int cli_poll(struct cli *cli, cli_question_fn ask, void *arg);

/* The flags of the node to ask, as the local node has them. */
int cli_get_flags(struct cli *cli, uint32_t *flags);

/* Gives CTDB_UNKNOWN_PNN if the local daemon names no leader in time. */
int cli_get_leader(struct cli *cli, uint32_t *leader);

/* Finds the node that `text` numbers. It may be a deleted one. */
int cli_parse_node(struct cli *cli, const struct ctdb_node_map *map, const char *text,
		   uint32_t *pnn);

/* The nodes of `map` that `list` names, in that order: `all`, numbers, or if NULL the one to ask.
 */
int cli_select_nodes(struct cli *cli, struct ctdb_node_map *map, char *list,
		     struct ctdb_node_map **selected);

/* Has the leader do a takeover run, and waits for it. */
int cli_reallocate_ips(struct cli *cli);

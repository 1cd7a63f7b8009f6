/* Taking a node out of service, and the roles that it may play. */
#include "client/cli/cli.h"

#include <errno.h>
#include <strings.h>

#include "client/cli/json.h"
#include "client/cli/output.h"
#include "client/cli/progress.h"
#include "common/clock.h"

struct change {
	uint32_t flag;
	bool on;
	const char *state;
	uint32_t ban_seconds;
	uint64_t ban_ends_ms;
};

static int has_changed(struct cli *cli, void *arg, bool *yes)
{
	const struct change *change = arg;
	uint32_t flags = 0;
	int ret = cli_get_flags(cli, &flags);

	*yes = ((flags & change->flag) != 0) == change->on ||
	       (change->ban_seconds > 0 && clock_now_ms() > change->ban_ends_ms);
	if (ret == 0 && !*yes && (flags & CTDB_NODE_DISCONNECTED) &&
	    cli->node != ctdb_pnn(cli->client)) {
		return error_set(&cli->error, EHOSTUNREACH, "node %u has been lost meanwhile",
				 cli->node);
	}
	return ret;
}

static int give_order(struct cli *cli, const struct change *change)
{
	if (change->flag == CTDB_NODE_STOPPED) {
		return ctdb_set_stopped(cli->client, cli->node, change->on, &cli->error);
	}
	if (change->flag == CTDB_NODE_DISABLED) {
		return ctdb_set_disabled(cli->client, cli->node, change->on, &cli->error);
	}
	return ctdb_set_ban(cli->client, cli->node, change->ban_seconds, &cli->error);
}

/* Returns when the local node shows the change, which then has taken effect. */
static int await_change(struct cli *cli, void *arg)
{
	const struct change *change = arg;

	progress_wait(cli, "Waiting until node %u is %s%s", cli->node,
		      change->on ? "" : "no longer ", change->state);
	return cli_poll(cli, has_changed, arg);
}

static int change_flag(struct cli *cli, struct change change)
{
	bool already = false;
	int ret = has_changed(cli, &change, &already);

	if (ret == 0 && already) {
		fprintf(stderr, "Node %u is %s %s\n", cli->node, change.on ? "already" : "not",
			change.state);
	}
	/* Even then an order to the contrary may be pending. But a ban keeps its time. */
	if (ret == 0 && !(already && change.ban_seconds > 0)) {
		ret = give_order(cli, &change);
	}
	if (ret != 0) {
		return ret;
	}
	cli->sequel = (struct sequel){ await_change, talloc_memdup(cli, &change, sizeof(change)) };
	cli->wants_takeover_run |= !already;
	return cli->sequel.arg != NULL ? 0 : error_no_memory(&cli->error);
}

static int run_stop(struct cli *cli, UNUSED char **args)
{
	return change_flag(cli, (struct change){ CTDB_NODE_STOPPED, true, .state = "stopped" });
}

static int run_continue(struct cli *cli, UNUSED char **args)
{
	return change_flag(cli, (struct change){ CTDB_NODE_STOPPED, false, .state = "stopped" });
}

static int run_disable(struct cli *cli, UNUSED char **args)
{
	return change_flag(cli, (struct change){ CTDB_NODE_DISABLED, true, .state = "disabled" });
}

static int run_enable(struct cli *cli, UNUSED char **args)
{
	return change_flag(cli, (struct change){ CTDB_NODE_DISABLED, false, .state = "disabled" });
}

static int run_ban(struct cli *cli, char **args)
{
	uint32_t seconds;
	int ret = parse_u32("the time in seconds", args[0], UINT32_MAX, &seconds, &cli->error);

	if (ret == 0 && seconds == 0) {
		cli->exit_status = EINVAL;
		ret = error_set(&cli->error, EINVAL, "a ban lasts at least one second");
	}
	return ret != 0 ? ret
			: change_flag(cli,
				      (struct change){ CTDB_NODE_BANNED, true, "banned", seconds,
						       clock_now_ms() + seconds * UINT64_C(1000) });
}

static int run_unban(struct cli *cli, UNUSED char **args)
{
	return change_flag(cli, (struct change){ CTDB_NODE_BANNED, false, .state = "banned" });
}

static int run_getcapabilities(struct cli *cli, UNUSED char **args)
{
	uint32_t capabilities;
	int ret = ctdb_get_capabilities(cli->client, cli->node, &capabilities, &cli->error);
	bool leader = ret == 0 && (capabilities & CTDB_CAPABILITY_LEADER);
	bool lmaster = ret == 0 && (capabilities & CTDB_CAPABILITY_LMASTER);

	if (ret == 0 && cli->options.json) {
		return print_object(cli, "{s:b, s:b}", "leader", leader, "lmaster", lmaster);
	}
	if (ret == 0 && cli->options.machine_readable) {
		row_of_titles(cli, (const char *[]){ "LEADER", "LMASTER", NULL });
		row_begin(cli);
		row_cell(cli, "%d", leader);
		row_cell(cli, "%d", lmaster);
		row_end();
	} else if (ret == 0) {
		printf("LEADER: %s\nLMASTER: %s\n", leader ? "YES" : "NO", lmaster ? "YES" : "NO");
	}
	return ret;
}

static int set_role(struct cli *cli, enum ctdb_capability capability, const char *word)
{
	bool on = strcasecmp(word, "on") == 0;

	if (!on && strcasecmp(word, "off") != 0) {
		return error_set(&cli->error, EINVAL, "expected on or off, not \"%s\"", word);
	}
	return ctdb_set_capability(cli->client, cli->node, capability, on, &cli->error);
}

static int run_setleaderrole(struct cli *cli, char **args)
{
	return set_role(cli, CTDB_CAPABILITY_LEADER, args[0]);
}

static int run_setlmasterrole(struct cli *cli, char **args)
{
	return set_role(cli, CTDB_CAPABILITY_LMASTER, args[0]);
}

static const struct command commands[] = {
	{ "stop", "", "take the node out of service, ending its Samba processes", .run = run_stop,
	  .reach = ALL_NODES, .example = "ctdb -n 2 stop" },
	{ "continue", "", "bring a stopped node back", .run = run_continue, .reach = ALL_NODES,
	  .example = "ctdb -n 2 continue" },
	{ "ban", "SECONDS", "like stop, for a time", .run = run_ban, .min_args = 1, .max_args = 1,
	  .reach = ALL_NODES, .example = "ctdb -n 2 ban 300" },
	{ "unban", "", "lift a ban", .run = run_unban, .reach = ALL_NODES,
	  .example = "ctdb -n all unban" },
	{ "disable", "", "move the node's public addresses away; it stays a member",
	  .run = run_disable, .reach = ALL_NODES, .example = "ctdb -n 2 disable" },
	{ "enable", "", "let the node host public addresses again", .run = run_enable,
	  .reach = ALL_NODES, .example = "ctdb -n all enable" },
	{ "getcapabilities", "", "show the roles that the node may play",
	  .run = run_getcapabilities, .has_json = true, .example = "ctdb -n 1 getcapabilities" },
	{ "setleaderrole", "on|off", "let the node lead, or only if no other may",
	  .run = run_setleaderrole, .min_args = 1, .max_args = 1, .reach = ALL_NODES,
	  .example = "ctdb -n 2 setleaderrole off" },
	{ "setlmasterrole", "on|off", "put the node into the vnn map, or leave it out",
	  .run = run_setlmasterrole, .min_args = 1, .max_args = 1, .reach = ALL_NODES,
	  .example = "ctdb -n 2 setlmasterrole off" },
};

const struct command_group service_group = { "A node's service", commands, ARRAY_SIZE(commands) };

/* The NAT gateway and LVS groups, which only the helper programs of their event scripts know. */
#include "client/cli/cli.h"

#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define HELPERS "/usr/libexec/ctdb/"

static int run_helper(struct cli *cli, const char *variable, const char *usual, char *word)
{
	const char *chosen = getenv(variable);
	const char *path = chosen != NULL && chosen[0] != '\0' ? chosen : usual;
	char *argv[] = { (char *)path, word, NULL };
	int status;
	pid_t pid;
	int ret = posix_spawn(&pid, path, NULL, NULL, argv, environ);

	if (ret != 0) {
		cli->exit_status = ret;
		return error_set(&cli->error, ret,
				 "cannot run %s: %s. It comes with Samba's ctdb package; %s can "
				 "name another",
				 path, strerror(ret), variable);
	}
	if (waitpid(pid, &status, 0) < 0) {
		return error_system(&cli->error, "cannot wait for %s", path);
	}
	if (WIFSIGNALED(status)) {
		cli->exit_status = EINTR;
		return error_set(&cli->error, EINTR, "%s was ended by signal %d", path,
				 WTERMSIG(status));
	}
	cli->exit_status = WEXITSTATUS(status);
	return 0;
}

static int run_natgw(struct cli *cli, char **args)
{
	return run_helper(cli, "CTDB_NATGW_HELPER", HELPERS "ctdb_natgw", args[0]);
}

static int run_lvs(struct cli *cli, char **args)
{
	return run_helper(cli, "CTDB_LVS_HELPER", HELPERS "ctdb_lvs", args[0]);
}

static const struct command commands[] = {
	{ "natgw", "leader|list|status", "show the NAT gateway group", .run = run_natgw,
	  .min_args = 1, .max_args = 1, .reach = LOCAL_NODE, .example = "ctdb natgw leader" },
	{ "lvs", "leader|list|status", "show the LVS group", .run = run_lvs, .min_args = 1,
	  .max_args = 1, .reach = LOCAL_NODE, .example = "ctdb lvs status" },
};

const struct command_group gateways_group = { "Gateways", commands, ARRAY_SIZE(commands) };

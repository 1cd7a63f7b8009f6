/* The NAT gateway and LVS groups, which only the helper programs of their event scripts know. */
#include "client/cli/cli.h"

#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/cli/json.h"
#include "common/text.h"

#define HELPERS "/usr/libexec/ctdb/"

static int spawn(const char *path, char *word, int output, pid_t *pid)
{
	char *argv[] = { (char *)path, word, NULL };
	posix_spawn_file_actions_t actions;
	int ret = posix_spawn_file_actions_init(&actions);

	if (ret == 0 &&
	    (ret = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO)) == 0) {
		ret = posix_spawn(pid, path, &actions, NULL, argv, environ);
	}
	posix_spawn_file_actions_destroy(&actions);
	return ret;
}

static int run_into(struct cli *cli, const char *variable, const char *usual, char *word,
		    int output)
{
	const char *chosen = getenv(variable);
	const char *path = chosen != NULL && chosen[0] != '\0' ? chosen : usual;
	int status;
	pid_t pid;
	int ret = spawn(path, word, output, &pid);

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

static int run_helper(struct cli *cli, const char *variable, const char *usual, char *word)
{
	char path[sizeof("/proc/self/fd/2147483647")], *text;
	int output, ret;

	if (!cli->options.json) {
		return run_into(cli, variable, usual, word, STDOUT_FILENO);
	}
	output = memfd_create("output", MFD_CLOEXEC);
	if (output < 0) {
		return error_system(&cli->error, "cannot make a file for the output");
	}
	snprintf(path, sizeof(path), "/proc/self/fd/%d", output);
	ret = run_into(cli, variable, usual, word, output);
	if (ret == 0 && (ret = text_read_file(cli, path, &text, &cli->error)) == 0) {
		ret = print_object(cli, "{s:o}", "lines", json_of_lines(text));
	}
	close(output);
	return ret;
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
	  .has_json = true, .min_args = 1, .max_args = 1, .reach = LOCAL_NODE,
	  .example = "ctdb natgw leader" },
	{ "lvs", "leader|list|status", "show the LVS group", .run = run_lvs, .has_json = true,
	  .min_args = 1, .max_args = 1, .reach = LOCAL_NODE, .example = "ctdb lvs status" },
};

const struct command_group gateways_group = { "Gateways", commands, ARRAY_SIZE(commands) };

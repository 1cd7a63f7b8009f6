#include "client/cli/cli.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/cli/output.h"
#include "client/cli/progress.h"
#include "common/log.h"

/* A signal, not a timer, so that it also ends a run that hangs outside the event loop. */
static void on_run_limit(UNUSED int number)
{
	static const char text[] = "ctdb: the time limit of the run (-T) has passed\n";
	UNUSED ssize_t written;

	progress_break(); /* NOLINT(bugprone-signal-handler,cert-sig30-c): it only writes. */
	written = write(STDERR_FILENO, text, sizeof(text) - 1);
	_exit(EXIT_FAILURE);
}

static int check_usage(struct cli *cli, const struct command *command)
{
	const struct options *options = &cli->options;
	unsigned arg_count = options->word_count - 1;

	if (arg_count < command->min_args || arg_count > command->max_args) {
		return error_set(&cli->error, EINVAL, "too %s arguments; usage: ctdb %s%s%s",
				 arg_count < command->min_args ? "few" : "many", command->name,
				 command->max_args > 0 ? " " : "", command->arguments);
	}
	if (options->json && !command->has_json) {
		return error_set(&cli->error, EINVAL, "%s has no JSON output", command->name);
	}
	if (options->all_nodes && command->reach != ALL_NODES) {
		return error_set(&cli->error, EINVAL,
				 "%s takes no -n all, which is for commands that set something on "
				 "one node",
				 command->name);
	}
	if (options->node != CTDB_CURRENT_NODE && command->reach == OFFLINE) {
		return error_set(&cli->error, EINVAL, "%s asks no node, so it takes no -n",
				 command->name);
	}
	return 0;
}

static int run_command(struct cli *cli)
{
	const struct command *command;
	int ret = command_find(cli->options.words[0], &command, &cli->error);

	if (ret == 0) {
		ret = check_usage(cli, command);
	}
	if (ret == 0 && command->reach != OFFLINE &&
	    (command->reach != NAMED_NODE || cli->options.node != CTDB_CURRENT_NODE)) {
		ret = cli_connect(cli, command);
	}
	if (ret != 0) {
		return ret;
	}
	ret = cli_run(cli, command);
	if (ret == ETIMEDOUT) {
		cli->exit_status = ETIMEDOUT;
	}
	return ret;
}

static int run(struct cli *cli, int argc, const char **argv)
{
	int ret = options_parse(cli, argc, argv, &cli->options, &cli->error);

	if (ret != 0) {
		return ret;
	}
	log_set_level(cli->options.log_level);
	signal(SIGALRM, on_run_limit);
	alarm(cli->options.run_limit_s);

	if (cli->options.help) {
		return commands_help(cli, cli->options.words);
	}
	if (cli->options.word_count == 0) {
		return error_set(&cli->error, EINVAL, "no command given; `ctdb help` lists them");
	}
	return run_command(cli);
}

int main(int argc, const char **argv)
{
	struct cli *cli = talloc_zero(NULL, struct cli);
	int ret, status;

	if (cli == NULL) {
		fputs("ctdb: out of memory\n", stderr);
		return EXIT_FAILURE;
	}
	ret = run(cli, argc, argv);
	if ((fflush(stdout) != 0 || ferror(stdout)) && ret == 0) {
		ret = error_system(&cli->error, "cannot write the output");
	}
	if (ret != 0) {
		print_error(&cli->error);
	}
	status = ret != 0 && cli->exit_status == 0 ? EXIT_FAILURE : cli->exit_status;
	talloc_free(cli);
	return status;
}

#include "client/cli/monitor/monitor.h"

#include <unistd.h>

#include "common/text.h"

#define MAX_INTERVAL_S 60

static int run_metrics(struct cli *cli, UNUSED char **args)
{
	json_t *samples;
	char *text;
	int ret = ctdb_get_metrics(cli, cli->client, cli->node, &text, &cli->error);

	if (ret != 0) {
		return ret;
	}
	if (!cli->options.json) {
		fputs(text, stdout);
		return 0;
	}
	ret = samples_parse(text, &samples, &cli->error);
	return ret != 0 ? ret : print_object(cli, "{s:o}", "samples", samples);
}

static int print_one_frame(struct cli *cli, uint32_t interval_s)
{
	const bool never = false;
	struct survey *before, *now;
	json_auto_t *frame = NULL;
	int ret = survey_take(cli, NULL, &before);

	if (ret != 0 || (ret = cli_wait(cli, &never, interval_s)) != ETIMEDOUT ||
	    (ret = survey_take(cli, before, &now)) != 0) {
		return ret;
	}
	frame = frame_new(before, now);
	if (frame == NULL || cli->options.json) {
		return print_json(json_incref(frame), &cli->error);
	}
	frame_print(stdout, frame, SIZE_MAX);
	return 0;
}

static int run_top(struct cli *cli, char **args)
{
	uint32_t interval_s = 1;
	char *text;
	int ret;

	if (args[0] != NULL &&
	    (!text_to_decimal(args[0], MAX_INTERVAL_S, &interval_s) || interval_s == 0)) {
		return error_set(&cli->error, EINVAL, "\"%s\" is not a number of seconds (1 to %d)",
				 args[0], MAX_INTERVAL_S);
	}
	/* A daemon that has no metrics would show as a cluster that does not answer. */
	ret = ctdb_get_metrics(cli, cli->client, cli->node, &text, &cli->error);
	if (ret != 0) {
		return ret;
	}
	return !cli->options.json && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO)
		       ? screen_run(cli, interval_s)
		       : print_one_frame(cli, interval_s);
}

static const struct command commands[] = {
	{ "metrics", "", "print the node's metrics for Prometheus", .run = run_metrics,
	  .has_json = true, .example = "ctdb -n 1 metrics" },
	{ "top", "[SECONDS]", "watch nodes, links, rates and hot keys", .run = run_top,
	  .has_json = true, .max_args = 1, .example = "ctdb top 2" },
};

const struct command_group monitor_group = { "Monitoring", commands, ARRAY_SIZE(commands) };

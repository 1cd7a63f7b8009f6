/* The commands for event scripts. What stock prints on standard output goes there, errors too. */
#include <stdlib.h>

#include "client/cli/event_files.h"
#include "client/cli/event_socket.h"
#include "client/cli/json.h"
#include "client/cli/output.h"
#include "common/clock.h"
#include "common/event_scripts.h"

#define NAME_WIDTH 20

/* Stock's ctdb takes 64 off such exit statuses of the program that it runs for these commands. */
static int exit_status_of(int32_t result)
{
	int status = (int)(labs(result) & 0xFF);

	return status >= 64 && status < 255 ? status - 64 : status;
}

static void print_script(const struct script_status *script)
{
	const struct timeval *begin = &script->begin;
	double seconds = seconds_between(begin, &script->end);

	print_text(script->name, "");
	printf("%*s ", (int)(NAME_WIDTH - MIN(strlen(script->name), NAME_WIDTH)), "");
	if (script->result == -ENOEXEC) {
		printf("%-10s\n", "DISABLED");
		return;
	}
	if (script->result == -ETIMEDOUT) {
		printf("%-10s ", "TIMEDOUT");
		print_date_here(begin);
	} else if (script->result < 0) {
		printf("CANNOT RUN (%s)\n", strerror((int)MIN(labs(script->result), INT_MAX)));
	} else {
		printf("%-10s %.3f ", script->result == 0 ? "OK" : "ERROR", seconds);
		print_date_here(begin);
	}
	if (script->result != 0) {
		printf("  OUTPUT: ");
		print_text(script->output, "\n\t");
		putchar('\n');
	}
}

static json_t *json_of_script(const struct script_status *script)
{
	const char *state = script->result == 0		   ? "OK"
			    : script->result > 0	   ? "ERROR"
			    : script->result == -ENOEXEC   ? "DISABLED"
			    : script->result == -ETIMEDOUT ? "TIMEDOUT"
							   : "CANNOT RUN";

	return json_pack("{s:o, s:s, s:o, s:o, s:f, s:o}", "name", json_of_text(script->name),
			 "state", state, "exit_status",
			 json_if(script->result >= 0, script->result), "time",
			 json_of_time(&script->begin), "duration_s",
			 seconds_between(&script->begin, &script->end), "output",
			 json_of_remark(script->output));
}

static int print_scripts(struct cli *cli, const struct event_status *status)
{
	json_auto_t *list = json_array();

	for (uint32_t i = 0; i < status->count; i++) {
		if (cli->options.json) {
			list = with_item(list, json_of_script(&status->scripts[i]));
		} else {
			print_script(&status->scripts[i]);
		}
	}
	cli->exit_status = exit_status_of(status->summary);
	return cli->options.json ? print_object(cli, "{s:b, s:O}", "ok", status->summary == 0,
						"scripts", list)
				 : 0;
}

static int report_refusal(struct cli *cli, const struct event_request *request, int result)
{
	cli->exit_status = exit_status_of(result);
	if (result == ENOENT) {
		return print_refusal(cli, cli->exit_status, "Event dir for %s does not exist",
				     request->component);
	}
	return error_set(&cli->error, EIO, "the daemon has refused the event \"%s\": %s",
			 request->name, strerror(result));
}

static int show_status(struct cli *cli, const struct paths *paths, char **args)
{
	const struct event_request request = { .command = EVENT_STATUS,
					       .component = args[0],
					       .name = args[1] };
	struct event_reply reply;
	int ret = cli->client != NULL ? event_node_ask(cli, &request, &reply)
				      : event_socket_ask(cli, paths->event_socket, &request,
							 cli->options.request_limit_s, &reply);

	if (ret != 0) {
		return ret;
	}
	if (reply.result == EINVAL) {
		return print_refusal(cli, EINVAL, "Event %s has never run in %s", request.name,
				     request.component);
	}
	return reply.result != 0 ? report_refusal(cli, &request, reply.result)
				 : print_scripts(cli, &reply.status);
}

static int report_run(struct cli *cli, const struct event_request *request, int result)
{
	const char *fate = result == ENOEXEC	 ? "failed"
			   : result == ETIMEDOUT ? "timed out"
			   : result == ECANCELED ? "got cancelled"
						 : NULL;

	if (fate == NULL) {
		return result != 0 ? report_refusal(cli, request, result) : 0;
	}
	printf("Event %s in %s %s\n", request->name, request->component, fate);
	cli->exit_status = exit_status_of(result);
	return 0;
}

static int run_now(struct cli *cli, const struct paths *paths, char **args)
{
	struct event_request request = { .command = EVENT_RUN,
					 .component = args[1],
					 .name = args[2] };
	struct event_reply reply;
	int ret = parse_u32("a number of seconds", args[0], INT32_MAX, &request.timeout_s,
			    &cli->error);

	if (ret != 0) {
		return ret;
	}
	for (char **arg = args + 3; *arg != NULL; arg++) {
		request.args = request.args == NULL
				       ? *arg
				       : talloc_asprintf(cli, "%s %s", request.args, *arg);
		if (request.args == NULL) {
			return error_no_memory(&cli->error);
		}
	}
	ret = event_socket_ask(cli, paths->event_socket, &request, 0, &reply);
	return ret != 0 ? ret : report_run(cli, &request, reply.result);
}

struct action {
	const char *words[2];
	const char *arguments;
	unsigned min_args, max_args;
	int (*run)(struct cli *cli, const struct paths *paths, char **args);
};

static const struct action actions[] = {
	{ { "run" }, "SECONDS COMPONENT EVENT [ARGUMENT...]", 3, ANY_NUMBER, run_now },
	{ { "status" }, "COMPONENT EVENT", 2, 2, show_status },
	{ { "script", "list" }, "COMPONENT", 1, 1, event_files_list },
	{ { "script", "enable" }, "COMPONENT SCRIPT", 2, 2, event_files_enable },
	{ { "script", "disable" }, "COMPONENT SCRIPT", 2, 2, event_files_disable },
};

static const struct action *find_action(char **args)
{
	for (size_t i = 0; i < ARRAY_SIZE(actions); i++) {
		const char *const *words = actions[i].words;

		if (strcmp(words[0], args[0]) == 0 &&
		    (words[1] == NULL || (args[1] != NULL && strcmp(words[1], args[1]) == 0))) {
			return &actions[i];
		}
	}
	return NULL;
}

static int run_event(struct cli *cli, char **args)
{
	const struct action *action = find_action(args);
	struct paths *paths;
	unsigned skipped, count;
	int ret;

	if (action == NULL) {
		return error_set(&cli->error, EINVAL,
				 "after event comes run, status, script list, script enable or "
				 "script disable");
	}
	skipped = action->words[1] != NULL ? 2 : 1;
	count = cli->options.word_count - 1 - skipped;
	if (count < action->min_args || count > action->max_args) {
		return error_set(&cli->error, EINVAL, "usage: ctdb event %s%s %s",
				 skipped == 2 ? "script " : "", args[skipped - 1],
				 action->arguments);
	}
	if (cli->options.json && action->run != show_status && action->run != event_files_list) {
		return error_set(&cli->error, EINVAL,
				 "only event status and event script list have JSON output");
	}
	if (cli->client != NULL && action->run != show_status) {
		return error_set(&cli->error, EINVAL, "only event status takes -n");
	}
	ret = paths_find(cli, &paths, &cli->error);
	return ret != 0 ? ret : action->run(cli, paths, args + skipped);
}

static int run_scriptstatus(struct cli *cli, char **args)
{
	char *what[] = { EVENT_COMPONENT, args[0] != NULL ? args[0] : "monitor" };
	struct paths *paths;
	int ret = paths_find(cli, &paths, &cli->error);

	if (ret != 0) {
		return ret;
	}
	ret = show_status(cli, paths, what);
	cli->exit_status = 0;

	/* Stock exits with 0 even without a daemon, but it has no -n. */
	if (ret != 0 && cli->client == NULL) {
		print_error(&cli->error);
		return 0;
	}
	return ret;
}

static const struct command commands[] = {
	{ "scriptstatus", "[EVENT]", "show how each script fared in the last monitor, or EVENT",
	  .run = run_scriptstatus, .has_json = true, .max_args = 1, .reach = NAMED_NODE,
	  .example = "ctdb -n 1 scriptstatus startup" },
	{ "event", "run|status|script ...", "run an event, show its status, or switch its scripts",
	  .run = run_event, .has_json = true, .min_args = 1, .max_args = ANY_NUMBER,
	  .reach = NAMED_NODE, .example = "ctdb event script enable legacy 50.samba" },
};

const struct command_group events_group = { "Event scripts", commands, ARRAY_SIZE(commands) };

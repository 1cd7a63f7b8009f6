/* One node's daemon and its clients. */
#include "client/cli/cli.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "client/cli/json.h"
#include "client/cli/output.h"
#include "client/cli/progress.h"
#include "common/clock.h"

static const char *const runstate_names[] = {
	[CTDB_RUNSTATE_UNKNOWN] = "UNKNOWN",   [CTDB_RUNSTATE_INIT] = "INIT",
	[CTDB_RUNSTATE_SETUP] = "SETUP",       [CTDB_RUNSTATE_FIRST_RECOVERY] = "FIRST_RECOVERY",
	[CTDB_RUNSTATE_STARTUP] = "STARTUP",   [CTDB_RUNSTATE_RUNNING] = "RUNNING",
	[CTDB_RUNSTATE_SHUTDOWN] = "SHUTDOWN",
};

static int run_ping(struct cli *cli, UNUSED char **args)
{
	uint64_t start_ns = clock_now_ns();
	uint32_t clients;
	int ret = ctdb_ping(cli->client, cli->node, &clients, &cli->error);
	double seconds = (double)(clock_now_ns() - start_ns) / 1e9;

	if (ret == 0 && cli->options.json) {
		return print_object(cli, "{s:o, s:f, s:o}", "pnn", json_of_pnn(cli->node),
				    "round_trip_s", seconds, "clients", json_of_number(clients));
	}
	if (ret == 0) {
		printf("response from %u time=%.6f sec  (%u clients)\n", cli->node, seconds,
		       clients);
	}
	return ret;
}

static int run_uptime(struct cli *cli, UNUSED char **args)
{
	struct ctdb_uptime uptime;
	int ret = ctdb_get_uptime(cli->client, cli->node, &uptime, &cli->error);

	if (ret != 0) {
		return ret;
	}
	if (cli->options.json) {
		return print_object(cli, "{s:o, s:o, s:o, s:o}", "time", json_of_time(&uptime.now),
				    "started", json_of_time(&uptime.started), "recovery_started",
				    json_of_time(&uptime.recovery_started), "recovery_finished",
				    json_of_time(&uptime.recovery_finished));
	}
	printf("Current time of node %-9u: ", cli->node);
	print_date(&uptime.now);
	printf("Ctdbd start time              : ");
	print_age_and_date(&uptime.started, &uptime.now);
	printf("Time of last recovery/failover: ");
	print_age_and_date(&uptime.recovery_finished, &uptime.now);
	printf("Duration of last recovery/failover: %f seconds\n",
	       seconds_between(&uptime.recovery_started, &uptime.recovery_finished));
	return 0;
}

static int run_getpid(struct cli *cli, UNUSED char **args)
{
	pid_t pid;
	int ret = ctdb_get_pid(cli->client, cli->node, &pid, &cli->error);

	if (ret == 0 && cli->options.json) {
		return print_object(cli, "{s:i}", "pid", pid);
	}
	if (ret == 0) {
		printf("%d\n", pid);
	}
	return ret;
}

/* Makes a set with one bit for each state. */
static int parse_runstates(char **names, unsigned *states, struct error *error)
{
	for (*states = 0; *names != NULL; names++) {
		unsigned state = CTDB_RUNSTATE_SHUTDOWN;

		while (state != CTDB_RUNSTATE_UNKNOWN &&
		       strcasecmp(*names, runstate_names[state]) != 0) {
			state--;
		}
		if (state == CTDB_RUNSTATE_UNKNOWN) {
			return error_set(error, EINVAL,
					 "\"%s\" is not a run state (init, setup, first_recovery, "
					 "startup, running or shutdown)",
					 *names);
		}
		*states |= 1U << state;
	}
	return 0;
}

static int run_runstate(struct cli *cli, char **args)
{
	enum ctdb_runstate state;
	unsigned wanted;
	int ret = parse_runstates(args, &wanted, &cli->error);

	if (ret == 0) {
		ret = ctdb_get_runstate(cli->client, cli->node, &state, &cli->error);
	}
	if (ret != 0) {
		return ret;
	}
	cli->exit_status = wanted == 0 || (wanted & 1U << state) ? EXIT_SUCCESS : EXIT_FAILURE;
	if (cli->options.json) {
		return print_object(cli, "{s:s}", "runstate", runstate_names[state]);
	}
	if (cli->exit_status == EXIT_SUCCESS) {
		puts(runstate_names[state]);
	} else {
		printf("CTDB not in required run state (got %s)\n", runstate_names[state]);
	}
	return 0;
}

static int run_process_exists(struct cli *cli, char **args)
{
	bool with_srvid = args[1] != NULL, exists;
	uint64_t srvid = 0;
	uint32_t pid;
	int ret = parse_u32("a process id", args[0], INT32_MAX, &pid, &cli->error);

	if (ret == 0 && with_srvid) {
		ret = parse_u64("a srvid", args[1], UINT64_MAX, &srvid, &cli->error);
	}
	if (ret != 0) {
		return ret;
	}
	ret = with_srvid ? ctdb_process_listens(cli->client, cli->node, (pid_t)pid, srvid, &exists,
						&cli->error)
			 : ctdb_process_exists(cli->client, cli->node, (pid_t)pid, &exists,
					       &cli->error);
	if (ret != 0) {
		return ret;
	}
	cli->exit_status = exists ? EXIT_SUCCESS : EXIT_FAILURE;
	if (cli->options.json) {
		return print_object(cli, "{s:b}", "exists", exists);
	}
	printf("PID %u", pid);
	if (with_srvid) {
		printf(" with SRVID 0x%" PRIx64, srvid);
	}
	puts(exists ? " exists" : " does not exist");
	return 0;
}

static int print_memory(struct cli *cli, typeof(ctdb_dump_memory) *dump)
{
	char *report;
	int ret = dump(cli, cli->client, cli->node, &report, &cli->error);

	if (ret == 0 && cli->options.json) {
		return print_object(cli, "{s:o}", "lines", json_of_lines(report));
	}
	if (ret == 0) {
		fputs(report, stdout);
	}
	return ret;
}

static int run_dumpmemory(struct cli *cli, UNUSED char **args)
{
	return print_memory(cli, ctdb_dump_memory);
}

static int run_rddumpmemory(struct cli *cli, UNUSED char **args)
{
	return print_memory(cli, ctdb_dump_leader_memory);
}

static int order_shutdown(struct cli *cli)
{
	struct ctdb_request request = { .node = cli->node, .opcode = CTDB_CONTROL_SHUTDOWN };
	int ret = ctdb_post_control(cli->client, &request);

	if (ret != 0) {
		return error_set(&cli->error, ret, "cannot ask for the shutdown: %s",
				 strerror(ret));
	}
	progress_show("Waiting for node %u to shut down", cli->node);
	return 0;
}

static int has_left(struct cli *cli, UNUSED void *arg, bool *yes)
{
	uint32_t flags = 0;
	int ret = cli_get_flags(cli, &flags);

	*yes = flags & CTDB_NODE_DISCONNECTED;
	return ret;
}

/* The order has no answer, so without the ping a node that hangs would seem to have obeyed. */
static int shut_down_and_see(struct cli *cli)
{
	uint32_t clients;
	int ret = ctdb_ping(cli->client, cli->node, &clients, &cli->error);

	if (ret == 0) {
		ret = order_shutdown(cli);
	}
	return ret != 0 ? ret : cli_poll(cli, has_left, NULL);
}

static int run_shutdown(struct cli *cli, UNUSED char **args)
{
	bool is_local = cli->node == ctdb_pnn(cli->client);
	int ret;

	/* The local daemon, which goes last, must not take an unsent order with it. */
	if (cli->options.all_nodes && !is_local) {
		return shut_down_and_see(cli);
	}
	ret = order_shutdown(cli);
	if (ret != 0) {
		return ret;
	}
	/* Shutting down may well take longer than one request, so only -T limits it. */
	return is_local ? cli_wait(cli, &cli->disconnected, 0)
			: ctdb_flush(cli->client, &cli->error);
}

static const struct command commands[] = {
	{ "ping", "", "time one request, and count the daemon's clients", .run = run_ping,
	  .has_json = true, .example = "ctdb -n 1 ping" },
	{ "uptime", "", "show when the daemon started and last recovered", .run = run_uptime,
	  .has_json = true, .example = "ctdb -n 1 uptime" },
	{ "getpid", "", "print the daemon's process id", .run = run_getpid, .has_json = true,
	  .example = "ctdb getpid" },
	{ "runstate", "[STATE...]", "print the run state; exit with 1 if it is none of these",
	  .run = run_runstate, .has_json = true, .max_args = ANY_NUMBER,
	  .example = "ctdb runstate startup running" },
	{ "process-exists", "PID [SRVID]", "tell whether a process is a client, and has this srvid",
	  .run = run_process_exists, .has_json = true, .min_args = 1, .max_args = 2,
	  .example = "ctdb -n 1 process-exists 4711" },
	{ "dumpmemory", "", "show what the daemon has allocated", .run = run_dumpmemory,
	  .has_json = true, .example = "ctdb -n 1 dumpmemory" },
	{ "rddumpmemory", "", "the same; with Samba's daemon, for its recovery process",
	  .run = run_rddumpmemory, .has_json = true, .example = "ctdb rddumpmemory" },
	{ "shutdown", "", "end the daemon", .run = run_shutdown, .reach = ALL_NODES,
	  .example = "ctdb -n all shutdown" },
};

const struct command_group daemon_group = { "One daemon", commands, ARRAY_SIZE(commands) };

/* What has happened, and what is stuck. */
#include "client/cli/cli.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "client/cli/json.h"
#include "client/cli/output.h"

#define US_PER_S 1000000

static void number_cell(const struct cli *cli, bool known, uint64_t number)
{
	if (known) {
		printf("%" PRIu64, number);
	}
	fputs(cli->options.separator, stdout);
}

static const char *kind_of(const struct past_change *change)
{
	static const char *const names[CHANGE_KINDS] = {
		[CHANGE_VIEW] = "view",
		[CHANGE_HEALTH] = "health",
		[CHANGE_ADDRESS] = "address",
	};

	return change->kind < CHANGE_KINDS ? names[change->kind] : "other";
}

static void print_change_row(const struct cli *cli, const struct past_change *change)
{
	row_begin(cli);
	row_cell(cli, "%" PRIu64 ".%06" PRIu64, change->time_us / US_PER_S,
		 change->time_us % US_PER_S);
	row_cell(cli, "%s", kind_of(change));
	number_cell(cli, change->duration_ms != CHANGE_NO_DURATION, change->duration_ms);
	row_text(cli, change->text);
	row_end();
}

static void print_change(const struct past_change *change)
{
	const time_t seconds = (time_t)(change->time_us / US_PER_S);
	char date[32] = "(no valid date)", duration[32] = "";
	struct tm local;

	if (localtime_r(&seconds, &local) != NULL) {
		strftime(date, sizeof(date), "%F %T", &local);
	}
	if (change->duration_ms != CHANGE_NO_DURATION) {
		snprintf(duration, sizeof(duration), "%.3f s", (double)change->duration_ms / 1000);
	}
	printf("%s.%03u  %-7s %10s  %s\n", date, (unsigned)(change->time_us % US_PER_S / 1000),
	       kind_of(change), duration, change->text);
}

static json_t *json_of_changes(const struct past_change *changes)
{
	json_t *list = json_array();

	for (size_t i = 0; i < talloc_array_length(changes); i++) {
		const struct past_change *change = &changes[i];

		list = with_item(list, json_pack("{s:f, s:s, s:o, s:s}", "time",
						 (double)change->time_us / US_PER_S, "kind",
						 kind_of(change), "duration_ms",
						 json_if(change->duration_ms != CHANGE_NO_DURATION,
							 change->duration_ms),
						 "text", change->text));
	}
	return list;
}

static int run_history(struct cli *cli, UNUSED char **args)
{
	struct past_change *changes;
	int ret = ctdb_get_history(cli, cli->client, cli->node, &changes, &cli->error);

	if (ret != 0) {
		return ret;
	}
	if (cli->options.json) {
		return print_object(cli, "{s:o}", "changes", json_of_changes(changes));
	}
	if (cli->options.machine_readable) {
		row_of_titles(cli,
			      (const char *[]){ "Time", "Kind", "DurationMs", "Change", NULL });
	}
	for (size_t i = 0; i < talloc_array_length(changes); i++) {
		if (cli->options.machine_readable) {
			print_change_row(cli, &changes[i]);
		} else {
			print_change(&changes[i]);
		}
	}
	return 0;
}

/* In the form that `ctdb readkey` takes. */
static void key_cell(const struct cli *cli, const struct lock_wait *wait)
{
	for (size_t i = 0; i < MIN(wait->key_size, LOCK_KEY_SHOWN); i++) {
		printf("%s%02x", i == 0 ? "0x" : "", wait->key[i]);
	}
	row_cell(cli, "%s", wait->key_size > LOCK_KEY_SHOWN ? "..." : "");
}

static const char *const waiters[WAITER_KINDS] = {
	[WAITER_CLIENT] = "client", [WAITER_NODE] = "node",	    [WAITER_SCAN] = "scan",
	[WAITER_COMMIT] = "commit", [WAITER_EMPTYING] = "emptying",
};

static json_t *json_of_wait(uint32_t pnn, const struct lock_wait *wait)
{
	return json_pack("{s:o, s:s, s:o, s:o, s:o, s:s, s:o, s:o, s:o, s:o}", "pnn",
			 json_of_pnn(pnn), "database", wait->db_name, "chain",
			 json_if(wait->chain != LOCK_WHOLE_FILE, wait->chain), "key",
			 json_of_hex(bytes_of(wait->key, MIN(wait->key_size, LOCK_KEY_SHOWN))),
			 "key_size", json_of_number(wait->key_size), "waiter",
			 waiters[wait->waiter], "waiter_id",
			 json_if(wait->waiter <= WAITER_NODE, wait->waiter_id), "waited_ms",
			 json_of_number(wait->waited_ms), "holder_pid",
			 json_if(wait->holder.pid > 0, wait->holder.pid), "holder_command",
			 json_of_remark(wait->holder.command));
}

static void print_wait_row(const struct cli *cli, uint32_t pnn, const struct lock_wait *wait)
{
	row_begin(cli);
	row_cell(cli, "%u", pnn);
	row_text(cli, wait->db_name);
	number_cell(cli, wait->chain != LOCK_WHOLE_FILE, wait->chain);
	key_cell(cli, wait);
	row_cell(cli, "%s", waiters[wait->waiter]);
	number_cell(cli, wait->waiter <= WAITER_NODE, wait->waiter_id);
	row_cell(cli, "%" PRIu64, wait->waited_ms);
	number_cell(cli, wait->holder.pid > 0, wait->holder.pid);
	row_text(cli, wait->holder.command);
	row_end();
}

/* A node that does not answer must not hide what the others know. With -j, all go to `*all`. */
static uint32_t print_waits_of(struct cli *cli, uint32_t pnn, bool must_answer, json_t **all)
{
	struct lock_waits *list;
	struct error error;

	if (ctdb_get_lock_waits(cli, cli->client, pnn, &list, &error) != 0) {
		if (must_answer) {
			error_prefix(&error, 0, "node %u", pnn);
			print_error(&error);
			cli->exit_status = EXIT_FAILURE;
		}
		return 0;
	}
	for (uint32_t i = 0; i < list->count; i++) {
		if (cli->options.json) {
			*all = with_item(*all, json_of_wait(pnn, &list->waits[i]));
		} else if (cli->options.machine_readable) {
			print_wait_row(cli, pnn, &list->waits[i]);
		} else {
			printf("On node %u, %s\n", pnn, lock_wait_text(&list->waits[i]).text);
		}
	}
	if (list->omitted > 0) {
		error_format(&error, "node %u has %u more waits", pnn, list->omitted);
		print_error(&error);
	}
	return list->count;
}

/*
 * The lock that a client waits for is on another node, as a rule, so all are asked. One that a lock
 * keeps out of the view shows as disconnected, but answers.
 */
static int run_locks(struct cli *cli, UNUSED char **args)
{
	const bool all = cli->options.node == CTDB_CURRENT_NODE;
	struct ctdb_node_map *map;
	json_auto_t *waits = json_array();
	uint32_t count = 0;
	int ret = ctdb_get_node_map(cli, cli->client, CTDB_CURRENT_NODE, &map, &cli->error);

	if (ret != 0) {
		return ret;
	}
	if (cli->options.machine_readable) {
		row_of_titles(cli, (const char *[]){ "Node", "Database", "Chain", "Key", "Waiter",
						     "WaiterId", "WaitedMs", "HolderPid",
						     "HolderCommand", NULL });
	}
	for (uint32_t pnn = 0; pnn < map->count; pnn++) {
		const bool connected = !(map->nodes[pnn].flags & CTDB_NODE_DISCONNECTED);

		if (all || pnn == cli->node) {
			count += print_waits_of(cli, pnn, connected || pnn == cli->node, &waits);
		}
	}
	if (cli->options.json) {
		return print_object(cli, "{s:O}", "waits", waits);
	}
	if (count == 0 && cli->exit_status == 0 && !cli->options.machine_readable) {
		puts("Nothing waits for a lock");
	}
	return 0;
}

static void print_path_row(const struct cli *cli, const struct path_report *path)
{
	row_begin(cli);
	row_cell(cli, "%u", path->pnn);
	row_text(cli, path->kind);
	row_cell(cli, "%s", address_host(&path->local).text);
	row_cell(cli, "%s", address_host(&path->remote).text);
	row_cell(cli, "%s", path_state_name(path->state));
	number_cell(cli, path->round_trip_ns != 0, path->round_trip_ns / 1000);
	number_cell(cli, true, path->bytes_sent);
	number_cell(cli, true, path->bytes_received);
	row_text(cli, path->key);
	row_text(cli, path->problem);
	row_end();
}

static void print_path(const struct path_report *path)
{
	printf("Node %u over %s, %s to %s: %s", path->pnn, path->kind,
	       address_host(&path->local).text, address_host(&path->remote).text,
	       path_state_name(path->state));
	if (path->round_trip_ns != 0) {
		printf(", round trip %.3f ms", (double)path->round_trip_ns / 1e6);
	}
	if (path->key[0] != '\0') {
		printf(", key %s", path->key);
	}
	printf("\n    %" PRIu64 " bytes sent, %" PRIu64 " received", path->bytes_sent,
	       path->bytes_received);
	printf("%s%s\n", path->problem[0] != '\0' ? "; last error: " : "", path->problem);
}

static json_t *json_of_paths(const struct path_report *paths)
{
	json_t *list = json_array();

	for (size_t i = 0; i < talloc_array_length(paths); i++) {
		const struct path_report *path = &paths[i];

		list = with_item(
			list,
			json_pack("{s:o, s:o, s:s, s:s, s:s, s:o, s:o, s:o, s:o, s:o}", "pnn",
				  json_of_pnn(path->pnn), "kind", json_of_text(path->kind), "local",
				  address_host(&path->local).text, "remote",
				  address_host(&path->remote).text, "state",
				  path_state_name(path->state), "round_trip_us",
				  json_if(path->round_trip_ns != 0, path->round_trip_ns / 1000),
				  "bytes_sent", json_of_number(path->bytes_sent), "bytes_received",
				  json_of_number(path->bytes_received), "key",
				  json_of_remark(path->key), "last_error",
				  json_of_remark(path->problem)));
	}
	return list;
}

static int run_links(struct cli *cli, UNUSED char **args)
{
	struct path_report *paths;
	int ret = ctdb_get_links(cli, cli->client, cli->node, &paths, &cli->error);

	if (ret != 0) {
		return ret;
	}
	if (cli->options.json) {
		return print_object(cli, "{s:o}", "paths", json_of_paths(paths));
	}
	if (cli->options.machine_readable) {
		row_of_titles(cli, (const char *[]){ "Node", "Kind", "Local", "Remote", "State",
						     "RoundTripUs", "Sent", "Received", "Key",
						     "LastError", NULL });
	} else if (talloc_array_length(paths) == 0) {
		puts("There is no link to another node");
	}
	for (size_t i = 0; i < talloc_array_length(paths); i++) {
		if (cli->options.machine_readable) {
			print_path_row(cli, &paths[i]);
		} else {
			print_path(&paths[i]);
		}
	}
	return 0;
}

static const struct command commands[] = {
	{ "links", "", "show each path to the other nodes", .run = run_links, .has_json = true,
	  .example = "ctdb -n 1 links" },
	{ "history", "", "list recent view, health and address changes", .run = run_history,
	  .has_json = true, .example = "ctdb -n 1 history" },
	{ "locks", "", "show the lock waits of all nodes, or that of -n", .run = run_locks,
	  .has_json = true, .example = "ctdb locks" },
};

const struct command_group diagnosis_group = { "Finding causes", commands, ARRAY_SIZE(commands) };

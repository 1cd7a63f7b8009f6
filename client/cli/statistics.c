/* A daemon's counters. */
#include "client/cli/cli.h"

#include "client/cli/json.h"
#include "client/cli/output.h"

#define AT(member) offsetof(struct ctdb_statistics, member)
#define COUNTER(member)             \
	{                           \
#member, AT(member) \
	}

/* In the order of the output. A name with a dot belongs to the group before the dot. */
static const struct {
	const char *name;
	size_t offset;
} counters[] = {
	COUNTER(num_clients),
	COUNTER(frozen),
	COUNTER(recovering),
	COUNTER(num_recoveries),
	COUNTER(client_packets_sent),
	COUNTER(client_packets_recv),
	COUNTER(node_packets_sent),
	COUNTER(node_packets_recv),
	COUNTER(keepalive_packets_sent),
	COUNTER(keepalive_packets_recv),
	COUNTER(node.req_call),
	COUNTER(node.reply_call),
	COUNTER(node.req_dmaster),
	COUNTER(node.reply_dmaster),
	COUNTER(node.reply_error),
	COUNTER(node.req_message),
	COUNTER(node.req_control),
	COUNTER(node.reply_control),
	COUNTER(node.req_tunnel),
	COUNTER(client.req_call),
	COUNTER(client.req_message),
	COUNTER(client.req_control),
	COUNTER(client.req_tunnel),
	COUNTER(timeouts.call),
	COUNTER(timeouts.control),
	COUNTER(timeouts.traverse),
	COUNTER(locks.num_calls),
	COUNTER(locks.num_current),
	COUNTER(locks.num_pending),
	COUNTER(locks.num_failed),
	COUNTER(total_calls),
	COUNTER(pending_calls),
	COUNTER(childwrite_calls),
	COUNTER(pending_childwrite_calls),
	COUNTER(memory_used),
	COUNTER(max_hop_count),
	COUNTER(total_ro_delegations),
	COUNTER(total_ro_revokes),
};

static const struct {
	const char *name;
	size_t offset;
} latency_columns[] = {
	{ "reclock_ctdbd", AT(reclock_ctdbd) },
	{ "reclock_recd", AT(reclock_recd) },
	{ "call", AT(call_latency) },
	{ "lockwait", AT(locks.latency) },
	{ "childwrite", AT(childwrite_latency) },
};

static const void *member_at(const struct ctdb_statistics *statistics, size_t offset)
{
	return (const char *)statistics + offset;
}

static uint32_t counter_value(const struct ctdb_statistics *statistics, size_t index)
{
	return *(const uint32_t *)member_at(statistics, counters[index].offset);
}

static void print_counters(const struct ctdb_statistics *statistics)
{
	const char *previous = "";

	for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
		const char *name = counters[i].name;
		int group_length = (int)strcspn(name, ".");

		if (name[group_length] == '\0') {
			printf(" %-22s    %10u\n", name, counter_value(statistics, i));
		} else {
			if (strncmp(name, previous, group_length + 1) != 0) {
				printf(" %.*s\n", group_length, name);
			}
			printf("     %-22s%10u\n", name + group_length + 1,
			       counter_value(statistics, i));
		}
		previous = name;
	}
}

static void print_report(const struct ctdb_statistics *statistics)
{
	printf("CTDB version %d\n", CTDB_PROTOCOL);
	printf("Current time of statistics  : ");
	print_date(&statistics->now);
	printf("Statistics collected since  : ");
	print_age_and_date(&statistics->started, &statistics->now);
	print_counters(statistics);
	print_buckets("hop_count_buckets", statistics->hop_count_buckets);
	print_buckets("lock_buckets", statistics->locks.buckets);
	print_latency("locks_latency", &statistics->locks.latency);
	print_latency("reclock_ctdbd", &statistics->reclock_ctdbd);
	print_latency("reclock_recd", &statistics->reclock_recd);
	print_latency("call_latency", &statistics->call_latency);
	print_latency("childwrite_latency", &statistics->childwrite_latency);
}

/* Unlike all other tables, this one has no separator at the start of its lines. */
static void print_column_titles(const struct cli *cli)
{
	row_cell(cli, "CTDB version");
	row_cell(cli, "Current time of statistics");
	row_cell(cli, "Statistics collected since");
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
		row_cell(cli, "%s", counters[i].name);
	}
	for (size_t i = 0; i < ARRAY_SIZE(latency_columns); i++) {
		row_cell(cli, "num_%s_latency", latency_columns[i].name);
		row_cell(cli, "min_%s_latency", latency_columns[i].name);
		row_cell(cli, "avg_%s_latency", latency_columns[i].name);
		row_cell(cli, "max_%s_latency", latency_columns[i].name);
	}
	row_end();
}

static void print_row(const struct cli *cli, const struct ctdb_statistics *statistics)
{
	row_cell(cli, "%d", CTDB_PROTOCOL);
	row_cell(cli, "%ld", statistics->now.tv_sec);
	row_cell(cli, "%ld", statistics->started.tv_sec);
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
		row_cell(cli, "%u", counter_value(statistics, i));
	}
	for (size_t i = 0; i < ARRAY_SIZE(latency_columns); i++) {
		const struct ctdb_latency *latency =
			member_at(statistics, latency_columns[i].offset);

		row_cell(cli, "%d", latency->count);
		row_cell(cli, "%.6f", latency->min);
		row_cell(cli, "%.6f", latency_average(latency));
		row_cell(cli, "%.6f", latency->max);
	}
	row_end();
}

static void print_statistics(const struct cli *cli, const struct ctdb_statistics *statistics,
			     bool with_titles)
{
	if (!cli->options.machine_readable) {
		print_report(statistics);
		return;
	}
	if (with_titles) {
		print_column_titles(cli);
	}
	print_row(cli, statistics);
}

static json_t *json_of_statistics(const struct ctdb_statistics *statistics)
{
	json_t *values = json_object(), *latencies = json_object();

	for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
		values = with_member(values, counters[i].name,
				     json_of_number(counter_value(statistics, i)));
	}
	for (size_t i = 0; i < ARRAY_SIZE(latency_columns); i++) {
		latencies = with_member(
			latencies, latency_columns[i].name,
			json_of_latency(member_at(statistics, latency_columns[i].offset)));
	}
	return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o}", "time", json_of_time(&statistics->now),
			 "since", json_of_time(&statistics->started), "counters", values,
			 "latencies", latencies, "hop_count_buckets",
			 json_of_buckets(statistics->hop_count_buckets), "lock_buckets",
			 json_of_buckets(statistics->locks.buckets));
}

static int run_statistics(struct cli *cli, UNUSED char **args)
{
	struct ctdb_statistics statistics;
	int ret = ctdb_get_statistics(cli->client, cli->node, &statistics, &cli->error);

	if (ret == 0 && cli->options.json) {
		return print_json(json_of_statistics(&statistics), &cli->error);
	}
	if (ret == 0) {
		print_statistics(cli, &statistics, true);
	}
	return ret;
}

/* As in CTDB, COUNT does not include the latest period, and 0 means all. */
static int run_stats(struct cli *cli, char **args)
{
	struct ctdb_statistics *periods;
	bool has_titles = false;
	json_t *list;
	uint32_t count = 0;
	int ret =
		args[0] != NULL ? parse_u32("a count", args[0], INT32_MAX, &count, &cli->error) : 0;

	if (ret == 0) {
		ret = ctdb_get_statistics_history(cli, cli->client, cli->node, &periods,
						  &cli->error);
	}
	if (ret != 0) {
		return ret;
	}
	list = cli->options.json ? json_array() : NULL;
	for (size_t i = 0; i < talloc_array_length(periods) && (count == 0 || i <= count); i++) {
		if (periods[i].started.tv_sec == 0) {
			continue;
		}
		if (cli->options.json) {
			list = with_item(list, json_of_statistics(&periods[i]));
		} else {
			print_statistics(cli, &periods[i], !has_titles);
			has_titles = true;
		}
	}
	return cli->options.json ? print_object(cli, "{s:o}", "periods", list) : 0;
}

static int run_statisticsreset(struct cli *cli, UNUSED char **args)
{
	return ctdb_reset_statistics(cli->client, cli->node, &cli->error);
}

static const struct command commands[] = {
	{ "statistics", "", "show the daemon's counters", .run = run_statistics, .has_json = true,
	  .example = "ctdb -X statistics" },
	{ "stats", "[COUNT]", "show the counters of the latest period, and COUNT before it",
	  .run = run_stats, .has_json = true, .max_args = 1, .example = "ctdb -X stats 5" },
	{ "statisticsreset", "", "start the counters again from zero", .run = run_statisticsreset,
	  .reach = ALL_NODES, .example = "ctdb -n all statisticsreset" },
};

const struct command_group statistics_group = { "Statistics", commands, ARRAY_SIZE(commands) };

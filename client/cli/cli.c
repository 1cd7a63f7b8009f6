/* What several commands need of the daemon. */
#include "client/cli/cli.h"

#include <errno.h>
#include <poll.h>

#include "client/calls_addresses.h"
#include "client/cli/progress.h"
#include "common/log.h"
#include "common/timer.h"

static void on_disconnect(void *arg, const char *reason)
{
	struct cli *cli = arg;

	cli->disconnected = true;
	error_format(&cli->error, "%s", reason);
}

static int check_exists(struct cli *cli, const struct ctdb_node_map *map, uint32_t pnn)
{
	if (pnn >= map->count) {
		return error_set(&cli->error, ENOENT, "there is no node %u; the cluster has %u",
				 pnn, map->count);
	}
	return 0;
}

int cli_check_reachable(struct cli *cli, uint32_t pnn)
{
	struct ctdb_node_map *map;
	int ret;

	if (pnn == ctdb_pnn(cli->client)) {
		return 0;
	}
	ret = ctdb_get_node_map(cli, cli->client, CTDB_CURRENT_NODE, &map, &cli->error);
	if (ret == 0) {
		ret = check_exists(cli, map, pnn);
	}
	if (ret == 0 && (map->nodes[pnn].flags & (CTDB_NODE_DISCONNECTED | CTDB_NODE_DELETED))) {
		return error_set(&cli->error, EHOSTUNREACH, "cannot ask node %u: it is %s", pnn,
				 map->nodes[pnn].flags & CTDB_NODE_DELETED ? "deleted"
									   : "disconnected");
	}
	return ret;
}

int cli_connect(struct cli *cli, const struct command *command)
{
	uint32_t local;
	int ret;

	cli->ev = tevent_context_init(cli);
	if (cli->ev == NULL) {
		return error_system(&cli->error, "cannot set up the event loop");
	}
	ret = ctdb_connect(cli, cli->ev, NULL, cli->options.request_limit_s * UINT64_C(1000),
			   &cli->client, &cli->error);
	if (ret != 0) {
		return ret;
	}
	ctdb_on_disconnect(cli->client, on_disconnect, cli);
	local = ctdb_pnn(cli->client);
	cli->node = cli->options.node == CTDB_CURRENT_NODE ? local : cli->options.node;
	log_debug("connected to node %u, asking node %u", local, cli->node);

	if (cli->node != local && command->reach == LOCAL_NODE) {
		return error_set(&cli->error, EINVAL,
				 "%s works only on the local node, which is %u", command->name,
				 local);
	}
	return cli_check_reachable(cli, cli->node);
}

static void on_expiry(void *arg)
{
	bool *expired = arg;

	*expired = true;
}

int cli_wait(struct cli *cli, const bool *done, uint32_t timeout_s)
{
	bool expired = false;
	struct timers *timers = timers_new(cli, cli->ev);
	struct timer *timer =
		timers != NULL ? timer_new(timers, timers, on_expiry, &expired) : NULL;
	int ret = 0;

	if (timer == NULL) {
		return error_system(&cli->error, "cannot set up a timer");
	}
	if (timeout_s > 0) {
		timer_start(timer, timeout_s * UINT64_C(1000));
	}
	while (!*done && ret == 0) {
		if (cli->disconnected) {
			ret = ENOTCONN;
		} else if (expired) {
			ret = error_set(&cli->error, ETIMEDOUT, "gave up after %u s", timeout_s);
		} else if (tevent_loop_once(cli->ev) != 0) {
			ret = error_set(&cli->error, EIO, "the event loop has failed");
		}
	}
	talloc_free(timers);
	return ret;
}

int cli_poll(struct cli *cli, cli_question_fn ask, void *arg)
{
	bool yes = false;
	int ret;

	for (int pause_ms = 2; (ret = ask(cli, arg, &yes)) == 0 && !yes;
	     pause_ms = MIN(2 * pause_ms, 100)) {
		poll(NULL, 0, pause_ms);
	}
	return ret;
}

int cli_get_flags(struct cli *cli, uint32_t *flags)
{
	struct ctdb_node_map *map;
	int ret = ctdb_get_node_map(cli, cli->client, CTDB_CURRENT_NODE, &map, &cli->error);

	if (ret == 0 && (ret = check_exists(cli, map, cli->node)) == 0) {
		*flags = map->nodes[cli->node].flags;
		talloc_free(map);
	}
	return ret;
}

struct leader_news {
	bool heard;
	uint32_t pnn;
};

static void on_leader(void *arg, UNUSED uint64_t srvid, struct bytes data)
{
	struct leader_news *news = arg;

	news->heard = fixed_decode(data, &news->pnn, sizeof(news->pnn)) == 0;
}

int cli_get_leader(struct cli *cli, uint32_t *leader)
{
	struct leader_news news = { 0 };
	struct ctdb_listener *listener;
	int ret = ctdb_listen(cli, cli->client, CTDB_SRVID_LEADER, on_leader, &news, &listener,
			      &cli->error);

	if (ret != 0) {
		return ret;
	}
	ret = cli_wait(cli, &news.heard, cli->options.request_limit_s);
	talloc_free(listener);
	*leader = news.heard ? news.pnn : CTDB_UNKNOWN_PNN;
	return ret == ETIMEDOUT ? 0 : ret;
}

int cli_parse_node(struct cli *cli, const struct ctdb_node_map *map, const char *text,
		   uint32_t *pnn)
{
	int ret = parse_u32("a node number", text, INT32_MAX, pnn, &cli->error);

	return ret != 0 ? ret : check_exists(cli, map, *pnn);
}

int cli_select_nodes(struct cli *cli, struct ctdb_node_map *map, char *list,
		     struct ctdb_node_map **selected)
{
	char asked[sizeof("4294967295")];
	const char *word;

	snprintf(asked, sizeof(asked), "%u", cli->node);
	list = list != NULL ? list : asked;
	if (strcmp(list, "all") == 0) {
		*selected = map;
		return 0;
	}
	*selected = node_map_new(cli, strlen(list) + 1);
	if (*selected == NULL) {
		return error_no_memory(&cli->error);
	}
	(*selected)->count = 0;
	while ((word = strsep(&list, ",")) != NULL) {
		uint32_t pnn;
		int ret = cli_parse_node(cli, map, word, &pnn);

		if (ret != 0) {
			return ret;
		}
		(*selected)->nodes[(*selected)->count++] = map->nodes[pnn];
	}
	return 0;
}

int cli_reallocate_ips(struct cli *cli)
{
	progress_show("Waiting for the leader's takeover run");
	return ctdb_reallocate_ips(cli->client, &cli->error);
}

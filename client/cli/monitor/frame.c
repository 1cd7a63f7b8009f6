/* Asks all nodes for their metrics, and works out what `ctdb top` shows. */
#include "client/cli/monitor/monitor.h"

#include <stdlib.h>

#include "client/call.h"
#include "common/clock.h"

/* A node that hangs must not hold up the view of the others. */
#define PATIENCE_MS 1000

#define HOT_KEYS "hot_key_calls_total"

struct survey {
	uint64_t taken_ns;
	uint32_t asked;
	struct ctdb_node_map *map;
	json_t *samples[MAX_NODES]; /* NULL for a node that has not answered. */
};

/* One node's samples, at the two ends of a period. */
struct period {
	const json_t *before, *now;
	double seconds;
};

static int survey_destructor(struct survey *survey)
{
	for (size_t pnn = 0; pnn < MAX_NODES; pnn++) {
		json_decref(survey->samples[pnn]);
	}
	return 0;
}

static json_t *receive_samples(struct cli *cli, struct tevent_req *req)
{
	struct ctdb_reply *reply;
	json_t *samples = NULL;
	struct error ignored;
	char *text;

	if (req != NULL && tevent_req_poll(req, cli->ev) &&
	    ctdb_control_recv(req, req, &reply, &ignored) == 0 && reply->status == 0 &&
	    ctdb_call_decode_lines(req, reply->data, &text) == 0) {
		samples_parse(text, &samples, &ignored);
	}
	talloc_free(req);
	return samples;
}

static void ask_all(struct cli *cli, struct survey *survey)
{
	struct tevent_req *requests[MAX_NODES] = { 0 };

	survey->taken_ns = clock_now_ns();
	for (uint32_t pnn = 0; pnn < survey->map->count; pnn++) {
		const struct ctdb_request request = { .node = pnn,
						      .opcode = CTDB_CONTROL_GET_METRICS };

		if (nodes_has(survey->map, pnn)) {
			requests[pnn] = ctdb_control_send(survey, cli->client, &request);
		}
	}
	for (uint32_t pnn = 0; pnn < survey->map->count; pnn++) {
		survey->samples[pnn] = receive_samples(cli, requests[pnn]);
	}
}

int survey_take(struct cli *cli, const struct survey *before, struct survey **survey)
{
	struct survey *fresh = talloc_zero(cli, struct survey);
	int ret;

	if (fresh == NULL) {
		return error_no_memory(&cli->error);
	}
	talloc_set_destructor(fresh, survey_destructor);
	ret = ctdb_get_node_map(fresh, cli->client, cli->node, &fresh->map, &cli->error);
	if (ret == ETIMEDOUT && before != NULL) {
		fresh->map = talloc_steal(fresh, before->map);
	} else if (ret != 0) {
		return ret;
	}
	fresh->map->count = MIN(fresh->map->count, MAX_NODES);
	fresh->asked = cli->node;
	ctdb_set_timeout(cli->client, PATIENCE_MS); /* Also for the next list of nodes. */
	ask_all(cli, fresh);
	*survey = fresh;
	return 0;
}

/* The sample that has all of `labels`, which may be NULL. */
static const json_t *find(const json_t *samples, const char *name, json_t *labels)
{
	const json_t *sample;

	for (size_t i = 0; (sample = samples_next(samples, name, &i)) != NULL;) {
		bool fits = true;
		const char *label;
		json_t *text;

		json_object_foreach(labels, label, text) {
			fits &= strcmp(sample_label(sample, label), json_string_value(text)) == 0;
		}
		if (fits) {
			return sample;
		}
	}
	return NULL;
}

static json_t *gauge(const struct period *period, const char *name, json_t *labels)
{
	const json_t *sample = find(period->now, name, labels);

	return sample != NULL ? json_real(sample_value(sample)) : json_null();
}

static json_t *count(const struct period *period, const char *name, json_t *labels)
{
	const json_t *sample = find(period->now, name, labels);

	return json_if(sample != NULL && sample_value(sample) >= 0,
		       (uint64_t)MAX(sample_value(sample), 0));
}

/* A counter that has fallen has begun anew. */
static double gain(const struct period *period, const char *name, json_t *labels)
{
	double before = sample_value(find(period->before, name, labels));
	double now = sample_value(find(period->now, name, labels));

	return now >= before ? now - before : now;
}

static json_t *rate(const struct period *period, const char *name, json_t *labels)
{
	return period->before != NULL && period->now != NULL
		       ? json_real(gain(period, name, labels) / period->seconds)
		       : json_null();
}

static json_t *mean(const struct period *period, const char *sum, const char *number)
{
	double events = period->before != NULL ? gain(period, number, NULL) : 0;

	return events > 0 ? json_real(gain(period, sum, NULL) / events) : json_null();
}

static const char *state_of(uint32_t flags)
{
	return flags & CTDB_NODE_STOPPED	? "STOPPED"
	       : flags & CTDB_NODE_BANNED	? "BANNED"
	       : flags & CTDB_NODE_DISCONNECTED ? "DISCONNECTED"
	       : flags & CTDB_NODE_UNHEALTHY	? "UNHEALTHY"
	       : flags & CTDB_NODE_DISABLED	? "DISABLED"
						: "OK";
}

static json_t *node_row(const struct ctdb_node *node, const struct period *period)
{
	json_auto_t *here = json_pack("{s:s}", "hosted", "here");
	json_auto_t *messages = json_pack("{s:s}", "kind", "message");

	return json_pack("{s:o, s:s, s:s, s:b, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "pnn",
			 json_of_pnn(node->pnn), "address", address_host(&node->address).text,
			 "state", state_of(node->flags), "answered", period->now != NULL,
			 "lease_margin_s", gauge(period, "lease_margin_seconds", NULL), "clients",
			 count(period, "clients", NULL), "addresses",
			 count(period, "public_addresses", here), "calls_per_s",
			 rate(period, "call_seconds_count", NULL), "call_s",
			 mean(period, "call_seconds_sum", "call_seconds_count"), "commits_per_s",
			 rate(period, "commit_seconds_count", NULL), "messages_per_s",
			 rate(period, "client_requests_total", messages), "lock_waits",
			 count(period, "lock_waits", NULL));
}

static json_t *with_links(json_t *rows, const struct period *period)
{
	const json_t *sample;

	for (size_t i = 0; (sample = samples_next(period->now, "link_state", &i)) != NULL;) {
		json_auto_t *path = NULL;

		if (sample_value(sample) == 0) {
			continue;
		}
		path = json_copy(json_object_get(sample, "labels"));
		json_object_del(path, "state");
		rows = with_item(
			rows,
			json_pack("{s:I, s:s, s:s, s:s, s:o, s:o, s:o}", "pnn",
				  (json_int_t)strtol(sample_label(sample, "peer"), NULL, 10),
				  "kind", sample_label(sample, "kind"), "local",
				  sample_label(sample, "local"), "state",
				  sample_label(sample, "state"), "round_trip_s",
				  gauge(period, "link_round_trip_seconds", path), "sent_per_s",
				  rate(period, "link_sent_bytes_total", path), "received_per_s",
				  rate(period, "link_received_bytes_total", path)));
	}
	return rows;
}

static double heat_of(const json_t *row)
{
	return json_number_value(json_object_get(row, "calls_per_s"));
}

/* Of a key that has pushed another off the list, it is not known how much it has gained. */
static bool has_displaced(const json_t *before, const json_t *key)
{
	const json_t *sample;
	unsigned listed = 0;

	for (size_t i = 0; (sample = samples_next(before, HOT_KEYS, &i)) != NULL;) {
		listed += strcmp(sample_label(sample, "database"), sample_label(key, "database")) ==
			  0;
	}
	return listed == CTDB_HOT_KEYS &&
	       find(before, HOT_KEYS, json_object_get(key, "labels")) == NULL;
}

/* Keeps the hottest first, and leaves out those that have had no call. */
static json_t *with_hot_keys(json_t *rows, uint32_t pnn, const struct period *period)
{
	const json_t *sample;

	for (size_t i = 0; (sample = samples_next(period->now, HOT_KEYS, &i)) != NULL;) {
		json_auto_t *row = json_pack(
			"{s:o, s:s, s:s, s:o}", "pnn", json_of_pnn(pnn), "database",
			sample_label(sample, "database"), "key", sample_label(sample, "key"),
			"calls_per_s", rate(period, HOT_KEYS, json_object_get(sample, "labels")));
		size_t place = 0;

		while (place < json_array_size(rows) &&
		       heat_of(json_array_get(rows, place)) >= heat_of(row)) {
			place++;
		}
		if (heat_of(row) > 0 && !has_displaced(period->before, sample)) {
			json_array_insert(rows, place, row);
		}
	}
	return rows;
}

static struct period period_of(const struct survey *before, const struct survey *now, uint32_t pnn)
{
	return before == NULL ? (struct period){ .now = now->samples[pnn] }
			      : (struct period){ before->samples[pnn], now->samples[pnn],
						 (double)(now->taken_ns - before->taken_ns) / 1e9 };
}

json_t *frame_new(const struct survey *before, const struct survey *now)
{
	const struct period own = period_of(before, now, now->asked);
	json_t *nodes = json_array(), *hot_keys = json_array();

	for (uint32_t pnn = 0; pnn < now->map->count; pnn++) {
		const struct period period = period_of(before, now, pnn);

		if (nodes_has(now->map, pnn)) {
			nodes = with_item(nodes, node_row(&now->map->nodes[pnn], &period));
			hot_keys = with_hot_keys(hot_keys, pnn, &period);
		}
	}
	return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o}", "pnn", json_of_pnn(now->asked),
			 "generation", count(&own, "view_generation", NULL), "leader",
			 count(&own, "view_leader", NULL), "nodes", nodes, "links",
			 with_links(json_array(), &own), "hot_keys", hot_keys);
}

/* The metrics of the clients, and the control that gives those of all parts. */
#include "server/clients/controls.h"

static void labelled(struct metrics *m, const char *label, const char *text, double value)
{
	metrics_label(m, label, "%s", text);
	metrics_value(m, value);
}

static void measure_clients(const struct service *service, struct metrics *m)
{
	const struct ctdb_statistics *counters = service->node.counters;
	const struct budget *budget = &service->budget;

	metrics_single(m, "clients", "Connections to the socket.", counters->num_clients);
	metrics_single(m, "clients_limit", "The most that are allowed.", budget->limits->clients);
	metrics_family(m, "client_queue_bytes", "What the daemon holds for its clients.");
	labelled(m, "queue", "output", (double)budget->queued);
	labelled(m, "queue", "stalled", (double)budget->queued_for_stalled);
	labelled(m, "queue", "input", (double)budget->input);
	labelled(m, "queue", "requests", (double)budget->pending);
	metrics_family(m, "client_requests_total", "Packets from clients.");
	labelled(m, "kind", "call", counters->client.req_call);
	labelled(m, "kind", "message", counters->client.req_message);
	labelled(m, "kind", "control", counters->client.req_control);
	labelled(m, "kind", "tunnel", counters->client.req_tunnel);
	metrics_single(m, "control_timeouts_total",
		       "Controls that another node did not answer in time.",
		       counters->timeouts.control);
}

struct bytes metrics_report(TALLOC_CTX *mem_ctx, const struct service *service)
{
	const struct clients_settings *node = &service->node;
	struct metrics *m = metrics_new(NULL);

	if (m == NULL) {
		return bytes_of(NULL, 0);
	}
	metrics_family(m, "info", "The release, and this node's number.");
	metrics_label(m, "version", "%s", FERRY_VERSION);
	metrics_label(m, "pnn", "%u", service->pnn);
	metrics_value(m, 1);
	members_measure(node->members, m);
	links_measure(node->links, m);
	databases_measure(node->databases, m);
	failover_measure(node->failover, m);
	measure_clients(service, m);
	return metrics_finish(mem_ctx, m);
}

int32_t control_get_metrics(struct control_call *call)
{
	return control_output_owned(call, metrics_report(NULL, call->service));
}

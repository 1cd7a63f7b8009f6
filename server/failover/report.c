/* How this node fares: in words, and as metrics. */
#include "server/failover/failover.h"

#include "common/protocol.h"
#include "server/failover/addresses/notice.h"
#include "server/failover/addresses/pool.h"
#include "server/failover/events/events.h"
#include "server/failover/health.h"
#include "server/failover/strikes.h"

struct error failover_reason(const struct failover *f)
{
	const char *detail = strikes_ban_reason(f->strikes);
	struct error absence = { "" }, reason;

	if (!members_explain(f->node.members, f->pnn, &absence)) {
		error_format(&reason, "%s", health_reason(f->health));
		return reason;
	}
	databases_add_progress(f->node.databases, &absence);
	if (detail[0] == '\0') {
		return absence;
	}
	error_format(&reason, "%s (%s)", absence.text, detail);
	return reason;
}

bool failover_is_ok(const struct failover *f, struct error *reason)
{
	const uint32_t flags = members_node_map(f->node.members)->nodes[f->pnn].flags;

	*reason = failover_reason(f);
	if (flags != 0 && reason->text[0] == '\0') {
		error_format(reason, "%s",
			     flags & CTDB_NODE_DISABLED ? "it is disabled; `ctdb enable` ends that"
							: "its state is changing");
	}
	return flags == 0;
}

enum whereabouts {
	HERE,
	ELSEWHERE,
	NOWHERE,
	UNKNOWN,
	PLACES
};

static enum whereabouts whereabouts_of(const struct failover *f, const struct public_ip *ip)
{
	if (ip->state == IP_HOSTED) {
		return HERE;
	}
	if (members_leader(f->node.members) == CTDB_UNKNOWN_PNN) {
		return UNKNOWN;
	}
	return ip->host != NO_NODE && ip->host != f->pnn ? ELSEWHERE : NOWHERE;
}

static void measure_addresses(const struct failover *f, struct metrics *m)
{
	static const char *const places[PLACES] = { "here", "elsewhere", "nowhere", "unknown" };
	size_t counts[PLACES] = { 0 };

	for (size_t i = 0; i < pool_count(f->pool); i++) {
		counts[whereabouts_of(f, pool_at(f->pool, i))]++;
	}
	metrics_family(m, "public_addresses",
		       "Those that this node lists, by where they are hosted.");
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		metrics_label(m, "hosted", "%s", places[i]);
		metrics_value(m, (double)counts[i]);
	}
	metrics_family(m, "interface_up", "1 if a public interface has a link.");
	list_for_each(link, pool_ifaces(f->pool)) {
		const struct iface *iface = list_entry(link, struct iface, link);

		metrics_label(m, "interface", "%s", iface->name.text);
		metrics_value(m, iface->link_up);
	}
}

void failover_measure(const struct failover *f, struct metrics *m)
{
	struct error ignored;

	metrics_single(m, "ok", "1 while this node has no flag.", failover_is_ok(f, &ignored));
	measure_addresses(f, m);
	events_measure(f->events, m);
}

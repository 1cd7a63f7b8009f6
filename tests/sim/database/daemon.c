/* Follows epochs.c and trouble.c in server/database, which cannot run without sockets and files. */
#include "tests/sim/database/database.h"

#include <inttypes.h>

#include "server/database/records/note.h"

#define CHORE_STEP_MS 5
#define HAND_OVER_LIMIT_MS 2500
#define SLOW_SWEEP_MS 200
#define TROUBLE_PAUSE_MS 500
#define EXCLUSION_TIMEOUTS 3

static struct daemon *daemon_of(const struct world *w, const struct node *node)
{
	return w->databases->daemons[node->pnn];
}

static void tend_soon(struct daemon *d)
{
	alarm_set(d->tend_alarm, 0);
}

static uint64_t now_ns(void *arg)
{
	const struct daemon *d = arg;

	return local_ms(d->w, d->node) * MS_IN_NS;
}

static void wake(void *arg, uint64_t at_ns)
{
	struct daemon *d = arg;

	alarm_set(d->tick_alarm, howmany(MAX(at_ns, now_ns(d)) - now_ns(d), MS_IN_NS));
}

static void on_tick(void *arg)
{
	records_tick(((struct daemon *)arg)->records);
}

static void send_note(void *arg, uint32_t pnn, const struct iovec *iov, int count)
{
	sessions_send(arg, pnn, TO_RECORDS, iov, count);
}

static bool is_congested(void *arg)
{
	const struct daemon *d = arg;
	struct world *w = d->w;

	return (w->now_ms < d->congested_until_ms && !w->databases->resting) ||
	       roll(w, 100) < w->databases->busy_percent;
}

static void send_memo(void *arg, uint32_t pnn, struct bytes head, const struct blob *records)
{
	const struct iovec iov[] = { iov_of(head.data, head.size),
				     iov_of(blob_bytes(records).data, blob_bytes(records).size) };

	sessions_send(arg, pnn, TO_COMMITS, iov, ARRAY_SIZE(iov));
}

static void order(void *arg, const struct copy_order *copy_order)
{
	clerk_order(((struct daemon *)arg)->clerk, copy_order);
}

void daemon_replace_view(struct daemon *d)
{
	machine_replace_view(d->node->machine);
	tend_soon(d);
}

static void replace_view(void *arg)
{
	daemon_replace_view(arg);
}

static void on_trouble(void *arg, const char *reason)
{
	struct daemon *d = arg;

	if (d->retry_by_ms != 0) {
		return;
	}
	trace(d->w, "node %u is in trouble: %s", d->node->pnn, reason);
	d->retry_by_ms = d->w->now_ms + (uint64_t)EXCLUSION_TIMEOUTS * d->w->timeout_ms;
	machine_set_data_trouble(d->node->machine, true);
	alarm_set(d->trouble_alarm, TROUBLE_PAUSE_MS);
	tend_soon(d);
}

static void on_trouble_over(void *arg)
{
	struct daemon *d = arg;

	if (d->node->has_clients && d->w->now_ms < d->retry_by_ms) {
		alarm_set(d->trouble_alarm, TROUBLE_PAUSE_MS);
		return;
	}
	d->retry_by_ms = 0;
	machine_set_data_trouble(d->node->machine, false);
	replace_view(d);
}

void daemon_receive(struct daemon *d, uint32_t from, enum addressee addressee, struct bytes message)
{
	int ret = addressee == TO_RECORDS ? records_receive(d->records, from, message)
					  : commits_receive(d->commits, from, message);

	if (ret != 0 || (d->is_old && addressee == TO_RECORDS && message.data[0] >= NOTE_BORROW)) {
		fail(d->w, "node %u can make no sense of message %d from node %u to its %s",
		     d->node->pnn, message.data[0], from,
		     addressee == TO_RECORDS ? "records" : "commits");
	}
}

void daemon_reported(struct daemon *d, const struct copy_report *report)
{
	commits_reported(d->commits, report);
	if (d->caught_up != d->roster.epoch) {
		tend_soon(d);
	}
}

static void on_clients_killed(void *arg)
{
	struct daemon *d = arg;

	TALLOC_FREE(d->tenants);
}

static bool empty_shelf(struct daemon *d)
{
	records_leave(d->records);
	if (shelf_empty(d->shelf)) {
		return true;
	}
	alarm_set(d->tend_alarm, CHORE_STEP_MS);
	return false;
}

static void go_on_excluding(struct daemon *d)
{
	if (d->exclusion == HANDING_OVER) {
		if (records_have_been_handed_over(d->records)) {
			history_handed_over(d, d->heirs);
		} else if (d->w->now_ms < d->hand_over_ends_ms) {
			alarm_set(d->tend_alarm, CHORE_STEP_MS);
			return;
		}
		d->exclusion = EMPTYING;
	}
	if (empty_shelf(d)) {
		d->exclusion = NOT_EXCLUDING;
		machine_excluded(d->node->machine);
	}
}

void databases_clients_are_gone(struct world *w, struct node *node)
{
	struct daemon *d = daemon_of(w, node);

	TALLOC_FREE(d->tenants);
	d->heirs = machine_heirs(node->machine);
	d->exclusion = nodeset_is_empty(d->heirs) ? EMPTYING : HANDING_OVER;
	d->hand_over_ends_ms = w->now_ms + HAND_OVER_LIMIT_MS;
	records_hand_over(d->records, d->heirs);
	tend_soon(d);
}

static struct nodeset lenders_among(const struct world *w, struct nodeset nodes)
{
	nodeset_for_each(pnn, nodes) {
		nodeset_put(&nodes, pnn, !w->databases->daemons[pnn]->is_old);
	}
	return nodes;
}

static struct roster roster_of(const struct view *view, const struct daemon *d)
{
	return (struct roster){
		.epoch = view->epoch,
		.cluster = view->cluster,
		.members = view->members,
		.current = view->current,
		.active = view->active,
		.homes = nodeset_is_empty(view->lmasters) ? view->active : view->lmasters,
		.survivors = view->survivors,
		.lenders = lenders_among(d->w, view->members),
		.listed = d->node->listed,
		.leader = epoch_leader(view->epoch),
	};
}

static void begin_epoch(struct daemon *d, const struct view *view)
{
	uint32_t pnn = d->node->pnn;

	if (!nodeset_has(view->survivors, pnn) && !empty_shelf(d)) {
		return;
	}
	trace(d->w, "node %u begins epoch %" PRIx64, pnn, view->epoch);
	d->roster = roster_of(view, d);
	if (nodeset_has(view->active, pnn)) {
		d->filled_since = d->filled_since != 0 ? d->filled_since : view->epoch;
	}
	/* As with a large file, read-only copies then outlast the view for a while. */
	if (d->w->databases->lends && roll(d->w, 3) == 0) {
		d->congested_until_ms = d->w->now_ms + roll(d->w, SLOW_SWEEP_MS);
	}
	history_epoch_begins(d);
	if (nodeset_has(view->active, pnn)) {
		records_begin(d->records, &d->roster);
	}
	commits_begin(d->commits, &d->roster);
	sessions_release_early(d);
	clients_stir(d->w);
}

static void tend(void *arg)
{
	struct daemon *d = arg;
	struct machine *machine = d->node->machine;

	if (d->exclusion >= HANDING_OVER) {
		go_on_excluding(d);
	}
	if (d->exclusion == NOT_EXCLUDING && machine_view(machine)->epoch != d->roster.epoch) {
		begin_epoch(d, machine_view(machine));
	}
	if (commits_have_caught_up(d->commits)) {
		d->caught_up = d->roster.epoch;
		machine_caught_up(machine, d->caught_up);
	}
	node_step(d->w, d->node);
}

static void kill_clients_in_time(struct daemon *d)
{
	alarm_set(d->kill_alarm, MAX(d->node->clients_killed_ms, d->w->now_ms) - d->w->now_ms);
}

void databases_follow(struct world *w, struct node *node, const struct effects *effects)
{
	struct daemon *d = daemon_of(w, node);
	uint64_t flags = machine_status(node->machine)->flags;

	if (effects->exclude) {
		d->exclusion = FENCING;
		kill_clients_in_time(d);
	}
	if (machine_view(node->machine)->epoch != d->seen_epoch) {
		d->seen_epoch = machine_view(node->machine)->epoch;
		commits_begin(d->commits, NULL);
		tend_soon(d);
	}
	records_set_serving(d->records, (flags & STATUS_TENANT) && (flags & STATUS_LEASED));
	if (effects->lease_until_ms == 0) {
		return;
	}
	if (d->tenants == NULL) {
		clients_let_in(d);
		lineage_check_copy(d);
	}
	clients_resume(d);
	for (uint32_t key = 0; key < w->databases->key_count; key++) {
		history_check_owners(w, key);
	}
}

static int daemon_destructor(struct daemon *d)
{
	TALLOC_FREE(d->tenants);
	return 0;
}

void databases_start(struct world *w, struct node *node)
{
	static const struct records_io records_io = { now_ns, wake, send_note, is_congested,
						      on_trouble };
	static const struct commits_io commits_io = { send_memo, order, replace_view, on_trouble };
	struct daemon *d = talloc(w->databases, struct daemon);

	talloc_free(daemon_of(w, node));
	w->databases->daemons[node->pnn] = d;
	*d = (struct daemon){
		.w = w,
		.node = node,
		.tend_alarm = alarm_new(d, w, node, tend, d),
		.tick_alarm = alarm_new(d, w, node, on_tick, d),
		.trouble_alarm = alarm_new(d, w, node, on_trouble_over, d),
		.kill_alarm = alarm_new(d, w, NULL, on_clients_killed, d),
	};
	talloc_set_destructor(d, daemon_destructor);
	list_init(&d->clients);
	list_init(&d->early);
	d->shelf = shelf_new(d, roll(w, 6) ? w->databases->chain_count : 1 + roll(w, 5));
	d->clerk = clerk_start(d);
	d->records = records_new(d, &(struct records_settings){ node->pnn, d->shelf, &records_io, d,
								&d->counters, &d->db_counters,
								&d->lock_times });
	d->is_old = w->databases->has_old_nodes && roll(w, 5) == 0;
	if (w->databases->lends && !d->is_old && roll(w, 10) > 0) {
		records_allow_loans(d->records);
	}
	d->commits = commits_new(d, node->pnn, &commits_io, d);
	commits_open(d->commits);
}

void databases_crash(struct world *w, struct node *node, bool guard_survives)
{
	struct daemon *d = daemon_of(w, node);

	TALLOC_FREE(d->clerk);
	kill_clients_in_time(d);
	history_shelf_lost(d);
	sessions_end_all(d);
	if (!guard_survives) {
		disk_lose_power(w, w->databases->disks[node->pnn]);
	}
}

void daemon_lose_session(struct daemon *d, uint32_t pnn)
{
	if (nodeset_has(machine_view(d->node->machine)->members, pnn)) {
		replace_view(d);
	}
}

/* Clients work in bursts, and most of all when something has just happened. */
#include "tests/sim/database/database.h"

#define LOCKERS_PER_NODE 2

static void take_own_step(void *arg)
{
	struct client *client = arg;

	client->paused = !node_runs_clients(client->d->w, client->d->node);
	if (!client->paused) {
		client->next(client);
	}
}

static void take_daemon_step(void *arg)
{
	struct client *client = arg;

	client->next(client);
}

void client_then(struct client *client, uint64_t delay_ms, client_step_fn *step)
{
	client->next = step;
	alarm_set(client->own_alarm, delay_ms);
}

void client_ask(struct client *client, client_step_fn *step)
{
	client->next = step;
	alarm_set(client->daemon_alarm, roll(client->d->w, 4) == 0);
}

static void begin_task(struct client *client)
{
	if (!client->d->w->databases->resting) {
		client->idle = false;
		(client->writes_files ? writer_begin : locker_begin)(client);
	}
}

void client_finish(struct client *client)
{
	struct world *w = client->d->w;
	bool goes_on = roll(w, 100) < (client->writes_files ? 55 : 88);

	talloc_free_children(client->request);
	client->idle = true;
	client_then(client, goes_on ? roll(w, 4) : roll(w, 4 * w->timeout_ms), begin_task);
}

static int client_destructor(struct client *client)
{
	struct databases *all = client->d->w->databases;

	if (client->holds_chain) {
		shelf_unlock_for_client(client->d->shelf, client->key);
	}
	if (all->transaction_holder == client) {
		all->transaction_holder = NULL;
	}
	list_remove(&client->link);
	return 0;
}

struct client *client_new(struct daemon *d)
{
	struct client *client = talloc_zero(d->tenants, struct client);

	client->d = d;
	client->own_alarm = alarm_new(client, d->w, NULL, take_own_step, client);
	client->daemon_alarm = alarm_new(client, d->w, d->node, take_daemon_step, client);
	client->request = talloc_new(client);
	list_append(&d->clients, &client->link);
	talloc_set_destructor(client, client_destructor);
	return client;
}

void clients_let_in(struct daemon *d)
{
	d->tenants = talloc_new(d);
	for (unsigned i = 0; i <= LOCKERS_PER_NODE; i++) {
		struct client *client = client_new(d);

		client->writes_files = i == 0;
		client_finish(client);
	}
}

void clients_resume(struct daemon *d)
{
	list_for_each(link, &d->clients) {
		struct client *client = list_entry(link, struct client, link);

		if (client->paused) {
			client->paused = false;
			alarm_set(client->own_alarm, 0);
		}
	}
}

void clients_stir(struct world *w)
{
	for (uint32_t pnn = 0; pnn < w->count; pnn++) {
		if (!node_runs_clients(w, &w->nodes[pnn])) {
			continue;
		}
		list_for_each(link, &w->databases->daemons[pnn]->clients) {
			struct client *client = list_entry(link, struct client, link);

			if (client->idle && roll(w, 3) == 0) {
				alarm_set(client->own_alarm, roll(w, 10));
			}
		}
	}
}

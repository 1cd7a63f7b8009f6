/* ctdbd: reads the configuration, wires the parts together and runs the event loop. */
#include <errno.h>
#include <popt.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/setup.h"
#include "server/clients/clients.h"
#include "server/database/clerk/clerk.h"
#include "server/failover/life.h"
#include "server/membership/child.h"
#include "server/service/http.h"
#include "server/service/process.h"
#include "server/service/spin.h"
#include "server/service/systemd.h"

/* The longest that a shutdown waits for the other nodes to take over. */
#define SETTLE_MS 6000
#define SETTLE_STEP_MS 2

struct daemon {
	int interactive, foreground; /* popt sets ints. */
	int ready_fd;		     /* -1 unless the process that has started us waits. */
	struct paths *paths;
	struct config *config;
	struct node_list *nodes;
	struct tunables tunables;
	struct ctdb_statistics counters;

	struct tevent_context *ev;
	struct timers *timers;
	struct poller *poller;
	struct spin *spin;
	struct pid_file *pid_file;
	struct keyring *keyring;
	struct links *links;
	struct members *members;
	struct databases *databases;
	struct failover *failover;
	struct clients *clients;
	struct http *http;
	struct systemd *systemd;

	struct timer *settling;
	uint64_t settle_by_ms;
	bool done;
	struct error fatal;
};

static bool parse_options(struct daemon *d, int argc, const char **argv)
{
	const struct poptOption options[] = {
		{ "foreground", 'f', POPT_ARG_NONE, &d->foreground, 0,
		  "stay in the foreground, as under a service manager", NULL },
		{ "interactive", 'i', POPT_ARG_NONE, &d->interactive, 0,
		  "the same, and log to standard error", NULL },
		POPT_AUTOHELP POPT_TABLEEND,
	};
	int ret;
	poptContext popt = poptGetContext(NULL, argc, argv, options, 0);
	bool valid = (ret = poptGetNextOpt(popt)) == -1 && poptPeekArg(popt) == NULL;

	if (!valid) {
		fprintf(stderr, "ctdbd: %s: %s\n",
			ret != -1 ? poptBadOption(popt, 0) : poptPeekArg(popt),
			ret != -1 ? poptStrerror(ret) : "unexpected argument");
		poptPrintUsage(popt, stderr, 0);
	}
	poptFreeContext(popt);
	return valid;
}

static int read_files(struct daemon *d, struct error *error)
{
	struct findings findings = { 0 };
	int ret = paths_find(d, &d->paths, error);
	const struct setup *setup = ret == 0 ? setup_read(d, d->paths, &findings) : NULL;

	if (setup != NULL) {
		d->config = setup->config;
		d->nodes = setup->nodes;
		d->tunables = setup->tunables;
		log_set_level(d->config->log_level);
		if (!d->interactive && !setup->config_has_errors) {
			ret = log_open(d->config->log_location, error);
		}
		findings_log_warnings(&findings);
	}
	return findings_settle(&findings, error) != 0 ? EINVAL : ret;
}

static bool follows_stdin(const struct daemon *d)
{
	return d->paths->test_mode && process_stdin_is_pipe();
}

static void serve(void *arg)
{
	struct daemon *d = arg;

	clients_open(d->clients);
	if (d->ready_fd >= 0) {
		process_ready(d->ready_fd, follows_stdin(d));
		d->ready_fd = -1;
	}
}

static void on_initialised(void *arg)
{
	struct daemon *d = arg;

	serve(d);
	systemd_ready(d->systemd);
}

static void on_settling(void *arg)
{
	struct daemon *d = arg;

	d->done |= (links_settle(d->links) && members_has_left(d->members)) ||
		   clock_now_ms() >= d->settle_by_ms;
	timer_start(d->settling, SETTLE_STEP_MS);
}

static void leave(void *arg)
{
	struct daemon *d = arg;

	members_wish(d->members, STATUS_LEAVING, true);
	d->settle_by_ms = clock_now_ms() + SETTLE_MS;
	timer_start(d->settling, SETTLE_STEP_MS);
}

static void shut_down(void *arg, const char *reason)
{
	struct daemon *d = arg;

	if (life_state(d->failover->life) != CTDB_RUNSTATE_SHUTDOWN) {
		log_notice("Shutting down: %s", reason);
		systemd_stopping(d->systemd);
		serve(d); /* The scripts may call the daemon. */
		life_end(d->failover->life);
	}
}

static void give_up(void *arg, const char *reason)
{
	struct daemon *d = arg;

	error_format(&d->fatal, "%s", reason);
	d->done = true;
}

static void tell_clients(void *arg, uint64_t srvid, struct bytes data)
{
	clients_tell(((struct daemon *)arg)->clients, srvid, data);
}

static int prepare_process(struct daemon *d, struct error *error)
{
	int ret;

	d->ev = tevent_context_init(d);
	d->timers = d->ev != NULL ? timers_new(d, d->ev) : NULL;
	d->settling = d->timers != NULL ? timer_new(d, d->timers, on_settling, d) : NULL;
	if (d->settling == NULL || (d->poller = poller_new(d, d->ev)) == NULL ||
	    (d->spin = spin_new(d, d->ev)) == NULL) {
		return error_system(error, "cannot make the event loop");
	}
	if (mkdir(d->paths->run, 0755) != 0 && errno != EEXIST) {
		return error_system(error, "cannot create %s", d->paths->run);
	}
	ret = process_watch_signals(d, d->ev, shut_down, d, error);
	if (ret == 0 && follows_stdin(d)) {
		ret = process_watch_stdin(d, d->ev, shut_down, d, error);
	}
	process_tune(d->config->realtime_scheduling && !d->paths->test_mode);
	return ret != 0 ? ret : pid_file_new(d, d->paths->pid_file, &d->pid_file, error);
}

static int load_keys(struct daemon *d, struct error *error)
{
	int ret;

	d->keyring = keyring_new(d);
	ret = d->keyring != NULL ? keyring_load(d->keyring, d->config->key_file, false, error)
				 : error_no_memory(error);
	if (ret == 0 && keyring_warning(d->keyring) != NULL) {
		log_warning("The links are unprotected: %s", keyring_warning(d->keyring));
	}
	return ret;
}

/* ctdb.conf is read again for this one setting, so that encryption begins without a restart. */
static int reload_keys(void *arg, bool force, struct error *error)
{
	struct daemon *d = arg;
	struct config *fresh;
	int ret = config_load(d, d->paths, &fresh, error);

	if (ret == 0 && (ret = keyring_load(d->keyring, fresh->key_file, force, error)) == 0) {
		talloc_free((void *)d->config->key_file);
		d->config->key_file = talloc_steal(d->config, fresh->key_file);
	}
	talloc_free(fresh);
	return ret;
}

static int start_links(struct daemon *d, struct error *error)
{
	const struct links_settings settings = {
		.timers = d->timers,
		.poller = d->poller,
		.nodes = d->nodes,
		.node_address = d->config->node_address,
		.kinds = d->config->links,
		.keyring = d->keyring,
		.failure_timeout_ms = d->config->failure_timeout_ms,
		.tunables = &d->tunables,
		.counters = &d->counters,
	};

	return links_new(d, &settings, &d->links, error);
}

static int start_members(struct daemon *d, struct error *error)
{
	const struct members_settings settings = {
		.timers = d->timers,
		.config = d->config,
		.run_directory = d->paths->run,
		.links = d->links,
		.counters = &d->counters,
		.give_up = give_up,
		.arg = d,
	};

	return members_new(d, &settings, &d->members, error);
}

static int start_databases(struct daemon *d, struct error *error)
{
	const struct databases_settings settings = {
		.timers = d->timers,
		.paths = d->paths,
		.config = d->config,
		.tunables = &d->tunables,
		.counters = &d->counters,
		.links = d->links,
		.members = d->members,
	};

	return databases_new(d, &settings, &d->databases, error);
}

static int start_failover(struct daemon *d, struct error *error)
{
	const struct failover_settings settings = {
		.timers = d->timers,
		.paths = d->paths,
		.config = d->config,
		.tunables = &d->tunables,
		.links = d->links,
		.members = d->members,
		.databases = d->databases,
		.initialised = on_initialised,
		.finished = leave,
		.give_up = give_up,
		.tell = tell_clients,
		.arg = d,
	};

	return failover_new(d, &settings, &d->failover, error);
}

static int start_clients(struct daemon *d, struct error *error)
{
	const struct clients_settings settings = {
		.timers = d->timers,
		.poller = d->poller,
		.config = d->config,
		.tunables = &d->tunables,
		.counters = &d->counters,
		.links = d->links,
		.members = d->members,
		.databases = d->databases,
		.failover = d->failover,
		.keyring = d->keyring,
		.reload_keys = reload_keys,
		.shut_down = shut_down,
		.arg = d,
	};

	return clients_new(d, d->paths->socket, &settings, &d->clients, error);
}

static int start_monitoring(struct daemon *d, struct error *error)
{
	const struct host *listener = d->config->http_listen;
	const struct http_settings settings = {
		.timers = d->timers,
		.address = listener != NULL ? &listener->address : NULL,
		.failover = d->failover,
		.clients = d->clients,
	};

	d->systemd = systemd_new(d->failover, d->timers, d->failover);
	if (d->systemd == NULL) {
		return error_no_memory(error);
	}
	return listener != NULL ? http_new(d, &settings, &d->http, error) : 0;
}

static int run(struct daemon *d, struct error *error)
{
	int ret = read_files(d, error);
	uint32_t pnn;

	d->ready_fd = -1;
	if (ret == 0 && !d->interactive && !d->foreground) {
		ret = process_detach(&d->ready_fd, error);
	}
	if (ret != 0 || (ret = prepare_process(d, error)) != 0 ||
	    (ret = load_keys(d, error)) != 0 || (ret = start_links(d, error)) != 0 ||
	    (ret = start_members(d, error)) != 0 || (ret = start_databases(d, error)) != 0 ||
	    (ret = start_failover(d, error)) != 0 || (ret = start_clients(d, error)) != 0 ||
	    (ret = start_monitoring(d, error)) != 0) {
		return ret;
	}
	pnn = links_self(d->links);
	log_notice("Ferry %s is node %u (%s), serving %s", FERRY_VERSION, pnn,
		   address_host_port(&links_nodes(d->links)->nodes[pnn].address).text,
		   d->paths->socket);
	while (!d->done) {
		if (tevent_loop_once(d->ev) != 0) {
			return error_system(error, "the event loop has failed");
		}
		spin_note(d->spin, &d->counters);
	}
	return d->fatal.text[0] != '\0' ? error_set(error, EIO, "%s", d->fatal.text) : 0;
}

int main(int argc, const char **argv)
{
	struct daemon *d;
	struct error error;
	int ret;

	if (child_main(argc, argv, &ret) || clerk_main(argc, argv, &ret)) {
		return ret;
	}
	d = talloc_zero(NULL, struct daemon);
	if (d == NULL || !parse_options(d, argc, argv)) {
		talloc_free(d);
		return 1;
	}
	ret = run(d, &error);
	if (ret != 0) {
		log_error("Cannot run: %s", error.text);
		if (!log_is_on_stderr()) {
			fprintf(stderr, "ctdbd: %s\n", error.text);
		}
	}
	/* Before the clients see their connections close, make way for the next daemon. */
	talloc_free(d->http);
	if (d->links != NULL) {
		links_close(d->links);
	}
	if (d->failover != NULL) {
		failover_close(d->failover);
	}
	if (d->members != NULL) {
		members_close(d->members);
	}
	talloc_free(d->pid_file);
	talloc_free(d->clients);
	talloc_free(d->failover);
	talloc_free(d->databases);
	talloc_free(d);
	return ret != 0;
}

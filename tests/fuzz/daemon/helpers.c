/* All that is asked of these succeeds at the next turn. The nodes have no cluster lock. */
#include <stdlib.h>

#include "server/membership/child.h"
#include "server/membership/guard/guard.h"
#include "server/membership/keeper/keeper.h"
#include "server/membership/store.h"
#include "server/service/process.h"
#include "server/service/spin.h"
#include "tests/fuzz/daemon/standins.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

struct guard {
	struct guard_settings settings;
};

struct admission {
	guard_admitted_fn fn;
	void *arg;
};

struct store {
	struct timer *saving;
	store_saved_fn fn;
	void *arg;
};

int guard_new(TALLOC_CTX *mem_ctx, const struct guard_settings *settings, struct guard **guard,
	      struct error *error)
{
	*guard = talloc(mem_ctx, struct guard);
	(*guard)->settings = *settings;
	return 0;
}

const uint8_t *guard_hash(const struct guard *guard)
{
	static const uint8_t hash[GUARD_HASH_SIZE];

	return hash;
}

static void on_excluded(void *arg)
{
	const struct guard *guard = arg;

	guard->settings.handlers->excluded(guard->settings.arg, 0);
}

void guard_exclude(struct guard *guard)
{
	timer_start(timer_new(guard, NULL, on_excluded, guard), 0);
}

static void on_admitted(void *arg)
{
	const struct admission admission = *(struct admission *)arg;

	talloc_free(arg);
	admission.fn(admission.arg, 0);
}

int guard_admit(struct guard *guard, TALLOC_CTX *owner, int fd, pid_t pid, guard_admitted_fn fn,
		void *arg)
{
	struct admission *admission = talloc(owner, struct admission);

	*admission = (struct admission){ fn, arg };
	timer_start(timer_new(admission, NULL, on_admitted, admission), 0);
	return 0;
}

static void on_saved(void *arg)
{
	const struct store *store = arg;

	store->fn(store->arg, true);
}

int store_open(TALLOC_CTX *mem_ctx, struct tevent_context *ev, const char *directory, uint32_t pnn,
	       store_saved_fn fn, void *arg, struct store **store, struct record *record,
	       struct error *error)
{
	*store = talloc(mem_ctx, struct store);
	**store = (struct store){ timer_new(*store, NULL, on_saved, *store), fn, arg };
	*record = (struct record){ 0 };
	return 0;
}

static uint64_t saves;

uint64_t store_saves(void)
{
	return saves;
}

void store_save(struct store *store, const struct record *record)
{
	saves++;
	assert(!timer_is_running(store->saving));
	timer_start(store->saving, 0);
}

/* clang-format off */
void guard_set_peers(struct guard *guard, const struct ctdb_node_map *nodes) {}
void guard_lease(struct guard *guard, uint64_t until_ms) {}
void guard_release(struct guard *guard) {}
void guard_claim(struct guard *guard, const union address *address, bool claimed) {}
uint64_t guard_withdrawals(const struct guard *guard) { return 0; }
int guard_launch(struct guard *guard, pid_t group, int gate) { abort(); }
void guard_land(struct guard *guard) { abort(); }

int keeper_new(TALLOC_CTX *mem_ctx, const struct keeper_settings *settings, struct keeper **keeper,
	       struct error *error) { abort(); }
void keeper_take(struct keeper *keeper) { abort(); }
void keeper_check(struct keeper *keeper) { abort(); }
void keeper_write_note(struct keeper *keeper, struct bytes note) { abort(); }
void keeper_release(struct keeper *keeper) { abort(); }

bool child_main(int argc, const char *const *argv, int *status) { return false; }
struct spin *spin_new(TALLOC_CTX *mem_ctx, struct tevent_context *ev) { return talloc_new(ev); }
void spin_note(struct spin *spin, const struct ctdb_statistics *counters) {}

int process_detach(int *ready_fd, struct error *error) { abort(); }
void process_ready(int ready_fd, bool keep_stdin) { abort(); }
void process_tune(bool realtime) {}
bool process_stdin_is_pipe(void) { return false; }
int process_watch_stdin(TALLOC_CTX *mem_ctx, struct tevent_context *ev, process_end_fn end,
			void *arg, struct error *error) { abort(); }
int process_watch_signals(TALLOC_CTX *mem_ctx, struct tevent_context *ev, process_end_fn end,
			  void *arg, struct error *error) { return 0; }
int pid_file_new(TALLOC_CTX *mem_ctx, const char *path, struct pid_file **pid_file,
		 struct error *error) { return 0; }
/* clang-format on */

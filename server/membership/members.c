/* Carries out the machine's effects, and reports back to it. */
#include "server/membership/members_private.h"

#include <errno.h>

#include "common/clock.h"
#include "server/membership/envelope.h"

struct watcher {
	struct list link;
	members_changed_fn fn;
	void *arg;
};

static void order_lock(struct members *members, const struct effects *effects)
{
	struct envelope note;

	if (effects->release_lock) {
		log_info("Letting go of the cluster lock");
		keeper_release(members->keeper);
	}
	if (effects->lock_order == LOCK_TAKE) {
		keeper_take(members->keeper);
	} else if (effects->lock_order == LOCK_CHECK) {
		keeper_check(members->keeper);
	} else if (effects->lock_order == LOCK_WRITE_NOTE) {
		note = envelope_seal(ENVELOPE_NOTE, effects->note, sizeof(*effects->note));
		keeper_write_note(members->keeper, bytes_of(&note, sizeof(note)));
	}
}

static void step(void *arg)
{
	struct members *members = arg;
	uint64_t now_ms = clock_now_ms();
	struct effects effects;
	bool new_view;

	measures_note_lease(members, now_ms);
	machine_step(members->machine, now_ms, &effects);
	timer_start(members->wake, effects.wake_ms - now_ms);
	if (effects.exclude) {
		guard_exclude(members->guard);
	}
	if (effects.lease_until_ms != 0) {
		guard_lease(members->guard, effects.lease_until_ms);
	}
	if (effects.lease_until_ms != 0 && timer_is_running(members->release)) {
		tenancy_release(members);
	}
	if (effects.save != NULL) {
		store_save(members->store, effects.save);
	}
	order_lock(members, &effects);
	contacts_send(members, effects.send);

	new_view = picture_update(members);
	contacts_tend(members, now_ms);
	list_for_each(link, &members->watchers) {
		const struct watcher *watcher = list_entry(link, struct watcher, link);

		watcher->fn(watcher->arg, new_view);
	}
}

static void on_soon(UNUSED struct tevent_context *ev, UNUSED struct tevent_immediate *immediate,
		    void *arg)
{
	struct members *members = arg;

	members->scheduled = false;
	step(members);
}

void members_step_soon(struct members *members)
{
	if (members->joining && !members->scheduled) {
		members->scheduled = true;
		tevent_schedule_immediate(members->soon, timers_events(members->settings.timers),
					  on_soon, members);
	}
}

static void on_saved(void *arg, bool success)
{
	struct members *members = arg;

	machine_saved(members->machine, clock_now_ms(), success);
	members_step_soon(members);
}

static void on_lock_answer(void *arg, enum keeper_result result, struct bytes bytes,
			   const char *reason)
{
	static const enum lock_result results[] = {
		[KEEPER_HELD] = LOCK_HELD,
		[KEEPER_BUSY] = LOCK_BUSY,
		[KEEPER_FAILED] = LOCK_FAILED,
	};
	struct members *members = arg;
	struct view note = { .epoch = 1 }; /* What a damaged one stands for. */
	struct error error;

	if (result == KEEPER_FAILED && strcmp(reason, members->lock_trouble.text) != 0) {
		log_error("The cluster lock has failed: %s", reason);
	}
	error_format(&members->lock_trouble, "%s", result == KEEPER_FAILED ? reason : "");
	if (bytes.size > 0 &&
	    envelope_open(bytes, ENVELOPE_NOTE, &note, sizeof(note), &error) != 0 &&
	    log_limit_allows(&members->bad_notes)) {
		log_error("Cannot use %s: %s", members->settings.config->lock_note, error.text);
	}
	machine_lock_answered(members->machine, clock_now_ms(), results[result],
			      bytes.size > 0 ? &note : NULL);
	members_step_soon(members);
}

static void on_paused(UNUSED void *arg, bool paused, unsigned process_count)
{
	if (paused) {
		log_warning("The lease has run out: %u client processes are paused", process_count);
	} else {
		log_notice("The lease is back: %u client processes go on", process_count);
	}
}

static void on_withdrawn(void *arg)
{
	members_step_soon(arg);
}

static void on_guard_lost(void *arg, const char *reason)
{
	struct members *members = arg;

	members->settings.give_up(members->settings.arg, reason);
}

static int start_children(struct members *members, struct error *error)
{
	static const struct guard_handlers handlers = {
		.paused = on_paused,
		.excluded = tenancy_on_excluded,
		.word = contacts_on_word,
		.lost = on_guard_lost,
		.withdrawn = on_withdrawn,
	};
	const struct members_settings *settings = &members->settings;
	const struct guard_settings guard = {
		.timers = settings->timers,
		.run_directory = settings->run_directory,
		.address = links_nodes(settings->links)->nodes[members->pnn].address,
		.handlers = &handlers,
		.arg = members,
	};
	const struct keeper_settings keeper = {
		.timers = settings->timers,
		.lock = settings->config->cluster_lock,
		.note_path = settings->config->lock_note,
		.patience_ms = settings->config->failure_timeout_ms,
		.answer = on_lock_answer,
		.arg = members,
	};
	int ret = guard_new(members, &guard, &members->guard, error);

	if (ret != 0 || keeper.lock == NULL) {
		return ret;
	}
	return keeper_new(members, &keeper, &members->keeper, error);
}

static int start_machine(struct members *members, struct error *error)
{
	const struct members_settings *settings = &members->settings;
	const struct config *config = settings->config;
	struct tevent_context *ev = timers_events(settings->timers);
	const struct machine_settings machine = {
		.pnn = members->pnn,
		.incarnation = links_incarnation(settings->links, members->pnn),
		.listed = nodeset_listed(links_nodes(settings->links)),
		.timeout_ms = config->failure_timeout_ms,
		.has_lock = config->cluster_lock != NULL,
		.has_note = config->lock_note != NULL,
	};
	struct record record;
	int ret = store_open(members, ev, config->state_directory, members->pnn, on_saved, members,
			     &members->store, &record, error);

	if (ret != 0) {
		return ret;
	}
	members->has_past = record.view.epoch != 0;
	members->machine = machine_new(members, &machine, &record, clock_now_ms());
	members->wake = timer_new(members, settings->timers, step, members);
	members->release = timer_new(members, settings->timers, tenancy_release, members);
	members->soon = tevent_create_immediate(members);
	if (members->machine == NULL || members->wake == NULL || members->release == NULL ||
	    members->soon == NULL || picture_start(members) != 0 || orders_start(members) != 0) {
		return error_no_memory(error);
	}
	return 0;
}

int members_new(TALLOC_CTX *mem_ctx, const struct members_settings *settings,
		struct members **members, struct error *error)
{
	struct members *m = talloc_zero(mem_ctx, struct members);
	int ret;

	if (m == NULL) {
		return error_no_memory(error);
	}
	m->settings = *settings;
	m->pnn = links_self(settings->links);
	list_init(&m->watchers);
	if ((ret = start_children(m, error)) != 0 || (ret = start_machine(m, error)) != 0 ||
	    (ret = contacts_start(m, error)) != 0) {
		talloc_free(m);
		return ret;
	}
	*members = m;
	return 0;
}

int members_join(struct members *members, struct error *error)
{
	members->joining = true;
	members_step_soon(members);
	return links_start(members->settings.links, error);
}

void members_close(struct members *members)
{
	TALLOC_FREE(members->keeper);
	TALLOC_FREE(members->guard);
	TALLOC_FREE(members->store);
}

static int watcher_destructor(struct watcher *watcher)
{
	list_remove(&watcher->link);
	return 0;
}

int members_watch(struct members *members, TALLOC_CTX *owner, members_changed_fn fn, void *arg)
{
	struct watcher *watcher = talloc(owner, struct watcher);

	if (watcher == NULL) {
		return ENOMEM;
	}
	*watcher = (struct watcher){ .fn = fn, .arg = arg };
	list_append(&members->watchers, &watcher->link);
	talloc_set_destructor(watcher, watcher_destructor);
	return 0;
}

struct guard *members_guard(struct members *members)
{
	return members->guard;
}

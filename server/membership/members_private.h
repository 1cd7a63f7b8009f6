/* Shared by the files that make up members.h. */
#pragma once

#include "common/list.h"
#include "common/log.h"
#include "server/membership/keeper/keeper.h"
#include "server/membership/machine/machine.h"
#include "server/membership/members.h"
#include "server/membership/store.h"

/* What the links know of another node. */
struct acquaintance {
	uint64_t incarnation;
	uint8_t guard_hash[GUARD_HASH_SIZE];
	uint64_t doubted_ms; /* When it was first missed, if no packet has come since. */
};

struct members {
	struct members_settings settings;
	uint32_t pnn;
	struct machine *machine;
	struct store *store;
	struct guard *guard;
	struct keeper *keeper;
	struct error lock_trouble;
	struct log_limit bad_notes;

	struct timer *wake;
	struct tevent_immediate *soon;
	bool joining, scheduled;

	struct list watchers;

	/* tenancy.c */
	bool has_past;
	struct timer *release;
	members_eviction_fn evict;
	void *evict_arg;
	struct error data_trouble;

	/* contacts.c */
	struct acquaintance others[MAX_NODES];
	struct nodeset reach, lost, held;

	/* picture.c */
	struct ctdb_node_map *node_map;
	struct ctdb_vnn_map *vnn_map;
	struct view shown;
	struct ctdb_uptime times;
	bool recovering;
	struct news *news;

	/* measures.c */
	struct histogram view_changes;
	struct low_margin {
		uint64_t minute, left_ms;
	} low_margins[2];

	/* orders.c */
	struct timer *ban;
	uint32_t ban_seconds;
};

/* members.c: has the machine stepped before the event loop next sleeps. */
void members_step_soon(struct members *members);

/* contacts.c */
int contacts_start(struct members *members, struct error *error);

/* Tells the links and the guard about a new nodes file. */
int contacts_introduce(struct members *members, struct error *error);
void contacts_send(struct members *members, struct nodeset receivers);
void contacts_tend(struct members *members, uint64_t now_ms);
void contacts_on_word(void *arg, const uint8_t hash[GUARD_HASH_SIZE]);

/* tenancy.c */
void tenancy_release(void *arg);
void tenancy_on_excluded(void *arg, unsigned killed_count);

/* picture.c */
int picture_start(struct members *members);
bool members_reaches(const struct members *members, uint32_t pnn);
uint32_t generation_of(const struct view *view);

/* Logs what has changed. Returns whether there is a new view. */
bool picture_update(struct members *members);

/* news.c. `at_rest`: this node is a member, all have caught up, and no change is in sight. */
struct news *news_new(struct members *members);
void news_of_view(struct news *news, const struct view *before, const struct view *view);
void news_update(struct news *news, bool at_rest);

/* measures.c: to be called before each step, as that may renew the lease. */
void measures_note_lease(struct members *members, uint64_t now_ms);

/* causes.c */
void causes_describe(const struct members *members, const struct view *before,
		     const struct view *view, struct nodeset restarted, struct error *causes);

/* orders.c */
int orders_start(struct members *members);

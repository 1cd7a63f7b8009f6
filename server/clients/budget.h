/*
 * The memory that all clients together may take up. A limit for each client is not enough, as
 * there may be thousands. outbox.c, intake.c and load.c each look after a part of it.
 */
#pragma once

#include "common/config.h"
#include "common/timer.h"
#include "server/clients/gate.h"

/* Most of Samba's packets are this small, and none of those waits for other clients' memory. */
#define SMALL_PACKET (4 * KIB)

/* How often the clients are looked over while a part of the budget is spent. */
#define BUDGET_REVIEW_MS 250

struct budget {
	const struct limits *limits;
	struct list clients;

	size_t queued;
	size_t queued_for_stalled;
	struct gate output; /* Closed while too much is queued. */
	struct timer *output_review;
	struct unread *unread;

	size_t input;
	struct list holders; /* Clients whose input buffer counts. */
	struct list hungry;  /* Clients that wait for an input buffer, in turn. */
	struct timer *input_review;

	size_t pending;
	struct gate requests; /* Closed while too much is pending. */

	size_t registered;
};

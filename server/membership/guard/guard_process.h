/* The guard itself, and what it and the daemon say to each other. */
#pragma once

#include "server/membership/child.h"

#define GUARD_NAME "ctdbd-guard"

/* The run directory. */
#define GUARD_ARG_COUNT 1

/* Orders are carried out in the order given. */
enum guard_order {
	GUARD_ORDER_ROUTE, /* data: a struct word_route */
	GUARD_ORDER_LEASE, /* number: its end */
	GUARD_ORDER_ADMIT, /* number: a serial; code: the pid; fd: its pidfd */
	GUARD_ORDER_EXCLUDE,
	GUARD_ORDER_RELEASE,
	GUARD_ORDER_PING,
	GUARD_ORDER_REVIEW, /* The daemon has stopped the processes itself. */
	GUARD_ORDER_LAUNCH, /* number: the withdrawals that the daemon knows of; fd: the gate */
};

/* The first report is one of the first two. */
enum guard_report {
	GUARD_REPORT_READY,    /* data: the hash; fd: the ledger */
	GUARD_REPORT_FAILED,   /* code: an errno; data: the cause */
	GUARD_REPORT_ADMITTED, /* number: the serial; code: 0 or an errno */
	GUARD_REPORT_PAUSED,   /* number: how many processes */
	GUARD_REPORT_RESUMED,  /* number: how many processes */
	GUARD_REPORT_EXCLUDED, /* number: how many were killed */
	GUARD_REPORT_PONG,
	GUARD_REPORT_WITHDRAWN, /* The ledger has the count. */
	GUARD_REPORT_TROUBLE,	/* data: why an address cannot be withdrawn */
};

int guard_process_run(const struct child_start *start);

/*
 * Views, and what nodes tell each other and their disks about them. These structures have no
 * padding and are their own form on the wire and on disk: changing one means a new version.
 */
#pragma once

#include "server/membership/machine/nodeset.h"

#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wpadded"

/* Who casts which votes. Each voter has one; those of `lent` are cast by `borrower`. */
struct electorate {
	struct nodeset voters;
	struct nodeset lent;
	uint32_t borrower;
	uint32_t tie_breaker; /* An exact half wins if it casts this voter's vote. */
};

struct view {
	uint64_t epoch;	  /* 0 for none. Its low byte is the leader's pnn, so no two share one. */
	uint64_t cluster; /* Random, from the founding. */
	struct nodeset members;
	struct nodeset active;	 /* Not stopped, banned or leaving: these serve clients. */
	struct nodeset lmasters; /* Of the active. */
	struct nodeset
		survivors; /* Active without a break since earlier views: their clients stay. */
	struct nodeset current; /* Held all persistent data when the view was formed. */
	struct electorate electorate;
	struct electorate previous; /* Counts as well, until the view is known to be committed. */
};

/* What a node keeps on disk. */
struct record {
	uint64_t cluster;  /* The cluster in which it has a vote; 0 until one has admitted it. */
	uint64_t promised; /* It accepts no view with a lower epoch. */
	uint64_t stamp;	   /* The last committed view in which it held all persistent data. */
	uint64_t lease_ms; /* The longest lease that it may have granted. */
	struct view view;  /* The last that it has accepted. */
};

enum status_flag {
	/* The operator's wishes. */
	STATUS_STOPPED = 1 << 0,
	STATUS_BANNED = 1 << 1,
	STATUS_DISABLED = 1 << 2,
	STATUS_LEAVING = 1 << 3,
	STATUS_NO_LEADER = 1 << 4,
	STATUS_NO_LMASTER = 1 << 5,

	/* What the event scripts say. Views do not depend on it. */
	STATUS_UNHEALTHY = 1 << 6,
	STATUS_FALTERING = 1 << 7, /* Other events than `monitor` have failed of late. */

	STATUS_TENANT = 1 << 8,	       /* Its clients have been let in, and not excluded since. */
	STATUS_LEASED = 1 << 9,	       /* It holds a lease. */
	STATUS_CLEAR = 1 << 10,	       /* No lease of its granting stands against `following`. */
	STATUS_FORCED = 1 << 11,       /* The operator has overridden the arbiter. */
	STATUS_DISK_TROUBLE = 1 << 12, /* It cannot write its record. */
	STATUS_HOLDER = 1 << 13,       /* It holds the cluster lock. */
	STATUS_LOCK_TROUBLE = 1 << 14, /* Its last attempt on the lock ended in an error. */
	STATUS_LOCK_SHARED = 1 << 15,  /* It held the lock while another node did. */
	STATUS_OUTGROWN = 1 << 16,     /* It could be in a larger group, but for the holder. */
	STATUS_FENCE_STUCK = 1 << 17,  /* Its clients do not end. */
	STATUS_DATABASES = 1 << 18,    /* Its release has databases. */
	STATUS_DATA_TROUBLE = 1 << 19, /* It cannot keep them. STATUS_DISK_TROUBLE is set too. */
	STATUS_UNPROVEN = 1 << 20,     /* It may have become current without having them. */
	STATUS_FAILOVER = 1 << 21,     /* Its release has public addresses. */
	STATUS_RECOVERY_ORDERED = 1 << 22, /* Its `replace` is the operator's wish. */
	STATUS_LOANS = 1 << 23,		   /* Its release has read-only copies of records. */

	STATUS_INACTIVE = STATUS_STOPPED | STATUS_BANNED | STATUS_LEAVING,
	STATUS_SICK = STATUS_DISK_TROUBLE | STATUS_LOCK_SHARED | STATUS_FENCE_STUCK,
};

struct proposal {
	struct view view; /* At first only the epoch, the members and, to found one, the cluster. */
	uint32_t founding; /* Promising this gives a node without a view its vote. */
	uint32_t ready;	   /* All have promised: the view is complete, and to be accepted. */
};

/* All that others need to know of a node. It shows only what is on disk already. */
struct status {
	struct record record;
	uint64_t flags;
	uint64_t following;    /* The proposal that it has promised and still follows. */
	uint64_t joined;       /* The last view that this incarnation has accepted. */
	uint64_t committed;    /* The last of its views that it knows to be committed. */
	uint64_t replace;      /* A view that it wants replaced. */
	struct nodeset listed; /* By its nodes file. */
	struct nodeset reach;  /* The nodes that it hears and is heard by, and itself. */
	struct proposal proposal;
};

/* Goes with each status, and is meant for one receiver. */
struct heartbeat {
	uint64_t incarnation;
	uint64_t sent_ms;	   /* On the sender's clock. */
	uint64_t echo_incarnation; /* These two are from the receiver's last heartbeat. */
	uint64_t echo_ms;
	uint32_t grant_ms; /* The receiver may count on the sender until echo_ms + this. */
	uint32_t bound_ms; /* From the holder of the cluster lock: what is left of its own lease. */
};

#pragma GCC diagnostic pop

static inline uint32_t epoch_leader(uint64_t epoch)
{
	return epoch % MAX_NODES;
}

/* An epoch of `leader`, `rounds` rounds above `floor`. */
static inline uint64_t epoch_after(uint64_t floor, uint64_t rounds, uint32_t leader)
{
	return (floor / MAX_NODES + rounds) * MAX_NODES + leader;
}

/* One vote each, and the lowest pnn breaks a tie. */
struct electorate electorate_of(struct nodeset voters);

/* The members of a view under the cluster lock, where the leader breaks a tie. */
struct electorate electorate_of_members(struct nodeset members, uint64_t epoch);

/* The voters whose votes `group` casts. */
struct nodeset electorate_votes(const struct electorate *electorate, struct nodeset group);

/* Any two groups for which this holds have a node in common. */
bool electorate_elects(const struct electorate *electorate, struct nodeset group);

/* Which copy of a database a view goes on with. Every member works out the same. */
#pragma once

#include "server/database/commits/copy.h"
#include "server/database/roster.h"

enum offer_flag {
	OFFER_SEES_EVERYBODY = 1, /* All nodes of its nodes file are members. */
	OFFER_MAKE_DO = 2,	  /* The operator accepts the best copy that is left. */
};

struct offer {
	struct copy_version version;
	uint32_t flags;
};

struct election {
	uint32_t winner; /* NO_NODE if each copy may lack commits: the database is unhealthy. */
	struct standing standing; /* For all; or without a winner, for the node that asks. */
};

/* `offers` is indexed by pnn, and has one for each member. */
struct election election_hold(const struct roster *roster, const struct offer *offers,
			      uint32_t self);

/* A view, as far as the databases are concerned. All its members work out the same one. */
#pragma once

#include "server/membership/machine/nodeset.h"

struct roster {
	uint64_t epoch;
	uint64_t cluster;
	struct nodeset members;	  /* Hold the persistent databases. */
	struct nodeset current;	  /* Of those: had all commits when the view was formed. */
	struct nodeset active;	  /* Of the members: hold volatile records. */
	struct nodeset homes;	  /* Of the active: know where the records are. */
	struct nodeset survivors; /* Of the active: have kept their records from earlier views. */
	struct nodeset lenders;	  /* Of the members: their release has read-only copies. */
	struct nodeset listed;	  /* By this node's nodes file, in the view or not. */
	uint32_t leader;	  /* Of the members: orders the commits. */
};

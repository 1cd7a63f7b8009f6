/* The output of GET_LINKS: u32 version, u32 the size of a report, then the reports. */
#pragma once

#include "common/error.h"
#include "common/payload.h"

enum path_state {
	PATH_DOWN,
	PATH_ACTIVE,
	PATH_STANDBY,
	PATH_ON_TRIAL, /* It has failed, and is not used until it has been stable. */
	PATH_SILENT,
	PATH_STATES,
};

/* "other" for one of a later release. */
const char *path_state_name(uint32_t state);

/* A later release may append to it. */
struct path_report {
	uint32_t pnn;
	uint32_t state;
	union address local, remote;
	uint64_t round_trip_ns; /* 0 if unknown. */
	uint64_t bytes_sent, bytes_received;
	char kind[8];
	char key[24]; /* The id of the key that protects the connection; empty for none. */
	char problem[sizeof(struct error)];
};

/* The rules are those of payload.h. `*reports` becomes a talloc array. */
struct bytes path_reports_encode(TALLOC_CTX *mem_ctx, const struct path_report *reports,
				 size_t count);
int path_reports_decode(TALLOC_CTX *mem_ctx, struct bytes bytes, struct path_report **reports);

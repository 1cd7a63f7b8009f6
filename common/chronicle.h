/* The process's recent changes of view, health and addresses: what `ctdb history` shows. */
#pragma once

#include "common/payload.h"

enum change_kind {
	CHANGE_VIEW,
	CHANGE_HEALTH,
	CHANGE_ADDRESS,
	CHANGE_KINDS,
};

/* The newest are kept, of each kind apart, so that a flood of one pushes out no other. */
#define CHANGES_PER_KIND 200

#define CHANGE_NO_DURATION UINT64_MAX

/* Notes what has changed and why, and how long that took. It also goes to the log, as a notice. */
void chronicle_add(enum change_kind kind, uint64_t duration_ms, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* The output of GET_HISTORY, oldest first. The rules are those of payload.h. */
struct bytes chronicle_encode(TALLOC_CTX *mem_ctx);

struct past_change {
	uint64_t time_us; /* Since 1970, at its end. */
	uint64_t duration_ms;
	uint32_t kind; /* A later release may have more kinds. */
	char *text;
};

/* `*changes` is a talloc array. */
int chronicle_decode(TALLOC_CTX *mem_ctx, struct bytes bytes, struct past_change **changes);

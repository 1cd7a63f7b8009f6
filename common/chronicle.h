/* The process's recent changes of view, health and addresses: what `ctdb history` shows. */
#pragma once

#include <stdint.h>

enum change_kind {
	CHANGE_VIEW,
	CHANGE_HEALTH,
	CHANGE_ADDRESS,
};

#define CHANGE_NO_DURATION UINT64_MAX

/* Notes what has changed and why, and how long that took. It also goes to the log, as a notice. */
void chronicle_add(enum change_kind kind, uint64_t duration_ms, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

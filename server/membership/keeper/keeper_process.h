/* The keeper itself, and what it and the daemon say to each other. */
#pragma once

#include "server/membership/child.h"

#define KEEPER_NAME "ctdbd-lock"

/* The lock, the path of the note or an empty string, and the patience in milliseconds. */
#define KEEPER_ARG_COUNT 3

enum keeper_order {
	KEEPER_ORDER_TAKE,
	KEEPER_ORDER_CHECK,
	KEEPER_ORDER_WRITE, /* data: the note */
	KEEPER_ORDER_RELEASE,
};

enum keeper_report {
	KEEPER_REPORT_READY,
	KEEPER_REPORT_ANSWER, /* code: an enum keeper_result; data: the note, or the reason */
	KEEPER_REPORT_LINE,   /* data: a line of the command's standard error */
};

int keeper_process_run(const struct child_start *start);

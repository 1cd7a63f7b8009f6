/* The command line, and the values in it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <talloc.h>

#include "common/address.h"
#include "common/error.h"

struct options {
	uint32_t node;		  /* CTDB_CURRENT_NODE without -n. */
	bool all_nodes;		  /* With -n all; `node` is then as without -n. */
	uint32_t request_limit_s; /* 0 is no limit, here and below. */
	uint32_t run_limit_s;
	int log_level;
	const char *separator;
	bool machine_readable;
	bool json;
	bool verbose;
	bool help;

	char **words; /* The command and its arguments, then NULL. */
	unsigned word_count;
};

/* Also reads CTDB_TIMEOUT. */
int options_parse(TALLOC_CTX *mem_ctx, int argc, const char **argv, struct options *options,
		  struct error *error);

/* The width of the left column of the help. */
#define HELP_COLUMN 28
void options_print_help(void);

/* These give EINVAL, with an error that says `what` the text should have been. */
int parse_u64(const char *what, const char *text, uint64_t max, uint64_t *number,
	      struct error *error);
int parse_u32(const char *what, const char *text, uint32_t max, uint32_t *number,
	      struct error *error);
int parse_log_level(const char *text, int *level, struct error *error);
int parse_address(const char *text, uint16_t port, union address *address, struct error *error);

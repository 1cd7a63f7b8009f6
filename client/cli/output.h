/* Forms of output that several commands share. */
#pragma once

#include "client/cli/cli.h"

void print_error(const struct error *error);

/* A line that stock prints on standard output, where JSON has no place for it. Returns 0. */
int print_refusal(struct cli *cli, int status, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* A line of machine-readable output is row_begin(), a row_cell() for each column and row_end(). */
void row_begin(const struct cli *cli);
void row_cell(const struct cli *cli, const char *format, ...) __attribute__((format(printf, 2, 3)));
void row_end(void);

/* A whole line. `titles` ends with NULL. */
void row_of_titles(const struct cli *cli, const char *const *titles);

/* Foreign text, with ? for all that is neither printable nor in `kept`. */
void print_text(const char *text, const char *kept);

/* A cell of foreign text, which must not add a column or a line. */
void row_text(const struct cli *cli, const char *text);

/* These end a line with the local date of `when`; the last two in the same column. */
void print_date_here(const struct timeval *when);
void print_date(const struct timeval *when);
void print_age_and_date(const struct timeval *when, const struct timeval *now);

double latency_average(const struct ctdb_latency *latency);
void print_buckets(const char *name, const uint32_t buckets[CTDB_BUCKETS]);
void print_latency(const char *name, const struct ctdb_latency *latency);

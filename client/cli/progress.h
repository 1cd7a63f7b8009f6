/*
 * A line on standard error that tells what is taking long, and for how long. It appears only on a
 * terminal, and only after a moment. End it before printing anything else.
 */
#pragma once

#include "client/cli/cli.h"

/* Begins the line, or changes its text. */
void progress_show(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The same, followed by the reason why the node to ask does not serve, while there is one. */
void progress_wait(struct cli *cli, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Takes the line away, if there is one. */
void progress_end(void);

/* For a signal handler that ends the program: leaves the line standing, and starts the next. */
void progress_break(void);

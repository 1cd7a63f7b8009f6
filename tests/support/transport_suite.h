/* The one test suite that every transport passes. */
#pragma once

#include "server/link/transport.h"

/* A test program's main, over two addresses of this machine. */
int transport_suite_main(int argc, char **argv, const struct transport *transport, bool encrypted,
			 const char *dialler, const char *listener);

/* The same for TCP. */
int transport_suite_on_loopback(int argc, char **argv, bool encrypted);

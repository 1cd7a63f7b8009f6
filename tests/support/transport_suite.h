/* The one test suite that every transport passes. */
#pragma once

#include "server/link/transport.h"

/* A test program's main, over two addresses of this machine. */
int transport_suite_main(int argc, char **argv, const struct transport *transport,
			 const char *dialler, const char *listener);

/* How people write a node: an address or a name, alone or as HOST:PORT or [IPV6]:PORT. */
#pragma once

#include "common/address.h"

#define MAX_HOST_NAME 253

struct host {
	char name[MAX_HOST_NAME + 1]; /* In lower case; empty if an address was written. */
	union address address;	      /* 0.0.0.0 for a name. Its port is 0 unless written. */
};

/* Returns 0 or EINVAL. What looks like a mistyped address is not taken for a name. */
int host_parse(const char *text, struct host *host);

/* 4379, or that of the service ctdb/tcp. */
uint16_t host_usual_port(void);

struct host_text {
	char text[MAX_HOST_NAME + sizeof(":65535")];
};

/* The name, or without one the address; with the port, if that is an unusual one. */
struct host_text host_format(const char *name, const union address *address);

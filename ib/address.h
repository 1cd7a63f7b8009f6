/* IPv4 and IPv6 socket addresses. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

union ibw_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct ibw_address_name {
	char text[INET6_ADDRSTRLEN + sizeof("[]:65535")];
};

/* EAFNOSUPPORT for any other family. */
int ibw_address_copy(union ibw_address *to, const struct sockaddr *from);

bool ibw_address_is_wildcard(const union ibw_address *address);
union ibw_address ibw_address_without_port(const union ibw_address *address);

/* Returned by value, so that ibw_address_name(a).text can be an argument. */
struct ibw_address_name ibw_address_name(const union ibw_address *address);

#include "ib/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "ib/error.h"

int ibw_address_copy(union ibw_address *to, const struct sockaddr *from)
{
	if (from->sa_family != AF_INET && from->sa_family != AF_INET6) {
		return ibw_error(EAFNOSUPPORT, "the address is neither IPv4 nor IPv6");
	}
	memset(to, 0, sizeof(*to));
	memcpy(to, from, from->sa_family == AF_INET ? sizeof(to->v4) : sizeof(to->v6));
	return 0;
}

bool ibw_address_is_wildcard(const union ibw_address *address)
{
	if (address->any.sa_family == AF_INET) {
		return address->v4.sin_addr.s_addr == htonl(INADDR_ANY);
	}
	return IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr);
}

union ibw_address ibw_address_without_port(const union ibw_address *address)
{
	union ibw_address copy = *address;

	if (copy.any.sa_family == AF_INET) {
		copy.v4.sin_port = 0;
	} else {
		copy.v6.sin6_port = 0;
	}
	return copy;
}

struct ibw_address_name ibw_address_name(const union ibw_address *address)
{
	struct ibw_address_name name;
	char host[INET6_ADDRSTRLEN] = "";

	if (address->any.sa_family == AF_INET) {
		inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host));
		snprintf(name.text, sizeof(name.text), "%s:%u", host, ntohs(address->v4.sin_port));
	} else {
		inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof(host));
		snprintf(name.text, sizeof(name.text), "[%s]:%u", host,
			 ntohs(address->v6.sin6_port));
	}
	return name;
}

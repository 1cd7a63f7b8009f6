#include "common/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int address_parse(const char *text, uint16_t port, union address *address)
{
	const struct addrinfo hints = { .ai_family = AF_INET6, .ai_flags = AI_NUMERICHOST };
	struct sockaddr_in v4 = { .sin_family = AF_INET };
	struct addrinfo *found;

	/* getaddrinfo would also take "10.1" and octal numbers, which are typing mistakes here. */
	if (inet_pton(AF_INET, text, &v4.sin_addr) == 1) {
		*address = address_of((struct sockaddr *)&v4);
	} else if (getaddrinfo(text, NULL, &hints, &found) == 0) {
		*address = address_of(found->ai_addr);
		freeaddrinfo(found);
	} else {
		return EINVAL;
	}
	*address = address_with_port(address, port);
	return 0;
}

union address address_of(const struct sockaddr *any)
{
	union address address = { .v6 = { 0 } };
	struct sockaddr_in6 v6;

	if (any->sa_family != AF_INET6) {
		memcpy(&address, any, offsetof(struct sockaddr_in, sin_zero));
		return address;
	}
	memcpy(&v6, any, sizeof(v6));
	if (IN6_IS_ADDR_V4MAPPED(&v6.sin6_addr)) {
		address.v4.sin_family = AF_INET;
		address.v4.sin_port = v6.sin6_port;
		address.v4.sin_addr.s_addr = v6.sin6_addr.s6_addr32[3];
	} else {
		address.v6 = v6;
	}
	return address;
}

socklen_t address_size(const union address *address)
{
	return address->any.sa_family == AF_INET6 ? sizeof(address->v6) : sizeof(address->v4);
}

/* The port has the same place in both families. */
uint16_t address_port(const union address *address)
{
	return ntohs(address->v4.sin_port);
}

union address address_with_port(const union address *address, uint16_t port)
{
	union address result = *address;

	result.v6.sin6_port = htons(port);
	return result;
}

bool address_same_host(const union address *a, const union address *b)
{
	if (a->any.sa_family != b->any.sa_family) {
		return false;
	}
	if (a->any.sa_family == AF_INET6) {
		return IN6_ARE_ADDR_EQUAL(&a->v6.sin6_addr, &b->v6.sin6_addr);
	}
	return a->v4.sin_addr.s_addr == b->v4.sin_addr.s_addr;
}

bool address_equal(const union address *a, const union address *b)
{
	return address_same_host(a, b) && address_port(a) == address_port(b);
}

bool address_is_any(const union address *address)
{
	return address->any.sa_family == AF_INET6 ? IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr)
						  : address->v4.sin_addr.s_addr == INADDR_ANY;
}

bool address_is_loopback(const union address *address)
{
	if (address->any.sa_family == AF_INET6) {
		return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
	}
	return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

bool address_is_local(const union address *address)
{
	struct ifaddrs *all;
	bool found = false;

	if (address->any.sa_family == AF_INET && address_is_loopback(address)) {
		return true;
	}
	if (getifaddrs(&all) != 0) {
		return false;
	}
	for (struct ifaddrs *one = all; one != NULL && !found; one = one->ifa_next) {
		if (one->ifa_addr != NULL && one->ifa_addr->sa_family == address->any.sa_family) {
			union address candidate = address_of(one->ifa_addr);

			found = address_same_host(&candidate, address);
		}
	}
	freeifaddrs(all);
	return found;
}

struct address_text address_host(const union address *address)
{
	struct address_text out = { "?" };

	if (address->any.sa_family == AF_INET6) {
		inet_ntop(AF_INET6, &address->v6.sin6_addr, out.text, sizeof(out.text));
	} else if (address->any.sa_family == AF_INET) {
		inet_ntop(AF_INET, &address->v4.sin_addr, out.text, sizeof(out.text));
	}
	return out;
}

struct address_text address_host_port(const union address *address)
{
	struct address_text out;
	bool v6 = address->any.sa_family == AF_INET6;

	snprintf(out.text, sizeof(out.text), "%s%.*s%s:%hu", v6 ? "[" : "", INET6_ADDRSTRLEN,
		 address_host(address).text, v6 ? "]" : "", address_port(address));
	return out;
}

int address_compare(const union address *a, const union address *b)
{
	if (a->any.sa_family != b->any.sa_family) {
		return a->any.sa_family < b->any.sa_family ? -1 : 1;
	}
	return a->any.sa_family == AF_INET
		       ? memcmp(&a->v4.sin_addr, &b->v4.sin_addr, sizeof(a->v4.sin_addr))
		       : memcmp(&a->v6.sin6_addr, &b->v6.sin6_addr, sizeof(a->v6.sin6_addr));
}

static int compare(const void *a, const void *b)
{
	return address_compare(a, b);
}

void address_sort(union address *addresses, size_t count)
{
	qsort(addresses, count, sizeof(*addresses), compare);
}

bool address_is_among(const union address *address, const union address *sorted, size_t count)
{
	return count > 0 && bsearch(address, sorted, count, sizeof(*sorted), compare) != NULL;
}

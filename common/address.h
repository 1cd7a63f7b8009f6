/* IPv4 and IPv6 socket addresses. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

/* Also the protocol's 28-byte form. Unused bytes are zero, as clients compare all of them. */
union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* Returned by value, so that `address_host(a).text` can stand in an argument list. */
struct address_text {
	char text[INET6_ADDRSTRLEN + sizeof("[]:65535")];
};

/* Takes a numeric address; a link-local one as ADDRESS%INTERFACE. Returns 0 or EINVAL. */
int address_parse(const char *text, uint16_t port, union address *address);

/* Copies a sockaddr of either family. An IPv4-mapped address becomes IPv4. */
union address address_of(const struct sockaddr *any);

socklen_t address_size(const union address *address);
uint16_t address_port(const union address *address);
union address address_with_port(const union address *address, uint16_t port);
bool address_same_host(const union address *a, const union address *b);

/* The same host and the same port. */
bool address_equal(const union address *a, const union address *b);

/* 0.0.0.0 or ::, which stand for no host. */
bool address_is_any(const union address *address);
bool address_is_loopback(const union address *address);

/* Orders hosts: IPv4 before IPv6, then by number. Ports do not count. */
int address_compare(const union address *a, const union address *b);

/* Both go by that order. */
void address_sort(union address *addresses, size_t count);
bool address_is_among(const union address *address, const union address *sorted, size_t count);

/* Whether an interface of this machine has the address. */
bool address_is_local(const union address *address);

struct address_text address_host(const union address *address);
struct address_text address_host_port(const union address *address);

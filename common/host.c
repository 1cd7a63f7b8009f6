#include "common/host.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>

#include "common/protocol.h"
#include "common/text.h"

static bool is_name(const char *text)
{
	unsigned labels = 0, numbers = 0;
	struct in_addr odd_spelling;
	bool ends_in_number = false;

	for (const char *label = text; *label != '\0'; labels++) {
		size_t length = strspn(label, "abcdefghijklmnopqrstuvwxyz0123456789-_");

		if (length == 0 || label[0] == '-') {
			return false;
		}
		ends_in_number = strspn(label, "0123456789") == length;
		numbers += ends_in_number;
		label += length + (label[length] == '.');
	}
	return labels > 0 && !ends_in_number && !(labels == 4 && numbers == 3) &&
	       inet_aton(text, &odd_spelling) == 0;
}

/* Leaves the host alone in `text`. An IPv6 address has a port only after brackets. */
static bool cut_port(char *text, uint16_t *port)
{
	char *rest = strchr(text, text[0] == '[' ? ']' : ':');
	uint32_t number;

	*port = 0;
	if (text[0] == '[') {
		if (rest == NULL || memchr(text, ':', rest - text) == NULL) {
			return false;
		}
		*rest++ = '\0';
		memmove(text, text + 1, strlen(text));
	} else if (rest != strrchr(text, ':')) {
		return true;
	}
	if (rest == NULL || rest[0] == '\0') {
		return true;
	}
	if (rest[0] != ':' || !text_to_decimal(rest + 1, UINT16_MAX, &number) || number == 0) {
		return false;
	}
	*rest = '\0';
	*port = number;
	return true;
}

int host_parse(const char *text, struct host *host)
{
	struct host_text copy;
	uint16_t port;

	*host = (struct host){ .name = "" };
	if ((size_t)snprintf(copy.text, sizeof(copy.text), "%s", text) >= sizeof(copy.text) ||
	    !cut_port(copy.text, &port) || strlen(copy.text) > MAX_HOST_NAME) {
		return EINVAL;
	}
	if (address_parse(copy.text, port, &host->address) == 0) {
		return 0;
	}
	for (size_t i = 0; copy.text[i] != '\0'; i++) {
		host->name[i] = (char)tolower((unsigned char)copy.text[i]);
	}
	return is_name(host->name) ? address_parse("0.0.0.0", port, &host->address) : EINVAL;
}

/* Asked only once, since the answer may come over the network. */
uint16_t host_usual_port(void)
{
	static uint16_t port;

	if (port == 0) {
		const struct servent *service = getservbyname("ctdb", "tcp");

		port = service != NULL ? ntohs(service->s_port) : CTDB_PORT;
	}
	return port;
}

struct host_text host_format(const char *name, const union address *address)
{
	uint16_t port = address_port(address);
	bool usual = port == 0 || port == host_usual_port();
	struct host_text out;

	if (name == NULL || name[0] == '\0') {
		snprintf(out.text, sizeof(out.text), "%s",
			 usual ? address_host(address).text : address_host_port(address).text);
	} else if (usual) {
		snprintf(out.text, sizeof(out.text), "%s", name);
	} else {
		snprintf(out.text, sizeof(out.text), "%s:%hu", name, port);
	}
	return out;
}

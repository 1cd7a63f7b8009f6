#include "common/public_addresses.h"

#include <ctype.h>
#include <search.h>

#include "common/findings.h"
#include "common/nodes.h"
#include "common/text.h"

/* Event scripts get the name, and not all of them quote it. */
#define NOT_IN_IFACE_NAME "/\\$`'\";&|<>()*?["

#define BLANKS " \t"

static int add_iface(struct public_address *made, const char *name, size_t length,
		     struct error *error)
{
	struct iface_name iface = { "" };

	if (length > MAX_IFACE_NAME) {
		return error_set(error, EINVAL,
				 "the interface name \"%.*s\" is longer than %d bytes", (int)length,
				 name, MAX_IFACE_NAME);
	}
	for (size_t i = 0; i < length; i++) {
		if (!isgraph((unsigned char)name[i]) ||
		    strchr(NOT_IN_IFACE_NAME, name[i]) != NULL) {
			return error_set(error, EINVAL,
					 "\"%.*s\" cannot be the name of an interface", (int)length,
					 name);
		}
		iface.text[i] = name[i];
	}
	for (uint32_t i = 0; i < made->iface_count; i++) {
		if (strcmp(made->ifaces[i].text, iface.text) == 0) {
			return 0;
		}
	}
	if (made->iface_count == MAX_ADDRESS_IFACES) {
		return error_set(error, EINVAL, "more than %d interfaces", MAX_ADDRESS_IFACES);
	}
	made->ifaces[made->iface_count++] = iface;
	return 0;
}

static bool is_unicast(const union address *address)
{
	if (address->any.sa_family == AF_INET6) {
		return !IN6_IS_ADDR_MULTICAST(&address->v6.sin6_addr);
	}
	return address->any.sa_family == AF_INET &&
	       address->v4.sin_addr.s_addr != INADDR_BROADCAST &&
	       !IN_MULTICAST(ntohl(address->v4.sin_addr.s_addr));
}

int public_address_make(const union address *address, uint32_t bits, const char *ifaces,
			struct public_address *made, struct error *error)
{
	const union address host = address_of(&address->any);
	uint32_t max_bits = host.any.sa_family == AF_INET6 ? 128 : 32;

	*made = (struct public_address){ .address = address_with_port(&host, 0), .bits = bits };
	if (address_is_any(&host) || !is_unicast(&host)) {
		return error_set(error, EINVAL, "%s cannot be the address of a host",
				 address_host(&host).text);
	}
	if (bits > max_bits) {
		return error_set(error, EINVAL, "the prefix of %s has at most %u bits, not %u",
				 address_host(&host).text, max_bits, bits);
	}
	while (*(ifaces += strspn(ifaces, ",")) != '\0') {
		size_t length = strcspn(ifaces, ",");

		if (add_iface(made, ifaces, length, error) != 0) {
			return EINVAL;
		}
		ifaces += length;
	}
	if (made->iface_count == 0) {
		return error_set(error, EINVAL, "%s has no interface", address_host(&host).text);
	}
	return 0;
}

int public_address_parse(const char *prefix, const char *ifaces, struct public_address *made,
			 struct error *error)
{
	char host[INET6_ADDRSTRLEN + MAX_IFACE_NAME + 1] = "";
	size_t length = strcspn(prefix, "/");
	union address address;
	uint32_t bits;

	memcpy(host, prefix, length < sizeof(host) ? length : 0);
	if (prefix[length] != '/' || !text_to_decimal(prefix + length + 1, UINT32_MAX, &bits) ||
	    address_parse(host, 0, &address) != 0) {
		return error_set(error, EINVAL,
				 "expected ADDRESS/BITS, such as 192.0.2.1/24, not \"%s\"", prefix);
	}
	return public_address_make(&address, bits, ifaces, made, error);
}

/* Cuts the first word off `*rest`. Blanks beside a comma do not end it, and are dropped. */
static char *next_word(char **rest)
{
	char *word = *rest, *in = word, *out = word;

	while (*in != '\0') {
		size_t blanks = strspn(in, BLANKS);

		in += blanks;
		if (blanks == 0) {
			*out++ = *in++;
		} else if (*in != ',' && (out == word || out[-1] != ',')) {
			break;
		}
	}
	*out = '\0';
	*rest = in;
	return word;
}

/* A file of two columns, whose rows begin with an address that no other row has. */
struct table {
	const char *name;
	size_t row_size;
	int (*parse)(const char *first, const char *second, void *row, struct error *error);
};

static int parse_public(const char *first, const char *second, void *row, struct error *error)
{
	return public_address_parse(first, second, row, error);
}

static int parse_home(const char *first, const char *second, void *row, struct error *error)
{
	struct home_node *home = row;

	if (address_parse(first, 0, &home->address) != 0) {
		return error_set(error, EINVAL, "\"%s\" is not an IPv4 or IPv6 address", first);
	}
	if (!text_to_decimal(second, MAX_NODES - 1, &home->pnn)) {
		return error_set(error, EINVAL, "expected a node's number below %d, not \"%s\"",
				 MAX_NODES, second);
	}
	return 0;
}

static int compare_rows(const void *a, const void *b)
{
	return address_compare(a, b);
}

static void leave_row(UNUSED void *row)
{
}

/* Says whether the row is good. `seen` is a search tree of those that were. */
static bool read_row(const struct table *table, char *line, void *row, void **seen,
		     const struct place *place)
{
	const char *first = next_word(&line), *second = next_word(&line);
	struct error error;
	void **earliest;

	if (table->parse(first, second, row, &error) != 0) {
		place_error(place, "%s", error.text);
		return false;
	}
	earliest = tsearch(row, seen, compare_rows);
	if (earliest != NULL && *earliest != row) {
		place_error(place, "%s is listed twice", address_host(row).text);
		return false;
	}
	if (line[0] != '\0') {
		place_warning(place, "ignoring \"%s\" after \"%s\"", line, second);
	}
	return true;
}

static size_t read_rows(const struct table *table, char *text, char *rows, struct place *place)
{
	void *seen = NULL;
	size_t count = 0;
	char *line;

	for (place->line = 1; (line = text_next_line(&text)) != NULL; place->line++) {
		line = text_cut_comment(line);
		if (line[0] == '\0') {
			continue;
		}
		if (count == MAX_PUBLIC_ADDRESSES) {
			place_error(place, "more than %d addresses", MAX_PUBLIC_ADDRESSES);
			break;
		}
		count += read_row(table, line, rows + count * table->row_size, &seen, place);
	}
	tdestroy(seen, leave_row);
	return count;
}

static void *read_table(TALLOC_CTX *mem_ctx, const char *etc, const struct table *table,
			struct findings *findings)
{
	char *rows = talloc_size(NULL, MAX_PUBLIC_ADDRESSES * table->row_size), *text = NULL;
	struct place place = { findings, talloc_asprintf(rows, "%s/%s", etc, table->name), 0 };
	void *list = NULL;
	struct error error;

	if (rows != NULL && place.path != NULL) {
		int ret = text_read_file(rows, place.path, &text, &error);

		if (ret != 0 && ret != ENOENT) {
			findings_error(findings, "%s", error.text);
		}
		list = talloc_memdup(mem_ctx, rows,
				     read_rows(table, text, rows, &place) * table->row_size);
	}
	if (list == NULL) {
		findings_error(findings, "out of memory");
	}
	talloc_free(rows);
	return list;
}

struct public_address *public_addresses_read(TALLOC_CTX *mem_ctx, const char *etc,
					     struct findings *findings)
{
	const struct table table = { "public_addresses", sizeof(struct public_address),
				     parse_public };

	return read_table(mem_ctx, etc, &table, findings);
}

struct home_node *home_nodes_read(TALLOC_CTX *mem_ctx, const char *etc, struct findings *findings)
{
	const struct table table = { "home_nodes", sizeof(struct home_node), parse_home };

	return read_table(mem_ctx, etc, &table, findings);
}

int public_addresses_load(TALLOC_CTX *mem_ctx, const char *etc, struct public_address **list,
			  struct error *error)
{
	struct findings findings = { 0 };

	*list = public_addresses_read(mem_ctx, etc, &findings);
	if (findings_settle(&findings, error) != 0) {
		TALLOC_FREE(*list);
		return EINVAL;
	}
	return 0;
}

int home_nodes_load(TALLOC_CTX *mem_ctx, const char *etc, struct home_node **list,
		    struct error *error)
{
	struct findings findings = { 0 };

	*list = home_nodes_read(mem_ctx, etc, &findings);
	if (findings_settle(&findings, error) != 0) {
		TALLOC_FREE(*list);
		return EINVAL;
	}
	return 0;
}

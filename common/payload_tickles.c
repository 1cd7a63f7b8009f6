#include "common/payload_tickles.h"

#include "common/payload_addresses.h"

static_assert(sizeof(struct ctdb_connection) == 56 && sizeof(struct ctdb_tickle_list) == 32,
	      "the wire format");

int connection_check(const struct ctdb_connection *connection, struct error *error)
{
	if (connection->client.any.sa_family != connection->server.any.sa_family) {
		return error_set(error, EINVAL, "%s and %s are not both IPv4 or both IPv6",
				 address_host(&connection->client).text,
				 address_host(&connection->server).text);
	}
	return 0;
}

static bool read_connection(struct reader *in, struct ctdb_connection *connection)
{
	return read_address(in, &connection->client) && read_address(in, &connection->server);
}

int connection_decode(struct bytes bytes, struct ctdb_connection *connection)
{
	struct reader in = reader_of(bytes);

	return read_connection(&in, connection) ? 0 : EBADMSG;
}

static size_t list_size(size_t count)
{
	return sizeof(struct ctdb_tickle_list) + count * sizeof(struct ctdb_connection);
}

struct ctdb_tickle_list *tickle_list_new(TALLOC_CTX *mem_ctx, const union address *address,
					 size_t capacity)
{
	struct ctdb_tickle_list *list = talloc_size(mem_ctx, list_size(capacity));

	if (list != NULL) {
		*list = (struct ctdb_tickle_list){ .address = *address };
	}
	return list;
}

struct bytes tickle_list_bytes(const struct ctdb_tickle_list *list)
{
	return bytes_of(list, list != NULL ? list_size(list->count) : 0);
}

int tickle_list_decode(TALLOC_CTX *mem_ctx, struct bytes bytes, struct ctdb_tickle_list **list)
{
	struct reader in = reader_of(bytes);
	union address address;
	bool valid = read_address(&in, &address);
	uint32_t count = read_u32(&in);
	struct ctdb_tickle_list *made;

	if (!valid || in.overrun || count > in.rest.size / sizeof(made->connections[0])) {
		return EBADMSG;
	}
	made = tickle_list_new(mem_ctx, &address, count);
	if (made == NULL) {
		return ENOMEM;
	}
	while (made->count < count) {
		if (!read_connection(&in, &made->connections[made->count++])) {
			talloc_free(made);
			return EBADMSG;
		}
	}
	*list = made;
	return 0;
}

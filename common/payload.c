#include "common/payload.h"

#include <errno.h>

/* These types are their own wire form on 64-bit Linux, as they are in the clients. */
static_assert(sizeof(union address) == 28, "address layout");
static_assert(sizeof(struct ctdb_node) == 36, "node layout");
static_assert(sizeof(struct ctdb_node_map) == 4, "node map layout");
static_assert(sizeof(struct ctdb_vnn_map) == 8, "vnn map layout");
static_assert(sizeof(struct ctdb_iface) == 24, "interface layout");
static_assert(sizeof(struct ctdb_iface_list) == 4, "interface list layout");
static_assert(sizeof(struct ctdb_uptime) == 64, "uptime layout");
static_assert(sizeof(struct ctdb_statistics) == 488, "statistics layout");
static_assert(offsetof(struct ctdb_statistics, total_calls) == 280, "statistics layout");
static_assert(offsetof(struct ctdb_statistics, num_recoveries) == 440, "statistics layout");

static int verdict(const struct reader *in)
{
	return in->overrun ? EBADMSG : 0;
}

struct writer payload_writer(TALLOC_CTX *mem_ctx, size_t size)
{
	return writer_of(talloc_size(mem_ctx, size), size);
}

int fixed_decode(struct bytes bytes, void *value, size_t size)
{
	struct reader in = reader_of(bytes);

	read_into(&in, value, size);
	return verdict(&in);
}

static size_t node_map_size(uint32_t count)
{
	return sizeof(struct ctdb_node_map) + count * sizeof(struct ctdb_node);
}

struct ctdb_node_map *node_map_new(TALLOC_CTX *mem_ctx, uint32_t count)
{
	struct ctdb_node_map *map = talloc_zero_size(mem_ctx, node_map_size(count));

	if (map == NULL) {
		return NULL;
	}
	map->count = count;
	for (uint32_t pnn = 0; pnn < count; pnn++) {
		map->nodes[pnn].pnn = pnn;
	}
	return map;
}

struct bytes node_map_bytes(const struct ctdb_node_map *map)
{
	return bytes_of(map, node_map_size(map->count));
}

int node_map_decode(TALLOC_CTX *mem_ctx, struct bytes bytes, struct ctdb_node_map **map)
{
	struct reader in = reader_of(bytes);
	size_t size = node_map_size(read_u32(&in));

	if (size > bytes.size) {
		return EBADMSG;
	}
	*map = talloc_memdup(mem_ctx, bytes.data, size);
	return *map == NULL ? ENOMEM : 0;
}

static size_t vnn_map_size(uint32_t count)
{
	return sizeof(struct ctdb_vnn_map) + count * sizeof(uint32_t);
}

struct ctdb_vnn_map *vnn_map_new(TALLOC_CTX *mem_ctx, uint32_t count)
{
	struct ctdb_vnn_map *map = talloc_zero_size(mem_ctx, vnn_map_size(count));

	if (map != NULL) {
		map->count = count;
	}
	return map;
}

struct bytes vnn_map_bytes(const struct ctdb_vnn_map *map)
{
	return bytes_of(map, vnn_map_size(map->count));
}

int vnn_map_decode(TALLOC_CTX *mem_ctx, struct bytes bytes, struct ctdb_vnn_map **map)
{
	struct reader in = reader_of(bytes);
	size_t size;

	read_u32(&in); /* The generation. */
	size = vnn_map_size(read_u32(&in));
	if (size > bytes.size) {
		return EBADMSG;
	}
	*map = talloc_memdup(mem_ctx, bytes.data, size);
	return *map == NULL ? ENOMEM : 0;
}

int iface_list_decode(TALLOC_CTX *mem_ctx, struct bytes bytes, struct ctdb_iface_list **list)
{
	struct reader in = reader_of(bytes);
	size_t size = sizeof(struct ctdb_iface_list) + read_u32(&in) * sizeof(struct ctdb_iface);

	if (size > bytes.size) {
		return EBADMSG;
	}
	*list = talloc_memdup(mem_ctx, bytes.data, size);
	if (*list == NULL) {
		return ENOMEM;
	}
	for (uint32_t i = 0; i < (*list)->count; i++) {
		struct ctdb_iface *iface = &(*list)->ifaces[i];

		iface->name[sizeof(iface->name) - 1] = '\0';
	}
	return 0;
}

/* An optional prefix, then a length and that many bytes. */
static struct bytes encode_counted(TALLOC_CTX *mem_ctx, struct bytes prefix, struct bytes data)
{
	struct writer out = payload_writer(mem_ctx, prefix.size + sizeof(uint32_t) + data.size);

	if (out.data != NULL) {
		write_bytes(&out, prefix.data, prefix.size);
		write_u32(&out, data.size);
		write_bytes(&out, data.data, data.size);
	}
	return writer_bytes(&out);
}

struct bytes counted_text_encode(TALLOC_CTX *mem_ctx, const char *text)
{
	return encode_counted(mem_ctx, bytes_of(NULL, 0), bytes_of(text, strlen(text) + 1));
}

int counted_text_decode(struct bytes bytes, const char **text)
{
	struct reader in = reader_of(bytes);
	struct bytes chars = read_bytes(&in, read_u32(&in));

	if (chars.size == 0 || chars.data[chars.size - 1] != '\0') {
		return EBADMSG;
	}
	*text = (const char *)chars.data;
	return 0;
}

struct bytes tunable_encode(TALLOC_CTX *mem_ctx, const char *name, uint32_t value)
{
	return encode_counted(mem_ctx, bytes_of(&value, sizeof(value)),
			      bytes_of(name, strlen(name) + 1));
}

int tunable_decode(struct bytes bytes, const char **name, uint32_t *value)
{
	struct reader in = reader_of(bytes);

	*value = read_u32(&in);
	return counted_text_decode(in.rest, name);
}

struct bytes pid_srvid_encode(TALLOC_CTX *mem_ctx, pid_t pid, uint64_t srvid)
{
	struct writer out = payload_writer(mem_ctx, PID_SRVID_SIZE);

	if (out.data != NULL) {
		write_u32(&out, pid);
		write_u64(&out, srvid);
	}
	return writer_bytes(&out);
}

int pid_srvid_decode(struct bytes bytes, pid_t *pid, uint64_t *srvid)
{
	struct reader in = reader_of(bytes);

	*pid = (pid_t)read_u32(&in);
	*srvid = read_u64(&in);
	return verdict(&in);
}

struct bytes notify_encode(TALLOC_CTX *mem_ctx, uint64_t srvid, struct bytes data)
{
	return encode_counted(mem_ctx, bytes_of(&srvid, sizeof(srvid)), data);
}

int notify_decode(struct bytes bytes, uint64_t *srvid, struct bytes *data)
{
	struct reader in = reader_of(bytes);

	*srvid = read_u64(&in);
	*data = read_bytes(&in, read_u32(&in));
	return verdict(&in);
}

/*
 * The payloads of controls. Encoders return memory under `mem_ctx`, with `data` NULL if there is
 * none to be had. Decoders return 0, EBADMSG or ENOMEM, and tolerate surplus bytes.
 */
#pragma once

#include <sys/time.h>
#include <talloc.h>

#include "common/address.h"
#include "common/wire.h"

struct ctdb_node {
	uint32_t pnn;
	uint32_t flags;
	union address address;
};

/* The index is the pnn. Deleted nodes keep their slot. */
struct ctdb_node_map {
	uint32_t count;
	struct ctdb_node nodes[];
};

struct ctdb_vnn_map {
	uint32_t generation;
	uint32_t count;
	uint32_t lmasters[];
};

struct ctdb_iface {
	char name[18];
	uint16_t link_up;
	uint32_t address_count;
};

struct ctdb_iface_list {
	uint32_t count;
	struct ctdb_iface ifaces[];
};

struct ctdb_uptime {
	struct timeval now;
	struct timeval started;
	struct timeval recovery_started;
	struct timeval recovery_finished;
};

struct ctdb_latency {
	int32_t count;
	double min, max, total;
};

#define CTDB_BUCKETS 16

struct ctdb_lock_statistics {
	uint32_t num_calls, num_current, num_pending, num_failed;
	struct ctdb_latency latency;
	uint32_t buckets[CTDB_BUCKETS];
};

struct ctdb_statistics {
	uint32_t num_clients, frozen, recovering;
	uint32_t client_packets_sent, client_packets_recv;
	uint32_t node_packets_sent, node_packets_recv;
	uint32_t keepalive_packets_sent, keepalive_packets_recv;
	struct {
		uint32_t req_call, reply_call, req_dmaster, reply_dmaster, reply_error;
		uint32_t req_message, req_control, reply_control, req_tunnel;
	} node;
	struct {
		uint32_t req_call, req_message, req_control, req_tunnel;
	} client;
	struct {
		uint32_t call, control, traverse;
	} timeouts;
	struct ctdb_latency reclock_ctdbd, reclock_recd;
	struct ctdb_lock_statistics locks;
	uint32_t total_calls, pending_calls, childwrite_calls, pending_childwrite_calls;
	uint32_t memory_used, unused, max_hop_count;
	uint32_t hop_count_buckets[CTDB_BUCKETS];
	struct ctdb_latency call_latency, childwrite_latency;
	uint32_t num_recoveries;
	struct timeval started, now;
	uint32_t total_ro_delegations, total_ro_revokes;
};

void latency_add(struct ctdb_latency *latency, uint64_t duration_ns);
void lock_wait_begin(struct ctdb_lock_statistics *locks);
void lock_wait_end(struct ctdb_lock_statistics *locks, uint64_t duration_ns);

/* For the payloads whose layout is that of the C type: integers, uptime and statistics. */
int fixed_decode(struct bytes bytes, void *value, size_t size);

/* The slots are zeroed and numbered. */
struct ctdb_node_map *node_map_new(TALLOC_CTX *mem_ctx, uint32_t count);
struct bytes node_map_bytes(const struct ctdb_node_map *map);
int node_map_decode(TALLOC_CTX *mem_ctx, struct bytes bytes, struct ctdb_node_map **map);

struct ctdb_vnn_map *vnn_map_new(TALLOC_CTX *mem_ctx, uint32_t count);
struct bytes vnn_map_bytes(const struct ctdb_vnn_map *map);
int vnn_map_decode(TALLOC_CTX *mem_ctx, struct bytes bytes, struct ctdb_vnn_map **map);

/* Every name comes out with a NUL. */
int iface_list_decode(TALLOC_CTX *mem_ctx, struct bytes bytes, struct ctdb_iface_list **list);

/* A length, then text with its NUL: GET_TUNABLE and LIST_TUNABLES. `*text` points into `bytes`. */
struct bytes counted_text_encode(TALLOC_CTX *mem_ctx, const char *text);
int counted_text_decode(struct bytes bytes, const char **text);

/* The input of SET_TUNABLE. `*name` points into `bytes`. */
struct bytes tunable_encode(TALLOC_CTX *mem_ctx, const char *name, uint32_t value);
int tunable_decode(struct bytes bytes, const char **name, uint32_t *value);

/* The input of CHECK_PID_SRVID. */
#define PID_SRVID_SIZE 12
struct bytes pid_srvid_encode(TALLOC_CTX *mem_ctx, pid_t pid, uint64_t srvid);
int pid_srvid_decode(struct bytes bytes, pid_t *pid, uint64_t *srvid);

/* The input of REGISTER_NOTIFY. `*data` points into `bytes`. */
struct bytes notify_encode(TALLOC_CTX *mem_ctx, uint64_t srvid, struct bytes data);
int notify_decode(struct bytes bytes, uint64_t *srvid, struct bytes *data);

/* A writer over fresh memory, for further payloads; its `data` is NULL without memory. */
struct writer payload_writer(TALLOC_CTX *mem_ctx, size_t size);

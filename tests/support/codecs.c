#include "tests/support/codecs.h"

#include "common/chronicle.h"
#include "common/lock_waits.h"
#include "common/packet.h"
#include "common/payload_addresses.h"
#include "common/payload_events.h"
#include "common/payload_links.h"
#include "common/payload_tickles.h"
#include "server/failover/addresses/notice.h"
#include "server/link/greeting.h"
#include "server/membership/terms.h"

/* For what has a fixed size when it is decoded, as a list of nodes has. */
#define FIXED_MEMORY (64 * KIB)

static int put(struct blob *out, const void *data, size_t size)
{
	return blob_append(out, bytes_of(data, size));
}

static int put_u32(struct blob *out, uint32_t value)
{
	return put(out, &value, sizeof(value));
}

static int recode_packet(struct bytes in, struct blob *out)
{
	struct encoded_packet encoded;
	struct packet packet;
	struct error error;
	int ret = packet_decode(in, &packet, &error);

	if (ret != 0) {
		return ret;
	}
	packet_encode(&packet, &encoded);
	for (int i = 0; i < encoded.count; i++) {
		put(out, encoded.iov[i].iov_base, encoded.iov[i].iov_len);
	}
	return 0;
}

static int recode_node_map(struct bytes in, struct blob *out)
{
	struct ctdb_node_map *map;
	int ret = node_map_decode(out, in, &map);

	return ret != 0 ? ret : blob_append(out, node_map_bytes(map));
}

static int recode_vnn_map(struct bytes in, struct blob *out)
{
	struct ctdb_vnn_map *map;
	int ret = vnn_map_decode(out, in, &map);

	return ret != 0 ? ret : blob_append(out, vnn_map_bytes(map));
}

static int recode_ifaces(struct bytes in, struct blob *out)
{
	struct ctdb_iface_list *list;
	int ret = iface_list_decode(out, in, &list);

	return ret != 0 ? ret
			: put(out, list, sizeof(*list) + list->count * sizeof(list->ifaces[0]));
}

static int recode_text(struct bytes in, struct blob *out)
{
	const char *text;
	int ret = counted_text_decode(in, &text);

	return ret != 0 ? ret : blob_append(out, counted_text_encode(out, text));
}

static int recode_tunable(struct bytes in, struct blob *out)
{
	const char *name;
	uint32_t value;
	int ret = tunable_decode(in, &name, &value);

	return ret != 0 ? ret : blob_append(out, tunable_encode(out, name, value));
}

static int recode_pid_srvid(struct bytes in, struct blob *out)
{
	uint64_t srvid;
	pid_t pid;
	int ret = pid_srvid_decode(in, &pid, &srvid);

	return ret != 0 ? ret : blob_append(out, pid_srvid_encode(out, pid, srvid));
}

static int recode_notify(struct bytes in, struct blob *out)
{
	struct bytes data;
	uint64_t srvid;
	int ret = notify_decode(in, &srvid, &data);

	return ret != 0 ? ret : blob_append(out, notify_encode(out, srvid, data));
}

static int recode_public_ip(struct bytes in, struct blob *out)
{
	struct ctdb_public_ip ip;
	int ret = public_ip_decode(in, &ip);

	return ret != 0 ? ret : put(out, &ip, sizeof(ip));
}

static int recode_public_ips(struct bytes in, struct blob *out)
{
	struct ctdb_public_ip_list *list;
	int ret = public_ip_list_decode(out, in, &list);

	return ret != 0 ? ret : put(out, list, sizeof(*list) + list->count * sizeof(list->ips[0]));
}

static int recode_ip_info(struct bytes in, struct blob *out)
{
	struct ctdb_ip_info *info;
	int ret = ip_info_decode(out, in, &info);

	return ret != 0 ? ret
			: put(out, info, sizeof(*info) + info->count * sizeof(info->ifaces[0]));
}

static int recode_address_info(struct bytes in, struct blob *out)
{
	struct ctdb_address_info info;
	int ret = address_info_decode(in, &info);

	return ret != 0 ? ret : blob_append(out, address_info_encode(out, &info));
}

static int recode_connection(struct bytes in, struct blob *out)
{
	struct ctdb_connection connection;
	int ret = connection_decode(in, &connection);

	return ret != 0 ? ret : put(out, &connection, sizeof(connection));
}

static int recode_tickles(struct bytes in, struct blob *out)
{
	struct ctdb_tickle_list *list;
	int ret = tickle_list_decode(out, in, &list);

	return ret != 0 ? ret : blob_append(out, tickle_list_bytes(list));
}

static int recode_records(struct bytes in, struct blob *out)
{
	struct ctdb_record record;
	struct reader run = { 0 };
	uint32_t db_id, count;
	int ret = record_buffer_decode(in, &db_id, &count, &run.rest);

	if (ret != 0) {
		return ret;
	}
	put_u32(out, db_id);
	put_u32(out, count);
	while (record_read(&run, &record)) {
		record_append(out, &record);
	}
	return 0;
}

static int recode_lock_waits(struct bytes in, struct blob *out)
{
	struct lock_waits *list;
	int ret = lock_waits_decode(out, in, &list);

	for (uint32_t i = 0; ret == 0 && i < list->count; i++) {
		lock_wait_text(&list->waits[i]);
	}
	return ret != 0 ? ret : blob_append(out, lock_waits_bytes(list));
}

/* chronicle_encode() takes only the process's own history. */
static int recode_history(struct bytes in, struct blob *out)
{
	struct past_change *changes;
	int ret = chronicle_decode(out, in, &changes);

	if (ret != 0) {
		return ret;
	}
	put_u32(out, 1);
	put_u32(out, talloc_array_length(changes));
	for (size_t i = 0; i < talloc_array_length(changes); i++) {
		put(out, &changes[i].time_us, sizeof(uint64_t));
		put(out, &changes[i].duration_ms, sizeof(uint64_t));
		put_u32(out, changes[i].kind);
		put_u32(out, strlen(changes[i].text));
		put(out, changes[i].text, strlen(changes[i].text));
	}
	return 0;
}

static int recode_paths(struct bytes in, struct blob *out)
{
	struct path_report *reports;
	int ret = path_reports_decode(out, in, &reports);

	if (ret != 0) {
		return ret;
	}
	return blob_append(out, path_reports_encode(out, reports, talloc_array_length(reports)));
}

static int recode_greeting(struct bytes in, struct blob *out)
{
	uint8_t buffer[GREETING_MAX_SIZE];
	struct greeting greeting;
	struct error error;
	int ret = greeting_decode(in, &greeting, &error);

	if (ret == 0 && greeting.terms.size > GREETING_MAX_TERMS) {
		return EMSGSIZE;
	}
	return ret != 0 ? ret : blob_append(out, greeting_encode(&greeting, buffer));
}

static int recode_terms(struct bytes in, struct blob *out)
{
	struct terms terms;
	struct error error;
	int ret = terms_decode(out, in, &terms, &error);

	return ret != 0 ? ret : blob_append(out, terms_encode(out, &terms));
}

static int recode_notice(struct bytes in, struct blob *out)
{
	struct notice *notice;
	int ret = notice_decode(out, in, &notice);

	return ret != 0 ? ret
			: put(out, notice, sizeof(*notice) + notice->count * sizeof(struct item));
}

static int recode_event_request(struct bytes in, struct blob *out)
{
	struct event_request request;
	int ret = event_request_decode(in, &request);

	return ret != 0 ? ret : blob_append(out, event_request_encode(out, &request));
}

static int recode_event_reply(struct bytes in, struct blob *out)
{
	struct event_reply reply;
	int ret = event_reply_decode(out, in, &reply);

	return ret != 0 ? ret : blob_append(out, event_reply_encode(out, &reply));
}

#define PACKET_SHAPE(operation) "length 0x43544442 1 u32 " #operation " u32 u32 u32 "
#define IFACE "name:18 byte byte u32"
#define NODE_MAP "[ u32 u32 address ]"
#define EIGHT(word) word word word word word word word word

const struct codec codecs[] = {
	{ "call", recode_packet, PACKET_SHAPE(0) "u32 u32 u32 0 size size data data pad" },
	{ "call reply", recode_packet, PACKET_SHAPE(1) "u32 bytes pad" },
	{ "error", recode_packet, PACKET_SHAPE(4) "u32 bytes pad" },
	{ "message", recode_packet, PACKET_SHAPE(5) "u64 bytes pad" },
	{ "control", recode_packet, PACKET_SHAPE(7) "u32 0 u64 0 u32 bytes pad" },
	{ "control reply", recode_packet, PACKET_SHAPE(8) "u32 size size data data pad" },
	{ "tunnel", recode_packet, PACKET_SHAPE(10) "u64 u32 bytes pad" },
	{ "node map", recode_node_map, NODE_MAP },
	{ "vnn map", recode_vnn_map, "u32 [ u32 ]" },
	{ "interfaces", recode_ifaces, "[ " IFACE " ]" },
	{ "text", recode_text, "text" },
	{ "tunable", recode_tunable, "u32 text" },
	{ "pid and srvid", recode_pid_srvid, "u32 u64" },
	{ "notification", recode_notify, "u64 bytes" },
	{ "public address", recode_public_ip, "u32 address" },
	{ "public addresses", recode_public_ips, "[ u32 address ]" },
	{ "address details", recode_ip_info, "u32 address u32 [ " IFACE " ]" },
	{ "new address", recode_address_info, "address u32 text" },
	{ "connection", recode_connection, "address address" },
	{ "tickles", recode_tickles, "address [ address address ]" },
	{ "records", recode_records, "u32 [ record ]" },
	{ "lock waits", recode_lock_waits,
	  "1 1 u32 0 u64 u32 1 u32 u32 name:16 u32 " EIGHT("u64 u64 ") "name:204" },
	{ "paths", recode_paths,
	  "1 632 u32 u32 address address u64 u64 u64 name:8 name:24 name:512" },
	{ "history", recode_history, "1 [ u64 u64 u32 0x4 0x74786574 ]" },

	{ "greeting", recode_greeting,
	  "0x59524546 u32 u32 u32 u32 u32 u64 u64 u64 7 u64 u64 u64 u64 u64 u64 u64 "
	  "( 0x74786574 ) bytes" },
	{ "terms", recode_terms, EIGHT("u32 ") "u32 text text ( " NODE_MAP " )" },
	{ "notice", recode_notice,
	  "length 1 u64 u64 u64 u64 2 u32 name:100 2 @10.0.0.1 u32 0 @10.0.0.2 u32 255" },

	{ "run", recode_event_request, "length 1 u32 1 text text text u32 u32" },
	{ "status", recode_event_request, "length 1 u32 2 text text" },
	{ "script", recode_event_request, "length 1 u32 3 text text 1" },
	{ "run reply", recode_event_reply, "length 1 u32 1 u32" },
	{ "status reply", recode_event_reply,
	  "length 1 u32 2 0 u32 [ text u64 u64 u64 u64 u32 text ]" },
};

const size_t codec_count = ARRAY_SIZE(codecs);

bool codec_is_stable(const struct codec *codec, struct bytes in)
{
	struct blob *once = blob_new(NULL), *twice = blob_new(once);
	const bool refused = codec->recode(in, once) != 0;
	const bool stable = talloc_total_size(once) <= FIXED_MEMORY + 4 * in.size &&
			    (refused || (codec->recode(blob_bytes(once), twice) == 0 &&
					 bytes_equal(blob_bytes(once), blob_bytes(twice))));

	talloc_free(once);
	return stable;
}

/* What well-behaved clients do, as seeds. */
#include <stdio.h>

#include "common/protocol.h"
#include "tests/fuzz/daemon/script.h"

#define ASK(name, shape) seed_control(client, CTDB_CONTROL_##name, shape)
#define HEADER(operation, node) "0 0x43544442 1 0 " #operation " " #node " 0 0 "
#define MESSAGE(srvid) HEADER(5, 0xF0000004) srvid " "
#define CALL(flags, function) HEADER(0, 0xF0000001) #flags " %v " #function " 0 2 0 'k"
#define RECORD_HEADER "9 0 0 0 0 0 "
#define CONNECTION "@10.9.9.9 @10.0.0.1"

void seed_control(uint8_t detail, uint32_t opcode, const char *shape)
{
	char whole[200];

	snprintf(whole, sizeof(whole), "%u %s", opcode, shape);
	seed_shape(STEP_CONTROL, detail, whole);
}

void seed_attach(uint8_t client)
{
	ASK(DB_ATTACH, "'v");
	ASK(DB_ATTACH_PERSISTENT, "'p");
}

static void use_records(uint8_t client)
{
	seed_attach(client);
	seed_shape(STEP_PACKET, client, CALL(1, 0xFF000001));
	ASK(PUSH_RECORD, "0 %v " RECORD_HEADER "\"k bytes");
	seed_attach(client + 1);
	seed_shape(STEP_PACKET, client + 1, CALL(4, 0xFF000003));
	ASK(UPDATE_RECORD, "%v 1 record");
	ASK(TRAVERSE_START, "%v 1 1 0");
}

static void delete_records(uint8_t client)
{
	seed_attach(client);
	seed_shape(STEP_PACKET, client, CALL(1, 0xFF000002));
	ASK(SCHEDULE_FOR_DELETION, "%v 0 " RECORD_HEADER "\"k");
	ASK(DB_VACUUM, "%v byte");
	ASK(ENABLE_SEQNUM, "%v");
	seed_shape(STEP_WAIT, 15, "");
	ASK(GET_DB_STATISTICS, "%v");
	ASK(SET_TUNABLE, "0 \"AllowClientDBAttach");
	seed_shape(STEP_HANG_UP, client, "");
	ASK(DB_DETACH, "%v");
}

static void commit(uint8_t client)
{
	seed_attach(client);
	ASK(TRANS3_COMMIT, "%p 2 record record");
	ASK(REGISTER_SRVID, "");
	ASK(TRAVERSE_START_EXT, "%p 1 1 0 1 0");
	ASK(GET_DB_SEQNUM, "%p 0");
	ASK(DB_ATTACH_REPLICATED, "'r");
	ASK(SET_RECMODE, "1");
}

static void restore(uint8_t client, const char *db)
{
	char id[8], transaction[16], push[16];

	snprintf(id, sizeof(id), "%%%s", db);
	snprintf(transaction, sizeof(transaction), "%s 7", id);
	snprintf(push, sizeof(push), "%s 0 5 0", id);
	seed_attach(client);
	ASK(DB_FREEZE, id);
	ASK(DB_TRANSACTION_START, transaction);
	ASK(WIPE_DATABASE, transaction);
	ASK(DB_PUSH_START, push);
	seed_shape(STEP_PACKET, client, MESSAGE("5 0") "( 0 2 record record )");
	ASK(DB_PUSH_CONFIRM, id);
	ASK(DB_SET_HEALTHY, id);
	ASK(DB_TRANSACTION_COMMIT, transaction);
	ASK(DB_THAW, id);
}

static void restore_volatile(uint8_t client)
{
	restore(client, "v");
}

static void restore_persistent(uint8_t client)
{
	restore(client, "p");
}

static void talk(uint8_t client)
{
	ASK(REGISTER_SRVID, "");
	ASK(TUNNEL_REGISTER, "");
	ASK(REGISTER_NOTIFY, "1 0 bytes");
	seed_shape(STEP_PACKET, client + 1, MESSAGE("1 0") "bytes");
	seed_shape(STEP_PACKET, client + 1, HEADER(10, 0) "1 0 0 bytes");
	seed_control(client | TO_OTHER_NODE, CTDB_CONTROL_CHECK_PID_SRVID, "5000000 1 0");
	ASK(PROCESS_EXISTS, "5000000");
	ASK(ECHO_DATA, "1 bytes");
	ASK(DEREGISTER_NOTIFY, "2 0");
	seed_shape(STEP_HANG_UP, client, "");
}

static void move_addresses(uint8_t client)
{
	ASK(ADD_PUBLIC_IP, "@10.0.0.3 8 \"eth0,eth1");
	ASK(GET_PUBLIC_IP_INFO, "@10.0.0.3");
	ASK(TAKEOVER_IP, "0 @10.0.0.2");
	ASK(SET_IFACE_LINK_STATE, "0x30687465 0 0 0 0 0");
	ASK(DEL_PUBLIC_IP, "@10.0.0.1 8 0");
	ASK(RELOAD_PUBLIC_IPS, "");
	seed_shape(STEP_WAIT, 15, "");
}

static void message_the_daemon(uint8_t client)
{
	seed_shape(STEP_PACKET, client, MESSAGE("0 0xFB000000") "( 0 0 1 0 )");
	seed_shape(STEP_WAIT, 5, "");
	seed_shape(STEP_PACKET, client, MESSAGE("0 0xFB010000") "( 0 )");
	seed_shape(STEP_PACKET, client, MESSAGE("0 0xFB030000") "( 0 0 1 0 1 )");
	seed_shape(STEP_PACKET, client, MESSAGE("0 0xFB040000") "( 1 0 1 0 1 )");
	seed_shape(STEP_PACKET, client, MESSAGE("0 0xFC000000") "( 1 )");
	seed_shape(STEP_PACKET, client, MESSAGE("0 0xF8000000") "( 0 0 1 0 )");
}

static void tickle(uint8_t client)
{
	seed_shape(STEP_WAIT, 10, "");
	ASK(TCP_CLIENT, CONNECTION);
	ASK(TCP_ADD_DELAYED_UPDATE, "@10.9.9.8 @10.0.0.2");
	ASK(GET_TCP_TICKLE_LIST, "@10.0.0.1");
	ASK(TCP_CLIENT_PASSED, CONNECTION);
	ASK(SEND_GRATUITOUS_ARP, "@10.0.0.1 0 \"eth0");
	ASK(DISABLE_NODE, "");
	ASK(TCP_REMOVE, CONNECTION);
}

static void operate(uint8_t client)
{
	ASK(SET_TUNABLE, "1 \"MonitorInterval");
	ASK(GET_TUNABLE, "\"KeepaliveLimit");
	ASK(GET_SCRIPT_STATUS, "35 1 0 2 \"legacy \"monitor");
	ASK(STOP_NODE, "");
	ASK(GET_REASON, "1");
	ASK(CONTINUE_NODE, "");
	ASK(SET_BAN_STATE, "0 1");
	seed_shape(STEP_WAIT, 15, "");
	ASK(RELOAD_NODES_FILE, "");
	ASK(GET_HISTORY, "");
}

void script_seeds(void (*prelude)(void))
{
	static void (*const errands[])(uint8_t client) = {
		use_records, delete_records, commit, restore_volatile, restore_persistent,
		talk,	     move_addresses, tickle, operate,	       message_the_daemon,
	};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(errands); i++) {
		if (prelude != NULL) {
			prelude();
		}
		errands[i / 2](i % 2);
		seed_end();
	}
}

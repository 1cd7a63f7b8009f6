/*
 * What comes from another node, with two whole daemons. Their traffic, from the greeting on, is
 * changed on its way, and packets are added to any lane.
 */
#include "server/database/commits/private.h"
#include "server/database/post.h"
#include "server/database/records/note.h"
#include "tests/fuzz/daemon/script.h"

void fuzz_one(TALLOC_CTX *memory, struct bytes input)
{
	script_play(memory, 2, input);
}

static void seed_tampering(void)
{
	seed_shape(STEP_TAMPER, 0, "u32 u32 byte");
}

static void seed_greetings(TALLOC_CTX *memory)
{
	for (unsigned offset = 0; offset < 300; offset += 20) {
		seed_shape(STEP_TAMPER, offset / 20 % TAMPER_LARGE,
			   talloc_asprintf(memory, "0 %u byte", offset));
		seed_shape(STEP_CUT, 0, "");
		seed_shape(STEP_WAIT, 5, "");
		seed_end();
	}
}

static void seed_heartbeats(TALLOC_CTX *memory)
{
	for (unsigned offset = 0; offset < 850; offset += 48) {
		seed_shape(STEP_WAIT, 1, "");
		seed_shape(STEP_TAMPER, TAMPER_LARGE | (offset / 48 & TAMPER_REPEATS),
			   talloc_asprintf(memory, "0 %u 3", offset));
		seed_shape(STEP_WAIT, 10, "");
		seed_end();
	}
}

/* Only the first heartbeat keeps its offset, so a session breaks once its node is heard. */
static void seed_short_sessions(void)
{
	seed_shape(STEP_WAIT, 1, "");
	seed_shape(STEP_TAMPER, TAMPER_LARGE | TAMPER_REPEATS, "0 5 0");
	seed_shape(STEP_WAIT, 20, "");
	seed_end();
}

/* Every status is changed in a way that lets no proposal of a view come to its end. */
static void seed_vain_proposals(void)
{
	seed_shape(STEP_TAMPER, TAMPER_LARGE | TAMPER_REPEATS,
		   "0 405 0x70003 0x568b4ab7 0x26244133 0xfaedfeff 0x100 0xce001000 0x300001 "
		   "0x10000 0x694c0000 0x74696d");
	seed_shape(STEP_POST, 1, "0xFFFFFF 0");
	seed_shape(STEP_WAIT, 20, "");
	seed_end();
}

static void seed_lane(enum lane lane, const char *shape)
{
	seed_shape(STEP_LANE, 2 * lane + 1, shape);
	seed_shape(STEP_WAIT, 3, "");
	seed_end();
}

static void seed_post(enum topic topic, const char *rest)
{
	char *shape = talloc_asprintf(NULL, "%u %s", topic, rest);

	seed_attach(0);
	seed_shape(STEP_POST, 1, shape);
	seed_shape(STEP_POST, 0, shape);
	seed_end();
	talloc_free(shape);
}

static void seed_databases(TALLOC_CTX *memory)
{
	char *version = talloc_strdup(memory, "");

	for (unsigned kind = 0; kind < NOTE_KINDS; kind++) {
		seed_post(TOPIC_RECORDS, talloc_asprintf(memory, "%%v %u 1 1 0 record", kind));
	}
	seed_post(TOPIC_RECORDS,
		  talloc_asprintf(memory, "%%v %u 1 1 0 u64 7 0 7 0", (unsigned)NOTE_LIST));
	for (size_t i = 0; i < sizeof(struct copy_version); i += sizeof(uint32_t)) {
		version = talloc_strdup_append(version, "0 ");
	}
	for (unsigned kind = 0; kind < MEMO_KINDS; kind++) {
		seed_post(TOPIC_COMMITS,
			  talloc_asprintf(memory, "%%p %u 0 1 0 %s record", kind, version));
	}
	seed_post(TOPIC_DEFINE, "%n 1 1 'n");
	seed_post(TOPIC_DETACH, "%v");
	seed_post(TOPIC_SEQNUM, "%v");
}

void fuzz_seeds(TALLOC_CTX *memory)
{
	script_seeds(seed_tampering);
	seed_greetings(memory);
	seed_heartbeats(memory);
	seed_short_sessions();
	seed_vain_proposals();
	seed_databases(memory);
	seed_lane(LANE_FLOW, "1 1 0");
	seed_lane(LANE_RELAY, "0x43544442 1 0 7 0 1 0 3 0 0 0 0 0 0");
	seed_lane(LANE_RELAY, "0x43544442 1 0 8 0 1 1 0 0 0");
	seed_lane(LANE_RECORDS, "0 u64 u32 1 0 %v record");
	seed_lane(LANE_TAKEOVER, "0 256 0 1 0 1 0 1 0 2 0 name:100 1 @10.0.0.1 0x4F 1");
	seed_lane(LANE_TAKEOVER, "1 256 0 9 0 1 0 1 0 2 0 name:100 1 @10.0.0.1 0x100 0");
	seed_lane(LANE_TICKLES, "0 @10.0.0.1 1 @10.9.9.9 @10.0.0.1");
	seed_lane(LANE_TICKLES, "2 @10.0.0.2 [ address @10.0.0.2 ]");
}

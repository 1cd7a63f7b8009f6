/* Plays an input against a cluster: as its clients, and as a node that has gone wrong. */
#pragma once

#include "tests/fuzz/fuzz.h"

/* Unless it says otherwise, the detail chooses one of four clients; odd ones are on node 1. */
enum script_step {
	STEP_WAIT,    /* The detail is the time, in tenths of a second. */
	STEP_CONTROL, /* u32 opcode, the input. For srvid 1. */
	STEP_PACKET,  /* Its length is put right. */
	STEP_BYTES,
	STEP_HANG_UP,
	STEP_STOP_READING,

	/* With two nodes. */
	STEP_CUT,
	STEP_TAMPER, /* u32 skip, u32 offset, the bytes. */
	STEP_LANE, /* A packet without its length. The detail is twice the lane, plus the sender. */
	STEP_POST, /* u32 topic, u32 db_id, the message. The detail is the sender. */
	STEP_KINDS,
};

/* In the detail of STEP_CONTROL. */
#define TO_OTHER_NODE 4
#define TO_ALL_NODES 8

/* In that of STEP_TAMPER. */
#define TAMPER_CUTS 1
#define TAMPER_REPEATS 2
#define TAMPER_LARGE 4

void script_play(TALLOC_CTX *memory, unsigned node_count, struct bytes input);

/* Seeds of what clients do. `prelude`, if any, puts its steps at the front of each. */
void script_seeds(void (*prelude)(void));

/* Steps of a seed. The second attaches the volatile database "v" and the persistent "p". */
void seed_control(uint8_t detail, uint32_t opcode, const char *shape);
void seed_attach(uint8_t client);

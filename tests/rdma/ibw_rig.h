/* Contexts and connections that record their callbacks and check every message, for tests. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <string.h>

#include "ib/address.h"
#include "ib/ibwrapper.h"
#include "tests/support/unit.h"

#define RIG_PORT 7400

struct rig {
	struct tevent_context *ev;
	struct tevent_context *second_ev; /* For nodes that can be paused. */
	bool paused;
	const uint32_t *sizes; /* Message n of each direction has sizes[n % size_count] bytes. */
	size_t size_count;
	int descriptors;
};

/* One end of a connection. */
struct side {
	struct node *node;
	struct ibw_conn *conn;
	bool connected;
	bool ended;
	enum ibw_state_conn final_state;
	int err;
	char *cause;
	unsigned to_send; /* Messages that wait for room. */
	unsigned sent;
	unsigned received;
	unsigned writable_calls;
	int verdict; /* What the receive callback returns. */
};

enum rig_event {
	ON_REQUEST,
	ON_ACCEPTED,
	ON_CONNECTED,
	ON_MESSAGE,
	ON_WRITABLE,
	ON_ENDED,
	RIG_EVENT_COUNT,
};

struct node {
	struct rig *rig;
	struct ibw_ctx *ctx;
	union ibw_address address;
	bool declines;
	unsigned requests;
	int accept_error;
	char *cause;	       /* Of accept_error, or of IBWS_ERROR. */
	struct side *accepted; /* The latest. */
	enum ibw_state_ctx reported;
	void (*hook)(struct side *side, enum rig_event event); /* Runs inside the callbacks. */
};

struct pair {
	struct side *client;
	struct side *server;
};

/* The teardown frees everything, and fails if a descriptor is left. */
int rig_setup(void **state);
int rig_teardown(void **state);
#define rig_case(f) cmocka_unit_test_setup_teardown(f, rig_setup, rig_teardown)

union ibw_address rig_address(const char *ip, uint16_t port);

/* `settings` is "name=value name=value". rig_node() also binds and listens. */
struct node *rig_unbound_node(struct rig *rig, struct tevent_context *ev, const char *settings);
struct node *rig_node(struct rig *rig, const char *ip, const char *settings);
struct node *rig_pausable_node(struct rig *rig, const char *ip, const char *settings);

struct side *rig_dial(struct node *from, const char *ip);
struct pair rig_connect(struct node *from, struct node *to);

/* A connection from node 1 to node 2. */
struct pair rig_pair(struct rig *rig, const char *settings);

void rig_use_sizes(struct rig *rig, const uint32_t *sizes, size_t count);
void rig_fill(void *buf, unsigned number, uint32_t size);

/* Sends what there is room for, and the rest from the writable callback. */
void rig_send(struct side *side, unsigned count);

/* Passes a message each way. */
void rig_exchange(struct pair pair);

void rig_expect_end(struct side *side, enum ibw_state_conn state, int err, const char *words);
struct ibw_stats rig_stats(const struct side *side);

/* Runs one turn of the loops, or fails the test if `deadline` has passed. */
void rig_step(struct rig *rig, uint64_t deadline, const char *awaited);
uint64_t rig_deadline(void);

/* Runs the loop until it has nothing to do at present. */
void rig_settle(struct rig *rig);

#define rig_wait(rig, condition)                                   \
	for (uint64_t deadline_ = rig_deadline(); !(condition);) { \
		rig_step(rig, deadline_, #condition);              \
	}

#define assert_contains(text, words)                                  \
	do {                                                          \
		if (strstr(text, words) == NULL) {                    \
			fail_msg("\"%s\" lacks \"%s\"", text, words); \
		}                                                     \
	} while (0)

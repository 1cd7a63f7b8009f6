/*
 * The guard's word: a UDP datagram of 40 bytes, which are "FERRYWD", the version 1, and a secret
 * of 32 bytes. Peers know the secret's SHA-256 beforehand, so the sender's address does not matter.
 */
#pragma once

#include <talloc.h>
#include <tevent.h>

#include "common/address.h"
#include "common/error.h"
#include "common/nodes.h"

#define WORD_SECRET_SIZE 32
#define WORD_HASH_SIZE 32

struct word_route {
	union address from;
	uint32_t count;
	union address to[MAX_NODES];
};

/* Returns false if the system's policy forbids the algorithm. */
bool word_hash(const uint8_t secret[WORD_SECRET_SIZE], uint8_t hash[WORD_HASH_SIZE]);

/* Sends at once, and blocks for about 50 ms to repeat it. */
void word_give(const struct word_route *route, const uint8_t secret[WORD_SECRET_SIZE]);

typedef void (*word_fn)(void *arg, const uint8_t hash[WORD_HASH_SIZE]);

/* Calls `fn` for each well-formed datagram, until `mem_ctx` is freed. */
int word_listen(TALLOC_CTX *mem_ctx, struct tevent_context *ev, const union address *address,
		word_fn fn, void *arg, struct error *error);

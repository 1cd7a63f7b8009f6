/* A database as smbd uses it: through the node's file, asking the daemon only when it must. */
#pragma once

#include <sys/stat.h>
#include <tdb.h>

#include "common/record.h"
#include "tests/bench/session.h"

struct database {
	struct session session;
	struct tdb_context *tdb;
	uint32_t id;
};

/* As long as the keys of locking.tdb. */
struct key {
	uint64_t family, number, unused;
};

/* What the file holds under every key. */
struct stored {
	struct ctdb_record_header header;
	struct {
		uint64_t count;
		uint8_t filling[56];
	} value;
};

/* Every failure ends the program. */
struct database *database_open(const char *socket_path, bool persistent);

/* A volatile database of its own, with read-only copies allowed. */
struct database *database_open_shared(const char *socket_path);
void database_close(struct database *db);

/* Reads the local file. What is not there reads as zeros; returns whether a header was. */
bool database_read(struct database *db, struct bytes key, struct stored *stored);

/* The halves of a call that brings a record to this node. Several may be under way. */
void database_call(struct database *db, struct key key);
void database_await_call(struct database *db);

/* Gives a volatile record's count as smbd reads it: from any usable copy, or by a fetch. */
uint64_t database_get(struct database *db, struct key key);

/* Under the chain lock, adds to a volatile record's count, and returns the sum. */
uint64_t database_add(struct database *db, struct key key, uint64_t amount);

/* Adds one to a persistent record's count in a transaction, and returns its sequence number. */
uint64_t database_commit(struct database *db, struct key key);

uint64_t database_sequence_number(struct database *db);

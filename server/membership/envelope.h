/*
 * The form of the membership file and of the lock's note: one 512-byte sector, which a disk writes
 * whole or not at all. It holds 8 bytes that name the kind, u32 version, u32 size, the content,
 * zeros, and at the end a u64 checksum of all before it.
 */
#pragma once

#include "common/error.h"
#include "common/util.h"

#define ENVELOPE_SIZE 512
#define ENVELOPE_RECORD "FerryMem"
#define ENVELOPE_NOTE "FerryNot"

struct envelope {
	uint8_t bytes[ENVELOPE_SIZE];
};

struct envelope envelope_seal(const char *kind, const void *content, size_t size);

/* Gives EBADMSG for damage, and EPROTO for the version of a later release. */
int envelope_open(struct bytes bytes, const char *kind, void *content, size_t size,
		  struct error *error);

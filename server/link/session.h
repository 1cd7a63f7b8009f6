/*
 * A session carries packets between two daemons once and in order, over one connection after
 * another. It does no I/O: packets go in and frames come out, and the reverse.
 *
 * Each lane is a stream of bytes, in which every packet begins with a u32 length that counts
 * the whole packet. A frame holds a piece of one lane, so many small packets share a frame and
 * a large one does not hold up the other lanes. Bytes are kept until they are acknowledged.
 */
#pragma once

#include <stdbool.h>
#include <talloc.h>

#include "common/error.h"
#include "common/util.h"
#include "server/link/lane.h"

#define FRAME_HEADER_SIZE 24
#define FRAME_MAX_SIZE (256 * KIB)
#define FRAME_MAX_PIECES 16

enum frame_flag {
	FRAME_PING = 1, /* Answer, and acknowledge every lane. */
	FRAME_PONG = 2,
};

struct session;

/* A frame to send. It points into itself and into the session. */
struct frame {
	uint8_t header[FRAME_HEADER_SIZE];
	struct iovec iov[FRAME_MAX_PIECES];
	int count;
	enum lane lane;
	uint32_t flags;
};

/* May queue packets, but must not free the session. An error ends session_receive(). */
typedef int (*session_packet_fn)(void *arg, enum lane lane, struct bytes packet,
				 struct error *error);

struct session *session_new(TALLOC_CTX *mem_ctx, session_packet_fn fn, void *arg);

/* After an error here or in session_receive() the session is of no further use. */
int session_queue(struct session *session, enum lane lane, const struct iovec *iov, int count);
void session_ping(struct session *session);

/* The bytes of a lane that the peer has not acknowledged. */
size_t session_backlog(const struct session *session, enum lane lane);

/* Describes the next frame of at most `max_size` bytes, if one is due. Changes nothing. */
bool session_next_frame(const struct session *session, size_t max_size, struct frame *frame);
void session_frame_sent(struct session *session, const struct frame *frame);

/* Takes a frame from the peer, and tells its flags. */
int session_receive(struct session *session, struct bytes frame, uint32_t *flags,
		    struct error *error);

/* On a new connection each side tells what it has received, and the other goes on from there. */
void session_received(const struct session *session, uint64_t received[LANE_COUNT]);
int session_resume(struct session *session, const uint64_t received[LANE_COUNT],
		   struct error *error);

/*
 * From version 2 a session may have several connections at once, and needs no greeting to change
 * over: the sender goes back to what has been acknowledged, and the receiver skips what it has.
 * Without session_allow_paths(), rewinding does nothing.
 */
void session_allow_paths(struct session *session);
void session_rewind(struct session *session);

/* In bytes, of all lanes. */
uint64_t session_acknowledged(const struct session *session);

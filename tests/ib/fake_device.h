/*
 * Stands in for libibverbs and librdmacm with one connection, whose peer is the test. It
 * enforces what hardware does and rxe does not:
 *
 * - An unsignalled send keeps its entry of the queue until a later completion is polled.
 * - A send that is not inline is read from its buffer no sooner than it completes.
 */
#pragma once

#include <rdma/rdma_cma.h>
#include <stdbool.h>

#include "ib/wire.h"

#define FAKE_MAX_INLINE 80
#define FAKE_FRAME_SIZE 256

/* The library may use buffers of FAKE_FRAME_SIZE bytes. The peer's window never runs out. */
void fake_request_connection(void);
void fake_raise(enum rdma_cm_event_type type);

/* The same with other private data, which has to last until the library has had its turn. */
void fake_request_connection_with(const void *hello, uint8_t size);
void fake_raise_with(enum rdma_cm_event_type type, const void *data, uint8_t size);

/* Returns whether a posted receive has taken the frame. */
bool fake_receive(const void *frame, size_t size);

/* Completes the oldest receive with an empty frame, or with a failure. */
void fake_receive_empty_frame(void);
void fake_fail_receive(enum ibv_wc_status status);

/* Carries out the posted sends, and passes each frame to `take`. */
void fake_transmit(void (*take)(uint8_t *frame, uint32_t size));

/* Makes ibv_post_send() fail from now on. */
void fake_refuse_sends(int err);

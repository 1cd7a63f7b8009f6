/* The attributes of ibw_init(), which ibwrapper.h describes. */
#pragma once

#include "ib/ibwrapper.h"

struct ibw_options {
	uint32_t max_send_wr;
	uint32_t max_recv_wr;
	uint32_t recv_bufsize;
	uint32_t max_inline;
	uint32_t max_queued_bytes;
	uint32_t max_recv_message;
	uint32_t idle_ms;
	uint32_t connect_timeout_ms;
	uint32_t keepalive_ms;
	uint32_t keepalive_probes;
	uint32_t ack_timeout;
};

/* Fills in every option. EINVAL for an unknown name or a bad value. */
int ibw_options_parse(struct ibw_options *options, const struct ibw_initattr *attr, int nattr);

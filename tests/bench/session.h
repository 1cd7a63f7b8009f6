/*
 * A plain blocking client, so that the benchmark measures the daemon and favours neither.
 * Every failure ends the program.
 */
#pragma once

#include "common/packet.h"

#define SESSION_MAX_DATA MIB

struct session {
	int fd;
	uint32_t pnn;
	size_t start, end;
	uint8_t input[2 * SESSION_MAX_DATA];
};

void session_open(struct session *session, const char *socket_path);

/* Makes one system call for the packet. */
void session_send(struct session *session, const struct packet *packet);

/* The packet lasts until the next call. */
void session_receive(struct session *session, struct packet *packet);

/* Sends `packet` as a control, and replaces it with the reply. */
void session_ask(struct session *session, struct packet *packet);

/* Runs a control that has no data, and returns its status. */
int32_t session_control(struct session *session, uint32_t pnn, uint32_t opcode, uint64_t srvid);

/* Makes a call on `fd` fail instead of waiting for ever. */
void limit_waiting(int fd);

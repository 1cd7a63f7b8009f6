/*
 * The least that any daemon has to do: two processes that only pass bytes between a unix socket and
 * a TCP connection on loopback, as many at a time as there are. They sleep between packets.
 */
#pragma once

#include <stdbool.h>

/* Gives the clients' ends. With `reflect` the far relay itself sends everything back. */
void floor_start(bool reflect, int *near_fd, int *far_fd);

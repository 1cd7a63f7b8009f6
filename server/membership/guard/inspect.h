/* What /proc tells about another process. Whatever cannot be found out counts against it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <talloc.h>

/* Remembers the listening sockets of each network namespace, so that they are read only once. */
struct listeners;

struct listeners *listeners_new(TALLOC_CTX *mem_ctx);

/* Whether the process has a listening TCP or unix socket. */
bool inspect_listens(struct listeners *listeners, pid_t pid);

/* Whether all its threads have come to a halt. */
bool inspect_is_stopped(pid_t pid);

/* The answer lasts only while the process is stopped. */
bool inspect_may_hold_tdb_lock(pid_t pid);

/* Whether a process of the group has been killed and has yet to end. A zombie has ended. */
bool inspect_group_is_dying(pid_t group);

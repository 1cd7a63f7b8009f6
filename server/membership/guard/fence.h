/*
 * A set of processes that are stopped, continued and killed together. Each is held by a pidfd, so
 * a signal never reaches a stranger that has got its pid. A process leaves the set by ending.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <talloc.h>
#include <tevent.h>

struct fence;

/* `on_exits`, if any, is called from the event loop after processes have left. */
struct fence *fence_new(TALLOC_CTX *mem_ctx, struct tevent_context *ev, void (*on_exits)(void *arg),
			void *arg);

/* Takes over `pidfd`, also on failure. Adding a process again changes nothing. */
int fence_add(struct fence *fence, pid_t pid, int pidfd);

unsigned fence_count(const struct fence *fence);

/* Also holds for processes that are added later. */
void fence_set_stopped(struct fence *fence, bool stopped);

/* Stops them once, and leaves it to another fence to continue them. */
void fence_stop_all(struct fence *fence);

void fence_kill_all(struct fence *fence);

/* Blocks until the set is empty. Returns false if the time was too short for that. */
bool fence_wait_empty(struct fence *fence, uint64_t timeout_ms);

enum verdict {
	VERDICT_SPARE,
	VERDICT_KILL,
	VERDICT_LATER,
};

/* Puts the present processes on trial, which each leaves by being spared or by ending. */
void fence_open_trial(struct fence *fence);

/* Asks about those that have no verdict yet, and carries it out. Returns how many remain so. */
unsigned fence_judge(struct fence *fence, enum verdict (*judge)(void *arg, pid_t pid), void *arg);

bool fence_trial_is_over(const struct fence *fence);

/* The event socket of a whole daemon. No script can be started. */
#include <sys/stat.h>

#include "common/payload_events.h"
#include "tests/fuzz/daemon/cluster.h"

#define MAX_STEPS 32

enum {
	STEP_REQUEST,
	STEP_BYTES,
	STEP_HANG_UP,
	STEP_KINDS
};

struct visit {
	struct bytes input;
	struct caller *caller;
};

static void hang_up(struct visit *visit)
{
	struct event_reply reply;

	for (struct bytes bytes; (bytes = caller_read(visit->caller)).size > 0;) {
		int ret = event_reply_decode(visit, bytes, &reply);

		assert(ret == 0);
	}
	TALLOC_FREE(visit->caller);
}

static void play_step(struct visit *visit, struct step step)
{
	const uint32_t length = sizeof(length) + step.data.size;

	if (visit->caller == NULL) {
		visit->caller = caller_new(visit, cluster_node(0)->paths->event_socket);
	}
	if (step.kind % STEP_KINDS == STEP_REQUEST) {
		caller_write(visit->caller, bytes_of(&length, sizeof(length)));
	}
	caller_write(visit->caller, step.data);
	if (step.detail < 128) {
		cluster_wait(1);
	}
	if (step.kind % STEP_KINDS == STEP_HANG_UP) {
		hang_up(visit);
	}
}

static void play(void *arg)
{
	struct visit *visit = arg;
	struct step step;

	for (int i = 0; i < MAX_STEPS && step_next(visit, &visit->input, &step); i++) {
		play_step(visit, step);
	}
	play_step(visit, (struct step){ .kind = STEP_HANG_UP });
	cluster_wait(1);
}

void fuzz_one(TALLOC_CTX *memory, struct bytes input)
{
	const struct bytes script = bytes_of_text("#!/bin/true\n");
	struct visit *visit = talloc_zero(memory, struct visit);
	const char *outsider;
	struct stat info;

	chmod(scratch_write(memory, "node0/events/c/10.s.script", script), 0700);
	outsider = scratch_write(memory, "node0/10.s.script", script);
	visit->input = input;
	cluster_run(memory, 1, play, visit);
	assert(stat(outsider, &info) == 0 && (info.st_mode & S_IXUSR) == 0);
}

void fuzz_seeds(UNUSED TALLOC_CTX *memory)
{
	seed_shape(STEP_REQUEST, 0, "1 u32 1 \"c \"monitor text 1 1");
	seed_shape(STEP_REQUEST, 0, "1 u32 2 \"c \"monitor");
	seed_end();
	seed_shape(STEP_REQUEST, 0, "0 u32 3 \"c \"10.s 0");
	seed_shape(STEP_REQUEST, 128, "0 u32 1 \"c \"startup 0 0 0");
	seed_shape(STEP_HANG_UP, 0, "");
	seed_end();
	seed_shape(STEP_REQUEST, 0, "1 u32 3 \".. \"10.s 1");
	seed_shape(STEP_BYTES, 0, "length 1 u32 2 \"legacy \"init");
	seed_end();
}

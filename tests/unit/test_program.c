#include "tests/support/unit.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "common/log.h"
#include "common/program.h"
#include "common/util.h"

#define RUNNING 1000

struct rig {
	struct tevent_context *ev;
	struct program_settings settings;
	struct program *program;
	int result;
};

static void on_ended(void *arg, int result)
{
	struct rig *rig = arg;

	assert_int_equal(rig->result, RUNNING);
	rig->result = result;
}

static struct rig *rig_new(TALLOC_CTX *mem_ctx)
{
	struct rig *rig = talloc_zero(mem_ctx, struct rig);

	rig->ev = tevent_context_init(rig);
	rig->settings = (struct program_settings){
		.timers = timers_new(rig, rig->ev),
		.name = "test",
		.log_level = LEVEL_DEBUG,
		.ended = on_ended,
		.arg = rig,
	};
	return rig;
}

static void start(struct rig *rig, const char *code)
{
	struct program_settings settings = rig->settings;
	struct error error;

	settings.argv = (const char *[]){ "/bin/sh", "-c", code, NULL };
	rig->result = RUNNING;
	assert_int_equal(program_start(rig, &settings, &rig->program, &error), 0);
}

static int finish(struct rig *rig)
{
	while (rig->result == RUNNING) {
		tevent_loop_once(rig->ev);
	}
	return rig->result;
}

static void the_limit_ends_it_and_the_loop_reaps_it(void **state)
{
	struct rig *rig = rig_new(*state);
	pid_t pid;

	rig->settings.limit_s = 1;
	start(rig, "exec sleep 600");
	pid = program_pid(rig->program);
	assert_int_equal(finish(rig), -SIGKILL);
	while (kill(pid, 0) == 0) {
		tevent_loop_once(rig->ev);
	}
}

static int count_descriptors(void)
{
	int count = 0;

	for (int fd = 0; fd < 1024; fd++) {
		count += fcntl(fd, F_GETFD) >= 0;
	}
	return count;
}

static void only_so_many_pipes_outlive_their_programs(void **state)
{
	struct rig *rig = rig_new(*state);
	int gates[150], before = count_descriptors();

	for (size_t i = 0; i < ARRAY_SIZE(gates); i++) {
		rig->settings.gate = &gates[i];
		start(rig, "cat <&3 &");
		assert_int_equal(finish(rig), 0);
		talloc_free(rig->program);
	}
	assert_int_equal(count_descriptors() - before, ARRAY_SIZE(gates) + 128);
	for (size_t i = 0; i < ARRAY_SIZE(gates); i++) {
		close(gates[i]);
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		unit_case(the_limit_ends_it_and_the_loop_reaps_it),
		unit_case(only_so_many_pipes_outlive_their_programs),
	};

	return unit_main(argc, argv, tests);
}

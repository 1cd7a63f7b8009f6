/* ctdb-harness: proves the fabric between hosts. doc/harness.md is its manual. */
#include <stdio.h>

#include "tests/harness/report.h"
#include "tests/harness/run.h"

enum outcome {
	OUTCOME_CLEAN = 0,
	OUTCOME_FAULT = 1,
	OUTCOME_ERROR = 2,
};

static enum outcome test_fabric(struct fabric *fabric, struct timers *timers,
				const struct options *options, struct error *error)
{
	struct endpoint_counters work;
	int ret = options->via == VIA_DAEMON ? fabric_open_daemon(fabric, timers, options, error)
					     : fabric_open_direct(fabric, timers, options, error);

	if (ret != 0 || run_test(fabric, timers, options, &work, error) != 0 ||
	    report_print(fabric, options, run_counts_work(fabric) ? &work : NULL, error) != 0) {
		return OUTCOME_ERROR;
	}
	return report_is_clean(fabric) ? OUTCOME_CLEAN : OUTCOME_FAULT;
}

static enum outcome harness(const struct options *options, struct error *error)
{
	struct tevent_context *ev = tevent_context_init(NULL);
	struct timers *timers = ev != NULL ? timers_new(ev, ev) : NULL;
	struct fabric *fabric = talloc_zero(NULL, struct fabric);
	enum outcome outcome = OUTCOME_ERROR;

	if (timers == NULL || fabric == NULL) {
		error_system(error, "cannot make an event loop");
	} else {
		outcome = test_fabric(fabric, timers, options, error);
	}
	talloc_free(fabric);
	talloc_free(timers);
	talloc_free(ev);
	return outcome;
}

int main(int argc, const char **argv)
{
	TALLOC_CTX *mem_ctx = talloc_new(NULL);
	enum outcome outcome = OUTCOME_ERROR;
	struct options options;
	struct error error;

	if (options_parse(mem_ctx, argc, argv, &options, &error) == 0) {
		outcome = options.answered ? OUTCOME_CLEAN : harness(&options, &error);
	}
	if (outcome == OUTCOME_ERROR) {
		fprintf(stderr, "ctdb-harness: %s\n", error.text);
	}
	talloc_free(mem_ctx);
	return outcome;
}

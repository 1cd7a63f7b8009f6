#include "server/membership/guard/sweeper.h"

#include <signal.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/util.h"
#include "server/membership/guard/inspect.h"
#include "server/membership/guard/kernel.h"

/* Well within the margin that the others add to a lease. */
#define LONGEST_REST_MS 16

struct sweeper {
	struct ledger *ledger;
	const struct sweeper_handlers *handlers;
	void *arg;

	struct timer *again;
	unsigned rest_ms;
	bool complained;
};

static void open_withdrawal(struct sweeper *sweeper)
{
	/* Read first: a script that is launched in view of the new count is not to be killed. */
	pid_t script = ledger_script(sweeper->ledger);

	ledger_count_withdrawal(sweeper->ledger);
	if (script != 0) {
		killpg(script, SIGKILL);
	}
	sweeper->rest_ms = 1;
	sweeper->complained = false;
}

static bool is_dying(pid_t script)
{
	return script != 0 && inspect_group_is_dying(script);
}

/* Returns whether the withdrawal is complete. */
static bool sweep(struct sweeper *sweeper)
{
	bool unsettled = is_dying(ledger_script(sweeper->ledger)) ||
			 is_dying(ledger_last_script(sweeper->ledger));
	struct error error;
	size_t count;
	union address *claims = ledger_claims(sweeper, sweeper->ledger, &count);
	int ret = claims != NULL ? kernel_withdraw(claims, count, &error) : error_no_memory(&error);

	talloc_free(claims);
	if (ret != 0 && !sweeper->complained) {
		sweeper->complained = true;
		sweeper->handlers->trouble(sweeper->arg, error.text);
	}
	return ret == 0 && !unsettled;
}

static unsigned next_rest_ms(struct sweeper *sweeper)
{
	unsigned rest_ms = sweeper->rest_ms;

	sweeper->rest_ms = MIN(2 * rest_ms, LONGEST_REST_MS);
	return rest_ms;
}

static void on_again(void *arg)
{
	struct sweeper *sweeper = arg;

	if (!sweep(sweeper)) {
		timer_start(sweeper->again, next_rest_ms(sweeper));
	} else if (sweeper->handlers->finished != NULL) {
		sweeper->handlers->finished(sweeper->arg);
	}
}

struct sweeper *sweeper_new(TALLOC_CTX *mem_ctx, struct timers *timers, struct ledger *ledger,
			    const struct sweeper_handlers *handlers, void *arg)
{
	struct sweeper *sweeper = talloc(mem_ctx, struct sweeper);

	if (sweeper == NULL) {
		return NULL;
	}
	*sweeper = (struct sweeper){ .ledger = ledger, .handlers = handlers, .arg = arg };
	sweeper->again = timer_new(sweeper, timers, on_again, sweeper);
	if (sweeper->again == NULL) {
		TALLOC_FREE(sweeper);
	}
	return sweeper;
}

void sweeper_begin(struct sweeper *sweeper)
{
	open_withdrawal(sweeper);
	if (sweep(sweeper)) {
		sweeper_stop(sweeper);
	} else {
		timer_start(sweeper->again, next_rest_ms(sweeper));
	}
}

bool sweeper_is_busy(const struct sweeper *sweeper)
{
	return timer_is_running(sweeper->again);
}

void sweeper_stop(struct sweeper *sweeper)
{
	timer_stop(sweeper->again);
}

bool sweeper_run(struct sweeper *sweeper, uint64_t timeout_ms)
{
	uint64_t start_ms = clock_now_ms();

	open_withdrawal(sweeper);
	while (!sweep(sweeper)) {
		if (clock_now_ms() - start_ms >= timeout_ms) {
			return false;
		}
		usleep(1000 * next_rest_ms(sweeper));
	}
	return true;
}

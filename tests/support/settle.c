/* A descriptor is always ready. Others take turns with it, so two turns in a row mean rest. */
#include "tests/support/settle.h"

#include <assert.h>
#include <sys/eventfd.h>

#include "common/util.h"

#define MAX_TURNS 100000

struct settler {
	struct tevent_context *ev;
	bool had_turn;
};

static void on_ready(UNUSED struct tevent_context *ev, UNUSED struct tevent_fd *fde,
		     UNUSED uint16_t flags, void *arg)
{
	((struct settler *)arg)->had_turn = true;
}

struct settler *settler_new(TALLOC_CTX *mem_ctx, struct tevent_context *ev)
{
	struct settler *settler = talloc_zero(mem_ctx, struct settler);
	struct tevent_fd *fde;

	assert(settler != NULL);
	settler->ev = ev;
	fde = tevent_add_fd(ev, settler, eventfd(1, EFD_CLOEXEC), TEVENT_FD_READ, on_ready,
			    settler);
	assert(fde != NULL);
	tevent_fd_set_auto_close(fde);
	return settler;
}

bool settle(struct settler *settler)
{
	unsigned turns = 0;

	for (unsigned idle = 0; idle < 2; turns++) {
		assert(turns < MAX_TURNS);
		settler->had_turn = false;
		tevent_loop_once(settler->ev);
		idle = settler->had_turn ? idle + 1 : 0;
	}
	return turns > 2;
}

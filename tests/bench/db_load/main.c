/* Loads the databases of some nodes as smbd would. */
#include <err.h>

#include "common/text.h"
#include "tests/bench/db_load/works.h"

#define FIRST_SOCKET 4

static const struct work {
	const char *name;
	void (*run)(const struct order *order);
} works[] = {
	{ "fill", work_fill },	     { "write", work_write },	{ "touch", work_touch },
	{ "migrate", work_migrate }, { "commit", work_commit }, { "share", work_share },
	{ "tour", work_tour },
};

static bool parse_order(int argc, char **argv, struct order *order)
{
	uint64_t duration_ms;

	if (argc <= FIRST_SOCKET || argc > FIRST_SOCKET + MAX_NODES ||
	    !text_to_number(argv[2], UINT32_MAX, &order->keys) || order->keys == 0 ||
	    !text_to_number(argv[3], UINT32_MAX, &duration_ms)) {
		return false;
	}
	order->duration_ns = duration_ms * 1000000;
	order->sockets = argv + FIRST_SOCKET;
	order->node_count = argc - FIRST_SOCKET;
	return true;
}

int main(int argc, char **argv)
{
	struct order order;
	bool valid = parse_order(argc, argv, &order);

	for (size_t i = 0; valid && i < ARRAY_SIZE(works); i++) {
		if (strcmp(argv[1], works[i].name) == 0) {
			works[i].run(&order);
			return 0;
		}
	}
	errx(2, "usage: db-load fill|write|touch|migrate|commit|share|tour KEYS MILLISECONDS "
		"SOCKET...");
}

#include "tests/harness/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

void progress_clear(void)
{
	if (isatty(STDERR_FILENO)) {
		fputs("\r\033[K", stderr);
	}
}

static void show_awaited(const struct fabric *fabric)
{
	size_t awaited = 0;

	for (size_t i = 0; i < fabric->count; i++) {
		const struct peer *peer = fabric->peers[i];

		if (peer->state == PEER_AWAITED && awaited++ == 0) {
			fprintf(stderr, "waiting for %s", address_host(&peer->address).text);
		}
	}
	if (awaited > 1) {
		fprintf(stderr, " and %zu more", awaited - 1);
	}
}

static void show_traffic(const struct fabric *fabric, enum stage stage)
{
	uint64_t sent = 0, received = 0;
	size_t faults = 0;

	for (size_t i = 0; i < fabric->count; i++) {
		sent += fabric->peers[i]->sender->acknowledged.messages;
		received += fabric->peers[i]->checker.messages;
		faults += fabric->peers[i]->fault.kind != FAULT_NONE;
	}
	fprintf(stderr, "%s: %" PRIu64 " sent, %" PRIu64 " received, %zu fault%s",
		stage == STAGE_FLOODING ? "flooding" : "timing", sent, received, faults,
		faults == 1 ? "" : "s");
}

void progress_show(const struct fabric *fabric, enum stage stage, uint64_t elapsed_s)
{
	progress_clear();
	fprintf(stderr, "%4" PRIu64 " s  ", elapsed_s);
	if (stage == STAGE_MEETING) {
		show_awaited(fabric);
	} else {
		show_traffic(fabric, stage);
	}
	if (!isatty(STDERR_FILENO)) {
		fputc('\n', stderr);
	}
}

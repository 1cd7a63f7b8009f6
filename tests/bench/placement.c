/* Times the default allocation algorithm: placement ADDRESSES NODES. Prints milliseconds as JSON.
 */
#include <stdio.h>
#include <stdlib.h>
#include <talloc.h>

#include "common/clock.h"
#include "server/failover/addresses/allocate.h"

#define SUBNETS 4

static struct placement *placements;
static size_t count;
static struct allocation_rules rules = { .algorithm = ALGORITHM_LCP2 };

/* Half of the subnets are IPv6. */
static union address address_at(size_t index)
{
	size_t subnet = index * SUBNETS / count;
	union address address;
	char text[64];

	snprintf(text, sizeof(text), subnet < SUBNETS / 2 ? "10.%zu.%zu.%zu" : "fd00:%zx::%zx:%zx",
		 subnet, index / 256, index % 256);
	if (address_parse(text, 0, &address) != 0) {
		abort();
	}
	return address;
}

/* From the last result, with only the first `healthy` nodes eligible. */
static double run_ms(uint32_t healthy)
{
	struct nodeset eligible = NO_NODES;
	uint64_t start_ns;

	for (uint32_t pnn = 0; pnn < healthy; pnn++) {
		nodeset_put(&eligible, pnn, true);
	}
	for (size_t i = 0; i < count; i++) {
		placements[i].eligible = eligible;
	}
	start_ns = clock_now_ns();
	if (allocate(placements, count, &rules) != 0) {
		abort();
	}
	return (double)(clock_now_ns() - start_ns) / 1e6;
}

int main(int argc, char **argv)
{
	uint32_t nodes = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;

	count = argc == 3 ? strtoul(argv[1], NULL, 10) : 0;
	if (count < 1 || count > UINT16_MAX || nodes < 2 || nodes > MAX_NODES) {
		fprintf(stderr, "usage: placement ADDRESSES NODES\n");
		return 1;
	}
	placements = talloc_array(NULL, struct placement, count);
	if (placements == NULL) {
		abort();
	}
	for (size_t i = 0; i < count; i++) {
		placements[i] = (struct placement){ address_at(i), NO_NODE, NO_NODE, NO_NODES };
	}
	rules.node_count = nodes;
	printf("{\"free\": %f", run_ms(nodes));
	printf(", \"lost\": %f", run_ms(nodes - 1));
	printf(", \"back\": %f", run_ms(nodes));
	run_ms(1);
	printf(", \"join\": %f}\n", run_ms(nodes));
	talloc_free(placements);
	return 0;
}

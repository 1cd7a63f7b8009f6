#include <stdio.h>
#include <unistd.h>

#include "tests/support/transport_suite.h"

int main(int argc, char **argv)
{
	char addresses[2][32];

	/* Cases run side by side, so each process takes loopback addresses of its own. */
	for (int i = 0; i < 2; i++) {
		snprintf(addresses[i], sizeof(addresses[i]), "127.%d.%d.%d", (getpid() >> 8) & 0xFF,
			 getpid() & 0xFF, 201 + i);
	}
	return transport_suite_main(argc, argv, &tcp_transport, addresses[0], addresses[1]);
}

#include "tests/support/transport_suite.h"

int main(int argc, char **argv)
{
	return transport_suite_main(argc, argv, &ib_transport, false, "10.77.0.1", "10.77.0.2");
}

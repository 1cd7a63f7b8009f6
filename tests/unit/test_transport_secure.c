#include "tests/support/transport_suite.h"

int main(int argc, char **argv)
{
	return transport_suite_on_loopback(argc, argv, true);
}

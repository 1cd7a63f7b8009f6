/* Prints the options that make perftest use the RDMA port behind an address of this host. */
#include <err.h>
#include <netdb.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <string.h>

/* A RoCE port lists an address once for each version. Like librdmacm, this prefers the second. */
static int gid_index(struct rdma_cm_id *id)
{
	const union ibv_gid *gid = &id->route.addr.addr.ibaddr.sgid;
	struct ibv_port_attr port;
	int found = -1;

	if (ibv_query_port(id->verbs, id->port_num, &port) != 0) {
		err(1, "cannot query the RDMA port");
	}
	for (int i = 0; i < port.gid_tbl_len; i++) {
		struct ibv_gid_entry entry;

		if (ibv_query_gid_ex(id->verbs, id->port_num, i, &entry, 0) == 0 &&
		    memcmp(entry.gid.raw, gid->raw, sizeof(gid->raw)) == 0 &&
		    (found < 0 || entry.gid_type == IBV_GID_TYPE_ROCE_V2)) {
			found = i;
		}
	}
	if (found < 0) {
		errx(1, "the RDMA port has no GID for the address");
	}
	return found;
}

int main(int argc, char **argv)
{
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST }, *address;
	struct rdma_cm_id *id;

	if (argc != 2 || getaddrinfo(argv[1], NULL, &hints, &address) != 0) {
		errx(2, "usage: rdma-port ADDRESS");
	}
	if (rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP) != 0 ||
	    rdma_bind_addr(id, address->ai_addr) != 0 || id->verbs == NULL) {
		errx(1, "no RDMA device of this host has the address %s", argv[1]);
	}
	printf("--ib-dev=%s --ib-port=%u ", ibv_get_device_name(id->verbs->device), id->port_num);
	if (id->verbs->device->transport_type == IBV_TRANSPORT_IWARP) {
		puts("--rdma_cm");
	} else {
		printf("--gid-index=%d\n", gid_index(id));
	}
	rdma_destroy_id(id);
	freeaddrinfo(address);
	return 0;
}

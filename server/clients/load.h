/* What the daemon keeps on somebody's behalf: requests until their answer, and registrations. */
#pragma once

#include "server/clients/budget.h"

#define LOAD_MAX_REQUESTS 4096
#define LOAD_MAX_MIB 16
#define LOAD_ALL_MIB 32

/* The requests of one client, or from one node. */
struct load {
	unsigned count;
	size_t size;
	struct gate gate; /* Closed from either limit on, until both are down to a half. */
};

/* One request's part in both. Either may be NULL. */
struct charge {
	struct budget *budget;
	struct load *load;
	size_t size;
};

/* `size` is that of the data which the request keeps. */
struct charge charge_begin(struct budget *budget, struct load *load, size_t size);
void charge_end(const struct charge *charge);

/* A charge that ends when it is freed. NULL without memory. */
struct charge *charge_new(TALLOC_CTX *request, struct budget *budget, struct load *load,
			  size_t size);

/* The closed gate that a further request of `size` bytes has to wait at for the budget, or NULL. */
struct gate *load_budget_gate(struct budget *budget, const struct load *load, size_t size);

/* Adds a registration to the budget and to its client's `*own`, or gives ENOSPC. */
int load_register(struct budget *budget, size_t *own, size_t size, struct error *error);
void load_deregister(struct budget *budget, size_t *own, size_t size);

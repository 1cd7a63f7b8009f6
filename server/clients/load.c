#include "server/clients/load.h"

/* Roughly what it takes to remember one, besides its data. */
#define REQUEST_SIZE KIB
#define REGISTRATION_SIZE 256

#define ALL_PENDING (LOAD_ALL_MIB * MIB)
#define ALL_REGISTERED_MIB 64

/* So much a client may always have, whatever the others do. smbd needs less. */
#define FEW_REQUESTS 8
#define FEW_REGISTERED (8 * KIB)

struct charge charge_begin(struct budget *budget, struct load *load, size_t size)
{
	size += REQUEST_SIZE;
	if (load != NULL) {
		load->count++;
		load->size += size;
		load->gate.closed |=
			load->count >= LOAD_MAX_REQUESTS || load->size >= LOAD_MAX_MIB * MIB;
	}
	if (budget != NULL) {
		budget->pending += size;
		budget->requests.closed |= budget->pending >= ALL_PENDING;
	}
	return (struct charge){ budget, load, size };
}

void charge_end(const struct charge *charge)
{
	struct budget *budget = charge->budget;
	struct load *load = charge->load;

	if (load != NULL) {
		load->count--;
		load->size -= charge->size;
		if (load->count <= LOAD_MAX_REQUESTS / 2 && load->size <= LOAD_MAX_MIB * MIB / 2) {
			gate_open(&load->gate);
		}
	}
	if (budget != NULL) {
		budget->pending -= charge->size;
		if (budget->pending <= ALL_PENDING - MIB) {
			gate_open(&budget->requests);
		}
	}
}

static int charge_destructor(struct charge *charge)
{
	charge_end(charge);
	return 0;
}

struct charge *charge_new(TALLOC_CTX *request, struct budget *budget, struct load *load,
			  size_t size)
{
	struct charge *charge = talloc(request, struct charge);

	if (charge != NULL) {
		*charge = charge_begin(budget, load, size);
		talloc_set_destructor(charge, charge_destructor);
	}
	return charge;
}

struct gate *load_budget_gate(struct budget *budget, const struct load *load, size_t size)
{
	return size > SMALL_PACKET || load->count >= FEW_REQUESTS
		       ? gate_if_closed(&budget->requests)
		       : NULL;
}

int load_register(struct budget *budget, size_t *own, size_t size, struct error *error)
{
	size += REGISTRATION_SIZE;
	if (*own + size > FEW_REGISTERED && budget->registered + size > ALL_REGISTERED_MIB * MIB) {
		return error_set(error, ENOSPC,
				 "the srvids and notifications of all clients may take up %d MiB",
				 ALL_REGISTERED_MIB);
	}
	*own += size;
	budget->registered += size;
	return 0;
}

void load_deregister(struct budget *budget, size_t *own, size_t size)
{
	*own -= REGISTRATION_SIZE + size;
	budget->registered -= REGISTRATION_SIZE + size;
}

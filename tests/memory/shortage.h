/* Fails each allocation of a scenario in turn, those of talloc and tevent included. */
#pragma once

#include <stdbool.h>
#include <talloc.h>

/*
 * Runs the scenario with its first allocation failing, then its second and so on, until it needs
 * no more; and then again with all later ones failing too. No run may leave a byte or a descriptor
 * behind once `memory` is freed. Returns the number of allocations.
 */
unsigned shortage_explore(void (*scenario)(TALLOC_CTX *memory));

/* A scenario calls these, and allocations count only in between. */
void shortage_begin(void);
void shortage_end(void);

/* For what the test itself has to allocate meanwhile. */
void shortage_pause(bool paused);

/* Whether an allocation of this run has failed. */
bool shortage_has_struck(void);

/* The data path of a link: posting frames and taking completions. The link must be held. */
#pragma once

#include "ib/link.h"

/* Posts every frame that credits and slots allow. It calls nothing back. */
void ibw_transfer_flush(struct ibw_link *link);

/*
 * Takes completions, delivers messages and arms the completion queue. Returns false if its budget
 * ran out first; then it must be called again, since no event may be due.
 */
bool ibw_transfer_poll(struct ibw_link *link);

/* Delivers what has arrived on a link that is about to close. */
void ibw_transfer_drain(struct ibw_link *link);

/* The data path of a link: posting frames and taking completions. The link must be held. */
#pragma once

#include "ib/link.h"

/* Posts every frame that credits and slots allow. It calls nothing back. */
void ibw_transfer_flush(struct ibw_link *link);

/* Takes completions and delivers messages. Returns false if its budget ran out first. */
bool ibw_transfer_poll(struct ibw_link *link);

/* Delivers what has arrived on a link that is about to close. */
void ibw_transfer_drain(struct ibw_link *link);

/* Watches the asynchronous events of each device on which an endpoint has links. */
#pragma once

struct ibw_link;

/* The link's id must have its device. */
int ibw_device_attach(struct ibw_link *link);

/* Does nothing to a link that is not attached. */
void ibw_device_detach(struct ibw_link *link);

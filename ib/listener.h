/* The bound address of an endpoint, and listening on it across the removal of its device. */
#pragma once

#include "ib/endpoint.h"

void ibw_listener_init(struct ibw_endpoint *endpoint);
void ibw_listener_close(struct ibw_endpoint *endpoint);

/* May call back, and so free the endpoint. */
void ibw_listener_on_removal(struct ibw_endpoint *endpoint);

/* Sets the last error for an address that no device serves, and returns ENODEV. */
int ibw_error_no_device(const union ibw_address *address);

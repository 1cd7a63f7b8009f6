/*
 * The output of -j, whose fields doc/json.md describes. Whatever takes a `json_t *` takes it over.
 * NULL stands for a lack of memory, and is passed on until print_json() reports it.
 */
#pragma once

#include <jansson.h>

#include "client/cli/cli.h"

int print_json(json_t *value, struct error *error);

/* Prints one object, given as for json_pack(). */
#define print_object(cli, ...) print_json(json_pack(__VA_ARGS__), &(cli)->error)

/* Both return their first argument, grown. */
json_t *with_item(json_t *array, json_t *item);
json_t *with_member(json_t *object, const char *key, json_t *value);

/* Foreign text, with ? for all that is neither printable, a newline nor a tab. NULL gives null. */
json_t *json_of_text(const char *text);

/* The same, but an empty text is null too. */
json_t *json_of_remark(const char *text);

json_t *json_of_lines(char *text);
json_t *json_of_hex(struct bytes bytes);
json_t *json_of_number(uint64_t number);
json_t *json_if(bool known, uint64_t number);
json_t *json_of_pnn(uint32_t pnn);
json_t *json_of_time(const struct timeval *when);
json_t *json_of_latency(const struct ctdb_latency *latency);
json_t *json_of_buckets(const uint32_t buckets[CTDB_BUCKETS]);

/* What the blocking calls of calls.h are made with. */
#pragma once

#include "client/calls.h"

/* How a control reports its result. */
enum status_kind {
	ZERO_IS_SUCCESS,
	STATUS_IS_VALUE, /* Any that is not negative. */
	STATUS_IS_TRUTH, /* 0 is yes, and everything else no. */
};

/* One control, from the request to the decoded reply. */
struct call {
	const char *purpose; /* Follows "cannot". */
	uint32_t opcode;
	uint32_t flags;
	struct bytes input;
	bool input_is_encoded; /* It comes from a payload encoder, and is the call's to free. */
	enum status_kind status_kind;

	/* Output of a fixed size, or else a decoder that allocates it. */
	void *output;
	size_t output_size;
	int (*decode)(TALLOC_CTX *mem_ctx, struct bytes bytes, void *output);
	TALLOC_CTX *mem_ctx;

	int32_t status;
};

int ctdb_call_run(struct ctdb_client *client, uint32_t node, struct call *call,
		  struct error *error);

/* Decodes `data` as the call's output. */
int ctdb_call_take_output(struct call *call, struct bytes data, struct error *error);

/* Decoders for `struct call`: of a node map, and of text that may be missing, made printable or
 * raw. */
int ctdb_call_decode_node_map(TALLOC_CTX *mem_ctx, struct bytes bytes, void *map);
int ctdb_call_decode_text(TALLOC_CTX *mem_ctx, struct bytes bytes, void *text);
int ctdb_call_decode_lines(TALLOC_CTX *mem_ctx, struct bytes bytes, void *text);

/* calls_database.c */
int ctdb_call_decode_path(TALLOC_CTX *mem_ctx, struct bytes bytes, void *path);
int ctdb_call_decode_db_map(TALLOC_CTX *mem_ctx, struct bytes bytes, void *result);
uint32_t ctdb_call_attach_opcode(uint32_t db_flags);

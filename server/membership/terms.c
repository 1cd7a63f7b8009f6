/* On the wire: the hash, u32 timeout, then lock, note and node list, each behind a u32 size. */
#include "server/membership/terms.h"

#include <errno.h>

#include "common/protocol.h"

struct bytes terms_encode(TALLOC_CTX *mem_ctx, const struct terms *terms)
{
	const struct bytes parts[] = {
		bytes_of(terms->lock, strlen(terms->lock) + 1),
		bytes_of(terms->note, strlen(terms->note) + 1),
		node_list_encode(mem_ctx, terms->nodes),
	};
	struct writer out =
		payload_writer(mem_ctx, GUARD_HASH_SIZE + 4 * sizeof(uint32_t) + parts[0].size +
						parts[1].size + parts[2].size);

	if (parts[2].data == NULL) {
		TALLOC_FREE(out.data);
	}
	if (out.data != NULL) {
		write_bytes(&out, terms->guard_hash, GUARD_HASH_SIZE);
		write_u32(&out, terms->failure_timeout_ms);
		for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
			write_u32(&out, parts[i].size);
			write_bytes(&out, parts[i].data, parts[i].size);
		}
	}
	talloc_free((void *)parts[2].data);
	return writer_bytes(&out);
}

static const char *read_text(struct reader *in)
{
	const char *text = NULL;

	counted_text_decode(in->rest, &text);
	read_bytes(in, read_u32(in));
	return text;
}

int terms_decode(TALLOC_CTX *mem_ctx, struct bytes bytes, struct terms *terms, struct error *error)
{
	struct reader in = reader_of(bytes);

	terms->guard_hash = read_bytes(&in, GUARD_HASH_SIZE).data;
	terms->failure_timeout_ms = read_u32(&in);
	terms->lock = read_text(&in);
	terms->note = read_text(&in);
	if (terms->lock == NULL || terms->note == NULL ||
	    node_list_decode(mem_ctx, read_bytes(&in, read_u32(&in)), &terms->nodes) != 0) {
		return error_set(error, EPROTO, "the settings in the greeting are malformed");
	}
	return 0;
}

static int compare_nodes(const struct terms *a, uint32_t a_pnn, const struct terms *b,
			 uint32_t b_pnn, struct error *error)
{
	uint32_t pnn = node_lists_difference(a->nodes, b->nodes);

	if (pnn == CTDB_UNKNOWN_PNN) {
		return 0;
	}
	return error_set(error, EPROTO,
			 "the nodes files differ: node %u is %s on node %u, but %s on node %u", pnn,
			 node_list_entry(a->nodes, pnn).text, a_pnn,
			 node_list_entry(b->nodes, pnn).text, b_pnn);
}

static int compare_text(const char *key, const char *a, uint32_t a_pnn, const char *b,
			uint32_t b_pnn, struct error *error)
{
	if (strcmp(a, b) == 0) {
		return 0;
	}
	return error_set(error, EPROTO, "\"%s\" differs: it is %s on node %u, but %s on node %u",
			 key, a[0] != '\0' ? a : "not set", a_pnn, b[0] != '\0' ? b : "not set",
			 b_pnn);
}

int terms_compare(const struct terms *a, uint32_t a_pnn, const struct terms *b, uint32_t b_pnn,
		  struct error *error)
{
	if (compare_text("cluster lock", a->lock, a_pnn, b->lock, b_pnn, error) != 0 ||
	    compare_text("cluster lock note", a->note, a_pnn, b->note, b_pnn, error) != 0) {
		return EPROTO;
	}
	if (a->failure_timeout_ms != b->failure_timeout_ms) {
		return error_set(
			error, EPROTO,
			"\"failure timeout\" differs: it is %ums on node %u, but %ums on node %u",
			a->failure_timeout_ms, a_pnn, b->failure_timeout_ms, b_pnn);
	}
	return compare_nodes(a, a_pnn, b, b_pnn, error);
}

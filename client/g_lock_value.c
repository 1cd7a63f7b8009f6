/*
 * smbd (Samba 4.17):  u32 n, n watchers; then, unless the lock is unused, the exclusive holder
 *                     (pid 0 for none), two u64 epochs, u32 m, m shared holders, data.
 * CTDB's tools:       entries of u32 type (0 read, 1 write), u32 0, holder.
 *
 * Each takes the other's record for rubbish and overwrites it. We write smbd's layout, and put a
 * decoy first among the watchers: the tools read n = 1 and the decoy as a write lock of ours, and
 * look no further while we live. To smbd the decoy is a watcher that has died, because the lower
 * half of its pid is 0. That half also tells the layouts apart: no real process has it.
 */
#include "client/g_lock_value.h"

#include <errno.h>

#define EPOCHS_SIZE (2 * sizeof(uint64_t))
#define BARE_REST_SIZE (EPOCHS_SIZE + sizeof(uint32_t))

struct tool_entry {
	uint32_t type;
	uint32_t zero;
	struct server_id holder;
};

static bool has_tool_layout(struct bytes bytes)
{
	struct reader in = reader_of(bytes);
	struct tool_entry entry;

	while (in.rest.size > 0) {
		read_into(&in, &entry, sizeof(entry));
		if (in.overrun || entry.type > 1 || entry.zero != 0 || entry.holder.pid == 0 ||
		    entry.holder.pid > INT32_MAX) {
			return false;
		}
	}
	return true;
}

static void read_tool_layout(struct reader *in, struct g_lock_value *value)
{
	struct tool_entry entry;

	while (in->rest.size > 0) {
		read_into(in, &entry, sizeof(entry));
		value->holders[value->holder_count++] = entry.holder;
	}
}

static void read_holder(struct reader *in, struct g_lock_value *value)
{
	struct server_id holder;

	read_into(in, &holder, sizeof(holder));
	if (holder.pid != 0) {
		value->holders[value->holder_count++] = holder;
	}
}

static void read_smbd_layout(struct reader *in, struct g_lock_value *value)
{
	struct g_lock_watcher watcher;

	for (uint32_t left = read_u32(in); left > 0 && !in->overrun; left--) {
		read_into(in, &watcher, sizeof(watcher));
		if ((uint32_t)watcher.id.pid != 0) {
			value->watchers[value->watcher_count++] = watcher;
		}
	}
	if (in->rest.size == 0) {
		return;
	}
	read_holder(in, value);
	value->rest = in->rest;
	read_bytes(in, EPOCHS_SIZE);
	for (uint32_t left = read_u32(in); left > 0 && !in->overrun; left--) {
		read_holder(in, value);
	}
}

int g_lock_value_decode(TALLOC_CTX *mem_ctx, struct bytes bytes, struct g_lock_value **result)
{
	struct g_lock_value *value = talloc_zero(mem_ctx, struct g_lock_value);
	size_t most = bytes.size / sizeof(struct server_id) + 1;
	struct reader in = reader_of(bytes);

	if (value == NULL ||
	    (value->holders = talloc_array(value, struct server_id, most)) == NULL ||
	    (value->watchers = talloc_array(value, struct g_lock_watcher, most)) == NULL) {
		talloc_free(value);
		return ENOMEM;
	}
	if (has_tool_layout(bytes)) {
		read_tool_layout(&in, value);
	} else {
		read_smbd_layout(&in, value);
	}
	if (in.overrun) {
		talloc_free(value);
		return EBADMSG;
	}
	*result = value;
	return 0;
}

/* The count and the decoy together, as the tools see them. */
static void write_decoy(struct writer *out, uint32_t count, const struct server_id *holder)
{
	struct tool_entry entry = { .type = count, .holder = *holder };

	entry.holder.task = holder->pnn; /* Where smbd looks for the watcher's node. */
	write_bytes(out, &entry, sizeof(entry));
	write_u32(out, 0);
}

struct bytes g_lock_value_encode(TALLOC_CTX *mem_ctx, const struct g_lock_value *value,
				 const struct server_id *holder)
{
	static const uint8_t bare_rest[BARE_REST_SIZE];
	static const struct server_id nobody;
	struct bytes rest =
		value->rest.size > 0 ? value->rest : bytes_of(bare_rest, BARE_REST_SIZE);
	bool is_used = holder != NULL || rest.size > BARE_REST_SIZE;
	size_t watchers_size = value->watcher_count * sizeof(struct g_lock_watcher);
	struct writer out =
		payload_writer(mem_ctx, sizeof(uint32_t) + sizeof(struct tool_entry) +
						watchers_size + sizeof(nobody) + rest.size);

	if (out.data == NULL || (!is_used && value->watcher_count == 0)) {
		return writer_bytes(&out);
	}
	if (holder != NULL) {
		write_decoy(&out, value->watcher_count + 1, holder);
	} else {
		write_u32(&out, value->watcher_count);
	}
	write_bytes(&out, value->watchers, watchers_size);
	if (is_used) {
		write_bytes(&out, holder != NULL ? holder : &nobody, sizeof(nobody));
		write_bytes(&out, rest.data, rest.size);
	}
	return writer_bytes(&out);
}

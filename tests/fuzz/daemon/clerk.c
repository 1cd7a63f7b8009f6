/* A copy is the run of all records that it has been given. No commit is stale. */
#include "server/database/clerk/clerk.h"

#include "common/record.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

struct replica {
	struct replica_settings settings;
	struct copy_version version;
	struct blob *records;
	enum copy_task task;
	struct timer *report;
};

struct keeping {
	clerk_kept_fn fn;
	void *arg;
};

static void on_report(void *arg)
{
	struct replica *replica = arg;
	const struct copy_report report = {
		.outcome = COPY_DONE,
		.version = replica->version,
		.records = replica->task == COPY_DUMP ? replica->records : NULL,
	};

	replica->settings.report(replica->settings.arg, &report);
}

struct replica *replica_new(TALLOC_CTX *mem_ctx, struct clerk *clerk,
			    const struct replica_settings *settings)
{
	struct replica *replica = talloc_zero(mem_ctx, struct replica);

	replica->settings = *settings;
	replica->records = blob_new(replica);
	replica->report = timer_new(replica, NULL, on_report, replica);
	return replica;
}

static void store(struct replica *replica, struct bytes kept, struct bytes added)
{
	struct blob *records = blob_copy(replica, kept);
	struct ctdb_record record;
	struct reader in;

	blob_append(records, added);
	talloc_free(replica->records);
	replica->records = records;

	in = reader_of(blob_bytes(records));
	replica->version.digest = in.rest.size > 0 ? digest_of(in.rest) : (struct digest){ 0 };
	for (replica->version.record_count = 0; record_read(&in, &record);) {
		replica->version.record_count++;
	}
	replica->version.seqnum = replica->version.record_count;
	assert(!in.overrun);
}

void replica_order(struct replica *replica, const struct copy_order *order)
{
	assert(!timer_is_running(replica->report));
	replica->task = order->task;
	if (order->task == COPY_COMMIT) {
		store(replica, blob_bytes(replica->records), blob_bytes(order->records));
		replica->version.standing.written = true;
	} else if (order->task == COPY_CATCH_UP || order->task == COPY_RESTORE) {
		store(replica, bytes_of(NULL, 0), blob_bytes(order->records));
		replica->version.standing = order->standing;
	} else if (order->task == COPY_STAMP) {
		replica->version.standing = order->standing;
	}
	timer_start(replica->report, 0);
}

static void on_kept(void *arg)
{
	const struct keeping *keeping = arg;

	keeping->fn(keeping->arg, 0, "");
}

int clerk_keep(struct clerk *clerk, TALLOC_CTX *owner, const char *name, const struct blob *records,
	       clerk_kept_fn fn, void *arg)
{
	struct keeping *keeping = talloc(owner, struct keeping);

	*keeping = (struct keeping){ fn, arg };
	timer_start(timer_new(keeping, NULL, on_kept, keeping), 0);
	return 0;
}

int clerk_list(struct clerk *clerk, TALLOC_CTX *mem_ctx, char ***names, struct error *error)
{
	*names = talloc_array(mem_ctx, char *, 0);
	return 0;
}

struct clerk *clerk_new(TALLOC_CTX *mem_ctx, const struct clerk_settings *settings)
{
	return talloc_new(mem_ctx);
}

/* clang-format off */
bool clerk_main(int argc, const char *const *argv, int *status) { return false; }
struct clerk_work clerk_work(const struct clerk *clerk) { return (struct clerk_work){ 0 }; }
const char *replica_path(const struct replica *replica) { return "memory"; }
int replica_open_flags(const struct replica *replica) { return 0; }
/* clang-format on */

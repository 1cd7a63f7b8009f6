/* The clerk's process. It has no event loop: it takes one request, and blocks until it is done. */
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>

#include "common/map.h"
#include "server/database/clerk/aside.h"
#include "server/database/clerk/clerk.h"
#include "server/database/clerk/ledger.h"
#include "server/database/clerk/lookout.h"
#include "server/database/clerk/tell.h"
#include "server/membership/child.h"

struct desk {
	const char *const *args;
	struct map *folders;
};

struct folder {
	struct map_entry entry;
	struct ledger *ledger;
};

static struct folder *find_folder(const struct desk *desk, uint64_t id)
{
	return map_object(map_find(desk->folders, id), struct folder, entry);
}

static struct ledger *ledger_for(struct desk *desk, uint64_t id, const struct request *request)
{
	struct folder *folder = find_folder(desk, id);

	if (folder != NULL) {
		return folder->ledger;
	}
	folder = talloc_zero(desk->folders, struct folder);
	if (folder == NULL || (folder->ledger = ledger_new(folder, desk->args, request)) == NULL) {
		talloc_free(folder);
		return NULL;
	}
	map_insert(desk->folders, &folder->entry, id);
	return folder->ledger;
}

static void close_folder(struct folder *folder)
{
	if (folder != NULL) {
		map_remove(&folder->entry);
		talloc_free(folder);
	}
}

static int keep(const struct desk *desk, const char *name, struct bytes records,
		struct error *error)
{
	char *file = talloc_asprintf(NULL, "%s/%s.%s", desk->args[CLERK_ARG_VOLATILE_DIRECTORY],
				     name, desk->args[CLERK_ARG_PNN]);
	struct aside aside;
	struct error event;
	int ret = file != NULL ? aside_keep_records(&aside, ASIDE_REPLACED, file, name, 0, records,
						    error)
			       : error_no_memory(error);

	if (ret == 0) {
		error_format(&event, "Database %s is restored or wiped", name);
		aside_confirm(&aside, event.text);
	}
	talloc_free(file);
	return ret;
}

static void send_answer(struct answer *answer, struct bytes dump)
{
	const struct bytes head = bytes_of(answer, sizeof(*answer));
	struct parcel parcel;

	if (answer->code == 0) {
		answer->code = parcel_pack(&parcel, head, dump, &answer->reason);
	}
	if (answer->code != 0) {
		parcel_pack(&parcel, head, bytes_of(NULL, 0), &answer->reason);
	}
	parcel.message.kind = CLERK_ANSWER;
	tell(&parcel.message);
	parcel_release(&parcel);
}

static void serve(struct desk *desk, const struct channel_message *message)
{
	struct blob *records, *dump = blob_new(NULL);
	struct answer answer = { 0 };
	struct request request;
	struct ledger *ledger;
	int ret = parcel_unpack(NULL, message, &request, sizeof(request), &records, &answer.reason);

	if (ret != 0) {
		answer.code = ret;
	} else if (message->kind == CLERK_KEEP) {
		answer.code = keep(desk, request.name, blob_bytes(records), &answer.reason);
	} else if (dump == NULL || (ledger = ledger_for(desk, message->number, &request)) == NULL) {
		answer.code = error_no_memory(&answer.reason);
	} else {
		lookout_watch(ledger->fd);
		ledger_carry_out(ledger, &request, blob_bytes(records), dump, &answer);
		lookout_watch(-1);
	}
	send_answer(&answer, blob_bytes(dump));
	talloc_free(records);
	talloc_free(dump);
}

static void prepare_process(void)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	signal(SIGXFSZ, SIG_IGN);
	sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){ 0 });

	/* Each transaction allocates a copy of the hash table, which should not be fresh pages. */
	mallopt(M_MMAP_THRESHOLD, (int)MIB);
	mallopt(M_TRIM_THRESHOLD, (int)(4 * MIB));
}

static int run(const struct child_start *start)
{
	struct desk desk = { .args = start->args, .folders = map_new(NULL) };
	struct channel_buffer buffer;
	struct channel_message message;
	int ret = 0;

	prepare_process();
	if (desk.folders == NULL || wait_readable(start->daemon, 0)) {
		talloc_free(desk.folders);
		return 1;
	}
	tell_open(start->socket);
	lookout_start();
	tell_working(0);
	while (ret != EPIPE) {
		wait_readable(start->socket, INT_MAX);
		ret = channel_read(start->socket, &buffer, &message);
		if (ret == 0 && message.kind == CLERK_CLOSE) {
			close_folder(find_folder(&desk, message.number));
		} else if (ret == 0) {
			serve(&desk, &message);
		}
	}
	talloc_free(desk.folders);
	return 0;
}

bool clerk_main(int argc, const char *const *argv, int *status)
{
	static const struct child_part part = { CLERK_NAME, CLERK_ARG_COUNT, run };

	return child_play(&part, argc, argv, status);
}

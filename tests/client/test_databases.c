/* The library's databases, against a real daemon. */
#include "tests/support/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/calls_database.h"
#include "client/database.h"
#include "tests/support/lone_daemon.h"

#define TEXT(text) bytes_of(text, sizeof(text) - 1)
#define KEY TEXT("key")
#define ok(call) assert_string_equal((call) == 0 ? "" : error.text, "")

struct world {
	struct tevent_context *ev;
	struct ctdb_client *client;
	struct ctdb_db *scratch, *kept; /* Volatile and persistent. */
	struct tevent_req *req;
	unsigned seen;
};

static struct error error;

static void assert_value(struct ctdb_db *db, struct bytes key, struct bytes expected)
{
	struct blob *value;

	ok(ctdb_fetch(NULL, db, key, false, &value, &error));
	assert_true(bytes_equal(blob_bytes(value), expected));
	talloc_free(value);
}

static void put(struct ctdb_db *db, struct bytes key, struct bytes value)
{
	struct ctdb_locked *locked;

	ok(ctdb_fetch_locked(NULL, db, key, &locked, &error));
	ok(ctdb_store(locked, value, &error));
	talloc_free(locked);
}

static struct ctdb_transaction *begin_with(struct world *w, struct bytes key, struct bytes value)
{
	struct ctdb_transaction *transaction;

	ok(ctdb_transaction_start(w, w->kept, &transaction, &error));
	ok(ctdb_transaction_store(transaction, key, value, &error));
	return transaction;
}

static uint64_t seqnum(struct world *w)
{
	uint64_t number;

	ok(ctdb_get_db_seqnum(w->client, CTDB_CURRENT_NODE, ctdb_db_id(w->kept), &number, &error));
	return number;
}

static void opening_tells_the_kind_and_refuses_bad_names(struct world *w)
{
	struct ctdb_db *db;

	ok(ctdb_db_open(w->client, "kept.tdb", 0, &db, &error));
	assert_ptr_equal(db, w->kept);
	assert_int_equal(ctdb_db_id(db), database_id("kept.tdb"));
	assert_false(ctdb_db_is_volatile(db));
	assert_true(ctdb_db_is_volatile(w->scratch));
	assert_int_equal(ctdb_db_open(w->client, "../x", 0, &db, &error), EINVAL);
	assert_int_equal(ctdb_db_open(w->client, "scratch.tdb", CTDB_DB_PERSISTENT, &db, &error),
			 EREMOTEIO);
}

static void records_are_stored_and_deleted(struct world *w)
{
	struct ctdb_locked *locked;

	assert_value(w->scratch, KEY, TEXT(""));
	put(w->scratch, KEY, TEXT("value"));
	assert_value(w->scratch, KEY, TEXT("value"));
	ok(ctdb_fetch_locked(w, w->scratch, KEY, &locked, &error));
	assert_true(bytes_equal(ctdb_locked_value(locked), TEXT("value")));
	assert_int_equal(ctdb_store(locked, bytes_of("", CTDB_MAX_PACKET), &error), EMSGSIZE);
	ok(ctdb_delete(locked, &error));
	assert_int_equal(ctdb_locked_value(locked).size, 0);
	talloc_free(locked);
	assert_value(w->scratch, KEY, TEXT(""));

	assert_int_equal(ctdb_fetch_locked(w, w->kept, KEY, &locked, &error), EINVAL);
	assert_int_equal(ctdb_fetch_locked(w, w->scratch, TEXT(""), &locked, &error), EINVAL);
}

static void a_locked_record_keeps_out_its_own_process_too(struct world *w)
{
	struct ctdb_locked *first, *second;
	struct tevent_req *req;

	ok(ctdb_fetch_locked(w, w->scratch, KEY, &first, &error));
	req = ctdb_fetch_locked_send(w, w->scratch, KEY);
	ctdb_set_timeout(w->client, 20);
	assert_int_equal(ctdb_fetch_locked(w, w->scratch, KEY, &second, &error), ETIMEDOUT);
	assert_true(tevent_req_is_in_progress(req));

	ok(ctdb_store(first, TEXT("first"), &error));
	talloc_free(first);
	assert_true(tevent_req_poll(req, w->ev));
	ok(ctdb_fetch_locked_recv(req, w, &second, &error));
	assert_true(bytes_equal(ctdb_locked_value(second), TEXT("first")));
}

static void count_record(void *arg, UNUSED const struct ctdb_record *record)
{
	((struct world *)arg)->seen++;
}

static void stop_traverse(void *arg, const struct ctdb_record *record)
{
	count_record(arg, record);
	TALLOC_FREE(((struct world *)arg)->req);
}

static void a_traverse_shows_all_or_stops_early(struct world *w)
{
	for (uint32_t i = 0; i < 100; i++) {
		put(w->scratch, bytes_of(&i, sizeof(i)), i < 90 ? TEXT("value") : TEXT(""));
	}
	w->req = ctdb_traverse_send(w, w->scratch, false, stop_traverse, w);
	while (w->req != NULL) {
		assert_int_equal(tevent_loop_once(w->ev), 0);
	}
	ok(ctdb_traverse(w->scratch, false, count_record, w, &error));
	assert_int_equal(w->seen, 1 + 90);
}

static void a_transaction_shows_its_writes_only_when_committed(struct world *w)
{
	struct ctdb_transaction *transaction = begin_with(w, KEY, TEXT("cancelled"));
	struct blob *value;

	talloc_free(transaction);
	transaction = begin_with(w, KEY, TEXT("first"));
	ok(ctdb_transaction_store(transaction, KEY, TEXT("second"), &error));
	ok(ctdb_transaction_fetch(w, transaction, KEY, &value, &error));
	assert_true(bytes_equal(blob_bytes(value), TEXT("second")));
	assert_int_equal(
		ctdb_transaction_store(transaction, TEXT(CTDB_SEQNUM_KEY "\0"), KEY, &error),
		EINVAL);
	assert_value(w->kept, KEY, TEXT(""));
	ok(ctdb_transaction_commit(transaction, &error));
	assert_value(w->kept, KEY, TEXT("second"));

	ok(ctdb_transaction_commit(begin_with(w, KEY, TEXT("second")), &error));
	assert_int_equal(seqnum(w), 1);
	ok(ctdb_transaction_commit(begin_with(w, KEY, TEXT("")), &error));
	assert_value(w->kept, KEY, TEXT(""));
	assert_int_equal(seqnum(w), 2);
	assert_int_equal(ctdb_transaction_start(w, w->scratch, &transaction, &error), EINVAL);
}

static void too_large_a_transaction_commits_nothing(struct world *w)
{
	struct bytes half = bytes_of(talloc_zero_size(w, 8 * MIB), 8 * MIB);
	struct ctdb_transaction *transaction = begin_with(w, KEY, half);

	ok(ctdb_transaction_store(transaction, TEXT("other"), half, &error));
	assert_int_equal(ctdb_transaction_commit(transaction, &error), EMSGSIZE);
	ok(ctdb_transaction_commit(begin_with(w, TEXT("other"), KEY), &error));
	assert_value(w->kept, KEY, TEXT(""));
}

static void a_transaction_that_was_overtaken_fails(struct world *w)
{
	struct ctdb_transaction *slow = begin_with(w, KEY, TEXT("slow"));
	const char *name = talloc_asprintf(w, "transaction_db_0x%08x", ctdb_db_id(w->kept));
	struct ctdb_db *locks;

	ok(ctdb_db_open(w->client, "g_lock.tdb", 0, &locks, &error));
	put(locks, bytes_of(name, strlen(name) + 1), TEXT(""));
	ok(ctdb_transaction_commit(begin_with(w, KEY, TEXT("fast")), &error));
	assert_int_equal(ctdb_transaction_commit(slow, &error), ESTALE);
	assert_value(w->kept, KEY, TEXT("fast"));
}

static void a_named_lock_has_one_holder(struct world *w)
{
	struct ctdb_g_lock *first, *second, *other;
	struct tevent_req *req;

	ok(ctdb_g_lock(w, w->client, "name", &first, &error));
	req = ctdb_g_lock_send(w, w->client, "name");
	ok(ctdb_g_lock(w, w->client, "other", &other, &error));
	ctdb_set_timeout(w->client, 50);
	assert_int_equal(ctdb_g_lock(w, w->client, "name", &second, &error), ETIMEDOUT);
	ctdb_set_timeout(w->client, 0);
	assert_true(tevent_req_is_in_progress(req));

	ok(ctdb_g_unlock(first, &error));
	assert_true(tevent_req_poll(req, w->ev));
	ok(ctdb_g_lock_recv(req, w, &second, &error));
	ok(ctdb_g_unlock(second, &error));
}

static void freeing_the_client_cancels_everything(struct world *w)
{
	struct ctdb_transaction *transaction = begin_with(w, KEY, TEXT("never"));
	struct tevent_req *reqs[4];
	struct ctdb_locked *locked;
	struct ctdb_g_lock *lock;

	ok(ctdb_fetch_locked(w, w->scratch, KEY, &locked, &error));
	ok(ctdb_g_lock(w, w->client, "name", &lock, &error));
	reqs[0] = ctdb_fetch_locked_send(w, w->scratch, KEY);
	reqs[1] = ctdb_transaction_start_send(w, w->kept);
	reqs[2] = ctdb_db_open_send(w, w->client, "new.tdb", 0);
	reqs[3] = ctdb_traverse_send(w, w->kept, true, count_record, w);
	TALLOC_FREE(w->client);

	for (size_t i = 0; i < ARRAY_SIZE(reqs); i++) {
		enum tevent_req_state state;
		uint64_t code;

		assert_true(tevent_req_is_error(reqs[i], &state, &code));
		assert_int_equal(code, ECANCELED);
	}
	assert_int_equal(ctdb_store(locked, KEY, &error), ECANCELED);
	assert_int_equal(ctdb_transaction_store(transaction, KEY, KEY, &error), ECANCELED);
	assert_int_equal(ctdb_transaction_commit(transaction, &error), ECANCELED);
	assert_int_equal(ctdb_g_unlock(lock, &error), ECANCELED);
}

typedef void (*scenario_fn)(struct world *w);

static void play(scenario_fn scenario)
{
	struct tevent_context *ev = tevent_context_init(NULL);
	struct world *w = talloc_zero(NULL, struct world);

	w->ev = ev;
	ok(ctdb_connect(w, ev, NULL, 0, &w->client, &error));
	ok(ctdb_db_open(w->client, "scratch.tdb", 0, &w->scratch, &error));
	ok(ctdb_db_open(w->client, "kept.tdb", CTDB_DB_PERSISTENT, &w->kept, &error));
	scenario(w);
	talloc_free(w);
	talloc_free(ev);
}

/* A daemon that ends takes those with it who have opened a database, so a child does that. */
static void play_in_child(void **state)
{
	struct lone_daemon *daemon = lone_daemon_start(NULL);
	int status = -1;
	pid_t child;

	fflush(NULL);
	child = fork();
	if (child == 0) {
		setenv("CMOCKA_TEST_ABORT", "1", 1);
		play(*state);
		exit(EXIT_SUCCESS);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(lone_daemon_stop(daemon), 0);
	talloc_free(daemon);
	assert_int_equal(status, 0);
}

#define scenario_case(f) ((struct CMUnitTest){ #f, play_in_child, .initial_state = (f) })

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		scenario_case(opening_tells_the_kind_and_refuses_bad_names),
		scenario_case(records_are_stored_and_deleted),
		scenario_case(a_locked_record_keeps_out_its_own_process_too),
		scenario_case(a_traverse_shows_all_or_stops_early),
		scenario_case(a_transaction_shows_its_writes_only_when_committed),
		scenario_case(too_large_a_transaction_commits_nothing),
		scenario_case(a_transaction_that_was_overtaken_fails),
		scenario_case(a_named_lock_has_one_holder),
		scenario_case(freeing_the_client_cancels_everything),
	};

	return unit_main(argc, argv, tests);
}

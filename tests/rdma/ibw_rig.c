#include "tests/rdma/ibw_rig.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#define PATIENCE_S 60
#define MAX_SETTINGS 8

/* Messages are cut from this, over and over. A prime, so that misplaced slices show. */
#define NOISE_SIZE 8191
static uint8_t noise[2 * NOISE_SIZE];

/* Set while the rig is inside a library call, where no callback may come. */
static bool in_call;

/* Leaves out the descriptors of devices, which librdmacm keeps for the life of the process. */
static int count_descriptors(void)
{
	DIR *dir = opendir("/proc/self/fd");
	int count = 0;

	assert_non_null(dir);
	for (struct dirent *entry = readdir(dir); entry != NULL; entry = readdir(dir)) {
		char target[256] = "";

		if (readlinkat(dirfd(dir), entry->d_name, target, sizeof(target) - 1) > 0) {
			/* Each open device has one event descriptor besides its own. */
			count += strstr(target, "/uverbs") != NULL ? -1 : 1;
		}
	}
	closedir(dir);
	return count;
}

int rig_setup(void **state)
{
	static const uint32_t default_size = 64;
	struct rig *rig = talloc_zero(NULL, struct rig);
	uint32_t random = 1;

	for (size_t i = 0; i < NOISE_SIZE; i++) {
		random = random * 1664525 + 1013904223;
		noise[i] = noise[i + NOISE_SIZE] = (uint8_t)(random >> 24);
	}
	rig->descriptors = count_descriptors();
	rig->ev = tevent_context_init(rig);
	rig_use_sizes(rig, &default_size, 1);
	*state = rig;
	return 0;
}

/* talloc frees the youngest child first, so the contexts go before their loop. */
int rig_teardown(void **state)
{
	struct rig *rig = *state;
	int descriptors = rig->descriptors;

	talloc_free(rig);
	assert_int_equal(count_descriptors(), descriptors);
	return 0;
}

union ibw_address rig_address(const char *ip, uint16_t port)
{
	union ibw_address address = { .v6 = { .sin6_family = AF_INET6, .sin6_port = htons(port) } };

	if (strchr(ip, ':') != NULL) {
		assert_int_equal(inet_pton(AF_INET6, ip, &address.v6.sin6_addr), 1);
	} else {
		address.v4 = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = htons(port) };
		assert_int_equal(inet_pton(AF_INET, ip, &address.v4.sin_addr), 1);
	}
	return address;
}

void rig_use_sizes(struct rig *rig, const uint32_t *sizes, size_t count)
{
	rig->sizes = sizes;
	rig->size_count = count;
}

static uint32_t size_of(const struct rig *rig, unsigned number)
{
	return rig->sizes[number % rig->size_count];
}

void rig_fill(void *buf, unsigned number, uint32_t size)
{
	for (uint32_t at = 0; at < size; at += NOISE_SIZE) {
		memcpy((uint8_t *)buf + at, noise + number % NOISE_SIZE,
		       MIN(NOISE_SIZE, size - at));
	}
}

static void check_content(const uint8_t *buf, unsigned number, uint32_t size)
{
	for (uint32_t at = 0; at < size; at += NOISE_SIZE) {
		if (memcmp(buf + at, noise + number % NOISE_SIZE, MIN(NOISE_SIZE, size - at)) !=
		    0) {
			fail_msg("message %u differs after byte %u", number, at);
		}
	}
}

static void run_hook(struct side *side, enum rig_event event)
{
	assert_false(in_call);
	if (side->node->hook != NULL) {
		side->node->hook(side, event);
	}
}

static struct side *new_side(struct node *node, struct ibw_conn *conn)
{
	struct side *side = talloc_zero(node, struct side);

	side->node = node;
	side->conn = conn;
	return side;
}

static void on_request(struct node *node, struct ibw_conn *conn)
{
	struct side *side = new_side(node, conn);

	node->requests++;
	run_hook(side, ON_REQUEST);
	if (node->declines || node->ctx == NULL || side->conn == NULL) {
		return;
	}
	node->accept_error = ibw_accept(node->ctx, conn, side);
	if (node->accept_error != 0) {
		node->cause = talloc_strdup(node, ibw_getLastError());
		return;
	}
	talloc_steal(side, conn);
	node->accepted = side;
	run_hook(side, ON_ACCEPTED);
}

static void on_conn_state(struct side *side)
{
	assert_non_null(side->conn);
	assert_false(side->ended);
	if (side->conn->state == IBWC_CONNECTED) {
		assert_false(side->connected);
		side->connected = true;
		run_hook(side, ON_CONNECTED);
		return;
	}
	side->ended = true;
	side->final_state = side->conn->state;
	side->err = ibw_conn_errno(side->conn);
	side->cause = talloc_strdup(side, ibw_getLastError());
	run_hook(side, ON_ENDED);
}

static int on_state(struct ibw_ctx *ctx, struct ibw_conn *conn)
{
	struct node *node = ctx->ctx_userdata;

	assert_false(in_call);
	if (conn == NULL) {
		node->reported = ctx->state;
		node->cause = talloc_strdup(node, ibw_getLastError());
	} else if (ctx->state == IBWS_CONNECT_REQUEST) {
		on_request(node, conn);
	} else {
		on_conn_state(conn->conn_userdata);
	}
	return 0;
}

static int on_message(struct ibw_conn *conn, void *buf, int n)
{
	struct side *side = conn->conn_userdata;
	unsigned number = side->received++;

	assert_true(side->conn != NULL && side->connected && !side->ended);
	assert_int_equal((uintptr_t)buf % 8, 0);
	assert_int_equal(n, size_of(side->node->rig, number));
	run_hook(side, ON_MESSAGE);
	/* After the hook, which may have freed the connection. */
	check_content(buf, number, (uint32_t)n);
	return side->verdict;
}

static int send_one(struct side *side)
{
	uint32_t size = size_of(side->node->rig, side->sent);
	void *buf, *key;
	int err = ibw_alloc_send_buf(side->conn, &buf, &key, size);

	if (err == 0) {
		rig_fill(buf, side->sent++, size);
		assert_int_equal(ibw_send(side->conn, buf, key, size), 0);
		side->to_send--;
	}
	return err;
}

void rig_send(struct side *side, unsigned count)
{
	int err = 0;

	in_call = true;
	side->to_send += count;
	while (side->to_send > 0 && err == 0) {
		err = send_one(side);
	}
	in_call = false;
	assert_true(err == 0 || err == EAGAIN);
}

static void on_writable(struct ibw_conn *conn)
{
	struct side *side = conn->conn_userdata;
	unsigned sent = side->sent;

	side->writable_calls++;
	run_hook(side, ON_WRITABLE);
	if (side->conn != NULL && side->node->ctx != NULL && side->to_send > 0) {
		rig_send(side, 0);
		assert_true(side->sent > sent);
	}
}

struct node *rig_unbound_node(struct rig *rig, struct tevent_context *ev, const char *settings)
{
	struct node *node = talloc_zero(rig, struct node);
	char *rest = talloc_strdup(node, settings);
	struct ibw_initattr attr[MAX_SETTINGS];
	int count = 0;

	for (; rest != NULL && *rest != '\0'; count++) {
		assert_true(count < MAX_SETTINGS);
		attr[count].name = strsep(&rest, "=");
		attr[count].value = strsep(&rest, " ");
	}
	node->rig = rig;
	node->ctx = talloc_steal(node, ibw_init(attr, count, node, on_state, on_message, ev));
	if (node->ctx != NULL) {
		ibw_set_writable_fn(node->ctx, on_writable);
	}
	return node;
}

static struct node *listen_on(struct node *node, const char *ip)
{
	node->address = rig_address(ip, RIG_PORT);
	if (node->ctx == NULL || ibw_bind(node->ctx, &node->address.any) != 0 ||
	    ibw_listen(node->ctx, 16) != 0) {
		fail_msg("%s", ibw_getLastError());
	}
	return node;
}

struct node *rig_node(struct rig *rig, const char *ip, const char *settings)
{
	return listen_on(rig_unbound_node(rig, rig->ev, settings), ip);
}

struct node *rig_pausable_node(struct rig *rig, const char *ip, const char *settings)
{
	if (rig->second_ev == NULL) {
		rig->second_ev = tevent_context_init(rig);
	}
	return listen_on(rig_unbound_node(rig, rig->second_ev, settings), ip);
}

static struct side *dial(struct node *from, const union ibw_address *to)
{
	struct side *side = new_side(from, NULL);

	side->conn = ibw_conn_new(from->ctx, side);
	in_call = true;
	if (ibw_connect(side->conn, &to->any, side) != 0) {
		fail_msg("%s", ibw_getLastError());
	}
	in_call = false;
	return side;
}

struct side *rig_dial(struct node *from, const char *ip)
{
	union ibw_address address = rig_address(ip, RIG_PORT);

	return dial(from, &address);
}

struct pair rig_connect(struct node *from, struct node *to)
{
	struct side *client = dial(from, &to->address);

	rig_wait(from->rig, client->connected || client->ended);
	if (client->ended) {
		fail_msg("%s", client->cause);
	}
	rig_wait(from->rig, to->accepted->connected);
	return (struct pair){ client, to->accepted };
}

struct pair rig_pair(struct rig *rig, const char *settings)
{
	struct node *from = rig_node(rig, "10.77.0.1", settings);

	return rig_connect(from, rig_node(rig, "10.77.0.2", settings));
}

void rig_exchange(struct pair pair)
{
	rig_send(pair.client, 1);
	rig_wait(pair.client->node->rig, pair.server->received == pair.client->sent);
	rig_send(pair.server, 1);
	rig_wait(pair.client->node->rig, pair.client->received == pair.server->sent);
}

void rig_expect_end(struct side *side, enum ibw_state_conn state, int err, const char *words)
{
	rig_wait(side->node->rig, side->ended);
	assert_contains(side->cause, words);
	assert_int_equal(side->err, err);
	assert_int_equal(side->final_state, state);
}

struct ibw_stats rig_stats(const struct side *side)
{
	struct ibw_stats stats;

	ibw_get_stats(side->node->ctx, &stats);
	return stats;
}

static uint64_t now_s(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec;
}

uint64_t rig_deadline(void)
{
	return now_s() + PATIENCE_S;
}

static void note_idle(struct tevent_context *ev, struct tevent_timer *timer, struct timeval now,
		      void *idle)
{
	(void)ev, (void)timer, (void)now;
	*(bool *)idle = true;
}

/* Returns whether anything happened within the time. */
static bool turn(struct tevent_context *ev, uint32_t wait_us)
{
	bool idle = false;
	struct tevent_timer *timer =
		tevent_add_timer(ev, ev, tevent_timeval_current_ofs(0, wait_us), note_idle, &idle);

	assert_int_equal(tevent_loop_once(ev), 0);
	if (!idle) {
		talloc_free(timer);
	}
	return !idle;
}

void rig_step(struct rig *rig, uint64_t deadline, const char *awaited)
{
	if (now_s() > deadline) {
		fail_msg("gave up waiting for %s", awaited);
	}
	turn(rig->ev, 2000);
	if (rig->second_ev != NULL && !rig->paused) {
		turn(rig->second_ev, 2000);
	}
}

/* tevent runs an overdue timer before it looks at descriptors, so one idle turn proves little. */
void rig_settle(struct rig *rig)
{
	for (int idle_turns = 0; idle_turns < 3;) {
		idle_turns = turn(rig->ev, 5000) ? 0 : idle_turns + 1;
	}
}

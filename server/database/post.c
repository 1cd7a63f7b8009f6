/* A packet is a struct head and a piece of a message. */
#include "server/database/post.h"

#include "common/list.h"
#include "server/membership/machine/nodeset.h"

#define PIECE_SIZE (256 * KIB)
#define MAX_IOV 6

/* More is dropped, which the receiver later takes for a loss. */
#define EARLY_LIMIT (64 * MIB)

/* No TDB file is larger. */
#define MESSAGE_LIMIT (4096 * MIB)

#define FIRST_LANE LANE_RECORDS
#define LANES (LANE_COMMITS + 1 - FIRST_LANE)

struct head {
	uint32_t length;
	uint32_t serial; /* Counts from 0, for each epoch, lane and pair of nodes. */
	uint64_t epoch;
	uint32_t check;
	uint32_t more; /* The message goes on in the next packet. */
	uint32_t topic, db_id;
};

static_assert(sizeof(struct head) == 32, "the wire format");

/* A message that waits for room, in two parts. */
struct parcel {
	struct list link;
	struct post_address to;
	struct blob *parts[2];
	size_t sent;
};

/* One lane with one node, in this epoch. */
struct route {
	uint32_t next_out, next_in;
	struct list parcels;
	struct blob *partial;
	bool broken;
};

struct early {
	struct list link;
	uint32_t pnn;
	enum lane lane;
	uint64_t epoch;
	size_t size;
	uint8_t packet[];
};

struct post {
	struct links *links;
	const struct post_handlers *handlers;
	void *arg;

	uint64_t epoch, last_epoch;
	uint32_t check;
	bool delivering;
	TALLOC_CTX *memory; /* Of the epoch. */
	struct route routes[MAX_NODES][LANES];
	struct nodeset full[LANES];

	struct list early;
	size_t early_size;
};

static struct route *route_of(struct post *post, uint32_t pnn, enum lane lane)
{
	return &post->routes[pnn][lane - FIRST_LANE];
}

static void lose(struct post *post, struct route *route)
{
	if (!route->broken) {
		route->broken = true;
		post->handlers->lost(post->arg);
	}
}

static void send_packet(struct post *post, const struct post_address *to, const struct iovec *iov,
			int count, struct bytes rest, bool more)
{
	const struct head head = {
		.length = sizeof(head) + iov_size(iov, count) + rest.size,
		.serial = route_of(post, to->pnn, to->lane)->next_out++,
		.epoch = post->epoch,
		.check = post->check,
		.more = more,
		.topic = to->topic,
		.db_id = to->db_id,
	};
	struct iovec all[1 + MAX_IOV + 1] = { iov_of(&head, sizeof(head)) };

	assert(count <= MAX_IOV);
	for (int i = 0; i < count; i++) {
		all[1 + i] = iov[i];
	}
	all[1 + count] = iov_of(rest.data, rest.size);
	if (!links_send(post->links, to->pnn, to->lane, all, count + 2)) {
		nodeset_put(&post->full[to->lane - FIRST_LANE], to->pnn, true);
	}
}

static bool is_full(const struct post *post, uint32_t pnn, enum lane lane)
{
	return nodeset_has(post->full[lane - FIRST_LANE], pnn);
}

static void send_piece(struct post *post, struct parcel *parcel)
{
	struct bytes first = blob_bytes(parcel->parts[0]), second = blob_bytes(parcel->parts[1]);
	struct reader in = reader_of(parcel->sent < first.size ? first : second);
	struct bytes piece;
	bool more;

	read_bytes(&in, parcel->sent < first.size ? parcel->sent : parcel->sent - first.size);
	piece = read_bytes(&in, MIN(in.rest.size, PIECE_SIZE));
	parcel->sent += piece.size;
	more = parcel->sent < first.size + second.size;
	send_packet(post, &parcel->to, NULL, 0, piece, more);
	if (!more) {
		list_remove(&parcel->link);
		talloc_free(parcel);
	}
}

static void send_parcels(struct post *post, uint32_t pnn, enum lane lane)
{
	struct route *route = route_of(post, pnn, lane);

	while (!route->broken && !is_full(post, pnn, lane) && !list_is_empty(&route->parcels)) {
		send_piece(post, list_entry(route->parcels.next, struct parcel, link));
	}
}

static struct parcel *pack(struct post *post, const struct post_address *to,
			   const struct iovec *iov, int count, const struct blob *tail)
{
	struct parcel *parcel = talloc_zero(post->memory, struct parcel);

	if (parcel == NULL || (parcel->parts[0] = blob_new(parcel)) == NULL ||
	    (tail != NULL && (parcel->parts[1] = blob_share(parcel, tail)) == NULL)) {
		return NULL;
	}
	parcel->to = *to;
	for (int i = 0; i < count; i++) {
		if (blob_append(parcel->parts[0], bytes_of(iov[i].iov_base, iov[i].iov_len)) != 0) {
			return NULL;
		}
	}
	return parcel;
}

void post_send(struct post *post, const struct post_address *to, const struct iovec *iov, int count,
	       const struct blob *tail)
{
	struct route *route = route_of(post, to->pnn, to->lane);
	struct bytes rest = blob_bytes(tail);
	struct parcel *parcel;

	if (post->epoch == 0 || route->broken) {
		return;
	}
	if (links_incarnation(post->links, to->pnn) == 0) {
		lose(post, route);
		return;
	}
	if (list_is_empty(&route->parcels) && !is_full(post, to->pnn, to->lane) &&
	    iov_size(iov, count) + rest.size <= PIECE_SIZE) {
		send_packet(post, to, iov, count, rest, false);
	} else if ((parcel = pack(post, to, iov, count, tail)) != NULL) {
		list_append(&route->parcels, &parcel->link);
		send_parcels(post, to->pnn, to->lane);
	} else {
		lose(post, route);
	}
}

bool post_is_congested(const struct post *post, enum lane lane)
{
	return !nodeset_is_empty(post->full[lane - FIRST_LANE]);
}

static int take(struct post *post, uint32_t pnn, enum lane lane, struct bytes packet)
{
	struct route *route = route_of(post, pnn, lane);
	struct reader in = reader_of(packet);
	struct post_address from = { .pnn = pnn, .lane = lane };
	struct blob *whole;
	struct head head;
	int ret;

	read_into(&in, &head, sizeof(head));
	if (route->broken || head.check != post->check || head.serial != route->next_in++) {
		lose(post, route);
		return 0;
	}
	from.topic = head.topic;
	from.db_id = head.db_id;
	if (!head.more && route->partial == NULL) {
		return post->handlers->message(post->arg, &from, in.rest);
	}
	if ((route->partial == NULL && (route->partial = blob_new(post->memory)) == NULL) ||
	    blob_bytes(route->partial).size > MESSAGE_LIMIT ||
	    blob_append(route->partial, in.rest) != 0) {
		lose(post, route);
		return 0;
	}
	if (head.more) {
		return 0;
	}
	whole = route->partial;
	route->partial = NULL;
	ret = post->handlers->message(post->arg, &from, blob_bytes(whole));
	talloc_free(whole);
	return ret;
}

static void keep_for_later(struct post *post, uint32_t pnn, enum lane lane, uint64_t epoch,
			   struct bytes packet)
{
	struct early *early = post->early_size < EARLY_LIMIT
				      ? talloc_size(post, sizeof(*early) + packet.size)
				      : NULL;

	if (early == NULL) {
		post->handlers->lost(post->arg);
		return;
	}
	*early = (struct early){ .pnn = pnn, .lane = lane, .epoch = epoch, .size = packet.size };
	memcpy(early->packet, packet.data, packet.size);
	list_append(&post->early, &early->link);
	post->early_size += packet.size;
}

static void drop_early(struct post *post, struct early *early)
{
	post->early_size -= early->size;
	list_remove(&early->link);
	talloc_free(early);
}

static int on_packet(struct post *post, uint32_t pnn, enum lane lane, struct bytes packet,
		     struct error *error)
{
	struct head head;

	if (fixed_decode(packet, &head, sizeof(head)) != 0) {
		return error_set(error, EPROTO, "it sends a database packet of %zu bytes",
				 packet.size);
	}
	if (head.epoch > post->last_epoch || (head.epoch == post->epoch && !post->delivering)) {
		keep_for_later(post, pnn, lane, head.epoch, packet);
	} else if (head.epoch == post->epoch && take(post, pnn, lane, packet) != 0) {
		lose(post, route_of(post, pnn, lane));
		return error_set(error, EPROTO, "it sends a bad message about database 0x%08x",
				 head.db_id);
	}
	return 0;
}

static int on_records(void *arg, uint32_t pnn, struct bytes packet, struct error *error)
{
	return on_packet(arg, pnn, LANE_RECORDS, packet, error);
}

static int on_commits(void *arg, uint32_t pnn, struct bytes packet, struct error *error)
{
	return on_packet(arg, pnn, LANE_COMMITS, packet, error);
}

static void on_room(void *arg, uint32_t pnn, enum lane lane)
{
	struct post *post = arg;

	if (lane == LANE_RECORDS || lane == LANE_COMMITS) {
		nodeset_put(&post->full[lane - FIRST_LANE], pnn, false);
		send_parcels(post, pnn, lane);
	}
}

/* Membership replaces a view in which a session has ended. */
static void on_changed(void *arg, uint32_t pnn, bool up)
{
	struct post *post = arg;

	if (up) {
		return;
	}
	list_for_each(link, &post->early) {
		struct early *early = list_entry(link, struct early, link);

		if (early->pnn == pnn) {
			drop_early(post, early);
		}
	}
	for (enum lane lane = FIRST_LANE; lane <= LANE_COMMITS; lane++) {
		nodeset_put(&post->full[lane - FIRST_LANE], pnn, false);
		route_of(post, pnn, lane)->broken = true;
	}
}

void post_begin(struct post *post, uint64_t epoch, uint32_t check)
{
	talloc_free_children(post->memory);
	post->epoch = epoch;
	post->last_epoch = MAX(post->last_epoch, epoch);
	post->check = check;
	post->delivering = false;
	for (uint32_t pnn = 0; pnn < MAX_NODES; pnn++) {
		for (int lane = 0; lane < LANES; lane++) {
			post->routes[pnn][lane] = (struct route){ 0 };
			list_init(&post->routes[pnn][lane].parcels);
		}
	}
}

void post_deliver(struct post *post)
{
	post->delivering = true;
	list_for_each(link, &post->early) {
		struct early *early = list_entry(link, struct early, link);

		if (early->epoch == post->epoch &&
		    take(post, early->pnn, early->lane, bytes_of(early->packet, early->size)) !=
			    0) {
			lose(post, route_of(post, early->pnn, early->lane));
		}
		if (early->epoch <= post->epoch) {
			drop_early(post, early);
		}
	}
}

struct post *post_new(TALLOC_CTX *mem_ctx, struct links *links,
		      const struct post_handlers *handlers, void *arg)
{
	static const struct links_handlers link_handlers = {
		.changed = on_changed,
		.packet = { [LANE_RECORDS] = on_records, [LANE_COMMITS] = on_commits },
		.room = on_room,
	};
	struct post *post = talloc_zero(mem_ctx, struct post);

	if (post == NULL) {
		return NULL;
	}
	post->links = links;
	post->handlers = handlers;
	post->arg = arg;
	list_init(&post->early);
	post->memory = talloc_new(post);
	if (post->memory == NULL || links_watch(links, post, &link_handlers, post) != 0) {
		talloc_free(post);
		return NULL;
	}
	post_begin(post, 0, 0);
	return post;
}

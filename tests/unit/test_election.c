#include "server/database/commits/election.h"
#include "tests/support/unit.h"

#define CLUSTER 0x77
#define EPOCH 100
#define NODES 3

/* `content` stands for the digest, and 0 for no records. */
static struct offer copy(uint64_t stamp, uint64_t seqnum, uint64_t content)
{
	return (struct offer){ .version = {
				       .standing = { CLUSTER, stamp, .written = stamp != 0 },
				       .seqnum = seqnum,
				       .record_count = content != 0,
				       .digest.words[0] = content,
			       } };
}

static struct offer unwritten(struct offer offer)
{
	offer.version.standing.written = false;
	return offer;
}

/* It had the stamp and the content of `was`. */
static struct offer unsound(enum copy_condition condition, struct offer was, uint64_t seqnum,
			    uint64_t content)
{
	struct offer offer = copy(0, seqnum, content);

	offer.version.standing.condition = condition;
	offer.version.standing.wanted = was.version.standing.stamp;
	offer.version.standing.wanted_digest = was.version.digest;
	return offer;
}

static struct offer with(enum offer_flag flag, struct offer offer)
{
	offer.flags |= flag;
	return offer;
}

static struct election hold(struct offer a, struct offer b, struct offer c)
{
	const struct offer offers[NODES] = { a, b, c };
	struct roster roster = { .epoch = EPOCH, .cluster = CLUSTER };

	for (uint32_t pnn = 0; pnn < NODES; pnn++) {
		nodeset_put(&roster.members, pnn, true);
	}
	roster.current = roster.members;
	return election_hold(&roster, offers, 0);
}

#define assert_winner(pnn, a, b, c) assert_int_equal(hold(a, b, c).winner, pnn)

static void the_stamp_counts_first_then_the_number_then_the_votes(UNUSED void **state)
{
	assert_winner(1, copy(5, 90, 1), copy(6, 3, 2), copy(5, 90, 1));
	assert_winner(2, copy(6, 3, 2), copy(6, 3, 2), copy(6, 4, 3));
	assert_winner(1, copy(6, 3, 9), copy(6, 3, 2), copy(6, 3, 2));
	assert_int_equal(hold(copy(5, 1, 1), copy(6, 2, 2), copy(6, 2, 2)).standing.stamp, EPOCH);
}

static void the_stamps_of_another_cluster_count_for_nothing(UNUSED void **state)
{
	struct offer foreign = copy(99, 99, 9);

	foreign.version.standing.cluster++;
	assert_winner(1, foreign, copy(6, 3, 2), copy(6, 3, 2));
}

static void files_of_ctdb_compete_until_the_first_commit(UNUSED void **state)
{
	assert_winner(1, unwritten(copy(6, 3, 1)), copy(0, 7, 2), copy(0, 5, 3));
	assert_winner(2, unwritten(copy(6, 0, 0)), unwritten(copy(6, 0, 0)), copy(0, 0, 3));
	assert_winner(0, copy(6, 3, 1), copy(0, 7, 2), copy(0, 5, 3));
	assert_true(hold(unwritten(copy(6, 3, 1)), copy(6, 3, 1), copy(0, 0, 0)).standing.written);
}

static void a_claim_that_no_copy_meets_is_remembered(UNUSED void **state)
{
	struct offer lost = unsound(COPY_DAMAGED, copy(6, 4, 2), 0, 0);
	struct election election = hold(copy(5, 3, 1), lost, copy(5, 3, 1));

	assert_int_equal(election.winner, NO_NODE);
	assert_int_equal(election.standing.stamp, 5);
	assert_int_equal(election.standing.wanted, 6);
	assert_int_equal(election.standing.wanted_digest.words[0], 2);
	assert_winner(2, with(OFFER_MAKE_DO, copy(4, 2, 7)), lost, copy(5, 3, 1));
	assert_winner(NO_NODE, copy(0, 0, 0), unsound(COPY_DAMAGED, copy(0, 0, 0), 0, 0),
		      copy(0, 0, 0));
}

static void the_same_content_meets_a_claim(UNUSED void **state)
{
	struct offer was = copy(6, 4, 2);

	assert_winner(2, copy(4, 3, 1), unsound(COPY_ALTERED, was, 400, 9), copy(5, 4, 2));
	assert_winner(1, copy(4, 3, 1), unsound(COPY_ALTERED, was, 4, 2), copy(4, 3, 1));
}

static void a_change_on_most_nodes_stands_once_all_are_there(UNUSED void **state)
{
	struct offer edited = unsound(COPY_ALTERED, copy(6, 4, 2), 4, 9);
	struct offer seen = with(OFFER_SEES_EVERYBODY, edited);
	struct offer stale = with(OFFER_SEES_EVERYBODY, copy(5, 3, 1));

	assert_winner(NO_NODE, edited, edited, edited);
	assert_winner(1, stale, seen, seen);
	assert_winner(NO_NODE, stale, stale, seen);
	assert_winner(0, with(OFFER_SEES_EVERYBODY, copy(6, 4, 2)), seen, seen);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		unit_case(the_stamp_counts_first_then_the_number_then_the_votes),
		unit_case(the_stamps_of_another_cluster_count_for_nothing),
		unit_case(files_of_ctdb_compete_until_the_first_commit),
		unit_case(a_claim_that_no_copy_meets_is_remembered),
		unit_case(the_same_content_meets_a_claim),
		unit_case(a_change_on_most_nodes_stands_once_all_are_there),
	};

	return unit_main(argc, argv, tests);
}

/*
 * A commit is acknowledged only when all members have it, and they have all stamped the epoch
 * before. So any intact copy with the highest stamp has every acknowledged commit (P2); a higher
 * sequence number among those means one that was still under way.
 *
 * A copy that is no longer intact leaves a *claim*: the stamp that it had, and what it held. If no
 * intact copy lives up to the highest claim, going on would roll the database back. All members
 * then remember the claim, as membership is about to count them as current.
 */
#include "server/database/commits/election.h"

struct ballot {
	const struct roster *roster;
	const struct offer *offers;
};

static const struct copy_version *version_of(const struct ballot *b, uint32_t pnn)
{
	return &b->offers[pnn].version;
}

/* The epochs of another cluster mean nothing here. */
static struct standing standing_of(const struct ballot *b, uint32_t pnn)
{
	struct standing standing = version_of(b, pnn)->standing;

	if (standing.cluster != b->roster->cluster) {
		standing.stamp = standing.wanted = 0;
	}
	return standing;
}

static uint64_t claim_of(const struct ballot *b, uint32_t pnn)
{
	return MAX(standing_of(b, pnn).stamp, standing_of(b, pnn).wanted);
}

static uint64_t highest_claim(const struct ballot *b, struct nodeset among)
{
	uint64_t claim = 0;

	nodeset_for_each(pnn, among) {
		claim = MAX(claim, claim_of(b, pnn));
	}
	return claim;
}

static struct nodeset in_condition(const struct ballot *b, enum copy_condition condition)
{
	struct nodeset nodes = b->roster->members;

	nodeset_for_each(pnn, nodes) {
		nodeset_put(&nodes, pnn, standing_of(b, pnn).condition == condition);
	}
	return nodes;
}

static struct nodeset holding(const struct ballot *b, struct nodeset among, struct digest digest)
{
	nodeset_for_each(pnn, among) {
		nodeset_put(&among, pnn, digest_equal(version_of(b, pnn)->digest, digest));
	}
	return among;
}

static struct nodeset stamped(const struct ballot *b, struct nodeset among, uint64_t stamp)
{
	nodeset_for_each(pnn, among) {
		nodeset_put(&among, pnn, standing_of(b, pnn).stamp == stamp);
	}
	return among;
}

static struct nodeset flagged(const struct ballot *b, enum offer_flag flag)
{
	struct nodeset nodes = b->roster->members;

	nodeset_for_each(pnn, nodes) {
		nodeset_put(&nodes, pnn, b->offers[pnn].flags & flag);
	}
	return nodes;
}

static uint32_t votes_for(const struct ballot *b, struct nodeset among, uint32_t pnn)
{
	return nodeset_count(holding(b, among, version_of(b, pnn)->digest));
}

/* By sequence number, then by having any records, then by how many are alike. */
static uint32_t best_of(const struct ballot *b, struct nodeset among)
{
	uint64_t best_seqnum = 0, best_rank = 0;
	uint32_t best = NO_NODE;

	nodeset_for_each(pnn, among) {
		const struct copy_version *version = version_of(b, pnn);
		uint64_t rank =
			(version->record_count > 0) * (MAX_NODES + 1) + votes_for(b, among, pnn);

		if (version->seqnum > best_seqnum ||
		    (version->seqnum == best_seqnum && rank > best_rank)) {
			best = pnn;
			best_seqnum = version->seqnum;
			best_rank = rank;
		}
	}
	return best;
}

static bool has_more(const struct copy_version *a, const struct copy_version *b)
{
	return a->seqnum != b->seqnum ? a->seqnum > b->seqnum
				      : a->record_count > 0 && b->record_count == 0;
}

/*
 * CTDB's files have no stamp. They still compete by their sequence numbers until Ferry has written
 * to the database, so it does not matter which node brings its file first. So do those of current
 * nodes that have all lost their stamps.
 */
static uint32_t best_intact(const struct ballot *b, uint64_t *stamp)
{
	struct nodeset intact = in_condition(b, COPY_INTACT), rivals = stamped(b, intact, 0);
	uint32_t best, rival;

	*stamp = 0;
	nodeset_for_each(pnn, intact) {
		*stamp = MAX(*stamp, standing_of(b, pnn).stamp);
	}
	best = best_of(b, stamped(b, intact, *stamp));
	if (*stamp == 0) {
		return best;
	}
	if (standing_of(b, best).written) {
		rivals = highest_claim(b, b->roster->current) == 0
				 ? nodeset_and(rivals, b->roster->current)
				 : NO_NODES;
	}
	rival = best_of(b, rivals);
	return rival != NO_NODE && has_more(version_of(b, rival), version_of(b, best)) ? rival
										       : best;
}

static struct nodeset claimants(const struct ballot *b, uint64_t claim)
{
	struct nodeset nodes = b->roster->members;

	nodeset_for_each(pnn, nodes) {
		nodeset_put(&nodes, pnn, standing_of(b, pnn).wanted == claim);
	}
	return nodes;
}

/* An older stamp will do if nothing has been committed since, and so will a file that is put back.
 */
static uint32_t find_twin(const struct ballot *b, uint64_t claim)
{
	struct nodeset sound =
		nodeset_or(in_condition(b, COPY_INTACT), in_condition(b, COPY_ALTERED));

	nodeset_for_each(pnn, claimants(b, claim)) {
		struct nodeset twins = holding(b, sound, standing_of(b, pnn).wanted_digest);

		if (!nodeset_is_empty(twins)) {
			return nodeset_first(twins);
		}
	}
	return NO_NODE;
}

/* The same change on most nodes, or the file's removal from all, is the operator's doing. */
static uint32_t find_deliberate(const struct ballot *b)
{
	struct nodeset members = b->roster->members, altered = in_condition(b, COPY_ALTERED);

	if (!nodeset_equal(flagged(b, OFFER_SEES_EVERYBODY), members)) {
		return NO_NODE;
	}
	nodeset_for_each(pnn, altered) {
		if (2 * votes_for(b, altered, pnn) > nodeset_count(members)) {
			return pnn;
		}
	}
	return nodeset_equal(in_condition(b, COPY_MISSING), members) ? nodeset_first(members)
								     : NO_NODE;
}

static uint32_t make_do(const struct ballot *b, uint64_t claim, uint32_t intact)
{
	uint32_t altered =
		best_of(b, nodeset_and(in_condition(b, COPY_ALTERED), claimants(b, claim)));

	if (altered != NO_NODE) {
		return altered;
	}
	return intact != NO_NODE ? intact : best_of(b, b->roster->members);
}

static uint32_t find_winner(const struct ballot *b, uint64_t claim)
{
	uint64_t stamp;
	uint32_t intact = best_intact(b, &stamp), winner;

	if (intact != NO_NODE && stamp >= claim) {
		/* A file of CTDB's that is damaged must not give way to one that was never filled.
		 */
		bool is_a_blank = stamp == 0 && version_of(b, intact)->record_count == 0;

		if (!is_a_blank || nodeset_is_empty(in_condition(b, COPY_DAMAGED))) {
			return intact;
		}
	}
	winner = claim != 0 ? find_twin(b, claim) : NO_NODE;
	if (winner == NO_NODE) {
		winner = find_deliberate(b);
	}
	if (winner == NO_NODE && !nodeset_is_empty(flagged(b, OFFER_MAKE_DO))) {
		winner = make_do(b, claim, intact);
	}
	return winner;
}

struct election election_hold(const struct roster *roster, const struct offer *offers,
			      uint32_t self)
{
	const struct ballot b = { roster, offers };
	uint64_t claim = highest_claim(&b, roster->members);
	struct election election = { .winner = find_winner(&b, claim) };

	if (election.winner != NO_NODE) {
		election.standing.stamp = roster->epoch;
		nodeset_for_each(pnn, holding(&b, roster->members,
					      version_of(&b, election.winner)->digest)) {
			election.standing.written |= standing_of(&b, pnn).written;
		}
	} else {
		election.standing = standing_of(&b, self);
		election.standing.wanted = claim;
		nodeset_for_each(pnn, claimants(&b, claim)) {
			election.standing.wanted_digest = standing_of(&b, pnn).wanted_digest;
		}
	}
	election.standing.cluster = roster->cluster;
	return election;
}

#include "server/membership/machine/view.h"

static_assert(sizeof(struct view) == 320, "the note's format");
static_assert(sizeof(struct record) == 352, "the state file's format");
static_assert(sizeof(struct status) == 784 && sizeof(struct heartbeat) == 40, "the wire format");

struct electorate electorate_of(struct nodeset voters)
{
	return (struct electorate){
		.voters = voters,
		.borrower = NO_NODE,
		.tie_breaker = nodeset_first(voters),
	};
}

struct electorate electorate_of_members(struct nodeset members, uint64_t epoch)
{
	struct electorate electorate = electorate_of(members);

	electorate.tie_breaker = epoch_leader(epoch);
	return electorate;
}

struct nodeset electorate_votes(const struct electorate *electorate, struct nodeset group)
{
	struct nodeset votes = nodeset_minus(group, electorate->lent);

	if (nodeset_has(group, electorate->borrower)) {
		votes = nodeset_or(votes, electorate->lent);
	}
	return nodeset_and(votes, electorate->voters);
}

bool electorate_elects(const struct electorate *electorate, struct nodeset group)
{
	struct nodeset votes = electorate_votes(electorate, group);
	uint32_t twice = 2 * nodeset_count(votes), all = nodeset_count(electorate->voters);

	return twice > all || (twice == all && nodeset_has(votes, electorate->tie_breaker));
}

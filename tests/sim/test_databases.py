"""The record and commit machines in the simulator's world, as they are and with planted faults."""
import re

import pytest

from tests.sim.programs import SANITIZED_SIM, SIM, expect_failure, plant, run

SEEDS = 2000
BATCHES = 4


@pytest.mark.parametrize("first", range(1, SEEDS, SEEDS // BATCHES))
def test_seeds(first):
    done = run(SIM, "--databases", "--first", first, "--seeds", SEEDS // BATCHES)
    assert done.returncode == 0, done.stdout
    counts = re.match(r"(\d+) seeds, .* (\d+) reads, (\d+) commits, (\d+) reads of", done.stdout)
    seeds, reads, commits, shared_reads = map(int, counts.groups())
    assert seeds == SEEDS // BATCHES and reads > 200 * seeds and commits > 20 * seeds
    assert shared_reads > 20 * seeds


@pytest.mark.parametrize("seed", [5543, 8844])
def test_copies_of_one_rsn_differ_in_a_lost_write(seed):
    assert run(SIM, "--databases", "--first", seed, "--seeds", 1).returncode == 0


def test_seeds_under_sanitizers_run_exactly_alike():
    args = ("--databases", "--first", 20001, "--seeds", 60)
    sanitized = run(SANITIZED_SIM, *args)
    assert sanitized.returncode == 0, sanitized.stdout + sanitized.stderr
    assert sanitized.stdout == run(SIM, *args).stdout


OLD = "I2[023]|I34"  # A client finds a value that is out of date.

# Name: the file, a piece of it, what replaces that, and how the failure begins.
PLANTED = {
    "keep a record that is given away": (
        "records/wants.c", "record.header.dmaster = pnn;", "", "I5"),
    "give a record away before it is used": (
        "records/wants.c", "if (now < want->look_ns) {", "if (true) { return true;", "I9"),
    "forget calls at a view change": (
        "records/records.c", "wants_resume(r);\n\twalks_resume", "walks_resume", "stuck"),
    "take a key for new during the sweep": (
        "records/home.c", "} else if (!is_swept(r)) {", "} else if (false) {", f"I5|{OLD}"),
    "choose the oldest copy": (
        "records/home.c", "header.rsn > inquiry->rsn", "header.rsn < inquiry->rsn", OLD),
    "believe the first report": (
        "records/home.c", "(owned || report->rsn > entry->rsn)", "owned", OLD),
    "erase without burying": (
        "records/burial.c", "write(shelf, tombstone)", "erase(shelf, tombstone->key)", OLD),
    "vacuum without asking the others": (
        "records/vacuum.c", "if (nodeset_is_empty(other_nodes(vacuum->r))) {", "if (true) {", OLD),
    "trust an unchanged rsn": (
        "records/vacuum.c", "record.value.size == 0 &&", "", "I19"),
    "leave tombstones without an owner": (
        "records/home.c", "send_note(r, note->from, &crown);", "", "I18"),
    "traverse the oldest copies": (
        "records/walk.c", "order = (a->header.rsn <", "order = -2 * (a->header.rsn <", "I23"),
    "ignore another number of chains": (
        "records/listing.c", "listing->order.first <= chain &&", "", "I23"),
    "give joiners no pushed records": (
        "records/sweep.c", "ret = copies_share_pushed(sweep->r, record);", "", "I34"),
    "let a copy overwrite a newer one": (
        "records/copies.c", "HOLDS_COPY && old.header.rsn <= copy.header.rsn", "HOLDS_COPY", OLD),
    "leave before the copies have arrived": (
        "records/copies.c", "handing_over && r->term->copies_out == 0", "handing_over", OLD),
    "lend a record without marking it": (
        "records/loans.c", "marked.flags |= CTDB_RECORD_RO_HAVE_DELEGATIONS;", "", "I15"),
    "recall only the last borrower": (
        "records/loans.c", "marked.reserved |= debtor_bit", "marked.reserved = debtor_bit", "I16"),
    "testify and keep a read-only copy": (
        "records/home.c", " && (ret = revoke_copy(r, &answer.record)) == 0", "", "I1[56]"),
    "sweep and keep a read-only copy": (
        "records/sweep.c", "ret = revoke_copy(sweep->r, &record);", "", "I1[56]"),
    "hand read-only flags over": (
        "records/copies.c", "without_loans(record->header)", "record->header", "I1[56]"),
    "vacuum a lent record": (
        "records/vacuum.c", "if (is_lent(&record)) {", "if (false) {", "I1[568]"),
    "borrow from an earlier release": (
        "records/loans.c", "nodeset_within(r->term->roster.active, r->term->roster.lenders)",
        "true", "node . can make no sense"),
    "overlook a member that has failed": (
        "commits/ordering.c", "!nodeset_is_empty(term->failed)", "false", "I29|I30"),
    "call a stale commit done": (
        "commits/ordering.c", "answer->code == COPY_STALE", "false", "I29"),
    "fail a write without looking again": (
        "commits/ordering.c", "COPY_DONE && c->content_changed", "COPY_DONE && false", "I30"),
    "elect by sequence number alone": (
        "commits/election.c", "best_of(b, stamped(b, intact, *stamp))", "best_of(b, intact)", "P2"),
    "ignore the claim of a lost file": (
        "commits/election.c", "stamp >= claim", "true", "P2"),
    "stamp without catching up": (
        "commits/sync.c", "|| has_content_of(c, term->election.winner)", "|| true", "P2"),
    "forget writes at a view change": (
        "commits/commits.c", "writes_submit_all(c);", "", "stuck"),
    "accept a sequence number twice": (
        "clerk/verdict.c", "record_seqnum(sent) <= (", "record_seqnum(sent) < (", "I30"),
}


@pytest.mark.parametrize("name", PLANTED)
def test_planted_fault_is_caught_and_replays(name, tmp_path):
    file, original, faulty, failure = PLANTED[name]
    program = plant(tmp_path, f"server/database/{file}", original, faulty)
    expect_failure(program, failure, SEEDS, "--databases")


@pytest.mark.parametrize("seed", [111624, 113026, 310603, 522482], ids=[
    "the only copy left is of an unfinished round", "a failed try of a restore outlives its copy",
    "the copy for a node that joins ties with an older one",
    "the node that owes a pushed record leaves before it has swept"])
def test_rare_seed(seed):
    assert run(SIM, "--databases", "--first", seed, "--seeds", 1).returncode == 0

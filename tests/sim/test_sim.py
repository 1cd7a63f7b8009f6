"""The simulator finds nothing in the real code, and finds each fault that is planted in it."""
import re

import pytest

from tests.sim.programs import SANITIZED_SIM, SIM, expect_failure, plant, run

SEEDS = 10000
BATCHES = 10


@pytest.mark.parametrize("first", range(1, SEEDS, SEEDS // BATCHES))
def test_seeds(first):
    done = run(SIM, "--first", first, "--seeds", SEEDS // BATCHES)
    assert done.returncode == 0, done.stdout
    seeds, views = map(int, re.match(r"(\d+) seeds, .* (\d+) views", done.stdout).groups())
    assert seeds == SEEDS // BATCHES and views > 4 * seeds


@pytest.mark.parametrize("seed", [202625], ids=["only an unstamped node has kept its disk"])
def test_rare_seed(seed):
    assert run(SIM, "--first", seed, "--seeds", 1).returncode == 0


def test_seeds_under_sanitizers_run_exactly_alike():
    sanitized = run(SANITIZED_SIM, "--first", 20001, "--seeds", 100)
    assert sanitized.returncode == 0, sanitized.stdout + sanitized.stderr
    assert sanitized.stdout == run(SIM, "--first", 20001, "--seeds", 100).stdout


# Name: the file, a piece of it, what replaces that, and how the failure begins.
PLANTED = {
    "skip the lease wait": (
        "leader.c", "!(status->flags & STATUS_CLEAR)", "false", "P[13]"),
    "wait without a margin": (
        "lease.c", "lease_ms + lease_ms / 10 + FENCE_ALLOWANCE_MS", "lease_ms * 3 / 4", "P[13]"),
    "forget grants at a restart": (
        "lease.c", "vouch_until(m, pnn, m->old_grants_end_ms);", "", "P[13]"),
    "count the lease from the answer": (
        "lease.c", "m->nodes[pnn].heard.echo_ms +", "m->nodes[pnn].heard_ms +", "P[13]"),
    "let both halves win a tie": (
        "view.c", "nodeset_has(votes, electorate->tie_breaker)", "true", "P[123]"),
    "let an empty disk vote": (
        "plan.c", "survey->rescue = !knows_latest(",
        "survey->voting = group; survey->rescue = !knows_latest(", "P[123]"),
    "keep a lent vote": (
        "view.c", "nodeset_minus(group, electorate->lent)", "group", "P[123]"),
    "ignore the note": (
        "plan.c", "survey->base = note;", "", "P[23]"),
    "take a lost note for none": (
        "plan.c", "stamp == 0 || !m->settings.has_note", "true", "P[23]"),
    "trust a slow disk again at once": (
        "machine.c", "now_ms >= m->saving_since_ms + patience_ms(m)", "false", "P4"),
    "hold the lock in the smaller group": (
        "locking.c", "m->outgrown_since_ms != 0", "false", "P4"),
    "lose patience after an outage": (
        "leader.c", "m->outage_epoch = m->view.epoch;", "", "P5"),
    "trust a freshly taken lock": (
        "locking.c", "return m->lock.reigning ||", "return true ||", "P[13]"),
    "resume after being left out": (
        "follower.c", "!nodeset_has(view->survivors, m->self)", "false", "P3"),
    "promise before the disk has it": (
        "machine.c", "m->is_saving = true;", "m->is_saving = true; m->own.record = m->record;",
        "node . has given a promise"),
    "never give a lent vote back": (
        "plan.c", "nodeset_minus(next.lent, staying)", "next.lent", "service does not return"),
}


@pytest.mark.parametrize("name", PLANTED)
def test_planted_fault_is_caught_and_replays(name, tmp_path):
    file, original, faulty, failure = PLANTED[name]
    program = plant(tmp_path, f"server/membership/machine/{file}", original, faulty)
    expect_failure(program, failure, SEEDS)

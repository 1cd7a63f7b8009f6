"""What the workers of a load run have done, and the promises that it has to keep.

All times are time.monotonic(). Every value but the empty one is written only once.
"""
from collections import defaultdict, namedtuple
from dataclasses import dataclass, field

# A record under its chain lock. `end` is None if the worker died there, having written or not.
Hold = namedtuple("Hold", "start end pnn key read written")

# An acknowledged transaction, which has stored `value` under the key that `number` gives.
Commit = namedtuple("Commit", "number value")

# A node's clients have run until `since` at least, and its records were gone by `until`.
Loss = namedtuple("Loss", "pnn since until")


@dataclass
class History:
    holds: list = field(default_factory=list)
    commits: list = field(default_factory=list)
    losses: list = field(default_factory=list)
    copies: dict = field(default_factory=dict)  # The persistent database at the end, by pnn.


def commit_key(number):
    return b"commit %d" % number


def may_be_lost(write, now, losses):
    return write.end is None or any(
        loss.pnn == write.pnn and write.start < loss.until and loss.since < now for loss in losses)


def check_key(holds, losses):
    """A reader sees the last write, or an earlier one if all since have died with their nodes."""
    standing = []
    for previous, hold in zip([None, *holds], holds):
        if previous and previous.end and previous.end > hold.start:
            return f"two writers: {previous} and {hold}"
        if hold.read and not any(write.written == hold.read for write in reversed(standing)):
            return f"a value that was lost, or never written, is back: {hold}"
        while standing and standing[-1].written != hold.read:
            write = standing.pop()
            if not may_be_lost(write, hold.start, losses):
                what = "a survivor's write is lost" if write.written else "a deleted value is back"
                return f"{what}: {write} and then {hold}"
        standing.append(hold)
    return None


def check_commits(commits, copies):
    by_number = {}
    for commit in commits:
        if by_number.setdefault(commit.number, commit) != commit:
            yield f"two commits with one number: {by_number[commit.number]} and {commit}"
    for pnn, copy in copies.items():
        for commit in commits:
            if copy.get(commit_key(commit.number)) != commit.value:
                yield f"an acknowledged commit is lost on node {pnn}: {commit}"
        if copy != copies[min(copies)]:
            yield f"the copies of nodes {min(copies)} and {pnn} differ"


def violations(history):
    by_key = defaultdict(list)
    for hold in sorted(history.holds, key=lambda hold: hold.start):
        by_key[hold.key].append(hold)
    found = [check_key(holds, history.losses) for holds in by_key.values()]
    return [*filter(None, found), *check_commits(history.commits, history.copies)]

"""The checker of the load test accepts what may happen, and nothing else."""
import pytest

from tests.database.history import Commit, History, Hold, Loss, commit_key, violations

LOSS = Loss(pnn=2, since=45, until=55)


def holds(*steps):
    """Each is (pnn, read, written); they start at 10, 20 and so on."""
    return [Hold(10 * index, 10 * index + 5, pnn, "key", read, written)
            for index, (pnn, read, written) in enumerate(steps, start=1)]


def verdicts(**parts):
    return [text.partition(":")[0] for text in violations(History(**parts))]


# Node 2 writes last, and is lost.
BEFORE = [(0, "", "a"), (0, "a", ""), (1, "", "b"), (2, "b", "c")]


@pytest.mark.parametrize("steps, verdict", [
    ([(0, "c", "d")], None),
    ([(0, "b", "d"), (2, "d", "e"), (1, "e", "")], None),
    ([(0, "", "d")], "a survivor's write is lost"),
    ([(0, "a", "d")], "a survivor's write is lost"),
    ([(0, "b", ""), (1, "b", "d")], "a deleted value is back"),
    ([(0, "b", "d"), (2, "c", "e")], "a value that was lost, or never written, is back"),
    ([(0, "z", "d")], "a value that was lost, or never written, is back"),
    ([(0, "b", "d"), (2, "d", "e"), (1, "d", "f")], "a survivor's write is lost"),
])
def test_reads_after_a_loss(steps, verdict):
    assert verdicts(holds=holds(*BEFORE, *steps), losses=[LOSS]) == ([verdict] if verdict else [])


@pytest.mark.parametrize("losses", [[], [LOSS._replace(pnn=1)], [LOSS._replace(since=52)]],
                         ids=["none", "another node", "still running"])
def test_rollback_needs_the_loss_of_the_writer(losses):
    assert verdicts(holds=holds(*BEFORE, (0, "b", "d")), losses=losses) == [
        "a survivor's write is lost"]


@pytest.mark.parametrize("read", ["a", "b"])
def test_interrupted_write_may_count_or_not(read):
    first, second, third = holds((0, "", "a"), (1, "a", "b"), (0, read, "c"))
    assert verdicts(holds=[first, second._replace(end=None), third]) == []


def test_holds_must_not_overlap_unless_their_keys_differ():
    first, second = holds((0, "", ""), (1, "", "b"))
    assert verdicts(holds=[second, first._replace(end=21)]) == ["two writers"]
    assert verdicts(holds=[second, first._replace(end=21, key="other")]) == []


def test_commits():
    commits = [Commit(1, b"a"), Commit(3, b"c")]
    copy = {commit_key(1): b"a", commit_key(2): b"never acknowledged", commit_key(3): b"c"}
    assert verdicts(commits=commits, copies={0: copy, 1: copy}) == []
    assert verdicts(commits=[*commits, Commit(3, b"d")]) == ["two commits with one number"]
    assert verdicts(commits=[*commits, Commit(4, b"d")], copies={0: copy}) == [
        "an acknowledged commit is lost on node 0"]
    assert verdicts(commits=commits, copies={0: copy, 1: copy | {commit_key(2): b"other"}}) == [
        "the copies of nodes 0 and 1 differ"]

"""That the benchmark measures and judges. No test here depends on how fast anything is."""
import pytest

from tests.bench import messages
from tests.bench.compare import Effort, Row, Work, compare


@pytest.mark.parametrize("work, size", [
    ("control", 64), ("round-trip", 64), ("flood", 64), ("flood", 65536)])
def test_the_load_is_what_the_daemon_counts(cluster, work, size):
    def handled():
        names, values = (line.split("|") for line in
                         cluster[0].ctdb("-X", "statistics").stdout.splitlines())
        return int(values[names.index("client_packets_recv")])

    before = handled()
    figures = messages.load(work, size, cluster, 0.05)
    assert 0 < figures["count"] <= handled() - before < figures["count"] + 20
    assert all(value > 0 for value in figures.values())


@pytest.mark.parametrize("more_is_better, target, ratio, verdict", [
    (True, 2.0, "2.00x", "PASS"), (True, 2.1, "2.00x", "MISS"), (False, 1.0, "0.50x", "MISS")])
def test_medians_are_taken_in_turns_and_judged(capsys, more_is_better, target, ratio, verdict):
    values = {"ferry": [900, 20, 10], "stock": [10, 1, 11]}
    turns = []

    def measure(daemon, seconds):
        turns.append(daemon)
        return {"x": values[daemon].pop()}

    work = Work(measure, [Row("title", "x", target, more_is_better)])
    assert compare([work], "ferry", "stock", Effort(3, 1)) == (verdict == "PASS")
    assert turns == ["ferry", "stock", "stock", "ferry", "ferry", "stock"]
    assert " ".join(capsys.readouterr().out.splitlines()[1].split()) == (
        f"title 20 (10 to 900) 10 (1 to 11) {ratio} {target}x {verdict}")

"""That the benchmark measures and judges. No test here depends on how fast anything is."""
import math
import mmap
import os
import signal
from contextlib import ExitStack
from xml.etree import ElementTree

import pytest

from tests.bench import (
    addresses, encryption, failover, growth, idle, memory, messages, paths, placement, records,
    stall, under_load)
from tests.bench.actors import actor, keep_core_busy
from tests.bench.chart import draw
from tests.bench.compare import Effort, Limited, Row, Work, compare, judge
from tests.bench.watch import FERRY, Setup, agreed_generation, connected, laid_out, start_healthy
from tools.cluster import wait_for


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
    through_the_floor = messages.load(work, size, None, 0.05)
    assert through_the_floor.keys() == figures.keys() and all(through_the_floor.values())


def test_the_floor_is_shown_and_the_chart_is_drawn_to_scale(capsys):
    effort = Effort(1, 1)
    works = [Work(lambda value, seconds: {"x": value}, [Row("a < b, us", "x", 3)],
                  floor=lambda seconds: {"x": 25}),
             Work(lambda value, seconds: {"x": value ** 2}, [Row("c, us", "x", 3)])]
    assert not compare(works, 50, 100, effort)
    assert " ".join(capsys.readouterr().out.splitlines()[1].split()) == (
        "a < b, us 50 100 25 2.00x 3x MISS")
    chart = ElementTree.fromstring(draw(effort.bars))
    _, short, long = chart.iterfind("{*}rect")
    assert 2 * int(short.get("width")) == int(long.get("width"))
    assert short.get("fill") != long.get("fill")
    assert {"a < b", "2.00", "4.00"} <= {text.text for text in chart.iterfind("{*}text")}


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


@pytest.mark.parametrize("ferry, stock, shown", [
    (50, 100, "50 100 0.50x 50 PASS"), (49, 7, "49 7 7.00x 50 MISS"), (49, None, "49 50 MISS"),
    (None, 7, "7")])
def test_a_least_figure_judges_ferry_alone(capsys, ferry, stock, shown):
    work = Work(lambda value, seconds: {"x": value}, [Row("title", "x", None, True, least=50)])
    assert compare([work], ferry, stock, Effort(1, 1)) != shown.endswith("MISS")
    assert " ".join(capsys.readouterr().out.splitlines()[1].split()) == f"title {shown}"


@pytest.mark.parametrize("values, shown", [
    ([900, 100, 10], "100 (10 to 900) never 100 PASS"),
    ([101, 10, 101], "101 (10 to 101) never 100 MISS"),
    ([10, 10, math.inf], "10 (10 to never) never 100 MISS")])
def test_a_limit_judges_the_median_and_forgives_no_hang(capsys, values, shown):
    assert judge("ms", [Limited("title", values, [math.inf], 100)]) == shown.endswith("PASS")
    assert " ".join(capsys.readouterr().out.splitlines()[1].split()) == f"title {shown}"


@pytest.mark.parametrize("stock, met", [(200, True), (199, False), (math.inf, True)])
def test_a_limit_may_also_ask_for_a_lead_over_stock(capsys, stock, met):
    assert judge("ms", [Limited("title", [50], [stock], 100, factor=4)]) == met
    assert "100 and 4x" in capsys.readouterr().out


@pytest.mark.parametrize("fault", [
    failover.KILL, failover.HANG, pytest.param(failover.CUT, marks=pytest.mark.root)])
def test_a_failover_is_seen_to_end(fault):
    case = failover.Case(fault, leader=True, setup=Setup(lock=True, timeout="1s"))
    assert failover.measure(case, FERRY) < math.inf


@pytest.mark.root
@pytest.mark.parametrize("fault", [failover.KILL, addresses.POWER])
def test_an_smb_client_is_seen_to_be_served_again(fault):
    case = failover.Case(fault, leader=True, setup=Setup(lock=True, timeout="1s"))
    assert addresses.measure(case, FERRY) < math.inf


@pytest.mark.root
def test_a_wait_includes_the_rounds_that_find_a_path_silent():
    assert paths.measure(Setup(count=2)) > 200


def test_each_work_on_records_gives_its_figures(cluster):
    assert records.load("fill", 1000, cluster)["count"] == 1000
    for work in records.WORKS:
        figures = work.measure(cluster, 0.05)
        assert all(figures[row.key] > 0 for row in work.rows)


def test_an_operation_takes_no_more_packets_in_a_larger_cluster():
    packets, costs = growth.survey(growth.Size(6), Effort(1, 0.1))
    migration, *others = (row.ferry[0] for row in packets)
    assert 2 < migration <= 3 and others == [2, 2, 2]
    assert costs["A crash: other packets"] > 0


def test_each_placement_is_timed():
    figures = placement.measure(100, 3)
    assert all(figures[key] > 0 for key in placement.CASES)


def test_encryption_is_set_against_plain_links(capsys):
    encryption.run(Effort(1, 0.01))
    heading, rate, round_trip, _ = capsys.readouterr().out.splitlines()
    assert heading.split()[4:6] == ["Encrypted", "Plain"]
    assert (rate.split()[-2], round_trip.split()[-2]) == ("0.7x", "0.77x")


def test_one_row_runs_alone(capsys):
    records.run(Effort(1, 0.01, row="migration", stock=False))
    assert [line.split(",")[0] for line in capsys.readouterr().out.splitlines()[1:]] == [
        "Migration", "Migration"]


@pytest.mark.parametrize("leader", [False, True])
def test_a_stall_includes_the_wait_for_a_silent_owner(leader):
    case = failover.Case(failover.HANG, leader, Setup(timeout="1s"))
    assert 500 < stall.measure(stall.Trial(case, stall.FEW), FERRY, 0) < math.inf


def test_memory_is_what_a_process_allocates_and_not_the_files_it_maps(tmp_path):
    size = 32 << 20
    with open(tmp_path / "file", "w+b") as file:
        file.truncate(size)
        before = memory.anonymous_bytes(os.getpid())
        with mmap.mmap(file.fileno(), size) as mapped:
            copy = mapped.read()
            assert memory.anonymous_bytes(os.getpid()) - before == pytest.approx(len(copy), 0.2)


def test_nodes_agree_only_on_a_generation_of_exactly_themselves(cluster):
    with connected(cluster.nodes) as clients:
        assert wait_for("agreement", lambda: agreed_generation(clients)) == clients[0].generation()
        del clients[2]
        assert agreed_generation(clients) is None
        cluster[2].kill()
        assert wait_for("agreement", lambda: agreed_generation(clients)) == clients[0].generation()


def test_the_cpu_of_a_process_includes_its_children():
    with actor(keep_core_busy) as child:
        wait_for("the child to work", lambda: idle.processes()[child.pid].cpu_s > 0.2)
        everyone = idle.processes()
    assert idle.family_cpu_s(os.getpid(), everyone) > everyone[os.getpid()].cpu_s + 0.2


def test_the_witness_notices_a_failure():
    with ExitStack() as stack:
        cluster = stack.enter_context(laid_out(FERRY, Setup(timeout="1s")))
        start_healthy(cluster, FERRY)
        witness = under_load.Witness(stack, cluster)
        cluster[2].send_signal(signal.SIGSTOP)
        wait_for("the fence", lambda: witness.failures()["Clients fenced"])
        with connected(cluster.nodes[:2]) as survivors:
            wait_for("a view without the node", lambda: agreed_generation(survivors))
        cluster[2].send_signal(signal.SIGCONT)
        wait_for("every sign of it", lambda: witness.look() or all(witness.failures().values()))

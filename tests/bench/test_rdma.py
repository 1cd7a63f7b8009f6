"""That the RDMA suites measure and judge. No test here depends on how fast anything is."""
import argparse
from pathlib import Path

import pytest

from tests.bench import perftest, rdma_hosts, rdma_speed, rdma_work
from tests.bench.compare import Effort
from tests.bench.rdma_hosts import Host, Hosts
from tools.cluster import wait_for

# Like ssh, it joins its arguments for a shell, and passes no signal on.
LIKE_SSH = ("sh", "-c", 'exec 3<&0; sh -c "$*" <&3 & wait $!', "sh")
LATENCY = ("#bytes #iterations t_min[usec] t_max[usec] t_typical[usec] t_avg[usec] t_stdev[usec]"
           " 99% percentile[usec] 99.9% percentile[usec]\n")
BANDWIDTH = "#bytes #iterations BW peak[MB/sec] BW average[MB/sec] MsgRate[Mpps]\n"


def hosts_from(*words):
    parser = argparse.ArgumentParser()
    parser.add_argument("--rdma", action="store_true")
    rdma_hosts.add_options(parser)
    return rdma_hosts.chosen(parser, parser.parse_args(words))


@pytest.mark.parametrize("report, figures", [
    (LATENCY + "64 1000 90.00 900.00 100.50 125.00 7.00 300.00 800.00",
     {"p50_us": 201, "per_s": 4000}),
    (BANDWIDTH + "64 3000 0.00 0.07 0.001132", {"per_s": 1132}),
    (BANDWIDTH + "1048576 25 0.00 21.50 0.000021", {"per_s": 21.5})])
def test_perftest_is_read_in_whole_round_trips_and_messages(report, figures):
    assert perftest.read_report(f"---\n{report}\n---\n") == pytest.approx(figures)


@pytest.mark.parametrize("report", ["", LATENCY + "---", BANDWIDTH + "64 5 0.00 0.00 0.000000"])
def test_a_report_without_figures_is_an_error(report):
    with pytest.raises(RuntimeError, match="no figures"):
        perftest.read_report(report)


@pytest.mark.parametrize("case, ours, verdict", [
    (0, 130, "PASS"), (0, 131, "MISS"), (1, 500, "PASS"), (1, 499, "MISS"),
    (2, 85, "PASS"), (2, 84, "MISS"), (3, 85, "PASS"), (3, 84, "MISS")])
def test_the_median_ratio_is_judged(capsys, case, ours, verdict):
    result = rdma_speed.CASES[case], [1, 2 * ours, 9000], [100, 200, 100]
    assert rdma_speed.judge([result]) == (verdict == "PASS")
    assert capsys.readouterr().out.split()[-1] == verdict


def test_the_sides_take_turns():
    clock = iter(range(6))
    sides = [lambda seconds: {"p50_us": next(clock)}] * 2
    assert rdma_speed.in_turns(rdma_speed.CASES[0], sides, Effort(3, 1)) == [[0, 3, 4], [1, 2, 5]]


@pytest.mark.parametrize("prefix", [(), ("env",), LIKE_SSH])
def test_a_command_arrives_as_it_is_and_ends_with_its_context(prefix, tmp_path):
    host = Host("there", prefix)
    assert host.run(["printf", "%s|", "a b", "$HOME", "'"]) == "a b|$HOME|'|"
    with pytest.raises(RuntimeError, match="sh at there failed with status 3: why"):
        host.run(["sh", "-c", "echo why >&2; exit 3"])
    pid = tmp_path / "pid"
    with host.start(["sh", "-c", f"echo $$ >{pid}; exec sleep 100"]):
        number = wait_for("the program", lambda: pid.exists() and pid.read_text().strip())
    wait_for("its end", lambda: not Path("/proc", number).exists())


def test_a_client_waits_for_its_server_unless_that_fails(tmp_path):
    hosts = Hosts(Host("here"), Host("there"))
    client = f"cd {tmp_path}; mkdir tried && echo nobody listens && exit 1; mkdir met; echo done"
    server = f"until [ -e {tmp_path}/met ]; do sleep 0.01; done"
    assert hosts.converse(["sh", "-c", client], ["sh", "-c", server], 0) == "done\n"
    with pytest.raises(RuntimeError, match="at there failed with status 1: no device"):
        hosts.converse(["sh", "-c", "echo nobody listens; exit 1"],
                       ["sh", "-c", "echo no device; exit 1"], 0)


@pytest.mark.parametrize("words, cause", [
    ("--hosts 10.77.0.1 10.77.0.2", "needs --rdma"), ("--rdma --reach env", "needs --hosts"),
    ("--rdma --hosts 10.77.0.1 10.77.0.1", "different"), ("--rdma --hosts a b", "IPv4Address")])
def test_hosts_are_checked(capsys, words, cause):
    with pytest.raises(SystemExit):
        hosts_from(*words.split())
    assert cause in capsys.readouterr().err


def carried_bytes(node):
    return int(Path(f"/sys/class/net/port{node}/statistics/tx_bytes").read_text())


@pytest.mark.rdma
def test_each_program_runs_between_the_named_hosts(tmp_path):
    hosts = hosts_from("--rdma", "--hosts", "10.77.0.3", "10.77.0.4",
                       "--reach", f"sh -c 'echo >>{tmp_path}/reached; exec $0'")
    for case in rdma_speed.CASES[0], rdma_speed.CASES[2]:
        before = carried_bytes(4)
        ours = rdma_speed.ibwrapper(hosts, case, 0.01)
        between = carried_bytes(4)
        theirs = perftest.Perftest(hosts, rdma_speed.PERFTEST[case.work], case.size).run(20, 1)
        assert min(case.values([ours, theirs])) > 0
        assert between - before > ours["count"] * case.size
        assert carried_bytes(4) - between > 20 * case.size
    assert all(figures["work_requests"] > 0 for figures in rdma_work.flood(hosts, "64", 0.01))
    assert (tmp_path / "reached").read_text() == 6 * "\n"

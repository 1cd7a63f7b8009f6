"""The metrics follow what happens, and promtool accepts them and the alert rules."""
import json
import re
import signal
import subprocess

from tests.monitoring.samples import Samples, metrics
from tests.support.commands import output
from tests.support.database import PERSISTENT
from tests.support.protocol import Control
from tools.cluster import TOP, wait_for

ALERTS = TOP / "packaging/alerts.yml"


def test_the_daemon_the_manual_and_the_alerts_agree(busy):
    output(busy[1], "writekey", "moving.tdb", "key", "value")
    seen = metrics(busy[0], "-n", 1)
    seen.assert_sound()
    assert seen("info", pnn="1", version=output(busy[0], "version").strip()) == 1
    families = set(re.findall(r"^# TYPE ferry_(\w+)", seen.text, re.M))
    section = (TOP / "doc/monitoring.md").read_text().partition("\n## Metrics\n")[2]
    assert families == {name for cell in re.findall(r"^\| ([^|]+) \|", section, re.M)
                        for name in re.findall(r"`(\w+)`", cell)}
    assert set(re.findall(r"ferry_(\w+)", ALERTS.read_text())) <= {name for name, *_ in seen.all}


def test_each_alert_fires_and_keeps_quiet():
    cases = TOP / "tests/monitoring/alerts.yml"
    subprocess.run(["promtool", "check", "rules", ALERTS], check=True)
    subprocess.run(["promtool", "test", "rules", cases], check=True)
    assert (set(re.findall(r"alert: (\w+)", ALERTS.read_text()))
            == set(re.findall(r'alertname="(\w+)"', cases.read_text())))


def test_calls_commits_lock_waits_and_hot_keys(busy, make_user):
    here, there = (make_user(node).attach("moving.tdb") for node in busy.nodes[:2])
    long_keys = [bytes(100) + end for end in (b"a", b"b")]
    for key in [b"hot"] * 12 + long_keys * 10 + [b"cold"] * 9:
        there.store(key, b"there")
        here.store(key, b"here")
    seen = metrics(busy[0])
    seen.assert_sound()
    assert seen("call_seconds_count") == seen("call_seconds_bucket", le="+Inf") == 41
    assert seen("call_seconds_bucket", le="2.5e-05") < 41 and seen("call_seconds_sum") > 0
    assert seen.values("hot_key_calls_total", database="moving.tdb") == [12, 10, 10]
    assert seen("hot_key_calls_total", key=b"hot".hex()) == 12

    waits = seen("lock_wait_seconds_count")
    here.lock(b"hot")
    fetch = there.begin.fetch(b"hot")
    wait_for("the wait", lambda: metrics(busy[0])("lock_waits") == 1)
    assert metrics(busy[1])("pending_calls") == 1
    here.unlock(b"hot")
    fetch.result()
    here.user.attach("kept.tdb", PERSISTENT).commit({b"key": b"value"})
    seen = metrics(busy[0])
    assert seen("lock_wait_seconds_count") > waits and seen("commit_seconds_count") == 1


def test_views_links_and_addresses_after_a_crash(busy):
    before = metrics(busy[0])
    assert before.values("node_state", state="ok") == [1, 1, 1]
    assert before.values("public_addresses") == [2, 4, 0, 0]
    assert before("link_sent_bytes_total", peer="2") > 0
    busy[2].kill()
    wait_for("the addresses", lambda: metrics(busy[0]).values("public_addresses") == [3, 3, 0, 0])
    wait_for("the view's duration", lambda: metrics(busy[0])("view_change_seconds_count")
             > before("view_change_seconds_count"))
    after = metrics(busy[0])
    assert after("view_members") == 2 and after("views_total") > before("views_total")
    assert after("view_generation") > before("view_generation")
    assert after("node_state", node="2", state="disconnected") == 1
    assert after.values("link_state", state="down") == [0, 1]


def test_a_lease_that_has_run_out_shows_after_it_is_back(make_scene):
    scene = make_scene().start_bare()
    assert 0 < metrics(scene[0])("lease_margin_seconds") <= scene.timeout_s
    for pnn in 1, 2:
        scene[pnn].send_signal(signal.SIGSTOP)
    wait_for("the lease to end", lambda: metrics(scene[0])("lease_margin_seconds") == 0)
    seen = metrics(scene[0])
    assert (seen("ok"), seen("serving"), seen("view_members"), seen("view_leader")) == (0, 0, 0, -1)
    assert seen("peer_queue_bytes", peer="1") > 0
    for pnn in 1, 2:
        scene[pnn].send_signal(signal.SIGCONT)
    wait_for("a new lease", lambda: metrics(scene[0])("lease_margin_seconds") > 0)
    assert metrics(scene[0])("lease_lowest_margin_seconds") == 0


def test_scripts_and_foreign_names(make_cluster, connect):
    node = make_cluster(1)[0]
    node.start()
    names = ['a"b', "a\\22b", "a\nb", "a\udcffb", "a?b"]
    for name in names:
        node.add_script(f"10.{name}", ":")
    node.add_script("20.slow", "sleep 0.2; exit 3")
    assert node.ctdb("event", "run", 10, "legacy", "odd").returncode == 8
    seen = Samples(connect(node).fetch(Control.GET_METRICS).decode())
    node.script_path("20.slow").unlink()
    seen.assert_sound()
    assert seen.values("script_failed", event="odd") == [0] * len(names) + [1]
    assert seen("script_duration_seconds", event="odd", script="20.slow") >= 0.2
    assert {"name": "ferry_script_failed", "labels": {"event": "odd", "script": r"10.a\22b"},
            "value": 0} in json.loads(output(node, "-j", "metrics"))["samples"]

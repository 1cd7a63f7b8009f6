"""Takeover runs: who gets which address, and in what order the scripts hear of it."""
import struct

from tests.addresses.rehearsal import SRVID_TAKEOVER_RUN, public
from tests.support.protocol import BANNED, DISABLED, UNHEALTHY, Control
from tools.cluster import wait_for

EVEN = {0: 2, 1: 2, 2: 2}
SRVID_DISABLE_TAKEOVER_RUNS = 0xFB03 << 48


def reason(client, pnn):
    return client.fetch(Control.GET_REASON, struct.pack("I", pnn), pnn).decode()


def test_a_run_has_its_steps_in_order(rehearse):
    r = rehearse().start()
    assert r.shares() == EVEN and r.holders(1) == r.holders(2) == r.holders(0)
    before = r.holders()

    r.set(1, "hold.startipreallocate")
    r.set(2, "hold.releaseip")
    r.client.fetch(Control.DISABLE_NODE, dest=2)
    r.wait_event(1, "startipreallocate")
    r.wait_event(2, "startipreallocate")
    r.client.sync(0, 1, 2)
    assert not r.news("releaseip", "takeip", "ipreallocated")
    r.set(1, "hold.startipreallocate", False)
    r.wait_event(2, "releaseip")
    r.client.sync(0, 1, 2)
    assert not r.news("takeip", "ipreallocated")
    r.set(2, "hold.releaseip", False)
    for pnn in range(3):
        r.wait_event(pnn, "ipreallocated")

    news = r.news("takeip", "ipreallocated")
    assert [entry.event for entry in news] == ["takeip"] * 2 + ["ipreallocated"] * 3
    assert sorted(entry.args for entry in news[:2]) == [
        ["lo", address, "24"] for address in public(6) if before[address] == 2]
    assert r.shares() == {0: 3, 1: 3}
    assert r.run() >= 0 and not r.news("takeip", "releaseip")
    r.assert_never_twice()


def test_each_node_hosts_only_what_it_lists(rehearse):
    r = rehearse([])
    r.list_on(1, ["198.51.100.1", "2001:db8::1"])
    r.list_on(2, ["198.51.100.2"])
    r.start()
    assert [r.holders(pnn) for pnn in range(3)] == [
        {}, {"198.51.100.1": 1, "2001:db8::1": 1}, {"198.51.100.2": 2}]
    r.client.fetch(Control.DISABLE_NODE, dest=1)
    assert r.run() >= 0
    assert r.holders(1) == {"198.51.100.1": None, "2001:db8::1": None}


def test_algorithm_0_follows_home_nodes(rehearse):
    r = rehearse(IPAllocAlgorithm=0)
    for node in r.cluster.nodes:
        (node.base / "home_nodes").write_text("198.51.100.1 2\n")
    assert list(r.start().holders().values()) == [2, 1, 2, 0, 1, 2]


def test_tunables_keep_addresses_where_they_are(rehearse):
    r = rehearse().start()
    r.client.tune("NoIPFailback", 1, 0, 1, 2)
    for control in Control.DISABLE_NODE, Control.ENABLE_NODE:
        r.client.fetch(control, dest=2)
        assert r.run() >= 0 and r.shares() == {0: 3, 1: 3}
    r.client.tune("NoIPTakeover", 1, 0, 1, 2)
    r.client.fetch(Control.DISABLE_NODE, dest=1)
    assert r.run() >= 0 and r.shares() == {0: 3, None: 3}


def test_with_failover_disabled_no_address_is_assigned(rehearse):
    r = rehearse()
    for node in r.cluster.nodes:
        node.configure({"failover": {"disabled": "true"}})
    assert r.start().shares() == {None: 6}
    assert not [entry for entry in r.entries() if entry.event == "takeip"]


def test_a_suspension_puts_runs_off_until_it_ends_or_a_node_leaves(rehearse):
    def suspend(seconds):
        r.ask(SRVID_DISABLE_TAKEOVER_RUNS, struct.pack("I4x", seconds))
        assert {r.answer() for _ in range(3)} == {0, 1, 2}

    r = rehearse().start()
    suspend(600)
    r.client.fetch(Control.DISABLE_NODE, dest=2)
    r.client.wait_flags([0, 0, DISABLED])
    r.client.sync(0, 1, 2)
    assert not r.news() and r.shares() == EVEN
    suspend(0)
    r.wait_shares({0: 3, 1: 3})
    suspend(600)
    r[1].kill()
    r.wait_shares({0: 6})


def test_a_new_leader_moves_only_the_addresses_of_the_old(rehearse):
    r = rehearse().start()
    leader = r.run()
    lost = r.hosted_by(leader)
    r.client = r.connect(r[(leader + 1) % 3])
    r[leader].kill()
    survivors = {0, 1, 2} - {leader}
    wait_for("three addresses each", lambda: all(len(r.hosted_by(pnn)) == 3 for pnn in survivors))
    assert sorted((event, args[1]) for _, event, args in r.news("takeip", "releaseip")) == [
        ("takeip", address) for address in lost]
    history = r[max(survivors)].log
    wait_for("the log", lambda: all(f"{address} has moved from node {leader}" in history()
                                    for address in lost))
    assert f": node {leader} has left" in history()


def test_a_view_change_does_not_clear_an_address_that_is_being_released(rehearse):
    r = rehearse().start()
    r.set(2, "hold.releaseip")
    r.client.fetch(Control.DISABLE_NODE, dest=2)
    r.wait_event(2, "releaseip")
    lost = r.hosted_by(1)
    r[1].kill()
    r.wait_event(0, "recovered")
    wait_for("the addresses of node 1", lambda: set(lost) <= set(r.hosted_by(0)))
    assert len(r.hosted_by(0)) == 4
    r.set(2, "hold.releaseip", False)
    r.wait_shares({0: 6})


def test_a_view_change_does_not_cut_a_rebalancing_short(rehearse):
    r = rehearse(public(12))
    r.list_on(2, [])
    r.start().client.fetch(Control.DISABLE_NODE, dest=1)
    assert r.run() >= 0 and r.news() and r.shares() == {0: 12}
    r.set(0, "hold.releaseip")
    r.client.fetch(Control.ENABLE_NODE, dest=1)
    r.wait_event(0, "releaseip")
    r[2].kill()
    r.wait_event(1, "recovered")
    r.wait_event(1, "startipreallocate")
    r.set(0, "hold.releaseip", False)
    assert r.run() >= 0 and r.shares() == {0: 6, 1: 6}


def test_an_address_that_waits_behind_a_hung_event_goes_on_at_the_first_timeout(rehearse):
    r = rehearse(public(1), TakeoverTimeout=2, EnableBans=0).start()
    holder = r.holders()["198.51.100.1"]
    sick = min({0, 1, 2} - {holder})
    r.set(sick, "hold.ipreallocated")
    r.ask(SRVID_TAKEOVER_RUN)
    r.wait_event(sick, "ipreallocated")
    r.client.fetch(Control.DISABLE_NODE, dest=holder)
    wait_for("the timeout", lambda: "an earlier event has not ended" in r[sick].log())
    r.client.sync(sick)
    assert "Gave up 198.51.100.1" in r[sick].log()
    r.wait_shares({3 - holder - sick: 1})
    r.set(sick, "hold.ipreallocated", False)


def test_a_failing_ipreallocated_fails_the_run_and_bans_only_its_node(rehearse):
    r = rehearse().start()
    r.set(2, "fail.ipreallocated")
    assert r.run() == -1
    assert [r.run() for _ in range(4)] == [-1] * 4
    r.client.wait_flags([0, 0, BANNED])
    assert "10.journal" in reason(r.client, 2) and "ipreallocated" in reason(r.client, 2)
    r.wait_shares({0: 3, 1: 3})
    r.set(2, "fail.ipreallocated", False)
    r.client.fetch(Control.SET_BAN_STATE, struct.pack("II", 2, 0), 2)
    r.wait_shares(EVEN)
    assert r.run() >= 0 and reason(r.client, 2) == ""


def test_a_script_that_fails_everywhere_bans_nobody(rehearse):
    r = rehearse().start()
    for pnn in range(3):
        r.set(pnn, "fail.ipreallocated")
    assert [r.run() for _ in range(8)] == [-1] * 8
    assert r.client.flags() == [0, 0, 0] and r.shares() == EVEN


def test_an_address_that_no_node_can_take_fails_the_run_and_is_tried_again(rehearse):
    r = rehearse(public(1), EnableBans=0).start()
    for pnn in range(3):
        r.set(pnn, "fail.takeip")
    r.client.fetch(Control.DISABLE_NODE, dest=r.holders()["198.51.100.1"])
    assert r.run() == -1 and r.shares() == {None: 1}
    for pnn in range(3):
        r.set(pnn, "fail.takeip", False)
    wait_for("a holder", lambda: None not in r.shares())
    r.assert_never_twice()


def test_a_node_that_hangs_in_startup_holds_up_no_address(rehearse):
    r = rehearse(TakeoverTimeout=600).start()
    assert r[2].stop() == 0
    r.set(2, "hold.startup")
    r[2].start()
    r.wait_event(2, "startup")
    r.client.wait_flags([0, 0, UNHEALTHY])
    assert "startup" in reason(r.client, 2)
    r.client.fetch(Control.DISABLE_NODE, dest=1)
    r.wait_shares({0: 6})

    r.client.tune("TakeoverTimeout", 1, 0, 1, 2)
    r.ask(SRVID_TAKEOVER_RUN)
    assert r.answer() == -1
    r.set(2, "hold.startup", False)
    r.wait_shares({0: 3, 2: 3})


def test_a_thousand_addresses(rehearse):
    r = rehearse([f"10.{net}.0.{host + 1}" for net in range(4) for host in range(250)])
    for node in r.cluster.nodes:
        (node.base / "events/legacy/10.journal.script").unlink()
    assert sorted(r.start().shares().values()) == [333, 333, 334]
    r[2].kill()
    r.wait_shares({0: 500, 1: 500})
    assert len(r[0].log().splitlines()) < 100

"""The network fails between nodes that keep running."""
import os
import signal
import struct
import time

import pytest

from tests.support.clusters import BOTH_LINKS
from tests.support.protocol import DISCONNECTED, Control
from tests.support.scene import GUARD, Witness, logged_views, view_of
from tools.cluster import wait_for

pytestmark = pytest.mark.root

OUTAGE_S = 10
REASONS = {
    "majority": "waiting for a majority",
    "lock": "waiting for the cluster lock",
    "command": "its data may be stale",
    "command-with-note": "waiting for the cluster lock",
}


def cut_off_and_bring_back(scene, arbiter, role):
    victim, others = scene.cast(role)
    listener = scene.add_tenant(victim, listener=True)
    witness = Witness(scene, min(others))
    scene.network.cut(victim)
    went_on = witness.wait_new_view()
    view = scene.wait_view(others)
    assert view.leader == witness.leader
    assert role == "leader" or view.leader == scene.first_view.leader
    assert view_of(scene[victim]) is None
    assert scene.connect(victim).flags()[victim] & DISCONNECTED
    scene.wait_reason(victim, REASONS[arbiter])
    scene.tenants[victim].wait_paused()

    healed = time.monotonic()
    scene.network.heal(victim)
    scene.tenants[victim].wait_killed(silent_since=went_on)
    scene.assert_whole_again(others)
    listener.wait_running()
    assert not listener.ran_between(went_on, healed)


@pytest.mark.parametrize("arbiter, role", [
    ("majority", "follower"), ("majority", "leader"), ("lock", "follower"), ("lock", "leader"),
    ("command", "leader"), ("command-with-note", "leader")])
def test_silent_partition(make_scene, arbiter, role):
    cut_off_and_bring_back(make_scene(wired=True).start(), arbiter, role)


@pytest.mark.parametrize("links", BOTH_LINKS[1:])
def test_silent_partition_on_rdma(make_scene, arbiter):
    cut_off_and_bring_back(make_scene(wired=True).start(), arbiter, "leader")


@pytest.mark.parametrize("arbiter", ["lock"])
def test_former_holder_does_not_blame_the_note_that_it_remembers(make_scene):
    scene = make_scene(wired=True).start()
    former, others = scene.cast("leader")
    scene[former].send_signal(signal.SIGSTOP)
    scene.wait_view(others)
    scene[former].send_signal(signal.SIGCONT)
    scene.wait_view(scene.everyone)
    scene.network.cut(former)
    scene.wait_view(others)
    scene.wait_reason(former, REASONS["lock"])
    scene.network.heal(former)
    scene.assert_whole_again(others)


def test_liveness_check_of_a_lost_node_waits_for_the_fence(make_scene):
    scene = make_scene(wired=True).start()
    victim, others = scene.cast("follower")
    client, tenant = scene.connect(min(others)), scene.tenants[victim]
    assert client.reply(client.process_exists(victim, tenant.pid)).status == 0
    scene.network.cut(victim)
    assert client.reply(client.process_exists(victim, tenant.pid)).status == -1
    answered = time.monotonic()
    assert client.flags()[victim] & DISCONNECTED
    scene.network.heal(victim)
    tenant.wait_killed(silent_since=answered)


@pytest.mark.parametrize("arbiter", ["majority", "lock"])
def test_one_way_fault_between_followers_costs_one_of_them(make_scene):
    scene = make_scene(wired=True).start()
    leader, followers = scene.cast("leader")
    deaf, unheard = sorted(followers)
    witness = Witness(scene, leader)
    scene.network.filter(deaf, f"ip saddr {scene[unheard].address} drop")
    went_on = witness.wait_new_view()
    wait_for("the view in the log", lambda: logged_views(scene[leader])[-1] != scene.everyone)
    staying = logged_views(scene[leader])[-1]
    (victim,) = followers - staying
    view = scene.wait_view(staying)
    assert view.leader == leader
    scene.tenants[victim].wait_killed(silent_since=went_on)
    scene.wait_reason(victim, f"cannot reach node {min(followers - {victim})}")
    scene.holds(lambda: view_of(scene[leader]) == view and view_of(scene[victim]) is None)

    scene.network.filter(deaf)
    scene.assert_whole_again(staying)


def test_outage_of_all_links_loses_no_client_and_no_message(make_scene):
    scene = make_scene(wired=True, timeout_s=4).start()
    clients = {pnn: scene.connect(pnn).listen(*scene.everyone) for pnn in scene.everyone}
    sent = []

    def chat():
        sent.append(struct.pack("I", len(sent)) * 50)
        for pnn, client in clients.items():
            for other in scene.everyone - {pnn}:
                client.tell(other, pnn, sent[-1])
        return True

    chat()
    for pnn in scene.everyone:
        scene.network.cut(pnn)
    scene.holds(chat, OUTAGE_S / scene.timeout_s)
    for pnn, tenant in scene.tenants.items():
        tenant.wait_paused()
        assert "waiting for a majority" in scene.reason(pnn)
    question = clients[0].process_exists(1, scene.tenants[1].pid)

    # As with a switch, the ports do not all come back at the same instant.
    scene.network.heal(0)
    scene.network.heal(1)
    scene.tenants[0].wait_running()
    scene.network.heal(2)
    wait_for("service to return", lambda: chat() and all(map(view_of, scene.cluster.nodes)))
    scene.assert_whole_again(scene.everyone)
    assert clients[0].reply(question).status == 0
    for client in clients.values():
        client.sync(*scene.everyone)
    for pnn, client in clients.items():
        received = client.received()
        for other in scene.everyone - {pnn}:
            assert [message.data for message in received if message.srvid == other] == sent


def test_resets_from_a_firewall_are_no_proof_of_death(make_scene):
    scene = make_scene(wired=True).start()
    victim, others = scene.cast("leader")
    witness = Witness(scene, min(others))
    scene.network.filter(victim, "meta l4proto tcp reject with tcp reset", "reject")
    went_on = witness.wait_new_view()
    scene.wait_view(others)
    assert "reset by peer" in scene[min(others)].log()
    scene.tenants[victim].wait_paused()

    scene.network.filter(victim)
    scene.tenants[victim].wait_killed(silent_since=went_on)
    scene.assert_whole_again(others)


@pytest.mark.parametrize("arbiter", ["majority", "lock"])
def test_flapping_link_harms_only_its_own_node(make_scene):
    scene = make_scene(wired=True).start()
    victim, others = scene.cast("leader")
    client = scene.connect(min(others))
    # The link fails again as soon as it has carried an answer, and so while the node is rejoining.
    for timeouts_down in [0.2, 0.7, 1.3, 0.2, 1.0, 0.5]:
        scene.network.cut(victim)
        time.sleep(timeouts_down * scene.timeout_s)
        scene.network.heal(victim)
        wait_for("an answer", lambda: client.call(Control.PING, dest=victim).status >= 0)
    scene.assert_whole_again(others)


def test_cut_off_node_whose_guard_hangs_is_fenced_by_its_daemon(make_scene):
    scene = make_scene(wired=True).start()
    victim, others = scene.cast("follower")
    witness = Witness(scene, min(others))
    os.kill(scene.child(victim, GUARD), signal.SIGSTOP)
    scene.network.cut(victim)
    scene.tenants[victim].wait_killed(silent_since=witness.wait_new_view())
    assert scene[victim].wait() == 1
    scene.assert_unharmed(others)

"""A node with real addresses dies, hangs or is cut off. The fixture sees to it that no address is
ever on two nodes."""
import os
import signal
from contextlib import contextmanager

import pytest

from tests.support.commands import output
from tests.support.protocol import Control
from tests.support.scene import GUARD, children
from tools.cluster import wait_for

pytestmark = pytest.mark.root

BRIEF = "1500ms"
# Longer than any test waits, so that only the guard's word can move the addresses.
FOR_EVER = "600s"


@contextmanager
def killed(site, pnn):
    site[pnn].kill()
    yield
    site[pnn].start()


@contextmanager
def without_guard(site, pnn):
    os.kill(children(site[pnn].process.pid)[GUARD], signal.SIGKILL)
    assert site[pnn].wait() == 1
    yield
    site[pnn].start()


@contextmanager
def hung(site, pnn):
    site[pnn].send_signal(signal.SIGSTOP)
    yield
    site[pnn].send_signal(signal.SIGCONT)


@contextmanager
def cut_off(site, pnn):
    site.network.cut(pnn)
    yield
    site.network.heal(pnn)


@pytest.mark.parametrize("fault, role, lock", [
    (killed, "leader", True), (killed, "follower", False), (without_guard, "leader", False),
    (hung, "leader", False), (cut_off, "leader", True), (cut_off, "follower", False)])
def test_the_others_serve_the_addresses_of_a_lost_node(make_site, fault, role, lock):
    site = make_site(timeout=FOR_EVER if fault is killed else BRIEF, lock=lock).start()
    victim, others = site.cast(role)
    site.wait_served(site.everyone)  # The client learns the victim's hardware address.
    # The leases that a silent holder of the lock has granted run out, and so the others pause.
    all_pause = lock and role == "leader" and fault is not killed
    with fault(site, victim), site.undisturbed(set() if all_pause else others):
        site.wait_moved(others)
    site.wait_moved(site.everyone)


@pytest.mark.parametrize("fault", [killed, without_guard, hung, cut_off])
def test_a_script_that_is_taking_an_address_ends_with_the_lease(make_site, connect, fault):
    site = make_site(timeout=BRIEF, tunables={"TakeoverTimeout": 600, "EventScriptTimeout": 600})
    victim, others = site.start().cast("follower")
    output(site[victim], "disable")
    site[victim].on("takeip", '(while :; do ip address replace "$3/$4" dev "$2"; sleep 0.01; done)')
    connect(site[victim]).fetch(Control.ENABLE_NODE)
    wait_for("the script to have added an address", lambda: site.held_by(victim))
    site[victim].no_more("takeip")
    with fault(site, victim):
        site.wait_moved(others)
    site.wait_moved(site.everyone)


def test_nodes_that_resume_take_their_addresses_again(make_site):
    site = make_site(timeout="2500ms").start()  # Also the time that all have to find each other.
    before = site.placement()
    for node in site.nodes:
        node.keep_diary()
        site.network.cut(node.pnn)
    wait_for("all addresses to be withdrawn", lambda: set(site.placement().values()) == {None})
    for node in site.nodes:
        site.network.heal(node.pnn)
    assert site.wait_moved(site.everyone) == before
    for node in site.nodes:
        assert node.addresses_of("takeip") == set(site.held_by(node.pnn))
        wait_for("the scripts to hear of the end", lambda: "ipreallocated" in node.diary())


def test_an_excluded_node_releases_even_the_addresses_that_come_back_to_it(make_site):
    site = make_site(timeout=BRIEF, lock=True, tunables={"IPAllocAlgorithm": 0}).start()
    victim, others = site.cast("follower")
    held = site.held_by(victim)
    site[victim].on("releaseip", "sleep 0.3")  # So that the next plan overtakes the scripts.
    site[victim].keep_diary()
    with hung(site, victim), site.undisturbed(others):
        site.wait_moved(others)
    wait_for("the addresses to come back", lambda: site.held_by(victim) == held)
    assert site[victim].addresses_of("releaseip") == set(held)

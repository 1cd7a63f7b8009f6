"""The kernel's addresses and links change behind the daemon's back."""
import pytest

from tests.support.network import with_bits
from tools.cluster import wait_for

pytestmark = pytest.mark.root

WATCHFUL = {"MonitorInterval": 1}


def test_addresses_that_are_removed_or_added_by_hand_are_put_right(make_site):
    site = make_site(tunables=WATCHFUL).start()
    before = site.placement()
    with site.undisturbed({2}):
        site.network.ip(0, *(f"address delete {with_bits(address)} dev pub0"
                             for address in site.held_by(0)))
        assert site.wait_moved(site.everyone) == before

    site.watch.assert_never_shared()
    with site.undisturbed({0, 2}):
        strays = site.held_by(2)
        site.network.ip(1, *(f"address add {with_bits(address)} dev pub0" for address in strays))
        wait_for("them to go", lambda: all(site.watch.holders(each) == {2} for each in strays))
    site.watch.forget()
    assert site.wait_moved(site.everyone) == before


def test_addresses_leave_a_dead_link_for_another_and_then_for_another_node(make_site):
    site = make_site(ifaces=("pub0", "pub1"), tunables=WATCHFUL)
    (site[0].base / "script.options").write_text("CTDB_PARTIALLY_ONLINE_INTERFACES=yes\n")
    # What is left to the first healthy node may all be on one link, so it takes its share afresh.
    site.start()[0].ctdb("disable").check_returncode()
    site.wait_placed({1, 2})
    site[0].ctdb("enable").check_returncode()
    site[0].ctdb("ipreallocate").check_returncode()
    site.wait_moved(site.everyone)
    held = site.held_by(0)

    def on(iface):
        listing = site.network.ip(0, f"address show {iface}")
        return [address for address in held if f" {with_bits(address)} " in listing]

    assert on("pub0") and on("pub1")
    moving = on("pub1")
    site[0].keep_diary()
    with site.undisturbed({1, 2}):
        site.network.set_carrier(0, "pub1", up=False)
        wait_for("all addresses to be on pub0", lambda: on("pub0") == held)
        site.wait_served(site.everyone)
        assert site[0].addresses_of("updateip") == set(moving)
        assert not site[0].addresses_of("releaseip")

        site.network.set_carrier(0, "pub0", up=False)
        site.wait_moved({1, 2})

    site.network.set_carrier(0, "pub1", up=True)
    site.wait_moved(site.everyone)

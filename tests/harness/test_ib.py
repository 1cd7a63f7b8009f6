"""The harness directly on ibwrapper, in the lab machine."""
import pytest

from tests.harness.checks import ENDLESS, assert_clean, assert_fault, wait_flooding
from tools.cluster import lab_addresses

pytestmark = pytest.mark.rdma


def test_a_small_flood_is_packed_and_registers_nothing(harnesses):
    started = harnesses.direct(lab_addresses(2), "--via=ib", "--json", "--size=64", "--pings=5",
                               "--count=10000")
    for report in assert_clean(started, 10005):
        work = report["per_message"]
        assert 0 < work["doorbells"] <= work["work_requests"] <= 0.1
        assert work["completions"] > 0 and work["copies"] >= 1
        assert work["registrations"] == 0


def test_random_sizes_over_ipv6(harnesses):
    assert_clean(harnesses.direct(lab_addresses(2, ipv6=True), "--via=ib", "--json",
                                  "--size=0-1M", "--pings=5", "--count=100"), 105)


def test_a_killed_peer(harnesses):
    addresses = lab_addresses(2)
    survivor, victim = harnesses.direct(addresses, "--via=ib", *ENDLESS)
    wait_flooding(survivor, victim)
    victim.process.kill()
    assert_fault(survivor, addresses[1], "closed")

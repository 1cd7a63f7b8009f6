"""The controls and messages about public addresses, on the wire."""
import struct

from tests.addresses.rehearsal import NO_NODE, pack_address, public, public_ips
from tests.support.protocol import BROADCAST_CONNECTED, DISABLED, Control, Message, counted
from tools.cluster import wait_for

ONLY_AVAILABLE = 0x10000
RELEASED, TAKEN, REALLOCATED, REALLOCATING = (number << 48 for number in range(0xF300, 0xF304))
SRVID_MEM_DUMP, SRVID_REBALANCE_NODE, SRVID_DISABLE_IP_CHECK = (
    number << 48 for number in (0xF800, 0xFB01, 0xFC00))


def public_ip(pnn, address):
    return struct.pack("I", pnn) + pack_address(address)


def address_info(address, bits=24, ifaces=b"lo\0"):
    return pack_address(address) + struct.pack("I", bits) + counted(ifaces)


def iface(name, up, count=0):
    return struct.pack("18sHI", name, up, count)


def refusal(client, *args, **kwargs):
    reply = client.call(*args, **kwargs)
    assert reply.status == -1
    return reply.error


def test_an_address_is_moved_by_either_control_and_clients_hear_of_it(rehearse):
    r = rehearse(IPAllocAlgorithm=0).start()
    address = r.hosted_by(1)[0]
    ears = [r.connect(r[pnn]).listen(RELEASED, TAKEN, REALLOCATED, REALLOCATING) for pnn in (1, 2)]

    r.client.tell(BROADCAST_CONNECTED, SRVID_DISABLE_IP_CHECK, struct.pack("I", 600))
    r.client.fetch(Control.TAKEOVER_IP, public_ip(2, address), 2)
    assert r.news("releaseip", "takeip") == [(1, "releaseip", ["lo", address, "24"]),
                                             (2, "takeip", ["lo", address, "24"])]
    for ear, srvid in zip(ears, [RELEASED, TAKEN]):
        assert [ear.receive() for _ in range(3)] == [
            Message(REALLOCATING, b""), Message(srvid, address.encode() + b"\0"),
            Message(REALLOCATED, b"")]

    for pnn in 1, 2:
        r.client.fetch(Control.RELEASE_IP, public_ip(0, address), pnn)
    assert address not in r.hosted_by(2)
    r.client.fetch(Control.TAKEOVER_IP, public_ip(0, address))
    assert address in r.hosted_by(0)

    assert r.run() >= 0 and address in r.hosted_by(1)
    r.news()
    r.client.fetch(Control.RELEASE_IP, public_ip(NO_NODE, address), 1)
    r.wait_event(1, "takeip")
    r.assert_never_twice()


def test_a_move_to_a_node_that_cannot_host_loses_nothing(rehearse):
    r = rehearse().start()
    r.client.fetch(Control.DISABLE_NODE, dest=2)
    r.client.wait_flags([0, 0, DISABLED])
    assert r.run() >= 0
    address = r.hosted_by(0)[0]
    r.news()
    assert "node 2 cannot host" in refusal(r.client, Control.RELEASE_IP, public_ip(2, address))
    assert "node 2 cannot host" in refusal(r.client, Control.TAKEOVER_IP, public_ip(2, address), 2)
    assert "not node 1" in refusal(r.client, Control.TAKEOVER_IP, public_ip(1, address), 2)
    assert "not list" in refusal(r.client, Control.TAKEOVER_IP, public_ip(0, "203.0.113.1"))
    r.client.fetch(Control.RELEASE_IP, public_ip(1, "203.0.113.1"))
    assert not r.news("releaseip", "takeip")
    assert public_ips(r.client, 2, ONLY_AVAILABLE) == {}
    assert public_ips(r.client, 1, ONLY_AVAILABLE) == r.holders(2)


def test_a_release_counts_also_on_a_node_that_is_about_to_take(rehearse):
    r = rehearse(public(1)).start()
    holder = r.holders()["198.51.100.1"]
    heir, other = sorted({0, 1, 2} - {holder})
    r.set(holder, "hold.releaseip")
    r.client.ask(Control.TAKEOVER_IP, public_ip(heir, "198.51.100.1"), heir)
    r.wait_event(holder, "releaseip")
    r.client.fetch(Control.RELEASE_IP, public_ip(other, "198.51.100.1"), heir)
    r.set(holder, "hold.releaseip", False)
    wait_for("a new holder", lambda: not {None, holder} & set(r.shares()))
    assert r.shares() == {other: 1}


def test_a_reload_beyond_the_limit_changes_nothing(rehearse):
    def block(net):
        return [f"10.{net}.{host // 250}.{host % 250 + 1}" for host in range(9000)] + public(1)

    r = rehearse([])
    r.list_on(0, block(1))
    r[0].configure({"failover": {"disabled": "true"}})
    r.start().list_on(0, block(2))
    assert "remove the old ones first" in refusal(r.client, Control.RELOAD_PUBLIC_IPS)
    assert r.run() >= 0 and list(r.holders()) == block(1)


def test_addresses_are_added_deleted_and_read_again(rehearse):
    r = rehearse(public(2))
    r.list_on(2, [])
    r.start()
    r.client.fetch(Control.ADD_PUBLIC_IP, address_info("2001:db8::7", 64), 2)
    wait_for("the new address", lambda: r.hosted_by(2) == ["2001:db8::7"])
    for data, words in [(address_info("2001:db8::7", 64), "already"),
                        (address_info("198.51.100.9", 33), "33"),
                        (address_info("198.51.100.9", ifaces=b"nosuch0\0"), "no interface nosuch0"),
                        (address_info(r[1].address), "address of node 1"),
                        (address_info("198.51.100.9", ifaces=b"lo"), "cut short"),
                        (bytes(40), "no IPv4")]:
        assert words in refusal(r.client, Control.ADD_PUBLIC_IP, data, 2)

    r.client.fetch(Control.DEL_PUBLIC_IP, address_info("2001:db8::7", 0, b""), 2)
    wait_for("the deletion", lambda: r.holders(2) == {})
    assert r.news("releaseip") == [(2, "releaseip", ["lo", "2001:db8::7", "64"])]
    assert r.client.fetch(Control.GET_IFACES, dest=2) == struct.pack("I", 0)
    assert "not list" in refusal(r.client, Control.DEL_PUBLIC_IP, address_info("2001:db8::7"), 2)

    mine = r.hosted_by(0)
    (r[0].base / "public_addresses").write_text("198.51.100.3/24 lo\nnonsense\n")
    assert "public_addresses:2" in refusal(r.client, Control.RELOAD_PUBLIC_IPS)
    assert list(r.holders()) == public(2)
    r.list_on(0, [*mine, "198.51.100.3"], bits=25)
    r.client.fetch(Control.RELOAD_PUBLIC_IPS)
    assert r.run() >= 0 and r.holders() == {mine[0]: 0, "198.51.100.3": 0}
    assert [entry[1:] for entry in r.news("releaseip", "takeip") if mine[0] in entry.args] == [
        ("releaseip", ["lo", mine[0], "24"]), ("takeip", ["lo", mine[0], "25"])]


def test_a_node_that_is_named_for_rebalancing_gets_its_share(rehearse):
    r = rehearse().start()
    r.client.fetch(Control.TAKEOVER_IP, public_ip(0, r.hosted_by(1)[0]))
    assert r.run() >= 0 and r.shares() == {0: 3, 1: 1, 2: 2}
    r.client.tell(BROADCAST_CONNECTED, SRVID_REBALANCE_NODE, struct.pack("I", 1))
    r.wait_shares({0: 2, 1: 2, 2: 2})


def test_addresses_follow_the_links(rehearse):
    def set_link(name, up):
        r.client.fetch(Control.SET_IFACE_LINK_STATE, iface(name, up))
        assert r.run() >= 0

    r = rehearse([])
    r.list_on(0, public(2), "a0,b0")
    r.start()
    assert r.client.fetch(Control.GET_IFACES) == (
        struct.pack("I", 2) + iface(b"a0", 1, 1) + iface(b"b0", 1, 1))
    set_link(b"a0", 0)
    (_, _, args), = r.news("takeip", "releaseip", "updateip")
    assert args == ["a0", "b0", args[2], "24"]
    assert r.client.fetch(Control.GET_PUBLIC_IP_INFO, pack_address(args[2])) == (
        public_ip(0, args[2]) + struct.pack("II", 1, 2) + iface(b"a0", 0) + iface(b"b0", 1, 2))
    set_link(b"b0", 0)
    assert r.shares() == {None: 2}
    set_link(b"a0", 1)
    assert [args[0] for _, _, args in r.news("takeip")] == ["a0", "a0"]

    assert "c0" in refusal(r.client, Control.SET_IFACE_LINK_STATE, iface(b"c0", 1))
    assert "0 or 1" in refusal(r.client, Control.SET_IFACE_LINK_STATE, iface(b"a0", 2))
    assert "not list" in refusal(r.client, Control.GET_PUBLIC_IP_INFO, pack_address("203.0.113.1"))


def test_ipreallocated_and_a_memory_dump_on_request(rehearse):
    r = rehearse().start()
    ear = r.connect(r[1]).listen(REALLOCATED)
    r.client.fetch(Control.IPREALLOCATED, dest=1)
    assert r.news() == [(1, "ipreallocated", [])] and ear.received() == [(REALLOCATED, b"")]
    r.set(1, "fail.ipreallocated")
    assert "10.journal" in refusal(r.client, Control.IPREALLOCATED, dest=1)
    r.ask(SRVID_MEM_DUMP, dest=2)
    assert b"struct failover" in r.client.receive().data

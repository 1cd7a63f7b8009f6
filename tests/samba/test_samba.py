"""Debian's smbd, unmodified, serves one share from three nodes."""
from contextlib import ExitStack

import pytest

from tests.samba.rig import PATIENCE_S, Rig, check_names, torture_lines
from tools.cluster import STOCK_CTDB, wait_for

pytestmark = pytest.mark.root


@pytest.fixture(scope="module", params=[
    pytest.param(arbiter, marks=pytest.mark.xdist_group(f"samba-{arbiter}"))
    for arbiter in ("majority", "lock")])
def shared_rig(request):
    """One of the two has Debian's `ctdb`, for the checks and for the event scripts."""
    return Rig(lock=True, ctdb=STOCK_CTDB) if request.param == "lock" else Rig(lock=False)


@pytest.mark.parametrize("name", check_names())
def test_check(rig, name):
    rig.check(name)


@pytest.mark.parametrize("line", torture_lines(), ids=lambda line: line.split()[0])
def test_torture(rig, line):
    rig.torture(line)


def hold_open(rig, stack, node, name):
    rig.smb(node, f"put /etc/hosts {name}")
    stack.enter_context(rig.session(node)).say(f"open {name}", "fnum")


def hold_range(rig, stack, node, name):
    """smbclient locks ranges only through the POSIX extensions of SMB1."""
    rig.smb(node, f"put /etc/hosts {name}")
    session = stack.enter_context(rig.session(node, "-m", "NT1"))
    session.say("posix", "Server supports CIFS capabilities")
    number = session.say(f"posix_open {name} 0644", r"fnum (\d+)\n")[1]
    session.say(f"lock {number} w 0 10\npwd", "Current directory")


def deletes(rig, node, name):
    rig.smb(node, f"del {name}")
    return not (rig.share / name).exists()


def has_notifyd(rig, node, smbd):
    pid = rig.run("on", node, "pgrep", "-n", "-P", smbd.strip(), "smbd-notifyd").stdout.strip()
    return pid and "PONG" in rig.run("on", node, "smbcontrol", "-t", 1, f"{node}:{pid}",
                                     "ping").stdout


@pytest.mark.parametrize("role", ["leader", "follower"])
def test_a_node_that_was_cut_off_serves_again_and_the_others_keep_their_locks(rig, role):
    leader = int(rig.must("on", 0, "ctdb", "leader"))
    victim = leader if role == "leader" else (leader + 2) % 3
    holder, witness = (node for node in range(3) if node != victim)
    opened, locked, lost = (f"{role}-{name}" for name in ("opened", "locked", "lost"))
    pid_file = rig.dir / f"node{victim}/samba/smbd.pid"
    smbd = pid_file.read_text()

    def assert_locks_bind(node):
        assert "SHARING_VIOLATION" in rig.smb(node, f"del {opened}")
        assert "LOCK_CONFLICT" in rig.smb(node, f"get {locked} /dev/null")

    with ExitStack() as stack:
        hold_open(rig, stack, holder, opened)
        hold_range(rig, stack, holder, locked)
        hold_open(rig, stack, victim, lost)
        assert "SHARING_VIOLATION" in rig.smb(witness, f"del {lost}")
        assert_locks_bind(victim)  # Which also takes their records to the victim.

        rig.must("cut", victim)
        wait_for("the victim's file to be free", lambda: deletes(rig, witness, lost), PATIENCE_S)
        assert_locks_bind(witness)
        rig.must("on", holder, "smbpasswd", "-s", "-a", "bob", input=f"{role}\n{role}\n")

        rig.must("heal", victim)
        wait_for("the victim to serve", lambda: opened in rig.smb(victim, "ls"), PATIENCE_S)
        assert pid_file.read_text() == smbd
        assert opened in rig.smb(victim, "ls", f"bob%{role}")
        assert_locks_bind(victim)

    for name in (opened, locked):
        wait_for(f"{name} to be free", lambda: deletes(rig, victim, name), PATIENCE_S)
    # smbd's helpers were killed, and a watch that is set before it has new ones is lost.
    wait_for("notifyd", lambda: has_notifyd(rig, victim, smbd), PATIENCE_S)
    rig.check("change_notify")
    rig.check("smbstatus")


def test_smbd_lists_an_open_file_from_read_only_copies(rig):
    """A listing reads the write time of each open file from its record in locking.tdb."""
    def has_copy(node):
        rig.smb(node, "ls listed")
        return "RO_HAVE_READONLY" in rig.must("on", node, "ctdb", "cattdb", "locking.tdb")

    for node in range(3):
        rig.must("on", node, "ctdb", "setdbreadonly", "locking.tdb")
    with ExitStack() as stack:
        hold_open(rig, stack, 0, "listed")
        wait_for("two copies", lambda: sum(map(has_copy, range(3))) == 2, PATIENCE_S)
        assert "SHARING_VIOLATION" in rig.smb(1, "del listed")
    wait_for("the file to be free", lambda: deletes(rig, 2, "listed"), PATIENCE_S)

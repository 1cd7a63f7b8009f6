"""Running ctdb, and judging what it says."""
import re


def output(node, *args, status=0):
    done = node.ctdb(*args)
    assert (done.returncode, done.stderr) == (status, "")
    return done.stdout


def complaint(node, *args, status=1):
    """The single line of a failure."""
    done = node.ctdb(*args)
    assert (done.returncode, done.stdout) == (status, "")
    assert re.fullmatch(r"ctdb: .+\n", done.stderr)
    return done.stderr


def records(listing):
    """The keys and values, as printed, of the records that are not empty."""
    return dict(re.findall(r'^key\(\d+\) = "(.*)"\n(?:.*\n){3}data\(\d+\) = "(.+)"', listing, re.M))


def content(node, name):
    """The same for a database, without its sequence number."""
    found = records(output(node, "catdb", name))
    found.pop(r"__db_sequence_number__\00", None)
    return found


def holders_seen_by(node, program=None):
    """The number of the node that has each public address, or -1."""
    done = node.ctdb("ip", "all", program=program)
    assert done.returncode == 0, done.stderr
    return {address: int(pnn) for address, pnn in map(str.split, done.stdout.splitlines()[1:])}

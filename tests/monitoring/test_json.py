"""Every command that reports something prints JSON, with the fields of doc/json.md."""
import json
import re

from tests.support.commands import complaint, output
from tools.cluster import TOP, wait_for

ORDERS = """
    recover reloadnodes force-quorum stop continue ban unban disable enable setleaderrole
    setlmasterrole setifacelink addip delip moveip reloadips ipreallocate sync addtickle deltickle
    tickle gratarp checktcpport attach detach setdbreadonly setdbsticky setdbhealthy writekey
    deletekey pushrecord pstore pdelete ptrans backupdb backupall restoredb wipedb tstore shutdown
    statisticsreset setdebug setvar reloadkeys
""".split()
WITHOUT_ARGUMENTS = """
    status nodestatus listnodes pnn leader getreclock getcapabilities links history checkconfig ping
    uptime getpid runstate getdebug listvars statistics stats metrics top dumpmemory rddumpmemory
    version help scriptstatus ifaces getdbmap locks
""".split()
BY_NAME = {"counters", "tunables", "labels"}
ADDRESS = "198.51.100.1"


def report(node, *args, status=0):
    return json.loads(output(node, "--json", *args, status=status))


def fields_of(value):
    if isinstance(value, list):
        return {field for item in value for field in fields_of(item)}
    return {field for key, item in (value.items() if isinstance(value, dict) else [])
            for field in {key} | (set() if key in BY_NAME else fields_of(item))
            if not field.isdigit()}


def documented_fields():
    rows = {command: text for commands, text in re.findall(
        r"^\| (`.+?`) \| (.+) \|$", (TOP / "doc/json.md").read_text(), re.M)
        for command in re.findall("`(.+?)`", commands)}

    def fields(command):
        others = re.findall(r"as for `(\w+)`", rows[command])
        return (set(re.findall(r"`(\w+)(?:\[\])?`", rows[command])) - set(others)).union(
            *map(fields, others))

    return {command: fields(command) for command in rows}


def test_every_report_has_its_documented_fields(busy, make_user, short_dir):
    node, helper = busy[0], short_dir / "helper"
    node.add_program(helper, 'echo "0 $1"')
    node.env.update(CTDB_NATGW_HELPER=str(helper), CTDB_LVS_HELPER=str(helper))
    for order in ["pstore kept.tdb key value", "writekey moving.tdb key value",
                  f"addtickle 192.0.2.7:871 {ADDRESS}:445",
                  f"backupdb kept.tdb {short_dir}/backup"]:
        assert node.ctdb(*order.split()).returncode == 0
    node.configure({"cluster": {"colour": "green"}})
    holder, waiter = (make_user(each).attach("moving.tdb") for each in busy.nodes[:2])
    arguments = dict.fromkeys(WITHOUT_ARGUMENTS, "") | {
        "keygen": f"{short_dir}/keys", "keyfile": f"{short_dir}/keys add", "natgw": "leader",
        "lvs": "list", "process-exists": holder.user.pid, "getvar": "MonitorInterval",
        "event status": "legacy startup", "event script list": "legacy", "ip": "-v all",
        "ipinfo": ADDRESS, "gettickles": ADDRESS, "getdbstatus": "kept.tdb",
        "dbstatistics": "moving.tdb", "getdbseqnum": "kept.tdb", "readkey": "moving.tdb key",
        "pfetch": "kept.tdb key", "tfetch": f"{node.base}/var/persistent/kept.tdb.0 key",
        "catdb": "moving.tdb", "cattdb": "kept.tdb", "dumpdbbackup": f"{short_dir}/backup"}
    wait_for("a period of statistics", lambda: report(node, "stats")["periods"])
    reports = {command: report(node, *f"{command} {rest}".split())
               for command, rest in arguments.items()}
    holder.lock(b"key")
    fetch = waiter.begin.fetch(b"key")
    wait_for("the wait", lambda: report(node, "locks")["waits"])
    reports["locks"] = report(node, "locks")
    holder.unlock(b"key")
    fetch.result()

    commands = reports["help"]["commands"]
    assert [each["name"] for each in commands if not each["json"]] == ORDERS
    assert {each["name"] for each in commands if each["json"]} == {
        command.split()[0] for command in reports}
    documented = documented_fields()
    assert documented.keys() == reports.keys()
    assert {command: fields_of(value) - documented[command] for command, value in reports.items()
            } == dict.fromkeys(reports, set())
    printed = set().union(*map(fields_of, reports.values()))
    assert set().union(*documented.values()) <= printed

    assert reports["natgw"] == {"lines": ["0 leader"]}
    assert reports["getpid"] == {"pid": node.process.pid}
    assert reports["getvar"] == {"tunables": {"MonitorInterval": 15}}
    assert reports["gettickles"]["connections"] == [
        {"client": "192.0.2.7", "client_port": 871, "server": ADDRESS, "server_port": 445}]
    assert sorted(each["holder"] for each in reports["ip"]["addresses"]) == [0, 0, 1, 1, 2, 2]
    assert reports["keyfile"]["old_key"] == reports["keygen"]["key"]
    assert reports["dumpdbbackup"]["records"] == reports["cattdb"]["records"]
    assert [(each["key"], each["holder_pid"]) for each in reports["locks"]["waits"]] == [
        (b"key".hex(), holder.user.pid)]


def test_any_bytes_and_the_answer_no(make_cluster):
    node = make_cluster(1)[0]
    node.start()
    everything = bytes(range(256)).hex()
    output(node, "attach", "moving.tdb")
    assert report(node, "catdb", "moving.tdb") == {"records": []}
    output(node, "writekey", "moving.tdb", f"0x{everything}", f"0x{everything}")
    assert report(node, "readkey", "moving.tdb", f"0x{everything}") == {"value": everything}
    assert [each["key"] for each in report(node, "catdb", "moving.tdb")["records"]] == [everything]

    node.add_script('10.a"\udcff', r"""[ "$1" = odd ] || exit 0; printf 'a\377\033\nb'; exit 3""")
    assert node.ctdb("event", "run", 10, "legacy", "odd").returncode == 8
    script, = report(node, "event", "status", "legacy", "odd", status=3)["scripts"]
    assert (script["name"], script["state"], script["exit_status"]) == ('10.a"?', "ERROR", 3)
    assert script["output"].split() == ["a??", "b"]

    assert report(node, "process-exists", 1, status=1) == {"exists": False}
    assert report(node, "runstate", "setup", status=1) == {"runstate": "RUNNING"}
    output(node, "disable")
    assert "ctdb enable" in report(node, "nodestatus", status=4)["nodes"]["0"]["reason"]
    assert "No such tunable" in complaint(node, "-j", "getvar", "Nothing")
    assert "never run" in complaint(node, "-j", "event", "status", "legacy", "never", status=22)
    assert "does not list" in complaint(node, "-j", "ipinfo", ADDRESS)
    assert "have JSON" in complaint(node, "-j", "event", "run", 1, "legacy", "monitor")

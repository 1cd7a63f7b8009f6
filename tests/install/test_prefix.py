"""What `./dev install` has installed."""
import os
import re
import subprocess
import sys

import pytest

from tests.support.commands import output
from tools.cluster import STOCK_CTDB, TOP, Cluster, loopback_addresses
from tools.harness import Harnesses
from tools.install import LIBRARIES, refuse_closed_directories, refuse_files_of_packages

pytestmark = [pytest.mark.xdist_group("install"), pytest.mark.timeout(900)]


def run(*command, **options):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def files_in(directory):
    return {path.relative_to(directory) for path in directory.rglob("*") if not path.is_dir()}


@pytest.fixture
def installed(made, short_dir):
    with Cluster(short_dir, loopback_addresses(3), {"cluster": {"failure timeout": "60s"}},
                 ctdbd=made.prefix / "sbin/ctdbd", ctdb=made.prefix / "bin/ctdb") as cluster:
        cluster.start()
        yield cluster
        assert not any(cluster.stop().values())


def compiled(made, source, library, target):
    flags = run("pkg-config", "--cflags", "--libs", library,
                env={**os.environ, "PKG_CONFIG_PATH": f"{made.prefix}/lib/pkgconfig"})
    run("cc", "-Wall", "-Werror", "-o", target, source, *flags.split(),
        f"-Wl,-rpath,{made.prefix}/lib")
    return target


def example(made, name, library, directory):
    program = compiled(made, made.prefix / f"share/doc/ferry/examples/{name}.c", library,
                       directory / name)
    assert f"lib{library}.so.1 => {made.prefix}/lib/" in run("ldd", program)
    return program


def test_a_cluster_and_the_harness_run(made, installed):
    with Harnesses(made.prefix / "bin/ctdb-harness") as harnesses:
        harnesses.through(installed.nodes, "--count", 100, "--pings", 10)
        harnesses.check()


def test_scripts_find_the_installed_ctdb(made, short_dir):
    with Cluster(short_dir, loopback_addresses(1), ctdbd=made.prefix / "sbin/ctdbd") as cluster:
        cluster[0].add_script("10.find", f'PATH=${{PATH##*:}} command -v ctdb >{short_dir}/$1')
        cluster.start()
    assert (short_dir / "startup").read_text() == f"{made.prefix}/bin/ctdb\n"


def test_destdir_holds_the_same_and_is_named_nowhere(made):
    staged = made.stage / "opt/ferry"
    assert files_in(staged) == files_in(made.prefix) and len(files_in(made.stage)) > 50
    assert not [name for name in files_in(staged)
                if bytes(made.stage) in (staged / name).read_bytes()]
    assert "ExecStart=/opt/ferry/sbin/ctdbd " in (
        staged / "lib/systemd/system/ferry.service").read_text()


def test_what_cannot_be_installed_is_refused(tmp_path):
    with pytest.raises(RuntimeError, match="/usr/bin/ctdb belongs to the package ctdb"):
        refuse_files_of_packages([tmp_path, STOCK_CTDB])
    with pytest.raises(RuntimeError, match="/usr/bin/ctdb is not a directory that you may write"):
        refuse_closed_directories([tmp_path / "new/file", STOCK_CTDB / "bin/ctdb"])
    done = subprocess.run([sys.executable, "-m", "tools.install", "--prefix", tmp_path / "a b"],
                          cwd=TOP, text=True, capture_output=True)
    assert done.returncode == 2 and "has a blank" in done.stderr and not files_in(tmp_path)


def test_the_examples_run_on_the_installed_libraries(made, installed, tmp_path):
    counter = example(made, "client_counter", "ferry-client", tmp_path)
    for kind in "volatile", "persistent":
        assert [node.ctdb(kind, 2, program=counter).stdout for node in installed.nodes] == [
            "2\n", "4\n", "6\n"]
    chat = example(made, "client_chat", "ferry-client", tmp_path)
    assert installed[0].ctdb("hello", program=chat).returncode == 0
    echo = example(made, "ibw_echo", "ibwrapper", tmp_path)
    done = subprocess.run([echo, *loopback_addresses(2), "hello"], text=True, capture_output=True)
    assert done.returncode == 1 and "RDMA" in done.stderr


@pytest.mark.parametrize("library, folder", [("ibwrapper", "ib"), ("ferry-client", "client")])
def test_the_headers_the_list_and_the_library_agree(made, tmp_path, library, folder):
    listed = set(re.findall(r"^\t(\w+);", (TOP / folder / "symbols.map").read_text(), re.M))
    exported = run("nm", "-D", "--defined-only", made.prefix / f"lib/lib{library}.so")
    assert set(re.findall(r" T (\w+)@@", exported)) == listed
    assert len(exported.splitlines()) == len(listed) + exported.count(" A ")
    for header in LIBRARIES[library]:
        (tmp_path / "alone.c").write_text(f'#include "{header}"\nint main(void) {{}}\n')
        compiled(made, tmp_path / "alone.c", library, tmp_path / "alone")
        declared = re.findall(r"^(?!typedef|static)\w[\w *]*\b((?:ctdb|ibw)_\w+)\(",
                              (TOP / header).read_text(), re.M)
        assert declared and set(declared) <= listed


def test_systemd_takes_the_unit_and_finds_it_hardened(made):
    unit = made.prefix / "lib/systemd/system/ferry.service"
    assert "ferry.service" not in run("systemd-analyze", "verify", unit, stderr=subprocess.STDOUT,
                                      env={**os.environ, "MANPATH": f"{made.prefix}/share/man"})
    run("systemd-analyze", "security", "--offline=yes", "--threshold=60", unit)


def test_the_example_configuration_is_sound(made, short_dir):
    node = Cluster(short_dir, loopback_addresses(1), ctdb=made.prefix / "bin/ctdb")[0]
    for name in "ctdb.conf", "ctdb.tunables", "public_addresses":
        text = (made.prefix / "share/ferry/examples" / name).read_text()
        text = re.sub(r"# ([\w ]+ = )", r"\1", text).replace("/etc/ctdb", str(node.base))
        (node.base / name).write_text(text.replace("/clusterfs/.ctdb", str(node.base)))
    output(node, "keygen", node.base / "keys")
    output(node, "event", "script", "enable", "legacy", "10.addresses")
    assert "* 10.addresses\n  11.links\n" in output(node, "event", "script", "list", "legacy")
    assert node.script_path("10.addresses").resolve().is_relative_to(made.prefix)
    assert "unknown" not in output(node, "checkconfig")


def test_bash_completion(made, installed):
    def completions(line):
        code = ('. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1));'
                '_ferry_ctdb "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}"')
        return run("bash", "-c", code, made.prefix / "share/bash-completion/completions/ctdb",
                   installed[0].cli, *line.split(" "), env=installed[0].env).strip()

    output(installed[0], "attach", "locking.tdb")
    output(installed[0], "attach", "$(exit).tdb")
    assert completions("getdbs") == "getdbstatus getdbseqnum"
    assert completions("--js") == "--json"
    assert completions("-n ") == "all 0 1 2"
    assert completions("-n 1 -v catdb lo") == "locking.tdb"
    assert completions("catdb $") == r"\$\(exit\).tdb"
    assert completions("setvar MonitorI") == "MonitorInterval"
    assert completions("setifacelink eth0 ") == "up down"
    assert completions("setdebug W") == "WARNING"
    assert completions("status ") == ""

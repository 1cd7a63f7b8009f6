"""Three machines and a client, each with its own network, processes and overlay on our files.

They have no systemd, no RDMA device and no right to real-time scheduling, as in a container.
"""
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

from tests.support.network import CLIENT, PublicNetwork
from tests.support.scene import children
from tools.cluster import PATIENCE_S, TOP

BOOT = """
    mount -t tmpfs machine .
    cd "$PWD"
    mkdir changes work root
    mount -t overlay -o lowerdir=/,upperdir=changes,workdir=work machine root
    mkdir -p root/clusterfs root/root
    for each in dev sys; do mount --rbind /$each root/$each; done
    mount -t proc proc root/proc
    mount -t tmpfs run root/run
    mkdir root/run/lock
    mount --bind "$1" root/clusterfs
    cp "$2" root/root
    install "$3" root/usr/local/bin/systemctl
    printf '#!/bin/sh\\ndpkg --no-triggers --install "$2"' |
        install /dev/stdin root/usr/local/bin/apt
    echo "127.0.0.1 localhost $(hostname)" >root/etc/hosts
    exec chroot root bash -c 'echo; sleep infinity & wait'
"""


class Machine:
    def __init__(self, network, name, directory, package):
        (directory / str(name)).mkdir()
        self.holder = subprocess.Popen(
            [*network.prefix(name), "unshare", "--mount", "--pid", "--fork", "sh", "-ec", BOOT,
             "sh", directory / "shared", package, TOP / "tests/install/systemctl.sh"],
            cwd=directory / str(name), stdout=subprocess.PIPE)
        with self.holder.stdout:
            assert self.holder.stdout.readline()
        self.init, = children(self.holder.pid).values()

    def attempt(self, code):
        return subprocess.run(
            ["nsenter", f"--target={self.init}", "--mount", "--net", "--pid", "--root", "--wd",
             "prlimit", "--rtprio=0", "setpriv", "--bounding-set=-sys_nice",
             "bash", "-ec", f"cd /root\n{code}"], timeout=PATIENCE_S, text=True,
            env={"PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root"},
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    def run(self, code):
        done = self.attempt(code)
        assert done.returncode == 0, f"{code}\n{done.stdout}"
        return done.stdout


class Machines:
    def __init__(self, directory, package):
        (directory / "shared").mkdir()
        self.network = PublicNetwork(3)
        self.nodes = [Machine(self.network, pnn, directory, package) for pnn in range(3)]
        self.client = Machine(self.network, CLIENT, directory, package)
        self.everywhere("ip link set pub0 down; ip link set pub0 name eth1 up")

    def close(self):
        for node in self.nodes:
            print(node.attempt("tail -n 30 /var/log/{console,ctdb/log.ctdb,samba/log.smbd}").stdout)
        self.network.close()
        for machine in *self.nodes, self.client:
            machine.holder.wait()

    def everywhere(self, code):
        with ThreadPoolExecutor(len(self.nodes)) as threads:
            return list(threads.map(lambda node: node.run(code), self.nodes))

    def follow(self, page, *sections):
        """Runs the blocks of commands in the page, or in those of its sections."""
        parts = re.split(r"^## ", (TOP / "doc" / page).read_text(), flags=re.M)
        text = "".join(part for part in parts if not sections or part.split("\n")[0] in sections)
        blocks = re.findall(r"^```sh\n# On (.+?)\n(.+?)^```", text, re.M | re.S)
        assert len(blocks) == text.count("```sh\n") > 0
        for where, code in blocks:
            {"every node": lambda code: [node.run(code) for node in self.nodes],
             "every node, at the same time": self.everywhere,
             "one node": self.nodes[0].run, "a client": self.client.run}[where](code)

"""Three nodes of Debian's smbd on our daemon, driven through tests/lab/samba-cluster."""
import os
import re
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tools.cluster import SANITIZED, TOP, wait_for
from tools.command import SHORT_TMP

LAB = TOP / "tests/lab"
SCRIPT = LAB / "samba-cluster"
LOGIN = "alice%secret"
PATIENCE_S = 60
TROUBLE = re.compile(r"Sanitizer|runtime error|ctdbd has failed|PANIC")
# Waits for the end of its input, so that it also cleans up after a test run that is killed.
UNDERTAKER = 'read -r _; [ ! -e "$1/rig" ] || "$0" down "$1"; rm -rf "$1"'


def check_names():
    listed = subprocess.check_output(["bash", "-c", '. "$0"; echo "${CHECKS[@]}"',
                                      LAB / "samba-cluster.checks"], text=True)
    return listed.split()


def torture_lines():
    lines = (line.partition("#")[0].strip()
             for line in (LAB / "torture.list").read_text().splitlines())
    return [line for line in lines if line]


class Rig:
    """CTDBD and CTDB in the environment name other programs to run it on."""

    def __init__(self, lock, links="tcp", programs=SANITIZED, patience_s=PATIENCE_S, ctdb=None):
        self.lock = lock
        self.links = links
        self.programs = programs
        self.ctdb = ctdb or programs / "ctdb"
        self.patience_s = patience_s
        self.undertaker = None

    def up(self):
        self.dir = Path(tempfile.mkdtemp(prefix="ferry-samba-", dir=SHORT_TMP))
        self.share = self.dir / "fs/data"
        self.undertaker = subprocess.Popen(["sh", "-c", UNDERTAKER, SCRIPT, self.dir],
                                           stdin=subprocess.PIPE, start_new_session=True)
        self.env = {"CTDB": str(self.ctdb), "PATIENCE": str(self.patience_s),
                    **os.environ, "CTDBD": str(Path(__file__).with_name("ctdbd.sh")),
                    "RIG_CTDBD": os.environ.get("CTDBD", str(self.programs / "ctdbd")),
                    "RIG_LINKS": self.links, "RIG_NETWORK": f"/proc/{os.getpid()}/ns/net",
                    "ASAN_OPTIONS": f"log_path={self.dir}/sanitizer"}
        self.must("up", *([] if self.lock else ["--no-lock"]))

    def down(self):
        if self.undertaker:
            self.undertaker.communicate()
            self.undertaker = None

    def command(self, verb, *args):
        return [SCRIPT, verb, self.dir, *map(str, args)]

    def run(self, verb, *args, input=""):
        return subprocess.run(self.command(verb, *args), env=self.env, input=input, text=True,
                              errors="replace", stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    def must(self, verb, *args, input=""):
        done = self.run(verb, *args, input=input)
        assert done.returncode == 0, done.stdout
        return done.stdout

    def judge(self, name, verb, *args, input=""):
        done = self.run(verb, *args, input=input)
        result = self.dir / "results" / name
        print(result.read_text(errors="replace") if result.exists() else "")
        assert done.returncode == 0 and done.stdout.endswith("1 passed, 0 failed\n"), done.stdout

    def check(self, name):
        self.judge(name, "check", name)

    def torture(self, line):
        self.judge(line.split()[0], "torture", "/dev/stdin", input=line)

    def smbclient(self, node, login=LOGIN):
        return ["smbclient", f"//198.51.100.{10 + node}/data", "-U", login]

    def smb(self, node, commands, login=LOGIN):
        """What smbclient prints, since its exit status hides some failures."""
        return self.run("client", "timeout", 30, *self.smbclient(node, login), "-c",
                        commands).stdout

    @contextmanager
    def session(self, node, *options):
        with tempfile.NamedTemporaryFile("r", dir=self.dir) as output, subprocess.Popen(
                self.command("client", "env", "CLI_FORCE_INTERACTIVE=1", "stdbuf", "-oL",
                             *self.smbclient(node), *options),
                env=self.env, stdin=subprocess.PIPE, stdout=output, stderr=output,
                bufsize=0, start_new_session=True) as process:
            try:
                yield Session(process, Path(output.name))
            finally:
                os.killpg(process.pid, signal.SIGKILL)

    def console(self, node):
        return (self.dir / f"node{node}/log/console").read_text(errors="replace")

    def logs(self):
        paths = [*self.dir.glob("node*/log/*"), *self.dir.glob("sanitizer.*")]
        return {path: path.read_text(errors="replace") for path in sorted(paths) if path.is_file()}

    def print_logs(self):
        for path, text in self.logs().items():
            print(f"--- {path}", *text.splitlines()[-100:], sep="\n")

    def assert_no_crash(self):
        assert not [f"{path}: {line}" for path, text in self.logs().items()
                    for line in text.splitlines() if TROUBLE.search(line)]


class Session:
    """An smbclient that stays connected, and so keeps its files open."""

    def __init__(self, process, output):
        self.process = process
        self.output = output

    def say(self, command, answer):
        """Waits until the pattern `answer` is printed, and returns the match."""
        start = len(self.output.read_text())
        self.process.stdin.write(f"{command}\n".encode())
        try:
            return wait_for(f"an answer to {command}", lambda: re.search(
                answer, self.output.read_text()[start:]), PATIENCE_S)
        finally:
            print(self.output.read_text()[start:])

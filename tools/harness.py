"""Runs ctdb-harness on several local addresses or nodes at once."""
import json
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tools.cluster import PATIENCE_S, RELEASE, Node


class Harness:
    """One running ctdb-harness."""

    def __init__(self, command: Sequence[object], env: Mapping[str, str] | None) -> None:
        self.files = tempfile.TemporaryDirectory(prefix="ferry-")
        self.stdout, self.stderr = (Path(self.files.name, name) for name in ("out", "err"))
        with self.stdout.open("w") as stdout, self.stderr.open("w") as stderr:
            self.process = subprocess.Popen(list(map(str, command)), env=env, stdout=stdout,
                                            stderr=stderr, stdin=subprocess.DEVNULL)

    def wait(self) -> int:
        return self.process.wait(PATIENCE_S)

    def output(self) -> str:
        return self.stdout.read_text()

    def messages(self) -> str:
        """Progress and faults so far."""
        return self.stderr.read_text()

    def report(self) -> Any:
        """Waits for the end of a run with --json, and returns what it printed."""
        self.wait()
        return json.loads(self.output())


class Harnesses:
    """Starts harnesses. As a context, it ends those that still run."""

    def __init__(self, program: Path = RELEASE / "ctdb-harness") -> None:
        self.program = program
        self.started: list[Harness] = []

    def __enter__(self) -> "Harnesses":
        return self

    def __exit__(self, *exception: object) -> None:
        for harness in self.started:
            harness.process.kill()
            harness.wait()
            harness.files.cleanup()

    def start(self, *args: object, env: Mapping[str, str] | None = None) -> Harness:
        self.started.append(Harness([self.program, *args], env))
        return self.started[-1]

    def direct(self, addresses: Sequence[str], *args: object) -> list[Harness]:
        return [self.start("--address", address, *args, *addresses) for address in addresses]

    def through(self, nodes: Sequence[Node], *args: object) -> list[Harness]:
        return [self.start("--via", "daemon", *args, env=node.env) for node in nodes]

    def check(self) -> None:
        """Waits for all, and raises RuntimeError with the words of those that failed."""
        failed = [harness for harness in self.started if harness.wait() != 0]
        if failed:
            raise RuntimeError("".join(harness.messages() for harness in failed).strip()
                               or "the harness was killed")

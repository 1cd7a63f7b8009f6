"""Runs the fuzz targets side by side. Each keeps its corpus and its findings under build/fuzz."""
import argparse
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.cluster import TOP

BUILD = TOP / "build/fuzz"
QUICK = TOP / "build/fuzz_quick"
TARGETS = sorted(path.stem.removeprefix("fuzz_") for path in TOP.glob("tests/fuzz/fuzz_*.c"))
FLAGS = ["-max_len=4096", "-timeout=60", "-malloc_limit_mb=64", "-close_fd_mask=2",
         "-print_final_stats=1"]


def program(target: str, build: Path = BUILD) -> Path:
    return build / "bin" / f"fuzz_{target}"


def fuzz(binary: Path, home: Path, *flags: str) -> bool:
    """Leaves the corpus, the log and any finding in `home`. Returns whether all went well."""
    corpus = home / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    # The targets write files for each input, and sync some.
    memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(dir=memory) as scratch, (home / "log").open("w") as log:
        environment = dict(os.environ, TMPDIR=scratch, UBSAN_OPTIONS="print_stacktrace=1",
                           ASAN_OPTIONS="allow_addr2line=1:quarantine_size_mb=64")
        command = [str(binary), f"--seeds={corpus}", f"-artifact_prefix={home}/", *FLAGS, *flags,
                   str(corpus)]
        return subprocess.call(command, env=environment, stdin=subprocess.DEVNULL, stdout=log,
                               stderr=log) == 0


def outcome(target: str, home: Path) -> str:
    log = (home / "log").read_text(errors="replace")
    if finding := re.search(r"Test unit written to (\S+/(crash|leak|oom|timeout)-\w+)", log):
        return f"a finding, see {home}/log; to replay it: {program(target)} {finding[1]}"
    if done := re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", log):
        return f"{done[1]} inputs, {done[2]} edges covered, nothing found"
    return f"it has failed, see {home}/log"


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("--seconds", type=int, default=60, metavar="S", help="default: 60")
    parser.add_argument("targets", nargs="*", metavar="TARGET",
                        help=f"default: all of {', '.join(TARGETS)}")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"no target is called {min(unknown)}; there are {', '.join(TARGETS)}")
    if options.seconds < 1:
        parser.error("--seconds takes a number above 0")

    def run(target: str) -> bool:
        clean = fuzz(program(target), BUILD / target, f"-max_total_time={options.seconds}")
        print(f"{target}: {outcome(target, BUILD / target)}", flush=True)
        return clean

    with ThreadPoolExecutor(len(TARGETS)) as pool:
        return 0 if all(list(pool.map(run, sorted(set(options.targets or TARGETS))))) else 1


if __name__ == "__main__":
    sys.exit(main())

"""The simulator as it is built, and copies of it with a fault planted."""
import re
import subprocess

from tools.cluster import TOP

SIM = TOP / "build/sim/sim"
SANITIZED_SIM = TOP / "build/sanitize/sim/sim"


def run(program, *args):
    return subprocess.run([program, *map(str, args)], text=True, capture_output=True)


def plant(directory, file, original, faulty):
    source = (TOP / file).read_text()
    assert source.count(original) == 1
    (directory / "faulty.c").write_text(source.replace(original, faulty))
    libraries = [TOP / f"build/lib/lib{name}.a" for name in ("sim", "server", "common")]
    subprocess.run(["gcc", "-O2", "-D_GNU_SOURCE", f"-I{TOP}", "-o", directory / "sim",
                    directory / "faulty.c", TOP / "tests/sim/main.c", *libraries,
                    "-ltalloc", "-ltdb", "-lnettle", "-lpopt"], check=True)
    return directory / "sim"


def expect_failure(program, failure, seeds, *options):
    """One of the seeds fails with a text that begins like `failure`, and does so again alone."""
    found = run(program, "--seeds", seeds, *options)
    seed = re.match(rf"seed (\d+) fails: ({failure}).*", found.stdout)
    assert found.returncode == 1 and seed, found.stdout
    assert seed[0] in run(program, "--first", seed[1], "--seeds", 1, "--verbose", *options).stdout

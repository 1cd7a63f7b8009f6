"""Builds a source archive, and from that a Debian package. Both end up in build/package."""
import argparse
import email.utils
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from tools.cluster import TOP
from tools.command import run_command

OUTPUT = TOP / "build/package"
NOT_SOURCES = ["build", ".cache", ".git", ".lock-waf*", "__pycache__"]


def field(path: Path, pattern: str) -> str:
    return str(re.findall(pattern, path.read_text(), re.MULTILINE)[0])


def copy_sources(tree: Path) -> None:
    """In a checkout only what git tracks, so that no stray file is passed on."""
    if not (TOP / ".git").exists():
        shutil.copytree(TOP, tree, symlinks=True, ignore=shutil.ignore_patterns(*NOT_SOURCES))
        return
    for name in subprocess.check_output(["git", "ls-files", "-z"], cwd=TOP, text=True).split("\0"):
        if (TOP / name).is_file():
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(TOP / name, tree / name)


def write_archive(tree: Path, path: Path) -> None:
    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = 0
        member.uname = member.gname = "root"
        member.mode = 0o755 if member.mode & 0o100 else 0o644
        return member

    with tarfile.open(path, "w:gz") as archive:
        archive.add(tree, tree.name, filter=anonymous)


def build_package(tree: Path, version: str) -> Path:
    debian = shutil.copytree(tree / "packaging/debian", tree / "debian")
    maintainer = field(debian / "control", r"^Maintainer: (.+)")
    (debian / "changelog").write_text(
        f"ferry ({version}) unstable; urgency=medium\n\n  * Built from the source archive.\n\n"
        f" -- {maintainer}  {email.utils.formatdate(localtime=True)}\n")
    done = subprocess.run(["dpkg-buildpackage", "--build=binary", "--no-sign"], cwd=tree, text=True,
                          env={"WAF_CACHE": str(TOP / ".cache/waf"), **os.environ},
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"dpkg-buildpackage has failed:\n{done.stdout}")
    return next(tree.parent.glob("*.deb"))


def main() -> int:
    argparse.ArgumentParser(prog="./dev package", description=__doc__).parse_args()
    version = field(TOP / "wscript", r'^VERSION = "(.+)"')
    with tempfile.TemporaryDirectory(prefix="ferry-package-") as directory:
        tree = Path(directory, f"ferry-{version}")
        archive = Path(directory, f"{tree.name}.tar.gz")
        copy_sources(tree)
        write_archive(tree, archive)
        package = build_package(tree, version)
        OUTPUT.mkdir(parents=True, exist_ok=True)
        for result in archive, package:
            print(shutil.copy(result, OUTPUT))
    return 0


if __name__ == "__main__":
    run_command("package", main)
